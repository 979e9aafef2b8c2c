"""Rows that solve an equation with no arrow between them."""

from __future__ import annotations

import re

from derive.documents.passages import IMPLIED, Statement

_LETTERS = re.compile(r"\\[A-Za-z]+|[^\W\d_]")
_SOLVED = re.compile(rf"(?:\\hat\{{)?({_LETTERS.pattern})\}}?")
# A name, a call such as L(w) or E[X], or a derivative.
_NAMES_A_VALUE = re.compile(r"[^-+^\d(\[]+(_\{?\w+\}?)?([(\[][^()]*[)\]])?|.*(partial|nabla|\\frac\{d).*")
_LONGEST_RUN = 12


def mark_solving(statements: list[Statement]) -> None:
    """Equations that end by giving one of their names a value follow from one another, even with no arrow."""
    for end, last in enumerate(statements):
        name = _SOLVED.fullmatch(last.sides[0])
        if name is None or not last.links or last.follows:
            continue
        run = [last]
        for earlier in reversed(statements[max(0, end - _LONGEST_RUN) : end]):
            is_alike = len(earlier.links) == 1 and (earlier.links[0].sign == "=") == (last.links[0].sign == "=")
            letters = _LETTERS.findall(earlier.text)
            if not is_alike or name[1] not in letters or _NAMES_A_VALUE.fullmatch(earlier.sides[0]) or run[-1].lead:
                break
            run.append(earlier)
        if len(run) > 1 + (last.links[0].sign == "="):
            for statement in run[:-1]:
                statement.follows = statement.follows or IMPLIED
