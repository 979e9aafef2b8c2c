"""Text to tokens. Splits runs of letters into names, and tells the three uses of a bar apart."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from lark import Token

from derive.core.errors import InputError, Place
from derive.core.limits import FORMULA_LENGTH, NESTING
from derive.distributions.catalogue import FAMILIES, find_family
from derive.notation.vocabulary import FONTS, FUNCTIONS, GREEK, IGNORED, KEYWORDS, OPERATORS, SIGNS, SYNONYMS

_TWO_WORD_FAMILIES = "|".join(
    r"(?:'?s)?[-_ ]".join(words)
    for family in FAMILIES
    for name in (family.name, *family.aliases)
    if len(words := re.findall("[A-Z][a-z]*", name)) == 2 and name != name.upper()
)
_PATTERN = re.compile(
    rf"""(?P<space>\s+|(?<=\\\\)\[[\d.]+(?:e[mx]|pt)\]|\\\s|[\ufeff\u200b]|\.\s*$(?<!\.\.))
    |(?P<kind>(?P<in_text>\\text\{{\s*)?
        (?:positive[-\ ]?(?:semi-?)?definite|one-?hot|p[md]fs?(?![\w(])|i\.i\.d\.?)(?(in_text)\s*\}}))
    |(?P<mark>\^(?:\{{\s*(?:\*|\\star|\\ast|(?:\\prime\s*)+)\s*\}}|\*|\\star|\\ast|\\prime)|[ᵀ\u0302\u0304])
    |(?P<lognormal>(?:(?<=~\ )|(?<=\\sim\ ))\\ln\s*\\mathcal\{{N\}}|\\mathcal\{{\\ln\s*N\}})
    |(?P<font>\\(?:{"|".join(FONTS)})\s*\{{(?P<styled>[^{{}}]*)\}})
    |(?P<big>\\c[ua]p(?=\s*[_^]))
    |(?P<chi>(?:\\?chi\^(?:2|\{{2\}})|χ²|χ\^2)(?=\s*[(_]))
    |(?P<family>(?i:{_TWO_WORD_FAMILIES})(?=\s*(?:[(\[]|$)))
    |(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE]-?[0-9]+(?![.0-9]))?)
    |(?P<plus>[_^](?:\+(?![\w({{\\])|-(?=\s*[)}}])|\{{[+-]\}}))
    |(?P<raised>[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)
    |(?P<lowered>[₀-₉]+)
    |(?P<word>log1p|[A-Za-z]+[0-9]*)(?:(?<=lambda)_(?![\w{{\\]))?
    |(?P<sign>\\(?:begin|end)\{{\w+\}}|\\[A-Za-z]+|\\.|\.\.\.?|\*\*|[<>=!:]=|->|.)""",
    re.VERBOSE | re.DOTALL,
)
_NAMES = frozenset(GREEK) | FUNCTIONS | SYNONYMS.keys() | OPERATORS
_LONGEST_PRODUCT = 3
_LOOKS_LIKE_A_WORD = re.compile("[a-z][aeiou][a-z]|is|odd|mod")
# Short names such as tr count only as a whole word.
_INSIDE_WORDS = [name for name in _NAMES if name.isascii() and SYNONYMS.get(name, name) not in OPERATORS]
_PARTS = re.compile("|".join([*sorted(_INSIDE_WORDS, key=len, reverse=True), "."]))
_KINDS = {"event": "events", **{word: word for word in ("disjoint", "uncorrelated", "constant")}}
_MARKS = {"ᵀ": "top", "\u0302": "hat", "\u0304": "bar"}
_UNDEFINED_MACROS = {rf"\{name}": name for name in "RZNEPV"} | {r"\dd": "d", r"\diff": "d", r"\T": "top"}
_ENDS_OPERAND = ("NUMBER", "NAME", "CLOSE", "POSTFIX")


def _token(kind: str, value: str, start: int, end: int) -> Token:
    return Token(kind, value, start_pos=start, end_pos=end)


def place_of(text: str, token: Token) -> Place:
    return Place(text, token.start_pos or 0, token.end_pos or 0)


def tokenize(text: str, is_working: bool = False) -> list[Token]:
    """A question must be clear. In working, a doubtful word is a product."""
    if len(text) > FORMULA_LENGTH:
        raise InputError(f"the formula is longer than {FORMULA_LENGTH:,} characters")
    tokens = _without_idle_separators(_split_fraction_digits(list(_scan(text, 0, len(text), is_working))))
    _pair_brackets(text, tokens)
    return tokens


def _scan(text: str, start: int, stop: int, is_working: bool) -> Iterator[Token]:
    for match in _PATTERN.finditer(text, start, stop):
        kind, found, (start, end) = match.lastgroup, match.group(), match.span()
        if kind == "font":
            styled = match["styled"].strip()
            is_product = found.startswith((r"\mathbf", r"\boldsymbol", r"\bm")) and len(styled) > 1
            if styled == "1" or (styled.isascii() and styled.isalpha() and styled not in SIGNS and not is_product):
                yield _token("NAME", "indicator" if styled == "1" else SYNONYMS.get(styled, styled), start, end)
            else:
                yield from _scan(text, *match.span("styled"), is_working)
        elif kind in ("lognormal", "big"):
            yield _token("NAME", "LogNormal" if kind == "lognormal" else f"big{found[1:]}", start, end)
        elif kind == "kind":
            word = next(word for word in ("definite", "hot", "f", "d") if word in found.removeprefix(r"\text"))
            yield _token("KIND", {"hot": "one-hot", "f": "pmf", "d": "iid"}.get(word, word), start, end)
        elif kind == "mark":
            for _ in range(max(1, found.count("prime"))):
                yield _token("POSTFIX", _MARKS.get(found) or ("'" if "prime" in found else "star"), start, end)
        elif kind in ("chi", "family"):
            yield _token("NAME", "Chi2" if kind == "chi" else re.sub(r"'s|[-_ ]", "", found), start, end)
        elif kind == "plus":  # as in R^+
            yield from (_token("UNDER", "_", start, end), _token("NAME", "+" if "+" in found else "-", start, end))
        elif kind == "number":
            yield _token("NUMBER", found, start, end)
        elif kind in ("raised", "lowered"):
            plain = unicodedata.normalize("NFKC", found)
            parts = [SIGNS[sign] for sign in plain if not sign.isdigit()] + [("NUMBER", plain.lstrip("+−"))]
            for part in [("CARET", "^") if kind == "raised" else ("UNDER", "_"), ("OPEN", "{"), *parts, ("CLOSE", "{")]:
                yield _token(*part, start, end)
        elif kind == "word":
            yield from _words(text, match["word"], start, is_working)
        elif kind == "sign" and found not in IGNORED:
            yield _sign(text, found, start, end)


def _sign(text: str, found: str, start: int, end: int) -> Token:
    name = found.removeprefix("\\") if found[1:].isalpha() else found
    if found in SIGNS or name in SIGNS:
        return _token(*(SIGNS.get(found) or SIGNS[name]), start, end)
    if name in _NAMES or found in _UNDEFINED_MACROS:
        return _token("NAME", _UNDEFINED_MACROS.get(found) or SYNONYMS.get(name, name), start, end)
    what = "command" if found[1:].isalpha() else "sign"
    raise InputError(f"the {what} {found!r} is not part of the notation".replace("\\\\", "\\"), Place(text, start, end))


def _words(text: str, word: str, start: int, is_working: bool) -> Iterator[Token]:
    end = start + len(word)
    is_called = text[end : end + 1] == "("
    if is_working and word.removesuffix("s") in _KINDS and not text[:start].rstrip().endswith(("+", "-")):
        yield _token("KIND", _KINDS[word.removesuffix("s")], start, end)
        return
    if word in SIGNS:
        yield _token(*SIGNS[word], start, end)
        return
    letters = word.rstrip("0123456789")
    parts = _PARTS.findall(letters)
    single = sum(len(part) == 1 for part in parts)
    is_product = len(letters) <= _LONGEST_PRODUCT - is_called or (single <= 1 and len(parts) <= _LONGEST_PRODUCT)
    if is_working and word not in ("const", "MultivariateNormal", "MVN"):
        is_product |= not re.fullmatch("[A-Z]?[a-z]*[aeiou][a-z]*", letters) and not (is_called and word.isupper())
        is_product &= not (is_called and word in ("MSE", "SSE", "RSS", "NLL", "MAE"))
    is_label = text[:start].endswith("_") or (text[end : end + 1] == ":" and text[:start].rstrip().endswith(("{", ",")))
    if word in _NAMES or word in KEYWORDS or (is_called and find_family(word)) or not is_product or is_label:
        parts = [word]
    elif not is_working and _LOOKS_LIKE_A_WORD.fullmatch(word) and text[end : end + 1] != "^":
        product = " ".join(word)
        advice = rf"write {product} for a product, or \mathrm{{{word}}} for one name"
        raise InputError(f"'{word}' is not a known word; {advice}", Place(text, start, end))
    else:
        parts[-1] += word[len(letters) :]
    for part in parts:
        yield _token("NAME", SYNONYMS.get(part, part), start, start + len(part))
        start += len(part)


def _split_fraction_digits(tokens: list[Token]) -> list[Token]:
    r"""TeX gives \frac12 one digit for each argument."""
    result: list[Token] = []
    for token in tokens:
        while token.type == "NUMBER" and len(token) > 1 and token[:2].isdigit() and _awaits_argument(result):
            start = token.start_pos or 0
            result.append(_token("NUMBER", token[0], start, start + 1))
            token = _token("NUMBER", token[1:], start + 1, token.end_pos or 0)
        result.append(token)
    return result


def _awaits_argument(before: list[Token]) -> bool:
    kinds = [token.type for token in before[-2:]]
    return kinds[-1:] == ["FRACTION"] or kinds == ["FRACTION", "NUMBER"]


def _without_idle_separators(tokens: list[Token]) -> list[Token]:
    r"""Drop the punctuation around "if" and "otherwise", as in `2x, & \text{if } x < 1, \\`."""
    kept: list[Token] = []
    for token in tokens:
        ends_row = token.value in ("\\\\", "cases") and token.type != "OPEN"
        if token.type in ("FOR", "OTHERWISE") or ends_row or (token.type == "CLOSE" and token.value == "matrix"):
            while kept and kept[-1].type in ("COMMA", "FOR"):
                kept.pop()
        if not (token.type == "AND" and kept and kept[-1].type == "COMMA"):
            kept.append(token)
    return kept


def _pair_brackets(text: str, tokens: list[Token]) -> None:
    """Check the nesting, and settle what each bar, and each & in a matrix, stands for."""
    opened: list[Token] = []
    _join_double_bars(tokens)
    for index, token in enumerate(tokens):
        inside = opened[-1].value if opened else ""
        if token.value == "&" and inside in ("matrix", "determinant"):
            token.type = "COMMA"
        if token.type == "BAR" or (token.type == "CLOSE" and token.value == "|" != inside):
            if inside == "(" and not _later_bars(tokens, index):
                _name_lone_sign(tokens, index)
            follows_operand = index > 0 and tokens[index - 1].type in _ENDS_OPERAND
            if follows_operand and inside == token.value:
                token.type = "CLOSE"
            elif token.value == "|" and tokens[index + 1 : index + 2] in (["_"], ["^"]):
                token.type, token.value = "NAME", "at"
            else:
                token.type = "GIVEN" if follows_operand and _later_bars(tokens, index) % 2 == 0 else "OPEN"
        if token.type == "OPEN":
            opened.append(token)
            if len(opened) > NESTING:
                raise InputError(f"brackets are nested more than {NESTING} deep", place_of(text, token))
        elif token.type == "CLOSE":
            if not opened or (opened[-1].value != token.value and {opened[-1].value, token.value} != {"(", "["}):
                raise InputError("this bracket closes nothing of its kind", place_of(text, token))
            _name_lone_sign(tokens, index)
            opened.pop()
    if opened:
        raise InputError("this bracket is never closed", place_of(text, opened[-1]))


def _name_lone_sign(tokens: list[Token], end: int) -> None:
    """The sign in P(+), P(+ | D) or P(D | +) is the outcome of a test."""
    before, sign = tokens[end - 2 : end] if end > 1 else tokens[:1] * 2
    if sign.type == "SIGN" and (before.value == "(" or before.type == "GIVEN"):
        sign.type = "NAME"


def _later_bars(tokens: list[Token], index: int) -> int:
    depth = count = 0
    for token in tokens[index + 1 :]:
        depth += (token.type == "OPEN") - (token.type == "CLOSE")
        if depth < 0:
            break
        count += depth == 0 and token.type == "BAR" and token.value == tokens[index].value
    return count


def _join_double_bars(tokens: list[Token]) -> None:
    """|| is one sign, except where it closes one absolute value and opens the next."""
    singles = index = 0
    while (index := index + 1) < len(tokens):
        first, second = tokens[index - 1 : index + 1]
        if first.type == "BAR" and first.value == "|":
            is_pair = second.type == "BAR" and second.value == "|" and singles % 2 == 0
            if is_pair and _has_other_pair(tokens, index):
                tokens[index - 1 : index + 1] = [_token("BAR", "‖", first.start_pos or 0, second.end_pos or 0)]
            elif (
                singles % 2
                or index == 1
                or tokens[index - 2].type not in _ENDS_OPERAND
                or _later_bars(tokens, index - 1) % 2
            ):
                singles += 1


def _has_other_pair(tokens: list[Token], index: int) -> bool:
    """|| opens two absolute values in ||x| − 1|, where a lone bar comes next and no || ever does."""
    bars = [at for at, token in enumerate(tokens) if at > index and token.type == "BAR" and token.value == "|"]
    follows_operand = index > 1 and tokens[index - 2].type in _ENDS_OPERAND
    return follows_operand or not bars or any(after - at == 1 for at, after in pairwise(bars))
