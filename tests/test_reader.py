"""The reader: what text means, what is refused and where, and agreement with an independent reader."""

import contextlib

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from latex2sympy2 import latex2sympy
from support import read
from sympy import E, Rational, Symbol, atan, beta, binomial, exp, factorial, floor, gamma, log, pi, sin, sqrt

import derive
from derive.core.nodes import Absolute, Maximum, Phi
from derive.notation.printing import Latex

a, b, k, n, p, x, y, N = map(Symbol, "abknpxyN")
lam, mu, sigma, theta = map(Symbol, ("lambda", "mu", "sigma", "theta"))


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (r"\log x", log(x)),
        (r"x \ln x \log y", x * log(x) * log(y)),
        (r"\log x^2", log(x**2)),
        (r"\log^2 x", log(x) ** 2),
        ("log(x)^2", log(x) ** 2),
        (r"\log_2 x", log(x) / log(2)),
        ("N - n", N - n),
        ("n(n+1)", n * (n + 1)),
        ("p(1-p)", p * (1 - p)),
        ("npx", n * p * x),
        ("x**2", x**2),
        ("-x^2", -(x**2)),
        ("2^3^2", 512),
        ("x^-1", 1 / x),
        ("σ² − λ", sigma**2 - lam),
        ("μ₁", Symbol("mu_1")),
        (r"\sigma^2_1", Symbol("sigma_1") ** 2),
        (r"\hat\theta", Symbol("theta_hat")),
        ("0.1 + 1e-2", Rational(11, 100)),
        (r"5\%", Rational(1, 20)),
        (r"\frac12 x", x / 2),
        (r"\dfrac{a}{b}^2", a**2 / b**2),
        ("a/b/x", a / b / x),
        ("a/b*x", a * x / b),
        (r"\lambda e^{-\lambda x}", lam * exp(-lam * x)),
        ("lambda exp(-lambda x)", lam * exp(-lam * x)),
        (r"\exp\left\{ -x \right\}", exp(-x)),
        ("e^-x", exp(-x)),
        (r"\sqrt[3]{x}", x ** Rational(1, 3)),
        (r"\sqrt{2\pi}", sqrt(2 * pi)),
        (r"\binom{n}{k} + {n \choose k} + C(n, k)", 3 * binomial(n, k)),
        ("lambda^k/k!", lam**k / factorial(k)),
        (r"\Gamma(a) gamma(b) B(a, b)", gamma(a) * gamma(b) * beta(a, b)),
        (r"\gamma (1 + x)", Symbol("gamma") * (1 + x)),
        ("a|x - mu| + ||x| - 1|", a * Absolute(x - mu) + Absolute(Absolute(x) - 1)),
        (r"\max(x, 0)", Maximum(x, 0)),
        (r"\Phi(x)", Phi(x)),
        (r"\sigma(x)", 1 / (1 + exp(-x))),
        (r"\sin 2x + \tan^{-1}(x) + \lfloor x \rfloor + \gcd(12, 18)", sin(2 * x) + atan(x) + floor(x) + 6),
        ("$x + 1$.", x + 1),
        ("e", E),
    ],
)
def test_meaning(text, meaning):
    assert read(text) == meaning


@pytest.mark.parametrize(
    ("text", "declarations", "meaning"),
    [
        ("e", ["e > 0"], Symbol("e")),
        (r"\sigma(1 + x)", ["sigma > 0"], sigma * (1 + x)),
        ("g(2 x)", ["g(z) = 1/(1 + e^{-z})"], 1 / (1 + exp(-2 * x))),
        ("a x", ["a = 2 b", "b = 0.5"], x),
    ],
)
def test_declarations_change_the_meaning(text, declarations, meaning):
    assert read(text, *declarations) == meaning


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        (r"1/2\sigma^2", r"(1/2) \sigma^2 or 1/(2 \sigma^2)", r"1/2\sigma^2"),
        (r"\log x y", r"\log(x) y or \log(x y)", r"\log x y"),
        ("e^2x", "e^(2) x or e^(2 x)", "e^2x"),
        ("x + (y", "never closed", "("),
        ("x + y]", "closes nothing", "]"),
        ("x + * y", "cannot come here", "*"),
        ("x +", "ends too soon", ""),
        ("", "empty", ""),
        (r"\foo x", "not part of the notation", r"\foo"),
        ("sqr(x)", "did you mean sqrt", "sqr"),
        ("x I_0(2x)", "not a known function", "I_0"),
        (r"\operatorname{erfi}(2x)", "not a known family or function", r"\operatorname{erfi}"),
        ("g(2x)", "not a known family or function", "g"),
        ("g(x)", "not a known family or function", "g"),
        ("x/(1 - 1)", "division by zero", "(1 - 1)"),
        ("log(-1)", "no real value", "log(-1)"),
        ("2 3", "side by side", "2 3"),
        ("9^{9^{9}}", "digits", "9^{9^{9}}"),
        ("gcd(x, 2)", "whole numbers", "gcd(x, 2)"),
        ("(" * 50 + "x" + ")" * 50, "nested", "("),
    ],
)
def test_refusal_points_at_the_place(text, message, place):
    with pytest.raises(derive.InputError) as refusal:
        read(text)
    assert message in refusal.value.message
    assert refusal.value.place.excerpt == place


def arithmetic(leaves):
    forms = [
        "{} + {}",
        "{} - ({})",
        r"({}) \cdot ({})",
        r"\frac{{{}}}{{{}}}",
        "({})^{{2}} - ({})",
        r"\sqrt{{({})^2 + 1}} + {}",
    ]
    return st.recursive(leaves, lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner), max_leaves=6)


FORMULAS = arithmetic(st.sampled_from(["a", "b", "x", "2", "7", "13", "3 x"]))
POINT = {a: Rational(17, 11), b: Rational(-5, 19), x: Rational(23, 7)}


def value_of(expression):
    return complex(expression.subs({s: POINT[Symbol(s.name)] for s in expression.free_symbols}).doit())


def readable(text):
    try:
        return read(text)
    except derive.InputError as error:
        assume("division by zero" not in error.message)
        raise


@given(FORMULAS)
@settings(max_examples=60)
def test_agrees_with_latex2sympy2_on_plain_arithmetic(text):
    assert value_of(readable(text)) == pytest.approx(value_of(sympy.sympify(latex2sympy(text))))


@given(FORMULAS)
def test_printed_latex_reads_back(text):
    expression = readable(text)
    assert value_of(read(Latex()(expression))) == pytest.approx(value_of(expression))


FRAGMENTS = [
    r"x",
    r"X",
    r"1",
    r"0",
    r"2.5",
    r"(",
    r")",
    r"{",
    r"}",
    r"[",
    r"]",
    r"|",
    r"^",
    r"_",
    r"-",
    r"+",
    r"/",
    r"!",
    r",",
    r"=",
    r"<",
    r"~",
    r":",
    r"...",
    r"e",
    r"log",
    r"\frac",
    r"\sqrt",
    r"Normal",
    r"f(x)=",
    r"theta",
    r"oo",
    r"if",
    r"in",
    r"P",
    r"E",
]


@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=9).map(" ".join), st.sampled_from([derive.mean, derive.probability])
)
@settings(max_examples=400)
def test_any_text_gives_an_answer_or_one_of_the_two_errors(text, verb):
    for subject, declared in ((text, "X ~ Exponential(1)"), ("X", text)):
        with contextlib.suppress(derive.InputError, derive.CannotDerive):
            assert "Answer" in str(verb(subject, given=declared))
