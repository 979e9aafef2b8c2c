"""Sample means approaching the normal law."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sympy import Symbol

from derive.api.pictures.chance import Chance
from derive.api.pictures.sampled import Shape, histogram
from derive.api.pictures.scene import DRAWS, Scene, number
from derive.core.data import accented
from derive.core.model import stem_of
from derive.core.nodes import Expectation, Variance
from derive.core.picture import Mark, Panel
from derive.numeric import tensors
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.sampling import draw_sample
from derive.numeric.simulation import plainly

_SIZES, _SIZES_BESIDE_FEW = (1, 3, 10), (1, 5, 30)


def approaching_normal(scene: Scene, chance: Chance, draws: Array, name: str, marks: Sequence[Mark]) -> list[Panel]:
    """The means of growing samples, and then the question's own. Empty unless it is a straight function of one."""
    simulation, model = chance.simulation, chance.model
    stems, n = set(map(stem_of, simulation.drawn)), len(simulation.drawn)
    is_plain = simulation.drawn.keys() == set(simulation.roots) and not (simulation.pins or simulation.events)
    if len(stems) != 1 or not is_plain or not np.ptp(draws):
        return []
    evaluator, member = simulation.evaluator(), Symbol(f"{min(stems)}_1")
    means, law = sum(simulation.drawn.values()) / n, model.law_of(member.name)
    slope, shift = np.polyfit(means, draws, 1)
    is_whole_sample = min(stems) in model.lengths and n == evaluator.value(model.lengths[min(stems)])
    is_alike = law is not None and law == model.law_of(f"{min(stems)}_2")
    if (
        law is None
        or not (is_alike and is_whole_sample)
        or np.abs(slope * means + shift - draws).max() > 1e-7 * np.ptp(draws)
    ):
        return []
    try:
        mean, variance = (float(evaluator.value(moment(member))) for moment in (Expectation, Variance))
    except Unevaluable:
        mean = variance = np.nan
    if not np.isfinite(variance):
        scene.note("One draw has no finite variance, so the central limit theorem does not apply.")
    panels, bar = [], scene.show(accented(Symbol(min(stems)), "bar"))
    for size in _SIZES if n > _SIZES[-1] else _SIZES_BESIDE_FEW:
        sample = draw_sample(plainly(law, evaluator), evaluator, scene.generator, size * DRAWS).reshape(size, DRAWS)
        panels.append(_beside_normal(scene, sample.mean(0), mean, variance / size, bar, (), size))
    return [*panels, _beside_normal(scene, draws, slope * mean + shift, slope**2 * variance / n, name, marks, n)]


def _beside_normal(
    scene: Scene, draws: Array, mean: float, variance: float, name: str, marks: Sequence[Mark], size: int
) -> Panel:
    shape, title = Shape.of(draws), f"n = {size}" + ", as in the question" * bool(marks)
    if not 0 < variance < np.inf:
        return replace(histogram(scene, shape, name, marks), title=title)
    # Where the means lie on a lattice, the normal's mass at each point is its density times their spacing.
    step = np.diff(np.unique(shape.draws)).min() if shape.is_discrete else 1.0

    def normal(x: Array) -> Array:
        spread = tensors.lift(variance)
        return step * tensors.gaussian_density(x[:, None, None], tensors.lift(mean), spread).ravel()

    label = f"Normal({number(round(mean, 10))}, {number(variance)})"
    panel = histogram(scene, replace(shape, density=normal, label=label, is_smooth=True), name, marks)
    return replace(panel, title=title)
