"""Convexity, minima, descents and regressions on vectors, against values that NumPy and SciPy give."""

import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize

import derive
from derive.api.calculated import Calculated

RNG = np.random.default_rng(0)
X, Y, WEIGHTS, U = RNG.normal(size=(9, 3)), RNG.normal(size=9), RNG.uniform(0.5, 2, 9), RNG.normal(size=3)
DESIGN = np.column_stack([np.ones(9), [0.5, -1, 2, 1, 0.3, -0.2, 1.5, -0.7, 0.9]])
LABELS, COUNTS = np.array([0, 1, 1, 0, 1, 0, 0, 1, 1]), np.array([1, 0, 4, 2, 1, 1, 3, 0, 2])
MATRICES, ROWS = ["X in R^{n x d}", "w in R^d", "y in R^n"], ["x_i in R^d", "w in R^d"]
GAUSSIAN, LOGISTIC = "y_i ~ Normal(w^T x_i, sigma^2)", r"y_i ~ Bernoulli(\sigma(w^T x_i))"
PAIR = {"wrt": ["x", "y"]}
FIT = np.linalg.lstsq(X, Y, rcond=None)[0]
WITH_INTERCEPT = np.linalg.lstsq(np.column_stack([X, np.ones(9)]), Y, rcond=None)[0]


def ridge(weight):
    return np.linalg.solve(X.T @ X + weight * np.eye(3), X.T @ Y)


def flat(values):
    return np.concatenate([np.ravel(np.array(value, dtype=float)) for value in values.values()])


def assert_checks(derivation):
    rows = derive.check(derivation.latex()).rows
    assert [row.message for row in rows if row.verdict in ("fails", "unchecked")] == []
    assert derivation.verify().ok


def tampered(derivation, **changes):
    solution = derivation.solution
    return Calculated(derivation.verb, replace(solution, calculation=replace(solution.calculation, **changes)), {})


@pytest.mark.parametrize(
    ("formula", "options", "verdict", "conditions"),
    [
        ("a x + b", {"wrt": "x"}, "affine", []),
        ("e^{a x}", {"wrt": "x"}, "convex", []),
        (r"\sqrt{x}", {}, "concave", []),
        ("x^3", {}, "neither", []),
        ("x^3", {"given": "x > 0"}, "convex", []),
        ("1/x^2", {}, "neither", []),
        ("|x + 2| - 3x", {"given": "x > 0"}, "affine", []),
        ("a x^2 + b x + c", {"wrt": "x"}, "convex", ["a >= 0"]),
        ("a x^2", {"wrt": "x", "given": "a = -2"}, "concave", []),
        ("x^T A x", {"wrt": "x", "given": "A = [[2, 1], [1, 2]]"}, "convex", []),
        ("x^T A x", {"wrt": "x", "given": "A = [[1, 2], [2, 1]]"}, "neither", []),
        ("x^2/y", {**PAIR, "given": "y > 0"}, "convex", []),
        ("x^2 + 3 x y + y^2", PAIR, "neither", []),
        (r"\|Xw - y\|^2 + c \|w\|_1", {"wrt": "w", "given": MATRICES}, "convex", ["c >= 0"]),
        (r"\sum_{k=1}^K p_k \log p_k", {"wrt": "p", "given": "p_k > 0"}, "convex", []),
        (r"\operatorname{tr}(X^T A X)", {"wrt": "X", "given": "A positive definite"}, "convex", []),
        ("softmax cross-entropy", {}, "convex", []),
    ],
)
def test_convexity(formula, options, verdict, conditions):
    derivation = derive.convexity(formula, **options)
    assert (derivation.result, list(map(str, derivation.conditions))) == (verdict, conditions)
    assert_checks(derivation)


@pytest.mark.parametrize(
    ("formula", "options", "at", "wanted"),
    [
        (r"\sum_{i=1}^n |y_i - c|", {"wrt": "c"}, {"y": Y}, [np.median(Y)]),
        (
            r"\sum_{i=1}^n a_i (y_i - c)^2",
            {"wrt": "c", "given": "a_i > 0"},
            {"a": WEIGHTS, "y": Y},
            [np.average(Y, weights=WEIGHTS)],
        ),
        (r"\|Xw - y\|", {"wrt": "w", "given": MATRICES}, {"X": X, "y": Y}, FIT),
        ("mse + l2", {}, {"x": X, "y": Y, "lambda_": 0.5}, ridge(4.5)),
        (r"\sum_{i=1}^n (y_i - w^T x_i - b)^2", {"wrt": "w, b", "given": ROWS}, {"x": X, "y": Y}, WITH_INTERCEPT),
        ("(x - 3)^2", {"given": "0 <= x <= 1"}, {}, [1]),
        (r"\max(x, 1 - x)", {}, {}, [0.5]),
        (r"(x - a)^2/2 + c |x|", {"wrt": "x", "given": "c > 0"}, {"a": -2, "c": 0.5}, [-1.5]),
        (
            r"\|x - u\|^2 + \|x\|_1",
            {"wrt": "x", "given": ["x in R^d", "u in R^d"]},
            {"u": [2, -0.3, -1]},
            [1.5, 0, -0.5],
        ),
        ("e^x + x^2", {}, {}, [optimize.brentq(lambda x: np.exp(x) + 2 * x, -1, 0)]),
        (
            r"\sum_{i=1}^n (y_i - p)^2",
            {"wrt": "p", "given": "y_i in {0, 1}"},
            {"y": LABELS},
            [LABELS.mean()],
        ),
        ("c^T x", {"wrt": "x", "subject_to": r"\|x\|^2 = 1"}, {"c": U}, -U / np.linalg.norm(U)),
        ("x^2 + y^2", {**PAIR, "subject_to": "x + 2y = 5"}, {}, [1, 2]),
        ("x^2 + y^2", {**PAIR, "subject_to": "x y = 1"}, {}, [-1, -1]),
        (r"\sum_{k=1}^K p_k \log p_k", {"wrt": "p", "subject_to": r"\sum_{k=1}^K p_k = 1"}, {"K": 4}, [0.25] * 4),
    ],
)
def test_minima(formula, options, at, wanted):
    derivation = derive.minimize(formula, **options)
    assert flat(derivation.numpy()(**at)) == pytest.approx(wanted)
    assert_checks(derivation)


@pytest.mark.parametrize(
    ("formula", "is_global"),
    [("x^3 + y^3 - 3 x y", False), ("x^4 + y^4 - 4 x y", True), ("(1 - x)^2 + 100 (y - x^2)^2", True)],
)
def test_a_minimum_is_called_global_only_with_a_reason(formula, is_global):
    assert ("a global minimum" in " ".join(str(derive.minimize(formula, **PAIR)).split())) == is_global


def test_outside_its_conditions_a_minimum_is_nan():
    function = derive.minimize(r"\|Xw - y\|^2", wrt="w", given=MATRICES).numpy()
    assert np.isnan(function(X=np.ones((4, 2)), y=np.arange(4))["w"]).all()


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("e^x", {}, derive.InputError, "no minimum: it keeps falling as x → −∞"),
        ("x^2", {"given": "x > 0"}, derive.InputError, "no minimum: it keeps falling as x → 0"),
        ("x^2 - y^2", PAIR, derive.InputError, "is a saddle"),
        ("x y", {**PAIR, "subject_to": "x + y = 10"}, derive.InputError, "is a maximum"),
        ("a x^2 + x", {"wrt": "x", "given": "a = -1"}, derive.CannotDerive, "needs a ≥ 0"),
        (
            r"\|Xw - y\|^2",
            {"wrt": "w", "given": ["X = [[1, 2], [2, 4]]", "y = (1, 2)"]},
            derive.InputError,
            "no single",
        ),
        ("(x - a)^2 - |x|", {"wrt": "x"}, derive.CannotDerive, "convex"),
        ("a x + |x|", {"wrt": "x"}, derive.CannotDerive, "linear"),
        (r"\log(-x)", {"given": "x > 0"}, derive.InputError, "no real value"),
        ("(x + y)^2", PAIR, derive.CannotDerive, "not isolated"),
        ("x", {**PAIR, "subject_to": "y^2 = x^3"}, derive.CannotDerive, "no point meets"),
        ("(x - 0.4)^2", {"given": "x in {0, 1}"}, derive.CannotDerive, "separate values"),
        (r"\|Xw - y\|^2", {"wrt": "w", "given": [*MATRICES, "w_j >= 0"]}, derive.CannotDerive, "outside the range"),
        ("lasso", {"given": "w_j >= 0"}, derive.CannotDerive, "kink"),
    ],
)
def test_where_no_minimum_is_given(formula, options, error, message):
    with pytest.raises(error, match=message):
        derive.minimize(formula, **options)


@pytest.mark.parametrize(
    ("formula", "options", "iterates"),
    [
        ("x^2", {"rate": 0.1}, [1, 0.8, 0.64]),
        ("x^2", {"rate": 0.25, "method": "normalised"}, [1, 0.75, 0.5]),
        ("x^2", {"rate": 0.1, "method": "momentum", "momentum": 0.5}, [1, 0.8, 0.54]),
        ("x^4", {"method": "newton"}, [1, 2 / 3, 4 / 9]),
        ("(x - 2)^2 + 6 x", {"rate": 0.25}, [1, 0, -0.5]),
    ],
)
def test_first_steps(formula, options, iterates):
    derivation = derive.descend(formula, start=1, steps=2, **options)
    assert (derivation.status, derivation.iterates["x"]) == ("stopped", pytest.approx(iterates))
    assert_checks(derivation)


def test_mini_batches_take_the_rows_in_order():
    w = np.zeros(3)
    for rows in (slice(0, 4), slice(4, 8), slice(8, 9), slice(0, 4)):
        w = w - 0.2 * X[rows].T @ (X[rows] @ w - Y[rows]) / len(Y[rows])
    assert derive.descend("mse", rate=0.1, batch=4, steps=4).numpy()(x=X, y=Y)["w"] == pytest.approx(w)


@pytest.mark.parametrize(
    ("formula", "options", "status", "words"),
    [
        ("(x - 3)^2", {"start": 0, "rate": 0.1}, "converged", "It converges"),
        ("x^3 - 3x", {"start": -2, "method": "newton"}, "converged", "not a minimum"),
        ("x^2", {"start": 1, "rate": 1.1}, "diverged", "It diverges"),
        ("x^2", {"start": 1, "rate": 1.1, "steps": 9}, "stopped", "higher than it began"),
        (r"\log x", {"start": 1, "rate": 0.1}, "diverged", "left the domain"),
        ("x^2", {"start": 1, "rate": 1}, "cycling", "does not converge"),
        ("10^{-12} (x - 5)^2", {"start": 0, "rate": 0.1}, "unsettled", "has not converged"),
        ("e^{-x}", {"start": 0, "method": "newton"}, "unsettled", "has not converged"),
    ],
)
def test_how_a_descent_ends(formula, options, status, words):
    derivation = derive.descend(formula, **options)
    assert derivation.status == status
    assert words in " ".join(str(derivation).split())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x^2", {"rate": -1}, "above 0"),
        ("x^2", {"method": "adam"}, "the method is one of"),
        ("x^2 + y^2", {**PAIR, "start": [1, 2, 3]}, "a value for each of x, y"),
        (r"x - \log x", {"rate": 0.1}, "no value at 0"),
    ],
)
def test_bad_descents(formula, options, message):
    with pytest.raises(derive.InputError, match=message):
        derive.descend(formula, **options)


def test_gaussian_noise_gives_least_squares_and_its_errors():
    derivation = derive.mle(GAUSSIAN, data={"y": Y, "x": X})
    variance = np.mean((Y - X @ FIT) ** 2)
    errors = np.sqrt(variance * np.diag(np.linalg.inv(X.T @ X)))
    assert flat(derivation.result) == pytest.approx([*FIT, variance])
    assert flat(derivation.standard_errors) == pytest.approx([*errors, variance * np.sqrt(2 / 9)])
    assert_checks(derivation)


@pytest.mark.parametrize(
    ("model", "response", "mean"),
    [(LOGISTIC, LABELS, lambda z: 1 / (1 + np.exp(-z))), ("y_i ~ Poisson(exp(w^T x_i))", COUNTS, np.exp)],
)
def test_the_score_is_zero_at_the_estimate(model, response, mean):
    w = derive.mle(model).numpy()(x=DESIGN, y=response)["w"]
    assert DESIGN.T @ (response - mean(DESIGN @ w)) == pytest.approx([0, 0], abs=1e-9)


def test_additive_noise_is_the_same_model():
    derivation = derive.mle("y_i = w^T x_i + e_i", wrt="w", given="e_i ~ Normal(0, sigma^2)")
    assert derivation.numpy()(x=X, y=Y)["w"] == pytest.approx(FIT)


def test_a_gaussian_prior_gives_ridge():
    derivation = derive.map_estimate("w", given=[GAUSSIAN, "w ~ Normal(0, tau^2 I)"])
    assert derivation.numpy()(x=X, y=Y, sigma=1, tau=2)["w"] == pytest.approx(ridge(0.25))
    assert "ridge" in str(derivation)


def test_a_laplace_prior_gives_the_lasso_and_spares_the_intercept():
    model = ["y_i ~ Normal(w^T x_i + b, 1)", "w ~ Laplace(0, 1/2)"]
    w, b = derive.map_estimate(["w", "b"], given=model).numpy()(x=X, y=Y).values()
    residuals = Y - X @ w - b
    assert 0 < np.count_nonzero(w) < 3
    assert residuals.sum() == pytest.approx(0, abs=1e-9)
    assert (X.T @ residuals)[w != 0] == pytest.approx(2 * np.sign(w[w != 0]))
    assert np.all(np.abs(X.T @ residuals)[w == 0] <= 2)


def test_a_prior_with_a_range_is_not_ignored():
    with pytest.raises(derive.CannotDerive, match="confines w"):
        derive.map_estimate("w", given=[GAUSSIAN, "w_j ~ Exponential(1)"])


def test_a_table_with_a_missing_cell(tmp_path):
    path = tmp_path / "rents.csv"
    path.write_text("rent,area\n2,1\n5,\n4,2\n7,3\n")
    derivation = derive.mle(GAUSSIAN, wrt="w", data=path, column=["rent", "area"])
    assert flat(derivation.result) == pytest.approx([31 / 14])
    assert "left out: row 3." in " ".join(str(derivation).split())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": [0, 0, 1, 1], "x": [[1, 1], [1, 2], [1, 3], [1, 4]]}, "separated classes"),
        ({"y": [0, 2], "x": [[1], [2]]}, "row 2 has y = 2"),
        ({"y": [0, 1], "x": [[1, 2], [3]]}, "differ in length"),
        ({"y": [0], "x": [[1], [2]]}, "each of the 2 rows"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(derive.InputError, match=message):
        derive.mle(LOGISTIC, data=data)


def test_verify_rejects_wrong_answers():
    minimum, descent = derive.minimize("(x - 3)^2"), derive.descend("x^2", start=1, rate=0.1, steps=3)
    steps = descent.solution.calculation.descent
    assert not tampered(minimum, outputs={"x": minimum.result["x"] * 101 / 100}).verify().ok
    assert not tampered(derive.convexity("x^4"), verdict="concave").verify().ok
    assert not tampered(descent, descent=replace(steps, gradients=(steps.gradients[0] / 2,))).verify().ok


def test_generated_functions_agree_with_a_grid():
    generator, grid = random.Random(0), np.linspace(-2, 3, 5001)
    shapes = ["({})**2", "abs({})", "max({}, 1)", "min({}, 1)", "({})", "({})**3"]
    answered = 0
    for _ in range(40):
        lines = [f"{generator.choice([-2, -1, 1, 2])}*x + {generator.randint(0, 2)}" for _ in range(2)]
        formula = generator.choice([" + ", " - "]).join(generator.choice(shapes).format(line) for line in lines)
        formula += " + x/7"

        def function(x, formula=formula):
            return eval(formula, {"x": x, "max": np.maximum, "min": np.minimum})

        bends = np.diff(function(grid), 2)
        truth = {(0, 0): "affine", (1, 0): "convex", (0, 1): "concave", (1, 1): "neither"}
        try:
            verdict = derive.convexity(formula, "x", given="-2 <= x <= 3").result
            best = float(derive.minimize(formula, "x", given="-2 <= x <= 3").result["x"])
        except derive.CannotDerive:
            continue
        answered += 1
        assert verdict == truth[bends.max() > 1e-9, bends.min() < -1e-9], formula
        assert -2 <= best <= 3 and function(best) <= function(grid).min() + 1e-9, formula
    assert answered >= 30
