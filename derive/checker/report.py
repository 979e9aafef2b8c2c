"""The records that `check` returns."""

from __future__ import annotations

from dataclasses import dataclass

from derive.checker.findings import Counterexample
from derive.numeric.step_check import Verdict


@dataclass(frozen=True)
class Row:
    """One relation. `line` is that of its sign, from 1, and `left` and `right` are its sides as they were read."""

    file: str
    line: int
    verdict: Verdict
    message: str
    left: str = ""
    relation: str = ""
    right: str = ""
    counterexample: Counterexample | None = None
    slip: str | None = None
    # In a notebook, the number of the cell, from 1.
    cell: int | None = None

    @property
    def read(self) -> str:
        return f"{self.left} {self.relation} {self.right}".strip()
