"""Entropies, divergences and mutual information, as totals of densities."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sympy import Basic, Expr, Integer, S, Symbol, log
from sympy.core.symbol import Str

from derive.core.forms import (
    LOG_BASE,
    Density,
    Labelled,
    Negated,
)
from derive.core.logic import AllOf
from derive.core.model import key_of
from derive.core.nodes import (
    Applied,
    Divergence,
    Expectation,
    Factors,
    Quotient,
    Terms,
    Word,
)
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.working import densities, events, moments
from derive.notation.working.runs import Nodes, leaves, scripts_of

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader


def _in_base(nats: Expr, below: Syntax | None) -> Expr:
    return Quotient(nats, log(Integer(below.value) if below is not None and below.kind == "NUMBER" else LOG_BASE))


def _log(value: Expr) -> Expr:
    return log(value, evaluate=False)


def _at_common_point(reader: WorkingReader, nodes: Nodes) -> tuple[list[Expr], list[Expr]] | None:
    curves = [curve for node in nodes if (curve := densities.curve_of(reader, node)) is not None]
    if len(curves) < len(nodes):
        return None
    points = next((densities.points_of(curve) for curve in curves if isinstance(curve, Basic)), [Symbol("x")])
    if not points:
        return None
    return [curve if isinstance(curve, Basic) else curve(points[0]) for curve in curves], points


def divergence(reader: WorkingReader, nodes: Nodes, below: Syntax | None) -> Expr:
    found = _at_common_point(reader, nodes)
    if found is None:
        raise nodes[0].error("a divergence needs two densities")
    (p, q), points = found
    return Labelled(Divergence(p, q), _in_base(_against(reader, p, q, Terms(_log(p), Negated(_log(q))), points), below))


def _against(reader: WorkingReader, p: Expr, q: Expr, statistic: Expr, points: list[Expr]) -> Expr:
    """The mean under p of something with −log q in it. A law of the other kind gives p's values no mass."""
    model = reader.model
    laws = (
        model.measures.get(curve.measure) or (curve.measure == "p" and model.law_of(key_of(curve.pins[0].args[0])))
        for curve in (p, q)
        if isinstance(curve, Density)
    )
    is_mixed = len({law.discrete for law in laws if law}) > 1 and not any(
        law.origin and law.origin.name == "Uniform" for law in model.measures.values() if law
    )
    return S.Infinity if is_mixed else moments.totalled(Factors(p, statistic), points)


def _is_parameter(reader: WorkingReader, node: Syntax) -> bool:
    """H(p) may be the entropy of a coin."""
    return node.value in reader.model.declared and node.value.lower() not in reader.model.measures


def read_entropy(reader: WorkingReader, head: Syntax, bracket: Syntax) -> Expr | None:
    letter, below = core_of(head).value, scripts_of(head).first("_")
    first, given, after = events.sections_of(bracket)
    if below is not None and below.kind != "NUMBER":
        return None
    may_be_densities = (
        letter != "I" and not given and len(first) < 3 and not any(_is_parameter(reader, n) for n in first)
    )
    if may_be_densities and (found := _at_common_point(reader, first)):
        curves, points = found
        total = _against(reader, curves[0], curves[-1], Negated(_log(curves[-1])), points)
        return Labelled(Applied(Symbol("H"), *curves), _in_base(total, below))
    starts = [next(leaves(node)).value for node in (*first, *after)]
    is_about_variables = all(start[0].isupper() or reader.model.is_random(start) for start in starts)
    if not is_about_variables or (letter == "I" and len(starts) < 2):
        return None
    if any(node.kind not in ("NAME", "subscript", "DOTS") for node in (*first, *after)):
        raise bracket.error("the entropy of a formula cannot be checked; only that of named variables")
    if letter == "I" and not after:
        first, after = first[:1], first[1:]
    left, right, conditions = (events.pins_in(reader, nodes, is_event=False) for nodes in (first, after, given))
    fixed = [AllOf(*pins)] if (pins := [pin for pin in conditions if pin.args[0] != pin.args[1]]) else []

    def surprise(pins: list[Basic], known: list[Basic]) -> Expr:
        return Negated(Expectation(_log(Density(Str("p"), AllOf(*pins), AllOf(*known), AllOf())), *fixed))

    nats = surprise(left, conditions)
    nats = Terms(nats, Negated(surprise(left, right + conditions))) if letter == "I" else nats
    return Labelled(
        Word.of(head.through(bracket).excerpt if head.place.excerpt == letter else letter + bracket.place.excerpt),
        _in_base(nats, below),
    )
