"""The law of a least or a greatest value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sympy import Expr, S, Symbol

from derive.core.algebra import differentiate
from derive.core.errors import CannotDerive
from derive.core.forms import Element, Optimum
from derive.core.law import Law, Piece, Span
from derive.core.logic import Compare
from derive.core.nodes import (
    DerivativeAt,
    Extremum,
    Factors,
    Maximum,
    Probability,
    Terms,
)
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.topics.several.convolutions import independent_laws
from derive.topics.several.functions import Derive, conclude_in, derived_law
from derive.topics.several.setting import Setting


def extreme(setting: Setting, variable: Expr, part: Expr, derive: Derive) -> Law:
    """The greatest is below m when all are; the least is above m when all are."""
    work, m = setting.work, setting.point_for(variable)
    is_greatest = isinstance(part, Maximum) or (isinstance(part, Optimum) and part.args[2] > 0)
    member = setting.member(part.body) if isinstance(part, Optimum) else None
    if member is not None and member[0] in setting.identical:
        sources, count = [Element(Symbol(member[0]), S.One)], setting.length(member[0])
    elif isinstance(part, Extremum) and all(setting.leaves(each) == {each} for each in part.args):
        sources, count = list(part.args), S.One
    else:
        raise CannotDerive(f"no rule gives the law of {text(part)}")
    laws = [setting.law_of(sources[0])] if member else independent_laws(setting, sources)
    spans = {law and not law.discrete and len(law.pieces) == 1 and Span(law.low, law.high) for law in laws}
    span = spans.pop()
    if spans or not isinstance(span, Span):
        raise CannotDerive(f"the law of {text(part)} needs continuous laws with one support")
    case, sign = span.condition(m), "<=" if is_greatest else ">"
    outside, work.facts = work.facts, work.facts.assume(case)
    start, chances = len(work.blocks), [Probability(Compare(source, sign, m)) for source in sources]
    if case is not S.true:
        work.say("For {}:", case)
    values = [derive(setting, chance) for chance in chances]
    work.blocks[start:] = [replace(b, case=case) if hasattr(b, "case") else b for b in work.blocks[start:]]
    work.facts = outside.assume(*(condition.relation for condition in work.conditions))

    def whole(parts: Sequence[Expr]) -> Expr:
        every = Factors(*parts) ** count
        return every if is_greatest else Terms(1, -every)

    reason = Prose("all must be at most {}, independently" if is_greatest else "unless all exceed {}, independently", m)
    rows = [Row(whole(chances), reason), Row(whole(values), Prose("from above"))]
    below = conclude_in(work, Probability(Compare(variable, "<=", m)), rows, [case])
    work.say("The density is the slope of that:")
    density = conclude_in(
        work, DerivativeAt(below, m, m, 1), [Row(differentiate(below, m), Prose("differentiate"))], [case]
    )
    return derived_law(setting, variable, m, [Piece(density, span)], False)
