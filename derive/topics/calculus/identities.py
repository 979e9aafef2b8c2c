"""Showing that two formulas in numbers, data, vectors and matrices are equal, by multiplying both out."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product as choices

from sympy import Add, Expr, Mul, exp, log, tanh

from derive.core.algebra import expand
from derive.core.logic import equation
from derive.core.nodes import Sum
from derive.core.products import entrywise, everywhere, product, replaced, shaped, total, trace, transposed
from derive.core.rational import factored
from derive.core.solution import Prose, Solution
from derive.core.tensors import Chained, Norm, Sigmoid, Trace, is_column, is_scalar, shape_of
from derive.rules.equations import neat
from derive.rules.logarithms import expand_logs
from derive.rules.matrices.differentials import Step
from derive.rules.matrices.tidying import with_one_hot, with_symmetry
from derive.topics.calculus.sheet import Sheet

_MOST_PASSES = 8


def _opened(node: Expr) -> Expr | None:
    if node.is_Pow and node.exp == 2 and isinstance(node.base, Norm) and node.base.args[1] == 2:
        inner = node.base.args[0]
        return product(transposed(inner), inner) if is_column(inner) else trace(product(transposed(inner), inner))
    if isinstance(node, Chained) and any(link.is_Add for link in node.args):
        return Add(*(product(*links) for links in choices(*map(Add.make_args, node.args))))
    if isinstance(node, Trace) and node.args[0].is_Add:
        return Add(*map(trace, node.args[0].args))
    if isinstance(node, Trace) and isinstance(node.args[0], Chained):
        links = node.args[0].args
        turns = [product(*links[at:], *links[:at]) for at in range(len(links))]
        return trace(min((*turns, *map(transposed, turns)), key=str))
    if isinstance(node, Sum):
        return Add(*(total(entrywise(term), *node.args[1:]) for term in Add.make_args(node.body)))
    return None


def _multiplied_out(sheet: Sheet, formula: Expr) -> Expr:
    masks = sheet.masks

    def rule(node: Expr) -> Expr | None:
        if node.is_Mul or node.is_Pow:
            node = _opened(node) or node
            return shaped(masks.unmasked(expand(masks.masked(node))), shape_of(node))
        return _opened(node)

    for _ in range(_MOST_PASSES):
        before, formula = formula, with_one_hot(with_symmetry(everywhere(formula, rule), sheet.space), sheet.space)
        if formula == before:
            break
    return formula


def _with_means(sheet: Sheet, formula: Expr) -> Expr:
    """Σ xᵢ is n x̄."""

    def rule(node: Expr) -> Expr | None:
        for name, meaning in sheet.space.definitions.items() if isinstance(node, Sum) else ():
            for own in (
                part for part in Mul.make_args(meaning) if isinstance(part, Sum) and str(name).endswith("_bar")
            ):
                if own.args[2:] == node.args[2:] and replaced(own.body, {own.variable: node.variable}) == node.body:
                    return name * own / meaning
        return None

    return everywhere(formula, rule)


def _in_exponentials(node: Expr) -> Expr | None:
    if isinstance(node, Sigmoid) and is_scalar(node):
        return 1 / (1 + exp(-node.args[0]))
    return (
        (exp(2 * node.args[0]) - 1) / (exp(2 * node.args[0]) + 1)
        if isinstance(node, tanh) and is_scalar(node)
        else None
    )


def _is_zero(sheet: Sheet, gap: Expr) -> bool:
    """By scalar algebra, with sums over one range taken together."""
    terms = [[factor for factor in Mul.make_args(term) if isinstance(factor, Sum)] for term in Add.make_args(gap)]
    if all(len(own) == 1 for own in terms) and len({own[0].args[2:] for own in terms}) == 1:
        index = terms[0][0].variable
        bodies = (replaced(own[0].body, {own[0].variable: index}) for own in terms)
        if _is_zero(
            sheet, Add(*(t / own[0] * body for t, own, body in zip(Add.make_args(gap), terms, bodies, strict=True)))
        ):
            return True
    masked = sheet.masks.masked(sheet.tidy(everywhere(gap, _in_exponentials)))
    facts = sheet.masks.facts
    forms = (masked, expand_logs(masked, facts)) if masked.has(log) else (masked,)
    return any(factored(form) == 0 or neat(expand(form), facts) == 0 for form in forms)


def meet(sheet: Sheet, names: tuple[str, str]) -> Solution | None:
    """The sheet's formula against the one side of its constraint. None if they cannot be brought together."""
    sides = [sheet.formula, sheet.problem.constraints[0][0]]
    if shape_of(sides[0]) != shape_of(sides[1]) and 0 not in sides:
        return None
    ends, chains = list(sides), [list[Step](), list[Step]()]
    moves: list[tuple[Callable[[Expr], Expr], str]] = [
        (partial(_multiplied_out, sheet), "multiply out"),
        (partial(_with_means, sheet), "the values add up to their count times their mean"),
        (sheet.space.inlined, "put in the definitions"),
        (partial(_multiplied_out, sheet), "multiply out"),
    ]
    for move, reason in moves:
        for at in (0, 1) if ends[0] != ends[1] else ():
            if (moved := move(ends[at])) != ends[at]:
                ends[at] = moved
                chains[at].append((moved, Prose(reason)))
    if ends[0] != ends[1]:
        if not _is_zero(sheet, ends[0] - ends[1]):
            return None
        chains[0].append((ends[1], Prose("rearrange; the difference simplifies to 0")))
    for name, side, steps in zip(names, sides, chains, strict=True):
        if steps:
            sheet.say(f"{name}:")
            sheet.write(side, steps)
    sheet.say("The two agree." if any(chains) else "That is what was to be shown.")
    sheet.named.pop(sheet.name)
    return sheet.finish("Proof", [equation(*sides)], "equal", outputs={"": sides[1]}, claims={"": sides[0]})
