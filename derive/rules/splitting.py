"""The rules that sums and integrals share: constants, logarithms, linearity and kinks."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from sympy import Add, Expr, Mul, S, Symbol, cosh, exp, floor, log, sinh, tanh

from derive.core import make
from derive.core.algebra import collect, linear, multiplied_out, separate
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.logic import Compare, equation
from derive.core.nodes import Absolute, Binder, Cases, Extremum, Indicator, Sum, Terms, depends, subexpressions
from derive.core.solution import Prose
from derive.notation.layout import is_negative, ordered_terms
from derive.rules.equations import zeros
from derive.rules.events import point_between, points_inside
from derive.rules.logarithms import expand_logs, logs_as_powers
from derive.rules.powers import PowerTable, oriented, power_table, product_of, resolved
from derive.rules.rule import Context, Rewrite, Stuck, rewrite

_KINKS = (Absolute, Extremum, Cases, Indicator)


def nothing_to_add(node: Binder, context: Context) -> Rewrite | None:
    if node.body == 0:
        return rewrite(S.Zero, "the terms are 0" if isinstance(node, Sum) else "the integrand is 0")
    is_empty = (
        context.facts.holds(Compare(node.high, "<", node.low)) if isinstance(node, Sum) else node.low == node.high
    )
    return rewrite(S.Zero, "the range is empty") if is_empty else None


def take_out_constants(node: Binder, context: Context) -> Rewrite | None:
    """∫ c·x^a·x^b dx = c ∫ x^(a+b) dx"""
    x = node.variable
    constant, moving = separate(node.body, x)
    if found := {part: split for part in moving.atoms(exp) if (split := logs_as_powers(part.args[0], x))[1] != 1}:
        moving = substitute(moving, {part: exp(rest) * powers for part, (rest, powers) in found.items()})
    inside: PowerTable = {}
    outside: PowerTable = {}
    for base, power in power_table(moving, context.inside(node)).items():
        if depends(base, x):
            inside[base] = power
            continue
        free, bound = power.as_independent(x, as_Add=True)
        if isinstance(node, Sum) and base is not S.Exp1 and bound != 0:
            free, bound = S.Zero, power  # p^k (1 − p)^(n−k) stays whole for the kernels
        elif base is not S.Exp1 and bound != 0:
            outside[base] = free
            base, free, bound = S.Exp1, S.Zero, bound * log(base)
        outside[base] = outside.get(base, S.Zero) + free
        inside[base] = inside.get(base, S.Zero) + bound
    if S.Exp1 in inside:
        steady, inside[S.Exp1] = _collected_exponent(inside[S.Exp1], node, context.facts)
        outside[S.Exp1] = outside.get(S.Exp1, S.Zero) + steady
    constant = make.product(constant, product_of(outside))
    body = product_of(inside)
    if body == node.body:
        return None
    merges = len(Mul.make_args(body)) < len(Mul.make_args(moving))
    reasons = ["take out constants"] * (constant != 1) + ["merge powers"] * (merges or constant == 1)
    return rewrite(make.product(constant, node.over(body)), ", ".join(reasons))


def _collected_exponent(exponent: Expr, node: Binder, facts: Facts) -> tuple[Expr, Expr]:
    """(the constant part, the rest), with tx − λx as −(λ − t)x. A lone −λ(x − c) is kept for a shift."""
    x = node.variable
    straight = [term for term in Add.make_args(exponent) if linear(term, x)]
    line = linear(Add(*straight), x)
    is_shifted = line is not None and line[1] != 0
    is_alone = len(straight) == len(Add.make_args(exponent)) and not any(part.has(exp) for part in node.body.atoms(Add))
    if line is None or (is_shifted and not is_alone) or (len(straight) == 1 and not (is_shifted and node.low == 0)):
        return S.Zero, exponent
    return line[1], exponent - Add(*straight) + oriented(line[0] * x, facts)


def split_logarithms(node: Binder, context: Context) -> Rewrite | None:
    """log(ab) = log a + log b"""
    if not node.body.has(log):
        return None
    body = expand_logs(node.body, context.inside(node), node.variable)
    return None if body == node.body else rewrite(node.over(body), "laws of logarithms")


def write_hyperbolics_as_exponentials(node: Binder, _: Context) -> Rewrite | None:
    found = {part: part.rewrite(exp) for part in node.body.atoms(sinh, cosh, tanh) if depends(part, node.variable)}
    return rewrite(node.over(substitute(node.body, found)), "write in exponentials") if found else None


def terms_of(body: Expr, x: Symbol) -> list[tuple[Expr, Expr]]:
    """(constant, the rest) for each term of the body multiplied out, in the order in which they are written."""
    weights = collect(multiplied_out(body, x), x)
    order = ordered_terms(Add(*weights, evaluate=False), [x]) if len(weights) > 1 else list(weights)
    if not order:
        return []
    order.insert(0, order.pop(next((i for i, part in enumerate(order) if not is_negative(weights[part])), 0)))
    return [(weights[part], part) for part in order]


def linearity(node: Binder, _: Context) -> Rewrite | None:
    """∫ (a·f + b·g) = a ∫ f + b ∫ g"""
    terms = terms_of(node.body, node.variable)
    if len(terms) == 1 and terms[0][1] == node.body:
        return None
    parts = [constant * node.over(part) for constant, part in terms]
    reason = "linearity" if node.body.is_Add else "multiply out, then linearity"
    return rewrite(Terms(*parts) if len(parts) > 1 else Add(*parts), reason)


def kinks_in(body: Expr, x: Symbol) -> list[Expr]:
    """Innermost first."""
    return [part for part in subexpressions(body) if isinstance(part, _KINKS) and depends(part, x)][::-1]


def choose_branch(node: Binder, context: Context) -> Rewrite | None:
    """|x| = x where x ≥ 0"""
    for kink in kinks_in(node.body, node.variable):
        branch = resolved(kink, context.inside(node))
        if branch != kink:
            body = resolved(node.body, context.inside(node))
            return rewrite(node.over(body), "on this range", detail=equation(kink, branch))
    return None


def switches(kink: Expr) -> Iterator[Expr]:
    """Expressions that are 0 wherever the kink changes branch."""
    if isinstance(kink, Absolute):
        yield kink.args[0]
    elif isinstance(kink, Extremum):
        yield from (a - b for index, a in enumerate(kink.args) for b in kink.args[:index])
    else:
        yield from (a - b for part in subexpressions(kink) if isinstance(part, Compare) for a, _, b in part.links)


def split_at_kink(node: Binder, context: Context) -> Rewrite | None:
    x, facts = node.variable, context.facts
    kinks = [kink for kink in kinks_in(node.body, x) if len(kinks_in(kink, x)) == 1]
    found = (switch for kink in kinks for switch in switches(kink))
    points = [point for switch in found for point in zeros(switch, x, context.inside(node))]
    if isinstance(node, Sum) and (split := _split_sum(node, points, facts)):
        return split
    if not isinstance(node, Sum) and (points := points_inside(points, node.low, node.high, facts)):
        parts = (node.over(node.body, *ends) for ends in pairwise([node.low, *points, node.high]))
        return Rewrite(Terms(*parts), Prose("split the range at ") + Prose.listing([equation(x, p) for p in points]))
    return _branch_by_one_point(node, kinks[0], facts) if kinks and not isinstance(node, Sum) else None


def _branch_by_one_point(node: Binder, kink: Expr, facts: Facts) -> Rewrite:
    """No switch lies inside the range, so the branch at one point is the branch throughout."""
    low, high, x = node.low, node.high, node.variable
    point = point_between(low, high)
    probes = [resolved(substitute(arg, {x: point}), facts) for arg in kink.args]
    if isinstance(kink, Absolute):
        branch = kink.args[0] * (1 if facts.precedes(S.Zero, probes[0]) else -1)
    elif isinstance(kink, Extremum) and (winner := resolved(kink.func(*probes), facts)) in probes:
        branch = kink.args[probes.index(winner)]
    elif isinstance(kink, Indicator):
        branch = S(int(facts.decide(probes[0])))
    elif isinstance(kink, Cases):
        branch = next((value for value, when in kink.branches if facts.decide(substitute(when, {x: point}))), None)
    else:
        branch = None
    if branch is None:
        raise Stuck
    return rewrite(node.over(substitute(node.body, {kink: branch})), "on this range", detail=equation(kink, branch))


def _split_sum(node: Binder, points: list[Expr], facts: Facts) -> Rewrite | None:
    """A switch at the last term of the range leaves that term on its own."""
    for point in points:
        last = resolved(floor(point), facts)
        last -= int(last == point == node.high)
        if facts.decide(Compare(node.low, "<=", last)) and facts.decide(Compare(last, "<", node.high)):
            halves = Terms(node.over(node.body, high=last), node.over(node.body, low=last + 1))
            return rewrite(halves, "split the sum after {}", equation(node.variable, last))
    return None
