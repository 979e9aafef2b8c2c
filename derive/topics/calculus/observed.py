"""What is said of the rows of the data: those that are left out, and the first that the model cannot have produced."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from sympy import Basic, Symbol

from derive.core.data import Observations
from derive.core.errors import InputError
from derive.core.solution import Prose
from derive.notation.printing import text
from derive.numeric.samples import SampleEvaluator

_LISTED_ROWS = 10


def left_out(missing: Sequence[int]) -> Prose:
    listed = ", ".join(map(str, missing[:_LISTED_ROWS])) + ", and more" * (len(missing) > _LISTED_ROWS)
    rows = "row has a missing value and is" if len(missing) == 1 else "rows have a missing value and are"
    return Prose(f"{len(missing):,} {rows} left out: row{'s' * (len(missing) > 1)} {listed}.")


def require_rows(
    data: Observations, tests: Sequence[tuple[Symbol, Basic, str]], needs: Mapping[Symbol, Basic] | None = None
) -> None:
    """Each test comes with the column to blame, and the name to call it by. `needs` are quoted in place of tests."""
    function = SampleEvaluator({}, data=data.columns).on_rows()
    failures = []
    for symbol, test, name in tests:
        with np.errstate(all="ignore"):
            is_wrong = ~(np.isfinite(data.columns[symbol]) & function.test(test)(0.0, np.zeros(())))
        if is_wrong.any():
            failures.append((int(np.argmax(is_wrong)), symbol, (needs or {}).get(symbol, test), name))
    if failures:
        at, symbol, need, name = min(failures, key=lambda failure: failure[0])
        value = data.columns[symbol][at]
        raise InputError(
            f"row {at + 1 if data.rows is None else data.rows[at]} has {name} = {value:.15g}, which is "
            f"impossible: the model needs {text(need) if np.isfinite(value) else 'finite numbers'}"
        )
