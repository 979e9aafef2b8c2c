"""Questions about random vectors: their laws, the draws of a formula in them, and fits to their data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol
from sympy.core.symbol import Str

from derive.api.pictures.arrays import answer_of, call, chosen, compiled_formula
from derive.api.pictures.pairs import axis_for, cloud, ellipses
from derive.api.pictures.sampled import Shape, histogram, spread_marks
from derive.api.pictures.scene import DRAWS, NoPicture, Scene, number
from derive.api.pictures.vector_laws import Drawn, laws_panel
from derive.api.vectors import OfVectors
from derive.core.data import accented
from derive.core.errors import InputError
from derive.core.nodes import subexpressions
from derive.core.picture import ROLES, Axis, Mark, Panel, Role, Rule, Series
from derive.core.tensors import Array, is_scalar, shape_of, stem_of
from derive.core.vectors import Cov, DensityAt, Maximised, Mean, Proportional, Sampled
from derive.distributions.vectors import CATEGORICAL, DIRICHLET, GAUSSIAN, MULTINOMIAL, VectorFamily, find_vector_family
from derive.numeric import quadrature
from derive.numeric.tensors import lift
from derive.numeric.vector_check import _at_each

_ROWS, _ROWS_WITH_PRIOR = 40, 8
_CATEGORIES, _TRIALS = 3, 10


def _typical(role: str, number: int, shape: tuple[int, ...]) -> quadrature.Array:
    """A plain value for a parameter of the first law or of the second."""
    places = np.arange(shape[0])
    if role == "covariance":
        spreads = np.resize((1.0, 1.5) if number else (1.5, 1.0), len(places))
        return np.asarray(np.outer(spreads, spreads) * (0.6, -0.4)[number] ** np.abs(places - places[:, None]))
    if role == "mean":
        return np.resize((-1.0, 0.5) if number else (1.0, 2.0), shape)
    weights = np.resize((5.0, 2, 3) if number else (2.0, 3, 5), shape)
    return weights / weights.sum() if role == "probabilities" else weights


class Stage:
    """The laws that the question states, with a value for each of their parameters."""

    def __init__(
        self,
        scene: Scene,
        laws: Sequence[tuple[VectorFamily, Sequence[Expr]]],
        formulas: Sequence[Basic],
        skipped: Sequence[Expr],
    ) -> None:
        calculation = scene.solution.calculation
        assert calculation is not None
        self.scene, self.calculation, space = scene, calculation, calculation.space
        self.answer = answer_of(scene)
        self._simulated: tuple[str, ...] = ()
        hints: dict[Expr, Callable[..., Any] | int] = {}
        lengths: dict[Symbol, int] = {}
        for order, (family, arguments) in enumerate(laws):
            for role, argument in zip(family.roles, arguments, strict=True):
                hints.setdefault(argument, _TRIALS if role == "trials" else partial(_typical, role, order % 2))
            lengths |= dict.fromkeys(shape_of(arguments[-1])[0].free_symbols, 2 if family is GAUSSIAN else _CATEGORIES)
        used = {name for formula in (*formulas, *(a for _, own in laws for a in own)) for name in space.uses(formula)}
        left = {*map(stem_of, (*skipped, *space.definitions)), *space.indices, *space.ranges}
        names = [space.arrays.get(name, name) for name in sorted(used - left, key=str)]
        names += [name for name in self.answer.names if stem_of(name) not in left]
        names += [space.arrays[Symbol(name)] for name in calculation.data]
        counts = {
            each.axes[0]: _ROWS_WITH_PRIOR if laws[1:] else _ROWS for each in skipped if stem_of(each) in space.families
        }
        hints = {name: hint for name, hint in hints.items() if isinstance(name, Array) == callable(hint)}
        shaped = [each for each in skipped if stem_of(each).name not in calculation.data]
        self.bench, self.arguments = chosen(scene, names, lengths | counts, lambda _: True, hints, {}, shaped)
        scene.state(
            {
                stem_of(name): self.arguments[str(stem_of(name))]
                for name in names
                if name in space.values and name in hints
            }
        )
        own = [name for name in names if name not in space.sizes and stem_of(name).name not in calculation.data]
        placed = self.bench.placed(own, [self.arguments[str(stem_of(name))] for name in own])
        self.bench.evaluator = self.bench.evaluator.bound(placed)

    def value(self, formula: Expr) -> quadrature.Array:
        """A column or a matrix. Moments come from the declared laws, and data go through compiled code."""
        if formula.has(Mean, Cov) or not self.calculation.space.uses(formula) & {
            *self.calculation.space.families,
            *map(Symbol, self._simulated),
        }:
            return lift(self.bench.value(formula))
        value = np.asarray(call(compiled_formula(self.calculation, formula), self.arguments))
        return value.reshape(len(np.atleast_1d(value)), -1)

    def drawn(self, node: Basic, label: str = "", role: Role = "main") -> Drawn:
        family, arguments = _law(node)
        law = Drawn(family, list(map(self.value, arguments)), label or self.called(node), role)
        if not all(np.isfinite(each).all() for each in law.parameters):
            raise quadrature.Unevaluable("a parameter of the law has no value")
        last = law.parameters[-1]
        is_spread = family is not GAUSSIAN or (np.allclose(last, last.T) and np.linalg.eigvalsh(last)[0] > -1e-12)
        is_shares = family is GAUSSIAN or (
            last.min() >= 0 and (np.isclose(last.sum(), 1) if family.discrete else last.all())
        )
        if not (is_spread and is_shares):
            raise InputError(f"these values are not possible for the {family.roles[-1]} of {family.name}")
        return law

    def show(self, formula: Basic) -> str:
        return self.scene.show(self.calculation.write(formula))

    def called(self, node: Basic) -> str:
        family, arguments = _law(node)
        return f"{'Normal' if family is GAUSSIAN else family.name}({', '.join(map(self.show, arguments))})"

    def entries(self, vector: Expr) -> list[str]:
        if is_scalar(vector):
            return [self.show(vector)] * 2
        if isinstance(vector, Array) and "_" not in vector.stem.name:
            return [self.scene.show(Symbol(f"{vector.stem}_{place}")) for place in (1, 2)]
        return [f"{place} entry of {self.show(vector)}" for place in ("first", "second")]

    def rows(self, node: Basic) -> quadrature.Array:
        """The data of this law: the user's, or else simulated."""
        data, space = node.args[1].whole, self.calculation.space
        name = data.stem.name
        if data in space.values:
            return np.atleast_2d(self.value(data).T)
        if name not in self.arguments:
            count = self.bench.pieces(data)[1][0] if data.axes[1:] else 1
            rows = self.drawn(node).draws(self.scene.generator, count)
            self.arguments[name], self._simulated = rows if data.axes[1:] else rows[0], (name,)
            self.scene.note("The data are simulated from the model at those values.")
        return np.atleast_2d(self.arguments[name])


def _law(node: Basic) -> tuple[VectorFamily, Sequence[Expr]]:
    return find_vector_family(node.args[0].name) or GAUSSIAN, node.args[2:]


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
    stage = Stage(scene, [] if is_derived else list(map(_law, nodes)), [], [point])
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
    draws = {
        variable: stage.drawn(DensityAt(Str(family.name), variable, *arguments)).draws(scene.generator, DRAWS)[
            :, :, None
        ]
        for variable, (family, arguments) in zip(claim.draws, laws, strict=True)
    }
    first, last = claim.statistics[0], claim.statistics[-1]
    values, others = (_at_each(stage.bench, each, draws)[:, :, 0] for each in (first, last))
    value, names = np.asarray(call(stage.answer, stage.arguments)), stage.entries(first)
    subject, is_mean = scene.show(scene.solution.subject), scene.verb == "mean"
    if is_mean and first in claim.draws and laws[0][0].discrete:
        places = np.arange(1.0, len(value) + 1)
        bars = [
            Series("bars", places, values.mean(0), f"averages of {DRAWS:,} draws", "draws"),
            Series("stems", places, value, subject),
        ]
        return Panel(Axis("category", is_whole=True), Axis("mean count", (0, None)), bars)
    if first != last:
        x, y, names = values[:, 0], others[:, 0], [names[0], stage.entries(last)[0]]
        scene.note(f"The covariance of these two is {number(value.flat[0])}.")
        marks: list[Mark] = []
    elif values.shape[1] == 1:
        label = f"{subject} = {number(value.item())}"
        marks = (
            [Rule((value.item(),), label)]
            if is_mean
            else spread_marks(values.mean(), value.item(), label, "their mean")
        )
        return histogram(scene, Shape.of(values[:, 0]), names[0], marks)
    else:
        x, y = values.T[:2]
        scene.notes += ["Only the first two entries are shown."] * (values.shape[1] > 2)
        if is_mean:
            marks = [
                Series.of(
                    "star",
                    value[:2, None],
                    f"{subject} = {number(value[:2])[:-1]}{', …' * (len(value) > 2)})",
                    "answer",
                )
            ]
        else:
            marks = ellipses(values.mean(0)[:2], value[:2, :2], f"1, 2 and 3 standard deviations, by {subject}")
    return Panel(axis_for(names[0], x), axis_for(names[1], y), [cloud(x, y), *marks])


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
    stage = Stage(scene, list(map(_law, [*[data] * (data is not None), *priors])), [], skipped)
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
    if data is not None and rows is not None and _law(data)[0].discrete:
        rows, what = rows.sum(0, keepdims=True) / rows.sum(), "shares of the data"
    elif data is not None and data.args[2] != unknowns[0]:  # the data lie in another space
        rows = None
    return laws_panel(scene, laws, stage.entries(unknowns[0]), rows, what, star)


def _fitted(stage: Stage, data: Basic, found: dict[Expr, Any], rows: Any, what: str, is_own: bool) -> Panel:
    truth = [] if is_own else [stage.drawn(data, "true law", "third")]
    family, arguments = _law(data)
    estimates = stage.arguments | {
        str(stem_of(name)): value ** (0.5 if name.is_Pow else 1) for name, value in found.items()
    }
    values = (np.asarray(call(compiled_formula(stage.calculation, each), estimates)) for each in arguments)
    fit = Drawn(family, [each.reshape(len(np.atleast_1d(each)), -1) for each in values], "fitted law")
    return laws_panel(stage.scene, [fit, *truth], stage.entries(data.args[1].whole), rows, what)
