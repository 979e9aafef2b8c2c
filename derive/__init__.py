"""Step-by-step, verified derivations for the probability, statistics and optimisation of machine learning."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from derive.api.verbs import (
    convexity,
    descend,
    grad,
    hessian,
    jacobian,
    minimize,
    stabilize,
    cdf,
    check,
    cross_entropy,
    density,
    entropy,
    evidence,
    fisher,
    kl,
    likelihood,
    map_estimate,
    mean,
    mgf,
    mle,
    mode,
    moment,
    posterior,
    predictive,
    probability,
    quantile,
    score,
    variance,
)
from derive.core.errors import CannotDerive, InputError

if TYPE_CHECKING:
    from derive.api.checking import Report
    from derive.api.derivation import Derivation, Step
    from derive.api.verification import Verification

__all__ = [
    "CannotDerive",
    "Derivation",
    "InputError",
    "Report",
    "Step",
    "Verification",
    "convexity",
    "descend",
    "grad",
    "hessian",
    "jacobian",
    "minimize",
    "stabilize",
    "cdf",
    "check",
    "cross_entropy",
    "density",
    "entropy",
    "evidence",
    "fisher",
    "kl",
    "likelihood",
    "map_estimate",
    "mean",
    "mgf",
    "mle",
    "mode",
    "moment",
    "posterior",
    "predictive",
    "probability",
    "quantile",
    "score",
    "variance",
]

# These need SymPy, which is imported only when the first question is asked.
_LAZY = {"Report": "checking", "Derivation": "derivation", "Step": "derivation", "Verification": "verification"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'derive' has no attribute {name!r}")
    return getattr(import_module(f"derive.api.{_LAZY[name]}"), name)
