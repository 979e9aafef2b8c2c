"""Going through a document: what each heading forgets, what each statement declares, and a row for each relation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import TypeVar

from derive.checker import results
from derive.checker.chain import Chain, Thread
from derive.checker.findings import Finding
from derive.checker.knowledge import Knowledge
from derive.checker.report import Row
from derive.checker.roles import judge_link
from derive.checker.sections import Section, sections_of
from derive.checker.sides import UNREADABLE, as_typed, reason_for
from derive.checker.stating import declare_given, declares, not_understood, state
from derive.core.errors import InputError, Place
from derive.core.limits import ROW_SECONDS, OutOfTime, within
from derive.documents.passages import SPELLED, Boundary, Given, Heading, Passage, Position, Problem, Statement
from derive.documents.tokens import PROBLEM
from derive.notation.working.declarations import in_order
from derive.notation.working.laws import UnknownLaw

T = TypeVar("T")
# How many passages on the statement that solves an equation may be.
_LOOKAHEAD = 3
_TOO_SLOW = "it could not be worked out"


@dataclass
class Marking:
    rows: list[Row] = field(default_factory=list)
    # Whether the last derivation ends in the right answer, where that is known.
    answer_is_right: bool | None = None


# By section: its rows, with lines counted from its first, and its last derivation.
Memory = dict[str, tuple[list[Row], Chain | None]]


def check_passages(passages: Sequence[Passage], given: Sequence[str], memory: Memory | None = None) -> Marking:
    """`memory` holds the sections of the document as it was last checked, and is brought up to date."""
    knowledge = Knowledge()
    for text in in_order(given, knowledge.model):
        try:
            _give(text, knowledge)
        except UNREADABLE as error:
            raise error if isinstance(error, InputError) else InputError(reason_for(error), Place.whole(text)) from None
    walk = _Walk(knowledge)
    if memory is None:
        walk.run(passages, 0, len(passages))
        return walk.finish()
    keys = set()
    for section in sections_of(passages, _LOOKAHEAD):
        keys.add(key := section.key and repr((given, section.key)))
        walk.recall(passages, section, key, memory)
    for key in memory.keys() - keys:
        del memory[key]
    return walk.finish()


def _give(text: str, knowledge: Knowledge) -> None:
    try:
        with knowledge.recording(is_stated=False) as model:
            declare_given(text, model)
    except UnknownLaw as error:
        if error.nearest:
            raise InputError(f"this is not a known family; did you mean {error.nearest}?", Place.whole(text)) from None


def _guarded(job: Callable[[], T]) -> T | Finding:
    """Whatever happens to one row, the rest of the document is still checked."""
    try:
        return within(ROW_SECONDS, job)
    except OutOfTime:
        return Finding("unchecked", f"{_TOO_SLOW} within {ROW_SECONDS:g} s")
    except RecursionError:
        return Finding("unchecked", "it is nested too deeply, or its definitions go round in a circle")
    except UNREADABLE as error:
        return not_understood(error)
    except Exception as error:
        return Finding("unchecked", f"internal error: {error!r}")


class _Walk:
    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge, self.marking, self.thread = knowledge, Marking(), Thread()
        # What was known when each open heading began.
        self.outer: list[tuple[int, Knowledge]] = []
        self.last_derivation: Chain | None = None
        # What was known before the filled block that is being read.
        self.around: Knowledge | None = None

    def recall(self, passages: Sequence[Passage], section: Section, key: str, memory: Memory) -> None:
        rows, before = self.marking.rows, self.last_derivation
        if key in memory:
            self.run(passages, section.start, section.start + 1)
            rows += [replace(row, line=row.line + section.first_line) for row in memory[key][0]]
            self.last_derivation = memory[key][1] or before
            return
        count = len(rows)
        self.run(passages, section.start, section.stop)
        if key and not any(row.message.startswith(_TOO_SLOW) for row in rows[count:]):
            own = [replace(row, line=row.line - section.first_line) for row in rows[count:]]
            memory[key] = own, None if self.last_derivation is before else self.last_derivation

    def run(self, passages: Sequence[Passage], start: int, stop: int) -> None:
        for _, run in groupby(
            enumerate(passages[start:stop], start), key=lambda pair: isinstance(pair[1], Given) or -pair[0] - 1
        ):
            (index, passage), *others = run
            if isinstance(passage, Given):
                self._declare([passage, *(each for _, each in others if isinstance(each, Given))])
            elif isinstance(passage, Heading):
                self._heading(passage.level)
            elif isinstance(passage, Boundary):
                self._boundary(passage.opens)
            elif isinstance(passage, Problem):
                self._add(passage.position, Finding("unchecked", passage.message))
            else:
                later = (each for each in passages[index + 1 : index + 1 + _LOOKAHEAD] if isinstance(each, Statement))
                self._statement(passage, next((each for each in later if not declares(each)), None))

    def finish(self) -> Marking:
        if self.last_derivation is not None:
            answer = _guarded(partial(results.answer_is_right, self.last_derivation))
            # With no wrong row, a mismatch is more likely ours: the first side may not be what the last one answers.
            has_slip = any(row.verdict == "fails" for row in self.marking.rows)
            self.marking.answer_is_right = answer if answer is True or (answer is False and has_slip) else None
        return self.marking

    def _heading(self, level: int | None) -> None:
        self.thread = Thread()
        if level is None:
            self.knowledge.next_item()
            return
        while self.outer and self.outer[-1][0] >= level:
            self.knowledge = self.outer.pop()[1]
        self.outer.append((level, self.knowledge.copied()))

    def _boundary(self, opens: bool) -> None:
        """A filled block declares all that it needs, in letters that the text around it may use for other things."""
        around, self.thread = self.around or self.knowledge, Thread()
        self.knowledge, self.around = (Knowledge(), around) if opens else (around, None)

    def _declare(self, comments: list[Given]) -> None:
        positions = {comment.text: comment.position for comment in comments}
        for text in in_order(positions, self.knowledge.model):
            if problem := _guarded(partial(_give, text, self.knowledge)):
                self._add(positions[text], problem)

    def _statement(self, statement: Statement, upcoming: Statement | None) -> None:
        self.knowledge.hear(" ".join([statement.lead, *statement.units.values(), statement.sides[0]]))
        if declares(statement):
            finding = _guarded(partial(state, statement, self.knowledge))
            if not statement.is_inline:
                self._add_alike(statement, finding)
            return
        chain = _guarded(partial(Chain, statement, upcoming, self.knowledge, self.thread))
        if isinstance(chain, Finding):
            self._add_alike(statement, chain)
            return
        for index, link in enumerate(statement.links):
            finding, left, right = _judged(chain, index)
            # A formula in a sentence that cannot be checked is more likely a mention than a claim.
            if not (chain.is_aside and finding.verdict == "unchecked") or PROBLEM in statement.text:
                self._add(link.position, finding, left, SPELLED[link.sign], right)
        _guarded(partial(results.remember, chain))
        self.last_derivation = chain if results.is_derivation(chain) else self.last_derivation

    def _add_alike(self, statement: Statement, finding: Finding) -> None:
        sides = [as_typed(side) for side in statement.sides]
        for index, link in enumerate(statement.links):
            self._add(link.position, finding, sides[index], SPELLED[link.sign], sides[index + 1])

    def _add(self, position: Position, finding: Finding, *read: str) -> None:
        message = f"{finding.slip}; {finding.message}" if finding.slip else finding.message
        left, relation, right = read or ("", "", "")
        evidence = finding.counterexample, finding.slip
        self.marking.rows.append(
            Row(
                position.file,
                position.line,
                finding.verdict,
                message,
                left,
                relation,
                right,
                *evidence,
                position.cell or None,
            )
        )


def _judged(chain: Chain, index: int) -> tuple[Finding, str, str]:
    def judged() -> tuple[Finding, str, str]:
        finding = judge_link(chain, index)
        left, right = finding.sides or (side.shown for side in chain.sides[index : index + 2])
        return finding, left, right

    found = _guarded(judged)
    typed = [as_typed(side.text) for side in chain.sides[index : index + 2]]
    return (found, typed[0], typed[1]) if isinstance(found, Finding) else found
