"""Random vectors: against SciPy, verified, read back, and refused where they must be."""

import inspect
import shlex
from dataclasses import replace

import numpy as np
import pytest
import sympy
from scipy import optimize, special, stats
from support import assert_close, assert_reads_back, assert_verifies, at, verdicts

import derive
from derive.api.phrasing import ask
from derive.api.vectors import OfVectors

P, Q, ALPHA, BETA = np.array([[0.2, 0.5, 0.3], [0.4, 0.25, 0.35], [2.5, 0.7, 4], [1, 2, 3]])
MU, M = np.array([[0.5, -1, 2], [0, 0.3, 1]])
SIGMA = np.array([[2, 0.3, -0.4], [0.3, 1.5, 0.2], [-0.4, 0.2, 1]])
S = np.array([[1, -0.2, 0], [-0.2, 2, 0.5], [0, 0.5, 3]])
A = np.array([[1, 2, 0], [-1, 0.5, 3]])
ROWS = np.random.default_rng(0).multivariate_normal(MU, SIGMA, 7)
COUNTS = np.array([[1, 3, 0], [2, 2, 0], [0, 1, 3]])
POINT = {"p": P, "q": Q, "alpha": ALPHA, "beta": BETA, "mu": MU, "Sigma": SIGMA, "m": M, "S": S, "A": A, "n": 4}
GAUSSIAN = "--given 'X ~ MultivariateNormal(mu, Sigma)'"
PAIR = f"{GAUSSIAN} --given 'Y ~ MultivariateNormal(m, S)' --given 'X, Y independent'"
BLOCKS = [
    "(X_1, X_2) ~ MultivariateNormal([mu_1, mu_2], [[S_11, S_12], [S_21, S_22]])",
    "X_1 in R^p",
    "X_2 in R^q",
]
normal = stats.multivariate_normal


def value(derivation, **more):
    wanted = inspect.signature(derivation.numpy()).parameters
    return at(derivation, **{name: each for name, each in (POINT | more).items() if name in wanted})


def checked(question):
    derivation = ask(question)
    assert_verifies(derivation)
    assert_reads_back(derivation)
    assert derivation.result is not None and derivation.json() and derivation.markdown()
    return derivation


def dirichlet_kl(a, b):
    logs = special.digamma(a) - special.digamma(a.sum())
    return -stats.dirichlet(a).entropy() - special.gammaln(b.sum()) + special.gammaln(b).sum() - (b - 1) @ logs


SUMMARIES = {
    "mean 'Categorical(p)'": P,
    "variance 'Categorical(p)'": stats.multinomial(1, P).cov(),
    "entropy 'Categorical(p)' --base 2": stats.entropy(P, base=2),
    "cross-entropy 'Categorical(p)' 'Categorical(q)'": -P @ np.log(Q),
    "mean 'Multinomial(4, p)'": 4 * P,
    "entropy 'Multinomial(4, p)'": stats.multinomial(4, P).entropy(),
    "kl 'Multinomial(4, p)' 'Multinomial(4, q)'": 4 * stats.entropy(P, Q),
    "variance 'Dirichlet(alpha)'": stats.dirichlet(ALPHA).cov(),
    "kl 'Dirichlet(alpha)' 'Dirichlet(beta)'": dirichlet_kl(ALPHA, BETA),
    "mean 'X_1 X_2' --given 'X ~ Dirichlet(alpha)'": ALPHA[0] * ALPHA[1] / 7.2 / 8.2,
    "variance 'X_1 - 2 X_2' --given 'X ~ Multinomial(4, p)'": [1, -2, 0] @ stats.multinomial(4, P).cov() @ [1, -2, 0],
    "mean 'MultivariateNormal(mu, Sigma)'": MU,
    "variance 'MultivariateNormal(mu, Sigma)'": SIGMA,
    "entropy 'MVN(mu, S^{-1})'": normal(MU, np.linalg.inv(S)).entropy(),
    "entropy 'MVN(mu, diag(alpha))'": normal(MU, np.diag(ALPHA)).entropy(),
    "covariance X_1 X_3 --given 'X ~ Multinomial(n, p)'": -4 * P[0] * P[2],
    f"covariance 'A X' X {GAUSSIAN}": A @ SIGMA,
    "entropy 'MVN(mu, 2 I)'": normal(MU, 2).entropy(),
    "kl 'MVN(mu, Sigma)' 'MVN(0, I)'": (np.trace(SIGMA) + MU @ MU - 3 - np.log(np.linalg.det(SIGMA))) / 2,
    f"mean 'X X^T' {GAUSSIAN}": SIGMA + np.outer(MU, MU),
    f"mean '||A X||^2' {GAUSSIAN}": np.trace(A @ SIGMA @ A.T) + np.sum((A @ MU) ** 2),
    f"variance 'X - 2 Y' {PAIR}": SIGMA + 4 * S,
    f"mean 'X^T Y' {PAIR}": MU @ M,
    "mean 'X^T S X' --given 'X in R^d' --given 'E[X] = mu' --given 'Cov(X) = Sigma'": np.trace(S @ SIGMA) + MU @ S @ MU,
    "variance 'A X + b' --given 'X in R^d' --given 'Cov(X) = Sigma'": A @ SIGMA @ A.T,
}


@pytest.mark.parametrize("question", SUMMARIES)
def test_summaries(question):
    assert_close(value(checked(question)), SUMMARIES[question])


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("entropy 'Categorical([1/2, 1/4, 1/4, 0])' --base 2", "3/2"),
        ("mean 'Dirichlet(2, 3, 5)'", "Matrix([1/5, 3/10, 1/2])"),
        ("variance 'Multinomial(8, [0.25, 0.75])'", "Matrix([[3/2, -3/2], [-3/2, 3/2]])"),
        ("kl 'MVN([0, 1], [[2, 1], [1, 2]])' 'MVN([1, 1], [[1, 0], [0, 3]])'", "5/6"),
        ("variance 'MVN([0, 0], [[1, 1], [1, 1]])'", "Matrix([[1, 1], [1, 1]])"),
        ("mean 'X_1 | X_2 = 3' --given 'X ~ MVN([0, 1], [[2, 1], [1, 2]])'", "1"),
        ("variance 'X_1 | X_2 = 3' --given 'X ~ MVN([0, 1], [[2, 1], [1, 2]])'", "3/2"),
    ],
)
def test_numbers_stay_exact(question, wanted):
    assert checked(question).result == sympy.sympify(wanted)


def test_large_numbers_verify_in_letters():
    assert_verifies(derive.variance("Multinomial(1000, [0.2, 0.3, 0.5])"))
    assert_verifies(large := derive.entropy("Dirichlet([200, 300, 500])"))
    assert_close(at(large), stats.dirichlet([200, 300, 500]).entropy())


def test_an_impossible_category():
    assert derive.kl("Categorical([0.5, 0.5])", "Categorical([1, 0])").result is sympy.oo
    kl = derive.kl("Categorical(p)", "Categorical(q)")
    assert_close(at(kl, p=[1, 0, 0], q=[0.5, 0.5, 0]), np.log(2))
    assert at(kl, p=[0.5, 0.5], q=[1, 0]) == np.inf


def test_compiled_code_refuses_impossible_parameters():
    assert np.isnan(at(derive.entropy("Categorical(p)"), p=[0.5, 0.6]))
    assert np.isnan(at(derive.mean("Dirichlet(alpha)"), alpha=[1, -2])).all()
    for covariance in ([[1, 2], [2, 1]], [[2, 1], [0, 2]]):
        assert np.isnan(at(derive.entropy("MVN(mu, Sigma)"), Sigma=covariance))


def test_densities():
    dirichlet, counts = checked("density 'Dirichlet(alpha)'"), checked("density 'Multinomial(4, p)'")
    assert_close(value(dirichlet, x=Q), stats.dirichlet(ALPHA).pdf(Q))
    assert_close(value(counts, x=COUNTS[0]), stats.multinomial(4, P).pmf(COUNTS[0]))
    assert value(dirichlet, x=2 * Q) == value(counts, x=[1, 1, 1]) == value(counts, x=[0.5, 0.5, 3]) == 0
    assert_close(value(checked("density 'MVN(mu, Sigma)'"), x=M), normal(MU, SIGMA).pdf(M))


def test_gaussian_images_sums_and_products():
    image = checked(f"density 'A X + b' {GAUSSIAN}")
    assert_close(value(image, b=[1, 2], y=[0, 7]), normal(A @ MU + [1, 2], A @ SIGMA @ A.T).pdf([0, 7]))
    assert_close(value(checked(f"density 'X + Y' {PAIR}"), z=P), normal(MU + M, SIGMA + S).pdf(P))
    both = checked("density 'f(x) g(x)' --given 'f = MVN(mu, Sigma)' --given 'g = MVN(m, S)'")
    assert_close(value(both, x=P), normal(MU, SIGMA).pdf(P) * normal(M, S).pdf(P) / normal(M, SIGMA + S).pdf(MU))


def test_a_partitioned_gaussian():
    given = shlex.join(word for line in BLOCKS for word in ("--given", line))
    joint, x = normal(np.r_[MU, 1], np.pad(SIGMA, (0, 1), constant_values=0.3) + np.eye(4)), np.r_[P, 2]
    blocks = {"mu_2": joint.mean[2:], "S_22": joint.cov[2:, 2:], "x_2": x[2:]}
    marginal = at(checked(f"density X_2 {given}"), **blocks)
    assert_close(marginal, normal(joint.mean[2:], joint.cov[2:, 2:]).pdf(x[2:]))
    blocks |= {"mu_1": joint.mean[:2], "S_11": joint.cov[:2, :2], "S_12": joint.cov[:2, 2:], "x_1": x[:2]}
    assert_close(at(checked(f"density 'X_1 | X_2 = x_2' {given}"), **blocks), joint.pdf(x) / marginal)


def test_gaussian_estimates():
    assert_close(at(checked("mle 'MVN(mu, Sigma)' --wrt mu"), x=ROWS)[0], ROWS.mean(0))
    assert_close(at(checked("mle 'MVN(0, Sigma)'"), x=ROWS)[0], ROWS.T @ ROWS / 7)
    assert_close(value(checked("likelihood 'MVN(mu, Sigma)'"), x=ROWS), normal(MU, SIGMA).logpdf(ROWS).sum())
    scatter = derive.mle("MVN(mu, Sigma)").result["Sigma"]
    sized = scatter.subs({sympy.Symbol("n"): 7, sympy.Symbol("d"): 3})
    outward = sized.subs(sympy.MatrixSymbol("x", 7, 3), sympy.ImmutableMatrix(ROWS)).doit().as_explicit()
    assert_close(np.array(outward, dtype=float), np.cov(ROWS.T, bias=True))


def test_estimates_from_data(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("a,b,c\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS) + "1,,2\n")
    for data, column in ((ROWS, None), (dict(zip("abc", ROWS.T, strict=True)), None), (path, ["a", "b", "c"])):
        fitted = derive.mle("MVN(mu, Sigma)", data=data, column=column)
        assert_close(np.array(fitted.result["Sigma"], dtype=float), np.cov(ROWS.T, bias=True))
    for labels in ("1 2 2 3", [0, 1, 1, 2], np.eye(3)[[0, 1, 1, 2]]):
        assert_close(at(derive.mle("Categorical(p)", data=labels))[0], [0.25, 0.5, 0.25])
    assert list(checked("mle 'X ~ Multinomial(10, p)' --data '3 7 0'").result["p"]) == sympy.sympify("[3/10, 7/10, 0]")
    assert_close(at(checked("mle 'Multinomial(n, p)'"), x=COUNTS)[0], COUNTS.sum(0) / 12)


def test_a_dirichlet_estimate():
    shares = np.random.default_rng(1).dirichlet(ALPHA, 40)
    best = optimize.minimize(lambda u: -stats.dirichlet.logpdf(shares.T, np.exp(u)).sum(), np.zeros(3))
    assert_close(at(checked("mle 'Dirichlet(alpha)'"), x=shares)[0], np.exp(best.x), rtol=1e-4)
    assert_close(at(derive.mle("Dirichlet(alpha)", data=shares))[0], np.exp(best.x), rtol=1e-4)


def test_a_dirichlet_posterior():
    model = "p --given 'x_1, ..., x_m | p ~ Multinomial(4, p)' --given 'p ~ Dirichlet(alpha)'"
    posterior, updated = checked(f"posterior {model}"), ALPHA + COUNTS.sum(0)
    assert_close(value(posterior, x=COUNTS), stats.dirichlet(updated).pdf(P))
    assert value(posterior, x=COUNTS, p=2 * P) == 0
    assert_close(value(checked(f"map-estimate {model}"), x=COUNTS)[0], (updated - 1) / (updated.sum() - 3))
    seen = checked("posterior p --given 'X ~ Multinomial(10, p)' --given 'p ~ Dir(1, 1, 1)' --data '3 5 2'")
    assert list(derive.mean(seen).result) == sympy.sympify("[4/13, 6/13, 3/13]")
    labelled = derive.posterior("p", given=["x_1, ..., x_n ~ Categorical(p)", "p ~ Dir(1, 2, 3)"], data="1 1 3")
    assert list(derive.mean(labelled).result) == sympy.sympify("[1/3, 2/9, 4/9]")


def test_gaussian_posteriors():
    model = "mu --given 'x_1, ..., x_n | mu ~ MVN(mu, Sigma)' --given 'mu ~ MVN(m, S)'"
    covariance = np.linalg.inv(7 * np.linalg.inv(SIGMA) + np.linalg.inv(S))
    mean = covariance @ (np.linalg.solve(SIGMA, ROWS.sum(0)) + np.linalg.solve(S, M))
    assert_close(value(checked(f"posterior {model}"), x=ROWS), normal(mean, covariance).pdf(MU))
    assert_close(value(checked(f"map-estimate {model}"), x=ROWS)[0], mean)
    weights = checked(
        "posterior w --given 'y ~ Normal(X w, s^2 I)' --given 'w ~ Normal(0, I)' --given 'X in R^{n x d}'"
    )
    covariance = np.linalg.inv(A.T @ A / 4 + np.eye(3))
    assert_close(at(weights, w=P, X=A, y=[1, 2], s=2), normal(covariance @ A.T @ [1, 2] / 4, covariance).pdf(P))


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("mean 'MVN([0, 0], [[1, 2], [2, 1]])'", "not positive semidefinite"),
        ("mean 'MVN([0, 0], [[0, 1], [1, 0]])'", "not positive semidefinite"),
        ("entropy 'MVN(mu, -I)'", "not positive semidefinite"),
        ("variance 'A X' --given 'X in R^2' --given 'Cov(X) = [[1, 3], [3, 1]]'", "not positive semidefinite"),
        ("mean 'MVN([0, 0], [[2, 1], [0, 2]])'", "not symmetric"),
        ("mean 'MVN([0, 0, 0], [[1, 0], [0, 1]])'", "entries where"),
        (f"mean X {GAUSSIAN} --given 'X ~ Dirichlet(a)'", "already has a law"),
        ("mean 'MVN(mu, 2)'", "must be a matrix"),
        ("mean 'Categorical([0.2, 0.3])'", "add up to"),
        ("mean 'Dirichlet([1, -1])'", "must be positive"),
        ("mean 'Multinomial(2.5, p)'", "whole number"),
        ("kl 'Multinomial(2, p)' 'Multinomial(3, q)'", "trials agree"),
        ("kl 'Dirichlet([1, 2])' 'Dirichlet([1, 2, 3])'", "entries where"),
        (f"variance 'X + Y' {GAUSSIAN} --given 'Y ~ MVN(m, S)'", r"Cov\(X, Y\)"),
        (f"density 'X + Y' {GAUSSIAN} --given 'Y ~ MVN(m, S)'", "jointly Gaussian"),
        ("mle 'X ~ Multinomial(10, p)' --data '3 5 3'", "impossible"),
        ("mle 'MVN(mu, Sigma)' --data '1 2'", "no estimate"),
    ],
)
def test_bad_input(question, words):
    with pytest.raises(derive.InputError, match=words):
        ask(question)


@pytest.mark.parametrize(
    "question",
    [
        "cdf 'Dirichlet(alpha)'",
        f"mean '(X_1, X_2)' {GAUSSIAN}",
        f"probability 'X_1 > 0' {GAUSSIAN}",
        "fisher 'Categorical(p)'",
        "entropy 'MVN([0, 0], [[1, 1], [1, 1]])'",
        f"variance 'X^T X' {GAUSSIAN}",
        f"mean 'exp(X_1)' {GAUSSIAN}",
        f"mean 'a X' {GAUSSIAN} --given 'a ~ Normal(0, 1)'",
        f"mean Y {GAUSSIAN} --given 'Y | X ~ Dirichlet(X)'",
        "density 'A X' --given 'X ~ Dirichlet(alpha)'",
    ],
)
def test_what_has_no_rule(question):
    with pytest.raises(derive.CannotDerive):
        ask(question)


@pytest.mark.parametrize(
    "question",
    [
        "variance 'Dirichlet(alpha)'",
        "mle 'MVN(mu, Sigma)' --wrt mu",
        "posterior mu --given 'x ~ MVN(mu, Sigma)' --given 'mu ~ MVN(m, S)'",
    ],
)
def test_each_kind_of_claim_catches_a_wrong_function(question):
    """The formula is changed along with the code, so that only the independent check can see it."""
    right = ask(question)
    calculation = right.solution.calculation
    wrong = {
        key: each ** sympy.Rational(11, 10) if "post" in question else each * 2
        for key, each in calculation.outputs.items()
    }
    broken = replace(calculation, outputs=wrong, computable=wrong, claims=wrong)
    derivation = OfVectors(right.verb, replace(right.solution, calculation=broken))
    derivation.claim = right.claim
    assert not derivation.verify().results[0].ok


@pytest.mark.parametrize(
    ("law", "row", "verdict"),
    [
        ("Multinomial(n, p)", "Cov(X_1, X_2) = -n p_1 p_2", "h"),
        ("Multinomial(n, p)", "Cov(X_1, X_2) = n p_1 p_2", "f"),
        ("Multinomial(n, p)", r"P(X_1 = k) = \binom{n}{k} p_1^k (1 - p_1)^{n - k}", "h"),
        ("Dirichlet(a)", r"E[X_1] = a_1 / \sum_{j=1}^k a_j", "h"),
        ("Dirichlet(a)", r"E[\log X_1] = \psi(a_1)", "f"),
        ("Dirichlet(a)", r"Var(\log X_1) = \psi'(a_1) - \psi'(\sum_{j=1}^K a_j)", "h"),
        ("Categorical(p)", r"E[X] = \sum_{k=1}^K k p_k", "a"),
    ],
)
def test_the_checker_knows_the_laws(law, row, verdict):
    assert verdicts(f"$${row}$$", f"X ~ {law}") == verdict
