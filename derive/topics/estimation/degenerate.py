"""Data that the model cannot have produced, and data that leave no maximum inside the parameters' range."""

from __future__ import annotations

from contextlib import suppress

from sympy import Expr, S, Symbol, log

from derive.core.data import Observations, accented, column_of, statistics_in
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import substitute
from derive.core.facts import Facts, Undecided
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Cases, Extremum, contains, depends
from derive.core.solution import Solution
from derive.notation.printing import text
from derive.rules.equations import solved
from derive.rules.growth import Approach
from derive.rules.rule import Stuck
from derive.topics.calculus.observed import require_rows
from derive.topics.estimation.likelihood import log_term
from derive.topics.estimation.numbers import Fit, with_rationals
from derive.topics.estimation.setting import Setting, parts_of


def require_possible(setting: Setting, data: Observations) -> None:
    """Each observation lies in the support, as far as that is known before the parameters are."""
    sample, values = setting.sample, setting.work.values
    tests = [*parts_of(sample.support), *(part for s in setting.work.scope.facts.statements for part in parts_of(s))]
    # At an end where the density is 0 or unbounded, no estimate makes sense.
    logarithms = log_term(setting).atoms(log) if len(sample.law.pieces) == 1 and not sample.law.discrete else ()
    inner = sorted((Compare(each.args[0], ">", 0) for each in logarithms if not each.has(Absolute)), key=text)
    tests += [solved(test, [sample.datum], Facts()) for test in inner]
    known = [test for test in (substitute(each, values) for each in tests) if test.free_symbols <= data.columns.keys()]
    checks = [(symbol, S.true, column_of(symbol)) for symbol in data.columns]
    blamed = ((min(test.free_symbols, key=str), test) for test in known if test.free_symbols)
    checks += [(symbol, test, column_of(symbol)) for symbol, test in blamed]
    whole = substitute(sample.support, values)
    require_rows(data, checks, {sample.datum: whole} if sample.law.discrete else {})


def is_at_an_end(fit: Fit, unknown: Symbol, hat: Symbol) -> bool:
    """Raises where the data leave no maximum at all."""
    setting, value, formula = fit.setting, fit.numbers[hat], fit.solution.definitions[hat]
    if value is S.NaN and fit.solution.search:
        if fit.solution.search.has_one_peak:
            raise InputError(
                "no maximum was found for these data: the score has no root, which happens when the likelihood "
                "keeps rising without end, as for equal observations or perfectly separated classes"
            )
        raise CannotDerive(
            "no maximum was found for these data; the likelihood may keep rising as a parameter runs to an end of "
            "its range"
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


def at_the_estimates(solution: Solution) -> Expr:
    return substitute(solution.objective, dict(zip(solution.target.unknowns, solution.result.args, strict=True)))


def _trend(fit: Fit, unknown: Symbol, end: Expr, side: int) -> str:
    hat, objective = accented(unknown, "hat"), at_the_estimates(fit.solution)
    if not any(depends(statistic, hat) for statistic in statistics_in(objective)):
        curve = substitute(objective, {part: value for part, value in fit.numbers.items() if part != hat})
        with suppress(Stuck, Undecided):
            if Approach(hat, end, side, fit.setting.facts).limit(with_rationals(curve)) is S.Infinity:
                return "grows without bound"
    return "keeps rising"
