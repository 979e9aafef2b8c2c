"""A way out for where a right formula is useless in floating point: the definition, summed or integrated."""

from __future__ import annotations

from collections.abc import Iterator

from sympy import Add, Basic, Expr, S, Symbol, exp, gamma, log

from derive.codegen.stable import call, stable
from derive.core.algebra import linear
from derive.core.exact import release, substitute
from derive.core.facts import ZERO, Facts
from derive.core.law import Law, Span
from derive.core.logic import Compare, all_of, any_of
from derive.core.nodes import (
    Applied,
    Binder,
    Cases,
    Expectation,
    Indicator,
    Node,
    Phi,
    Variance,
    contains,
    depends,
    divisors,
    subexpressions,
)
from derive.core.solution import Solution
from derive.rules.splitting import kinks_in, switches

# A sum that is this much smaller than its terms has lost seven of its sixteen digits.
_CANCELLED = S.One / 10**7


class Rescue(Node):
    """(value, where it is lost, the definition)."""


def rescue(solution: Solution, value: Expr, facts: Facts) -> Expr | None:
    """None where the formula can neither cancel badly nor become 0/0 inside its domain."""
    target, result = solution.target, solution.computable
    if (
        target.kind not in ("average", "central")
        or contains(result, Binder)
        or contains(target.statistic, Applied, Expectation, Variance)
    ):
        return None
    law = solution.laws[0]
    on_support = facts.assume(Span.closed(law.low, law.high).condition(law.random))
    # Only a mean of something positive is owed its digits however small it is.
    is_positive = (
        isinstance(target.statistic, Indicator) or on_support.nonnegative(target.statistic) or target.detail == 2
    )
    branches = result.branches if isinstance(result, Cases) else [(result, S.true)]
    lost = [
        all_of([stable(case, facts), Compare(_size(total, inside), "<", _CANCELLED * _size(_largest(total), inside))])
        for formula, case in branches
        if is_positive
        for inside in [facts.assume(case)]
        for total in _outer_sums(formula)
        if _can_cancel(total, inside)
    ]
    meets_zero = any(facts.signs(base) & ZERO and not facts.interior().signs(base) & ZERO for base in divisors(result))
    if not (lost or meets_zero) or law.is_table:
        return None
    statistic = release(target.statistic)
    if target.kind == "central":
        centre = _definition(law, statistic)
        statistic = None if centre is None else (statistic - centre) ** target.detail
    definition = None if statistic is None else _definition(law, statistic)
    if definition is None:
        return None
    return Rescue(
        value, any_of([call("np.isnan", value), *lost]), stable(substitute(definition, solution.values), facts)
    )


def _size(expression: Expr, facts: Facts) -> Expr:
    return call("np.abs", stable(expression, facts))


def _largest(total: Expr) -> Expr:
    """A term that must be large for the sum to cancel: the constant if there is one."""
    return next((term for term in total.args if term.is_number), total.args[0])


def _outer_sums(expression: Basic) -> Iterator[Expr]:
    if expression.is_Add:
        yield expression
    elif expression.is_Mul or expression.is_Pow:
        for factor in expression.args[: 1 if expression.is_Pow else None]:
            yield from _outer_sums(factor)


def _can_cancel(total: Expr, facts: Facts) -> bool:
    is_curved = contains(total, exp, log, gamma, Phi) or any(
        node.is_Pow and node.exp.free_symbols for node in subexpressions(total)
    )
    return is_curved and not all(map(facts.nonnegative, total.args)) and bool(stable(total, facts).is_Add)


def _definition(law: Law, statistic: Expr) -> Expr | None:
    """With the kinks and jumps as further arguments of each total; None if they cannot be located."""
    x = Symbol("x_") if law.variable in statistic.free_symbols else law.variable
    totals = []
    for piece in law.pieces:
        body = substitute(piece.density, {law.variable: x}) * substitute(statistic, {law.random: x})
        lines = [
            linear(switch, x)
            for kink in kinks_in(body, x)
            if not kink.has(Binder)
            for switch in switches(kink)
            if depends(switch, x)
        ]
        if None in lines:
            return None
        breaks = dict.fromkeys(-line[1] / line[0] for line in lines if line)
        totals.append(type(law.total(body, piece.span))(body, x, piece.span.low, piece.span.high, *breaks))
    return Add(*totals)
