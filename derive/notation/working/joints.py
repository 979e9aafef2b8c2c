"""A joint law as one law for each variable, given those before it."""

from __future__ import annotations

from collections.abc import Sequence

from sympy import Add, Basic, Expr, Matrix, S, Symbol

from derive.core.algebra import linear
from derive.core.exact import exact_decimals, substitute
from derive.core.law import Law, Piece, Span
from derive.core.logic import Compare, all_of, equation
from derive.core.model import Model
from derive.core.nodes import Cases, Integral, Maximum, Minimum, depends, subexpressions
from derive.distributions.catalogue import law_of_family
from derive.notation.conditions import read_conditions
from derive.notation.syntax import Syntax
from derive.notation.typed_laws import heading_of
from derive.notation.working.reader import WorkingReader
from derive.notation.working.runs import flatten

_VALUE = Symbol("#value")


def joint_laws(variables: Sequence[Symbol], node: Syntax, after: Sequence[Syntax], model: Model) -> list[Law] | None:
    """From a table, a Gaussian with explicit entries, or a density of two variables on a region."""
    reader, items = WorkingReader(model), flatten(node)

    def entries(group: Syntax) -> list[Expr]:
        if len(group.items) != len(variables):
            raise group.error(f"{len(variables)} values are needed here")
        return [exact_decimals(reader.expression(item)) for item in group.items]

    if node.is_group("{", "\\{") and all(item.kind == "entry" for item in node.items):
        masses = {
            tuple(entries(item.parts[0])): exact_decimals(reader.expression(item.parts[2])) for item in node.items
        }
        if Add(*masses.values()).is_number and Add(*masses.values()) != 1:
            raise node.error("these probabilities do not add up to 1")
        return [_from_table(variables, masses, position) for position in range(len(variables))]
    if len(items) == 2 and items[0].is_name("N", "Normal", "MultivariateNormal", "MVN") and len(items[1].items) == 2:
        mean, covariance = items[1].items
        if mean.is_group("(", "[") and covariance.is_group("(", "[") and len(covariance.items) == len(variables):
            return _from_gaussian(variables, Matrix(entries(mean)), Matrix([entries(row) for row in covariance.items]))
    if (heading := heading_of(node)) and len(variables) == len(node.parts[0].parts[1].items) == 2:
        x, y = entries(node.parts[0].parts[1])
        conditions = [exact_decimals(condition) for condition, _ in read_conditions(after, reader)]
        return _from_density(variables[0], x, y, exact_decimals(reader.expression(heading.body)), conditions)
    return None


def _law(pieces: list[Piece], is_discrete: bool) -> Law:
    return Law(_VALUE, _VALUE, tuple(pieces), is_discrete, Symbol("p"))


def _from_table(variables: Sequence[Symbol], masses: dict[tuple[Expr, ...], Expr], position: int) -> Law:
    def mass(start: tuple[Expr, ...]) -> Expr:
        return Add(*(chance for values, chance in masses.items() if values[: len(start)] == start))

    def given_earlier(value: Expr) -> Expr:
        starts = [start for start in dict.fromkeys(values[:position] for values in masses) if mass(start) != 0]
        branches = [
            (mass((*start, value)) / mass(start), all_of([*map(equation, variables, start)])) for start in starts
        ]
        return Cases.of([*branches, (S.Zero, S.true)] if position else branches)

    values = dict.fromkeys(each[position] for each in masses)
    return _law([Piece(given_earlier(value), Span.closed(value, value)) for value in values], True)


def _from_gaussian(variables: Sequence[Symbol], mean: Matrix, covariance: Matrix) -> list[Law]:
    laws = []
    for variable in variables:
        laws.append(law_of_family("Normal", (mean[0], covariance[0, 0])))
        slopes = covariance[1:, :1] / covariance[0, 0]
        mean, covariance = mean[1:, :] + slopes * (variable - mean[0]), covariance[1:, 1:] - slopes * covariance[:1, 1:]
    return laws


def _from_density(first: Symbol, x: Symbol, y: Symbol, density: Expr, conditions: list[Basic]) -> list[Law]:
    links = [
        link for each in conditions for node in subexpressions(each) if isinstance(node, Compare) for link in node.links
    ]
    gaps = [right - left if sign[0] == "<" else left - right for left, sign, right in links]
    lows, highs = _bounds([gap for gap in gaps if depends(gap, y)], y)
    room = [high - low for low in lows for high in highs]
    inner, outer = (
        _span(lows, highs),
        _span(*_bounds([g for g in (*gaps, *room) if depends(g, x) and not depends(g, y)], x)),
    )
    marginal = Integral(density, y, inner.low, inner.high)
    conditional = Piece(substitute(density, {y: _VALUE}) / marginal, inner)
    return [
        _law([Piece(substitute(marginal, {x: _VALUE}), outer)], False),
        _law([conditional], False).substituted({x: first}),
    ]


def _bounds(gaps: list[Expr], variable: Symbol) -> tuple[list[Expr], list[Expr]]:
    """The lower and upper bounds that make each gap positive."""
    lines = [linear(gap, variable) for gap in gaps]
    if not all(line and line[0].is_number for line in lines):
        raise ValueError(f"write the region with {variable} alone on one side of each inequality")
    ends = [(line[0] > 0, -line[1] / line[0]) for line in lines if line]
    return [end for is_low, end in ends if is_low], [end for is_low, end in ends if not is_low]


def _span(lows: list[Expr], highs: list[Expr]) -> Span:
    return Span.closed(Maximum(*lows) if lows else S.NegativeInfinity, Minimum(*highs) if highs else S.Infinity)
