"""Loose ways to write a numeric answer that a marker lets pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from sympy import Expr, S, floor, log

from derive.checker.attempt import Attempt
from derive.checker.knowledge import Knowledge
from derive.checker.sides import Side
from derive.core import forms
from derive.core.exact import substitute
from derive.core.nodes import Decimal, Factors, Phi, PhiInverse, Probability, Quotient, Terms, subexpressions

_RESPELLINGS = (
    (r"(?<=\S)\s+\([0-9]+\)$", "", "the last bracket as the equation's number"),
    (r"\b([0-9]+)\s*(\\[dt]?frac\{[0-9]+\}\{[0-9]+\})", r"(\1 + \2)", "a mixed number"),
)


def in_shorthand(attempt: Attempt, left: Side, right: Side, knowledge: Knowledge) -> Iterator[Attempt]:
    is_numeric = not attempt.left.free_symbols | attempt.right.free_symbols
    has_bare_log = re.search(r"log(?!\s*_)", left.text + right.text)
    if is_numeric and has_bare_log and knowledge.mentions("bit", "base", "entropy", "gain"):
        yield replace(attempt, left=_in_bits(attempt.left), right=_in_bits(attempt.right), note="reading log as base 2")
    if right.text.endswith("%") and re.search(r"(\*|×|·|times|cdot)\s*100$", left.text):
        yield replace(attempt, left=Quotient(attempt.left, 100), note="reading 100 as 100%")
    is_normal = any(law.origin and law.origin.name == "Normal" for law in attempt.model.laws.values())
    if isinstance(attempt.right, Decimal) and isinstance(attempt.left, (Phi, Probability) if is_normal else Phi):
        rounded = Quotient(floor(Terms(Factors(100, PhiInverse(attempt.left)), S.Half), evaluate=False), 100)
        yield replace(attempt, left=Phi(rounded), note="reading a normal table at two decimals")
    yield from _respelled(attempt, left, right)
    if isinstance(attempt.right, forms.Grid) and (ends := [r for r in left.readings if r.note == "± as −"]):
        interval = forms.Grid(forms.GridRow(ends[0].expression), forms.GridRow(attempt.left))
        yield replace(attempt, left=interval, note="reading ± as an interval")


def _respelled(attempt: Attempt, left: Side, right: Side) -> Iterator[Attempt]:
    for pattern, meant, note in _RESPELLINGS:
        texts = [re.sub(pattern, meant, side.text) for side in (left, right)]
        first, second = (
            (Side(text, attempt.model).first for text in texts) if texts != [left.text, right.text] else (None, None)
        )
        if first and second:
            yield replace(attempt, left=first.expression, right=second.expression, note=f"reading {note}")


def _in_bits(formula: Expr) -> Expr:
    logarithms = (node for node in subexpressions(formula) if isinstance(node, log))
    return substitute(formula, {node: Quotient(node, log(2)) for node in logarithms})
