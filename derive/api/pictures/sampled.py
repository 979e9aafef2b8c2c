"""The panel of one quantity: a histogram of its draws, the density over it, and the marks of a summary."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from derive.api.pictures.framing import bulk, ceiling, grid, padded
from derive.api.pictures.scene import Scene, number
from derive.core.picture import Axis, Histogram, Mark, Panel, Role, Rule, Series, Window
from derive.numeric.quadrature import Array, Unevaluable

Curve = Callable[[Array], Array]
_BINS = 60
# Beyond this many values, stems would run together.
_MOST_STEMS = 70
_WORTH_SAYING = 0.005


@dataclass(frozen=True)
class Shape:
    """A law as a picture needs it. A density that is not known leaves the draws alone."""

    draws: Array
    density: Curve | None = None
    label: str = ""
    is_discrete: bool = False
    # The ends of its pieces; and every value of a table, with the words that stand for any of them.
    breaks: Sequence[float] = ()
    atoms: Sequence[float] = ()
    names: Mapping[float, str] = field(default_factory=dict)
    # Whether the density is a continuous approximation, whatever the draws are.
    is_smooth: bool = False

    @classmethod
    def of(cls, draws: Array) -> Shape:
        """From the draws alone."""
        values = np.unique(draws := np.round(draws, 12) if len(np.unique(draws)) < len(draws) / 20 else draws)
        values = values[np.isfinite(values)]
        if not values.size:
            raise Unevaluable("the draws are not finite numbers")
        is_few = len(values) <= min(_MOST_STEMS, len(draws) / 20)
        is_whole = bool(np.all(values % 1 == 0)) and np.ptp(values) > 0
        is_counted = is_whole and (not is_few or np.ptp(values) < 2 * len(values))
        return cls(draws, is_discrete=bool(is_few or is_whole), atoms=list(values) * (is_few and not is_counted))

    def window(self, marked: Iterable[float] = ()) -> Window:
        if self.atoms:
            return min(self.atoms), max(self.atoms)
        low, high = bulk(self.draws, marked)
        ends = [low, high, *(end for end in self.breaks if low - (high - low) / 2 <= end <= high + (high - low) / 2)]
        return min(ends), max(ends)

    def places(self, window: Window, breaks: Iterable[float] = ()) -> Array:
        """Where to evaluate its density."""
        if self.atoms:
            return np.unique(self.atoms)
        if not self.is_discrete:
            # A narrow peak has many draws, and so gets points of its own.
            crowded = np.sort(self.draws)[:: max(1, len(self.draws) // 100)]
            x = grid(padded(window, 0.04), [*self.breaks, *breaks])
            return np.union1d(x, crowded[(x[0] < crowded) & (crowded < x[-1])])
        return np.unique(np.round(grid((np.ceil(window[0]), np.floor(window[1])))))

    def has_stems(self, window: Window) -> bool:
        return bool(self.atoms) or (self.is_discrete and window[1] - window[0] < _MOST_STEMS)

    def axis(self, label: str, window: Window) -> Axis:
        room = 0.04
        if self.has_stems(window) and len(places := self.places(window)) > 1:
            room = max(room, 0.6 * np.diff(places).min() / np.ptp(window))
        is_whole = self.is_discrete and all(atom % 1 == 0 for atom in self.atoms)
        return Axis(label, padded(window, room), is_whole=is_whole, names=self.names)

    def curve(self, window: Window, role: Role = "main", shift: float = 0.0) -> Series:
        assert self.density is not None
        x = grid(padded(window, 0.6)) if self.is_smooth else self.places(window)
        kind: Literal["stems", "curve"] = "stems" if self.has_stems(window) and not self.is_smooth else "curve"
        return Series(kind, x + shift, self.density(x), self.label, role)

    def counted(
        self, window: Window, label: str, role: Role = "draws", kept: Array | None = None
    ) -> Series | Histogram:
        """As shares of all the draws, those out of sight too, so that the heights are the density's."""
        draws = self.draws if kept is None else self.draws[kept]
        if self.has_stems(window):
            x = self.places(window)
            shares = [np.isclose(draws, at, 1e-11, 1e-12).sum() / len(self.draws) for at in x]
            return Series("bars", x, np.array(shares), label, role)
        edges = self._edges(window)
        return Histogram(edges, np.histogram(draws, edges)[0] / len(self.draws) / np.diff(edges), label, role)

    def _edges(self, window: Window) -> Array:
        # A bin that reached beyond the support would be half empty.
        low, high = max(window[0], np.nanmin(self.draws)), min(window[1], np.nanmax(self.draws))
        low, high = (low, high) if high > low else padded(window)
        count = min(_BINS, int(len(self.draws) ** 0.5))
        values = np.unique(np.round(self.draws[(low <= self.draws) & (self.draws <= high)], 10))
        if len(values) < 2 or not (self.is_discrete or len(values) < len(self.draws) / 20):
            return np.linspace(low, high, count + 1)
        # Draws on a lattice need bins that each hold the same number of its points.
        step = 1.0 if self.is_discrete else np.diff(values).min()
        width = step * np.ceil((high - low) / count / step)
        return np.arange(values[0] - step / 2, high + width, width)


def tallest(mark: Mark) -> float:
    heights = mark.heights if isinstance(mark, Histogram) else mark.y if isinstance(mark, Series) else [0.0]
    return float(np.max(np.nan_to_num(heights, posinf=0.0), initial=0.0))


def histogram(scene: Scene, shape: Shape, name: str, marks: Sequence[Mark] = (), window: Window | None = None) -> Panel:
    """A rule that would lie out of sight, or nowhere, becomes a note."""
    window = window or shape.window(at for mark in marks if isinstance(mark, Rule) for at in mark.at)
    x = shape.axis(name, window)
    assert x.window is not None
    drawn: list[Mark] = [shape.counted(window, f"{len(shape.draws):,} draws")]
    top = 1.08 * tallest(drawn[0])
    if shape.density is not None:
        drawn.append(curve := shape.curve(window))
        top = max(top, 1.08 * tallest(curve)) if shape.is_discrete else ceiling(curve.y, tallest(drawn[0]))
    for mark in marks:
        is_lost = isinstance(mark, Rule) and not (
            np.isfinite(mark.at).all() and max(mark.at) >= x.window[0] and min(mark.at) <= x.window[1]
        )
        if isinstance(mark, Rule) and is_lost:
            scene.note(mark.label + (", which lies outside the picture." if np.isfinite(mark.at).all() else "."))
        else:
            drawn.append(mark)
    if (outside := np.mean(~((x.window[0] <= shape.draws) & (shape.draws <= x.window[1])))) >= _WORTH_SAYING:
        scene.note(f"{outside:.1%} of the draws of {name} lie outside the picture.")
    return Panel(x, Axis("probability" if shape.is_discrete else "density", (0, top)), drawn)


def spread_marks(mean: float, variance: float, label: str, centre_name: str = "mean") -> list[Mark]:
    """`label` states the variance."""
    centre, deviation = Rule((mean,), f"{centre_name} {number(mean)}"), np.sqrt(variance)
    if not np.isfinite(variance):
        return [*[centre] * bool(np.isfinite(mean)), Rule((variance,), label)]
    return [centre, Rule((mean - deviation, mean + deviation), f"± {number(deviation)}, as {label}")]
