"""Means, variances, covariances, and the MGF and cdf of a named variable."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sympy import Basic, Expr, S, Symbol, exp

from derive.core.exact import substitute
from derive.core.forms import (
    At,
    Covariance,
    IntegralOver,
    Labelled,
    Pinned,
    Raised,
    Transpose,
    Under,
)
from derive.core.logic import AllOf, Compare
from derive.core.model import stem_of
from derive.core.nodes import (
    Applied,
    Expectation,
    Factors,
    Probability,
    Quotient,
    Variance,
    Word,
    subexpressions,
)
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.working import calls, densities, events, names
from derive.notation.working.runs import Found, Items, Nodes, leaves, scripts_of

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader


def read_moment(reader: WorkingReader, is_mean: bool, items: Items) -> Found:
    head, bracket = scripts_of(items[0]), scripts_of(items[1])
    powers = [mark for mark in head.marks if mark[0] == "^"]
    # E(X − μ)² is the mean of the square, but E(X)² the square of the mean.
    is_sum = bracket.core.is_group("(") and bracket.core.parts[1].kind == "sum" and is_mean
    is_part = is_sum and bool(bracket.marks or (len(items) > 2 and core_of(items[2]).is_group("(")))
    if bracket.core.is_group(*calls.BRACKETS) and not (is_part and not reader.choose("power")):
        value = expectation(reader, bracket.core, head.first("_"), Expectation if is_mean else Variance)
        return names.scripted(reader, value, [*powers, *bracket.marks]), items[2:]
    body, rest = calls.bare_argument(reader, items[1:])
    return (Expectation if is_mean else Variance)(randomised(reader, body)), rest


def expectation(reader: WorkingReader, bracket: Syntax, below: Syntax | None, kind: type = Expectation) -> Expr:
    first, given, _ = events.sections_of(bracket)
    if len(first) != 1:
        raise bracket.error("one formula is needed here")
    body = reader.expression(first[0])
    if below is not None and kind is Expectation and (under := _under(reader, below, body)) is not None:
        return under
    given += [below.parts[2]] if below is not None and below.kind == "given" else []
    return kind(randomised(reader, body), *_conditions(reader, given))


def _conditions(reader: WorkingReader, given: Nodes) -> list[Basic]:
    return [AllOf(*events.pins_in(reader, given, is_event=False))] if given else []


def _under(reader: WorkingReader, below: Syntax, body: Expr) -> Expr | None:
    """E_q[...], E_{q(z)}[...] or E_{x ~ p}[...], as a total against that density."""
    named, measure = below.operands if below.kind == "law" else (None, below)
    curve = densities.curve_of(reader, measure)
    if curve is None or (named is None and measure.is_name("p", "P") and not reader.model.measures):
        return None
    variables = (
        [reader.expression(named)]
        if named and not named.is_group("(")
        else densities.points_of(curve) or [_likely_point(reader, body)]
    )
    weight = curve if isinstance(curve, Basic) else curve(variables[0])
    for variable in variables:
        other = Symbol(str(variable).swapcase())
        body = body if variable in body.free_symbols or len(other.name) > 1 else substitute(body, {other: variable})
    return Labelled(Under(body, weight), totalled(Factors(weight, body), variables))


def totalled(body: Expr, variables: Iterable[Expr]) -> Expr:
    for variable in variables:
        if not variable.is_Symbol:
            raise ValueError(f"the mean over {variable} cannot be read")
        body = IntegralOver(body, variable)
    return body


def _likely_point(reader: WorkingReader, body: Basic) -> Symbol:
    free = {symbol.name for symbol in body.free_symbols - reader.bound}
    pinned = [str(node.args[1]) for node in subexpressions(body) if isinstance(node, Pinned)]
    declared = [name for name in sorted(free) if reader.model.is_random(reader.model.variable(name))]
    ranked = [*declared, *"zZ", *pinned, *"xXyY", "theta"]
    return Symbol(next((name for name in ranked if name in free), "x"))


def randomised(reader: WorkingReader, body: Expr) -> Expr:
    """In E[(x − μ)²] with no X in sight, x is the random variable."""
    model = reader.model
    free = {symbol.name for symbol in body.free_symbols - reader.bound}
    if any(model.is_random(name) or stem_of(name) in events.LIKELY_RANDOM for name in free):
        return body
    lower = [name for name in free if model.is_random(model.variable(name))]
    lower = lower or [name for name in free if stem_of(name) in "xyz" and stem_of(name) not in model.definitions]
    return substitute(body, {Symbol(name): Symbol(model.variable(name)) for name in lower})


def deviation(statistic: Expr) -> Expr:
    return Labelled(Applied(Word.of("SD"), statistic), Raised(Variance(statistic), S.Half))


def dependence(reader: WorkingReader, letter: str, first: Nodes, given: Nodes) -> Expr:
    values, conditions = [randomised(reader, reader.expression(node)) for node in first], _conditions(reader, given)
    if len(values) != 2 and (letter == "Corr" or len(values) != 1):
        raise first[0].error(f"{letter} needs two variables")
    if letter not in ("Cov", "Corr"):
        return deviation(values[0])
    covariance = Covariance(values[0], values[-1], *conditions)
    spreads = Raised(Factors(*(Variance(value, *conditions) for value in values)), S.Half)
    return covariance if letter == "Cov" else Labelled(Applied(Word.of("Corr"), *values), Quotient(covariance, spreads))


def transform(reader: WorkingReader, letter: str, name: names.Name, below: Syntax, first: Nodes) -> Expr | None:
    """M_X(t) and F_X(x), with their derivatives."""
    if len(first) != 1 or (letter == "F" and any(kind == "^" for kind, _ in name.rest)):
        return None
    variable = reader.expression(below)
    label = f"{letter}_{''.join(leaf.value for leaf in leaves(below))}"

    def at(point: Expr) -> Expr:
        slot = (
            Symbol(f"#{label}")
            if point.free_symbols & reader.bound or any(s.name.isupper() for s in point.free_symbols)
            else point
        )
        if letter == "M":
            meaning = Expectation(exp(Factors(Transpose(Labelled(slot, slot)), variable), evaluate=False))
        else:
            meaning = Probability(Compare(variable, "<=", slot))
        return Labelled(Applied(Symbol(label), point), meaning if slot is point else At(meaning, slot, point))

    primes = sum(kind == "'" for kind, _ in name.rest)
    order = name.indices[0] if name.indices and _has_order(below) else S(primes)
    point = reader.expression(first[0])
    return at(point) if order == 0 else calls.derivative_at(at, [point], order, label + "′" * max(1, primes))


def _has_order(below: Syntax) -> bool:
    return bool(re.match(r"\}?\s*\^\{\s*\(", below.place.text[below.place.end :]))
