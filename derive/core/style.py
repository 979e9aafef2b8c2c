"""How much of a derivation is shown, and in whose notation. Nothing heavy is imported here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from derive.core.errors import InputError, Place

Detail = Literal["full", "brief", "answer"]
DETAILS: tuple[Detail, ...] = get_args(Detail)
# In ems: the text width of a plain article.
LINE = 34.5
NARROWEST, WIDEST = 15, 1000
# Each habit of notation, with its spellings.
_HABITS = {
    "expectation": (r"\mathbb{E}", "E"),
    "logarithm": (r"\log", r"\ln"),
    "transpose": (r"^\top", "^T"),
    "index": ("x_i", "x^{(i)}"),
}


class Options(TypedDict, total=False):
    """The keywords that every way of printing takes."""

    detail: Detail
    hint: int | None
    notation: str | Sequence[str] | None


@dataclass(frozen=True)
class Style:
    detail: Detail = "full"
    # The step that the page stops at, giving its reason and not its mathematics.
    hint: int | None = None
    # The spellings that were asked for. Any other habit is the usual one; an index stays as it was typed.
    notation: frozenset[str] = frozenset()

    @classmethod
    def of(cls, detail: Detail = "full", hint: int | None = None, notation: str | Sequence[str] | None = None) -> Style:
        if detail not in DETAILS:
            raise InputError(f"the detail must be {' or '.join(DETAILS)}, and not {detail!r}")
        if hint is not None and (type(hint) is not int or hint < 1):
            raise InputError(f"a hint is a whole number from 1 upwards, and not {hint!r}")
        if hint and detail == "answer":
            raise InputError("a hint holds back the answer, so it cannot go with the answer only")
        listed = notation if isinstance(notation, list | tuple) else [notation or ""]
        return cls(detail, hint, _spellings(" ".join(map(str, listed))))


def checked_width(width: float) -> float:
    if not (isinstance(width, int | float) and NARROWEST <= width <= WIDEST):
        raise InputError(f"the width must be from {NARROWEST} to {WIDEST}, and not {width}")
    return width


def _bare(spelling: str) -> str:
    """A shell eats backslashes, so they and the brackets are optional."""
    return re.sub(r"^\^|[\\{}()]", "", spelling)


def _spellings(text: str) -> frozenset[str]:
    """Of two spellings of one habit, the later wins."""
    known = {_bare(spelling): (habit, spelling) for habit, pair in _HABITS.items() for spelling in pair}
    chosen = []
    for word in re.finditer(r"[^\s,]+", text):
        if _bare(word[0]) not in known:
            choices = ", ".join(" or ".join(pair) for pair in _HABITS.values())
            raise InputError(f"this is not a choice of notation; there are {choices}", Place(text, *word.span()))
        chosen.append(known[_bare(word[0])])
    return frozenset(dict(chosen).values())
