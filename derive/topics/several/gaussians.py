"""Linear functions of Gaussian variables, and their laws given other such variables."""

from __future__ import annotations

from dataclasses import replace

from sympy import Basic, Expr, S, Symbol

from derive.core.data import Conditional
from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.forms import Covariance
from derive.core.joint import JointGaussian
from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.nodes import (
    Applied,
    Expectation,
    Factors,
    Probability,
    Quotient,
    Terms,
    Variance,
    Word,
)
from derive.core.solution import Prose, Row
from derive.distributions.catalogue import law_of_family
from derive.notation.printing import text
from derive.topics.several import functions
from derive.topics.several.algebra import Move, combination, covariance, mean
from derive.topics.several.functions import Derive
from derive.topics.several.setting import Setting
from derive.topics.several.terms import (
    Given,
    average,
    averages_in,
    parts_of,
)


def to_one_side(setting: Setting, node: Expr) -> Move | None:
    """A comparison of two Gaussians is about their difference."""
    (event, *_), given = parts_of(node)
    if given or not isinstance(event, Compare) or len(event.links) > 1 or not all(map(setting.leaves, event.operands)):
        return None
    left, sign, right = event.links[0]
    is_one = len(setting.leaves(event)) > 1 and is_gaussian(setting, left - right)
    return (Probability(Compare(left - right, sign, 0)), "bring both to one side") if is_one else None


def is_gaussian(setting: Setting, formula: Expr) -> bool:
    """Whether it is linear in Gaussian variables that are independent, or jointly Gaussian."""
    parts = set(combination(setting, formula, ())) - {S.One}
    totals = {part for part in parts if functions.is_total(setting, part)}
    leaves = setting.leaves(formula)
    if not parts or parts - totals - leaves:
        return False
    if isinstance(setting.joint_of(leaves), JointGaussian):
        return True
    laws = [setting.law_of(leaf) for leaf in leaves]
    if not all(law and law.origin and law.origin.name == "Normal" for law in laws):
        return False
    if children := [leaf for leaf in leaves if setting.parents(leaf)]:
        return not totals and all(_follows_gaussians(setting, child, leaves) for child in children[:1])
    stems = {member and member[0] for member in map(setting.member, leaves)}
    if len(stems) == 1 and None not in stems and setting.is_independent_across(leaves, ()):
        return True
    return len(leaves) == 1 or all(setting.are_independent({leaf}, leaves - {leaf}) for leaf in leaves)


def _follows_gaussians(setting: Setting, child: Expr, others: set[Expr]) -> bool:
    """Whether it is a linear function of Gaussian variables, among them the others, plus noise of a fixed size."""
    law = setting.law_of(child)
    assert law is not None and law.origin is not None
    centre, spread = law.origin.sampler_arguments
    is_linear = not law.branches and not setting.leaves(spread) and is_gaussian(setting, centre)
    return is_linear and others <= {child, *setting.parents(child)}


def named(setting: Setting, variable: Expr, subject: Basic, parameters: list[Expr]) -> Law:
    if parameters[1] == 0:
        raise CannotDerive(f"{text(variable)} is constant, and has no density")
    if not setting.work.facts.positive(parameters[1]) and not isinstance(subject, Conditional):
        setting.work.need(Compare(parameters[1], ">", 0))
    law = law_of_family("Normal", tuple(parameters))
    setting.work.say("So {}.", Compare(subject, "~", Applied(Word.of("Normal"), *parameters)))
    return replace(
        law.substituted({law.variable: setting.point_for(variable, parameters)}), random=variable, name=Symbol("f")
    )


def given_others(setting: Setting, variable: Expr, given: Given, derive: Derive) -> Law:
    """The conditions are taken one at a time."""
    work = setting.work

    def moment(node: Expr) -> Expr:
        statistics, conditions = parts_of(node)
        if not conditions or node in setting.lemmas:
            return derive(setting, node)
        earlier, ((other, value),) = conditions[:-1], setting.pins(conditions[-1:]).items()
        slopes, spread = [covariance(each, other, earlier) for each in statistics], covariance(other, other, earlier)
        if isinstance(node, Expectation):
            shift = Factors(Quotient(slopes[0], spread), Terms(value, -mean(other, earlier)))
        else:
            shift = -Quotient(Factors(*slopes) if slopes[1:] else slopes[0] ** 2, spread)
        line = Terms(average(type(node), statistics, earlier), shift)
        values = {each: Factors(moment(each)) for each in averages_in(line)}
        rows = [Row(line, Prose("from that decomposition")), Row(substitute(line, values), Prose("put in the values"))]
        setting.lemmas[node] = work.conclude(node, rows)
        return setting.lemmas[node]

    other, nodes = next(iter(setting.pins(given))), [mean(variable, given), covariance(variable, variable, given)]
    for node in (Expectation(variable), Variance(variable), Expectation(other), Variance(other)):
        derive(setting, node)
    derive(setting, covariance(variable, other, ()))
    work.say(
        "{} is uncorrelated with {}. Being jointly Gaussian, the two are independent, so fixing {} is a shift"
        + (". The other conditions follow in the same way:" if given[1:] else ":"),
        Terms(variable, -Factors(Quotient(Covariance(variable, other), Variance(other)), other)),
        other,
        other,
    )
    parameters = list(map(moment, nodes))
    setting.cited.setdefault(given, {}).update(
        {Expectation(variable): parameters[0], Variance(variable): parameters[1]}
    )
    return named(setting, variable, Conditional(variable, *given), parameters)
