"""What a document is read into."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

# How each relation is written inside a formula.
SPELLED = {sign: sign for sign in ("=", "<", ">", "~", "in")} | {
    "<=": "≤",
    ">=": "≥",
    "!=": "≠",
    "approx": "≈",
    "propto": "∝",
    "perp": "⊥",
    "gets": "←",
    "=>": "⇒",
    "<=>": "⇔",
}

IMPLIED = "then"


class Position(NamedTuple):
    file: str
    line: int
    # In a notebook, the cell's number, from 1.
    cell: int = 0


class Link(NamedTuple):
    """A relation sign. Its mark is "!" (imposed), ":" (a definition), "cites" (it names a reason) or nothing."""

    sign: str
    position: Position
    mark: str = ""


@dataclass
class Statement:
    """A chain of sides with a link between each two."""

    sides: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    # "=>" or "<=>" if it is said to follow from the statement before, and IMPLIED if only the layout says so.
    follows: str = ""
    # What is written beside it, as in "for x > 0" or "where n = 3".
    provisos: list[Statement] = field(default_factory=list)
    # The words after a side, such as "bits", by the side's index.
    units: dict[int, str] = field(default_factory=dict)
    # The words that lead up to it.
    lead: str = ""
    is_inline: bool = False
    opens_display: bool = False
    is_boxed: bool = False

    @property
    def text(self) -> str:
        signs = (SPELLED[link.sign] for link in self.links)
        return self.sides[0] + "".join(f" {sign} {side}" for sign, side in zip(signs, self.sides[1:], strict=True))


class Given(NamedTuple):
    text: str
    position: Position


class Heading(NamedTuple):
    """It ends every part of its own level or deeper. An item of a list has no level."""

    level: int | None


class Boundary(NamedTuple):
    """Where a block that `fill` wrote begins or ends."""

    opens: bool


class Problem(NamedTuple):
    """Something in the document that could not be followed."""

    message: str
    position: Position


Passage: TypeAlias = Statement | Given | Heading | Boundary | Problem
