"""Running one question: its inputs as text, the deadline, and the errors that may come out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from numbers import Real
from typing import Any

from sympy import Basic, Eq, S, Symbol

from derive.api.derivation import Derivation, steps_of
from derive.api.standard import as_text, assumptions_of
from derive.core.errors import CannotDerive, InputError
from derive.core.facts import Undecided
from derive.core.limits import OutOfTime, within
from derive.core.solution import Chain, Solution, Target
from derive.notation.printing import Latex, text
from derive.render.page import arrange
from derive.render.typeset import law_as_text
from derive.rules.rule import Stuck
from derive.topics import information, modes, moments, probability, quantiles
from derive.topics.questions import Question

_SOLVERS: dict[str, Callable[..., Solution]] = {
    "mean": lambda q: moments.mean(q.work, *q.statistic()),
    "variance": lambda q: moments.variance(q.work, *q.statistic()),
    "mgf": lambda q: moments.mgf(q.work, *q.statistic()),
    "moment": lambda q, central: moments.moment(
        order=q.order(central), work=q.work, central=central, about=q.statistic()
    ),
    "density": lambda q: probability.density(q.work, q.law(), q.is_mass_shown),
    "cdf": lambda q: probability.cdf(q.work, q.law()),
    "probability": lambda q: probability.probability(q.work, *q.event()),
    "quantile": lambda q: quantiles.quantile(level=q.level(), work=q.work, law=q.law()),
    "mode": lambda q: modes.mode(q.work, q.law()),
    "entropy": lambda q: information.entropy(base=q.base(), work=q.work, law=q.law()),
    "cross_entropy": lambda q: information.cross_entropy(base=q.base(), work=q.work, laws=q.two_laws()),
    "kl": lambda q: information.kl(base=q.base(), work=q.work, laws=q.two_laws()),
}


class _Inputs:
    """Turns each kind of argument into text, collecting what it declares along the way."""

    def __init__(self) -> None:
        self.given: list[str] = []
        self.symbols: dict[Symbol, Symbol] = {}

    def text(self, value: object) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Derivation):
            return self._of_derivation(value)
        if isinstance(value, Basic):
            return self._of_sympy(value)
        if isinstance(value, Real) and not isinstance(value, bool):
            return _number(value)
        raise InputError(f"expected text, a number or a SymPy expression, and not {type(value).__name__}")

    def declarations(self, given: Any) -> list[str]:
        """One for each line of `given`, and those that the arguments so far have brought with them."""
        items = [
            self.text(item) for item in (given if isinstance(given, list | tuple) else [] if given is None else [given])
        ]
        lines = [
            line for item in items for line in ([item] if "\\begin" in item else item.splitlines()) if line.strip()
        ]
        return list(dict.fromkeys(lines + self.given))

    def _of_derivation(self, derivation: Derivation) -> str:
        solution = derivation.solution
        self.given += map(Latex(), (*solution.declared, *(condition.relation for condition in solution.conditions)))
        if solution.target.kind == "density":
            return law_as_text(solution.laws[0], Latex())
        self.given += map(Latex(), solution.domain)
        return Latex()(solution.result)

    def _of_sympy(self, expression: Basic) -> str:
        written = as_text(expression)
        for symbol in sorted(expression.free_symbols, key=str):
            self.symbols[Symbol("lambda" if symbol.name == "lamda" else symbol.name)] = symbol
        bound = expression.lhs.free_symbols if isinstance(expression, Eq) and expression.lhs.is_Function else set()
        self.given += [
            fact for symbol in sorted(expression.free_symbols - bound, key=str) for fact in assumptions_of(symbol)
        ]
        return written


def declarations_in(given: Any) -> list[str]:
    return _Inputs().declarations(given)


def _number(value: Real) -> str:
    """The float 1/3 means a third."""
    if not isinstance(value, float):
        return str(value)
    if not math.isfinite(value):
        raise InputError(f"{value} is not a finite number")
    fraction = Fraction(value).limit_denominator(1000)
    return str(fraction if len(str(value)) > 15 and float(fraction) == value else value)


def ask(
    verb: str, subjects: Iterable[object], given: Any, deadline: float, flags: dict[str, bool], **options: object
) -> Derivation:
    if not isinstance(deadline, Real) or not deadline > 0:
        raise InputError("the deadline must be a positive number of seconds")
    inputs = _Inputs()
    texts = [inputs.text(subject) for subject in subjects]
    settings = {name: inputs.text(value) for name, value in options.items() if value is not None}
    lines = inputs.declarations(given)
    asked: list[Question] = []

    def solve() -> Solution:
        asked.append(Question.read(texts, lines, settings))
        return _SOLVERS[verb](asked[0], **flags)

    try:
        return Derivation(verb, within(deadline, solve), inputs.symbols)
    except CannotDerive as error:
        failure = error
    except OutOfTime:
        failure = CannotDerive(f"no answer within {deadline:g} s")
    except Undecided as fork:
        failure = CannotDerive(f"cannot tell whether {text(fork.question)}; declare the parameters' ranges")
    except (Stuck, RecursionError) as cause:
        failure = CannotDerive("no rule applies")
        failure.__cause__ = cause
    if asked and any(isinstance(block, Chain) for block in asked[0].work.blocks):
        work = asked[0].work
        so_far = Solution("", tuple(work.laws), tuple(work.blocks), S.NaN, S.NaN, Target("average"))
        failure.steps = steps_of(arrange(so_far))
    raise failure
