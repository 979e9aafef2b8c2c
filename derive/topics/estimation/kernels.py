"""Recognising a family from its kernel, by comparing logarithms term by term. No conjugate pair is stored."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from sympy import Expr, S, Symbol

from derive.core.algebra import collect, multiplied_out, separate
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.law import Span
from derive.core.logic import IsInteger
from derive.distributions.catalogue import FAMILIES
from derive.distributions.family import Family, x
from derive.rules.data_sums import log_of_products, opened
from derive.rules.equations import isolate
from derive.rules.rule import Stuck
from derive.topics.estimation.stationary import is_zero

_POINT = Symbol("#point")


@dataclass(frozen=True)
class Match:
    family: Family
    # The family's parameters as placeholders, each with its value. A value may use the placeholders before it.
    slots: tuple[Symbol, ...]
    values: dict[Symbol, Expr]
    # The logarithm of the factor that the kernel has beyond its functions of the variable.
    offset: Expr = S.Zero

    @property
    def density(self) -> Expr:
        return self.family.density(*self.slots)


def weights_of(kernel: Expr, variable: Symbol, facts: Facts) -> dict[Expr, Expr]:
    """log(kernel) as a weight for each function of the variable, such as log θ or θ²."""
    logarithm = opened(log_of_products(kernel, facts), [variable])
    weights = collect(multiplied_out(logarithm, variable), variable)
    return {substitute(part, {variable: _POINT}): weight for part, weight in weights.items()}


@cache
def _pattern(name: str) -> tuple[tuple[Symbol, ...], dict[Expr, Expr], Facts]:
    family = next(family for family in FAMILIES if family.name == name)
    slots = tuple(Symbol(f"#{parameter.letter}") for parameter in family.parameters)
    facts = Facts().assume(*(p.domain.condition(slot) for p, slot in zip(family.parameters, slots, strict=True)))
    span = family.support(*slots)
    inside = facts.interior().assume(
        Span(span.low, span.high).condition(x), IsInteger(x) if family.discrete else S.true
    )
    weights = weights_of(separate(family.density(*slots), x)[1], x, inside)
    return slots, {part: weight for part, weight in weights.items() if part != 1}, facts


def family_of(kernel: Expr, variable: Symbol, span: Span, discrete: bool, facts: Facts) -> Match | None:
    """The family whose density is a multiple of the kernel on the span, with the fewest terms to spare."""
    weights = weights_of(kernel, variable, facts)
    offset = weights.pop(S.One, S.Zero)
    candidates = [family for family in FAMILIES if family.discrete == discrete and _may_span(family, span)]
    candidates = [family for family in candidates if weights.keys() <= _pattern(family.name)[1].keys()]
    candidates.sort(key=lambda family: (len(_pattern(family.name)[1]), -len(family.parameters)))
    matches = filter(None, (_match(family, weights, span, facts) for family in candidates))
    return next((replace(match, offset=offset) for match in matches), None)


def _may_span(family: Family, span: Span) -> bool:
    own = family.support(*(parameter.symbol for parameter in family.parameters))
    return all(a == b or (a.is_Symbol and not b.is_infinite) for a, b in ((own.low, span.low), (own.high, span.high)))


def _match(family: Family, weights: dict[Expr, Expr], span: Span, facts: Facts) -> Match | None:
    slots, pattern, own_facts = _pattern(family.name)
    if any(part.free_symbols & set(slots) for part in pattern):
        return None
    own = family.support(*slots)
    values = {a: b for a, b in ((own.low, span.low), (own.high, span.high)) if a.is_Symbol}
    facts = facts.assume(*own_facts.statements)
    for part, weight in sorted(pattern.items(), key=lambda pair: len(pair[1].free_symbols)):
        wanted, unsolved = weights.get(part, S.Zero), weight.free_symbols - values.keys()
        if len(unsolved) > 1 or (not unsolved and not is_zero(substitute(weight, values) - wanted)):
            return None
        if unsolved:
            try:
                steps = isolate(weight, wanted, slot := unsolved.pop(), facts)
            except Stuck:
                return None
            values[slot] = steps[-1].right if steps else wanted
    is_whole = len(values) == len(slots) and not any(value.has(S.ComplexInfinity, S.NaN) for value in values.values())
    return Match(family, slots, values) if is_whole else None
