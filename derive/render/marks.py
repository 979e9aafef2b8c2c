"""A checked document as a table, as messages for an editor, as Markdown or as JSON."""

from __future__ import annotations

import json
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Protocol

from derive.checker.report import Row
from derive.numeric.step_check import Verdict

VERDICTS: tuple[Verdict, ...] = ("holds", "fails", "assumed", "unchecked")
COLUMNS = (*VERDICTS, "first slip", "final answer")
SIGNS = {"holds": "✓", "fails": "✗", "assumed": "·", "unchecked": "?"}
_COLOURS = {"holds": "32", "fails": "1;31", "assumed": "2", "unchecked": "33"}
_ANSWERS = {True: "The final answer is right.", False: "The final answer is wrong.", None: ""}


class Marked(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def rows(self) -> tuple[Row, ...]: ...
    @property
    def counts(self) -> dict[str, int]: ...
    @property
    def answer_is_right(self) -> bool | None: ...
    @property
    def first_failure(self) -> Row | None: ...
    @property
    def error(self) -> str | None: ...


def printable(text: str) -> str:
    """A file's name or text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def place_of(row: Row, report: Marked) -> str:
    return f"{row.file}:" * (row.file != report.file) + str(row.line) + (f" (cell {row.cell})" if row.cell else "")


def summary(report: Marked) -> str:
    if report.error or not report.rows:
        return report.error or "no equation or inequality was found"
    return ", ".join(
        f"{count} {verdict.removesuffix('s') if count != 1 else verdict}" for verdict, count in report.counts.items()
    )


def closing(report: Marked) -> str:
    first = report.first_failure
    where = f"It first goes wrong at line {place_of(first, report)}." if first else ""
    counted = summary(report)
    return " ".join(
        filter(None, [f"{'Not checked: ' * (not report.rows)}{counted}.", where, _ANSWERS[report.answer_is_right]])
    )


def continues(row: Row, before: str | None) -> bool:
    """Whether the left side can be left out, being the right side of the row before. A slip shows both."""
    return row.left == before and row.verdict != "fails"


def notes_on(row: Row) -> list[str]:
    """What is worth saying beside a row: first any slip, and then the counterexample."""
    if row.slip:
        return [f"slip: {row.slip}", row.message.removeprefix(f"{row.slip}; ")]
    is_qualified = row.verdict == "holds" and row.message.startswith(("reading", "for one", "using", "where"))
    return [row.message] * (is_qualified or row.verdict in ("fails", "unchecked"))


def as_text(report: Marked, width: int = 100, is_coloured: bool = False) -> str:
    places = [place_of(row, report) for row in report.rows]
    column = max(map(len, places), default=0)
    indent = " " * (column + 15)
    lines = [printable(report.file)] * bool(report.file)
    before = None
    for row, place in zip(report.rows, places, strict=True):
        verdict = f"{SIGNS[row.verdict]} {row.verdict:9}"
        verdict = f"\033[{_COLOURS[row.verdict]}m{verdict}\033[0m" if is_coloured else verdict
        is_continued = continues(row, before)
        formula = f"{row.relation} {row.right}" if is_continued else row.read
        parts = (
            [row.left, f"{row.relation} {row.right}"]
            if len(indent + formula) > width and not is_continued
            else [formula]
        )
        shown = [
            line
            for part in (*parts, *notes_on(row))
            for line in textwrap.wrap(printable(part), max(30, width - len(indent)), subsequent_indent="  ")
        ]
        lines += [
            f" {printable(place):>{column}}  {verdict} {shown[0] if shown else ''}",
            *(indent + line for line in shown[1:]),
        ]
        before = row.right
    return "\n".join([*lines, *[""] * bool(report.rows), *textwrap.wrap(printable(closing(report)), width)])


def as_lines(report: Marked) -> str:
    """file:line: messages for each row that needs attention."""
    lines = [f"{report.file}:1: error: {report.error}"] * bool(report.error)
    for row in report.rows:
        if row.verdict in ("fails", "unchecked"):
            lines.append(
                f"{row.file or '<stdin>'}:{row.line}: {row.verdict}: {row.read}{': ' * bool(row.read)}{row.message}"
            )
    return "\n".join(map(printable, lines))


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]<>|$&~#!])", r"\\\1", printable(text))


def as_markdown(report: Marked) -> str:
    cells = (
        (place_of(row, report), f"{SIGNS[row.verdict]} {row.verdict}", row.read, row.message) for row in report.rows
    )
    table = [
        "| Line | Verdict | Read as | Note |",
        "|---|---|---|---|",
        *("| " + " | ".join(map(_escaped, row)) + " |" for row in cells),
    ]
    return "\n".join(
        [
            *[f"**{_escaped(report.file)}**", ""] * bool(report.file),
            *[*table, ""] * bool(report.rows),
            _escaped(closing(report)),
        ]
    )


def as_record(report: Marked) -> dict[str, Any]:
    rows = [_finite(asdict(row)) for row in report.rows]
    return {
        "file": report.file,
        "error": report.error,
        "counts": report.counts,
        "answer_is_right": report.answer_is_right,
        "rows": rows,
    }


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_finite(part) for part in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def standing(report: Marked) -> list[str]:
    """A file's cell in each of the COLUMNS."""
    first = f"line {report.first_failure.line}" if report.first_failure else ""
    return [*map(str, report.counts.values()), first, {True: "right", False: "wrong", None: ""}[report.answer_is_right]]


def class_table(reports: Sequence[Marked]) -> str:
    """One line for each file."""
    width = max(len(report.file) for report in reports)
    lines = [f"{'file':{width}}  {'  '.join(COLUMNS)}"]
    for report in reports:
        cells = (
            cell.rjust(len(head)) if head in VERDICTS else cell.ljust(len(head))
            for head, cell in zip(COLUMNS, standing(report), strict=True)
        )
        lines.append(f"{report.file:{width}}  " + (f"not read: {report.error}" if report.error else "  ".join(cells)))
    return "\n".join(printable(line).rstrip() for line in lines)


def written(reports: Sequence[Marked], form: str, width: int, is_coloured: bool) -> str:
    """The command's output. Its JSON is always a list, with one record for each file."""
    if form == "json":
        return json.dumps([as_record(report) for report in reports], indent=2, ensure_ascii=False)
    if form == "html":
        from derive.render.html_marks import marks_as_document

        return marks_as_document(reports)
    if form == "lines":
        return "\n".join(filter(None, map(as_lines, reports)))
    if form == "markdown":
        return "\n\n".join(map(as_markdown, reports))
    tables = [as_text(report, width, is_coloured) for report in reports]
    return "\n\n".join([*tables, class_table(reports)] if len(reports) > 1 else tables)
