"""The sign reasoning may say "unknown", but never something false."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import facts_of, read, read_condition
from sympy import Rational, exp, log, symbols

from derive.core.facts import NEGATIVE, PLUS, ZERO


@pytest.mark.parametrize(
    ("declared", "claim", "verdict"),
    [
        ("a > 2", "a - 1 > 0", True),
        ("a > 2", "a - 3 > 0", None),
        ("a >= 0", "a > 0", None),
        ("a > 0", "a < 0", False),
        ("0 < p < 1", "log(1 - p) < 0", True),
        ("a < b < c", "c - a > 0", True),
        ("0 < x < a", "1 - x/a > 0", True),
        ("0 < x < 1, a > 0", "1 - x^a > 0", True),
        ("-1 < a < 1, -1 < x < 1", "1 + a x > 0", True),
        ("a > 0", "e^a - 1 > 0", True),
        ("n in Z, n > 0", "n >= 1", True),
        ("x in R", "x^2 - x + 1 > 0", True),
        ("x in R", "x^2 > 0", None),
        ("0 < x < pi", "sin(x) > 0", True),
        ("0 < x < 4", "sin(x) > 0", None),
        ("x in R", "log(2) + log(3) - log(6) > 0", False),
    ],
)
def test_what_follows(declared, claim, verdict):
    assert facts_of(declared).holds(read_condition(claim)) is verdict


def test_integers():
    facts = facts_of("n, k in Z")
    assert facts.is_integer(read("2 n - k^2"))
    assert not facts.is_integer(read("n/2"))


a, b, p = symbols("a b p")
FACTS = facts_of("0 < a < b", "0 <= p <= 1")
OPERATIONS = [
    lambda u, v: u + v,
    lambda u, v: u - v,
    lambda u, v: u * v,
    lambda u, v: u / (v**2 + 1),
    lambda u, v: u**2 - v,
    lambda u, v: exp(-(u**2)) - v,
    lambda u, v: log(u**2 + a) * v,
    lambda u, v: b**p * u + v,
]
EXPRESSIONS = st.recursive(
    st.sampled_from([a, b, p, 1 - p, b - a, Rational(1), Rational(1, 2)]),
    lambda inner: st.builds(lambda operation, u, v: operation(u, v), st.sampled_from(OPERATIONS), inner, inner),
    max_leaves=5,
)
POSITIVE = st.sampled_from([Rational(1, 50), Rational(1, 2), Rational(1), Rational(3)])


@given(EXPRESSIONS, POSITIVE, POSITIVE, st.sampled_from([Rational(0), Rational(1, 3), Rational(1)]))
def test_the_true_sign_is_always_among_those_allowed(expression, low, gap, chance):
    value = expression.subs({a: low, b: low + gap, p: chance}).expand().evalf(60)
    assert FACTS.signs(expression) & (PLUS if value > 0 else NEGATIVE if value < 0 else ZERO)
