"""Quantiles: the least x at which the cdf reaches a level."""

from __future__ import annotations

from dataclasses import replace

from sympy import Basic, Expr, S, Symbol, ceiling, gamma

from derive.core.algebra import polynomial
from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.facts import Facts, Undecided
from derive.core.law import Law, Span
from derive.core.logic import AllOf, Compare, IsInteger, all_of, between, equation
from derive.core.nodes import (
    Applied,
    Binder,
    Cases,
    Least,
    LeastInteger,
    LowerGamma,
    Maximum,
    Probability,
    UpperGamma,
    contains,
    depends,
    occurrences,
    subexpressions,
)
from derive.core.rational import factored
from derive.core.solution import Prose, Row, Solution, Target
from derive.rules.equations import isolate, neat, quadratic_roots, zeros
from derive.rules.growth import Approach
from derive.rules.powers import oriented
from derive.rules.rule import Stuck
from derive.topics.cases import Branch
from derive.topics.expectation import as_table, sum_of
from derive.topics.probability import cdf_opening, cumulative, is_in_order
from derive.topics.totals import by_cases
from derive.topics.work import Work


def quantile(work: Work, law: Law, level: Expr) -> Solution:
    subject = Applied(work.fresh("Q q"), level)
    work.argument = level if level.is_Symbol else None
    table = as_table(law)
    find = _from_table if table.is_table else _of_counts if law.discrete else _of_continuous
    value = work.conclude(subject, [find(work, table, level)])
    solution = work.finish("Quantile", subject, value, Target("quantile", detail=level))
    if contains(solution.result, ceiling) and law.low.is_Integer:
        # With all the mass on the first value, the solved formula rounds up from just below it.
        return replace(solution, steadier_result=Maximum(law.low, solution.result))
    return solution


def _first_that_holds(branches: list[Branch], facts: Facts) -> Expr:
    kept = []
    for value, condition in branches:
        verdict = facts.holds(condition)
        if verdict is not False:
            kept.append((value, S.true if verdict else condition))
        if verdict:
            break
    return Cases.of(kept)


def _from_table(work: Work, law: Law, level: Expr) -> Row:
    if not is_in_order(work, law):
        raise CannotDerive("the order of the table's values is unknown; declare it")
    totals = [(value, neat(total, work.facts)) for value, total in cumulative(law)]
    unreached = sum(work.facts.holds(Compare(level, "<=", total)) is False for _, total in totals)
    work.say("The cdf at a value is the sum of the probabilities up to it:")
    for index in range(max(unreached - 1, 0), len(totals)):
        value, total = totals[index]
        masses = sum_of([piece.density for piece in law.pieces[: index + 1]])
        work.conclude(Probability(Compare(law.random, "<=", value)), [Row(masses, Prose("add the probabilities"))])
        if work.facts.holds(Compare(level, "<=", total)):
            break
    branches = [(value, Compare(level, "<=", total)) for value, total in totals[:-1]] + [(totals[-1][0], S.true)]
    work.say("So:")
    return Row(_first_that_holds(branches, work.facts), Prose("the first value at which the cdf reaches {}", level))


def _cdf_on_support(work: Work, law: Law, x: Symbol) -> list[Branch]:
    support = (
        (IsInteger(x), Span.closed(law.low, law.high - 1).condition(x))
        if law.discrete
        else (between(law.low, x, law.high),)
    )
    work.say("First the cdf:")
    argument, work.argument = work.argument, x
    branches = by_cases(
        work,
        Applied(work.fresh("F G"), x),
        cdf_opening(work, law, x),
        True,
        tuple(s for s in support if s is not S.true),
    )
    work.argument = argument
    return branches


def _of_counts(work: Work, law: Law, level: Expr) -> Row:
    x = law.variable
    branches = _cdf_on_support(work, law, x)
    curve, case = branches[0]
    if len(branches) == 1 and not contains(curve, Binder):
        try:
            root = _solve(work, curve, level, x, case, "Treating {} as continuous, the cdf reaches the level where")
            work.say("The cdf increases, so:")
            return Row(ceiling(root), Prose("the next integer up"))
        except (Stuck, Undecided):
            pass
    least = LeastInteger(Cases.of(branches), x, law.low, law.high, level)
    if least.free_symbols - work.values.keys():
        work.say("No rule inverts this, so the quantile is found numerically.")
        return Row(least, Prose("definition of a quantile"))
    from derive.numeric.probing import number

    point = S(round(number(least, work.values)))
    below, reached = (number(Probability(Compare(law.random, "<=", at)), work.values, law) for at in (point - 1, point))
    chances = (Probability(Compare(law.random, "<=", at)) for at in (point - 1, point))
    work.say(f"Adding the terms, {{}} is {below:.6g} and {{}} is {reached:.6g}, so:", *chances)
    return Row(point, Prose("the first value at which the cdf reaches {}", level))


def _of_continuous(work: Work, law: Law, level: Expr) -> Row:
    x = law.variable
    found: list[Branch] = []
    facts = work.facts
    for curve, case in _cdf_on_support(work, law, x):
        low, high = _ends(case, x, law)
        try:
            top = S.One if high == law.high else _reached_at(curve, x, high, facts)
        except Stuck:
            raise CannotDerive("cannot tell in which piece of the cdf the level is reached") from None
        reaches = Compare(level, "<=", top)
        verdict = facts.holds(reaches)
        if top == level:
            work.say("The cdf is {} at {}, so:", level, equation(x, high))
            return Row(high, Prose("definition of a quantile"))
        if verdict is not False and depends(curve, x):
            found.append(
                (_invert(work, curve, level, Span(low, high), x, facts.assume(reaches)), S.true if verdict else reaches)
            )
        if verdict:
            break
        facts = facts.assume(Compare(level, ">", top))
    work.say("So:")
    return Row(Cases.of(found), Prose("where the cdf reaches {}", level))


def _reached_at(curve: Expr, x: Symbol, end: Expr, facts: Facts) -> Expr:
    value = Approach(x, end, -1, facts).limit(curve)
    whole = {
        node: gamma(node.args[0]) if isinstance(node, UpperGamma) else S.Zero
        for node in value.atoms(LowerGamma, UpperGamma)
        if node.args[1] == 0
    }
    return neat(substitute(value, whole), facts)


def _ends(case: Basic, x: Symbol, law: Law) -> tuple[Expr, Expr]:
    low, high = law.low, law.high
    for left, operator, right in (
        link for node in subexpressions(case) if isinstance(node, Compare) for link in node.links
    ):
        if x not in (left, right) or operator[0] not in "<>":
            raise CannotDerive("the cdf has several cases; declare the parameters' ranges so that one applies")
        if (left == x) == (operator[0] == "<"):
            high = right if left == x else left
        else:
            low = right if left == x else left
    return low, high


def _invert(work: Work, curve: Expr, level: Expr, span: Span, x: Symbol, facts: Facts) -> Expr:
    case = all_of([span.condition(x), *facts.statements[len(work.facts.statements) :]])
    try:
        return _solve(work, curve, level, x, case, "Set it equal to the level and solve for {}:")
    except (Stuck, Undecided):
        work.say("No rule inverts this, so the quantile is found numerically.")
        return Least(curve, x, span.low, span.high, level)


def _only_root(gap: Expr, x: Symbol, facts: Facts) -> Expr:
    roots = [root for root in zeros(gap, x, facts) if facts.holds(Compare(x, "!=", root)) is not True]
    if len(roots) != 1:
        raise Stuck
    return roots[0]


def _solve(work: Work, curve: Expr, level: Expr, x: Symbol, case: Basic, lead: str) -> Expr:
    facts = work.facts.assume(case)
    rows = [Row(equation(curve, level), Prose("definition of a quantile"))]
    coefficients = polynomial(curve - level, x)
    if coefficients and len(coefficients) > 2:
        # x³ − 3x² + 3x is 1 − (1 − x)³, which can be undone.
        complement = oriented(factored(1 - curve), facts)
        if occurrences(complement, x) == 1:
            curve, level = complement, 1 - level
            rows.append(Row(equation(curve, level), Prose("subtract from 1, and factor")))
    try:
        steps = isolate(curve, level, x, facts)
        rows += [Row(equation(step.left, step.right), step.reason) for step in steps]
    except Stuck:
        if coefficients is None or max(coefficients) != 2:
            rows.append(Row(equation(x, _only_root(curve - level, x, facts)), Prose("the only root in the support")))
        else:
            # The root at which the parabola rises is the one with the plus sign.
            rising = quadratic_roots(coefficients, facts, is_real=True)[-1]
            rows.append(Row(equation(x, rising), Prose("quadratic formula, taking the root in the support")))
    work.say(lead, x)
    level_case = all_of([part for part in (case.args if isinstance(case, AllOf) else (case,)) if not depends(part, x)])
    return work.write(None, rows, level_case, unknown=x).operands[1]
