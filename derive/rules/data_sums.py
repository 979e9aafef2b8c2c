"""Sums and products over a sample: splitting them into statistics, and telling their signs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from itertools import permutations

from sympy import Add, Dummy, Expr, Mul, S, Symbol, exp, log

from derive.core.algebra import base_and_exponent, expand, multiplied_out
from derive.core.data import DataProduct, DataSum, Sample, is_by_row, is_datum, statistics_in
from derive.core.exact import map_args, substitute
from derive.core.facts import NEGATIVE, PLUS, Facts
from derive.core.logic import Compare
from derive.core.nodes import Factors, contains, depends
from derive.core.rational import factored
from derive.rules.logarithms import expanded_log
from derive.rules.powers import merged, power_table


def summed(term: Expr, size: Expr) -> Expr:
    """Σ term, term by term and with constants outside. A square such as (xᵢ − μ)² stays whole."""
    if term.is_Add:
        return Add(*(summed(part, size) for part in term.args))
    if not is_by_row(term):
        return size * term
    moving = Mul(*filter(is_by_row, Mul.make_args(term)))
    fixed = Mul(*(factor for factor in Mul.make_args(term) if not is_by_row(factor)))
    logs = (f for f in moving.args if f.is_Add and all(isinstance(t.as_coeff_Mul()[1], log) for t in f.args))
    if moving.is_Mul and (bracket := next(logs, None)) is not None:  # yᵢ (log λ + log tᵢ)
        return Add(*(summed(term / bracket * part, size) for part in bracket.args))
    return signed(fixed, summed(moving, size) if moving.is_Add else DataSum(moving, size))


def signed(weight: Expr, part: Expr) -> Expr:
    """−(b + n)θ, and not (−b − n)θ."""
    is_negative = weight.is_Add and all(term.could_extract_minus_sign() for term in weight.args)
    return Mul(-1, -weight, part) if is_negative else weight * part


def over(sample: Sample, term: Expr) -> Expr:
    return term if sample.is_single else summed(term, sample.size)


def resummed(expression: Expr, change: Callable[[Expr], Expr] = lambda body: body) -> Expr:
    """With the body of each sum changed, and split again."""
    if isinstance(expression, DataSum):
        return summed(change(expression.body), expression.size)
    return map_args(expression, lambda arg: resummed(arg, change))


def is_inside_a_sum(expression: Expr, unknown: Symbol) -> bool:
    return any(depends(statistic, unknown) for statistic in statistics_in(expression))


def opened(expression: Expr, unknowns: Collection[Symbol]) -> Expr:
    """With the brackets multiplied out in each sum that holds an unknown."""

    def apart(node: Expr) -> Expr:
        if isinstance(node, exp):
            return Mul(*map(exp, multiplied_out(node.args[0])))
        return map_args(node, apart) if node.is_Add or node.is_Mul else node

    return resummed(expression, lambda body: expand(apart(body)) if body.free_symbols & set(unknowns) else body)


def multiplied(density: Expr, sample: Sample, facts: Facts) -> Expr:
    """Π density, with the exponents of each base added up."""
    if sample.is_single:
        return density
    steady = [f for f in Mul.make_args(density) if not is_by_row(f) and not isinstance(f, exp)]
    steady = steady if len(steady) > 1 else []  # as in (1/√(2πσ²))ⁿ
    factors = [Factors(Mul(*steady)) ** sample.size] * bool(steady)
    for base, power in power_table(Mul(*(f for f in Mul.make_args(density) if f not in steady)), facts).items():
        if not is_by_row(base):
            factors.append(exp(over(sample, power)) if base is S.Exp1 else base ** over(sample, power))
        elif is_by_row(power):
            factors.append(DataProduct(base**power, sample.size))
        else:
            factors.append(DataProduct(base, sample.size) ** power)
    return Mul(*factors)


def log_of_products(formula: Expr, facts: Facts) -> Expr:
    """The logarithm as a sum, with log Π g as Σ log g."""
    logarithm = expanded_log(formula, facts)
    products = (node for node in logarithm.atoms(log) if isinstance(node.args[0], DataProduct))
    sums = {node: summed(expanded_log(node.args[0].body, facts), node.args[0].size) for node in products}
    return substitute(logarithm, sums)


def centred(expression: Expr, mean_of: Callable[[Symbol], Symbol]) -> Expr:
    """Σ xᵢ = n x̄, and Σ xᵢ yᵢ = Σ (xᵢ − x̄)(yᵢ − ȳ) + n x̄ ȳ."""
    forms = {}
    for total in (node for node in statistics_in(expression) if isinstance(node, DataSum)):
        data = [total.body.base] * 2 if total.body.is_Pow and total.body.exp == 2 else Mul.make_args(total.body)
        if len(data) <= 2 and all(map(is_datum, data)):
            spread = DataSum(Mul(*(datum - mean_of(datum) for datum in data)), total.size) if data[1:] else 0
            forms[total] = spread + total.size * Mul(*map(mean_of, data))
    return substitute(expression, forms)


def direction(expression: Expr, facts: Facts, may_factor: bool = True) -> int:
    """1 if it is never negative, whatever the sample; −1 if it is never positive; and 0 if that is not known."""
    if way := _plain_direction(expression, facts):
        return way
    base, power = base_and_exponent(expression)
    if expression.is_Mul:
        way = int(Mul(*(direction(factor, facts, may_factor) for factor in expression.args)))
    elif base is not expression:
        way = direction(base, facts, may_factor) if power.is_Integer else 1
    elif expression.is_Add:
        ways = {direction(term, facts, False) for term in expression.args}
        way = (ways.pop() if len(ways) == 1 else 0) or _by_rows(expression, facts)
    if way or not may_factor or not expression.is_Add:
        return way
    product = factored(expression)
    return (0 if product.is_Add else direction(product, facts, False)) or _by_cauchy_schwarz(expression, facts)


def _plain_direction(expression: Expr, facts: Facts) -> int:
    signs = facts.signs(expression)
    return 1 if not signs & NEGATIVE else -1 if not signs & PLUS else 0


def _by_rows(total: Expr, facts: Facts) -> int:
    """n − Σ xᵢ is Σ (1 − xᵢ), so it has the sign of one term."""
    terms = multiplied_out(total)
    holders = [[factor for factor in Mul.make_args(term) if contains(factor, DataSum)] for term in terms]
    if not any(holders) or not all(len(own) <= 1 and all(isinstance(f, DataSum) for f in own) for own in holders):
        return 0
    sums = {own[0]: own[0].size * own[0].body for own in holders if own}
    size = next(iter(sums)).size
    # A prior adds terms that do not grow with the sample.
    growing = [term for term in terms if contains(term, DataSum) or (size.is_Symbol and depends(term, size))]
    for part in (terms, growing):
        way = _plain_direction(Add(*(substitute(term, sums) / size for term in part)), facts)
        if way and (part == terms or _plain_direction(Add(*terms) - Add(*part), facts) == way):
            return way
    return 0


def _by_cauchy_schwarz(total: Expr, facts: Facts) -> int:
    """Σ w g² is (Σ w g)²/Σ w and something more, for weights w that are not negative."""
    sums = list(dict.fromkeys(node for node in statistics_in(total) if isinstance(node, DataSum)))
    for second, first in permutations(sums, 2):
        weight = merged(first.body**2 / second.body, facts)
        base = summed(weight, first.size)
        if (weight == 1 or base in sums) and facts.nonnegative(weight) and facts.nonnegative(second.body):
            excess = Dummy()
            rest = expand(substitute(total, {second: first**2 / base + excess}))
            if way := direction(rest, facts.assume(Compare(excess, ">=", 0), Compare(base, ">", 0)), False):
                return way
    return 0
