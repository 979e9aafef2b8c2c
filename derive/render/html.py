"""A page as HTML, and any HTML as one file that needs nothing else.

Each formula is an element that holds its plain text, with its LaTeX in `data-tex`. So a fragment can be read as it
is, and inside a `document` KaTeX typesets it.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from sympy import Basic, S

from derive.core.solution import Chain, Display, Prose, Table
from derive.notation.printing import Latex, Text
from derive.render import bundle
from derive.render.breaking import cut
from derive.render.measure import width_of
from derive.render.page import Block, Page, answers, words

# In ems: the room for a row in a narrow window, and in a usual one.
_ROOMS = (15.0, 22.0)
_SIGN = 1.4
# In ems. A subject that is wider stands above its rows.
_WIDEST_SUBJECT = 9.0
# In ems. A chain that is wider needs a wide window to keep its reasons beside its rows.
_NARROW_CHAIN = 17.0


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


def formula(latex: str, text: str) -> str:
    return f'<span data-tex="{escape(latex)}">{escape(text)}</span>'


def wrappable(latex: str) -> str:
    """The window's width is not known here, so the browser is told where it may break the formula."""
    pieces = [latex]
    for room in _ROOMS:
        found = cut(latex, room)
        # Cutting may open brackets, and even turn a/b into 1/b · (a), which only the widest formulas are worth.
        joined = "".join(found)
        is_recast = joined.count(r"\frac{1}") != latex.count(r"\frac{1}")
        if joined == latex or (width_of(latex) > room and not (is_recast and room < max(_ROOMS))):
            pieces = found
            break
    # The empty group keeps the space before a piece's first sign. A lone sign or letter stays with what follows it.
    breaks = (r"}\allowbreak{{}" * (width_of(piece) > _SIGN) for piece in pieces[:-1])
    return r"\displaystyle{" + "".join(map("{}{}".format, pieces, [*breaks, "}"]))


class _Writer:
    def __init__(self, page: Page) -> None:
        self.page, self.latex, self.text = page, page.printer(Latex), page.printer(Text)

    def inline(self, node: Basic) -> str:
        return formula(self.latex(node), self.text(node))

    def displayed(self, node: Basic) -> str:
        return formula(wrappable(self.latex(node)), self.text(node))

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
        return element("div", "display", element("div", "", element("table", "values", *lines)))

    def chain(self, chain: Chain) -> str:
        steps = []
        for index, row in enumerate(chain.rows):
            sign = row.sign if chain.subject is not None else "implies" * bool(index)
            cells = (
                element("span", "sign", sign and formula(self.latex.mark(sign), self.text.mark(sign))),
                element("span", "formula", self.displayed(row.expression)),
                element("span", "reason", self.sentence(row.reason)),
            )
            steps.append(element("div", "step", " ".join(cells)))
        width = max((width_of(self.latex(row.expression)) for row in chain.rows), default=0)
        if chain.subject is not None:
            lead = width_of(self.latex(chain.subject))
            steps.insert(
                0, element("div", "subject" + " alone" * (lead > _WIDEST_SUBJECT), self.displayed(chain.subject))
            )
            width += lead
        return element("div", "chain" + " wide" * (width > _NARROW_CHAIN), *steps)

    def answer(self, decimal: str | None) -> str:
        lines = [self.displayed(each) for each in answers(self.page.solution, decimal)]
        lines[-1] += f" {escape(self.page.unit)}" * bool(self.page.unit)
        where = " and ".join(map(self.inline, self.page.conditions))
        boxed = element("div", "boxed", *(element("div", "", line) for line in lines))
        return element("div", "display answer", boxed, where and element("span", "where", f"for {where}"))
