"""Text that must stay text in LaTeX and in Markdown."""

from __future__ import annotations

import re
import unicodedata

from derive.notation.vocabulary import GREEK

_LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{letter: f"$\\{name}$" for name, letter in GREEK.items()},
}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}


def latex_words(text: str) -> str:
    """In ASCII, so that it suits a document in any encoding."""
    return re.sub(r"[^\w\n ]|_|[^\0-\x7f]", lambda found: _latex_character(found[0]), text)


def _latex_character(character: str) -> str:
    if character in _LATEX or " " <= character <= "~":
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return " " if character.isspace() else f"[U+{ord(character):04X}]"


def markdown_words(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~#]", r"\\\g<0>", text)


def latex_comment(text: str) -> str:
    return f"% {' '.join(text.split())}"


def markdown_comment(text: str) -> str:
    inside = re.sub("--(?=!?>)", "-- ", " ".join(text.split()))
    return f"<!-- {inside} -->"
