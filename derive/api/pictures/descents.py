"""A descent: its path over the function, where that can be drawn, and the function's value step by step."""

from __future__ import annotations

import numpy as np
from sympy import Symbol

from derive.api.pictures.arrays import call
from derive.api.pictures.framing import padded
from derive.api.pictures.scene import number
from derive.api.pictures.surfaces import Graph, Vector
from derive.core.errors import InputError
from derive.core.limits import DESCENT_STEPS
from derive.core.picture import Axis, Mark, Panel, Series

_EVERY_STEP, _THINNED = 500, 500
# A run that diverges is followed until it is this many first steps from its start.
_FARTHEST, _HIGHEST = 6, 1e30
_MOST_DOTS = 60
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
    if np.isnan(values[-1]) and np.isfinite(points[-1]).all() and np.abs(points[-1]).max() < 1e30:
        graph.scene.note(f"The last step lands at {number(points[-1].squeeze())}, outside the function's domain.")
    if graph.size > 2:
        return [history]
    is_kept = np.isfinite(points).all(1)
    if status == "diverged":
        distances = np.abs(points - points[0]).max(1)
        is_kept &= np.maximum.accumulate(distances) <= _FARTHEST * distances[min(1, last)]
        if not is_kept.all():
            graph.scene.note(f"The path is drawn up to step {steps[is_kept][-1]:,}.")
    points, values = points[is_kept], values[is_kept]
    path = np.array([points[:, 0], values if graph.size == 1 else points[:, 1]])
    marks: list[Mark] = [Series.of("path", path, "path", "answer"), Series.of("dots", path[:, 0], "start", "other")]
    marks += [Series.of("star", path[:, -1], "end", "third")] * (status != "diverged")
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
    is_open = (
        descent.rate.is_Symbol and descent.rate not in calculation.space.values and scene.wish(descent.rate) is None
    )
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
    title = f"{status}, after {steps[-1]:,} step{'s' * bool(steps[-1] != 1)}"
    # Followed to the end, a run that explodes would flatten all that came before.
    is_shown = np.abs(values) < min(_HIGHEST * (1 + abs(values[0])), 1e200)
    is_shown[0] = True
    steps, values = steps[is_shown], values[is_shown]
    is_log = bool(values.min() >= 0 and values.max() > 1e3 * values[values > 0].min(initial=np.inf))
    values = np.where(values > 0, values, np.nan) if is_log else values
    is_long = bool(steps[-1] > 2 * _EVERY_STEP and status != "diverged")
    across = Axis("step" + " + 1" * is_long, is_log=is_long, is_whole=True)
    line = Series("path" if len(steps) <= _MOST_DOTS else "curve", steps + is_long, values)
    return Panel(across, Axis(graph.name, is_log=is_log), [line], title)
