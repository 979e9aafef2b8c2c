"""Checking the compiled answer to a question about a function: by finite differences, or by a numeric optimiser."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sympy import Basic, Expr, Integer, Symbol

from derive.core.calculation import Calculation, Compiled, Definite, Semidefinite
from derive.core.forms import Labelled
from derive.core.tensors import Array, Determinant, Partial, names_in, stem_of
from derive.numeric.quadrature import Unevaluable
from derive.numeric.result_check import ResultCheck
from derive.numeric.step_check import POINTS
from derive.numeric.tensors import lift
from derive.numeric.working import WorkingEvaluator

Function = Callable[..., Any]
_AGREEMENT = 1e-6


@dataclass
class Bench:
    """One admissible value for every name of a calculation."""

    evaluator: WorkingEvaluator
    calculation: Calculation

    def value(self, formula: Basic, at: Mapping[Symbol, Any] | None = None) -> Any:
        evaluator = self.evaluator.bound(at) if at else self.evaluator
        return lift(evaluator.value(self.calculation.write(formula)))

    def pieces(self, name: Expr) -> tuple[list[Symbol], tuple[int, ...]]:
        """The evaluator's names for the parts of an array, and the array's shape."""
        space, write = self.calculation.space, self.calculation.write
        if not isinstance(name, Array):
            return [Symbol(self.evaluator.name_of(_meaning(write(name.base if name.is_Pow else name))))], ()
        lengths = tuple(map(self.evaluator.whole_number, name.axes[len(name.indices) :]))
        is_whole = name.stem not in space.families or name.stem in space.stacks.values() or name.indices
        count = len(lengths) if name.stem in space.from_zero else 0 if is_whole else space.families[name.stem]
        ends = (space.ends(name, len(name.indices) + axis) for axis in range(count))
        places = product(*(range(low, self.evaluator.whole_number(high) + 1) for low, high in ends))
        return [
            Symbol(self.evaluator.name_of(_meaning(write(name.at(*map(Integer, place)))))) for place in places
        ], lengths

    def array(self, name: Expr) -> Any:
        pieces, shape = self.pieces(name)
        return np.reshape([lift(self.evaluator.value(piece)) for piece in pieces], shape)

    def placed(self, names: Sequence[Expr], values: Iterable[Any]) -> dict[Symbol, Any]:
        """The point at which the names have these values."""
        point = {}
        for name, value in zip(names, values, strict=True):
            pieces, _ = self.pieces(name)
            for piece, part in zip(pieces, np.reshape(value, (len(pieces), -1)), strict=True):
                own = lift(self.evaluator.value(piece)).shape
                part = np.sqrt(part) if name.is_Pow else part
                point[piece] = float(part[0]) if own == (1, 1) else part.reshape(own)
        return point

    def meets(self, conditions: Iterable[Basic], at: Mapping[Symbol, Any] | None = None) -> bool:
        for condition in conditions:
            if isinstance(condition, Definite):
                matrix = self.value(condition.args[0], at)
                if np.linalg.eigvalsh(matrix + matrix.T)[0] < (0 if isinstance(condition, Semidefinite) else 1e-3):
                    return False
            elif not self.evaluator.bound(at or {}).holds(self.calculation.write(condition)):
                return False
        return True


def _meaning(written: Expr) -> Expr:
    return written.args[1] if isinstance(written, Labelled) else written


def check_calculation(calculation: Calculation, benches: Iterable[Bench], function: Compiled) -> list[ResultCheck]:
    from derive.numeric import optimum_check

    judge = {
        "equal": _by_differences,
        "minimum": optimum_check.by_optimiser,
        "convexity": optimum_check.by_chords,
        "descent": optimum_check.by_stepping,
    }[calculation.kind]
    checks: list[ResultCheck] = []
    for bench in benches:
        with suppress(Unevaluable), np.errstate(all="ignore"):
            if bench.meets(calculation.requirements):
                arguments = {str(stem_of(name)): bench.array(name) for name in function.names}
                checks.append(judge(bench, lambda **more: function(**arguments | more)))  # noqa: B023
        if len(checks) == (POINTS if bench.evaluator.world.values else 1):
            break
    return checks


def _by_differences(bench: Bench, compiled: Function) -> ResultCheck:
    found, checks = compiled(), []
    for node in bench.calculation.formula.atoms(Determinant):
        if names_in(node) <= names_in(bench.calculation.formula) and np.linalg.cond(bench.value(node.args[0])) > 1e10:
            raise Unevaluable("Jacobi's formula needs an invertible matrix")
    for key, claim in bench.calculation.claims.items():
        value, error = bench.evaluator.estimate(bench.calculation.write(claim))
        wanted, claimed = lift(value).ravel(), np.ravel(found[key] if key else found)
        scale = np.abs(wanted).max()
        if not np.isfinite(scale) or not error <= 1e-5 * max(scale, 1e-3):
            raise Unevaluable("the differences do not settle there")
        if not np.isfinite(bench.value(bench.calculation.formula)).all():
            raise Unevaluable("the function has no value there")
        method = "finite differences" if claim.has(Partial) else "definition"
        if claimed.shape != wanted.shape:
            return ResultCheck(method, False, {}, claimed.size, wanted.size, quantity="the number of entries")
        gaps = np.nan_to_num(np.abs(claimed - wanted), nan=np.inf)
        ok = bool(gaps.max() <= _AGREEMENT * scale + 10 * float(error) + 1e-9)
        at = int(np.argmax(np.abs(wanted) if ok else gaps))
        checks.append(
            ResultCheck(
                method,
                ok,
                {},
                float(claimed[at]),
                float(wanted[at]),
                quantity="at a random point, " + ("an entry" if wanted.size > 1 else "the result"),
            )
        )
    return min(checks, key=lambda check: check.ok)
