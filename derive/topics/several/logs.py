"""Proofs about entropies and divergences of arbitrary laws, which are all means of logarithms of densities."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sympy import Basic, Expr, Mul, S, Symbol, log

from derive.core import forms
from derive.core.data import Conditional, Listing
from derive.core.errors import CannotDerive
from derive.core.exact import exact_decimals, substitute
from derive.core.forms import Density, Labelled, SumOver
from derive.core.logic import Compare, equation
from derive.core.nodes import Applied, Divergence, Expectation, Factors, Quotient, subexpressions
from derive.core.solution import Prose, Row
from derive.topics.several.information import entropy, entropy_label, information_label, mutual_information
from derive.topics.several.reading import plain
from derive.topics.several.setting import Setting
from derive.topics.several.terms import added


class Factor(NamedTuple):
    """The density called `measure` of some variables, given others."""

    measure: str
    variables: tuple[Symbol, ...]
    given: tuple[Symbol, ...] = ()
    # The law that the mean of its logarithm is taken under.
    under: str = "p"

    def at(self, is_random: bool = True) -> Expr:
        own, given = ([v if is_random else value_of(v) for v in group] for group in (self.variables, self.given))
        return Applied(Symbol(self.measure), Conditional(Listing(*own), *given) if given else Listing(*own))


# The weight of each E[log density].
Logs = dict[Factor, Expr]


@dataclass(frozen=True)
class Quantity:
    label: Expr
    logs: tuple[tuple[int, Factor], ...]


def value_of(variable: Symbol) -> Symbol:
    return Symbol(variable.name.lower())


def factor_of(density: Density) -> Factor:
    variables, given = (
        tuple(Symbol(str(pin.args[0]).capitalize()) for pin in pins) for pins in (density.pins, density.given)
    )
    return Factor(density.measure, variables, given)


def _is_density(node: Basic) -> bool:
    return isinstance(node, Density)


def is_quantity(node: Basic) -> bool:
    return isinstance(node, Labelled) and node.args[1].has(Density) and node.args[1].has(log)


def _quantity(node: Basic, is_single: bool) -> Quantity:
    """With one variable in the whole claim, a law goes by its bare name."""
    label = node.args[0]
    if isinstance(label, forms.Under) and is_quantity(label.args[0]):  # a conditional divergence, averaged
        return _quantity(label.args[0], is_single)
    if isinstance(label, Divergence | Applied):
        laws = [
            list(map(factor_of, filter(_is_density, subexpressions(part)))) for part in label.args if part.has(Density)
        ]
        (p,), others = laws[0], [other._replace(under=laws[0][0].measure) for other in laws[-1]]
        names = [Symbol(own[0].measure) if is_single else Mul(*(f.at(is_random=False) for f in own)) for own in laws]
        if not isinstance(label, Divergence):
            return Quantity(Applied(Symbol("H"), *names), tuple((-1, other) for other in others))
        shown = Divergence(*names)
        shown = forms.Under(shown, Factor(p.measure, p.given).at(is_random=False)) if p.given else shown
        return Quantity(shown, ((1, p._replace(under=p.measure)), *((-1, other) for other in others)))
    means = [part for part in subexpressions(node.args[1]) if isinstance(part, Expectation)]
    if not means or any(mean.args[1:] or not isinstance(mean.args[0].args[0], Density) for mean in means):
        raise CannotDerive("only entropies, divergences and mutual informations of whole variables are expanded")
    first, *rest = (factor_of(mean.args[0].args[0]) for mean in means)
    if not rest:
        return Quantity(entropy_label(first.variables, first.given), ((-1, first),))
    second = [variable for variable in rest[0].given if variable not in first.given]
    label = information_label(first.variables, second, first.given)
    both = Factor("p", (*first.variables, *second), first.given)
    return Quantity(label, ((1, both), (-1, first), (-1, Factor("p", tuple(second), first.given))))


class Side:
    """One side of a claim, as a weighted sum of quantities."""

    def __init__(self, setting: Setting, written: Expr, is_single: bool) -> None:
        nodes: dict[Basic, Symbol] = {}
        for node in subexpressions(written):
            if is_quantity(node) and not any(outer.has(node) for outer in nodes):
                nodes[node] = Symbol(f"#quantity {len(nodes)}")
        self.quantities = {name: _quantity(node, is_single) for node, name in nodes.items()}
        self.setting, self.form = setting, substitute(written, nodes)

    @cached_property
    def weights(self) -> dict[Expr, Expr]:
        weights: dict[Expr, Expr] = exact_decimals(self.form).expand().as_coefficients_dict()
        if weights.keys() - {S.One, *self.quantities} or weights.get(S.One, 0):
            raise CannotDerive("each side must be a sum of entropies, divergences and mutual informations")
        return weights

    def value(self) -> Expr:
        """Under the declared laws."""
        values = {}
        for name, quantity in self.quantities.items():
            factors = [factor for _, factor in quantity.logs]
            if any({factor.measure, factor.under} != {"p"} for factor in factors) or len(factors) == 2:
                raise CannotDerive("a divergence of declared laws must stand alone on one side of an equation")
            values[name] = (
                mutual_information(self.setting, factors[1].variables, factors[2].variables, factors[0].given)
                if factors[1:]
                else entropy(self.setting, factors[0].variables, factors[0].given)
            )
        line = substitute(plain(self.setting, self.form), values)
        is_combined = values and self.form not in values
        return self.setting.work.conclude(self.label, [Row(line, Prose("from above"))]) if is_combined else line

    @property
    def label(self) -> Expr:
        return substitute(self.form, {name: quantity.label for name, quantity in self.quantities.items()})

    @property
    def terms(self) -> list[tuple[Expr, Factor]]:
        weights = self.weights
        return [(weights[name] * sign, f) for name, q in self.quantities.items() for sign, f in q.logs]

    def work_out(self) -> Logs:
        stages = [(self.terms, "definitions")]
        stages.append(
            (
                [each for pair in stages[-1][0] for each in joint_terms(*pair)],
                "product rule, and the logarithm of a quotient",
            )
        )
        stages.append(([(w, part) for w, f in stages[-1][0] for part in self._independent_parts(f)], "independence"))
        logs = collected(stages[-1][0])
        rows = [Row(_written(terms), Prose(reason)) for terms, reason in stages]
        if self.quantities:
            self.setting.work.write(
                self.label, [*rows, Row(_written([(w, f) for f, w in logs.items()]), Prose("collect terms"))]
            )
        return logs

    def _independent_parts(self, factor: Factor) -> list[Factor]:
        variables, independent = set(factor.variables), self.setting.are_independent
        for variable in factor.variables if factor.measure == factor.under == "p" and factor.variables[1:] else ():
            if independent({variable}, variables - {variable}):
                rest = tuple(each for each in factor.variables if each != variable)
                return [Factor("p", (variable,)), *self._independent_parts(Factor("p", rest))]
        return [factor]


def joint_terms(weight: Expr, factor: Factor) -> list[tuple[Expr, Factor]]:
    whole = Factor(factor.measure, tuple(sorted({*factor.variables, *factor.given}, key=str)), (), factor.under)
    below = Factor(factor.measure, tuple(sorted(factor.given, key=str)), (), factor.under)
    return [(weight, whole), *[(-weight, below)] * bool(factor.given)]


def collected(terms: list[tuple[Expr, Factor]]) -> Logs:
    logs: Logs = {}
    for weight, factor in terms:
        logs[factor] = logs.get(factor, S.Zero) + weight
    return {factor: weight for factor, weight in logs.items() if weight != 0}


def zeros_of(setting: Setting) -> list[tuple[int, Quantity]]:
    """The conditional mutual informations that are declared to be 0, each to be added or taken away."""
    zeros = []
    for names, conditions in setting.independences:
        if len(names) == 2 and conditions:
            (a, b), given = (tuple(map(Symbol, sorted(group))) for group in (names, conditions))
            parts = ((1, Factor("p", (a, b), given)), (-1, Factor("p", (a,), given)), (-1, Factor("p", (b,), given)))
            zeros += [(way, Quantity(information_label([a], [b], given), parts)) for way in (1, -1)]
    return zeros


def less_zero(setting: Setting, gap: Logs, way: int, zero: Quantity) -> Logs:
    terms = collected([each for sign, factor in zero.logs for each in joint_terms(S(sign * way), factor)])
    groups = [[factor for factor, weight in terms.items() if weight == sign] for sign in (1, -1)]
    products = [Expectation(log(Factors(*(factor.at() for factor in group)))) for group in groups]
    totals = [_written([(S.One, factor) for factor in group]) for group in groups]
    rows = [
        Row(products[0], Prose("as one logarithm")),
        Row(products[1], Prose("the declared independence, with the conditionals multiplied out")),
        Row(totals[1], Prose("the logarithm of a product")),
    ]
    setting.work.say("Some terms cancel in the difference of the two sides:")
    setting.work.write(totals[0], rows)
    return collected([*((w, f) for f, w in gap.items()), *((-w, f) for f, w in terms.items())])


def by_counting(setting: Setting, side: Side, bound: Expr) -> bool:
    """H(X) ≤ log K, for a variable that is declared to take at most K values."""
    quantity = side.quantities.get(side.form)
    if quantity is None or quantity.logs[1:] or not isinstance(bound, log) or bound.args[1:]:
        return False
    factor, count = quantity.logs[0][1], plain(setting, bound.args[0])
    variable, facts = factor.variables[0], setting.work.facts.assume(*setting.bounds)
    is_counted = facts.is_integer(variable) and any(
        facts.holds(Compare(low, "<=", variable, "<=", count + low - 1)) for low in (0, 1)
    )
    if factor != Factor("p", (variable,)) or not is_counted:
        return False
    inverse, t = Quotient(1, factor.at()), Symbol("t")
    setting.work.say("The function {} is concave, since its second derivative {} is negative. So:", log(t), -(t**-2))
    rows = [
        Row(Expectation(log(inverse)), Prose("definition")),
        Row(log(Expectation(inverse)), Prose("Jensen's inequality"), sign="<="),
        Row(log(count), Prose("each possible value adds 1 to that mean"), sign="<="),
    ]
    setting.work.write(side.label, rows)
    return True


def _mean(statistic: Expr, under: str) -> Expr:
    return Expectation(statistic) if under == "p" else forms.Under(statistic, Symbol(under))


def _written(terms: list[tuple[Expr, Factor]]) -> Expr:
    return added([weight * _mean(log(factor.at()), factor.under) for weight, factor in terms])


def is_not_negative(setting: Setting, subject: Expr, logs: Logs) -> bool:
    """Show it by Jensen's inequality, or because a conditional probability is at most 1."""
    work = setting.work
    if not all(weight.is_Integer for weight in logs.values()) or len({factor.under for factor in logs}) != 1:
        return False
    under = next(iter(logs)).under
    above, below = (Counter({f: abs(int(w)) for f, w in logs.items() if w * way > 0}) for way in (-1, 1))
    variables = tuple(sorted({v for factor in logs for v in factor.variables}, key=str))
    whole = Factor(under, variables, (), under)

    def product(factors: Counter[Factor], is_random: bool = True) -> Expr:
        return Factors(*(factor.at(is_random) for factor in factors.elements())) if +factors else S.One

    ratio = Quotient(product(above), product(below)) if below else product(above)
    first = Row(_mean(-log(ratio), under), Prose("from above, as one logarithm"))
    if list(above.elements()) == [whole] and below.total() < 2 and all(factor.measure == under for factor in below):
        work.say("For discrete variables:")
        work.write(subject, [first, Row(S.Zero, Prose("a probability is at most 1"), sign=">=")])
        return True
    top, bottom = above + Counter([whole]) - below, below - above - Counter([whole])

    def total(left: list[Symbol]) -> Expr:
        body = Quotient(product(top, False), product(bottom, False)) if bottom else product(top, False)
        for variable in reversed(left):
            body = SumOver(body, value_of(variable))
        return -log(Factors(body))

    left = list(variables)
    rows = [first, Row(-log(_mean(ratio, under)), Prose("Jensen's inequality"), sign=">=")]
    rows.append(
        Row(total(left), Prose("write out the mean; outcomes of probability 0 can only add to the sum"), sign=">=")
    )
    while left:
        counts = Counter(v for factor in (*top.elements(), *bottom.elements()) for v in factor.variables)
        lone = next(((v, f) for f in top for v in f.variables if counts[v] == 1), None)
        if lone is None:
            return False
        variable, factor = lone
        rest = tuple(each for each in factor.variables if each != variable)
        top = top - Counter([factor]) + Counter([factor._replace(variables=rest)] * bool(rest))
        top, bottom = top - bottom, bottom - top
        left.remove(variable)
        rows.append(Row(total(left), Prose("sum out {}", value_of(variable))))
    t = Symbol("t")
    work.say("The function {} is convex, since its second derivative {} is positive. So:", -log(t), t**-2)
    work.write(subject, [*rows, Row(S.Zero, Prose("{}", equation(log(Factors(1)), 0)))])
    return True
