"""Where a formula that is too wide can be broken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from derive.render.measure import RELATIONS, TOKEN, width_of

# Where a line may start, best first. A comma ends the line before.
_BREAKS = (RELATIONS - {r"\in"}, {","}, {"+", "-"}, {r"\cdot", r"\odot"})
_ENDS_FACTOR = re.compile(r"(\)|\]|\\\}|\\binom\{.*\})(\^\{[^{}]*\})?( |\\,)$")
_STARTS_FACTOR = re.compile(r"[(Be]|\\(left\(|frac|binom|sqrt|exp|log|ln|max|min|Gamma|psi|mathbb|nabla|sum|prod|int)")
_OPENS = re.compile(r"[{(\[]|\\(\{|lfloor|lceil|left(?![a-z])|begin|Bigl)")
_CLOSES = re.compile(r"[})\]]|\\(\}|rfloor|rceil|right(?![a-z])|end|Bigr)")
_BARS = ("|", r"\|")
# What a line costs, and what each bracket that it starts inside adds.
_LINE_COST, _BRACKET_COST = 10, 8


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
    tokens = TOKEN.findall(whole.latex)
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
