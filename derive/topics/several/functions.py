"""The law of a transformation, of a sum, of a sample's least or greatest value, and of a mixture."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from sympy import Basic, Expr, S, Symbol, factorial, gamma

from derive.core.algebra import differentiate, linear
from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.forms import Element, Optimum
from derive.core.joint import JointDensity
from derive.core.law import Law, Piece, Span
from derive.core.logic import Compare, IsInteger, all_of, equation
from derive.core.nodes import (
    Absolute,
    Applied,
    Binder,
    Cases,
    DerivativeAt,
    Expectation,
    Extremum,
    Factors,
    Integral,
    Maximum,
    Probability,
    Sum,
    Terms,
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
from derive.topics.several import regions
from derive.topics.several.algebra import combination
from derive.topics.several.setting import Setting
from derive.topics.several.terms import added, density_label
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


def derived_law(setting: Setting, variable: Expr, point: Symbol, pieces: list[Piece], discrete: bool) -> Law:
    """With its family named, if it has one."""
    law = Law(variable, point, tuple(pieces), discrete, Symbol("p" if discrete else "f"), is_derived=True)
    if len(pieces) == 1 and not law.is_table and not contains(pieces[0].density, Binder, Cases):
        span, facts = pieces[0].span, setting.work.facts
        inside = facts.assume(Span(span.low, span.high).condition(point), IsInteger(point) if discrete else S.true)
        if match := family_of(pieces[0].density, point, span, discrete, inside):
            values: dict[Symbol, Expr] = {}
            for slot, value in match.values.items():
                values[slot] = neat(substitute(value, values), facts)
            named = Applied(Word.of(match.family.name), *map(values.__getitem__, match.slots))
            setting.work.say("So {}.", Compare(variable, "~", named))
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
    return derived_law(setting, variable, y, pieces, False)


def _branches(curve: Expr, x: Symbol, y: Symbol, piece: Piece, facts: Facts) -> list[tuple[Expr, Expr, Span]]:
    """(the density, the inverse, the image) for each stretch."""
    low, high = piece.span.low, piece.span.high
    inside = facts.assume(Span(low, high).condition(x))
    if contains(curve, Extremum, Cases):
        raise CannotDerive(f"{text(curve)} may be constant on a stretch, and then has no density")
    breaks = [*divisors(curve), *(node.args[0] for node in subexpressions(curve) if isinstance(node, Absolute))]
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
            ends = [Approach(x, end, side, facts).limit(smooth) for end, side in ((first, 1), (last, -1))]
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


def law_of_total(setting: Setting, variable: Expr, part: Expr, derive: Derive) -> Law:
    if isinstance(part, Optimum | Extremum):
        return _extreme(setting, variable, part, derive)
    weights = combination(setting, part, ())
    shift, leaves = weights.pop(S.One, S.Zero), setting.leaves(part)
    if len(weights) == 2 and set(weights) == leaves:
        return _convolution(setting, variable, weights, shift)
    raise CannotDerive(f"no rule gives the law of {text(part)}")


def _require_independent(setting: Setting, variables: Sequence[Expr]) -> list[Law]:
    laws = [setting.law_of(variable) for variable in variables]
    for variable, law in zip(variables, laws, strict=True):
        if law is None or law.pieces[1:] or setting.parents(variable):
            raise CannotDerive(f"this needs the law of {text(variable)} as one formula")
        if not setting.are_independent({variable}, set(variables) - {variable}):
            raise setting.missing(f"the joint law of {' and '.join(map(text, variables))}")
    return [law for law in laws if law]


def _convolution(setting: Setting, variable: Expr, weights: dict[Expr, Expr], shift: Expr) -> Law:
    work, ((first, a), (second, b)) = setting.work, weights.items()
    x = setting.point_for(first)
    z = setting.point_for(variable, [x])
    other = neat((z - a * x - shift) / b, work.facts)
    size = resolved(Absolute(1 / b), work.facts)
    if isinstance(joint := setting.joint_of({first, second}), JointDensity):
        at = {joint.points[joint.variables.index(first)]: x, joint.points[joint.variables.index(second)]: other}
        gaps = [substitute(gap, at) for gap in joint.gaps]
        labels, factors = [Applied(Symbol("f"), *map(at.__getitem__, joint.points))], [substitute(joint.density, at)]
    else:
        laws = _require_independent(setting, [first, second])
        factors = [
            substitute(law.pieces[0].density, {law.variable: at}) for law, at in zip(laws, (x, other), strict=True)
        ]
        gaps = [*regions.gaps_around(laws[0], x), *regions.gaps_around(laws[1], other)]
        labels = [density_label(first, x), density_label(second, other)]
        if any(law.discrete for law in laws):
            return _discrete_convolution(setting, variable, laws, (first, second), (x, z), factors, (a, b, shift))
    scale = [size] * (size != 1)
    opening = Row(Integral(Factors(*scale, *labels), x, S.NegativeInfinity, S.Infinity), Prose("convolution"))
    region = JointDensity((first, variable), (x, z), Factors(*scale, *factors), tuple(gaps))
    return derived_law(
        setting, variable, z, regions.integrated_out(work, density_label(variable, z), region, z, opening), False
    )


def _discrete_convolution(
    setting: Setting,
    variable: Expr,
    laws: list[Law],
    sources: tuple[Expr, Expr],
    points: tuple[Symbol, Symbol],
    factors: list[Expr],
    line: tuple[Expr, ...],
) -> Law:
    (x, z), (first, second) = points, laws
    if line != (1, 1, 0) or not all(law.discrete and law.high is S.Infinity and law.low.is_Integer for law in laws):
        raise CannotDerive("the sum of two discrete laws is supported for tables, and for laws with no upper end")
    span = Span.closed(first.low + second.low, S.Infinity)
    case = first.inside(span, z)
    chances = [Probability(equation(source, at)) for source, at in zip(sources, (x, z - x), strict=True)]
    total = Sum(Factors(*factors), x, first.low, z - second.low)
    rows = [
        Row(total.over(Factors(*chances)), Prose("convolution, by independence")),
        Row(total, Prose("put in the mass functions")),
    ]
    setting.work.say("For {}:", case)
    mass = setting.work.write(
        Probability(equation(variable, z)), [*rows, *regions.inner_rows(setting.work, total, case)], case
    )
    return derived_law(setting, variable, z, [Piece(mass, span)], True)


def _extreme(setting: Setting, variable: Expr, part: Expr, derive: Derive) -> Law:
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
    laws = [setting.law_of(sources[0])] if member else _require_independent(setting, sources)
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


def mixture(setting: Setting, variable: Expr, point: Symbol, derive: Derive) -> Law:
    """The marginal law of a variable whose parameters are random."""
    work, law = setting.work, setting.law_of(variable)
    assert law is not None
    if law.pieces[1:] or setting.leaves(law.low, law.high):
        raise CannotDerive(
            f"the support of {text(variable)} moves with another variable, so no rule gives its marginal law"
        )
    span = law.pieces[0].span
    case = law.inside(span if law.discrete else Span(span.low, span.high), point)
    subject = Probability(equation(variable, point)) if law.discrete else density_label(variable, point)
    averaged = Expectation(substitute(law.pieces[0].density, {law.variable: point}))
    outside, work.facts, start = work.facts, work.facts.assume(case), len(work.blocks)
    if case is not S.true:
        work.say("For {}:", case)
    value = derive(setting, averaged)
    work.say("So:")
    rows = [Row(averaged, Prose("average the conditional law")), Row(value, Prose("from above"))]
    if value.has(gamma(point + 1)):
        rows.append(
            Row(
                substitute(value, {gamma(point + 1): factorial(point)}),
                Prose("{}", equation(gamma(point + 1), factorial(point))),
            )
        )
    value = work.write(subject, rows)
    work.blocks[start:] = [replace(b, case=case) if hasattr(b, "case") else b for b in work.blocks[start:]]
    work.facts = outside.assume(*(condition.relation for condition in work.conditions))
    return derived_law(setting, variable, point, [Piece(value, span)], law.discrete)
