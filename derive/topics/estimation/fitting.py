"""Going on from a finished derivation with the user's data, to a number and its standard error."""

from __future__ import annotations

import math
from dataclasses import replace

from sympy import Basic, Expr, Float, Matrix, S, Symbol, sqrt

from derive.core.data import Observations, Root
from derive.core.errors import InputError
from derive.core.forms import Grid, GridRow, Raised
from derive.core.logic import Compare, equation
from derive.core.nodes import Applied, Binder, Cases, Factors, Probability, Word, contains
from derive.core.solution import Chain, Prose, Row, Solution
from derive.topics.estimation.degenerate import at_the_estimates, is_at_an_end
from derive.topics.estimation.information import inverse_diagonal
from derive.topics.estimation.numbers import DIGITS, Fit, Measure, with_plain_floats
from derive.topics.estimation.setting import Setting


def fitted(setting: Setting, solution: Solution, data: Observations, measure: Measure) -> Solution:
    fit = Fit(setting, solution, data)
    solution = (_estimates if solution.target.kind == "optimum" else _formula)(fit, measure)
    numbers = {part: with_plain_floats(value) for part, value in fit.numbers.items()}
    return replace(solution, blocks=(*solution.blocks, *fit.blocks), data=data, numbers=numbers)


def _write_names(fit: Fit, also: list[Expr]) -> None:
    """Each name that the working introduced, other than the means."""
    definitions = fit.solution.definitions
    names = [name for name in definitions if not name.name.endswith("_bar") and definitions[name].free_symbols]
    names = [name for name in names if "_hat" in name.name or fit.numbers[name].is_number]
    fit.introduce(
        [
            *also,
            *(part for n in names for f in [definitions[n]] for part in (f.args[1:] if isinstance(f, Root) else [f])),
        ]
    )
    for name in names:
        formula = definitions[name]
        is_whole = contains(formula, Root, Binder, Cases) or isinstance(formula, Factors)
        is_whole |= fit.solution.search is not None and name == fit.solution.search.mover
        reason = "solved numerically" if isinstance(formula, Root) else "from the data" if is_whole else "from above"
        fit.write(name, None if is_whole else formula, fit.numbers[name], reason)


def _formula(fit: Fit, measure: Measure) -> Solution:
    """A likelihood, a score, a posterior or the like."""
    solution, law = fit.solution, fit.solution.outcome
    conditions = [condition.relation for condition in solution.conditions]
    guards = [guard.relation for guard in solution.guards] if law is not None else []
    fit.measure([solution.result, *conditions, *guards], measure)
    if solution.target.priors:
        fit.refuse_unless(guards, "these data are impossible under every value that the prior allows")
        fit.refuse_unless(conditions, "with these data the posterior is improper: it needs {}")
        _refuse_without_a_total(fit)
    _write_names(fit, [solution.result])
    if law is not None and law.origin is not None:
        call = Applied(Word.of(law.origin.name), *(fit.shown(fit.value_of(v)) for v in law.origin.sampler_arguments))
        return replace(solution, answers=(Compare(solution.answers[0].operands[0], "~", call),))
    if law is not None and law.is_table:
        events = (Probability(equation(law.variable, p.span.low), fit.setting.sample.law.variable) for p in law.pieces)
        lines = (fit.stated(event, fit.value_of(p.density)) for event, p in zip(events, law.pieces, strict=True))
        return replace(solution, answers=tuple(lines))
    if contains(solution.result, Binder) and law is None:
        (value,) = measure([solution.result])
        return replace(solution, answers=(fit.stated(solution.subject, Float(value)),)) if value > 0 else solution
    if contains(solution.result, Binder) or (law is not None and not solution.answers):
        return solution
    pairs = [answer.operands for answer in solution.answers] or [(solution.subject, solution.result)]
    for subject, formula in pairs:
        if not contains(formula, Cases):
            fit.write(subject, formula, fit.value_of(formula), "from above")
    return replace(solution, answers=tuple(fit.stated(subject, fit.value_of(formula)) for subject, formula in pairs))


def _refuse_without_a_total(fit: Fit) -> None:
    solution = fit.solution
    totals = [name for name in solution.definitions if name in solution.masses][-1:] if solution.outcome else []
    for total in (fit.numbers[name] for name in totals):
        if total == 0:
            raise InputError("these data are impossible under every value that the prior allows")
        if total in (S.Infinity, S.NaN):
            raise InputError("with these data no finite total was found for the posterior, so it seems to be improper")


def _estimates(fit: Fit, measure: Measure) -> Solution:
    solution = fit.solution
    information = solution.information() if solution.information else {}
    hats = dict(zip(solution.target.unknowns, solution.result.args, strict=True))
    guards = [guard.relation for guard in solution.guards if guard.relation.free_symbols & set(hats.values())]
    conditions = [condition.relation for condition in solution.conditions]
    objective = [] if solution.search else [at_the_estimates(solution)]
    fit.measure([*information.values(), *conditions, *guards, *objective], measure)
    fit.refuse_unless(conditions, "with these data there is no maximum: it needs {}")
    at_an_end = [hat for unknown, hat in hats.items() if is_at_an_end(fit, unknown, hat)]
    fit.refuse_unless(
        guards, "there is no maximum for these data: the likelihood keeps rising until {} no longer holds"
    )
    inner = [] if at_an_end else [hat for hat in hats.values() if (hat, hat) in information]
    matrix = Matrix([[fit.value_of(information[a, b]) for b in inner] for a in inner])
    errors = dict(zip(inner, _errors_from(matrix), strict=True))
    # Enough digits to show the standard error's effect on each estimate.
    ratios = (abs(fit.numbers[hat]) / error for hat, error in errors.items())
    fit.digits = min(15, max([DIGITS, *(int(math.log10(ratio + 1)) + 4 for ratio in ratios if ratio.is_number)]))
    _write_names(fit, [])
    if irregular := at_an_end or [hat for hat in hats.values() if hat not in errors]:
        where = "on the boundary of the range" if at_an_end else "not at a smooth peak"
        verb = " is " if len(irregular) == 1 else " are "
        fit.blocks.append(Prose.listing(irregular) + f"{verb}{where}, so the usual standard error does not apply.")
    answers = [fit.stated(hat, fit.numbers[hat]) for hat in hats.values()]
    answers += _write_errors(fit, information, matrix, errors) if errors else []
    standard_errors = {hat: with_plain_floats(error) for hat, error in errors.items()}
    return replace(solution, answers=tuple(answers), standard_errors=standard_errors)


def _errors_from(information: Matrix) -> list[Expr]:
    variances = inverse_diagonal(information) if information.rows else []
    if variances is None or any(variance.is_number and not variance.is_positive for variance in variances):
        raise InputError("these data do not identify the parameters: many values fit them equally well")
    errors = map(sqrt, variances)
    return [error.evalf(30) if error.is_number and not error.is_Rational else error for error in errors]


def _write_errors(
    fit: Fit, information: dict[tuple[Symbol, Symbol], Expr], matrix: Matrix, errors: dict[Symbol, Expr]
) -> list[Basic]:
    (hat, *others), is_bayesian = errors, bool(fit.solution.target.priors)
    name = fit.setting.work.fresh("K M" if is_bayesian else "J K")
    what = "curvature of the log-posterior" if is_bayesian else "observed information"
    labels = {hat: Applied(Word.of("se"), hat) for hat in errors}
    derivative = "Hessian" if others else "second derivative"
    fit.blocks.append(Prose(f"The {what} {{}} is minus the {derivative} at the estimate.", name))
    if others:
        entries = Grid(
            *(GridRow(*(e.evalf(30) if e.is_Rational and e.q > 1 else e for e in row)) for row in matrix.tolist())
        )
        row = Row(fit.shown(entries), Prose("put in the numbers"), sign="approx")
        fit.blocks.append(Chain(name, (row,), is_on_data=True))
        fit.blocks.append(Prose("The standard errors are the square roots of the diagonal of {}.", Raised(name, -1)))
    else:
        fit.write(name, information[hat, hat], matrix[0, 0], "at the estimate")
        fit.numbers[name] = matrix[0, 0]
        fit.write(labels[hat], 1 / sqrt(name), errors[hat], "the standard error")
    return [fit.stated(labels[each], error) for each, error in errors.items()]
