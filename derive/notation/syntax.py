"""Tokens to a syntax tree that remembers where each part came from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken
from lark.lexer import Lexer

from derive.core.errors import InputError, Place
from derive.core.limits import NESTING
from derive.notation.lexer import place_of, tokenize


@dataclass(frozen=True)
class Syntax:
    """A rule of grammar.lark with its parts, or a terminal with its value."""

    kind: str
    value: str
    parts: tuple[Syntax, ...]
    place: Place

    @property
    def operands(self) -> tuple[Syntax, ...]:
        """The parts between the operators."""
        return self.parts[::2]

    @property
    def operators(self) -> list[str]:
        return [part.value for part in self.parts[1::2]]

    @property
    def items(self) -> tuple[Syntax, ...]:
        """What the commas separate, here or just inside this pair of brackets."""
        inner = self.parts[1] if self.kind == "group" else self
        return inner.operands if inner.kind == "list" else (inner,)

    def is_group(self, *openings: str) -> bool:
        return self.kind == "group" and self.parts[0].value in openings

    def is_name(self, *names: str) -> bool:
        return self.kind == "NAME" and self.value in names

    def walk(self) -> Iterator[Syntax]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def error(self, message: str) -> InputError:
        return InputError(message, self.place)

    def through(self, last: Syntax) -> Place:
        return Place(self.place.text, self.place.start, last.place.end)


class _Tokens(Lexer):
    def __init__(self, _settings: Any) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", lexer=_Tokens)


@lru_cache(maxsize=256)
def parse(text: str, is_working: bool = False) -> Syntax:
    tokens: Any = tokenize(text, is_working)
    try:
        tree = _parser().parse(tokens)
    except UnexpectedToken as error:
        if error.token.type != "$END":
            place = place_of(text, error.token)
            raise InputError(f"'{place.excerpt}' cannot come here", place) from None
        end = len(text.rstrip())
        raise InputError(
            "the formula ends too soon" if end else "the formula is empty", Place(text, end, end)
        ) from None
    return _convert(text, tree, 0)


def _convert(text: str, node: Tree[Token] | Token, depth: int) -> Syntax:
    if isinstance(node, Token):
        return Syntax(node.type, node.value, (), place_of(text, node))
    if depth > 3 * NESTING:
        raise InputError("the formula is nested too deeply", Place.whole(text))
    parts = tuple(_convert(text, child, depth + 1) for child in node.children)
    return Syntax(str(node.data), "", parts, parts[0].through(parts[-1]))


def without_guard(item: Syntax) -> Syntax:
    return item.parts[0] if item.kind == "guarded" else item
