"""Whole questions beyond the named families' own summaries. Values come from textbooks or from SciPy."""

import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from support import assert_close, assert_verifies, at

import derive
from derive.api.phrasing import ask

EULER, LOG2 = np.euler_gamma, math.log(2)
TRIANGLE = "'f(x) = x for 0 < x < 1, 2 - x for 1 < x < 2'"

CLOSED_FORMS = [
    ("mean 'f(x) = a b x^(a-1) (1 - x^a)^(b-1), 0 < x < 1'", {"a": 2, "b": 3}, 3 * special.beta(1.5, 3)),
    ("entropy 'f(x) = a x^(-a-1) exp(-x^(-a)), x > 0'", {"a": 3}, stats.invweibull(3).entropy()),
    ("variance 'f(x) = 2 m^m x^(2m-1) exp(-m x^2)/Gamma(m), x > 0'", {"m": 1.7}, stats.nakagami(1.7).var()),
    ("variance 'f(x) = sqrt(1/(2 pi x^3)) exp(-(x - m)^2/(2 m^2 x)), x > 0' --given 'm > 0'", {"m": 0.8}, 0.512),
    ("entropy 'f(x) = 2 sqrt(1 - x^2)/pi, -1 < x < 1'", {}, stats.semicircular().entropy()),
    ("entropy 'f(x) = 1/(pi sqrt(x (1 - x))), 0 < x < 1'", {}, math.log(math.pi / 4)),
    ("entropy 'f(x) = (3/4)(1 - x^2), -1 < x < 1'", {}, 5 / 3 - math.log(3)),
    ("entropy 'f(x) = -log(x), 0 < x < 1'", {}, EULER - 1),
    (
        "entropy 'f(x) = 1/(x log(b/a)), a < x < b' --given '0 < a < b'",
        {"a": 1, "b": 5},
        stats.loguniform(1, 5).entropy(),
    ),
    ("entropy 'f(x) = (1 + c x)/2, -1 < x < 1'", {"c": 0}, LOG2),
    ("variance 'f(x) = sech(pi x/2)/2'", {}, 1),
    ("variance 'f(x) = sin(x)/2, 0 < x < pi'", {}, math.pi**2 / 4 - 2),
    ("variance 'p(k) = -p^k/(k log(1 - p)), k = 1, 2, ...' --given '0 < p < 1'", {"p": 0.6}, stats.logser(0.6).var()),
    ("variance 'p(k) = c/k^4, k = 1, 2, ...'", {}, stats.zipf(4).var()),
    ("variance 'p(k) = C(k-1, r-1) p^r (1-p)^(k-r), k = r, r+1, ...' --given 'r >= 1'", {"r": 3, "p": 0.4}, 11.25),
    ("variance 'p(k) = c q^|k|, k in Z' --given '0 < q < 1'", {"q": 0.5}, 4),
    ("mean 'p(k) = 4/(k (k+1) (k+2)), k = 1, 2, ...'", {}, 2),
    ("variance 'P(X = k) = n! p^k (1-p)^(n-k)/(k! (n-k)!), k = 0, ..., n'", {"n": 8, "p": 0.25}, 1.5),
    (f"entropy {TRIANGLE}", {}, 0.5),
    (f"quantile {TRIANGLE} --level 0.9", {}, stats.triang(0.5, scale=2).ppf(0.9)),
    (f"mode {TRIANGLE}", {}, 1),
    (f"kl 'U(0, 2)' {TRIANGLE}", {}, 1 - LOG2),
    ("mode 'f(x) = x^2 exp(-x^2/2)/sqrt(2 pi)'", {}, -math.sqrt(2)),
    ("mean '|X|' --given 'X ~ N(m, s^2)'", {"m": 0.5, "s": 2}, stats.foldnorm(0.25, scale=2).mean()),
    ("mean 'min(X, c)' --given 'X ~ Exp(2)'", {"c": [-1, 1]}, [-1, (1 - math.exp(-2)) / 2]),
    ("mean '1/(X + 1)' --given 'X ~ Poisson(2)'", {}, (1 - math.exp(-2)) / 2),
    ("mean '(-1)^X' --given 'X ~ Poisson(a)'", {"a": 0.7}, math.exp(-1.4)),
    ("mean 'cos(X)' --given 'X ~ N(1, 4)'", {}, math.cos(1) * math.exp(-2)),
    ("mean '(X - E[X])^2' --given 'X ~ Beta(2, 3)'", {}, 0.04),
    ("mean Y --given 'X ~ U(0, 1)' --given 'Y = -log(X)'", {}, 1),
    ("mean 'X | X > 1' --given 'X ~ Exp(a)'", {"a": 4}, 1.25),
    ("variance '2X + 3' --given 'X ~ Poisson(a)'", {"a": 1.5}, 6),
    ("variance 'log X' --given 'X ~ Gamma(a, b)'", {"a": 2.5}, special.polygamma(1, 2.5)),
    ("moment 'Gamma(a, b)' --order k", {"a": 2.5, "b": 2, "k": 4}, stats.gamma(2.5, scale=0.5).moment(4)),
    ("moment 'Gumbel(0, 1)' --order 3 --central", {}, 2 * special.zeta(3)),
    ("mgf 'Rayleigh(s)'", {"s": 1, "t": 1}, 1 + math.sqrt(2 * math.pi * math.e) * stats.norm.cdf(1)),
    ("probability 'X = 3' --given 'X ~ Bin(10, 0.3)'", {}, stats.binom.pmf(3, 10, 0.3)),
    ("probability 'X = 500' --given 'X ~ Bin(1000, 1/2)'", {}, stats.binom.pmf(500, 1000, 0.5)),
    ("probability 'X = k' --given 'X ~ Poisson(2)'", {"k": [-1, 1.5, 3]}, stats.poisson.pmf([-1, 1.5, 3], 2)),
    ("probability '2 < X <= 5.5' --given 'X ~ Poisson(3)'", {}, stats.poisson.pmf([3, 4, 5], 3).sum()),
    ("probability 'X > s + t | X > s' --given 'X ~ Exp(2)' --given 's, t > 0'", {"t": 0.5}, math.exp(-1)),
    ("probability '|X - m| < 2 s' --given 'X ~ N(m, s^2)'", {}, 2 * stats.norm.cdf(2) - 1),
    ("probability 'X^2 - 3X + 2 > 0' --given 'X ~ U(0, 3)'", {}, 2 / 3),
    ("probability 'X < 1 or X > 2' --given 'X ~ Exp(1)'", {}, 1 - math.exp(-1) + math.exp(-2)),
    ("probability 'X in {1, 3}' --given 'X ~ {1, 2, 3, 4, 5, 6}'", {}, 1 / 3),
    ("probability 'X > 2' --given 'X ~ t(5)'", {}, stats.t.sf(2, 5)),
    ("probability 'X > E[X]' --given 'X ~ Exp(a)'", {}, math.exp(-1)),
    ("probability 'not X > 1' --given 'X ~ Exp(1)'", {}, 1 - math.exp(-1)),
    ("probability 'X^2 = 4' --given 'X ~ Poisson(2)'", {}, 2 * math.exp(-2)),
    ("probability 'X > 41 | X > 40' --given 'X ~ N(0, 1)'", {}, math.exp(stats.norm.logsf(41) - stats.norm.logsf(40))),
    ("probability '1/X < 2' --given 'X ~ Binomial(3, 1/2)'", {}, 7 / 8),
    ("probability 'exp(X) <= 1' --given 'X ~ Exp(a)'", {}, 0),
    ("probability '|X - 1/2| >= 0.3' --given 'X ~ U(0, b)'", {"b": [0.1, 0.5, 2]}, [1, 0.4, 0.7]),
    ("mean 'f(x) = c x^a, 1 < x < b + 1' --given 'a, b > 0'", {"a": 1, "b": 1}, 14 / 9),
    ("mean 'f(x) = c x^200 (1 - x)^300, 0 < x < 1'", {}, 201 / 502),
    (r"entropy 'f(x) = \frac12 \begin{cases} e^x & x < 0 \\ e^{-x} & x \ge 0 \end{cases}'", {}, 1 + LOG2),
    ("mean 'phi(2X)' --given 'X ~ N(0, 1)'", {}, 1 / math.sqrt(10 * math.pi)),
    ("kl 'U(0, 1)' 'Cauchy(0, 1)'", {}, math.log(2 * math.pi) + math.pi / 2 - 2),
    ("mode 'f(x) = 2 (exp(-x) - exp(-2x)), x > 0'", {}, LOG2),
    ("probability '1/X > 2' --given 'X ~ Binomial(3, 1/2)'", {}, 1 / 8),
    ("mean 'X^n' --given 'X ~ N(0, 1)'", {"n": [3, 6]}, [0, 15]),
    ("mean 'X log(X)' --given 'X ~ Bernoulli(p)'", {}, 0),
    ("mean 'floor(X/3)' --given 'X ~ {1, ..., 6}'", {}, 5 / 6),
    ("mean '(X - 1)^+' --given 'X ~ Exp(1)'", {}, math.exp(-1)),
    ("mean '1/(X + a)' --given 'X ~ U(0, 1)'", {"a": [-2, -0.5, 0, 1]}, [-LOG2, math.nan, math.inf, LOG2]),
    ("mean '1/X^2' --given 'X ~ U(a, b)'", {"a": [-2, -1, 0, 1], "b": [-1, 1, 1, 4]}, [0.5, math.inf, math.inf, 0.25]),
    ("kl 'f(x) = c x, 0 < x < 1' 'g(x) = c x^2, 0 < x < 1'", {}, math.log(2 / 3) + 0.5),
    ("kl 'X ~ Exp(1)' 'X ~ Exp(2)'", {}, 1 - LOG2),
    ("quantile 'f(x) = 3 (1 - x)^2, 0 < x < 1'", {}, 1 - 2 ** (-1 / 3)),
    ("quantile 'f(x) = sin(x)/2, 0 < x < pi' --level 0.9", {}, math.acos(-0.8)),
    ("quantile 'Binomial(5, 1/2)'", {}, 2),
    ("quantile 'Geometric(1/2)' --level 7/8", {}, 3),
    ("quantile 'Beta(2, 2)'", {}, 0.5),
    ("entropy '{red: 1/2, green: 1/4, blue: 1/4}' --base 2", {}, 1.5),
    ("kl '{0: 1/2, 1: 1/2}' '{0: 1/4, 1: 1/4, 2: 1/2}' --base 2", {}, 1),
    ("kl p q --given 'p = N(0, 1)' --given 'q = N(1, 4)'", {}, LOG2 - 0.25),
    (
        "kl 'Gamma(a, 2)' 'Gumbel(1, 3)'",
        {"a": 2},
        math.log(3) + math.exp(1 / 3) * (6 / 7) ** 2 - stats.gamma(2, scale=0.5).entropy(),
    ),
]


@pytest.mark.parametrize(("question", "point", "wanted"), CLOSED_FORMS, ids=[row[0] for row in CLOSED_FORMS])
def test_closed_form(question, point, wanted):
    derivation = ask(question)
    assert not derivation.result.has(sympy.Integral, sympy.Sum)
    assert_close(at(derivation, **point), wanted)
    assert_verifies(derivation)


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("entropy 'Poisson(3)'", stats.poisson.entropy(3)),
        ("probability 'X <= 40' --given 'X ~ Bin(100, 0.3)'", stats.binom.cdf(40, 100, 0.3)),
        ("kl 'N(0, 1)' 'Cauchy(0, 1)'", stats.norm.expect(lambda x: stats.norm.logpdf(x) - stats.cauchy.logpdf(x))),
        ("mean 'sigmoid(X)' --given 'X ~ N(1, 1)'", stats.norm.expect(special.expit, loc=1)),
        ("quantile 'Gamma(2.5, 1)'", stats.gamma.median(2.5)),
    ],
)
def test_what_has_no_closed_form_is_still_evaluated(question, wanted):
    derivation = ask(question)
    assert "numerically" in str(derivation)
    assert_close([at(derivation), float(derivation.result.evalf())], wanted)
    assert_close(float(derivation.decimal), wanted, rtol=1e-5)
    assert_verifies(derivation)


@pytest.mark.parametrize(
    ("question", "result", "explanation"),
    [
        ("mean 'Cauchy(0, 1)'", sympy.nan, "∞ − ∞ has no value"),
        ("variance 'Cauchy(0, 1)'", sympy.nan, "the mean is undefined"),
        ("variance 'StudentT(2)'", sympy.oo, "multiple of 1/x"),
        ("variance 'Pareto(1, 1)'", sympy.oo, "the mean is infinite"),
        ("mean '1/X' --given 'X ~ N(0, 1)'", sympy.nan, "As x → 0"),
        ("mean '1/X^2' --given 'X ~ N(0, 1)'", sympy.oo, "As x → 0"),
        ("mean 'X^2 - X' --given 'X ~ Pareto(1/2, 1)'", sympy.oo, "diverges"),
        ("mean 'log(X)' --given 'X ~ Poisson(2)'", -sympy.oo, "The term at x = 0"),
        ("mean 'log(X)' --given 'X ~ N(0, 1)'", sympy.nan, "not real"),
        ("mean '2^X' --given 'X ~ Geometric(1/2)'", sympy.oo, "diverges"),
        ("mean 'log(X)' --given 'X ~ Bernoulli(p)'", -sympy.oo, "positive probability"),
        ("mean 'log(X - b)' --given 'X ~ U(0, 1)' --given 'b > 0'", sympy.nan, "not real"),
        ("mean 'max(1/X, 2)' --given 'X ~ Poisson(1)'", sympy.oo, "The term at x = 0"),
        ("mgf 'Cauchy(0, 1)'", sympy.oo, "t ≠ 0"),
        ("mode 'Uniform(0, 1)'", sympy.nan, "constant"),
        ("kl 'Poisson(a)' 'Binomial(n, p)'", sympy.oo, "has mass where"),
        ("kl 'Bernoulli(1/2)' 'Bernoulli(0)'", sympy.oo, "has mass where"),
        ("kl 'Cauchy(0, 1)' 'N(0, 1)'", sympy.oo, "diverges"),
    ],
)
def test_infinite_and_undefined_are_told_apart_and_explained(question, result, explanation):
    derivation = ask(question)
    assert derivation.result is result
    assert explanation in " ".join(str(derivation).split())
    assert_verifies(derivation)


@pytest.mark.parametrize(
    ("question", "conditions"),
    [
        ("variance 'Pareto(alpha, m)'", "[alpha > 2]"),
        ("mgf 'Gamma(a, b)'", "[t < b]"),
        ("mgf 'Geometric(p)'", "[t < -log(1 - p)]"),
        ("mgf 'LogNormal(0, 1)'", "[t <= 0]"),
        ("mean '1/X' --given 'X ~ Gamma(a, b)'", "[a > 1]"),
        ("mean '1/X' --given 'X ~ Gamma(a, b)' --given 'a > 3'", "[]"),
        ("kl 'Uniform(0, a)' 'Uniform(0, b)'", "[a <= b]"),
    ],
)
def test_conditions(question, conditions):
    assert str(list(ask(question).conditions)) == conditions


def test_a_question_beyond_the_rules_carries_its_steps():
    with pytest.raises(derive.CannotDerive) as failure:
        derive.mgf("Weibull(k, 1)")
    assert "definition of the MGF" in [step.reason for step in failure.value.steps]


NUMBER = st.sampled_from([0.5, 1, 1.5, 2, 3])
SHAPES = [
    ("x^({a}) exp(-{b} x^({c}))", "x > 0", lambda x, a, b, c: x**a * math.exp(-b * x**c), 0, math.inf),
    ("x^({a}) (1 - x^({c}))^({b})", "0 < x < 1", lambda x, a, b, c: x**a * (1 - x**c) ** b, 0, 1),
    ("x^({a}) ({b} + x)^(-7 - {c})", "x > 0", lambda x, a, b, c: x**a * (b + x) ** (-7 - c), 0, math.inf),
    (
        "({a} + x^2) exp(-{b} (x - {c})^2)",
        "x in R",
        lambda x, a, b, c: (a + x * x) * math.exp(-b * (x - c) ** 2),
        -20,
        20,
    ),
    ("({a} + |x - {b}|) exp(-{c} x)", "0 < x < 4", lambda x, a, b, c: (a + abs(x - b)) * math.exp(-c * x), 0, 4),
]


@given(st.sampled_from(SHAPES), NUMBER, NUMBER, NUMBER)
@settings(max_examples=40)
def test_generated_densities_agree_with_quadrature(shape, a, b, c):
    formula, support, function, low, high = shape
    breaks = {} if high == math.inf else {"points": [b, c]}
    mass, first = (
        integrate.quad(lambda x, n=n: x**n * function(x, a, b, c), low, high, epsabs=0, **breaks)[0] for n in (0, 1)
    )
    derivation = derive.mean(f"f(x) = k {formula.format(a=a, b=b, c=c)}, {support}")
    assert_close(at(derivation), first / mass, rtol=1e-6)
