"""Answering a document's directives, and writing each derivation beneath its own."""

from __future__ import annotations

import argparse
import copy
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from derive.api.derivation import Derivation
from derive.api.phrasing import answered, parsed, protected
from derive.api.rows import has_rows
from derive.api.styling import add_style, options_in
from derive.core.errors import CannotDerive, InputError
from derive.core.limits import DOCUMENT_BYTES
from derive.core.style import LINE, NARROWEST, Style, checked_width
from derive.documents.directives import Directive, Template
from derive.documents.files import decode, read_bytes
from derive.documents.writing import encoding_of, write_atomically
from derive.render.escaping import latex_words

SUFFIXES = (".tex", ".md", ".markdown", ".rmd", ".qmd")
State = Literal["fresh", "new", "stale", "edited", "conflict"]
# In ems: what LaTeX indents each list by.
_LIST_INDENT = 2.5
# Otherwise a long chain runs off the page, and a sentence with formulas into the margin.
_LOOSELY = r"\begingroup\allowdisplaybreaks\emergencystretch=3em\relax"
# What is said of a block that is left as it is, and of one that is written.
_MESSAGES: dict[State, tuple[str, str]] = {
    "fresh": ("up to date", ""),
    "new": ("not filled in yet", "filled in"),
    "stale": ("stale", "refreshed"),
    "edited": ("edited, and kept", "edited, and overwritten"),
    "conflict": (
        "edited, and kept, though its derivation has changed since; --force overwrites the edits",
        "edited, and overwritten",
    ),
}


@dataclass(frozen=True)
class Filled:
    """One directive's block, in the state that it was found in."""

    line: int
    question: str
    state: State
    is_written: bool = False
    # What `verify()` said, if it was run and did not pass.
    doubt: str = ""

    @property
    def is_current(self) -> bool:
        return self.is_written or self.state in ("fresh", "edited")

    @property
    def message(self) -> str:
        return _MESSAGES[self.state][self.is_written] + f". {self.doubt}" * bool(self.doubt)


@dataclass(frozen=True)
class Filling:
    """What `fill` found in one document, and what it did. Lines are those of the file as it was found."""

    file: str
    blocks: tuple[Filled, ...]
    remarks: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether every block now answers its directive."""
        return all(block.is_current for block in self.blocks)

    @property
    def changed(self) -> bool:
        return any(block.is_written for block in self.blocks)

    def __str__(self) -> str:
        lines = [f"{self.file}:{block.line}: {block.message}" for block in self.blocks if block.state != "fresh"]
        written, behind = sum(b.is_written for b in self.blocks), sum(not b.is_current for b in self.blocks)
        counts = {"written": written, "out of date": behind, "up to date": len(self.blocks) - written - behind}
        summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "no directive was found"
        return "\n".join([*lines, *(f"{self.file}: {remark}" for remark in (*self.remarks, summary))])

    __repr__ = __str__


def fill(source: str | os.PathLike[str], *, check: bool = False, force: bool = False) -> Filling:
    """Write a derivation beneath each `derive:` comment of a .tex or .md file.

    With `check`, nothing is written. With `force`, blocks that were edited are overwritten too.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a path, and not {type(source).__name__}")
    path = Path(source)
    data = read_bytes(path, DOCUMENT_BYTES)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} cannot be filled: its name must end in {' or '.join(SUFFIXES[:2])}")
    text = decode(data, str(path))
    mark, encoding = encoding_of(data, text, str(path))
    template = Template(text, str(path), path.suffix.lower() == ".tex")
    found = list(_Filler(template, path.parent, check, force).run())
    bodies = {directive: body for directive, body, filled in found if filled.is_written}
    if bodies:
        # Only Markdown's words can hold a letter that the document's encoding lacks, and there an entity serves.
        result = mark + template.with_blocks(bodies).encode(encoding, "xmlcharrefreplace")
        if len(result) > DOCUMENT_BYTES:
            raise InputError(f"{path} would be larger than {DOCUMENT_BYTES // 10**6} MB; divide it")
        if read_bytes(path, DOCUMENT_BYTES) != data:
            raise InputError(f"{path} was saved while it was being filled, and is left as it is; fill it again")
        write_atomically(path, result)
    remarks = _missing_packages(text) if bodies and template.is_tex else ()
    return Filling(str(path), tuple(filled for _, _, filled in found), remarks)


def _missing_packages(text: str) -> tuple[str, ...]:
    """Only a remark, since a class or a file that is taken in may load them."""
    preamble = re.sub(r"(?<!\\)%.*", "", text).partition(r"\begin{document}")[0]
    loaders = {"amsmath": "amsmath|mathtools", "amssymb": "amssymb"}
    lacking = ",".join(name for name, pattern in loaders.items() if not re.search(pattern, preamble))
    is_lacking = bool(lacking) and r"\documentclass" in preamble
    return (rf"the blocks need \usepackage{{{lacking}}}, which the preamble does not name",) * is_lacking


def _options() -> argparse.ArgumentParser:
    """What a directive takes beside its question. The last three are known only in order to be explained."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    add_style(parser)
    parser.add_argument("--echo", action="store_true")
    parser.add_argument("--no-verify", action="store_true")
    parser.add_argument("--format")
    parser.add_argument("--output", "--plot", dest="writes", nargs="?", const="a window")
    return parser


class _Filler:
    def __init__(self, template: Template, folder: Path, check: bool, force: bool) -> None:
        self.template, self.folder, self.check, self.force = template, folder, check, force
        self.parser = _options()
        # As the last directive with no question left them.
        self.defaults = self.parser.parse_args([])

    def run(self) -> Iterator[tuple[Directive, list[str], Filled]]:
        """Every broken directive is reported, and not only the first."""
        problems: dict[int, InputError | CannotDerive] = {}
        for directive in self.template.directives:
            try:
                yield from self._directive(directive)
            except (InputError, CannotDerive) as error:
                problems[directive.line] = error
        if problems:
            told = "\n".join(f"{self.template.name}:{line}: {_told(error)}" for line, error in problems.items())
            raise (InputError if any(isinstance(each, InputError) for each in problems.values()) else CannotDerive)(
                told
            )

    def _directive(self, directive: Directive) -> Iterator[tuple[Directive, list[str], Filled]]:
        options, question = self._split(directive.text)
        if directive.text and not question and directive.block is None:
            self.defaults = options
            return
        if directive.obstacle:
            raise InputError(f"a derivation cannot go {directive.obstacle}")
        arguments = parsed(question)
        if getattr(arguments, "data", None) is not None:
            arguments.data = self._confined(arguments.data)
        derivation = answered(arguments)
        body = self._body(derivation, directive, options, question)
        state = self._state(directive, body)
        is_due = not self.check and (state in ("new", "stale") or (self.force and state != "fresh"))
        report = derivation.verify(deadline=arguments.deadline) if is_due and not options.no_verify else None
        is_written = is_due and not (report and report.failed)
        doubt = "" if report is None or report.ok else str(report)
        yield directive, body, Filled(directive.line, question, state, is_written, doubt)

    def _split(self, text: str) -> tuple[argparse.Namespace, str]:
        """The options for showing, and the question that is left."""
        if quote := re.search("[“”„‘’]", text):
            raise InputError(f"write a straight quotation mark for {quote[0]}")
        try:
            # A pasted space may be a no-break one, which shlex takes for a letter.
            words = [protected(word) for word in shlex.split(re.sub(r"\s", " ", text))]
            options, rest = self.parser.parse_known_args(words, copy.copy(self.defaults))
        except (ValueError, argparse.ArgumentError) as error:
            raise InputError(str(error)[0].lower() + str(error)[1:]) from None
        own = "latex" if self.template.is_tex else "markdown"
        if options.writes is not None:
            raise InputError("a directive can only ask a question; run the command itself for --output or --plot")
        if options.format not in (None, own):
            raise InputError(f"the format of a block in this document is {own}; leave out --format")
        Style.of(**options_in(options))
        if options.width is not None:
            checked_width(options.width)
        # The whole command may have been pasted.
        return options, " ".join(map(_quoted, rest[rest[:1] == ["derive"] :]))

    def _confined(self, data: str) -> list[str] | Path:
        """Numbers as they are, or a file that lies in the document's folder once every link is followed."""
        if not has_rows(data):
            return data.replace(",", " ").split()  # as text, a verb that wants a table takes them for a file's name
        path = self.folder / data.strip()
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.folder)):
            raise InputError(f"{data} is outside the document's folder, and a directive reads only inside it")
        return path

    def _body(self, derivation: Derivation, directive: Directive, options: argparse.Namespace, asked: str) -> list[str]:
        style = options_in(options)
        shown = [f"--detail {options.detail}"] * (options.detail != "full") + [f"--hint {options.hint}"] * bool(
            options.hint
        )
        command = " ".join(["derive", asked, *shown, *(f"--notation {_quoted(each)}" for each in options.notation)])
        width = max(NARROWEST, LINE - _LIST_INDENT * directive.depth) if options.width is None else options.width
        if self.template.is_tex:
            echo = [rf"\par{{\raggedright\ttfamily {latex_words(command).replace('--', '-{}-')}\par}}"] * options.echo
            parts = [*echo, _LOOSELY, derivation.latex(width=width, **style), r"\endgroup"]
        else:
            echo = [f"```sh\n{command}\n```\n"] * options.echo
            parts = ["", *echo, derivation.markdown(width=width, github=options.github, **style), ""]
        return "\n".join(parts).split("\n")

    def _state(self, directive: Directive, body: list[str]) -> State:
        if directive.block is None:
            return "new"
        is_same = self.template.digest(body) == directive.block.digest
        if directive.block.is_edited:
            return "edited" if is_same else "conflict"
        return "fresh" if is_same else "stale"


def _quoted(word: str) -> str:
    """As the docs write it, in double quotes where those are enough."""
    is_plain = shlex.quote(word) == word
    return shlex.quote(word) if is_plain or re.search(r'["$`!]|\\\\|\\$', word) else f'"{word}"'


def _told(error: InputError | CannotDerive) -> str:
    return f"cannot derive this: {error}" if isinstance(error, CannotDerive) else str(error)
