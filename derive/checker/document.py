"""Going through a document: what each heading forgets, what each statement declares, and a row for each relation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from derive.checker.chains import Chain, Thread
from derive.checker.findings import Finding
from derive.checker.knowledge import Knowledge
from derive.checker.report import Row
from derive.checker.sides import UNREADABLE, as_typed, reason_for
from derive.checker.stating import declares, state
from derive.core.errors import InputError, Place
from derive.core.limits import ROW_SECONDS, OutOfTime, within
from derive.documents.passages import SPELLED, Given, Heading, Link, Passage, Position, Problem, Statement
from derive.notation.syntax import parse
from derive.notation.working.declarations import UnknownLaw, declare, note_numbers


@dataclass
class Marking:
    rows: list[Row] = field(default_factory=list)
    # Whether the last derivation ends in the right answer, where that is known.
    answer_is_right: bool | None = None


def check_passages(passages: Sequence[Passage], given: Sequence[str]) -> Marking:
    knowledge = Knowledge()
    for text in _in_order(given, knowledge):
        try:
            with knowledge.recording(is_stated=False) as model:
                declare(text, model)
        except UnknownLaw as error:
            if error.nearest:
                raise InputError(
                    f"this is not a known family; did you mean {error.nearest}?", Place.whole(text)
                ) from None
        except UNREADABLE as error:
            raise error if isinstance(error, InputError) else InputError(reason_for(error), Place.whole(text)) from None
    return _Walk(knowledge, passages).run()


def _in_order(texts: Sequence[str], knowledge: Knowledge) -> list[str]:
    """Ranges, shapes and laws, then functions, then other equations, so that their order does not matter."""
    for text in texts:
        try:
            note_numbers(parse(text, is_working=True), knowledge.model)
        except UNREADABLE:
            continue  # reported when it is declared

    def rank(text: str) -> tuple[bool, int]:
        left, equals, right = re.sub("[<>!]=", "", text).partition("=")
        is_equation = bool(equals) and not re.search(r"~|\\sim", left)
        return is_equation, len(right) if is_equation and re.fullmatch(
            r"\s*\\?\w+\([^()]*\)\s*", left
        ) else 10**6 * is_equation

    return sorted(texts, key=rank)


class _Walk:
    def __init__(self, knowledge: Knowledge, passages: Sequence[Passage]) -> None:
        self.knowledge, self.passages = knowledge, passages
        self.marking, self.thread = Marking(), Thread()
        # What was known when each open heading began.
        self.outer: list[tuple[int, Knowledge]] = []
        self.last: Chain | None = None

    def run(self) -> Marking:
        waiting: list[Given] = []
        for index, passage in enumerate((*self.passages, None)):
            if isinstance(passage, Given):
                waiting.append(passage)
                continue
            self._declare(waiting)
            waiting = []
            if isinstance(passage, Heading):
                self._heading(passage.level)
            elif isinstance(passage, Problem):
                self._add(passage.position, Finding("unchecked", passage.message))
            elif passage is not None:
                upcoming = (
                    p for p in self.passages[index + 1 : index + 4] if isinstance(p, Statement) and not declares(p)
                )
                self._statement(passage, next(upcoming, None))
        if self.last is not None:
            self.marking.answer_is_right = _guarded(self.last.answer_is_right, None)
        return self.marking

    def _heading(self, level: int | None) -> None:
        self.thread = Thread()
        if level is None:
            self.knowledge.next_item()
            return
        while self.outer and self.outer[-1][0] >= level:
            self.knowledge = self.outer.pop()[1]
        self.outer.append((level, self.knowledge.copied()))

    def _declare(self, comments: list[Given]) -> None:
        positions = {comment.text: comment.position for comment in comments}
        for text in _in_order(list(positions), self.knowledge):
            try:
                with self.knowledge.recording(is_stated=False) as model:
                    within(ROW_SECONDS, lambda text=text, model=model: declare(text, model))  # type: ignore[misc]
            except (*UNREADABLE, OutOfTime) as error:
                self._add(
                    positions[text], Finding("unchecked", f"this declaration was not understood: {reason_for(error)}")
                )

    def _statement(self, statement: Statement, upcoming: Statement | None) -> None:
        self.knowledge.words |= set(re.findall("[a-z]{3,}", statement.lead.lower().replace("i.i.d", "iid")))
        if declares(statement):
            finding = _guarded(lambda: state(statement, self.knowledge), Finding("unchecked", _TOO_SLOW))
            for index, link in enumerate(() if statement.is_inline else statement.links):
                self._add(
                    link.position, finding, as_typed(statement.sides[index]), link, as_typed(statement.sides[index + 1])
                )
            return
        chain = _guarded(lambda: Chain(statement, upcoming, self.knowledge, self.thread), None)
        for index, link in enumerate(statement.links):
            too_slow = Finding("unchecked", _TOO_SLOW, sides=tuple(map(as_typed, statement.sides[index : index + 2])))
            finding = too_slow if chain is None else _guarded(lambda: chain.judge(index), too_slow)  # noqa: B023
            is_aside = statement.is_inline and len(statement.links) == 1 and finding.verdict == "unchecked"
            if not is_aside:
                left, right = finding.sides or [side.shown for side in chain.sides[index : index + 2]]  # type: ignore[union-attr]
                self._add(link.position, finding, left, link, right)
        if chain is not None:
            _guarded(chain.finish, None)
            is_answer = chain.is_derivation and (
                statement.is_boxed or not (self.last and self.last.statement.is_boxed and statement.is_inline)
            )
            self.last = chain if is_answer else self.last

    def _add(
        self, position: Position, finding: Finding, left: str = "", link: Link | None = None, right: str = ""
    ) -> None:
        message = f"{finding.slip}; {finding.message}" if finding.slip else finding.message
        relation = SPELLED[link.sign] if link else ""
        row = Row(
            position.file,
            position.line,
            finding.verdict,
            message,
            left,
            relation,
            right,
            finding.counterexample,
            finding.slip,
            position.cell or None,
        )
        self.marking.rows.append(row)


_TOO_SLOW = f"it could not be worked out within {ROW_SECONDS:g} s"


def _guarded(job, otherwise):  # type: ignore[no-untyped-def]
    try:
        return within(ROW_SECONDS, job)
    except (OutOfTime, RecursionError):
        return otherwise
