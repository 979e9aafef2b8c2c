"""Rewrites that keep a formula's value and make it safe in floating point. `stabilize` and code share them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from sympy import Add, Expr, Mul, S, Symbol, cos, cosh, exp, factorial, gamma, log, sin, sqrt

from derive.core import tensors
from derive.core.algebra import base_and_exponent, expand
from derive.core.exact import fresh_symbol
from derive.core.forms import Product
from derive.core.nodes import Absolute, Maximum, Sum, subexpressions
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
    if argument.is_Pow and _is_positive(base):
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
        if isinstance(sigmoid := 1 - sign * node, Sigmoid):
            return sign * Sigmoid(-sigmoid.args[0])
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


def _largest_exponent(node: Expr) -> Expr | None:
    """Of a sum of exponentials that has not been shifted yet."""
    if not isinstance(node, Sum | Chained | Add) or node.has(Greatest, Maximum):
        return None
    index = _fresh_index(node)
    if node.is_Add:
        exponents = list(dict.fromkeys(map(_exponent, node.args)))
        return reduce(Maximum, exponents) if len([each for each in exponents if each != 0]) > 1 else None
    if isinstance(node, Sum):
        exponent = _exponent(node.body)
        is_moving = node.variable in names_in(exponent) and is_scalar(node)
        return Greatest(replaced(exponent, {node.variable: index}), index, node.low, node.high) if is_moving else None
    exponent = _exponent(node.args[-1])
    is_moving = is_scalar(node) and not is_scalar(exponent)
    return Greatest(entry(exponent, index), index, 1, shape_of(exponent)[0]) if is_moving else None


def _lowered(node: Expr, shift: Expr) -> Expr | None:
    """node · e^(−shift), with the shift inside each exponential."""
    if node.is_Add:
        terms = [_lowered(term, shift) or term * exp(-shift) for term in node.args]
        return Add(*terms) if node.has(exp) else None
    if isinstance(node, Sum | Chained):
        inside = _lowered(node.body if isinstance(node, Sum) else node.args[-1], shift)
        return inside and (node.over(inside) if isinstance(node, Sum) else product(*node.args[:-1], inside))
    others = [factor for factor in Mul.make_args(node) if not isinstance(factor, exp)]
    return entrywise(*others, exp(_exponent(node) - shift)) if _exponent(node) != 0 else None


def log_of_softmax(node: Expr) -> Expr | None:
    argument = _argument_of_log(node)
    core = argument.args[0] if isinstance(argument, tensors.Entry) else argument
    if not isinstance(core, Softmax):
        return None
    logits = core.args[0]
    return (logits if core is argument else entry(logits, *argument.args[1:])) - log(added_up(exp(logits)))


def _softmax(node: Expr) -> Expr | None:
    return exp(node.args[0]) / added_up(exp(node.args[0])) if isinstance(node, Softmax) else None


def _shifted_log(node: Expr) -> Expr | None:
    shift = _largest_exponent(_argument_of_log(node))
    return shift and shift + log(_lowered(node.args[0], shift))


def _shifted_ratio(node: Expr) -> Expr | None:
    for divisor in (f for f in node.args if f.is_Pow and f.exp.is_Integer and f.exp < 0) if node.is_Mul else ():
        if (shift := _largest_exponent(divisor.base)) is None:
            continue
        left, factors = -divisor.exp, [_lowered(divisor.base, shift) ** divisor.exp]
        for factor in sorted((f for f in node.args if f is not divisor), key=lambda f: isinstance(f, exp)):
            base, power = (factor, S.One) if isinstance(factor, exp) else base_and_exponent(factor)
            is_last = not any(
                isinstance(f, exp) and f not in (factor, *factors) for f in node.args[node.args.index(factor) :]
            )
            share = left if isinstance(factor, exp) and is_last else min(left, power if power.is_Integer else 0)
            inside = _lowered(base, shift * share / power) if share > 0 and (share / power).is_Integer else None
            factors.append(factor if inside is None else inside**power)
            left -= 0 if inside is None else share
        if left == 0:
            return Mul(*factors)
    return None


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


def _cancelling(node: Expr) -> Expr | None:
    if not node.is_Add or len(node.args) != 2:
        return None
    if isinstance(1 - node, cos):
        return 2 * sin((1 - node).args[0] / 2) ** 2
    first, second = sorted(node.args, key=lambda term: term.could_extract_minus_sign())
    a, b = _root_of(first), _root_of(-second)
    if a is None or b is None or expand(a - b) is S.Zero or names_in(expand(a - b)) >= names_in(a) | names_in(b):
        return None
    return expand(a - b) / (sqrt(a) + sqrt(b))


def _everywhere(rule: Rule) -> Callable[[Expr], Expr]:
    return lambda formula: everywhere(formula, rule)


# What each rewrite looks for, so that most are skipped at once.
REWRITES: tuple[tuple[Any, Callable[[Expr], Expr], str], ...] = (
    (Product, _everywhere(log_over_data), "the log of a product is a sum, which does not underflow"),
    (exp, with_sigmoids, "this is the logistic function, which has a safe routine"),
    (Sigmoid, _everywhere(_complement), "the logistic function is symmetric, and this does not round to 0"),
    (log, _everywhere(log_of_product), "laws of logarithms"),
    (Softmax, _everywhere(log_of_softmax), "the log of a softmax"),
    (Softmax, _everywhere(_softmax), "definition of softmax"),
    (log, _everywhere(_log_of_sigmoid), "this is softplus"),
    (Softplus | cosh, _everywhere(_softplus), "take out the larger term, so that no exponent is positive"),
    (exp, _everywhere(_shifted_log), "log-sum-exp: take out the largest exponent"),
    (exp, _everywhere(_shifted_ratio), "divide above and below by the largest exponential"),
    (log, _everywhere(_special), "take the logarithm without forming what would overflow"),
    (exp, _everywhere(_expm1), "expm1 keeps the digits of a small argument"),
    (log, _everywhere(_weighted_log), "xlogy takes 0 log 0 as 0"),
    (log, _everywhere(_log1p), "log1p keeps the digits of a small argument"),
    (Add, _everywhere(_cancelling), "avoid a difference of nearly equal numbers"),
    (Add, _everywhere(_hypot), "hypot squares nothing"),
)


def stabilising(formula: Expr) -> Iterator[tuple[Expr, str]]:
    kinds = {type(node) for node in subexpressions(formula)}
    for kind, rewrite, reason in REWRITES:
        if any(issubclass(each, kind) for each in kinds) and (changed := rewrite(formula)) != formula:
            formula, kinds = changed, {type(node) for node in subexpressions(changed)}
            yield formula, reason
