"""Which picture a derivation has."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from derive.api.derivation import Derivation
from derive.api.pictures import bayes, functions, laws, likelihoods, several, vectors
from derive.api.pictures.scene import NoPicture, Scene
from derive.api.several import Joined
from derive.api.vectors import OfVectors
from derive.core.errors import CannotDerive, InputError
from derive.core.limits import OutOfTime, within
from derive.core.picture import Panel, Picture
from derive.core.solution import ESTIMATION
from derive.numeric.quadrature import Unevaluable
from derive.numeric.simulation import NoLaw

_SECONDS = 60.0
_PICTURED = (
    "There are pictures of a declared law and its summaries, of two laws or two variables, of a sample mean, of a "
    "likelihood, estimate or posterior, and of a function with its gradient, convexity, minimum or descent"
)


def picture_of(derivation: Derivation, seed: int = 0, values: Mapping[str, Any] | None = None) -> Picture:
    if not isinstance(derivation, Derivation):
        raise InputError(f"expected what a verb returns, and not {type(derivation).__name__}")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError("the seed must be a whole number, 0 or more")
    scene = Scene(derivation, int(seed), dict(values or {}))
    try:
        with np.errstate(all="ignore"):
            panels = within(_SECONDS, lambda: _painter(derivation)(scene))
    except (NoPicture, NoLaw) as reason:
        raise CannotDerive(f"no picture: {reason}. {_PICTURED}") from None
    except Unevaluable as reason:
        raise CannotDerive(f"no picture at these values: {reason}") from None
    except OutOfTime:
        raise CannotDerive(f"no picture within {_SECONDS:g} s") from None
    return scene.finished(panels)


def _painter(derivation: Derivation) -> Callable[[Scene], list[Panel]]:
    solution = derivation.solution
    if derivation.verb in ("prove", "stabilize"):
        raise NoPicture(f"{derivation.verb} has nothing to draw")
    if isinstance(derivation, OfVectors):
        return vectors.panels
    if solution.calculation is not None:
        return functions.panels
    if isinstance(derivation, Joined):
        return several.panels
    if solution.target.kind not in ESTIMATION:
        return laws.panels
    return bayes.panels if len(solution.target.priors) == len(solution.target.unknowns) == 1 else likelihoods.panels
