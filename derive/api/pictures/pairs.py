"""Two variables against each other: a table's masses, or a scatter under the contours of their density."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sympy import Basic, Symbol

from derive.api.pictures.chance import Chance
from derive.api.pictures.framing import bulk, contours, grid, padded
from derive.api.pictures.sampled import Shape
from derive.api.pictures.scene import Scene, number
from derive.core.joint import JointDensity, JointGaussian, JointTable
from derive.core.logic import Compare, all_of
from derive.core.nodes import Indicator
from derive.core.picture import Axis, Mark, Panel, Role, Series
from derive.numeric import tensors
from derive.numeric.quadrature import Array

SCATTERED = 2000
_MOST_BUBBLES, _MOST_WRITTEN = 600, 20
_SIDE = 201


def names_among(chance: Chance, values: Array) -> dict[float, str]:
    """The words that these values stand for, if they all stand for words."""
    names, present = {place: chance.scene.show(word) for word, place in chance.names.items()}, np.unique(values)
    return {place: names[place] for place in present} if names.keys() >= set(present) else {}


def cloud(x: Array, y: Array, label: str = "", role: Role = "draws") -> Series:
    """Draws that coincide would hide each other, so each distinct pair gets a bubble."""
    cells, counts = np.unique(np.round([x, y], 10), axis=1, return_counts=True)
    if cells.shape[1] <= min(_MOST_BUBBLES, len(x) / 3):
        return Series("bubbles", cells[0], cells[1], label or f"shares of {len(x):,} draws", role, counts / len(x))
    shown = min(len(x), SCATTERED)
    return Series("cloud", x[:shown], y[:shown], label or f"{shown:,} draws", role)


def axis_for(label: str, values: Array, names: dict[float, str] | None = None) -> Axis:
    shape = Shape.of(values)
    window = (values.min(), values.max()) if len(values) < SCATTERED / 4 else shape.window()
    room = 0.07 + 0.5 / len(np.unique(values))
    return Axis(label, padded(window, room), is_whole=bool(np.all(values % 1 == 0)), names=names or {})


def ellipses(mean: Array, covariance: Array, label: str, role: Role = "main") -> list[Mark]:
    """A Gaussian's contours at one, two and three standard deviations."""
    spreads, directions = np.linalg.eigh(covariance)
    angle = np.append(np.linspace(0, 2 * np.pi, 121), np.nan)
    ring = directions * np.sqrt(spreads.clip(0)) @ np.array([np.cos(angle), np.sin(angle)])
    return [Series.of("curve", (mean[:, None] + np.hstack([ring, 2 * ring, 3 * ring])), label, role)]


def enclosing(heights: Array, shares: Sequence[float]) -> Array:
    """The levels of a density that enclose these shares of the probability, from its heights at some draws."""
    return np.unique(np.nanquantile(heights, 1 - np.array(shares)))


def _panel(scene: Scene, chance: Chance, variables: Sequence[Basic], x: Array, y: Array, marks: list[Mark]) -> Panel:
    across, up = (
        axis_for(scene.show(v), each, names_among(chance, each)) for v, each in zip(variables, (x, y), strict=True)
    )
    return Panel(across, up, marks)


def scattered(scene: Scene, first: Basic, second: Basic, given: Sequence[Basic]) -> list[Panel]:
    chance = Chance(scene, [first, second], given)
    value_of = chance.simulation.evaluator().value
    joint = next((each for each in chance.model.joints if {first, second} <= set(each.variables)), None)
    joint = None if given or first == second else joint
    if isinstance(joint, JointTable):
        cells = {cell: float(value_of(mass)) for cell, mass in joint.marginal([first, second]).items()}
        x, y = np.array([[float(value_of(value)) for value in cell] for cell in cells]).T
        masses = np.array(list(cells.values()))
        texts = list(map(number, masses)) * (len(masses) <= _MOST_WRITTEN)
        marks: list[Mark] = [Series("bubbles", x, y, "each area is a probability", "main", masses, texts)]
    else:
        x, y = chance.draws(first, second)
        masses, marks = np.ones(len(x)), [cloud(x, y)]
    if isinstance(joint, JointGaussian):
        order = [joint.variables.index(each) for each in (first, second)]
        mean, covariance = (
            np.vectorize(lambda entry: float(value_of(entry)))(np.array(part))
            for part in (joint.mean, joint.covariance)
        )
        marks += ellipses(mean.ravel()[order], covariance[np.ix_(order, order)], "1, 2 and 3 deviations")
    if isinstance(joint, JointDensity):
        marks += _density_contours(chance, joint, [first, second], x, y)
    panel = _panel(scene, chance, [first, second], x, y, marks)
    if scene.verb in ("covariance", "correlation"):
        marks += _trend(panel, x, y, masses, isinstance(joint, JointTable))
    if given:
        scene.note(f"The draws are given {' and '.join(map(scene.show, given))}.")
    if scene.solution.truth is None:
        scene.note_value(scene.result(chance.arguments))
    return [panel]


def _trend(panel: Panel, x: Array, y: Array, masses: Array, is_exact: bool) -> list[Mark]:
    """The line through the means whose slope is Cov(X, Y)/Var(X)."""
    centre, spread = np.average([x, y], axis=1, weights=masses), np.cov(x, y, aweights=masses, ddof=0)
    marks: list[Mark] = [Series.of("star", centre, "the means" if is_exact else "their means", "answer")]
    if spread[0, 0] > 0:
        ends = np.array(panel.x.window)
        marks.append(
            Series(
                "curve",
                ends,
                centre[1] + spread[0, 1] / spread[0, 0] * (ends - centre[0]),
                "least-squares line",
                "answer",
            )
        )
    return marks


def _density_contours(chance: Chance, joint: JointDensity, variables: list[Basic], x: Array, y: Array) -> list[Mark]:
    evaluator = chance.simulation.evaluator()
    across, up = (grid(padded(bulk(each)), count=_SIDE) for each in (x, y))
    with evaluator.axis(_SIDE**2) as axis:
        points = [joint.points[joint.variables.index(each)] for each in variables]
        lists = (tensors.spread(each.ravel(), axis) for each in np.meshgrid(across, up))
        there = evaluator.bound(dict(zip(points, lists, strict=True)))
        inside, heights = (
            tensors.gathered(there.value(each), axis, _SIDE**2).reshape(_SIDE, _SIDE)
            for each in (Indicator(all_of([*joint.conditions])), joint.density)
        )
    heights = np.where(inside > 0, heights, np.nan)
    at_draws = heights[np.searchsorted(up, y).clip(0, _SIDE - 1), np.searchsorted(across, x).clip(0, _SIDE - 1)]
    levels = enclosing(at_draws, (0.9, 0.7, 0.5, 0.3, 0.1))
    marks: list[Mark] = [*contours(across, up, heights, levels)]
    if marks:
        chance.scene.note("The contours are of the joint density.")
    return marks


def with_event(scene: Scene, chance: Chance, variables: Sequence[Symbol], event: Basic, label: str) -> Panel:
    x, y, inside = chance.draws(*variables, Indicator(event))
    whole = cloud(x, y)
    verdicts = dict(zip(zip(*np.round([x, y], 10), strict=True), inside > 0, strict=True))
    is_inside = np.array([verdicts[cell] for cell in zip(*np.round([whole.x, whole.y], 10), strict=True)])
    marks = [
        replace(whole, y=np.where(is_inside, np.nan, whole.y), label="the other draws"),
        replace(
            whole,
            y=np.where(is_inside, whole.y, np.nan),
            label=f"{label}; {inside.mean():.2%} of the draws",
            role="answer",
        ),
    ]
    return _panel(scene, chance, variables, x, y, [*marks])


def regression(scene: Scene, statistic: Basic, condition: Basic) -> Panel | None:
    """A conditional mean through the scatter, as the value that is conditioned on moves. None if that is fixed."""
    is_equation = isinstance(condition, Compare) and condition.operators == ("=",)
    variable, value = condition.operands if is_equation else (condition, condition)
    solution = scene.solution
    if not (variable.is_Symbol and value.is_Symbol) or any(
        value in law.parameters - {variable} for law in solution.laws
    ):
        return None
    chance = Chance(scene, [statistic, variable], free=[value])
    x, y = chance.draws(variable, statistic)
    shape = Shape.of(x)
    at = shape.places(shape.window()) if shape.is_discrete else grid(shape.window())
    heights = np.broadcast_to(scene.result(chance.arguments | {value: at}), at.shape)
    curve = Series("dots" if shape.is_discrete else "curve", at, heights, scene.show(solution.subject), "answer")
    return _panel(scene, chance, [variable, statistic], x, y, [cloud(x, y), curve])
