"""Gradients, Jacobians, Hessians and stable forms."""

import doctest
import inspect
import tracemalloc
from pathlib import Path

import formulas
import numpy as np
import pytest
import sympy
from scipy.special import expit, log_ndtr, softmax
from support import assert_close, assert_reads_back, assert_verifies, at

import derive
from derive.core import tensors
from derive.rules.matrices import differentials
from derive.topics.calculus import derivatives

DESIGN = ["X in R^{n x d}", "w in R^d", "y in R^n"]
ROWS = ["x_i in R^d", "w in R^d"]
NETWORK = ["z = W x + b", r"h = \sigma(z)", r"L = \frac12 \|h - y\|^2"]
RANDOM = np.random.default_rng(0)
X, W, y, w, u = (RANDOM.normal(size=shape) for shape in ((5, 3), (2, 3), 5, 3, 3))


def answer(derivation):
    """Its last form, on one line."""
    return derivation.text(1000).splitlines()[-1].partition(" = ")[2]


def reasons(derivation):
    return " | ".join(step.reason for step in derivation.steps)


def called(derivation, point):
    function = derivation.numpy()
    return function(**{name: point[name] for name in inspect.signature(function).parameters if name in point})


@pytest.mark.parametrize(
    ("formula", "wrt", "given", "wanted"),
    [
        (r"\|Xw - y\|^2", "w", DESIGN, "2Xᵀ(Xw − y)"),
        ("x^T A x", "x", [], "(A + Aᵀ)x"),
        ("x^T A x", "x", ["A symmetric"], "2Ax"),
        ("c^T X d", "X", [], "cdᵀ"),
        (r"\log\det A", "A", [], "(A⁻¹)ᵀ"),
        (r"\langle A, X \rangle", "X", ["A in R^{n x d}", "X in R^{n x d}"], "A"),
        ("bce", "w", [], "(1/n)Xᵀ(σ(Xw) − y)"),
        ("mse + L1", "w", [], "(2/n)Xᵀ(Xw − y) + λ sign(w)"),
        (r"-y^T \log softmax(z)", "z", ["y one-hot"], "softmax(z) − y"),
        (r"-y^T \log p", "z", ["p = softmax(z)", "y one-hot"], "p − y"),
        (r"-\log p_c", "z", ["p = softmax(z)"], "p − e_c"),
        (r"-z_y + \log \sum_{j=1}^K e^{z_j}", "z", [], "softmax(z) − e_y"),
        (r"\sum_{i=1}^n \log\cosh(w^T x_i)", "w", ROWS, "Xᵀ tanh(Xw)"),
        (r"\sum_{i=1}^n \max(0, w^T x_i)^2", "w", ROWS, "2Xᵀ max(0, Xw)"),
        (r"\log \mathcal{N}(x \mid \mu, \Sigma)", "mu", ["Sigma positive definite"], "Σ⁻¹(x − μ)"),
        ("L", "W", NETWORK, "((h − y) ⊙ h ⊙ (1 − h))xᵀ"),
    ],
)
def test_textbook_forms(formula, wrt, given, wanted):
    derivation = derive.grad(formula, wrt, given=given)
    assert answer(derivation) == wanted
    assert_verifies(derivation)
    assert_reads_back(derivation)


@pytest.mark.parametrize(
    ("formula", "wrt", "reason"),
    [
        ("x^3", "x", "power rule"),
        ("2^x", "x", "a^u"),
        (r"x \sin x", "x", "product rule"),
        (r"\frac{x}{1 + x^2}", "x", "quotient rule"),
        (r"\sigma(2x)", "x", "σ(u) (1 − σ(u))"),
        ("softplus(x)", "x", "softplus(u) = σ(u)"),
        ("relu(x)", "x", "1{u > 0}"),
        ("|x|", "x", "sign(u)"),
        (r"\max(x, x^2)", "x", "follow the larger argument"),
        (r"\min(x, x^2)", "x", "follow the smaller argument"),
        (r"\lfloor x \rfloor", "x", "a step function"),
        (r"\begin{cases} x^2 & x > 0 \\ 0 & \text{otherwise} \end{cases}", "x", "differentiate each case"),
        (r"\|x\|^2", "x", "squared norm"),
        (r"\|x\|_3", "x", "3-norm"),
        (r"\|x\|_\infty", "x", "follow the largest term"),
        (r"\prod_{i=1}^n x_i", "x", "product rule"),
        (r"\det A", "A", "Jacobi's formula"),
        (r"\log \det A", "A", "log-determinant"),
        ("tr(A^{-1})", "A", "differential of an inverse"),
        ("a^T softmax(z)", "z", "the Jacobian of softmax"),
        (r"a^T \log softmax(z)", "z", "the log of a softmax"),
    ],
)
def test_each_rule_is_named(formula, wrt, reason):
    derivation = derive.grad(formula, wrt)
    assert reason in reasons(derivation)
    assert_verifies(derivation)


@pytest.mark.parametrize(
    ("formula", "wrt", "given", "function"),
    [
        (r"\sum_{i=1}^n (h(x^{(i)}) - y^{(i)})^2", "w", ["h(x) = w^T x"], lambda w: np.sum((X @ w - y) ** 2)),
        (r"\sum_{i=1}^n (y_i - \sum_{j=1}^d w_j x_{ij})^2", "w", ["w in R^d"], lambda w: np.sum((X @ w - y) ** 2)),
        (r"\sum_{i=1}^n (\mathbf{w} \cdot \mathbf{x}_i - y_i)^2", "w", [], lambda w: np.sum((X @ w - y) ** 2)),
        ("norm(X w - y)", "w", [], lambda w: np.linalg.norm(X @ w - y)),
        (r"y^T \log \sigma(Xw)", "w", [], lambda w: y @ np.log(expit(X @ w))),
        ("f(X w)", "w", ["f(v) = v^T v"], lambda w: np.sum((X @ w) ** 2)),
        (r"\sum_{i=1}^d f(u_i)", "w", [r"f(t) = \sum_{i=1}^d w_i^2 t"], lambda w: u.sum() * w @ w),
        (r"w^T (u \odot X^T X w)", "w", [], lambda w: w @ (u * (X.T @ X @ w))),
        (r"\sum_{i=1}^d \sum_{j=1}^i w_i u_j", "w", [], lambda w: w @ np.cumsum(u)),
        (r"\sum_{i=1}^d \sum_{j=i+1}^d w_i w_j", "w", [], lambda w: np.triu(np.outer(w, w), 1).sum()),
        (r"\sum_{i \ne j} w_i w_j", "w", ["w in R^d"], lambda w: w.sum() ** 2 - w @ w),
        (r"\sum_{i=1}^d u_i (w_i - \bar{w})", "w", [], lambda w: u @ (w - w.mean())),
        (r"\sum_{i=1}^{d-1} (w_{i+1} - w_i)^2", "w", ["w in R^d"], lambda w: np.sum(np.diff(w) ** 2)),
        (r"\max(w) + w_1 w_2", "w", ["w in R^d"], lambda w: w.max() + w[0] * w[1]),
        (r"z_1 + \|z\|^2", "w", ["z = W w", "W in R^{k x d}"], lambda w: (W @ w)[0] + np.sum((W @ w) ** 2)),
        (r"\sum_{k=1}^d u_k p_k", "w", [r"p_k = e^{w_k} / \sum_{j=1}^d e^{w_j}"], lambda w: u @ softmax(w)),
    ],
)
def test_formulas_are_read_as_meant(formula, wrt, given, function):
    point = {"X": X, "x": X, "W": W, "y": y, "w": w, "u": u}
    wanted = formulas.differences(lambda values: function(values[wrt]), point, wrt)
    assert_close(called(derive.grad(formula, wrt, given=given), point), wanted, 1e-5, 1e-7)


def test_a_written_out_vector_moves_with_its_definitions():
    assert_close(at(derive.jacobian("(u, v)", "x", given=["u = x^2", "v = 3x"]), x=2), [4, 3])


def test_layout_and_kinks_are_stated():
    row = derive.grad(r"\|Xw - y\|_1", "w", layout="row", given=DESIGN)
    assert row.result.shape == (1, sympy.Symbol("d"))
    assert "row layout" in row.text(1000)
    assert "subgradient" in row.text(1000)


def test_sympy_goes_in_and_comes_out():
    design, weights = sympy.MatrixSymbol("X", 5, 3), sympy.MatrixSymbol("w", 3, 1)
    result = derive.grad(weights.T * design.T * design * weights, weights).result
    value = result.subs({design: sympy.ImmutableMatrix(X), weights: sympy.ImmutableMatrix(w)}).doit()
    assert_close(np.array(value, float).ravel(), 2 * X.T @ X @ w)
    i, n, b = sympy.symbols("i n b")
    total = sympy.Sum((sympy.IndexedBase("y")[i] - b) ** 2, (i, 1, n))
    assert_close(at(derive.grad(total, b), y=y, b=1), 2 * (1 - y).sum())


@pytest.mark.parametrize(
    ("formula", "reason", "x", "wanted"),
    [
        (r"\log(1 + e^x)", "softplus", 1000, 1000),
        (r"\frac{e^x}{1 + e^x}", "logistic function", 1000, 1),
        (r"\log(1 - \sigma(x))", "symmetric", 1000, -1000),
        (r"\frac{e^{2x} - 1}{e^{2x} + 1}", "tanh", 1000, 1),
        (r"\log(2 + e^x)", "log-sum-exp", 1000, 1000),
        (r"\log \sum_{i=1}^n e^{\max(0, x_i)}", "log-sum-exp", [1000, 0], 1000),
        (r"\frac{e^{x_1}}{\sum_{i=1}^n e^{x_i}}", "divide above and below", [1000, 1000], 0.5),
        ("softmax(x)", "largest entry", [1000, 1000], [0.5, 0.5]),
        (r"\log softmax(x)", "the log of a softmax", [1000, 0], [0, -1000]),
        (r"\log \prod_{i=1}^n x_i", "the log of a product", [1e-30] * 20, -600 * np.log(10)),
        (r"\log \cosh x", "take out the larger term", 1000, 1000 - np.log(2)),
        (r"\log(e^x - 1)", "take out the exponential", 1000, 1000),
        (r"\log \Phi(x)", "logarithm of the cdf", -50, log_ndtr(-50)),
        (r"\log \Gamma(x)", "without forming", 1000, 5905.2204232),
        (r"\log \det x", "without forming", 0.1 * np.eye(400), -400 * np.log(10)),
        ("e^x - 1", "expm1", 1e-20, 1e-20),
        (r"\log(1 + x)", "log1p", 1e-20, 1e-20),
        (r"x \log x", "xlogy", 0, 0),
        (r"1 - \cos x", "nearly equal", 1e-10, 5e-21),
        (r"\sqrt{x + 1} - \sqrt{x}", "nearly equal", 1e20, 5e-11),
        (r"\sqrt{x^2 + 1} - x", "nearly equal", 1e9, 5e-10),
        (r"\sqrt{x^2 + 1} - x", "nearly equal", -1e9, 2e9),
        (r"\log(x + 1) - \log x", "nearly equal", 1e20, 1e-20),
        (r"\sqrt{x^2 + 1}", "hypot", 1e30, 1e30),
    ],
)
def test_stable_forms(formula, reason, x, wanted):
    derivation = derive.stabilize(formula, given=["x in R^{d x d}"] * (np.ndim(x) == 2))
    assert reason in reasons(derivation)
    assert "the original gives" in derivation.text(1000)
    for kind in (np.float64, np.float32):
        assert_close(at(derivation, x=np.asarray(x, kind)), wanted, 1e-5, 0)


@pytest.mark.parametrize(
    ("verb", "formula", "given", "wanted"),
    [
        ("grad", r"-y^T \log \sigma(z) - (1 - y)^T \log(1 - \sigma(z))", [], [1, 0.5, -1]),
        ("grad", r"-\sum_{i=1}^n \log(1 - \frac{e^{z_i}}{1 + e^{z_i}})", [], [1, 0.5, 0]),
        ("grad", r"-y^T \log p", ["p = softmax(z)"], [1, 0, -1]),
        ("grad", r"-\log p_3", ["p = softmax(z)"], [1, 0, -1]),
        ("grad", r"-\sum_{k=1}^K y_k \log p_k", [r"p_k = e^{z_k} / \sum_{j=1}^K e^{z_j}"], [1, 0, -1]),
        ("grad", r"-softmax(z)^T \log softmax(z)", [], [0, 0, 0]),
        ("grad", r"\sum_{i=1}^n \log \cosh z_i", [], [1, 0, -1]),
        ("grad", r"\sum_{i=1}^n \log(3 + e^{z_i})", [], [1, 0.25, 0]),
        ("grad", r"10^{-30} \|10^{30} z\|", [], [0.5**0.5, 0, -(0.5**0.5)]),
        ("hessian", r"\log \sum_{k=1}^K e^{z_k}", [], np.zeros((3, 3))),
    ],
)
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_derivatives_at_extremes(verb, formula, given, wanted, kind):
    point = {"z": np.array([1000, 0, -1000], kind), "y": np.array([0, 0, 1], kind)}
    got = called(getattr(derive, verb)(formula, "z", given=given), point)
    assert got.dtype == kind
    assert_close(got, wanted, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("verb", "formula", "wrt"),
    [
        ("hessian", "bce", "w"),
        ("jacobian", "softmax(Xw)", "w"),
        ("grad", "(Xw)^T diag(y) X w", "w"),
        ("grad", r"\sum_{i=1}^n \sum_{j=1}^n y_i y_j x_i^T x_j", "y"),
        ("grad", r"\sum_{i=1}^{n-1} (y_{i+1} - y_i)^2 + \sum_{i=1}^n y_i", "y"),
    ],
)
def test_memory_is_linear_in_the_data(verb, formula, wrt):
    derivation, data = getattr(derive, verb)(formula, wrt), np.ones((2000, 3))
    derivation.numpy()
    tracemalloc.start()
    called(derivation, {"X": data, "x": data, "y": data[:, 0], "w": w})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * data.nbytes


def test_no_inverse_is_formed():
    source = derive.grad(r"(x - \mu)^T \Sigma^{-1} (x - \mu)", "mu").python()
    assert "solve" in source
    assert "inv" not in source


@pytest.mark.parametrize(
    ("formula", "wrt", "given", "error", "message"),
    [
        (r"\|Xw - w\|^2", "w", DESIGN, derive.InputError, r"(?s)n×1.*d×1.*\^\^"),
        ("tr(A)", "A", ["A in R^{2 x 3}"], derive.InputError, "square.*2×3"),
        (r"\theta^2", "thet", [], derive.InputError, "did you mean theta"),
        ("X w", "w", DESIGN, derive.InputError, "has a jacobian"),
        (r"\sum_{i=1}^n x_i", "i", [], derive.InputError, "index of a sum"),
        (r"w^2 + \lambda R(w)", "w", [], derive.InputError, "R is not a known function"),
        ("f(x, x)", "x", ["f(u) = u^2"], derive.InputError, "takes 1 argument"),
        ("1/2x", "x", [], derive.InputError, "two ways"),
        ("L", "x", ["L = M + x", "M = L"], derive.InputError, "in terms of itself"),
        ("(" * 300 + "x" + ")" * 300, "x", [], derive.InputError, "nested"),
        ("x^{10^{10^{10}}}", "x", [], derive.CannotDerive, "too large"),
        (r"\int_0^x t dt", "x", [], derive.CannotDerive, "no rule"),
        (r"tr(A \otimes B)", "A", [], derive.CannotDerive, "no rule"),
        (r"\|A\|_2", "A", ["A in R^{n x d}"], derive.CannotDerive, "spectral"),
        (r"tr(e^A)", "A", ["A in R^{d x d}"], derive.CannotDerive, "of each entry"),
    ],
)
def test_bad_input(formula, wrt, given, error, message):
    with pytest.raises(error, match=message):
        derive.grad(formula, wrt, given=given)


def test_a_jacobian_does_not_take_a_matrix_for_a_number():
    with pytest.raises(derive.InputError, match="declare the shapes"):
        derive.jacobian(r"\tanh(A x)", "x")


def test_verify_rejects_a_wrong_step(monkeypatch):
    monkeypatch.setitem(differentials._SLOPES, tensors.Sigmoid, tensors.Sigmoid)
    report = derive.grad(r"\sigma(w^T x)", "w").verify()
    assert not report.ok
    assert "step" in str(report)


def test_verify_rejects_a_wrong_function(monkeypatch):
    monkeypatch.setattr(derivatives, "with_subgradients", lambda formula: 1.001 * formula)
    report = derive.grad(r"\sigma(w^T x)", "w").verify()
    assert not report.ok
    assert "finite differences" in str(report)


@pytest.mark.parametrize("seed", range(120))
def test_generated_formulas_agree_with_finite_differences(seed):
    verb = ("grad", "grad", "jacobian", "hessian")[seed % 4]
    text, name, point, function = formulas.question(seed, verb, 2 + (seed % 3 == 0))
    if verb == "hessian":
        wanted = formulas.differences(lambda near: formulas.differences(function, near, name, 1e-4), point, name, 1e-4)
    else:
        wanted = formulas.differences(function, point, name)
    got = called(getattr(derive, verb)(text, name, given=formulas.GIVEN), point | formulas.SIZES)
    assert np.shape(got) == wanted.shape
    assert_close(got, wanted, 1e-4, 1e-4 * (1 + np.abs(wanted).max()))


def test_the_manual():
    page = Path(__file__).parents[1] / "docs" / "calculus.md"
    outcome = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed
