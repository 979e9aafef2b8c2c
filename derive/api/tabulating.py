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
from derive.notation.vocabulary import GREEK
from derive.topics.calculus.observed import left_out

# The others stand for operators or constants, such as E, P and H.
_FREE_LETTERS = frozenset("ABCDGJKLMQRSTUVWXYZ")
_NUMBERED = "kind"
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'|\\text\{[^{}]*\}")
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
    words = (each.strip() for each in _phrases_in(" , ".join(subjects)) if each.strip() not in GREEK)
    if strangers := [each for each in words if re.fullmatch(r"[A-Za-z]{3,}( [a-z]{2,})*", each) and not each.isupper()]:
        raise no_such_column(strangers[0], sheet.header)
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
    subjects = [_with_labels(each, sheet, chosen) for each in subjects]
    return subjects, *_declared(sheet, chosen, columns, weights)


def _letters(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(_VARIABLE.findall(_QUOTED.sub("", " , ".join(texts)))))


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


def _phrases_in(question: str) -> list[str]:
    """Without the values after =."""
    return re.split(r"[|,<>]", re.sub(r"(!?=|≠)[^|,]*", "", question))


def _names_in(question: str) -> list[str]:
    """What may name a column."""
    return [name for phrase in _phrases_in(question) for name in (phrase, *_WORD.findall(phrase))]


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
    doubts_points = sheet.has_decimal_commas or folded(name) in COUNT_NAMES
    numbers = numbers_in(
        _cells(sheet, name), lambda at: f"{sheet.source}row {sheet.rows[at]} of {name!r}", doubts_points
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


def _spelling(cell: Any) -> str:
    return folded(unicodedata.normalize("NFKC", str(cell)))


def _labels(sheet: Sheet, name: str) -> dict[str, str]:
    """The word for each spelling in a column of labels. Those that plain letters cannot tell apart are numbered."""
    cells = [cell for cell in dict.fromkeys(_cells(sheet, name)) if not is_missing(cell) or cell in ("none", "None")]
    labels = {} if any(map(looks_like_a_number, cells)) else {_spelling(cell): _label(cell) for cell in cells}
    if len(set(labels.values())) == len(labels) and all(label[:1].isalpha() for label in labels.values()):
        return labels
    return {spelling: f"{_NUMBERED}{number}" for number, spelling in enumerate(labels, 1)}


def _values(sheet: Sheet, name: str) -> Sequence[Fraction | str | None]:
    labels = _labels(sheet, name)
    words = {cell: labels.get(_spelling(cell)) for cell in set(_cells(sheet, name))} if labels else {}
    return list(map(words.get, _cells(sheet, name))) if labels else _numbers(sheet, name)


def _with_labels(subject: str, sheet: Sheet, chosen: Mapping[str, str]) -> str:
    """What follows = or ≠ is a label, if the variable before it has labels."""

    def named(found: re.Match[str]) -> str:
        labels = _labels(sheet, chosen[found[1]]) if found[1] in chosen else {}
        spelling = _spelling(re.sub(r"^\\(text|mathrm)\{|^[\"']|[\"'}]$", "", found[3]))
        if not labels or (spelling not in labels and found[3] in chosen):
            return found[0]
        if spelling not in labels:
            raise InputError(
                f"no row has the value {spelling!r}; the labels are {', '.join(map(repr, [*labels][:20]))}"
            )
        return rf"{found[1]}{found[2]}\mathrm{{{labels[spelling]}}}"

    value = r"\\(?:text|mathrm)\{[^{}]*\}|\"[^\"]*\"|'[^']*'|[^\W\d]\w*"
    return re.sub(rf"([A-Z])(\s*(?:!?=|≠|\\neq?)\s*)({value})", named, subject)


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
    if any(f"{_NUMBERED}1" in column for column in columns):
        words += " Labels that are not plain words are numbered in the order of their first rows."
    if missing:
        words += Prose(" ") + left_out(sorted(set(missing)))
    return f"({', '.join(chosen)}) ~ {{{entries}}}", words
