"""A page in a reader's style: whole, brief, the answer alone, or cut off at a hint."""

from __future__ import annotations

import re
from dataclasses import replace

from derive.core.nodes import Phrase
from derive.core.solution import PARAGRAPH, Chain, Prose, Row
from derive.core.style import Style
from derive.render.page import Block, Page

# Steps that a reader does unprompted. One that this does not know is kept, which is the safe side.
_ROUTINE = re.compile(
    r"(take out constants|merge (the )?powers|evaluate at the limits|remove the brackets|cancel|factor|arithmetic"
    r"|multiply( out( the numerator)?| by \{\})?|collect (the )?(terms|powers)( in \{\})?|common denominator"
    r"|(divide by|subtract|add) \{\}|laws of logarithms|linearity( of expectation)?|from above|split the sums?"
    r"|the (first|added)( \d+)? terms? (is|are) 0|write out the binomial coefficients|, | and )+"
)


def excerpt(page: Page, style: Style) -> Page:
    blocks = page.blocks
    if style.detail == "answer":
        blocks = ()
    elif style.detail == "brief":
        blocks = tuple(_brief(block) if isinstance(block, Chain) else block for block in blocks)
    shown = replace(page, blocks=blocks, notation=style.notation, whole=page)
    return shown if style.hint is None else _up_to_hint(shown, style.hint)


def _brief(chain: Chain) -> Chain:
    """The first and last rows, and each between that brings in an idea or is no plain equality."""
    rows, last = [], len(chain.rows) - 1
    skipped = False
    for index, row in enumerate(chain.rows):
        is_routine = row.sign == "=" and _ROUTINE.fullmatch(row.reason.template)
        if is_routine and 0 < index < last:
            skipped = True
            continue
        rows.append(replace(row, reason=Prose("routine algebra")) if is_routine and skipped else row)
        skipped = False
    return replace(chain, rows=tuple(rows))


def _up_to_hint(page: Page, number: int) -> Page:
    """The steps before the numbered one, and its reason. After the last hint comes the whole page."""
    chains = [(at, block) for at, block in enumerate(page.blocks) if isinstance(block, Chain)]
    steps = [(at, chain, index) for at, chain in chains for index in range(len(chain.rows))]
    count = max(1, len(steps))
    if number > count:
        return page
    opening = f"{PARAGRAPH}Hint {number} of {count}"
    blocks: list[Block] = [Prose(f"{opening}: this needs an argument, and no calculation.")]
    if steps:
        at, chain, index = steps[number - 1]
        begun = [replace(chain, rows=chain.rows[:index])] * bool(index)
        blocks = [*page.blocks[:at], *begun, _hint(opening, chain, chain.rows[index])]
    left = count - number + 1
    # The answer is taken out of the record, so that no way of printing can let it slip.
    solution = replace(page.solution, answers=(Phrase.of(f"{left} step{'s' * (left > 1)} to go"),), unit="")
    return replace(page, solution=solution, blocks=tuple(blocks), conditions=())


def _hint(opening: str, chain: Chain, row: Row) -> Prose:
    subject = Prose("") if chain.subject is None else Prose(", for {}", chain.subject)
    return Prose(opening) + subject + ": " + row.reason + "."
