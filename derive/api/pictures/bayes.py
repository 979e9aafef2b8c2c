"""Prior, likelihood and posterior; and a predictive density over new observations."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.integrate import cumulative_trapezoid
from sympy import Symbol

from derive.api.pictures.data import observed
from derive.api.pictures.framing import POINTS, bulk, ceiling, grid
from derive.api.pictures.laws import on_array, shape_of
from derive.api.pictures.likelihoods import DROP, Landscape
from derive.api.pictures.sampled import Shape, histogram
from derive.api.pictures.scene import DRAWS, Scene, number
from derive.core.data import column_of
from derive.core.picture import Axis, Mark, Panel, Role, Rule, Series, Window
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.sampling import draw_sample

# In widths of the posterior: the room for a vague prior or likelihood, and for a sharp one that lies far off.
_ROOM, _FAR = 2, 15
_STRATA = 400
_LEVELS = (np.arange(_STRATA) + 0.5) / _STRATA


class Posterior:
    """Prior times likelihood, tabulated and normalised with no use of the answer."""

    def __init__(self, land: Landscape) -> None:
        (prior,) = land.scene.solution.target.priors
        self.land, self.is_discrete = land, prior.discrete
        self.ends = [
            float(land.world.value(end)) for piece in prior.pieces for end in (piece.span.low, piece.span.high)
        ]
        self.atoms = self.ends if prior.is_table else []
        if prior.discrete:
            self._tabulate(np.unique(self.atoms or np.round(grid(land.window(0, 2 * DROP), count=2000))))
            return
        # The mass may be piled against an end or a peak at any scale, so the first pass looks at them all.
        anchors = np.array([each for each in {*self.ends, land.inside[0]} if np.isfinite(each)])
        offsets = np.geomspace(1e-14, 1e8, land.count(180)) * max(1.0, np.abs(anchors).max())
        near = grid(land.window(0, 1.5 * DROP), count=land.count(100))
        self._tabulate(np.union1d(anchors[:, None] + [*-offsets, 0, *offsets], near))
        for _ in range(2):
            levels = np.linspace(0, 1, land.count(300))[1:-1]
            self._tabulate(np.unique([*self.x, *self.quantiles(levels), *grid(self.window, count=len(levels))]))

    def _tabulate(self, x: Array) -> None:
        logs = np.array([self.land.height(np.array([at])) for at in x])
        if not np.isfinite(logs).any():
            raise Unevaluable("the data are impossible under the prior")
        self.x, top = x[logs < np.inf], logs[np.isfinite(logs)].max()
        weights = np.exp(logs[logs < np.inf] - top)
        if self.is_discrete:
            totals = np.cumsum(weights * (1 if self.atoms or len(x) < 2 else np.gradient(self.x)))
        else:
            totals = cumulative_trapezoid(weights, self.x, initial=0)
        self.shares, self.log_total = totals / totals[-1], top + np.log(totals[-1])

    def quantiles(self, levels: Array) -> Array:
        if self.is_discrete:
            return np.asarray(self.x[np.searchsorted(self.shares, levels)])
        return np.asarray(np.interp(levels, self.shares, self.x))

    @property
    def window(self) -> Window:
        return (min(self.atoms), max(self.atoms)) if self.atoms else bulk(self.quantiles(np.linspace(0, 1, 2001)[1:-1]))


def panels(scene: Scene) -> list[Panel]:
    solution, world = scene.solution, observed(scene)
    (prior,), (unknown,) = solution.target.priors, solution.target.unknowns
    posterior, likelihood = Posterior(Landscape(scene, world)), Landscape(scene, world, with_priors=False)
    frame = Shape(np.zeros(0), is_discrete=prior.discrete, breaks=posterior.ends, atoms=posterior.atoms)
    own = window = posterior.window
    fitting: list[float] = []
    if not prior.is_table:
        with suppress(Unevaluable):
            fitting = [*grid(likelihood.window(0, DROP * 0.6), count=50)]
        window = _widened(posterior, fitting)
    x = frame.places(window, [*own, posterior.land.inside[0]] if not prior.discrete else ())
    if not prior.discrete:
        stride = POINTS // likelihood.count(POINTS)
        x = np.union1d(x[::stride], grid(own, count=likelihood.count(100)))
    if scene.verb == "posterior":
        after = np.broadcast_to(scene.result(world.arguments | {unknown: x}), x.shape)
    else:
        after = np.exp(np.array([posterior.land.height(np.array([at])) for at in x]) - posterior.log_total)
    before = on_array(world, prior.density_at(unknown), unknown)(x)
    # The likelihood is scaled by its own bulk too, so that a tail which is all that shows stays a tail.
    wide = np.union1d(x, np.round(fitting) if prior.discrete else fitting)
    logs = np.array([likelihood.height(np.array([at])) for at in wide])
    fit = _scaled(wide, np.exp(logs - logs[np.isfinite(logs)].max()), prior.is_table)[np.isin(wide, x)]
    curves: list[tuple[Array, str, Role]] = [
        (_scaled(x, before, False), "improper prior, scaled", "other")
        if prior.is_kernel
        else (before, "prior", "other"),
        (fit, "likelihood, scaled", "third"),
        (after, "posterior", "main"),
    ]
    has_stems = frame.has_stems(window)
    gap = 0.12 * np.diff(x).min(initial=np.ptp(x) or 1) * has_stems
    marks: list[Mark] = [
        Series("stems" if has_stems else "curve", x + gap * (place - 1), *curve) for place, curve in enumerate(curves)
    ]
    if scene.verb == "map_estimate":
        marks.append(Rule((posterior.land.peak[0] + gap,), posterior.land.estimates()[0]))
    if scene.verb == "evidence":
        scene.note_value(scene.result(world.arguments))
    if prior.discrete:
        up = Axis("probability", (0, 1.08 * max(y.max() for y, *_ in curves)))
    else:
        top = ceiling(np.interp(grid(own), x, after))
        up = Axis("density", (0, min(max(top, *(ceiling(y) for y, *_ in curves[:2])), 2 * top)))
    frame = replace(frame, names={at: number(at) for at in x} if prior.is_table and len(x) < 12 else {})
    panel = Panel(frame.axis(scene.show(unknown), window), up, marks)
    return [panel, _predictive(posterior)] if scene.verb == "predictive" else [panel]


def _widened(posterior: Posterior, fitting: list[float]) -> Window:
    """To take in the prior and the likelihood, as far as leaves the posterior visible."""
    scene, (low, high), others = posterior.land.scene, posterior.window, [fitting]
    (prior,), width = scene.solution.target.priors, high - low or 1.0
    with suppress(Unevaluable):
        others += [] if prior.is_kernel else [[*bulk(draw_sample(prior, posterior.land.world, scene.generator, 2000))]]
    shown = [low, high]
    for own in filter(None, others):
        room = width * (_FAR if np.ptp(own) < (1 + 2 * _ROOM) * width else _ROOM)
        shown += [*np.clip(own, max(low - room, min(posterior.ends)), min(high + room, max(posterior.ends)))]
    return float(min(shown)), float(max(shown))


def _scaled(x: Array, y: Array, is_table: bool) -> Array:
    """To a total of 1."""
    finite = np.nan_to_num(y, posinf=0.0)
    return np.asarray(y / (finite.sum() if is_table or len(x) < 2 else finite @ np.gradient(x)))


def _predictive(posterior: Posterior) -> Panel:
    """The parameter is drawn from prior times likelihood, and then an observation from the model."""
    land = posterior.land
    scene, world, sample = land.scene, land.world, land.sample
    law = sample.law.substituted({each: Symbol(f"{column_of(each)}_new") for each in sample.covariates})
    values, counts = np.unique(posterior.quantiles(_LEVELS), return_counts=True)
    worlds = [world._at(land.unknowns[0], value) for value in values]
    parts = (draw_sample(law, at, scene.generator, n * DRAWS // _STRATA) for at, n in zip(worlds, counts, strict=True))
    new = Symbol(f"{column_of(sample.datum)}_new")
    shape = replace(
        shape_of(scene, law, worlds[len(worlds) // 2], np.concatenate([*parts])),
        density=lambda at: np.broadcast_to(scene.result(world.arguments | {new: at}), at.shape),
        label="posterior predictive",
    )
    return histogram(scene, shape, scene.show(new))
