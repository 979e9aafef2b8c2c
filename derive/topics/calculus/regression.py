"""Maximum likelihood and MAP for a regression on vectors: the loss that the model implies, and then its minimum."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sympy import Add, Basic, Expr, Mul, S, Symbol, exp, floor, log

from derive.core.errors import CannotDerive, InputError
from derive.core.logic import Compare, equation
from derive.core.nodes import Applied, Sum, Word, subexpressions
from derive.core.products import entrywise, everywhere, factors_of, total
from derive.core.solution import Display, Prose, Solution
from derive.core.tensors import Array, Chained, Norm, Partial, Transposed, is_scalar, names_in, stem_of
from derive.notation.matrices.regressions import Regression
from derive.notation.printing import text
from derive.rules.matrices.stability import log_of_product
from derive.rules.matrices.stacking import vectorised
from derive.rules.rule import Stuck
from derive.topics.calculus.answers import Found, answered, marked
from derive.topics.calculus.derivatives import hessian_of, key_of
from derive.topics.calculus.equations import Equations
from derive.topics.calculus.minima import find_minimum
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.observed import left_out
from derive.topics.calculus.sheet import Sheet
from derive.topics.calculus.slopes import Slopes


def regress(
    sheet: Sheet, model: Regression, is_bayesian: bool, data: Mapping[str, Any], missing: tuple[int, ...]
) -> Solution:
    space, unknowns = sheet.space, model.unknowns
    with_priors = {prior.subject for prior in model.priors}
    if is_bayesian and (
        lacking := [name for name in map(stem_of, unknowns) if name not in with_priors and name in space.arrays]
    ):
        raise InputError(f"{text(lacking[0])} has no prior; declare one, such as w ~ Normal(0, tau^2 I)")
    if with_priors and not is_bayesian:
        raise InputError("a prior is declared, which maximum likelihood does not use; ask for map_estimate")
    objective, name = _write_objective(sheet, model)
    scales = [each for each in unknowns if stem_of(each) not in _coefficients(model, sheet)]
    if scales and is_bayesian:
        raise CannotDerive("the MAP estimate of the noise together with the coefficients has no rule")
    sheet.variables[:] = [each for each in unknowns if each not in scales]
    found = Found({})
    if sheet.variables:
        sheet.named[sheet.name] = sheet.formula = _write_loss(sheet, objective, name, model.data.subject)
        found = find_minimum(sheet)
        if found.search is not None and not found.search.penalties and not is_bayesian:
            _write_score(sheet, objective, name)
    for scale in scales:
        found.point[scale] = _estimate_scale(sheet, objective, name, scale, found)
    sheet.formula = -objective
    details: dict[str, Any] = {"variables": tuple(unknowns), "data": data, "guards": tuple(_possible(sheet, model))}
    if missing:
        sheet.say(left_out(missing))
    title = "MAP estimate" if is_bayesian else "Maximum-likelihood estimate"
    solution = answered(sheet, found, title, "hat", **details)
    return (
        _with_errors(sheet, solution, objective, unknowns, model.data.subject)
        if data and not (found.search and found.search.penalties)
        else solution
    )


def _coefficients(model: Regression, sheet: Sheet) -> set[Symbol]:
    """The names in the parameter that holds the vectors."""
    assert model.data.law.origin is not None
    space = sheet.space
    vectors = {stem for stem, array in space.arrays.items() if array in model.unknowns or len(array.axes) > 1}
    arguments = (set().union(*map(space.uses, each.free_symbols)) for each in model.data.law.origin.sampler_arguments)
    own = [names for names in arguments if names & vectors]
    return own[0] if own else set()


def _separated(formula: Expr) -> Expr:
    """With the terms that are the same for every observation taken out of each sum."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, log):
            return log_of_product(node) if node.has(exp) else None
        if not isinstance(node, Sum) or not node.body.is_Add:
            return None
        varying = [term for term in node.body.args if node.variable in names_in(term)]
        steady = (total(term, *node.args[1:]) for term in node.body.args if term not in varying)
        return Add(*steady, total(Add(*varying), *node.args[1:]))

    return everywhere(formula, rule)


def _write_objective(sheet: Sheet, model: Regression) -> tuple[Expr, Symbol]:
    space, data = sheet.space, model.data
    name = space.fresh("ell Lambda")
    sheet.say("The model is")
    sheet.blocks += [Display(part.statement) for part in (data, *model.priors)]
    for head, body in space.definitions.items():
        sheet.display(equation(head, body))
    sheet.describe()
    objective = _separated(space.inlined(data.logarithm))
    steps = [(objective, Prose("laws of logarithms" if data.unexpanded else "the Gaussian log-density"))]
    sheet.say("The log-likelihood is")
    sheet.named = {**space.definitions, name: objective}
    sheet.write(
        name, [(data.unexpanded, Prose("the observations are independent")), *steps] if data.unexpanded else steps
    )
    if model.priors:
        priors = Add(*(_separated(part.logarithm) for part in model.priors))
        likelihood, name, objective = name, space.fresh("P G"), objective + priors
        sheet.named[name] = objective
        sheet.say("Add the log-prior, to get the log-posterior up to a constant:")
        space.spell(likelihood + priors, [likelihood, *sheet.written.ordered(priors)])
        sheet.write(name, [(likelihood + priors, Prose("Bayes' rule"))])
    return objective, name


def _write_loss(sheet: Sheet, objective: Expr, name: Symbol, response: Symbol) -> Expr:
    """What is left after dropping constants, changing sign, and dividing by the weight of the data."""

    def moving(formula: Expr) -> list[Expr]:
        weight, core = formula.as_independent(*map(stem_of, sheet.variables), as_Add=False)
        if isinstance(core, Sum) and core.body.is_Add:
            core = total(Add(*filter(sheet.moves, core.body.args)), *core.args[1:])
        parts = [part for term in core.args for part in moving(term)] if core.is_Add else [core] * sheet.moves(core)
        return [weight * part for part in parts]

    def is_penalty(node: Sum) -> bool:
        return all(array.stem in map(stem_of, sheet.variables) for array in node.atoms(Array))

    terms = [everywhere(vectorised(-term, sheet.space, is_penalty), _as_norm) for term in moving(objective)]
    terms.sort(key=lambda term: response not in names_in(term))
    weight = Mul(*(f for f in factors_of(terms[0]) if not sheet.moves(f) and is_scalar(f)))
    weight = weight if sheet.masks.positive(weight) else S.One
    terms = [entrywise(term, 1 / weight) for term in terms]
    sheet.space.spell(loss := Add(*terms), terms)
    divided = (
        Prose(", change the sign, and multiply by {}", 1 / weight) if weight != 1 else Prose(", and change the sign")
    )
    opening = Prose("Drop the terms without ") + Prose.listing(list(sheet.variables)) + divided
    sheet.say(opening + Prose(f". Maximising {{}} is then minimising{_kind_of(terms, sheet)}", name))
    sheet.display(equation(sheet.name, loss))
    return loss


def _as_norm(node: Expr) -> Expr | None:
    is_square = (
        isinstance(node, Chained) and is_scalar(node) and node.args == (Transposed(node.args[-1]), node.args[-1])
    )
    return Norm(node.args[-1], 2) ** 2 if is_square else None


def _kind_of(terms: list[Expr], sheet: Sheet) -> str:
    cores = [Mul(*filter(sheet.moves, factors_of(term))) for term in terms]
    first = cores[0].body if isinstance(cores[0], Sum) else cores[0]
    if not (first.is_Pow and first.exp == 2):
        return ""
    names = {(): "least-squares", (Norm(sheet.variables[0], 2) ** 2,): "ridge", (Norm(sheet.variables[0], 1),): "lasso"}
    return f" the {names[tuple(cores[1:])]} objective" if tuple(cores[1:]) in names else ""


def _write_score(sheet: Sheet, objective: Expr, name: Symbol) -> None:
    sheet.say("The score, which is 0 there, is")
    slopes = Slopes(sheet)
    for variable in sheet.variables:
        sheet.write(
            Partial(name, variable),
            [(slopes.quietly(objective, variable), Prose("as for {}, with the sign changed", sheet.name))],
        )


def _estimate_scale(sheet: Sheet, objective: Expr, name: Symbol, scale: Expr, found: Found) -> Expr:
    """The coefficients do not depend on it, so it is found after them."""
    slopes, symbol = Slopes(sheet), stem_of(scale)
    if any(symbol in names_in(each) for each in (*found.point.values(), *([sheet.formula] * bool(sheet.variables)))):
        raise CannotDerive(f"the coefficients depend on {text(symbol)}; give it a value, or name the unknowns with wrt")
    sheet.say("Now for {}:", scale)
    slope = slopes.of(name, objective, symbol)
    sheet.masks.assume(
        *(
            Compare(node, ">", 0)
            for node in subexpressions(slope)
            if isinstance(node, Sum | Norm | Chained) and sheet.masks.nonnegative(node)
        )
    )
    try:
        points = Equations(slopes).solved([slope], [symbol])
    except Stuck:
        points = []
    if len(points) != 1:
        raise CannotDerive(f"no rule solves for {text(scale)}; give it a value, or name the unknowns with wrt")
    root = points[0][symbol]
    below, above = (sheet.tidy(slope.xreplace({symbol: root * share})) for share in (S.Half, 2))
    if not sheet.masks.positive(below) or not sheet.masks.positive(-above):
        raise CannotDerive(f"cannot tell whether the stationary point in {text(scale)} is a maximum")
    sheet.say("The slope is positive below that one root and negative above it, so it is the maximum.")
    return scale.xreplace({symbol: root})


def _possible(sheet: Sheet, model: Regression) -> list[Basic]:
    """What the data's law asks of the response."""
    law, response = model.data.law, sheet.space.arrays[model.data.subject]
    ends = [
        Compare(response, sign, end)
        for sign, end in ((">=", law.low), ("<=", law.high))
        if end.is_number and end.is_finite
    ]
    return ends + [Compare(floor(response), "=", response)] * law.discrete


def _with_errors(sheet: Sheet, solution: Solution, objective: Expr, unknowns: list[Expr], response: Symbol) -> Solution:
    """From the curvature at the estimate. A scale is uncorrelated with the coefficients there."""
    calculation = solution.calculation
    assert calculation is not None
    if not calculation.numbers:
        return solution
    point = {str(stem_of(each)): calculation.numbers[key_of(each)] ** (0.5 if each.is_Pow else 1) for each in unknowns}
    errors, coefficients = {}, list(sheet.variables)
    noise = [calculation.numbers[key_of(each)] for each in unknowns if each not in coefficients]
    if any(each <= 1e-26 * np.mean(calculation.data[response.name] ** 2) or each > 1e26 for each in noise):
        remark = Prose("The fit is exact, so the likelihood grows without bound as the noise vanishes.")
        return replace(solution, blocks=(*solution.blocks, remark))
    for group in (coefficients, *([each] for each in unknowns if each not in coefficients)):
        sheet.variables[:], slopes = group, Slopes(sheet)
        with sheet.draft():
            name, hessian = hessian_of(slopes, [slopes.quietly(-objective, each) for each in group])
        function = sheet.compile(sheet.calculation("equal", outputs={"": hessian}, claims={"": name}, requirements=()))
        known = {
            key: value
            for key, value in (point | dict(calculation.data)).items()
            if Symbol(key) in map(stem_of, function.names)
        }
        if {str(stem_of(each)) for each in function.names} - {*known, *map(str, map(stem_of, sheet.space.values))}:
            return solution
        spreads = np.sqrt(np.diag(np.linalg.inv(np.atleast_2d(function(**known)))))
        for each in group:
            shape = np.shape(calculation.numbers[key_of(each)])
            errors[key_of(each)], spreads = (
                spreads[: np.prod(shape, dtype=int)].reshape(shape),
                spreads[np.prod(shape, dtype=int) :],
            )
    errors = {key_of(each): errors[key_of(each)] for each in unknowns}
    lines = (
        Compare(Applied(Word.of("se"), marked(sheet, each, "hat")), "approx", rounded(errors[key_of(each)]))
        for each in unknowns
    )
    return replace(
        solution,
        answers=(*solution.answers, *map(sheet.written, lines)),
        calculation=replace(calculation, standard_errors=errors),
    )
