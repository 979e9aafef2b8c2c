"""Prior, likelihood and posterior; and a predictive density over new observations."""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.integrate import IntegrationWarning, cumulative_trapezoid, quad
from sympy import Symbol

from derive.api.pictures.data import observed
from derive.api.pictures.framing import bulk, ceiling, grid
from derive.api.pictures.laws import on_array, shape_of
from derive.api.pictures.likelihoods import DROP, Landscape
from derive.api.pictures.sampled import Shape, histogram
from derive.api.pictures.scene import DRAWS, Scene
from derive.core.data import column_of
from derive.core.picture import Axis, Mark, Panel, Role, Rule, Series, Window
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.sampling import draw_sample

# The window may be this many times as wide as the posterior, to take in the prior and the likelihood.
_WIDEST = 5
_STRATA = 200


def panels(scene: Scene) -> list[Panel]:
    solution, world = scene.solution, observed(scene)
    (prior,), (unknown,) = solution.target.priors, solution.target.unknowns
    posterior, likelihood = Landscape(scene, world), Landscape(scene, world, with_priors=False)
    ends = [float(world.value(end)) for piece in prior.pieces for end in (piece.span.low, piece.span.high)]
    frame = Shape(np.zeros(0), is_discrete=prior.discrete, breaks=ends, atoms=ends if prior.is_table else ())
    own = frame.window() if prior.is_table else posterior.window(0, DROP - 1)
    window = own if prior.is_table else _widened(posterior, likelihood, own, ends)
    x = frame.places(window) if prior.discrete else np.union1d(frame.places(window, own), grid(own, count=150))
    before = on_array(world, prior.density_at(unknown), unknown)(x)
    logs, joint = (np.array([land.height(np.array([at])) for at in x]) for land in (likelihood, posterior))
    if scene.verb == "posterior":
        after = np.broadcast_to(scene.result(world.arguments | {unknown: x}), x.shape)
    elif prior.is_table:
        after = _scaled(x, np.exp(joint - joint.max()), True)
    else:
        after = np.exp(joint - posterior.top) / _total(posterior, own, ends)
    fit = _scaled(x, np.exp(logs - logs[np.isfinite(logs)].max()), prior.discrete)
    curves: list[tuple[Array, str, Role]] = [
        (_scaled(x, before, prior.discrete), "improper prior, scaled", "other")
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
        marks.append(Rule((posterior.peak[0] + gap,), posterior.estimates()[0]))
    if scene.verb == "evidence":
        scene.note(f"{scene.valued(solution.subject, scene.result(world.arguments))}.")
    scene.note(f"What is scaled has a total of 1 over the {'values' if prior.discrete else 'range'} shown.")
    top = 1.08 * max(y.max() for y, *_ in curves) if prior.discrete else ceiling(after[(own[0] <= x) & (x <= own[1])])
    top = top if prior.discrete else min(max(top, *(ceiling(y) for y, *_ in curves)), 2 * top)
    y = Axis("probability" if prior.discrete else "density", (0, top))
    panel = Panel(frame.axis(scene.show(unknown), window), y, marks)
    return [panel, _predictive(posterior, frame)] if scene.verb == "predictive" else [panel]


def _widened(posterior: Landscape, likelihood: Landscape, own: Window, ends: list[float]) -> Window:
    (prior,), others = posterior.scene.solution.target.priors, []
    with suppress(Unevaluable):
        others += likelihood.window(0, DROP / 2)
    with suppress(Unevaluable):
        others += () if prior.is_kernel else bulk(draw_sample(prior, posterior.world, posterior.scene.generator, 2000))
    room = (_WIDEST - 1) / 2 * (own[1] - own[0])
    near = np.clip([*own, *others], max(own[0] - room, min(ends)), min(own[1] + room, max(ends)))
    return float(near.min()), float(near.max())


def _scaled(x: Array, y: Array, is_discrete: bool) -> Array:
    finite = np.nan_to_num(y, posinf=0.0)
    return np.asarray(y / (finite @ np.gradient(x) if not is_discrete or len(x) > 400 else finite.sum()))


def _total(posterior: Landscape, own: Window, ends: list[float]) -> float:
    """Of prior times likelihood, as a multiple of its height at the peak."""
    along, top, width = posterior.along(0), posterior.top, own[1] - own[0]
    if posterior.is_whole(posterior.unknowns[0]):
        low, high = posterior.window(0, 2 * DROP)
        x = np.unique(np.round(grid((low - 1, high + 1), count=2000)))
        return float(np.exp(np.vectorize(along)(x) - top) @ np.gradient(x))
    # In units of the window, where quadrature to infinity expects the mass to be.
    cuts = (np.unique([*ends, *own, posterior.inside[0]]) - own[0]) / width
    with warnings.catch_warnings(action="ignore", category=IntegrationWarning):
        parts = [
            quad(lambda u: np.exp(along(own[0] + width * u) - top), *pair, epsrel=1e-5)[0] for pair in pairwise(cuts)
        ]
    return float(width * sum(parts))


def _predictive(posterior: Landscape, frame: Shape) -> Panel:
    """The parameter is drawn from prior times likelihood, and then an observation from the model."""
    scene, world, sample = posterior.scene, posterior.world, posterior.sample
    if frame.atoms:
        x = frame.places(frame.window())
    else:
        x = np.union1d(*(posterior.places(0, posterior.window(0, drop)) for drop in (DROP / 2, 1.5 * DROP)))
    logs = np.array([posterior.height(np.array([at])) for at in x])
    weights, levels = np.exp(logs - logs.max()), (np.arange(_STRATA) + 0.5) / _STRATA
    if frame.is_discrete:
        values = x[np.searchsorted(np.cumsum(weights), levels * weights.sum())]
    else:
        totals = cumulative_trapezoid(weights, x, initial=0)
        values = np.interp(levels * totals[-1], totals, x)
    law = sample.law.substituted({each: Symbol(f"{column_of(each)}_new") for each in sample.covariates})
    worlds = [world._at(posterior.unknowns[0], value) for value in values]
    draws = np.concatenate([draw_sample(law, each, scene.generator, DRAWS // _STRATA) for each in worlds])
    new, shape = Symbol(f"{column_of(sample.datum)}_new"), shape_of(scene, law, worlds[-1], draws)
    shape = replace(
        shape,
        density=lambda at: np.broadcast_to(scene.result(world.arguments | {new: at}), at.shape),
        label="posterior predictive",
    )
    return histogram(scene, shape, scene.show(new))
