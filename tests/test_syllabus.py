"""Each item of an introductory course, asked through the public verbs, verified, and compared with its known answer."""

import re
import shlex

import numpy as np
import pytest
import sympy
from support import assert_close, assert_verifies, at

import derive
from derive.api.phrasing import ask

COUNTS = "(X, Y) ~ {(0, 0): 10/100, (0, 1): 30/100, (1, 0): 20/100, (1, 1): 40/100}"
POINTS = "(X, Y) ~ {(0, 1), (2, 3), (4.5, 4), (6.5, 6)}"
IID = "X_1, ..., X_n iid; E[X_i] = mu; Var(X_i) = sigma^2"
PARTS = "(X_1, X_2) ~ MVN([mu_1, mu_2], [[S_11, S_12], [S_21, S_22]]); X_1 in R^p; X_2 in R^q"
COIN = "X ~ Binomial(10, theta); theta ~ Beta(2, 2)"
LINEAR = "X in R^{n x d}; w in R^d; y in R^n"
NOISY = "x_i in R^d; w in R^d; y_i ~ Normal(w^T x_i, sigma^2)"

# The question, its declarations, and a part of the answer's line.
ITEMS = {
    "Probability": [
        ("probability A^c", "P(A) = 0.3", "= 0.7"),
        (r"probability 'A \cup B'", r"P(A) = 0.5; P(B) = 0.4; P(A \cap B) = 0.1", "= 0.8"),
        ("probability B", "P(A) = 0.5; P(B | A) = 0.2; P(B | A^c) = 0.6", "= 0.4"),
        ("probability 'A | B'", r"P(B) = 0.4; P(A \cap B) = 0.1", "= 0.25"),
        ("probability 'D | T'", "P(D) = 0.01; P(T | D) = 0.99; P(T | D^c) = 0.05", "= 1/6"),
        ("probability 'X = 1'", COUNTS, "= 3/5"),
        ("prove 'P(X = 1, Y = 0) = P(Y = 0 | X = 1) P(X = 1)'", COUNTS, "P(X = 1) P(Y = 0 | X = 1)"),
        ("independent X Y", COUNTS, "are not independent"),
        ("independent X 'Y | Z'", "(X, Y, Z) ~ {(0, 0, 0): 1/2, (1, 1, 1): 1/2}", "are independent given Z"),
        ("prove 'p(a, b, c, d) = p(a) p(b) p(c|a, b) p(d|c)'", r"A \perp B; D \perp A, B | C", "p(d | c)"),
        (r"prove '\binom{n}{k} = \binom{n}{n-k}'", "", "C(n, n − k)"),
        (r"prove '\sum_{k=0}^n \binom{n}{k} a^k b^{n-k} = (a + b)^n'", "", "(a + b)^n"),
    ],
    "Summaries": [
        ("mean 'e^X'", "X ~ Uniform(0, 1)", "= e − 1"),
        ("moment 'Exponential(1)' --order 3", "", "= 6"),
        ("moment 'Exponential(1)' --order 3 --central", "", "= 2"),
        ("mean '{1, 2, 3, 4, 5, 6}'", "", "= 7/2"),
        ("mean 'a X + b Y'", "X, Y random", "= a E[X] + b E[Y]"),
        ("prove 'Var(X) = E[X^2] - E[X]^2'", "", "E[X²] − E[X]²"),
        ("variance 'a X + b'", "X random", "= a² Var(X)"),
        ("variance 'X + Y'", "Var(X) = 1; Var(Y) = 2; Cov(X, Y) = 1/2", "= 4"),
        ("covariance X Y", POINTS, "= 4.375"),
        ("correlation X Y", POINTS, "= 35√1261/1261"),
        ("prove 'Cov(X) is positive semidefinite'", "X in R^d", "aᵀΣa ≥ 0"),
        ("mean '(X, Y)'", POINTS, "= (3.25, 3.5)"),
        ("covariance '(X, Y)'", POINTS, "= [[6.0625, 4.375], [4.375, 3.25]]"),
        (r"mean '\bar{X}'", IID, "= μ"),
        (r"variance '\bar{X}'", IID, "= σ²/n"),
        ("mean 'Y | x'", "Y = beta_0 + beta_1 x + epsilon; epsilon ~ N(0, sigma^2)", "= β₀ + β₁x"),
    ],
    "Distributions": [
        ("mean 'Normal(mu, precision=tau)'", "", "= μ"),
        ("quantile 'Normal(mu, sigma^2)'", "", "= μ"),
        ("mode 'Normal(mu, sigma^2)'", "", "= μ"),
        ("variance 'Normal(mu, precision=tau)'", "", "= 1/τ"),
        ("mean 'Multinomial(n, p)'", "", "= np"),
        ("variance 'Multinomial(n, p)'", "", "= n(diag(p) − ppᵀ)"),
        ("mean 'Dirichlet(2, 3, 5)'", "", "= (1/5, 3/10, 1/2)"),
        ("variance X_1", "X ~ Dirichlet(2, 3, 5)", "= 4/275"),
    ],
    "Gaussian vectors": [
        ("mean '(X - mu)^T Sigma^{-1} (X - mu)'", "X ~ MVN(mu, Sigma)", "= d"),
        ("density X_1", PARTS, "~ MultivariateNormal(μ₁, S₁₁)"),
        ("mean 'X_1 | X_2 = x_2'", PARTS, "= μ₁ + S₁₂S₂₂⁻¹(x₂ − μ₂)"),
        ("variance 'X_1 | X_2 = x_2'", PARTS, "= S₁₁ − S₁₂S₂₂⁻¹S₁₂ᵀ"),
        ("density 'A X + b'", "X ~ MVN(mu, Sigma); A in R^{k x d}", "~ MultivariateNormal(Aμ + b, AΣAᵀ)"),
        ("density 'X + Y'", "X ~ MVN(a, A); Y ~ MVN(b, B); X, Y independent", "~ MultivariateNormal(a + b, A + B)"),
        (
            "density 'p(x) q(x)'",
            "p = MVN([0, 0], [[1, 0], [0, 1]]); q = MVN([2, 4], [[1, 0], [0, 1]])",
            "((1, 2), [[1/2, 0], [0, 1/2]])",
        ),
    ],
    "Information": [
        ("entropy '{a: 1/2, b: 1/4, c: 1/4}' --base 2", "", "= 3/2"),
        ("entropy 'X, Y' --base 2", "(X, Y) ~ {(0, 0): 1/2, (1, 0): 1/4, (1, 1): 1/4}", "= 3/2"),
        ("entropy 'Y | X' --base 2", "(X, Y) ~ {(0, 0): 1/2, (1, 0): 1/4, (1, 1): 1/4}", "= 1/2"),
        ("prove 'H(X, Y) = H(X | Y) + H(Y)'", "", "H(X | Y) + H(Y)"),
        ("mutual-information X Y --base 2", "(X, Y) ~ {(0, 0): 1/2, (1, 1): 1/2}", "= 1"),
        ("prove 'I(X; Y) = KL(p(x, y) || p(x) p(y))'", "", "p(x) p(y))"),
        ("prove 'H(p, q) = H(p) + KL(p || q)'", "p, q pmfs", "H(p) + KL(p ‖ q)"),
        ("prove 'E[e^X] >= e^{E[X]}'", "", "≥ e^(E[X])"),
        ("prove 'KL(p || q) >= 0'", "p, q pmfs", "≥ 0"),
    ],
    "Estimation": [
        ("likelihood 'Bernoulli(p)' --no-log --data '1 0 1'", "", "(1 − p)"),
        ("likelihood 'Exponential(a)'", "", "n log a − a Σ xᵢ"),
        ("score 'Exponential(a)'", "", "n/a − Σ xᵢ"),
        ("mle 'Bernoulli(p)'", "", "x̄"),
        ("mle 'y ~ Normal(X w, sigma^2 I)' --wrt w", LINEAR, "(XᵀX)⁻¹ Xᵀy"),
    ],
    "Bayes": [
        ("posterior theta --data 7", COIN, "Beta(9, 5)"),
        ("map-estimate theta --data 7", COIN, "θ̂ = 2/3"),
        ("evidence theta --data 7", COIN, "16/143"),
        ("posterior H --data 7", "X | H ~ Binomial(10, H); H ~ {1/2: 1/2, 7/10: 1/2}", "P(H = 7/10 | x) ≈ 0.694836"),
        ("posterior p --data '3 5 2'", "X ~ Multinomial(10, p); p ~ Dirichlet(1, 1, 1)", "(4, 6, 3))"),
        ("map-estimate w", f"{LINEAR}; y ~ Normal(X w, I); w ~ Normal(0, tau^2 I)", "Xᵀy"),
        ("map-estimate w", f"{NOISY}; w_j ~ Laplace(0, b)", "(yᵢ − wᵀxᵢ)² + (2σ²/b) ‖w‖₁"),
    ],
    "Losses": [
        (r"grad '\|Xw - y\|^2' --wrt w", LINEAR, "= 2Xᵀ(Xw − y)"),
        (r"minimize '\sum_{i=1}^n (y_i - c)^2' --wrt c", "", "(1/n) Σᵢ₌₁ⁿ yᵢ"),
        (r"minimize '\sum_{i=1}^n |y_i - c|' --wrt c", "", "medianᵢ yᵢ"),
        (r"grad '\sum_{i=1}^n (a + b x_i - y_i)^2' --wrt b", "", "xᵢ"),
        ("grad '(h - y)^2' --wrt w", "z = w x + b; h = sigma(z)", "2hx(1 − h)(h − y)"),
    ],
    "Optimisation": [
        ("convexity 'a x + b' --wrt x", "", "affine"),
        ("convexity 'e^{a x}' --wrt x", "", "convex"),
        (r"convexity '-\log x'", "", "convex"),
        (r"convexity '\|x\|^2' --wrt x", "x in R^d", "convex"),
        ("convexity 'a x^2 + b x + c' --wrt x", "a > 0", "convex"),
        ("minimize 'x^2 - 4 x'", "", "x* = 2"),
        ("minimize 'x^3 - 3 x'", "", "x* = 1, a local minimum"),
    ],
    "Numerics": [
        ("stabilize 'log(1 + x)'", "", "log1p(x)"),
        ("stabilize 'log(e^a + e^b)'", "", "(a, b)"),
    ],
}
FAMILIES = {
    "Bernoulli(p)": ("p", "p*(1 - p)"),
    "Binomial(n, p)": ("n*p", "n*p*(1 - p)"),
    "Poisson(a)": ("a", "a"),
    "Uniform(a, b)": ("(a + b)/2", "(b - a)**2/12"),
    "Exponential(a)": ("1/a", "1/a**2"),
    "Beta(a, b)": ("a/(a + b)", "a*b/((a + b)**2*(a + b + 1))"),
    "Gamma(a, b)": ("a/b", "a/b**2"),
    "Normal(m, s^2)": ("m", "s**2"),
    "Laplace(m, b)": ("m", "2*b**2"),
}


@pytest.mark.parametrize(("question", "given", "part"), [item for items in ITEMS.values() for item in items])
def test_item(question, given, part):
    derivation = ask(" ".join([question, *(f"--given {shlex.quote(line)}" for line in given.split("; ") if line)]))
    assert re.search(rf"{re.escape(part)}(>$|,| ≈)", repr(derivation))
    assert derivation.result is not False or derivation.verb == "independent"
    assert_verifies(derivation)


@pytest.mark.parametrize("family", FAMILIES)
def test_family(family):
    derivations = [verb(family) for verb in (derive.mean, derive.variance, derive.density, derive.cdf)]
    for derivation, wanted in zip(derivations, FAMILIES[family], strict=False):
        assert sympy.cancel(derivation.result - sympy.sympify(wanted)) == 0
    for derivation in derivations:
        assert_verifies(derivation)


@pytest.mark.parametrize("family", ["Multinomial(n, p)", "Dirichlet(alpha)", "MVN(mu, Sigma)"])
def test_a_vector_density_adds_up_to_one(family):
    assert_verifies(derive.density(family))


@pytest.mark.parametrize("loss", ["mse", "mae", "binary cross-entropy", "hinge", "softmax cross-entropy"])
def test_a_loss_agrees_with_finite_differences(loss):
    assert "finite differences" in str(report := derive.grad(loss).verify())
    assert report.ok


@pytest.mark.parametrize("has_intercept", [False, True])
def test_rent(has_intercept):
    flats, rents = [[230, 1], [506, 2], [433, 2], [190, 1]], [900, 1800, 1500, 800]
    design, wanted = ([[*row, *[1] * has_intercept] for row in rows] for rows in (flats, [[150, 1], [270, 1.5]]))
    derivation = derive.minimize(r"\|Xw - y\|^2", wrt="w", given=[f"X = {design}", f"y = {tuple(rents)}"])
    fitted = np.array(derivation.result["w"], dtype=float).ravel()
    assert_close(np.array(wanted) @ fitted, np.array(wanted) @ np.linalg.lstsq(design, rents)[0])
    assert_verifies(derivation)


def test_what_follows_from_a_posterior():
    given = ["x_1, ..., x_n ~ Bernoulli(theta)", "theta ~ Beta(2, 2)"]
    tosses = [1] * 7 + [0] * 3
    near_half = derive.probability("0.49 <= theta <= 0.51", given=derive.posterior("theta", given=given, data=tosses))
    predictive = derive.predictive("theta", given=given, data=tosses)
    assert_close(float(near_half.result), 0.0314212, rtol=1e-3)
    assert_close(at(predictive, **{str(predictive.solution.argument): 1}), 9 / 14)
    assert derive.map_estimate("theta", given=given, data=tosses).result["theta"] == sympy.Rational(2, 3)
    assert_verifies(near_half)
    assert_verifies(predictive)


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"rate": 0.1}, "converged"),
        ({"rate": 0.1, "method": "momentum"}, "converged"),
        ({"rate": 0.5, "method": "normalised"}, "converged"),
        ({"rate": 1e-9}, "unsettled"),
        ({"rate": 1.5}, "diverged"),
    ],
)
def test_descent(settings, status):
    derivation = derive.descend("(x - 3)^2", start=0, **settings)
    assert derivation.status == status
    assert_verifies(derivation)


def test_mini_batches_move_towards_the_mean():
    derivation = derive.descend(
        r"\frac{1}{n} \sum_{i=1}^n (c - y_i)^2",
        "c",
        0,
        0.05,
        method="mini-batch",
        batch=2,
        steps=60,
        given="y = (4, 5, 5, 6)",
    )
    assert abs(derivation.result["c"] - 5) < 0.5
    assert_verifies(derivation)


def test_floating_point():
    large = np.float32([89, 90])
    softmax, logarithm = derive.stabilize(r"e^{z_1}/(e^{z_1} + e^{z_2})"), derive.stabilize("log(e^a + e^b)")
    assert_close(at(softmax, z_1=large[0], z_2=large[1]), 0.26894143, rtol=1e-6)
    assert_close(at(logarithm, a=large[0], b=large[1]), 90.31326, rtol=1e-6)
    assert_close(at(derive.likelihood("Bernoulli(p)"), p=0.5, x=np.arange(1000) % 2), -693.147, rtol=1e-6)
    assert_verifies(softmax)
