"""Structural algebra that needs no knowledge of signs: coefficients, expansion and derivatives."""

from __future__ import annotations

from sympy import Add, Expr, Function, Mul, S, Symbol, cacheit, exp, log

from derive.core import make
from derive.core.data import DataSum
from derive.core.errors import CannotDerive
from derive.core.limits import MOMENT_ORDER
from derive.core.nodes import Absolute, Node, Phi, Sign, depends

Polynomial = dict[int, Expr]
_LARGEST_DEGREE = 2 * MOMENT_ORDER


def is_natural(exponent: Expr) -> bool:
    """Whether a power with this exponent can be multiplied out."""
    return bool(exponent.is_Integer and 0 < exponent.p <= _LARGEST_DEGREE)


def base_and_exponent(factor: Expr) -> tuple[Expr, Expr]:
    """Like `as_base_exp`, which would turn (1/2)^x into 2^(-x)."""
    if factor.is_Pow:
        return factor.base, factor.exp
    return (S.Exp1, factor.args[0]) if isinstance(factor, exp) else (factor, S.One)


def separate(product: Expr, variable: Symbol) -> tuple[Expr, Expr]:
    """(the factors that are free of the variable, the others)."""
    free: list[Expr] = []
    bound: list[Expr] = []
    for factor in Mul.make_args(product):
        (bound if depends(factor, variable) else free).append(factor)
    return Mul._from_args(free), Mul._from_args(bound)


def polynomial(expression: Expr, variable: Symbol) -> Polynomial | None:
    """Coefficients by degree, or None if the expression is no polynomial in the variable."""
    if not depends(expression, variable):
        return {0: expression}
    if expression.is_Symbol:
        return {1: S.One}
    if expression.is_Pow and is_natural(expression.exp):
        parts = [polynomial(expression.base, variable)] * expression.exp.p
    elif expression.is_Add or expression.is_Mul:
        parts = [polynomial(arg, variable) for arg in expression.args]
    else:
        return None
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    if expression.is_Add:
        return _collected([term for part in known for term in part.items()])
    product = known[0]
    for part in known[1:]:
        product = _collected([(i + j, make.product(a, b)) for i, a in product.items() for j, b in part.items()])
    return product


def _collected(terms: list[tuple[int, Expr]]) -> Polynomial:
    by_degree: dict[int, list[Expr]] = {}
    for degree, coefficient in terms:
        by_degree.setdefault(degree, []).append(coefficient)
    totals = {degree: Add(*coefficients) for degree, coefficients in by_degree.items()}
    return {degree: total for degree, total in totals.items() if total is not S.Zero} or {0: S.Zero}


def linear(expression: Expr, variable: Symbol) -> tuple[Expr, Expr] | None:
    """(slope, intercept) of an expression of degree one."""
    coefficients = polynomial(expression, variable)
    if coefficients is None or max(coefficients) != 1:
        return None
    return coefficients[1], coefficients.get(0, S.Zero)


def multiplied_out(expression: Expr, variable: Symbol | None = None, powers: bool = True) -> list[Expr]:
    """The terms after multiplying out brackets: all of them, or those that hold the variable."""
    if variable is not None and not depends(expression, variable):
        return [expression]
    if expression.is_Add:
        free = [] if variable is None else [arg for arg in expression.args if not depends(arg, variable)]
        terms = [term for arg in expression.args if arg not in free for term in multiplied_out(arg, variable, powers)]
        return [*terms, Add(*free)] if free else terms
    if expression.is_Mul:
        parts = [multiplied_out(arg, variable, powers) for arg in expression.args]
    elif powers and expression.is_Pow and expression.base.is_Add and is_natural(expression.exp):
        parts = [multiplied_out(expression.base, variable)] * expression.exp.p
    else:
        return [expression]
    if all(len(part) == 1 for part in parts):
        return [expression]
    terms = parts[0]
    for part in parts[1:]:
        terms = [make.product(a, b) for a in terms for b in part]
        if len(terms) > 8:
            terms = list(Add.make_args(Add(*terms)))
    return terms


@cacheit  # type: ignore[untyped-decorator]
def expand(expression: Expr, powers: bool = True) -> Expr:
    terms = multiplied_out(expression, powers=powers)
    return terms[0] if len(terms) == 1 else Add(*terms)


def collect(terms: list[Expr], variable: Symbol) -> dict[Expr, Expr]:
    """Coefficients by the part of each term that holds the variable (1 for the rest)."""
    coefficients: dict[Expr, Expr] = {}
    for term in terms:
        constant, rest = separate(term, variable)
        coefficients[rest] = coefficients.get(rest, S.Zero) + constant
    return {rest: constant for rest, constant in coefficients.items() if expand(constant) is not S.Zero}


def differentiate(expression: Expr, variable: Symbol) -> Expr:
    """The scalar derivative. A node with no rule raises, and is never taken for a constant."""
    if not depends(expression, variable):
        return S.Zero
    if expression.is_Symbol:
        return S.One
    args = expression.args
    if expression.is_Add:
        return Add(*(differentiate(arg, variable) for arg in args))
    moving = [i for i, arg in enumerate(args) if depends(arg, variable)]
    if expression.is_Mul:
        return Add(*(make.product(*args[:i], differentiate(args[i], variable), *args[i + 1 :]) for i in moving))
    if expression.is_Pow:
        base, exponent = args
        by_base = exponent * base ** (exponent - 1) * differentiate(base, variable) if 0 in moving else S.Zero
        return by_base + (expression * log(base) * differentiate(exponent, variable) if 1 in moving else S.Zero)
    if isinstance(expression, DataSum):
        return DataSum(differentiate(expression.body, variable), expression.size)
    if isinstance(expression, Sign):  # away from its jump
        return S.Zero
    if isinstance(expression, Absolute):
        return expression / args[0] * differentiate(args[0], variable)
    if isinstance(expression, Phi) or (not isinstance(expression, Node) and _has_own_derivative(type(expression))):
        return Add(*(expression.fdiff(i + 1) * differentiate(args[i], variable) for i in moving))
    raise CannotDerive(f"no rule handles {type(expression).__name__} here")


def _has_own_derivative(function: type) -> bool:
    return any("fdiff" in vars(kind) for kind in function.__mro__ if kind is not Function)
