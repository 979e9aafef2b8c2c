"""Verifying a question about a function with the checker's evaluator, which knows none of the rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from sympy import Basic, Expr, S

from derive.api.verification import Verification
from derive.checker.trial import Trial
from derive.codegen.calculus import by_name
from derive.codegen.function import Generated
from derive.core.calculation import Calculation
from derive.core.forms import Labelled
from derive.core.model import Definition, Model, key_of
from derive.core.solution import Chain, Row, Solution
from derive.core.tensors import shape_of
from derive.notation.printing import Latex
from derive.notation.working.declarations import declare, in_order
from derive.numeric.function_check import Bench, check_calculation
from derive.numeric.named import Value
from derive.numeric.quadrature import Unevaluable
from derive.numeric.step_check import POINTS, RowCheck
from derive.numeric.tensors import lift

_WORLDS, _EXAMPLES = 24, 9


def model_of(declared: Iterable[Basic], definitions: Iterable[tuple[Expr, Expr]]) -> Model:
    """It is read from the same lines that head the LaTeX."""
    model = Model()
    for line in in_order(map(Latex(), declared), model):
        declare(line, model)
    for name, formula in definitions:
        name = name.args[1] if isinstance(name, Labelled) else name
        model.definitions[key_of(name)] = Definition(tuple(name.args[1:]), formula)
    return model


def verified(solution: Solution, chains: Sequence[Chain], generated: Generated, seed: int) -> Verification:
    calculation = solution.calculation
    assert calculation is not None
    model = model_of(solution.declared, solution.definitions.items())
    steps = tuple(check for chain in chains for check in _rows(chain, model, calculation))
    results = tuple(check_calculation(calculation, benches(model, calculation, seed), by_name(generated)))
    return Verification(steps, results, "" if results else "no admissible point was found")


def benches(model: Model, calculation: Calculation, seed: int = 0, is_round: bool = False) -> Iterator[Bench]:
    formulas = (calculation.formula, *calculation.claims.values(), *calculation.constraints)
    trial = Trial(model, [S.Zero, *map(calculation.write, formulas)])
    # With as few examples as coefficients, a fit is perfect and has no minimum to check.
    data = (
        array for stem, array in calculation.space.arrays.items() if stem.name in "Xy" and calculation.kind == "minimum"
    )
    lengths = {str(array.axes[0]) for array in data if array.axes[0].is_Symbol} - {
        str(n) for x in calculation.variables for n in shape_of(x)
    }
    for number in range(_WORLDS * seed, _WORLDS * (seed + 1)):
        with suppress(Unevaluable):
            evaluator = trial.evaluator(number, is_round)
            evaluator.world.values |= dict.fromkeys(lengths, _EXAMPLES)
            yield Bench(evaluator, calculation)


def _rows(chain: Chain, model: Model, calculation: Calculation) -> Iterator[RowCheck]:
    """An equation is judged by whether the solution in its chain's `case` satisfies it."""
    if chain.subject is None and chain.case is S.true:
        yield from (RowCheck(row, "assumed") for row in chain.rows)
        return
    model = model.copied()
    for name, _, value in (part.links[0] for part in (chain.case.args if chain.case is not S.true else ())):
        model.definitions[key_of(name)] = Definition(tuple(name.args[1:]), value)
    previous = chain.subject
    for row in chain.rows:
        left, right = row.expression.operands if previous is None else (previous, row.expression)
        trial = Trial(model, [left, right])
        yield _satisfied(row, trial, left, right) if previous is None else _following(row, trial, left, right)
        previous = None if previous is None else row.expression


def _failure(row: Row, left: Value, right: Value) -> RowCheck:
    first, second = (np.ravel(side) for side in np.broadcast_arrays(lift(left), lift(right)))
    worst = np.argmax(np.abs(first - second))
    return RowCheck(row, "fails", {}, (float(first[worst]), float(second[worst])))


def _following(row: Row, trial: Trial, left: Expr, right: Expr) -> RowCheck:
    outcome = trial.run(left, "=", right)
    if outcome.witnesses:
        return _failure(row, outcome.witnesses[0].left, outcome.witnesses[0].right)
    return RowCheck(row, "holds" if outcome.status == "holds" else "unchecked")


def _satisfied(row: Row, trial: Trial, left: Expr, right: Expr) -> RowCheck:
    """Solving loses some digits, so what should be 0 is only small."""
    agreed = 0
    for evaluator in trial.evaluators():
        with suppress(Unevaluable):
            first, second = (lift(evaluator.value(side)) for side in (left, right))
            if np.isfinite(first).all() and np.isfinite(second).all():
                if not np.allclose(first, second, 1e-7, 1e-7):
                    return _failure(row, first, second)
                if (agreed := agreed + 1) == POINTS:
                    break
    return RowCheck(row, "holds" if agreed else "unchecked")
