"""Running one question: its inputs as text, the deadline, and the errors that may come out."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from numbers import Real
from typing import Any, TypeVar

from sympy import Basic, Eq, MatrixBase, S, Symbol

from derive.api.derivation import Derivation, steps_of
from derive.api.restating import constant_condition
from derive.api.several import Joined
from derive.api.standard import as_text, assumptions_of
from derive.core.errors import CannotDerive, InputError, NeedsSeveral
from derive.core.exact import substitute
from derive.core.facts import Undecided
from derive.core.limits import OutOfTime, within
from derive.core.solution import Block, Chain, Prose, Solution, Target
from derive.notation.printing import Latex, text
from derive.render.declarations import law_as_text
from derive.render.page import arrange
from derive.rules.rule import Stuck
from derive.topics import information, modes, moments, probability, products, quantiles
from derive.topics.questions import Question
from derive.topics.work import Work

T = TypeVar("T")
# A declaration that only a question about several variables has: a word, a sample, a moment or an event's probability.
_ABSTRACT = re.compile(
    r"\b(iid|i\.i\.d|random|independent|uncorrelated|disjoint|events?)\b|\\perp|⊥|^\s*\([^=]*\)\s*(~|\\sim)|^[^=~]*(\.\.\.|…|dots|_\{?i)[^=~]*(~|\\sim)"
    r"|^\W*(mathbb\W*|operatorname\W*|mathrm\W*|text\W*)?(E|Var|Cov|Corr|SD)\W?\s*[\[(]|^\s*Pr?\s*\(([^=]*\)|.*(\||\\mid))"
)


def _density(question: Question) -> Solution:
    if factors := question.multiplied_laws():
        return products.product_of(question.work, factors)
    return probability.density(question.work, question.law(), question.is_mass_shown)


_SOLVERS: dict[str, Callable[..., Solution]] = {
    "mean": lambda q: moments.mean(q.work, *q.statistic()),
    "variance": lambda q: moments.variance(q.work, *q.statistic()),
    "mgf": lambda q: moments.mgf(q.work, *q.statistic()),
    "moment": lambda q, central: moments.moment(
        order=q.order(central), work=q.work, central=central, about=q.statistic()
    ),
    "density": _density,
    "cdf": lambda q: probability.cdf(q.work, q.law()),
    "probability": lambda q: probability.probability(q.work, *q.event()),
    "quantile": lambda q: quantiles.quantile(level=q.level(), work=q.work, law=q.law()),
    "mode": lambda q: modes.mode(q.work, q.law()),
    "entropy": lambda q: information.entropy(base=q.base(), work=q.work, law=q.law()),
    "cross_entropy": lambda q: information.cross_entropy(base=q.base(), work=q.work, laws=q.two_laws()),
    "kl": lambda q: information.kl(base=q.base(), work=q.work, laws=q.two_laws()),
}


class Inputs:
    """Turns each kind of argument into text, collecting what it declares along the way."""

    def __init__(self) -> None:
        self.given: list[str] = []
        self.symbols: dict[Symbol, Symbol] = {}
        # Posteriors and predictive laws, which hold more than text can say.
        self.earlier: list[Solution] = []

    def text(self, value: object) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Derivation):
            return self._of_derivation(value)
        if isinstance(value, Basic | MatrixBase):
            return self._of_sympy(value.as_immutable() if isinstance(value, MatrixBase) else value)
        if isinstance(value, Real) and not isinstance(value, bool):
            return _number(value)
        raise InputError(f"expected text, a number or a SymPy expression, and not {type(value).__name__}")

    def declarations(self, given: Any) -> list[str]:
        """One for each line of `given`, and those that the arguments so far have brought with them."""
        items = []
        for item in listed(given):
            written = self.text(item)
            items += [] if isinstance(item, Derivation) and item.solution.outcome else [written]
        lines = [
            line for item in items for line in ([item] if "\\begin" in item else item.splitlines()) if line.strip()
        ]
        return list(dict.fromkeys(lines + self.given))

    def estimator(self, derivation: Derivation, of: str | None) -> tuple[str, str]:
        """An estimate's formula and the parameter that it estimates. Its model is declared."""
        solution = derivation.solution
        if solution.sample is None or solution.target.kind != "optimum" or solution.search:
            raise CannotDerive("an estimator must be a formula, or an estimate that has a closed form")
        names = [unknown.name for unknown in solution.target.unknowns]
        if of not in names and (of is not None or names[1:]):
            raise InputError(f"say which parameter is estimated: {' or '.join(names)}")
        unknown = names.index(of or names[0])
        formula = solution.result.args[unknown]
        for name, meaning in reversed(solution.definitions.items()):
            formula = formula if name.name.endswith("_bar") else substitute(formula, {name: meaning})
        self.given += [law_as_text(solution.sample, Latex()), *map(Latex(), solution.declared)]
        return Latex()(formula), Latex()(solution.target.unknowns[unknown])

    def _of_derivation(self, derivation: Derivation) -> str:
        solution = derivation.solution
        if solution.outcome is not None:
            self.earlier += [solution] * all(each is not solution for each in self.earlier)
            return Latex()(solution.outcome.random)
        if solution.sample is not None:
            raise CannotDerive(f"the result of {derivation.verb} cannot be passed to another verb; a posterior can")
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


def listed(value: Any) -> Sequence[Any]:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def declarations_in(given: Any) -> list[str]:
    return Inputs().declarations(given)


def _number(value: Real) -> str:
    """The float 1/3 means a third."""
    if not isinstance(value, float):
        return str(value)
    if not math.isfinite(value):
        raise InputError(f"{value} is not a finite number")
    fraction = Fraction(value).limit_denominator(1000)
    return str(fraction if len(str(value)) > 15 and float(fraction) == value else value)


def ask(
    verb: str,
    subjects: Iterable[object],
    given: Any,
    deadline: float,
    flags: dict[str, bool],
    data: Any = None,
    column: Any = None,
    **options: object,
) -> Derivation:
    inputs = Inputs()
    subjects = list(subjects)
    if verb == "bias" and isinstance(subjects[0], Derivation):
        subjects[0], options["of"] = inputs.estimator(
            subjects[0], None if options["of"] is None else str(options["of"])
        )
    elif verb == "bias" and options["of"] is None:
        raise InputError("say what is estimated, as in of='theta'")
    texts = [inputs.text(subject) for subject in subjects]
    settings = {name: inputs.text(value) for name, value in options.items() if value is not None}
    lines = inputs.declarations(given)
    works: list[Work] = []
    opening: list[Block] = []
    if data is not None:
        from derive.api.tabulating import tabulated

        texts, table, remark = tabulated(data, column, texts, lines)
        lines, opening = [table, *lines], [remark]
    elif column is not None:
        raise InputError("a column is named, but there are no data")
    if constant := constant_condition(texts[-1], lines):
        texts[-1] = texts[-1][: constant.start()]
        opening.append(Prose("Here {} is not random, so conditioning on it changes nothing.", Symbol(constant[1])))

    def solve() -> Solution:
        question = Question.read(texts, lines, settings, inputs.earlier, verb in ("cdf", "density"))
        works.append(question.work)
        question.work.blocks += opening
        return question.completed(_SOLVERS[verb](question, **flags))

    def solve_for_several() -> Solution:
        from derive.topics.several.verbs import SOLVERS, Several

        question = Several.read(texts, lines, settings)
        works[:] = [question.setting.work]
        works[0].blocks += opening
        return SOLVERS[verb](question, **flags)

    may_be_several = not inputs.earlier and verb not in ("kl", "cross_entropy")
    if verb in _SOLVERS and not (may_be_several and any(map(_ABSTRACT.search, lines))):
        try:
            return Derivation(verb, derived(solve, works, deadline), inputs.symbols)
        except NeedsSeveral:
            if not may_be_several:
                raise
    if inputs.earlier:
        raise CannotDerive(f"{verb} does not take a posterior")
    return Joined(verb, derived(solve_for_several, works, deadline), inputs.symbols)


def derived(job: Callable[[], T], works: list[Work], deadline: float) -> T:
    """Run the job in time. If it fails, the error holds the steps of the work that it has put in `works`."""
    if not isinstance(deadline, Real) or not deadline > 0:
        raise InputError("the deadline must be a positive number of seconds")
    try:
        return within(deadline, job)
    except CannotDerive as error:
        failure = error
    except OutOfTime:
        failure = CannotDerive(f"no answer within {deadline:g} s")
    except Undecided as fork:
        failure = CannotDerive(f"cannot tell whether {text(fork.question)}; declare the parameters' ranges")
    except InputError:
        raise
    except (Stuck, RecursionError) as cause:
        failure = CannotDerive("no rule applies")
        failure.__cause__ = cause
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as cause:
        failure = CannotDerive(f"a rule met a form that it does not expect ({type(cause).__name__}: {str(cause)[:80]})")
        failure.__cause__ = cause
    if works and any(isinstance(block, Chain) for block in works[0].blocks):
        work = works[0]
        so_far = Solution("", tuple(work.laws), tuple(work.blocks), S.NaN, S.NaN, Target("average"))
        failure.steps = steps_of(arrange(so_far))
    raise failure
