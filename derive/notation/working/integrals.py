"""Integrals, their differentials, and evaluation bars."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sympy import Expr, S, Symbol

from derive.core.forms import (
    Antiderivative,
    At,
    Derivative,
    IntegralOver,
)
from derive.core.nodes import Bracket, Factors, Integral, Terms
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.working import derivatives, operators
from derive.notation.working.runs import (
    TOTALS,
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


def read(reader: WorkingReader, items: Items) -> Found:
    head, rest = items[0], operators.operand(items[0], items[1:])
    count = TOTALS.index(core_of(head).value) - 1
    body_items, differentials, after = _up_to_differentials(reader, rest, count)
    changes = [reader.terms(differential) for differential in differentials]
    variables = [c if c.is_Symbol else operators.likely_variable(reader, c, "uzts") for c in changes]
    with reader.binding(*variables):
        body = reader.terms(body_items) if body_items else S.One
    variables = variables or [operators.likely_variable(reader, body)]
    for change, variable in zip(changes, variables, strict=False):
        body = body if change == variable else Factors(body, Derivative(change, variable, 1))
    reader.recent[:0] = [variable.name for variable in variables]
    scripts = scripts_of(head)
    below, above = scripts.first("_"), scripts.first("^")
    if below and below.is_group("[", "(") and len(below.items) == 2:
        below, above = below.items
    if below and above and count == 1:
        return Integral(body, variables[0], _end(reader, below), _end(reader, above)), after
    if above or (below and not _is_whole_range(below, variables)):
        raise head.error("the region of this integral cannot be read; give its limits")
    for variable in variables:
        body = (Antiderivative if not below and count == 1 and reader.choose("integral") else IntegralOver)(
            body, variable
        )
    return body, after


def _is_whole_range(below: Syntax, variables: list[Symbol]) -> bool:
    core = core_of(below.operands[1] if below.kind == "relation" and below.operators == ["in"] else below)
    own = {variable.name.lower() for variable in variables}
    return core.kind == "NAME" and (
        core.value in ("R", "Omega") or core.value.lower() in own or "cal" in core.place.excerpt
    )


def _end(reader: WorkingReader, node: Syntax) -> Expr:
    node = node.parts[1] if node.is_group("(") else node
    return reader.expression(node.operands[1] if node.kind == "relation" else node)


def _up_to_differentials(reader: WorkingReader, items: Items, count: int) -> tuple[Items, list[Items], Items]:
    """The integrand, what follows each of this integral's d's, and the rest."""
    found: list[Items] = []
    inner, start, index = 0, None, 0
    while index < len(items) and len(found) < count:
        item = items[index]
        inner += TOTALS.index(core_of(item).value) - 1 if is_operator(item, *TOTALS[2:]) else 0
        top = flatten(bare(item.parts[1])) if item.kind == "fraction" and not derivatives.is_derivative(item) else []
        if len(top) > 1 and top[-2].is_name("d") and not inner:
            fraction = _with_numerator(item, top[:-2])
            return [*items[:index], fraction], [top[-1:]], items[index + 1 :]
        if item.is_name("d") and index + 1 < len(items) and items[index + 1].kind not in ("SIGN", "OPERATOR"):
            is_call = (
                is_operator(items[index + 1], "g", "h", "F")
                and items[index + 2 : index + 3]
                and items[index + 2].is_group("(")
            )
            width = 2 if is_call else 1
            if inner:
                inner -= 1
            else:
                start = index if start is None else start
                found.append(items[index + 1 : index + 1 + width])
            index += width
        index += 1
    if start is None:
        end = end_of_term(items)
        return items[:end], [], items[end:]
    if start == 0 and index < len(items) and items[index].kind not in ("SIGN", "OPERATOR"):
        end = end_of_term(items, index)  # ∫ dx f(x)
        return items[index:end], found, items[end:]
    return items[: start - (start > 0 and items[start - 1].kind == "OPERATOR")], found, items[index:]


def _with_numerator(fraction: Syntax, factors: list[Syntax]) -> Syntax:
    top = Syntax("run", "", tuple(factors), fraction.place) if factors else Syntax("NUMBER", "1", (), fraction.place)
    return Syntax("fraction", "", (fraction.parts[0], top, fraction.parts[2]), fraction.place)


def evaluated(reader: WorkingReader, body: Expr, bar: Syntax) -> Expr:
    """The body between the limits, or at the point, that are written on the bar or bracket."""
    scripts = scripts_of(bar)
    below, above = scripts.first("_"), scripts.first("^")
    if below is None:
        raise bar.error("this bar needs a lower limit")
    below = below.parts[1] if below.is_group("(") else below
    if above is None and below.kind == "list":
        for part in below.operands:
            body = At(body, operators.variable_in(reader, part.operands[0]), _end(reader, part))
        return body
    named = next((end for end in (below, above) if end and end.kind == "relation"), None)
    variable = (
        operators.variable_in(reader, named.operands[0])
        if named
        else operators.likely_variable(reader, body, reader.recent)
    )
    if above is None:
        return At(body, variable, _end(reader, below))
    return Bracket(body, variable, _end(reader, below), _end(reader, above))


def evaluation_bar(reader: WorkingReader, terms: list[Expr], bar: Syntax) -> list[Expr]:
    """A bar with no opening covers the terms before it that hold its variable."""
    variable, start = evaluated(reader, terms[-1], bar).variable, len(terms) - 1
    while start > 0 and variable in terms[start - 1].free_symbols:
        start -= 1
    covered = Terms(*terms[start:]) if start < len(terms) - 1 else terms[-1]
    return [*terms[:start], evaluated(reader, covered, bar)]
