"""Entropy, cross-entropy and KL divergence: linearity over the terms of a log-density."""

from __future__ import annotations

from dataclasses import replace

from sympy import Add, Expr, Mul, S, Symbol, log

from derive.core.errors import CannotDerive, InputError
from derive.core.exact import release, substitute
from derive.core.facts import Facts, Undecided
from derive.core.law import Law
from derive.core.limits import TABLE_SIZE
from derive.core.logic import AllOf, Compare, negate
from derive.core.nodes import Applied, Binder, Divergence, Expectation, Factors, Quotient, Terms, contains, depends
from derive.core.solution import Prose, Row, Solution, Target
from derive.notation.layout import ordered_terms
from derive.notation.printing import text
from derive.rules.events import spans_where
from derive.rules.logarithms import combine_logs, expanded_log
from derive.rules.powers import positive_factors
from derive.rules.rule import Stuck
from derive.topics.expectation import as_table, expect_as, sum_of
from derive.topics.totals import evaluate
from derive.topics.work import Work


def entropy(work: Work, law: Law, base: Expr | None) -> Solution:
    subject = Applied(work.fresh("H h"), law.random)
    statistic = -_log_of(law, law)
    value = _mean_log(work, law, [(-1, law)], subject, Row(-Expectation(-statistic), Prose("definition of entropy")))
    return _finish(work, "Entropy", subject, value, statistic, base)


def cross_entropy(work: Work, laws: tuple[Law, Law], base: Expr | None) -> Solution:
    p, q = laws
    if p.discrete != q.discrete:
        raise InputError("a cross-entropy needs two discrete laws or two continuous ones", q.place)
    subject = Applied(work.fresh("H h"), p.name, q.name)
    statistic = -_log_of(q, p)
    first = Row(-Expectation(-statistic), Prose("definition, with {} drawn from {}", p.random, p.name))
    value = _mean_log(work, p, [(-1, q)], subject, first) if _is_covered(work, p, q) else _infinite(work, subject)
    return _finish(work, "Cross-entropy", subject, value, statistic, base)


def kl(work: Work, laws: tuple[Law, Law], base: Expr | None) -> Solution:
    p, q = laws
    subject = Divergence(p.name, q.name)
    statistic = Terms(_log_of(p, p), -_log_of(q, p))
    first = Row(Expectation(statistic), Prose("definition, with {} drawn from {}", p.random, p.name))
    value = (
        _mean_log(work, p, [(1, p), (-1, q)], subject, first) if _is_covered(work, p, q) else _infinite(work, subject)
    )
    return _finish(work, "KL divergence", subject, value, statistic, base)


def _log_of(law: Law, drawn_from: Law) -> Expr:
    return log(Applied(law.name, drawn_from.random))


def _infinite(work: Work, subject: Expr) -> Expr:
    if work.laws[0].discrete and work.laws[1].discrete:
        work.need_interior(work.laws[0])
    return work.write(
        subject,
        [
            Row(
                S.Infinity,
                Prose("{} on a set of positive probability", Compare(log(Factors(0)), "=", S.NegativeInfinity)),
            )
        ],
    )


def _finish(work: Work, title: str, subject: Expr, value: Expr, statistic: Expr, base: Expr | None) -> Solution:
    unit = "nats"
    if base is not None and base is not S.Exp1:
        subject, value = in_base(work, subject, value, base)
        statistic, unit = statistic / log(base), "bits" if base == 2 else f"in base {text(base)}"
    solution = work.finish(title, subject, value, Target("average", statistic), unit)
    if not contains(value, Binder) or any(len(law.pieces) > 1 for law in work.laws):
        return solution
    # λ − λ log λ + Σ ... is a small difference of large terms, while −Σ p log p has no cancellation.
    law = work.laws[0]
    if not law.discrete and law.origin is None:  # its tail may underflow inside the logarithm
        return solution
    densities = {Applied(other.name, law.random): other.pieces[0].density for other in work.laws}
    whole = law.total(law.pieces[0].density * release(substitute(statistic, densities)), law.pieces[0].span)
    return replace(solution, steadier_result=work.with_numbers(whole))


def in_base(work: Work, subject: Expr, value: Expr, base: Expr, label: Expr | None = None) -> tuple[Expr, Expr]:
    if label is None and isinstance(subject, Divergence):
        label = Divergence(*subject.args, base)
    elif label is None:
        label = Applied(Symbol(f"{subject.args[0].name}_{text(base)}" if base.is_Integer else "H_b"), *subject.args[1:])
    if value not in (S.Infinity, S.NegativeInfinity, S.NaN):
        work.say("In base {}:", base)
        line = sum_of([term / log(base) for term in ordered_terms(value, ())])
        value = work.conclude(label, [Row(line, Prose("divide by {}", log(base)))])
    return label, value


def _is_covered(work: Work, p: Law, q: Law) -> bool:
    """Whether q is positive wherever p is. Where that depends on the parameters it becomes a condition."""
    if p.discrete != q.discrete:
        work.say(
            "One law is discrete and the other continuous, so {} has all its mass where {} has none.", p.name, q.name
        )
        return False
    if len(q.pieces) == 1 and (
        not p.is_table or not q.discrete or all(work.facts.is_integer(piece.span.low) for piece in p.pieces)
    ):
        needs = [Compare(q.low, "<=", p.low), Compare(p.high, "<=", q.high)]
        verdicts = [work.facts.holds(need) for need in needs]
        if False not in verdicts:
            for need in (need for need, verdict in zip(needs, verdicts, strict=True) if verdict is None):
                work.say(
                    "Unless {}, {} has mass where {} is 0, and the answer is infinite.",
                    work.need(need, S.Infinity),
                    p.name,
                    q.name,
                )
            return True
    elif _fills_no_gap(work, p, q):
        return True
    work.say("{} has mass where {} is 0.", p.name, q.name)
    return False


def _fills_no_gap(work: Work, p: Law, q: Law) -> bool:
    x, table = p.variable, as_table(p, TABLE_SIZE)
    try:
        if table.is_table and p.discrete:
            listed = {piece.span for piece in q.pieces}
            return all(each.span in listed or work.facts.decide(q.support(each.span.low)) for each in table.pieces)
        outside = AllOf(*(negate(piece.span.condition(x)) for piece in q.pieces))
        return not any(spans_where(outside, x, piece.span, p.discrete, work.facts) for piece in p.pieces)
    except (Stuck, Undecided):
        raise CannotDerive("cannot tell whether the second law covers the support of the first") from None


def _mean_log(work: Work, law: Law, logs: list[tuple[int, Law]], subject: Expr, first: Row) -> Expr:
    """E[Σ sign · log density], for densities that are positive on the law's support."""
    table = as_table(law, TABLE_SIZE if any(other.is_table for _, other in logs) else 2)
    if table.is_table or any(len(other.pieces) > 1 for other in (law, *(other for _, other in logs))):
        return evaluate(work, subject, lambda facts: [first, _piece_by_piece(table, logs, facts)])
    X = law.random
    facts = work.facts.assume(law.inside(law.pieces[0].span, X))
    parts = [
        (sign, _log_terms(substitute(other.pieces[0].density, {other.variable: X}), X, facts)) for sign, other in logs
    ]
    if len(parts) == 1:
        shown = -Expectation(Terms(*parts[0][1]))
    else:
        shown = Expectation(
            Terms(*parts[0][1], *(-term if not term.is_Add else -Factors(term) for term in parts[1][1]))
        )
    statistic = Add(*(sign * term for sign, terms in parts for term in terms))
    rows = [first, Row(shown, Prose("take the logarithm of " + ("the density" if len(parts) == 1 else "each density")))]
    return expect_as(work, law, statistic, subject, rows, is_real=True)


def _log_terms(density: Expr, X: Symbol, facts: Facts) -> list[Expr]:
    """The log-density, with its constant in the compact form of the density itself: −½ log(2πσ²)."""
    factors = positive_factors(density, facts) if density.is_Mul else []
    constant = Mul(*(factor for factor in factors or [density] if not depends(factor, X)))
    weights: dict[Expr, Expr] = {}
    for term in Add.make_args(expanded_log(constant, facts, keep_squares=True)):
        logarithm = next((factor for factor in Mul.make_args(term) if isinstance(factor, log)), S.One)
        weights[logarithm] = weights.get(logarithm, S.Zero) + term / logarithm
    terms = [
        term
        for factor in factors or [density]
        if depends(factor, X)
        for term in ordered_terms(expanded_log(factor, facts), [X])
    ]
    return [term for term in (*ordered_terms(Add(*combine_logs(weights, facts)), ()), *terms) if term != 0] or [S.Zero]


def _piece_by_piece(law: Law, logs: list[tuple[int, Law]], facts: Facts) -> Row:
    x, other = law.variable, logs[-1][1]
    parts, points = [], {piece.span: [piece] for piece in other.pieces if piece.span.is_point}
    for piece in law.pieces:
        for inner in [piece] if other.name == law.name else points.get(piece.span, other.pieces):
            for span in spans_where(
                S.true if inner is piece else inner.span.condition(x), x, piece.span, law.discrete, facts
            ):
                density = substitute(inner.density, {other.variable: span.low if span.is_point else x})
                own = substitute(piece.density, {x: span.low}) if span.is_point else piece.density
                logarithm = log(Quotient(own, density) if len(logs) == 2 else Factors(density))
                term = Factors(own, logarithm) if span.is_point else law.total(Factors(own, logarithm), span)
                parts.append(term if len(logs) == 2 else -term)
    return Row(sum_of(parts), Prose("write out the terms" if law.is_table else "definition of expectation"))
