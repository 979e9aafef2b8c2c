"""What each function name builds."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from sympy import Expr, S, Symbol, beta, binomial, erf, exp, factorial, gamma, log, pi, polygamma, sqrt, zeta

from derive.core.exact import build, substitute
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Expectation, Indicator, Maximum, Minimum, Phi, Variance
from derive.notation.vocabulary import GENERAL_FUNCTIONS

Builder = Callable[..., Expr]

# (name, number of arguments) → builder.
_OURS: dict[tuple[str, int], Builder] = {
    ("log", 1): log,
    ("log", 2): lambda value, base: log(value) / log(base),
    ("log2", 1): lambda value: log(value) / log(2),
    ("log10", 1): lambda value: log(value) / log(10),
    ("exp", 1): exp,
    ("sqrt", 1): sqrt,
    ("abs", 1): Absolute,
    ("sign", 1): lambda value: Indicator(Compare(value, ">", 0)) - Indicator(Compare(value, "<", 0)),
    ("erf", 1): erf,
    ("sech", 1): lambda value: 2 / (exp(value) + exp(-value)),
    ("sigmoid", 1): lambda value: 1 / (1 + exp(-value)),
    ("factorial", 1): partial(build, factorial),
    ("binomial", 2): partial(build, binomial),
    ("C", 2): partial(build, binomial),
    ("Gamma", 1): partial(build, gamma),
    ("B", 2): partial(build, beta),
    ("Beta", 2): partial(build, beta),
    ("beta", 2): partial(build, beta),
    ("Phi", 1): Phi,
    ("phi", 1): lambda z: exp(-(z**2) / 2) / sqrt(2 * pi),
    ("erfc", 1): lambda z: 2 * Phi(-sqrt(2) * z),
    ("psi", 1): partial(build, polygamma, S.Zero),
    ("zeta", 1): partial(build, zeta),
    ("E", 1): Expectation,
    ("Var", 1): Variance,
}


def builder(name: str, count: int) -> Builder | None:
    if name in ("max", "min"):
        return None if count < 2 else Maximum if name == "max" else Minimum
    if name in GENERAL_FUNCTIONS:
        return partial(_general, name) if count == (2 if name in ("gcd", "lcm") else 1) else None
    return _OURS.get((name, count))


def _general(name: str, *arguments: Expr) -> Expr:
    if name in ("gcd", "lcm"):
        # latex2sympy2 computes these at once, and would take two symbols for coprime polynomials.
        if not all(argument.is_Integer for argument in arguments):
            raise ValueError(f"{name} needs whole numbers")
        return _ask_latex2sympy(name, arguments).doit()
    placeholder = Symbol("argument")
    return substitute(_pattern(name, placeholder), {placeholder: arguments[0]})


@cache
def _pattern(name: str, placeholder: Symbol) -> Expr:
    return _ask_latex2sympy(name, (placeholder,))


def _ask_latex2sympy(name: str, arguments: tuple[Expr, ...]) -> Expr:
    """It sees a known command and placeholders, and never the user's text."""
    from latex2sympy2 import latex2sympy

    values = dict(zip("ab", arguments, strict=False))
    placeholders = ", ".join(rf"\variable{{{key}}}" for key in values)
    return latex2sympy(rf"\{name}({placeholders})", values)
