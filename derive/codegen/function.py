"""A solution as the source of one NumPy function, and as that function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Any

from sympy import Add, Basic, Expr, S, Symbol, lambdify

from derive.codegen.pointwise import in_blocks
from derive.codegen.program import INDENT, Program
from derive.codegen.python import VALUE, IfNotFinite, Python, identifier
from derive.codegen.quick import quick
from derive.codegen.rescue import Rescue, rescue
from derive.codegen.stable import call, stable
from derive.core.data import for_every_row, is_datum
from derive.core.facts import Facts
from derive.core.logic import AnyOf, Compare, all_of, any_of, negate
from derive.core.nodes import Cases, Indicator, depends, subexpressions
from derive.core.solution import Solution
from derive.notation.printing import Text

_IMPORTS = {
    "math": "import math",
    "np": "import numpy as np",
    "special": "from scipy import special",
    "arrays": "from derive.codegen import arrays",
    "optimisers": "from derive.codegen import optimisers",
    "runtime": "from derive.codegen import runtime",
    "samples": "from derive.codegen import samples",
    "search": "from derive.codegen import search",
}


@dataclass(frozen=True)
class Generated:
    source: str
    function: Callable[..., Any]
    parameters: tuple[Symbol, ...]


def generate(solution: Solution, name: str) -> Generated:
    parameters = parameters_of(solution)
    program = Program.of(solution, solution.sample) if solution.sample else None
    formulas = [solution.computable, *(c.relation for c in (*solution.conditions, *solution.guards))]
    needed = {symbol for part in formulas for symbol in part.free_symbols}
    if program:
        program.take([symbol for symbol in parameters if is_datum(symbol)])
        program.define_all(needed)
        needed |= {s for formula in solution.definitions.values() for s in formula.free_symbols}
        needed |= set(program.sample.columns)
    needed |= {solution.argument} if solution.outcome or solution.target.kind == "density" else set()
    formulas = _lines(solution, VALUE, set(parameters), program)
    needed |= {symbol for line in formulas if isinstance(line, Rescue) for symbol in line.free_symbols} - {VALUE}
    printer = Python([solution.argument] if solution.argument else [])
    # `[()]` makes one number a scalar, whose arithmetic is ten times as fast as an array's.
    opening = ["{0} = np.asarray({0}, dtype=float)[()]".format(identifier(s)) for s in parameters if not is_datum(s)]
    lines = [(VALUE, program.hoist(line) if program else line) for line in formulas]
    # lambdify lays out the rest; its hook for common subexpressions takes our assignments.
    laid_out = lambdify(
        [Symbol(identifier(symbol)) for symbol in parameters],
        call("np.float64", VALUE),
        modules=[{}],
        printer=lambda line: printer(line),
        cse=lambda result: (lines, result),
        use_imps=False,
        docstring_limit=0,
    )
    head = "".join(f"{INDENT}{line}\n" for line in (*opening, *(program.lines if program else ())))
    generated = assembled(solution, name, parameters, needed, head + inspect.getsource(laid_out).partition("\n")[2])
    if program is None and solution.argument in parameters:
        return replace(generated, function=in_blocks(generated.function, identifier(solution.argument)))
    return generated


def generate_record(solution: Solution, name: str, results: dict[str, Expr]) -> Generated:
    """A function that returns a dict, from one inner function for each of its entries."""
    parameters, lines = parameters_of(solution), []
    for key, result in results.items():
        own = generate(replace(solution, result=result), f"_{key}")
        body = own.source.partition('"""\n')[2].rstrip()
        lines += [f"def _{key}({', '.join(map(identifier, parameters))}):", *body.splitlines(), ""]
    arguments = ", ".join(map(identifier, parameters))
    lines.append("return {" + ", ".join(f'"{key}": _{key}({arguments})' for key in results) + "}")
    return assembled(solution, name, parameters, solution.result.free_symbols, indent("\n".join(lines) + "\n", INDENT))


def assembled(
    solution: Solution, name: str, parameters: tuple[Symbol, ...], needed: set[Symbol], body: str
) -> Generated:
    # A parameter that the result does not depend on may be left out, so positions would be ambiguous.
    signature = [identifier(symbol) + "=np.nan" * (symbol not in needed) for symbol in parameters]
    is_ordered = sorted(parameters, key=lambda symbol: symbol not in needed) == list(parameters) and solution.sample
    signature = signature if needed >= set(parameters) or is_ordered else ["*", *signature]
    code = f'@np.errstate(all="ignore")\ndef {name}({", ".join(signature)}):\n    """{_summary(solution)}"""\n{body}'
    return Generated(*compiled(code, name), parameters)


def compiled(code: str, name: str) -> tuple[str, Callable[..., Any]]:
    """The source of a function with the imports that it needs, and the function."""
    source = "\n".join(line for module, line in _IMPORTS.items() if f"{module}." in code) + f"\n\n\n{code}"
    namespace: dict[str, Any] = {}
    exec(compile(source, f"<derive {name}>", "exec"), namespace)
    return source, namespace[name]


def _summary(solution: Solution) -> str:
    families = " and ".join(law.origin.name for law in solution.laws if law.origin)
    return f"{solution.title}{f' of {families}' if families else ''}: {Text()(solution.subject)}."


def parameters_of(solution: Solution) -> tuple[Symbol, ...]:
    """The result's own variable, the data, each family's parameters as typed, then the rest by name."""
    sample, symbols = solution.sample, solution.parameters
    if sample is not None:
        symbols -= {sample.size, *(solution.target.unknowns if solution.target.kind == "optimum" else ())}
        symbols -= {sample.datum} if solution.target.kind == "information" else set()
    typed = [argument for law in solution.laws if law.origin for _, argument in law.origin.arguments]
    named = (Symbol(n.name.removesuffix("^2")) for argument in typed for n in subexpressions(argument) if n.is_Symbol)
    order = [solution.argument, *(sample.columns if sample else ()), *named]
    return tuple(sorted(symbols, key=lambda s: (order.index(s) if s in order else len(order), s.name)))


def _lines(solution: Solution, value: Symbol, parameters: set[Symbol], program: Program | None) -> list[Expr]:
    """The formula, and then a line for each place where it does not apply."""
    # A posterior density is 0 outside the range of its variable, so that range is no part of the domain.
    ranged = parameters - ({solution.argument} if solution.target.kind == "posterior" else set())
    domain = [statement for statement in dict.fromkeys(solution.domain) if statement.free_symbols <= ranged]
    facts = Facts().assume(*solution.domain)
    assumed = program.facts if program else Facts().assume(*solution.assumptions)
    spelled = program.spelled if program else lambda formula: formula
    lines = [quick(stable(spelled(solution.computable), assumed), [solution.argument] if solution.argument else [])]
    if (rescued := rescue(solution, value, assumed)) is not None:
        lines.append(rescued)
    x, statistic = solution.argument, solution.target.statistic
    is_cdf = isinstance(statistic, Indicator) and statistic.args[0] == Compare(solution.laws[0].random, "<=", x or 0)
    if x is not None and (is_cdf or solution.target.kind == "density"):
        at_infinity = call("np.heaviside", x, 0) if is_cdf else call("np.minimum", call("np.abs", x), 0)
        mended = Cases(value, call("np.isfinite", x), at_infinity, S.true)
        lines.append(IfNotFinite(x, mended) if depends(lines[0], x) else mended)
    conditions = [*solution.conditions, *solution.guards]
    failures = [(stable(broken(spelled(c.relation)), facts), c.otherwise) for c in conditions]
    if len({otherwise for _, otherwise in failures}) > 1:
        outside = Add(*(Cases(otherwise, test, S.Zero, S.true) for test, otherwise in failures))
        lines.append(Cases(outside, any_of([test for test, _ in failures]), value, S.true))
    elif failures:
        lines.append(Cases(failures[0][1], any_of(list(dict.fromkeys(test for test, _ in failures))), value, S.true))
    if domain := _strongest(domain):
        domain = [whole for part in domain for whole in for_every_row(part, program.sample.size)] if program else domain
        lines.append(Cases(S.NaN, broken(all_of(domain)), value, S.true))
    return lines


def _strongest(domain: list[Basic]) -> list[Basic]:
    """σ > 0 makes σ² > 0 needless."""
    return [d for index, d in enumerate(domain) if not Facts().assume(*domain[:index]).holds(d)]


def broken(condition: Basic) -> Basic:
    """The negation, as one flat list of ways to fail. Each is false for a parameter that was left out as nan."""
    return any_of(list(_alternatives(negate(condition))))


def _alternatives(condition: Basic) -> Iterator[Basic]:
    for part in condition.args if isinstance(condition, AnyOf) else ():
        yield from _alternatives(part)
    if not isinstance(condition, AnyOf):
        yield condition
