"""The public interface: kinds of input, the deadline, and the command."""

import json
import pickle
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy

import derive
from derive.api.verbs import VERBS
from derive.api.verification import Verification
from derive.cli import main
from derive.core.limits import OutOfTime, within
from derive.numeric.result_check import ResultCheck


def test_results_use_plain_symbols_with_the_typed_names():
    assert derive.variance("Poisson(λ)").result.subs("lambda", 3) == 3
    assert derive.mean("Normal(mu_1, 1)").result == sympy.Symbol("mu_1")


def test_sympy_expressions_are_accepted_with_their_assumptions():
    x, X = sympy.symbols("x X")
    rate = sympy.Symbol("lamda", positive=True)
    density = sympy.Eq(sympy.Function("f")(x), sympy.Piecewise((rate * sympy.exp(-rate * x), x > 0), (0, True)))
    assert derive.mean(density).result == 1 / rate
    assert derive.mean(density).conditions == ()
    assert derive.mean(abs(X) + 0.5, given="X ~ Laplace(0, 2)").result == sympy.Rational(5, 2)
    assert derive.probability(sympy.And(X > 1, X < 3), given="X ~ Uniform(0, 4)").result == sympy.Rational(1, 2)


@pytest.mark.parametrize(
    "law", ["Gamma(2, scale=b)", "f(y) = c y, 0 < y < b", "{0: 1/4, 2: 3/4}", "p(k) = 2^(-k), k = 1, 2, ..."]
)
def test_a_density_is_a_subject_for_another_verb(law):
    assert derive.mean(derive.density(law)).result == derive.mean(law).result


@pytest.mark.parametrize(
    "call",
    [
        lambda: derive.mean(None),
        lambda: derive.mean(["Poisson(1)"]),
        lambda: derive.mean("Poisson(1)", deadline=0),
        lambda: derive.mean("x + " * 5000),
        lambda: derive.mean(sympy.Symbol("a); import os")),
        lambda: derive.moment("Poisson(1)", order=10**6),
        lambda: derive.moment("Poisson(1)", order=0.5, central=True),
        lambda: derive.quantile("Poisson(1)", level=1.5),
        lambda: derive.entropy("Poisson(1)", base=1),
        lambda: derive.probability("Poisson(1)"),
        lambda: derive.probability("X > 1 | X < 0", given="X ~ Poisson(1)"),
        lambda: derive.cross_entropy("Poisson(1)", "Normal(0, 1)"),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(derive.InputError):
        call()


def test_a_step_holds_an_expression_that_sympy_can_print():
    assert "Integral" in str(derive.mean("Exponential(2)").steps[0].expression)


def test_errors_survive_pickling():
    with pytest.raises(derive.InputError) as refusal:
        derive.mean("Poison(1)")
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


def spin():
    while True:
        pass


def test_the_deadline_stops_work_in_any_thread():
    with pytest.raises(OutOfTime):
        within(0.02, spin)
    with ThreadPoolExecutor() as pool, pytest.raises(OutOfTime):
        pool.submit(within, 0.02, spin).result()


def test_a_question_past_its_deadline_cannot_be_derived():
    with pytest.raises(derive.CannotDerive, match=r"within 0\.01 s"):
        derive.moment("BetaBinomial(n, a, b)", order=40, central=True, deadline=0.01)


EXAMPLES = [f"{verb.__name__.replace('_', '-')} {example}" for verb, examples in VERBS.items() for example in examples]


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_in_the_help_runs_and_verifies(example, capsys):
    assert main(shlex.split(example)) == 0
    assert "Verified numerically" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize(
    ("command", "code", "stream", "expected"),
    [
        ("mean -X^2 --given X~N(0,1) --no-verify", 0, "out", "Answer: E[−X²] = −1\n"),
        ("mean Exponential(-2)", 2, "err", "  Exponential(-2)\n              ^^\n"),
        ("mgf Weibull(k,1)", 3, "err", "cannot derive"),
        ("mean Poisson(a) --format latex", 0, "out", "\n% Verified"),
        ("mean Poisson(a) --format python", 0, "out", "\n# Verified"),
    ],
)
def test_command(command, code, stream, expected, capsys):
    assert main(command.split()) == code
    assert expected in getattr(capsys.readouterr(), stream)


def test_the_command_prints_valid_json(capsys):
    main(["mean", "Poisson(a)", "--format", "json"])
    assert json.loads(capsys.readouterr().out)["verification"]["ok"]


def test_a_failed_verification_exits_with_one(monkeypatch):
    failure = Verification(results=(ResultCheck("definition", False, {}, 1.0, 2.0),))
    monkeypatch.setattr(derive.Derivation, "verify", lambda *_, **__: failure)
    assert main(["mean", "Poisson(a)"]) == 1


def test_help_does_not_import_sympy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "derive", "--help"], capture_output=True, text=True, check=True
    )
    assert "examples:" in run.stdout
    assert "sympy" not in run.stderr


def test_an_at_sign_is_a_matrix_product():
    given = ["X in R^{n x d}", "w in R^d", "y in R^n"]
    assert (
        derive.grad(r"\|X @ w - y\|^2", "w", given=given).result
        == derive.grad(r"\|X w - y\|^2", "w", given=given).result
    )


def test_a_mutable_matrix_is_a_formula():
    x, y = sympy.symbols("x y")
    assert derive.jacobian(sympy.Matrix([x * y, x + y]), [x, y]).result == sympy.Matrix([[y, x], [1, 1]])


def test_the_tangent_of_a_uniform_angle_is_cauchy():
    assert derive.density(r"\tan X", given="X ~ U(-pi/2, pi/2)").numpy()(1.0) == pytest.approx(0.5 / float(sympy.pi))


def test_a_rational_density_needs_no_cases():
    mean = derive.mean(r"f(x) = c (\theta + x)/(x + 1), 0 < x < 1", given="theta > 0")
    assert not mean.result.has(sympy.Piecewise)


def test_a_joint_density_needs_two_letters():
    with pytest.raises(derive.InputError, match="two different letters"):
        derive.mean("X", given="(X, Y) ~ f(x, e) = 2, 0 < x < y < 1")
