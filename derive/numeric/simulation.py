"""Joint draws of several variables from their declared laws, each after its parents. Nothing derived is used.

A variable that NumPy cannot draw, or that is pinned to a value, weights the draws, which are then resampled.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sympy import Basic, Symbol

from derive.core.joint import JointDensity, JointTable
from derive.core.law import Law
from derive.core.logic import all_of
from derive.core.model import Model
from derive.core.nodes import Indicator
from derive.numeric import tensors
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.sampling import draw_sample
from derive.numeric.tensors import lift
from derive.numeric.working import WorkingEvaluator
from derive.numeric.world import World

# How many times as many are proposed, where they have weights, and how often the proposal is refitted.
_SURPLUS, _ROUNDS = 10, 3
_MOST_NUMBERS = 2 * 10**7
_FEWEST = 300


class NoLaw(Unevaluable):
    """The declarations leave open what to draw."""


@dataclass
class Simulation:
    model: Model
    values: Mapping[str, Any]
    generator: np.random.Generator
    pins: Mapping[str, float] = field(default_factory=dict)
    # Formulas that are 1 where a condition holds, and 0 elsewhere.
    events: Sequence[Basic] = ()
    # Those of the last run: the variables that were drawn, and the ones among them that have no parents.
    drawn: dict[str, Array] = field(default_factory=dict)
    roots: list[str] = field(default_factory=list)

    def evaluator(self) -> WorkingEvaluator:
        """For formulas in the parameters, and for exact means."""
        return _Run(self, 1, {}).evaluator

    def draws(self, formulas: Sequence[Basic], size: int) -> list[Array]:
        """Each formula's values. There are fewer than `size` if the conditions are seldom met."""
        proposals: dict[str, tuple[float, float]] = {}
        count = size
        for attempt in range(1 + _ROUNDS):
            run = _Run(self, count, proposals)
            values = [run.listed(formula) for formula in formulas]
            weights = run.weights()
            self.roots, self.drawn = run.roots, {name: run.listed(Symbol(name)) for name in run.names}
            if not run.is_weighted:
                return values
            count = max(size, min(_SURPLUS * size, _MOST_NUMBERS // len(run.names)))
            if not weights.any():
                continue
            # Resampling half of the effective number repeats few of the draws.
            usable = int(weights.sum() ** 2 / (weights**2).sum() / 2)
            kept = self.generator.choice(run.size, min(size, max(usable, _FEWEST)), p=weights / weights.sum())
            self.drawn = {name: each[kept] for name, each in self.drawn.items()}
            for name in run.proposed:
                low, centre, high = np.quantile(self.drawn[name], (0.2, 0.5, 0.8))
                proposals[name] = centre, high - low or abs(centre) / 10 or 1.0
            if usable >= size or (usable >= _FEWEST and run.size == count and (not run.proposed or attempt == _ROUNDS)):
                return [each[kept] for each in values]
        raise Unevaluable("the condition is too rare to simulate")


class _Run(World):
    """A world in which each random variable has all of its draws along one axis."""

    def __init__(self, simulation: Simulation, size: int, proposals: Mapping[str, tuple[float, float]]) -> None:
        super().__init__(simulation.model, 0)
        self.simulation, self.size, self.proposals, self.random = simulation, size, proposals, simulation.generator
        self.values = dict(simulation.values)
        self.evaluator = WorkingEvaluator({}, world=self)
        self.evaluate, self.axis = self.evaluator.value, self.evaluator.new_axis(size)
        self.names, self.roots, self.proposed = list[str](), list[str](), list[str]()
        self.factors: list[Array] = []

    @property
    def is_weighted(self) -> bool:
        return bool(self.factors)

    def listed(self, formula: Basic) -> Array:
        return self._flat(self.evaluate(formula))

    def _flat(self, value: Any) -> Array:
        """A number, or a row of numbers, for each draw."""
        rows = tensors.gathered(value, self.axis, self.size).reshape(self.size, -1)
        return rows[:, 0] if rows.shape[1] == 1 else rows

    def weights(self) -> Array:
        for name in self.simulation.pins:
            self.value(name)
        self.factors += [self.listed(event) for event in self.simulation.events]
        for joint in self.model.joints:
            if isinstance(joint, JointDensity) and any(each.name in self.names for each in joint.variables):
                at = {point: self.value(each.name) for point, each in zip(joint.points, joint.variables, strict=True)}
                there = self.evaluator.bound(at)
                self.factors += [
                    self._flat(there.value(f)) for f in (Indicator(all_of([*joint.conditions])), joint.density)
                ]
        return np.asarray(np.nan_to_num(np.prod(self.factors, axis=0), posinf=0.0))

    def _draw(self, name: str) -> Any:
        model = self.model
        if (law := model.law_of(name)) is None:
            raise NoLaw(f"{name} has no {'declared law' if model.is_random(name) else 'value'}")
        joint = next((joint for joint in model.joints if Symbol(name) in joint.variables), None)
        has_parents = any(model.is_random(symbol.name) for symbol in law.parameters)
        self.names.append(name)
        self.roots += [name] * (not has_parents if joint is None else joint.variables[0].name == name)
        if (pin := self.simulation.pins.get(name)) is not None:
            if not isinstance(joint, JointDensity):
                self.factors.append(self._flat(self.evaluator.density_of(law, lift(pin))))
            return lift(pin)
        if isinstance(joint, JointTable) and not self.simulation.pins.keys() & set(map(str, joint.variables)):
            return self._from_table(joint, name)
        if isinstance(joint, JointDensity) or (has_parents and law.origin is None):
            values = self._proposed(law, name)
            if joint is None or isinstance(joint, JointTable):
                self.factors.append(self._flat(self.evaluator.density_of(law, tensors.spread(values, self.axis))))
        elif law.origin is not None and has_parents:
            values = self._given_parents(law)
        else:
            values = draw_sample(plainly(law, self.evaluator), self.evaluator, self.random, self.size)
        return tensors.spread(values, self.axis)

    def _from_table(self, table: JointTable, name: str) -> Array:
        cells = np.array([[float(self.evaluate(value)) for value in cell] for cell in table.masses])
        masses = np.array([float(self.evaluate(mass)) for mass in table.masses.values()])
        columns = self.random.choice(cells, self.size, p=masses / masses.sum()).T
        for variable, column in zip(table.variables, columns, strict=True):
            self.values[variable.name] = tensors.spread(column, self.axis)
            self.names += [variable.name] * (variable.name != name)
        self.roots += [table.variables[0].name] * (table.variables[0].name != name)
        return np.asarray(self.values[name])

    def _given_parents(self, law: Law) -> Array:
        assert law.origin is not None
        sampler, parameters = law.origin.sampler, [self.listed(each) for each in law.origin.sampler_arguments]
        try:
            try:
                return np.asarray(sampler(self.random, self.size, *parameters), dtype=float)
            except TypeError:  # a number of trials is rounded, one at a time
                return np.array(
                    [sampler(self.random, 1, *row)[0] for row in zip(*parameters, strict=True)], dtype=float
                )
        except ValueError:
            raise Unevaluable("NumPy cannot sample at these parameters") from None

    def _proposed(self, law: Law, name: str) -> Array:
        """From a Cauchy law cut to the support, for the sake of its heavy tails; or evenly from a table."""
        if law.is_table:
            return np.asarray(
                self.random.choice([float(self.evaluate(piece.span.low)) for piece in law.pieces], self.size)
            )
        low, high = (self.listed(end) + side / 2 * law.discrete for end, side in ((law.low, -1), (law.high, 1)))
        usual = np.clip(0, low, high), np.where(np.isfinite(high - low) & (high > low), high - low, 1.0)
        centre, scale = self.proposals.get(name, usual)

        def angle(at: Array) -> Array:
            return np.asarray(np.arctan((at - centre) / scale))

        room = np.nan_to_num(angle(high) - angle(low)).clip(0)
        values = centre + scale * np.tan(angle(low) + room * self.random.random(self.size))
        values = np.round(values) if law.discrete else values
        chance = (
            angle(values + 0.5) - angle(values - 0.5) if law.discrete else 1 / (scale + (values - centre) ** 2 / scale)
        )
        self.factors.append(room / chance)
        self.proposed.append(name)
        return np.asarray(np.nan_to_num(values))


def plainly(law: Law, evaluator: WorkingEvaluator) -> Law:
    """With a typed density in the nodes that the samplers read."""
    pieces = (replace(piece, density=evaluator.plain(piece.density)) for piece in law.pieces)
    return law if law.origin else replace(law, pieces=tuple(pieces))
