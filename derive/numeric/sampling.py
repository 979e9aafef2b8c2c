"""Drawing from a law without using anything derived about it."""

from __future__ import annotations

import numpy as np

from derive.core.law import Law
from derive.numeric.arrays import plain
from derive.numeric.evaluator import Evaluator
from derive.numeric.quadrature import Array, Unevaluable, segments

_FINE_STEPS = 512
_MOST_VALUES = 2**17
_NEGLECTED_MASS = 1e-6


@np.errstate(all="ignore")
def draw_sample(law: Law, evaluator: Evaluator, generator: np.random.Generator, size: int) -> Array:
    """By NumPy's own sampler for a family, and by a numeric inverse cdf for a typed density."""
    if law.origin is not None:
        parameters = (float(evaluator.value(argument)) for argument in law.origin.sampler_arguments)
        try:
            return np.asarray(law.origin.sampler(generator, size, *parameters), dtype=float)
        except (ValueError, OverflowError):
            raise Unevaluable("NumPy cannot sample at these parameters") from None
    values, masses = _atoms(law, evaluator)
    if abs(masses.sum() - 1) > _NEGLECTED_MASS:
        raise Unevaluable("the tail is too heavy to tabulate")
    if law.discrete:
        return generator.choice(values, size, p=masses.clip(0) / masses.clip(0).sum())
    return np.asarray(np.interp(generator.random(size), np.cumsum(masses) - masses / 2, values))


def _atoms(law: Law, evaluator: Evaluator) -> tuple[Array, Array]:
    """Points in increasing order, and the mass that each stands for."""
    arrays = evaluator.arrays(law.variable)
    values, masses = [], []
    for piece in law.pieces:
        density = arrays.compile(piece.density)
        low, high = float(evaluator.value(piece.span.low)), float(evaluator.value(piece.span.high))
        if law.discrete:
            start = low if np.isfinite(low) else min(high - _MOST_VALUES, -_MOST_VALUES / 2)
            values.append(start + np.arange(min(round(min(high - start, _MOST_VALUES)), _MOST_VALUES) + 1))
            masses.append(np.broadcast_to(plain(density(0.0, values[-1])), values[-1].shape))
            continue
        for segment in segments(density, low, high, arrays.breaks(piece.density, low, high)):
            x, _, logs, log_weights = segment.sample(density, _FINE_STEPS)
            values.append(x)
            masses.append(np.exp(logs + log_weights))
    order = np.argsort(np.concatenate(values), kind="stable")
    return np.concatenate(values)[order], np.nan_to_num(np.concatenate(masses)[order], posinf=0.0)
