"""Observations or counts, from a file or a data frame, as the declaration of a joint table."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

from sympy import Rational, Symbol

from derive.api.asking import listed
from derive.core.errors import InputError
from derive.core.exact import fresh_symbol
from derive.core.limits import JOINT_CELLS
from derive.core.nodes import Phrase
from derive.core.solution import Prose
from derive.documents.cells import is_missing, looks_like_a_number, numbers_in
from derive.documents.counts import COUNT_NAMES, Sheet, read_sheet
from derive.documents.tables import no_such_column, position_of
from derive.topics.calculus.observed import left_out

_WORD = re.compile(r"(?<![\w\\])[^\W\d]\w*")
_VARIABLE = re.compile(r"(?<![A-Za-z\\])[A-Z](?:_\d+)?(?![a-z\[(])")


def tabulated(data: Any, column: Any, subjects: list[str], lines: Sequence[str]) -> tuple[list[str], str, Prose]:
    """The subjects with a letter for each column, the table's declaration, and a sentence about the data."""
    items = (
        [f"{key}={name}" for key, name in column.items()]
        if isinstance(column, Mapping)
        else list(map(str, listed(column)))
    )
    chosen = {key.strip(): name.strip() for key, sign, name in (item.partition("=") for item in items) if sign}
    unnamed, count_name = [item.strip() for item in items if "=" not in item], chosen.pop("count", None)
    definitions = [line for line in lines if re.match(r"\s*[A-Z]\s*=", line)]
    question = " , ".join([*subjects, *definitions])
    letters = [
        v for v in dict.fromkeys(_VARIABLE.findall(question)) if not any(d.lstrip().startswith(v) for d in definitions)
    ]
    sheet = _sheet(data, [*chosen.values(), *unnamed, *subjects, *_WORD.findall(question)], letters)
    chosen |= dict(zip([letter for letter in letters if letter not in chosen], unnamed, strict=False))
    chosen |= {
        letter: letter for letter in letters if letter not in chosen and position_of(letter, sheet.header) is not None
    }
    for name in sorted(map(str, sheet.header), key=len, reverse=True):
        spelled = re.compile(rf"(?<![\w\\]){re.escape(name.strip())}(?!\w)", re.IGNORECASE)
        if name.strip() and name.strip().upper() not in chosen and any(map(spelled.search, subjects)):
            wish = (
                name.strip()[0].upper()
                if name.strip()[0].isascii() and name.strip()[0].upper() in "ABCDGJKLMQRSTUVWXYZ"
                else "X"
            )
            letter = fresh_symbol(
                f"{wish} X Y Z U V W", set(map(Symbol, [*_VARIABLE.findall(spelled.sub("", question)), *chosen]))
            ).name
            chosen[letter], subjects = name.strip(), [spelled.sub(letter, each) for each in subjects]
    counts = [
        name for name in sheet.header if str(name).strip().casefold() in COUNT_NAMES and name not in chosen.values()
    ]
    count_name = count_name or (str(counts[0]) if counts else None)
    left = [
        letter
        for letter in letters
        if letter not in chosen and letter in _VARIABLE.findall(" , ".join([*subjects, *definitions]))
    ]
    spare = [str(name) for name in sheet.header if str(name).strip() and str(name) != count_name]
    if left and not chosen and len(left) == len(spare):
        chosen = dict(zip(sorted(left), spare, strict=True))
    if not chosen:
        raise no_such_column(left[0] if left else subjects[0], sheet.header)
    weights = _weights(sheet, count_name)
    columns = [_values(sheet, name) for name in chosen.values()]
    subjects = [_with_labels(each, columns, chosen) for each in subjects]
    return subjects, *_declared(sheet, chosen, columns, weights)


def _sheet(data: Any, wanted: list[str], letters: list[str]) -> Sheet:
    if isinstance(data, str) and (typed := data.replace(",", " ").split()) and all(map(looks_like_a_number, typed)):
        data = typed
    if isinstance(data, str | PathLike):
        return read_sheet(Path(data), wanted)
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        header = list(data.keys() if isinstance(data, Mapping) else data.columns)
        columns = [list(data[name]) for name in header]
    elif hasattr(data, "__iter__") and not isinstance(data, bytes | set):
        rows = [list(row) if hasattr(row, "__iter__") and not isinstance(row, str) else [row] for row in data]
        if len(set(map(len, rows))) > 1:
            raise InputError("the rows differ in length")
        columns = list(map(list, zip(*rows, strict=True)))
        header = list("XYZ"[: len(columns)]) if set(letters) <= set("XYZ"[: len(columns)]) else sorted(letters)
        if len(header) != len(columns) and columns:
            raise InputError(
                f"each row has {len(columns)} values, and the question has the variables {', '.join(letters)}"
            )
    else:
        raise InputError(f"the data must be rows, a data frame or a file, and not {type(data).__name__}")
    if len(set(map(len, columns))) > 1:
        raise InputError(f"the columns differ in length: {' and '.join(str(len(each)) for each in columns)}")
    if not columns or not columns[0]:
        raise InputError("there are no data")
    return Sheet(header, range(1, len(columns[0]) + 1), columns)


def _cells(sheet: Sheet, name: str) -> Sequence[Any]:
    if (place := position_of(name, sheet.header)) is None:
        raise no_such_column(name, sheet.header)
    return sheet.columns[place]


def _numbers(sheet: Sheet, name: str) -> list[Fraction | None]:
    """Exactly as they were written."""
    numbers = numbers_in(
        _cells(sheet, name), lambda at: f"{sheet.source}row {sheet.rows[at]} of {name!r}", sheet.has_decimal_commas
    )
    if (at := next((at for at, number in enumerate(numbers) if math.isinf(number)), None)) is not None:
        raise InputError(f"{sheet.source}row {sheet.rows[at]} of {name!r} is infinite")
    exact = {number: Fraction(repr(number)) for number in set(numbers) if not math.isnan(number)}
    return list(map(exact.get, numbers))


def _weights(sheet: Sheet, name: str | None) -> Sequence[Fraction | int | None]:
    weights = [1] * len(sheet.rows) if name is None else _numbers(sheet, name)
    if (at := next((at for at, weight in enumerate(weights) if weight and weight < 0), None)) is not None:
        raise InputError(f"{sheet.source}row {sheet.rows[at]} has a negative count")
    return weights


def _decimal(value: Fraction) -> str:
    return str(value) if value.denominator == 1 else repr(float(value))


def _label(cell: Any) -> str:
    """A word in plain letters, so that it is safe in a formula."""
    plain = unicodedata.normalize("NFKD", str(cell).casefold())
    return "".join(c for c in plain if c.isascii() and c.isalnum())


def _values(sheet: Sheet, name: str) -> Sequence[Fraction | str | None]:
    """Numbers, if any cell is one; and else labels, in which letter case does not count."""
    cells = _cells(sheet, name)
    distinct = {cell for cell in cells if not is_missing(cell) or str(cell).strip().casefold() == "none"}
    if any(map(looks_like_a_number, distinct)):
        return _numbers(sheet, name)
    labels = {cell: _label(cell) for cell in distinct}
    spellings: dict[str, str] = {}
    for cell, label in labels.items():
        spelling = " ".join(str(cell).casefold().split())
        if not label[:1].isalpha() or spellings.setdefault(label, spelling) != spelling:
            raise InputError(
                f"{sheet.source}the label {cell!r} of {name!r} cannot be told by its plain letters alone; rename it"
            )
    return list(map(labels.get, cells))


def _with_labels(subject: str, columns: list[Sequence[Any]], chosen: Mapping[str, str]) -> str:
    """What follows = or ≠ is a label, if some cell has it."""
    labels = {value for column in columns for value in column if isinstance(value, str)}

    def named(found: re.Match[str]) -> str:
        label = _label(re.sub(r"\\(text|mathrm)", "", found[2]))
        if labels and label not in labels and found[2] not in chosen and len(label) > 1:
            raise InputError(f"no row has the value {found[2]!r}; the labels are {', '.join(sorted(labels)[:20])}")
        return rf"{found[1]}\mathrm{{{label}}}" if label in labels and found[2] not in chosen else found[0]

    value = r"\\(?:text|mathrm)\{[^{}]*\}|\"[^\"]*\"|'[^']*'|[^\W\d]\w*"
    return re.sub(rf"((?:=|≠|\\neq?)\s*)({value})", named, subject)


def _declared(
    sheet: Sheet, chosen: Mapping[str, str], columns: list[Sequence[Any]], weights: Sequence[Fraction | int | None]
) -> tuple[str, Prose]:
    counts, missing = Counter[tuple[Any, ...]](), []
    for row, weight, *cell in zip(sheet.rows, weights, *columns, strict=True):
        if weight is None or None in cell:
            missing.append(row)
        else:
            counts[tuple(cell)] += weight
    if not (total := sum(counts.values())):
        raise InputError(f"{sheet.source}no complete row has a count above 0")
    if len(counts) > JOINT_CELLS:
        raise InputError(f"a joint table may have at most {JOINT_CELLS:,} cells")

    def written(cell: tuple[Any, ...]) -> str:
        return ", ".join(rf"\mathrm{{{value}}}" if isinstance(value, str) else _decimal(value) for value in cell)

    entries = ", ".join(f"({written(cell)}): {Fraction(counts[cell]) / total}" for cell in sorted(counts))
    names = [
        Prose(
            "{} is the column {}",
            Symbol(key),
            Phrase.of(" ".join(filter(None, map(_label, re.split(r"[\W_]+", name))))),
        )
        for key, name in chosen.items()
        if key != name.upper()
    ]
    words = Prose.listing(names) + ". " if names else Prose("")
    words += Prose("Each probability is a count divided by the total, {}.", Rational(total))
    if missing:
        words += Prose(" ") + left_out(sorted(set(missing)))
    return f"({', '.join(chosen)}) ~ {{{entries}}}", words
