"""The laws of a question about random vectors, with numbers for their parameters and their data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol

from derive.api.pictures.arrays import answer_of, call, chosen, compiled_formula
from derive.api.pictures.scene import Scene
from derive.api.pictures.vector_laws import Drawn
from derive.core.errors import InputError
from derive.core.picture import Role
from derive.core.tensors import Array, is_scalar, shape_of, stem_of
from derive.core.vectors import Cov, Mean
from derive.distributions.vectors import GAUSSIAN, VectorFamily, find_vector_family
from derive.numeric import quadrature
from derive.numeric.tensors import lift

_ROWS, _ROWS_WITH_PRIOR = 40, 8
_CATEGORIES, _TRIALS = 3, 10


def _typical(role: str, number: int, shape: tuple[int, ...]) -> quadrature.Array:
    """A plain value for a parameter of the first law or of the second."""
    places = np.arange(shape[0])
    if role == "covariance":
        spreads = np.resize((1.0, 1.5) if number else (1.5, 1.0), len(places))
        return np.asarray(np.outer(spreads, spreads) * (0.6, -0.4)[number] ** np.abs(places - places[:, None]))
    if role == "mean":
        return np.resize((-1.0, 0.5) if number else (1.0, 2.0), shape)
    weights = np.resize((5.0, 2, 3) if number else (2.0, 3, 5), shape)
    return weights / weights.sum() if role == "probabilities" else weights


class Stage:
    """The laws that the question states, with a value for each name in them and in the `formulas`.

    The `skipped` names get a size and no value: they are random, or unknown, or data.
    """

    def __init__(
        self,
        scene: Scene,
        laws: Sequence[tuple[VectorFamily, Sequence[Expr]]],
        formulas: Sequence[Basic],
        skipped: Sequence[Expr],
    ) -> None:
        calculation = scene.solution.calculation
        assert calculation is not None
        self.scene, self.calculation, space = scene, calculation, calculation.space
        self.answer = answer_of(scene)
        self._simulated: tuple[str, ...] = ()
        hints: dict[Expr, Callable[..., Any] | int] = {}
        lengths: dict[Symbol, int] = {}
        for order, (family, arguments) in enumerate(laws):
            for role, argument in zip(family.roles, arguments, strict=True):
                hints.setdefault(argument, _TRIALS if role == "trials" else partial(_typical, role, order % 2))
            lengths |= dict.fromkeys(shape_of(arguments[-1])[0].free_symbols, 2 if family is GAUSSIAN else _CATEGORIES)
        used = {name for formula in (*formulas, *(a for _, own in laws for a in own)) for name in space.uses(formula)}
        left = {*map(stem_of, (*skipped, *space.definitions)), *space.indices, *space.ranges}
        names = [space.arrays.get(name, name) for name in sorted(used - left, key=str)]
        names += [name for name in self.answer.names if stem_of(name) not in left]
        names += [space.arrays[Symbol(name)] for name in calculation.data]
        counts = {
            each.axes[0]: _ROWS_WITH_PRIOR if laws[1:] else _ROWS for each in skipped if stem_of(each) in space.families
        }
        hints = {name: hint for name, hint in hints.items() if isinstance(name, Array) == callable(hint)}
        shaped = [each for each in skipped if stem_of(each).name not in calculation.data]
        self.bench, self.arguments = chosen(scene, names, lengths | counts, lambda _: True, hints, {}, shaped)
        typed = (stem_of(name) for name in names if name in space.values and name in hints)
        scene.state({stem: self.arguments[stem.name] for stem in typed})
        own = [name for name in names if name not in space.sizes and stem_of(name).name not in calculation.data]
        placed = self.bench.placed(own, [self.arguments[str(stem_of(name))] for name in own])
        self.bench.evaluator = self.bench.evaluator.bound(placed)

    def value(self, formula: Expr) -> quadrature.Array:
        """A column or a matrix. Moments come from the declared laws, and data go through compiled code."""
        space = self.calculation.space
        if formula.has(Mean, Cov) or space.uses(formula).isdisjoint({*space.families, *map(Symbol, self._simulated)}):
            return lift(self.bench.value(formula))
        value = np.asarray(call(compiled_formula(self.calculation, formula), self.arguments))
        return value.reshape(len(np.atleast_1d(value)), -1)

    def drawn(self, node: Basic, label: str = "", role: Role = "main") -> Drawn:
        family, arguments = law_in(node)
        law = Drawn(family, list(map(self.value, arguments)), label or self.called(node), role)
        if not all(np.isfinite(each).all() for each in law.parameters):
            raise quadrature.Unevaluable("a parameter of the law has no value")
        last = law.parameters[-1]
        is_spread = family is not GAUSSIAN or (np.allclose(last, last.T) and np.linalg.eigvalsh(last)[0] > -1e-12)
        is_shares = family is GAUSSIAN or (
            last.min() >= 0 and (np.isclose(last.sum(), 1) if family.discrete else last.all())
        )
        if not (is_spread and is_shares):
            raise InputError(f"these values are not possible for the {family.roles[-1]} of {family.name}")
        return law

    def show(self, formula: Basic) -> str:
        return self.scene.show(self.calculation.write(formula))

    def called(self, node: Basic) -> str:
        family, arguments = law_in(node)
        return f"{'Normal' if family is GAUSSIAN else family.name}({', '.join(map(self.show, arguments))})"

    def entries(self, vector: Expr) -> list[str]:
        if is_scalar(vector):
            return [self.show(vector)] * 2
        if isinstance(vector, Array) and "_" not in vector.stem.name:
            return [self.scene.show(Symbol(f"{vector.stem}_{place}")) for place in (1, 2)]
        return [f"{place} entry of {self.show(vector)}" for place in ("first", "second")]

    def rows(self, node: Basic) -> quadrature.Array:
        """The data of this law: the user's, or else simulated."""
        data, space = node.args[1].whole, self.calculation.space
        name = data.stem.name
        if data in space.values:
            return np.atleast_2d(self.value(data).T)
        if name not in self.arguments:
            count = self.bench.pieces(data)[1][0] if data.axes[1:] else 1
            rows = self.drawn(node).draws(self.scene.generator, count)
            self.arguments[name], self._simulated = rows if data.axes[1:] else rows[0], (name,)
            self.scene.note("The data are simulated from the model at those values.")
        return np.atleast_2d(self.arguments[name])


def law_in(node: Basic) -> tuple[VectorFamily, Sequence[Expr]]:
    """The family and the parameters of a `DensityAt`."""
    return find_vector_family(node.args[0].name) or GAUSSIAN, node.args[2:]
