"""Claims that are proved, refuted or left open."""

import contextlib

import pytest
from support import assert_verifies

import derive

IID = ["X_1, ..., X_n iid", "E[X_i] = mu", "Var(X_i) = sigma^2"]
REGRESSION = ["X in R^{n x d}", "w in R^d", "y in R^n"]
CLAIMS = [
    ("I(X;Y) = H(X) - H(X|Y)", [], True),
    ("I(X;Y) = KL(p(x,y) || p(x) p(y))", [], True),
    ("H(X,Y) <= H(X) + H(Y)", [], True),
    ("H(X,Y) >= H(X) + H(Y)", [], False),
    ("H(X,Y) = H(X) + H(Y)", ["X, Y independent"], True),
    ("I(X;Y|Z) >= 0", [], True),
    ("H(p,q) = H(p) + KL(p||q)", ["p, q pmfs"], True),
    ("KL(p||q) = KL(q||p)", ["p, q pmfs"], False),
    ("KL(p(x,y) || q(x,y)) = KL(p(x) || q(x)) + KL(p(y|x) || q(y|x))", [], True),
    ("Cov(aX + b, cY + d) = a c Cov(X, Y)", [], True),
    ("Var(Y) = E[Var(Y|X)] + Var(E[Y|X])", [], True),
    ("Var(X + Y) = Var(X) + Var(Y)", [], False),
    ("E[X^2] >= E[X]^2", [], True),
    (r"E[\log X] <= \log E[X]", ["X > 0"], True),
    (r"Var(\bar{X}) = \sigma^2", IID, False),
    (r"P(A \cup B) <= P(A) + P(B)", [], True),
    (r"P(A \cap B^c) = P(A) P(B^c)", ["A, B independent"], True),
    ("P(A|B) = P(B|A)", [], False),
    (r"Var(X) = \lambda", ["X ~ Poisson(lambda)"], True),
    (r"\sum_{k=0}^n \binom{n}{k} a^k b^{n-k} = (a + b)^n", [], True),
    (r"\binom{n}{k} = \binom{n}{n-k}", [], True),
    (r"\binom{n}{k} + \binom{n}{k+1} = \binom{n+1}{k+1}", [], True),
    (r"\binom{n}{k} = \binom{n}{k+1}", [], False),
    (r"\log x <= x - 1", [], True),
    (r"e^x >= 2 + x", [], False),
    ("E[|X|] >= |E[X]|", [], True),
    ("E[min(X, 1)] <= min(E[X], 1)", [], True),
    ("Cov(X, Y)^2 <= Var(X) Var(Y)", [], True),
    (r"H(X) <= \log K", ["X in {1, ..., K}"], True),
    ("I(X; Z) <= I(X; Y)", [r"X \perp Z | Y"], True),
    ("I(X; Z) >= I(X; Y)", [r"X \perp Z | Y"], False),
    ("H(X, Y) = H(X) + H(Y)", ["(X, Y) ~ {(0, 0): 1/2, (1, 1): 1/2}"], False),
    (r"H(X) = 1 - \log a", ["X ~ Exponential(a)"], True),
    ("p(a, b, c, d) = p(a) p(b|a) p(c|b) p(d|c)", [r"C \perp A | B", r"D \perp A, B | C"], True),
    ("p(a, b, c, d) = p(a) p(b) p(c|b) p(d|c)", [r"C \perp A | B", r"D \perp A, B | C"], False),
    (r"p(x|y) = p(y|x) p(x)/(\sum_x p(y|x) p(x))", [], True),
    (r"p(x|y) = p(y|x) p(x)/(\sum_y p(y|x) p(x))", [], False),
    (r"p(x, y) = \sum_z p(x|z) p(y|z) p(z)", [r"X \perp Y | Z"], True),
    ("p(x, y) = p(x) p(y)", [r"X \perp Y | Z"], False),
    (r"KL(p || q) = \log(a/b) + b/a - 1", ["p = Exponential(a)", "q = Exponential(b)"], True),
    (r"KL(p || q) = \log(b/a) + b/a - 1", ["p = Exponential(a)", "q = Exponential(b)"], False),
    (r"\hat{\sigma}^2 = \frac{1}{n} \sum_{i=1}^n x_i^2 - \bar{x}^2", ["x_1, ..., x_n ~ N(mu, sigma^2)"], True),
    (r"\hat{\lambda} = \bar{x}", ["x_1, ..., x_n ~ Exponential(lambda)"], False),
    ("I(p) = 1/p + 1/(1 - p)", ["X ~ Bernoulli(p)"], True),
    ("f_Y(y) = e^{-y}", [r"Y = -\log X", "X ~ U(0, 1)"], True),
    (r"\nabla_w \|Xw - y\|^2 = 2 X^T X w - 2 X^T y", REGRESSION, True),
    (r"\arg\min_w \|Xw - y\|^2 = (X^T X)^{-1} X^T y", REGRESSION, True),
    (r"\nabla_x (x^T A x) = 2 A x", ["A in R^{n x n}", "x in R^n"], False),
    (r"\nabla_x (x^T A x) = 2 A x", ["A in R^{n x n}", "x in R^n", "A symmetric"], True),
    (r"\frac{d}{dz} \log(1 + e^z) = \frac{1}{1 + e^{-z}}", [], True),
    (r"\sum_{i=1}^n (x_i - \bar{x})^2 = \sum_{i=1}^n x_i^2 - n \bar{x}^2", [], True),
    ("tr(A B) = tr(B A)", ["A in R^{n x m}", "B in R^{m x n}"], True),
    ("A B = B A", ["A in R^{n x n}", "B in R^{n x n}"], False),
    ("E[X X^T] = Cov(X) + E[X] E[X]^T", ["X in R^d", "X random"], True),
    ("Cov(X) is positive semidefinite", ["X in R^d"], True),
]


@pytest.mark.parametrize(("claim", "given", "truth"), CLAIMS)
def test_proofs(claim, given, truth):
    derivation = derive.prove(claim, given=given)
    assert derivation.result is truth
    assert truth or "counterexample" in str(derivation)
    assert_verifies(derivation)


@pytest.mark.parametrize(
    "claim",
    [
        "E[|X|] <= |E[X]|",
        r"E[\sqrt{X^2}] <= \sqrt{E[X]^2}",
        r"E[X^3 + \log(e^X)] >= E[X]^3 + \log(e^{E[X]})",
        "E[1/X] >= 1/E[X]",
        r"\sqrt{x^2} <= x",
    ],
)
def test_a_kink_or_a_pole_proves_nothing(claim):
    with contextlib.suppress(derive.CannotDerive):
        assert derive.prove(claim).result is False


@pytest.mark.parametrize(
    ("claim", "given"),
    [
        (r"\hat{p} = \frac{1}{n} \sum_{i=1}^n x_i^2", ["x_1, ..., x_n ~ Bernoulli(p)"]),
        (r"H(X) = \frac{1}{2} \log \det(2 \pi e \Sigma)", ["X ~ MVN(mu, Sigma)"]),
        ("P(X >= a) <= E[X]/a", ["X random", "X >= 0", "a > 0"]),
    ],
)
def test_a_true_claim_beyond_the_rules_is_not_called_false(claim, given):
    with pytest.raises(derive.CannotDerive):
        derive.prove(claim, given=given)
