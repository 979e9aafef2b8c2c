"""Evaluating a sum or an integral in full: its convergence, its cases, and the values that need their own working."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sympy import Add, Basic, Expr, S

from derive.core.errors import CannotDerive
from derive.core.exact import release, substitute
from derive.core.facts import ZERO, Facts, Undecided
from derive.core.logic import AnyOf, Compare, equation, negate
from derive.core.nodes import Binder, Cases, Integral, Terms, contains, divisors
from derive.core.solution import Condition, Prose, Row
from derive.notation.printing import text
from derive.rules.convergence import NEVER, Tail, UnknownTail, doubtful_tails
from derive.rules.data_sums import is_inside_a_sum
from derive.rules.detours import reduce_by_any_route
from derive.rules.engine import pending_nodes, reduce_line
from derive.rules.equations import zeros
from derive.rules.rule import Context, Stuck
from derive.rules.splitting import take_out_constants
from derive.rules.tidy import tidy
from derive.topics.cases import Branch, joined, merged_branches
from derive.topics.work import Work

# Gives the rows up to the first that holds the sums or integrals. It may raise Undecided.
Opening = Callable[[Facts], list[Row]]
_MOST_FORKS = 7


def evaluate(work: Work, subject: Expr, opening: Opening, converges: bool = False) -> Expr:
    """Derive the subject, in as many cases as it takes. `converges` says that the tails need no look."""
    branches = by_cases(work, subject, opening, converges)
    result = merged_branches(branches, work.facts)
    if len(branches) > 1 and result not in (value for value, _ in branches) and not contains(result, Cases):
        work.say("The two cases are one formula:")
        work.write(subject, [Row(result, Prose("absolute value"))])
    return result


def by_cases(
    work: Work, subject: Expr, opening: Opening, converges: bool, case: tuple[Basic, ...] = ()
) -> list[Branch]:
    attempt = replace(work, blocks=[], conditions=[], facts=work.facts.assume(*case), tails={} if case else work.tails)
    stated = joined([work.stated(part) for part in case], work.facts)
    try:
        branches = _one_case(attempt, subject, opening, converges, stated)
    except Undecided as fork:
        is_circular = fork.question in case or (isinstance(fork.question, Compare) and negate(fork.question) in case)
        if (
            is_circular
            or len(case) >= 2 * _MOST_FORKS
            or not fork.question.free_symbols
            or not isinstance(fork.question, Compare)
        ):
            raise CannotDerive(f"cannot tell whether {text(fork.question)}") from None
        sides = [fork.question, negate(fork.question)]
        sides.sort(key=lambda side: work.stated(side).operators[0][0] != "<")
        forks = [(*case, side, work.stated(side)) for side in sides]
        return [
            branch
            for fork in forks
            for branch in by_cases(work, subject, opening, converges, tuple(dict.fromkeys(fork)))
        ]
    except CannotDerive:
        work.blocks += attempt.blocks
        raise
    work.blocks += attempt.blocks
    if not case:
        work.facts = attempt.facts
    for condition in attempt.conditions:
        # A range of the result's own variable does not limit a condition on the parameters.
        is_local = stated.free_symbols - {work.argument} or work.argument in condition.relation.free_symbols
        relation = AnyOf(negate(stated), condition.relation) if case and is_local else condition.relation
        work.conditions.append(replace(condition, relation=relation))
    return branches


def _one_case(work: Work, subject: Expr, opening: Opening, converges: bool, case: Basic) -> list[Branch]:
    try:
        rows = opening(work.facts)
    except Stuck:
        raise CannotDerive(f"cannot work out the range of {text(subject)}") from None
    heading = Prose("For {}:", case)
    if case is not S.true:
        work.blocks.append(heading)
    converges |= _is_beyond_the_rules(rows[-1].expression)
    is_known = converges
    if not converges:
        tails = tails_of(work, subject, rows)
        if tails and (value := settle_convergence(work, subject, rows, tails, case)) is not None:
            return [(value, case)]
        is_known = tails is not None
    worked = _worked(work, subject, rows, is_known)
    value = release(worked[-1].expression)
    if value.has(S.NaN, S.ComplexInfinity, S.ImaginaryUnit):
        raise CannotDerive(f"the rules give {text(subject)} no real value, and cannot tell why")
    special = _special_values(work, rows, value)
    general = joined([case, *(negate(where) for _, where in special)], work.scope.facts) if special else case
    if special:
        if case is not S.true:
            work.blocks.remove(heading)
        work.say("For {}:", general)
    work.write(subject, worked, general)
    if leftover := pending_nodes(value):
        noun = (
            "integral" if isinstance(leftover[0], Integral) else "series" if leftover[0].high is S.Infinity else "sum"
        )
        work.say(f"No rule gives this {noun} a closed form, so it stays and is evaluated numerically.")
    branches = [(value, general)]
    for own, where in special:
        where = joined([where, case], work.scope.facts)
        work.say("For {}:", where)
        branches.append((work.write(subject, own, where), where))
    return branches


def _is_beyond_the_rules(line: Expr) -> bool:
    """No rule reads a variable inside a sum over data. Quadrature has to show even whether the total converges."""
    return any(is_inside_a_sum(node.body, node.variable) for node in pending_nodes(line))


def tails_of(work: Work, subject: Expr, rows: list[Row]) -> list[Tail] | None:
    """None if the behaviour at an end is unknown; the rules must then vouch for convergence themselves."""
    line = release(rows[-1].expression)
    tails: list[Tail] = []
    for node in () if _is_beyond_the_rules(line) else pending_nodes(line):
        try:
            if node not in work.tails:
                work.tails[node] = doubtful_tails(node, work.facts)
        except UnknownTail:
            return None
        except Stuck:
            work.write(subject, rows)
            raise CannotDerive(f"cannot tell whether {text(subject)} is finite") from None
        sign = -1 if any(term == -node for term in Add.make_args(line)) else 1
        tails += [replace(tail, otherwise=sign * tail.otherwise) for tail in work.tails[node]]
    return tails


def settle_convergence(
    work: Work, subject: Expr, rows: list[Row], tails: list[Tail], case: Basic = S.true
) -> Expr | None:
    """State what convergence needs and assume it; or, if it cannot be had, write and return ∞, −∞ or undefined."""
    node = pending_nodes(release(rows[-1].expression))[0]
    noun, body = ("integral", "integrand") if isinstance(node, Integral) else ("sum", "term")
    failing = [tail for tail in tails if tail.condition == NEVER]
    if failing:
        value = Add(*(tail.otherwise for tail in failing))
        for tail in tails:
            if tail not in failing and tail.otherwise != value:
                work.need(tail.condition)
        _explain_divergence(work, subject, rows, failing, value, case)
        return value
    by_relation: dict[Basic, list[Tail]] = {}
    for tail in tails:
        by_relation.setdefault(work.stated(tail.condition), []).append(tail)
    narrowed = work.facts.assume(*(tail.condition for tail in tails))
    if work.argument is not None and narrowed.signs(work.argument) == ZERO:
        work.conditions.append(Condition(Compare(work.argument, "!=", 0), S.One))
        work.say(
            "Whatever the sign of {}, one tail grows without bound, so for {}:",
            work.argument,
            work.conditions[-1].relation,
        )
        return work.write(subject, [*rows, Row(S.Infinity, Prose(f"the {noun} diverges"))], case)
    for stated, group in by_relation.items():
        work.blocks.append(
            _behaviour(group[0], node, body)
            + Prose(f", so the {noun} for {{}} converges only if {{}}.", subject, stated)
        )
        work.need(group[0].condition, Add(*(tail.otherwise for tail in group)))
    return None


def _behaviour(tail: Tail, node: Binder, body: str) -> Prose:
    if tail.shape is None:
        return Prose("The term at {} has no finite value", equation(node.variable, tail.point))
    side = "" if tail.point.is_infinite else " from above" if tail.side > 0 else " from below"
    multiple = "a negative multiple" if tail.otherwise is S.NegativeInfinity else "a multiple"
    approach = Compare(node.variable, "to", tail.point)
    return Prose(f"As {{}}{side} the {body} behaves like {multiple} of {{}}", approach, tail.shape)


def _explain_divergence(
    work: Work, subject: Expr, rows: list[Row], failing: list[Tail], value: Expr, case: Basic
) -> None:
    node = pending_nodes(release(rows[-1].expression))[0]
    for tail in failing:
        outcome = (
            Prose(", so that part does not settle.")
            if tail.otherwise is S.NaN
            else Prose(", so that part is {}.", tail.otherwise)
        )
        work.blocks.append(_behaviour(tail, node, "integrand" if isinstance(node, Integral) else "term") + outcome)
    if value is not S.NaN:
        reason = Prose("diverges")
    elif len(failing) > 1:
        reason = Prose("{} has no value", Terms(S.Infinity, S.NegativeInfinity))
    else:
        reason = Prose("no value")
    work.write(subject, [*rows, Row(value, reason)], case)


def _worked(work: Work, subject: Expr, rows: list[Row], is_known_finite: bool) -> list[Row]:
    line = rows[-1].expression
    context = Context(work.facts, work.taken)
    try:
        if _is_beyond_the_rules(line):
            raise Stuck
        rows = rows + (reduce_by_any_route if is_known_finite else reduce_line)(line, context)
    except Stuck:
        if not is_known_finite:
            work.write(subject, rows)
            raise CannotDerive(f"no rule evaluates {text(subject)}, and its convergence is unknown") from None
        return rows + _left_standing(line, Context(work.facts, work.taken))
    for need in context.needs:
        if work.stated(need) in (condition.relation for condition in work.conditions):
            work.facts = work.facts.assume(need)
        else:
            work.say("This working needs {}.", work.need(need))
    return rows + tidy(rows[-1].expression, work.facts)


def _left_standing(line: Expr, context: Context) -> list[Row]:
    """As far as a textbook goes with no closed form: the constants come out."""
    line = release(line)
    moves = {node: move for node in pending_nodes(line) if (move := take_out_constants(node, context))}
    if not moves:
        return []
    return [
        Row(
            substitute(line, {node: move.expression for node, move in moves.items()}), next(iter(moves.values())).reason
        )
    ]


def _special_values(work: Work, rows: list[Row], value: Expr) -> list[tuple[list[Row], Basic]]:
    """Where the formula divides by zero, as the uniform MGF does at t = 0, the working is done again."""
    found: dict[Basic, list[Row]] = {}
    # Where the question itself divides by something, that is not 0.
    given = set(divisors(rows[-1].expression))
    for divisor in dict.fromkeys(divisor for divisor in divisors(value) if divisor not in given):
        if (
            divisor.free_symbols - value.free_symbols
            or contains(divisor, Binder)
            or not work.facts.signs(divisor) & ZERO
        ):
            continue
        symbol = (
            work.argument if work.argument in divisor.free_symbols else min(divisor.free_symbols, key=str, default=None)
        )
        if symbol is None:
            continue
        try:
            if work.facts.is_integer(symbol):
                raise Stuck
            for root in zeros(divisor, symbol, work.facts):
                where = equation(symbol, root)
                if work.facts.holds(where) is not False:
                    found[where] = _at_special_value(work, rows[-1], where)
        except (Stuck, Undecided):
            work.say("The formula needs {}.", work.need(Compare(divisor, "!=", 0)))
    return [(own, where) for where, own in found.items()]


def _at_special_value(work: Work, first: Row, where: Compare) -> list[Row]:
    line = substitute(first.expression, dict([where.operands]))
    context = Context(work.facts.assume(where), work.taken)
    tails = [tail for node in pending_nodes(release(line)) for tail in doubtful_tails(node, context.facts)]
    if tails and all(tail.condition == NEVER for tail in tails):
        return [Row(line, first.reason), Row(Add(*(tail.otherwise for tail in tails)), Prose("diverges"))]
    rows = [Row(line, first.reason), *reduce_line(line, context)]
    rows += tidy(rows[-1].expression, context.facts)
    if context.needs or rows[-1].expression.has(S.NaN, S.ComplexInfinity):
        raise Stuck
    return rows
