"""E[g(X)]: by linearity where that helps, and otherwise from the definition. Each is derived once and cited."""

from __future__ import annotations

from dataclasses import replace

from sympy import Add, Expr, S, Symbol, acos, asin, log

from derive.core.algebra import collect, linear, multiplied_out, polynomial, separate
from derive.core.errors import CannotDerive
from derive.core.exact import show_substituted, substitute
from derive.core.facts import Undecided
from derive.core.law import Law, Piece, Span
from derive.core.logic import Compare, IsInteger, equation
from derive.core.nodes import Expectation, Factors, Terms, depends, subexpressions
from derive.core.rational import factored
from derive.core.solution import Prose, Row
from derive.notation.layout import ordered_terms
from derive.notation.printing import text
from derive.rules.convergence import NEVER, Tail
from derive.rules.equations import neat
from derive.rules.events import spans_where
from derive.rules.growth import Approach
from derive.rules.powers import resolved
from derive.rules.rule import Stuck
from derive.topics.totals import evaluate, settle_convergence, tails_of
from derive.topics.work import Work

_LISTED_POINTS = 2


def as_table(law: Law, most: int = _LISTED_POINTS) -> Law:
    """A discrete law with few values, as a table of them."""
    counts = [piece.span.high - piece.span.low + 1 for piece in law.pieces]
    if not law.discrete or law.is_table or not all(count.is_Integer for count in counts) or sum(counts) > most:
        return law
    points = [
        (piece, piece.span.low + step) for piece, count in zip(law.pieces, counts, strict=True) for step in range(count)
    ]
    pieces = (
        Piece(substitute(piece.density, {law.variable: point}), Span.closed(point, point)) for piece, point in points
    )
    return replace(law, pieces=tuple(pieces))


def weighted(law: Law, statistic: Expr, piece: Piece) -> Expr:
    """The piece's share of the mean of a statistic, which is in the law's variable."""
    if law.discrete and piece.span.is_point:
        value = (substitute if statistic.is_Symbol else show_substituted)(statistic, {law.variable: piece.span.low})
        return piece.density if statistic == 1 else Factors(value, piece.density)
    return law.total(piece.density if statistic == 1 else Factors(statistic, piece.density), piece.span)


def sum_of(parts: list[Expr]) -> Expr:
    return parts[0] if len(parts) == 1 else Terms(*parts)


def _definition(law: Law, statistic: Expr) -> Row:
    inner = substitute(statistic, {law.random: law.variable})
    line = sum_of([weighted(law, inner, piece) for piece in as_table(law).pieces])
    return Row(line, Prose("definition of the mean" if statistic == law.random else "definition of expectation"))


def expect(work: Work, law: Law, statistic: Expr) -> Expr:
    if not depends(statistic, law.random):
        return statistic
    subject = Expectation(statistic)
    if subject not in work.lemmas:
        work.lemmas[subject] = expect_as(work, law, statistic, subject, [])
    return work.lemmas[subject]


def expect_as(work: Work, law: Law, statistic: Expr, subject: Expr, rows: list[Row], is_real: bool = False) -> Expr:
    """Derive subject = E[statistic], going on from the rows that have shown that equality."""
    if not depends(statistic, law.random):
        return work.conclude(subject, [*rows, Row(statistic, Prose("the mean of a constant"))])
    if not is_real and _leaves_its_domain(work, law, statistic):
        return work.write(subject, [*rows, Row(S.NaN, Prose("no real value"))])
    if (table := as_table(law)).is_table and (
        value := _at_singular_points(work, table, statistic, subject, rows)
    ) is not None:
        return value
    whole = [*rows, _definition(law, statistic)]
    weights, expansion = _weights(work, law, statistic)
    if weights != {statistic: 1} and not table.is_table:
        try:
            value = _by_linearity(work, law, weights, subject, rows + expansion, whole)
        except Undecided:
            value = None
        if value is not None:
            return value
    return evaluate(work, subject, lambda _: whole)


def _at_singular_points(work: Work, law: Law, statistic: Expr, subject: Expr, rows: list[Row]) -> Expr | None:
    """The mean under a table, if the statistic has no finite value at one of its points."""
    points = {piece.span.low: substitute(statistic, {law.random: piece.span.low}) for piece in law.pieces}
    singular = [point for point, value in points.items() if value.has(S.ComplexInfinity, S.NaN)]
    for point in singular:
        limit = Approach(law.random, point, 1, work.facts).limit(statistic)
        points[point] = limit if point == law.low == 0 and (limit.is_infinite or statistic.has(log)) else S.NaN
        outcome = (
            Prose("has no value.") if points[point] is S.NaN else Prose("is taken as its limit, {}.", points[point])
        )
        work.blocks.append(Prose("At {}, {} ", equation(law.random, point), statistic) + outcome)
    if not singular:
        return None
    if unbounded := [points[point] for point in singular if not points[point].is_finite and points[point].is_number]:
        work.need_interior(law)
        return work.write(subject, [*rows, Row(Add(*unbounded), Prose("that value has positive probability"))])
    line = sum_of([Factors(points[piece.span.low], piece.density) for piece in law.pieces])
    return work.conclude(subject, [*rows, Row(line, Prose("definition of expectation"))])


def _by_linearity(
    work: Work, law: Law, weights: dict[Expr, Expr], subject: Expr, rows: list[Row], whole: list[Row]
) -> Expr | None:
    """None if the terms diverge although their sum does not."""

    def doubts() -> list[Tail]:
        definitions = (_definition(law, part) for part in weights if part != 1)
        return [tail for row in definitions for tail in tails_of(work, subject, [row]) or ()]

    if doubts():
        tails = tails_of(work, subject, whole)
        if tails and (value := settle_convergence(work, subject, whole, tails)) is not None:
            return value
        if any(tail.condition == NEVER for tail in doubts()):
            return None
    terms = [weight if part == 1 else weight * Expectation(part) for part, weight in weights.items()]
    line = sum_of([term for together in terms for term in ordered_terms(together, ())])
    known = len(work.conditions)
    value = combine(work, law, subject, [*rows, Row(line, Prose("linearity of expectation"))])
    # Where a single term fails to converge, nothing is known about the sum.
    work.conditions[known:] = [replace(condition, otherwise=S.NaN) for condition in work.conditions[known:]]
    return value


def combine(work: Work, law: Law, subject: Expr, rows: list[Row]) -> Expr:
    """Derive each expectation in the last row, then put their values into it."""
    line = rows[-1].expression
    needed = list(dict.fromkeys(node for node in subexpressions(line) if isinstance(node, Expectation)))
    missing = [node for node in needed if node not in work.lemmas]
    if missing:
        work.write(subject, rows)
        rows = []
    for index, node in enumerate(missing):
        work.say("We need {}:" if index == 0 else "And {}:", node)
        expect(work, law, node.args[0])
    if missing:
        work.say("Back to {}:", subject)
    values = {node: Factors(work.lemmas[node]) for node in needed}
    reason = Prose("put in ") + Prose.listing(needed) if len(needed) < 3 else Prose("put in the expectations")
    return work.conclude(subject, [*rows, Row(substitute(line, values), reason)] if needed else rows)


def pivot_of(law: Law) -> Expr | None:
    """The X − μ or log X − μ that the density is written in, if there is one."""
    x = law.variable
    if law.discrete or len(law.pieces) > 1 or law.high is not S.Infinity:
        return None
    for node in subexpressions(law.pieces[0].density):
        centre, core = node.as_independent(x, as_Add=True) if node.is_Add else (0, None)
        if centre != 0 and (core == log(x) or (core == x and law.low is S.NegativeInfinity)):
            return substitute(node, {x: law.random})
    return None


def _weights(work: Work, law: Law, statistic: Expr) -> tuple[dict[Expr, Expr], list[Row]]:
    """The statistic as a combination of simpler ones, in writing order; and the row that shows any multiplying out."""
    X, pivot = law.random, pivot_of(law)
    if statistic == pivot:
        return {statistic: S.One}, []
    weights: dict[Expr, Expr] = {}
    shown: list[Expr] = []
    reason = None
    for term in _top_level_terms(statistic, X):
        constant, moving = separate(term, X)
        parts = _simpler(moving, X, pivot, law)
        for part, weight in parts.items():
            weights[part] = weights.get(part, S.Zero) + constant * weight
        if len(parts) == 1:
            shown += ordered_terms(term, ()) if moving == 1 else [term]
            continue
        opened = Terms(*(factored(weight) * (Factors(part) if part.is_Add else part) for part, weight in parts.items()))
        shown += opened.args if constant == 1 else [constant * opened]
        reason = (
            Prose("multiply out in powers of {}", pivot)
            if any(part == pivot for part in parts)
            else Prose("multiply out")
        )
    weights = {part: weight if part == 1 else neat(weight, work.facts) for part, weight in weights.items()}
    rows = [Row(Expectation(sum_of(shown)), reason)] if reason else []
    return {part: weight for part, weight in weights.items() if weight != 0}, rows


def _top_level_terms(statistic: Expr, X: Symbol) -> list[Expr]:
    constant, moving = separate(statistic, X)
    if not moving.is_Add:
        return [statistic]
    return [constant * term for part in ordered_terms(moving, [X]) for term in _top_level_terms(part, X)]


def _simpler(moving: Expr, X: Symbol, pivot: Expr | None, law: Law) -> dict[Expr, Expr]:
    if pivot is not None and any(node.is_Add for node in subexpressions(moving)):
        centre, core = pivot.as_independent(X, as_Add=True)
        offset = Symbol("#")
        coefficients = polynomial(substitute(moving, {core: offset - centre}), offset)
        if coefficients and not any(depends(value, X) for value in coefficients.values()):
            return {pivot**degree: coefficients[degree] for degree in sorted(coefficients, reverse=True)}
    is_falling = (
        law.discrete and moving.is_Mul and all(linear(factor, X) and (factor - X).is_Integer for factor in moving.args)
    )
    if is_falling or (polynomial(moving, X) is None and polynomial(substitute(moving, {log(X): X}), X) is None):
        return {moving: S.One}
    weights = collect(multiplied_out(moving, X), X)
    return (
        {part: weights[part] for part in ordered_terms(Add(*weights, evaluate=False), [X])}
        if len(weights) > 1
        else weights
    )


def _leaves_its_domain(work: Work, law: Law, statistic: Expr) -> bool:
    """Whether the statistic takes the logarithm or a root of something that can be negative."""
    X, x = law.random, law.variable
    for power in (node for node in subexpressions(statistic) if node.is_Pow and depends(node.base, X)):
        inside = work.facts.assume(Span.closed(law.low, law.high).condition(X))
        if not depends(power.exp, X) and not inside.nonnegative(power.base):
            for order in (
                symbol for symbol in sorted(power.exp.free_symbols, key=str) if not work.scope.is_declared(symbol)
            ):
                if not work.facts.is_integer(order):
                    whole = work.need(IsInteger(order)), work.need(Compare(order, ">=", 0))
                    work.say("As {} can be negative, take {} and {}.", power.base, *whole)
    radicands = [
        1 - node.args[0] ** 2 if isinstance(node, asin | acos) else node.args[0]
        for node in subexpressions(statistic)
        if depends(node, X)
        and (isinstance(node, log | asin | acos) or (node.is_Pow and not work.facts.is_integer(node.exp)))
    ]
    for radicand in dict.fromkeys(radicands):
        if not depends(radicand, X):
            if not work.facts.nonnegative(radicand) and not law.discrete:
                work.need(Compare(radicand, ">", 0))
            continue
        negative = Compare(substitute(radicand, {X: x}), "<", 0)
        for piece in law.pieces:
            if _can_happen(work, law, piece, negative):
                work.say(
                    "With positive probability {}, and there {} is not real.", Compare(radicand, "<", 0), statistic
                )
                return True
    return False


def _can_happen(work: Work, law: Law, piece: Piece, event: Compare) -> bool:
    if work.facts.assume(law.inside(piece.span, law.variable)).holds(event) is False:
        return False
    try:
        return bool(spans_where(event, law.variable, piece.span, law.discrete, work.facts))
    except (Stuck, Undecided):
        ends = [end for end in (piece.span.low, piece.span.high) if not end.is_infinite]
        line = linear(event.operands[0], law.variable)
        if (
            line is None
            or not ends
            or (len(ends) == 1 and not work.facts.positive(line[0] * (1 if ends[0] == piece.span.low else -1)))
        ):
            raise CannotDerive(f"cannot tell whether {text(event)} can happen") from None
    for end in ends:
        stays_real = Compare(resolved(substitute(event.operands[0], {law.variable: end}), work.facts), ">=", 0)
        verdict = work.facts.holds(stays_real)
        if verdict is False:
            return True
        if not verdict:
            work.say("For the expectation to be real, {}.", work.need(stays_real))
    return False
