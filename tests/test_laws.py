"""The ways to write a law, and the laws that are refused."""

import pytest
import sympy
from sympy import Rational, Symbol

import derive

theta = Symbol("theta")


@pytest.mark.parametrize(
    ("law", "mean"),
    [
        (r"\mathcal{N}(3, 4)", 3),
        ("gaussian(3, sd=2)", 3),
        ("Normal(precision=2, mean=3)", 3),
        (r"\text{Exp}(2)", Rational(1, 2)),
        ("Exponential(scale=2)", 2),
        ("Gamma(2, scale=theta)", 2 * theta),
        (r"\Gamma(2, 4)", Rational(1, 2)),
        ("Inverse-Gamma(3, 2)", 1),
        ("negative binomial(2, 1/2)", 2),
        (r"\chi^2_4", 4),
        ("t(3)", 0),
        ("U[0, 1]", Rational(1, 2)),
        ("Y ~ Poi(2)", 2),
        ("Bernoulli(1)", 1),
        ("Geometric(1)", 1),
        ("Binomial(10^9, 1/2)", 500_000_000),
        ("{1, 2, 2, 7}", 3),
        ("{1, ..., 6}", Rational(7, 2)),
        (r"\{0: 0.2, 1: 0.8\}", Rational(4, 5)),
        ("{0: c, 1: 3c}", Rational(3, 4)),
        ("{0: 0.2, 1: 0.5, 3: c}", Rational(7, 5)),
        ("f(x) = 2x for 0 < x < 1, 0 otherwise", Rational(2, 3)),
        (r"f_X(x) = 2x, \quad x \in [0, 1]", Rational(2, 3)),
        (r"f(y) = 2y \, \mathbb{1}\{0 < y < 1\}", Rational(2, 3)),
        (r"f(x) \propto x, 0 < x < 1", Rational(2, 3)),
        ("f(x) = x/c, 0 < x < 3", 2),
        ("f(x) = c x (theta - x), 0 < x < theta", theta / 2),
        ("f(x; theta) = 1/theta, 0 < x < theta, theta > 0", theta / 2),
        ("f(x) = c (1 - x^2), |x| < 1", 0),
        (
            r"f(x) = \begin{cases} 2 - x, & \text{if } 1 \le x < 2 \\ x & 0 < x < 1 \\ 0 & else \end{cases}",
            1,
        ),
        (r"f(x) = \begin{cases} e^x/2 & x < 0 \\ e^{-2x} & \text{otherwise} \end{cases}", Rational(-1, 4)),
        ("p(x) = c x, x = 1, 2, 3, 4", 3),
        (r"p(k) = 2^{-k}, k \in \{1, 2, \ldots\}", 2),
        ("P(X = k) = 2^(-k), k >= 1", 2),
        ("P(X = 0) = 0.2, P(X = 1) = 0.8", Rational(4, 5)),
        ("f(x) = 2x on [0, 1]", Rational(2, 3)),
        ("f(x) = 2x I_{[0, 1]}(x)", Rational(2, 3)),
        ("f(x) = x/2, 0 < x < c", Rational(4, 3)),
        ("f(x) = c/x^4, |x| > 1", 0),
        ("Exponential(mean=5)", 5),
        ("Exp(lam)", 1 / Symbol("lam")),
    ],
)
def test_spelling(law, mean):
    assert sympy.expand(derive.mean(law).result - mean) == 0


@pytest.mark.parametrize(
    ("law", "given", "message", "place"),
    [
        ("Poison(2)", None, "did you mean Poisson", "Poison"),
        ("X", "X ~ Gama(1, 2)", "did you mean Gamma", "Gama"),
        ("Gamma(2)", None, "Gamma(shape, rate)", "Gamma(2)"),
        ("Gamma(2, sd=1)", None, "by name", "sd=1"),
        ("Normal(mu, sigma)", None, "sigma^2 or sd=sigma", "sigma"),
        ("Exponential(-2)", None, "rate of Exponential must be positive", "-2"),
        ("Exponential(a)", "a < 0", "must be positive", "a"),
        ("Binomial(2.5, 1/2)", None, "positive integer", "2.5"),
        ("Bernoulli(1.2)", None, "between 0 and 1", "1.2"),
        ("Uniform(2, 1)", None, "needs a < b", "Uniform(2, 1)"),
        ("Hypergeometric(5, 6, 2)", None, "needs K ≤ N", "Hypergeometric(5, 6, 2)"),
        ("f(x) = 3x, 0 < x < 1", None, "integrates to 3/2", None),
        ("f(x) = 1/x, x > 1", None, "diverges", None),
        ("f(x) = e^(-a x), x > 0", "a > 0", "integrates to 1/a", None),
        ("f(x) = 4x - 1, 0 < x < 1", None, "negative", None),
        ("f(x) = c sin(x), 0 < x < 4", None, "negative", None),
        ("f(x) = c x, 0 < x < 1", "c > 5", "outside its declared range", None),
        ("f(x) = 1, 1 < x < 0", None, "no value of x", None),
        ("f(x) = x for 0 < x < 1, 1/2 for 1/2 < x < 3/2", None, "overlap", None),
        ("{0: 0.5, 1: 0.6}", None, "sums to 11/10", None),
        ("{0: -0.5, 1: 1.5}", None, "cannot be negative", "0: -0.5"),
        ("{0: 0.5, 0: 0.5}", None, "listed twice", "0: 0.5"),
        ("p(k) = 2^(-k), k = 1, 3, ...", None, "steps of 1", "3"),
        ("p(k) = 2^(-k), k in N", None, "0 or at 1", "N"),
        ("F(x) = x/2, 0 < x < 2", None, "stands for a cdf", None),
        ("p(x) = c (1/2)^x, x >= 1", None, "list the values", None),
        ("p(k) = c (-1/2)^k, k = 0, 1, ...", None, "negative", None),
        ("X", ["X ~ Exp(1)", "X > 1"], "X | X > 1", "X > 1"),
        ("Exp(a)", "1/a = 2", "define one name", "1/a = 2"),
        ("X mod 2", "X ~ Poi(1)", "not a known word", "mod"),
        ("X % 2", "X ~ Poi(1)", "per cent", "%"),
        ("X^2", None, "no random variable", "X^2"),
        ("Exponential(a)", ["a > 1", "a < 0"], "cannot hold", "a < 0"),
        ("Exponential(a)", ["a = b", "b = a"], "depends on itself", "a = b"),
        ("X", ["X ~ Poi(1)", "X ~ Poi(2)"], "declared twice", "X ~ Poi(2)"),
    ],
)
def test_refusal(law, given, message, place):
    with pytest.raises(derive.InputError) as refusal:
        derive.mean(law, given=given)
    assert message in refusal.value.message
    assert refusal.value.place.excerpt == (place or law)


def test_a_typed_density_states_the_ranges_that_make_it_one():
    assert derive.mean("f(x) = a e^(-a x), x > 0").conditions == (Symbol("a") > 0,)
