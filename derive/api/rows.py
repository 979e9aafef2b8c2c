"""Data whose observations are vectors, as an array with a row for each."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from sympy import S, Symbol

from derive.api.asking import listed
from derive.api.observations import observations_of
from derive.core.data import Sample
from derive.core.errors import InputError
from derive.core.limits import TABLE_SIZE
from derive.distributions.vectors import CATEGORICAL, GAUSSIAN, MULTINOMIAL, vector_law
from derive.documents.cells import looks_like_a_number
from derive.notation.vectors.models import VectorModel
from derive.numeric.quadrature import Array

_ROUNDING = 1e-6


def has_rows(data: Any) -> bool:
    """Whether the data are more than one list of numbers."""
    if isinstance(data, str):
        return not all(map(looks_like_a_number, data.replace(",", " ").split()))
    if isinstance(data, PathLike | Mapping) or hasattr(data, "columns"):
        return True
    return hasattr(data, "__len__") and any(np.ndim(row) for row in data[:1]) if hasattr(data, "__getitem__") else False


def rows_of(data: Any, column: Any, model: VectorModel) -> tuple[Array, tuple[int, ...]]:
    """And the rows that were left out for a missing value. One column for a Categorical holds labels."""
    law, values = model.data, model.question.space.values
    length = values.get(law.length, law.length)
    is_flat = not has_rows(data)
    data, names = (data, listed(column)) if is_flat else _with_columns(data, column, law.variable.stem.name)
    first, *rest = (Symbol(f"#{at}_i") for at in range(max(1, len(names))))
    found = observations_of(
        data, names or None, Sample(vector_law(law.family, law.arguments), first, S.One, tuple(rest))
    )
    rows = np.column_stack(list(found.columns.values()))
    if law.family is CATEGORICAL and not rest:
        rows = _one_hot(rows[:, 0], int(length) if length.is_Integer else None)
    elif is_flat and found.missing:
        raise InputError("an entry of the observation is missing")
    elif is_flat:
        rows = rows.T
    if rows.shape[1] < 2 or (length.is_Integer and length != rows.shape[1]):
        wanted = length if length.is_Integer else "two or more"
        raise InputError(f"each observation needs {wanted} entries, and has {rows.shape[1]}")
    if law.count is not None and (count := values.get(law.count, law.count)).is_Integer and count != len(rows):
        raise InputError(f"the model has {count} observations, and the data have {len(rows)}")
    if (is_wrong := _impossible(rows, model)).any():
        row = int(np.argmax(is_wrong))
        raise InputError(f"row {row + 1 if found.rows is None else found.rows[row]} is impossible under this model")
    return rows, found.missing


def _with_columns(data: Any, column: Any, stem: str) -> tuple[Any, list[Any]]:
    """A table, and the names of the columns to take from it."""
    if column is not None or isinstance(data, str | PathLike):
        return data, list(listed(column))
    if hasattr(data, "columns") or (isinstance(data, Mapping) and list(data) != [stem]):
        return data, list(getattr(data, "columns", data))
    try:
        table = np.asarray(data[stem] if isinstance(data, Mapping) else data, dtype=float)
    except (TypeError, ValueError):
        raise InputError("the data must be rows of numbers, all of one length") from None
    if table.ndim > 2:
        raise InputError(f"the data must have a row for each observation, and not the shape {table.shape}")
    columns = {f"column {at}": part for at, part in enumerate(np.atleast_2d(table.T), 1)}
    return columns, list(columns)


def _one_hot(labels: Array, length: int | None) -> Array:
    """Labels count from 1, or from 0 if one of them is 0."""
    places = labels - (labels.min() > 0)
    last = TABLE_SIZE if length is None else length
    if not np.all((places % 1 == 0) & (places >= 0) & (places < last)):
        raise InputError(f"a label must be a whole number from 1 to {last}, or from 0 to {last - 1}")
    return np.asarray(places[:, None] == np.arange(length or places.max() + 1), dtype=float)


def _impossible(rows: Array, model: VectorModel) -> Array:
    law, totals = model.data, rows.sum(1)
    is_wrong = ~np.isfinite(totals)
    if law.family is GAUSSIAN:
        return np.asarray(is_wrong)
    trials = model.question.space.values.get(law.arguments[0], law.arguments[0]) if law.family is MULTINOMIAL else S.One
    strays = (rows < 0) | (rows % 1 != 0) if law.family.discrete else rows <= 0
    return np.asarray(
        is_wrong | strays.any(1) | (np.abs(totals - float(trials if trials.is_number else totals[0])) > _ROUNDING)
    )
