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
from derive.documents.tables import folded, no_such_column, position_of
from derive.topics.calculus.observed import left_out

# The others stand for operators or constants, such as E, P and H.
_FREE_LETTERS = frozenset("ABCDGJKLMQRSTUVWXYZ")
_WORD = re.compile(r"(?<![\w\\])[^\W\d]\w*")
_VARIABLE = re.compile(r"(?<![A-Za-z\\])[A-Z](?:_\d+)?(?![a-z\[(])")


def tabulated(data: Any, column: Any, subjects: list[str], lines: Sequence[str]) -> tuple[list[str], str, Prose]:
    """The subjects with a letter for each column, the table's declaration, and a sentence about the data."""
    pairs = (
        column.items() if isinstance(column, Mapping) else (str(item).rpartition("=")[::2] for item in listed(column))
    )
    options = [(str(key).strip(), str(name).strip()) for key, name in pairs]
    definitions = [line for line in lines if re.match(r"\s*[A-Z]\s*=", line)]
    declared = _letters([line.partition("=")[0] if line in definitions else line for line in lines])
    letters = [letter for letter in _letters([*subjects, *definitions]) if letter not in declared]
    sheet = _sheet(data, [*(name for _, name in options), *_names_in(" , ".join([*subjects, *definitions]))], letters)

    chosen = {key: name for key, name in options if key not in ("", "count")}
    chosen |= dict(
        zip([each for each in letters if each not in chosen], (n for key, n in options if not key), strict=False)
    )
    chosen |= {each: each for each in letters if each not in chosen and position_of(each, sheet.header) is not None}
    subjects = _with_letters(subjects, sheet, chosen, lines)
    lacking = [each for each in _letters([*subjects, *definitions]) if each not in (*chosen, *declared)]
    spare = [
        str(name) for name in sheet.header if folded(name) not in ("", *COUNT_NAMES, folded(dict(options).get("count")))
    ]
    if lacking and not chosen and len(lacking) == len(spare):
        chosen = dict(zip(sorted(lacking), spare, strict=True))
    elif lacking or not chosen:
        raise no_such_column((*lacking, *subjects)[0], sheet.header)

    count_name = dict(options)["count"] if "count" in dict(options) else _counts_in(sheet, chosen)
    weights = _weights(sheet, count_name)
    columns = [_values(sheet, name) for name in chosen.values()]
    subjects = [_with_labels(each, columns, chosen) for each in subjects]
    return subjects, *_declared(sheet, chosen, columns, weights)


def _letters(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(_VARIABLE.findall(" , ".join(texts))))


def _with_letters(subjects: list[str], sheet: Sheet, chosen: dict[str, str], lines: Sequence[str]) -> list[str]:
    """A column that the question calls by its name gets a letter, which is added to `chosen`."""
    for name in sorted(filter(None, (str(cell).strip() for cell in sheet.header)), key=len, reverse=True):
        spelled = re.compile(rf"(?<![\w\\]){re.escape(name)}(?!\w)", re.IGNORECASE)
        if name.upper() not in chosen and any(map(spelled.search, subjects)):
            taken = _letters([*(spelled.sub("", each) for each in subjects), *lines, *chosen])
            wish = name[0].upper() if name[0].upper() in _FREE_LETTERS else "X"
            letter = fresh_symbol(f"{wish} X Y Z U V W", set(map(Symbol, taken))).name
            chosen[letter], subjects = name, [spelled.sub(letter, each) for each in subjects]
    return subjects


def _counts_in(sheet: Sheet, chosen: Mapping[str, str]) -> str:
    """The column that says how often each row occurs. Among other measurements, a count may be just one more."""
    unused = [str(name) for name in sheet.header if folded(name) not in map(folded, chosen.values())]
    counts = [name for name in unused if folded(name) in COUNT_NAMES]
    if counts and any(len(name.strip()) > 1 for name in unused if name != counts[0]):
        raise InputError(
            f"{sheet.source}does {counts[0]!r} say how often each row occurs? "
            f"Give the column count={counts[0]} if it does, and count=1 if each row is one observation"
        )
    return counts[0] if counts else ""


def _names_in(question: str) -> list[str]:
    """What may name a column: each word and each phrase, but not a value after =."""
    phrases = re.split(r"[|,<>]", re.sub(r"(=|≠)[^|,]*", "", question))
    return [*phrases, *(word for phrase in phrases for word in _WORD.findall(phrase))]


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


def _weights(sheet: Sheet, name: str) -> Sequence[Fraction | int | None]:
    weights = [1] * len(sheet.rows) if name in ("", "1") else _numbers(sheet, name)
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
