"""What a family declares, and how a declaration becomes a law."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sympy import Basic, Expr, S, Symbol

from derive.core.law import Sampler, Span
from derive.core.logic import Compare, IsInteger, all_of

x = Symbol("x")


@dataclass(frozen=True)
class Domain:
    description: str
    condition: Callable[[Expr], Basic]

    @property
    def is_whole(self) -> bool:
        return bool(self.condition(x).has(IsInteger))


REAL = Domain("a real number", lambda value: S.true)
POSITIVE = Domain("positive", lambda value: Compare(value, ">", 0))
PROBABILITY = Domain("between 0 and 1", lambda value: Compare(0, "<=", value, "<=", 1))
SUCCESS = Domain("above 0 and at most 1", lambda value: Compare(0, "<", value, "<=", 1))
INTEGER = Domain("an integer", IsInteger)
COUNT = Domain("a whole number", lambda value: all_of([IsInteger(value), Compare(value, ">=", 0)]))
SIZE = Domain("a positive integer", lambda value: all_of([IsInteger(value), Compare(value, ">=", 1)]))


@dataclass(frozen=True)
class Parameter:
    letter: str
    role: str
    domain: Domain
    # Other ways to give it, by keyword: each maps the value typed to this parameter.
    spellings: Mapping[str, Callable[[Expr], Expr]] = field(default_factory=dict)

    @property
    def symbol(self) -> Symbol:
        return Symbol(self.letter)


@dataclass(frozen=True)
class Family:
    """A density with its support and an independent sampler. Every summary is derived from these."""

    name: str
    parameters: tuple[Parameter, ...]
    # Both take the parameters in order; the density is in `x`.
    density: Callable[..., Expr]
    support: Callable[..., Span]
    sampler: Sampler
    discrete: bool = False
    aliases: tuple[str, ...] = ()
    constraints: Callable[..., list[Basic]] = lambda *parameters: []
    note: str = ""
