"""Running a question about a function."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from derive.api.asking import Inputs, derived, listed
from derive.api.calculated import Calculated
from derive.core.calculation import Calculation, Compiled
from derive.core.solution import Solution
from derive.notation.matrices.problems import Problem, read_problem
from derive.topics.calculus import convexity, derivatives, descent, minima, stabilising
from derive.topics.calculus.sheet import Sheet

if TYPE_CHECKING:
    from derive.numeric.function_check import Bench

_SOLVERS: dict[str, Callable[..., Solution]] = {
    "grad": derivatives.grad,
    "jacobian": derivatives.jacobian,
    "hessian": derivatives.hessian,
    "convexity": convexity.convexity,
    "minimize": minima.minimize,
    "descend": descent.descend,
    "stabilize": stabilising.stabilize,
}


def _compiled(calculation: Calculation, is_stabilised: bool = True) -> Compiled:
    from derive.codegen.calculus import by_name, generate_calculation

    return by_name(generate_calculation(calculation, "run", "", is_stabilised))


def _benches(sheet: Sheet) -> Iterator[Bench]:
    from derive.api.trying import benches, model_of

    definitions = [(sheet.written(name), sheet.written(formula)) for name, formula in sheet.named.items()]
    return benches(model_of(sheet.declarations(), definitions), sheet.calculation("convexity"), is_round=True)


def sheet_for(problem: Problem) -> Sheet:
    return Sheet(problem, _compiled, _benches)


def calculate(
    verb: str, subject: Any, wrt: Any, given: Any, deadline: float, subject_to: Any = None, **options: Any
) -> Calculated:
    inputs = Inputs()
    text = (
        inputs.text(subject) if not isinstance(subject, list | tuple) else f"({', '.join(map(inputs.text, subject))})"
    )
    names, constraints = ([inputs.text(each) for each in listed(part)] for part in (wrt, subject_to))
    options |= {name: inputs.text(options[name]) for name in ("rate", "momentum") if options.get(name) is not None}
    lines = inputs.declarations(given)
    sheets: list[Any] = []

    def solve() -> Solution:
        keeps_vectors = verb in ("grad", "jacobian", "hessian")
        problem = read_problem(
            text, None if verb == "stabilize" else names, lines, constraints, keeps_vectors=keeps_vectors
        )
        sheets.append(sheet := sheet_for(problem))
        return _SOLVERS[verb](sheet, **options)

    return Calculated(verb, derived(solve, sheets, deadline), inputs.symbols)
