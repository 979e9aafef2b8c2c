"""Modes: where a density is greatest."""

from __future__ import annotations

from dataclasses import replace
from functools import cmp_to_key, reduce
from itertools import pairwise

from sympy import Add, Expr, Mul, S, Symbol, beta, binomial, factorial, floor, gamma, log

from derive.core.algebra import base_and_exponent, differentiate, expand, linear, separate
from derive.core.data import Root, accented
from derive.core.errors import CannotDerive
from derive.core.exact import map_args, release, substitute
from derive.core.facts import NEGATIVE, PLUS, Facts, Undecided
from derive.core.law import Law, Piece, Span
from derive.core.limits import TABLE_SIZE
from derive.core.logic import Compare, between, equation
from derive.core.nodes import (
    Absolute,
    Applied,
    Cases,
    DerivativeAt,
    Least,
    Maximum,
    Minimum,
    Quotient,
    Word,
    contains,
    depends,
    subexpressions,
)
from derive.core.rational import factored
from derive.core.solution import Display, Prose, Row, Search, Solution, Target
from derive.notation.printing import text
from derive.rules.data_sums import is_inside_a_sum, log_of_products, opened
from derive.rules.equations import isolate, neat, zeros
from derive.rules.events import point_between, points_inside
from derive.rules.growth import Approach
from derive.rules.logarithms import expanded_log
from derive.rules.powers import merged, oriented, resolved
from derive.rules.rule import Stuck
from derive.rules.special import gamma_recurrence
from derive.topics.estimation.edges import clipped
from derive.topics.estimation.likelihood import slope_of
from derive.topics.expectation import as_table
from derive.topics.work import Work


def mode(work: Work, law: Law, may_be_posterior: bool = True) -> Solution:
    """Only a posterior has the sample that an estimator's search is compiled from."""
    is_posterior = may_be_posterior and law.is_derived
    subject = Applied(Symbol("mode"), law.random)
    if not law.discrete and any(is_inside_a_sum(piece.density, law.variable) for piece in law.pieces):
        return _of_posterior(work, law, subject)
    table, start, facts = as_table(law), (len(work.blocks), len(work.conditions)), work.facts
    try:
        row = (_of_table if table.is_table else _of_counts if law.discrete else _of_continuous)(work, table)
    except (Stuck, Undecided) as reason:
        if not law.discrete and law.origin is None and (is_posterior or _has_one_peak(work, law)):
            del work.blocks[start[0] :], work.conditions[start[1] :]
            work.facts = facts
            return (_of_posterior if is_posterior else _of_concave)(work, law, subject)
        table = as_table(law, TABLE_SIZE)
        if not table.is_table or as_table(law).is_table:
            doubt = (
                f"whether {text(work.stated(reason.question))}; declare the parameters' ranges"
                if isinstance(reason, Undecided)
                else "where the density peaks"
            )
            raise CannotDerive(f"cannot tell {doubt}") from None
        row = _of_table(work, table)
    return work.finish("Mode", subject, work.conclude(subject, [row]), Target("mode"))


def _has_one_peak(work: Work, law: Law) -> bool:
    """A strictly concave logarithm, so that a search cannot stop at the wrong peak."""
    x, (piece, *others) = law.variable, law.pieces
    if others or contains(piece.density, Absolute, Cases):
        return False
    inside = work.facts.assume(Span(law.low, law.high).condition(x))
    bends = (differentiate(differentiate(term, x), x) for term in Add.make_args(expanded_log(piece.density, inside)))
    signs = [inside.signs(neat(bend, inside)) for bend in bends]
    return NEGATIVE in signs and not any(each & PLUS for each in signs)


def _of_concave(work: Work, law: Law, subject: Expr) -> Solution:
    x, (piece,) = law.variable, law.pieces
    slope = _written_slope(work, law, piece, is_whole=True)
    try:
        first, last = (_sign_near(work, slope, x, end, side) for end, side in ((law.low, 1), (law.high, -1)))
    except Stuck:
        raise CannotDerive("cannot tell whether the density peaks at an end; declare the parameters' ranges") from None
    if first > 0 > last:
        work.say("This falls throughout, and passes 0 once. No rule solves for where, so it is found numerically.")
        row = Row(Least(-slope, x, law.low, law.high, S.Zero), Prose("where the slope reaches 0"))
    else:
        work.say(f"This falls throughout, and {'ends above' if last > 0 else 'starts below'} 0.")
        row = Row(law.high if last > 0 else law.low, Prose("the end that the slope points to"))
    return work.finish("Mode", subject, work.write(subject, [row]), Target("mode"))


def _of_posterior(work: Work, law: Law, subject: Expr) -> Solution:
    """For one of no named family: where its slope is a line, or else by the search that estimators use."""
    x, (piece, *others) = law.variable, law.pieces
    if others or contains(piece.density, Absolute, Cases):
        raise CannotDerive("the peak may lie at a kink, and no rule finds it here")
    span, case = piece.span, Span(law.low, law.high).condition(x)
    inside = work.facts.assume(case)
    logarithm = log_of_products(separate(piece.density, x)[1], inside)
    slope = slope_of(logarithm, x, inside)
    work.say("The density peaks where its logarithm does.")
    rows = [Row(DerivativeAt(logarithm, x, x, 1), Prose("take the logarithm")), Row(slope, Prose("differentiate"))]
    work.write(DerivativeAt(log(Applied(law.name, x)), x, x, 1), rows, case)
    if (row := _where_a_line_points(work, opened(slope, [x]), x, span)) is not None:
        return work.finish("Mode", subject, work.write(subject, [row]), Target("mode"))
    peak = accented(x, "hat")
    work.say("No rule solves for where this is 0, so a numeric search from several starts finds the highest point:")
    work.blocks.append(Display(equation(peak, Applied(Word.of("argmax"), Applied(law.name, x)))))
    # The root is in terms of the random variable, which is no parameter of the result.
    root = Root(law.random, substitute(slope, {x: law.random, **work.values}))
    search = Search((x,), (peak,), (span,), logarithm, (slope,))
    return replace(work.finish("Mode", subject, peak, Target("mode")), search=search, definitions={peak: root})


def _where_a_line_points(work: Work, slope: Expr, x: Symbol, span: Span) -> Row | None:
    ends = [None if end.is_infinite else end for end in (span.low, span.high)]
    if not depends(slope, x) and None not in ends:
        end = Cases(span.high, work.stated(Compare(slope, ">=", 0)), span.low, S.true)
        return Row(end, Prose("the end that a constant slope points to"))
    line = None if is_inside_a_sum(slope, x) else linear(slope, x)
    if line is None or not work.facts.negative(line[0]):
        return None
    root = neat(-line[1] / line[0], work.facts)
    work.say("The slope falls, and is 0 at {}.", root)
    return Row(clipped(root, *ends), Prose("the point of the support that is nearest to it"))


def _flat(work: Work) -> Row:
    work.say("The density is constant, so every point of the support is as likely as any other.")
    return Row(S.NaN, Prose("no single mode"))


def _highest(work: Work, heights: dict[Expr, Expr]) -> Row:
    """The first of the points at which the height is greatest."""

    def higher(a: Expr, b: Expr) -> Expr:
        return b if heights[a] != heights[b] and work.facts.decide(Compare(heights[b], ">", heights[a])) else a

    best = reduce(higher, heights)
    ties = [point for point, height in heights.items() if point != best and height == heights[best]]
    if ties:
        work.blocks.append(Prose("It is equally high at ") + Prose.listing([best, *ties]) + "; the least is given.")
    return Row(best, Prose("the density is greatest there"))


def _of_table(work: Work, law: Law) -> Row:
    heights = {piece.span.low: neat(piece.density, work.facts) for piece in law.pieces}
    if len(set(heights.values())) == 1 and len(heights) > 1:
        return _flat(work)
    work.blocks.append(
        Prose("Compare ") + Prose.listing([equation(Applied(law.name, x), p) for x, p in heights.items()]) + "."
    )
    try:
        return _highest(work, heights)
    except Undecided:
        if len(heights) > 2:
            raise
    (first, low), (second, high) = heights.items()
    return Row(Cases(first, work.stated(Compare(low, ">=", high)), second, S.true), Prose("the more probable value"))


def _as_gammas(expression: Expr) -> Expr:
    node = map_args(expression, _as_gammas)
    if isinstance(node, factorial):
        return gamma(node.args[0] + 1)
    if isinstance(node, binomial | beta):
        a, b = node.args
        return (
            gamma(a) * gamma(b) / gamma(a + b)
            if isinstance(node, beta)
            else gamma(a + 1) / (gamma(b + 1) * gamma(a - b + 1))
        )
    return node


def _of_counts(work: Work, law: Law) -> Row:
    """The masses rise while p(x)/p(x − 1) ≥ 1."""
    x, (piece, *others) = law.variable, law.pieces
    if others:
        raise Stuck
    if not depends(piece.density, x):
        return _flat(work)
    later = Span.closed(law.low + 1, law.high)
    case = law.inside(later, x)
    inside = work.facts.assume(case)
    before = substitute(piece.density, {x: x - 1})
    ratio = _as_gammas(piece.density) / _as_gammas(before)
    ratio = neat(release(step.expression) if (step := gamma_recurrence(ratio)) else ratio, inside)
    top, bottom = ratio.as_numer_denom()
    excess = expand(top - bottom)
    line = linear(excess, x)
    falls, rises = inside.holds(Compare(ratio, "<", 1)) or inside.negative(excess), inside.positive(excess)
    if not inside.positive(bottom) or not (falls or rises or line):
        raise Stuck
    work.say("Compare each mass with the one before it:")
    subject = Quotient(Applied(law.name, x), Applied(law.name, x - 1))
    work.write(
        subject, [Row(Quotient(piece.density, before), Prose("put in the masses")), Row(ratio, Prose("cancel"))], case
    )
    if falls or rises or line is None:
        work.say(f"This is always {'below' if falls else 'above'} 1, so the masses {'fall' if falls else 'rise'}.")
        return Row(law.low if falls else law.high, Prose("the first value" if falls else "the last value"))
    if not work.facts.negative(line[0]):
        if work.facts.nonnegative(line[0]):
            raise Stuck
        work.say("The masses have a single peak when {}.", work.need(Compare(line[0], "<", 0)))
    bound = neat(-line[1] / line[0], work.facts)
    work.say("This is at least 1 exactly when {}.", Compare(x, "<=", bound))
    value = work.facts.value(bound)
    if value is None:
        work.say("If that bound is an integer, the value below it is a mode too.")
    elif value.is_Integer and work.facts.holds(Compare(law.low, "<", value, "<=", law.high)):
        work.say(
            "It equals 1 at {}, so both {} and {} are modes; the greater is given.",
            equation(x, value),
            value - 1,
            value,
        )
    closed = work.scope.facts.assume(*(condition.relation for condition in work.conditions))
    peak = (
        floor(bound)
        if closed.holds(Compare(bound, ">=", law.low)) or law.low.has(Maximum)
        else Maximum(law.low, floor(bound))
    )
    is_inside = law.high.has(Minimum) or closed.holds(Compare(bound, "<", law.high + 1))
    return Row(peak if is_inside else Minimum(peak, law.high), Prose("the last value to which the masses rise"))


def _may_turn(node: Expr, density: Expr) -> bool:
    """|u| has a kink, and u² as a factor a zero, where u is 0."""
    return isinstance(node, Absolute) or bool(node.is_Pow and node.exp.is_even and node in Mul.make_args(density))


def _smooth_pieces(law: Law, facts: Facts) -> list[Piece]:
    x, pieces = law.variable, []
    for piece in law.pieces:
        kinks = [node.args[0] for node in subexpressions(piece.density) if _may_turn(node, piece.density)]
        inside = facts.assume(piece.span.condition(x))
        points = points_inside(
            [point for kink in kinks for point in zeros(kink, x, inside)], piece.span.low, piece.span.high, facts
        )
        for low, high in pairwise([piece.span.low, *points, piece.span.high]):
            pieces.append(Piece(resolved(piece.density, facts.assume(between(low, x, high))), Span(low, high)))
    return pieces


def _of_continuous(work: Work, law: Law) -> Row:
    x, pieces = law.variable, _smooth_pieces(law, work.facts)
    if len({piece.density for piece in pieces}) == 1 and not depends(pieces[0].density, x):
        return _flat(work)
    heights: dict[Expr, Expr] = {}
    for piece in pieces:
        for point, side in _peaks(work, law, piece, is_whole=len(pieces) == 1):
            height = Approach(x, point, side, work.facts).limit(piece.density)
            heights[point] = (
                neat(height, work.facts)
                if point not in heights
                else max((heights[point], height), key=cmp_to_key(lambda a, b: -1 if work.facts.precedes(a, b) else 1))
            )
    if len(heights) == 1:
        return Row(next(iter(heights)), Prose("the only peak"))
    work.blocks.append(
        Prose("Compare ") + Prose.listing([equation(Applied(law.name, x), f) for x, f in heights.items()]) + "."
    )
    return _highest(work, heights)


def _written_slope(work: Work, law: Law, piece: Piece, is_whole: bool) -> Expr:
    x, case = law.variable, piece.span.condition(law.variable)
    logarithm = expanded_log(piece.density, work.facts.assume(case), keep_squares=True)
    slope = merged(differentiate(logarithm, x), work.facts.assume(case))
    work.blocks.append(Prose("The density peaks where its logarithm does.") if is_whole else Prose("For {}:", case))
    rows = [Row(DerivativeAt(logarithm, x, x, 1), Prose("take the logarithm")), Row(slope, Prose("differentiate"))]
    work.write(DerivativeAt(log(Applied(law.name, x)), x, x, 1), rows, case)
    return slope


def _peaks(work: Work, law: Law, piece: Piece, is_whole: bool) -> list[tuple[Expr, int]]:
    """The local maxima of a smooth piece, each with the side from which the piece reaches it."""
    x, span, case = law.variable, piece.span, piece.span.condition(law.variable)
    slope = _written_slope(work, law, piece, is_whole)
    if is_whole:
        _require_interior_peak(work, slope, x, span)
    inside = work.facts.assume(case)
    if (signs := inside.signs(slope)) & (PLUS | NEGATIVE) != PLUS | NEGATIVE:
        work.say(f"So the density {'rises' if signs & PLUS else 'falls' if signs & NEGATIVE else 'is constant'} here.")
        return [(span.high, -1)] if signs & PLUS else [(span.low, 1)]
    roots = zeros(slope, x, inside)
    first, last = (_sign_near(work, slope, x, end, side) for end, side in ((span.low, 1), (span.high, -1)))
    # A continuous slope that goes from positive to negative has a root inside, so a lone root needs no locating.
    roots = [root for root in roots if work.facts.holds(span.condition(root)) is not False]
    roots = (
        roots if len(roots) == 1 and (first, last) == (1, -1) else points_inside(roots, span.low, span.high, work.facts)
    )
    middles = [point_between(low, high) for low, high in pairwise(roots)]
    rising = [
        first > 0,
        *(work.facts.precedes(S.Zero, neat(substitute(slope, {x: m}), work.facts)) for m in middles),
        last > 0,
    ]
    peaks = [root for root, (before, after) in zip(roots, pairwise(rising), strict=False) if before and not after]
    for peak in peaks:
        work.say("Set the derivative to 0:")
        work.write(None, _solution_rows(slope, peak, x, inside), unknown=x)
        work.say("The slope is positive before that point and negative after it, so it is a maximum.")
    ends = [(span.low, 1)] * (first < 0) + [(span.high, -1)] * (last > 0)
    for end, side in ends:
        work.say(f"The density {'falls from' if side > 0 else 'rises to'} {{}}.", equation(x, end))
    return ends[: first < 0] + [(peak, 1) for peak in peaks] + ends[first < 0 :]


def _sign_near(work: Work, slope: Expr, x: Symbol, end: Expr, side: int) -> int:
    approach = Approach(x, end, side, work.facts)
    return approach.sign(approach.growth(slope).coefficient)


def _require_interior_peak(work: Work, slope: Expr, x: Symbol, span: Span) -> None:
    """Where the parameters decide whether the density rises at first and falls at last, assume that it does."""
    if work.facts.assume(span.condition(x)).signs(slope) & (PLUS | NEGATIVE) != PLUS | NEGATIVE:
        return
    for end, side in ((span.low, 1), (span.high, -1)):
        leading = Approach(x, end, side, work.facts).growth(slope).coefficient
        need = Compare(neat(side * leading, work.facts), ">", 0)
        if work.facts.holds(need) is None:
            if not zeros(slope, x, work.facts.assume(span.condition(x), need)):
                raise Undecided(need)
            work.say("Unless {}, the density has a peak at the end {} instead.", work.need(need), equation(x, end))


def _solution_rows(slope: Expr, root: Expr, x: Symbol, facts: Facts) -> list[Row]:
    rows = [Row(equation(slope, 0), Prose("a stationary point"))]
    factors = map(base_and_exponent, Mul.make_args(oriented(factored(slope), facts)))
    crux = Mul(
        *(
            base
            for base, power in factors
            if depends(base, x) and facts.signs(base) & PLUS and facts.signs(base) & NEGATIVE
        )
    )
    top = slope.as_numer_denom()[0]
    crux = top if expand(top) in (expand(crux), expand(-crux)) else crux
    if crux != slope:
        rows.append(Row(equation(crux, 0), Prose("clear the fractions and the factors that are not 0")))
    try:
        steps = isolate(crux, S.Zero, x, facts)
    except Stuck:
        return [*rows, Row(equation(x, root), Prose("solve for {}", x))]
    return rows + [Row(equation(step.left, root if step.left == x else step.right), step.reason) for step in steps]
