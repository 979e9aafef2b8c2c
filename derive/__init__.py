"""Step-by-step, verified derivations for the probability, statistics and optimisation of machine learning."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from derive.api.verbs import (
    bias,
    cdf,
    check,
    convexity,
    correlation,
    covariance,
    cross_entropy,
    density,
    descend,
    entropy,
    evidence,
    fisher,
    grad,
    hessian,
    independent,
    jacobian,
    kl,
    likelihood,
    map_estimate,
    mean,
    mgf,
    minimize,
    mle,
    mode,
    moment,
    mutual_information,
    posterior,
    predictive,
    probability,
    prove,
    quantile,
    score,
    stabilize,
    variance,
)
from derive.core.errors import CannotDerive, InputError

if TYPE_CHECKING:
    from derive.api.checking import Report
    from derive.api.derivation import Derivation, Step
    from derive.api.filling import Filling, fill
    from derive.api.verification import Verification

__all__ = [
    "CannotDerive",
    "Derivation",
    "Filling",
    "InputError",
    "Report",
    "Step",
    "Verification",
    "bias",
    "cdf",
    "check",
    "convexity",
    "correlation",
    "covariance",
    "cross_entropy",
    "density",
    "descend",
    "entropy",
    "evidence",
    "fill",
    "fisher",
    "grad",
    "hessian",
    "independent",
    "jacobian",
    "kl",
    "likelihood",
    "map_estimate",
    "mean",
    "mgf",
    "minimize",
    "mle",
    "mode",
    "moment",
    "mutual_information",
    "posterior",
    "predictive",
    "probability",
    "prove",
    "quantile",
    "score",
    "stabilize",
    "variance",
]

# These are slow to import, and so wait until they are used.
_LAZY = {
    "Report": "checking",
    "Derivation": "derivation",
    "Step": "derivation",
    "Verification": "verification",
    "Filling": "filling",
    "fill": "filling",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'derive' has no attribute {name!r}")
    return getattr(import_module(f"derive.api.{_LAZY[name]}"), name)
