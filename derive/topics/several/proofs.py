"""Proving an identity or an inequality: both sides are worked out by the same rules, and meet in the middle."""

from __future__ import annotations

from sympy import Basic, Expr, Mul, S, Symbol, binomial, exp, factorial, log

from derive.core.algebra import differentiate, expand, linear
from derive.core.exact import build, release, substitute
from derive.core.facts import Facts
from derive.core.forms import Covariance
from derive.core.logic import MIRRORED, Compare, all_of, equation
from derive.core.nodes import (
    Absolute,
    Binder,
    DerivativeAt,
    Expectation,
    Factors,
    Maximum,
    Minimum,
    Probability,
    Quotient,
    Terms,
    Variance,
    contains,
    divisors,
    subexpressions,
)
from derive.core.solution import Prose, Row
from derive.rules.equations import neat
from derive.rules.tidy import tidy
from derive.topics.several import algebra
from derive.topics.several.admitting import supports
from derive.topics.several.averages import RULES, work_out
from derive.topics.several.chances import Solver
from derive.topics.several.events import Space, is_named
from derive.topics.several.setting import Setting
from derive.topics.several.terms import added, averages_in, held, parts_of, together
from derive.topics.totals import evaluate

_SHAPES = {">=": "convex", "<=": "concave"}


def in_means(_setting: Setting, node: Expr) -> algebra.Move | None:
    statistics, given = parts_of(node)
    if not isinstance(node, Variance | Covariance):
        return None
    means = [algebra.mean(statistic, given) for statistic in statistics]
    return algebra.from_means(node, statistics[0] * statistics[-1], means, given)


def tower(setting: Setting, node: Expr) -> algebra.Move | None:
    """E[g(Y) E[X | Y]] is E[g(Y) X]."""
    (statistic, *_), given = parts_of(node)
    inner = next((factor for factor in Mul.make_args(statistic) if isinstance(factor, Expectation)), None)
    if not isinstance(node, Expectation) or inner is None:
        return None
    (body,), conditions = parts_of(inner)
    rest = statistic / inner
    if (
        held(conditions) != set(conditions)
        or not set(given) < set(conditions)
        or setting.free(conditions, rest)
        or rest.has(Expectation)
    ):
        return None
    return algebra.mean(rest * body, given), "law of total expectation"


def _in_factorials(top: Expr, bottom: Expr) -> Expr:
    return Quotient(build(factorial, top), Factors(build(factorial, bottom), build(factorial, top - bottom)))


def worked_sides(setting: Setting, sides: list[Expr], is_thorough: bool) -> list[Expr]:
    """`is_thorough` takes every variance down to means."""
    work, values = setting.work, []
    rules = (
        tower,
        *(rule for rule in RULES if rule is not algebra.by_covariance or not is_thorough),
        *[in_means] * is_thorough,
    )
    is_of_events = _is_of_events(setting, Terms(*sides))
    cells = _Cells(setting, sides) if is_of_events and not setting.known else None
    for name, side in zip(("left", "right"), sides, strict=True):
        start, spelled = len(work.blocks), substitute(side, setting.definitions)
        rows = [Row(spelled, Prose("by definition"))] * (spelled != side)
        work.say(f"The {name} side:")
        if cells and side.has(Probability):
            values.append(cells.work_out(side))
        elif is_of_events and side.has(Probability):
            solver = Solver(setting, side)
            line = substitute(side, {node: solver.value(node) for node in dict.fromkeys(averages_in(side))})
            values.append(
                line if isinstance(side, Probability) else work.conclude(side, [Row(line, Prose("from above"))])
            )
        elif next(averages_in(spelled), None) is not None:
            values.append(work_out(setting, side, rows, rules))
        elif contains(side, Binder) and not setting.leaves(side):
            values.append(evaluate(work, side, lambda _, side=side: [Row(side, Prose("as given"))]))  # type: ignore[misc]
        elif side.has(binomial) and side.free_symbols:
            parts = {c: _in_factorials(*c.args) for c in side.atoms(binomial) if c.free_symbols}
            values.append(work.conclude(side, [Row(substitute(side, parts), Prose("definition of the coefficient"))]))
        else:
            values.append(side)
        if len(work.blocks) == start + 1:
            work.blocks.pop()
    return values


def _is_of_events(setting: Setting, formula: Expr) -> bool:
    nodes = list(averages_in(formula))
    return bool(nodes) and all(
        isinstance(node, Probability) and any(is_named(setting, s) for s in node.free_symbols) for node in nodes
    )


class _Cells:
    """Each probability as a sum over the disjoint ways in which the events can turn out."""

    def __init__(self, setting: Setting, sides: list[Expr]) -> None:
        self.setting, self.space = setting, Space(setting, [*sides, *setting.disjoint])
        for pair in setting.disjoint:
            self.space.exclude(self.space.mask(pair))
        self.events = list(self.space.values)
        self.is_product = all(setting.are_independent({e}, set(self.events) - {e}) for e in self.events)

    def _cell(self, outcome: dict[Expr, Expr]) -> Expr:
        if not self.is_product:
            return Probability(together([equation(*pair) for pair in outcome.items()]))
        chances = ((Probability(equation(event, 1)), value) for event, value in outcome.items())
        return Mul(*(chance if value == 1 else 1 - chance for chance, value in chances))

    def _total(self, mask: int) -> Expr:
        return added([self._cell(each) for index, each in enumerate(self.space.outcomes) if mask >> index & 1])

    def work_out(self, side: Expr) -> Expr:
        ratios = {}
        for node in averages_in(side):
            (event,), given = parts_of(node)
            if given:
                ratios[node] = Quotient(Probability(together([event, *given])), Probability(together(given)))
        line = substitute(side, ratios)
        rows = [Row(line, Prose("definition of conditional probability"))] * bool(ratios)
        line = substitute(line, {node: self._total(self.space.mask(node.args[0])) for node in averages_in(line)})
        reason = "add over the disjoint cases" + ", each a product by independence" * self.is_product
        value = self.setting.work.conclude(side, [*rows, Row(line, Prose(reason))])
        self.setting.whole = S.One if self.is_product else release(self._total(self.space.whole))
        return value


def _sorted(formula: Expr) -> Expr:
    """Cov(Y, X) is Cov(X, Y)."""
    pairs = (node for node in averages_in(formula) if isinstance(node, Covariance))
    return substitute(formula, {node: Covariance(*sorted(node.args[:2], key=str), *node.args[2:]) for node in pairs})


def gap_between(setting: Setting, left: Expr, right: Expr) -> Expr:
    gap = _sorted(left) - _sorted(right)
    if setting.whole.is_Add and all(isinstance(cell, Probability) for cell in setting.whole.args):
        options = [gap, *(substitute(gap, {cell: 1 - (setting.whole - cell)}) for cell in setting.whole.args)]
        gap = min(
            (neat(option, setting.work.facts) for option in options),
            key=lambda each: (each != 0, not _is_signed(setting, each)),
        )
    return S.Zero if expand(gap) == 0 else release(tidy(gap, setting.work.facts)[-1].expression)


def _is_signed(setting: Setting, gap: Expr) -> bool:
    return is_not_negative(setting, gap) or is_not_negative(setting, -gap)


def is_not_negative(setting: Setting, gap: Expr, is_strict: bool = False) -> bool:
    """Given that no variance, probability or mean of a square is negative."""
    facts, names = setting.work.facts, {}
    for index, node in enumerate(dict.fromkeys(averages_in(gap))):
        names[node] = Symbol(f"#average {index}")
        if isinstance(node, Variance | Probability) or (
            isinstance(node, Expectation) and facts.nonnegative(parts_of(node)[0][0])
        ):
            facts = facts.assume(Compare(names[node], ">=", 0))
    plain = substitute(gap, names)
    return facts.positive(plain) if is_strict else facts.nonnegative(plain)


def meet(setting: Setting, sides: list[Expr], values: list[Expr], sign: str) -> bool:
    """Whether the worked sides show the claim. If they do, the page says how."""
    gap, work = gap_between(setting, *values), setting.work
    total = (
        Prose(", since the cases add up to 1")
        if setting.whole != 1 and gap != values[0] - values[1] and expand(values[0] - values[1] - gap) != 0
        else Prose("")
    )
    if gap == 0 and sign in ("=", "<=", ">="):
        work.blocks.append(Prose("The two sides are equal") + total + ".")
        return True
    way = -1 if sign[0] == "<" else 1
    if sign in ("=", "!=") or not is_not_negative(setting, way * gap, len(sign) == 1):
        return False
    work.say("The difference:")
    rows = [
        Row(Terms(values[0], -Factors(values[1])) if values[1] != 0 else values[0], Prose("from above")),
        Row(gap, Prose("collect terms") + total),
    ]
    reason = (
        "no variance, probability or square is negative"
        if gap.has(Variance, Probability, Expectation)
        else "by the ranges of its symbols"
    )
    work.write(
        Terms(sides[0], -Factors(sides[1])) if sides[1] != 0 else sides[0],
        [*rows, Row(S.Zero, Prose(reason), sign=sign)],
    )
    return True


def smooth_range(curve: Expr, x: Symbol, facts: Facts) -> list[Basic] | None:
    """What makes the interval on which it is defined. None unless it is smooth all along that interval."""
    moving = [node for node in subexpressions(curve) if node.has(x)]
    if not all(
        node.is_Symbol or node.is_Add or node.is_Mul or node.is_Pow or isinstance(node, exp | log) for node in moving
    ):
        return None
    roots = [node.base for node in moving if node.is_Pow and not node.exp.is_Integer]
    insides = [
        each for each in (*roots, *(n.args[0] for n in moving if isinstance(n, log))) if not facts.positive(each)
    ]
    if not all(each.has(x) and linear(each, x) for each in insides):
        return None
    needs: list[Basic] = [Compare(each, ">", 0) for each in dict.fromkeys(insides)]
    facts = facts.assume(*needs)
    return (
        needs if all(facts.positive(each) or facts.negative(each) for each in divisors(curve) if each.has(x)) else None
    )


def _shown_by_bend(setting: Setting, curve: Expr, x: Symbol, order: str, facts: Facts, ranges: list[Basic]) -> bool:
    if (needs := smooth_range(curve, x, facts)) is None:
        return False
    facts = facts.assume(*needs)
    bend = neat(differentiate(differentiate(curve, x), x), facts)
    if not facts.nonnegative(bend if order == ">=" else -bend):
        return False
    setting.work.say(f"The function {{}} is {_SHAPES[order]}{' where it is defined' * bool(needs)}:", curve)
    rows = [Row(bend, Prose("differentiate twice")), Row(S.Zero, Prose("throughout the range"), sign=order)]
    setting.work.write(DerivativeAt(curve, x, x, 2), rows, all_of([*ranges, *needs]))
    return True


def _shown_by_corners(setting: Setting, curve: Expr, x: Symbol, order: str) -> bool:
    lines = (curve.args[0], -curve.args[0]) if isinstance(curve, Absolute) else curve.args
    kinds = (Absolute, Maximum) if order == ">=" else (Minimum,)
    if not isinstance(curve, kinds) or not all(linear(line, x) for line in lines if line.has(x)):
        return False
    words = f"The function {{}} is {_SHAPES[order]}, being the {'greatest' if order == '>=' else 'least'} of the lines "
    setting.work.blocks.append(Prose(words, curve) + Prose.listing(list(lines)) + ".")
    return True


def by_jensen(setting: Setting, left: Expr, sign: str, right: Expr) -> bool:
    """E[g(X)] against g(E[X]), with the convexity of g shown."""
    if sign not in ("<=", ">="):
        return False
    for outside, inside, order in ((left, right, sign), (right, left, MIRRORED[sign])):
        means = set(averages_in(inside))
        if not isinstance(outside, Expectation) or len(means) != 1 or not isinstance(mean := means.pop(), Expectation):
            continue
        (variable,), given = parts_of(mean)
        x = setting.work.fresh("x t u")
        curve = substitute(inside, {mean: x})
        if parts_of(outside) != ((substitute(curve, {x: variable}),), given):
            continue
        ranges = [*supports(setting, {variable}), *setting.bounds]
        facts = setting.work.facts.assume(*(substitute(each, {variable: x}) for each in ranges))
        own = [substitute(each, {variable: x}) for each in ranges if variable in each.free_symbols]
        if not (_shown_by_bend(setting, curve, x, order, facts, own) or _shown_by_corners(setting, curve, x, order)):
            continue
        setting.work.say("So:")
        setting.work.write(outside, [Row(inside, Prose("Jensen's inequality"), sign=order)])
        return True
    return False
