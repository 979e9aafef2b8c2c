"""The law of a sum, a product or a ratio of two variables, and of any function of a few finite ones."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod

from sympy import Add, Expr, Mul, S, Symbol

from derive.core.algebra import differentiate, linear
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import release, substitute
from derive.core.facts import Facts
from derive.core.joint import JointDensity
from derive.core.law import Law, Piece, Span
from derive.core.logic import Compare, equation
from derive.core.nodes import (
    Absolute,
    Binder,
    Factors,
    Integral,
    Probability,
    Sum,
    depends,
)
from derive.core.rational import factored
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.rules.equations import neat
from derive.rules.powers import resolved
from derive.topics.expectation import as_table
from derive.topics.several import regions
from derive.topics.several.algebra import MOST_CASES
from derive.topics.several.functions import derived_law
from derive.topics.several.setting import Setting
from derive.topics.several.tables import total_rows
from derive.topics.several.terms import added, density_label, joint_label

_MOST_CELLS, _NAMED_TERMS = 10_000, 3


def independent_laws(setting: Setting, variables: Sequence[Expr]) -> list[Law]:
    laws = [setting.law_of(variable) for variable in variables]
    for variable, law in zip(variables, laws, strict=True):
        if law is None or law.pieces[1:] or setting.parents(variable):
            raise CannotDerive(f"this needs the law of {text(variable)} as one formula")
        if not setting.are_independent({variable}, set(variables) - {variable}):
            raise setting.missing(f"the joint law of {' and '.join(map(text, variables))}")
    return [law for law in laws if law]


def of_two(setting: Setting, variable: Expr, formula: Expr) -> Law:
    """The new variable takes the place of one of the two, and the other is integrated out."""
    work, (kept, solved) = setting.work, _roles(setting, formula)
    x = setting.point_for(kept)
    z = setting.point_for(variable, [x])
    lines = _fraction_in(substitute(formula, {kept: x}), solved)
    assert lines is not None
    (a, b), (c, d) = lines
    other = neat((z * d - b) / (a - z * c), work.facts)
    if isinstance(joint := setting.joint_of({kept, solved}), JointDensity):
        at = {joint.points[joint.variables.index(kept)]: x, joint.points[joint.variables.index(solved)]: other}
        gaps = [substitute(gap, at) for gap in joint.gaps]
        labels = [joint_label(joint.variables, map(at.__getitem__, joint.points))]
        factors = [substitute(joint.density, at)]
    else:
        laws = independent_laws(setting, [kept, solved])
        factors = [
            substitute(law.pieces[0].density, {law.variable: at}) for law, at in zip(laws, (x, other), strict=True)
        ]
        gaps = [*regions.gaps_around(laws[0], x), *regions.gaps_around(laws[1], other)]
        labels = [density_label(kept, x), density_label(solved, other)]
        if any(law.discrete for law in laws):
            return _discrete_convolution(setting, variable, laws, (kept, solved), (x, z), factors, other)
    size = resolved(Absolute(neat(differentiate(other, z), work.facts)), work.facts)
    is_sum, scale = not size.free_symbols & {x, z}, [size] * (size != 1)
    if not is_sum:
        work.say(
            "Where {}, the value {} needs {}, whose derivative by {} has the absolute value {}.",
            equation(kept, x),
            z,
            equation(solved, other),
            z,
            size,
        )
        gaps = _cleared(gaps, x, z, work.facts)
    whole = Integral(Factors(*scale, *labels), x, S.NegativeInfinity, S.Infinity)
    opening = Row(whole, Prose("convolution") if is_sum else Prose("change of variable, and integrate out {}", x))
    region = JointDensity((kept, variable), (x, z), Factors(*scale, *factors), tuple(gaps))
    pieces = regions.integrated_out(work, density_label(variable, z), region, z, opening)
    return derived_law(setting, variable, z, pieces, False)


def _fraction_in(formula: Expr, variable: Expr) -> list[tuple[Expr, Expr]] | None:
    """The slope and the constant of its numerator and of its denominator, if both are linear."""
    slot = Symbol("#solved")
    lines = [
        linear(p, slot) if depends(p, slot) else (S.Zero, p)
        for p in substitute(formula, {variable: slot}).as_numer_denom()
    ]
    return None if None in lines else [line for line in lines if line]


def _roles(setting: Setting, formula: Expr) -> tuple[Expr, Expr]:
    """The variable to integrate out, and the one to solve for: a ratio's numerator, and else the second."""
    first, second = sorted(setting.leaves(formula), key=str)
    above = setting.leaves(formula.as_numer_denom()[0])
    for kept, solved in [(first, second), (second, first)][:: -1 if above == {first} else 1]:
        if _fraction_in(formula, solved) is not None:
            return kept, solved
    raise CannotDerive(f"no rule gives the law of {text(formula)}")


def _cleared(gaps: list[Expr], x: Symbol, z: Symbol, facts: Facts) -> list[Expr]:
    """With no fractions, and without the factors that the other gaps show to be positive."""
    for point in (x, z):
        inside = facts.assume(*(Compare(gap, ">", 0) for gap in gaps if gap.free_symbols & {x, z} == {point}))
        gaps = [
            gap
            if gap.free_symbols & {x, z} == {point}
            else Mul(
                *(f for side in factored(gap).as_numer_denom() for f in Mul.make_args(side) if not inside.positive(f))
            )
            for gap in gaps
        ]
    return [gap for gap in gaps if gap != 1]


def finite_laws(setting: Setting, formula: Expr) -> dict[Expr, Law] | None:
    """If its variables are independent, and each has a few numeric values."""
    leaves = setting.leaves(formula)
    own = {leaf: law for leaf in sorted(leaves, key=str) if (law := setting.law_of(leaf)) and not setting.parents(leaf)}
    laws = {leaf: as_table(law.substituted(setting.work.values), MOST_CASES) for leaf, law in own.items()}
    is_finite = all(law.is_table and all(piece.span.low.is_number for piece in law.pieces) for law in laws.values())
    is_few = is_finite and prod(len(law.pieces) for law in laws.values()) <= _MOST_CELLS
    is_apart = all(setting.are_independent({leaf}, leaves - {leaf}) for leaf in leaves)
    return laws if laws.keys() == leaves and is_few and is_apart and not formula.has(Binder) else None


def by_outcomes(setting: Setting, variable: Expr, formula: Expr, laws: dict[Expr, Law]) -> Law:
    """Each value gathers the outcomes that give it."""
    work, ways = setting.work, dict[Expr, list[tuple[Piece, ...]]]()
    for outcome in product(*(law.pieces for law in laws.values())):
        value = substitute(formula, {leaf: piece.span.low for leaf, piece in zip(laws, outcome, strict=True)})
        if value.has(S.ComplexInfinity, S.NaN, S.ImaginaryUnit):
            raise InputError(f"{text(formula)} has no real value at one of the outcomes")
        ways.setdefault(value, []).append(outcome)
    if not all(value.is_number for value in ways):
        raise CannotDerive(f"cannot tell which values of {text(formula)} coincide")
    work.say("For each value, add the outcomes that give it. By independence, each has a product for its probability.")
    pieces = []
    for value in sorted(ways):
        terms = [Factors(*(piece.density for piece in outcome)) for outcome in ways[value]]
        named = [
            Factors(*(Probability(equation(leaf, piece.span.low)) for leaf, piece in zip(laws, outcome, strict=True)))
            for outcome in ways[value][: _NAMED_TERMS + 1]
        ]
        rows = [Row(added(named), Prose("independence"))] * (len(terms) <= _NAMED_TERMS)
        rows += total_rows(terms, Add(*map(release, terms)), "put in the probabilities")
        pieces.append(Piece(work.conclude(Probability(equation(variable, value)), rows), Span.closed(value, value)))
    return derived_law(setting, variable, setting.point_for(variable), pieces, True)


def _discrete_convolution(
    setting: Setting,
    variable: Expr,
    laws: list[Law],
    sources: tuple[Expr, Expr],
    points: tuple[Symbol, Symbol],
    factors: list[Expr],
    other: Expr,
) -> Law:
    (x, z), (first, second) = points, laws
    if other != z - x or not all(law.discrete and law.high is S.Infinity and law.low.is_Integer for law in laws):
        raise CannotDerive("of two discrete laws with many values, only a sum is supported, and only with no upper end")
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
