"""The two dialects of the printer: LaTeX for amsmath and amssymb, and one line of Unicode."""

from __future__ import annotations

import re
from itertools import pairwise

from sympy import Basic, Expr

from derive.notation.matrix_printer import MatrixPrinter
from derive.notation.printer import Printer
from derive.notation.vocabulary import GREEK

# name → (LaTeX, text)
_MARKS = {
    "minus": ("-", "−"),
    "dot": (r"\cdot", "·"),
    "times": (r"\times", "×"),
    "thin": (r"\,", " "),
    "infinity": (r"\infty", "∞"),
    "undefined": (r"\text{undefined}", "undefined"),
    "otherwise": (r"\text{otherwise}", "otherwise"),
    "and": (r" \text{ and } ", " and "),
    "or": (r" \text{ or } ", " or "),
    "indicator": (r"\mathbf{1}", "1"),
    "against": (r"\,\|\,", "‖"),
    "given": (r"\mid", "|"),
    "E": (r"\mathbb{E}", "E"),
    "integral": (r"\int", "∫"),
    "sum": (r"\sum", "Σ"),
    "product": (r"\prod", "Π"),
    "partial": (r"\partial ", "∂"),
    "nabla": (r"\nabla", "∇"),
    "space": (r"\ ", " "),
    "gap": (" ", ""),
    "d": (r"\mathrm{d}", "d"),
    "odot": (r"\odot", "⊙"),
    "otimes": (r"\otimes", "⊗"),
    "ones": (r"\mathbf{1}", "𝟏"),
    "reals": (r"\mathbb{R}", "ℝ"),
    "by": (r" \times ", "×"),
    "propto": (r"\propto", "∝"),
    "gets": (r"\leftarrow", "←"),
    "in": (r"\in", "∈"),
    "cap": (r"\cap", "∩"),
    "cup": (r"\cup", "∪"),
    "perp": (r"\perp", "⊥"),
    "integers": (r"\mathbb{Z}", "ℤ"),
    "dots": (r"\ldots", "…"),
    "=": ("=", "="),
    "<": ("<", "<"),
    ">": (">", ">"),
    "<=": (r"\le", "≤"),
    ">=": (r"\ge", "≥"),
    "!=": (r"\ne", "≠"),
    "~": (r"\sim", "~"),
    "to": (r"\to", "→"),
    "approx": (r"\approx", "≈"),
    "implies": (r"\Rightarrow", "⇒"),
}
# opening → (LaTeX pair, text pair)
_FENCES = {
    "(": (("(", ")"), "()"),
    "[": (("[", "]"), "[]"),
    "bar": (("[", "]"), "[]"),
    "{": ((r"\{", r"\}"), "{}"),
    "|": (("|", "|"), "||"),
    "norm": ((r"\|", r"\|"), "‖‖"),
    "floor": ((r"\lfloor ", r"\rfloor "), "⌊⌋"),
    "ceil": ((r"\lceil ", r"\rceil "), "⌈⌉"),
}
_LATEX_FUNCTIONS = re.compile(r"log|ln|exp|max|min|det|(arc)?(sin|cos|tan)|sinh|cosh|tanh|sec|csc|cot")
_TALL = re.compile(r"\\(frac|int|sum|prod|binom|left|begin|Big)")
_BARE_LOG = re.compile("(log[₀-₉]*|ln) ")
_INDEX_ABOVE = re.compile(r"\^\{\([^(){}]*\)\}$")
_LONGEST_EXPONENT = 34


class Latex(MatrixPrinter):
    def mark(self, name: str) -> str:
        return "E" if name == "E" and "E" in self.notation else _MARKS[name][0]

    def letter(self, stem: str, index: str = "", accent: str = "") -> str:
        shown = _latex_word(stem)
        shown = rf"\{accent}{{{shown}}}" if accent else shown
        return f"{shown}_{{{_latex_word(index)}}}" if index else shown

    def fence(self, inner: str, opening: str = "(") -> str:
        left, right = _FENCES[opening][0]
        if _TALL.search(inner):
            return rf"\left{left}{inner}\right{right}"
        return rf"\Bigl{left}{inner}\Bigr{right}" if opening == "bar" else f"{left}{inner}{right}"

    def call(self, name: str, *arguments: Basic) -> str:
        return super().call(name, *arguments).replace(rf"{name}\left(", rf"{name}\!\left(", 1)

    def juxtapose(self, factors: list[str]) -> str:
        joined = factors[0]
        for factor in factors[1:]:
            touching = factor[0].isdigit() or (factor.startswith(r"\frac") and joined[-1].isdigit())
            spaced = re.match(r"\\(Gamma|psi|Phi|mathbb)|B[(\\]", factor) or joined.endswith("!")
            joined += r" \cdot " if touching and not joined.endswith(r"\cdot") else r"\," if spaced else " "
            joined += factor
        return joined

    def fraction_is_clear(self) -> bool:
        return not self.in_script

    def fraction(self, above: list[str], below: list[str]) -> str:
        top, bottom = self.juxtapose(above), self.juxtapose(below)
        if self.in_script:
            return f"{top}/{bottom if len(below) == 1 else self.fence(bottom)}"
        return rf"\frac{{{top}}}{{{bottom}}}"

    def raised(self, base: str, exponent: Expr) -> str:
        if base == "e" and not self.in_script and _is_long(exponent, self):
            return self.call(r"\exp", exponent)
        return f"{self._free_above(base)}^{{{self.script(exponent)}}}"

    def numbered(self, datum: str, index: str) -> str:
        return f"{datum}^{{({index})}}"

    def _free_above(self, base: str) -> str:
        """TeX takes no second superscript."""
        return self.fence(base) if _INDEX_ABOVE.search(base) else base

    def root(self, radicand: Expr) -> str:
        return rf"\sqrt{{{self(radicand)}}}"

    def function_name(self, name: str) -> str:
        return f"\\{name}" if _LATEX_FUNCTIONS.fullmatch(name) else rf"\operatorname{{{name}}}"

    def limits(self, sign: str, below: str, above: str = "") -> str:
        return f"{sign}_{{{below}}}" + (f"^{{{above}}}" if above else "")

    def starred(self, name: str) -> str:
        return f"{self._free_above(name)}^{{*}}"

    def turned(self, base: str) -> str:
        return self._free_above(base) + ("^{T}" if "^T" in self.notation else r"^{\top}")

    def plain_words(self, words: str) -> str:
        return rf"\text{{ {words}}}"

    def over_data(self, sign: str, size: Expr) -> str:
        return self.limits(sign, "i=1", self(size))

    def matrix(self, rows: list[list[str]]) -> str:
        body = r" \\[1ex] ".join(" & ".join(row) for row in rows)
        return rf"\begin{{pmatrix}} {body} \end{{pmatrix}}"

    def choose(self, top: str, bottom: str) -> str:
        return rf"\binom{{{top}}}{{{bottom}}}"

    def cases(self, rows: list[tuple[str, str]]) -> str:
        body = r" \\ ".join(f"{value} & {condition}" for value, condition in rows)
        return rf"\begin{{cases}} {body} \end{{cases}}"


def _latex_word(word: str) -> str:
    if word in GREEK:
        return f"\\{word}"
    return word if len(word) <= 2 or word.isdigit() else rf"\mathrm{{{word}}}"


def _is_long(exponent: Expr, printer: Printer) -> bool:
    shown = "" if exponent.is_Atom else Text(printer.variables)(exponent)
    return len(shown) > _LONGEST_EXPONENT or (len(shown) > 12 and "/" in shown)


_SUPERSCRIPTS = str.maketrans("0123456789−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_SUBSCRIPTS = str.maketrans("0123456789inmjkl", "₀₁₂₃₄₅₆₇₈₉ᵢₙₘⱼₖₗ")
_RAISED_SIZES = dict(zip("dkmnpDKMN", "ᵈᵏᵐⁿᵖᴰᴷᴹᴺ", strict=True))
_RAISED_INDICES = _SUPERSCRIPTS | str.maketrans({**_RAISED_SIZES, "i": "ⁱ", "j": "ʲ", "l": "ˡ"})
_ACCENTS = {"": "", "hat": "\u0302", "bar": "\u0304", "tilde": "\u0303"}
_SHORT = re.compile(r"[^\W\d_][₀-₉ᵢⱼₖₗₘ]*[⁻⁰¹²³⁴-⁹]*ᵀ?")


class Text(MatrixPrinter):
    def mark(self, name: str) -> str:
        return _MARKS[name][1]

    def letter(self, stem: str, index: str = "", accent: str = "") -> str:
        shown = GREEK.get(stem, stem) + _ACCENTS[accent]
        return (
            shown + index.translate(_SUBSCRIPTS)
            if index.isdigit() or index in ("", "i", "n", "m")
            else f"{shown}_{GREEK.get(index, index)}"
        )

    def fence(self, inner: str, opening: str = "(") -> str:
        pair = _FENCES[opening][1]
        return f"{pair[0]}{inner}{pair[1]}"

    def juxtapose(self, factors: list[str]) -> str:
        joined = factors[0]
        for before, factor in pairwise(factors):
            simple = before.isdigit() or _SHORT.fullmatch(before) or (before[0] == "(" and before[-1] in ")ᵀ")
            if factor[0] in "0123456789" and before != "·":
                joined += " · "
            elif not (simple and (_SHORT.fullmatch(factor) or factor[0] in "(√")) or "·" in (before, factor):
                joined += " "
            joined += factor
        return joined

    def fraction_is_clear(self) -> bool:
        return False

    def fraction(self, above: list[str], below: list[str]) -> str:
        bottom = self.juxtapose(below)
        bare = len(below) == 1 and not _BARE_LOG.match(bottom)
        top = self.juxtapose(above)
        return f"{f'({top})' if _BARE_LOG.match(above[-1]) else top}/{bottom if bare else self.fence(bottom)}"

    def raised(self, base: str, exponent: Expr) -> str:
        shown, base = self.script(exponent), self._free_above(base)
        if base == "ℝ" and all(part in _RAISED_SIZES or part.isdigit() for part in shown.split("×")):
            return base + "ˣ".join(_RAISED_SIZES.get(part, part.translate(_SUPERSCRIPTS)) for part in shown.split("×"))
        if re.fullmatch("−?[0-9]+", shown):
            return base + shown.translate(_SUPERSCRIPTS)
        return f"{base}^{_script(shown)}"

    def root(self, radicand: Expr) -> str:
        return "√" + (self(radicand) if radicand.is_Atom and self.is_atom(radicand) else self.fence(self(radicand)))

    def function_name(self, name: str) -> str:
        return name

    def limits(self, sign: str, below: str, above: str = "") -> str:
        lower = below.translate(_SUBSCRIPTS) if re.fullmatch("[0-9]+|[ijklmn]+", below) else f"_{_script(below)}"
        if re.fullmatch("[ijklm]=1", below) and above in _RAISED_SIZES:
            return sign + below.translate(_SUBSCRIPTS).replace("=", "₌") + _RAISED_SIZES[above]
        upper = above.translate(_SUPERSCRIPTS) if above.isdigit() or not above else f"^{_script(above)}"
        return sign + lower + upper

    def starred(self, name: str) -> str:
        return f"{name}*"

    def turned(self, base: str) -> str:
        return self._free_above(base) + "ᵀ"

    def numbered(self, datum: str, index: str) -> str:
        return f"{datum}⁽{index.translate(_RAISED_INDICES)}⁾"

    def _free_above(self, base: str) -> str:
        return self.fence(base) if base.endswith("⁾") else base

    def plain_words(self, words: str) -> str:
        return words

    def over_data(self, sign: str, size: Expr) -> str:
        return sign

    def matrix(self, rows: list[list[str]]) -> str:
        if len(rows[0]) == 1:
            return f"({', '.join(row[0] for row in rows)})"
        return "[" + ", ".join(f"[{', '.join(row)}]" for row in rows) + "]"

    def choose(self, top: str, bottom: str) -> str:
        return f"C({top}, {bottom})"

    def cases(self, rows: list[tuple[str, str]]) -> str:
        return "{" + ";  ".join(f"{value}{' ' if when == 'otherwise' else ' if '}{when}" for value, when in rows) + "}"


def _script(shown: str) -> str:
    is_closed = len(shown) == 1 or re.fullmatch(r"\(\w+\)", shown)
    return shown if is_closed else f"({re.sub(' ([+−]) ', lambda sign: sign[1], shown)})"


def text(expression: Basic) -> str:
    return Text()(expression)
