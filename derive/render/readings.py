"""A side of a checked row, from the line of text in its report to LaTeX.

That line has every bracket that the reading supplied, so only its look changes here: scripts, roots and fractions.
"""

from __future__ import annotations

import re
import unicodedata
from collections import deque

from derive.notation.printing import Latex
from derive.notation.vocabulary import GREEK

_TOKEN = re.compile(
    r"""(?P<sign>\ \|\ |\ *[-−+·/,;=<>≤≥≠≈∝→←⇒⇔∈⊥⊙∪∩~]\ *|\ +)
    |(?P<raised>[⁰¹²³⁴-⁹⁺⁻ᵈᵏᵐⁿᵖᴰᴷᴹᴺˣ]+|[ᵀ*′])|(?P<lowered>[₀-₉ᵢⱼₖₗₘₙ₌]+)
    |(?P<accented>\w[\u0302-\u0304])|(?P<number>[0-9.]+(?:e[-−+]?[0-9]+)?)|(?P<word>(?!d[a-zA-Z]\b)[A-Za-z]{2,})|.""",
    re.VERBOSE | re.DOTALL,
)
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_ACCENTS = {"\u0302": r"\hat", "\u0303": r"\tilde", "\u0304": r"\bar"}
_SPELLED = {"−": "-", "~": r"\sim ", "%": r"\%", "ᵀ": r"\top", "′": r"\prime", "ı": r"\imath ", "ℒ": r"\mathcal{L}"}
_SIGNS = _SPELLED | {"": r"\;", "|": r"\mid", "·": r"\cdot", "≤": r"\le", "≥": r"\ge", "≈": r"\approx"}
_OPERATORS = {"Σ": r"\sum", "Π": r"\prod"}
_LATEX = Latex()

Tokens = deque[re.Match[str]]


class _NotAReading(Exception):
    pass


def reading_as_latex(text: str) -> str | None:
    """None for a side that the report shows as it was typed, because it was not read."""
    if re.search(r"[\\#$&]|[_^]\{", text):
        return None
    try:
        return _joined(_parts(deque(_TOKEN.finditer(text)), ""))
    except (_NotAReading, IndexError, RecursionError):
        return None


def _parts(tokens: Tokens, closing: str) -> list[str]:
    """Operands with a sign between each two, up to the closing bracket. An operand may be empty."""
    parts, script = [""], ""
    while (tokens or closing) and (token := tokens.popleft())[0] != closing:
        mark = {"raised": "^", "lowered": "_"}.get(token.lastgroup or "", token[0])
        if token.lastgroup == "sign":
            parts += [token[0].strip(), ""]
        elif mark in ("^", "_"):
            # TeX refuses a second script of one kind.
            parts[-1] += "{}" * (mark in script) + f"{mark}{{{_script(token, tokens)}}}"
        else:
            parts[-1] += _atom(token, tokens)
        script = script + mark if mark in ("^", "_") else ""
    return parts


def _script(token: re.Match[str], tokens: Tokens) -> str:
    if token.lastgroup:
        return _SPELLED.get(token[0]) or unicodedata.normalize("NFKC", token[0]).replace("−", "-")
    first = tokens.popleft()
    if first[0] != "(":
        return first[0] if first.lastgroup == "word" and len(first[0]) == 2 else _atom(first, tokens)
    inner = _joined(_parts(tokens, ")"), is_script=True)
    # One letter needs no brackets, so these are the writer's own, as in x^(i).
    return f"({inner})" if len(inner) == 1 else inner


def _atom(token: re.Match[str], tokens: Tokens) -> str:
    text = token[0]
    if text == "√":
        first = tokens.popleft()
        return rf"\sqrt{{{_joined(_parts(tokens, ')')) if first[0] == '(' else _atom(first, tokens)}}}"
    if text in _BRACKETS:
        parts = _parts(tokens, _BRACKETS[text])
        is_called = token.start() > 0 and token.string[token.start() - 1] not in " ·−([/"
        if text == "[" and ";" in parts and not is_called:
            cells = [{";": r"\\", ",": "&"}.get(part, part) for part in parts]
            return rf"\begin{{bmatrix}}{_joined(cells)}\end{{bmatrix}}"
        return _LATEX.fence(_joined(parts), text)
    if text in ")]}^_":
        raise _NotAReading
    if token.lastgroup == "accented":
        return f"{_ACCENTS[text[1]]}{{{_SPELLED.get(text[0], text[0])}}}"
    if token.lastgroup == "word":
        return GREEK.get(text) or rf"\mathrm{{{text}}}"
    return rf"\text{{{text}}}" if token.lastgroup == "number" and "e" in text else _SPELLED.get(text, text)


def _is_whole(operand: str) -> bool:
    """Bars are not paired up, so an operand may be only the start or the end of |a + b|."""
    return bool(operand) and operand.count("|") % 2 == operand.count("‖") % 2 == 0


def _joined(parts: list[str], is_script: bool = False) -> str:
    operands = parts[:1]
    signs: list[str] = []
    for sign, operand in zip(parts[1::2], parts[2::2], strict=True):
        if sign == "/" and not is_script and _is_whole(operands[-1]) and _is_whole(operand) and signs[-1:] != ["/"]:
            top = [operands.pop()]
            while signs[-1:] == ["·"] and _is_whole(operands[-1]) and not re.search(r"\\frac|∂", operands[-1] + top[0]):
                top[:0] = operands.pop(), signs.pop()
            operands.append(rf"\frac{{{_joined(top) if top[1:] else _bare(top[0])}}}{{{_bare(operand)}}}")
        else:
            operands.append(operand)
            signs.append(sign)
    written = []
    for operand, sign, after in zip(operands, signs, operands[1:], strict=False):
        if not sign and operand[:1] in _OPERATORS and operand[1:2] == "_":
            written.append(f"{_OPERATORS[operand[0]]}{operand[1:]} ")
        else:
            is_plain = sign == "·" and not _needs_a_dot(operand, after)
            written.append(operand + (r"\," if is_plain else f" {_SIGNS.get(sign, sign)} "))
    return "".join(written) + operands[-1]


def _needs_a_dot(before: str, after: str) -> bool:
    """Without one, 2·3 would be a number and p·(1 − p) a call."""
    is_closed = before.startswith(("(", r"\left", r"\frac")) or before.isdigit()
    return bool(re.match(r"[0-9]|\\frac", after)) or (after.startswith(("(", r"\left(")) and not is_closed)


def _bare(operand: str) -> str:
    """Without the one pair of brackets around it, which a fraction's bar replaces."""
    inner = re.fullmatch(r"(?:\\left)?\((.*?)(?:\\right)?\)", operand)
    depth = 0
    for character in inner[1] if inner else "":
        if (depth := depth + (character == "(") - (character == ")")) < 0:
            return operand
    return inner[1] if inner else operand
