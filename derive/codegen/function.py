"""A solution as the source of one NumPy function, and as that function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sympy import Add, Basic, Expr, S, Symbol, lambdify

from derive.codegen.python import VALUE, Python, identifier
from derive.codegen.rescue import Rescue, rescue
from derive.codegen.stable import call, stable
from derive.core.facts import Facts
from derive.core.logic import AnyOf, Compare, all_of, any_of, negate
from derive.core.nodes import Cases, Indicator, subexpressions
from derive.core.solution import Solution
from derive.notation.printing import Text

_IMPORTS = {
    "math": "import math",
    "np": "import numpy as np",
    "special": "from scipy import special",
    "runtime": "from derive.codegen import runtime",
}


@dataclass(frozen=True)
class Generated:
    source: str
    function: Callable[..., Any]
    parameters: tuple[Symbol, ...]


def generate(solution: Solution, name: str) -> Generated:
    parameters = _in_order(solution)
    needed = {
        symbol
        for part in (solution.computable, *(c.relation for c in solution.conditions))
        for symbol in part.free_symbols
    }
    needed |= {solution.argument} if solution.target.kind == "density" else set()
    formulas = _lines(solution, VALUE, set(parameters))
    needed |= {symbol for line in formulas if isinstance(line, Rescue) for symbol in line.free_symbols} - {VALUE}
    printer = Python([solution.argument] if solution.argument else [])
    value = VALUE
    lines = [(symbol, call("np.asarray", symbol)) for symbol in parameters]
    lines += [(value, line) for line in formulas]

    returned = call("np.float64", value)
    # lambdify lays out the body; its hook for common subexpressions takes our assignments.
    arguments = [Symbol(identifier(symbol)) for symbol in parameters]
    laid_out = lambdify(
        arguments,
        returned,
        modules=[{}],
        printer=lambda line: printer(line),
        cse=lambda result: (lines, result),
        use_imps=False,
        docstring_limit=0,
    )
    body = inspect.getsource(laid_out).partition("\n")[2]
    # A parameter that the result does not depend on may be left out, so positions would be ambiguous.
    signature = [identifier(symbol) + "=np.nan" * (symbol not in needed) for symbol in parameters]
    signature = signature if needed >= set(parameters) else ["*", *signature]
    code = f'@np.errstate(all="ignore")\ndef {name}({", ".join(signature)}):\n    """{_summary(solution)}"""\n{body}'
    source = "\n".join(line for module, line in _IMPORTS.items() if f"{module}." in code) + f"\n\n\n{code}"
    namespace: dict[str, Any] = {}
    exec(compile(source, f"<derive {name}>", "exec"), namespace)
    return Generated(source, namespace[name], parameters)


def _summary(solution: Solution) -> str:
    families = " and ".join(law.origin.name for law in solution.laws if law.origin)
    return f"{solution.title}{f' of {families}' if families else ''}: {Text()(solution.subject)}."


def _in_order(solution: Solution) -> tuple[Symbol, ...]:
    """The result's own variable, then each family's parameters as typed, then the rest by name."""
    typed = [argument for law in solution.laws if law.origin for _, argument in law.origin.arguments]
    order = [solution.argument, *(node for argument in typed for node in subexpressions(argument))]
    return tuple(sorted(solution.parameters, key=lambda s: (order.index(s) if s in order else len(order), s.name)))


def _lines(solution: Solution, value: Symbol, parameters: set[Symbol]) -> list[Expr]:
    """The formula, and then a line for each place where it does not apply."""
    domain = [statement for statement in dict.fromkeys(solution.domain) if statement.free_symbols <= parameters]
    facts = Facts().assume(*solution.domain)
    assumed = Facts().assume(*solution.assumptions)
    lines = [stable(solution.computable, assumed)]
    if (rescued := rescue(solution, value, assumed)) is not None:
        lines.append(rescued)
    x, statistic = solution.argument, solution.target.statistic
    is_cdf = isinstance(statistic, Indicator) and statistic.args[0] == Compare(solution.laws[0].random, "<=", x or 0)
    if x is not None and (is_cdf or solution.target.kind == "density"):
        at_infinity = call("np.heaviside", x, 0) if is_cdf else call("np.minimum", call("np.abs", x), 0)
        lines.append(Cases(value, call("np.isfinite", x), at_infinity, S.true))
    failures = [(stable(_broken(c.relation), facts), c.otherwise) for c in solution.conditions]
    if len({otherwise for _, otherwise in failures}) > 1:
        outside = Add(*(Cases(otherwise, broken, S.Zero, S.true) for broken, otherwise in failures))
        lines.append(Cases(outside, any_of([broken for broken, _ in failures]), value, S.true))
    elif failures:
        lines.append(
            Cases(failures[0][1], any_of(list(dict.fromkeys(broken for broken, _ in failures))), value, S.true)
        )
    if domain := _strongest(domain):
        lines.append(Cases(S.NaN, _broken(all_of(domain)), value, S.true))
    return lines


def _strongest(domain: list[Basic]) -> list[Basic]:
    """σ > 0 makes σ² > 0 needless."""
    return [d for index, d in enumerate(domain) if not Facts().assume(*domain[:index]).holds(d)]


def _broken(condition: Basic) -> Basic:
    """The negation, as one flat list of ways to fail. Each is false for a parameter that was left out as nan."""
    return any_of(list(_alternatives(negate(condition))))


def _alternatives(condition: Basic) -> Iterator[Basic]:
    for part in condition.args if isinstance(condition, AnyOf) else ():
        yield from _alternatives(part)
    if not isinstance(condition, AnyOf):
        yield condition
