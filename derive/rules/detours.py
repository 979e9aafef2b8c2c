"""A second strategy, for an integral that the engine's order of rules leads towards a kernel that does not fit."""

from __future__ import annotations

from sympy import Add, Dummy, Expr, Mul, log

from derive.core.algebra import base_and_exponent, expand, linear, polynomial
from derive.core.exact import release, substitute
from derive.core.nodes import Binder, Integral, depends
from derive.core.solution import Prose, Row
from derive.rules import elementary, splitting
from derive.rules.engine import pending_nodes, reduce_line
from derive.rules.rule import Context, Rewrite, Rule, Stuck, rewrite

_MOST_DETOURS = 8


def powers_of_the_base(node: Binder, _: Context) -> Rewrite | None:
    """x (x + a)^s = (x + a)^(s+1) − a (x + a)^s"""
    x, u = node.variable, Dummy()
    others = [factor for factor in Mul.make_args(node.body) if polynomial(factor, x) is None]
    if len(others) != 1 or others[0] == node.body:
        return None
    base, power = base_and_exponent(others[0])
    if depends(power, x) or (line := linear(base, x)) is None:
        return None
    weights = polynomial(substitute(node.body / others[0], {x: (u - line[1]) / line[0]}), u) or {}
    body = Add(*(expand(weight) * base ** (power + degree) for degree, weight in weights.items()))
    return rewrite(node.over(body), "write the polynomial in powers of {}", base) if body.is_Add else None


def logarithm_by_parts(node: Binder, context: Context) -> Rewrite | None:
    """Only beside a polynomial, where what remains is a rational function."""
    rest = [factor for factor in Mul.make_args(node.body) if polynomial(factor, node.variable) is None]
    is_lone = len(rest) == 1 and isinstance(rest[0], log)
    return elementary.by_parts(node, context) if is_lone else None


_DETOURS: tuple[Rule, ...] = (
    splitting.choose_branch,
    splitting.take_out_constants,
    splitting.split_at_kink,
    elementary.partial_fractions,
    powers_of_the_base,
    logarithm_by_parts,
    splitting.linearity,
)


def reduce_by_any_route(line: Expr, context: Context) -> list[Row]:
    """`reduce_line`, after as many elementary steps as it takes. Each integral must be known to converge."""
    rows: list[Row] = []
    for _ in range(_MOST_DETOURS):
        trial = _copy(context)
        try:
            rows += reduce_line(line, trial)
        except Stuck:
            rows.append(_detour(release(line), context))
            line = rows[-1].expression
        else:
            context.needs += trial.needs
            return rows
    raise Stuck


def _copy(context: Context) -> Context:
    return Context(context.facts, context.taken, is_opening=context.is_opening)


def _is_stuck(node: Binder, context: Context) -> bool:
    try:
        reduce_line(node, _copy(context))
    except Stuck:
        return True
    return False


def _detour(line: Expr, context: Context) -> Row:
    nodes = pending_nodes(line)
    stuck = [node for node in nodes if len(nodes) == 1 or _is_stuck(node, context)]
    firsts = {}
    for node in stuck:
        moves = ((rule, move) for rule in _DETOURS if isinstance(node, Integral) and (move := rule(node, context)))
        if (first := next(moves, None)) is None:
            raise Stuck
        firsts[node] = first
    if not firsts:
        raise Stuck
    rule, move = firsts[stuck[0]]
    chosen = {
        node: own.expression for node, (used, own) in firsts.items() if used is rule and own.reason == move.reason
    }
    is_detailed = len(chosen) == 1 and move.detail is not None and rule is logarithm_by_parts
    return Row(substitute(line, chosen), move.reason + Prose(", with {}", move.detail) if is_detailed else move.reason)
