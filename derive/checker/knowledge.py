"""What has been declared, defined and found so far in one part of a document."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, fields
from typing import Any

from sympy import Basic, Expr, Symbol

from derive.checker.rounding import decimals_in
from derive.core.model import Model, stem_of
from derive.core.nodes import Decimal

# The tables of a model whose entries a document can state, and may have stopped meaning.
_TABLES = ("conditions", "definitions", "functions", "shapes", "constraints", "laws", "measures", "traits")
Entry = tuple[str, Any]


@dataclass
class Knowledge:
    model: Model = field(default_factory=Model)
    # The entries that the document's own mathematics made, as opposed to a `given`; and those of the present case.
    stated: set[Entry] = field(default_factory=set)
    case: set[Entry] = field(default_factory=set)
    # The names stated under the present item of a list, and under earlier ones.
    in_item: set[str] | None = None
    stale: set[str] = field(default_factory=set)
    # The names in relations that did not hold and were left unchecked: the prose may tie them together.
    unsettled: set[str] = field(default_factory=set)
    # The names in a law that is not known, which may tie them together too.
    in_unknown_law: set[str] = field(default_factory=set)
    # What each left side was last found to be, rightly or not.
    results: dict[Expr, Expr] = field(default_factory=dict)
    # Results that later rows may use though they are not identities: wrong ones, conditions and solutions.
    claims: dict[Expr, Expr] = field(default_factory=dict)
    solutions: dict[Symbol, Expr] = field(default_factory=dict)
    exact: set[Decimal] = field(default_factory=set)
    rounded: set[Decimal] = field(default_factory=set)
    # The stems that a `given` speaks of.
    given: set[str] = field(default_factory=set)
    # The words of the prose.
    words: set[str] = field(default_factory=set)
    solved_worlds: dict[Any, Any] = field(default_factory=dict)

    def copied(self) -> Knowledge:
        return Knowledge(self.model.copied(), *(copy(getattr(self, part.name)) for part in fields(self)[1:]))

    @contextmanager
    def recording(self, is_stated: bool, is_case: bool = False) -> Iterator[Model]:
        """Note which entries the body adds to the model."""
        declared = set(self.model.declared)
        before = {table: dict(getattr(self.model, table)) for table in _TABLES}
        try:
            yield self.model
        finally:
            tables = ((table, getattr(self.model, table)) for table in _TABLES)
            added = {
                (table, key) for table, now in tables for key in now if before[table].get(key, self) is not now[key]
            }
            self.stated = self.stated | added if is_stated else self.stated - added
            self.given |= set() if is_stated else self.model.declared - declared
            self.case |= added if is_case else set()
            named = {stem_of(key) for _, key in added if isinstance(key, str)}
            self.stale -= named
            if self.in_item is not None:
                self.in_item |= named
            self.exact |= decimals_in(*_formulas(self.model, added))
            if any(
                table == "laws" and key in before[table] and before[table][key] != self.model.laws[key]
                for table, key in added
            ):
                self._forget_results()

    def _forget_results(self) -> None:
        """They were about another law."""
        self.results.clear()
        self.claims.clear()
        self.drop({entry for entry in self.stated if entry[0] == "functions"})

    def drop(self, entries: set[Entry]) -> None:
        for table, key in entries:
            getattr(self.model, table).pop(key, None)
        self.stated -= entries
        self.case -= entries

    def hear(self, prose: str) -> None:
        self.words |= set(re.findall("[a-z]{3,}", prose.lower().replace("i.i.d", "iid").replace("with mean", "scale")))

    def mentions(self, *beginnings: str) -> bool:
        return any(word.startswith(beginnings) for word in self.words)

    def keep_shapes(self, surveyed: Model) -> None:
        """Shapes that were inferred for a row that held apply to later rows too."""
        if guessed := surveyed.shapes.keys() - self.model.shapes.keys() - {"#I"}:
            with self.recording(is_stated=True) as model:
                model.shapes |= {key: surveyed.shapes[key] for key in guessed}
                model.traits |= {key: surveyed.traits[key] for key in guessed & surveyed.traits.keys()}

    def next_item(self) -> None:
        self.stale |= self.in_item or set()
        self.in_item = set()

    def without(self, model: Model, *tables: str) -> Model | None:
        """The model without what the document stated in these tables, or None if it stated nothing there."""
        entries = [(table, key) for table, key in self.stated if table in tables and key in getattr(model, table)]
        model = model.copied() if entries else model
        for table, key in entries:
            del getattr(model, table)[key]
        return model if entries else None


def _formulas(model: Model, entries: set[Entry]) -> Iterator[Basic]:
    for table, key in entries:
        entry = getattr(model, table)[key]
        if table in ("definitions", "constraints"):
            formula = entry.body if table == "definitions" else entry
            yield from [formula] * (
                (len(decimals_in(formula)) == 1 and not formula.args[1:]) or isinstance(formula, Decimal)
            )
        elif table == "laws" and entry.origin:
            yield from entry.origin.sampler_arguments
