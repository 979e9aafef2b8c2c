"""What a piece of working takes for granted: the shapes, ranges, definitions and laws of its names.

A family of names has one entry, whose key has a * for each index: `x_*` covers x_1, x_2, ... Its formulas call those
indices `INDICES`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import NamedTuple, TypeVar

from sympy import Basic, Expr, Integer, Symbol
from sympy.core.symbol import Str

from derive.core.forms import Covariance, Density, Element, Labelled, Pinned, Raised
from derive.core.joint import Joint
from derive.core.law import Law
from derive.core.logic import AllOf, Compare
from derive.core.nodes import Applied, Binder, Expectation, Probability, Variance

INDICES = tuple(Symbol(f"#{position}") for position in range(4))
AVERAGES = (Expectation, Variance, Covariance, Probability)
MOMENTS = (*AVERAGES, Density)
_NAMED = (Labelled, Applied)
T = TypeVar("T")


class Definition(NamedTuple):
    parameters: tuple[Expr, ...]
    body: Expr

    def bindings(self, arguments: tuple[Expr, ...]) -> dict[Symbol, Expr]:
        """What a call changes. For ℓ(μ, σ²), the second argument sets σ to its root."""
        changed = [(p, a) for p, a in zip(self.parameters, arguments, strict=False) if p != a]
        roots = {p.args[0]: Raised(a, 1 / p.args[1]) for p, a in changed if isinstance(p, Raised)}
        return roots | {p: a for p, a in changed if p.is_Symbol or isinstance(p, Element)}


class Independence(NamedTuple):
    """These variables are mutually independent, given those."""

    names: frozenset[str]
    given: frozenset[str] = frozenset()


@lru_cache(maxsize=4096)
def split(name: str) -> tuple[str, tuple[int, ...]]:
    """x_hat_3_2 is (x_hat, (3, 2)). A key's stars are dropped."""
    stem = re.sub(r"(_([0-9]+|\*))+$", "", name)
    return stem, tuple(int(index) for index in name[len(stem) :].split("_")[1:] if index != "*")


def stem_of(name: str) -> str:
    return split(name)[0]


def member(stem: str, indices: tuple[int, ...]) -> str:
    return "_".join([stem, *map(str, indices)])


def key_of(named: Basic) -> str:
    """The key of a symbol, or of the family that an element belongs to."""
    return (
        f"{key_of(named.args[0])}{'_*' * (len(named.args) - 1)}"
        if isinstance(named, Element)
        else getattr(named, "name", "#")
    )


def entry_for(table: dict[str, T], name: str) -> T | None:
    """The name's own entry, or its family's."""
    if name in table or "_" not in name:
        return table.get(name)
    stem, indices = split(name)
    return table.get(stem + "_*" * len(indices))


def indices_of(name: str) -> dict[Symbol, Expr]:
    return dict(zip(INDICES, map(Integer, split(name)[1]), strict=False))


def as_density(node: Basic) -> Density | None:
    """A density, or a probability such as P(X = x, Y = y) as one."""
    if isinstance(node, Density) or not isinstance(node, Probability):
        return node if isinstance(node, Density) else None
    events = node.args[0].args if isinstance(node.args[0], AllOf) else node.args[:1]
    if not all(
        isinstance(e, Compare) and e.operators == ("=",) and isinstance(e.args[0], Symbol | Element) for e in events
    ):
        return None
    return Density(
        Str("p"),
        AllOf(*(Pinned(*event.operands) for event in events)),
        node.args[1] if node.args[1:] else AllOf(),
        AllOf(),
    )


def density_key(density: Density) -> str | None:
    """The name under which a formula for this density is kept, such as p(X|Y)."""
    if not all(isinstance(pin, Pinned) for pin in (*density.pins, *density.given)):
        return None
    names = (",".join(stem_of(key_of(pin.args[0])) for pin in pins) for pins in (density.pins, density.given))
    return f"{density.measure}({'|'.join(names)})"


@dataclass
class Model:
    # Each range, under the keys of the names in it.
    conditions: dict[Basic, frozenset[str]] = field(default_factory=dict)
    # The stems that some declaration speaks of, and those among them that may be negative.
    declared: set[str] = field(default_factory=set)
    reals: set[str] = field(default_factory=set)
    shapes: dict[str, tuple[Expr, ...]] = field(default_factory=dict)
    traits: dict[str, str] = field(default_factory=dict)
    definitions: dict[str, Definition] = field(default_factory=dict)
    functions: dict[str, Definition] = field(default_factory=dict)
    # Laws by random variable, and by the name of their density.
    laws: dict[str, Law] = field(default_factory=dict)
    measures: dict[str, Law | None] = field(default_factory=dict)
    # The joint laws that some of those came from.
    joints: list[Joint] = field(default_factory=list)
    randoms: set[str] = field(default_factory=set)
    # The names that have a differential.
    varying: set[str] = field(default_factory=set)
    # Stems whose members share one law.
    identical: set[str] = field(default_factory=set)
    independences: list[Independence] = field(default_factory=list)
    # For a statement that follows from one about two groups: those groups, and what is given.
    separations: dict[Independence, tuple[tuple[str, ...], ...]] = field(default_factory=dict)
    # Moments and probabilities with their stated values.
    constraints: dict[Expr, Expr] = field(default_factory=dict)
    # How far each stem's index runs.
    lengths: dict[str, Expr] = field(default_factory=dict)
    # The parameters of the laws: x_1 in Uniform(x_1, x_2) is no value of X.
    parameters: set[str] = field(default_factory=set)
    # Names that stand alone somewhere, and so are not functions.
    numbers: set[str] = field(default_factory=set)
    # Those written with a digit below, such as a_0.
    numbered: set[str] = field(default_factory=set)

    # What use shows: sizes, other whole numbers, free indices, and the stems of variables with a density or pmf.
    sizes: list[str] = field(default_factory=list)
    integers: set[str] = field(default_factory=set)
    indices: set[str] = field(default_factory=set)
    indexed: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    # The keys of all the variables that the row speaks of.
    network: set[str] = field(default_factory=set)
    events: set[str] = field(default_factory=set)
    counted: set[str] = field(default_factory=set)
    # Values that a variable is said to take, and so must be among its atoms.
    landmarks: dict[str, tuple[Expr, ...]] = field(default_factory=dict)

    def body_of(self, name: str) -> Expr | None:
        return own.body if (own := self.definitions.get(name)) else None

    def __post_init__(self) -> None:
        self._stems: dict[Basic, frozenset[str] | None] = {}

    def copied(self) -> Model:
        return Model(*(copy(getattr(self, part.name)) for part in fields(self)))

    def definition_of(self, node: Basic) -> Definition | None:
        if node.is_Symbol:
            return entry_for(self.definitions, node.name)
        if isinstance(node, Element):
            return self.definitions.get(key_of(node)) if node.args[0].is_Symbol else None
        if isinstance(node, Applied):
            return self.functions.get(node.args[0].name)
        density = as_density(node) if self.functions and isinstance(node, Density | Probability) else None
        return None if density is None else self.functions.get(density_key(density) or "")

    def unfolded(self, *expressions: Basic) -> Iterator[Basic]:
        """Every node of the expressions and of the definitions that they use, parents first."""
        stack, seen = list(reversed(expressions)), set()
        has_definitions = self.definitions or self.functions
        while stack:
            node = stack.pop()
            yield node
            if parts := node.args:
                stack += parts[:0:-1] if isinstance(node, _NAMED) else parts[::-1]
            if has_definitions and (definition := self.definition_of(node)) is not None and definition not in seen:
                seen.add(definition)
                stack.append(definition.body)

    def stems_in(self, formula: Basic) -> frozenset[str] | None:
        """The stems that the formula's value can depend on; None if chance, with its laws, comes into it."""
        if formula not in self._stems:
            nodes = list(self.unfolded(formula))
            bodies = [formula, *(own.body for node in nodes if (own := self.definition_of(node)))]
            inner = {n.variable for n in nodes if isinstance(n, Binder)}.difference(*(b.free_symbols for b in bodies))
            stems = frozenset(stem_of(node.name) for node in nodes if node.is_Symbol and node not in inner)
            is_plain = not any(
                isinstance(node, Expectation | Variance | Covariance | Probability | Density) for node in nodes
            )
            is_plain &= not any(self.is_random(stem) for stem in stems)
            self._stems[formula] = stems | {stem.swapcase() for stem in stems} if is_plain else None
        return self._stems[formula]

    def is_random(self, name: str) -> bool:
        return name in self.randoms or (stem_of(name) in self.randoms and name not in self.parameters)

    def variable(self, name: str) -> str:
        """The random variable that a letter stands for or is a value of: X for x, unless x itself is random."""
        other = name[0].swapcase() + name[1:]
        is_latin = len(name) == 1 or name[1] == "_"
        if not is_latin or self.is_random(name) or name in self.parameters or name.endswith("_0"):
            return name
        if self.is_random(other) or stem_of(other) in self.variables:
            return other
        is_taken = any(entry_for(self.shapes, each) is not None for each in (name, other))
        return name if is_taken or name[0].isupper() else other

    def law_of(self, name: str) -> Law | None:
        """A variable's own law. One draw and a sample of draws stand in for each other."""
        if name in self.parameters and name not in self.laws:
            return None
        law = entry_for(self.laws, name) or self.laws.get(f"{name}_*") or self.laws.get(stem_of(name))
        return law if law is None or not set(INDICES) & law.parameters else law.substituted(indices_of(name))
