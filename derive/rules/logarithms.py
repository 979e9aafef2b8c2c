"""The laws of logarithms."""

from __future__ import annotations

from sympy import Add, Expr, Mul, Pow, S, Symbol, log

from derive.core import make
from derive.core.algebra import base_and_exponent, expand
from derive.core.exact import build, map_args
from derive.core.facts import PLUS, Facts
from derive.core.nodes import Binder, depends
from derive.core.rational import scaled
from derive.rules.powers import absolute, positive_factors, prime_powers


def expanded_log(argument: Expr, facts: Facts, keep_squares: bool = False) -> Expr:
    """log(argument) as a sum. With `keep_squares`, the log σ² that comes from √(σ²) stays whole."""
    if argument.is_Rational and argument > 0:
        return Add(*(count * log(prime) for prime, count in prime_powers(argument).items()))
    if argument.is_Add:
        content, primitive = argument.primitive()
        if content != 1 and all(term.as_coeff_Mul()[0].q > 1 or content.q == 1 for term in argument.args):
            return expanded_log(content, facts) + log(primitive)
    if argument.is_Mul and (factors := positive_factors(argument, facts)):
        return Add(*(expanded_log(factor, facts, keep_squares) for factor in factors))
    base, power = base_and_exponent(argument)
    if base is S.Exp1:
        return power
    if base is argument:
        return make.logarithm(argument)
    if keep_squares and abs(power) is S.Half and base.is_Pow and base.exp == 2:
        return power * make.logarithm(base)
    if power.is_Integer and not facts.nonnegative(base) and power % 2 == 0:
        base = absolute(base, facts)
    return power * expanded_log(base, facts, keep_squares)


def expand_logs(expression: Expr, facts: Facts, variable: Symbol | None = None) -> Expr:
    """Every logarithm, or each one of the variable, as a sum."""
    if isinstance(expression, Binder):
        return expression
    if isinstance(expression, log) and (variable is None or depends(expression, variable)):
        return expanded_log(expand_logs(expression.args[0], facts, variable), facts)
    return map_args(expression, lambda arg: expand_logs(arg, facts, variable))


def combine_logs(coefficients: dict[Expr, Expr], facts: Facts) -> list[Expr]:
    """The terms coefficient · factor, with c log a − c log b written c log(a/b)."""
    terms = []
    groups: dict[Expr, tuple[Expr, list[Expr], list[Expr]]] = {}
    for factor, coefficient in coefficients.items():
        if not isinstance(factor, log) or factor.args[0].is_Function:
            terms.append(_times(coefficient, factor, facts))
            continue
        key = expand(coefficient)
        if -key in groups:
            groups[-key][2].append(factor.args[0])
        else:
            groups.setdefault(key, (coefficient, [], []))[1].append(factor.args[0])
    _absorb_numbers(groups)
    for coefficient, above, below in groups.values():
        if below and _reads_as_negative(coefficient, facts):
            coefficient, above, below = -coefficient, below, above
        number, rest = Mul(*(part for part in above if part.is_Number)), Mul(*(p for p in above if not p.is_Number))
        terms.append(_times(coefficient, make.logarithm(scaled(number, rest) / Mul(*below)), facts))
    return terms


def _absorb_numbers(groups: dict[Expr, tuple[Expr, list[Expr], list[Expr]]]) -> None:
    """log(πγ) + 2 log 2 is log(4πγ)."""
    numeric = [key for key, (_, above, below) in groups.items() if all(part.is_Rational for part in above + below)]
    hosts = [key for key in groups if key not in numeric]
    for key in numeric:
        host = next((host for host in hosts if (key / host).is_Integer and abs(key / host) <= 4), None)
        if host is not None:
            _, above, below = groups.pop(key)
            groups[host][1].append((Mul(*above) / Mul(*below)) ** (key / host))


def _reads_as_negative(coefficient: Expr, facts: Facts) -> bool:
    if all(term.as_coeff_Mul()[0] < 0 for term in Add.make_args(coefficient)):
        return True
    return bool(coefficient.is_Add) and not facts.signs(coefficient) & PLUS


def _times(coefficient: Expr, factor: Expr, facts: Facts) -> Expr:
    """−(1 − p) log q, and not (p − 1) log q."""
    is_flipped = coefficient.is_Add and factor != 1 and _reads_as_negative(coefficient, facts)
    return Mul(-1, -coefficient, factor) if is_flipped else make.product(coefficient, factor)


def logs_as_powers(exponent: Expr, variable: Symbol | None = None) -> tuple[Expr, Expr]:
    """e^(a + c log b) as (a, b^c): for every logarithm, or for those of the variable with a c free of it."""
    kept, powers = [], []
    for term in Add.make_args(exponent):
        logs = [factor for factor in Mul.make_args(term) if isinstance(factor, log)]
        weight = term / logs[0] if len(logs) == 1 else None
        if (
            weight is None
            or weight.has(log)
            or (variable and (depends(weight, variable) or not depends(term, variable)))
        ):
            kept.append(term)
        else:
            powers.append(build(Pow, logs[0].args[0], weight))
    return (Add(*kept), Mul(*powers)) if powers else (exponent, S.One)
