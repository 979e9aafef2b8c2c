"""The two ways in which a question can end without an answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

_CONTEXT = 40


@dataclass(frozen=True)
class Place:
    """A stretch of the user's text."""

    text: str
    start: int
    end: int

    @classmethod
    def whole(cls, text: str) -> Place:
        return cls(text, 0, len(text))

    @property
    def excerpt(self) -> str:
        return self.text[self.start : self.end]

    def underlined(self) -> str:
        end = min(self.end, self.start + 2 * _CONTEXT)
        first = max(0, self.start - _CONTEXT)
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : end + _CONTEXT])
        return f"  {shown}\n  {' ' * (self.start - first)}{'^' * max(1, end - self.start)}"


class InputError(ValueError):
    """The input is wrong or ambiguous. `place` says where, when there is text to point at."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.message}\n{self.place.underlined()}" if self.place else self.message


class CannotDerive(Exception):
    """A fair question that is beyond the rules. `steps` holds the work done so far."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.steps: tuple[Any, ...] = ()


class NeedsSeveral(CannotDerive):
    """The question turns out to be about more than one law."""
