"""The evaluator extended to a sample, and simulated samples to evaluate on."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from statistics import median
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol

from derive.core.algebra import linear
from derive.core.data import DataSum, Root, Sample, Statistic, is_by_row
from derive.core.exact import substitute
from derive.core.nodes import DerivativeAt, depends
from derive.core.solution import ESTIMATION, Solution
from derive.numeric.arrays import ArrayFunction, log_size, plain
from derive.numeric.evaluator import Evaluator, Number
from derive.numeric.points import draw_points, forced
from derive.numeric.quadrature import Array, Function, Scaled, Unevaluable
from derive.numeric.sampling import draw_sample

# The compiled result, as a function of a point.
Compiled = Callable[[dict[Symbol, Any]], Any]
_MOST_EXACT_ROWS = 60
_SIZES = (9, 12, 7)


class ColumnFunction(ArrayFunction):
    """The symbols in `columns` take their values from there whenever the function is called.

    Inside a statistic, so do those in `data`.
    """

    def __init__(
        self,
        x: Symbol,
        constant: Callable[[Basic], Scaled],
        columns: Mapping[Symbol, Any],
        data: Mapping[Symbol, Array],
    ) -> None:
        super().__init__(x, constant)
        self.columns, self.data = columns, data

    @property
    def _by_row(self) -> ColumnFunction:
        return ColumnFunction(self.x, self.constant, {**self.columns, **self.data}, {})

    def _moves(self, expression: Basic) -> bool:
        if isinstance(expression, Statistic):
            return depends(expression, self.x)
        return expression in self.columns or expression == self.x or any(map(self._moves, expression.args))

    def _line(self, expression: Expr) -> tuple[float, float] | None:
        return None if expression.free_symbols & self.columns.keys() else super()._line(expression)

    def compile(self, expression: Basic) -> Function:
        if expression in self.columns:
            return lambda anchor, offset: (_against(self.columns[expression], offset), 0.0)
        if not isinstance(expression, Statistic) or not self._moves(expression):
            return super().compile(expression)
        body = self._by_row.compile(expression.body)
        if isinstance(expression, DataSum):
            return lambda anchor, offset: (np.sum(plain(body(anchor, offset)), axis=0), 0.0)
        return lambda anchor, offset: (1.0, np.sum(log_size(body(anchor, offset)), axis=0))

    def _roots(self, expression: Expr, low: float, high: float) -> list[float]:
        if not is_by_row(expression) or not self.data:
            return super()._roots(expression, low, high)
        line = linear(expression, self.x)
        roots = [] if line is None else list(np.unique(self._by_row.on_columns(-line[1] / line[0])))
        return roots if len(roots) <= _MOST_EXACT_ROWS else [roots[0], roots[-1]]

    def on_columns(self, expression: Basic) -> Any:
        return plain(self.compile(expression)(0.0, np.zeros(())))


def _against(column: Any, offset: Any) -> Any:
    return np.reshape(column, np.shape(column) + (1,) * np.ndim(offset)) if np.ndim(column) else column


@dataclass
class SampleEvaluator(Evaluator):
    data: Mapping[Symbol, Array] = field(default_factory=dict)
    # The names in the point that were worked out from the others.
    definitions: dict[Symbol, Expr] = field(default_factory=dict)

    @property
    def arguments(self) -> dict[Symbol, Any]:
        return super().arguments | dict(self.data)

    def arrays(self, x: Symbol) -> ColumnFunction:
        return ColumnFunction(x, self._scaled, {}, self.data)

    def on_rows(self, columns: Mapping[Symbol, Any] | None = None) -> ColumnFunction:
        """For formulas that have a value at each observation."""
        return ColumnFunction(Symbol("#"), self._scaled, self.data if columns is None else columns, {})

    @np.errstate(all="ignore")
    def _each(self, node: Statistic) -> Any:
        """The body at each observation: exactly for a small sample, and in floats for a large one."""
        if len(next(iter(self.data.values()))) > _MOST_EXACT_ROWS:
            return self.on_rows().on_columns(node.body)
        rows = (dict(zip(self.data, map(float, row), strict=True)) for row in zip(*self.data.values(), strict=True))
        return [replace(self, point={**self.point, **row}, totals={}, used=set())._value(node.body) for row in rows]

    def _DataSum(self, node: Statistic) -> Number:
        values = self._each(node)
        return self.mp.fsum(values) if isinstance(values, list) else self.mp.mpf(float(np.sum(values)))

    def _DataProduct(self, node: Statistic) -> Number:
        return self.mp.fprod(self._each(node))

    def _Smallest(self, node: Statistic) -> Number:
        return self.mp.mpf(np.min(self._each(node)))

    def _Largest(self, node: Statistic) -> Number:
        return self.mp.mpf(np.max(self._each(node)))

    def _Median(self, node: Statistic) -> Number:
        return self.mp.mpf(median(self._each(node)))

    def _Sign(self, node: Expr) -> Number:
        return self.mp.sign(self._value(node.args[0]))

    def _Labelled(self, node: Expr) -> Number:
        return self._value(node.args[1])

    def _Slope(self, node: Expr) -> Number:
        body, *variables = node.args
        if len(set(variables)) < len(variables):
            return self._value(DerivativeAt(body, variables[0], variables[0], 2))
        return self._value(reduce(lambda inner, by: DerivativeAt(inner, by, by, 1), variables, body))

    def _Determinant(self, node: Expr) -> Number:
        return self.mp.det(self.mp.matrix([[self._value(entry) for entry in row.args] for row in node.args[0].args]))


def on_data(
    solution: Solution, point: Mapping[Symbol, Any], data: Mapping[Symbol, Array], compiled: Compiled | None
) -> SampleEvaluator:
    """With every name that the working defines. One that only a search can find is taken from the compiled code."""
    sample, size = solution.sample, len(next(iter(data.values())))
    assert sample is not None
    first = {symbol: float(column[0]) for symbol, column in data.items()}
    known = {**point, **first, sample.law.random: first[sample.datum]}
    known |= {sample.size: size} if sample.size.is_Symbol else {}
    columns = {} if sample.is_single else data
    evaluator = SampleEvaluator(known, solution.laws, data=columns)
    known |= {name: value for name, value in solution.values.items() if name not in known}
    found = None
    for name, formula in solution.definitions.items():
        if isinstance(formula, Root) and compiled is not None:
            found = found or compiled(SampleEvaluator(_without(known, solution), data=columns).arguments)
            known[name] = float(found[formula.args[0].name])
        elif not isinstance(formula, Root) and not formula.free_symbols - known.keys():
            known[name], evaluator.definitions[name] = evaluator.value(formula), formula
        if name in known and not evaluator.mp.isfinite(known[name]):
            raise Unevaluable("the sample has no estimate")
    return evaluator


def _without(point: Mapping[Symbol, Any], solution: Solution) -> dict[Symbol, Any]:
    return {symbol: value for symbol, value in point.items() if symbol not in solution.values}


def simulated(
    solution: Solution, seed: int, extra: Iterable[Symbol] = (), compiled: Compiled | None = None
) -> Iterator[SampleEvaluator]:
    """Admissible parameters, each with a small sample drawn from the model there.

    A summary of a posterior is worked out with the numbers that the user's data gave, so it holds for those alone.
    """
    sample = solution.sample
    assert sample is not None
    of_data = {*sample.columns, sample.size}
    values = {
        **solution.values,
        **{n: f for n, f in solution.definitions.items() if "^" in n.name and "_hat" not in n.name},
    }
    values = {name: formula for name, formula in values.items() if not formula.free_symbols & of_data}
    later = of_data | solution.values.keys() - values.keys() | solution.definitions.keys() - values.keys()
    priors = [prior.support(prior.variable) for prior in solution.target.priors]
    before = [condition for condition in (*solution.assumptions, *priors) if not condition.free_symbols & later]
    after = [condition for condition in solution.assumptions if condition not in before and not is_by_row(condition)]
    own = solution.data.columns if solution.data is not None and solution.target.kind not in ESTIMATION else None
    generator = np.random.default_rng(seed)
    symbols = {*solution.parameters, *sample.law.parameters, *extra} - later
    for number, point in enumerate(islice(_points(symbols, before, values, seed), 40)):
        size = int(sample.size) if sample.size.is_Integer else _SIZES[number % len(_SIZES)] + 4 * len(sample.covariates)
        try:
            with np.errstate(all="ignore"):
                evaluator = on_data(solution, point, own or _drawn(solution, sample, point, size, generator), compiled)
            if all(map(evaluator.holds, [*after, *(guard.relation for guard in solution.guards)])):
                yield evaluator
        except Unevaluable:
            continue


def _points(symbols: set[Symbol], conditions: list[Basic], values: dict[Symbol, Expr], seed: int) -> Iterator[Any]:
    """With nothing to draw there is still more than one sample."""
    while points := list(islice(draw_points(symbols, conditions, values, seed), 12)):
        yield from points
        seed += 1


def _drawn(
    solution: Solution, sample: Sample, point: Mapping[Symbol, Any], size: int, generator: np.random.Generator
) -> dict[Symbol, Array]:
    if not sample.covariates:
        return {sample.datum: draw_sample(sample.law, Evaluator(point), generator, size)}
    conditions = [substitute(each, point) for each in solution.domain if is_by_row(each)]
    rows = list(
        islice(draw_points(sample.covariates, conditions, {}, int(generator.integers(2**30)), is_tame=True), size)
    )
    if len(rows) < size:
        raise Unevaluable("no covariates fit these parameters")
    drawn = [draw_sample(sample.law, Evaluator({**point, **row}), generator, 1)[0] for row in rows]
    return {sample.datum: np.array(drawn), **{z: np.array([float(row[z]) for row in rows]) for z in sample.covariates}}


def in_case(evaluator: SampleEvaluator, case: Basic) -> SampleEvaluator | None:
    """With each equation of the case imposed, or None if the case does not hold there."""
    imposed = {symbol: evaluator.value(value) for symbol, value in forced(case, random.Random(0)).items()}
    point = {**evaluator.point, **imposed}
    moved = replace(evaluator, point=point, totals={}, used=set())
    changed = set(imposed)
    for name, formula in evaluator.definitions.items():
        if name not in imposed and any(depends(formula, symbol) for symbol in changed):
            point[name] = moved.value(formula)
            changed.add(name)
    return moved if moved.holds(case) else None
