"""A page as HTML, and any HTML as one file that needs nothing else.

Each formula is an element that holds its plain text, with its LaTeX in `data-tex`. So a fragment can be read as it
is, and inside a `document` KaTeX typesets it.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from sympy import Basic, S

from derive.core.logic import Compare
from derive.core.solution import Chain, Display, Prose, Table
from derive.notation.printing import Latex, Text
from derive.render import bundle
from derive.render.measure import cut, width_of
from derive.render.page import Block, Page, answers, words

# In ems. A formula that is wider is opened up, so that it can wrap inside its brackets too.
_ROOM = 24.0
# In ems. A subject that is wider stands above its rows.
_WIDEST_SUBJECT = 9.0


def element(tag: str, kind: str, *parts: str) -> str:
    """`parts` are HTML already."""
    return f'<{tag} class="{kind}">{"".join(parts)}</{tag}>' if kind else f"<{tag}>{''.join(parts)}</{tag}>"


def document(title: str, body: str, style: str = "", script: str = "") -> str:
    """A complete file. `title` is text and `body` is HTML."""
    is_typeset = bool(script) or "data-tex=" in body
    scripts = [bundle.katex_script(), bundle.asset("typeset.js") + script] * is_typeset
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{bundle.policy(scripts)}">',
            f'<title>{escape(title)}</title>\n<link rel="icon" href="data:,">',
            f"<style>{bundle.katex_style()}\n{bundle.asset('document.css')}{style}</style>\n</head>\n<body>",
            body,
            *(f"<script>{each}</script>" for each in scripts),
            "</body>\n</html>",
        ]
    )


def as_html(page: Page, decimal: str | None) -> str:
    write = _Writer(page)
    return element("div", "derivation", "\n".join([*map(write.block, page.blocks), write.answer(decimal)]))


def _formula(latex: str, text: str) -> str:
    return f'<span data-tex="{escape(latex)}">{escape(text)}</span>'


def _wrappable(latex: str) -> str:
    """The window's width is not known here, so the browser is told where it may break: before a sign."""
    pieces = cut(latex, _ROOM)
    if "".join(pieces) != latex and width_of(latex) <= _ROOM:
        pieces = [latex]
    return r"\allowbreak".join(f"{{{'{}' * bool(index)}{piece}}}" for index, piece in enumerate(pieces))


class _Writer:
    def __init__(self, page: Page) -> None:
        self.page, self.latex, self.text = page, page.printer(Latex), page.printer(Text)

    def inline(self, formula: Basic) -> str:
        return _formula(self.latex(formula), self.text(formula))

    def displayed(self, formula: Basic) -> str:
        latex = self.latex(formula)
        if isinstance(formula, Compare) and len(formula.operands) > 1:
            signs = [rf"\allowbreak{{{{}}{self.latex.mark(sign)}{{}}}}" for sign in formula.operators]
            sides = [self.latex(side) for side in formula.operands]
            # Some relations print as more than their sides and signs, and are left whole.
            if _squeezed(_alternated(sides, map(self.latex.mark, formula.operators))) == _squeezed(latex):
                return _formula(r"\displaystyle" + _alternated(list(map(_wrappable, sides)), signs), self.text(formula))
        return _formula(r"\displaystyle" + _wrappable(latex), self.text(formula))

    def sentence(self, prose: Prose) -> str:
        return words(Prose(escape(prose.template.strip()), *prose.formulas), self.inline)

    def block(self, block: Block) -> str:
        if isinstance(block, Prose):
            return element("p", "", self.sentence(block))
        if isinstance(block, Display):
            where = "" if block.where is S.true else element("span", "where", self.displayed(block.where))
            return element(
                "div", "display", element("span", "", self.displayed(block.formula), "," * bool(where)), " ", where
            )
        return self.table(block) if isinstance(block, Table) else self.chain(block)

    def table(self, table: Table) -> str:
        def line(tag: str, cells: Iterable[Basic]) -> str:
            return element("tr", "", *(element(tag, "", self.inline(cell)) for cell in cells))

        lines = [line("th", table.heads), *(line("td", row) for row in table.rows)]
        return element("div", "display", element("table", "values", *lines))

    def chain(self, chain: Chain) -> str:
        steps = []
        for index, row in enumerate(chain.rows):
            sign = row.sign if chain.subject is not None else "implies" * bool(index)
            cells = (
                element("span", "sign", sign and _formula(self.latex.mark(sign), self.text.mark(sign))),
                element("span", "formula", self.displayed(row.expression)),
                element("span", "reason", self.sentence(row.reason)),
            )
            steps.append(element("div", "step", " ".join(cells)))
        if chain.subject is None:
            return element("div", "chain", *steps)
        kind = "subject" + " alone" * (width_of(self.latex(chain.subject)) > _WIDEST_SUBJECT)
        return element("div", "chain", element("div", kind, self.displayed(chain.subject)), *steps)

    def answer(self, decimal: str | None) -> str:
        lines = [self.displayed(each) for each in answers(self.page.solution, decimal)]
        lines[-1] += f" {escape(self.page.unit)}" * bool(self.page.unit)
        where = " and ".join(map(self.inline, self.page.conditions))
        boxed = element("div", "boxed", *(element("div", "", line) for line in lines))
        return element("div", "display answer", boxed, where and element("span", "where", f"for {where}"))


def _alternated(sides: list[str], signs: Iterable[str]) -> str:
    return sides[0] + "".join(sign + side for sign, side in zip(signs, sides[1:], strict=True))


def _squeezed(latex: str) -> str:
    return latex.replace(" ", "")
