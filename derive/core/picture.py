"""The plain records of a picture: numbers and words, with nothing of how they are drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Window = tuple[float, float]
Kind = Literal["curve", "area", "stems", "bars", "dots", "cloud", "bubbles", "path", "star"]
# Each role has one colour and one kind of line in every picture.
Role = Literal["main", "other", "third", "answer", "draws"]
# For laws that are drawn together.
ROLES: tuple[Role, ...] = ("main", "other", "third")


@dataclass(frozen=True)
class Series:
    """Values of y against x. `sizes` are the bubbles' shares of the whole."""

    kind: Kind
    x: Any
    y: Any
    label: str = ""
    role: Role = "main"
    sizes: Any = None
    # Words to write beside each point.
    texts: Sequence[str] = ()

    @classmethod
    def of(cls, kind: Kind, points: Any, label: str = "", role: Role = "main") -> Series:
        """From one point, or from a row of x and a row of y."""
        x, y = np.reshape(points, (2, -1))
        return cls(kind, x, y, label, role)


@dataclass(frozen=True)
class Histogram:
    edges: Any
    heights: Any
    label: str = ""
    role: Role = "draws"


@dataclass(frozen=True)
class Rule:
    """A vertical line at one value, or the band between two."""

    at: tuple[float, ...]
    label: str = ""
    role: Role = "answer"


@dataclass(frozen=True)
class Contours:
    """`heights` has a row for each y. Without a label, each line bears its level."""

    x: Any
    y: Any
    heights: Any
    levels: Any
    label: str = ""
    role: Role = "main"


@dataclass(frozen=True)
class Arrows:
    """Drawn to one common scale."""

    x: Any
    y: Any
    across: Any
    up: Any
    label: str = ""
    role: Role = "answer"


Mark = Series | Histogram | Rule | Contours | Arrows


@dataclass(frozen=True)
class Axis:
    label: str
    # An end that is None fits the marks.
    window: tuple[float, Any] | None = None
    is_log: bool = False
    is_whole: bool = False
    # Words in place of numbers, by position.
    names: Mapping[float, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    title: str = ""
    # Whether a unit is as long on both axes, so that right angles look right.
    is_square: bool = False


@dataclass(frozen=True)
class Picture:
    title: str
    # Empty if it is too long for a heading.
    answer: str
    panels: Sequence[Panel]
    # Sentences under the picture: the values that were chosen, and what was simulated or left out.
    notes: Sequence[str] = ()
