"""Products, powers, exponentials and logarithms, exactly as SymPy would build them.

SymPy asks each new one whether it is zero, imaginary or a disguised logarithm. Our symbols carry no assumptions, so the
answer is nearly always "unknown", and finding that out is most of the cost. Any other case is left to SymPy.
"""

from __future__ import annotations

from functools import cmp_to_key

from sympy import Basic, Expr, Mul, Pow, S, Symbol, cacheit, exp, log

from derive.core.nodes import Node

_CANONICAL_ORDER = cmp_to_key(Basic.compare)
_NO_ASSUMPTIONS = Symbol("x").assumptions0


@cacheit  # type: ignore[untyped-decorator]
def _is_unknown(expression: Expr) -> bool:
    """Whether it is a formula in unknowns and exact real constants, about which SymPy can tell nothing."""
    if expression.is_Symbol:
        return bool(expression.assumptions0 == _NO_ASSUMPTIONS)
    if isinstance(expression, Node):
        return True
    unknown = [arg for arg in expression.args if not _is_constant(arg)]
    is_algebraic = expression.is_Add or expression.is_Mul or expression.is_Pow or isinstance(expression, exp | log)
    return bool(is_algebraic and unknown) and all(map(_is_unknown, unknown))


def _is_constant(expression: Expr) -> bool:
    return bool((expression.is_Rational and expression.p) or expression.is_NumberSymbol)


def _has_log(expression: Expr) -> bool:
    return isinstance(expression, log) or any(map(_has_log, expression.args))


@cacheit  # type: ignore[untyped-decorator]
def exponential(exponent: Expr) -> Expr:
    return exp(exponent, evaluate=not _is_unknown(exponent) or _has_log(exponent))


@cacheit  # type: ignore[untyped-decorator]
def logarithm(argument: Expr) -> Expr:
    return log(argument, evaluate=not _is_unknown(argument))


@cacheit  # type: ignore[untyped-decorator]
def power(base: Expr, exponent: Expr) -> Expr:
    if base is S.Exp1 and _is_unknown(exponent):
        return exponential(exponent)
    if exponent.is_Integer or not _is_unknown(base):
        return Pow(base, exponent)
    if exponent.is_Rational and base.is_Mul:  # its positive constants come out
        constants = [factor for factor in base.args if _is_constant(factor)]
        rest = Mul._from_args([factor for factor in base.args if factor not in constants])
        if not all(constant.is_positive for constant in constants):
            return Pow(base, exponent)
        if constants:
            return product(*(Pow(constant, exponent) for constant in constants), power(rest, exponent))
    is_plain = exponent.is_Rational or (_is_unknown(exponent) and not _has_log(exponent))
    # (x^a)^b is x^(ab) where |a| < 1.
    may_merge = isinstance(base, exp) or (base.is_Pow and not (base.exp.is_Integer and base.base.is_Symbol))
    return Pow(base, exponent, evaluate=may_merge or not is_plain)


@cacheit  # type: ignore[untyped-decorator]
def product(*factors: Expr) -> Expr:
    return Mul(*factors) if len(factors) < 2 or (found := _plain_product(factors)) is None else found


def _plain_product(factors: tuple[Expr, ...]) -> Expr | None:
    """None unless it only takes multiplying the numbers, adding like exponents and sorting."""
    coefficient = S.One
    exponents: dict[tuple[Expr, Expr], Expr] = {}
    for factor in (part for whole in factors for part in (whole.args if whole.is_Mul else (whole,))):
        if factor.is_Rational:
            coefficient = factor if coefficient is S.One else coefficient * factor
            continue
        base, exponent = factor.as_base_exp()
        if (base.is_Atom and not (base.is_Symbol or base.is_NumberSymbol)) or factor.is_Mul:
            return None
        like = base, exponent.as_coeff_Mul()[1]
        if not (exponent.is_Rational or _is_unknown(exponent)) or (like[1].is_Add and exponent.is_Mul):
            return None
        exponents[like] = exponents[like] + exponent if like in exponents else exponent
    parts = []
    for (base, _), exponent in exponents.items():
        part = base if exponent is S.One else power(base, exponent)
        if part.is_Mul or part.is_Number or part.as_base_exp()[0] != base:
            return None
        parts.append(part)
    if coefficient is S.Zero or (len(parts) == 1 and parts[0].is_Add):  # a number is multiplied into a lone bracket
        return None
    parts.sort(key=_CANONICAL_ORDER)
    return Mul._from_args(parts if coefficient is S.One else [coefficient, *parts], True)
