"""Results that differ from one range of the parameters to another."""

from __future__ import annotations

from sympy import Basic, Dummy, Expr, S

from derive.core.algebra import linear
from derive.core.exact import release, substitute
from derive.core.facts import Facts
from derive.core.logic import MIRRORED, AllOf, Compare, all_of
from derive.core.nodes import Absolute, Cases, subexpressions
from derive.core.solution import Prose, Row
from derive.rules.equations import neat
from derive.rules.powers import resolved
from derive.rules.tidy import tidy

Branch = tuple[Expr, Basic]


def essential(conditions: list[Basic], facts: Facts) -> list[Basic]:
    """Without the conditions that the others imply."""
    kept = list(dict.fromkeys(conditions))
    for condition in list(kept):
        if facts.assume(*(other for other in kept if other != condition)).holds(condition):
            kept.remove(condition)
    return kept


def joined(conditions: list[Basic], facts: Facts) -> Basic:
    """x > 0 and x ≤ 1 as 0 < x ≤ 1, and x ≥ 0 and x ≠ 0 as x > 0."""
    kept = essential([part for c in conditions for part in (c.args if isinstance(c, AllOf) else (c,))], facts)
    simple = [c.links[0] for c in kept if isinstance(c, Compare) and len(c.links) == 1]
    if len(kept) == len(simple) == 2 and simple[0][0] == simple[1][0]:
        (x, first, first_bound), (_, second, second_bound) = sorted(simple, key=lambda link: link[1])
        if first == "!=" and second in ("<=", ">=") and first_bound == second_bound:
            return Compare(x, second[0], second_bound)
        if (first[0], second[0]) == ("<", ">"):
            if first_bound == second_bound:
                return Compare(x, "=", first_bound)
            return Compare(second_bound, MIRRORED[second], x, first, first_bound)
    return all_of(kept)


def _branches(expression: Expr, case: list[Basic], facts: Facts) -> list[Branch]:
    """The expression with its cases brought to the outside."""
    node = next((part for part in subexpressions(expression) if isinstance(part, Cases)), None)
    if node is None or node.free_symbols - expression.free_symbols:
        return [(expression, joined(case, facts))]
    found = []
    inside = facts.assume(*case)
    for value, condition in node.branches:
        if (verdict := inside.holds(condition)) is not False:
            found += _branches(substitute(expression, {node: value}), [*case, condition], facts)
        if verdict:
            break
    return found


def tidy_by_cases(line: Expr, facts: Facts) -> list[Row]:
    branches = _branches(line, [], facts)
    if len(branches) == 1:
        return tidy(branches[0][0], facts)
    tidied = [(release(tidy(value, facts.assume(case))[-1].expression), case) for value, case in branches]
    return [Row(merged_branches(tidied, facts), Prose("simplify each case"))]


def merged_branches(branches: list[Branch], facts: Facts) -> Expr:
    """One formula, if the branches are equal or differ only as |a − b| does."""
    if len({value for value, _ in branches}) == 1:
        return branches[0][0]
    if len(branches) == 2 and (single := _with_absolute_value(branches[0], branches[1], facts)) is not None:
        return single
    return Cases.of(branches)


def _with_absolute_value(first: Branch, second: Branch, facts: Facts) -> Expr | None:
    case = first[1]
    if not isinstance(case, Compare) or case.operators[0][0] not in "<>" or len(case.links) != 1:
        return None
    x, operator, bound = case.links[0]
    if not x.is_Symbol or linear(x - bound, x) is None:
        return None
    gap = Dummy()
    side = S.One if operator[0] == ">" else S.NegativeOne
    forms = [
        neat(substitute(value, {x: bound + way * gap}), facts) for (value, _), way in ((first, side), (second, -side))
    ]
    return resolved(substitute(forms[0], {gap: Absolute(x - bound)}), facts) if forms[0] == forms[1] else None
