"""Running a question about a model: reading it, deriving, and putting in any data."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from derive.api.asking import Inputs, derived, listed
from derive.api.derivation import Derivation
from derive.core.data import Observations
from derive.core.errors import InputError
from derive.core.solution import Solution
from derive.notation.models import Reading, as_many, read_model
from derive.topics.estimation import bayes, estimates, information, likelihood, marginals
from derive.topics.estimation.priors import admit_priors
from derive.topics.estimation.setting import assume_sample, prepared
from derive.topics.work import Work

_FREQUENTIST: dict[str, Callable[..., Solution]] = {
    "likelihood": likelihood.likelihood,
    "score": likelihood.score,
    "mle": estimates.mle,
    "fisher": information.fisher,
}
_BAYESIAN: dict[str, Callable[..., Solution]] = {
    "posterior": bayes.posterior,
    "map_estimate": estimates.map_estimate,
    "evidence": marginals.evidence,
    "predictive": marginals.predictive,
}
# A transpose, or a declared shape.
_HAS_VECTORS = re.compile(r"\^\{?(T\b|\\top|\\intercal|\\mathsf)|ᵀ|(R\}?|ℝ)\^[^+]|\\langle|~.*\bI\b|\\sim.*\bI\b")


def estimate(
    verb: str, subject: Any, wrt: Any, given: Any, data: Any, column: Any, deadline: float, **flags: bool
) -> Derivation:
    inputs, is_bayesian = Inputs(), verb in _BAYESIAN
    text = ", ".join(map(inputs.text, listed(subject)))
    names, lines = [inputs.text(name) for name in listed(wrt)], inputs.declarations(given)
    if data is None and column is not None:
        raise InputError("a column is named, but there are no data")
    if _HAS_VECTORS.search(" ".join([text, *lines])):
        from derive.api.regressing import regress

        return regress(verb, text, names, lines, data, column, deadline, inputs.symbols)
    works: list[Work] = []
    reading = derived(lambda: read_model(text, names, lines, is_bayesian), works, deadline)
    if is_bayesian and not reading.named:
        reading.named = list(reading.priors)
    observations = _observations(reading, data, column)

    def solve() -> Solution:
        setting = prepared(reading, is_bayesian, verb != "likelihood")
        works.append(setting.work)
        if is_bayesian:
            admit_priors(setting, reading.priors)
        assume_sample(setting)
        if observations is None:
            return (_FREQUENTIST | _BAYESIAN)[verb](setting, **flags)
        from derive.codegen.estimator import measured
        from derive.topics.estimation.degenerate import require_possible
        from derive.topics.estimation.fitting import fitted

        require_possible(setting, observations)
        solution = (_FREQUENTIST | _BAYESIAN)[verb](setting, **flags)
        return fitted(setting, solution, observations, partial(measured, solution, setting.sample, observations))

    return Derivation(verb, derived(solve, works, deadline), inputs.symbols)


def _observations(reading: Reading, data: Any, column: Any) -> Observations | None:
    """Reading a file is not part of the deadline."""
    if data is None and not reading.observed:
        return None
    if data is not None and reading.observed:
        raise InputError("the data are given twice: as data, and among the declarations")
    from derive.api.observations import observations_of

    sample = reading.sample
    found = observations_of(reading.observed if data is None else data, column, sample)
    if sample.is_single and found.count > 1:
        reading.sample = sample = as_many(sample, reading.scope)
        found = replace(found, columns={sample.datum: next(iter(found.columns.values()))})
    if sample.size.is_Integer and sample.size != found.count:
        raise InputError(f"the model has {sample.size} observations, and the data have {found.count}")
    return found
