"""The law of a random vector on a panel: by its first two entries, or by the share of each category."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from derive.api.pictures.framing import bulk, ceiling, grid, padded
from derive.api.pictures.pairs import cloud, ellipses, enclosing
from derive.api.pictures.sampled import Shape
from derive.api.pictures.scene import Scene
from derive.core.picture import Axis, Contours, Mark, Panel, Role, Rule, Series
from derive.distributions.vectors import DIRICHLET, GAUSSIAN, VectorFamily
from derive.numeric import simplex, tensors
from derive.numeric.quadrature import Array

_SIDE = 151
_FEW = 2000


@dataclass(frozen=True)
class Drawn:
    """A family, with its parameters as columns and matrices."""

    family: VectorFamily
    parameters: Sequence[Array]
    label: str = ""
    role: Role = "main"

    @property
    def dimension(self) -> int:
        """The last entry of a Dirichlet vector follows from the others."""
        return max(map(len, self.parameters)) - (self.family is DIRICHLET)

    def draws(self, generator: np.random.Generator, size: int) -> Array:
        return np.asarray(self.family.sampler(generator, size, *self.parameters), dtype=float)

    def density(self, *entries: Array) -> Array:
        """The marginal density of its first entries."""
        count, last = len(entries), self.parameters[-1]
        if self.family is GAUSSIAN:
            points = np.stack(entries, -1)[..., None]
            return tensors.gaussian_density(points, self.mean[:count, None], last[:count, :count])[..., 0, 0]
        # Entries of a Dirichlet vector that are added together have the sum of their concentrations.
        points, merged = np.stack([*entries, 1 - sum(entries)], -1), np.append(last[:count], last[count:].sum())
        heights = simplex.density(DIRICHLET, points[..., None], [merged[:, None]])[..., 0, 0]
        return np.where((points > 0).all(-1), heights, np.nan)

    @property
    def mean(self) -> Array:
        return np.broadcast_to(self.parameters[0].ravel(), len(self.parameters[-1]))


def laws_panel(
    scene: Scene,
    laws: Sequence[Drawn],
    names: Sequence[str],
    rows: Array | None,
    what: str,
    star: tuple[Array, str] | None = None,
) -> Panel:
    """`rows` are draws or data, which `what` names. `names` are those of the first two entries."""
    if laws[0].family.discrete:
        return _categories(laws, rows, what)
    samples = [law.draws(scene.generator, _FEW) for law in laws]
    count = min(2, laws[0].dimension)
    if laws[0].dimension > 2:
        scene.note("Only the first two entries are shown.")
    ends = [[bulk(sample[:, entry]) for sample in samples] for entry in range(count)]
    box = [
        padded([*np.ravel(own), *(() if rows is None else bulk(rows[:, entry]))], 0.1) for entry, own in enumerate(ends)
    ]
    marks: list[Mark] = []
    if count == 1:
        return _of_one_entry(laws, names[0], rows, what, star, box[0], ends[0])
    marks += [] if rows is None else [cloud(rows[:, 0], rows[:, 1], what)]
    for law, sample in zip(laws, samples, strict=True):
        if law.family is GAUSSIAN:
            marks += ellipses(law.mean[:2], law.parameters[-1][:2, :2], law.label, law.role)
            scene.note("The contours lie at 1, 2 and 3 standard deviations.")
            continue
        x, y = (grid(padded(bulk(sample[:, entry]), 0.1), count=_SIDE) for entry in range(2))
        heights = law.density(*np.meshgrid(x, y))
        if np.nanmax(heights) < (1 + 1e-9) * np.nanmin(heights):
            scene.note(f"One law has no contours, being flat: {law.label}.")
        else:
            marks.append(
                Contours(x, y, heights, enclosing(law.density(*sample.T[:2]), (0.99, 0.9, 0.5)), law.label, law.role)
            )
            scene.note("The contours enclose about 50%, 90% and 99% of the probability.")
    if laws[0].family is DIRICHLET:
        marks.append(Series("curve", [0, 1, 0, 0], [0, 0, 1, 0], role="draws"))
        box = [padded([0, 1], 0.03)] * 2
    marks += [Series.of("star", star[0][:2], star[1], "answer")] if star else []
    return Panel(Axis(names[0], box[0]), Axis(names[1], box[1]), marks)


def _of_one_entry(
    laws: Sequence[Drawn],
    name: str,
    rows: Array | None,
    what: str,
    star: tuple[Array, str] | None,
    window: tuple[float, float],
    own: Sequence[tuple[float, float]],
) -> Panel:
    x = np.unique([grid(each) for each in (window, *own)])
    curves = [Series("curve", x, law.density(x), law.label, law.role) for law in laws]
    marks: list[Mark] = [*curves, *([Rule((star[0][0],), star[1])] if star else [])]
    top = max(ceiling(law.density(grid(each))) for law, each in zip(laws, own, strict=True))
    if rows is not None and len(rows) > _FEW / 10:
        marks.insert(0, Shape(rows[:, 0]).counted(window, what))
    elif rows is not None:
        marks.append(Series("dots", rows[:, 0], np.full(len(rows), top / 50), what, "draws"))
    return Panel(Axis(name, window), Axis("density", (0, 1.05 * top)), marks)


def _categories(laws: Sequence[Drawn], rows: Array | None, what: str) -> Panel:
    places, marks = np.arange(1.0, laws[0].dimension + 1), list[Mark]()
    if rows is not None:
        marks.append(Series("bars", places, rows.sum(0) / rows.sum(), f"shares of {what}", "draws"))
    for number, law in enumerate(laws):
        shift = 0.16 * (number - (len(laws) - 1) / 2)
        marks.append(Series("stems", places + shift, law.parameters[-1].ravel(), law.label, law.role))
    return Panel(
        Axis("category", (0.4, places[-1] + 0.6), is_whole=True), Axis("probability of the category", (0, None)), marks
    )
