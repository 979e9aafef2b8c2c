"""Trying one relation between two expressions in several worlds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from sympy import Basic, Expr, S, Symbol

from derive.checker.event_tables import events_needing_a_table, with_table
from derive.checker.regressions import held_in
from derive.checker.usage import surveyed
from derive.core import forms, nodes
from derive.core.forms import LOG_BASE, Derivative, Negated, Transpose
from derive.core.model import Model, stem_of
from derive.core.nodes import Decimal, Terms
from derive.numeric import tensors
from derive.numeric.algebra import NEIGHBOUR, is_sizeless
from derive.numeric.named import Value
from derive.numeric.quadrature import Unevaluable
from derive.numeric.solving import project
from derive.numeric.step_check import POINTS, compare
from derive.numeric.tensors import ShapeClash, lift
from derive.numeric.working import WorkingEvaluator
from derive.numeric.world import World

_WORLDS = 24
_POINTS_WITH_KINKS = 8
_POINTS_FOR_INEQUALITY = 20
_KINKS = (nodes.Absolute, nodes.Extremum, nodes.Cases, nodes.Indicator)
_OF_A_SAMPLE = (forms.Optimum, forms.Over, nodes.Sum)
# What rounding leaves of a matrix that is 0.
_MATRIX_NOISE = 1e-11
_ORDERS = {"<": -1, "<=": -1, ">": 1, ">=": 1}


@dataclass
class Witness:
    evaluator: WorkingEvaluator
    left: Value
    right: Value
    is_rounded: bool = False


@dataclass
class Outcome:
    # Worlds in which the relation held, other than as 0 = 0 or ∞ = ∞, and those in which it did not.
    agreed: int = 0
    empty: int = 0
    witnesses: list[Witness] = field(default_factory=list)
    # Worlds in which one side had no finite value.
    unbounded: list[Witness] = field(default_factory=list)
    error: Unevaluable | None = None
    doubts: dict[str, None] = field(default_factory=dict)
    is_rounded: bool = False

    @property
    def status(self) -> Literal["holds", "differs", "unknown"]:
        if self.witnesses or (self.unbounded and not self.agreed):
            return "differs"
        return "holds" if self.agreed or self.empty else "unknown"


@dataclass
class Trial:
    """`rounded` gives each decimal that may have been rounded."""

    stated: Model
    expressions: Sequence[Basic]
    base: Expr = S.Exp1
    rounded: Mapping[Decimal, float] = field(default_factory=dict)
    # Worlds already moved to meet the declared constraints, shared between rows.
    solved: dict[Any, dict[str, Value] | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.model = surveyed(self.stated, self.expressions)
        self.nodes = list(self.model.unfolded(*self.expressions))

    @cached_property
    def _under_kinks(self) -> set[str]:
        """|x| = x must not hold merely because x is taken to be positive."""
        kinks = (node for node in self.nodes if isinstance(node, nodes.Absolute | nodes.Extremum))
        return {stem_of(node.name) for node in self.model.unfolded(*kinks) if node.is_Symbol}

    def has(self, *kinds: type) -> bool:
        return any(isinstance(node, kinds) for node in self.nodes)

    def evaluator(self, number: int, is_round: bool = False, redrawn: str = "") -> WorkingEvaluator:
        names = events_needing_a_table(self.model, self.expressions)
        model = with_table(self.model, names, number) if names else self.model
        world = World(model, number, is_round, self._under_kinks if number > 2 else ())
        world.redrawn = redrawn
        evaluator = WorkingEvaluator({} if self.base is S.Exp1 else {LOG_BASE: self.base}, world=world)
        world.evaluate = WorkingEvaluator({}, world=world).value
        if model.constraints:
            self._meet_constraints(evaluator.bound({}))
            world.evaluate = WorkingEvaluator({}, world=world).value
        evaluator.trace.root = evaluator
        return evaluator

    def evaluators(self, count: int = _WORLDS, is_round: bool = False) -> Iterator[WorkingEvaluator]:
        """Those of the first worlds that can meet the constraints."""
        failures = 0
        for number in range(count):
            try:
                evaluator = self.evaluator(number, is_round)
            except Unevaluable:
                if (failures := failures + 1) == number + 1 == 4:
                    raise Unevaluable("no values were found that meet the stated equations") from None
                continue
            yield evaluator

    def _meet_constraints(self, evaluator: WorkingEvaluator) -> None:
        model, world = self.model, evaluator.world
        if any(map(held_in, model.constraints)):
            raise Unevaluable("no values were found that meet the stated equations")
        shapes = tuple(sorted(model.shapes.items()))
        key = (
            *model.constraints.items(),
            *sorted(model.network),
            shapes,
            *model.sizes,
            *model.independences,
            world.number,
            world.is_round,
            world.redrawn,
        )
        if key not in self.solved:
            self.solved[key] = None
            residuals = [Terms(subject, Negated(value)) for subject, value in model.constraints.items()]
            for residual in residuals:
                evaluator.value(residual)
            fixed = {*model.sizes, *model.integers, *model.indices}
            fixed |= {
                name
                for name in world.values
                if name.startswith("#atoms") and name.split()[1].partition("_")[0] in {*model.events, *model.counted}
            }
            free = [name for name in world.values if name not in fixed and not name.startswith("#first")]
            unknowns = [Symbol(name) for name in [name for name in free if name[0] == "#"] or free]
            found = project(evaluator, residuals, unknowns, may_vanish=True) if unknowns else evaluator
            self.solved[key] = world.values | {unknown.name: found.point[unknown] for unknown in unknowns}
        if (values := self.solved[key]) is None:
            raise Unevaluable("no values were found that meet the stated equations")
        world.values = dict(values)

    def run(self, left: Expr, sign: str, right: Expr, is_thorough: bool = False) -> Outcome:
        """A thorough run goes on after the first disagreement, to see whether it is the rule."""
        outcome = Outcome()
        needed = (
            _POINTS_FOR_INEQUALITY
            if sign in _ORDERS
            else _POINTS_WITH_KINKS
            if self.has(*_KINKS, nodes.Probability) or self.model.indices & {s.name for s in left.free_symbols}
            else POINTS
        )
        needed = min(needed, _POINTS_WITH_KINKS) if self.has(nodes.Integral, nodes.Expectation) else needed
        try:
            for attempt, evaluator in enumerate(self.evaluators()):
                self._try(evaluator, left, sign, right, outcome)
                tried = outcome.agreed + outcome.empty + len(outcome.witnesses)
                is_fixed = not evaluator.world.values and evaluator.model is self.model
                if outcome.witnesses:
                    is_done = (
                        not is_thorough
                        or tried >= max(needed, _POINTS_WITH_KINKS)
                        or (len(outcome.witnesses) >= 4 and not outcome.agreed)
                    )
                else:
                    is_done = outcome.agreed >= needed or outcome.empty >= 2 * needed
                if is_fixed or is_done or (attempt >= 2 and isinstance(outcome.error, ShapeClash) and not tried):
                    break
        except Unevaluable as error:
            outcome.error = error
        return outcome

    def _try(self, evaluator: WorkingEvaluator, left: Expr, sign: str, right: Expr, outcome: Outcome) -> None:
        try:
            holds, witness = self.test(evaluator, left, sign, right)
        except Unevaluable as error:
            outcome.error = error if outcome.error is None or isinstance(error, ShapeClash) else outcome.error
            return
        if not holds and not self._is_admissible(evaluator):
            return
        is_finite = [evaluator.is_finite(value) for value in (witness.left, witness.right)]
        if not holds and any(is_finite) and not all(is_finite):
            outcome.unbounded.append(witness)
        elif not holds:
            outcome.witnesses.append(witness)
        elif all(is_finite) and (sign != "=" or evaluator.size(witness.left) > 0 or not evaluator.world.values):
            outcome.agreed += 1
        else:
            outcome.empty += 1
        outcome.is_rounded |= witness.is_rounded
        outcome.doubts |= evaluator.trace.doubts

    def _is_admissible(self, evaluator: WorkingEvaluator) -> bool:
        """Values are drawn one at a time, so they may break a condition on a whole sample, such as max xᵢ < y."""
        wholes = (condition for condition in self.model.conditions if nodes.contains(condition, *_OF_A_SAMPLE))
        try:
            return all(map(evaluator.holds, wholes))
        except Unevaluable:
            return True

    def test(
        self, evaluator: WorkingEvaluator, left: Expr, sign: str, right: Expr, confirms: bool = False
    ) -> tuple[bool, Witness]:
        if self.model.shapes:
            evaluator, right = self._conformed(evaluator, left, right)
        if self.rounded and sign == "=":
            rounded = Witness(evaluator, evaluator.value(left), evaluator.value(right))
            if evaluator.size(rounded.left) == 0:  # 1 − Φ(30) needs more digits
                rounded.left = evaluator.estimate(left)[0]
            if evaluator.distance(rounded.left, rounded.right) > 1e-9 * evaluator.size(
                rounded.left
            ) and self.is_rounding(rounded, left, right):
                return True, replace(rounded, is_rounded=True)
        agrees, a, b = compare(left, right, evaluator, confirms)
        agrees |= all(isinstance(value, np.ndarray) and tensors.size(value) < _MATRIX_NOISE for value in (a, b))
        if self.model.constraints and not agrees and max(map(evaluator.size, (a, b))) < _MATRIX_NOISE:
            raise Unevaluable("the stated equations were met only by making a variable constant")
        witness = Witness(evaluator, a, b)
        if (
            not agrees
            and any(evaluator.mp.isnan(evaluator.size(value)) for value in (a, b))
            and S.NaN not in (left, right)
        ):
            raise Unevaluable("it has no value there")
        if sign in _ORDERS:
            is_ordered = bool(np.all(np.sign(lift(a) - lift(b)) * _ORDERS[sign] >= 0))
            return (agrees and (len(sign) == 2 or bool(evaluator.world.values))) or (not agrees and is_ordered), witness
        return agrees != (sign == "!="), witness

    def _conformed(self, evaluator: WorkingEvaluator, left: Expr, right: Expr) -> tuple[WorkingEvaluator, Expr]:
        """An I takes its size from the other side, and a gradient may be a row or a column."""
        if is_sizeless(left) != is_sizeless(right):
            count = tensors.shape_of(evaluator.value(right if is_sizeless(left) else left))[0]
            evaluator = evaluator.bound({NEIGHBOUR: count}) if count > 1 else evaluator
        first, second = evaluator.value(left), evaluator.value(right)
        shapes = tensors.shape_of(first), tensors.shape_of(second)
        is_loose = self.has(Derivative, forms.Listed, forms.Grid)
        if (
            shapes[0] != shapes[1]
            and shapes[0] == shapes[1][::-1]
            and is_loose
            and (1 in shapes[0] or self._has_jacobian(evaluator))
        ):
            return evaluator, Transpose(right)
        if shapes[0] != shapes[1] and not any(
            tensors.is_scalar(value) and tensors.size(value) == 0 for value in (first, second)
        ):
            raise ShapeClash(f"one side is {tensors.described(first)} and the other is {tensors.described(second)}")
        return evaluator, right

    def _has_jacobian(self, evaluator: WorkingEvaluator) -> bool:
        variables = (node.args[1] for node in self.nodes if isinstance(node, Derivative) and node.args[1].is_Symbol)
        return any(tensors.shape_of(evaluator.value(variable))[1] == 1 for variable in variables)

    def is_rounding(self, witness: Witness, left: Expr, right: Expr) -> bool:
        evaluator, slack = witness.evaluator, 0.0
        for side, value in ((left, witness.left), (right, witness.right)):
            for decimal in set(self.model.unfolded(side)) & self.rounded.keys():
                moved = evaluator.bound({decimal: evaluator.value(decimal) + self.rounded[decimal]})
                slack += evaluator.distance(moved.value(side), value)
        return bool(slack and evaluator.distance(witness.left, witness.right) <= slack * (1 + 1e-6))

    def narrows(self, witness: Witness, left: Expr, right: Expr) -> bool:
        """Whether edited sides nearly agree where the row's own did not. This is far quicker than a run."""
        evaluator = witness.evaluator
        try:
            a, b = evaluator.value(left), evaluator.value(right)
        except Unevaluable:
            return False
        b = b.mT if tensors.shape_of(a) == tensors.shape_of(b)[::-1] != tensors.shape_of(b) else b
        if tensors.shape_of(a) != tensors.shape_of(b):
            return tensors.is_scalar(b)
        return bool(evaluator.distance(a, b) <= (0.02 if self.rounded else 1e-4) * evaluator.size(a) + 1e-9)

    def depends_on(self, expression: Expr, stem: str) -> bool:
        try:
            for number in range(2):
                first, second = (self.evaluator(number, redrawn=name) for name in ("", stem))
                a, b = first.value(expression), second.value(expression)
                if tensors.shape_of(a) != tensors.shape_of(b) or first.distance(a, b) > 1e-6 * first.size(a) + 1e-12:
                    return True
        except Unevaluable:
            return True
        return False
