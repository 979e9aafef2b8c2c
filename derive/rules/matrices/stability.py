"""Rewrites that keep a formula's value and make it safe in floating point. `stabilize` and code share them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from sympy import Add, Expr, Mul, S, Symbol, binomial, cos, cosh, exp, factorial, gamma, log, sin, sinh, tanh

from derive.core import tensors
from derive.core.algebra import base_and_exponent, expand
from derive.core.exact import fresh_symbol
from derive.core.forms import Product
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Cases, Maximum, Phi, Sum, subexpressions
from derive.core.products import added_up, entry, entrywise, everywhere, product, replaced, total, transposed
from derive.core.tensors import Chained, Greatest, Log1p, Sigmoid, Softmax, Softplus, is_scalar, names_in, shape_of
from derive.rules.matrices.tidying import with_sigmoids

Rule = Callable[[Expr], Expr | None]


def _argument_of_log(node: Expr) -> Expr:
    return node.args[0] if isinstance(node, log) else S.One


def _is_positive(factor: Expr) -> bool:
    base = base_and_exponent(factor)[0]
    if base.is_number:
        return bool(base.is_positive)
    core = base.args[0] if isinstance(base, tensors.Entry) else base
    if isinstance(base, Sum | Add | Mul):
        return all(map(_is_positive, base.args[: 1 if isinstance(base, Sum) else None]))
    is_total = (
        isinstance(base, Chained) and base.has(tensors.Ones) and isinstance(base.args[-1], exp) and not base.args[2:]
    )
    return is_total or isinstance(core, Sigmoid | Softmax | factorial | cosh)


def log_of_product(node: Expr) -> Expr | None:
    """Factors that are known to be positive come out, so that no sign is lost."""
    argument = _argument_of_log(node)
    base, power = base_and_exponent(argument)
    if base is S.Exp1:
        return power
    if argument.is_Pow and (_is_positive(base) or (power.is_Rational and power.q == 2)):
        return entrywise(power, log_of_product(log(base)) or log(base))
    known = [factor for factor in argument.args if _is_positive(factor)] if argument.is_Mul else []
    if not any(names_in(factor) for factor in known):
        return None
    logs = map(log, (*known, argument / Mul(*known)))
    return Add(*(log_of_product(each) or each for each in logs))


def log_over_data(node: Expr) -> Expr | None:
    """It needs each factor to be positive."""
    argument = _argument_of_log(node)
    return total(log(argument.body), *argument.args[1:]) if isinstance(argument, Product) else None


def _complement(node: Expr) -> Expr | None:
    for sign in (1, -1) if node.is_Add and len(node.args) == 2 else ():
        if isinstance(cdf := 1 - sign * node, Sigmoid | Phi):
            return sign * cdf.func(-cdf.args[0])
    return None


def _log_of_sigmoid(node: Expr) -> Expr | None:
    argument = _argument_of_log(node)
    if isinstance(argument, Sigmoid):
        return -Softplus(-argument.args[0])
    return Softplus((argument - 1).args[0]) if argument.is_Add and isinstance(argument - 1, exp) else None


def _softplus(node: Expr) -> Expr | None:
    if isinstance(_argument_of_log(node), cosh):
        size = Absolute(node.args[0].args[0])
        return size + Log1p(exp(-2 * size)) - log(2)
    return Maximum(node.args[0], 0) + Log1p(exp(-Absolute(node.args[0]))) if isinstance(node, Softplus) else None


def _fresh_index(node: Expr) -> Symbol:
    return fresh_symbol("j l m r s", {part for part in subexpressions(node) if part.is_Symbol})


def _exponent(term: Expr) -> Expr:
    return Add(*(factor.args[0] for factor in Mul.make_args(term) if isinstance(factor, exp)))


def _is_shifted(exponent: Expr) -> bool:
    return any(isinstance(-term, Greatest | Maximum) for term in Add.make_args(exponent))


def _largest_exponent(node: Expr) -> Expr | None:
    """Of a sum of exponentials that has not been shifted yet."""
    if node.is_Add:
        exponents = list(dict.fromkeys(map(_exponent, node.args)))
        # A shift would lose the digits of eᵘ − 1 near 0.
        is_plain = not any(term.could_extract_minus_sign() for term in node.args)
        is_wanted = len([each for each in exponents if each != 0]) > 1 or (len(exponents) > 1 and is_plain)
        return reduce(Maximum, exponents) if is_wanted and not any(map(_is_shifted, exponents)) else None
    if not isinstance(node, Sum | Chained) or not is_scalar(node):
        return None
    index, exponent = _fresh_index(node), _exponent(node.body if isinstance(node, Sum) else node.args[-1])
    if _is_shifted(exponent):
        return None
    if isinstance(node, Chained):
        return None if is_scalar(exponent) else Greatest(entry(exponent, index), index, 1, shape_of(exponent)[0])
    is_moving = node.variable in names_in(exponent)
    return Greatest(replaced(exponent, {node.variable: index}), index, node.low, node.high) if is_moving else None


def _degree(node: Expr, shift: Expr) -> int:
    """How many exponentials that grow with the shift are multiplied together in it."""
    if isinstance(node, exp):
        return int(not _is_shifted(node.args[0]) and not names_in(node).isdisjoint(names_in(shift)))
    if isinstance(node, Add | Mul | Chained):
        degrees = [_degree(part, shift) for part in node.args]
        return max(degrees) if node.is_Add else sum(degrees)
    if node.is_Pow and node.exp.is_Integer and node.exp > 0:
        return int(node.exp) * _degree(node.base, shift)
    return _degree(node.args[0], shift) if isinstance(node, Sum | tensors.Transposed | tensors.Diag) else 0


def _lowered(node: Expr, shift: Expr, count: int = 1) -> Expr:
    """node · e^(−count · shift), with the shift inside its exponentials."""
    if not count or not _degree(node, shift) or (node.is_Pow and count % node.exp):
        return entrywise(node, exp(-count * shift))
    if isinstance(node, exp):
        return exp(node.args[0] - count * shift)
    if node.is_Add:
        return Add(*(_lowered(term, shift, count) for term in node.args))
    if node.is_Pow:
        return _lowered(node.base, shift, count // int(node.exp)) ** node.exp
    if not isinstance(node, Mul | Chained):
        return node.func(_lowered(node.args[0], shift, count), *node.args[1:])
    shares = [0] * len(node.args)
    order = sorted(range(len(shares)), key=lambda at: not isinstance(node.args[at], exp))
    for at in order:
        shares[at] = min(count - sum(shares), _degree(node.args[at], shift))
    shares[next(at for at in order if shares[at])] += count - sum(shares)
    parts = (_lowered(part, shift, share) for part, share in zip(node.args, shares, strict=True))
    return (entrywise if node.is_Mul else product)(*parts)


def log_of_softmax(node: Expr) -> Expr | None:
    argument = _argument_of_log(node)
    core = argument.args[0] if isinstance(argument, tensors.Entry) else argument
    if not isinstance(core, Softmax):
        return None
    logits = core.args[0]
    return (logits if core is argument else entry(logits, *argument.args[1:])) - log(added_up(exp(logits)))


def _softmax(node: Expr) -> Expr | None:
    if not isinstance(node, Softmax):
        return None
    logits, index = node.args[0], _fresh_index(node)
    powers = exp(logits - Greatest(entry(logits, index), index, 1, shape_of(logits)[0]))
    return powers / added_up(powers)


def _shifted_log(node: Expr) -> Expr | None:
    shift = _largest_exponent(_argument_of_log(node))
    return shift and shift + log(_lowered(node.args[0], shift))


def _shifted_ratio(node: Expr) -> Expr | None:
    for divisor in (f for f in node.args if f.is_Pow and f.exp.is_Integer and f.exp < 0) if node.is_Mul else ():
        above = Mul(*(factor for factor in node.args if factor is not divisor))
        if (shift := _largest_exponent(divisor.base)) is not None and _degree(above, shift):
            return entrywise(_lowered(above, shift, -int(divisor.exp)), _lowered(divisor.base, shift) ** divisor.exp)
    return None


def _tanh(node: Expr) -> Expr | None:
    """(eᵃ − eᵇ)/(eᵃ + eᵇ) is tanh((a − b)/2)."""
    for divisor in (f for f in node.args if f.is_Pow and f.exp == -1 and f.base.is_Add) if node.is_Mul else ():
        terms = divisor.base.args
        if len(terms) == 2 and all(term is S.One or isinstance(term, exp) for term in terms):
            for first, second in (terms, terms[::-1]):
                if first - second in node.args:
                    return node / divisor / (first - second) * tanh((_exponent(first) - _exponent(second)) / 2)
    return None


def _log_of_tail(node: Expr) -> Expr | None:
    """Far to the left both Φ and its density round to 0, though their ratio is modest."""
    if isinstance(_argument_of_log(node), Phi):
        return tensors.LogPhi(node.args[0].args[0])
    for divisor in (f for f in node.args if f.is_Pow and f.exp.is_negative) if node.is_Mul else ():
        if isinstance(divisor.base, Phi) and _degree(node, shift := tensors.LogPhi(*divisor.base.args)):
            return _lowered(node / divisor, shift, -int(divisor.exp)) if divisor.exp.is_Integer else None
    return None


def _growing(node: Expr) -> Expr | None:
    """The logarithm of something that is nearly eᵘ."""
    argument = _argument_of_log(node)
    if isinstance(argument, sinh):
        return argument.args[0] + log(1 - exp(-2 * argument.args[0])) - log(2)
    is_less_one = argument.is_Add and isinstance(argument + 1, exp)
    return (argument + 1).args[0] + log(1 - 1 / (argument + 1)) if is_less_one else None


def _expm1(node: Expr) -> Expr | None:
    for sign in (1, -1) if node.is_Add and len(node.args) == 2 else ():
        if isinstance(power := sign * node + 1, exp):
            return sign * tensors.Expm1(power.args[0])
    return None


def _log1p(node: Expr) -> Expr | None:
    argument = _argument_of_log(node)
    return Log1p(argument - 1) if argument.is_Add and S.One in argument.args else None


def _special(node: Expr) -> Expr | None:
    argument = _argument_of_log(node)
    if isinstance(argument, binomial):
        top, bottom = argument.args
        return tensors.LogGamma(top + 1) - tensors.LogGamma(bottom + 1) - tensors.LogGamma(top - bottom + 1)
    if isinstance(argument, gamma | factorial):
        return tensors.LogGamma(argument.args[0] + int(isinstance(argument, factorial)))
    return tensors.LogDet(argument.args[0]) if isinstance(argument, tensors.Determinant) else None


def _weighted_log(node: Expr) -> Expr | None:
    if isinstance(node, Chained) and is_scalar(node) and len(node.args) == 2:
        weight, logs = sorted((transposed(node.args[0]), node.args[1]), key=lambda part: isinstance(part, log))
        found = _weighted_log(weight * logs)
        return found and added_up(found)
    logs = [factor for factor in node.args if isinstance(factor, log)] if node.is_Mul else []
    weights = (
        [f for f in node.args if names_in(f) and f not in logs and not (f.is_Pow and f.exp.is_negative)] if logs else []
    )
    if len(logs) != 1 or not weights or not names_in(logs[0]) or _is_positive(logs[0].args[0]):
        return None
    return node / Mul(*weights, *logs) * tensors.XLogY(Mul(*weights), logs[0].args[0])


def _root_of(node: Expr) -> Expr | None:
    return node.base if node.is_Pow and node.exp is S.Half else None


def _hypot(node: Expr) -> Expr | None:
    terms = node.base.args if node.is_Pow and abs(node.exp) == S.Half and node.base.is_Add else ()
    legs = [term if term is S.One else term.base for term in terms if term is S.One or (term.is_Pow and term.exp == 2)]
    return tensors.Hypot(*legs) ** (2 * node.exp) if len(legs) == len(terms) == 2 else None


def _share_a_term(first: Expr, second: Expr) -> bool:
    return not set(Add.make_args(expand(first))).isdisjoint(Add.make_args(expand(second)))


def _cancelling(node: Expr) -> Expr | None:
    if not node.is_Add or len(node.args) != 2:
        return None
    if isinstance(1 - node, cos):
        return 2 * sin((1 - node).args[0] / 2) ** 2
    first, second = sorted(node.args, key=lambda term: term.could_extract_minus_sign())
    if isinstance(1 - node, tanh) and names_in(node):
        return 2 * Sigmoid(-2 * (1 - node).args[0])
    if isinstance(first, log) and isinstance(-second, log) and _share_a_term(first.args[0], below := (-second).args[0]):
        return Log1p(expand(first.args[0] - below) / below)
    if _root_of(first) is None and _root_of(-second) is None:
        return None
    gap = expand(first**2 - second**2)
    if gap is S.Zero or not _share_a_term(first**2, second**2):
        return None
    # The two cancel only where they have opposite signs.
    other = [term for term in (first, -second) if _root_of(term) is None and not term.is_positive]
    return Cases(gap / (first - second), Compare(other[0], ">", 0), node, S.true) if other else gap / (first - second)


def _everywhere(rule: Rule) -> Callable[[Expr], Expr]:
    return lambda formula: everywhere(formula, rule)


# What each rewrite looks for, so that most are skipped at once.
REWRITES: tuple[tuple[Any, Callable[[Expr], Expr], str], ...] = (
    (Product, _everywhere(log_over_data), "the log of a product is a sum, which does not underflow"),
    (exp, _everywhere(_tanh), "this is tanh, which has a safe routine"),
    (exp, with_sigmoids, "this is the logistic function, which has a safe routine"),
    (Sigmoid | Phi, _everywhere(_complement), "the function is symmetric, and this does not round to 0"),
    (Phi, _everywhere(_log_of_tail), "take the logarithm of the cdf without forming what would underflow"),
    (log, _everywhere(log_of_product), "laws of logarithms"),
    (Softmax, _everywhere(log_of_softmax), "the log of a softmax"),
    (Softmax, _everywhere(_softmax), "softmax is the same with the largest entry taken from each"),
    (log, _everywhere(_log_of_sigmoid), "this is softplus"),
    (exp, _everywhere(_shifted_log), "log-sum-exp: take out the largest exponent"),
    (exp, _everywhere(_shifted_ratio), "divide above and below by the largest exponential"),
    (Softplus | cosh, _everywhere(_softplus), "take out the larger term, so that no exponent is positive"),
    (log, _everywhere(_growing), "take out the exponential"),
    (log, _everywhere(_special), "take the logarithm without forming what would overflow"),
    (exp, _everywhere(_expm1), "expm1 keeps the digits of a small argument"),
    (log, _everywhere(_weighted_log), "xlogy takes 0 log 0 as 0"),
    (Add, _everywhere(_cancelling), "avoid a difference of nearly equal numbers"),
    (log, _everywhere(_log1p), "log1p keeps the digits of a small argument"),
    (Add, _everywhere(_hypot), "hypot squares nothing"),
)


def stabilising(formula: Expr) -> Iterator[tuple[Expr, str]]:
    kinds = {type(node) for node in subexpressions(formula)}
    for kind, rewrite, reason in REWRITES:
        if any(issubclass(each, kind) for each in kinds) and (changed := rewrite(formula)) != formula:
            formula, kinds = changed, {type(node) for node in subexpressions(changed)}
            yield formula, reason
