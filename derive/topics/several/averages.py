"""Working out a formula of averages: by algebra as far as that goes, and then from the laws and the declared values."""

from __future__ import annotations

from collections.abc import Sequence

from sympy import Dummy, Expr, S

from derive.core.algebra import expand, linear
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import release, substitute
from derive.core.forms import Element
from derive.core.logic import equation
from derive.core.model import AVERAGES
from derive.core.nodes import Factors, Probability, Quotient, Sum, subexpressions
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.topics.several import algebra, gaussians, laws, sums
from derive.topics.several.direct import job_for
from derive.topics.several.setting import Setting
from derive.topics.several.terms import average, averages_in, parts_of
from derive.topics.totals import evaluate

# These apply even where a law would serve. The others are tried in order, where none does.
_FIRST = (
    algebra.of_constant,
    algebra.with_itself,
    algebra.put_in_condition,
    algebra.put_in_conjunct,
    algebra.drop_condition,
    sums.write_out,
    gaussians.to_one_side,
    laws.mean_as_total,
)
RULES: Sequence[algebra.Rule] = (
    algebra.by_covariance,
    algebra.multiply_out,
    algebra.linearity,
    algebra.independence,
    sums.term_by_term,
    sums.sample_mean,
    sums.open_sums,
    sums.by_coincidences,
    algebra.by_conditioning,
    algebra.by_means,
    algebra.by_ratio,
)
_MOST_ROWS = 80
_NOT_FINITE = (S.Infinity, S.NegativeInfinity, S.NaN)


def _plain(node: Expr) -> Expr:
    return average(type(node), *parts_of(node))


def derive(setting: Setting, node: Expr) -> Expr:
    """An average's value. It is derived once, and cited after that."""
    if (known := setting.value_of(node)) is not None:
        return known
    if node not in setting.lemmas:
        is_simple = not any(rule(setting, node) for rule in _FIRST) and len(list(averages_in(node))) == 1
        job = job_for(setting, node, derive) if is_simple else None
        setting.lemmas[node] = job() if job else work_out(setting, node, [])
    return setting.lemmas[node]


def work_out(setting: Setting, subject: Expr, rows: list[Row], rules: Sequence[algebra.Rule] = RULES) -> Expr:
    """Derive the subject, going on from these rows. An average that nothing settles stays in the result."""
    work, rows, stuck = setting.work, list(rows), set[Expr]()
    line = rows[-1].expression if rows else subject
    for _ in range(_MOST_ROWS):
        nodes = [n for n in dict.fromkeys(averages_in(line)) if n not in stuck and stuck >= set(averages_in(n)) - {n}]
        if counted := sums.added_up(setting, line, is_last=not nodes):
            rows.append(Row(line := counted[0], Prose(counted[1])))
            continue
        if not nodes:
            break
        unknown = [n for n in nodes if setting.value_of(_plain(n)) is None and _plain(n) not in setting.lemmas]
        row = _rewritten(setting, line, unknown, _FIRST)
        direct = (
            []
            if row
            else [
                node
                for node in unknown
                if job_for(setting, _plain(node), derive) or (node != subject and _is_aside(setting, node))
            ]
        )
        row = row or _rewritten(setting, line, [node for node in unknown if node not in direct], rules)
        if row is None:
            solvable = [node for node in unknown if node not in direct and _equation_for(setting, _plain(node))]
            stuck |= set(unknown) - {*direct, *solvable}
            if solvable == [subject] and not rows:
                _solve_for(setting, subject)
                return setting.lemmas[subject]
            if direct or solvable:
                if rows:
                    work.write(subject, rows)
                for index, node in enumerate([*direct, *solvable]):
                    if _plain(node) not in setting.lemmas:
                        work.say("And {}:" if index else "We need {}:", _plain(node))
                        derive(setting, _plain(node)) if node in direct else _solve_for(setting, _plain(node))
                work.say("Back to {}:", subject)
                rows = []
            stuck |= {node for node in direct if setting.lemmas[_plain(node)] == _plain(node)}
            row = _with_values(setting, line, [node for node in nodes if node not in stuck])
        if row is not None:
            rows.append(row)
            line = row.expression
    else:
        raise CannotDerive(f"the working for {text(subject)} grows too long")
    if not rows:
        return subject
    if line.has(Sum) and not line.has(Element, *AVERAGES) and not setting.leaves(line) and not line.has(S.Infinity):
        return evaluate(work, subject, lambda _: rows, converges=True)
    return work.write(subject, rows) if line in _NOT_FINITE else work.conclude(subject, rows)


def _is_aside(setting: Setting, node: Expr) -> bool:
    """The mean and the variance of a sample mean are results in their own right."""
    statistics = parts_of(node)[0]
    return any(map(setting.sample_behind, statistics)) and all(
        each.is_Symbol or setting.member(each) for each in statistics
    )


def _rewritten(setting: Setting, line: Expr, nodes: list[Expr], rules: Sequence[algebra.Rule]) -> Row | None:
    """By the first rule that applies to any of the averages, applied to all that it can."""
    for rule in rules:
        if moves := {node: move for node in nodes if (move := rule(setting, _plain(node)))}:
            reasons = "; ".join(list(dict.fromkeys(reason for _, reason in moves.values()))[:2])
            return Row(_spliced(line, {node: new for node, (new, _) in moves.items()}), Prose(reasons))
    return None


def _spliced(line: Expr, moves: dict[Expr, Expr]) -> Expr:
    """A number is kept apart, so that the row shows where it went in."""
    return substitute(
        line, {node: Factors(new) if new.is_number and node != line else new for node, new in moves.items()}
    )


def _with_values(setting: Setting, line: Expr, nodes: list[Expr]) -> Row | None:
    values = {node: derive(setting, _plain(node)) for node in nodes}
    for node, value in values.items():
        if value in _NOT_FINITE and node != line:
            raise CannotDerive(f"{text(node)} is not finite, so the algebra of expectations does not apply")
    for quotient in (part for part in subexpressions(line) if isinstance(part, Quotient)):
        below = quotient.args[1]
        if release(substitute(below, values)) == 0:
            is_chance = isinstance(below, Probability)
            raise InputError(
                f"the condition {text(below.args[0])} has probability 0"
                if is_chance
                else f"this divides by {text(below)}, which is 0"
            )
    reason = Prose("put in ") + (Prose.listing(list(map(_plain, nodes))) if len(nodes) < 3 else Prose("the values"))
    shown = {node: value if node == line else Factors(value) for node, value in values.items()}
    return Row(substitute(line, shown), reason) if nodes else None


def _equation_for(setting: Setting, node: Expr) -> tuple[tuple[Expr, Expr], Expr] | None:
    """A declared value that fixes this average, and the value that it gives."""
    for stated in (*setting.equations, *setting.known.items()):
        if not setting.leaves(*parts_of(node)[0]) <= setting.leaves(
            *(a for n in averages_in(stated[0]) for a in parts_of(n)[0])
        ):
            continue
        unknown = Dummy()
        opened = work_out(_without(setting.draft(), stated), stated[0], [])
        line = linear(substitute(opened - stated[1], {node: unknown, node.func(*node.args[::-1]): unknown}), unknown)
        if line and not any(part.has(*AVERAGES) for part in line) and expand(line[0]) != 0:
            return stated, -line[1] / line[0]
    return None


def _without(setting: Setting, stated: tuple[Expr, Expr]) -> Setting:
    setting.equations = [each for each in setting.equations if each != stated]
    setting.known = {node: value for node, value in setting.known.items() if node != stated[0]}
    return setting


def _solve_for(setting: Setting, node: Expr) -> None:
    found = _equation_for(setting, node)
    assert found is not None
    (left, right), value = found
    declared = setting.equations, setting.known
    opened = work_out(_without(setting, (left, right)), left, [])
    setting.equations, setting.known = declared
    setting.work.say("This is given as {}, so:", right)
    setting.lemmas[node] = setting.work.conclude(node, [Row(value, Prose("solve {}", equation(opened, right)))])
