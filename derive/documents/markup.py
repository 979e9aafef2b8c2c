"""Markdown, notebooks and plain text, each turned into the tokens of a LaTeX document with the same lines."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator

from derive.core.errors import InputError
from derive.documents.cleaning import bracket_change
from derive.documents.passages import Position
from derive.documents.tokens import Token, scan
from derive.notation.vocabulary import FUNCTIONS, GREEK, OPERATORS, SYNONYMS

FENCED = re.compile(r"^[ \t]*(```+|~~~+)[ \t]*\{?(\w*).*\n((?s:.*?))(?:^[ \t]*\1[`~]*[ \t]*$|\Z)", re.MULTILINE)
_DELIMITED = re.compile(r"\$[^$]+\$|\\\[|\\\(|\\(input|include|subfile)\b|\\begin\s*\{(?!\w*matrix|d?cases|array)")
_BULLET = re.compile(r"^[-*•] (?=.*=)", re.MULTILINE)
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_RELATION = re.compile(r"<=>|=>|[<>:!]?=|[<>≤≥≈∝~≠∈⇒⇔]|\\(?:leq?|geq?|approx|propto|sim|in|Rightarrow|implies|iff)\b")
_SHORT_WORDS = (
    "an as at be by do if is it of on or so to we all and any are but can for get has its let now our put see set "
    "the use bit nat"
)
_FORMULA_WORDS = {
    *FUNCTIONS,
    *GREEK,
    *SYNONYMS,
    *OPERATORS,
    "const",
    "choose",
    "given",
    "approx",
    "propto",
    "undefined",
}
_WORD = re.compile(r"(?<![\w\\^{\[])(?<!\S\()(?<!^\()[^\W\d_]{2,}(?![\w(\[^'{])")


def has_delimiters(source: str) -> bool:
    return _DELIMITED.search(source) is not None


def from_markdown(source: str) -> str:
    def unfenced(block: re.Match[str]) -> str:
        return (
            f"$$\n{block[3]}$$"
            if block[2] in ("math", "latex", "tex") and not has_delimiters(block[3])
            else _blank(block)
        )

    source = FENCED.sub(unfenced, source)
    # TeX's ``quotes'' open no code span.
    source = re.sub(r"<!--\s*((?:given\s*:|derive-(?:begin|end)\b).*?)-->", r"% \1", source, flags=re.IGNORECASE)
    source = re.sub(r"\$`(.+?)`\$", r"$\1$", source)
    source = re.sub(
        r"<!--(?s:.*?)(?:-->|\Z)|(?<!`)(`+)(?:(?!'')[^`\n])+\1(?!`)|(?<!`)`[^`\n]+`(?!`)|~~[^~\s][^~\n]*~~",
        _blank,
        source,
    )
    source = re.sub(r"^>+ ", "", source, flags=re.MULTILINE).replace(r"\_", "_")
    return re.sub(r"^(#{1,6}) +(.*)", r"\\heading{\1}{\2}", source, flags=re.MULTILINE)


def _blank(match: re.Match[str]) -> str:
    return "\n" * match.group().count("\n")


def from_plain(source: str) -> str:
    r"""Text with no $ or \begin: the inside of an align, or lines of formulas among lines of words."""
    if re.search(r"&\s*=|=\s*&|\\\\\s*$", source, flags=re.MULTILINE):
        return rf"\[{source}" + "\n\\]"
    if len(_BULLET.findall(source)) > 1:
        source = _BULLET.sub("", source)
    return r"\begin{plain}" + "\n".join(map(_plain_line, source.split("\n"))) + "\n\\end{plain}"


def _plain_line(line: str) -> str:
    if re.match(r"\s*(%|\\heading|\\(new|renew)command|\\def|\\DeclareMathOperator)", line):
        return line.replace(r"\heading", r"\end{plain}\heading") + r"\begin{plain}" * (r"\heading" in line)
    if declared := re.match(r"\s*#?\s*(given\s*:.*)", line, flags=re.IGNORECASE):
        return f"% {declared[1]}"
    if re.match(r"\s*(problem|exercise|question|task)\s*[0-9]", line, flags=re.IGNORECASE):
        return r"\end{plain}\heading{#}{}\begin{plain}"
    line = re.sub(r"^\s*(\(?[a-h]\)|[0-9]+[.)])\s", "", line).partition(" #")[0].strip()
    line = re.sub(r"(?<=[0-9]) x (?=[0-9])|(?<=\w) [@.] (?=[\w(])", " * ", line)
    if (label := re.match(r"([A-Z][a-z]{2,}[\w ]*):\s(?=.*=)", line)) is not None:
        return _plain_line(label[1] + ":") + _plain_line(line[label.end() :])
    formula, *reason = re.split(r"(?<=[^\s=+\-*])(?:\s{3,}|\t+)(?=[^\s=+\-*])", line, maxsplit=1)
    if not line or not (_RELATION.search(line) or _in_words(line) == line):
        return r"\end{plain} " + re.sub(r"[^\w ]", "", line) + r"\begin{plain}"
    formula = _in_words(formula)
    signs = (sign.start() for sign in _RELATION.finditer(formula))
    first = next((start for start in signs if not sum(map(bracket_change, formula[:start]))), None)
    formula = formula if first is None else f"{formula[:first]}&{formula[first:]}"
    return formula + "".join(" && " + _in_words(words) for words in reason) + r" \\"


def _in_words(line: str) -> str:
    r"""With each word of prose in \text{}. Inside brackets a word may name an event."""

    def marked(word: re.Match[str]) -> str:
        text, before = word.group(), line[: word.start()]
        opened = re.sub(r"\([^()]*\)", "", before).rpartition("(")
        is_argument = opened[1] and opened[0][-1:].strip()
        is_prose = text.lower() in _SHORT_WORDS.split() or (
            len(text) > 3 and re.fullmatch(r".[^A-Z]*[aeiou][^A-Z]*", text)
        )
        return rf"\text{{{text} }}" if is_prose and text not in _FORMULA_WORDS and not is_argument else text

    return re.sub(r"\}[ :]*\\text\{", "", _WORD.sub(marked, line)).replace(" }:", " }")


def from_notebook(source: str, file: str) -> list[Token]:
    """The Markdown cells. A line is that of the notebook's file, so that an editor can go to it."""
    try:
        cells = [
            (number, [cell["source"]] if isinstance(cell["source"], str) else list(cell["source"]))
            for number, cell in enumerate(json.loads(source)["cells"], 1)
            if cell["cell_type"] == "markdown"
        ]
        texts = ["".join(parts) for _, parts in cells]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is not a Jupyter notebook: {error}") from None
    strings = _strings(source)
    tokens: list[Token] = []
    for (number, parts), text in zip(cells, texts, strict=True):
        lines = [1]
        for part in parts:
            lines[-1:] = [next((line for line, found in strings if found == part), 1)] * (part.count("\n") + 1)
        tokens += scan(from_markdown(text.replace("\r", "")) + "\n\n", _in_cell(file, number, lines), is_tex=False)
    return tokens


def _in_cell(file: str, cell: int, lines: list[int]) -> Callable[[int], Position]:
    return lambda line: Position(file, lines[min(line, len(lines)) - 1], cell)


def _strings(source: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.split("\n"), 1):
        yield from ((number, json.loads(found.group())) for found in _STRING.finditer(line))
