"""The law of a function of one variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from sympy import Basic, Expr, S, Symbol, cos, sin, tan

from derive.core.algebra import differentiate, linear
from derive.core.data import Conditional
from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.law import Law, Piece, Span
from derive.core.logic import Compare, IsInteger, all_of, equation
from derive.core.nodes import (
    Absolute,
    Applied,
    Binder,
    Cases,
    DerivativeAt,
    Extremum,
    Factors,
    Probability,
    Sum,
    Word,
    contains,
    depends,
    divisors,
    subexpressions,
)
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.rules.equations import isolate, neat, zeros
from derive.rules.events import point_between, points_inside
from derive.rules.growth import Approach
from derive.rules.powers import resolved
from derive.rules.tidy import tidy
from derive.topics.estimation.kernels import family_of
from derive.topics.expectation import as_table
from derive.topics.several.setting import Setting
from derive.topics.several.terms import Given, added, density_label
from derive.topics.work import Work

Derive = Callable[[Setting, Expr], Expr]


def conclude_in(work: Work, subject: Expr, rows: list[Row], cases: Sequence[Basic]) -> Expr:
    """Write rows that hold on a range, and simplify the last there."""
    case = all_of(list(cases))
    if case is not S.true:
        work.say("For {}:", case)
    return work.write(subject, [*rows, *tidy(rows[-1].expression, work.facts.assume(*cases))], case)


def is_total(setting: Setting, part: Basic) -> bool:
    """The sum or the mean of a sample's members."""
    is_sum = isinstance(part, Sum) and setting.member(part.body) is not None and not setting.leaves(*part.args[2:])
    return is_sum or bool(setting.sample_behind(part))


def plain_law(variable: Expr, point: Symbol, pieces: list[Piece], discrete: bool) -> Law:
    return Law(variable, point, tuple(pieces), discrete, Symbol("p" if discrete else "f"), is_derived=True)


def derived_law(
    setting: Setting, variable: Expr, point: Symbol, pieces: list[Piece], discrete: bool, given: Given = ()
) -> Law:
    """With its family named, if it has one."""
    law = plain_law(variable, point, pieces, discrete)
    if len(pieces) == 1 and not law.is_table and not contains(pieces[0].density, Binder, Cases):
        span, facts = pieces[0].span, setting.work.facts
        inside = facts.assume(Span(span.low, span.high).condition(point), IsInteger(point) if discrete else S.true)
        if match := family_of(pieces[0].density, point, span, discrete, inside):
            values: dict[Symbol, Expr] = {}
            for slot, value in match.values.items():
                values[slot] = neat(substitute(value, values | setting.work.values), facts)
            named = Applied(Word.of(match.family.name), *map(values.__getitem__, match.slots))
            setting.work.say("So {}.", Compare(Conditional(variable, *given) if given else variable, "~", named))
    return law


def transformed(setting: Setting, variable: Expr, formula: Expr, source: Expr, law: Law, derive: Derive) -> Law:
    """Change of variable, adding over the stretches on which the function is monotone."""
    work, x = setting.work, law.variable
    y = setting.point_for(variable, [x])
    curve = substitute(formula, {source: x})
    if law.discrete:
        return _of_discrete(setting, variable, formula, source, law, derive)
    branches = [branch for piece in law.pieces for branch in _branches(curve, x, y, piece, work.facts)]
    ends = [end for _, _, image in branches for end in (image.low, image.high)]
    cuts = [S.NegativeInfinity, *points_inside(ends, S.NegativeInfinity, S.Infinity, work.facts), S.Infinity]
    inverses = Prose.listing([equation(x, inverse) for _, inverse, _ in branches])
    kind = "is monotone, with inverse " if len(branches) == 1 else "is monotone in stretches, with inverses "
    work.blocks.append(Prose("The map {} " + kind, equation(y, curve)) + inverses + ".")
    pieces = []
    for low, high in pairwise(cuts):
        middle, case = point_between(low, high), Span(low, high).condition(y)
        own = [(density, inverse) for density, inverse, image in branches if work.facts.decide(image.condition(middle))]
        if not own:
            continue
        inside = work.facts.assume(case)
        general = [Factors(density_label(source, h), Absolute(DerivativeAt(h, y, y, 1))) for _, h in own]
        slopes = [resolved(Absolute(neat(differentiate(h, y), inside)), inside) for _, h in own]
        filled = [Factors(substitute(f, {x: Factors(h)}), slope) for (f, h), slope in zip(own, slopes, strict=True)]
        rows = [
            Row(added(general), Prose("change of variable")),
            Row(added(filled), Prose("put in the density, and differentiate")),
        ]
        pieces.append(Piece(conclude_in(work, density_label(variable, y), rows, [case]), Span(low, high)))
    if not pieces:
        raise CannotDerive(f"cannot find the range of {text(formula)}")
    return derived_law(setting, variable, y, pieces, False)


def _branches(curve: Expr, x: Symbol, y: Symbol, piece: Piece, facts: Facts) -> list[tuple[Expr, Expr, Span]]:
    """(the density, the inverse, the image) for each stretch."""
    low, high = piece.span.low, piece.span.high
    inside = facts.assume(Span(low, high).condition(x))
    if contains(curve, Extremum, Cases):
        raise CannotDerive(f"{text(curve)} may be constant on a stretch, and then has no density")
    breaks = [*divisors(curve), *(node.args[0] for node in subexpressions(curve) if isinstance(node, Absolute))]
    for node in (node for node in subexpressions(curve) if isinstance(node, tan) and depends(node, x)):
        if not inside.positive(cos(node.args[0])):
            raise CannotDerive(f"{text(node)} has a rule only between −π/2 and π/2")
    corners = points_inside([root for each in breaks for root in zeros(each, x, inside)], low, high, facts)
    branches = []
    for start, stop in pairwise([low, *corners, high]):
        here = facts.assume(Span(start, stop).condition(x))
        smooth = resolved(curve, here)
        turns = points_inside(zeros(neat(differentiate(smooth, x), here), x, here), start, stop, facts)
        for first, last in pairwise([start, *turns, stop]):
            own = facts.assume(Span(first, last).condition(x))
            if not depends(smooth, x) or substitute(smooth, {x: point_between(first, last)}).has(S.ImaginaryUnit):
                raise CannotDerive(f"{text(curve)} is constant or not real on part of the support")
            ratio = smooth.replace(tan, lambda angle: sin(angle) / cos(angle))
            ends = [Approach(x, end, side, facts).limit(ratio) for end, side in ((first, 1), (last, -1))]
            image = Span(*(ends if facts.precedes(*ends) else ends[::-1]))
            steps = isolate(smooth, y, x, own.assume(image.condition(y)))
            branches.append((piece.density, steps[-1].right if steps else y, image))
    return branches


def _of_discrete(setting: Setting, variable: Expr, formula: Expr, source: Expr, law: Law, derive: Derive) -> Law:
    y, table = setting.point_for(variable, [law.variable]), as_table(law, 24)
    if table.is_table:
        values = dict.fromkeys(substitute(formula, {source: piece.span.low}) for piece in table.pieces)
        ordered = sorted(values) if all(value.is_number for value in values) else list(values)
        pieces = [Piece(derive(setting, Probability(equation(formula, v))), Span.closed(v, v)) for v in ordered]
        return derived_law(setting, variable, y, pieces, True)
    line = linear(formula, source)
    if line is None or line[0] not in (1, -1) or not setting.work.facts.is_integer(line[1]) or law.pieces[1:]:
        raise CannotDerive("of a discrete law with many values, only shifts and reflections are supported")
    inverse, ends = (y - line[1]) / line[0], [line[0] * end + line[1] for end in (law.low, law.high)]
    span = Span.closed(*ends[:: line[0]])
    rows = [
        Row(Probability(equation(source, inverse)), Prose("solve for {}", source)),
        Row(substitute(law.pieces[0].density, {law.variable: inverse}), Prose("put in the mass function")),
    ]
    mass = conclude_in(setting.work, Probability(equation(variable, y)), rows, [law.inside(span, y)])
    return derived_law(setting, variable, y, [Piece(mass, span)], True)
