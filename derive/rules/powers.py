"""The laws of exponents, applied only where the facts make them true."""

from __future__ import annotations

from sympy import Add, Basic, Expr, Mul, Pow, S, ceiling, exp, factorint, floor

from derive.core import make
from derive.core.algebra import base_and_exponent, expand
from derive.core.exact import build, map_args
from derive.core.facts import NEGATIVE, PLUS, Facts
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Binder, Cases, Extremum, Indicator, Maximum
from derive.core.rational import scaled

PowerTable = dict[Expr, Expr]
_LARGEST_FACTORED = 10**6


def size(expression: Basic) -> float:
    """Roughly how much ink an expression takes."""
    if expression.is_Rational:
        return 0.1 if expression is S.NegativeOne else 1 + len(f"{expression.p}{expression.q}") / 8
    if expression.is_Atom:
        return 1
    if expression.is_Pow and expression.exp.is_Rational:
        return size(expression.base) + (0.1 if expression.exp is S.NegativeOne else 0.5)
    own = 0.0 if expression.is_Mul else 0.5 * len(expression.args) if expression.is_Add else 1.5
    return own + sum(map(size, expression.args))


def shorter(first: Expr, *others: Expr) -> Expr:
    return min((first, *others), key=size) if any(other is not first for other in others) else first


def power_table(product: Expr, facts: Facts) -> PowerTable:
    """The product as exponents by base, with powers of products and of powers taken apart."""
    gathered: dict[Expr, list[Expr]] = {}
    _gather(product, S.One, facts, gathered)
    return {base: tidy_exponent(Add(*exponents)) for base, exponents in gathered.items()}


def tidy_exponent(exponent: Expr) -> Expr:
    return exponent if exponent.is_Atom else shorter(exponent, expand(exponent, powers=False))


def _gather(factor: Expr, outer: Expr, facts: Facts, gathered: dict[Expr, list[Expr]]) -> None:
    base, inner = base_and_exponent(factor)
    if factor.is_Mul and (parts := factor.args if outer.is_Integer else positive_factors(factor, facts)):
        for part in parts:
            _gather(part, outer, facts, gathered)
    elif base is not factor and (outer.is_Integer or base is S.Exp1 or facts.nonnegative(base)):
        _gather(base, inner * outer, facts, gathered)
    elif base is not factor and inner.is_Integer and inner % 2 == 0:
        _gather(absolute(base, facts), inner * outer, facts, gathered)
    elif factor.is_Rational and not outer.is_Rational and factor > 0:
        for prime, count in prime_powers(factor).items():
            gathered.setdefault(prime, []).append(count * outer)
    elif factor is not S.One:
        # a − b and b − a are one base.
        flipped = -factor if factor.is_Add and gathered else None
        if flipped in gathered and outer.is_Integer:
            gathered.setdefault(S.NegativeOne, []).append(outer)
            factor = flipped
        gathered.setdefault(factor, []).append(outer)


def prime_powers(number: Expr) -> dict[Expr, int]:
    def primes(whole: int) -> dict[int, int]:
        return dict(factorint(whole)) if whole < _LARGEST_FACTORED else {whole: 1}

    return {S(p): k for p, k in primes(number.p).items()} | {S(p): -k for p, k in primes(number.q).items()}


def positive_factors(product: Expr, facts: Facts) -> list[Expr]:
    """The factors of a positive product, each made positive; none if two have unknown signs."""
    if len(product.args) == 2 and product.args[0] == -1:
        return []
    signs = [facts.signs(factor) for factor in product.args]
    unknown = [index for index, sign in enumerate(signs) if sign & PLUS and sign & NEGATIVE]
    flips = [not sign & PLUS for sign in signs]
    if len(unknown) > 1 or (not unknown and sum(flips) % 2):
        return []
    if unknown:
        flips[unknown[0]] = sum(flips) % 2 == 1
    return [-factor if flip else factor for factor, flip in zip(product.args, flips, strict=True)]


def product_of(table: PowerTable) -> Expr:
    return make.product(*(_raised(base, power) for base, power in table.items() if power != 0))


def _raised(base: Expr, power: Expr) -> Expr:
    return make.exponential(S(power)) if base is S.Exp1 else build(Pow, base, power)


def root_of(base: Expr, exponent: Expr, facts: Facts) -> Expr:
    """base^exponent, merged. SymPy's own power would first search the complex plane for a branch."""
    return product_of(power_table(Pow(base, exponent, evaluate=False), facts))


def absolute(value: Expr, facts: Facts) -> Expr:
    signs = facts.signs(value)
    if not signs & NEGATIVE or not signs & PLUS:
        return value if signs & PLUS else -value
    if value.is_Mul:
        return Mul(*(absolute(factor, facts) for factor in value.args))
    return Absolute(value)


def resolved(expression: Expr, facts: Facts) -> Expr:
    """With each absolute value, maximum and case replaced by the branch that the facts select."""
    if isinstance(expression, Binder | Compare):
        return expression
    node = map_args(expression, lambda arg: resolved(arg, facts))
    if isinstance(node, Absolute):
        return absolute(node.args[0], facts)
    if isinstance(node, floor | ceiling) and facts.is_integer(node.args[0]):
        return node.args[0]
    if isinstance(node, Indicator) and (verdict := facts.holds(node.args[0])) is not None:
        return S(int(verdict))
    if isinstance(node, Extremum):
        order = ">=" if isinstance(node, Maximum) else "<="
        winners = (a for a in node.args if all(facts.holds(Compare(a, order, b)) for b in node.args))
        return next(winners, node)
    if isinstance(node, Cases):
        for value, condition in node.branches:
            if (verdict := facts.holds(condition)) is not False:
                return value if verdict else node
    return node


def merged(expression: Expr, facts: Facts) -> Expr:
    """With equal bases merged, at every depth."""
    if expression.is_Atom or isinstance(expression, Binder | Compare):
        return expression
    node = map_args(expression, lambda arg: merged(arg, facts))
    if (node.is_Mul or node.is_Pow) and _may_merge(node):
        return product_of(power_table(node, facts))
    return node


def _may_merge(product: Expr) -> bool:
    """SymPy has already merged rational powers of symbols."""
    powers = [base_and_exponent(factor) for factor in Mul.make_args(product)]
    sums = sum(base.is_Add for base, _ in powers)
    return sums > 1 or any(
        not power.is_Rational or base.is_Mul or base.is_Pow or isinstance(base, exp) for base, power in powers
    )


def grouped(product: Expr) -> Expr:
    """β^α (β − t)^(−α) as (β/(β − t))^α. The bases are positive, or the powers would not be real."""
    if isinstance(product, Binder):
        return product
    product = map_args(product, grouped)
    groups: dict[Expr, list[Expr]] = {}
    others = []
    for factor in Mul.make_args(product):
        if factor.is_Pow and not factor.exp.is_number:
            flipped = factor.exp.could_extract_minus_sign()
            groups.setdefault(-factor.exp if flipped else factor.exp, []).append(factor.base ** (-1 if flipped else 1))
        else:
            others.append(factor)
    if all(len(bases) == 1 for bases in groups.values()):
        return product
    for power, bases in groups.items():
        inverted = all(base.is_Pow and base.exp == -1 for base in bases) and len(bases) == 1
        others.append(Pow(1 / bases[0], -power) if inverted else make.power(make.product(*bases), power))
    return make.product(*others)


def oriented(product: Expr, facts: Facts) -> Expr:
    """p(1 − p) for −p(p − 1): each bracket the way round that is positive, or has fewer minus signs."""
    if product.is_Add:
        return map_args(product, lambda term: oriented(term, facts))
    if not (product.is_Mul or product.is_Pow) or not any(
        base_and_exponent(f)[0].is_Add for f in Mul.make_args(product)
    ):
        return product
    coefficient, rest = product.as_coeff_Mul()
    factors: list[Expr] = []
    undecided = []
    for factor in Mul.make_args(rest):
        base, power = base_and_exponent(factor)
        if base.is_Add and power.is_Integer:
            signs = facts.signs(base)
            is_open = bool(signs & PLUS and signs & NEGATIVE)
            minuses = sum(term.could_extract_minus_sign() for term in base.args)
            if 2 * minuses > len(base.args) if is_open else not signs & PLUS:
                coefficient, factor = coefficient * (-1) ** power, (-base) ** power
            elif is_open and power % 2 and minuses:
                undecided.append(len(factors))
        factors.append(factor)
    if coefficient < 0 and undecided:
        base, power = base_and_exponent(factors[undecided[0]])
        coefficient, factors[undecided[0]] = -coefficient, (-base) ** power
    return scaled(coefficient, make.product(*factors))
