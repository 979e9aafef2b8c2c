"""Declaring ranges and shapes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from sympy import Basic, Expr, S, Symbol

from derive.core.exact import exact_decimals, release, substitute
from derive.core.facts import Facts
from derive.core.forms import (
    Diagonal,
    Element,
    Grid,
    Identity,
    Kronecker,
    Transpose,
    Unknown,
)
from derive.core.logic import AllOf
from derive.core.model import (
    INDICES,
    MOMENTS,
    Model,
    key_of,
    stem_of,
)
from derive.core.nodes import Applied, contains, subexpressions
from derive.notation.conditions import read_conditions
from derive.notation.sets import membership
from derive.notation.syntax import Syntax
from derive.notation.working import declarations
from derive.notation.working.reader import WorkingReader
from derive.notation.working.runs import flatten, scripts_of

_NOT_NUMBERS = (Unknown, Applied, Identity, Grid, Transpose, Diagonal, Kronecker)


def _general(subject: Expr, formula: Basic) -> Basic:
    """With the subject's indices called INDICES."""
    return substitute(
        formula, {index: own for index, own in zip(subject.args[1:], INDICES, strict=False) if index.is_Symbol}
    )


def declare_ranges(items: Sequence[Syntax], model: Model) -> None:
    last = items[-1]
    if items[0].kind == "relation" and items[0].parts[0].is_name("i", "j") and items[-2:][0].kind == "DOTS":
        model.lengths[items[0].parts[0].value] = WorkingReader(model).expression(last)
        return
    if (
        last.kind == "relation"
        and last.operators == ["in"]
        and _declare_set([*items[:-1], last.parts[0]], last.parts[2], model)
    ):
        return
    if any(item.kind == "DOTS" for item in items[:-1]) and last.kind == "relation" and items[0].kind != "relation":
        declarations.subjects_in([*items[:-1], last.parts[0]], model)
        restrict(WorkingReader(model).condition(last), model)
        return
    names_used = {node.value for item in items for node in item.walk() if node.kind == "NAME"}
    reader = WorkingReader(model)
    reader.bound = {Symbol(name) for name in names_used} if names_used in ({"e"}, {"pi"}) else set()
    for condition, source in read_conditions(items, reader):
        if not restrict(condition, model):
            raise source.error("this cannot hold, given the other declarations")


def _declare_set(nodes: Sequence[Syntax], among: Syntax, model: Model) -> bool:
    """Whether the set is R, R^d, R^{n × d}, S^n_{++} or {0, 1}^n, or one that has only a name."""
    core, power = scripts_of(among).core, scripts_of(among).first("^")
    if core.kind == "group" and power is None:
        return False
    if core.is_name("Z", "N") and power is None:
        model.integers |= {key_of(subject) for subject in declarations.subjects_in(nodes, model)}
        return core.value == "N" or among is core
    if core.kind != "group" and not core.is_name("R", "S"):
        return True
    is_signed = "+" not in among.place.excerpt and ">" not in among.place.excerpt
    parts = flatten(power.parts[1] if power.is_group("(") else power) if power else []
    cuts = [-1, *(i for i, part in enumerate(parts) if part.value in ("*", "x") and 0 < i < len(parts) - 1), len(parts)]
    reader = WorkingReader(model)
    sizes = tuple(release(reader.terms(parts[a + 1 : b])) for a, b in pairwise(cuts) if parts)
    sizes = sizes * 2 if core.is_name("S") else sizes[:1] if sizes[1:] == (S.One,) else sizes
    for name in sorted(symbol.name for size in sizes for symbol in size.free_symbols):
        model.sizes = model.sizes if name in model.sizes else [*model.sizes, name]
        model.declared.add(name)
    for subject in declarations.subjects_in(nodes, model):
        key = key_of(subject)
        model.shapes[key] = sizes
        model.reals |= {stem_of(key)} if is_signed else set()
        if core.is_name("S") or (sizes and not is_signed):
            model.traits[key] = "positive" if core.is_name("R") else "symmetric" if is_signed else "definite"
        if core.kind == "group":
            entry = Element(Symbol(stem_of(key)), *INDICES[: key.count("*") + 1])
            restrict(membership(entry, core, reader.expression), model)
    return True


def restrict(condition: Basic, model: Model) -> bool:
    """Add a range. Whether it can hold beside the others."""
    if isinstance(condition, AllOf):
        return all([restrict(part, model) for part in condition.args])  # noqa: C419  (every part must be added)
    elements = [node for node in subexpressions(condition) if isinstance(node, Element)]
    condition = exact_decimals(
        _general(elements[0], condition) if elements and elements[0].args[0].is_Symbol else condition
    )
    named = [node for node in subexpressions(condition) if isinstance(node, Element) and node.args[0].is_Symbol]
    keys = {key_of(node) for node in named} | {s.name for s in condition.free_symbols if s not in INDICES}
    keys -= {node.args[0].name for node in named}
    is_plain = not contains(condition, *MOMENTS, *_NOT_NUMBERS) and not any(model.shapes.get(key) for key in keys)
    if not keys or not is_plain or len({stem_of(key) for key in keys if "*" in key}) > 1:
        return True
    related = (other for other, own in model.conditions.items() if own & keys)
    if Facts().assume(*related).holds(condition) is False:
        return False
    model.conditions[condition] = frozenset(keys)
    model.declared |= set(map(stem_of, keys))
    return True
