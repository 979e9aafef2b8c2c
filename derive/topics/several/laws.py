"""The law of one variable among several: a marginal, a conditional, or that of a function of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sympy import Basic, Expr, S, Symbol

from derive.core.algebra import is_natural
from derive.core.data import Conditional
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import substitute
from derive.core.forms import Covariance, Element, Optimum
from derive.core.joint import JointDensity, JointGaussian, JointTable
from derive.core.law import Law, Piece, Span
from derive.core.logic import AllOf, AnyOf, Compare, equation
from derive.core.nodes import (
    Applied,
    Expectation,
    Factors,
    Probability,
    Quotient,
    Sum,
    Terms,
    Variance,
    Word,
    subexpressions,
)
from derive.core.solution import Prose, Row
from derive.distributions.catalogue import law_of_family
from derive.notation.printing import text
from derive.topics.several import functions, regions, tables
from derive.topics.several.algebra import Move, combination
from derive.topics.several.setting import EVERY, Setting
from derive.topics.several.terms import Given, average, density_label, held, parts_of

Derive = Callable[[Setting, Expr], Expr]


def part_with_a_law(setting: Setting, statistic: Basic, given: Given) -> Expr | None:
    """The variable, or the function of several, that alone is random in the statistic and whose law can be had."""
    leaves, pins = setting.free(given, statistic), setting.pins(given)
    candidates = [*(leaves if len(leaves) == 1 else ()), *(() if given else subexpressions(statistic))]
    for part in candidates:
        if (
            not isinstance(part, Expr)
            or isinstance(part, Compare)
            or setting.free(given, substitute(statistic, {part: S.Pi}))
        ):
            continue
        if setting.leaves(part) == {part}:
            if part not in leaves or part.has(EVERY):
                continue
            joint = setting.joint_of({part, *pins})
            is_own = setting.law_of(part) is not None and setting.parents(part) == pins.keys()
            if len(pins) == len(given) and (is_own or isinstance(joint, JointDensity | JointGaussian)):
                return part
        elif isinstance(part, AllOf | AnyOf):
            continue
        elif (
            isinstance(part, Optimum)
            or (not is_polynomial(setting, statistic) and functions.is_total(setting, part))
            or (not is_polynomial(setting, statistic) and is_gaussian(setting, part))
        ):
            return part
    return None


def is_polynomial(setting: Setting, formula: Basic) -> bool:
    """Whether the algebra of expectations can take it apart."""
    if formula.is_Add or formula.is_Mul or (formula.is_Pow and is_natural(formula.exp)) or isinstance(formula, Sum):
        return all(is_polynomial(setting, part) for part in formula.args)
    return bool(formula.is_Symbol or isinstance(formula, Element) or not setting.leaves(formula))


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
    if not all(law and law.origin and law.origin.name == "Normal" for law in laws) or any(map(setting.parents, leaves)):
        return False
    stems = {member and member[0] for member in map(setting.member, leaves)}
    if len(stems) == 1 and None not in stems and setting.is_independent_across(leaves, ()):
        return True
    return len(leaves) == 1 or all(setting.are_independent({leaf}, leaves - {leaf}) for leaf in leaves)


def product_density(setting: Setting, leaves: set[Expr]) -> JointDensity | None:
    """For two independent continuous variables."""
    variables = sorted(leaves, key=str)
    laws = [law for variable in variables if (law := setting.law_of(variable)) and not setting.parents(variable)]
    if len(laws) != 2 or len(leaves) != 2 or not setting.are_independent({variables[0]}, {variables[1]}):
        return None
    if any(law.discrete or law.pieces[1:] for law in laws):
        return None
    first = setting.point_for(variables[0])
    points = first, setting.point_for(variables[1], [first])
    factors = [substitute(law.pieces[0].density, {law.variable: at}) for law, at in zip(laws, points, strict=True)]
    gaps = [gap for law, at in zip(laws, points, strict=True) for gap in regions.gaps_around(law, at)]
    return JointDensity(tuple(variables), points, Factors(*factors), tuple(gaps))


def ranges_in_joint(setting: Setting, given: Given) -> list[Basic]:
    """Where a held variable of a joint density lies."""
    laws = {variable: setting.found.get((variable, ())) for variable in held(given)}
    return [Span(law.low, law.high).condition(variable) for variable, law in laws.items() if law]


def law_for(setting: Setting, part: Expr, given: Given, derive: Derive) -> tuple[Expr, Law]:
    """The variable that stands for the part, and its law under the conditions. What is derived is written."""
    if setting.leaves(part) == {part}:
        law, pins = setting.law_of(part), setting.pins(given)
        if law is not None and setting.parents(part) == pins.keys() and len(pins) == len(given):
            _require_possible(setting, pins)
            return part, law.substituted(pins)
        variable = part
    else:
        variable = setting.name_for(part, "M Z W" if isinstance(part, Optimum) else "Z W V")
    if (variable, given) not in setting.found:
        setting.found[variable, given] = _found(setting, variable, part, given, derive)
    return variable, setting.found[variable, given]


def _require_possible(setting: Setting, pins: dict[Expr, Expr]) -> None:
    for variable, value in pins.items():
        law = setting.law_of(variable)
        if law is not None and value != variable:
            verdict = setting.work.facts.holds(law.support(value))
            if verdict is False:
                raise InputError(f"the condition {text(equation(variable, value))} is impossible")
            if verdict is None and len(law.pieces) == 1:
                span = law.pieces[0].span
                setting.work.need(law.inside(span if law.discrete else Span(span.low, span.high), value))


def _found(setting: Setting, variable: Expr, part: Expr, given: Given, derive: Derive) -> Law:
    joint = setting.joint_of(setting.leaves(part, *given))
    point = setting.point_for(variable, given)
    is_pinned = len(setting.pins(given)) == len(given)
    if isinstance(joint, JointTable) and not held(given):
        return _from_table(setting, joint, variable, part, given, derive)
    if isinstance(joint, JointDensity) and variable == part and is_pinned:
        return _conditional(setting, joint, variable, given, derive) if given else _marginal(setting, joint, variable)
    if isinstance(joint, JointGaussian) and variable == part and is_pinned and len(given) == 1:
        return _gaussian_given(setting, variable, given, derive)
    if given:
        raise CannotDerive(f"no rule gives the law of {text(average(Expectation, [part], given))[2:-1]}")
    if is_gaussian(setting, part):
        setting.work.say(
            "A linear function of independent or jointly Gaussian variables is Gaussian, so its mean and variance fix its law."
        )
        return _gaussian(setting, variable, variable, [derive(setting, kind(part)) for kind in (Expectation, Variance)])
    if variable == part and setting.parents(part):
        return functions.mixture(setting, variable, point, derive)
    inner = part_with_a_law(setting, part, ())
    if inner is not None and inner != part:
        source, law = law_for(setting, inner, (), derive)
        return functions.transformed(setting, variable, substitute(part, {inner: source}), source, law, derive)
    return functions.law_of_total(setting, variable, part, derive)


def _law(variable: Expr, point: Symbol, pieces: list[Piece], discrete: bool) -> Law:
    return Law(variable, point, tuple(pieces), discrete, Symbol("p" if discrete else "f"), is_derived=True)


def _from_table(setting: Setting, table: JointTable, variable: Expr, part: Expr, given: Given, derive: Derive) -> Law:
    used = tables.variables_in(setting, table, part)
    values = dict.fromkeys(substitute(part, dict(zip(used, cell, strict=True))) for cell in table.marginal(used))
    ordered = sorted(values) if all(value.is_number for value in values) else list(values)
    masses = {value: derive(setting, average(Probability, [equation(part, value)], given)) for value in ordered}
    pieces = [Piece(mass, Span.closed(value, value)) for value, mass in masses.items() if mass != 0]
    return _law(variable, setting.point_for(variable, given), pieces, True)


def _marginal(setting: Setting, joint: JointDensity, variable: Expr) -> Law:
    point = joint.points[joint.variables.index(variable)]
    setting.work.say("The marginal density of {}:", variable)
    return _law(
        variable, point, regions.integrated_out(setting.work, density_label(variable, point), joint, point), False
    )


def _conditional(setting: Setting, joint: JointDensity, variable: Expr, given: Given, derive: Derive) -> Law:
    work, ((other, value),) = setting.work, setting.pins(given).items()
    point, (own,) = (
        joint.points[joint.variables.index(variable)],
        set(joint.points) - {joint.points[joint.variables.index(variable)]},
    )
    marginal = law_for(setting, other, (), derive)[1]
    strips = regions.strips(joint.gaps, own, point, work.facts)
    is_free = value.is_Symbol and len(strips) == 1
    if is_free and value != other and not work.facts.holds(strips[0].outer.condition(value)):
        work.need(strips[0].outer.condition(value))
    if value == other and strips[1:]:
        raise CannotDerive(f"the conditional law has several cases; give {text(other)} a value or a range")
    fits = [
        i
        for i, strip in enumerate(strips)
        if is_free or work.facts.decide(Span.closed(strip.outer.low, strip.outer.high).condition(value))
    ]
    at = {own: own if value == other else value}
    below = substitute(marginal.pieces[fits[0]].density, at) if fits else S.Zero
    if below == 0 or below.has(S.ComplexInfinity, S.NaN):
        raise InputError(
            f"the condition {text(equation(other, value))} is impossible: the density of {text(other)} is 0 there"
        )
    strip = strips[fits[0]]
    span = strip.inner.substituted(at)
    case = [strip.outer.condition(own)] * (value == other) + [span.condition(point)]
    rows = [
        Row(
            Quotient(Applied(Symbol("f"), *(at.get(p, p) for p in joint.points)), density_label(other, at[own])),
            Prose("definition"),
        ),
        Row(Quotient(substitute(joint.density, at), below), Prose("put in both")),
    ]
    density = functions.conclude_in(work, density_label(variable, point, [(other, at[own])]), rows, case)
    return _law(variable, point, [Piece(density, span)], False).substituted({own: value} if value == other else {})


def _gaussian(setting: Setting, variable: Expr, subject: Basic, parameters: list[Expr]) -> Law:
    if parameters[1] == 0:
        raise CannotDerive(f"{text(variable)} is constant, and has no density")
    if not setting.work.facts.positive(parameters[1]) and not isinstance(subject, Conditional):
        setting.work.need(Compare(parameters[1], ">", 0))
    law = law_of_family("Normal", tuple(parameters))
    setting.work.say("So {}.", Compare(subject, "~", Applied(Word.of("Normal"), *parameters)))
    return replace(
        law.substituted({law.variable: setting.point_for(variable, parameters)}), random=variable, name=Symbol("f")
    )


def _gaussian_given(setting: Setting, variable: Expr, given: Given, derive: Derive) -> Law:
    work, ((other, value),) = setting.work, setting.pins(given).items()
    slope = Quotient(Covariance(variable, other), Variance(other))
    work.say(
        "{} is uncorrelated with {}. The two are jointly Gaussian, so they are independent, and fixing {} only shifts it:",
        Terms(variable, -Factors(slope, other)),
        other,
        other,
    )
    centre = Terms(Expectation(variable), Factors(slope, Terms(value, -Expectation(other))))
    spread = Terms(Variance(variable), -Quotient(Covariance(variable, other) ** 2, Variance(other)))
    parameters = []
    for kind, line in ((Expectation, centre), (Variance, spread)):
        values = {
            node: Factors(known)
            for node in subexpressions(line)
            if isinstance(node, Expectation | Variance | Covariance) and (known := setting.value_of(node)) is not None
        }
        rows = [Row(line, Prose("from that decomposition")), Row(substitute(line, values), Prose("put in the values"))]
        node = average(kind, [variable], given)
        setting.lemmas[node] = work.conclude(node, rows)
        setting.cited.setdefault(given, {})[kind(variable)] = setting.lemmas[node]
        parameters.append(setting.lemmas[node])
    return _gaussian(setting, variable, Conditional(variable, *given), parameters)
