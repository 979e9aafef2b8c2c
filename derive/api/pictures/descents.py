"""A descent: its path over the function, where that can be drawn, and the function's value step by step."""

from __future__ import annotations

import numpy as np
from sympy import Symbol

from derive.api.pictures.arrays import call
from derive.api.pictures.framing import padded
from derive.api.pictures.surfaces import Graph, Vector
from derive.core.errors import InputError
from derive.core.limits import DESCENT_STEPS
from derive.core.picture import Axis, Mark, Panel, Series

_EVERY_STEP, _THINNED = 500, 500
# A run that diverges is followed until it is this many first steps from its start.
_FARTHEST = 12
_RATES = (0.1, 0.03, 0.01, 0.003, 0.001, 1e-4, 1e-5)
_SIMULATED_STEPS = 200


def panels(graph: Graph) -> list[Panel]:
    points, status = _run(graph)
    last = len(points) - 1
    steps = np.unique(
        [*range(min(last, _EVERY_STEP) + 1), *np.geomspace(1, max(last, 1), _THINNED).round().clip(0, last)]
    ).astype(int)
    points = points[steps]
    values = np.array([graph(point) for point in points])
    history = _history(graph, steps, values, status)
    if graph.size > 2:
        return [history]
    is_kept = np.isfinite(points).all(1)
    if status == "diverged":
        distances = np.abs(points - points[0]).max(1)
        is_kept &= np.maximum.accumulate(distances) <= _FARTHEST * distances[min(1, last)]
        graph.scene.note(f"It diverges; the path shows the first {steps[is_kept][-1]:,} of {last:,} steps.")
    points, values = points[is_kept], values[is_kept]
    path = np.array([points[:, 0], values if graph.size == 1 else points[:, 1]])
    marks: list[Mark] = [Series("path", *path, "path", "answer"), Series("dots", *path[:, :1], "start", "other")]
    marks += [Series("star", *path[:, -1:], "end", "third")] * (status != "diverged")
    # As much room beyond the end as before it, to show the bowl that it lies in.
    spanned = np.vstack([points, points[-1] + 0.6 * (points[-1] - points[0]) * (status != "diverged")])
    box = [padded(column, 0.15) for column in spanned.T]
    if graph.size == 1:
        return [graph.curve(box[0], marks, [*points[np.isfinite(values), 0]]), history]
    return [graph.map(points[0], [0, 1], box, marks), history]


def _run(graph: Graph) -> tuple[Vector, str]:
    """The derivation's own run; or, if that lacked values, one with the picture's."""
    scene, calculation = graph.scene, graph.calculation
    if calculation.iterates is not None:
        return np.hstack([each.reshape(len(each), -1) for each in calculation.iterates.values()]), calculation.verdict
    descent = calculation.descent
    assert descent is not None
    count = scene.wished([Symbol("steps")]).get(Symbol("steps"), descent.steps or _SIMULATED_STEPS)
    if count != int(count) or not 0 < count <= DESCENT_STEPS:
        raise InputError(f"steps must be a whole number from 1 to {DESCENT_STEPS:,}")
    is_open = descent.rate.is_Symbol and scene.wish(descent.rate) is None
    for rate in _RATES if is_open else (None,):
        own = {descent.rate.name: rate} if is_open else {}
        run = call(graph.answer, graph.arguments | own, steps=int(count), keep_run=True)
        points = np.array([graph.flat(each) for each in run.iterates])
        if run.status != "diverged" and graph(points[-1]) <= graph(points[0]):
            break
    scene.state({descent.rate: rate} if is_open else {})
    if np.isnan(graph(points[0])):
        raise InputError("the function has no value at the start; give descend another")
    return points, run.status


def _history(graph: Graph, steps: Vector, values: Vector, status: str) -> Panel:
    finite = values[np.isfinite(values)]
    is_log = bool(finite.min() > 0 and finite.max() > 1e3 * finite.min())
    # Beyond this an axis has no room to work in.
    values = np.where(np.abs(values) < 1e200, values, np.nan)
    is_long = steps[-1] > 2 * _EVERY_STEP
    across = Axis("step" + " + 1" * bool(is_long), is_log=bool(is_long), is_whole=True)
    title = f"{status}, after {steps[-1]:,} step{'s' * bool(steps[-1] != 1)}"
    return Panel(across, Axis(graph.name, is_log=is_log), [Series("path", steps + is_long, values)], title)
