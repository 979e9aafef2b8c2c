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
_SIGNS = {"holds": "✓", "fails": "✗", "assumed": "·", "unchecked": "?"}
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


def _printable(text: str) -> str:
    """A file's name or text must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _place(row: Row, report: Marked) -> str:
    return f"{row.file}:" * (row.file != report.file) + str(row.line) + (f" (cell {row.cell})" if row.cell else "")


def summary(report: Marked) -> str:
    if report.error or not report.rows:
        return report.error or "no equation or inequality was found"
    return ", ".join(
        f"{count} {verdict.removesuffix('s') if count != 1 else verdict}" for verdict, count in report.counts.items()
    )


def _closing(report: Marked) -> str:
    first = report.first_failure
    where = f"It first goes wrong at line {_place(first, report)}." if first else ""
    counted = summary(report)
    return " ".join(
        filter(None, [f"{'Not checked: ' * (not report.rows)}{counted}.", where, _ANSWERS[report.answer_is_right]])
    )


def as_text(report: Marked, width: int = 100, is_coloured: bool = False) -> str:
    places = [_place(row, report) for row in report.rows]
    column = max(map(len, places), default=0)
    indent = " " * (column + 15)
    lines = [_printable(report.file)] * bool(report.file)
    before = None
    for row, place in zip(report.rows, places, strict=True):
        verdict = f"{_SIGNS[row.verdict]} {row.verdict:9}"
        verdict = f"\033[{_COLOURS[row.verdict]}m{verdict}\033[0m" if is_coloured else verdict
        is_continued = row.left == before and row.verdict != "fails"
        formula = f"{row.relation} {row.right}" if is_continued else row.read
        parts = (
            [row.left, f"{row.relation} {row.right}"]
            if len(indent + formula) > width and not is_continued
            else [formula]
        )
        is_told = row.verdict in ("fails", "unchecked") or (
            row.verdict == "holds" and row.message.startswith(("reading", "for one", "using", "where"))
        )
        notes = (
            [f"slip: {row.slip}", row.message.removeprefix(f"{row.slip}; ")] if row.slip else [row.message] * is_told
        )
        shown = [
            line
            for part in (*parts, *notes)
            for line in textwrap.wrap(_printable(part), max(30, width - len(indent)), subsequent_indent="  ")
        ]
        lines += [
            f" {_printable(place):>{column}}  {verdict} {shown[0] if shown else ''}",
            *(indent + line for line in shown[1:]),
        ]
        before = row.right
    return "\n".join([*lines, *[""] * bool(report.rows), *textwrap.wrap(_printable(_closing(report)), width)])


def as_lines(report: Marked) -> str:
    """file:line: messages for each row that needs attention."""
    lines = [f"{report.file}:1: error: {report.error}"] * bool(report.error)
    for row in report.rows:
        if row.verdict in ("fails", "unchecked"):
            lines.append(
                f"{row.file or '<stdin>'}:{row.line}: {row.verdict}: {row.read}{': ' * bool(row.read)}{row.message}"
            )
    return "\n".join(map(_printable, lines))


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_{}\[\]<>|$&~#!])", r"\\\1", _printable(text))


def as_markdown(report: Marked) -> str:
    cells = (
        (_place(row, report), f"{_SIGNS[row.verdict]} {row.verdict}", row.read, row.message) for row in report.rows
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
            _escaped(_closing(report)),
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


def class_table(reports: Sequence[Marked]) -> str:
    """One line for each file."""
    width = max(len(report.file) for report in reports)
    lines = [f"{'file':{width}}  holds  fails  assumed  unchecked  first slip  final answer"]
    for report in reports:
        counts = "  ".join(f"{count:{len(verdict)}}" for verdict, count in report.counts.items())
        first = f"line {report.first_failure.line}" if report.first_failure else ""
        answer = {True: "right", False: "wrong", None: ""}[report.answer_is_right]
        lines.append(
            f"{report.file:{width}}  "
            + (f"not read: {report.error}" if report.error else f"{counts}  {first:10}  {answer}")
        )
    return "\n".join(_printable(line).rstrip() for line in lines)


def written(reports: Sequence[Marked], form: str, width: int, is_coloured: bool) -> str:
    """The command's output. Its JSON is always a list, with one record for each file."""
    if form == "json":
        return json.dumps([as_record(report) for report in reports], indent=2, ensure_ascii=False)
    if form == "lines":
        return "\n".join(filter(None, map(as_lines, reports)))
    if form == "markdown":
        return "\n\n".join(map(as_markdown, reports))
    tables = [as_text(report, width, is_coloured) for report in reports]
    return "\n\n".join([*tables, class_table(reports)] if len(reports) > 1 else tables)
