"""One admissible value for every name, drawn when it is first asked for and the same for the same number."""

from __future__ import annotations

import random
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Basic, Expr, Rational, Symbol

from derive.core.exact import release, substitute
from derive.core.logic import Compare, IsInteger
from derive.core.model import Model, entry_for, indices_of, member, split, stem_of
from derive.core.nodes import Sum
from derive.distributions.vectors import family_of
from derive.numeric.points import draw_points
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.tensors import lift

# Unequal sizes show a missing transpose. 2 comes last, because 2 + 2 = 2 · 2 = 2².
_SIZES = ((3, 4, 2, 5), (4, 3, 5, 2), (5, 2, 3, 4), (3, 5, 4, 2), (2, 4, 3, 5))
_ROUND_SIZES = ((2, 3, 4, 5), (3, 2, 4, 5))
_LARGEST_DIMENSION = 400
_FIRST_WIDE_WORLD = 9
_ATOMS = 3
FEATURES = 12


class World:
    """A name with no declared range is positive, unless its stem is among the `signed`."""

    def __init__(self, model: Model, number: int, is_round: bool = False, signed: Collection[str] = ()) -> None:
        self.model, self.number, self.is_round, self.signed = model, number, is_round, signed
        self.values: dict[str, Any] = {}
        # A stem that gets other values than it would, to see whether a formula depends on it.
        self.redrawn = ""
        # Set by the evaluator: the value of a formula in this world.
        self.evaluate: Callable[[Basic], Any] = float

    def generator(self, purpose: str) -> random.Random:
        is_redrawn = self.redrawn and self.redrawn in map(stem_of, purpose.split())
        return random.Random(f"{purpose} {self.number}{' again' * bool(is_redrawn)}")

    def value(self, name: str) -> Any:
        if name not in self.values:
            self.values[name] = self._draw(name)
        return self.values[name]

    def shape(self, name: str) -> tuple[int, int] | None:
        sizes = entry_for(self.model.shapes, name)
        if not sizes:
            return None
        rows, columns, *_ = (*(int(self.evaluate(substitute(size, indices_of(name)))) for size in sizes), 1)
        if not 0 < max(rows, columns) <= _LARGEST_DIMENSION:
            raise Unevaluable(f"{name} is too large to try; give it a symbolic size")
        return rows, columns

    def _draw(self, name: str) -> Any:
        model = self.model
        if name.startswith("#atoms "):
            return self.value(name.replace("atoms", "first"))
        if name.startswith("#first "):
            return self._first_atoms(name.partition(" ")[2])
        if name.startswith("#weights "):
            return self.features(name, FEATURES).reshape(-1, 1) * 0.6
        variable = model.variable(name)
        law = model.law_of(variable)
        is_abstract = law is None and variable not in model.definitions
        if is_abstract and (model.is_random(name) or stem_of(variable) in model.variables):
            atoms = self.atoms(variable)
            return atoms[self.generator(name).randrange(len(atoms))]
        return self._fresh(name, name)

    def _fresh(self, name: str, purpose: str) -> Any:
        if shape := self.shape(name):
            return self._tensor(name, shape, purpose)
        if (value := self._within_ranges(name, purpose)) is not None:
            return value
        generator, model = self.generator(purpose), self.model
        if name in model.sizes:
            orders = _ROUND_SIZES if self.is_round else _SIZES
            return orders[self.number % len(orders)][model.sizes.index(name) % 4]
        if stem_of(name) in model.sizes:  # the size of a group
            return generator.randint(2, 4)
        if name in model.indices:
            return generator.randint(1, 2)
        if name in model.integers:
            return generator.randint(1, 3 + self.number % 4)
        is_signed = stem_of(name) in self.signed or stem_of(name) in model.reals
        return self._number(generator, is_signed and generator.random() < 0.5)

    def _number(self, generator: random.Random, is_negative: bool) -> float:
        """Below 1 in some worlds and above it in others, so that both log(1 − p) and log(a − 1) get their turn."""
        kind = self.number % 3 if self.number % 3 < 2 else generator.randrange(2)
        if self.is_round:
            value = generator.choice((1, 2, 3) if self.number < 4 or kind else (0.5, 0.25, 0.2))
        else:
            value = round(generator.uniform(1.15, 3.4) if kind else generator.uniform(0.12, 0.88), 3)
            value *= generator.choice((0.1, 1, 1, 5)) if self.number >= _FIRST_WIDE_WORLD else 1
        return -value if is_negative else value

    def _within_ranges(self, name: str, purpose: str) -> float | None:
        """Names that share a condition are drawn together. A member of a family is drawn after its parameters."""
        model = self.model
        if not model.conditions and not model.laws:
            return None
        symbol = Symbol(name)
        stem, indices = split(name)
        key = stem + "_*" * len(indices)
        is_alone = purpose != name or not any(name in keys for keys in model.conditions.values())
        names = {name, key}
        stated: dict[Basic, None] = {}
        while more := [
            c
            for c, keys in model.conditions.items()
            if c not in stated and self._joins(keys, names, key) and not c.has(Sum)
        ]:
            stated |= dict.fromkeys(more)
            names |= set() if is_alone else {each for c in more for each in model.conditions[c]}
        hard = [substitute(condition, indices_of(name)) for condition in stated]
        drawn = {symbol} if is_alone else {s for c in hard for s in c.free_symbols if self._is_free(s.name)}
        soft = [wish for each in sorted(drawn, key=str) for wish in self._wishes(each, bool(hard))]
        if not hard and not soft:
            return None
        seed = self.generator(purpose if is_alone else min(map(str, drawn))).getrandbits(32)
        for conditions in ([*hard, *soft], hard):
            conditions = [self._with_known(condition, drawn) for condition in conditions]
            conditions = [condition for condition in conditions if condition.free_symbols]
            is_wide = self.number >= _FIRST_WIDE_WORLD
            if point := _point(tuple(conditions), frozenset(drawn), seed, is_wide, self.is_round):
                self.values |= {} if is_alone else {other.name: point[other] for other in drawn}
                return point[symbol]
        raise Unevaluable(f"no value of {name} meets the declared ranges")

    @staticmethod
    def _joins(keys: frozenset[str], names: set[str], own_key: str) -> bool:
        return not keys.isdisjoint(names) and all(key == own_key or "*" not in key for key in keys)

    def _is_free(self, name: str) -> bool:
        return entry_for(self.model.definitions, name) is None and name not in self.values

    def _with_known(self, condition: Basic, drawn: set[Symbol]) -> Basic:
        """With each other name replaced by its definition or its value."""
        known = {}
        for symbol in condition.free_symbols - drawn:
            definition = self.model.definitions.get(symbol.name)
            is_open = definition is not None and definition.body.free_symbols & drawn
            known[symbol] = self._with_known(definition.body, drawn) if definition and is_open else self._exact(symbol)
        return release(substitute(condition, known))

    def _exact(self, formula: Basic) -> Expr:
        return Rational(str(float(lift(self.evaluate(formula)).flat[0])))

    def _wishes(self, symbol: Symbol, has_range: bool) -> list[Basic]:
        """What use suggests: a value lies in its variable's support, and a size is small."""
        model, name = self.model, symbol.name
        law = model.law_of(model.variable(name))
        wishes = []
        if law is not None and not (law.origin and law.origin.name == "Normal"):
            wishes.append(law.support(symbol))
        if has_range and (name in model.sizes or name in model.integers or name in model.indices):
            wishes += [
                IsInteger(symbol),
                Compare(1 + (name in model.sizes), "<=", symbol, "<=", 2 if name in model.indices else 5),
            ]
        return wishes

    def _tensor(self, name: str, shape: tuple[int, int], purpose: str) -> Array:
        generator, trait = self.generator(purpose), entry_for(self.model.traits, name)
        (stem, indices), (rows, columns) = split(name), shape
        law = self.model.law_of(self.model.variable(name))
        if law and law.origin and (family := family_of(law)):  # a value lies in its variable's support
            *counts, _ = law.origin.sampler_arguments
            even = [*(lift(self.evaluate(count)) for count in counts), np.full(rows, 1 / rows if law.discrete else 3)]
            return np.asarray(family.sampler(np.random.default_rng(generator.getrandbits(32)), 1, *even).T, float)
        if stem + "_*" * (len(indices) + 1) in {key for keys in self.model.conditions.values() for key in keys}:
            entries = (member(stem, (*indices, row + 1)) for row in range(rows))
            return np.array([[self._fresh(each, f"{purpose} {each}")] for each in entries], dtype=float)
        # Entries are positive in every third world, for the sake of logarithms.
        is_signed = trait != "pmf" and (self.number % 3 > 0 or columns > 1) and trait != "positive"
        values = np.array(
            [self._number(generator, is_signed and generator.random() < 0.4) for _ in range(rows * columns)]
        )
        values = values.reshape(shape) / (1 if self.is_round or self.number % 3 == 0 else 2)
        if trait == "pmf":
            return np.asarray(values / values.sum())
        if trait == "unit":
            return np.asarray(values / np.linalg.norm(values))
        if trait == "one-hot":
            return np.eye(rows)[:, [generator.randrange(rows)]]
        return _with_trait(values, trait) if rows == columns else values

    def law_key(self, name: str) -> str:
        """Members of an iid family share their atoms and weights."""
        stem = stem_of(name)
        return f"{stem}_1" if stem in self.model.identical and name != stem else name

    def atoms(self, name: str, adjusted: Callable[[Symbol], Any] | None = None) -> Array:
        """The values of a variable that has no named law. Declared moments move them from where they were first."""
        key = f"#atoms {self.law_key(name)}"
        flat = lift(adjusted(Symbol(key)) if adjusted else self.value(key))
        return flat.reshape(*flat.shape[:-1], *(self.shape(name) or (1, 1)))

    def first_atoms(self, name: str) -> Array:
        return self.atoms(name, lambda key: self.value(key.name.replace("atoms", "first")))

    def _first_atoms(self, name: str) -> Array:
        model, stem = self.model, stem_of(name)
        if stem in model.events:
            count = int(self.evaluate(model.lengths[stem])) if model.traits.get(stem) == "partition" else 0
            return np.arange(1.0, count + 1)[:, None] if count else np.array([[0.0], [1.0]])
        shape = self.shape(name)
        has_range = any(stem in map(stem_of, keys) for keys in model.conditions.values())
        count = shape[0] + 2 if shape else _ATOMS
        drawn = [self.evaluate(value) for value in model.landmarks.get(stem, ()) if not has_range]
        count = max(count, len(drawn) + 1)
        if stem in model.counted and not has_range and not shape:
            count = int(self.evaluate(model.lengths[f"#{stem}"])) + len(drawn) if f"#{stem}" in model.lengths else count
            drawn += range(1, count + 1)
        else:
            drawn += [
                self._fresh(name, f"{name} atom {k}") for k in range(count * (1 + 3 * (has_range or self.is_round)))
            ]
        return np.array(sorted(list(dict.fromkeys(tuple(lift(value).flat) for value in drawn))[:count]))

    def features(self, purpose: str, count: int) -> Array:
        generator = self.generator(purpose)
        return np.array([generator.uniform(-1.5, 1.5) for _ in range(count)])


def _with_trait(matrix: Array, trait: str | None) -> Array:
    if trait == "definite":
        return np.asarray(matrix @ matrix.T / 2 + np.eye(len(matrix)))
    if trait == "symmetric":
        return np.triu(matrix) + np.triu(matrix, 1).T
    if trait == "diagonal":
        return np.diag(np.abs(np.diag(matrix)))
    if trait == "orthogonal":
        return np.linalg.qr(matrix)[0]
    matrix[0] *= -1 if np.linalg.det(matrix) < 0 else 1  # so that log det has a value
    return matrix


@lru_cache(maxsize=2048)
def _point(
    conditions: tuple[Basic, ...], symbols: frozenset[Symbol], seed: int, is_wide: bool, is_round: bool
) -> dict[Symbol, float] | None:
    point = next(draw_points(symbols, conditions, {}, seed, not is_wide, is_round), None)
    return None if point is None else {symbol: float(substitute(value, point)) for symbol, value in point.items()}
