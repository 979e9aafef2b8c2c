"""Stating a minimum, with any given numbers or data put in."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol

from derive.core.calculation import Search
from derive.core.errors import InputError
from derive.core.logic import Compare, equation
from derive.core.nodes import Phrase
from derive.core.products import replaced
from derive.core.solution import Prose, Solution
from derive.core.tensors import (
    Array,
    Blocks,
    is_scalar,
    names_in,
    shape_of,
    stem_of,
)
from derive.rules.matrices.systems import Point
from derive.topics.calculus.derivatives import key_of
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.provisos import decide
from derive.topics.calculus.sheet import Sheet


@dataclass
class Found:
    """A variable that only a search can find has itself as its value."""

    point: Point
    is_global: bool = True
    search: Search | None = None
    # For a search: what stands in place of a formula.
    conditions: list[Basic] = field(default_factory=list)


def marked(sheet: Sheet, variable: Expr, mark: str) -> Expr:
    """w* or ŵ."""
    own = Symbol(f"{key_of(variable).removesuffix('^2')}_{mark}" + "^2" * variable.is_Pow)
    sheet.written.labels[own] = lambda _: own
    return own if is_scalar(variable) else Array.named(own.name, *(n for n in shape_of(variable) if n != 1))


def answered(sheet: Sheet, found: Found, title: str, mark: str, **details: Any) -> Solution:
    variables = list(details.get("variables", sheet.variables))
    names = {key_of(x): marked(sheet, x, mark) for x in variables}
    # One estimate may be stated in terms of the others.
    others = {x: [other for other in variables if other != x and not other.is_Pow] for x in variables}
    whole = dict(found.point)
    for x in variables * len(variables):
        whole[x] = replaced(
            whole[x], {y: whole[y] for y in others[x] if whole[y] != y and stem_of(y) in names_in(whole[x])}
        )
    outputs = {key_of(x): whole[x] for x in variables}
    shown = {key_of(x): replaced(found.point[x], {y: names[key_of(y)] for y in others[x]}) for x in variables}
    gaps = tuple(left - right for left, right in sheet.problem.constraints)
    details |= {
        "outputs": outputs,
        "claims": dict(zip(outputs, variables, strict=True)),
        "constraints": gaps,
        "search": found.search,
        "is_global": found.is_global,
        "domain": tuple(sheet.domain),
    }
    sheet.named |= {names[key]: value for key, value in outputs.items() if found.search is None}
    numbers = _numbers(sheet, found, names, details)
    known = {key: value for key, value in (shown | numbers).items() if key in numbers or value not in variables}
    answers = [line for key, value in known.items() for line in _stated(names[key], value)]
    answers = ([] if numbers else found.conditions) + answers + [Phrase.of("a local minimum")] * (not found.is_global)
    return sheet.finish(title, answers, "minimum", numbers=numbers, **details)


def _stated(name: Expr, value: Any) -> list[Basic]:
    """With its decimals, if it is a number that takes more than a glance."""
    if not isinstance(value, Basic):
        return [Compare(name, "approx", rounded(value))]
    entries = [part for row in value.args for part in row] if isinstance(value, Blocks) else [value]
    if not all(part.is_number for part in entries) or all(part.is_Rational and part.q < 20 for part in entries):
        return [equation(name, value)]
    digits = rounded(np.reshape([float(part) for part in entries], [int(n) for n in shape_of(value) if n != 1]))
    return (
        [equation(name, value), Compare(name, "approx", digits)]
        if entries[1:]
        else [Compare(name, "=", value, "approx", digits)]
    )


def _numbers(sheet: Sheet, found: Found, names: dict[str, Expr], details: dict[str, Any]) -> dict[str, Any]:
    """With the given values put in: exactly, unless a search or a set of data is involved."""
    space, data = sheet.space, details.get("data", {})
    if found.search is None and not data:
        decide(sheet)
        numbers = {key: sheet.with_numbers(names[key], value) for key, value in details["outputs"].items()}
        return {key: number for key, number in numbers.items() if number is not None}
    function = sheet.compile(sheet.calculation("minimum", **details))
    used = function.names if found.search else (*details["outputs"].values(), *sheet.requirements)
    known = {*map(Symbol, data), *map(stem_of, space.values)}
    # A size is known only from an array that has numbers.
    sizes = {size for stem in known & space.arrays.keys() for n in space.arrays[stem].axes for size in n.free_symbols}
    unset = set().union(*map(names_in, used)) - known - (space.sizes if data else sizes)
    if unset:
        if data:
            sheet.say(Prose("To put in the data, give values to ") + Prose.listing(sorted(unset, key=str)) + ".")
        return {}
    arrays = {key: np.asarray(value) for key, value in function(**data).items()}
    if not all(np.isfinite(value).all() for value in arrays.values()):
        raise InputError(
            "there is no single minimum: many points are as good, or the function keeps falling"
            + ", as with dependent columns or perfectly separated classes" * bool(data)
        )
    sheet.requirements = []  # the function has tested them
    return arrays
