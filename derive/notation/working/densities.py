"""Densities and probabilities, named by a letter or by a family."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from sympy import Basic, Expr, S, Symbol
from sympy.core.symbol import Str

from derive.core.forms import (
    Density,
    Distributed,
    Element,
    Labelled,
    Listed,
    Pinned,
    Raised,
    SumOver,
    Unknown,
)
from derive.core.logic import AllOf
from derive.core.nodes import (
    Applied,
    Probability,
    Word,
)
from derive.distributions.catalogue import find_family
from derive.distributions.family import Family
from derive.notation.expressions import core_of
from derive.notation.named_laws import family_arguments
from derive.notation.syntax import Syntax
from derive.notation.working import calls, events, names
from derive.notation.working.runs import Nodes, bare, flatten, leaves, listed, scripts_of

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader

# A density as a function of its point.
Curve = Callable[[Expr], Expr]
_MEASURE = re.compile(r"[pqPQfgru](_\w+)?")


def is_measure(reader: WorkingReader, letter: str, name: names.Name, below: Syntax | None) -> bool:
    model = reader.model
    if name.stem in model.functions or "hat" in name.stem:
        return False
    if letter in "pqP" or name.stem in model.measures or letter in model.measures:
        return letter != ""
    is_of_variable = below is not None and next(leaves(below)).value[0].isupper()
    return letter == "f" and (is_of_variable or bool(model.laws))


def points_of(curve: Curve | Expr) -> list[Expr]:
    if isinstance(curve, Density):
        return [pin.args[1] for pin in curve.pins]
    return list(curve.args[1:2]) if isinstance(curve, Applied | Distributed) else []


def curve_of(reader: WorkingReader, node: Syntax) -> Curve | Expr | None:
    """A density that is named, as p or Normal(0, 1), or written at its point, as q(z | x)."""
    items = flatten(bare(node))
    name = names.name_in(reader, items[0])
    if name is not None and len(items) in (4, 6) and all(item.is_name("p", "q") for item in items[::2]):
        return reader.terms(items)  # a product of marginals
    if name is None or len(items) > 2:
        return None
    if len(items) == 2 and (family := family_of(items[0])) and len(items[1].items) == len(family.parameters):
        values = family_arguments(family, items[1].items, items[1], reader)
        return lambda point: Distributed(Str(family.name), point, *values)
    if not _MEASURE.fullmatch(name.stem) or reader.model.is_random(name.stem) or name.rest:
        return None
    measure = _measure_name(reader, name)
    if name.stem[0] in "fgru":
        reader.model.measures.setdefault(name.stem, None)
    if len(items) == 2:
        return reader.terms(items)
    if name.stem.lower() in reader.model.functions:
        return lambda point: Applied(Symbol(name.stem.lower()), point)
    parameters = AllOf(*_parameter_in(reader, scripts_of(items[0]).first("_")))
    return lambda point: Density(
        Str(measure), AllOf(Pinned(events.owner_of(reader, point), point)), AllOf(), parameters
    )


def _parameter_in(reader: WorkingReader, below: Syntax | None) -> list[Expr]:
    """The θ of p_θ."""
    return [reader.expression(below)] if below is not None and below.is_name("theta", "phi") else []


def _measure_name(reader: WorkingReader, name: names.Name) -> str:
    letter, _, label = str(name.symbol if name.symbol.is_Symbol else name.stem).partition("_")
    own = letter.lower() + f"_{label}" * bool(label)
    if own in reader.model.measures and (own != "f" or reader.model.measures[own]):
        return own
    letter = "p" if letter == "f" else letter.lower()
    return letter if not label or label[0].isupper() or label in (*"xyz", "theta", "phi") else f"{letter}_{label}"


def family_of(head: Syntax) -> Family | None:
    core = core_of(head)
    is_styled = core.place.excerpt != core.value
    return (
        find_family(core.value)
        if core.kind == "NAME" and core.value not in ("exp", "t") and (head is core or is_styled)
        else None
    )


def family_density(reader: WorkingReader, head: Syntax, bracket: Syntax) -> Expr | None:
    """N(x | μ, σ²) or Gam(x; a, b)."""
    family = family_of(head)
    first, given, parameters = events.sections_of(bracket)
    if family is None or len(first) != 1 or len(given) + len(parameters) != len(family.parameters):
        return None
    values = family_arguments(family, (*given, *parameters), bracket, reader)
    return Distributed(Str(family.name), reader.expression(first[0]), *values)


def read_density(
    reader: WorkingReader, head: Syntax, name: names.Name, first: Nodes, given: Nodes, parameters: Nodes
) -> Expr:
    is_event = core_of(head).value == "P" or any(node.kind in ("both", "either", "negation") for node in first)
    below = scripts_of(head).first("_")
    is_labelled = below is not None and next(leaves(below)).value[0].isupper()
    subjects = (
        [node for part in listed(below) for node in (part.operands if part.kind == "given" else flatten(part))]
        if below and is_labelled
        else []
    )
    named = [reader.expression(node) for node in subjects]
    measure = _measure_name(reader, name)
    pins = events.pins_in(reader, first, is_event, named, is_given=measure != "p")
    conditions = events.pins_in(reader, given, is_event, named[len(pins) :])
    extras = [*map(reader.expression, parameters), *_parameter_in(reader, below)]
    if not all(isinstance(pin.body if isinstance(pin, Listed) else pin, Pinned) for pin in pins):
        if measure != "p":
            raise head.error("only P takes an event")
        return Probability(AllOf(*map(events.as_event, pins)), *[AllOf(*conditions)] * bool(conditions))
    if len(pins) == 1 and is_variance(pins[0].args[1]):
        return Unknown(Str(f"{measure}|" if given else measure), pins[0].args[1])
    pins = [_whole_sample(reader, pin) for pin in pins]

    def at(point: Expr) -> Expr:
        own = AllOf(Pinned(pins[0].args[0], point), *pins[1:]) if isinstance(pins[0], Pinned) else AllOf(*pins)
        return Density(Str(measure), own, AllOf(*(_whole_sample(reader, pin) for pin in conditions)), AllOf(*extras))

    order = sum(kind == "'" for kind, _ in name.rest)
    point = pins[0].args[1]
    return calls.derivative_at(at, [point], S(order), name.stem + "′" * order) if order else at(point)


def is_variance(value: Basic) -> bool:
    """A density of σ² is taken as a plain function, since only a name can have a law."""
    return isinstance(value, Raised) and value.args[1] == 2 and str(value.args[0]).startswith(("sigma", "tau"))


def _whole_sample(reader: WorkingReader, pin: Basic) -> Basic:
    model = reader.model
    samples = [key[:-2] for key in model.laws if key.endswith("_*")]
    if not samples or not isinstance(pin, Pinned) or not pin.args[0].is_Symbol or pin.args[1] in reader.bound:
        return pin
    is_all = pin.args[0].name == "D"
    stem = samples[0] if is_all else pin.args[0].name
    if stem not in samples or is_all == bool(reader.choose("sample")):
        return pin
    i, values = Symbol("ı"), Symbol(stem.lower())
    return Listed(Pinned(Element(Symbol(stem), i), Element(values, i)), i, 1, model.lengths.get(stem, Symbol("n")))


def size_of_support(reader: WorkingReader, inner: Syntax) -> Expr | None:
    r"""|\mathcal{X}|"""
    if inner.kind != "NAME" or "mathcal" not in inner.place.excerpt or inner.value not in events.LIKELY_RANDOM:
        return None
    return Labelled(Word.of(f"|{inner.value}|"), SumOver(S.One, Symbol(inner.value.lower())))
