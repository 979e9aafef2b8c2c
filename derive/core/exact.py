"""Building and substituting with exact numbers, without ever computing a gigantic one."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from operator import is_
from typing import Any

from sympy import (
    Add,
    Basic,
    Expr,
    Mul,
    Pow,
    Rational,
    Symbol,
    beta,
    binomial,
    ceiling,
    exp,
    factorial,
    floor,
    gamma,
    log,
    polygamma,
    sympify,
    zeta,
)

from derive.core import make
from derive.core.errors import CannotDerive
from derive.core.forms import Enclosed, Labelled, Negated, Pinned, Raised
from derive.core.limits import EXACT_DIGITS
from derive.core.nodes import Binder, Decimal, Factors, Node, Quotient, Terms, subexpressions

_FACTORIAL_LIKE = (gamma, factorial, beta, binomial, polygamma, zeta)
_CONSTRUCTORS = {Mul: make.product, Pow: make.power, exp: make.exponential, log: make.logarithm}
_WRITTEN_DIGITS = 40
_LARGEST_ARGUMENT = 35
_LARGEST_COMPUTED = 2000


class Unexpanded(Node):
    """An exact number, such as 2^(10^9) or 100!, that is better left as it is written."""


def digits_of_power(base: Expr, exponent: Expr) -> float:
    """How many digits SymPy would compute on the way to base^exponent."""
    if not exponent.is_Rational or abs(exponent.p) <= exponent.q:
        return 0.0
    numbers = (factor.as_base_exp()[0] for factor in Mul.make_args(base))
    size = sum(math.log10(max(abs(number.p), number.q)) for number in numbers if number.is_Rational)
    return size and size * float(min(abs(exponent), 10**18))


def is_gigantic(function: Any, args: tuple[Expr, ...]) -> bool:
    if function is Pow:
        return digits_of_power(*args) > _WRITTEN_DIGITS and not args[0].free_symbols
    if function is exp:  # SymPy turns e^(c log b) into b^c
        pairs = (term.as_coeff_Mul() for term in Add.make_args(args[0]))
        return (
            any(isinstance(rest, log) and is_gigantic(Pow, (rest.args[0], c)) for c, rest in pairs)
            and args[0].is_number
        )
    if function in (floor, ceiling):
        return bool(args[0].is_number and not args[0].is_Rational and abs(args[0].evalf(2)) > 10**_WRITTEN_DIGITS)
    if function not in _FACTORIAL_LIKE or not all(arg.is_Rational for arg in args):
        return False
    if function is binomial and all(arg.is_Integer and arg >= 0 for arg in args):
        top, bottom = map(int, args)
        return top > 4 * _LARGEST_ARGUMENT and min(bottom, top - bottom) * math.log10(top) > _WRITTEN_DIGITS
    return any(abs(arg) > _LARGEST_ARGUMENT for arg in args)


def build(function: Any, *args: Expr) -> Expr:
    """function(*args), evaluated unless its value is gigantic."""
    if is_gigantic(function, args):
        return Unexpanded(function(*args, evaluate=False))
    if function is beta and all(arg.is_Integer and arg > 0 for arg in args):
        return gamma(args[0]) * gamma(args[1]) / gamma(args[0] + args[1])
    if function is beta and 1 not in args:
        return beta(*args, evaluate=False)  # SymPy would write B(a, a + 1) with a Catalan number
    if function is Pow and digits_of_power(*args) > EXACT_DIGITS:
        raise CannotDerive(f"this needs an exact number of more than {EXACT_DIGITS:,} digits")
    return _CONSTRUCTORS.get(function, function)(*map(sympify, args))


def worked_out(expression: Expr) -> Expr:
    """With its unexpanded numbers computed, if they are of modest size and leave a short result: 501!/500! is 501."""
    held = {node: node.args[0] for node in subexpressions(expression) if isinstance(node, Unexpanded)}
    numbers = (number for inner in held.values() for number in inner.atoms(Rational))
    if not held or expression.has(Binder) or any(abs(number.p) > _LARGEST_COMPUTED for number in numbers):
        return expression
    value = expression.xreplace({node: inner.rewrite(gamma).doit() for node, inner in held.items()})
    is_short = all(max(abs(number.p), number.q) < 10**_WRITTEN_DIGITS for number in value.atoms(Rational))
    return value if is_short else expression


def map_args(expression: Basic, transform: Callable[[Any], Any]) -> Any:
    """The expression with each argument transformed; the same object if none changes."""
    if not (old := expression.args) or isinstance(expression, Unexpanded):
        return expression
    new = [transform(arg) for arg in old]
    return expression if all(map(is_, new, old)) else build(expression.func, *new)


def substitute(expression: Basic, values: Mapping[Any, Any]) -> Any:
    """Replace whole subexpressions, leaving bound variables alone."""
    if expression in values:
        return values[expression]
    if isinstance(expression, Pinned):  # it speaks of the variable, and uses only the value
        variable = expression.args[0]
        indexed = {key: value for key, value in values.items() if key not in (variable, *variable.args[:1])}
        return Pinned(substitute(variable, indexed), substitute(expression.args[1], values))
    if isinstance(expression, Binder) and expression.variable in values:
        inside = {key: value for key, value in values.items() if key != expression.variable}
        outside = (substitute(arg, values) for arg in expression.args[2:])
        return expression.func(substitute(expression.body, inside), expression.variable, *outside)
    return map_args(expression, lambda arg: substitute(arg, values))


def show_substituted(expression: Basic, values: Mapping[Any, Any]) -> Any:
    """Like `substitute`, with each value left standing where it was put: 3·(1/2)², not 3/4."""
    held = {key: value if value.is_Symbol else Factors(value) for key, value in values.items()}
    return substitute(expression, held)


def release(expression: Basic) -> Any:
    """The ordinary SymPy form of something that was arranged for display."""
    if expression.is_Atom:
        return expression
    if isinstance(expression, Factors):
        return make.product(*map(release, expression.args))
    if isinstance(expression, Terms):
        return Add(*map(release, expression.args))
    if isinstance(expression, Quotient):
        return release(expression.args[0]) / release(expression.args[1])
    if isinstance(expression, Negated):
        return -release(expression.args[0])
    if isinstance(expression, Raised):
        return build(Pow, *map(release, expression.args))
    if isinstance(expression, Labelled | Enclosed):
        return release(expression.args[-1])
    if isinstance(expression, _FACTORIAL_LIKE):
        return build(expression.func, *map(release, expression.args))
    return map_args(expression, release)


def exact_decimals(formula: Basic) -> Any:
    """`release`, with each decimal taken as exact."""
    decimals = (node for node in subexpressions(formula) if isinstance(node, Decimal))
    return release(substitute(formula, {node: Rational(Fraction(node.args[0].name)) for node in decimals}))


def fresh_symbol(names: str, taken: set[Symbol]) -> Symbol:
    """The first of the space-separated names that is not taken, or else the first with a subscript."""
    used = {symbol.name for symbol in taken}
    options = names.split()
    stem = options[0].partition("_")[0]
    options += [f"{stem}_{index}" for index in range(1, len(used) + 2)]
    return Symbol(next(name for name in options if name not in used))
