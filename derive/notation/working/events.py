"""What stands inside P(...) or p(...): comparisons, named events, and values of variables."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from sympy import Basic, Expr, S, Symbol

from derive.core.forms import (
    Element,
    Pinned,
)
from derive.core.logic import AllOf, AnyOf, Compare, negate
from derive.core.model import key_of, stem_of
from derive.core.nodes import Factors, Indicator, Terms
from derive.notation.syntax import Syntax
from derive.notation.vocabulary import GREEK
from derive.notation.working import dots, moments, totals
from derive.notation.working.runs import Nodes, is_operator, scripts_of

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader
LIKELY_RANDOM = "XYZ"


def sections_of(bracket: Syntax) -> tuple[Nodes, Nodes, Nodes]:
    """What stands before the bar, after it, and after a semicolon."""
    sections: tuple[Nodes, Nodes, Nodes] = ([], [], [])
    inner, section = bracket.parts[1], 0
    for part in inner.parts if inner.kind == "list" else (inner,):
        if part.kind == "COMMA":
            section = 2 if part.place.excerpt == ";" else section
        elif part.kind == "given":
            sections[section].append(part.parts[0])
            section = 1
            sections[section].append(part.parts[2])
        else:
            sections[section].append(part)
    return sections


def as_event(pin: Basic) -> Basic:
    return Compare(pin.args[0], "=", pin.args[1]) if isinstance(pin, Pinned) else pin


def pins_in(
    reader: WorkingReader, nodes: Nodes, is_event: bool, named: list[Expr] | None = None, is_given: bool = True
) -> list[Basic]:
    pins: list[Basic] = []
    for index, node in enumerate(nodes):
        if node.kind == "DOTS":
            pins.append(dots.GAP)
        elif named and index < len(named):
            pins.append(Pinned(named[index], reader.expression(node)))
        else:
            event = _event(reader, node, is_event)
            parts = event.args if isinstance(event, AllOf) else (event,)
            pins += [_as_pin(part) if is_given else part for part in parts]
    return dots.filled(pins, "list")


def _as_pin(event: Basic) -> Basic:
    is_value = isinstance(event, Compare) and event.operators == ("=",)
    return Pinned(*event.operands) if is_value and isinstance(event.operands[0], Symbol | Element) else event


def _event(reader: WorkingReader, node: Syntax, is_event: bool) -> Basic:
    """A comparison, a value of a variable, or events named by letters and words."""
    node = node.parts[1] if node.is_group("(", "[", "{", "\\{") and node.parts[1].kind != "list" else node
    marks = scripts_of(node).marks
    if (many := _many_events(reader, node)) is not None:
        return Compare(many, ">", 0)
    if node.kind in ("both", "either"):
        parts = [_event(reader, part, True) for part in node.operands]
        return AllOf(*parts) if node.kind == "both" else AnyOf(*map(as_event, parts))
    is_complement = bool(marks) and (marks[-1][0] == "'" or (marks[-1][0] == "^" and marks[-1][1].is_name("c", "C")))
    if node.kind == "negation" or (
        is_event and (is_complement or (node.kind == "accent" and node.parts[0].value == "bar"))
    ):
        inner = _event(reader, node.parts[0] if is_complement else node.parts[1], True)
        is_named = isinstance(inner, Pinned) and inner.args[1] is S.One
        return Pinned(inner.args[0], 0) if is_named else _negated(inner)
    if node.kind == "relation":
        return _comparison(reader, node)
    word = re.sub(r"\\text|[{}]", "", node.place.excerpt)
    if is_event and re.fullmatch("[A-Z]{2,3}", word) and node.kind == "run":
        return AllOf(*(_event(reader, part, True) for part in node.parts))
    if (
        re.fullmatch(r"[A-Za-z][a-z]+( [A-Za-z]+)*|[+-]", word)
        and (is_event or "text" in node.place.excerpt)
        and word not in GREEK
    ):
        return _named_event(reader, Symbol(word.replace(" ", "")))
    value = reader.expression(node)
    if isinstance(value, Symbol | Element) and _may_be_event(reader, value, is_event):
        return _named_event(reader, value)
    return Pinned(owner_of(reader, value), value)


def _many_events(reader: WorkingReader, node: Syntax) -> Expr | None:
    """For a union, how many of its events occur; for an intersection, the product of their indicators."""

    def flag(event: Syntax) -> Expr:
        read = dots.GAP if event.kind == "DOTS" else _event(reader, event, True)
        return (
            read
            if read == dots.GAP
            else Indicator(AllOf(*map(as_event, read.args)) if isinstance(read, AllOf) else as_event(read))
        )

    if node.kind == "run" and is_operator(node.parts[0], "bigcup", "bigcap"):
        operator, *rest = node.parts
        member = Syntax("run", "", tuple(rest), rest[0].through(node)) if rest[1:] else rest[0]
        return totals.ranging(
            reader, "sum" if is_operator(operator, "bigcup") else "prod", operator, lambda: flag(member)
        )
    if node.kind in ("both", "either") and any(part.kind == "DOTS" for part in node.operands):
        flags = [flag(part) for part in node.operands]
        return Terms(*dots.filled(flags, "sum")) if node.kind == "either" else Factors(*dots.filled(flags, "product"))
    return None


def _may_be_event(reader: WorkingReader, value: Expr, is_under_capital_p: bool) -> bool:
    stem = stem_of(key_of(value))
    if not (stem[0].isupper() if is_under_capital_p else stem in ("A", "B", "C") and stem not in reader.model.shapes):
        return False
    return stem in reader.model.events or not (
        reader.model.law_of(key_of(value)) or stem in LIKELY_RANDOM or value in reader.bound
    )


def _named_event(reader: WorkingReader, name: Expr) -> Basic:
    reader.model.events.add(stem_of(key_of(name)))
    return Pinned(name, 1)


def _negated(event: Basic) -> Basic:
    if isinstance(event, AllOf | AnyOf):
        return (AnyOf if isinstance(event, AllOf) else AllOf)(*map(_negated, event.args))
    return negate(as_event(event))


def _comparison(reader: WorkingReader, node: Syntax) -> Basic:
    condition = reader.condition(node)
    if isinstance(condition, Compare) and not any(name.name[0].isupper() for name in condition.free_symbols):
        first = condition.operands[len(condition.operands) == 3]
        return condition.xreplace({first: moments.randomised(reader, first)})
    return condition


def owner_of(reader: WorkingReader, value: Expr) -> Expr:
    """The random variable of which this is a value."""
    model = reader.model
    sole = [stem_of(key) for key in model.laws] if len(model.laws) == 1 or "X" in model.laws else []
    letters = (
        [value]
        if isinstance(value, Symbol | Element)
        else sorted(value.free_symbols, key=lambda s: s.name not in "xyz")
    )
    if not letters:
        return Symbol(sole[0] if sole else "X")
    name = letters[0].args[0].name if isinstance(letters[0], Element) else letters[0].name
    variable = model.variable(name)
    is_placeholder = not model.is_random(variable) and name in (*"xkztujns", "ı")
    variable = sole[0] if sole and is_placeholder else variable
    return Element(Symbol(variable), *letters[0].args[1:])
