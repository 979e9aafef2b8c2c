"""How wide our own LaTeX will be when it is set."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest

from derive.notation.vocabulary import GREEK

TOKEN = re.compile(
    r"\\(?:left|right|[Bb]igg?[lr]|begin|end)(?![a-z])(?:\\[a-z]+ ?|\\.|\{\w+\}|.)|\\[A-Za-z]+|\\\\\[\w+\]|\\.|.",
    re.DOTALL,
)
# In ems, from Computer Modern.
RELATIONS = {"=", "<", ">", r"\le", r"\ge", r"\ne", r"\sim", r"\approx", r"\in", r"\to", r"\leftarrow", r"\propto"}
_SPACED = {"+": 1.22, "-": 1.22, r"\times": 1.22, r"\cdot": 0.72, r"\mid": 0.84} | dict.fromkeys(RELATIONS, 1.34)
_WIDTHS = {
    **dict.fromkeys((" ", "&", r"\mathrm", r"\mathbb", r"\mathbf", r"\hat", r"\bar", r"\tilde", r"\textstyle"), 0.0),
    **dict.fromkeys("()", 0.39),
    **dict.fromkeys("[]|!'.", 0.28),
    ",": 0.45,
    ";": 0.45,
    r"\,": 0.17,
    r"\!": -0.17,
    r"\quad": 1.0,
    r"\qquad": 2.0,
    r"\infty": 1.0,
    "m": 0.88,
    r"\sqrt": 1.0,
    r"\int": 0.9,
    r"\sum": 1.6,
    r"\prod": 1.5,
    r"\ldots": 1.3,
    r"\top": 0.8,
    r"\nabla": 0.85,
    r"\partial": 0.6,
    r"\odot": 1.22,
    r"\operatorname": 0.2,
}
_SCRIPT, _SIZED_BRACKET = 0.76, 0.8


@lru_cache(maxsize=256)  # a row is measured for its chain, for its subject and for its breaks
def width_of(latex: str) -> float:
    return _run(iter(TOKEN.findall(latex)), False)


def _group(tokens: Iterator[str], is_script: bool) -> float:
    first = next(tokens)
    return _run(tokens, is_script) if first == "{" else 0.55


def _run(tokens: Iterator[str], is_script: bool) -> float:
    """The width up to the closing brace."""
    width = script = 0.0
    for token in tokens:
        if token == "}":
            break
        if token in ("^", "_"):
            size = _SCRIPT * _group(tokens, True) + 0.05
            width, script = width + max(0.0, size - script), size
            continue
        script = 1.45 if token in (r"\sum", r"\prod") else 0.0
        known = _plain_width(token, is_script)
        width += _compound_width(token, tokens, is_script) if known is None else known
    return width


def _columns(tokens: Iterator[str]) -> float:
    """Of a matrix or of cases, up to its end: the widest cell of each column, and a gap for each."""
    rows: list[list[list[str]]] = [[[]]]
    depth = 0
    for token in tokens:
        depth += token.startswith(r"\begin") - token.startswith(r"\end")
        if depth < 0:
            break
        if depth == 0 and token.startswith("\\\\"):
            rows.append([[]])
        elif depth == 0 and token == "&":
            rows[-1].append([])
        else:
            rows[-1][-1].append(token)
    return sum(1 + max(_run(iter(cell), False) for cell in column) for column in zip_longest(*rows, fillvalue=()))


def _compound_width(token: str, tokens: Iterator[str], is_script: bool) -> float:
    if token == "{":
        return _run(tokens, is_script)
    if token.startswith(r"\begin"):
        return _columns(tokens) + (0.7 if "cases" in token else 1.0)
    if token == r"\text":
        next(tokens)
        return 0.46 * sum(1 for _ in iter(tokens.__next__, "}"))
    return max(_group(tokens, is_script), _group(tokens, is_script)) + (0.3 if token == r"\frac" else 1.5)


@lru_cache(maxsize=1024)
def _plain_width(token: str, is_script: bool) -> float | None:
    """None for a token that takes arguments."""
    if token in ("{", r"\frac", r"\binom", r"\text") or token.startswith(r"\begin"):
        return None
    if token in _SPACED:
        return 0.8 if is_script else _SPACED[token]
    if token.startswith((r"\left", r"\right", r"\Big", r"\big")):
        return _SIZED_BRACKET
    if token in _WIDTHS:
        return _WIDTHS[token]
    if token[0] == "\\":
        return 0.62 if token[1:] in GREEK or len(token) == 2 else 0.48 * len(token)
    return 0.8 if token.isupper() else 0.53
