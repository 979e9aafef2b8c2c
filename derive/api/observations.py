"""The user's data, in any of its forms, as one array for each column of a sample."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sympy import Basic, Symbol

from derive.core.data import Observations, Sample, column_of
from derive.core.errors import InputError
from derive.documents.cells import looks_like_a_number, numbers_in
from derive.documents.tables import no_such_column, position_of, read_table
from derive.numeric.quadrature import Array


def observations_of(data: Any, column: Any, sample: Sample) -> Observations:
    """Rows count from 1: in a file as its editor shows them, and elsewhere by position."""
    stems = [column_of(symbol) for symbol in sample.columns]
    names, may_guess = _names(column, stems), column is None
    rows: Any = None
    if isinstance(data, str) and all(map(looks_like_a_number, typed := data.replace(",", " ").split())) and typed:
        data = typed
    if isinstance(data, str | PathLike):
        table = read_table(Path(data), names, may_guess)
        cells, names, rows, doubts = table.columns, table.names, np.array(table.rows), table.has_decimal_commas
    else:
        cells, doubts = _columns(data, names, may_guess), False
    source = f"{data}: " if rows is not None else ""

    def converted(values: Any, name: str) -> Array:
        def place(index: int) -> str:
            return f"row {index + 1 if rows is None else rows[index]}" + f" of {name!r}" * bool(
                (source and name) or stems[1:]
            )

        try:
            return _as_array(values, place, doubts)
        except InputError as error:
            raise InputError(source + error.message) from None

    arrays = list(map(converted, cells, names))
    if len(set(map(len, arrays))) > 1:
        raise InputError(f"the columns differ in length: {' and '.join(str(len(array)) for array in arrays)}")
    return _complete_rows(dict(zip(sample.columns, arrays, strict=True)), rows)


def _names(column: Any, stems: list[str]) -> list[str]:
    """The column for each stem. One may be given as y=rent; the others are taken in order, the response first."""
    items = [f"{stem}={name}" for stem, name in column.items()] if isinstance(column, Mapping) else column
    items = [] if items is None else [items] if isinstance(items, str | int) else list(items)
    chosen, unnamed = {}, []
    for item in map(str, items):
        stem, sign, name = (part.strip() for part in item.partition("="))
        if sign and stem.removesuffix("_i") in stems:
            chosen[stem.removesuffix("_i")] = name
        else:
            unnamed.append(item.strip())
    free = [stem for stem in stems if stem not in chosen]
    if len(unnamed) > len(free):
        raise InputError(f"{len(items)} columns are named, and the model has only {' and '.join(stems)}")
    chosen |= dict(zip(free, unnamed, strict=False))
    return [chosen.get(stem, stem) for stem in stems]


def _columns(data: Any, names: list[str], may_guess: bool) -> list[Any]:
    is_table = isinstance(data, Mapping) or hasattr(data, "columns")
    if not is_table:
        if len(names) > 1:
            raise InputError(f"this model needs the columns {' and '.join(names)}: pass a dict, a data frame or a file")
        if not may_guess:
            raise InputError("a column is named, but the data are not a table")
        return [data]
    header = list(data.keys() if isinstance(data, Mapping) else data.columns)
    found = []
    for name in names:
        at = next((at for each in (name, f"{name}_i") if (at := position_of(each, header)) is not None), None)
        if at is None and not (may_guess and len(header) == len(names) == 1):
            raise no_such_column(name, header)
        found.append(data[header[at or 0]])
    return found


def _as_array(values: Any, place: Any, doubts_points: bool) -> Array:
    if isinstance(values, Number | Basic):
        values = [values]
    if isinstance(values, set | frozenset | bytes | str) or not isinstance(values, Iterable):
        raise InputError(f"the data must be a list, an array, a data frame or a file, and not {type(values).__name__}")
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    if hasattr(values, "__array__"):
        values = np.asarray(values)
        if values.size != max(values.shape, default=1) and values.size:
            raise InputError(f"the data must be one column, and not of shape {values.shape}")
        if values.dtype.kind in "biuf":
            return np.array(values, dtype=float).reshape(-1)
        values = [str(value) if values.dtype.kind in "Mmc" else value for value in values.reshape(-1)]
    return np.array(numbers_in(values if isinstance(values, Sequence) else list(values), place, doubts_points))


def _complete_rows(columns: dict[Symbol, Array], rows: Any) -> Observations:
    is_missing = np.logical_or.reduce([np.isnan(column) for column in columns.values()])
    if is_missing.all():
        reason = f"all {len(is_missing)} rows have a missing value" if len(is_missing) else "there are no data"
        raise InputError(f"{reason}, so nothing can be estimated: every value of the parameters fits equally well")
    if not is_missing.any():
        return Observations(columns, rows)
    rows = np.arange(1, len(is_missing) + 1) if rows is None else rows
    kept = {symbol: column[~is_missing] for symbol, column in columns.items()}
    return Observations(kept, rows[~is_missing], tuple(map(int, rows[is_missing])))
