"""The lines that head a derivation, so that `check` can read it alone."""

from __future__ import annotations

from sympy import S

from derive.core.data import Sample
from derive.core.law import Law
from derive.core.logic import Compare
from derive.notation.printer import Printer
from derive.notation.printing import Latex
from derive.render.page import Page, family_call, formula_of, subject_of


def law_as_text(block: Law | Sample, show: Printer) -> str:
    """The law as a declaration that the reader reads back."""
    law, subject = block if isinstance(block, Law) else block.law, subject_of(block)
    if law.origin is not None:
        return show(family_call(subject, law.origin))
    if law.is_table:
        entries = ", ".join(f"{show(piece.span.low)}: {show(piece.density)}" for piece in law.pieces)
        return rf"{show(subject)} \sim \{{{entries}\}}"
    display = formula_of(law)
    return rf"{show(subject)} \sim {show(display.formula)}" + f", {show(display.where)}" * (display.where is not S.true)


def declarations_of(page: Page) -> list[str]:
    show, solution = page.printer(Latex), page.solution
    values = (Compare(symbol, "=", value) for symbol, value in solution.values.items())
    statements = dict.fromkeys((*values, *solution.declared, *(() if solution.calculation else page.conditions)))
    if solution.premises:
        added = (Compare(symbol, "=", value) for symbol, value in solution.values.items())
        own = [law_as_text(law, show) for law in solution.laws[: bool(solution.preface)]]
        own = [line for line in own if not any(show(solution.laws[0].random) in each for each in solution.premises)]
        return [*solution.premises, *own, *map(show, (*added, *page.conditions))]
    samples = [block for block in solution.blocks if isinstance(block, Sample)]
    laws = [law for law in solution.laws[len(samples) :] if not law.is_kernel]
    # A second law is known by the name of its density.
    seconds = [] if samples else solution.laws[1:]
    named = (Compare(law.name, "=", family_call(law.random, law.origin).args[2]) for law in seconds if law.origin)
    stated: list[Law | Sample] = [*samples, *laws]
    return [*(law_as_text(block, show) for block in stated), *map(show, (*named, *statements))]
