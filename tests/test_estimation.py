"""Estimates and posteriors. Values come from textbook formulas, SciPy's optimisers and quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats
from support import assert_close, assert_reads_back, assert_verifies, at, verdicts
from sympy import Rational

import derive
from derive.api.phrasing import ask
from derive.core.nodes import Factors

X = np.array([1.9, 3.4, 1.25, 2.2, 5.1, 1.6, 2.75])
T = np.array([1.0, 2.0, 0.5, 1.5, 3.0, 1.2, 2.5])
SHARES, COUNTS, TOSSES = X / 6, np.array([0, 7, 1, 2, 2, 4, 3]), np.array([0, 1, 0, 1, 1, 0, 0])


def peak(log_density, *start):
    options = {"xatol": 1e-10, "fatol": 1e-14, "maxiter": 5000}
    return optimize.minimize(lambda point: -log_density(*point).sum(), start, method="Nelder-Mead", options=options).x


ESTIMATES = [
    ("Weibull(k, b)", {"x": X}, peak(lambda k, b: stats.weibull_min.logpdf(X, k, scale=b), 2, 3)),
    ("Gumbel(m, b)", {"x": X}, stats.gumbel_r.fit(X)),
    ("Logistic(m, s)", {"x": X}, stats.logistic.fit(X)),
    ("Cauchy(m, g)", {"x": X}, peak(lambda m, g: stats.cauchy.logpdf(X, m, g), 2, 1)),
    ("NegativeBinomial(r, p)", {"x": COUNTS}, peak(lambda r, p: stats.nbinom.logpmf(COUNTS, r, p), 4, 0.6)),
    ("DiscreteUniform(1, N)", {"x": COUNTS + 1}, [8]),
    ("Normal(t, t)", {"x": X}, [(np.sqrt(1 + 4 * np.mean(X**2)) - 1) / 2]),
    ("Normal(m, precision=t)", {"x": X}, [X.mean(), 1 / X.var()]),
    ("Uniform(-t, t)", {"x": X - 4}, [2.75]),
    ("Uniform(t, 2 t)", {"x": X + 4}, [9.1 / 2]),
    ("Uniform(0, 1/t), t > 0", {"x": X}, [1 / 5.1]),
    ("y_i ~ Laplace(m + x_i, 1)", {"y": X, "x": T}, [np.median(X - T)]),
    (
        "{1: 1/2 + t/4, 2: (1 - t)/2, 3: t/4}",
        {"x": [1, 1, 1, 2, 3, 3]},
        peak(lambda t: np.log([2 + t, 2 + t, 2 + t, 1 - t, t, t]), 0.5),
    ),
    (
        r"p(x) = \begin{cases} q & x = 0 \\ (1 - q) 2^{-x} & x = 1, 2, ... \end{cases}",
        {"x": COUNTS},
        [1 / 7],
    ),
    ("Poisson(e^t)", {"x": COUNTS}, [np.log(COUNTS.mean())]),
    ("f(x) = (1/b) e^{-(x - a)/b}, x >= a", {"x": X}, {"a": 1.25, "b": X.mean() - 1.25}),
    ("f(x) = (t + 1) x^t, 0 < x < 1", {"x": SHARES}, [-1 - 1 / np.log(SHARES).mean()]),
    ("{0: t^2, 1: 2 t (1 - t), 2: (1 - t)^2}", {"x": [0, 1, 1, 2, 2, 2]}, [1 / 3]),
    ("y_i ~ Normal(m, s_i^2)", {"y": X, "s": T}, [np.average(X, weights=T**-2)]),
    ("y_i ~ Poisson(r t_i)", {"y": COUNTS, "t": T}, [COUNTS.sum() / T.sum()]),
    ("y_i ~ Normal(a + b x_i, 1)", {"y": X, "x": T}, np.polyfit(T, X, 1)[::-1]),
    (
        "y_i ~ Bernoulli(sigmoid(a + b x_i))",
        {"y": TOSSES, "x": T},
        peak(lambda a, b: stats.bernoulli.logpmf(TOSSES, special.expit(a + b * T)), 0, 1),
    ),
]


@pytest.mark.parametrize(("model", "data", "wanted"), ESTIMATES, ids=[row[0] for row in ESTIMATES])
def test_maximum_likelihood(model, data, wanted):
    derivation = derive.mle(model)
    wanted = [wanted[key] for key in derivation.result] if isinstance(wanted, dict) else wanted
    assert_close(at(derivation, **data), wanted, rtol=1e-5)
    assert_verifies(derivation)
    assert_reads_back(derivation)


def test_a_restricted_estimate_stops_at_the_end_of_its_range():
    derivation = derive.mle("Normal(m, 1)", given="m >= 0")
    assert (at(derivation, x=[-1, -2]), at(derivation, x=[1, 2])) == ([0], [1.5])


# The model, the prior, data, the two as SciPy has them, the prior's range, and the posterior's family.
POSTERIORS = [
    ("Geometric(t)", "t ~ Beta(2, 3)", COUNTS + 1, stats.geom.pmf, stats.beta(2, 3).pdf, (0, 1), "Beta"),
    (
        "f(x) = t x^{t-1}, 0 < x < 1",
        "t ~ Gamma(2, 3)",
        SHARES,
        stats.powerlaw.pdf,
        stats.gamma(2, scale=1 / 3).pdf,
        (0, 30),
        "Gamma",
    ),
    (
        "Uniform(0, t)",
        "t ~ Pareto(2, 1/2)",
        SHARES,
        lambda x, t: stats.uniform.pdf(x, 0, t),
        stats.pareto(2, scale=0.5).pdf,
        (0.85, np.inf),
        "Pareto",
    ),
    ("Normal(t, 1)", "t ~ flat", SHARES, stats.norm.pdf, lambda t: 1, (-9, 9), "Normal"),
    ("Poisson(t)", r"p(t) \propto 1/t", TOSSES, stats.poisson.pmf, lambda t: 1 / t, (0, 30), "Gamma"),
    ("Cauchy(t, 1)", "t ~ Normal(0, 4)", SHARES, stats.cauchy.pdf, stats.norm(0, 2).pdf, (-15, 15), None),
]


@pytest.mark.parametrize(("model", "prior", "x", "density", "weight", "span", "family"), POSTERIORS)
def test_bayes(model, prior, x, density, weight, span, family):
    def joint(t):
        return weight(t) * density(x, t).prod()

    def total(factor):
        return integrate.quad(lambda t: factor(t) * joint(t), *span, epsabs=0)[0]

    declarations, evidence = [f"x_1, ..., x_n ~ {model}", prior], total(lambda t: 1)
    posterior = derive.posterior("t", given=declarations)
    assert_close(at(posterior, t=0.9, x=x), joint(0.9) / evidence, rtol=1e-6)
    assert (f"~ {family}(" in repr(posterior)) == (family is not None)
    assert_verifies(posterior)
    on_data = derive.posterior("t", given=declarations, data=x)
    assert_close(float(derive.mean(on_data).decimal), total(lambda t: t) / evidence, rtol=1e-5)
    predicted = at(derive.predictive("t", given=declarations), x_new=x[0], x=x)
    assert_close(predicted, total(lambda t: density(x[0], t)) / evidence, rtol=1e-6)
    if "flat" not in prior and "propto" not in prior:
        assert_close(at(derive.evidence("t", given=declarations), x=x), evidence, rtol=1e-6, atol=0)


SHIFTED = ["x_1, ..., x_n ~ f(x) = e^{t - x}, x > t", "t ~ Exponential(r)"]
LOGISTIC = ["y_i ~ Bernoulli(sigmoid(t x_i))", "t ~ Normal(0, 1)"]


def total_of(function, *span):
    return integrate.quad(function, *span, epsabs=0)[0]


@pytest.mark.parametrize(
    ("verb", "declarations", "point", "wanted"),
    [
        ("posterior", SHIFTED, {"x": X, "r": 2, "t": 1}, 5 * np.exp(5) / np.expm1(6.25)),
        ("posterior", SHIFTED, {"x": X, "r": 7, "t": 1}, 1 / 1.25),
        ("predictive", SHIFTED, {"x": X, "r": 7, "x_new": 1}, (1 - np.exp(-1)) / 1.25),
        ("map_estimate", SHIFTED, {"x": X, "r": 2}, [1.25]),
        ("map_estimate", SHIFTED, {"x": X, "r": 9}, [0]),
        ("map_estimate", ["x_1, ..., x_n ~ U(t - 1, t + 1)", "t ~ N(0, 1)"], {"x": SHARES + 1}, [0.85]),
        ("map_estimate", ["x_1, ..., x_n ~ Pareto(a, t)", "t ~ Beta(c, 1)"], {"x": X / 2, "a": 2, "c": 3}, [0.625]),
        (
            "predictive",
            ["x_1, ..., x_n ~ U(0, t)", "t ~ U(0, 10)"],
            {"x": X, "x_new": 6},
            total_of(lambda t: t**-8, 6, 10) / total_of(lambda t: t**-7, 5.1, 10),
        ),
        (
            "evidence",
            LOGISTIC,
            {"y": TOSSES, "x": T},
            total_of(lambda t: stats.bernoulli.pmf(TOSSES, special.expit(t * T)).prod() * stats.norm.pdf(t), -9, 9),
        ),
        (
            "evidence",
            ["x_1, ..., x_n ~ Bernoulli(sigmoid(t))", "t ~ Normal(0, 1)"],
            {"x": [1, 1, 1]},
            total_of(lambda t: special.expit(t) ** 3 * stats.norm.pdf(t), -9, 9),
        ),
    ],
)
def test_bayes_beyond_conjugate_pairs(verb, declarations, point, wanted):
    derivation = getattr(derive, verb)("t", given=declarations)
    assert_close(at(derivation, **point), wanted, rtol=1e-6)
    assert_verifies(derivation)
    assert_reads_back(derivation)


def heavy_tailed(t):
    return stats.cauchy.pdf(X, t).prod() * stats.norm.pdf(t, 0, 2)


def skewed(t):
    return stats.poisson.pmf(COUNTS, t).prod() * stats.lognorm.pdf(t, 1)


@pytest.mark.parametrize("has_data", [False, True])
@pytest.mark.parametrize(
    ("verb", "model", "prior", "x", "wanted"),
    [
        ("mode", "Bernoulli(t)", "Beta(2, 3)", TOSSES, 4 / 10),
        ("mode", "Normal(t, 1)", "Exponential(2)", X, X.mean() - 2 / 7),
        ("mode", "Normal(t, 1)", "Exponential(2)", -X, 0),
        ("mode", "Cauchy(t, 1)", "Normal(0, 4)", X, peak(lambda t: np.log(heavy_tailed(t)), 2)[0]),
        ("mode", "Poisson(t)", "LogNormal(0, 1)", COUNTS, peak(lambda t: np.log(skewed(t)), 2)[0]),
        (
            "mean",
            "Poisson(t)",
            "LogNormal(0, 1)",
            COUNTS,
            total_of(lambda t: t * skewed(t), 0, 30) / total_of(skewed, 0, 30),
        ),
        (
            "mean",
            "Cauchy(t, 1)",
            "Normal(0, 4)",
            X,
            total_of(lambda t: t * heavy_tailed(t), -20, 20) / total_of(heavy_tailed, -20, 20),
        ),
        ("mean", "U(0, t)", "U(0, 10)", X, total_of(lambda t: t**-6, 5.1, 10) / total_of(lambda t: t**-7, 5.1, 10)),
        ("mean", "Poisson(t)", "{1, 2}", TOSSES, 1 + 8 / (8 + np.exp(7))),
        ("mean", "Pareto(t, 1)", "Gamma(2, 3)", X, 9 / (3 + np.log(X).sum())),
    ],
)
def test_summaries_of_a_posterior(verb, model, prior, x, wanted, has_data):
    posterior = derive.posterior("t", given=[f"x_1, ..., x_n ~ {model}", f"t ~ {prior}"], data=x if has_data else None)
    derivation = getattr(derive, verb)(posterior)
    assert_close(derivation.numpy()(**({} if has_data else {"x": x})), wanted, rtol=1e-6)
    assert_verifies(derivation)
    assert_reads_back(derivation)


def test_finitely_many_hypotheses():
    declarations = ["x_1, ..., x_n ~ Bernoulli(t)", "t ~ {0.5: 0.9, 0.8: 0.1}"]
    posterior = derive.posterior("t", given=declarations, data=[1, 1, 0, 1])
    assert_close(at(posterior, t=0.8), 0.01024 / (0.01024 + 0.05625))
    assert derive.map_estimate("t", given=declarations, data=[1] * 9).result == {"t": Rational(4, 5)}


@pytest.mark.parametrize(
    ("question", "point", "wanted"),
    [
        ("fisher 'Normal(m, s^2)'", {"s": 2}, [[1 / 4, 0], [0, 1 / 32]]),
        ("fisher 'Normal(m, s^2)' --wrt s", {"s": 2}, 1 / 2),
        ("fisher 'Cauchy(t, 1)'", {}, 1 / 2),
        ("fisher 'Laplace(m, b)' --wrt m", {"b": 2}, 1 / 4),
        ("fisher 'y_i ~ Poisson(r t_i)'", {"r": 2, "t": T}, T.sum() / 2),
        ("score 'Gamma(a, b)' --wrt a", {"x": X, "a": 2, "b": 3}, np.sum(np.log(3 * X) - special.digamma(2))),
        ("likelihood 'Poisson(r)'", {"x": COUNTS, "r": 2}, stats.poisson.logpmf(COUNTS, 2).sum()),
        ("likelihood 'Uniform(0, t)' --no-log", {"x": X, "t": [5, 6]}, [0, 6.0**-7]),
    ],
)
def test_likelihood_score_and_information(question, point, wanted):
    derivation = ask(question)
    assert_close(at(derivation, **point), wanted)
    assert_verifies(derivation)


@pytest.mark.parametrize(
    ("question", "statement"),
    [
        ("mle 'Normal(m, s^2)' --data 3", "grows without bound"),
        ("mle 'Normal(m, s^2)' --data '0.1 0.1 0.1'", "grows without bound"),
        ("mle 'Gamma(a, b)' --data '2 2 2'", "no maximum"),
        ("mle 'Poisson(r)' --data '1 2.5 3'", "row 2"),
        ("mle 'Normal(a + b, 1)'", "not identifiable"),
        ("mle 'y_i ~ N(a + b x_i, 1)' --given 'x = (1, 1, 1)' --given 'y = (2, 3, 5)'", "identif"),
        ("mle 'y_i ~ Ber(sigmoid(a + b x_i))' --given 'x = (1, 2, 3, 4)' --given 'y = (0, 0, 1, 1)'", "no maximum"),
        (r"posterior r --given 'x_1, ..., x_n ~ Poi(r)' --given 'p(r) \propto 1/r' --data '0 0'", "improper"),
        ("posterior t --given 'x_1, ..., x_n ~ U(0, t)' --given 't ~ {1, 2}' --data '1 3'", "impossible"),
        ("posterior t --given 'x_1, ..., x_n ~ Poisson(t)'", "prior"),
    ],
)
def test_a_question_with_no_answer_gets_a_true_statement(question, statement):
    with pytest.raises((derive.InputError, derive.CannotDerive), match=statement):
        ask(question)


def test_an_estimate_on_the_boundary_has_no_standard_error():
    derivation = derive.mle("Bernoulli(p)", data=[1, 1, 1])
    assert (derivation.result, derivation.standard_errors) == ({"p": 1}, {"p": None})
    assert "on the boundary" in str(derivation)


def test_standard_errors_of_a_line():
    fit, line = derive.mle("y_i ~ Normal(a + b x_i, s^2)", data={"y": X, "x": T}), stats.linregress(T, X)
    errors = [float(fit.standard_errors[key]) for key in "ab"]
    assert_close(errors, np.array([line.intercept_stderr, line.stderr]) * np.sqrt(5 / 7))
    assert_verifies(fit)


def test_centred_data_have_a_mean_of_exactly_zero():
    derivation = derive.mle("Normal(m, s^2)", data=[0.1, 0.2, -0.3])
    assert derivation.result["m"] == 0
    assert_verifies(derivation)


@pytest.mark.parametrize("family", ["Normal(m, s^2)", "Laplace(m, s)", "Gumbel(m, s)", "Logistic(m, s)"])
def test_estimates_move_with_the_data(family):
    estimator = derive.mle(family)

    @settings(max_examples=10)
    @given(st.lists(st.integers(-400, 400), min_size=4, max_size=30, unique=True), st.sampled_from([-3, 1e6, 1e9]))
    def check(ticks, shift):
        (centre, spread), moved = (at(estimator, x=np.array(ticks) / 64 + by) for by in (0, shift))
        assert_close([moved[0] - shift, moved[1]], [centre, spread], rtol=1e-7, atol=2e-7)

    check()


def test_standard_errors_survive_a_large_offset():
    weibull = derive.mle("Weibull(k, b)", data=1e9 - X)
    gumbel = derive.mle("Gumbel(m, b)", data=X)  # the limit of that Weibull, mirrored
    assert_close(float(weibull.standard_errors["b"]), float(gumbel.standard_errors["m"]), rtol=1e-3)
    assert_verifies(derive.mle("Normal(m, s^2)", data=1e9 + X))


@pytest.mark.parametrize(
    "question",
    [
        "mle 'Normal(m, s^2)'",
        "mle 'Uniform(0, t)'",
        "map-estimate p --given 'x_1, ..., x_n ~ Ber(p)' --given 'p ~ Beta(3, 4)'",
    ],
)
def test_a_wrong_estimator_is_rejected(question):
    solution = ask(question).solution
    hat = solution.result.args[-1]
    definitions = solution.definitions | {hat: Factors(Rational(1001, 1000), solution.definitions[hat])}
    report = derive.Derivation("mle", replace(solution, definitions=definitions, blocks=solution.blocks[:1])).verify()
    assert report.failed and "optimiser" in str(report)


@pytest.mark.parametrize("verb", ["posterior", "evidence", "predictive"])
def test_a_wrong_bayesian_result_is_rejected(verb):
    solution = ask(f"{verb} r --given 'x_1, ..., x_n ~ Poisson(r)' --given 'r ~ Gamma(2, 3)'").solution
    wrong = replace(solution, result=Rational(1001, 1000) * solution.result, steadier_result=None)
    assert derive.Derivation(verb, wrong).verify().failed


@pytest.mark.parametrize(
    ("working", "declaration", "wanted"),
    [
        (r"\[ \bar{x} = 2.5 \] \[ 1/\bar{x} = 0.4 \]", "x_1, ..., x_n ~ Exponential(r)", "ah"),
        (r"\[ \bar{x} = 2.5 \] \[ 1/\bar{x} = 0.5 \]", "x_1, ..., x_n ~ Exponential(r)", "af"),
        ("E[X^2/(1 + X^2)] = 1/2", "X ~ Cauchy(0, 1)", "h"),
    ],
)
def test_checking_work_about_samples(working, declaration, wanted):
    assert verdicts(working, declaration) == wanted
