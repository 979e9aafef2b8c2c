"""Checking a derivation about a sample: its steps on simulated data, and its result by an optimiser or quadrature."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

import numpy as np
from sympy import Basic, Expr, S, Symbol, log

from derive.core.algebra import differentiate
from derive.core.data import DataProduct, DataSum, Sample, Slope, column_of
from derive.core.exact import substitute
from derive.core.forms import Grid
from derive.core.logic import Compare, IsInteger, all_of
from derive.core.nodes import Applied, DerivativeAt, Factors, Quotient, Terms
from derive.core.solution import Chain, Row, Solution
from derive.numeric.arrays import log_size
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.result_check import ResultCheck, drawn_values, rounding_in
from derive.numeric.samples import Compiled, SampleEvaluator, in_case, on_data, simulated
from derive.numeric.step_check import POINTS, RowCheck, check_row

_AGREEMENT = 1e-6
# How far the optimiser may beat an estimate, as a share of the objective.
_SHORTFALL = 1e-10
# On data more crowded than this, the optimiser would only chase the objective's rounding.
_CROWDED = 1e3
# The optimiser's budget, in observations times evaluations.
_BUDGET = 2 * 10**7


def check_estimation(
    solution: Solution, sample: Sample, chains: list[Chain], compiled: Compiled, seed: int
) -> tuple[list[RowCheck], list[ResultCheck]]:
    worlds = list(islice(simulated(solution, seed, solution.target.unknowns, compiled), POINTS + 3))
    worlds = [moved for world in worlds for moved in _with_new_observations(world, solution, sample)]
    own = []
    if solution.data is not None and worlds:
        with suppress(Unevaluable):
            own = [on_data(solution, _parameters(worlds[0], solution), solution.data.columns, compiled)]
    results: list[ResultCheck] = []
    is_optimum = solution.target.kind == "optimum"
    is_resolved = not own or _crowding(solution) < _CROWDED
    for world in [*own * (is_optimum and is_resolved), *worlds]:
        with suppress(Unevaluable), np.errstate(all="ignore"):
            if len(results) < POINTS:
                results.append((_by_optimiser if is_optimum else _by_definition)(solution, sample, world, compiled))
    return list(_steps(solution, chains, worlds, own)), results


def _crowding(solution: Solution) -> float:
    """How many times their own spread the user's data lie from 0. Their rounding counts that many times over."""
    columns = solution.data.columns.values() if solution.data else ()
    return max((float(np.abs(column).max() / np.ptp(column)) for column in columns if np.ptp(column)), default=1.0)


def _parameters(world: SampleEvaluator, solution: Solution) -> dict[Symbol, Any]:
    """What was drawn or given, without what the data decide."""
    derived = {name for name in solution.definitions if "^" not in name.name or "_hat" in name.name}
    return {symbol: value for symbol, value in world.point.items() if symbol not in derived}


def _with_new_observations(world: SampleEvaluator, solution: Solution, sample: Sample) -> list[SampleEvaluator]:
    """A predictive density is tried at a value that can occur: beyond the data too, if the support is unknown."""
    if solution.target.kind != "predictive":
        return [world]
    point = _parameters(world, solution) | {Symbol(f"{column_of(s)}_new"): world.point[s] for s in sample.columns}
    data, unknowns = world.data or {sample.datum: np.array([point[sample.datum]])}, set(solution.target.unknowns)
    column, values = data[sample.datum], [world.point[sample.datum]]
    size = np.abs(column).max()
    if sample.law.high.free_symbols & unknowns:
        values += [column.max() + size * reach for reach in (0.25, 2, 50)]
    if sample.law.low.free_symbols & unknowns:
        values += [column.min() - abs(column.min()) * reach for reach in (0.25, 2)]
    new, moved = Symbol(f"{column_of(sample.datum)}_new"), []
    for value in np.round(values) if sample.law.discrete else values:
        with suppress(Unevaluable):
            moved.append(on_data(solution, point | {new: float(value)}, data, None))
    return moved


def _steps(
    solution: Solution, chains: list[Chain], worlds: list[SampleEvaluator], own: list[SampleEvaluator]
) -> Iterator[RowCheck]:
    labels, rounding = dict(solution.meanings), min(1e-14 * _crowding(solution), 1e-5)
    for chain in chains:
        settings = own if chain.is_on_data else worlds
        settings = [moved for world in settings if (moved := _moved(world, chain.case)) is not None]
        previous = None if chain.subject is None else _spelled(chain.subject, labels)
        is_label = isinstance(previous, Applied) or (
            isinstance(previous, Symbol) and not any(previous in world.point for world in worlds)
        )
        for row in chain.rows:
            line = _spelled(row.expression, labels)
            if is_label:
                yield RowCheck(row, "assumed")
            else:
                checks = [check_row(row, *pair, settings) for pair in _pairs(solution, chain, row, previous, line)]
                worst = min(checks, key=lambda check: ("fails", "unchecked", "holds").index(check.verdict))
                is_rounding = chain.is_on_data and worst.values and math.isclose(*worst.values, rel_tol=rounding)
                yield RowCheck(row, "holds") if is_rounding else worst
            previous, is_label = line, False
        is_partial = isinstance(chain.subject, Applied) and chain.case is not S.true
        if chain.subject is not None and chain.subject not in {*solution.definitions, *labels} and not is_partial:
            labels[chain.subject] = previous


def _moved(world: SampleEvaluator, case: Basic) -> SampleEvaluator | None:
    with suppress(Unevaluable):
        return in_case(world, case)
    return None


def _spelled(formula: Basic, labels: dict[Expr, Expr]) -> Any:
    """Twice, since the Hessian's name stands for derivatives of a function's name."""
    return substitute(substitute(formula, labels), labels)


def _pairs(solution: Solution, chain: Chain, row: Row, previous: Any, line: Any) -> list[tuple[Expr, Expr]]:
    """The values that must agree for the row to hold."""
    if isinstance(line, Compare):
        root = {chain.unknown: Terms(chain.rows[-1].expression.operands[1])} if chain.unknown else {}
        previous, line = (substitute(side, root) for side in line.operands)
    if isinstance(line, Grid):
        rows = zip(previous.args, line.args, strict=True)
        pairs = [pair for first, second in rows for pair in zip(first.args, second.args, strict=True)]
    elif row.sign == "propto":
        # The two sides are in proportion where their logarithms have the same slope.
        unknown = solution.target.unknowns[0]
        pairs = [tuple(Quotient(DerivativeAt(side, unknown, unknown, 1), side) for side in (previous, line))]
    else:
        pairs = [(previous, line)]
    # An estimate is known to about 15 digits, so what is 0 there comes out merely small.
    if chain.is_on_data and chain.rows[-1].expression == 0:
        return [(Terms(1, first), Terms(1, second)) for first, second in pairs]
    return [(Terms(1, first), S.One) if second == 0 else (first, second) for first, second in pairs]


def _likelihood(sample: Sample) -> Expr:
    density = sample.law.density_at(sample.datum)
    return density if sample.is_single else DataProduct(density, sample.size)


def _definition(solution: Solution, sample: Sample) -> list[Expr]:
    """The result's entries, from the densities alone."""
    target, likelihood, law = solution.target, _likelihood(sample), sample.law
    if target.kind in ("likelihood", "log-likelihood"):
        return [likelihood if target.kind == "likelihood" else log(likelihood)]
    if target.kind == "score":
        return [Slope(log(likelihood), unknown) for unknown in target.unknowns]
    if target.kind == "information":
        return [_information(sample, *pair) for pair in product(target.unknowns, repeat=2)]
    (prior,) = target.priors

    def averaged(factor: Expr) -> Expr:
        totals = (
            substitute(Factors(piece.density, factor, likelihood), {prior.variable: piece.span.low})
            if piece.span.is_point
            else prior.total(Factors(piece.density, factor, likelihood), piece.span)
            for piece in prior.pieces
        )
        return Terms(*totals)

    if target.kind == "evidence":
        return [averaged(S.One)]
    if target.kind == "posterior":
        return [Quotient(Factors(prior.density_at(prior.variable), likelihood), averaged(S.One))]
    new = {symbol: Symbol(f"{column_of(symbol)}_new") for symbol in sample.columns}
    return [Quotient(averaged(substitute(law.density_at(sample.datum), new)), averaged(S.One))]


def _information(sample: Sample, first: Symbol, second: Symbol) -> Expr:
    """The mean product of two scores, where the derivation takes the mean second derivative."""
    law, totals = sample.law, []
    for piece in law.pieces:
        scores = (differentiate(piece.density, unknown) for unknown in (first, second))
        body = Quotient(Factors(*scores), piece.density)
        totals.append(body if piece.span.is_point else law.total(body, piece.span))
    return DataSum(Terms(*totals), sample.size) if sample.covariates else Terms(*totals)


def _by_definition(solution: Solution, sample: Sample, world: SampleEvaluator, compiled: Compiled) -> ResultCheck:
    checks = []
    for claimed, entry in zip(np.ravel(compiled(world.arguments)), _definition(solution, sample), strict=True):
        estimate, error = map(float, world.estimate(entry))
        if not error <= 1e-4 * max(abs(estimate), 1e-3):
            raise Unevaluable("the numeric error is too large")
        ok = bool(
            np.isclose(
                claimed, estimate, _AGREEMENT + rounding_in(solution), 10 * error + 1e-12 * (abs(estimate) < 1e-13)
            )
        )
        method = "quadrature" if solution.target.priors else "definition"
        checks.append(ResultCheck(method, ok, drawn_values(solution, world.point), float(claimed), estimate, error))
    return min(checks, key=lambda check: check.ok)


def _objective(solution: Solution, sample: Sample, world: SampleEvaluator) -> Callable[[Array], float]:
    """The log-likelihood, plus any log-priors, from the densities as declared; −∞ outside the parameters' range."""
    unknowns, columns = solution.target.unknowns, dict[Symbol, Any](world.data)
    columns |= dict.fromkeys(unknowns, 0.0)
    function = world.on_rows(columns)
    laws = [sample.law.density_at(sample.datum, True), *(p.density_at(p.variable) for p in solution.target.priors)]
    densities = list(map(function.compile, laws))
    is_allowed = function.test(all_of([each for each in solution.domain if each.free_symbols & set(unknowns)]))

    def objective(point: Array) -> float:
        columns.update(zip(unknowns, map(np.float64, point), strict=True))
        if not np.all(is_allowed(0.0, np.zeros(()))):
            return -np.inf
        total = sum(np.sum(log_size(density(0.0, np.zeros(())))) for density in densities)
        return -np.inf if np.isnan(total) else float(total)

    return objective


def _by_optimiser(solution: Solution, sample: Sample, world: SampleEvaluator, compiled: Compiled) -> ResultCheck:
    """No point that Nelder and Mead's method finds, from the true parameters or from the estimate, is better."""
    unknowns, objective = solution.target.unknowns, _objective(solution, sample, world)
    claimed = np.array(list(compiled(world.arguments).values()), dtype=float)
    if not np.isfinite(claimed).all():
        raise Unevaluable("the sample has no estimate")
    truth = np.array([float(world.value(unknown)) for unknown in unknowns])
    # The estimate may be an end that the support or the range leaves out.
    nudges = product((0, 1, -1), repeat=len(claimed))
    height = max(objective(claimed + np.array(way) * (1e-13 * np.abs(claimed) + 1e-300)) for way in nudges)
    size = len(next(iter(world.data.values()))) if world.data else 1
    rivals = list(_rivals(solution, objective, claimed, truth, size))
    best = max(rivals, key=objective)
    if not np.isfinite(objective(best)) and np.isfinite(height):
        raise Unevaluable("the optimiser found no possible point")
    ok = bool(np.isfinite(height)) and height >= objective(best) - _SHORTFALL * (
        abs(height) + size
    ) - size * rounding_in(solution)
    worst = 0 if ok else int(np.argmax(np.abs(claimed - best)))
    is_own = (
        solution.data is not None
        and size == solution.data.count
        and all(column is solution.data.columns[symbol] for symbol, column in world.data.items())
    )
    point = {} if is_own else drawn_values(solution, world.point)
    return ResultCheck("optimiser", ok, point, claimed[worst], float(best[worst]), quantity=unknowns[worst].name)


def _rivals(
    solution: Solution, objective: Callable[[Array], float], claimed: Array, truth: Array, size: int
) -> Iterator[Array]:
    from scipy.optimize import minimize

    priors = solution.target.priors
    if priors and priors[0].is_table:
        yield from (
            np.array([float(substitute(piece.span.low, solution.values))])
            for piece in priors[0].pieces
            if piece.span.low.is_number
        )
        yield truth
    elif any(
        statement.has(IsInteger(unknown)) for statement in solution.domain for unknown in solution.target.unknowns
    ):
        yield from (claimed + np.array(step) for step in product(range(-3, 4), repeat=len(claimed)))
    else:
        budget = min(300 * len(claimed), _BUDGET // size // 2)
        for start in (truth, claimed) if np.isfinite(objective(truth)) and size < 100 else (claimed,):
            options = {"xatol": 1e-8, "fatol": 1e-10, "maxfev": max(budget, 10)}
            yield minimize(lambda point: -objective(point), start, method="Nelder-Mead", options=options).x
