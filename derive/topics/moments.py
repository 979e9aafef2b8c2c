"""Means, variances, moments and moment generating functions."""

from __future__ import annotations

from dataclasses import replace

from sympy import Expr, Mul, S, Symbol, binomial, exp, factorial

from derive.core.algebra import linear
from derive.core.errors import CannotDerive
from derive.core.exact import map_args
from derive.core.law import Law
from derive.core.logic import equation
from derive.core.nodes import Applied, Cases, Expectation, Factors, Terms, Variance, contains, depends
from derive.core.solution import Prose, Row, Solution, Target
from derive.notation.printing import text
from derive.topics.expectation import as_table, combine, expect, expect_as, pivot_of
from derive.topics.work import Work

_NOT_FINITE = (S.Infinity, S.NegativeInfinity, S.NaN)


def mean(work: Work, law: Law, statistic: Expr) -> Solution:
    subject, known = Expectation(statistic), with_inner_values(work, law, statistic)
    rows = [] if known == statistic else [Row(Expectation(known), Prose("put in the values found"))]
    return work.finish("Mean", subject, expect_as(work, law, known, subject, rows), Target("average", statistic))


def with_inner_values(work: Work, law: Law, statistic: Expr) -> Expr:
    """A statistic such as (X − E[X])², with its own expectations worked out."""
    inner = map_args(statistic, lambda arg: with_inner_values(work, law, arg))
    if not isinstance(inner, Expectation | Variance):
        return inner
    work.say("First {}:", inner)
    value = (expect if isinstance(inner, Expectation) else variance_of)(work, law, inner.args[0])
    if value in _NOT_FINITE:
        raise CannotDerive(f"{text(inner)} is not finite, so it cannot stand inside another expectation")
    return value


def variance(work: Work, law: Law, statistic: Expr) -> Solution:
    known = with_inner_values(work, law, statistic)
    return work.finish("Variance", Variance(known), variance_of(work, law, known), Target("central", statistic, S(2)))


def variance_of(work: Work, law: Law, statistic: Expr) -> Expr:
    X, subject = law.random, Variance(statistic)
    if not depends(statistic, X):
        return work.write(subject, [Row(S.Zero, Prose("a constant does not vary"))])
    if statistic != X and (line := linear(statistic, X)):
        spread = variance_of(work, law, X)
        a, b = Symbol("a"), Symbol("b")
        rule = Prose("{}", equation(Variance(a * X + b), a**2 * Variance(X)))
        work.say("Then:")
        rows = [Row(Factors(line[0]) ** 2 * Variance(X), rule)]
        if spread in _NOT_FINITE:
            return work.write(subject, [*rows, Row(spread, Prose("put in {}", Variance(X)))])
        return work.conclude(subject, [*rows, Row(Factors(line[0] ** 2, spread), Prose("put in {}", Variance(X)))])

    centre = _centre(work, law, statistic, subject, is_even=True)
    if centre in _NOT_FINITE:
        return centre
    pivot = pivot_of(law)
    if statistic == X and pivot is not None and pivot == X - centre:
        work.say("Then:")
        return expect_as(
            work, law, pivot**2, subject, [Row(Expectation(pivot**2), Prose("definition of the variance"))]
        )

    first = Expectation(statistic)
    rows = [Row(Terms(Expectation(statistic**2), -(first**2)), Prose("variance from the first two moments"))]
    second = statistic**2
    if statistic == X and _prefers_falling_factorials(law):
        second = X * (X - 1)
        identity = equation(X**2, Terms(second, X))
        rows.append(Row(Terms(Expectation(second), first, -(first**2)), Prose("{}", identity)))
    work.say("Next {}:", Expectation(second))
    second_moment = expect(work, law, second)
    work.say("Therefore:")
    if second_moment in _NOT_FINITE:
        return work.write(
            subject, [*rows, Row(second_moment, Prose("the mean is finite and {} is not", Expectation(second)))]
        )
    return combine(work, law, subject, rows)


def _prefers_falling_factorials(law: Law) -> bool:
    density = law.pieces[0].density
    is_geometric = any(part.is_Pow and depends(part.exp, law.variable) for part in Mul.make_args(density))
    return law.discrete and not as_table(law).is_table and (contains(density, factorial, binomial) or is_geometric)


def _centre(work: Work, law: Law, statistic: Expr, subject: Expr, is_even: bool) -> Expr:
    """The mean that a central moment is taken about; or, if that is not finite, the moment's own value."""

    def without_centre(value: Expr) -> Expr:
        return S.Infinity if is_even and value is not S.NaN else S.NaN

    known = len(work.conditions)
    if Expectation(statistic) not in work.lemmas:
        work.say("First the mean:")
    centre = expect(work, law, statistic)
    work.conditions[known:] = [replace(c, otherwise=without_centre(c.otherwise)) for c in work.conditions[known:]]
    if centre not in _NOT_FINITE:
        return centre
    work.say("So:")
    reason = "the mean is undefined" if centre is S.NaN else "the mean is infinite"
    return work.write(subject, [Row(without_centre(centre), Prose(reason))])


def moment(work: Work, about: tuple[Law, Expr], order: Expr, central: bool) -> Solution:
    law, statistic = about
    known = with_inner_values(work, law, statistic)
    if not central:
        subject = Expectation(known**order)
        return work.finish(
            "Moment", subject, expect_as(work, law, known**order, subject, []), Target("average", statistic**order)
        )
    subject = Expectation(Factors(Terms(known, -Expectation(known))) ** order)
    value = _centre(work, law, known, subject, bool(order.is_even))
    if contains(value, Cases):
        raise CannotDerive("the mean has several cases; declare the parameters' ranges so that one applies")
    if value not in _NOT_FINITE:
        work.say("Then:")
        deviation = (known - value) ** order
        value = expect_as(work, law, deviation, subject, [Row(Expectation(deviation), Prose("put in the mean"))])
    return work.finish("Central moment", subject, value, Target("central", statistic, order))


def mgf(work: Work, law: Law, statistic: Expr) -> Solution:
    known = with_inner_values(work, law, statistic)
    t = work.argument = work.fresh("t s r")
    subject = Applied(work.fresh("M G"), t)
    rows = [Row(Expectation(exp(t * known)), Prose("definition of the MGF"))]
    value = expect_as(work, law, exp(t * known), subject, rows)
    return work.finish("Moment generating function", subject, value, Target("average", exp(t * statistic)))
