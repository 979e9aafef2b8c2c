"""A function with its derivative, its chords or its minimum."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from derive.api.pictures import descents
from derive.api.pictures.arrays import call
from derive.api.pictures.framing import around_peak, grid, heights_on, padded, reach_of
from derive.api.pictures.likelihoods import DROP
from derive.api.pictures.scene import NoPicture, Scene, number
from derive.api.pictures.surfaces import Graph, Vector
from derive.core.picture import Arrows, Contours, Mark, Panel, Role, Series, Window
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


def _derivative(graph: Graph) -> list[Panel]:
    scene = graph.scene
    if (
        any(getattr(each, "indices", ()) for each in graph.calculation.variables)
        and np.size(call(graph.answer, graph.arguments)) < graph.size
    ):
        raise NoPicture("it is a derivative by one entry of an array")
    point = graph.flat(
        graph.arguments[stem.name] ** (1 + each.is_Pow) for each, stem in zip(graph.variables, graph.stems, strict=True)
    )

    def derived(at: Vector) -> Vector:
        found = call(graph.answer, graph.at(at))
        return graph.flat(found.values() if isinstance(found, dict) else [found]) + 0 * graph(at)

    subject, is_hessian = scene.show(scene.solution.subject), scene.verb == "hessian"
    if graph.size == 1:
        window, (slope,) = _around(point[0]), derived(point)
        marks: list[Mark] = [Series("dots", point, [graph(point)], role="answer")]
        if not is_hessian:
            ends = point + np.ptp(window) * np.array([-0.2, 0.2])
            marks.append(
                Series(
                    "curve", ends, graph(point) + slope * (ends - point), f"tangent, of slope {number(slope)}", "answer"
                )
            )
        first = graph.curve(window, marks, [*point])
        dot = Series("dots", point, [slope], role="answer")
        return [first, graph.curve(window, [dot], [*point], lambda at: derived(at)[0], subject)]
    entries = graph.plane()
    box = [_around(point[entry]) for entry in entries]
    marks = [Series.of("star", point[entries], "the point", "other")]
    if is_hessian:
        block = derived(point).reshape(graph.size, graph.size)[np.ix_(entries, entries)]
        scene.note(f"At the point, the Hessian{' in these two' * (graph.size > 2)} is {number(block)}.")
        curvatures, ways = np.linalg.eigh(block)
        for curvature, way, role in zip(curvatures, ways.T, _CONTRASTS, strict=True):
            ends = point[entries, None] + np.outer(way, [-1, 1]) * _REACH / 2
            marks.append(Series.of("curve", ends, f"curvature {number(round(curvature, 10))}", role))
    else:
        x, y = (each.ravel() for each in np.meshgrid(*(np.linspace(*window, 2 * _ARROWS + 1)[1::2] for window in box)))
        slopes = np.array([derived(graph.moved(point, entries, at))[entries] for at in zip(x, y, strict=True)])
        lengths = np.hypot(*slopes.T)
        # One steep corner must not shrink every other arrow to a dot.
        slopes *= np.minimum(1, 2 * np.nanmedian(lengths) / lengths)[:, None] if np.nanmedian(lengths) > 0 else 1
        marks.insert(0, Arrows(x, y, slopes[:, 0], slopes[:, 1], "the gradient, with the longest shortened"))
        scene.note(
            f"At the point, the gradient{' in these two' * (graph.size > 2)} is {number(derived(point)[entries])}."
        )
    return [graph.map(point, entries, box, marks)]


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
        along = graph.curve((-0.25, 1.25), [chord], [0, 1], lambda t, a=first, b=last: graph(a + t * (b - a)))  # type: ignore[misc]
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
