"""Sums and products, with their ranges."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sympy import Expr, S, Symbol

from derive.core.forms import (
    At,
    Element,
    Product,
    ProductOver,
    Raised,
    SumOver,
)
from derive.core.nodes import Factors, Indicator, Sum, Terms, subexpressions
from derive.notation.syntax import Syntax
from derive.notation.working import operators
from derive.notation.working.runs import (
    Found,
    Items,
    end_of_term,
    flatten,
    listed,
    scripts_of,
    uses,
)

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader


def read(reader: WorkingReader, name: str, items: Items) -> Found:
    scripts, rest = scripts_of(items[0]), operators.operand(items[0], items[1:])
    below, above = scripts.first("_"), scripts.first("^")
    clauses = list(listed(below.parts[1] if below.is_group("(") else below)) if below else []
    variables = _indices(reader, clauses) or _unnamed_index(reader, rest[: end_of_term(rest)])
    end = operators.reach_of(rest, variables) if name == "sum" else end_of_term(rest)
    with reader.binding(*variables):
        if name == "prod":
            end = _end_of_product(reader, rest[:end], variables)
        body = reader.terms(rest[:end])
        tests = [reader.condition(clause) for clause in clauses if _is_filter(clause)]
        for test in tests:
            body = Factors(Indicator(test), body) if name == "sum" else Raised(body, Indicator(test))
    ranges = [clause for clause in clauses if clause.kind == "relation" and not _is_filter(clause)]
    for variable in reversed(variables):
        own = next((clause for clause in ranges if uses([clause], variable.name)), ranges[-1] if ranges else None)
        body = _over(reader, name, body, variable, own, above)
    return body, rest[end:]


def ranging(reader: WorkingReader, name: str, operator: Syntax, member: Callable[[], Expr]) -> Expr:
    """The sum or product of `member` over the range that is written on another operator, such as ⋃."""
    below, above = map(scripts_of(operator).first, "_^")
    variable = _indices(reader, [below])[0] if below else Symbol("i")
    with reader.binding(variable):
        return _over(reader, name, member(), variable, below if below and below.kind == "relation" else None, above)


def _is_filter(clause: Syntax) -> bool:
    """i ≠ j, or i < j."""
    return clause.kind == "relation" and clause.operators in (["!="], ["<"]) and clause.parts[0].kind == "NAME"


def _indices(reader: WorkingReader, clauses: list[Syntax]) -> list[Symbol]:
    variables: list[Symbol] = []
    for clause in clauses:
        if clause.kind != "relation":
            variables += [operators.variable_in(reader, part) for part in flatten(clause)]
            continue
        is_between = len(clause.operands) == 3
        variables.append(operators.variable_in(reader, clause.operands[is_between]))
        other = clause.operands[1]
        is_open = _is_filter(clause) and other.is_name("i", "j") and Symbol(other.value) not in reader.bound
        if is_open and len(clauses) == 1 and (clause.operators == ["<"]) != bool(reader.choose("pairs")):
            variables.append(Symbol(other.value))
    # In a sum over i ≠ j inside one over i, it is j that runs.
    if (
        len(clauses) == 1
        and _is_filter(clauses[0])
        and variables[0] in reader.bound
        and clauses[0].operands[1].kind == "NAME"
    ):
        return [Symbol(clauses[0].operands[1].value)]
    return list(dict.fromkeys(variables))


def _unnamed_index(reader: WorkingReader, term: Items) -> list[Symbol]:
    body = reader.terms(term)
    indices = (s for node in subexpressions(body) if isinstance(node, Element) for s in node.args[1:] if s.is_Symbol)
    free = [index for index in indices if index not in reader.bound and index in body.free_symbols]
    return (
        [min(free, key=lambda index: index.name != "i")] if free else [operators.likely_variable(reader, body, "ikxn")]
    )


def _end_of_product(reader: WorkingReader, term: Items, variables: list[Symbol]) -> int:
    using = [index for index, item in enumerate(term) if any(uses([item], v.name) for v in variables)]
    end = using[-1] + 1 if using else len(term)
    return end if end < len(term) and reader.choose("product") else len(term)


def _over(
    reader: WorkingReader, name: str, body: Expr, variable: Symbol, below: Syntax | None, above: Syntax | None
) -> Expr:
    bounded, unbounded = (Sum, SumOver) if name == "sum" else (Product, ProductOver)
    high = None if above is None else reader.expression(above)
    if below is None:
        return unbounded(body, variable) if high is None else bounded(body, variable, 1, high)
    signs, ends = below.operators, below.operands
    if signs == ["in"]:
        if not ends[1].is_group("{", "\\{"):
            return unbounded(body, variable)
        if any(item.kind == "DOTS" for item in ends[1].items):
            high = S.Infinity if ends[1].items[-1].kind == "DOTS" else reader.expression(ends[1].items[-1])
            return bounded(body, variable, reader.expression(ends[1].items[0]), high)
        values = (At(body, variable, reader.expression(item)) for item in ends[1].items)
        return (Terms if name == "sum" else Factors)(*values)
    if len(ends) == 3 and set(signs) <= {"<", "<="}:
        low, high = reader.expression(ends[0]), reader.expression(ends[2])
        return bounded(body, variable, low + (signs[0] == "<"), high - int(signs[1] == "<"))
    if signs == ["="] and high is None:
        raise below.error("this sum has no upper limit")
    if signs not in (["="], [">="], [">"]):
        raise below.error("this range cannot be read")
    low = reader.expression(ends[1])
    return bounded(body, variable, low + 1 if signs == [">"] else low, S.Infinity if high is None else high)
