"""Trying a function numerically: chords for its convexity, an optimiser for its minimum, and steps for a descent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

import numpy as np
from sympy import Basic, Expr

from derive.core.calculation import Chord, for_all
from derive.core.tensors import Partial, names_in, stem_of
from derive.numeric.function_check import Bench, Function
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.result_check import ResultCheck

_SCALES = (1, 1, 0.5, 0.1, 2, 10, 0.01, 100)
_CHORDS, _BENCHES = 96, 8
_ROUNDING = 1e-7


class Surface:
    """The function of a calculation, of all its variables as one flat vector. It is nan outside its domain."""

    def __init__(self, bench: Bench, domain: Sequence[Basic] = ()) -> None:
        self.bench, calculation = bench, bench.calculation
        self.variables, stems = calculation.variables, set(map(stem_of, calculation.variables))
        self.shapes = [bench.pieces(variable)[1] for variable in self.variables]
        self.ranges = [
            for_all(each)
            for each in (*calculation.space.conditions, *calculation.domain, *domain)
            if names_in(each) & stems
        ]

    def parts(self, point: Array) -> list[Array]:
        cuts = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes])[:-1]
        return [part.reshape(shape) for part, shape in zip(np.split(point, cuts), self.shapes, strict=True)]

    def of(self, formula: Expr, point: Array) -> Array:
        at = self.bench.placed(self.variables, self.parts(point))
        with suppress(Unevaluable, ZeroDivisionError), np.errstate(all="ignore"):
            if self.bench.meets(self.ranges, at):
                return np.ravel(self.bench.value(formula, at))
        return np.array([np.nan])

    def __call__(self, point: Array) -> float:
        return float(self.of(self.bench.calculation.formula, point)[0])

    def draw(self, generator: np.random.Generator, scale: float) -> Array:
        """Small round numbers, with any declared trait."""
        parts = []
        for variable, shape in zip(self.variables, self.shapes, strict=True):
            part, trait = (
                generator.integers(-3, 4, shape).astype(float),
                self.bench.calculation.space.traits.get(stem_of(variable)),
            )
            part = np.abs(part) + 1 if trait == "positive" or (self.ranges and generator.random() < 0.6) else part
            if trait in ("definite", "symmetric", "diagonal"):
                part = (
                    part @ part.T + np.eye(len(part))
                    if trait == "definite"
                    else part + part.T
                    if trait == "symmetric"
                    else np.diag(np.diag(part))
                )
            parts.append(np.ravel(part * scale))
        return np.concatenate(parts)

    def chords(self, count: int) -> Iterator[tuple[int, Chord]]:
        """Each with 1 if the function lies above it, −1 if below, and 0 if on it."""
        generator = np.random.default_rng(0)
        for number in range(count):
            scale = _SCALES[number * len(_SCALES) // count]
            first, last = (self.draw(generator, scale) for _ in range(2))
            values = self(first), self((first + last) / 2), self(last)
            if np.isfinite(values).all():
                gap = values[1] - (values[0] + values[2]) / 2
                side = int(np.sign(gap)) * (abs(gap) > 1e-4 * max(np.abs(values)) + 1e-9)
                yield side, Chord({}, (tuple(self.parts(first)), tuple(self.parts(last))), values)


def crossing_chords(benches: Iterable[Bench], domain: Sequence[Basic]) -> dict[int, Chord]:
    """Counterexamples to being convex (1) and concave (−1). If both are found, they share their other values."""
    best: dict[int, Chord] = {}
    for bench in islice(benches, _BENCHES):
        found: dict[int, Chord] = {}
        with suppress(Unevaluable):
            calculation, space = bench.calculation, bench.calculation.space
            others = space.uses(calculation.formula) - {
                *map(stem_of, calculation.variables),
                *space.sizes,
            }
            fixed = {
                name: bench.array(name) for name in (space.arrays.get(each, each) for each in sorted(others, key=str))
            }
            for side, chord in Surface(bench, domain).chords(_CHORDS * (1 if fixed else 4)):
                found |= {side: replace(chord, fixed=fixed)} if side and side not in found else {}
                if len(found) == 2:
                    return found
            best = found or best
            if not fixed and not space.arrays:
                break
    return best


def by_chords(bench: Bench, compiled: Function) -> ResultCheck:
    calculation = bench.calculation
    if calculation.chords:
        names = [str(stem_of(name)) for name in (*calculation.variables, *calculation.chords[0].fixed)]
        gaps = []
        for chord in calculation.chords:
            first, last = chord.ends
            points = first, [(a + b) / 2 for a, b in zip(first, last, strict=True)], last
            a, middle, b = (
                compiled(**dict(zip(names, (*point, *chord.fixed.values()), strict=True))) for point in points
            )
            gaps.append(float(middle - (a + b) / 2))
        return ResultCheck("counterexample", gaps[0] > 0 > gaps[1], {}, gaps[0], gaps[1])
    sides = [side for side, _ in Surface(bench).chords(_CHORDS // 3)]
    if not sides:
        raise Unevaluable("no chord lies in the domain")
    allowed = {"convex": (0, -1), "concave": (0, 1), "affine": (0,)}[calculation.verdict]
    right = sum(side in allowed for side in sides)
    return ResultCheck("chords", right == len(sides), {}, right, len(sides), quantity=calculation.verdict)


def _flat(values: Iterable[Any]) -> Array:
    return np.concatenate([np.ravel(value) for value in values]).astype(float)


def by_optimiser(bench: Bench, compiled: Function) -> ResultCheck:
    """No feasible point that SciPy finds, from near the answer or from elsewhere, is lower."""
    from scipy.optimize import least_squares, minimize

    calculation, surface = bench.calculation, Surface(bench)
    found = compiled()
    claimed = _flat(found.values())
    if not np.isfinite(claimed).all():
        raise Unevaluable("there is no minimum for these values")

    def residuals(point: Array) -> Array:
        return _flat(surface.of(constraint, point) for constraint in calculation.constraints)

    def height(point: Array) -> float:
        return float(np.nan_to_num(surface(point), nan=1e100, posinf=1e100))

    generator = np.random.default_rng(1)
    starts = [claimed + 0.02 * generator.normal(size=len(claimed)) * (np.abs(claimed) + 0.01)]
    starts += [claimed - (starts[0] - claimed)] if height(starts[0]) == 1e100 else []
    starts += [surface.draw(generator, 0.5)] * calculation.is_global
    method: dict[str, Any] = {
        "method": "SLSQP",
        "options": {"ftol": 1e-14, "maxiter": 40},
    }
    method |= {"constraints": {"type": "eq", "fun": residuals}} if calculation.constraints else {}
    rivals = [minimize(height, start, **method).x for start in starts if height(start) < 1e100]
    if calculation.constraints:
        if not np.abs(residuals(claimed)).max() < _ROUNDING * (1 + np.abs(claimed).max()):
            return ResultCheck(
                "definition", False, {}, float(np.abs(residuals(claimed)).max()), 0, quantity="a constraint's gap"
            )
        # The optimiser may stop a little off a curved constraint.
        usable = (rival for rival in rivals if np.isfinite(residuals(rival)).all())
        rivals = [least_squares(residuals, rival, method="dogbox", gtol=1e-15, max_nfev=20).x for rival in usable]
        rivals = [rival for rival in rivals if np.abs(residuals(rival)).max() < 1e-9]
    best, own = min(rivals, key=height, default=claimed), height(claimed)
    if not rivals and calculation.constraints:
        raise Unevaluable("the optimiser found no feasible point")
    ok = own < 1e100 and own <= height(best) + _ROUNDING * (1 + abs(own))
    return ResultCheck("a numeric optimiser", ok, {}, own, height(best), quantity="the least value")


def by_stepping(bench: Bench, compiled: Function) -> ResultCheck:
    """The first two steps, taken again with finite differences for the derivatives."""
    calculation, surface = bench.calculation, Surface(bench)
    descent, formula = calculation.descent, calculation.formula
    assert descent is not None
    size = {} if descent.batch is None else {"batch": 10**9}
    points = [_flat(each) for each in compiled(steps=2, keep_run=True, **size).iterates]
    rate, momentum = (bench.value(each).item() for each in (descent.rate, descent.momentum))

    def slope(point: Array) -> Array:
        return _flat(surface.of(Partial(formula, variable), point) for variable in calculation.variables)

    if calculation.has_kinks:  # the start may lie on one
        start = surface.draw(np.random.default_rng(2), 0.371) + 0.0137
        points = [
            _flat(each) for each in compiled(steps=2, keep_run=True, start=tuple(surface.parts(start)), **size).iterates
        ]
    steps, velocity = [], 0 * points[0]
    for point, claimed in pairwise(points):
        direction = slope(point)
        if descent.method == "newton":
            units = 1e-3 * np.eye(len(point))
            bend = np.array(
                [
                    (8 * (slope(point + h) - slope(point - h)) - slope(point + 2 * h) + slope(point - 2 * h)) / 12e-3
                    for h in units
                ]
            )
            # Differences cannot stand in for a Hessian that is nearly singular.
            if not np.isfinite(bend).all() or np.linalg.svd(bend)[1][-1] < 1e-4 * (np.abs(bend).max() + 1e-3):
                break
            direction = np.linalg.solve(bend, direction)
        direction = direction / (np.linalg.norm(direction) or 1) if descent.method == "normalised" else direction
        velocity = momentum * velocity * (descent.method == "momentum") + direction
        steps += [(claimed, point - rate * velocity)] * bool(np.isfinite(velocity).all())
    if not steps:
        raise Unevaluable("the function has no slope there")
    found, wanted = (np.concatenate(side) for side in zip(*steps, strict=True))
    at = int(np.argmax(np.abs(wanted - found)))
    ok = bool(np.allclose(found, wanted, 1e-4, 1e-6 * (1 + np.abs(points[0]).max())))
    return ResultCheck("finite differences", ok, {}, found[at], wanted[at], quantity="an early iterate")
