"""A checked document as HTML: each row typeset as it was read, with its slip and counterexample beside it."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from derive.checker.report import Row
from derive.render import marks
from derive.render.html import document, element, formula, wrappable
from derive.render.readings import reading_as_latex


def marks_as_html(report: marks.Marked) -> str:
    befores = [None, *(row.right for row in report.rows)]
    rows = [_row(row, report, before) for row, before in zip(report.rows, befores, strict=False)]
    tone = "fails" if report.first_failure or report.error else ""
    return element(
        "div",
        "marks",
        element("p", f"summary {tone}", _text(marks.closing(report))),
        element("ol", "rows", "\n".join(rows)) if rows else "",
    )


def marks_as_document(reports: Sequence[marks.Marked]) -> str:
    """Several files are headed by a table with a line for each."""
    if len(reports) == 1:
        title = marks.printable(reports[0].file) or "Checked working"
        return document(title, element("h1", "", escape(title)) + marks_as_html(reports[0]))
    title = f"{len(reports)} checked files"
    sections = (
        f'<h2 id="file-{number}">{_text(report.file)}</h2>\n{marks_as_html(report)}'
        for number, report in enumerate(reports)
    )
    return document(title, "\n".join([element("h1", "", title), _overview(reports), *sections]))


def _text(text: str) -> str:
    return escape(marks.printable(text))


def _overview(reports: Sequence[marks.Marked]) -> str:
    lines = [element("tr", "", *(element("th", "", head) for head in ("file", *marks.COLUMNS)))]
    for number, report in enumerate(reports):
        cells = "".join(element("td", "", cell) for cell in marks.standing(report))
        if report.error:
            cells = f'<td colspan="{len(marks.COLUMNS)}">not read: {_text(report.error)}</td>'
        lines.append(element("tr", "", element("td", "", f'<a href="#file-{number}">{_text(report.file)}</a>'), cells))
    return element("div", "display", element("div", "", element("table", "overview", *lines)))


def _read(row: Row, is_continued: bool) -> str:
    parts = [row.relation, row.right] if is_continued else [row.left, row.relation, row.right]
    text = marks.printable(" ".join(parts).strip())
    latex = [reading_as_latex(marks.printable(part)) for part in parts]
    # A row that was not checked may be shown as typed, and typesetting it would claim a reading.
    if row.verdict == "unchecked" or None in latex:
        return element("code", "", escape(text))
    return formula(wrappable(" ".join(map(str, latex))), text)


def _row(row: Row, report: marks.Marked, before: str | None) -> str:
    kinds = ["slip" if row.slip else "", ""]
    notes = [element("div", kind, _text(note)) for kind, note in zip(kinds, marks.notes_on(row), strict=False)]
    is_continued = marks.continues(row, before)
    cells = (
        element("span", "line", _text(marks.place_of(row, report))),
        element("span", "verdict", f"{marks.SIGNS[row.verdict]} ", element("span", "", row.verdict)),
        element("div", "formula" + " continued" * is_continued, _read(row, is_continued)),
        element("div", "note", *notes) if notes else "",
    )
    return f'<li class="{row.verdict}" data-line="{row.line}">{" ".join(cells)}</li>'
