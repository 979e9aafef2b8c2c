"""Sorting the declarations of a question into the laws and moments of random vectors, and the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from derive.distributions.vectors import GAUSSIAN, VectorFamily, find_vector_family
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax, parse, without_guard
from derive.notation.working.declarations import split_statements
from derive.notation.working.laws import family_named
from derive.notation.working.runs import flatten

# The x of R^{n x d}.
_BY = re.compile(r"(?<=\w) ?x ?(?=\w+[})]\s*(,|$))")


@dataclass(frozen=True)
class Call:
    """A family with its arguments, as typed."""

    family: VectorFamily
    arguments: tuple[Syntax, ...]
    source: Syntax

    @property
    def may_be_scalar(self) -> bool:
        """Whether it is a Normal, which only its shapes can show to be of a vector."""
        return not find_vector_family(core_of(flatten(self.source)[0]).value)


@dataclass
class Statements:
    # What stands before the ~ and any bar, and the family, if it may be of vectors.
    laws: list[tuple[list[Syntax], Call | None]] = field(default_factory=list)
    # As in p = Dirichlet(alpha).
    named: dict[str, Call] = field(default_factory=dict)
    # (E or Cov, its arguments, its value, the whole statement).
    moments: list[tuple[str, tuple[Syntax, ...], Syntax, Syntax]] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def call_in(node: Syntax) -> Call | None:
    named = family_named(node)
    family = named and (GAUSSIAN if named[0] == "Normal" else find_vector_family(named[0]))
    return Call(family, named[1], node) if named and family else None


def sorted_statements(lines: Sequence[str]) -> Statements:
    found = Statements()
    for items in _statements(lines, found.others):
        at = next((at for at, item in enumerate(items) if without_guard(item).kind == "law"), None)
        if at is not None:
            left, right = without_guard(items[at]).operands
            nodes = [*items[:at], left]
            bar = next((at for at, node in enumerate(nodes) if node.kind == "given"), len(nodes))
            found.laws.append(([*nodes[:bar], *(node.parts[0] for node in nodes[bar : bar + 1])], call_in(right)))
        elif len(items) > 1 or not _sort_equation(items[0], found):
            found.others.append(items[0].through(items[-1]).excerpt)
    return found


def _statements(lines: Sequence[str], in_words: list[str]) -> Iterator[list[Syntax]]:
    for line in lines:
        if any(sign in line for sign in ("~", "\\sim", "=", "∼")):
            yield from split_statements(line)
        else:
            in_words.append(line)


def _sort_equation(node: Syntax, found: Statements) -> bool:
    if node.kind != "relation" or node.operators != ["="]:
        return False
    left, right = node.operands
    parts = flatten(left)
    if left.kind == "NAME" and (call := call_in(right)):
        found.named[left.value] = call
    elif len(parts) == 2 and parts[0].is_name("E", "Var", "Cov") and parts[1].is_group("(", "["):
        found.moments.append(("E" if parts[0].value == "E" else "Cov", parts[1].items, right, node))
    else:
        return False
    return True


def names_used(texts: Sequence[str]) -> set[str]:
    """Those of the texts that can be parsed as they stand; the others are declarations in words."""
    names: set[str] = set()
    for text in texts:
        try:
            names |= {node.value for node in parse(_BY.sub(" * ", text), is_working=True).walk() if node.kind == "NAME"}
        except ValueError:
            names |= set(text.replace(",", " ").split())
    return names
