"""A page as LaTeX for amsmath and amssymb, or as Markdown with the same mathematics in it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import zip_longest

from sympy import Basic, S

from derive.core.logic import Compare
from derive.core.solution import Chain, Display, Prose, Table
from derive.core.style import LINE, checked_width
from derive.notation.printing import Latex
from derive.render import escaping
from derive.render.breaking import lines_of
from derive.render.declarations import declarations_of
from derive.render.measure import width_of
from derive.render.page import Page, answers

# In ems: what is kept free for the roughness of the measure, and the space between a formula and what goes with it.
_SLACK, _GAP = 1.0, 2.5
# In ems: how much wider a screen is than a page, and the least that is left there for reasons.
_SCREEN, _REASON = 8, 10
_NEXT_LINE = " \\\\\n &\\quad "
_TABLE_ROWS = 30
# The sizes for what cannot be broken, with how wide each is beside the usual one.
_SIZES = {r"\small": 0.93, r"\footnotesize": 0.86, r"\scriptsize": 0.79, r"\tiny": 0.68}


def as_latex(page: Page, decimal: str | None, width: float = LINE) -> str:
    comments = [escaping.latex_comment(f"given: {line}") for line in declarations_of(page.whole or page)]
    return "\n".join([*comments, *_InLatex(page, width).parts(decimal)])


def as_markdown(page: Page, decimal: str | None, width: float = LINE, github: bool = False) -> str:
    comments = "\n".join(escaping.markdown_comment(f"given: {line}") for line in declarations_of(page.whole or page))
    parts = (_OnGitHub if github else _InMarkdown)(page, width).parts(decimal)
    return "\n\n".join(filter(None, [comments, *(part.strip() for part in parts)]))


class _Setter(ABC):
    """The layout that LaTeX and Markdown share."""

    def __init__(self, page: Page, width: float) -> None:
        self.page, self.show, self.line = page, page.printer(Latex), checked_width(width) - _SLACK

    @abstractmethod
    def words(self, text: str) -> str: ...

    @abstractmethod
    def display(self, latex: str) -> str: ...

    @abstractmethod
    def aligned(self, rows: str) -> str: ...

    @abstractmethod
    def aside(self, reason: Prose, taken: float) -> str:
        """A row's reason, beside formulas that take so many ems."""

    def inline(self, latex: str) -> str:
        return f"${latex}$"

    def fitted(self, latex: str, room: float) -> str:
        """What is to be done with a line that is too wide and cannot be broken. A screen can scroll."""
        return latex

    def parts(self, decimal: str | None) -> Iterator[str]:
        for block in self.page.blocks:
            if isinstance(block, Prose):
                yield self.sentence(block)
            elif isinstance(block, Table):
                yield from map(self.display, self._tables(block))
            elif isinstance(block, Display):
                yield self.display(self._formula(block))
            else:
                yield self.aligned(self._chain(block))
        yield from self._box(decimal)

    def sentence(self, prose: Prose) -> str:
        formulas = (self.inline(self.show(formula)) for formula in prose.formulas)
        return "".join(
            self.words(text) + formula for text, formula in zip_longest(_texts(prose), formulas, fillvalue="")
        )

    def _lines(self, latex: str, room: float) -> list[str]:
        return [self.fitted(line, room - bool(at)) for at, line in enumerate(lines_of(latex, room))]

    def _flush_left(self, latex: str, room: float) -> str:
        return "&" + _NEXT_LINE.join(self._lines(latex, room))

    def _formula(self, display: Display) -> str:
        formula = self.show(display.formula)
        if display.where is S.true:
            rows = self._flush_left(formula, self.line)
            return rf"\begin{{aligned}}{rows}\end{{aligned}}" if _NEXT_LINE in rows else rows[1:]
        where = self.show(display.where)
        if width_of(formula) + width_of(where) + _GAP <= self.line:
            return rf"{formula}, \qquad {where}"
        lines = (*self._lines(formula + ",", self.line), *self._lines(where, self.line))
        return r"\begin{gathered} " + r" \\ ".join(lines) + r" \end{gathered}"

    def _related(self, subject: str, rows: list[tuple[str, str, str]], room: float) -> list[str]:
        """Rows of a sign, a formula and what ends the row, aligned at the sign. A wide subject stands above them."""
        beside = room - width_of(subject) - 1.5
        is_cramped = any(width_of(line) > beside for _, formula, _ in rows for line in lines_of(formula, beside))
        stands_alone = bool(subject) and (width_of(subject) > room / 3 or is_cramped)
        written = [self._flush_left(subject, room)] if stands_alone else []
        for sign, formula, end in rows:
            lines = self._lines(formula, room - 1.5 if stands_alone else beside)
            written.append(f"{'' if written else subject} &{sign} {_NEXT_LINE.join(lines)}{end}")
        return written

    def _chain(self, chain: Chain) -> str:
        show, rows = self.show, []
        subject = "" if chain.subject is None else show(chain.subject)
        taken = min(
            self.line, width_of(subject) + 1.5 + max((width_of(show(row.expression)) for row in chain.rows), default=0)
        )
        for index, row in enumerate(chain.rows):
            follows = show.mark("implies") + r"\;" if index else r"\phantom{\Rightarrow\;}"
            sign = follows if chain.subject is None else show.mark(row.sign)
            rows.append((sign, show(row.expression), f" {self.aside(row.reason, taken)}"))
        return " \\\\\n".join(self._related(subject, rows, self.line))

    def _box(self, decimal: str | None) -> Iterator[str]:
        page = self.page
        unit = rf" \text{{ {page.unit}}}" if page.unit else ""
        found, room = answers(page.solution, decimal), self.line - 1 - width_of(unit)
        final = self.show(found[0])
        is_one_line = not found[1:] and width_of(final) <= room
        if is_one_line:
            final += unit
        else:
            lines = [row for answer in found for row in self._answer(answer, room)]
            # Lines that each fit may not once their signs are set one above the other.
            if found[1:] and _aligned_width(lines) > room:
                lines = [self._flush_left(self.show(answer), room) for answer in found]
            rows = " \\\\\n".join(lines)
            final = rf"\begin{{aligned}}{rows}{unit}\end{{aligned}}"
        where = r" \text{ and } ".join(map(self.show, page.conditions))
        is_beside = bool(where) and is_one_line and width_of(final) + width_of(where) + 2 * _GAP <= self.line
        yield self.display(rf"\boxed{{{final}}}" + rf" \qquad \text{{for }} {where}" * is_beside)
        if where and not is_beside:
            yield self.sentence(Prose("for ") + Prose.listing(list(page.conditions)) + ".")

    def _answer(self, answer: Basic, room: float) -> list[str]:
        if not isinstance(answer, Compare):
            return [self._flush_left(self.show(answer), room)]
        subject, *sides = map(self.show, answer.operands)
        rows = [(self.show.mark(sign), side, "") for sign, side in zip(answer.operators, sides, strict=True)]
        if width_of(self.show(answer)) <= room:
            return [f"{subject} &" + " ".join(f"{sign} {side}" for sign, side, _ in rows)]
        return self._related(subject, rows, room)

    def _tables(self, table: Table) -> Iterator[str]:
        """In as many parts as it takes to fit across a line and down a page. Each has the first row and column."""
        cell_room = self.line / 2
        rows = [[lines_of(self.show(cell), cell_room) for cell in row] for row in (table.heads, *table.rows)]
        widths = [1 + max(width_of(line) for cell in column for line in cell) for column in zip(*rows, strict=True)]
        groups = [[0]]
        for column in range(1, len(widths)):
            if groups[-1][1:] and sum(widths[each] for each in (*groups[-1], column)) > self.line:
                groups.append([0])
            groups[-1].append(column)
        for group in groups:
            heads, *body = ([row[column] for column in group] for row in rows)
            for start in range(0, len(body), _TABLE_ROWS):
                yield _array(heads, body[start : start + _TABLE_ROWS])


def _aligned_width(rows: list[str]) -> float:
    halves = (line.split("&", 1) for row in rows for line in row.split(" \\\\\n"))
    return sum(max(map(width_of, column)) for column in zip(*halves, strict=True))


def _array(heads: list[list[str]], rows: list[list[list[str]]]) -> str:
    """Each cell is a list of lines."""
    head, *body = (r" \\ ".join(map(" & ".join, zip_longest(*row, fillvalue=""))) for row in (heads, *rows))
    # Without a strut, the first row touches the rule, and fractions touch those of the next row.
    lines = " \\\\\n".join(row + r"\vphantom{\Big|}" * (at == 0 or r"\frac" in row) for at, row in enumerate(body))
    return f"\\begin{{array}}{{{'r' * len(heads)}}}\n{head} \\\\ \\hline\n{lines}\n\\end{{array}}"


def _texts(prose: Prose) -> list[str]:
    """The words around its formulas."""
    return prose.template.format(*"\0" * len(prose.formulas)).split("\0")


class _InLatex(_Setter):
    def words(self, text: str) -> str:
        return escaping.latex_words(text)

    def display(self, latex: str) -> str:
        return f"\\[\n{latex}\n\\]"

    def aligned(self, rows: str) -> str:
        return f"\\begin{{align*}}\n{rows}\n\\end{{align*}}"

    def aside(self, reason: Prose, taken: float) -> str:
        """amsmath sets a tag flush right, and moves it down a line where there is no room."""
        sentence = self.sentence(reason)
        width = 0.48 * len(reason.template) + sum(width_of(self.show(formula)) for formula in reason.formulas)
        if width * _SIZES[r"\footnotesize"] > self.line:
            sentence = rf"\parbox[t]{{0.9\linewidth}}{{\raggedleft {sentence}}}"
        return rf"\tag*{{\footnotesize {sentence}}}"

    def fitted(self, latex: str, room: float) -> str:
        excess = width_of(latex) / (room + _SLACK)
        # A bracket that is closed on another line would not be read back from inside a text.
        if excess <= 1 or len(re.findall(r"\\bigg?l", latex)) != len(re.findall(r"\\bigg?r", latex)):
            return latex
        size = next((name for name, scale in _SIZES.items() if excess * scale <= 1), r"\tiny")
        return rf"\text{{{size}$\displaystyle {latex}$}}"


class _InMarkdown(_Setter):
    def words(self, text: str) -> str:
        return escaping.markdown_words(text)

    def display(self, latex: str) -> str:
        return f"$$\n{latex}\n$$"

    def aligned(self, rows: str) -> str:
        return self.display(f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}")

    def aside(self, reason: Prose, taken: float) -> str:
        """Markdown's `aligned` allows no tags, so reasons are a column, in which a long one is wrapped."""
        formulas = [rf"{{\textstyle {self.show(formula)}}}" for formula in reason.formulas]
        parts = []
        for text, formula in zip_longest(_texts(reason), formulas):
            parts += [rf"\text{{{escaping.latex_words(word)}}}" for word in re.findall(r"\S+\s*|\s+", text)]
            parts += [formula] * bool(formula)
        lines, room = [""], max(_REASON, self.line + _SCREEN - taken)
        for part in parts:
            is_full = width_of(lines[-1] + part) > room and lines[-1].endswith(" }")
            lines[-1:] = [lines[-1], part] if is_full else [lines[-1] + part]
        column = r" \\ ".join(line.replace(r" }\text{", " ") for line in lines)
        return rf"&& \!\!\!\begin{{array}}{{l}} {column} \end{{array}}" if lines[1:] else f"&& {column}"


class _OnGitHub(_InMarkdown):
    r"""GitHub reads Markdown first, which eats the backslash of \, and \{ unless the formula is marked as code."""

    def inline(self, latex: str) -> str:
        return f"$`{_without_operator_names(latex)}`$"

    def display(self, latex: str) -> str:
        return f"```math\n{_without_operator_names(latex)}\n```"


def _without_operator_names(latex: str) -> str:
    """GitHub refuses the command."""
    return re.sub(r"\\operatorname\{(\w+)\}", r"\\mathop{\\mathrm{\1}}\\nolimits ", latex)
