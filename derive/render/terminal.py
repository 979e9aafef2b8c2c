"""A page as plain text."""

from __future__ import annotations

import textwrap

from sympy import Basic, S

from derive.core.logic import Compare
from derive.core.nodes import Cases
from derive.core.solution import Chain, Prose
from derive.notation.printer import Printer
from derive.notation.printing import Text
from derive.render.page import Display, Page, answer, words

WIDTH = 100
_INDENT = "  "
_GAP = 4


def as_text(page: Page, decimal: str | None, width: int = WIDTH) -> str:
    show = page.printer(Text)
    lines: list[str] = []
    for block in page.blocks:
        if isinstance(block, Prose):
            sentence = words(block, lambda formula: show(formula).replace(" ", "\u00a0"))
            lines += [
                line.replace("\u00a0", " ")
                for line in textwrap.wrap(sentence, width, break_long_words=False, break_on_hyphens=False)
            ]
        elif isinstance(block, Display):
            where = "" if block.where is S.true else f",  {show(block.where)}"
            lines += [*_formula(_INDENT, block.formula, show, where), ""]
        else:
            lines += [*_chain(block, show, width), ""]
    unit = f" {page.unit}" if page.unit else ""
    conditions = f",  for {' and '.join(map(show, page.conditions))}" if page.conditions else ""
    lines += [""] * bool(lines[-1])
    return "\n".join([*lines, *_formula("Answer: ", answer(page.solution, decimal), show, unit + conditions)])


def _formula(lead: str, formula: Basic, show: Printer, tail: str = "") -> list[str]:
    """One line, or one for each case."""
    if isinstance(formula, Compare) and isinstance(formula.operands[-1], Cases):
        lead, formula = f"{lead}{show(formula.operands[0])} = ", formula.operands[-1]
    if not isinstance(formula, Cases):
        return [lead + show(formula) + tail]
    rows = [(show(value), "otherwise" if when is S.true else f"if {show(when)}") for value, when in formula.branches]
    widest = max(len(value) for value, _ in rows)
    braces = ["⎧", *"⎪" * (len(rows) - 2), "⎩"]
    lines = [
        f"{' ' * len(lead)}{brace} {value:{widest}}   {when}" for brace, (value, when) in zip(braces, rows, strict=True)
    ]
    return [lead + lines[0][len(lead) :], *lines[1:-1], lines[-1] + tail]


def _chain(chain: Chain, show: Printer, width: int) -> list[str]:
    subject = "" if chain.subject is None else show(chain.subject)
    leads = (
        [f"{_INDENT}{subject} = ", f"{_INDENT}{' ' * len(subject)} = "] if subject else [f"{_INDENT}  ", f"{_INDENT}⇒ "]
    )
    rows = [
        (_formula(leads[bool(index)], row.expression, show), words(row.reason, show))
        for index, row in enumerate(chain.rows)
    ]
    ends = [(len(formula[-1]) + _GAP, len(reason)) for formula, reason in rows]
    # The column for reasons that lets most of them stay on their own row.
    column = max((end for end, _ in ends), key=lambda c: (sum(end <= c <= width - length for end, length in ends), -c))
    lines = []
    for (*above, last), reason in rows:
        start = max(column, len(last) + _GAP)
        if start + len(reason) <= width:
            lines += [*above, last.ljust(start) + reason]
        else:
            lines += [*above, last, " " * max(len(leads[0]) + _GAP, min(column, width - len(reason))) + reason]
    return lines
