"""Checking one document: its source, its declarations, and the report."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from derive.api.asking import declarations_in
from derive.checker.document import Memory, check_passages
from derive.checker.report import Row
from derive.core.errors import InputError
from derive.documents.files import SUFFIXES, read_text
from derive.documents.reading import read_document
from derive.render import marks


@dataclass(frozen=True)
class Report:
    """The rows of one document. A row that holds did so at every point tried: that is evidence, not proof."""

    file: str
    rows: tuple[Row, ...]
    # Whether the last derivation ends in the right answer; None where that is not known.
    answer_is_right: bool | None = None
    # Why the file could not be read at all, when it is one of several.
    error: str | None = None
    included: frozenset[Path] = frozenset()

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(row.verdict for row in self.rows)
        return {verdict: counted[verdict] for verdict in marks.VERDICTS}

    @property
    def first_failure(self) -> Row | None:
        return next((row for row in self.rows if row.verdict == "fails"), None)

    @property
    def ok(self) -> bool:
        """Whether there are rows, and each holds or is assumed."""
        return bool(self.rows) and all(row.verdict in ("holds", "assumed") for row in self.rows)

    def __str__(self) -> str:
        return marks.as_text(self)

    def __repr__(self) -> str:
        return f"<Report {marks.summary(self)}>"

    def _repr_markdown_(self) -> str:
        return marks.as_markdown(self)


def check(source: Any, given: Any, root: str | PathLike[str] | None) -> Report:
    if not isinstance(source, str | PathLike):
        raise InputError(f"expected text or a path, and not {type(source).__name__}")
    is_name = isinstance(source, str) and "\n" not in source and "=" not in source and source.lower().endswith(SUFFIXES)
    path = Path(source) if is_name or not isinstance(source, str) else None
    return check_text(
        str(source) if path is None else read_text(path), given, path, None if root is None else Path(root)
    )


def check_text(
    text: str, given: Any, path: Path | None = None, root: Path | None = None, memory: Memory | None = None
) -> Report:
    """With no path and no root, no file is read, whatever the text says."""
    document = read_document(text, path, root)
    marking = check_passages(document.passages, declarations_in(given), memory)
    return Report(str(path or ""), tuple(marking.rows), marking.answer_is_right, included=document.included)
