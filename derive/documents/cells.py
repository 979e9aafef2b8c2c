"""The cells of one column to numbers. The column as a whole settles what its commas and points mean."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

from derive.core.errors import InputError

_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none", "-", "–", "—", ".", "?"])
_PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "'": " ", "’": " "})
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
# A number for each decimal mark. The other mark, or a space, may group its thousands.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} ][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    )
    for mark, other in (".,", ",.")
}


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_missing(cell: Any) -> bool:
    return str(cell).strip().casefold() in _MISSING


def _cleaned(cell: str) -> str:
    return cell.strip().translate(_PLAIN_SIGNS)


def looks_like_a_number(cell: Any) -> bool:
    if isinstance(cell, str):
        return any(pattern.fullmatch(_cleaned(cell)) for pattern in _NUMBER.values())
    return isinstance(cell, Number)


def numbers_in(cells: Sequence[Any], place: Callable[[int], str], doubts_points: bool = False) -> list[float]:
    """nan for a missing cell. `place` names a cell; `doubts_points` says that 1.234 may be a thousand and more."""
    texts = {index: _cleaned(cell) for index, cell in enumerate(cells) if isinstance(cell, str)}
    texts = {index: text for index, text in texts.items() if text.casefold() not in _MISSING}
    mark = _decimal_mark(texts, place, doubts_points)
    plain = str.maketrans({mark: ".", ",.".replace(mark, ""): None, " ": None})
    values = []
    for index, cell in enumerate(cells):
        if index in texts:
            value = float(texts[index].translate(plain))
        elif cell is None or isinstance(cell, str) or str(cell).casefold() in _MISSING:
            value = math.nan
        else:
            try:
                value = float(cell)
            except (TypeError, ValueError, OverflowError):
                raise InputError(f"{place(index)} holds {_excerpt(cell)}, which is not a number") from None
        values.append(value)
    return values


def _excerpt(cell: Any) -> str:
    return repr(str(cell)[:40])


def _decimal_mark(texts: dict[int, str], place: Callable[[int], str], doubts_points: bool) -> str:
    misfits = {
        mark: next((index for index, text in texts.items() if not pattern.fullmatch(text)), None)
        for mark, pattern in _NUMBER.items()
    }
    point, comma = misfits.values()
    if point is not None and comma is not None:
        word = next((index for index, text in texts.items() if not looks_like_a_number(text)), None)
        if word is not None:
            raise InputError(f"{place(word)} holds {_excerpt(texts[word])}, which is not a number")
        raise InputError(
            f"{place(comma)} has a decimal point ({texts[comma]}) and {place(point)} a decimal comma ({texts[point]}); "
            "use one of them throughout"
        )
    if point is None and comma is None:
        doubtful = (index for index, text in texts.items() if "," in text or (doubts_points and "." in text))
        if (index := next(doubtful, None)) is not None:
            raise InputError(
                f"{place(index)} holds {texts[index]}, where the mark may be a decimal one or group thousands; "
                "write the column with decimal points and no grouping"
            )
    return "." if point is None else ","
