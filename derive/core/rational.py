"""Factoring, on SymPy's sparse polynomials. Whatever is not a sum, product or power counts as a variable."""

from __future__ import annotations

from functools import cache
from math import gcd, lcm
from typing import Any

from sympy import QQ, Add, Expr, Mul, Rational, S, cacheit
from sympy.polys.rings import PolyRing

from derive.core import make
from derive.core.algebra import base_and_exponent, expand

# b^(c·e) is a power of the generator (b, e).
Generator = tuple[Expr, Expr]
_MOST_GENERATORS = 12
_LARGEST_DEGREE = 24
_MOST_TERMS = 200


class _TooLarge(Exception):
    pass


@cache
def _ring(size: int) -> PolyRing:
    return PolyRing([f"g{index}" for index in range(size)], QQ)


@cacheit  # type: ignore[untyped-decorator]
def factored(expression: Expr) -> Expr:
    """One fraction of irreducible factors, or the expression itself where that would be too costly."""
    roots: dict[Generator, int] = {}
    try:
        _find_generators(expression, roots)
        if not roots or len(roots) > _MOST_GENERATORS:
            return expression
        ring = _ring(len(roots))
        numerator, denominator = _fraction(expression, ring, roots)
        if len(numerator) > _MOST_TERMS:
            return expression
    except _TooLarge:
        return expression
    if not numerator:
        return S.Zero
    coefficient, above = _irreducible(numerator, tuple(roots.values()))
    exponents = dict(above)
    for factor, count in denominator.items():
        exponents[factor] = exponents.get(factor, 0) - count
    generators = [(base, term / root) for (base, term), root in roots.items()]
    factors = [_expression(factor, generators) ** count for factor, count in exponents.items() if count]
    return scaled(QQ.to_sympy(coefficient), make.product(*factors))


def scaled(number: Expr, product: Expr) -> Expr:
    """number · product, without multiplying out a bracket."""
    if product.is_Add and number not in (S.One, S.NegativeOne, S.Zero):
        return Mul(number, product, evaluate=False)
    return make.product(number, product)


def _powers(leaf: Expr) -> list[tuple[Generator, Expr]]:
    base, exponent = base_and_exponent(leaf)
    terms = (term.as_coeff_Mul(rational=True) for term in Add.make_args(expand(exponent)))
    return [((base, term), multiple) for multiple, term in terms]


def _is_compound(expression: Expr) -> bool:
    return bool(expression.is_Pow and expression.exp.is_Integer and expression.base.is_Add)


def _find_generators(expression: Expr, roots: dict[Generator, int]) -> None:
    if expression.is_Add or expression.is_Mul:
        for arg in expression.args:
            _find_generators(arg, roots)
    elif _is_compound(expression):
        _find_generators(expression.base, roots)
    elif not expression.is_Rational:
        for generator, multiple in _powers(expression):
            if _is_plain_power(generator, multiple):
                _find_generators(generator[0], roots)
            else:
                roots[generator] = lcm(roots.get(generator, 1), multiple.q)


def _is_plain_power(generator: Generator, multiple: Expr) -> bool:
    base, term = generator
    return term is S.One and bool(multiple.is_Integer and (base.is_Add or base.is_Mul or base.is_Rational))


def _fraction(expression: Expr, ring: PolyRing, roots: dict[Generator, int]) -> tuple[Any, dict[Any, int]]:
    """(numerator, the denominator's irreducible factors with their counts)."""
    if expression.is_Rational:
        return ring(QQ(expression.p, expression.q)), {}
    if expression.is_Add:
        parts = [_fraction(arg, ring, roots) for arg in expression.args]
        common: dict[Any, int] = {}
        for _, denominator in parts:
            common |= {factor: max(count, common.get(factor, 0)) for factor, count in denominator.items()}
        total = ring.zero
        for numerator, denominator in parts:
            for factor, count in common.items():
                numerator = numerator * factor ** (count - denominator.get(factor, 0))
            total += numerator
        return total, common
    if expression.is_Mul:
        powers = [(_fraction(arg, ring, roots), 1) for arg in expression.args]
    else:
        powers = [
            (_fraction(generator[0], ring, roots), int(multiple))
            if _is_plain_power(generator, multiple)
            else ((ring.gens[list(roots).index(generator)], {}), int(multiple * roots[generator]))
            for generator, multiple in _powers(expression)
        ]
    return _product(powers, ring)


def _product(powers: list[tuple[tuple[Any, dict[Any, int]], int]], ring: PolyRing) -> tuple[Any, dict[Any, int]]:
    product = ring.one
    below: dict[Any, int] = {}
    for (numerator, denominator), exponent in powers:
        if abs(exponent) > _LARGEST_DEGREE or len(product) > _MOST_TERMS or (exponent < 0 and not numerator):
            raise _TooLarge
        if exponent < 0:
            coefficient, factors = _irreducible(numerator)
            numerator = ring(1 / coefficient)
            for factor, count in denominator.items():
                numerator *= factor**count
            denominator = dict(factors)
        product *= numerator ** abs(exponent)
        for factor, count in denominator.items():
            below[factor] = below.get(factor, 0) + count * abs(exponent)
    return product, below


def _irreducible(curve: Any, roots: tuple[int, ...] = ()) -> tuple[Any, list[tuple[Any, int]]]:
    ring = curve.ring
    shared = tuple(map(min, zip(*curve.keys(), strict=True)))
    factors = [(generator, count) for generator, count in zip(ring.gens, shared, strict=True) if count]
    rest = ring.from_dict({ring.monomial_ldiv(monomial, shared): value for monomial, value in curve.items()})
    if len(rest) == 1:
        return rest.LC, factors
    if _is_plainly_irreducible(rest):
        content, primitive = rest.primitive()
        sign = 1 if primitive.LC > 0 else -1
        return content * sign, [*factors, (primitive * sign, 1)]
    # π − 4 is not to become (√π − 2)(√π + 2) just because √π occurs elsewhere.
    strides = [
        gcd(root, *column)
        for root, column in zip(roots or [1] * ring.ngens, zip(*rest.keys(), strict=True), strict=True)
    ]
    deflated = {
        tuple(e // stride for e, stride in zip(monomial, strides, strict=True)): c for monomial, c in rest.items()
    }
    coefficient, others = ring.from_dict(deflated).factor_list()
    return coefficient, factors + [(factor.inflate(strides), count) for factor, count in others]


def _is_plainly_irreducible(curve: Any) -> bool:
    """With no common monomial, a·x + b cannot factor if a or b is one term, since a factor would divide both."""
    columns = zip(*curve.keys(), strict=True)
    return any(max(column) == 1 and sum(column) in (1, len(column) - 1) for column in columns)


def _expression(curve: Any, generators: list[Generator]) -> Expr:
    return Add(
        *(
            make.product(
                Rational(value.numerator, value.denominator),
                *(
                    make.power(base, term * count)
                    for (base, term), count in zip(generators, monomial, strict=True)
                    if count
                ),
            )
            for monomial, value in curve.items()
        )
    )
