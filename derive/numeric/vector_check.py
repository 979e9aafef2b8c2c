"""Checking the compiled answer about random vectors against draws from NumPy's samplers, or against other points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Expr, Symbol

from derive.core.calculation import Compiled
from derive.core.tensors import stem_of
from derive.core.vectors import Claim, Domain, Maximised, Proportional, Sampled
from derive.numeric import tensors
from derive.numeric.function_check import Bench
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.result_check import SAMPLE_SIZE, STANDARD_ERRORS, ResultCheck

_RIVALS, _PLACES = 600, 6
_ROUNDING = 1e-9
_MOST_ENTRIES = 100


def check_claim(claim: Claim, benches: Iterable[Bench], function: Compiled, seed: int) -> list[ResultCheck]:
    """At the first point where it can be checked."""
    generator = np.random.default_rng(seed)
    for bench in benches:
        with suppress(Unevaluable), np.errstate(all="ignore"):
            if bench.meets(bench.calculation.requirements):
                arguments = {str(stem_of(name)): bench.array(name) for name in function.names}
                judge = _JUDGES[type(claim)]
                return [judge(claim, bench, lambda **more: function(**arguments | more), generator)]  # noqa: B023
    return []


def _at_each(bench: Bench, formula: Expr, points: Mapping[Expr, Array]) -> Array:
    """The formula's values, listed like the points along a first axis."""
    count = len(next(iter(points.values())))
    with bench.evaluator.axis(count) as axis:
        at = {Symbol(str(stem_of(name))): tensors.spread(values, axis) for name, values in points.items()}
        return tensors.gathered(bench.value(formula, at), axis, count).reshape(count, *_shape(bench, formula, at))


def _shape(bench: Bench, formula: Expr, at: Mapping[Symbol, Array]) -> tuple[int, ...]:
    return tensors.shape_of(bench.value(formula, {name: values[:1] for name, values in at.items()}))


def _by_sampling(
    claim: Sampled, bench: Bench, compiled: Callable[..., Any], generator: np.random.Generator
) -> ResultCheck:
    claimed = np.ravel(compiled())
    if claimed.size > _MOST_ENTRIES or not np.isfinite(claimed).all():
        raise Unevaluable("a sample cannot show this")
    draws = {
        variable: sampler(generator, SAMPLE_SIZE, *map(bench.value, arguments))[:, :, None].astype(float)
        for variable, (sampler, arguments) in claim.draws.items()
    }
    values, *others = (_at_each(bench, statistic, draws) for statistic in claim.statistics)
    if others:
        values = (values - values.mean(0)) @ (others[0] - others[0].mean(0)).mT
    values = values.reshape(SAMPLE_SIZE, -1)
    if not np.isfinite(values).all():
        raise Unevaluable("a draw is too near the edge of the support")
    estimates, errors = values.mean(0), values.std(0) / np.sqrt(SAMPLE_SIZE)
    if claimed.shape != estimates.shape:
        return ResultCheck("definition", False, {}, claimed.size, estimates.size, quantity="the number of entries")
    # An outcome that no draw happened to have adds no spread, so the room never shrinks to nothing.
    room = STANDARD_ERRORS * (errors + np.abs(values).max() / SAMPLE_SIZE) + _ROUNDING
    excess = np.abs(claimed - estimates) / room
    at = int(np.argmax(np.abs(claimed) if (ok := bool(excess.max() <= 1)) else excess))
    quantity = "an entry" if claimed.size > 1 else "the result"
    return ResultCheck("sampling", ok, {}, float(claimed[at]), float(estimates[at]), float(errors[at]), quantity)


def _around(start: Array, domain: Domain, scales: Array, generator: np.random.Generator) -> Array:
    """Points of the domain, one at about each of these distances."""
    start = start.reshape(len(start), -1)
    noise = generator.normal(size=(len(scales), *start.shape)) * scales[:, None, None]
    if domain == "definite":
        factor = np.eye(len(start)) + noise / len(start)
        return np.asarray(factor @ start @ factor.mT)
    if domain == "free":
        return np.asarray(start + noise)
    moved = start * np.exp(noise) + noise**2 / 10
    return np.asarray(moved / moved.sum(1, keepdims=True) if domain == "simplex" else moved)


def _by_rivals(
    claim: Maximised, bench: Bench, compiled: Callable[..., Any], generator: np.random.Generator
) -> ResultCheck:
    scales = np.concatenate([[0], np.geomspace(1e-5, 1, _RIVALS)])
    estimates = zip(claim.unknowns.items(), compiled().values(), strict=True)
    points = {name: _around(np.asarray(value), domain, scales, generator) for (name, domain), value in estimates}
    if not all(np.isfinite(values).all() for values in points.values()):
        raise Unevaluable("there is no estimate there")
    own, *others = _at_each(bench, claim.objective, points).ravel()
    best = float(np.nanmax(others))
    ok = bool(own >= best - 1e-12 * (1 + abs(best)))
    return ResultCheck(f"at best, {_RIVALS} other points", ok, {}, float(own), best, quantity="the maximum")


def _by_ratios(
    claim: Proportional, bench: Bench, compiled: Callable[..., Any], generator: np.random.Generator
) -> ResultCheck:
    points = _around(bench.value(claim.variable), claim.domain, np.full(_PLACES, 0.2), generator)
    kernels = _at_each(bench, claim.kernel, {claim.variable: points}).ravel()
    name, shape = str(stem_of(claim.variable)), bench.array(claim.variable).shape
    claimed = np.array([compiled(**{name: point.reshape(shape)}) for point in points])
    if not kernels.min() > 1e-250:
        raise Unevaluable("the density is too small there")
    ratios, wanted = claimed[1:] / claimed[0], kernels[1:] / kernels[0]
    gaps = np.nan_to_num(np.abs(ratios / wanted - 1), nan=np.inf)
    at, quantity = int(np.argmax(gaps)), "the ratio of the density at two points"
    return ResultCheck("definition", bool(gaps[at] < 1e-6), {}, float(ratios[at]), float(wanted[at]), quantity=quantity)


_JUDGES: dict[type, Callable[..., ResultCheck]] = {
    Sampled: _by_sampling,
    Maximised: _by_rivals,
    Proportional: _by_ratios,
}
