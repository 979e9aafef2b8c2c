"""Typeset mathematics without its decoration: labels, colours, braces underneath, and the many ways to write a sign."""

from __future__ import annotations

import re
from itertools import accumulate

from derive.core.limits import NESTING
from derive.documents.passages import Position
from derive.documents.tokens import PARAGRAPH, Stream, Token, joined
from derive.notation.vocabulary import FONTS

# Tokens that `statements` reads: a relation with its mark, words, and the start of a boxed answer.
RELATION, WORDS, BOXED = "\0relation ", "\0words ", "\0boxed"
_SEPARATOR = "\0separator"
GAP = r"\qquad"


def _commands(names: str) -> list[str]:
    return [f"\\{name}" for name in names.split()]


_RELATIONS = {
    spelling: meaning
    for meaning, spellings in {
        "=": r"= == \equiv ≡ ＝",
        "= :": r":= =: \coloneqq \eqqcolon \triangleq \doteq ≔ ≜",
        "<": r"< \lt",
        ">": r"> \gt",
        "<=": r"<= \le \leq \leqslant \leqq ≤ ⩽",
        ">=": r">= \ge \geq \geqslant \geqq ≥ ⩾",
        "!=": r"!= \ne \neq ≠",
        "approx": r"\approx \simeq \cong \approxeq ≈ ≃ ~=",
        "propto": r"\propto ∝",
        "~": r"\sim ∼",
        "in": r"\in ∈",
        "perp": r"\perp \indep \bot ⊥ ⟂ ⫫",
        "gets": r"\leftarrow \gets ←",
        "=>": r"=> ==> \Rightarrow \implies \Longrightarrow \therefore \leadsto ⇒ ⟹ ∴",
        "<=>": r"<=> \Leftrightarrow \iff \Longleftrightarrow \leftrightarrow ⇔ ⟺",
    }.items()
    for spelling in spellings.split()
}
_OPENING = {"(", "[", "{", r"\{", r"\lbrace", r"\lbrack", r"\langle", "⟨"}
_CLOSING = {")", "]", "}", r"\}", r"\rbrace", r"\rbrack", r"\rangle", "⟩"}
_SILENT = {
    *_commands(
        "nonumber notag qedhere qed blacksquare square Box checkmark displaybreak allowbreak limits nolimits mathstrut "
        "strut displaystyle textstyle scriptstyle small footnotesize normalsize large Large hfill relax protect hline "
        "thinspace enspace medspace xspace rm bf it cal nonscript , ; : ! > /"
    ),
    *("\\ ", "$", "\\$", "£", "€", PARAGRAPH),
}
_DROPPED = _commands(
    "label tag phantom hphantom vphantom hspace vspace mspace color footnote marginnote ref eqref cite"
)
# The number of arguments, of which the last is kept.
_WRAPPERS = dict.fromkeys(
    _commands(
        "boxed fbox Aboxed cancel bcancel xcancel mathclap mathllap mathrlap smash ensuremath lefteqn shoveleft "
        "shoveright underbrace overbrace underbracket overbracket underline mathop mathrel mathbin hl"
    ),
    1,
) | dict.fromkeys(_commands("textcolor colorbox cancelto mathcolor"), 2)
_TEXT = _commands("text textrm textnormal textit textbf textsf texttt mbox hbox emph intertext shortintertext")
_STACKED = _commands("overset stackrel underset")
_TAKES_ONE = {*_commands("sqrt hat bar tilde vec overline widehat widetilde"), *(f"\\{font}" for font in FONTS)}
_TAKES_TWO = _commands("frac dfrac tfrac cfrac binom")
_SIZES = re.compile(r"\\(left|right|middle|[Bb]igg?[lrm]?)")
_LAYOUTS = re.compile(
    r"\\(begin|end)\{(equation|align|aligned|alignat|alignedat|flalign|gather|gathered|multline|multlined|split|"
    r"eqnarray|IEEEeqnarray|displaymath|dmath|math|subequations|plain)\}"
)
# What a pasted fragment leaves to its preamble, and commands of the physics package.
_USUAL = {
    r"\norm": r"\left\| # \right\|",
    r"\abs": r"\left| # \right|",
    r"\pdv": r"\frac { \partial # } { \partial # }",
    r"\dv": r"\frac { d # } { d # }",
    r"\nicefrac": r"\frac { # } { # }",
}


def bracket_change(text: str) -> int:
    """1 for a token that opens a bracket or an environment, and −1 for one that closes it."""
    return (text in _OPENING or text.startswith(r"\begin{")) - (text in _CLOSING or text.startswith(r"\end{"))


def cleaned(tokens: list[Token]) -> list[Token]:
    is_plain = bool(tokens) and tokens[0].text == r"\begin{plain}" and not any(t.text == r"\frac" for t in tokens)
    cleaner = _Cleaner(is_plain)
    found = _with_plain_numbers(cleaner.run(tokens))
    if any(token.text == r"\begin{array}" for token in found[:2]) and any(t.text.startswith(RELATION) for t in found):
        # An array that holds the whole derivation.
        return [token for token in found if token.text not in (r"\begin{array}", r"\end{array}")]
    return found


def _with_plain_numbers(tokens: list[Token]) -> list[Token]:
    """1{,}000 is a thousand, and 0{,}25 a quarter. So is 1,000 where no list can stand."""
    kept: list[Token] = []
    brackets: list[str] = []
    for index, token in enumerate(tokens):
        text = token.text
        brackets = (
            [*brackets[-NESTING:], text]
            if bracket_change(text) > 0
            else brackets[:-1]
            if bracket_change(text)
            else brackets
        )
        if text == _SEPARATOR or (text == "," and brackets[-1:] in ([], ["{"])):
            around = (
                "".join(near.text for near in tokens[max(0, index - 4) : index])
                + "|"
                + "".join(near.text for near in tokens[index + 1 : index + 5])
            )
            if re.search(r"(?<![0-9.])(?!0\|)[0-9]{1,3}\|[0-9]{3}(?![0-9])", around):
                continue
        kept.append(Token(".", token.position) if text == _SEPARATOR else token)
    return kept


class _Cleaner:
    def __init__(self, is_plain: bool) -> None:
        # In plain text, x^10 is the tenth power and ~ is a relation.
        self.is_plain = is_plain

    def run(self, tokens: list[Token]) -> list[Token]:
        stream = Stream(tokens)
        out: list[Token] = []
        # Where each \left. stands whose \right is still to come.
        lefts: list[int | None] = []
        while stream:
            token = stream.take()
            text, position = token
            if text == r"\vdots" and sum(bracket_change(t.text) for t in out if not _LAYOUTS.match(t.text)) == 0:
                continue  # rows that were left out
            if _SIZES.fullmatch(text):
                self._delimiter(token, stream, out, lefts)
            elif text[0] == "\\" or text in _SILENT:
                out += self._command(token, stream, out)
            elif text in "_^" and not self.is_plain:
                script = self._script(stream, position)
                out += [] if joined(script) == "{}" else [token, *script]
            elif text == "{":
                out += self._group(self.run(stream.until("}")), out, position)
            else:
                out += self._sign(token, stream, out)
        return out

    def _sign(self, token: Token, stream: Stream, out: list[Token]) -> list[Token]:
        text = token.text
        if text == "~" and (self.is_plain or stream.peek() == "="):
            return [Token(RELATION + ("approx" if stream.accept("=") else "~"), token.position)]
        if self.is_plain and text == "i" and joined(stream.waiting[:-4:-1]) in ("n R", "n {", "n [", "n ("):
            stream.take()
            return [Token(RELATION + "in", token.position)]
        is_factorial = text == "!" and bool(out) and out[-1].text != " "
        while stream and not is_factorial and (longer := text + stream.waiting[-1].text) in _RELATIONS:
            text = longer
            stream.take()
        return [
            Token(RELATION + _RELATIONS[text] if text in _RELATIONS else " " if text == "~" else text, token.position)
        ]

    def _script(self, stream: Stream, position: Position) -> list[Token]:
        r"""TeX raises one token, so x^2y and w_ix_i need no guessing. \int_0^10 is read as it was meant."""
        if stream.peek() in ("-", "("):
            return []
        raised = self._argument(stream)
        while len(raised) < 4 and joined(raised).isdigit() and stream and stream.waiting[-1].text == "0":
            raised.append(stream.take())
        return _braced(self.run(raised), position)

    def _argument(self, stream: Stream) -> list[Token]:
        """A group, or one token with the arguments that it takes."""
        if stream.peek() == "{":
            return stream.argument()
        taken = stream.argument()
        name = taken[0].text if taken else ""
        for _ in range(2 if name in _TAKES_TWO else name in _TAKES_ONE or name in _TEXT):
            taken += _braced(stream.argument(), taken[0].position)
        return taken

    def _group(self, inner: list[Token], before: list[Token], position: Position) -> list[Token]:
        """Braces group, unless they only colour or space a sign."""
        solid = [token.text for token in inner if token.text != " "]
        if solid == [","] and before and before[-1].text.isdigit():
            return [Token(_SEPARATOR, position)]
        is_script = bool(before) and before[-1].text in ("_", "^")
        is_set = self.is_plain and any(text in (",", ":") for text in solid)
        has_own_relation = any(
            text.startswith(RELATION) and depth == 0
            for text, depth in zip(solid, accumulate(map(bracket_change, solid)), strict=True)
        )
        if (
            not is_script
            and not is_set
            and (not solid or solid[0] in "+-−," or (has_own_relation and not self.is_plain))
        ):
            return inner
        return _braced(inner, position)

    def _delimiter(self, size: Token, stream: Stream, out: list[Token], lefts: list[int | None]) -> None:
        mark, position = joined(stream.argument()), size.position
        side = "left" if size.text == r"\left" or size.text[-1] == "l" else ""
        side = "right" if size.text == r"\right" or size.text[-1] == "r" else side
        opened = lefts.pop() if size.text == r"\right" and lefts else None
        if size.text == r"\left":
            lefts.append(len(out) if mark == "." else None)
        if mark in (r"\{", r"\lbrace") and stream.peek() in (r"\begin{array}", r"\begin{matrix}", r"\begin{aligned}"):
            name = stream.argument()[0].text
            if name == r"\begin{array}":
                stream.argument()
            rows = stream.until(name.replace("begin", "end"))
            stream.put_back([Token(r"\begin{cases}", position), *rows, Token(r"\end{cases}", position)])
        elif mark in ("|", r"\vert", r"\rvert") and opened is not None and stream.peek() in ("_", "^"):
            out.insert(opened, Token("[", position))
            out.append(Token("]", position))
        elif mark in ("|", r"\vert", r"\|", r"\Vert") and size.text in (r"\left", r"\right") and opened is None:
            bar = "vert" if mark in ("|", r"\vert") else "Vert"
            out.append(
                Token(f"\\{side[0]}{bar}" if size.text == r"\left" or r"\l" + bar in joined(out) else mark, position)
            )
        elif mark in ("<", ">"):
            out.append(Token(r"\langle" if mark == "<" else r"\rangle", position))
        elif mark not in (".", ""):
            out.append(Token(mark, position))

    def _command(self, token: Token, stream: Stream, before: list[Token]) -> list[Token]:
        text, position = token
        if text in _RELATIONS:
            while text == r"\perp" and stream.accept(r"\!", r"\perp"):
                pass
            return [Token(RELATION + _RELATIONS[text], position)]
        if text in _SILENT or _LAYOUTS.fullmatch(text):
            if re.match(r"\\begin\{(aligna?e?d?at|IEEE)", text):
                stream.argument()
            return [Token(" ", position)]
        if text in _DROPPED or text == r"\begin{array}":
            stream.accept("*")
            stream.argument()
            return [token] if text == r"\begin{array}" else []
        is_falling_power = text == r"\underline" and len(stream) <= 3  # m^{\underline{n}}
        if text in _WRAPPERS and not is_falling_power:
            return self._wrapped(token, stream, before)
        if text in _TEXT:
            return self._words(token, stream)
        if text in _STACKED:
            return self._stacked(token, stream)
        if text in _USUAL:
            parts = _USUAL[text].replace(r"\|", r" \|").replace("t|", "t |").split()
            arguments = [stream.argument()]
            if parts.count("#") > 1:  # \dv{x} is the operator alone
                arguments.insert(*((1, stream.argument()) if stream.peek() == "{" else (0, [])))
            filled = (arguments.pop(0) if part == "#" else [Token(part, position)] for part in parts)
            stream.put_back([inner for part in filled for inner in part])
            return []
        if text in (r"\\", r"\newline", r"\cr"):
            stream.accept("*")
            if re.match(r"\[-?[0-9.]+ ?[a-z]{2}\]", joined(stream.waiting[:-12:-1])):
                stream.option()
            return [Token(r"\\", position)]
        return self._with_arguments(token, stream)

    def _with_arguments(self, token: Token, stream: Stream) -> list[Token]:
        text, position = token
        if text == r"\substack":
            return [Token(",", position) if t.text == r"\\" else t for t in self.run(stream.argument())]
        out = [Token(GAP if text == r"\quad" else text, position)]
        if text == r"\operatorname":
            stream.accept("*")
        if text == r"\sqrt" and (degree := stream.option()):
            out += [Token("[", position), *self.run(degree), Token("]", position)]
        for _ in range(2 if text in _TAKES_TWO else text in _TAKES_ONE):
            inner = self.run(self._argument(stream))
            if text[1:] in FONTS:
                if inner and (inner[0].text.startswith(WORDS) or inner[0].text[1:] in FONTS):
                    return inner
                inner = [part for part in inner if part.text != " "]
            out += _braced(inner, position)
        return out

    def _wrapped(self, token: Token, stream: Stream, before: list[Token]) -> list[Token]:
        inner = [stream.argument() for _ in range(_WRAPPERS[token.text])][-1]
        if "brac" in token.text and stream.accept("_", "^"):
            self._argument(stream)
        box = [Token(BOXED, token.position)] * ("box" in token.text and "color" not in token.text)
        kept = self.run(inner)
        return box + (kept if token.text == r"\mathop" else self._group(kept, before, token.position))

    def _words(self, token: Token, stream: Stream) -> list[Token]:
        """Words, with any formulas between dollar signs set free."""
        inner, out = Stream(stream.argument()), []
        while inner:
            words = re.sub(r"\\[A-Za-z]+|[{}]", "", joined(inner.until("$")))
            out += [Token(WORDS + words, token.position)] * bool(words.strip()) + self.run(inner.until("$"))
        return [Token(r"\\", token.position)] if "intertext" in token.text else out

    def _stacked(self, token: Token, stream: Stream) -> list[Token]:
        note, base = stream.argument(), [part for part in self.run(stream.argument()) if part.text != " "]
        if len(base) == 1 and base[0].text.startswith(RELATION):
            said = joined(note)
            mark = (
                "!"
                if said in ("!", "?") or "set" in said
                else ":"
                if re.search("def(?!.*})|{def|Delta", said)
                else "cites"
            )
            return [Token(f"{base[0].text.removesuffix(' :')} {mark}", token.position)]
        if token.text == r"\underset" and re.search("m(in|ax)|lim|sup|inf|E", joined(base)):
            return [*base, Token("_", token.position), *_braced(self.run(note), token.position)]
        return base


def _braced(tokens: list[Token], position: Position) -> list[Token]:
    return [Token("{", position), *tokens, Token("}", position)]
