"""The sample that a picture of an estimate is about: the user's own, or one simulated from the model."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sympy import Symbol, sqrt

from derive.api.pictures.framing import likely
from derive.api.pictures.scene import Scene, listed, number
from derive.core.errors import InputError
from derive.core.exact import substitute
from derive.core.logic import Compare, IsInteger
from derive.core.nodes import Binder, contains
from derive.numeric.evaluator import Evaluator
from derive.numeric.quadrature import Unevaluable
from derive.numeric.samples import SampleEvaluator, on_data, simulated
from derive.numeric.sampling import draw_sample

# With a prior, a small sample leaves it something to do.
_SIZE, _SIZE_WITH_PRIOR = 30, 10
_LARGEST_SAMPLE = 10_000


def observed(scene: Scene) -> SampleEvaluator:
    """Every parameter with a value, and the data. The unknowns have their true values if the data are simulated."""
    solution, sample = scene.solution, scene.solution.sample
    assert sample is not None
    priors, size = solution.target.priors, sample.size
    unknowns = {*solution.target.unknowns, *(prior.variable for prior in priors)}
    known = {*solution.parameters, *sample.law.parameters} - {*solution.values, *solution.definitions}
    known -= {Symbol(unknown.name.removesuffix("^2")) for unknown in unknowns}
    known -= {*sample.columns, *unknowns, scene.variable, *size.free_symbols}
    domain = [*solution.domain, *(prior.support(prior.variable) for prior in priors)]
    domain = [each for each in domain if not contains(each, Binder)]

    def compiled(arguments: dict[Symbol, Any]) -> Any:
        found = scene.result(Evaluator(point).arguments | arguments)
        # A mode that needs a search is one number, where an estimator gives a dict.
        return found if isinstance(found, dict) else defaultdict(lambda: found)

    if solution.data is not None:
        point = scene.choose(known, domain)
        return on_data(solution, point, solution.data.columns, compiled)
    sizes = dict.fromkeys(size.free_symbols, _SIZE_WITH_PRIOR if priors else _SIZE)
    domain += [each for n in sizes for each in (IsInteger(n), Compare(1, "<=", n, "<=", _LARGEST_SAMPLE))]
    symbols = {*known, *sizes, *unknowns}
    point = scene.choose(symbols, domain, sizes)
    if plausible := _likely(scene, point):
        point = scene.choose(symbols, domain, {s: point[s] for s in symbols} | plausible)
    # A score by σ² is written in σ, which must not be drawn afresh.
    roots = {Symbol(name.name[:-2]): sqrt(point[name]) for name in unknowns if name.name.endswith("^2")}
    definitions = {name: formula for name, formula in solution.definitions.items() if name not in point}
    fixed = replace(
        solution,
        values={**solution.values, **point, **roots},
        definitions=definitions,
        sample=replace(sample, size=substitute(size, point)),
    )
    world = next(simulated(fixed, scene.seed, compiled=compiled), None)
    if world is None:
        raise InputError("no sample that was simulated at these values has an answer; try others")
    truths = listed([scene.show(each) for each in solution.target.unknowns or sorted(unknowns, key=str)])
    own = f": {scene.show(sample.datum)} = {number(world.arguments[sample.datum])}" * sample.is_single
    scene.note(f"The data are simulated from the model{f', at that true {truths}' * bool(truths)}{own}.")
    return world


def _likely(scene: Scene, point: dict[Symbol, Any]) -> dict[Symbol, float]:
    """True values that the priors find plausible, and yet are off their centres."""
    found = {}
    for prior in (prior for prior in scene.solution.target.priors if not prior.is_kernel):
        with suppress(Unevaluable):
            found[prior.variable] = likely(draw_sample(prior, Evaluator(point), np.random.default_rng(0), 1001), 0.8)
    return found
