"""Data files: finding the table in a CSV, TSV or xlsx file, and the numbers in its columns."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from derive.core.errors import InputError
from derive.core.limits import DATA_BYTES
from derive.documents.cells import is_blank, looks_like_a_number
from derive.documents.files import decode, read_bytes

Line = tuple[int, Sequence[Any]]
Reading = Callable[[], Iterator[Line]]
_DELIMITERS = "\t;,|"
# How many lines are looked at to find the separator and the header.
OPENING_LINES = 100
_FENCE = re.compile(r"^```\w*(?=\r?$)", re.MULTILINE)
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\s*:?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    names: list[str]
    # The number of each row in the file, and the cells of each column that was asked for.
    rows: list[int]
    columns: list[list[Any]]
    # Whether some number elsewhere in the table has a decimal comma.
    has_decimal_commas: bool = False


def folded(name: Any) -> str:
    return " ".join(str(name).split()).casefold()


def position_of(name: str, header: Sequence[Any]) -> int | None:
    """Letter case and spaces count only where they tell two columns apart."""
    exact = [index for index, cell in enumerate(header) if str(cell).strip() == name]
    found = exact or [index for index, cell in enumerate(header) if folded(cell) == folded(name)]
    if len(found) > 1:
        raise InputError(f"there are {len(found)} columns named {name!r}; rename all but one")
    return found[0] if found else None


def no_such_column(name: str, header: Sequence[Any]) -> InputError:
    names = [str(cell).strip() for cell in header if not is_blank(cell)]
    nearest = get_close_matches(name, names, n=1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else f"it has {', '.join(map(repr, names[:20])) or 'no header'}"
    return InputError(f"the table has no column {name!r}; {advice}")


def read_table(path: Path, names: Sequence[str], may_guess: bool) -> Table:
    """The named columns. With `may_guess`, a table that lacks the one name gives its only column of numbers."""
    with readings_of(path) as sheets:
        problems = []
        for readings in sheets:
            try:
                return _table(max(readings, key=lambda read: _fit(read(), names))(), names, may_guess)
            except _NoColumn as problem:
                problems.append(problem.args[0])
        raise problems[0] if problems else InputError("it has no sheet")


@contextmanager
def readings_of(path: Path) -> Iterator[Iterator[list[Reading]]]:
    """For each sheet, the ways to split it into cells. An error inside is given the file's name."""
    content = read_bytes(path, DATA_BYTES)
    try:
        yield _sheets(content) if zipfile.is_zipfile(io.BytesIO(content)) else iter([_splits(content, path)])
    except (csv.Error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from None
    except InputError as error:
        raise InputError(error.message if str(path) in error.message else f"{path}: {error.message}") from None


class _NoColumn(Exception):
    """Another sheet may have it."""


def _sheets(content: bytes) -> Iterator[list[Reading]]:
    from openpyxl import load_workbook

    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > 5 * DATA_BYTES:
        raise InputError(f"it unpacks to more than {5 * DATA_BYTES // 10**6} MB")
    try:
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            yield [list(enumerate(sheet.iter_rows(values_only=True), 1)).__iter__]
    except (KeyError, OSError, SyntaxError, ValueError):
        raise InputError("it is not an xlsx workbook; save it as xlsx or CSV") from None


def _splits(content: bytes, path: Path) -> list[Reading]:
    text = _FENCE.sub("", decode(content, str(path)))

    def split(delimiter: str) -> Iterator[Line]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        return ((reader.line_num, cells) for cells in reader)

    return [partial(split, delimiter) for delimiter in _DELIMITERS]


def _fit(reading: Iterator[Line], names: Sequence[str]) -> tuple[bool, int, int]:
    """A separator fits if the header has the names, and the rows under it are no wider and hold numbers."""
    lines = list(islice(reading, OPENING_LINES))
    at = _header_index(lines, names)
    header, body = ([] if at is None else lines[at][1]), [c for _, c in lines[0 if at is None else at + 1 :] if c]
    has_names = all(any(folded(cell) == folded(name) for cell in header) for name in names)
    numbers = sum(
        any(map(looks_like_a_number, cells)) and (at is None or width_of(cells) <= len(header)) for cells in body
    )
    return has_names, numbers, max(map(len, body), default=0) * (at is None)


def width_of(cells: Sequence[Any]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if not is_blank(cell)), default=0)


def _header_index(lines: Sequence[Line], names: Sequence[str]) -> int | None:
    """The last row with the names before the numbers begin; or else the last row of words there."""
    filled = [(index, cells) for index, (_, cells) in enumerate(lines) if width_of(cells)]
    named = [index for index, cells in filled if all(folded(name) in map(folded, cells) for name in names)]
    start = len(lines)
    for (index, cells), (_, after) in zip(filled, [*filled[1:], *filled[-1:]], strict=True):
        is_below = not named or index > named[0]
        if is_below and any(
            looks_like_a_number(a) and (looks_like_a_number(b) or is_blank(b) or index > 0)
            for a, b in zip(cells, after, strict=False)
        ):
            start = index
            break
    above = [index for index in named or [index for index, _ in filled] if index < start]
    return (
        above[-1]
        if above and (named or start < len(lines))
        else (filled[0][0] if filled and start == len(lines) else None)
    )


def _table(lines: Iterator[Line], names: Sequence[str], may_guess: bool) -> Table:
    opening = list(islice(lines, OPENING_LINES))
    at = _header_index(opening, names)
    header, body = ([], opening) if at is None else (opening[at][1], opening[at + 1 :])
    if not any(width_of(cells) for _, cells in opening):
        raise _NoColumn(InputError("it is empty, so there are no data"))
    places = [position_of(name, header) for name in names]
    if None in places:
        places = [_only_numbers(header, body, names[places.index(None)], may_guess and len(names) == 1)]
    width = max(len(header), 1) if at is not None else max(len(cells) for _, cells in body)
    rows, columns, last = [], [[] for _ in places], ()  # type: list[int], list[list[Any]], Sequence[Any]
    for source in (body, lines):
        for number, cells in source:
            if len(cells) > width and width_of(cells) > width:
                raise InputError(
                    f"row {number} has more cells than the header; is a comma both separator and decimal mark?"
                )
            if not all(map(is_blank, cells)):
                if list(cells) != list(header):
                    last = cells
                    rows.append(number)
                    for column, place in zip(columns, places, strict=True):
                        column.append(cells[place] if place is not None and place < len(cells) else None)
            elif width == 1 and (rows or header):  # in a lone column, an empty row is an empty cell
                rows.append(number)
                columns[0].append(None)
    while width == 1 and rows and is_blank(columns[0][-1]):
        rows.pop(), columns[0].pop()
    if summary := next((cell for cell in last if isinstance(cell, str) and SUMMARY.fullmatch(cell.strip())), None):
        raise InputError(f"row {rows[-1]} is marked {summary.strip()!r}, so it is no observation; delete it")
    has_commas = any(re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})", str(cell).strip()) for _, cells in body for cell in cells)
    shown = [str(header[place]).strip() if place is not None and place < len(header) else "" for place in places]
    return Table(shown, rows, columns, has_commas)


def _only_numbers(header: Sequence[Any], body: Sequence[Line], name: str, may_guess: bool) -> int:
    if not may_guess:
        raise _NoColumn(no_such_column(name, header))
    numeric = sorted({index for _, cells in body for index, cell in enumerate(cells) if looks_like_a_number(cell)})
    if len(numeric) == 1 or (not numeric and width_of(header) <= 1):
        return numeric[0] if numeric else 0
    if not header:
        raise _NoColumn(
            InputError(f"it has {len(numeric)} columns of numbers and no header; add one, and name the column")
        )
    choices = ", ".join(
        repr(str(header[index]).strip()) for index in numeric or range(len(header)) if index < len(header)
    )
    raise _NoColumn(InputError(f"say which column holds the data: {choices}"))
