"""Running a question about a regression on vectors, with any data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from sympy import Add, Expr, S, Symbol, log

from derive.api.asking import derived, listed
from derive.api.calculated import Calculated
from derive.api.observations import observations_of
from derive.api.optimising import sheet_for
from derive.core.data import Sample
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.solution import Solution
from derive.core.tensors import stem_of
from derive.notation.matrices.problems import Problem
from derive.notation.matrices.regressions import Regression, read_regression
from derive.rules.logarithms import combine_logs, expanded_log
from derive.topics.calculus import regression
from derive.topics.calculus.observed import require_rows


def regress(
    verb: str,
    subject: str,
    names: list[str],
    lines: list[str],
    data: Any,
    column: Any,
    deadline: float,
    symbols: dict[Symbol, Symbol],
) -> Calculated:
    if verb not in ("mle", "map_estimate"):
        raise CannotDerive(f"a model on vectors has a rule for mle and map_estimate, and none for {verb}")
    is_model = any(sign in subject for sign in ("~", "\\sim", "="))
    declarations, named = ([subject, *lines], names) if is_model else (lines, [subject])
    model = derived(lambda: read_regression(declarations, named, _logarithm), [], deadline)
    arrays, missing = ({}, ()) if data is None else _arrays(model, data, column)
    sheets: list[Any] = []

    def solve() -> Solution:
        problem = Problem(model.space, model.space.fresh("J L F"), model.data.logarithm, list(model.unknowns))
        sheets.append(sheet := sheet_for(problem))
        return regression.regress(sheet, model, verb == "map_estimate", arrays, missing)

    return Calculated(verb, derived(solve, sheets, deadline), symbols)


def _logarithm(density: Expr, facts: Facts) -> Expr:
    """With the constants of a density in one logarithm."""
    terms = [term.as_independent(log, as_Add=False) for term in Add.make_args(expanded_log(density, facts))]
    constants = {part: weight for weight, part in terms if weight.is_number and isinstance(part, log)}
    return Add(*combine_logs(constants, facts), *(weight * part for weight, part in terms if part not in constants))


def _arrays(model: Regression, data: Any, column: Any) -> tuple[dict[str, Any], tuple[int, ...]]:
    """A table gives the response and then the columns of the design matrix. A dict may give that matrix whole."""
    space, response = model.space, model.data.subject
    length, unknown = (
        space.arrays[response].axes[0],
        {*map(stem_of, (*model.unknowns, *space.values, *space.definitions))},
    )
    others = [
        array
        for stem, array in space.arrays.items()
        if stem != response and stem not in unknown and array.axes[0] == length
    ]
    vectors, matrices = ([array.stem.name for array in others if len(array.axes) == rank] for rank in (1, 2))
    if len(matrices) != 1:
        raise CannotDerive("data can be put only into a model with one design matrix")
    names = [response.name, *vectors]
    if column is None:
        key = (
            next((key for key in data if str(key).lower() == matrices[0].lower()), None)
            if isinstance(data, Mapping)
            else None
        )
        try:
            design = None if key is None else np.asarray(data[key])
        except ValueError:
            raise InputError(f"the rows of {key} differ in length") from None
        design = design[:, None] if design is not None and design.ndim == 1 else design
        if design is None or design.ndim != 2:
            raise InputError(
                f"name the columns, the response first; or pass a dict with {response} and a matrix {matrices[0]}"
            )
        if lacking := [name for name in names if name not in data or np.shape(data[name]) != design.shape[:1]]:
            raise InputError(f"the data need {lacking[0]}, with one number for each of the {len(design)} rows of {key}")
        features = {f"column {at} of {key}": part for at, part in enumerate(design.T, 1)}
        data, column = {**data, **features}, [*names, *features]
    count = len(listed(column)) - len(names)
    if count < 1:
        raise InputError(f"name the columns of {' and '.join(names)}, and then those of {matrices[0]}")
    stems = [*names, *(f"#{at}" for at in range(count))]
    first, *rest = (Symbol(f"{stem}_i") for stem in stems)
    found = observations_of(data, column, Sample(model.data.law, first, length, tuple(rest)))
    columns = list(found.columns.values())
    support = substitute(model.data.law.support(first), model.space.values)
    support = support if support.free_symbols <= found.columns.keys() else S.true
    labels = map(str, listed(column))
    require_rows(
        found,
        [
            (each, support if each == first else S.true, label)
            for each, label in zip(found.columns, labels, strict=True)
        ],
    )
    return dict(zip(names, columns, strict=False)) | {
        matrices[0]: np.column_stack(columns[len(names) :])
    }, found.missing
