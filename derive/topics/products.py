"""The product of two densities, normalised."""

from __future__ import annotations

from dataclasses import replace

from sympy import Expr, S, Symbol

from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.law import Law, Span
from derive.core.logic import Compare
from derive.core.nodes import Applied, Factors, Quotient, Word
from derive.core.rational import factored
from derive.core.solution import Prose, Row, Solution, Target
from derive.distributions.catalogue import law_of_family
from derive.rules.equations import neat
from derive.topics.estimation.kernels import family_of
from derive.topics.totals import evaluate
from derive.topics.work import Work


def product_of(work: Work, laws: tuple[Law, Law]) -> Solution:
    p, q = (law.substituted(work.values) for law in laws)
    x, span = p.variable, p.pieces[0].span
    if p.pieces[1:] or q.pieces[1:] or (p.discrete, p.low, p.high) != (q.discrete, q.low, q.high):
        raise CannotDerive("a product of two densities needs each as one formula, on the same support")
    both, labels = Factors(p.pieces[0].density, q.pieces[0].density), Factors(Applied(p.name, x), Applied(q.name, x))
    inside = work.facts.assume(p.inside(span if p.discrete else Span(span.low, span.high), x))
    match = family_of(p.pieces[0].density * q.pieces[0].density, x, span, p.discrete, inside)
    if match is None:
        raise CannotDerive("the product is not the kernel of a known family")
    values: dict[Symbol, Expr] = {}
    for slot, value in match.values.items():
        values[slot] = neat(factored(substitute(value, values)), work.facts)
    arguments = tuple(map(values.__getitem__, match.slots))
    for parameter, argument in zip(match.family.parameters, arguments, strict=True):
        if not work.facts.holds(need := parameter.domain.condition(argument)):
            work.need(need)
    work.say("The total of the product:")
    whole = p.total(labels, span)
    total = evaluate(work, whole, lambda _: [Row(p.total(both, span), Prose("put in both densities"))])
    law = law_of_family(match.family.name, arguments)
    law = replace(law.substituted({law.variable: x}), random=work.fresh("W Z V"), name=work.fresh("h r u"))
    work.say("Dividing by it leaves a density:")
    rows = [
        Row(Quotient(both, total), Prose("from above")),
        Row(law.pieces[0].density, Prose("gather the terms in {}; the constants cancel", x)),
    ]
    work.write(Quotient(labels, whole), rows, S.true if span == Span() else p.inside(Span(span.low, span.high), x))
    work.say(
        "So the normalised product is the law {}.",
        Compare(law.random, "~", Applied(Word.of(match.family.name), *arguments)),
    )
    work.laws.insert(0, law)
    work.argument = x
    return work.finish("Product of densities", Applied(law.name, x), law.density_at(x), Target("density", detail=x))
