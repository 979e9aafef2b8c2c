"""Events, joint laws, expectation algebra and functions of variables."""

import itertools
import random
from dataclasses import replace
from fractions import Fraction

import pytest
import sympy
from support import assert_close, assert_reads_back, assert_verifies, at

import derive
from derive.api.several import Joined
from derive.core.solution import Chain, Row

TABLE = ["(X, Y) ~ {(0, 0): 1/8, (0, 1): 3/8, (1, 0): 1/3, (1, 1): 1/6}"]
PARITY = ["(X, Y, Z) ~ {(0, 0, 0): 1/4, (0, 1, 1): 1/4, (1, 0, 1): 1/4, (1, 1, 0): 1/4}"]
WEATHER = ["(W, T) ~ {(rain, late): 0.2, (rain, early): 0.1, (sun, late): 0.1, (sun, early): 0.6}"]
WEDGE = ["(X, Y) ~ f(x, y) = 2, 0 < x < y < 1"]
IID = ["X_1, ..., X_n iid", "E[X_i] = mu", "Var(X_i) = sigma^2"]
MACHINES = ["A, B, C disjoint", "P(A) = 0.5, P(B) = 0.3, P(C) = 0.2", "P(D|A) = 0.01, P(D|B) = 0.02, P(D|C) = 0.03"]
CLASSES = ["X | Z = 0 ~ N(0, 1)", "X | Z = 1 ~ N(3, 2)", "Z ~ Bernoulli(0.3)"]
TWO_TESTS = ["P(D) = 0.01", "P(T_1|D) = 0.9, P(T_2|D) = 0.9, P(T_1|D^c) = 0.1, P(T_2|D^c) = 0.1", r"T_1 \perp T_2 | D"]


def pair(first, second):
    return [f"X ~ {first}", f"Y ~ {second}", "X, Y independent"]


VALUES = [
    ("probability", [r"A \cup B"], ["P(A) = 1/2, P(B) = 1/3", "A, B independent"], "2/3"),
    ("probability", [r"A^c \cap B^c"], ["P(A) = 0.5", "P(B) = 0.4", r"P(A \cup B) = 0.7"], "3/10"),
    ("probability", ["A | D"], MACHINES, "5/17"),
    ("probability", ["D | T_1, T_2"], TWO_TESTS, "9/20"),
    ("probability", ["D"], ["P(T) = 0.2", "P(T|D) = 0.9", "P(T|D^c) = 0.1"], "1/8"),
    ("probability", ["H = 1 | D"], ["H ~ {1: 3/4, 2: 1/4}", "P(D | H = 1) = 0.1, P(D | H = 2) = 0.2"], "3/5"),
    ("probability", ["X = 1 | Y = 0"], TABLE, "8/11"),
    ("probability", ["W = rain | T = late"], WEATHER, "2/3"),
    ("variance", ["X + Y | Y = 1"], TABLE, "36/169"),
    ("mutual_information", ["X", "Y | Z"], PARITY, "log(2)"),
    ("probability", ["X + Y < 1"], ["(X, Y) ~ f(x, y) = c (x + y), 0 < x < 1, 0 < y < 1"], "1/3"),
    ("correlation", ["X", "Y"], ["(X, Y) ~ f(x, y) = 2, x > 0, y > 0, x + y < 1"], "-1/2"),
    ("variance", ["Y"], ["(X, Y) ~ f(x, y) = e^{-y}, 0 < x < y"], "2"),
    ("mean", ["Y | X"], WEDGE, "(X + 1)/2"),
    ("variance", ["Y | X = 1/2"], WEDGE, "1/48"),
    ("variance", ["X Y"], ["X, Y independent", "E[X] = 1, E[Y] = 2, Var(X) = 3, Var(Y) = 4"], "28"),
    ("covariance", ["X", "Y"], ["Var(X) = 1, Var(Y) = 2, Var(X + Y) = 5"], "1"),
    ("variance", ["X + Y"], ["Var(X) = 4, Var(Y) = 9, Corr(X, Y) = 0.5"], "19"),
    ("variance", ["X"], ["E[X] = 2", "E[X(X - 1)] = 5"], "3"),
    ("covariance", ["X_1", r"\bar{X}"], IID, "sigma**2/n"),
    ("variance", [r"\sum_{i=1}^n i X_i"], IID, "sigma**2*n*(n + 1)*(2*n + 1)/6"),
    ("variance", [r"\bar{X}"], ["X_1, ..., X_n | theta ~ N(theta, 1)", "theta ~ N(0, tau^2)"], "1/n + tau**2"),
    ("mean", ["X"], ["X | K ~ Binomial(K, p)", "K ~ Poisson(a)"], "a*p"),
    ("covariance", ["X", "Y"], ["X ~ Uniform(0, 1)", "Y | X ~ Uniform(0, X)"], "1/24"),
    ("probability", ["X = 0"], ["X | L ~ Poisson(L)", "L ~ Exp(1)"], "1/2"),
    ("probability", ["X < Y"], pair("Exp(a)", "Exp(b)"), "a/(a + b)"),
    ("probability", ["X - Y = 0"], pair("Geometric(p)", "Geometric(p)"), "p/(2 - p)"),
    ("mean", ["|X - Y|"], pair("U(0, 1)", "U(0, 1)"), "1/3"),
    ("mean", ["max(X, Y)"], pair("{1, 2, 3}", "{1, 2, 3}"), "22/9"),
    ("mean", ["X | Y = 1"], ["(X, Y) ~ MultivariateNormal([0, 2], [[2, 1], [1, 3]])"], "-1/3"),
    ("mean", ["Y | X = x"], ["Y = a + b X + epsilon", "epsilon ~ N(0, 1)", "X, epsilon independent"], "a + b*x"),
    ("variance", ["X"], ["X | M ~ Normal(M, s^2)", "M ~ Normal(m, t^2)"], "s**2 + t**2"),
    ("correlation", ["X", "Y"], ["(X, Y) ~ f(x, y) = (x + 2 y)/4, 0 < x < 2, 0 < y < 1"], "-1/11"),
    ("mean", ["X"], ["X | N ~ Binomial(N, p)", "N ~ Geometric(q)"], "p/q"),
    ("mean", ["X"], CLASSES, "9/10"),
    ("variance", ["X"], CLASSES, "319/100"),
    ("probability", ["Z = 1 | X = 2"], ["X | Z ~ N(3 Z, 1)", "Z ~ Bernoulli(0.3)"], "1/(1 + 7*exp(-3/2)/3)"),
    ("mean", ["L | X = 3"], ["X | L ~ Poisson(L)", "L ~ Gamma(2, 1)"], "5/2"),
    ("mean", ["X | Y = 1/2"], ["Y | X ~ U(0, X)", "X ~ U(0, 1)"], "1/(2*log(2))"),
    ("variance", ["X | Y = 1"], ["Y | X ~ N(X, s^2)", "X ~ N(0, t^2)"], "s**2*t**2/(s**2 + t**2)"),
    ("mean", ["X | X + Y = n"], pair("Poisson(a)", "Poisson(b)"), "n*a/(a + b)"),
    ("probability", ["X = 1 | X + Y = 3"], pair("Poisson(1)", "Poisson(2)"), "4/9"),
    ("variance", ["Y"], ["E[Y|X] = 2X + 1", "Var(Y|X) = 4", "Var(X) = 3"], "16"),
    ("covariance", ["X", "Y"], ["E[Y|X=x] = 2x", "Var(X) = 3"], "6"),
    ("mean", ["Y"], ["E[Y|X=0] = 1", "E[Y|X=1] = 3", "X ~ Bernoulli(p)"], "2*p + 1"),
    ("mean", ["X Y Z"], [r"X \perp Y, Z", "E[X] = 2", "E[Y Z] = 3"], "6"),
    ("mean", [r"1/\bar{X}"], ["X_1, ..., X_n ~ Exponential(a)"], "n*a/(n - 1)"),
    ("probability", [r"\bar{X} > 0.8"], ["X_1, ..., X_10 ~ Bernoulli(1/2)"], "11/1024"),
    ("entropy", ["Y | X"], ["X ~ Bernoulli(1/2)", "Y | X ~ Bernoulli(0.1 + 0.8 X)"], "log(10) - 9*log(3)/5"),
    ("mean", ["X_1 | X_2 = 1, X_3 = 0"], ["X ~ MVN([0, 0, 0], [[2, 1, 0], [1, 2, 1], [0, 1, 2]])"], "2/3"),
    ("variance", ["X | Y = y"], ["(X, Y) ~ MVN([a, b], [[S_11, S_12], [S_21, S_22]])"], "S_11 - S_12**2/S_22"),
    ("quantile", ["Y"], ["Y = X^2", "X ~ U(0, 1)"], "1/4"),
]


@pytest.mark.parametrize(("verb", "subjects", "given", "wanted"), VALUES)
def test_values(verb, subjects, given, wanted):
    derivation = getattr(derive, verb)(*subjects, given=given)
    assert sympy.cancel(derivation.result - sympy.sympify(wanted)) == 0
    assert_verifies(derivation)
    assert_reads_back(derivation)


@pytest.mark.parametrize(
    ("given", "point", "wanted", "family"),
    [
        (["Z = X + Y", *pair("U(0, 1)", "U(0, 1)")], 1.25, 0.75, None),
        (["Z = X + Y", *pair("Exp(1)", "Exp(1)")], 2, 0.2706705665, "Gamma(2, 1)"),
        (["Z = X + Y", *pair("Poisson(1)", "Poisson(2)")], 2, 0.2240418077, "Poisson(3)"),
        (["Z = X - Y", *pair("N(1, 1)", "N(0, 3)")], 1, 0.1994711402, "Normal(1, 4)"),
        (["Z = X + Y", *WEDGE], 0.5, 0.5, None),
        (["Z = X + Y", *TABLE], 1, 17 / 24, None),
        (["Z = X^2", "X ~ U(-1, 2)"], 2.25, 1 / 9, None),
        ([r"Z = -\log X", "X ~ U(0, 1)"], 1, 0.3678794412, "Exponential(1)"),
        (["Z = 1/X", "X ~ Gamma(2, 3)"], 1, 0.4480836153, "InverseGamma(2, 3)"),
        (["Z = X^3", "X ~ N(0, 1)"], -1, 0.0806569082, None),
        (["Z = min(X, Y)", *pair("Exp(1)", "Exp(2)")], 1, 0.1493612051, "Exponential(3)"),
        (["Z = X + Y", *pair("Binomial(2, 1/2)", "Bernoulli(1/2)")], 1, 3 / 8, "Binomial(3, 1/2)"),
        (["Z = X + Y", *pair("{1, 2, 3}", "{1, 2}")], 3, 1 / 3, None),
        ([r"Z = \sum_{i=1}^5 X_i", "X_1, ..., X_5 ~ Exp(2)"], 1, 0.1804470443, "Gamma(5, 2)"),
        (["Z = X Y", *pair("U(0, 1)", "U(0, 1)")], 0.5, 0.6931471806, None),
        (["Z | X ~ U(0, X)", "X ~ U(0, 2)"], 1, 0.3465735903, None),
        (["Z | L ~ Poisson(L)", "L ~ Exp(1)"], 2, 1 / 8, None),
    ],
)
def test_densities(given, point, wanted, family):
    derivation = derive.density("Z", given=given)
    assert_close(at(derivation, z=point), wanted)
    assert family is None or f"Z ~ {family}" in str(derivation)
    assert_verifies(derivation)


@pytest.mark.parametrize(
    ("subject", "laws", "point", "wanted"),
    [
        ("X/Y", ("Exp(1)", "Exp(1)"), 1, 1 / 4),
        ("X/Y", ("U(0, 1)", "U(0, 1)"), 2, 1 / 8),
        ("X/Y", ("N(0, 1)", "N(0, 1)"), 1, 0.1591549431),
        ("X/(X + Y)", ("Gamma(2, 1)", "Gamma(3, 1)"), 0.5, 1.5),
    ],
)
def test_ratios(subject, laws, point, wanted):
    assert_close(at(derive.density(subject, given=pair(*laws)), z=point), wanted)


def test_a_product_of_two_densities():
    derivation = derive.density("p(x) q(x)", given=["p = Normal(0, 1)", "q = Normal(2, 1)"])
    assert "Normal(1, 1/2)" in str(derivation)
    assert_close(at(derivation, **{str(derivation.solution.argument): 1}), 0.5641895835)
    assert_verifies(derivation)


def test_the_bias_of_an_estimate():
    derivation = derive.bias(derive.mle("Normal(mu, sigma^2)"), of="sigma^2")
    assert_close(at(derivation, n=5, sigma=2), [-4 / 5, 2 * 16 * 4 / 25, 16 * 9 / 25])


@pytest.mark.parametrize(
    ("first", "second", "given", "truth"),
    [
        ("X", "Y", PARITY, True),
        ("X", "Y | Z", PARITY, False),
        ("X", "Y", WEDGE, False),
        ("X", "Y", ["(X, Y) ~ f(x, y) = 6 e^{-2x - 3y}, x > 0, y > 0"], True),
        ("A", "B", ["P(A) = 0.5", "P(B) = 0.4", r"P(A \cup B) = 0.7"], True),
        ("A", "B", ["P(A) = 0.5", "P(B) = 0.4", r"P(A \cup B) = 0.8"], False),
        ("X", "X^2", ["X ~ {-1, 0, 1}"], False),
        ("X + Y", "X - Y", pair("N(0, 1)", "N(0, 1)"), True),
    ],
)
def test_independence(first, second, given, truth):
    derivation = derive.independent(first, second, given=given)
    assert derivation.result is truth
    assert_verifies(derivation)


@pytest.mark.parametrize(
    ("verb", "subject", "given", "message"),
    [
        ("mean", "X", ["(X, Y) ~ {(0, 0): 1/2, (2, 1): 1/3}"], "add up to 5/6"),
        ("mean", "X", ["(X, Y) ~ f(x, y) = x y, 0 < x < 1, 0 < y < 1"], "integrates to 1/4"),
        ("mean", "X", ["(X, Y) ~ f(x, y) = 6(x - y) + 1, 0 < x < 1, 0 < y < 1"], "negative"),
        ("mean", "X", ["(X, Y) ~ MultivariateNormal([0, 0], [[1, 2], [2, 1]])"], "positive semidefinite"),
        ("mean", "X", ["X | L ~ Poisson(L)", "L ~ Normal(0, 1)"], "need L > 0"),
        ("mean", "X", ["X | Y ~ N(Y, 1)", "Y | X ~ N(X, 1)"], "depends on itself"),
        ("mean", "X", [CLASSES[0], CLASSES[2]], "needs the law of X given Z = 1"),
        ("variance", "Y + Z", [r"X \perp (Y, Z)", "Var(Y) = 1, Var(Z) = 1"], r"needs Cov\(Y, Z\)"),
        ("mean", "W", WEATHER, "label"),
        ("mean", "X | Y = 5", TABLE, "probability 0"),
        ("variance", "X + Y", ["Var(X) = 1, Var(Y) = 1, Cov(X, Y) = 2"], "positive semidefinite"),
        ("variance", "X + Y", ["X, Y independent", "Cov(X, Y) = 1"], "cannot all hold"),
        ("variance", "X + Y", ["X ~ Poisson(2)", "Y ~ Poisson(3)"], r"needs Cov\(X, Y\)"),
        ("mean", "X Y Z", ["X, Y independent", "X, Z independent", "Y, Z independent", "E[X] = 1"], r"E\[XYZ\]"),
        ("probability", r"A \cup B", ["P(A) = 0.5", "P(B) = 0.4"], "needs more"),
        ("probability", "A | B", ["P(A) = 0.5", "P(B) = 0.4", r"P(A \cap B) = 0.45"], "cannot all hold"),
    ],
)
def test_bad_input(verb, subject, given, message):
    with pytest.raises(derive.InputError, match=message):
        getattr(derive, verb)(subject, given=given)


def test_verification_catches_a_wrong_row_a_wrong_result_and_a_wrong_verdict():
    solution = derive.covariance("X", "Y", given=TABLE).solution
    wrong_row = Chain(solution.subject, (Row(solution.result + 1, solution.blocks[-1].rows[0].reason),))
    assert Joined("covariance", replace(solution, blocks=(*solution.blocks, wrong_row))).verify().failed
    assert Joined("covariance", replace(solution, result=-solution.result)).verify().failed
    proof = derive.prove("Var(X + Y) = Var(X) + Var(Y)").solution
    assert Joined("prove", replace(proof, truth=True)).verify().failed


@pytest.mark.parametrize("seed", range(8))
def test_events_agree_with_the_table_that_their_probabilities_came_from(seed):
    generator = random.Random(seed)
    counts = {cell: generator.randint(1, 9) for cell in itertools.product((0, 1), repeat=2)}
    tests = {
        "A": lambda a, b: a,
        "B": lambda a, b: b,
        "B^c": lambda a, b: not b,
        r"A \cup B": lambda a, b: a or b,
        r"A^c \cap B": lambda a, b: b and not a,
        "": lambda a, b: True,
    }

    def chance(question):
        event, _, condition = (part.strip() for part in question.partition("|"))
        kept = {cell: count for cell, count in counts.items() if tests[condition](*cell)}
        return Fraction(sum(count for cell, count in kept.items() if tests[event](*cell)), sum(kept.values()))

    known = generator.choice([["A", "B", r"A \cup B"], ["B", "A | B", "A | B^c"], ["A", "B", "B | A"]])
    for question in (r"A^c \cap B", "B^c | A", r"A | A \cup B"):
        assert derive.probability(question, given=[f"P({k}) = {chance(k)}" for k in known]).result == chance(question)


@pytest.mark.parametrize("seed", range(8))
def test_algebra_agrees_with_the_table_that_its_moments_came_from(seed):
    generator = random.Random(seed)
    cells = [(generator.randint(-3, 3), generator.randint(-3, 3)) for _ in range(5)]
    table = [f"(X, Y) ~ {{{', '.join(map(str, cells))}}}"]
    moments = [f"Var({name}) = {derive.variance(name, given=table).result}" for name in "XY"]
    moments.append(f"Cov(X, Y) = {derive.covariance('X', 'Y', given=table).result}")
    first, second = (f"{generator.randint(1, 5)} X - {generator.randint(1, 5)} Y + 2" for _ in range(2))
    assert (
        derive.covariance(first, second, given=moments).result == derive.covariance(first, second, given=table).result
    )
