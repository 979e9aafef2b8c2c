"""The law of one random variable."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sympy import Basic, Expr, S, Symbol

from derive.core.errors import Place
from derive.core.exact import substitute
from derive.core.logic import IsInteger, all_of, any_of, between, equation
from derive.core.nodes import Cases, Integral, Sum

# Called as sampler(generator, size, *parameter values).
Sampler = Callable[..., Any]


@dataclass(frozen=True)
class Span:
    """An interval. For a discrete law it stands for the integers in it, and its finite ends are closed."""

    low: Expr = S.NegativeInfinity
    high: Expr = S.Infinity
    low_closed: bool = False
    high_closed: bool = False

    @classmethod
    def closed(cls, low: Expr, high: Expr) -> Span:
        return cls(low, high, low is not S.NegativeInfinity, high is not S.Infinity)

    @property
    def is_point(self) -> bool:
        return bool(self.low == self.high)

    def condition(self, variable: Expr) -> Basic:
        if self.is_point:
            return equation(variable, self.low)
        return between(self.low, variable, self.high, self.low_closed, self.high_closed)

    def substituted(self, values: Mapping[Any, Any]) -> Span:
        return replace(self, low=substitute(self.low, values), high=substitute(self.high, values))


@dataclass(frozen=True)
class Piece:
    """One formula of a density, and where it applies. A table has a piece for each of its points."""

    density: Expr
    span: Span


@dataclass(frozen=True)
class Origin:
    """The family that a law came from."""

    name: str
    # (role, value as typed), such as ("variance", sigma^2).
    arguments: tuple[tuple[str, Expr], ...]
    sampler: Sampler
    sampler_arguments: tuple[Expr, ...]
    note: str = ""
    # The roles that were given by a keyword, in place of the family's own convention.
    keywords: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Law:
    random: Symbol
    variable: Symbol
    pieces: tuple[Piece, ...]
    discrete: bool
    name: Symbol
    origin: Origin | None = None
    place: Place | None = None
    # Numbers that stay letters until the last step, where they would otherwise blur the working.
    letters: Mapping[Symbol, Expr] = field(default_factory=dict)
    # Whether the formula is known only up to a factor, as a flat prior's is.
    is_kernel: bool = False
    # Whether a derivation produced it, so that its total is known to be 1.
    is_derived: bool = False

    @property
    def is_table(self) -> bool:
        return all(piece.span.is_point for piece in self.pieces)

    @property
    def low(self) -> Expr:
        return self.pieces[0].span.low

    @property
    def high(self) -> Expr:
        return self.pieces[-1].span.high

    @property
    def parameters(self) -> set[Symbol]:
        parts = [part for piece in self.pieces for part in (piece.density, piece.span.low, piece.span.high)]
        return {symbol for part in parts for symbol in part.free_symbols} - {self.variable}

    def inside(self, span: Span, variable: Expr) -> Basic:
        counted = self.discrete and not span.is_point
        return all_of([span.condition(variable), IsInteger(variable) if counted else S.true])

    def support(self, variable: Expr) -> Basic:
        return any_of([self.inside(piece.span, variable) for piece in self.pieces])

    def density_at(self, point: Expr, is_integer: bool = False) -> Expr:
        """The density everywhere: 0 outside the support. `is_integer` vouches for the point."""
        inside = (lambda span, at: span.condition(at)) if is_integer else self.inside
        branches = [
            (substitute(piece.density, {self.variable: point}), inside(piece.span, point)) for piece in self.pieces
        ]
        return Cases.of(branches if branches[-1][1] is S.true else [*branches, (S.Zero, S.true)])

    def total(self, body: Expr, span: Span) -> Expr:
        """The sum or integral of the body over the span."""
        return (Sum if self.discrete else Integral)(body, self.variable, span.low, span.high)

    def substituted(self, values: Mapping[Any, Any]) -> Law:
        pieces = tuple(
            Piece(substitute(piece.density, values), piece.span.substituted(values)) for piece in self.pieces
        )
        origin = self.origin and replace(
            self.origin,
            arguments=tuple((role, substitute(value, values)) for role, value in self.origin.arguments),
            sampler_arguments=tuple(substitute(value, values) for value in self.origin.sampler_arguments),
        )
        return replace(self, pieces=pieces, origin=origin, variable=values.get(self.variable, self.variable))
