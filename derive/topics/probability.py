"""The density itself, the cdf, and the probability of an event."""

from __future__ import annotations

from functools import cmp_to_key
from itertools import accumulate, pairwise

from sympy import Add, Basic, Expr, S, Symbol, binomial, factorial

from derive.core.algebra import polynomial
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import show_substituted, substitute
from derive.core.facts import Facts, Undecided
from derive.core.law import Law, Piece, Span
from derive.core.logic import AllOf, Compare, IsInteger, between, negate
from derive.core.nodes import Applied, Cases, Indicator, Probability, Quotient, Terms, contains, subexpressions
from derive.core.solution import Prose, Row, Solution, Target
from derive.notation.printing import text
from derive.rules.events import spans_where
from derive.rules.powers import resolved
from derive.rules.reindexing import MOST_TERMS
from derive.rules.rule import Stuck
from derive.topics.expectation import as_table, sum_of, weighted
from derive.topics.totals import Opening, evaluate
from derive.topics.work import Work

_STEPS_OF_A_CDF = 4
_LISTED_MASSES = 4


def total_mass(work: Work, law: Law) -> Expr:
    """Show that the density sums to one, or find what it does sum to."""
    if not law.is_table:
        subject = law.total(Applied(law.name, law.variable), Span.closed(law.low, law.high))
    elif len(law.pieces) > _LISTED_MASSES and is_in_order(work, law):
        subject = Probability(Compare(law.low, "<=", law.random, "<=", law.high))
    else:
        subject = sum_of([Applied(law.name, piece.span.low) for piece in law.pieces])
    line = sum_of([weighted(law, S.One, piece) for piece in as_table(law).pieces])
    return evaluate(
        work,
        subject,
        lambda _: [Row(line, Prose("put in the probabilities" if law.discrete else "put in the density"))],
        converges=law.origin is not None,
    )


def density(work: Work, law: Law, is_shown: bool) -> Solution:
    """`is_shown` says that the total mass has been derived already, in finding a constant."""
    if not is_shown:
        work.say("It is not negative, and its total is 1:")
        total_mass(work, law)
    x = work.argument = _own_variable(work, law)
    result = substitute(law.density_at(x), work.values)
    return work.finish("Density", Applied(law.name, x), result, Target("density", detail=x))


def _own_variable(work: Work, law: Law) -> Symbol:
    """The name of the variable in lower case, whatever letter a typed density used for it."""
    lower = Symbol(law.random.name.lower())
    is_free = lower != law.random and lower not in law.parameters and law.random in work.scope.laws
    return lower if is_free else law.variable


def _parts(law: Law, event: Basic, facts: Facts) -> list[Piece]:
    inner = substitute(event, {law.random: law.variable})
    found = ((piece, spans_where(inner, law.variable, piece.span, law.discrete, facts)) for piece in law.pieces)
    return [Piece(piece.density, span) for piece, spans in found for span in spans]


def _mass(law: Law, parts: list[Piece]) -> Expr:
    at_points = (
        Piece(show_substituted(p.density, {law.variable: p.span.low}), p.span) if p.span.is_point else p for p in parts
    )
    return sum_of([weighted(law, S.One, part) for part in at_points])


def _count(parts: list[Piece], facts: Facts) -> Expr:
    sizes = (
        None if S.Infinity in (p.span.high, -p.span.low) else facts.value(p.span.high - p.span.low + 1) for p in parts
    )
    return Add(*(S.Infinity if size is None else size for size in sizes))


def chance_of(law: Law, event: Basic, rows: list[Row]) -> Opening:
    def opening(facts: Facts) -> list[Row]:
        parts = _parts(law, event, facts)
        if not parts:
            return [
                *rows,
                Row(
                    S.Zero,
                    Prose(
                        "no mass lies there"
                        if law.discrete or not _is_equation(event)
                        else "a single point has no mass"
                    ),
                ),
            ]
        if [(part.span.low, part.span.high) for part in parts] == [(p.span.low, p.span.high) for p in law.pieces]:
            return [*rows, Row(S.One, Prose("all the mass lies there"))]
        if (
            law.discrete
            and _has_a_complement(event, law.random)
            and contains(parts[0].density, factorial, binomial)
            and _count(parts, facts) > 1
        ):
            others = _parts(law, negate(event), facts)
            if _count(others, facts) < min(_count(parts, facts), MOST_TERMS):
                complement = Row(Terms(1, -Probability(negate(event))), Prose("complement"))
                return [*rows, complement, Row(Terms(1, -_mass(law, others)), Prose("add the probabilities"))]
        if len(parts) == 1 and parts[0].span.is_point:
            return [*rows, Row(_mass(law, parts), Prose("the mass at {}", parts[0].span.low))]
        return [
            *rows,
            Row(_mass(law, parts), Prose("add the probabilities" if law.discrete else "integrate the density")),
        ]

    return opening


def _has_a_complement(event: Basic, X: Symbol) -> bool:
    """At X = 0, neither 1/X < 2 nor its opposite holds."""
    comparisons = (node for node in subexpressions(event) if isinstance(node, Compare))
    return all(polynomial(side, X) for node in comparisons for side in node.operands)


def _is_equation(event: Basic) -> bool:
    return isinstance(event, Compare) and event.operators == ("=",)


def _with_other_dummy(work: Work, law: Law, event: Basic) -> Law:
    """The law in a variable that the event does not use."""
    if law.variable not in event.free_symbols:
        return law
    return law.substituted({law.variable: work.fresh("k j i" if law.discrete else "t s y")})


def event_probability(work: Work, law: Law, event: Basic) -> Expr:
    subject, law = Probability(event), _with_other_dummy(work, law, event)
    for node in subexpressions(event) if law.discrete and not law.is_table else ():
        if isinstance(node, Compare) and node.operators in (("=",), ("!=",)):
            for value in (side for side in node.operands if side.is_Symbol and side != law.random):
                if not work.facts.is_integer(value):
                    work.need(IsInteger(value), S.Zero if node == event and _is_equation(event) else S.NaN)
    return evaluate(work, subject, chance_of(law, event, []), converges=True)


def probability(work: Work, law: Law, event: Basic, condition: Basic) -> Solution:
    own = sorted((event.free_symbols | condition.free_symbols) - law.parameters - {law.random}, key=str)
    work.argument = own[0] if own else None
    if condition is S.true:
        return work.finish(
            "Probability", Probability(event), event_probability(work, law, event), Target("average", Indicator(event))
        )
    both = AllOf(event, condition)
    subject, ratio = Probability(event, condition), Quotient(Probability(both), Probability(condition))
    work.write(subject, [Row(ratio, Prose("definition of conditional probability"))])
    work.say("The denominator:")
    below = possible_probability(work, law, condition)
    work.say("The numerator:")
    above = event_probability(work, law, both)
    work.say("Therefore:")
    value = work.conclude(subject, [Row(Quotient(above, below), Prose("put in both"))])
    return work.finish("Probability", subject, value, Target("share", Indicator(event), condition))


def possible_probability(work: Work, law: Law, condition: Basic) -> Expr:
    chance = event_probability(work, law, condition)
    if chance == 0:
        raise InputError(f"the condition {text(condition)} has probability 0")
    for value, case in chance.branches if isinstance(chance, Cases) else ():
        if value == 0:
            work.say("The condition must be possible, so {}.", work.need(negate(case)))
    return resolved(chance, work.facts)


def conditioned(work: Work, law: Law, condition: Basic) -> Law:
    """The law of X given that the condition holds, under a new name."""
    work.say("The condition has probability")
    chance = possible_probability(work, law, condition)
    try:
        parts = _parts(_with_other_dummy(work, law, condition), condition, work.facts)
    except (Stuck, Undecided):
        raise CannotDerive(f"declare where {text(condition)} lies in the support, so that one case applies") from None
    law = _with_other_dummy(work, law, condition)
    pieces = [
        Piece(substitute(p.density, {law.variable: p.span.low} if p.span.is_point else {}) / chance, p.span)
        for p in parts
    ]
    pieces.sort(key=cmp_to_key(lambda a, b: -1 if work.facts.holds(Compare(a.span.high, "<=", b.span.low)) else 0))
    given = Law(work.fresh("Y Z W"), law.variable, tuple(pieces), law.discrete, work.fresh("g h q"))
    work.say(
        "Let {} be {} given that {}: the same density there, divided by that probability.",
        given.random,
        law.random,
        condition,
    )
    work.blocks.append(given)
    work.laws.insert(0, given)
    return given


def cdf_opening(work: Work, law: Law, x: Symbol) -> Opening:
    event = Compare(law.random, "<=", x)
    return chance_of(
        _with_other_dummy(work, law, event), event, [Row(Probability(event), Prose("definition of the cdf"))]
    )


def cumulative(law: Law) -> list[tuple[Expr, Expr]]:
    """(value, the probability up to and including it) for a table in increasing order."""
    return list(
        zip((piece.span.low for piece in law.pieces), accumulate(piece.density for piece in law.pieces), strict=True)
    )


def is_in_order(work: Work, law: Law) -> bool:
    return all(work.facts.holds(Compare(a.span.high, "<", b.span.low)) for a, b in pairwise(law.pieces))


def cdf(work: Work, law: Law) -> Solution:
    x = work.argument = _own_variable(work, law)
    subject, target = Applied(work.fresh("F G"), x), Target("average", Indicator(Compare(law.random, "<=", x)))
    table = as_table(law, _STEPS_OF_A_CDF)
    if not (table.is_table and is_in_order(work, table)):
        return work.finish(
            "Cumulative distribution function",
            subject,
            evaluate(work, subject, cdf_opening(work, law, x), converges=True),
            target,
        )
    steps = [(S.NegativeInfinity, S.Zero), *cumulative(table), (S.Infinity, S.One)]
    branches = [(total, between(low, x, high, low_closed=True)) for (low, total), (high, _) in pairwise(steps)]
    rows = [
        Row(Probability(Compare(law.random, "<=", x)), Prose("definition of the cdf")),
        Row(Cases.of(branches), Prose("add the probabilities up to {}", x)),
    ]
    return work.finish("Cumulative distribution function", subject, work.conclude(subject, rows), target)
