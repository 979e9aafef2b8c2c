"""Questions that are another question in other words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sympy import Symbol

from derive.core.exact import fresh_symbol
from derive.notation.syntax import parse
from derive.notation.working.runs import flatten

_EXPLICIT_GAUSSIAN = re.compile(
    r"\s*([A-Z])\s*((?:~|\\sim)\s*(?:MVN|MultivariateNormal|N|Normal)\(\s*\[([^][]*)\]\s*,\s*\[\s*\[.*)"
)
_CONDITIONAL = re.compile(r"\s*([A-Z])\s*(?:\||\\mid)\s*([A-Z])\s*(?:~|\\sim)\s*((?:MVN|MultivariateNormal).*)")


def constant_condition(subject: str, lines: Sequence[str]) -> re.Match[str] | None:
    """The x of Y | x, where Y is defined in terms of x, and neither x nor X is a random variable."""
    found = re.search(r"(?:\||\\mid)\s*([a-z])\s*$", subject)
    if found is None or subject.count("|") > 1:
        return None
    mentions = [line for line in lines if re.search(rf"(?<![A-Za-z\\]){found[1]}(?![A-Za-z])", line, re.IGNORECASE)]
    is_plain = all(re.fullmatch(rf"[^~|{found[1].upper()}]*[=<>][^~|{found[1].upper()}]*", line) for line in mentions)
    return (
        found
        if mentions
        and is_plain
        and not any(re.search(r"random|independent|[\[(]", line.partition("=")[0]) for line in mentions)
        else None
    )


def by_entries(subjects: Sequence[str], lines: Sequence[str]) -> list[str] | None:
    """A Gaussian vector that is written out, as the joint law of its entries, if only those are asked about."""
    for at, found in enumerate(map(_EXPLICIT_GAUSSIAN.fullmatch, lines)):
        others = " ".join([*subjects, *lines[:at], *lines[at + 1 :]])
        if found and found[1] in others and not re.search(rf"{found[1]}(?!_\{{?\d)", others):
            entries = ", ".join(f"{found[1]}_{index}" for index in range(1, found[3].count(",") + 2))
            return [*lines[:at], f"({entries}) {found[2]}", *lines[at + 1 :]]
    return None


def with_noise(subjects: Sequence[str], lines: Sequence[str]) -> list[str]:
    """Y | X ~ N(AX, S) is Y = AX + U, for Gaussian noise U that is independent of X."""
    for at, found in enumerate(map(_CONDITIONAL.fullmatch, lines)):
        arguments = flatten(parse(found[3], is_working=True))[-1].items if found else ()
        if found and len(arguments) == 2:
            mean, covariance = (argument.place.excerpt for argument in arguments)
            noise = fresh_symbol("U V W Z", set(map(Symbol, re.findall("[A-Z]", " ".join([*subjects, *lines])))))
            own = [
                f"{found[1]} = {mean} + {noise}",
                f"{noise} ~ MVN(0, {covariance})",
                f"{found[2]}, {noise} independent",
            ]
            return [*lines[:at], *own, *lines[at + 1 :]]
    return list(lines)
