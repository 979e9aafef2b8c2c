"""What acts on the formula after it, and how far it reaches. Limits and optima are read here."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from sympy import Basic, S, Symbol

from derive.core.forms import (
    OPTIMA,
    ArgOptimum,
    Limit,
    Optimum,
)
from derive.core.logic import all_of
from derive.core.nodes import Cases
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.working import derivatives, integrals, names, totals
from derive.notation.working.runs import (
    TOTALS,
    Found,
    Items,
    bare,
    end_of_term,
    is_operator,
    listed,
    scripts_of,
    uses,
)

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader

_LIKELY_VARIABLES = ("x", "t", "u", "z", "y", "s", "r", "v", "theta", "w", "beta", "p", "k", "mu", "lambda")


def read(reader: WorkingReader, items: Items) -> Found:
    head = core_of(items[0])
    if head.kind == "fraction" or head.is_name(*derivatives.DIFFERENTIALS, "nabla"):
        return derivatives.read(reader, items)
    name = head.value if head.kind == "NAME" else ""
    below = scripts_of(items[0]).first("_") if name else None
    # Plain text writes Σ and Π for the operators.
    if (
        name in ("Sigma", "Pi")
        and len(items) > 1
        and (head.place.excerpt in "ΣΠ" or (below and below.kind == "relation"))
    ):
        is_total = any(leaf.kind == "UNDER" for leaf in items[1].walk()) if below is None else below.kind != "NUMBER"
        name = {"Sigma": "sum", "Pi": "prod"}[name] if is_total else name
    if name in ("sum", "prod"):
        return totals.read(reader, name, items)
    if name in TOTALS:
        return integrals.read(reader, items)
    if name == "lim":
        return _limit(reader, items)
    if name == "arg" and len(items) > 1 and is_operator(items[1], "max", "min"):
        return _optimum(reader, ArgOptimum, items[1:])
    if name in ("argmax", "argmin") or (name in OPTIMA and below):
        return _optimum(reader, ArgOptimum if name[0] == "a" else Optimum, items)
    return None


def variable_in(reader: WorkingReader, node: Syntax) -> Symbol:
    name = names.name_in(reader, bare(node))
    if name is None or name.rest or not name.symbol.is_Symbol:
        raise node.error("a single variable is needed here")
    return name.symbol


def likely_variable(reader: WorkingReader, body: Basic, preferred: Iterable[str] = ()) -> Symbol:
    free = {symbol.name for symbol in body.free_symbols - reader.bound}
    ranked = (name for name in (*preferred, *_LIKELY_VARIABLES) if name in free)
    return Symbol(next(ranked, min(free, default="x")))


def reach_of(items: Items, variables: list[Symbol]) -> int:
    """As far as the last term that uses one of the variables."""
    reach = start = end_of_term(items)
    while start < len(items) and items[start].kind == "SIGN":
        end = end_of_term(items, start)
        reach = end if any(uses(items[start:end], variable.name) for variable in variables) else reach
        start = end
    return reach


def operand(operator: Syntax, items: Items) -> Items:
    if not items:
        raise operator.error("this has nothing to act on")
    return items[items[0].kind == "OPERATOR" :]


def _limit(reader: WorkingReader, items: Items) -> Found:
    below, rest = scripts_of(items[0]).first("_"), operand(items[0], items[1:])
    approach = listed(below.parts[1] if below.is_group("(") else below)[0] if below else items[0]
    if approach.kind != "relation" or approach.operators != ["to"]:
        raise items[0].error(r"a limit needs its approach, as in \lim_{x \to 0}")
    variable, target = variable_in(reader, approach.operands[0]), approach.operands[1]
    is_sided = target.kind == "subscript" and target.parts[2].is_name("+", "-")
    point = reader.expression(target.parts[0] if is_sided else target)
    side = -1 if point is S.Infinity or (is_sided and target.parts[2].value == "-") else 1
    end = reach_of(rest, [variable])
    end = end_of_term(rest) if end > end_of_term(rest) and reader.choose("limit") else end
    with reader.binding(variable):
        limit = Limit(reader.terms(rest[:end]), variable, point, side)
    provisos = [reader.condition(clause) for clause in listed(below)[1:]] if below else []
    return Cases(limit, all_of(provisos)) if provisos else limit, rest[end:]


def _optimum(reader: WorkingReader, kind: type[Optimum], items: Items) -> Found:
    below, rest = scripts_of(items[0]).first("_"), operand(items[0], items[1:])
    if below and below.kind == "list":
        raise below.error("an optimum over several variables cannot be checked")
    named = below and (below.operands[len(below.operands) == 3] if below.kind == "relation" else below)
    end = reach_of(rest, [variable_in(reader, named)]) if named and kind is Optimum else len(rest)
    with reader.binding(*([variable_in(reader, named)] if named else [])):
        body = reader.terms(rest[:end])
    variable = variable_in(reader, named) if named else likely_variable(reader, body, ("theta", "w", "beta"))
    return kind(body, variable, OPTIMA[core_of(items[0]).value.removeprefix("arg")]), rest[end:]
