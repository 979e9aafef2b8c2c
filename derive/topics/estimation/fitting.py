"""Putting the user's data into a finished derivation."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sympy import Basic, Expr, Float, Matrix, Rational, S, Symbol, exp, log, sqrt

from derive.core.data import DataProduct, Observations, Root, accented, column_of, statistics_in
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import Unexpanded, release, show_substituted, substitute
from derive.core.facts import Facts, Undecided
from derive.core.forms import Grid, GridRow, Labelled, Raised
from derive.core.logic import Compare
from derive.core.nodes import (
    Applied,
    Binder,
    Cases,
    Decimal,
    Extremum,
    Factors,
    Probability,
    Word,
    contains,
    depends,
    subexpressions,
)
from derive.core.solution import Block, Chain, Prose, Row, Solution
from derive.notation.printing import text
from derive.rules.growth import Approach
from derive.rules.powers import resolved
from derive.rules.rule import Stuck
from derive.topics.estimation.information import inverse_diagonal
from derive.topics.estimation.setting import Setting, parts_of

# The values of formulas on the data, from compiled code; nan for one that needs a symbol with no value.
Measure = Callable[[Sequence[Expr]], Sequence[float]]
_DIGITS = 6
# A statistic that has no more digits than this, to within rounding, is taken to be exactly that decimal.
_EXACT_DIGITS = 10
# Statistics are taken as exact from here on, so that the algebra between them cancels nothing away.
_WORKING_DIGITS = 50
_LISTED_ROWS = 10


def number_of(value: float) -> Expr:
    if not math.isfinite(value):
        return S(value)
    short = f"{value:.{_EXACT_DIGITS}g}"
    is_exact = abs(float(short) - value) <= 2e-15 * abs(value) and (value == 0 or 1e-9 < abs(value) < 1e15)
    return Rational(short) if is_exact else Float(value, _WORKING_DIGITS)


@dataclass
class Fit:
    setting: Setting
    solution: Solution
    data: Observations
    numbers: dict[Expr, Expr] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)
    digits: int = _DIGITS

    def measure(self, formulas: Sequence[Expr], measure: Measure) -> None:
        """Find every statistic and every defined name that the data settle."""
        sample, solution = self.setting.sample, self.solution
        self.numbers = {sample.size: S(self.data.count)} if sample.size.is_Symbol else {}
        settled = {*sample.columns, sample.size, *solution.values}
        for name, formula in solution.definitions.items():
            own = formula.free_symbols - (set(solution.target.unknowns) if isinstance(formula, Root) else set())
            settled |= {name} if own <= settled else set()
        if solution.search and not settled >= set(solution.search.estimates):
            free = sorted(map(text, solution.parameters - settled - set(solution.target.unknowns)))
            raise InputError(f"this is solved numerically, so give a value to {' and '.join(free)}")
        every = [*solution.definitions.values(), *formulas]
        leaves: list[Expr] = [sample.datum] * sample.is_single
        leaves += (s for f in every if not isinstance(f, Root) for s in statistics_in(f) if s.free_symbols <= settled)
        numeric = [
            n for n, f in solution.definitions.items() if n in settled and contains(f, Root, Binder, Cases, DataProduct)
        ]
        masses = [name for name in numeric if name in solution.masses]
        leaves = list(dict.fromkeys([*leaves, *(name for name in numeric if name not in masses)]))
        found = measure([*leaves, *map(log, masses)])
        self.numbers |= {
            name: exp(Float(value, _WORKING_DIGITS)) for name, value in zip(masses, found[len(leaves) :], strict=True)
        }
        self.numbers |= dict(zip(leaves, map(number_of, found), strict=False))
        self.numbers |= {
            n: Float(float(self.numbers[n]), _WORKING_DIGITS)
            for n in numeric
            if self.numbers[n].is_Rational and not contains(solution.definitions[n], Cases)
        }
        for name, formula in solution.definitions.items():
            if name not in self.numbers:
                self.numbers[name] = self.value_of(formula)
            if solution.search and name in settled and not self.numbers[name].is_finite:  # a sum has overflowed
                self.numbers[name] = number_of(measure([name])[0])

    def value_of(self, formula: Expr) -> Expr:
        known = self.numbers | dict(self.solution.values)
        # A statistic with no value of its own keeps its size, so that it still stands for a sum over the data.
        value = resolved(substitute(release(formula), known), Facts())
        while held := [node for node in subexpressions(value) if isinstance(node, Unexpanded)]:
            inner = {
                node: node.args[0] if node.args[0].is_Atom else node.args[0].evalf(_WORKING_DIGITS) for node in held
            }
            value = substitute(value, inner)
        if value.is_number and value.has(Float) and value.is_finite:
            return value.evalf(_WORKING_DIGITS)
        return value

    def shown(self, value: Expr) -> Expr:
        """With each inexact number as its first digits."""
        if isinstance(value, Grid):
            return Grid(*(GridRow(*map(self.shown, row.args)) for row in value.args))
        if value.is_number and value.is_finite and not (value.is_Rational and len(str(value)) < 20):
            return self._rounded(value)
        if value.is_Rational and value.q > 1 and 10**12 % value.q == 0:
            return Labelled(Decimal.of(_digits(value, 15)), value)
        return value.xreplace({number: self._rounded(number) for number in value.atoms(Float)})

    def _rounded(self, value: Expr) -> Expr:
        return Labelled(Decimal.of(_digits(value, self.digits)), Rational(str(value.evalf(30))))

    def stated(self, subject: Expr, value: Expr) -> Basic:
        """subject = 29/12 ≈ 2.41667"""
        if (
            value.is_number
            and value.is_finite
            and not value.has(Float)
            and not isinstance(self.shown(value), Labelled)
            and not value.is_Integer
        ):
            return Compare(subject, "=", value, "approx", self._rounded(value))
        return Compare(subject, "=" if is_exact(value) else "approx", self.shown(value))

    def write(self, subject: Expr, formula: Expr | None, value: Expr, reason: Prose | None = None) -> None:
        """The formula, the formula with the numbers in it, and its value."""
        rows = [] if formula is None else [Row(formula, reason or Prose("from above"))]
        if formula is not None and formula not in self.numbers and not contains(formula, Binder, Grid, Cases):
            known = self.numbers | dict(self.solution.values)
            used = {part: v for part, v in known.items() if formula.has(part) and v.is_number}
            used = used if all(number.is_finite for number in used.values()) else {}
            filled = show_substituted(formula, {part: self.shown(number) for part, number in used.items()})
            exact = all(map(is_exact, used.values()))
            rows += [Row(filled, Prose("put in the numbers"), sign="=" if exact else "approx")] * bool(used)
        statement = self.stated(subject, value)
        for sign, side in zip(statement.operators, statement.operands[1:], strict=True):
            rows.append(Row(side, Prose("arithmetic") if rows else reason or Prose("from the data"), sign=sign))
        self.blocks.append(Chain(subject, tuple(rows), is_on_data=True))

    def describe(self, formulas: Sequence[Expr]) -> None:
        """How many observations there are, which rows were left out, and the statistics that the formulas need."""
        sample, missing = self.setting.sample, self.data.missing
        if missing:
            listed = ", ".join(map(str, missing[:_LISTED_ROWS])) + ", and more" * (len(missing) > _LISTED_ROWS)
            one = len(missing) == 1
            self.blocks.append(Prose(
                f"{len(missing):,} {'observation has' if one else 'observations have'} a missing value and "
                f"{'is' if one else 'are'} left out: row{'' if one else 's'} {listed}."
            ))  # fmt: skip
        parts = dict.fromkeys(s for formula in formulas for s in statistics_in(formula) if s in self.numbers)
        names = [
            name
            for name in self.solution.definitions
            if not name.name.count("_hat") and name.name.endswith("_bar") and any(depends(f, name) for f in formulas)
        ]
        first = [sample.datum] if sample.is_single else [sample.size] * bool(sample.size.is_Symbol)
        plain = [part for part in parts if not part.free_symbols & self.solution.definitions.keys() - set(names)]
        self.blocks.append(
            Prose("The data give ")
            + Prose.listing([self.stated(part, self.numbers[part]) for part in (*first, *names, *plain)])
            + "."
        )


def is_exact(value: Expr) -> bool:
    return not value.has(Float) and (
        not value.is_number or not value.is_finite or (value.is_Rational and len(str(value)) < 20)
    )


def _digits(value: Expr, digits: int) -> str:
    from mpmath import nstr

    written = nstr(value.evalf(digits + 10)._to_mpmath(200), digits, min_fixed=-5, max_fixed=max(digits, 10) + 1)
    return str(written).replace(".0e", "e").removesuffix(".0").replace("e+", "e")


def plain(value: Expr) -> Expr:
    """With ordinary floats."""
    return value.xreplace({number: Float(number, 15) for number in value.atoms(Float)})


def fitted(setting: Setting, solution: Solution, data: Observations, measure: Measure) -> Solution:
    fit = Fit(setting, solution, data)
    solution = (_estimates if solution.target.kind == "optimum" else _formula)(fit, measure)
    numbers = {part: plain(value) for part, value in fit.numbers.items()}
    return replace(solution, blocks=(*solution.blocks, *fit.blocks), data=data, numbers=numbers)


def _formula(fit: Fit, measure: Measure) -> Solution:
    """A likelihood, a score, a posterior or the like."""
    solution = fit.solution
    fit.measure([solution.result, *(c.relation for c in solution.conditions)], measure)
    named = {
        n: f
        for n, f in solution.definitions.items()
        if not n.name.endswith(("_bar", "^2")) and fit.numbers[n].is_number
    }
    fit.describe([*named.values(), solution.result])
    if solution.target.priors:
        _refuse_broken(
            fit, [c.relation for c in solution.conditions], "with these data the posterior is improper: it needs {}"
        )
    for name, formula in named.items():
        if fit.numbers[name] in (S.Infinity, S.NaN) and contains(formula, Binder):
            raise InputError(
                "with these data the posterior is improper: the likelihood times the prior has no finite total"
            )
        if fit.numbers[name] == 0 and name.name[0] in "ZC" and name in solution.masses:
            raise InputError("these data are impossible under every value that the prior allows")
        fit.write(name, None if contains(formula, Binder, Factors) else formula, fit.numbers[name])
    law = solution.outcome
    if law is not None and law.origin is not None:
        arguments = (fit.shown(fit.value_of(value)) for value in law.origin.sampler_arguments)
        call = Applied(Word.of(law.origin.name), *arguments)
        return replace(solution, answers=(Compare(solution.answers[0].operands[0], "~", call),))
    if law is not None and law.is_table:
        lines = (
            fit.stated(
                Probability(equation(law.variable, p.span.low), fit.setting.sample.law.variable),
                fit.value_of(p.density),
            )
            for p in law.pieces
        )
        return replace(solution, answers=tuple(lines))
    if contains(solution.result, Binder, Cases) or solution.answers:
        return solution
    return replace(solution, answers=(fit.stated(solution.subject, fit.value_of(solution.result)),))


def _refuse_broken(fit: Fit, conditions: Sequence[Basic], message: str) -> None:
    for condition in conditions:
        relation = substitute(condition, fit.numbers | dict(fit.solution.values))
        if not relation.free_symbols and Facts().holds(_exact(relation)) is False:
            raise InputError(message.format(text(condition)))


def _estimates(fit: Fit, measure: Measure) -> Solution:
    solution = fit.solution
    information = solution.information() if solution.information else {}
    hats = dict(zip(solution.target.unknowns, solution.result.args, strict=True))
    guards = [guard.relation for guard in solution.guards if guard.relation.free_symbols & set(hats.values())]
    conditions = [condition.relation for condition in solution.conditions]
    fit.measure(
        [*information.values(), *conditions, *guards, *[_at_the_estimates(solution)] * (not solution.search)], measure
    )
    _refuse_broken(fit, conditions, "with these data there is no maximum: it needs {}")
    at_an_end = [hat for unknown, hat in hats.items() if _is_at_an_end(fit, unknown, hat)]
    _refuse_broken(
        fit, guards, "there is no maximum for these data: the likelihood keeps rising until {} no longer holds"
    )
    inner = [hat for hat in hats.values() if (hat, hat) in information and hat not in at_an_end]
    matrix = Matrix([[fit.value_of(information[a, b]) for b in inner] for a in inner])
    diagonal = inverse_diagonal(matrix) if inner and not at_an_end else []
    if diagonal is None or any(entry.is_number and not entry > 0 for entry in diagonal):
        raise InputError("these data do not identify the parameters: many values fit them equally well")
    errors = dict(zip(inner, map(sqrt, diagonal), strict=False))
    sharpness = (
        abs(fit.numbers[hat]) / error for hat, error in errors.items() if error.is_number and fit.numbers[hat].is_number
    )
    fit.digits = min(15, max([_DIGITS, *(int(math.log10(ratio + 1)) + 4 for ratio in sharpness)]))
    order = [name for name in solution.definitions if name in hats.values() or name.name[:2] in ("n_", "w_")]
    formulas = [solution.definitions[name] for name in order]
    fit.describe([part for f in formulas for part in (f.args[1:] if isinstance(f, Root) else [f])])
    for name, formula in zip(order, formulas, strict=True):
        is_solved = contains(formula, Root, Cases, Factors)
        fit.write(
            name,
            None if is_solved else formula,
            fit.numbers[name],
            Prose("solved numerically") if isinstance(formula, Root) else None,
        )
    for hat in at_an_end:
        fit.blocks.append(
            Prose(
                "{} lies on the boundary of its range. The slope is not 0 there, so the usual standard error does not apply.",
                hat,
            )
        )
    if outer := [hat for hat in hats.values() if hat not in errors and not at_an_end]:
        fit.blocks.append(
            Prose.listing(outer)
            + (" is" if len(outer) == 1 else " are")
            + " not at a smooth peak, so the usual standard error does not apply."
        )
    answers = [fit.stated(hat, fit.numbers[hat]) for hat in hats.values()]
    if errors:
        answers += _write_errors(fit, information, matrix, errors)
    return replace(
        solution,
        answers=tuple(answers),
        standard_errors={hat: plain(e.evalf(20) if e.is_number else e) for hat, e in errors.items()},
    )


def _write_errors(
    fit: Fit, information: dict[tuple[Symbol, Symbol], Expr], matrix: Matrix, errors: dict[Symbol, Expr]
) -> list[Basic]:
    work, hats = fit.setting.work, list(errors)
    name = work.fresh("K M") if fit.solution.target.priors else work.fresh("J K")
    what = "curvature of the log-posterior" if fit.solution.target.priors else "observed information"
    labels = {hat: Applied(Word.of("se"), hat) for hat in hats}
    fit.numbers[name] = matrix[0, 0] if len(hats) == 1 else Grid(*(GridRow(*row) for row in matrix.tolist()))
    if len(hats) == 1:
        fit.blocks.append(
            Prose(
                f"The standard error comes from the {what} {{}}, which is minus the second derivative at the estimate:",
                name,
            )
        )
        value = fit.numbers.pop(name)
        fit.write(name, information[hats[0], hats[0]], value, Prose("at the estimate"))
        fit.numbers[name] = value
        fit.write(labels[hats[0]], 1 / sqrt(name), _rounded(errors[hats[0]]), Prose("the standard error"))
    else:
        fit.blocks.append(Prose(f"The {what} {{}} is minus the Hessian at the estimate:", name))
        value = fit.numbers.pop(name)
        fit.blocks.append(
            Chain(
                name,
                (
                    Row(
                        fit.shown(value.xreplace({n: n.evalf(30) for n in matrix if n.is_number and not n.is_Integer})),
                        Prose("put in the numbers"),
                        sign="approx",
                    ),
                ),
                is_on_data=True,
            )
        )
        fit.blocks.append(Prose("The standard errors are the square roots of the diagonal of {}.", Raised(name, -1)))
    return [fit.stated(labels[hat], _rounded(error)) for hat, error in errors.items()]


def _rounded(error: Expr) -> Expr:
    return error.evalf(30) if error.is_number and not error.is_Integer else error


def _is_at_an_end(fit: Fit, unknown: Symbol, hat: Symbol) -> bool:
    """Raises where the data leave no maximum at all."""
    setting, value, formula = fit.setting, fit.numbers[hat], fit.solution.definitions[hat]
    if value is S.NaN and fit.solution.search:
        raise CannotDerive(
            "no maximum was found for these data; the likelihood may keep rising as a parameter runs to an end of its range"
        )
    if value.has(S.NaN):
        raise InputError(f"these data do not identify {text(unknown)}: many values fit them equally well")
    if not value.is_number or isinstance(formula, Cases):
        return False
    span = setting.span_of(unknown).substituted(fit.solution.values)
    for end, is_closed, side in ((span.low, span.low_closed, 1), (span.high, span.high_closed, -1)):
        if (value.is_finite and end.is_finite and side * (value - end) <= 0) or (
            not value.is_finite and end is S.Infinity
        ):
            is_bounded = setting.sample.law.discrete and not setting.priors
            if end.is_finite and (is_closed or is_bounded or contains(formula, Extremum)):
                return True
            approach = text(Compare(unknown, "to", end))
            raise InputError(
                f"there is no maximum for these data: the likelihood {_trend(fit, unknown, end, side)} as {approach}"
            )
    return False


def _at_the_estimates(solution: Solution) -> Expr:
    return substitute(solution.objective, dict(zip(solution.target.unknowns, solution.result.args, strict=True)))


def _trend(fit: Fit, unknown: Symbol, end: Expr, side: int) -> str:
    hat, objective = accented(unknown, "hat"), _at_the_estimates(fit.solution)
    if not any(depends(statistic, hat) for statistic in statistics_in(objective)):
        curve = substitute(objective, {part: value for part, value in fit.numbers.items() if part != hat})
        with suppress(Stuck, Undecided):
            if Approach(hat, end, side, fit.setting.facts).limit(_exact(curve)) is S.Infinity:
                return "grows without bound"
    return "keeps rising"


def _exact(formula: Basic) -> Any:
    return formula.xreplace({number: Rational(str(number)) for number in formula.atoms(Float)})


def require_possible(setting: Setting, data: Observations) -> None:
    """Each observation lies in the support, as far as that is known before the parameters are."""
    import numpy as np

    from derive.numeric.samples import SampleEvaluator

    sample, values = setting.sample, setting.work.values
    tests = [*parts_of(sample.support), *(part for s in setting.work.scope.facts.statements for part in parts_of(s))]
    function = SampleEvaluator({}, data=data.columns).arrays(Symbol("#"))
    problems = [(~np.isfinite(column), symbol, S.true) for symbol, column in data.columns.items()]
    for test in (substitute(each, values) for each in tests):
        if test.free_symbols and test.free_symbols <= data.columns.keys():
            with np.errstate(all="ignore"):
                problems.append((~function.test(test)(0.0, np.zeros(())), min(test.free_symbols, key=str), test))
    found = [(int(np.argmax(wrong)), symbol, test) for wrong, symbol, test in problems if wrong.any()]
    if found:
        index, symbol, test = min(found, key=lambda problem: problem[0])
        need = (
            "finite numbers"
            if test is S.true
            else text(substitute(sample.support, values) if symbol == sample.datum else test)
        )
        raise InputError(
            f"row {index + 1 if data.rows is None else data.rows[index]} has {column_of(symbol)} = "
            f"{data.columns[symbol][index]:.15g}, which is impossible: the model needs {need}"
        )
