"""One side of a row, and each fair way to read it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, islice

from sympy import Expr

from derive.core.errors import CannotDerive, InputError
from derive.core.model import Model
from derive.documents.tokens import PROBLEM
from derive.notation.as_read import as_read
from derive.notation.syntax import Syntax, parse
from derive.notation.working.declarations import note_numbers
from derive.notation.working.dots import GAP
from derive.notation.working.laws import UnknownLaw
from derive.notation.working.reader import READINGS, WorkingReader

_LONGEST_SHOWN = 160
_MOST_READINGS = 8
UNREADABLE = (InputError, CannotDerive, UnknownLaw, ValueError, RecursionError)


@dataclass(frozen=True)
class Reading:
    expression: Expr
    # How it departs from the usual reading, and the bases of its logarithms.
    note: str = ""
    bases: frozenset[Expr] = frozenset()


@dataclass
class Side:
    text: str
    model: Model
    # The variables of the chain's integrals so far, which its sides share.
    recent: list[str] = field(default_factory=list)
    problem: str = ""
    tree: Syntax | None = None
    _doubts: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if PROBLEM in self.text:
            self.problem = re.sub("(?<= tokens).*", "", self.text.partition(PROBLEM)[2])
            return
        try:
            self.tree = parse(self.text, is_working=True)
            note_numbers(self.tree, self.model)
        except UNREADABLE as error:
            self.problem = reason_for(error)

    @classmethod
    def of(cls, expression: Expr, model: Model) -> Side:
        side = cls("0", model)
        side.usual = Reading(expression)
        return side

    @property
    def is_gap(self) -> bool:
        """Whether it is only a row of dots."""
        return self.first is not None and self.first.expression == GAP

    @cached_property
    def usual(self) -> Reading | None:
        return self._read({})

    @cached_property
    def readings(self) -> list[Reading]:
        found = {reading.expression: reading for reading in [self.usual] if reading}
        for choices in islice(self._departures(), 2 * _MOST_READINGS):
            if reading := self._read(choices):
                found.setdefault(reading.expression, reading)
        return list(found.values())[:_MOST_READINGS]

    @property
    def first(self) -> Reading | None:
        return self.usual or next(iter(self.readings), None)

    @cached_property
    def shown(self) -> str:
        return as_read(self.first.expression) if self.first else as_typed(self.text)

    def _departures(self) -> Iterator[dict[str, int]]:
        single = [{doubt: option} for doubt in self._doubts for option in range(1, len(READINGS[doubt]))]
        yield from single
        yield from (first | second for first, second in combinations(single, 2) if first.keys() != second.keys())

    def _read(self, choices: Mapping[str, int]) -> Reading | None:
        if self.tree is None:
            return None
        reader = WorkingReader(self.model, choices, self.recent)
        try:
            expression = reader.expression(self.tree)
        except UNREADABLE as error:
            self.problem = self.problem or reason_for(error)
            return None
        finally:
            self._doubts += [doubt for doubt in reader.doubts if doubt not in self._doubts]
        self.recent[:] = dict.fromkeys(reader.recent)
        note = " and ".join(READINGS[doubt][option] for doubt, option in choices.items())
        return Reading(expression, note, frozenset(reader.bases))


def as_typed(text: str) -> str:
    shown = " ".join(text.partition(PROBLEM)[0].split())
    return shown if len(shown) <= _LONGEST_SHOWN and PROBLEM not in text else f"{shown[:_LONGEST_SHOWN]}…"


def reason_for(error: BaseException) -> str:
    if isinstance(error, InputError):
        place = error.place
        near = " ".join(place.text[max(0, place.start - 12) : place.end + 12].split())[:60] if place else ""
        return error.message + f", near '{near}'" * bool(near)
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
