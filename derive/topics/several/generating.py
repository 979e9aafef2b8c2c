"""The law of a sum of independent variables, recognised from the product of their moment generating functions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from sympy import Add, Expr, Mul, S, Symbol, exp, log

from derive.core.algebra import differentiate
from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.facts import Facts, Undecided
from derive.core.forms import Element
from derive.core.law import Law
from derive.core.logic import Compare, all_of
from derive.core.nodes import Applied, Expectation, Factors, Sum, Word
from derive.core.scope import Scope
from derive.core.solution import Chain, Prose, Row
from derive.distributions.catalogue import FAMILIES, law_of_family
from derive.distributions.family import Family
from derive.rules.powers import merged
from derive.rules.rule import Stuck
from derive.topics.estimation.stationary import is_zero
from derive.topics.expectation import expect
from derive.topics.several.functions import Derive
from derive.topics.several.setting import Setting
from derive.topics.work import Work

# Where to look. Which parameter adds up, and which laws are special cases, is found from the functions themselves.
_CANDIDATES = [f for f in FAMILIES if f.name in ("Binomial", "Poisson", "NegativeBinomial", "Gamma", "ChiSquared")]
_T, _X = Symbol("#t"), Symbol("#X")


class Total(NamedTuple):
    """`count` copies of each source add up to a variable of this family."""

    sources: list[Expr]
    count: Expr
    family: Family
    arguments: tuple[Expr, ...]


@cache
def _slope_of_log(name: str) -> tuple[tuple[Symbol, ...], Expr]:
    """The derivative of the logarithm of a family's MGF. It fixes the MGF, and adds up over independent terms."""
    family = next(family for family in FAMILIES if family.name == name)
    slots = tuple(Symbol(f"#{parameter.letter}") for parameter in family.parameters)
    facts = Facts().assume(*(p.domain.condition(slot) for p, slot in zip(family.parameters, slots, strict=True)))
    work = Work(Scope(facts), argument=_T)
    work.begin()
    value = expect(work, replace(law_of_family(name, slots), random=_X), exp(_T * _X))
    return slots, differentiate(log(value), _T)


def _slope(name: str, arguments: tuple[Expr, ...]) -> Expr:
    slots, slope = _slope_of_log(name)
    return substitute(slope, dict(zip(slots, arguments, strict=True)))


def _as_members(law: Law, family: Family, own: tuple[Expr, ...]) -> Iterator[tuple[Expr, ...]]:
    """The arguments at which the family is this law, as Gamma(1, λ) is Exponential(λ)."""
    assert law.origin is not None
    if law.origin.name == family.name:
        yield own
    elif law.discrete == family.discrete and law.low == 0 and len(own) < len(family.parameters):
        wanted = _slope(law.origin.name, own)
        choices = product((S.One, *own), repeat=len(family.parameters))
        yield from (each for each in choices if is_zero(_slope(family.name, each) - wanted))


def total_of(setting: Setting, formula: Expr) -> Total | None:
    """None unless it is a plain sum of independent variables, whose law is a family's."""
    member = setting.member(formula.body) if isinstance(formula, Sum) else None
    if member and member[0] in setting.identical and member[1] == formula.variable:
        sources, count = [Element(Symbol(member[0]), S.One)], formula.high - formula.low + 1
        is_apart = setting.is_independent_across(set(sources), ()) and not setting.leaves(count)
    elif formula.is_Add and set(formula.args) == setting.leaves(formula):
        sources, count = sorted(formula.args, key=str), S.One
        is_apart = all(setting.are_independent({each}, set(sources) - {each}) for each in sources)
    else:
        return None
    laws = [law.substituted(setting.work.values) for each in sources if (law := setting.law_of(each))]
    origins = [law.origin for law in laws if law.origin and not setting.leaves(*law.parameters)]
    if not is_apart or len(origins) < len(sources):
        return None
    for family in sorted(_CANDIDATES, key=lambda family: family.name != origins[0].name):
        try:
            members = [
                next(_as_members(law, family, o.sampler_arguments), ()) for law, o in zip(laws, origins, strict=True)
            ]
        except (CannotDerive, Stuck, Undecided):
            return None
        if not all(members):
            continue
        wanted = count * Add(*(_slope(family.name, each) for each in members))
        for place in range(len(family.parameters)):
            arguments = (*members[0][:place], count * Add(*(each[place] for each in members)), *members[0][place + 1 :])
            if is_zero(_slope(family.name, arguments) - wanted):
                return Total(sources, count, family, arguments)
    return None


def by_generating_functions(setting: Setting, variable: Expr, total: Total, derive: Derive) -> Law:
    work, facts, argument = setting.work, setting.work.facts, setting.work.argument
    start, known, t = len(work.blocks), len(work.conditions), work.fresh("t s r")
    work.argument = t
    nodes = [Expectation(exp(t * source)) for source in total.sources]
    values = [derive(setting, node) for node in nodes]
    needs = [condition.relation for condition in work.conditions[known:]]
    work.blocks.append(Prose("For ") + Prose.listing(needs) + ", the sum has" if needs else Prose("The sum has"))
    rows = [
        Row(Factors(*nodes) ** total.count, Prose("the terms are independent" + ", with one law" * (total.count != 1))),
        Row(
            Factors(*values) ** total.count if total.count != 1 else Factors(*map(Factors, values)), Prose("from above")
        ),
    ]
    if total.count == 1:
        rows.append(Row(merged(Mul(*values), work.facts), Prose("add the exponents"), is_optional=True))
    work.write(Expectation(exp(t * variable)), rows)
    # The range of t is needed only here.
    case = all_of(needs)
    blocks = [replace(b, case=all_of([b.case, case])) if isinstance(b, Chain) else b for b in work.blocks[start:]]
    opening = Prose("Use moment generating functions:")
    work.blocks[start:], work.conditions[known:], work.facts, work.argument = [opening, *blocks], [], facts, argument
    for node in nodes:
        setting.lemmas.pop(node, None)
    named = Applied(Word.of(total.family.name), *total.arguments)
    work.say("That is the function of {}, and it determines the law. So {}.", named, Compare(variable, "~", named))
    law = law_of_family(total.family.name, total.arguments)
    point = setting.point_for(variable, total.arguments)
    return replace(law.substituted({law.variable: point}), random=variable, name=Symbol("p" if law.discrete else "f"))
