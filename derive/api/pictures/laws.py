"""A law over its sample, with what was asked of it marked; and the two laws of a divergence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sympy import Basic, Expr, Rational, S, Symbol

from derive.api.pictures.data import observed
from derive.api.pictures.framing import ceiling, grid, likely, padded, reach_of
from derive.api.pictures.sampled import Curve, Shape, histogram, spread_marks, tallest
from derive.api.pictures.scene import DRAWS, Scene, number
from derive.core.exact import substitute
from derive.core.law import Law
from derive.core.logic import AllOf
from derive.core.model import AVERAGES
from derive.core.nodes import Applied, Expectation, Indicator, Terms, subexpressions
from derive.core.picture import ROLES, Axis, Mark, Panel, Role, Rule, Series, Window
from derive.numeric.arrays import NoArrayForm, plain
from derive.numeric.evaluator import Evaluator
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.sampling import draw_sample
from derive.render.page import family_call
from derive.topics.calculus.numbers import rounded

_TALLEST_MGF, _STEEPEST = 8, 25


def panels(scene: Scene) -> list[Panel]:
    solution = scene.solution
    labels = labels_of(scene)
    if solution.sample is not None:
        evaluator: Evaluator = observed(scene)
    else:
        point = scene.choose(solution.parameters - {scene.variable} - labels.keys())
        if solution.argument is not None and scene.variable is None and solution.argument in point:
            point = scene.choose(point.keys() - solution.values.keys(), hints=point | _likely_bound(scene, point))
        evaluator = Evaluator(point | labels, solution.laws)
    shapes = [shape_of(scene, law, evaluator) for law in solution.laws[: 1 + (scene.verb in ("kl", "cross_entropy"))]]
    names = {float(place): scene.show(label) for label, place in labels.items()}
    shapes = [replace(shape, names=names) for shape in shapes]
    return _compared(scene, evaluator, *shapes) if shapes[1:] else summarised(scene, evaluator, shapes[0])


def _likely_bound(scene: Scene, point: dict[Symbol, Expr]) -> dict[Symbol, float]:
    """The z of P(X < z), where the law has mass on both sides."""
    solution = scene.solution
    return {solution.argument: likely(draw_sample(solution.laws[0], Evaluator(point), scene.generator, 1001))}


def labels_of(scene: Scene) -> dict[Symbol, Expr]:
    """A place on the axis for each value of a table of words."""
    points = [piece.span.low for law in scene.solution.laws if law.is_table for piece in law.pieces]
    is_worded = all(each.is_Symbol for each in points) and scene.verb in (
        "entropy",
        "kl",
        "cross_entropy",
        "density",
        "mode",
    )
    return {label: S(place) for place, label in enumerate(dict.fromkeys(points), 1)} if is_worded else {}


def on_array(evaluator: Evaluator, formula: Basic, x: Symbol) -> Curve:
    try:
        function = evaluator.arrays(x).compile(formula)
    except NoArrayForm:
        return np.vectorize(lambda at: float(evaluator._at(x, at).value_or_nan(formula)), otypes=[float])
    return lambda at: np.broadcast_to(plain(function(0.0, at)), np.shape(at))


def _rounded(value: float) -> Expr:
    return rounded(np.float64(value), digits=4)


def shape_of(scene: Scene, law: Law, evaluator: Evaluator, draws: Array | None = None) -> Shape:
    ends = [float(evaluator.value(end)) for piece in law.pieces for end in (piece.span.low, piece.span.high)]
    own = {*scene.solution.values, *scene.solution.definitions} & law.parameters
    # The working's own letters would mean nothing here.
    origin = law.substituted({name: _rounded(evaluator.value(name)) for name in own}).origin
    label = family_call(law.random, origin).args[2] if origin else Applied(law.name, law.variable)
    draws = draw_sample(law, evaluator, scene.generator, DRAWS) if draws is None else draws
    if not law.discrete and len(np.unique(draws)) < 20:
        raise Unevaluable("the law is too narrow for floating point")
    return Shape(
        draws,
        on_array(evaluator, law.density_at(law.variable), law.variable),
        scene.show(label),
        law.discrete,
        ends,
        ends if law.is_table else (),
    )


def summarised(scene: Scene, evaluator: Evaluator, shape: Shape, name: str = "") -> list[Panel]:
    solution, verb = scene.solution, scene.verb
    law, target, arguments = solution.laws[0], solution.target, evaluator.arguments
    name = name or scene.show(law.random)
    scene.explain(law.random)
    subject = scene.show(solution.subject) + f" of {shape.label}" * bool(law.origin)

    def result(at: Array) -> Array:
        return np.broadcast_to(scene.result({**arguments, solution.argument: at}), at.shape)

    if verb == "density":
        return [histogram(scene, replace(shape, density=result, label=subject), name)]
    if verb == "cdf":
        return [_cumulative(shape, result, name, subject)]
    if verb == "mgf":
        return [histogram(scene, shape, name), generating(scene, _statistic(scene, evaluator, shape), result)]
    value = float(scene.result(arguments))
    label = scene.valued(solution.subject, value)
    if verb == "entropy":
        scene.note_value(value)
        return [histogram(scene, shape, name)]
    if verb == "probability":
        return [_event(scene, evaluator, shape, name, label)]
    if verb == "quantile":
        window, level = shape.window([value]), number(float(evaluator.value(target.detail)))
        below = _shaded(shape, window, lambda x: x <= value, [value], f"up to the level {level}", "answer")
        return [histogram(scene, shape, name, [below, Rule((value,), label)], window)]
    if verb == "mode":
        label = f"mode {shape.names[value]}" if value in shape.names else label
        return [histogram(scene, shape, name, [Rule((value,), label)])]
    marks: list[Mark] = [Rule((value,), label)]
    statistic = target.statistic
    if target.kind == "central":
        try:
            mean = float(evaluator.value_or_nan(Expectation(statistic)))
        except Unevaluable:
            mean = np.nan
        marks = spread_marks(mean, value, label) if target.detail == 2 else [Rule((mean,), f"mean {number(mean)}")]
        scene.notes += [f"{label}."] * (target.detail != 2)
    if statistic == law.random:
        return [histogram(scene, shape, name, marks)]
    inner = (node for node in subexpressions(statistic) if isinstance(node, AVERAGES))
    known = substitute(statistic, {node: Rational(float(evaluator.value(node))) for node in inner})
    values = on_array(evaluator, evaluator.spelled_out(known), law.random)(shape.draws)
    if np.isnan(values).any():
        scene.note(f"{scene.show(statistic)} has no real value at {np.isnan(values).mean():.1%} of the draws.")
        return [histogram(scene, shape, name)]
    return [histogram(scene, shape, name), histogram(scene, Shape.of(values), scene.show(statistic), marks)]


def _statistic(scene: Scene, evaluator: Evaluator, shape: Shape) -> Array:
    """The draws of what the exponent of an MGF multiplies."""
    solution = scene.solution
    exponent = solution.target.statistic.args[0].xreplace({solution.argument: S.One})
    return on_array(evaluator, exponent, solution.laws[0].random)(shape.draws)


def generating(scene: Scene, draws: Array, result: Curve) -> Panel:
    """Out to where the function is tall, or infinite."""
    scale = 1 / (np.abs(np.quantile(draws, (0.1, 0.9))).max() or 1)
    left, right = (
        min(reach_of(lambda t: bool(result(np.array([t]))[0] < _TALLEST_MGF), 0, side), 3 * scale) for side in (-1, 1)
    )
    window = -(left or scale / 4), right or scale / 4
    t, few, subject = grid(window, [0]), np.linspace(*window, 15)[1:-1], scene.show(scene.solution.subject)
    heights = result(t)
    few = few[np.isfinite(result(2 * few))]  # elsewhere the average has no finite variance
    if not np.isfinite(heights).all():
        scene.note(f"{subject} is not finite where no curve is drawn.")
    averages = Series("dots", few, np.exp(np.outer(few, draws)).mean(1), "averages of the draws", "draws")
    marks = [Series("curve", t, heights, subject), *[averages] * bool(few.size)]
    return Panel(Axis(scene.show(scene.solution.argument), padded(window)), Axis(subject), marks)


def _cumulative(shape: Shape, result: Curve, name: str, subject: str) -> Panel:
    window = shape.window()
    x = grid(
        padded(window, 0.12 if shape.has_stems(window) else 0.04),
        shape.places(window) if shape.has_stems(window) else shape.breaks,
    )
    shares = np.searchsorted(np.sort(shape.draws), x, "right") / len(shape.draws)
    marks = [
        Series("curve", x, shares, f"share of {len(shape.draws):,} draws", "draws"),
        Series("curve", x, result(x), subject),
    ]
    axis = replace(shape.axis(name, window), window=(x[0], x[-1]))
    return Panel(axis, Axis("cumulative probability", (-0.02, 1.04)), marks)


def _shaded(shape: Shape, window: Window, test: Curve, edges: list[float], label: str, role: Role) -> Series:
    assert shape.density is not None
    x = shape.places(window, edges)
    heights, inside = shape.density(x), test(x) > 0
    if shape.has_stems(window):
        return Series("stems", x[inside], heights[inside], label, role)
    return Series("area", x, np.where(inside, heights, np.nan), label, role)


def _event(scene: Scene, evaluator: Evaluator, shape: Shape, name: str, label: str) -> Panel:
    target, random = scene.solution.target, scene.solution.laws[0].random
    if not isinstance(target.statistic, Indicator):  # it is certain, or impossible
        scene.note(f"{label}.")
        return histogram(scene, shape, name)
    event, condition = target.statistic.args[0], target.detail
    edges = evaluator.arrays(random).breaks(AllOf(event, condition), -np.inf, np.inf)
    both = on_array(evaluator, Terms(Indicator(AllOf(event, condition)), Indicator(condition)), random)
    edges = [at for at in edges if np.ptp(both(at + np.array([-1, 0, 1]) * 1e-7 * (abs(at) + np.ptp(shape.window()))))]
    window = shape.window(edges)

    def regions() -> Iterator[Mark]:
        if condition is not S.true:
            test = on_array(evaluator, Indicator(condition), random)
            yield _shaded(shape, window, test, edges, f"given {scene.show(condition)}", "third")
        test = on_array(evaluator, Indicator(AllOf(event, condition)), random)
        yield _shaded(shape, window, test, edges, label, "answer")

    # A region in a far tail is too thin to see without its edge.
    rules = [Rule((edge,)) for edge in edges if window[0] <= edge <= window[1] and not shape.has_stems(window)]
    return histogram(scene, shape, name, [*regions(), *rules], window)


def _compared(scene: Scene, evaluator: Evaluator, first: Shape, second: Shape) -> list[Panel]:
    solution = scene.solution
    scene.note_value(scene.result(evaluator.arguments))
    ends = [*first.window(), *second.window()]
    window = min(ends), max(ends)
    both = replace(first, atoms=[*first.atoms, *second.atoms] if first.atoms and second.atoms else ())
    axis, curves = both.axis(scene.show(solution.laws[0].variable), window), []
    gap = np.diff(both.places(window)).min(initial=1) if first.has_stems(window) and second.has_stems(window) else 0
    for shape, law, role, side in zip((first, second), solution.laws, ROLES, (-1, 1), strict=False):
        own = replace(shape, breaks=[*shape.breaks, *grid(padded(shape.window(), 0.5), count=60)])
        label = f"{scene.show(law.name)}: {shape.label}" if law.origin else shape.label
        curves.append(replace(own.curve(window, role, 0.08 * gap * side), label=label))
    lower, top = sorted(
        1.08 * tallest(curve) if shape.is_discrete else ceiling(shape.curve(shape.window()).y)
        for shape, curve in zip((first, second), curves, strict=True)
    )
    # On a plain scale the lower law would lie along the axis.
    is_log = top > _STEEPEST * lower > 0
    kinds = dict.fromkeys("probability" if shape.is_discrete else "density" for shape in (first, second))
    return [Panel(axis, Axis(" or ".join(kinds), (lower / 300, 2 * top) if is_log else (0, top), is_log), curves)]
