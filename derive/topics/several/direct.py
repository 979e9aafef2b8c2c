"""Averages that come straight from a law: one variable's, a joint table or a joint density."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sympy import Basic, Expr

from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.forms import Covariance
from derive.core.joint import JointDensity, JointTable
from derive.core.law import Law
from derive.core.logic import equation
from derive.core.nodes import Cases, Expectation, Indicator, Probability, Variance
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.topics.expectation import expect
from derive.topics.moments import variance_of
from derive.topics.probability import event_probability
from derive.topics.several import laws, regions, tables
from derive.topics.several.admitting import supports
from derive.topics.several.functions import Derive
from derive.topics.several.setting import Setting, parameter_of
from derive.topics.several.terms import Given, average, held, parts_of, relabelled
from derive.topics.work import Work

Job = Callable[[], Expr]


def job_for(setting: Setting, node: Expr, derive: Derive) -> Job | None:
    """What would derive the average from a law, if one applies to it."""
    statistics, given = parts_of(node)
    leaves, statistic = setting.free(given, *statistics), statistics[0]
    joint = setting.joint_of(setting.leaves(*statistics, *given))
    if not leaves:
        return None
    if isinstance(joint, JointTable) and held(given):
        variable = min(held(given), key=str)
        values = [value for (value,), mass in joint.marginal([variable]).items() if mass != 0]
        return lambda: _by_cases(setting, variable, values, node, derive)
    if isinstance(node, Covariance):
        return None
    if (switch := _held_switch(setting, leaves, given)) is not None:
        return lambda: _by_cases(setting, *switch, node, derive)
    if isinstance(joint, JointTable):
        if given or isinstance(node, Variance):
            return None
        return lambda: (tables.chance if isinstance(node, Probability) else tables.mean)(
            setting, joint, node, statistic
        )
    if isinstance(joint, JointDensity) and not given:
        return None if isinstance(node, Variance) else lambda: _over_region(setting, joint, node)
    if (part := laws.part_with_a_law(setting, statistic, given)) is not None:
        return lambda: _under_law(setting, node, part, derive)
    is_kinked = isinstance(node, Probability) or len(regions.smooth_parts(statistic)) > 1 or statistic.has(Indicator)
    is_kinked &= not any(map(setting.parents, leaves)) or _has_moving_support(setting, leaves)
    if is_kinked and not given and not isinstance(node, Variance) and (pair := laws.product_density(setting, leaves)):
        return lambda: _over_region(setting, pair, node, is_product=True)
    return None


def _has_moving_support(setting: Setting, leaves: set[Expr]) -> bool:
    return any(setting.leaves(law.low, law.high) for law in map(setting.law_of, leaves) if law)


def _over_region(setting: Setting, joint: JointDensity, node: Expr, is_product: bool = False) -> Expr:
    statistic = parts_of(node)[0][0]
    if is_product:
        reason = "the product rule" if setting.parents(joint.variables[1]) else "independence"
        setting.work.say(f"By {reason} the joint density is the product of the two.")
    body = Indicator(statistic) if isinstance(node, Probability) else statistic
    points = dict(zip(joint.variables, joint.points, strict=True))
    clashes = {
        point: setting.work.fresh("s t" if index else "u v")
        for index, point in enumerate(joint.points)
        if point in statistic.free_symbols
    }
    if clashes:
        points = {variable: clashes.get(point, point) for variable, point in points.items()}
        gaps = tuple(substitute(gap, clashes) for gap in joint.gaps)
        joint = replace(joint, points=tuple(points.values()), density=substitute(joint.density, clashes), gaps=gaps)
    return regions.double_integral(setting.work, node, joint, substitute(body, points), [])


def _held_switch(setting: Setting, leaves: set[Expr], given: Given) -> tuple[Expr, list[Expr]] | None:
    """The held variable whose value selects a declared law, and those values."""
    cases = [case.operands for leaf in leaves if (law := setting.law_of(leaf)) for case, _ in law.branches]
    return (cases[0][0], [value for _, value in cases]) if cases and cases[0][0] in held(given) else None


def _by_cases(setting: Setting, variable: Expr, values: list[Expr], node: Expr, derive: Derive) -> Expr:
    """A function of a held variable, from its value at each of that variable's."""
    statistics, given = parts_of(node)
    branches, start = [], len(setting.work.blocks)
    for case in (equation(variable, value) for value in values):
        pinned = average(type(node), statistics, [case if each == variable else each for each in given])
        branches.append((derive(setting, pinned), case))
        if len(branches) == 1:
            start = len(setting.work.blocks)
    if len(values) > tables.SHOWN_TERMS:
        setting.work.blocks[start:] = [Prose("The other values go the same way:")]
    return setting.work.write(node, [Row(Cases.of(branches), Prose("one case for each value of {}", variable))])


def _under_law(setting: Setting, node: Expr, part: Expr, derive: Derive) -> Expr:
    (statistic,), given = parts_of(node)
    variable, law = laws.law_for(setting, part, given, derive)
    if node in setting.lemmas:  # it was found along with the law
        return setting.lemmas[node]
    if given and statistic == variable and (parameter := parameter_of(law, node)) is not None:
        return setting.work.write(node, [Row(parameter, Prose("a parameter of its law"))])
    statistic = substitute(statistic, {part: law.random})
    rule = {Expectation: expect, Variance: variance_of, Probability: event_probability}[type(node)]
    if law.variable in statistic.free_symbols:
        law = law.substituted({law.variable: setting.work.fresh("k j" if law.discrete else "t s")})
    value = with_law(setting, variable, law, given, lambda work: rule(work, law, statistic))
    if letters := {letter: number for letter, number in setting.work.values.items() if letter in value.free_symbols}:
        value = setting.work.put_in_numbers(substitute(node, {part: variable}), value, letters)
    if variable != part:
        named = substitute(node, {part: variable})
        setting.work.say("So:")
        setting.work.write(node, [Row(named, Prose("definition of {}", variable)), Row(value, Prose("from above"))])
    return value


def with_law(setting: Setting, variable: Expr, law: Law, given: Given, job: Callable[[Work], Expr]) -> Expr:
    """Work about one law, with the conditions written into each of its averages."""
    work = setting.work
    lemmas = setting.cited.setdefault(given, {})
    if (centre := parameter_of(law, Expectation(variable))) is not None:
        lemmas[Expectation(law.random)] = centre
    facts = work.facts.assume(*supports(setting, held(given)), *laws.ranges_in_joint(setting, given))
    inner = replace(work, blocks=[], conditions=[], lemmas=lemmas, tails={}, facts=facts)
    try:
        value = job(inner)
    finally:
        names: dict[Basic, Basic] = {law.random: variable}
        work.blocks += relabelled(inner.blocks, names, given)
    for cited, known in lemmas.items():
        if not known.free_symbols & work.values.keys():
            setting.lemmas.setdefault(average(Expectation, [substitute(cited.args[0], names)], given), known)
    for condition in inner.conditions:
        if setting.leaves(condition.relation):
            raise CannotDerive(f"this needs {text(condition.relation)}, which may not hold")
        work.conditions.append(condition)
        work.facts = work.facts.assume(condition.relation)
    return value
