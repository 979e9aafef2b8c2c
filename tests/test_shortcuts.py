"""Each fast path gives what the plain one does."""

import random

import numpy as np
import pytest
from sympy import Add, Dummy, I, Mul, Pow, Rational, S, Symbol, exp, gamma, log, oo, pi, symbols

import derive
from derive.codegen.pointwise import BLOCK
from derive.core import make
from derive.core.nodes import Absolute, Factors

x, y = symbols("x y")
LEAVES = [
    x,
    y,
    x,
    y,
    Dummy(),
    Absolute(x - y),
    Factors(2),
    pi,
    S.Exp1,
    *map(Rational, ["1", "-1", "2", "-3", "1/2", "-3/2", "4/9"]),
]
ODDITIES = [S.Zero, oo, I, Symbol("p", positive=True)]


def formula(generator, depth):
    if not depth:
        return generator.choice(LEAVES if generator.random() < 0.95 else ODDITIES)
    a, b = (formula(generator, generator.randrange(depth)) for _ in range(2))
    return generator.choice([lambda: Add(a, b), lambda: Mul(a, b), lambda: Pow(a, b), lambda: exp(a), lambda: log(a)])()


@pytest.mark.parametrize("seed", range(2))
def test_constructors_agree_with_sympy(seed):
    generator = random.Random(seed)
    for _ in range(100):
        a, b, c = (formula(generator, generator.randrange(4)) for _ in range(3))
        assert make.product(a, b, c) == Mul(a, b, c)
        assert make.product(a, gamma(x)) == Mul(a, gamma(x))
        assert (make.power(a, b), make.power(a, S.Half)) == (Pow(a, b), Pow(a, S.Half))
        assert (make.exponential(a), make.logarithm(a)) == (exp(a), log(a))


@pytest.mark.parametrize("oddity", [3, -1, 2.5, 1e9, np.inf, np.nan])
@pytest.mark.parametrize(("law", "values"), [("Poisson(a)", [2.5]), ("Poisson(a)", [-1]), ("Gamma(a, b)", [1, 2])])
def test_a_long_array_gives_what_its_parts_do(law, values, oddity):
    density, likelihood = derive.density(law).numpy(), derive.likelihood(law).numpy()
    points = np.arange(2.0 * BLOCK + 2).reshape(-1, 2) % 7 + 1
    points[-5, 1] = oddity
    parts = np.array_split(points, 5)
    wanted = np.concatenate([density(part, *values) for part in parts])
    named = dict(zip("ab", values, strict=False))
    np.testing.assert_allclose(density(points, *values), wanted, rtol=1e-14)
    np.testing.assert_allclose(density(x=points.T, **named), wanted.T, rtol=1e-14)
    np.testing.assert_allclose(density(points, *([value] * 2 for value in values)), wanted, rtol=1e-14)
    total = sum(likelihood(part.ravel(), *values) for part in parts)
    np.testing.assert_allclose(likelihood(points.ravel(), *values), total, rtol=1e-12)
