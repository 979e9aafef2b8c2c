"""The sections of a document whose marks can be kept while another part of it is being edited."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from derive.documents.passages import Boundary, Given, Heading, Passage, Position, Problem, Statement


class Section(NamedTuple):
    start: int
    stop: int
    first_line: int = 0
    # All that its marks depend on, wherever it stands. It is empty if later sections depend on this one.
    key: str = ""


def sections_of(passages: Sequence[Passage], lookahead: int) -> Iterator[Section]:
    """Each runs from one heading to the next."""
    starts = [at for at, each in enumerate(passages) if isinstance(each, Heading) and each.level is not None]
    levels = {at: getattr(passages[at], "level", -1) for at in starts}
    open_parts: list[tuple[int, str]] = []
    is_in_block = False
    for start, stop in pairwise(dict.fromkeys([0, *starts, len(passages)])):
        own, level = passages[start:stop], levels.get(start, -1)
        first_line = next((position.line for each in own for position in _positions(each)), 0)
        open_parts = [
            *(part for part in open_parts if part[0] < level),
            (level, repr([_moved(p, first_line) for p in own])),
        ]
        was_in_block, is_in_block = (
            is_in_block,
            next((p.opens for p in own[::-1] if isinstance(p, Boundary)), is_in_block),
        )
        if level < levels.get(stop, 0) or was_in_block or is_in_block:
            yield Section(start, stop)
        else:
            later = [each.text for each in passages[stop : stop + lookahead] if isinstance(each, Statement)]
            yield Section(start, stop, first_line, repr((open_parts, later)))


def _positions(passage: Passage) -> list[Position]:
    if isinstance(passage, Statement):
        return [link.position for link in passage.links]
    return [passage.position] if isinstance(passage, Given | Problem) else []


def _moved(passage: Passage, first_line: int) -> Passage:
    def moved(position: Position) -> Position:
        return position._replace(line=position.line - first_line)

    def statement(own: Statement) -> Statement:
        links = [link._replace(position=moved(link.position)) for link in own.links]
        return replace(own, links=links, provisos=list(map(statement, own.provisos)))

    if isinstance(passage, Given | Problem):
        return passage._replace(position=moved(passage.position))
    return statement(passage) if isinstance(passage, Statement) else passage
