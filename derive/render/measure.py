"""How wide our own LaTeX will be when it is set, and where a long formula can be broken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate

from derive.notation.vocabulary import GREEK

_TOKEN = re.compile(r"\\(?:left|right|[Bb]igg?[lr]|begin|end)(?:\\[a-z]+ ?|\\.|\{\w+\}|.)|\\[A-Za-z]+|\\.|.", re.DOTALL)
# In ems, from Computer Modern.
_RELATIONS = {"=", "<", ">", r"\le", r"\ge", r"\ne", r"\sim", r"\approx", r"\in", r"\to", r"\Rightarrow", r"\propto"}
_SPACED = {"+": 1.22, "-": 1.22, r"\times": 1.22, r"\cdot": 0.72, r"\mid": 0.84} | dict.fromkeys(_RELATIONS, 1.34)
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


def width_of(latex: str) -> float:
    return _run(iter(_TOKEN.findall(latex)), False)


def _group(tokens: Iterator[str], is_script: bool) -> float:
    first = next(tokens)
    return _run(tokens, is_script) if first == "{" else 0.55


def _run(tokens: Iterator[str], is_script: bool) -> float:
    """The width up to the closing brace, or of the widest row."""
    widest = width = script = 0.0
    for token in tokens:
        if token == "}" or token.startswith(r"\end"):
            break
        if token in ("^", "_"):
            size = _SCRIPT * _group(tokens, True) + 0.05
            width, script = width + max(0.0, size - script), size
            continue
        script = 1.45 if token in (r"\sum", r"\prod") else 0.0
        if token == "\\\\":
            widest, width = max(widest, width), 0.0
        else:
            width += _token(token, tokens, is_script)
    return max(widest, width)


def _token(token: str, tokens: Iterator[str], is_script: bool) -> float:
    if token == "{":
        return _run(tokens, is_script)
    if token.startswith(r"\begin"):
        return _run(tokens, is_script) + 2.5
    if token in (r"\frac", r"\binom"):
        return max(_group(tokens, is_script), _group(tokens, is_script)) + (0.3 if token == r"\frac" else 1.5)
    if token == r"\text":
        next(tokens)
        return 0.46 * sum(1 for _ in iter(tokens.__next__, "}"))
    if token in _SPACED:
        return 0.8 if is_script else _SPACED[token]
    if token.startswith((r"\left", r"\right", r"\Big", r"\big")):
        return _SIZED_BRACKET
    if token in _WIDTHS:
        return _WIDTHS[token]
    if token[0] == "\\":
        return 0.62 if token[1:] in GREEK or len(token) == 2 else 0.48 * len(token)
    return 0.8 if token.isupper() else 0.53


def cut(latex: str, room: float) -> list[str]:
    """Pieces that each begin with a sign, cut inside brackets only where a piece would not fit otherwise."""
    tokens = _TOKEN.findall(latex)
    for signs in (("+", "-"), (r"\cdot",)):
        if len(pieces := _split(tokens, signs)) > 1:
            return [part for piece in pieces for part in ([piece] if width_of(piece) <= room else cut(piece, room))]
    opened = _with_fixed_brackets(tokens)
    opened = _with_numerator_beside(tokens) if opened == latex else opened
    return [latex] if opened == latex else cut(opened, room)


def _step(token: str) -> int:
    opens = token in ("{", "(", "[") or token.startswith((r"\left", r"\begin", r"\Bigl"))
    return 1 if opens else -(token in ("}", ")", "]") or token.startswith((r"\right", r"\end", r"\Bigr")))


def _split(tokens: list[str], signs: tuple[str, ...]) -> list[str]:
    pieces, depth = [""], 0
    for index, token in enumerate(tokens):
        if depth == 0 and token in signs and index > 1 and tokens[index - 1] == " " and pieces[-1].strip():
            pieces.append("")
        depth += _step(token)
        pieces[-1] += token
    return pieces


def _with_fixed_brackets(tokens: list[str]) -> str:
    r"""The widest outermost pair as \biggl and \biggr, which unlike \left and \right may be on different lines."""
    pairs, depth, start = [], 0, 0
    for index, token in enumerate(tokens):
        start = index if depth == 0 else start
        depth += _step(token)
        if depth == 0 and index > start and tokens[start][-1] in "([" and tokens[index + 1 : index + 2] != ["_"]:
            pairs.append((start, index))
    if not pairs:
        return "".join(tokens)
    first, last = max(pairs, key=lambda pair: pair[1] - pair[0])
    size = "bigg" if len(tokens[first]) > 1 else "big"
    fixed = {first: rf"\{size}l{tokens[first][-1]}", last: rf"\{size}r{tokens[last][-1]}"}
    return "".join(fixed.get(index, token) for index, token in enumerate(tokens))


def _with_numerator_beside(tokens: list[str]) -> str:
    """A fraction cannot be broken, but 1/b · (a) can."""
    if r"\frac" not in tokens:
        return "".join(tokens)
    start = tokens.index(r"\frac") + 1
    depths = list(accumulate(map(_step, tokens[start:])))
    middle = start + depths.index(0)
    end = start + depths.index(0, middle - start + 1)
    top = "".join(tokens[start + 1 : middle])
    depth = sum(map(_step, tokens[:start]))
    if top == "1" or depth or top.startswith(r"\partial"):
        return "".join(tokens)
    return "".join([*tokens[:start], "{1}", *tokens[middle + 1 : end + 1], rf"\bigl[{top}\bigr]", *tokens[end + 1 :]])
