"""A page as LaTeX for amsmath and amssymb, or as Markdown with the same mathematics in it."""

from __future__ import annotations

from collections.abc import Callable

from sympy import Basic, S

from derive.core.data import Sample
from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.solution import Chain, Display, Prose, Table
from derive.notation.printer import Printer
from derive.notation.printing import Latex
from derive.render.measure import cut, width_of
from derive.render.page import Page, answers, family_call, formula_of, subject_of, words

# In ems: the text width of a plain article, less a margin for the roughness of the measure.
_LINE = 33.5
_GAP = 2.5
_LATEX = {"words": "{}", "display": "\\[\n{}\n\\]", "rows": "\\begin{{align*}}\n{}\n\\end{{align*}}"}
_MARKDOWN = {"words": "{}", "display": "$$\n{}\n$$", "rows": "$$\n\\begin{{aligned}}\n{}\n\\end{{aligned}}\n$$"}

Aside = Callable[[Prose, Printer], str]


def as_latex(page: Page, decimal: str | None) -> str:
    comments = [f"% given: {declaration}" for declaration in declarations_of(page)]
    return "\n".join([*comments, *(_LATEX[kind].format(part) for kind, part in _parts(page, decimal, _in_margin))])


def as_markdown(page: Page, decimal: str | None) -> str:
    return "\n\n".join(_MARKDOWN[kind].format(part) for kind, part in _parts(page, decimal, _in_column))


def _sentence(prose: Prose, show: Printer) -> str:
    return words(prose, lambda formula: f"${show(formula)}$")


def _in_margin(reason: Prose, show: Printer) -> str:
    """amsmath sets a tag flush right, and moves it down a line where there is no room."""
    return rf"\tag*{{\footnotesize {_sentence(reason, show)}}}"


def _in_column(reason: Prose, show: Printer) -> str:
    """Markdown's `aligned` allows no tags."""
    texts = [rf"\text{{{text}}}" if text else "" for text in reason.template.split("{}")]
    formulas = [rf"{{\textstyle {show(formula)}}}" for formula in reason.formulas]
    return "&& " + "".join(text + formula for text, formula in zip(texts, [*formulas, ""], strict=True))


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


def _parts(page: Page, decimal: str | None, aside: Aside) -> list[tuple[str, str]]:
    show = page.printer(Latex)
    parts = []
    for block in page.blocks:
        if isinstance(block, Prose):
            parts.append(("words", _sentence(block, show)))
        elif isinstance(block, Table):
            parts.append(("display", _table(block, show)))
        else:
            parts.append(
                ("display", _display(block, show))
                if isinstance(block, Display)
                else ("rows", _chain(block, show, aside))
            )
    solution = page.solution
    unit = rf" \text{{ {page.unit}}}" if page.unit else ""
    lines = [_answer(each, show, bool(solution.answers[1:])) for each in answers(solution, decimal)]
    final = r" \\ ".join(lines) + unit
    boxed = (
        rf"\boxed{{\begin{{aligned}}{final}\end{{aligned}}}}"
        if "&" in final.split(r"\begin")[0]
        else rf"\boxed{{{final}}}"
    )
    where = r" \text{ and } ".join(map(show, page.conditions))
    if where and width_of(final) + width_of(where) + 2 * _GAP > _LINE:
        return [*parts, ("display", boxed), ("words", f"for ${where}$.")]
    return [*parts, ("display", boxed + (rf" \qquad \text{{for }} {where}" if where else ""))]


def _answer(final: Basic, show: Printer, is_aligned: bool) -> str:
    if not isinstance(final, Compare):
        return "&" * is_aligned + show(final)
    if width_of(show(final)) + _GAP <= _LINE and not is_aligned:
        return show(final)
    subject, result, *decimal = final.operands
    lines = _broken(result, show, _LINE - width_of(show(subject)) - 2 * _GAP)
    joint = r" \\ &" if width_of(show(final)) + _GAP > _LINE else " "
    rounded = "".join(f"{joint}{show.mark(final.operators[1])} {show(digits)}" for digits in decimal)
    return f"{show(subject)} &{show.mark(final.operators[0])} " + r" \\ &\quad ".join(lines) + rounded


def _table(table: Table, show: Printer) -> str:
    heads, *rows = (" & ".join(map(show, row)) for row in (table.heads, *table.rows))
    body = " \\\\\n".join(rows)
    return f"\\begin{{array}}{{{'r' * len(table.heads)}}}\n{heads} \\\\ \\hline\n{body}\n\\end{{array}}"


def _display(display: Display, show: Printer) -> str:
    formula = show(display.formula)
    if display.where is S.true:
        return formula
    where = show(display.where)
    if width_of(formula) + width_of(where) + _GAP > _LINE:
        return rf"\begin{{gathered}} {formula}, \\ {where} \end{{gathered}}"
    return rf"{formula}, \qquad {where}"


def _chain(chain: Chain, show: Printer, aside: Aside) -> str:
    subject = "" if chain.subject is None else show(chain.subject)
    stands_alone = width_of(subject) > _LINE / 3
    room = _LINE - (0 if stands_alone else width_of(subject)) - 1.5
    written = [f"&{subject}"] * stands_alone
    for index, row in enumerate(chain.rows):
        sign = show.mark(row.sign) if subject else show.mark("implies") + r"\;" if index else r"\phantom{\Rightarrow\;}"
        formula = " \\\\\n &\\quad ".join(_broken(row.expression, show, room))
        written.append(
            f"{subject if index == 0 and not stands_alone else ''} &{sign} {formula} {aside(row.reason, show)}"
        )
    return " \\\\\n".join(written)


def _broken(expression: Basic, show: Printer, room: float) -> list[str]:
    """The expression on as few lines as fit, broken before a plus or minus sign."""
    whole = show(expression)
    if width_of(whole) <= room:
        return [whole]
    lines = [""]
    for piece in cut(whole, room - 1):
        if lines[-1] and width_of(lines[-1] + piece) > room - 1:
            lines.append("")
        lines[-1] += piece
    return lines
