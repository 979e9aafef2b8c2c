"""Telling which notation of probability a name before a bracket is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sympy import Expr

from derive.core.model import Model
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.working import calls, densities, events, information, moments, names
from derive.notation.working.runs import Found, Items, leaves, scripts_of

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader


def read(reader: WorkingReader, items: Items) -> Found:
    head, bracket = scripts_of(items[0]), scripts_of(items[1])
    letter, model = head.core.value, reader.model
    name = names.name_in(reader, items[0])
    if head.core.kind != "NAME" or name is None or (name.stem in model.functions and letter not in "pqfgP"):
        return None
    is_styled = head.core.place.excerpt != letter
    is_number = name.stem in model.numbers or name.symbol in reader.bound
    is_enclosed = bracket.core.is_group(*calls.BRACKETS)
    if is_error_function(items, model):
        return None
    is_mean = letter == "E" and (is_enclosed or is_styled or (not is_number and core_of(items[1]).is_name(*"XYZ")))
    if is_mean or letter == "Var" or (letter == "V" and is_enclosed and (is_styled or not is_number)):
        return moments.read_moment(reader, is_mean, items)
    if not is_enclosed:
        return None
    value = _call(reader, items[0], name, bracket.core, is_number and not is_styled)
    powers = [mark for mark in name.rest if mark[0] == "^"]
    return None if value is None else (names.scripted(reader, value, [*powers, *bracket.marks]), items[2:])


def is_error_function(items: Items, model: Model) -> bool:
    """E(w) is a loss, and not a mean."""
    if items[0].place.excerpt != "E" or not items[1].is_group("("):
        return False
    return items[1].parts[1].is_name("w", "W", "theta", "beta") and not model.is_random(items[1].parts[1].value)


def _call(reader: WorkingReader, head: Syntax, name: names.Name, bracket: Syntax, is_number: bool) -> Expr | None:
    letter, below = core_of(head).value, scripts_of(head).first("_")
    first, given, parameters = events.sections_of(bracket)
    has_bar = any(item.kind == "given" for item in bracket.items)
    if letter in ("Cov", "Corr", "SD") or (letter in ("sd", "std") and not is_number):
        return moments.dependence(reader, letter, first, given)
    if (letter == "KL" or name.stem in ("D", "D_KL")) and len(first) + len(given) == 2 and (has_bar or letter != "D"):
        return information.divergence(reader, [*first, *given], below if letter == "KL" else None)
    if (
        letter in ("H", "h", "I")
        and not is_number
        and (found := information.read_entropy(reader, head, bracket)) is not None
    ):
        return found
    if (found := densities.family_density(reader, head, bracket)) is not None:
        return found
    if letter in ("M", "F") and below and all(leaf.value.isupper() for leaf in list(leaves(below))[:1]):
        return moments.transform(reader, letter, name, below, first)
    is_plain_product = (
        len(first) == 1
        and not given
        and not parameters
        and first[0].kind in ("sum", "term", "NUMBER", "fraction", "run")
    )
    if not densities.is_measure(reader, letter, name, below) or (bracket.is_group("{") and letter != "P"):
        return None
    is_weight = bool(name.indices) and letter != "P" and (is_plain_product or any(kind == "^" for kind, _ in name.rest))
    if ((is_number and is_plain_product) or is_weight) and not reader.choose("call"):
        return None
    return densities.read_density(reader, head, name, first, given, parameters)
