"""Generated and mutated questions, the limits, and calls from threads and processes."""

import contextlib
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import mutants
import pytest
import random_densities
import random_losses
import sympy
from support import PATIENCE, assert_close, assert_verifies, at

import derive
from derive.api.phrasing import ask
from derive.core import limits

TABLE = "--given '(X, Y) ~ {(0, 0): 1/8, (0, 1): 3/8, (1, 0): 1/3, (1, 1): 1/6}'"
WEATHER = "--given '(W, T) ~ {(rain, late): 0.2, (rain, early): 0.1, (sun, late): 0.1, (sun, early): 0.6}'"
NORMAL = "X ~ N(0, 1)"


# The later seeds once gave a wrong number, or no answer in time.
@pytest.mark.parametrize("seed", [*range(24), 270, 456, 505, 708, 791, 877, 944])
def test_a_generated_density_agrees_with_quadrature(seed):
    verdict, detail = random_densities.case(seed).outcome()
    assert verdict in ("derived", "numeric") or (verdict, seed) == ("refused", 22), detail


@pytest.mark.parametrize("seed", range(2, 24, 2))
def test_a_generated_loss_agrees_with_finite_differences(seed):
    assert random_losses.case(seed).outcome() == ("derived", "")


def test_the_judges_reject_a_wrong_answer():
    assert not any(random_densities.case(seed).agrees(-7.5) for seed in range(8))
    case = random_losses.case(2)
    assert not case.agrees(case.point[case.options["wrt"]])


def test_a_mutated_question_is_answered_or_refused():
    outcomes = {mutants.outcome(mutants.mutant(seed), deadline=2) for seed in range(50)}
    assert outcomes == {"answered", "refused"}


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("mean X --given 'N ~ Binomial(n, p)' --given 'X | N ~ Binomial(N, q)'", "n*p*q"),
        (r"probability 'A \cup B' --given 'P(A) = 0.5, P(B) = 0.4, P(A \cap B) = 0.2'", "7/10"),
        (r"probability 'A \cup B' --given 'P(A) = 0.5, P(B) = 0.4, A, B independent'", "7/10"),
        (r"mean 'f(x) = c \log(1 + x), 0 < x < 1'", "1/(8*log(2) - 4)"),
        ("mean 'f(x) = c/(x + 2), 1 < x < 2'", "1/log(4/3) - 2"),
        ("quantile 'f(x) = c e^{-x^4}, x in R'", "0"),
        ("grad x^3 --given 'x = 2'", "12"),
        (f"entropy 'Y' --base a {TABLE} --given 'X, Y random'", "-(11*log(11/24) + 13*log(13/24))/(24*log(a))"),
    ],
)
def test_questions_that_the_generators_found(question, wanted):
    derivation = ask(question)
    assert_verifies(derivation)
    gap = derivation.result - sympy.sympify(wanted)
    assert_close(float(gap.subs(dict.fromkeys(gap.free_symbols, 3))), 0)


@pytest.mark.parametrize("power", [4, 6, 10])
def test_a_huge_integral_is_no_evidence_against_a_step(power):
    assert not derive.variance(f"LogNormal(mu, sigma^{power})").verify().failed


@pytest.mark.parametrize("count", ["n", "m"])
def test_a_sum_with_no_limits_has_as_many_terms_as_it_is_divided_by(count):
    derivation = derive.grad(rf"\frac{{1}}{{2{count}}} \sum_i (w x_i - y_i)^2", wrt="w")
    assert_close(at(derivation, w=1.0, x=[1.0, 2.0], y=[0.0, 0.0]), 2.5)


def test_a_range_that_the_model_does_not_use_is_left_out_of_the_estimator():
    assert_close(at(derive.mle("Exponential(a)", given="b > 0"), x=[1.0, 3.0]), [0.5])


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (f"mean 'X | X + Y' {TABLE}", "needs a value"),
        (f"mean 'X | 2Y' {TABLE}", "needs a value"),
        (f"mean 'X | a' {TABLE}", "about a random variable"),
        (f"entropy 'a, Y' {TABLE}", "not a random variable"),
        (f"prove 'I(X; Z) = 0' {TABLE}", "not a random variable"),
        (f"probability 'W = k' {WEATHER}", "takes the values rain, sun"),
        ("probability 'A | B' --given 'P(X) = 0.5'", "not an event"),
        ("probability B --given 'P(B) = 0.5, P(B | X) = 0.25'", "needs a value"),
        (r"prove 'P(a \cup B) = P(A)'", "not one of its outcomes"),
        ("prove 'E[X2] >= E[X]^2'", "not declared"),
        ("mean X --given '(X, X) ~ {(0, 0): 1/2, (1, 1): 1/2}'", "listed twice"),
        ("mean X --given '(X, Y) ~ {(0, 1), (2, X)}'", "cannot hold a random variable"),
        ("mean X --given 'X | Z = 0 ~ N(0, 1)' --given 'X | k = 1 ~ N(3, 2)' --given 'Z ~ Ber(0.3)'", "same variable"),
        ("mean 'X + Y' --given 'X ~ Ber(p)' --given 'Y ~ Ber(x)'", "x is a value of X"),
        ("variance 'X + oo' --given 'X ~ Poisson(2)'", "not a number"),
        ("density 'Var(X) = E[X^2]'", "cannot hold a mean"),
        ("mle X --given 'Z ~ Bernoulli(p)' --given 'X | Z ~ Normal(3Z, 1)'", "hidden random variable"),
        ("mle 'Categorical(i)'", "index of the sample"),
        ("posterior H --given 'X | H ~ Binomial(10, H)' --given 'H ~ Beta(X, 1)'", "depend on the observations"),
        ("mean X_1 --given 'X_0.5, ..., X_n ~ MVN(mu, Sigma)'", "these dots"),
        ("grad 'x^T x' --given 'x in R^e'", "positive integer"),
        ("grad 'x^T x' --given 'x in R^oo'", "positive integer"),
        ("grad 5", "no variable"),
        ("minimize 'min(1/(x + 3), x)'", "no minimum"),
    ],
)
def test_a_question_with_no_sure_meaning_is_refused(question, words):
    with pytest.raises((derive.InputError, derive.CannotDerive), match=words):
        ask(question)


def table(size):
    return "{" + ", ".join(f"{value}: 1/{size}" for value in range(size)) + "}"


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda size: derive.mean("X".ljust(size - 3) + "+ 1", given=NORMAL), limits.FORMULA_LENGTH),
        (lambda size: derive.mean("(" * size + "X" + ")" * size, given=NORMAL), limits.NESTING),
        (lambda size: derive.mean(table(size)), limits.TABLE_SIZE),
        (lambda size: derive.mean("7" * size + " X", given=NORMAL), limits.EXACT_DIGITS),
        (lambda size: derive.moment("Exponential(1)", order=size), limits.MOMENT_ORDER),
    ],
)
def test_a_limit_is_met_and_then_refused(call, limit):
    assert call(limit).result.is_number
    with pytest.raises(derive.InputError, match=f"{limit:,}"):
        call(limit + 1)


def test_the_manual_states_the_limits():
    page = (Path(__file__).parents[1] / "docs" / "verbs.md").read_text(encoding="utf-8").partition("| Limit |")[2]
    sizes = {name: value for name, value in vars(limits).items() if name.isupper() and name[0] != "_" and name != "T"}
    written = {name: f"{size / 1e6:g} MB" if "BYTES" in name else f"{size:,.0f}" for name, size in sizes.items()}
    assert {name for name, size in written.items() if f"| {size}" not in page} == set()


def test_gigantic_numbers_are_never_computed():
    with pytest.raises(derive.InputError, match="digits"):
        derive.mean("9^{9^{9}} X", given=NORMAL)
    assert derive.mean("(10^9)! X", given=NORMAL).result == 0
    assert derive.variance("Binomial(10^9, 1/2)").result == 250_000_000
    assert derive.prove(r"\binom{10^9}{5 \cdot 10^8} = 1").result is False


def test_a_long_product_is_not_multiplied_out():
    derivation = derive.grad(" ".join(f"(x - {root})" for root in range(1, 21)))
    assert_close(at(derivation, x=20.0), float(sympy.factorial(19)))


def test_the_deadline_outlasts_a_library_that_swallows_it():
    def stubborn():
        with contextlib.suppress(limits.OutOfTime):
            while True:
                time.sleep(0.005)
        while True:
            time.sleep(0.005)

    with pytest.raises(limits.OutOfTime):
        limits.within(0.01, stubborn)


def latex_of(question):
    return ask(f"{question} --deadline {PATIENCE}").latex()


def test_threads_processes_hash_seeds_and_order_change_nothing(monkeypatch):
    questions = list(map(shlex.join, mutants.questions()[-200::25]))
    questions.append(r"prove '\binom{n}{k} + \binom{n}{k+1} = \binom{n+1}{k+1}'")
    wanted = list(map(latex_of, questions))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(latex_of, questions)) == wanted
    monkeypatch.setenv("PYTHONHASHSEED", "2")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        answers = process.map(latex_of, reversed(questions))
        assert list(answers) == wanted[::-1]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it reads the process table of Linux")
def test_ctrl_c_while_marking_leaves_no_process(tmp_path):
    homework = (Path(__file__).parent / "homework" / "plain.txt").read_text(encoding="utf-8")
    for number in range(200):
        (tmp_path / f"{number}.txt").write_text(homework, encoding="utf-8")
    # A test runner in the background may have been started with Ctrl-C ignored.
    start = "import signal, sys; signal.signal(2, signal.default_int_handler); from derive.cli import main"
    command = [sys.executable, "-c", f"{start}; sys.exit(main())", "check", str(tmp_path), "--jobs", "2"]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL) as run:
        children = Path(f"/proc/{run.pid}/task/{run.pid}/children")
        while run.poll() is None and len(children.read_text().split()) < 2:
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(PATIENCE) == 130
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)
