"""How wide our own LaTeX will be when it is set, and where a long formula can be broken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from derive.notation.vocabulary import GREEK

_TOKEN = re.compile(
    r"\\(?:left|right|[Bb]igg?[lr]|begin|end)(?![a-z])(?:\\[a-z]+ ?|\\.|\{\w+\}|.)|\\[A-Za-z]+|\\\\\[\w+\]|\\.|.",
    re.DOTALL,
)
# In ems, from Computer Modern.
_RELATIONS = {"=", "<", ">", r"\le", r"\ge", r"\ne", r"\sim", r"\approx", r"\in", r"\to", r"\leftarrow", r"\propto"}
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
# Where a line may start, best first. A comma ends the line before.
_BREAKS = (_RELATIONS - {r"\in"}, {","}, {"+", "-"}, {r"\cdot", r"\odot"})
_ENDS_FACTOR = re.compile(r"(\)|\]|\\\}|\\binom\{.*\})(\^\{[^{}]*\})?( |\\,)$")
_STARTS_FACTOR = re.compile(r"[(Be]|\\(left\(|frac|binom|sqrt|exp|log|ln|max|min|Gamma|psi|mathbb|nabla|sum|prod|int)")
_OPENS = re.compile(r"[{(\[]|\\(\{|lfloor|lceil|left(?![a-z])|begin|Bigl)")
_CLOSES = re.compile(r"[})\]]|\\(\}|rfloor|rceil|right(?![a-z])|end|Bigr)")
_BARS = ("|", r"\|")
# What a line costs, and what each bracket that it starts inside adds.
_LINE_COST, _BRACKET_COST = 10, 8


@lru_cache(maxsize=256)  # a row is measured for its chain, for its subject and for its breaks
def width_of(latex: str) -> float:
    return _run(iter(_TOKEN.findall(latex)), False)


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


class _Piece(NamedTuple):
    latex: str
    # How bad it is to start a line here, and the sign that such a line needs.
    cost: float = 0
    lead: str = ""


def cut(latex: str, room: float) -> list[str]:
    """Pieces between which a line may break, cut inside brackets only where a piece would not fit otherwise."""
    return [piece.latex for piece in _pieces(_Piece(latex), room, 0)]


def lines_of(latex: str, room: float) -> list[str]:
    """The formula on few and even lines, broken as far outside its brackets as can be. Later lines are indented."""
    if width_of(latex) <= room:
        return [latex]
    pieces = _pieces(_Piece(latex), room - 1, 0)
    widths = [width_of(piece.latex) for piece in pieces]
    # The cheapest way to set the pieces before each place.
    best: list[tuple[float, list[str]]] = [(0, [])]
    for end in range(1, len(pieces) + 1):
        ways: list[tuple[float, int]] = []
        width = 0.0
        for start in reversed(range(end)):
            width += widths[start]
            slack = room - bool(start) - width_of(pieces[start].lead) - width
            if slack < 0 and ways:
                break
            ways.append((best[start][0] + _LINE_COST + pieces[start].cost + 3 * (slack / room) ** 2, start))
        cost, start = min(ways)
        line = pieces[start].lead + "".join(piece.latex for piece in pieces[start:end])
        best.append((cost, [*best[start][1], line.strip()]))
    return best[-1][1]


def _pieces(whole: _Piece, room: float, cost: float) -> list[_Piece]:
    tokens = _TOKEN.findall(whole.latex)
    depths = _depths(tokens)
    outside = [at for at in range(2, len(tokens)) if depths[at] == 0 and tokens[at - 1] in (" ", r"\,")]
    kinds = [[at for at in outside if (tokens[at - 2] if "," in signs else tokens[at]) in signs] for signs in _BREAKS]
    kinds.append(
        [at for at in outside if _STARTS_FACTOR.fullmatch(tokens[at]) and _ENDS_FACTOR.search("".join(tokens[:at]))]
    )
    for rank, starts in enumerate(kinds):
        if starts:
            texts = ["".join(tokens[a:b]) for a, b in zip([0, *starts], [*starts, len(tokens)], strict=True)]
            lead = r"\cdot " * (rank == len(_BREAKS))
            parts = [whole._replace(latex=texts[0]), *(_Piece(text, cost + rank, lead) for text in texts[1:])]
            return [
                piece
                for part in parts
                for piece in ([part] if width_of(part.latex) <= room else _pieces(part, room, cost + 1))
            ]
    _, opened = max(_openings(tokens, depths, room), default=(0, ""))
    pieces = _pieces(whole._replace(latex=opened), room, cost + _BRACKET_COST) if opened else []
    return pieces if pieces[1:] else [whole]


def _depths(tokens: list[str]) -> list[int]:
    """How many groups and brackets are open before each token, and after the last."""
    opened: list[str] = []
    depths = [0]
    for token in tokens:
        if token in _BARS and opened[-1:] == [token]:
            opened.pop()
        elif token in _BARS or _OPENS.match(token):
            opened.append(token)
        elif _CLOSES.match(token):
            # A lone bar, as in KL(p ‖ q), ends with the bracket around it.
            while opened and opened.pop() in _BARS:
                pass
        depths.append(len(opened))
    return depths


def _openings(tokens: list[str], depths: list[int], room: float) -> Iterator[tuple[float, str]]:
    """Each way to write an outermost bracket or fraction so that it can be broken, with how wide that part is."""
    for start, token in enumerate(tokens):
        if depths[start] or 0 not in depths[start + 2 :]:
            continue
        end = depths.index(0, start + 2)
        before = "".join(tokens[:start])
        if token == r"\frac":
            middle, end = end, depths.index(0, end + 1)
            part = _unstacked("".join(tokens[start + 2 : middle - 1]), "".join(tokens[middle + 1 : end - 1]), room)
            is_operand = re.search(r"\\(log|ln)(_\{[^{}]*\})? $", before)
            part = rf"\biggl({part}\biggr)" if part and is_operand else part
        elif depths[start + 1] and token[-1] in "([" and tokens[end : end + 1] != ["_"]:
            # Unlike \left and \right, these may be on different lines, and need no space taken out before them.
            size, before = "bigg" if len(token) > 1 else "big", before.removesuffix(r"\!")
            part = rf"\{size}l{token[-1]}{''.join(tokens[start + 1 : end - 1])}\{size}r{tokens[end - 1][-1]}"
        else:
            continue
        if part:
            yield width_of("".join(tokens[start:end])), before + part + "".join(tokens[end:])


def _unstacked(top: str, bottom: str, room: float) -> str:
    """a/b as 1/b · [a], or as [a] · [b]⁻¹ if b is too wide itself. Empty for a derivative, or if nothing is gained."""
    if top.startswith(r"\partial"):
        return ""
    if width_of(bottom) > room:
        return rf"\bigl[{top}\bigr] \cdot " * (top != "1") + rf"\bigl[{bottom}\bigr]^{{-1}}"
    return rf"\frac{{1}}{{{bottom}}}\bigl[{top}\bigr]" * (width_of(top) > room / 2)
