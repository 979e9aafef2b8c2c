"""Rewrites for floating point. They run only when code is generated, and never change what is shown."""

from __future__ import annotations

from sympy import (
    Add,
    Basic,
    Expr,
    Mul,
    S,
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
)

from derive.core.algebra import base_and_exponent, expand
from derive.core.data import DataSum, Statistic, accented, is_datum, statistics_in
from derive.core.exact import Unexpanded, is_gigantic, map_args
from derive.core.facts import Facts
from derive.core.logic import Compare
from derive.core.nodes import (
    Applied,
    Binder,
    Cases,
    Factors,
    IncompleteBeta,
    Integral,
    Least,
    LowerGamma,
    Node,
    Phi,
    Sum,
    UpperGamma,
    contains,
)
from derive.rules.equations import neat
from derive.rules.powers import positive_factors
from derive.rules.rule import facts_inside

_LARGEST_FLOAT = 10**300


class Scaled(Node):
    """(factor, log_weight), for factor · exp(log_weight): the form in which a series or an integral takes its terms."""


class LogRatios(Statistic):
    """(datum, sample size, mean): the sum of log(xᵢ/x̄)."""


def call(name: str, *arguments: Expr) -> Expr:
    return Applied(Symbol(name), *arguments)


def stable(expression: Basic, facts: Facts) -> Expr:
    if expression.is_Atom:
        return expression
    if isinstance(expression, Unexpanded) and expression.args[0].is_Atom:
        return expression.args[0]
    if isinstance(expression, Cases):
        return Cases.of(
            [(stable(value, facts.assume(when)), stable(when, facts)) for value, when in expression.branches]
        )
    if isinstance(expression, Binder):
        return _binder(expression, facts)
    totals = [factor for factor in Mul.make_args(expression) if contains(factor, Binder)]
    if expression.is_Mul and len(totals) == 1 and isinstance(total := totals[0], Sum | Integral):
        # e^(−λ) Σ λ^k/k! overflows unless the constant goes back inside.
        constant = expression / total
        if total.variable not in constant.free_symbols:
            return _binder(total.func(constant * total.body, *total.args[1:]), facts)
    if expression.is_Add:
        return _sum(expression, facts)
    if (
        expression.is_Mul
        or expression.is_Pow
        or isinstance(expression, binomial | LowerGamma | UpperGamma | Unexpanded)
    ):
        factor, log_weight = _scaled(expression, facts, always=False)
        return factor if log_weight is None else Mul(factor, call("np.exp", log_weight))
    if isinstance(expression, log):
        return _times_log(S.One, expression.args[0], facts)
    if isinstance(expression, floor | ceiling) and not expression.args[0].is_Symbol:
        # log 0.49/log 0.7 is 2, but may come out a hair above it.
        return expression.func(call("np.round", stable(expression.args[0], facts), 10))
    if isinstance(expression, polygamma) and expression.args[0] == 0:
        return call("special.digamma", stable(expression.args[1], facts))
    return map_args(expression, lambda arg: stable(arg, facts))


def _binder(node: Binder, facts: Facts) -> Expr:
    inside = facts_inside(node, facts)
    if isinstance(node, Least):
        body = stable(node.body, inside)
    else:
        factor, log_weight = _scaled(node.body, inside, always=True)
        body = Scaled(factor, log_weight or 0)
    return node.func(body, node.variable, *(stable(arg, facts) for arg in node.args[2:]))


def _exponent_of(term: Expr, facts: Facts) -> Expr | None:
    """a, if the term is e^a or a power that can be written so."""
    if term == 1:
        return S.Zero
    base, power = base_and_exponent(term)
    if base is S.Exp1:
        return stable(power, facts)
    return _times_log(power, base, facts) if not power.is_Rational and facts.nonnegative(base) else None


def _difference(total: Expr) -> tuple[Expr, Expr] | None:
    if len(total.args) != 2:
        return None
    first, second = sorted(total.args, key=lambda term: term.could_extract_minus_sign())
    return (first, -second) if second.could_extract_minus_sign() and not first.could_extract_minus_sign() else None


def _sum(total: Expr, facts: Facts) -> Expr:
    """Differences that cancel: e^a − e^b, 1 − Φ(z), and Φ(b) − Φ(a) in the upper tail."""
    if (paired := _with_cancelling_pairs(total, facts)) is not None:
        return paired
    if pair := _difference(total):
        first, second = pair
        if shared := set(Mul.make_args(first)) & set(Mul.make_args(second)) - {S.One}:
            first, second = (Mul(*(f for f in Mul.make_args(term) if f not in shared)) for term in pair)
            return stable(Mul(*shared), facts) * Factors(stable(first - second, facts))
        if first == 1 and isinstance(second, Phi):
            return Phi(-stable(second.args[0], facts))
        if first == 1 and isinstance(second, IncompleteBeta):
            a, b, share = second.args
            return IncompleteBeta(b, a, stable(neat(1 - share, facts), facts))
        if isinstance(first, Phi) and isinstance(second, Phi):
            high, low = stable(first.args[0], facts), stable(second.args[0], facts)
            return Cases(Phi(-low) - Phi(-high), Compare(low, ">", 0), Phi(high) - Phi(low), S.true)
        a, b = _exponent_of(first, facts), _exponent_of(second, facts)
        if a is not None and b is not None:
            if 0 in (a, b):
                return call("np.expm1", a) if b == 0 else -call("np.expm1", b)
            gap = call("np.abs", a - b)
            return -call("np.sign", a - b) * call("np.exp", call("np.maximum", a, b)) * call("np.expm1", -gap)
    return Add(*(stable(term, facts) for term in total.args))


def _with_cancelling_pairs(total: Expr, facts: Facts) -> Expr | None:
    """log z − ψ(z) for a large z, and the log of a mean less the mean of the logs for data that hardly vary."""
    for term in total.args if contains(total, polygamma, DataSum) else ():
        weight, logarithm = term.as_coeff_Mul()
        z = logarithm.args[0] if isinstance(logarithm, log) else None
        if z is None:
            continue
        if (digamma := -weight * polygamma(0, z)) in total.args:
            together = call("samples.log_minus_digamma", stable(z, facts))
            return weight * together + stable(total - term - digamma, facts)
        for logs in (s for s in statistics_in(total) if isinstance(s, DataSum) and isinstance(s.body, log)):
            datum, other = logs.body.args[0], -weight * logs / logs.size
            if is_datum(datum) and z == accented(datum, "bar") and other in total.args:
                gap = LogRatios(datum, logs.size, z)
                return -weight * gap / logs.size + stable(total - term - other, facts)
    return None


def _times_log(weight: Expr, argument: Expr, facts: Facts) -> Expr:
    """weight · log(argument), which is 0 where the weight is, even if the argument is 0 too."""
    base, power = base_and_exponent(argument)
    if isinstance(argument, Unexpanded | Factors) and len(argument.args) == 1:
        inner = argument.args[0]
        return _times_log(weight * inner.exp, inner.base, facts) if inner.is_Pow else _times_log(weight, inner, facts)
    if base is S.Exp1:
        return stable(weight, facts) * stable(power, facts)
    if base is not argument and (facts.nonnegative(base) or isinstance(base, gamma | factorial | beta | binomial)):
        return _times_log(weight * power, base, facts)
    if argument.is_Mul and any(map(facts.negative, argument.args)) and (factors := positive_factors(argument, facts)):
        return Add(*(_times_log(weight, factor, facts) for factor in factors))
    may_vanish = not facts.positive(argument)
    if (
        argument.is_Mul
        and (may_vanish or any(_is_large(f, facts) for f in argument.args))
        and all(facts.nonnegative(f) or _is_large(f, facts) for f in argument.args)
    ):
        return Add(*(_times_log(weight, factor, facts) for factor in argument.args))
    times = stable(weight, facts)
    if (special := _log_of_special(argument, facts)) is not None:
        return times * special
    is_near_one = argument.is_Add and S.One in argument.args
    inner = stable(argument - 1 if is_near_one else argument, facts)
    if may_vanish and not weight.is_number:
        return call("special.xlog1py" if is_near_one else "special.xlogy", times, inner)
    return times * call("np.log1p" if is_near_one else "np.log", inner)


def _log_of_special(argument: Expr, facts: Facts) -> Expr | None:
    if isinstance(argument, gamma | factorial):
        return call("special.gammaln", stable(argument.args[0], facts) + int(isinstance(argument, factorial)))
    if isinstance(argument, beta | binomial):
        a, b = (stable(arg, facts) for arg in argument.args)
        return (
            call("special.betaln", a, b)
            if isinstance(argument, beta)
            else -call("np.log1p", a) - call("special.betaln", a - b + 1, b + 1)
        )
    if (z := _normal_tail(argument)) is not None:
        return call("special.log_ndtr", stable(z, facts))
    if argument.is_Rational and max(argument.p, argument.q) > _LARGEST_FLOAT:
        return call("math.log", argument.p) - call("math.log", argument.q)
    if argument.is_Add and len(argument.args) == 2:
        if all(term == 1 or isinstance(term, exp) for term in argument.args):
            return call("np.logaddexp", *(_exponent_of(term, facts) for term in argument.args))
        if (pair := _difference(argument)) and pair[1] == 1 and isinstance(pair[0], exp):
            rate = stable(pair[0].args[0], facts)
            return rate + call("np.log", -call("np.expm1", -rate))
    return None


def _normal_tail(expression: Expr) -> Expr | None:
    """z, if the expression is Φ(z) or 1 − Φ(−z)."""
    if isinstance(expression, Phi):
        return expression.args[0]
    return -(1 - expression).args[0] if expression.is_Add and isinstance(1 - expression, Phi) else None


def _is_large(factor: Expr, facts: Facts) -> bool:
    """Whether a factor that is not negative may overflow or underflow when the whole product does not."""
    base, power = base_and_exponent(factor)
    if _normal_tail(base) is not None:
        return True
    if (
        base is S.Exp1
        or isinstance(base, Unexpanded)
        or (base.is_Rational and base > 0 and max(base.p, base.q) > _LARGEST_FLOAT)
    ):
        return True
    if isinstance(base, gamma | factorial | beta | binomial):
        return (
            facts.nonnegative(base) or isinstance(base, binomial | factorial) or all(map(facts.nonnegative, base.args))
        )
    is_steep = (
        not power.is_Rational or abs(power) > 8 or (base.is_Add and any(isinstance(term, exp) for term in base.args))
    )
    return is_steep and facts.nonnegative(base)


def _regularised(product: Expr, facts: Facts) -> list[Expr]:
    """The factors, with γ(s, x) as Γ(s) times its share, and Γ(z + c)/Γ(z) as one call."""
    factors: list[Expr] = []
    for factor in Mul.make_args(product):
        if isinstance(factor, UpperGamma) and factor.args[0] == 0:
            factors.append(call("special.exp1", factor.args[1]))
        elif isinstance(factor, LowerGamma | UpperGamma):
            factors += [
                gamma(factor.args[0], evaluate=not is_gigantic(gamma, factor.args[:1])),
                call("special.gammainc" + "c" * isinstance(factor, UpperGamma), *factor.args),
            ]
        else:
            factors.append(factor)
    factors = list(Mul.make_args(Mul(*factors))) if len(factors) > len(Mul.make_args(product)) else factors
    for top in [factor for factor in factors if isinstance(factor, gamma)]:
        for bottom in [f for f in factors if f.is_Pow and f.exp == -1 and isinstance(f.base, gamma)]:
            if top in factors and (gap := expand(top.args[0] - bottom.base.args[0])).is_number:
                factors = [
                    *(f for f in factors if f not in (top, bottom)),
                    call("special.poch", bottom.base.args[0], gap),
                ]
    return factors


def _scaled(product: Expr, facts: Facts, always: bool) -> tuple[Expr, Expr | None]:
    """(factor, log_weight), with the factors that could overflow against each other moved into the logarithm."""
    factors = _regularised(product, facts)
    large = [factor for factor in factors if _is_large(factor, facts)]
    if (
        len(large) == 1
        and not always
        and not large[0].has(binomial, Unexpanded)
        and not (large[0].is_Pow and large[0].base.is_Add)
    ):
        large = []
    others = [factor for factor in factors if factor not in large]
    logarithm = next((factor for factor in others if isinstance(factor, log)), None)
    if logarithm is not None:
        factor = _times_log(Mul(*(other for other in others if other is not logarithm)), logarithm.args[0], facts)
    else:
        factor = Mul(
            *(
                map_args(other, lambda arg: stable(arg, facts))
                if other.is_Pow or other is product
                else stable(other, facts)
                for other in others
            )
        )
    return factor, Add(*(_times_log(S.One, part, facts) for part in large)) if large else None
