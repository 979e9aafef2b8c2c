"""An estimator as one NumPy function that returns a dict; and any formulas of a solution, measured on data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from sympy import Basic, Expr, Symbol

from derive.codegen.function import Generated, assembled, broken, parameters_of
from derive.codegen.program import INDENT, Program
from derive.codegen.python import identifier
from derive.core.data import Observations, Sample, for_every_row, is_datum
from derive.core.logic import all_of
from derive.core.solution import Solution


def _opened(solution: Solution, sample: Sample, parameters: Sequence[Symbol]) -> Program:
    program = Program.of(solution, sample)
    program.lines += [f"{identifier(s)} = np.float64({identifier(s)})" for s in parameters if not is_datum(s)]
    program.take([symbol for symbol in parameters if is_datum(symbol)])
    return program


def generate_estimator(solution: Solution, sample: Sample, name: str) -> Generated:
    parameters, hats = parameters_of(solution), solution.result.args
    keys = [unknown.name for unknown in solution.target.unknowns]
    program = _opened(solution, sample, parameters)
    domain = [whole for part in solution.domain for whole in for_every_row(part, sample.size)]
    tests = dict.fromkeys([*domain, *(each.relation for each in (*solution.guards, *solution.conditions))])
    early = [test for test in tests if test.free_symbols <= {*parameters, sample.size, *solution.values}]
    late = [test for test in tests if test not in early and not test.free_symbols & set(solution.target.unknowns)]

    def refuse_unless(conditions: list[Basic]) -> None:
        if conditions:
            test = program.printer(program.ready(broken(all_of(conditions))))
            program.lines += [f"if np.any({test}):", f"{INDENT}return dict.fromkeys({keys}, np.nan)"]

    refuse_unless(early)
    program.define_all({*hats, *(symbol for test in late for symbol in test.free_symbols)})
    refuse_unless(late)
    found = ", ".join(f'"{key}": runtime.finite({identifier(hat)})' for key, hat in zip(keys, hats, strict=True))
    body = "".join(f"{INDENT}{line}\n" for line in (*program.lines, f"return {{{found}}}"))
    formulas = [*solution.definitions.values(), *((solution.search.objective,) if solution.search else ())]
    needed = {symbol for formula in formulas for symbol in formula.free_symbols} | set(sample.columns)
    return assembled(solution, name, parameters, needed, body)


def measured(solution: Solution, sample: Sample, data: Observations, formulas: Sequence[Expr]) -> list[float]:
    """nan where a formula needs a symbol that has no value."""
    parameters = parameters_of(solution)
    program = _opened(solution, sample, parameters)
    program.define_all({symbol for formula in formulas for symbol in formula.free_symbols})
    returned = ", ".join(program.printer(program.ready(formula)) for formula in formulas)
    body = "".join(f"{INDENT}{line}\n" for line in (*program.lines, f"return [{returned}]"))
    function = assembled(solution, "measure", parameters, set(), body).function
    given = {
        identifier(s): column[0] if sample.is_single else column
        for s, column in data.columns.items()
        if s in parameters
    }
    return [float(value) for value in function(**given)]


def with_data(generated: Generated, data: Observations) -> Callable[..., Any]:
    """The function with the user's data as the default of each column."""
    function, signature = generated.function, inspect.signature(generated.function)
    defaults = {identifier(s): column if is_datum(s) else column[0] for s, column in data.columns.items()}
    defaults = {name: column for name, column in defaults.items() if name in signature.parameters}

    @wraps(function)
    def bound(*args: Any, **keywords: Any) -> Any:
        return function(**defaults | signature.bind_partial(*args, **keywords).arguments)

    return bound
