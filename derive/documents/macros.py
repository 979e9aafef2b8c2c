"""Expanding a document's own macros and the files that it includes, within limits."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from derive.core.errors import InputError
from derive.core.limits import DOCUMENT_TOKENS, MACRO_TOKENS
from derive.documents.files import read_text
from derive.documents.passages import Position
from derive.documents.tokens import PROBLEM, Stream, Token, joined, scan

_NEW = (r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand")
_INCLUDES = (r"\input", r"\include", r"\subfile")
_END_OF_FILE = "\0end"
# Marks a command that \let copied before it was redefined.
_ORIGINAL = "\0original"


@dataclass(frozen=True)
class _Macro:
    body: list[str]
    # For each argument, the token that ends it, if any.
    delimiters: tuple[str, ...] = ()
    # The token that must come first, as in \def\f(#1){...}.
    opening: str = ""
    default: list[Token] | None = None
    has_star_form: bool = False


@dataclass
class Expander:
    """`folder` is where included files are looked for, and `root` the tree that they must lie in."""

    folder: Path | None = None
    root: Path | None = None
    macros: dict[str, _Macro] = field(default_factory=dict)
    open_files: list[Path] = field(default_factory=list)
    included: set[Path] = field(default_factory=set)
    produced: int = 0

    def expand(self, tokens: list[Token]) -> list[Token]:
        stream = Stream(tokens)
        result: list[Token] = []
        # The outermost macro being expanded: its name, what lay beneath it, and what had been done before it.
        outermost, beneath, kept, spent = "", len(stream), 0, 0
        while stream:
            token = stream.take()
            if token.text in self.macros:
                if len(stream) < beneath:
                    outermost, kept, spent = token.text, len(result), self.produced
                body = self._call(self.macros[token.text], token.position, stream)
                beneath = min(beneath, len(stream))
                self._produce(body, stream)
                if self.produced - spent > MACRO_TOKENS:
                    message = f"{PROBLEM}the macro {outermost} never ends, or grows past {MACRO_TOKENS:,} tokens"
                    self.macros[outermost] = _Macro([message])
                    del stream.waiting[beneath:], result[kept:]
                    result.append(Token(message, token.position))
            elif token.text == _END_OF_FILE:
                self.open_files.pop()
            elif token.text == r"\end{document}" and len(self.open_files) < 2:
                break
            elif token.text in (*_INCLUDES, r"\usepackage"):
                self._include(token, stream)
                beneath = len(stream)
            elif not (token.text[0] == "\\" and self._define(token.text, stream)):
                result.append(
                    Token(token.text.removeprefix(_ORIGINAL), token.position) if token.text[0] == "\0" else token
                )
        return result

    def _produce(self, tokens: list[Token], stream: Stream) -> None:
        self.produced += len(tokens) + 1
        if self.produced > DOCUMENT_TOKENS:
            raise InputError(f"macros and included files make this document longer than {DOCUMENT_TOKENS:,} tokens")
        stream.put_back(tokens)

    def _call(self, macro: _Macro, position: Position, stream: Stream) -> list[Token]:
        if macro.has_star_form and not stream.accept("*"):
            stream.option()
        if macro.opening:
            stream.accept(macro.opening)
        arguments = []
        for index, delimiter in enumerate(macro.delimiters):
            if index == 0 and macro.default is not None:
                given = stream.option()
                arguments.append([Token(text, position) for text, _ in macro.default] if given is None else given)
            else:
                arguments.append(stream.until(delimiter) if delimiter else stream.argument())
        values = {f"#{number}": argument for number, argument in enumerate(arguments, 1)}
        return [token for text in macro.body for token in values.get(text, [Token(text, position)])]

    def _define(self, command: str, stream: Stream) -> bool:
        """Whether the command defines something, which is then recorded."""
        if command in _NEW:
            stream.accept("*")
            name, count, default = joined(stream.argument()), joined(stream.option() or []), stream.option()
            macro = _Macro(_texts(stream.argument()), ("",) * int(count if count in [*"123456789"] else 0), "", default)
            if command == r"\providecommand":
                macro = self.macros.get(name, macro)
        elif command in (r"\def", r"\gdef", r"\edef"):
            name = joined(stream.argument())
            pattern = [text for text in _texts(stream.until("{")) if text != " "] + [""]
            ends = (after for text, after in pairwise(pattern) if text[0] == "#")
            delimiters = tuple("" if end.startswith("#") else end for end in ends)
            macro = _Macro(_texts(stream.until("}")), delimiters, "" if pattern[0].startswith("#") else pattern[0])
        elif command == r"\let":
            name = joined(stream.argument())
            stream.accept("=")
            other = joined(stream.argument())
            macro = self.macros.get(other, _Macro([_ORIGINAL + other] * bool(other)))
        elif command == r"\DeclareMathOperator":
            stream.accept("*")
            name = joined(stream.argument())
            macro = _Macro([r"\operatorname", "{", *_texts(stream.argument()), "}"])
        elif command == r"\DeclarePairedDelimiter":
            name, left, right = joined(stream.argument()), _texts(stream.argument()), _texts(stream.argument())
            macro = _Macro([r"\left", *left, "#1", r"\right", *right], ("",), has_star_form=True)
        elif command in (r"\newenvironment", r"\renewenvironment"):
            name, count, default = joined(stream.argument()), joined(stream.option() or []), stream.option()
            opening, closing = _texts(stream.argument()), _texts(stream.argument())
            # The name stays, since it may be that of a problem.
            self.macros[rf"\end{{{name}}}"] = _Macro(closing)
            name = rf"\begin{{{name}}}"
            macro = _Macro(
                [_ORIGINAL + name, *opening], ("",) * int(count if count in [*"123456789"] else 0), "", default
            )
        else:
            return False
        if name.startswith("\\"):
            self.macros[name] = macro
        return True

    def _include(self, command: Token, stream: Stream) -> None:
        stream.option()
        names = joined(stream.argument() if stream.peek() == "{" else stream.argument() + stream.until(" "))
        if command.text in _INCLUDES:
            wanted = [names if Path(names).suffix in (".tex", ".sty") else f"{names}.tex"]
        else:
            wanted = [f"{name.strip()}.sty" for name in names.split(",")]
        for name in wanted:
            try:
                self._produce(self._tokens_of(name), stream)
            except (InputError, OSError, ValueError, RuntimeError) as error:
                if self.produced > DOCUMENT_TOKENS:
                    raise
                if command.text in _INCLUDES:  # a package is usually TeX's own
                    message = rf"{PROBLEM}{command.text}{{{names}}} was not read: {error}"
                    stream.put_back([Token(message, command.position)])

    def _tokens_of(self, name: str) -> list[Token]:
        if self.folder is None or self.root is None:
            raise InputError("pasted text has no folder; give a root folder")
        shown = self.folder / name
        path = shown.resolve()
        if not path.is_relative_to(self.root.resolve()):
            raise InputError("it lies outside the document's folder; give a wider root folder to allow it")
        if path in self.open_files:
            raise InputError("the file includes itself")
        tokens = scan(read_text(shown), lambda line: Position(str(shown), line), is_tex=True)
        self.open_files.append(path)
        self.included.add(path)
        return [*tokens, Token(_END_OF_FILE, Position(str(shown), 0))]


def _texts(tokens: list[Token]) -> list[str]:
    return [token.text for token in tokens]
