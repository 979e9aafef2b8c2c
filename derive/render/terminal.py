"""A page as plain text."""

from __future__ import annotations

import textwrap
import unicodedata

from sympy import Basic, S

from derive.core.forms import Grid
from derive.core.logic import Compare
from derive.core.nodes import Cases
from derive.core.solution import PARAGRAPH, Chain, Display, Prose, Table
from derive.notation.printer import Printer
from derive.notation.printing import Text
from derive.render.page import Page, answers, words

WIDTH = 100
_INDENT = "  "
_GAP = 4


def as_text(page: Page, decimal: str | None, width: int = WIDTH) -> str:
    show = page.printer(Text)
    lines: list[str] = []
    for block in page.blocks:
        if isinstance(block, Prose):
            sentence = words(block, lambda formula: show(formula).replace(" ", "\u00a0"))
            lines += [""] * (sentence.startswith(PARAGRAPH) and any(lines[-1:]))
            lines += [
                line.replace("\u00a0", " ")
                for line in textwrap.wrap(sentence.strip(), width, break_long_words=False, break_on_hyphens=False)
            ]
        elif isinstance(block, Display):
            where = "" if block.where is S.true else f",  {show(block.where)}"
            lines += [*_formula(_INDENT, block.formula, show, where), ""]
        elif isinstance(block, Table):
            cells = [list(map(show, row)) for row in (block.heads, *block.rows)]
            widths = [max(map(_length, column)) for column in zip(*cells, strict=True)]
            lines += [*(_INDENT + "   ".join(map(_padded, row, widths)).rstrip() for row in cells), ""]
        else:
            lines += [*_chain(block, show, width), ""]
    unit = f" {page.unit}" if page.unit else ""
    conditions = f",  for {' and '.join(map(show, page.conditions))}" if page.conditions else ""
    lines += [""] * any(lines[-1:])
    found = answers(page.solution, decimal)
    for index, answer in enumerate(found, 1):
        lead, tail = "Answer: " if index == 1 else " " * 8, unit + conditions if index == len(found) else ""
        lines += _formula(lead, answer, show, tail)
    return "\n".join(lines)


def _formula(lead: str, formula: Basic, show: Printer, tail: str = "") -> list[str]:
    """One line, or one for each case or row of a matrix."""
    if isinstance(formula, Compare) and isinstance(formula.operands[-1], Cases | Grid):
        lead, formula = f"{lead}{show(formula.operands[0])} {show.mark(formula.operators[0])} ", formula.operands[-1]
    if isinstance(formula, Grid):
        return _matrix(lead, formula, show, tail)
    if not isinstance(formula, Cases):
        return [lead + show(formula) + tail]
    rows = [(show(value), "otherwise" if when is S.true else f"if {show(when)}") for value, when in formula.branches]
    widest = max(len(value) for value, _ in rows)
    braces = ["⎧", *"⎪" * (len(rows) - 2), "⎩"]
    lines = [
        f"{' ' * len(lead)}{brace} {value:{widest}}   {when}" for brace, (value, when) in zip(braces, rows, strict=True)
    ]
    return [lead + lines[0][len(lead) :], *lines[1:-1], lines[-1] + tail]


def _matrix(lead: str, matrix: Grid, show: Printer, tail: str) -> list[str]:
    cells = [list(map(show, row.args)) for row in matrix.args]
    widths = [max(map(_length, column)) for column in zip(*cells, strict=True)]
    brackets = [("⎡", "⎤"), *[("⎢", "⎥")] * (len(cells) - 2), ("⎣", "⎦")] if cells[1:] else [("[", "]")]
    lines = [
        f"{' ' * _length(lead)}{left} {'   '.join(map(_padded, row, widths))} {right}"
        for row, (left, right) in zip(cells, brackets, strict=True)
    ]
    lines[0] = lead + lines[0].lstrip()
    return [*lines[:-1], lines[-1] + tail]


def _length(text: str) -> int:
    """An accent takes no column."""
    return sum(not unicodedata.combining(character) for character in text)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _length(text))


def _chain(chain: Chain, show: Printer, width: int) -> list[str]:
    subject = "" if chain.subject is None else show(chain.subject)
    signs = [show.mark(row.sign) if subject else "⇒" if index else " " for index, row in enumerate(chain.rows)]
    heads = [f"{subject} ", *[" " * (_length(subject) + 1)] * len(signs)] if subject else [""] * len(signs)
    leads = [f"{_INDENT}{head}{sign} " for head, sign in zip(heads, signs, strict=False)]
    rows = [
        (_formula(leads[index], row.expression, show), words(row.reason, show)) for index, row in enumerate(chain.rows)
    ]
    ends = [(_length(formula[-1]) + _GAP, len(reason)) for formula, reason in rows]
    # The column for reasons that lets most of them stay on their own row.
    column = max((end for end, _ in ends), key=lambda c: (sum(end <= c <= width - length for end, length in ends), -c))
    lines = []
    for (*above, last), reason in rows:
        start = max(column, _length(last) + _GAP)
        if start + len(reason) <= width:
            lines += [*above, _padded(last, start) + reason]
        else:
            lines += [*above, last, " " * max(len(leads[0]) + _GAP, min(column, width - len(reason))) + reason]
    return lines
