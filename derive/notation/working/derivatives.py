"""Derivatives and gradients, in each way of writing them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sympy import Expr, S, Symbol

from derive.core.forms import (
    At,
    Change,
    Density,
    Derivative,
    Grid,
    GridRow,
    Labelled,
    Raised,
    Transpose,
    Unknown,
)
from derive.core.nodes import Applied
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.working import integrals, names, operators
from derive.notation.working.runs import (
    Found,
    Items,
    bare,
    end_of_term,
    flatten,
    is_operator,
    scripts_of,
)

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader
DIFFERENTIALS = ("d", "partial")


def is_derivative(fraction: Syntax) -> bool:
    top, bottom = (flatten(bare(part)) for part in fraction.parts[1:])
    is_name = scripts_of(top[0]).first("_") is not None  # d_2 / (d_2 − 2)
    return (
        not is_name
        and is_operator(top[0], *DIFFERENTIALS)
        and len(bottom) > 1
        and is_operator(bottom[0], *DIFFERENTIALS)
    )


def read(reader: WorkingReader, items: Items) -> Found:
    head, rest = items[0], items[1:]
    below = scripts_of(head).first("_")
    if is_operator(head, "nabla") or (is_operator(head, "partial") and below):
        order = scripts_of(head).first("^")

        def by_subscript(body: Expr) -> Expr:
            if below is None and (gradient := _of_function(reader, body, 2 if order else 1)) is not None:
                return gradient
            by = reader.expression(below) if below else _gradient_variable(reader, body)
            return _at_argument(reader, Derivative(body, by, reader.expression(order) if order else 1))

        return _acting(reader, by_subscript, operators.operand(head, rest))
    if core_of(head).kind == "fraction":
        if not is_derivative(core_of(head)):
            return None
        top, bottom = (flatten(bare(part)) for part in core_of(head).parts[1:])
    elif reader.model.varying and is_operator(head, "d") and core_of(head).place.excerpt != "d" and rest:
        body, rest = reader.factor(rest)
        return Change(body, *([reader.expression(below)] if below else [])), rest
    else:  # d/dx or dL/dw, in plain text
        slash = next((index for index, item in enumerate(items[:4]) if item.value == "/"), len(items))
        if len(items) < slash + 3 or not is_operator(items[slash + 1], *DIFFERENTIALS):
            is_differential = (
                head.is_name("d") and head.place.excerpt != "d" and rest and core_of(rest[0]).kind == "NAME"
            )
            return (Symbol(f"d{core_of(rest[0]).value}"), rest[1:]) if is_differential else None
        top, bottom, rest = list(items[:slash]), list(items[slash + 1 : slash + 3]), items[slash + 3 :]
    steps = _steps(reader, scripts_of(top[0]).first("^"), bottom)

    def differentiated(body: Expr) -> Expr:
        for by, order in steps:
            body = _at_argument(reader, Derivative(body, by, order))
        return body

    if len(top) == 1:
        return _acting(reader, differentiated, operators.operand(head, rest))
    marks = scripts_of(head).marks if core_of(head).kind == "fraction" else ()
    return names.scripted(reader, differentiated(reader.terms(top[1:])), marks), rest


def _of_function(reader: WorkingReader, body: Expr, order: int) -> Expr | None:
    """∇f or ∇f(2, 1), by all the parameters that f was defined with."""
    name, arguments = (body.args[0], body.args[1:]) if isinstance(body, Applied) else (body, ())
    definition = reader.model.functions.get(name.name) if name.is_Symbol else None
    if definition is None or not all(parameter.is_Symbol for parameter in definition.parameters):
        return None
    own = definition.parameters
    call = Applied(name, *own)
    rows = (
        [Derivative(call, by, 1)] if order == 1 else [Derivative(Derivative(call, by, 1), then, 1) for then in own]
        for by in own
    )
    slopes = Derivative(call, own[0], order) if len(own) == 1 else Grid(*(GridRow(*row) for row in rows))
    for parameter, argument in zip(own, arguments, strict=False):
        slopes = slopes if parameter == argument else At(slopes, parameter, argument)
    return Labelled(Applied(Symbol("∇" + "²" * (order > 1) + name.name), *arguments or own), slopes)


def _at_argument(reader: WorkingReader, derivative: Expr) -> Expr:
    """∇_x f(μ) is the gradient of f(x), taken at μ."""
    call, by, order = derivative.args
    if isinstance(call, Density) and len(call.pins) == 1 and str(call.pins[0].args[0]).lower() == str(by):
        argument = call.pins[0].args[1]
    elif isinstance(call, Applied) and (own := reader.model.definition_of(call)) and own.parameters == (by,):
        argument = call.args[1]
    else:
        return derivative
    return (
        derivative
        if by in argument.free_symbols
        else At(Derivative(call.xreplace({argument: by}), by, order), by, argument)
    )


def _gradient_variable(reader: WorkingReader, body: Expr) -> Expr:
    """∇f(w) is by the argument."""
    arguments = [arg for arg in body.args[1:] if arg.is_Symbol] if isinstance(body, Applied | Unknown) else []
    return arguments[0] if arguments else operators.likely_variable(reader, body, ("w", "theta", "beta", "x"))


def _steps(reader: WorkingReader, total: Syntax | None, bottom: Items) -> list[tuple[Expr, Expr]]:
    """(variable, order) for each ∂ of a denominator. With no order above, ∂σ² means by the variance."""
    starts = [index for index, item in enumerate(bottom) if is_operator(item, *DIFFERENTIALS)]
    steps = []
    for start, end in zip(starts, [*starts[1:], len(bottom)], strict=True):
        by, own = reader.terms(bottom[start + 1 : end]), scripts_of(bottom[start]).first("^")
        if total is not None and len(starts) == 1 and isinstance(by, Raised) and own is None:
            steps.append((by.args[0], by.args[1]))
        else:
            by = by.args[0] if isinstance(by, Transpose) else by
            steps.append((by, reader.expression(own) if own else S.One))
    return steps


def _acting(reader: WorkingReader, operator: Callable[[Expr], Expr], items: Items) -> Found:
    scripts = scripts_of(items[0])
    below = scripts.first("_")
    if scripts.core.is_group("[") and below and below.kind == "relation" and len(scripts.marks) == 1:
        return integrals.evaluated(reader, operator(reader.atom(scripts.core)), items[0]), items[1:]
    end = end_of_term(items)
    is_enclosed = scripts.core.is_group("(", "[", "\\{") and end == 1
    if len(items) > 1 and not is_enclosed and items[0].kind != "SIGN":
        reading = reader.choose("derivative")
        # With nothing to set the first factor apart, that reading would excuse a forgotten product rule.
        is_apart = scripts.core.is_group("(", "[", "\\{") or core_of(items[1]).kind in ("OPERATOR", "group", "fraction")
        if reading == 1 and (is_apart or end < len(items)):
            body, rest = reader.factor(items)
            return operator(body), rest
        end = len(items) if reading == 2 else end
    return operator(reader.terms(items[:end])), items[end:]
