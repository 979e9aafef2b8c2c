"""A log-likelihood with its maximum: a curve for one unknown, contours for two, and a slice for each of more."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import numpy as np
from scipy.optimize import minimize
from sympy import Symbol

from derive.api.pictures.data import observed
from derive.api.pictures.framing import POINTS, around_peak, contours, grid, heights_on, padded
from derive.api.pictures.scene import NoPicture, Scene, number
from derive.core.data import accented
from derive.core.logic import IsInteger
from derive.core.picture import Axis, Mark, Panel, Rule, Series, Window
from derive.numeric.estimate_check import _objective
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.samples import SampleEvaluator

DROP = 8.0
_FALLS = (0.25, 1, 2, 4, 6, 9, 14, 22, 35, 60)
# In observations times evaluations.
_BUDGET = 10**7
_SIDE, _WIDENINGS = 49, 8
_MOST_SLICES = 6


@dataclass
class Landscape:
    """The log-likelihood, plus any log-priors, from the densities as they were declared."""

    scene: Scene
    world: SampleEvaluator
    with_priors: bool = True

    def __post_init__(self) -> None:
        solution = self.scene.solution
        assert solution.sample is not None
        self.unknowns, self.sample = solution.target.unknowns, solution.sample
        target = solution.target if self.with_priors else replace(solution.target, priors=())
        objective = _objective(replace(solution, target=target), solution.sample, self.world)
        self._height = cache(lambda *point: objective(np.array(point)))
        self.column = self.world.data.get(self.sample.datum, np.array([self.world.point[self.sample.datum]]))

    def height(self, point: Array) -> float:
        return self._height(*point)

    @cached_property
    def peak(self) -> Array:
        """The derived estimate if there is one, and otherwise a numeric optimiser's."""
        if self.scene.solution.target.kind == "optimum" and self.with_priors:
            peak = np.array(list(self.scene.result(self.world.arguments).values()), dtype=float)
            if not np.isfinite(peak).all():
                raise Unevaluable("the sample has no estimate")
            return peak
        low, high, spread = self.column.min(), self.column.max(), self.column.std() or 1.0
        guesses = [0.3, 1.0, self.column.mean(), spread, low / 2, np.floor(low - spread), np.ceil(high + spread)]
        for prior in self.scene.solution.target.priors:
            for span in (piece.span for piece in prior.pieces):
                first, last = (float(self.world.value(end)) for end in (span.low, span.high))
                guesses += [each for each in (first + 1, last - 1, (first + last) / 2) if np.isfinite(each)]
        truths = [[float(self.world.value(each))] if each in self.world.point else [] for each in self.unknowns]
        starts = product(*(truth + guesses[: 99 if len(truths) < 4 else 3] for truth in truths))
        start = max(map(np.array, starts), key=self.height)
        if self.height(start) == -np.inf:
            raise Unevaluable("no value of the parameters was found at which the data are possible")
        if any(map(self.is_whole, self.unknowns)):
            steps = product(*(range(-60, 61) if self.is_whole(each) else [0] for each in self.unknowns))
            return np.asarray(max((start + step for step in steps), key=self.height))
        options = {"xatol": 1e-7, "fatol": 1e-9, "maxfev": 400 * len(start)}
        return np.asarray(minimize(lambda at: -self.height(at), start, method="Nelder-Mead", options=options).x)

    @cached_property
    def inside(self) -> Array:
        """The peak, or a point next to it where that is an end which the range leaves out, or a pole."""
        nudges = (
            np.array(way) * (1e-10 * np.abs(self.peak) + 1e-12) for way in product((0, 1, -1), repeat=len(self.peak))
        )
        point = next((self.peak + nudge for nudge in nudges if np.isfinite(self.height(self.peak + nudge))), None)
        if point is None:
            raise Unevaluable("the likelihood has no finite maximum")
        return np.asarray(point)

    @cached_property
    def top(self) -> float:
        return self.height(self.inside)

    def is_whole(self, unknown: Symbol) -> bool:
        solution = self.scene.solution
        is_counted = any(prior.discrete and prior.variable == unknown for prior in solution.target.priors)
        return is_counted or any(each.has(IsInteger(unknown)) for each in solution.domain)

    def along(self, index: int) -> Callable[[float], float]:
        """With the other unknowns held at the peak."""
        chosen = np.arange(len(self.unknowns)) == index
        return lambda at: self.height(np.where(chosen, at, self.inside))

    def window(self, index: int, drop: float = DROP) -> Window:
        # The likelihood of a few observations falls too slowly to be followed far.
        drop *= min(1, (2 + len(self.column)) / 12) if not self.scene.solution.target.priors else 1
        along, is_whole = self.along(index), self.is_whole(self.unknowns[index])
        return around_peak(lambda at: along(round(at) if is_whole else at), self.inside[index], self.top, drop)

    def count(self, most: int, dimensions: int = 1) -> int:
        """Of the points along an axis: fewer for a large sample."""
        return int(np.clip((_BUDGET / len(self.column)) ** (1 / dimensions), min(most, 45 // dimensions), most))

    def places(self, index: int, window: Window, count: int = POINTS, dimensions: int = 1) -> Array:
        x = np.union1d(grid(window, count=self.count(count, dimensions)), [self.inside[index]])
        return np.unique(np.round(x)) if self.is_whole(self.unknowns[index]) else x

    def truth(self) -> Array | None:
        is_simulated = self.scene.solution.data is None
        return np.array([float(self.world.value(each)) for each in self.unknowns]) if is_simulated else None

    def estimates(self) -> list[str]:
        pairs = zip(self.unknowns, self.peak, strict=True)
        return [self.scene.valued(accented(unknown, "hat"), value) for unknown, value in pairs]


def panels(scene: Scene) -> list[Panel]:
    if not scene.solution.target.unknowns:
        raise NoPicture("this likelihood has no unknown to vary")
    land = Landscape(scene, observed(scene))
    beside = (
        land.inside + way * 1e-4 * (np.abs(land.inside) + 1e-3)
        for way in np.kron([[1], [-1]], np.eye(len(land.inside)))
    )
    if not any(map(land.is_whole, land.unknowns)) and any(land.height(at) == -np.inf for at in beside):
        scene.note("The maximum is at an edge, beyond which the data or the parameters are impossible.")
    name = "log-likelihood + log-prior" if scene.solution.target.priors else "log-likelihood"
    if len(land.unknowns) == 2 and not any(map(land.is_whole, land.unknowns)):
        return [_contoured(land, name)]
    slices = [_sliced(land, index, name) for index in range(min(len(land.unknowns), _MOST_SLICES))]
    if slices[1:]:
        scene.note("In each panel the other unknowns are held at the maximum.")
    elif scene.verb in ("score", "fisher"):
        slices.append(_answer(land, slices[0].x))
    return slices


def _sliced(land: Landscape, index: int, name: str) -> Panel:
    unknown, truth, top = land.unknowns[index], land.truth(), land.top
    window = land.window(index)
    if truth is not None and land.along(index)(truth[index]) > top - 5 * DROP:
        window = min(window[0], truth[index]), max(window[1], truth[index])
    x = land.places(index, window)
    y = np.vectorize(land.along(index))(x)
    # A probability of many observations is too small for a float.
    if land.scene.solution.target.kind == "likelihood" and abs(top) < 600:
        y, top, name = np.exp(y), np.exp(top), "likelihood"
    marks: list[Mark] = [
        Series("dots" if land.is_whole(unknown) and len(x) < 70 else "curve", x, y),
        Series("star", [land.peak[index]], [top], f"maximum, at {land.estimates()[index]}", "answer"),
    ]
    if truth is not None:
        marks.append(Rule((truth[index],), f"true {land.scene.valued(unknown, truth[index])}", "third"))
    return Panel(Axis(land.scene.show(unknown), padded(window), is_whole=land.is_whole(unknown)), Axis(name), marks)


def _answer(land: Landscape, axis: Axis) -> Panel:
    """The derived score or information, as the unknown moves."""
    scene, x = land.scene, land.places(0, land.window(0), 101)
    arguments = land.world.arguments
    y = np.array([float(scene.result(arguments | {land.unknowns[0]: at})) for at in x])
    marks: list[Mark] = [Series("curve", x, y), Rule((land.peak[0],), land.estimates()[0])]
    if scene.verb == "score":
        marks.append(Series("curve", x, 0 * x, role="third"))
    window = padded(np.nanquantile(y, (0.04, 0.96), method="nearest"), 0.15)
    return Panel(axis, Axis(scene.show(scene.solution.subject), window), marks)


def _contoured(land: Landscape, name: str) -> Panel:
    box, show = np.array([land.window(index) for index in range(2)]), land.scene.show
    # A ridge that runs aslant reaches further than either slice.
    for _ in range(_WIDENINGS):
        before = box.copy()
        for index, side in product(range(2), repeat=2):
            edge = [np.roll([box[index, side], at], index) for at in land.places(1 - index, box[1 - index], 25, 3)]
            if max(map(land.height, edge)) > land.top - min(DROP / 1.5, len(land.column) / 2):
                best, step = max(edge, key=land.height), np.eye(2)[index] * (box[index, side] - land.inside[index])
                # It stops short of the end of the parameter's range.
                shares = (share for share in (0.5, 0.2, 0.05) if np.isfinite(land.height(best + share * step)))
                box[index, side] += next(shares, 0) * step[index]
        if np.array_equal(box, before):
            break
    x, y = (land.places(index, box[index], _SIDE, 2) for index in range(2))
    marks: list[Mark] = [*contours(x, y, heights_on(land.height, x, y), land.top - np.array(_FALLS))]
    marks.append(Series.of("star", land.peak, f"maximum, at {', '.join(land.estimates())}", "answer"))
    if (truth := land.truth()) is not None:
        marks.append(Series.of("dots", truth, "true values", "third"))
        box = np.column_stack([box, truth])
    land.scene.note(f"The contours are of the {name}, whose maximum is {number(land.top)}.")
    across, up = (Axis(show(unknown), padded(ends, 0.03)) for unknown, ends in zip(land.unknowns, box, strict=True))
    return Panel(across, up, marks)
