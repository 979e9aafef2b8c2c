"""A file of observations or of counts, with all its columns. A two-way table becomes one row for each cell."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from derive.core.errors import InputError
from derive.documents.cells import is_blank, looks_like_a_number, numbers_in
from derive.documents.tables import OPENING_LINES, SUMMARY, Line, folded, read_table, readings_of, width_of

COUNT_NAMES = ("count", "counts", "frequency", "freq")
_CORNER = re.compile(r"\s*([^\W\d][\w ]*?)\s*[\\/]\s*([^\W\d][\w ]*?)\s*")


@dataclass(frozen=True)
class Sheet:
    header: Sequence[Any]
    rows: Sequence[int]
    columns: Sequence[Sequence[Any]]
    has_decimal_commas: bool = False
    # What opens a message about it.
    source: str = ""


def read_sheet(path: Path, wanted: Sequence[str]) -> Sheet:
    """The header is the first row that has one of the `wanted` names; or else the widest row of words."""
    keys = set(map(folded, wanted))

    def fit(cells: Sequence[Any]) -> tuple[int, bool, int]:
        corner = _corner(cells)
        names = set(map(folded, corner or cells))
        return len(keys & names), bool(corner) or not any(map(looks_like_a_number, cells)), width_of(cells)

    with readings_of(path) as sheets:
        rows = ((read, line) for readings in sheets for read in readings for line in islice(read(), OPENING_LINES))
        found = max(
            (row for row in rows if width_of(row[1][1])),
            key=lambda row: _ranked(*fit(row[1][1])),
            default=None,
        )
        if found is None:
            raise InputError("it is empty, so there are no data")
        read, (number, header) = found
        # A column may be called km/h.
        if (corner := _corner(header)) and ("\\" in header[0] or keys & set(map(folded, corner))):
            lines = [line for line in read() if line[0] > number and width_of(line[1])]
            return _unfolded(corner, header[1 : width_of(header)], lines, f"{path}: ")
        if is_blank(header[0]) and not fit(header)[0] and width_of(header) > 2:
            raise InputError(r"if this is a two-way table, name both variables in its corner, as in X\Y")
        if not any(fit(header)[:2]):
            raise InputError("it has no header; add one that names the columns")
    every = [folded(cell) for cell in header]
    names = [
        str(cell).strip()
        for cell in header
        if not is_blank(cell) and (every.count(folded(cell)) == 1 or folded(cell) in keys)
    ]
    table = read_table(path, list(dict.fromkeys(names)), may_guess=False)
    return Sheet(table.names, table.rows, table.columns, table.has_decimal_commas, f"{path}: ")


def _ranked(matches: int, is_worded: bool, width: int) -> tuple[bool, bool, bool, int]:
    """A title is one cell of words, and so is a whole line under the wrong separator."""
    return matches > 0, is_worded and width > 1, is_worded, width


def _corner(cells: Sequence[Any]) -> tuple[str, ...]:
    """The two names in X\\Y."""
    found = _CORNER.fullmatch(str(cells[0])) if width_of(cells) > 2 else None
    return found.groups() if found else ()


def _unfolded(names: tuple[str, ...], heads: Sequence[Any], lines: list[Line], source: str) -> Sheet:
    if not lines:
        raise InputError("there are no data")
    if wide := next((number for number, cells in lines if width_of(cells) > len(heads) + 1), None):
        raise InputError(f"row {wide} has more cells than the header; is a comma both separator and decimal mark?")
    flat = [cell for _, cells in lines for cell in [*cells[1:], *[None] * len(heads)][: len(heads)]]
    counts = numbers_in(flat, lambda at: f"row {lines[at // len(heads)][0]}", doubts_points=True)
    grid = [counts[at : at + len(heads)] for at in range(0, len(counts), len(heads))]
    if _is_total(heads[-1]):
        _require_totals(grid, [f"row {number}" for number, _ in lines])
        heads = heads[:-1]
    if _is_total(lines[-1][1][0]):
        _require_totals(list(zip(*grid, strict=True))[: len(heads)], [f"the column {str(head)!r}" for head in heads])
        lines = lines[:-1]
    cells = [
        (number, own[0], head, count)
        for (number, own), row in zip(lines, grid, strict=False)
        for head, count in zip(heads, row, strict=False)
    ]
    if not cells:
        raise InputError("there are no data")
    if any(map(looks_like_a_number, heads)):
        numbers_in(heads, lambda at: f"column {at + 2} of the header")
    rows, *columns = zip(*cells, strict=True)
    return Sheet([*names, COUNT_NAMES[0]], rows, columns, source=source)


def _is_total(cell: Any) -> bool:
    return bool(SUMMARY.fullmatch(str(cell).strip())) or folded(cell) == "all"


def _require_totals(groups: Sequence[Sequence[float]], names: Sequence[str]) -> None:
    for name, (*parts, total) in zip(names, groups, strict=True):
        if not math.isnan(total + sum(parts)) and not math.isclose(sum(parts), total):
            raise InputError(f"{name} adds up to {sum(parts):g}, and its total is given as {total:g}")
