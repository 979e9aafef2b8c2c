"""The moves that bring a sum to a kernel: absorbing factors, shifting the index and adjusting the range."""

from __future__ import annotations

from sympy import Add, Expr, Mul, S, binomial, factorial, gamma
from sympy.functions.combinatorial.numbers import stirling

from derive.core.algebra import expand, linear
from derive.core.exact import map_args, substitute
from derive.core.logic import Compare, equation
from derive.core.nodes import Binder, Factors, Maximum, Minimum, Sum, Terms, depends
from derive.rules.powers import merged, resolved, tidy_exponent
from derive.rules.rule import Context, Rewrite, rewrite
from derive.rules.summand import falling, summand

_FEW_TERMS = 3
MOST_TERMS = 21


def _term(node: Binder, index: Expr, context: Context) -> Expr:
    """One term, with a held product such as x · p(x) still standing apart."""
    parts = node.body.args if isinstance(node.body, Factors) else (node.body,)
    values = [resolved(substitute(part, {node.variable: index}), context.facts) for part in parts]
    return Factors(*values)


def _written_out(node: Binder, context: Context, most: int) -> Rewrite | None:
    gap = (
        None if node.high is S.Infinity or node.low is S.NegativeInfinity else context.facts.value(node.high - node.low)
    )
    if gap is None or not 0 <= gap < most:
        return None
    terms = [_term(node, node.low + step, context) for step in range(gap + 1)]
    return rewrite(Terms(*terms) if gap else terms[0], "write out the terms" if gap else "a single term")


def write_out_few(node: Binder, context: Context) -> Rewrite | None:
    return _written_out(node, context, _FEW_TERMS)


def write_out(node: Binder, context: Context) -> Rewrite | None:
    return _written_out(node, context, MOST_TERMS)


def widen_range(node: Binder, _: Context) -> Rewrite | None:
    """C(a, k) C(b, n − k) is 0 between 0 and n wherever k > a or n − k > b."""
    k = node.variable
    calls = [base for base, power in summand(node).others.items() if isinstance(base, binomial) and power == 1]
    if len(calls) != 2 or len(summand(node).others) != 2:
        return None
    first, second = calls if calls[0].args[1] == k else calls[::-1]
    n = second.args[1] + k
    if first.args[1] != k or depends(n, k) or (node.low, node.high) == (0, n):
        return None
    ends = {
        arg for end in (node.low, node.high) for arg in (end.args if isinstance(end, Maximum | Minimum) else (end,))
    }
    natural = Maximum(0, n - second.args[0]), Minimum(n, first.args[0])
    if ends != {arg for end in natural for arg in (end.args if isinstance(end, Maximum | Minimum) else (end,))}:
        return None
    return rewrite(node.over(node.body, S.Zero, n), "the added terms are 0")


def factorials_as_binomial(node: Binder, context: Context) -> Rewrite | None:
    """1/(k! (n − k)!) = C(n, k)/n!, and Γ(k + r)/k! = Γ(r) C(k + r − 1, k)"""
    k, others = node.variable, summand(node).others
    if others.get(factorial(k)) != -1:
        return None
    for call, power in others.items():
        if isinstance(call, factorial | gamma) and (line := linear(call.args[0], k)) and call != factorial(k):
            offset = line[1] - int(isinstance(call, gamma))
            if (line[0], power) in ((-1, -1), (1, 1)):
                top = offset if power < 0 else k + offset
                constant = (gamma(offset + 1) if isinstance(call, gamma) else factorial(offset)) ** power
                body = node.body * factorial(k) / call**power * binomial(top, k)
                return rewrite(constant * node.over(body), "write as a binomial coefficient")
    return None


def binomial_symmetry(node: Binder, _: Context) -> Rewrite | None:
    """C(k − 1, r − 1) = C(k − 1, k − r)"""
    k = node.variable
    for call in summand(node).others:
        if isinstance(call, binomial) and not depends(call.args[1], k) and linear(call.args[0], k):
            mirrored = binomial(call.args[0], call.args[0] - call.args[1])
            return rewrite(node.over(substitute(node.body, {call: mirrored})), "{}", equation(call, mirrored))
    return None


def _counter(node: Binder) -> tuple[Expr, Expr] | None:
    """The factorial or binomial coefficient that counts upwards with the index, and its argument k + c."""
    for call, power in summand(node).others.items():
        is_counter = (isinstance(call, factorial) and power == -1) or (isinstance(call, binomial) and power == 1)
        if is_counter and not depends(call.args[-1] - node.variable, node.variable):
            return call, call.args[-1]
    return None


def _shifted(node: Binder, offset: Expr, context: Context) -> Rewrite:
    """j = k + offset"""
    j = context.fresh("j i m l", node)
    body = _with_tidy_arguments(substitute(node.body, {node.variable: j - offset}))
    changed = Sum(body, j, *(end if end.is_infinite else end + offset for end in (node.low, node.high)))
    return rewrite(changed, "shift the index: {}", equation(j, node.variable + offset))


def _with_tidy_arguments(body: Expr) -> Expr:
    return Mul(*(map_args(factor, tidy_exponent) if not factor.is_Add else factor for factor in Mul.make_args(body)))


def shift_index(node: Binder, context: Context) -> Rewrite | None:
    k, counter = node.variable, _counter(node)
    if counter is not None:
        return None if counter[1] == k else _shifted(node, counter[1] - k, context)
    others = summand(node).others
    if len(others) == 1 and (line := linear(base := next(iter(others)), k)) and base != k and line[0] == 1:
        return _shifted(node, line[1], context) if context.facts.is_integer(line[1]) else None
    return None


def reflect_index(node: Binder, context: Context) -> Rewrite | None:
    if node.low is not S.NegativeInfinity or node.high is S.Infinity:
        return None
    j = context.fresh("j i m l", node)
    changed = Sum(substitute(node.body, {node.variable: -j}), j, -node.high, S.Infinity)
    return rewrite(changed, "reverse the index: {}", equation(j, -node.variable))


def absorb_factor(node: Binder, context: Context) -> Rewrite | None:
    """k/k! = 1/(k − 1)!, k C(n, k) = n C(n − 1, k − 1) and k C(k + r − 1, k) = r C(k + r − 1, k − 1)"""
    parts, k, counter = summand(node), node.variable, _counter(node)
    order = parts.falling_order
    if counter is None or counter[1] != k or not order:
        return None
    if node.low.is_Integer and 0 <= node.low < order:
        zero_terms = "the first term is 0" if order - node.low == 1 else f"the first {order - node.low} terms are 0"
        return rewrite(node.over(node.body, low=S(order)), zero_terms)
    if not context.facts.holds(Compare(node.low, ">=", order)):
        return None
    call = counter[0]
    if isinstance(call, factorial):
        old, constant, new = 1 / call, S.One, 1 / factorial(k - order)
    elif not depends(top := call.args[0], k):
        old, constant, new = call, falling(top, order), binomial(top - order, k - order)
    elif not depends(top - k, k):
        old, constant, new = call, falling(top - k + order, order), binomial(top, k - order)
    else:
        return None
    changed = constant * node.over(node.body / (parts.front * old) * new)
    return rewrite(changed, "{}", equation(parts.front * old, constant * new))


def absorb_reciprocal(node: Binder, _: Context) -> Rewrite | None:
    """1/((k + 1) k!) = 1/(k + 1)! and C(n, k)/(k + 1) = C(n + 1, k + 1)/(n + 1)"""
    k, counter = node.variable, _counter(node)
    if counter is None or counter[1] != k or summand(node).others.get(k + 1) != -1:
        return None
    call = counter[0]
    if isinstance(call, factorial):
        old, constant, new = 1 / call, S.One, 1 / factorial(k + 1)
    elif not depends(top := call.args[0], k):
        old, constant, new = call, 1 / (top + 1), binomial(top + 1, k + 1)
    else:
        return None
    changed = constant * node.over(node.body * (k + 1) / old * new)
    return rewrite(changed, "{}", equation(old / (k + 1), constant * new))


def falling_factorial_basis(node: Binder, _: Context) -> Rewrite | None:
    """k² = k(k − 1) + k: each falling factorial is absorbed by a factorial, or comes from a derivative."""
    parts, k = summand(node), node.variable
    if parts.falling_order is not None or not (_counter(node) or (parts.geometric and not parts.others)):
        return None
    degrees = range(max(parts.coefficients), -1, -1)
    weights = {m: expand(Add(*(c * stirling(d, m) for d, c in parts.coefficients.items()))) for m in degrees}
    basis = [(weight, falling(k, m)) for m, weight in weights.items() if weight != 0]
    rest = node.body / parts.front
    changed = Terms(*(weight * node.over(factor * rest) for weight, factor in basis))
    return rewrite(changed, "{}", equation(parts.front, Terms(*(Mul(weight, factor) for weight, factor in basis))))


def restore_first_terms(node: Binder, context: Context) -> Rewrite | None:
    """A series that starts late is the whole series less its first terms."""
    parts, k, counter = summand(node), node.variable, _counter(node)
    start = 0 if counter is not None else 1 if parts.others.keys() == {k} else None
    if start is None or parts.front != 1 or not node.low.is_Integer or not start < node.low <= MOST_TERMS:
        return None
    is_full = node.high is S.Infinity or (counter is not None and counter[0].args[0] == node.high)
    left = context.facts.value(node.high - node.low) if node.high is not S.Infinity else None
    if not is_full or (left is not None and left < node.low):
        return None
    missing = [
        -Factors(merged(substitute(node.body, {k: index}), context.facts)) for index in map(S, range(start, node.low))
    ]
    return rewrite(Terms(node.over(node.body, low=S(start)), *missing), "add and subtract the missing terms")
