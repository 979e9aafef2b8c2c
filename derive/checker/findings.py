"""A verdict with its evidence, and the counterexample in words."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sympy import Symbol

from derive.checker.trial import Witness
from derive.core.logic import AllOf, Compare
from derive.core.model import split
from derive.core.nodes import Probability
from derive.notation.as_read import as_read
from derive.numeric.quadrature import Unevaluable
from derive.numeric.step_check import Verdict
from derive.numeric.tensors import lift
from derive.numeric.working import WorkingEvaluator

_MOST_SHOWN = 12


@dataclass(frozen=True)
class Counterexample:
    """Values for the names, as numbers or nested lists, and what the two sides come to there."""

    point: dict[str, Any]
    left: Any
    right: Any

    @property
    def _where(self) -> str:
        values = [
            f"{name} {'' if isinstance(value, str) else '= '}{number(value)}" for name, value in self.point.items()
        ]
        return f"at {', '.join(values[:_MOST_SHOWN])}{', …' * (len(values) > _MOST_SHOWN)}, " if values else ""

    @property
    def _sides(self) -> tuple[str, str]:
        digits = next((count for count in (4, 6, 9) if number(self.left, count) != number(self.right, count)), 12)
        return number(self.left, digits), number(self.right, digits)

    def __str__(self) -> str:
        return "{}the left side is {} and the right side is {}".format(self._where, *self._sides)

    def as_change(self, verb: str) -> str:
        """For sides that were each compared with themselves at 0.9 times the variable."""
        return "{}a small move of the variable {verb} {} on the left and {} on the right".format(
            self._where, *self._sides, verb=verb
        )


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    message: str = ""
    counterexample: Counterexample | None = None
    slip: str | None = None
    # The two sides as they were read, where that was not the usual way.
    sides: tuple[str, ...] = ()
    # For a row that differs: the undeclared names that appear in it, or that it loses.
    strangers: frozenset[str] = field(default_factory=frozenset)
    differs: bool = False


def number(value: Any, digits: int = 4) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        opening, closing = "[]" if value and isinstance(value[0], list) else "()"
        return opening + ", ".join(number(part, digits) for part in value) + closing
    return f"{value + 0.0:.{digits}g}".replace("-", "−").replace("inf", "∞").replace("nan", "undefined")


def plain(value: Any) -> Any:
    """A float or nested lists. A number beyond the range of floats stays as its digits."""
    array = lift(value).astype(float)
    if hasattr(value, "context") and value.context.isnormal(value) and not 0 < abs(array.item()) < np.inf:
        return value.context.nstr(value, 4)
    return array.item() if array.size == 1 else array.ravel().tolist() if array.shape[-1] == 1 else array.tolist()


def counterexample(witness: Witness) -> Counterexample:
    evaluator = witness.evaluator
    values = evaluator.world.values | {
        s.name: value for s, value in evaluator.point.items() if s.is_Symbol and s.name[0] != "#"
    }
    point: dict[str, Any] = {}
    data: dict[str, dict[int, Any]] = {}
    for name, value in sorted(values.items(), key=lambda item: (item[0][0] == "#", split(item[0]))):
        stem, indices = split(name)
        if name.startswith("#atoms"):
            point |= _law(evaluator, name.split()[1])
        elif name[0] != "#" and len(indices) == 1 and stem in {*evaluator.model.lengths, *evaluator.model.randoms}:
            data.setdefault(stem, {})[indices[0]] = plain(value)
        elif name[0] != "#":
            point[as_read(Symbol(name))] = plain(value)
    for stem, members in data.items():
        if list(members) == list(range(1, len(members) + 1)) and len(members) > 1:
            point[as_read(Symbol(stem))] = list(members.values())
        else:
            point |= {as_read(Symbol(f"{stem}_{index}")): value for index, value in members.items()}
    return Counterexample(point, plain(witness.left), plain(witness.right))


def _law(evaluator: WorkingEvaluator, name: str) -> dict[str, Any]:
    variable, atoms = Symbol(name), evaluator.world.atoms(name)
    slot = Symbol("#value")
    evaluator.model.randoms.add(name)
    try:
        chances = [
            float(evaluator.bound({slot: atom}).value(Probability(AllOf(Compare(variable, "=", slot)))))
            for atom in atoms
        ]
    except Unevaluable:
        return {}
    if np.array_equal(atoms.ravel(), [0, 1]) and split(name)[0] in evaluator.model.events:
        return {f"P({as_read(variable)})": round(chances[1], 3)}
    entries = ", ".join(f"{number(plain(atom), 3)}: {chance:.2f}" for atom, chance in zip(atoms, chances, strict=True))
    return {as_read(variable): f"~ {{{entries}}}"}
