"""A document to its passages: the mathematics, the declarations and the headings, in order."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from derive.core.errors import InputError
from derive.core.limits import DOCUMENT_BYTES
from derive.documents.cleaning import cleaned
from derive.documents.macros import Expander
from derive.documents.markup import from_markdown, from_notebook, from_plain, has_delimiters
from derive.documents.passages import Boundary, Given, Heading, Passage, Position, Problem, Statement
from derive.documents.solving import mark_solving
from derive.documents.statements import statements_of
from derive.documents.tokens import BLOCK, GIVEN, PARAGRAPH, PROBLEM, Stream, Token, joined, scan

_DISPLAYS = [
    "equation",
    "align",
    "alignat",
    "flalign",
    "gather",
    "multline",
    "eqnarray",
    "displaymath",
    "dmath",
    "IEEEeqnarray",
    "aligned",
    "split",
    "gathered",
    "plain",
]
CLOSING = {rf"\begin{{{name}}}": rf"\end{{{name}}}" for name in _DISPLAYS} | {r"\[": r"\]"}
_INLINE = {"$": "$", r"\(": r"\)", r"\begin{math}": r"\end{math}"}
_LEVELS = {r"\chapter": 0, r"\section": 1, r"\subsection": 2, r"\subsubsection": 3}
_PROBLEM_LEVEL = 4
_NEW_PROBLEM = re.compile(r"\\(?:begin\{)?(?:home?work)?(?:problem|exercise|question|task|aufgabe)\}?", re.IGNORECASE)
_PRICE = re.compile(r"[0-9][0-9.,]*(,? [A-Za-z]{2,}[,.]?)+ ?")
_NUMBERED_PROBLEM = re.compile(r"(?:problem|exercise|question|task|q)[ ~]*[0-9]", re.IGNORECASE)
_SAME_PROBLEM = re.compile(r"\W*(solution|proof|answer|step|derivation|\(?[a-h][).]|part)", re.IGNORECASE)
_LONGEST_LEAD = 400


@dataclass(frozen=True)
class Document:
    passages: list[Passage]
    # The files that it takes in with \input.
    included: frozenset[Path]


def read_document(source: str, path: Path | None = None, root: Path | None = None) -> Document:
    """`path` gives the kind of document and its folder; pasted text is told by its look."""
    file, suffix = ("", "") if path is None else (str(path), path.suffix.lower())
    source = re.sub("\r\n?", "\n", source.removeprefix("\ufeff"))
    if suffix == ".ipynb" or (not suffix and re.match(r'\s*\{\s*"(cells|metadata|nbformat)"', source)):
        tokens = from_notebook(source, file or "the text")
    elif len(source) > DOCUMENT_BYTES:
        raise InputError(f"the text is longer than {DOCUMENT_BYTES:,} characters")
    else:
        is_tex = suffix == ".tex" or r"\documentclass" in source
        source = source if is_tex else from_markdown(source)
        is_plain = not has_delimiters(re.sub(r"(?m)^\s*%.*", "", source))
        tokens = scan(from_plain(source) if is_plain else source, lambda line: Position(file, line), is_tex)
    folder = root if path is None else path.parent
    expander = Expander(folder, root or folder, open_files=[path.resolve() if path else Path()])
    return Document(_joined_up(_passages(Stream(expander.expand(tokens)))), frozenset(expander.included))


def _passages(stream: Stream) -> Iterator[Passage]:
    prose: list[Token] = []
    while stream:
        token = stream.take()
        text = token.text
        if text in CLOSING or text in _INLINE:
            lead = joined(prose[-_LONGEST_LEAD:])
            if found := list(_mathematics(token, stream, lead)):
                prose = []
            yield from found
        elif text.startswith((GIVEN, PROBLEM)):
            yield _note(token)
        elif text.startswith(BLOCK):
            prose = []
            yield Boundary(text == f"{BLOCK}begin")
        elif text in _LEVELS or text == r"\heading":
            stream.accept("*")
            level = _LEVELS[text] if text in _LEVELS else len(stream.argument())
            if not _SAME_PROBLEM.match(joined(stream.argument())):
                yield Heading(level)
        elif text == r"\item":
            yield Heading(None)
        elif text[0] == "\\" and _NEW_PROBLEM.fullmatch(text):
            yield Heading(_PROBLEM_LEVEL)
        else:
            prose.append(token)
            if text == PARAGRAPH and _NUMBERED_PROBLEM.match(_opening_words(stream)):
                yield Heading(_PROBLEM_LEVEL + 3)


def _opening_words(stream: Stream) -> str:
    return re.sub(r"\\[A-Za-z]+|[{}*_]", "", joined(stream.waiting[:-30:-1])).strip()


def _note(token: Token) -> Given | Problem:
    if token.text.startswith(GIVEN):
        return Given(token.text.removeprefix(GIVEN), token.position)
    return Problem(token.text.removeprefix(PROBLEM), token.position)


def _mathematics(opening: Token, stream: Stream, lead: str) -> Iterator[Passage]:
    is_double = opening.text == "$" and bool(stream) and stream.waiting[-1].text == "$"
    if is_double:
        stream.take()
    is_inline = opening.text in _INLINE and not is_double
    body = _body(stream, (_INLINE | CLOSING)[opening.text], is_inline, is_double)
    if body is None:
        if not is_inline:
            yield Problem("this display is never closed", opening.position)
        return
    yield from (_note(token) for token in body if token.text.startswith(GIVEN))
    body = [opening, *body] if opening.text.startswith(r"\begin") else body
    try:
        statements = statements_of(cleaned([token for token in body if not token.text.startswith((GIVEN, BLOCK))]))
    except RecursionError:
        yield Problem("this formula is nested too deeply", opening.position)
        return
    if not statements:
        yield from (_note(token) for token in body if token.text.startswith(PROBLEM))
    for index, statement in enumerate(statements):
        statement.is_inline, statement.opens_display = is_inline, index == 0
        statement.lead = f"{lead if index == 0 else ''} {statement.lead}".strip()
        yield statement


def _body(stream: Stream, closing: str, is_inline: bool, is_double: bool) -> list[Token] | None:
    """The tokens up to the closing one. A lone $, such as a price, ends with its paragraph and opens nothing."""
    body: list[Token] = []
    while stream:
        token = stream.take()
        is_pair = token.text == "$" and bool(stream) and stream.waiting[-1].text == "$"
        is_price = is_inline and token.text == "$" and bool(body) and body[-1].text == " "
        is_price = is_price and (stream.peek().isdigit() or _PRICE.fullmatch(joined(body)) is not None)
        if token.text == closing and (is_pair or not is_double) and not is_price:
            if is_double:
                stream.take()
            return body
        body.append(token)
        starts_another = token.text in (r"\[", r"\begin{align}", r"\begin{equation}") and not is_double
        if starts_another or token.text in _LEVELS or is_price or (is_inline and token.text == PARAGRAPH):
            break
    stream.put_back(body)
    return None


def _joined_up(passages: Iterator[Passage]) -> list[Passage]:
    """A display that opens with a relation sign continues the one before it."""
    result: list[Passage] = []
    last: dict[bool, Statement] = {}
    for passage in passages:
        if isinstance(passage, Heading | Boundary):
            last.clear()
        elif isinstance(passage, Statement):
            earlier = last.get(passage.is_inline) or last.get(not passage.is_inline)
            if not passage.sides[0] and earlier:
                earlier.units |= {len(earlier.links) + index: unit for index, unit in passage.units.items()}
                earlier.sides += passage.sides[1:]
                earlier.links += passage.links
                earlier.provisos += passage.provisos
                continue
            if result and isinstance(before := result[-1], Statement) and not before.links:  # a mention, as $x$ is
                passage.lead = f"{before.lead} {passage.lead}".strip()[-_LONGEST_LEAD:]
            last[passage.is_inline] = passage
        result.append(passage)
    result = [passage for passage in result if not isinstance(passage, Statement) or passage.links]
    for _, run in groupby(result, key=lambda passage: isinstance(passage, Statement) and not passage.is_inline):
        mark_solving([passage for passage in run if isinstance(passage, Statement) and not passage.is_inline])
    return result
