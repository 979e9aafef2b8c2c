"""The law of one random variable."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sympy import Basic, Expr, S, Symbol

from derive.core.errors import CannotDerive, Place
from derive.core.exact import substitute
from derive.core.logic import Compare, IsInteger, all_of, any_of, between, equation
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
    # The laws that this one stands for, each with the value of another variable that selects it.
    branches: tuple[tuple[Compare, Law], ...] = ()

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
        for case, law in self.branches:
            if values.get(case.operands[0]) == case.operands[1]:
                return replace(law.substituted(values), random=self.random)
        pieces = tuple(
            Piece(substitute(piece.density, values), piece.span.substituted(values)) for piece in self.pieces
        )
        origin = self.origin and replace(
            self.origin,
            arguments=tuple((role, substitute(value, values)) for role, value in self.origin.arguments),
            sampler_arguments=tuple(substitute(value, values) for value in self.origin.sampler_arguments),
        )
        branches = tuple((case, law.substituted(values)) for case, law in self.branches)
        variable = values.get(self.variable, self.variable)
        return replace(self, pieces=pieces, origin=origin, variable=variable, branches=branches)


def with_branch(earlier: Law | None, case: Compare, law: Law) -> Law:
    """One law from X | Z = 0 ~ ... and X | Z = 1 ~ ..., with Z among its parameters."""
    variable = earlier.variable if earlier else law.variable
    law = replace(law.substituted({**law.letters, law.variable: variable}), letters={})
    branches = {**dict(earlier.branches if earlier else ()), case: law}
    laws = list(branches.values())

    def switched(values: Iterable[Expr]) -> Expr:
        return Cases(*(part for pair in zip(values, branches, strict=True) for part in pair))

    def end(values: list[Expr]) -> Expr:
        return values[0] if len(set(values)) == 1 else switched(values)

    if all(each.is_table for each in laws):
        masses = [{piece.span: piece.density for piece in each.pieces} for each in laws]
        spans = dict.fromkeys(span for own in masses for span in own)
        pieces = [Piece(switched(own.get(span, S.Zero) for own in masses), span) for span in spans]
    elif all(len(each.pieces) == 1 and each.discrete == law.discrete for each in laws):
        span = replace(law.pieces[0].span, low=end([e.low for e in laws]), high=end([e.high for e in laws]))
        pieces = [Piece(switched(each.pieces[0].density for each in laws), span)]
    else:
        raise CannotDerive("the laws for the cases must all be tables, or each be one formula of the same kind")
    origins = [each.origin for each in laws if each.origin and law.origin and each.origin.name == law.origin.name]
    origin = None
    if len(origins) == len(laws):
        arguments = tuple(map(switched, zip(*(each.sampler_arguments for each in origins), strict=True)))
        roles = tuple(zip((role for role, _ in origins[0].arguments), arguments, strict=True))
        origin = replace(origins[0], arguments=roles, sampler_arguments=arguments)
    return replace(law, pieces=tuple(pieces), origin=origin, branches=tuple(branches.items()))
