"""The mean and variance of a statistic of an iid sample that is too large for a joint grid.

It works where the statistic is a sum of one term for each observation, as X̄ is. That is tested, not assumed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from sympy import Basic, Symbol

from derive.core.forms import SumOver
from derive.core.model import member, stem_of
from derive.core.nodes import Sum
from derive.numeric import tensors
from derive.numeric.dependence import are_independent
from derive.numeric.outcomes import Outcomes
from derive.numeric.quadrature import Array, Unevaluable

if TYPE_CHECKING:
    from derive.numeric.chance import ChanceEvaluator

_SMALL, _LARGEST = 6, 1000
_PROBES = 3


def additive_moments(evaluator: ChanceEvaluator, statistic: Basic) -> tuple[float, float] | None:
    """(mean, variance), or None if the statistic is not of one large sample."""
    model = evaluator.model
    stem = stem_of(min(model.network, default=""))
    is_iid = (stem in model.identical or f"{stem}_*" in model.laws) and are_independent(model, f"{stem}_1", f"{stem}_2")
    if not is_iid or {stem_of(key) for key in model.network} != {stem} or stem not in model.lengths:
        return None
    if not any(node.is_Symbol and node.name == stem for node in model.unfolded(statistic)) or evaluator.trace.axes:
        return None
    count = evaluator.whole_number(model.lengths[stem])
    if not _SMALL < count <= _LARGEST or not any(isinstance(node, Sum | SumOver) for node in model.unfolded(statistic)):
        return None
    nodes, weights = _one_observation(evaluator, member(stem, (1,)))
    # All at the first node; then each observation moved alone to each node; then all moved at once.
    alone = np.kron(np.eye(count, dtype=int), np.arange(len(nodes))[:, None])
    probes = np.random.default_rng(0).integers(len(nodes), size=(_PROBES, count))
    design = np.vstack([alone, probes])
    with evaluator.axis(len(design)) as axis:
        sample = {Symbol(member(stem, (i + 1,))): tensors.spread(nodes[design[:, i]], axis) for i in range(count)}
        values = tensors.gathered(evaluator.bound(sample).value(statistic), axis, len(design))
    if values.size != len(design):
        return None
    effects = values.ravel()[:-_PROBES].reshape(count, -1) - values.flat[0]
    predicted = values.flat[0] + effects[np.arange(count), probes].sum(1)
    if not np.allclose(predicted, values.ravel()[-_PROBES:], rtol=1e-9, atol=1e-12):
        raise Unevaluable("the sample is too large to go through; declare it with a symbolic size")
    means = effects @ weights
    return values.flat[0] + means.sum(), ((effects - means[:, None]) ** 2 @ weights).sum()


def _one_observation(evaluator: ChanceEvaluator, name: str) -> tuple[Array, Array]:
    with Outcomes.of(evaluator) as outcomes:
        nodes = tensors.lift(outcomes.value(name))
        if len(outcomes.axes) != 1 or not tensors.is_scalar(nodes) or nodes.size > 20:
            raise Unevaluable("the sample is too large to go through; declare it with a symbolic size")
        return nodes.ravel(), outcomes.weight.ravel()
