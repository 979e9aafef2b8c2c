"""The stored format of `derive fill`: directives in comments, and the marked blocks beneath them.

    % derive: mean "Poisson(2)"
    % derive-begin v1 3fa9c2d1e0b4
    ...
    % derive-end

The digest is that of the block as it was written, so a block that no longer matches it has been edited.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from derive.core.errors import InputError
from derive.documents.markup import FENCED
from derive.documents.reading import CLOSING
from derive.documents.tokens import IN_TEX

VERSION = 1
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_KEYWORD = re.compile(r"\s*derive(?:\s*:|-(begin|end)\b)(.*)", re.IGNORECASE | re.DOTALL)
_STAMP = re.compile(r"v([0-9]+)(?:\s+([0-9a-f]{12}))?")
# Code comes first, so that a comment inside it is passed over.
_IN_MARKDOWN = re.compile(
    rf"{FENCED.pattern}|(?P<ticks>`+)[^`\n].*?(?P=ticks)|<!--(?P<comment>(?s:.*?))(?P<close>-->|\Z)", re.MULTILINE
)
_NESTING = re.compile(r"(?:[ \t>]|[-*+][ \t]|[0-9]{1,9}[.)][ \t])*")
_LISTS = re.compile(r"\\(begin|end)\{(?:enumerate|itemize|description|quote|parts|subparts|questions)\*?\}")


@dataclass(frozen=True)
class Directive:
    """Lines count from 1. `kind` is begin or end for a marker, which is read in the same way."""

    kind: str
    text: str
    line: int
    last: int
    # How many lists it stands in.
    depth: int = 0
    # Why no derivation can go here.
    obstacle: str = ""
    block: Block | None = None


@dataclass(frozen=True)
class Block:
    """From its first marker to its last."""

    line: int
    last: int
    digest: str
    is_edited: bool


class Template:
    """A document's lines, with their own endings, and its directives."""

    def __init__(self, text: str, name: str, is_tex: bool) -> None:
        self.name, self.is_tex = name, is_tex
        self.lines: list[str] = _LINE.findall(text)
        self._plain = re.sub("\r\n?", "\n", text)
        self.directives = list(self._paired(self._in_tex() if is_tex else self._in_markdown()))

    def _error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}:{line}: {message}")

    def _in_tex(self) -> Iterator[Directive]:
        line, depth, closing = 1, 0, ""
        is_preamble, is_over = False, False
        waiting: Directive | None = None
        for token in IN_TEX.finditer(self._plain):
            text = re.sub(r"\s", "", token[0])
            if token.lastgroup == "comment":
                comment = token[0].lstrip("%").rstrip()
                if waiting and line == waiting.last + 1:
                    waiting = replace(waiting, text=f"{waiting.text[:-1]} {comment}", last=line)
                elif waiting:
                    break
                elif not is_over and (found := _KEYWORD.match(comment)):
                    where = "inside a formula" if closing else r"before \begin{document}" * is_preamble
                    waiting = Directive((found[1] or "").lower(), found[2].strip(), line, line, depth, where)
                if waiting and not waiting.text.endswith("\\"):
                    yield waiting
                    waiting = None
            elif text in (r"\documentclass", r"\begin{document}", r"\end{document}"):
                is_preamble, is_over = text == r"\documentclass", text == r"\end{document}"
                closing, depth = "", 0  # a macro's definition may have opened one
            elif listed := _LISTS.fullmatch(text):
                depth = max(0, depth + (1 if listed[1] == "begin" else -1))
            elif token.lastgroup == "space":
                # No formula holds an empty line, so one that a macro closed is over by then.
                closing = "" if token[0].count("\n") > 1 else closing
            elif (name := text.replace("*", "")) == closing or not closing:
                closing = CLOSING.get(name, "")
            line += token[0].count("\n")
        if waiting:
            raise self._error(waiting.last, "this directive ends with \\, but no comment goes on with it")

    def _in_markdown(self) -> Iterator[Directive]:
        line, counted = 1, 0
        for token in _IN_MARKDOWN.finditer(self._plain):
            if found := _KEYWORD.match(token["comment"] or ""):
                line, counted = line + self._plain.count("\n", counted, token.start()), token.start()
                if not token["close"] or "<!--" in found[2]:
                    raise self._error(line, "this comment is never closed with -->")
                text = re.sub(r"\\?[ \t]*\n[ \t>]*", " ", found[2]).strip()
                yield Directive((found[1] or "").lower(), text, line, line + token[0].count("\n"))

    def _paired(self, comments: Iterator[Directive]) -> Iterator[Directive]:
        """Each directive with its block."""
        directive = None
        for comment in comments:
            if comment.kind == "end":
                raise self._error(comment.line, "this derive-end has no derive-begin before it")
            if comment.kind == "begin":
                if directive is None or any(self._bare(self.lines[directive.last : comment.line - 1])):
                    advice = "put it back, or delete the two markers to keep the block as your own text"
                    raise self._error(comment.line, f"this block has no directive just above it; {advice}")
                yield replace(directive, block=self._block(comment, next(comments, None)))
                directive = None
                continue
            if directive is not None:
                if directive.last == comment.line:
                    raise self._error(comment.line, "each directive needs a line of its own")
                yield directive
            directive = comment
        if directive is not None:
            yield directive

    def _block(self, begin: Directive, end: Directive | None) -> Block:
        stamp = _STAMP.match(begin.text)
        if stamp and stamp[1] != str(VERSION):
            raise self._error(
                begin.line, f"this block is in format v{stamp[1]}; upgrade derive, which reads v{VERSION}"
            )
        if not (stamp and stamp[2]):
            raise self._error(begin.line, "this marker is damaged; delete the block, and it will be written again")
        if end is None or end.kind != "end":
            raise self._error(begin.line, "this block has no derive-end")
        # Anything that was typed on a marker's line is an edit too.
        markers = self._bare([self.lines[begin.line - 1], self.lines[end.last - 1]])
        is_intact = (
            markers == self._markers(stamp[2]) and self.digest(self.lines[begin.last : end.line - 1]) == stamp[2]
        )
        return Block(begin.line, end.last, stamp[2], not is_intact)

    def _bare(self, lines: list[str]) -> list[str]:
        """Editors change indentation and line endings unasked, so those are no edit."""
        return [line.lstrip(" \t" if self.is_tex else " \t>").strip() for line in lines]

    def digest(self, lines: list[str]) -> str:
        return hashlib.sha256("\n".join(self._bare(lines)).encode()).hexdigest()[:12]

    def _markers(self, digest: str) -> list[str]:
        comment = "% {}" if self.is_tex else "<!-- {} -->"
        return [comment.format(f"derive-begin v{VERSION} {digest}"), comment.format("derive-end")]

    def with_blocks(self, bodies: dict[Directive, list[str]]) -> str:
        """The text with these blocks written anew, each indented as its directive is and with the same line ending."""
        lines = list(self.lines)
        for directive in sorted(bodies, key=lambda each: -each.line):
            block, opening = directive.block, lines[directive.line - 1]
            start, stop = (block.line - 1, block.last) if block else (directive.last, directive.last)
            ending = _ending(lines[directive.last - 1]) or _ending(lines[0]) or "\n"
            last_ending = _ending(lines[stop - 1])
            nesting = re.match(r"[ \t]*" if self.is_tex else _NESTING, opening)
            indent = re.sub(r"[^\t>]", " ", nesting[0] if nesting else "")
            begin, end = self._markers(self.digest(bodies[directive]))
            written = ending.join((indent + line).rstrip() for line in (begin, *bodies[directive], end))
            lines[start:stop] = [ending * (not _ending(lines[start - 1])) + written + last_ending]
        return "".join(lines)


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
