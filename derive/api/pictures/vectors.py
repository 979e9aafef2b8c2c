"""Questions about random vectors: their laws, the draws of a formula in them, and fits to their data."""

from __future__ import annotations

from typing import Any

import numpy as np
from sympy import Basic, Expr
from sympy.core.symbol import Str

from derive.api.pictures.arrays import call, compiled_formula
from derive.api.pictures.pairs import axis_for, cloud, ellipses
from derive.api.pictures.sampled import Shape, histogram, spread_marks
from derive.api.pictures.scene import DRAWS, NoPicture, Scene, number
from derive.api.pictures.vector_laws import Drawn, laws_panel
from derive.api.pictures.vector_stage import Stage, law_in
from derive.api.vectors import OfVectors
from derive.core.data import accented
from derive.core.nodes import subexpressions
from derive.core.picture import ROLES, Axis, Mark, Panel, Rule, Series
from derive.core.tensors import shape_of, stem_of
from derive.core.vectors import Cov, DensityAt, Maximised, Mean, Proportional, Sampled
from derive.distributions.vectors import CATEGORICAL, DIRICHLET, GAUSSIAN, MULTINOMIAL
from derive.numeric import quadrature
from derive.numeric.tensors import lift
from derive.numeric.vector_check import _at_each


def _densities_in(*formulas: Basic) -> list[Basic]:
    return list(dict.fromkeys(n for formula in formulas for n in subexpressions(formula) if isinstance(n, DensityAt)))


def panels(scene: Scene) -> list[Panel]:
    assert isinstance(scene.derivation, OfVectors) and scene.solution.calculation is not None
    claim, stated = scene.derivation.claim, _densities_in(*scene.solution.calculation.claims.values())
    if isinstance(claim, Sampled):
        laws = _densities_in(*claim.statistics)
        return [_compared(scene, laws) if laws else _sampled(scene, claim)]
    if isinstance(claim, Maximised):
        return [_updated(scene, _densities_in(claim.objective), [*claim.unknowns], None)]
    if isinstance(claim, Proportional):
        return [_updated(scene, _densities_in(claim.kernel), [claim.variable], stated[0])]
    if scene.verb == "density" and stated:
        return [_compared(scene, stated)]
    if scene.verb == "likelihood":
        raise NoPicture("a vector law's likelihood has too many unknowns; ask for its mle")
    raise NoPicture("there is no joint law to draw from; for a conditional law, ask for its density")


def _compared(scene: Scene, nodes: list[Basic]) -> Panel:
    """One law over its draws, or the two laws of a divergence."""
    point, is_derived = nodes[0].args[1], nodes[0].has(Mean, Cov)
    stage = Stage(scene, [] if is_derived else list(map(law_in, nodes)), [], [point])
    label = scene.show(scene.solution.subject) * is_derived
    laws = [stage.drawn(node, label, role) for node, role in zip(nodes, ROLES, strict=False)]
    if scene.verb != "density":
        scene.note_value(call(stage.answer, stage.arguments))
    count, rows = DRAWS // 10 if laws[0].dimension > 1 else DRAWS, None
    if not laws[1:]:
        rows = _images(stage, nodes[0].args[2], count) if is_derived else laws[0].draws(scene.generator, count)
    return laws_panel(scene, laws, stage.entries(point), rows, "" if rows is None else f"{len(rows):,} draws")


def _images(stage: Stage, mean: Expr, count: int) -> quadrature.Array | None:
    """Draws of the formula whose mean this is, from the declared Gaussians. None for the parts of a partitioned one."""
    formula, space, evaluator = mean.replace(Mean, lambda inner: inner), stage.calculation.space, stage.bench.evaluator
    model, draws = evaluator.model, {}
    for stem in sorted((name for name in space.uses(formula) if model.is_random(name.name)), key=str):
        law = model.laws.get(stem.name)
        if law is None or law.origin is None or any(model.is_random(each.name) for each in law.parameters):
            return None
        length = stage.bench.pieces(space.arrays[stem])[1][0]
        centre, spread = law.origin.sampler_arguments
        parameters = map(lift, evaluator.gaussian_parameters(centre, spread, length))
        draws[stem] = GAUSSIAN.sampler(stage.scene.generator, count, *parameters)[:, :, None]
    return _at_each(stage.bench, formula, draws)[:, :, 0] if draws else None


def _sampled(scene: Scene, claim: Sampled) -> Panel:
    families = {family.sampler: family for family in (CATEGORICAL, MULTINOMIAL, DIRICHLET, GAUSSIAN)}
    laws = [(families[sampler], arguments) for sampler, arguments in claim.draws.values()]
    if not laws or any(shape_of(each)[1] != 1 for each in claim.statistics):
        raise NoPicture("its subject is a matrix, or is not random")
    stage = Stage(scene, laws, claim.statistics, [*claim.draws])
    draws = {}
    for variable, (family, arguments) in zip(claim.draws, laws, strict=True):
        law = stage.drawn(DensityAt(Str(family.name), variable, *arguments))
        draws[variable] = law.draws(scene.generator, DRAWS)[:, :, None]
    first, last = claim.statistics[0], claim.statistics[-1]
    rows, value = _at_each(stage.bench, first, draws)[:, :, 0], np.asarray(call(stage.answer, stage.arguments))
    names, subject = stage.entries(first), scene.show(scene.solution.subject)
    if first != last:
        x, y = rows[:, 0], _at_each(stage.bench, last, draws)[:, 0, 0]
        scene.note(f"The covariance of these two is {number(value.flat[0])}.")
        return Panel(axis_for(names[0], x), axis_for(stage.entries(last)[0], y), [cloud(x, y)])
    if scene.verb == "mean" and first in claim.draws and laws[0][0].discrete:
        places = np.arange(1.0, len(value) + 1)
        bars = Series("bars", places, rows.mean(0), f"averages of {DRAWS:,} draws", "draws")
        marks = [bars, Series("stems", places, value, subject)]
        return Panel(Axis("category", is_whole=True), Axis("mean count", (0, None)), marks)
    return _summarised(scene, rows, names, value, subject)


def _summarised(scene: Scene, rows: Any, names: list[str], value: Any, subject: str) -> Panel:
    """Draws of a number or a vector, with its derived mean or covariance."""
    is_mean = scene.verb == "mean"
    if rows.shape[1] == 1:
        label = f"{subject} = {number(value.item())}"
        spread = spread_marks(rows.mean(), value.item(), label, "their mean")
        return histogram(scene, Shape.of(rows[:, 0]), names[0], [Rule((value.item(),), label)] if is_mean else spread)
    if rows.shape[1] > 2:
        scene.note("Only the first two entries are shown.")
    x, y = rows.T[:2]
    marks: list[Mark] = [cloud(x, y)]
    if is_mean:
        marks.append(Series.of("star", value[:2], f"{subject}, at {number(value[:2])}", "answer"))
    else:
        marks += ellipses(rows.mean(0)[:2], value[:2, :2], f"1, 2 and 3 standard deviations, by {subject}")
    return Panel(axis_for(names[0], x), axis_for(names[1], y), marks)


def _updated(scene: Scene, nodes: list[Basic], unknowns: list[Expr], outcome: Basic | None) -> Panel:
    """An estimate or a posterior with the data and any prior; or two densities with their product."""
    priors = [node for node in nodes if node.args[1] in unknowns]
    data = next((node for node in nodes if node not in priors), None)
    calculation = scene.solution.calculation
    assert calculation is not None
    observed = [] if data is None else [data.args[1].whole]
    observed = [each for each in observed if each not in calculation.space.values]
    is_own = all(each.stem.name in calculation.data for each in observed)
    # Without data, the unknowns need true values to simulate at.
    skipped = [*observed, *unknowns * is_own]
    stage = Stage(scene, list(map(law_in, [*[data] * (data is not None), *priors])), [], skipped)
    rows = None if data is None else stage.rows(data)
    what = "" if rows is None else f"{len(rows):,} observation{'s' * (len(rows) > 1)}"
    laws = [
        stage.drawn(node, "prior" * (data is not None), role) for node, role in zip(priors, ROLES[1:], strict=False)
    ]
    laws += [] if outcome is None else [stage.drawn(outcome, "their product" if data is None else "posterior")]
    star = None
    if outcome is None:
        found = dict(zip(unknowns, call(stage.answer, stage.arguments).values(), strict=True))
        if not all(np.isfinite(each).all() for each in found.values()):
            raise quadrature.Unevaluable("the sample has no estimate")
        if not priors:
            assert data is not None
            return _fitted(stage, data, found, rows, what, is_own)
        star = np.ravel(found[unknowns[0]]), scene.show(accented(stem_of(unknowns[0]), "hat"))
    if data is not None and rows is not None and law_in(data)[0].discrete:
        rows, what = rows.sum(0, keepdims=True) / rows.sum(), "shares of the data"
    elif data is not None and data.args[2] != unknowns[0]:  # the data lie in another space
        rows = None
    return laws_panel(scene, laws, stage.entries(unknowns[0]), rows, what, star)


def _fitted(stage: Stage, data: Basic, found: dict[Expr, Any], rows: Any, what: str, is_own: bool) -> Panel:
    truth = [] if is_own else [stage.drawn(data, "true law", "third")]
    family, arguments = law_in(data)
    estimates = stage.arguments | {
        str(stem_of(name)): value ** (0.5 if name.is_Pow else 1) for name, value in found.items()
    }
    values = (np.asarray(call(compiled_formula(stage.calculation, each), estimates)) for each in arguments)
    fit = Drawn(family, [each.reshape(len(np.atleast_1d(each)), -1) for each in values], "fitted law")
    return laws_panel(stage.scene, [fit, *truth], stage.entries(data.args[1].whole), rows, what)
