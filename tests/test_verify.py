"""The verifier is fed wrong steps and wrong results, and must reject each."""

from dataclasses import replace

import pytest
from sympy import Rational, oo

from derive import Derivation
from derive.api.phrasing import ask
from derive.core.logic import Compare, equation
from derive.core.nodes import Factors, Terms
from derive.core.solution import Chain

QUESTIONS = [
    "variance 'Gamma(alpha, beta)'",
    "mean 'Normal(mu, sigma^2)'",
    "mean 'Exponential(lambda)'",
    "entropy 'Poisson(lambda)'",
    "kl 'Bernoulli(p)' 'Bernoulli(q)'",
    "mgf 'f(x) = 2x, 0 < x < 1'",
    "cdf 'Laplace(mu, b)'",
    "density 'Beta(a, b)'",
    "quantile 'Exponential(lambda)'",
    "quantile 'Poisson(3)'",
    "mode 'Beta(a, b)'",
    "probability 'X > 5 | X > 2' --given 'X ~ Geometric(p)'",
    "probability 'X > 9' --given 'X ~ Normal(0, 1)'",
]


def spoilt(expression):
    """Off by one part in ten thousand."""
    if isinstance(expression, Compare):
        return equation(expression.operands[0], Terms(expression.operands[1], Rational(1, 10_000)))
    return Rational(1, 10_000) if expression == 0 else Factors(Rational(10_001, 10_000), expression)


def altered(derivation, **changes):
    return Derivation(derivation.verb, replace(derivation.solution, **changes))


@pytest.mark.parametrize("question", QUESTIONS[:9])
def test_a_wrong_step_is_caught_wherever_it_is(question):
    derivation = ask(question)
    blocks = derivation.solution.blocks
    position, chain = max(
        ((i, b) for i, b in enumerate(blocks) if isinstance(b, Chain)), key=lambda pair: len(pair[1].rows)
    )
    for index in range(1, len(chain.rows), 2):
        rows = list(chain.rows)
        rows[index] = replace(rows[index], expression=spoilt(rows[index].expression))
        wrong = altered(
            derivation, blocks=(*blocks[:position], replace(chain, rows=tuple(rows)), *blocks[position + 1 :])
        )
        report = wrong.verify()
        assert not report.ok
        assert "FAILED: step" in str(report)
        assert rows[index].expression in [check.row.expression for check in report.steps if check.verdict == "fails"]


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_wrong_result_is_caught(question):
    derivation = ask(question)
    assert derivation.verify().ok
    report = altered(derivation, result=derivation.solution.result * Rational(4, 3), steadier_result=None).verify()
    assert report.failed
    assert not all(check.ok for check in report.results)


@pytest.mark.parametrize("question", QUESTIONS[:4])
def test_sampling_alone_catches_a_wrong_result(question):
    derivation = ask(question)
    assert derivation.verify().sampling.ok
    wrong = altered(derivation, result=derivation.solution.result * Rational(11, 10), steadier_result=None)
    assert not wrong.verify().sampling.ok


@pytest.mark.parametrize(
    ("law", "claim"), [("Pareto(1/2, 1)", Rational(-1)), ("Cauchy(0, 1)", Rational(0)), ("Pareto(2, 1)", oo)]
)
def test_finite_and_infinite_are_not_confused(law, claim):
    assert altered(ask(f"mean '{law}'"), result=claim).verify().failed


def test_there_is_no_error_bar_without_a_variance():
    report = ask("mean 'Pareto(3/2, 1)'").verify()
    assert report.ok
    assert report.sampling is None
    assert "no finite variance" in str(report)


def test_the_report_shows_the_estimate_and_is_seeded():
    derivation = ask(QUESTIONS[0])
    assert "±" in str(derivation.verify())
    assert str(derivation.verify()) == str(derivation.verify()) != str(derivation.verify(seed=1))


def test_running_out_of_time_is_not_a_pass():
    report = ask("variance 'Gumbel(mu, beta)'").verify(deadline=0.002)
    assert not report.ok
    assert not report.failed
