"""A function with its derivative, its chords or its minimum."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from derive.api.pictures import descents
from derive.api.pictures.arrays import call
from derive.api.pictures.framing import around_peak, grid, heights_on, padded, reach_of
from derive.api.pictures.likelihoods import DROP
from derive.api.pictures.scene import NoPicture, Scene, number
from derive.api.pictures.surfaces import Graph, Vector
from derive.core.picture import Arrows, Contours, Mark, Panel, Role, Series, Window
from derive.core.tensors import stem_of
from derive.numeric.quadrature import Unevaluable

_REACH, _ARROWS, _STEEPEST = 3.0, 7, 10
_CONTRASTS: tuple[Role, ...] = ("answer", "third")


def panels(scene: Scene) -> list[Panel]:
    graph = Graph(scene)
    painters = {"equal": _derivative, "convexity": _chords, "minimum": _minimum, "descent": descents.panels}
    return painters[graph.calculation.kind](graph)


def _around(centre: float) -> Window:
    reach = max(_REACH, 1.5 * abs(centre))
    return centre - reach, centre + reach


def _derived(graph: Graph, point: Vector) -> Vector:
    """The answer's entries there; nan wherever the function has no value."""
    found = call(graph.answer, graph.at(point))
    return graph.flat(found.values() if isinstance(found, dict) else [found]) + 0 * graph(point)


def _derivative(graph: Graph) -> list[Panel]:
    point = graph.flat(graph.arguments[str(stem_of(each))] ** (1 + each.is_Pow) for each in graph.variables)
    if len(_derived(graph, point)) < graph.size ** (1 + (graph.scene.verb == "hessian")):
        raise NoPicture("it is a derivative by one entry of an array; ask for that by the whole array")
    if graph.size == 1:
        return _beside_its_slope(graph, point)
    entries = graph.plane()
    box = [_around(point[entry]) for entry in entries]
    marks = _curvatures(graph, point, entries) if graph.scene.verb == "hessian" else _arrows(graph, point, entries, box)
    return [graph.map(point, entries, box, [*marks, Series.of("star", point[entries], "the point", "other")])]


def _beside_its_slope(graph: Graph, point: Vector) -> list[Panel]:
    window, (slope,), height = _around(point[0]), _derived(graph, point), graph(point)
    marks = [Series("dots", point, [height], role="answer")]
    if graph.scene.verb != "hessian":
        run = np.ptp(window) * np.array([-0.2, 0.2])
        marks.append(Series("curve", point + run, height + slope * run, f"tangent, of slope {number(slope)}", "answer"))
    dot, subject = Series("dots", point, [slope], role="answer"), graph.scene.show(graph.scene.solution.subject)
    derived = graph.curve(window, [dot], [*point], lambda at: _derived(graph, at)[0], subject)
    return [graph.curve(window, marks, [*point]), derived]


def _curvatures(graph: Graph, point: Vector, entries: list[int]) -> list[Mark]:
    """The Hessian's eigenvectors, through the point."""
    block = _derived(graph, point).reshape(graph.size, graph.size)[np.ix_(entries, entries)]
    graph.scene.note(f"At the point, the Hessian{' in these two' * (graph.size > 2)} is {number(block)}.")
    curvatures, ways = np.linalg.eigh(block)
    lines = (point[entries, None] + np.outer(way, [-1, 1]) * _REACH / 2 for way in ways.T)
    return [
        Series.of("curve", ends, f"curvature {number(round(curvature, 10))}", role)
        for ends, curvature, role in zip(lines, curvatures, _CONTRASTS, strict=True)
    ]


def _arrows(graph: Graph, point: Vector, entries: list[int], box: list[Window]) -> list[Mark]:
    x, y = (each.ravel() for each in np.meshgrid(*(np.linspace(*window, 2 * _ARROWS + 1)[1::2] for window in box)))
    slopes = np.array([_derived(graph, graph.moved(point, entries, at))[entries] for at in zip(x, y, strict=True)])
    own, lengths = number(_derived(graph, point)[entries]), np.nan_to_num(np.hypot(*slopes.T))
    graph.scene.note(f"At the point, the gradient{' in these two' * (graph.size > 2)} is {own}.")
    if not lengths.any():
        return []
    # One steep corner must not shrink every other arrow to a dot.
    slopes *= np.minimum(1, 2 * np.median(lengths[lengths > 0]) / lengths)[:, None]
    return [Arrows(x, y, slopes[:, 0], slopes[:, 1], "the gradient, with the longest shortened")]


def _chords(graph: Graph) -> list[Panel]:
    """Those of the counterexample, or else one that shows the verdict."""
    scene, chords = graph.scene, graph.calculation.chords
    if chords:
        ends = [(graph.flat(first), graph.flat(last)) for first, last in (chord.ends for chord in chords)]
    else:
        ends = [_any_chord(graph)]
    marks: list[Mark] = []
    panels = []
    for (first, last), role in zip(ends, _CONTRASTS, strict=False):
        heights = [graph(first), graph(last)]
        gap = graph((first + last) / 2) - np.mean(heights)
        side = "on" if abs(gap) <= 1e-9 * np.abs(heights).max() else "below" if gap > 0 else "above"
        chord = Series("path", [0, 1], heights, f"a chord {side} the graph", role)
        marks.append(replace(chord, x=[first[0], last[0]], y=heights if graph.size == 1 else [first[1], last[1]]))
        along = graph.curve((-0.25, 1.25), [chord], [0, 1], partial(_between, graph, first, last))
        label = f"t, from {number(first)} to {number(last)}" if graph.size < 5 else "t, from one point to another"
        panels.append(replace(along, x=replace(along.x, label=label)))
    points = np.vstack([end for pair in ends for end in pair])
    box = [padded(column, 0.3) for column in points.T]
    if graph.size == 1:
        return [graph.curve(box[0], marks, [*points.ravel()])]
    if graph.size > 2:
        scene.note("The function is drawn along the line of each chord.")
        return panels
    side = max(map(np.ptp, box)) / 2
    return [
        graph.map(points[0], [0, 1], [(np.mean(each) - side, np.mean(each) + side) for each in box], marks),
        *panels,
    ]


def _between(graph: Graph, first: Vector, last: Vector, share: Vector) -> float:
    return graph(first + share * (last - first))


def _any_chord(graph: Graph) -> tuple[Vector, Vector]:
    if graph.size == 1:
        for window in ((-3, 3), (-30, 30), (-3000, 3000)):
            inside = [at for at in grid(window, count=121) if np.isfinite(graph(np.array([at])))]
            if len(inside) > 4:
                first, last = np.quantile(inside, (0.15, 0.85), method="nearest")
                return np.array([first]), np.array([last])
    for scale in (1, 0.1, 10) * 10:
        first, last = (graph.drawn(scale) for _ in range(2))
        if np.any(first != last) and np.isfinite([graph(first), graph(last)]).all():
            return first, last
    raise Unevaluable("no chord was found inside the function's domain")


def _minimum(graph: Graph) -> list[Panel]:
    calculation = graph.calculation
    point = graph.flat([*call(graph.answer, graph.arguments).values()][: len(graph.variables)])
    entries, labels = graph.plane(), graph.labels()
    box = [_basin(graph, point, entry) for entry in entries]
    where = ", ".join(f"{labels[entry]} = {number(round(point[entry], 12))}" for entry in entries)
    label = f"{'' if calculation.is_global else 'local '}minimum, at {where}"
    if graph.size == 1:
        return [graph.curve(box[0], [Series("star", point, [graph(point)], label, "answer")], [*point])]
    marks: list[Mark] = [Series.of("star", point[entries], label, "answer")]
    x, y = (grid(window, count=41) for window in box)
    for constraint in calculation.constraints:
        function = graph.compiled(constraint)
        for row in range(np.size(call(function, graph.at(point)))):
            gaps = heights_on(lambda at: np.ravel(call(function, graph.at(graph.moved(point, entries, at))))[row], x, y)  # noqa: B023
            marks += [Contours(x, y, gaps, [0], "constraint", "third")] * bool(np.nanmin(gaps) < 0 < np.nanmax(gaps))
    return [graph.map(point, entries, box, marks)]


def _basin(graph: Graph, point: Vector, entry: int) -> Window:
    """Minus a log-likelihood has a scale of its own. Any other function is shown for a few units each way."""
    least, centre = graph(point), point[entry]

    def rise(at: float) -> float:
        return graph(graph.moved(point, [entry], at)) - least

    if graph.scene.verb != "minimize":
        return around_peak(lambda at: -rise(at), centre, 0, 3 * DROP)
    low, high = _around(centre)
    # A wall on one side must not flatten the other.
    cap = _STEEPEST * min((each for each in map(rise, (low, high)) if each > 0), default=np.inf)
    left, right = (reach_of(lambda at: not rise(at) > cap, centre, side) for side in (-1, 1))
    return max(low, centre - left), min(high, centre + right)
