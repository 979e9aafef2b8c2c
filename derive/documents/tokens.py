"""Source text as TeX tokens that remember their line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from derive.documents.passages import Position

# Tokens of our own start with a character that `scan` never passes on.
GIVEN, PROBLEM, PARAGRAPH = "\0given ", "\0problem ", "\0paragraph"
BLOCK = "\0block "

_UNTYPESET = "verbatim|Verbatim|lstlisting|minted|comment|tikzpicture"
_TOKEN = (
    rf"(?P<skipped>\\begin\{{(?P<name>{_UNTYPESET})\*?\}}(?s:.*?)(?:\\end\{{(?P=name)\*?\}}|\Z)"
    r"|\\iffalse\b(?s:.*?)(?:\\fi\b|\Z)|\\verb(?P<fence>[^\w\s]).*?(?P=fence)|[\0\ufeff\u200b\u00ad])"
    r"|(?P<comment>{percent}%.*)"
    r"|(?P<space>\s+)"
    r"|\\(?:begin|end)\s*\{\w+\*?\}|\\[A-Za-z]+|\\.|#[1-9]|."
)
IN_TEX = re.compile(_TOKEN.replace("{percent}", ""))
# Outside a .tex file, 5% is a percentage.
_ELSEWHERE = re.compile(_TOKEN.replace("{percent}", r"(?<![0-9])"))
_DECLARES = re.compile(r"%+\s*given\s*:(.*)", re.IGNORECASE)
_MARKER = re.compile(r"%+\s*derive-(begin|end)\b")


class Token(NamedTuple):
    text: str
    position: Position


def scan(source: str, locate: Callable[[int], Position], is_tex: bool) -> list[Token]:
    """`locate` gives the position of a line, counted from 1."""
    tokens: list[Token] = []
    line, position = 1, locate(1)
    for match in (IN_TEX if is_tex else _ELSEWHERE).finditer(source):
        text, kind = match.group(), match.lastgroup
        breaks = text.count("\n")
        if kind is None:
            tokens.append(Token(re.sub(r"[\s*]", "", text) if text[-1] == "}" and len(text) > 2 else text, position))
        elif kind == "space":
            tokens.append(Token(PARAGRAPH if breaks > 1 else " ", position))
        elif kind == "comment" and (declared := _DECLARES.match(text)):
            tokens.append(Token(GIVEN + declared[1].strip(), position))
        elif kind == "comment" and (marker := _MARKER.match(text)):
            tokens.append(Token(BLOCK + marker[1], position))
        if breaks:
            line += breaks
            position = locate(line)
    return tokens


def joined(tokens: Iterable[Token]) -> str:
    """The text again, with a space wherever a command would otherwise swallow the next letter."""
    parts: list[str] = []
    for text, _ in tokens:
        if text[0].isalpha() and parts and parts[-1][0] == "\\" and parts[-1][-1].isalpha():
            parts.append(" ")
        parts.append(" " if text == PARAGRAPH else text)
    return "".join(parts).strip()


class Stream:
    """Tokens to be taken from the front, and put back there."""

    def __init__(self, tokens: list[Token]) -> None:
        self.waiting = tokens[::-1]

    def __len__(self) -> int:
        return len(self.waiting)

    def take(self) -> Token:
        return self.waiting.pop()

    def put_back(self, tokens: list[Token]) -> None:
        self.waiting += reversed(tokens)

    def peek(self) -> str:
        """The next token that is not a space."""
        return next((token.text for token in reversed(self.waiting) if token.text != " "), "")

    def accept(self, *texts: str) -> bool:
        if self.peek() not in texts:
            return False
        while self.take().text == " ":
            pass
        return True

    def until(self, closing: str) -> list[Token]:
        """Up to the closing token outside any braces, which is dropped."""
        taken, depth = [], 0
        while self.waiting and ((token := self.take()).text != closing or depth > 0):
            depth += (token.text == "{") - (token.text == "}")
            taken.append(token)
        return taken

    def argument(self) -> list[Token]:
        """A group without its braces, or one token."""
        if self.accept("{"):
            return self.until("}")
        while self.waiting:
            if (token := self.take()).text != " ":
                return [token]
        return []

    def option(self) -> list[Token] | None:
        return self.until("]") if self.accept("[") else None
