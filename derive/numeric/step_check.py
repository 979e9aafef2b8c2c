"""Checking each row of a solution against the row before it, at several admissible points."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from sympy import Basic, Expr, S, Symbol

from derive.core.exact import substitute
from derive.core.logic import Compare
from derive.core.nodes import Applied, Divergence, Terms
from derive.core.solution import Chain, Row, Solution
from derive.numeric.evaluator import Evaluator, Number, Point
from derive.numeric.points import draw_points
from derive.numeric.quadrature import Unevaluable
from derive.numeric.samples import in_case, simulated

Verdict = Literal["holds", "fails", "assumed", "unchecked"]
POINTS = 3
_SPARE_POINTS = 6
_AGREEMENT = 1e-9
_QUADRATURE_DOUBT = 1e-6
# What floats may leave of a total that is 0.
_NOISE = 1e-13
# An error bar wider than this share of the values proves nothing, unless both are 0 within it.
WIDEST_ERROR = 1e-4
# The mass of a larger integral lies so far out that quadrature takes it for divergence.
LARGEST_INTEGRAL = 1e50


@dataclass(frozen=True)
class RowCheck:
    row: Row
    verdict: Verdict
    # For a failure: the point, and the two values there.
    point: Point = field(default_factory=dict)
    values: tuple[float, ...] = ()


def admissible(
    solution: Solution, seed: int, case: Basic = S.true, extra: Iterable[Symbol] = ()
) -> Iterator[Evaluator]:
    if solution.sample is not None:
        worlds = simulated(solution, seed, {*case.free_symbols, *extra})
        return (moved for world in worlds if (moved := in_case(world, case)) is not None)
    conditions = [*solution.assumptions, case]
    symbols = {*solution.parameters, *case.free_symbols, *extra}
    return (Evaluator(point, solution.laws) for point in draw_points(symbols, conditions, solution.values, seed))


def compare(first: Expr, second: Expr, evaluator: Evaluator, confirms: bool = True) -> tuple[bool, Number, Number]:
    """Whether two expressions agree, and their values.

    Disagreement is confirmed at high precision. Without `confirms`, that is left out where it is wide and clear.
    """
    try:
        a, b = (evaluator.value_or_nan if second is S.NaN else evaluator.value)(first), evaluator.value(second)
    except Unevaluable:
        a, b = evaluator.estimate(first)[0], evaluator.estimate(second)[0]
    if second is S.NaN and evaluator.mp.isinf(a) and any(law.discrete for law in evaluator.laws[:1]):
        raise Unevaluable("floating point cannot tell a division by zero from an infinite term")
    if not (evaluator.is_finite(a) and evaluator.is_finite(b)):
        if evaluator.is_rough and any(evaluator.is_finite(v) and evaluator.size(v) > LARGEST_INTEGRAL for v in (a, b)):
            raise Unevaluable("quadrature cannot tell so large a value from an infinite one")
        if evaluator.is_rough and second is not S.NaN and evaluator.mp.isinf(a) and evaluator.mp.isnan(b):
            raise Unevaluable("quadrature left a difference of infinite values")
        return str(a) == str(b), a, b
    if evaluator.distance(a, b) <= _AGREEMENT * max(evaluator.size(a), evaluator.size(b)):
        return True, a, b
    (a, a_error), (b, b_error) = evaluator.estimate(first), evaluator.estimate(second)
    gap, size, error = evaluator.distance(a, b), max(evaluator.size(a), evaluator.size(b)), 10 * (a_error + b_error)
    is_sharp = error <= WIDEST_ERROR * size or size <= error <= WIDEST_ERROR
    if (gap <= error and is_sharp) or gap <= _AGREEMENT * size:
        return True, a, b
    if not evaluator.careful and (confirms or gap <= max(100 * error, WIDEST_ERROR * size, _NOISE)):
        return compare(first, second, evaluator.carefully())
    # Quadrature can understate its own error, as it does on a slowly damped wave.
    is_out_of_range = gap == size < _NOISE or size > sys.float_info.max
    if not gap > error or (evaluator.is_rough and (gap <= _QUADRATURE_DOUBT * size or is_out_of_range)):
        raise Unevaluable("the numeric error is too large")
    return False, a, b


def check_steps(solution: Solution, chains: list[Chain], seed: int) -> list[RowCheck]:
    checks = []
    evaluators: dict[tuple[Basic, frozenset[Symbol]], list[Evaluator]] = {}
    labels: dict[Expr, Expr] = {}
    densities = {law.name for law in solution.laws}
    for chain in chains:
        own = set() if chain.subject is None or isinstance(chain.subject, Divergence) else chain.subject.free_symbols
        setting = chain.case, frozenset(own - solution.parameters - {law.random for law in solution.laws})
        if setting not in evaluators:
            # A case may be worked through and only later be ruled out by a condition.
            evaluators[setting] = _points(solution, seed, *setting) or _points(
                replace(solution, conditions=()), seed, *setting
            )
        previous = labels.get(chain.subject, chain.subject)
        is_label = isinstance(previous, Divergence) or (
            isinstance(previous, Applied) and previous.args[0] not in densities
        )
        for row in chain.rows:
            if is_label:
                checks.append(RowCheck(row, "assumed"))
            else:
                checks.append(check_row(row, *_sides(chain, previous, row), evaluators[setting]))
            previous, is_label = row.expression, False
        if chain.case is S.true and isinstance(chain.subject, Applied | Divergence):
            labels[chain.subject] = previous
    return checks


def _points(solution: Solution, seed: int, case: Basic, extra: Iterable[Symbol]) -> list[Evaluator]:
    return list(islice(admissible(solution, seed, case, extra), POINTS + _SPARE_POINTS))


def _sides(chain: Chain, previous: Expr, row: Row) -> tuple[Expr, Expr]:
    """An equation is judged by whether the solution at the end of its chain satisfies it."""
    if not isinstance(row.expression, Compare):
        return previous, row.expression
    root = {chain.unknown: Terms(chain.rows[-1].expression.operands[1])}
    left, right = row.expression.operands
    return substitute(left, root), substitute(right, root)


def check_row(row: Row, first: Expr, second: Expr, evaluators: Sequence[Evaluator]) -> RowCheck:
    agreed = 0
    for evaluator in evaluators:
        try:
            agrees, a, b = compare(first, second, evaluator)
        except Unevaluable:
            continue
        if not agrees:
            return RowCheck(row, "fails", evaluator.point, (float(a), float(b)))
        agreed += 1
        if agreed == POINTS:
            break
    return RowCheck(row, "holds" if agreed else "unchecked")
