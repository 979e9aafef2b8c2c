"""Means, variances, covariances and probabilities as terms, each with its conditions.

A condition is a comparison, or a bare variable that is held at whatever value it takes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from sympy import Basic, Expr, S, Symbol

from derive.core.data import Conditional, Listing
from derive.core.exact import map_args, release, substitute
from derive.core.forms import Covariance, Subscripted
from derive.core.logic import AllOf, AnyOf, Compare
from derive.core.model import AVERAGES
from derive.core.nodes import Applied, Terms
from derive.core.solution import Block, Chain, Prose

Given = tuple[Basic, ...]


def average(kind: type, statistics: Iterable[Basic], given: Sequence[Basic] = ()) -> Expr:
    return kind(*statistics, *[Listing(*given)] * bool(given))


def parts_of(node: Basic) -> tuple[tuple[Expr, ...], Given]:
    count = 2 if isinstance(node, Covariance) else 1
    return tuple(map(release, node.args[:count])), tuple(node.args[count].args) if node.args[count:] else ()


def averages_in(expression: Basic) -> Iterator[Expr]:
    """Inner ones first."""
    for argument in expression.args:
        yield from averages_in(argument)
    if isinstance(expression, AVERAGES):
        yield expression


def held(given: Given) -> set[Basic]:
    return {condition for condition in given if not is_event(condition)}


def is_event(condition: Basic) -> bool:
    return isinstance(condition, Compare | AllOf | AnyOf)


def together(events: Iterable[Basic]) -> Basic:
    parts = [part for event in events for part in (event.args if isinstance(event, AllOf) else (event,))]
    return AllOf(*dict.fromkeys(parts)) if len(set(parts)) > 1 else parts[0]


def added(terms: Sequence[Expr]) -> Expr:
    return terms[0] if len(terms) == 1 else Terms(*terms) if terms else S.Zero


def density_label(variable: Basic, point: Expr, given: Sequence[tuple[Basic, Expr]] = ()) -> Expr:
    """f_X(x), or f_{Y|X}(y | x)."""
    if not given:
        return Applied(Subscripted(Symbol("f"), variable), point)
    others, values = zip(*given, strict=True)
    return Applied(Subscripted(Symbol("f"), Conditional(variable, *others)), Conditional(point, *values))


def relabelled(blocks: Iterable[Block], names: dict[Basic, Basic], given: Given) -> list[Block]:
    """Working about one law, restated about the variable that has that law under these conditions."""

    def restated(node: Basic) -> Basic:
        inner = map_args(node, restated)
        if given and isinstance(inner, AVERAGES):
            own = inner.args[1:]
            return average(type(inner), inner.args[:1], (*own, *given))
        return inner

    return rewritten(blocks, lambda node: substitute(restated(node), names))


def rewritten(blocks: Iterable[Block], formula: Callable[[Basic], Basic]) -> list[Block]:
    def prose(words: Prose) -> Prose:
        return Prose(words.template, *map(formula, words.formulas))

    def block(old: Block) -> Block:
        if isinstance(old, Chain):
            rows = tuple(replace(row, expression=formula(row.expression), reason=prose(row.reason)) for row in old.rows)
            return replace(old, subject=None if old.subject is None else formula(old.subject), rows=rows)
        return prose(old) if isinstance(old, Prose) else old

    return list(map(block, blocks))
