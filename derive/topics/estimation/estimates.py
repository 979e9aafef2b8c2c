"""Maximum-likelihood and maximum-a-posteriori estimates."""

from __future__ import annotations

from dataclasses import replace

from sympy import Add, Expr, S, Symbol, log

from derive.core.data import Listing, accented
from derive.core.errors import CannotDerive
from derive.core.logic import Compare, all_of, equation
from derive.core.nodes import Applied, Cases, Factors, Terms
from derive.core.solution import Prose, Row, Solution
from derive.rules.data_sums import signed
from derive.topics.estimation import bayes
from derive.topics.estimation.answers import solution_of
from derive.topics.estimation.errors import observed_information
from derive.topics.estimation.likelihood import Objective, logarithm_of, write_log_likelihood
from derive.topics.estimation.maximum import Maximiser
from derive.topics.estimation.setting import Setting


def mle(setting: Setting) -> Solution:
    return _maximised(setting, write_log_likelihood(setting), "Maximum-likelihood estimate")


def map_estimate(setting: Setting) -> Solution:
    priors, work = list(setting.priors.values()), setting.work
    if any(prior.is_table for prior in priors):
        return _likeliest_hypothesis(setting)
    if any(len(prior.pieces) > 1 for prior in priors):
        raise CannotDerive("the peak of a posterior whose prior is in pieces has no rule")
    likelihood = write_log_likelihood(setting)
    extra = Add(*(logarithm_of(prior.pieces[0].density, setting.facts) for prior in priors))
    name = Applied(work.fresh("J G"), *setting.unknowns)
    formula = _collected(likelihood.formula + extra, setting.unknowns)
    work.say("The log-posterior is the log-likelihood plus the log-prior, up to a constant:")
    logs = [log(Factors(prior.pieces[0].density)) for prior in priors if prior.pieces[0].density != 1]
    rows = [
        Row(Terms(likelihood.name, *logs), Prose("Bayes' rule")),
        Row(
            Terms(likelihood.formula, *Add.make_args(extra)) if extra else likelihood.formula,
            Prose("laws of logarithms"),
        ),
    ]
    work.write(name, [*rows, Row(formula, Prose("collect terms"), is_optional=True)])
    return _maximised(setting, Objective(name, formula, likelihood.term, extra), "MAP estimate")


def _collected(total: Expr, unknowns: tuple[Symbol, ...]) -> Expr:
    """With each function of the unknowns, such as log θ, written once."""
    weights: dict[Expr, Expr] = {}
    for term in Add.make_args(total):
        weight, part = term.as_independent(*unknowns, as_Add=False)
        weights[part] = weights.get(part, S.Zero) + weight
    return Add(*(weight if part == 1 else signed(weight, part) for part, weight in weights.items()))


def _maximised(setting: Setting, objective: Objective, title: str) -> Solution:
    maximiser = Maximiser(setting, objective)
    maximiser.run()
    solution = solution_of(maximiser, title)
    return replace(solution, information=lambda: observed_information(maximiser), objective=objective.formula)


def _likeliest_hypothesis(setting: Setting) -> Solution:
    joint = bayes.joint_of(setting)
    weights, hat = bayes.weights_of_hypotheses(joint), accented(joint.unknown, "hat")
    setting.work.say("The posterior is proportional to these, so take the greatest; of equal ones, the first.")
    values = list(weights)
    branches = [
        (value, all_of([Compare(log(weights[value]), ">=", log(weights[other])) for other in values[index + 1 :]]))
        for index, value in enumerate(values)
    ]
    setting.definitions[hat] = Cases.of(branches)
    guards = tuple(setting.support_guards(S.NaN, is_whole=False))
    answers = (equation(hat, setting.definitions[hat]),)
    return setting.finish("MAP estimate", Listing(hat), Listing(hat), "optimum", answers=answers, guards=guards)
