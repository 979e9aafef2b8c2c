"""The law of one variable among several: a marginal, a conditional, or that of a function of them."""

from __future__ import annotations

from sympy import Add, Basic, Expr, Rational, S, Symbol

from derive.core.algebra import is_natural
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import substitute
from derive.core.forms import Element, Optimum
from derive.core.joint import JointDensity, JointGaussian, JointTable
from derive.core.law import Law, Piece, Span
from derive.core.logic import AllOf, AnyOf, Compare, all_of, equation
from derive.core.nodes import (
    Expectation,
    Extremum,
    Factors,
    Probability,
    Quotient,
    Sum,
    Variance,
    subexpressions,
)
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.topics.several import (
    convolutions,
    extremes,
    functions,
    gaussians,
    generating,
    mixtures,
    regions,
    shares,
    sums,
    tables,
)
from derive.topics.several.algebra import Move
from derive.topics.several.functions import Derive, plain_law
from derive.topics.several.gaussians import is_gaussian
from derive.topics.several.setting import EVERY, INDEX, Setting
from derive.topics.several.terms import (
    Given,
    average,
    density_label,
    held,
    joint_label,
    parts_of,
    together,
)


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
            is_own = _has_own_law(setting, part, pins)
            if len(pins) == len(given) and (is_own or isinstance(joint, JointDensity | JointGaussian)):
                return part
            if _is_seen_through_child(setting, part, given) or shares.total_given(setting, part, given):
                return part
        elif isinstance(part, AllOf | AnyOf):
            continue
        elif (
            isinstance(part, Optimum)
            or (not is_polynomial(setting, statistic) and functions.is_total(setting, part))
            or (not is_polynomial(setting, statistic) and is_gaussian(setting, part))
            or (not is_polynomial(setting, statistic) and _is_better_whole(setting, part))
        ):
            return part
    return None


def _is_seen_through_child(setting: Setting, variable: Expr, given: Given) -> bool:
    """Whether the condition is the value of a child, so that Bayes' rule applies to the two laws."""
    pins = setting.pins(given)
    if len(pins) != 1 or len(given) != 1 or variable not in setting.parents(child := min(pins)):
        return False
    return bool(mixtures.observed_child(setting, variable, given) or product_density(setting, {variable, child}))


def _is_better_whole(setting: Setting, part: Expr) -> bool:
    """A sum with a family's law. Two continuous terms are integrated over their region instead."""
    total = generating.total_of(setting, part) if part.is_Add else None
    return total is not None and (total.family.discrete or len(total.sources) > 2)


def mean_as_total(setting: Setting, node: Expr) -> Move | None:
    """The mean of a sample that is not Gaussian is reached through the law of its sum."""
    statistics = parts_of(node)[0]
    means = [part for part in statistics[0].free_symbols if setting.sample_behind(part)]
    if len(means) != 1 or is_polynomial(setting, statistics[0]) or is_gaussian(setting, means[0]):
        return None
    return sums.sample_mean(setting, node)


def _has_own_law(setting: Setting, variable: Expr, pins: dict[Expr, Expr]) -> bool:
    """Whether its declared law applies: its parameters are fixed, and nothing else that is fixed bears on it."""
    parents = setting.parents(variable)
    others = pins.keys() - parents
    is_apart = not others or setting.are_independent({variable}, set(others), tuple(parents))
    return setting.law_of(variable) is not None and parents <= pins.keys() and is_apart


def is_polynomial(setting: Setting, formula: Basic) -> bool:
    """Whether the algebra of expectations can take it apart."""
    if formula.is_Add or formula.is_Mul or (formula.is_Pow and is_natural(formula.exp)) or isinstance(formula, Sum):
        return all(is_polynomial(setting, part) for part in formula.args)
    return bool(formula.is_Symbol or isinstance(formula, Element) or not setting.leaves(formula))


def product_density(setting: Setting, leaves: set[Expr]) -> JointDensity | None:
    """For two continuous variables that are independent, or of which one is the other's only parent."""
    variables = sorted(leaves, key=lambda leaf: (bool(setting.parents(leaf)), str(leaf)))
    laws = [law for variable in variables if (law := setting.law_of(variable))]
    if len(laws) != 2 or len(leaves) != 2 or any(law.discrete or law.pieces[1:] for law in laws):
        return None
    parents = setting.parents(variables[1])
    is_apart = not parents and setting.are_independent({variables[0]}, {variables[1]})
    if setting.parents(variables[0]) or not (is_apart or parents == {variables[0]}):
        return None
    first = setting.point_for(variables[0])
    points = first, setting.point_for(variables[1], [first])
    laws[1] = laws[1].substituted({laws[1].variable: points[1], variables[0]: first})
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
        if law is not None and _has_own_law(setting, part, pins) and len(pins) == len(given):
            _require_possible(setting, pins)
            return part, setting.law_under(part, pins)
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
    if variable == part and given and is_pinned and is_gaussian(setting, Add(variable, *setting.pins(given))):
        return gaussians.given_others(setting, variable, given, derive)
    if variable == part and len(given) == 1 and (law := _given_one(setting, variable, given, derive)):
        return law
    if given:
        raise CannotDerive(f"no rule gives the law of {text(average(Expectation, [part], given))[2:-1]}")
    if is_gaussian(setting, part):
        setting.work.say("A linear function of independent or jointly Gaussian variables is Gaussian.")
        return gaussians.named(
            setting, variable, variable, [derive(setting, kind(part)) for kind in (Expectation, Variance)]
        )
    if variable == part and setting.parents(part):
        pair = _pair_with_moving_support(setting, variable)
        return _marginal(setting, pair, variable) if pair else mixtures.mixture(setting, variable, point, derive)
    if stem := setting.sample_behind(part):
        size = setting.length(stem)
        source, law = law_for(setting, Sum(Element(Symbol(stem), INDEX), INDEX, 1, size), (), derive)
        return functions.transformed(setting, variable, source / size, source, law, derive)
    inner = part_with_a_law(setting, part, ())
    if inner is not None and inner != part:
        source, law = law_for(setting, inner, (), derive)
        return functions.transformed(setting, variable, substitute(part, {inner: source}), source, law, derive)
    return _of_several(setting, variable, part, derive)


def _of_several(setting: Setting, variable: Expr, formula: Expr, derive: Derive) -> Law:
    total = generating.total_of(setting, formula)
    spelled = move[0].args[0] if (move := sums.write_out(setting, Expectation(formula))) else formula
    # A convolution is the first course's way, where it runs over an unbroken range.
    is_direct = total and len(total.sources) == 2 and total.family.support(*total.arguments).high is S.Infinity
    if total and not is_direct:
        return generating.by_generating_functions(setting, variable, total, derive)
    if laws := convolutions.finite_laws(setting, spelled):
        return convolutions.by_outcomes(setting, variable, spelled, laws)
    if isinstance(formula, Optimum | Extremum):
        return extremes.extreme(setting, variable, formula, derive)
    if len(setting.leaves(spelled)) != 2 or spelled.has(Sum, Optimum):
        raise CannotDerive(f"no rule gives the law of {text(formula)}")
    draft = setting.draft()
    try:
        law = convolutions.of_two(draft, variable, spelled)
    except CannotDerive:
        if total is None:
            raise
        return generating.by_generating_functions(setting, variable, total, derive)
    setting.adopt(draft)
    return law


def _pair_with_moving_support(setting: Setting, child: Expr) -> JointDensity | None:
    law = setting.law_of(child)
    if law is None or not setting.leaves(law.low, law.high):
        return None
    pair = product_density(setting, {child, *setting.parents(child)})
    if pair is not None and (child, ()) not in setting.found:
        conditions = all_of([Compare(gap, ">", 0) for gap in pair.gaps])
        setting.work.say("By the product rule, where both factors are positive:")
        row = Row(pair.density, Prose("the marginal density times the conditional one"))
        setting.work.write(joint_label(pair.variables, pair.points), [row], conditions)
    return pair


def _given_one(setting: Setting, variable: Expr, given: Given, derive: Derive) -> Law | None:
    if total := shares.total_given(setting, variable, given):
        return shares.given_total(setting, variable, given, total, law_for(setting, variable + total[0], (), derive)[1])
    pins = setting.pins(given)
    if not pins:
        return None
    if mixtures.observed_child(setting, variable, given):
        _require_possible(setting, pins)
        return mixtures.by_bayes(setting, variable, given, derive)
    if setting.parents(child := min(pins)) != {variable} or not product_density(setting, {variable, child}):
        return None
    law_for(setting, child, (), derive)
    pair = _pair_with_moving_support(setting, child)
    return _conditional(setting, pair, variable, given, derive) if pair else None


def _from_table(setting: Setting, table: JointTable, variable: Expr, part: Expr, given: Given, derive: Derive) -> Law:
    found = tables.law_within(setting, table, part, together(given) if given else S.true)
    if found and len(found[0]) > tables.SHOWN_TERMS:
        setting.work.say(
            "For each value, add the cells that give it"
            + ", and divide by the total of those that meet the condition." * bool(given)
            + "." * (not given)
        )
        whole = sum(found[0].values())
        pieces = [
            Piece(Rational(mass / whole), Span.closed(Rational(at), Rational(at)))
            for at, mass in sorted(found[0].items())
        ]
        return plain_law(variable, setting.point_for(variable, given), pieces, True)
    used = tables.variables_in(setting, table, part)
    values = dict.fromkeys(substitute(part, dict(zip(used, cell, strict=True))) for cell in table.marginal(used))
    ordered = sorted(values) if all(value.is_number for value in values) else list(values)
    masses = {value: derive(setting, average(Probability, [equation(part, value)], given)) for value in ordered}
    pieces = [Piece(mass, Span.closed(value, value)) for value, mass in masses.items() if mass != 0]
    return plain_law(variable, setting.point_for(variable, given), pieces, True)


def _marginal(setting: Setting, joint: JointDensity, variable: Expr) -> Law:
    point = joint.points[joint.variables.index(variable)]
    setting.work.say("The marginal density of {}:", variable)
    return plain_law(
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
    if any(work.facts.holds(substitute(condition, at)) is False for condition in joint.conditions):
        raise InputError(f"the condition {text(equation(other, value))} lies on an edge that the support leaves out")
    strip = strips[fits[0]]
    span = strip.inner.substituted(at)
    case = [strip.outer.condition(own)] * (value == other) + [span.condition(point)]
    rows = [
        Row(
            Quotient(joint_label(joint.variables, (at.get(p, p) for p in joint.points)), density_label(other, at[own])),
            Prose("definition"),
        ),
        Row(Quotient(substitute(joint.density, at), below), Prose("put in both")),
    ]
    density = functions.conclude_in(work, density_label(variable, point, [(other, at[own])]), rows, case)
    return plain_law(variable, point, [Piece(density, span)], False).substituted({own: value} if value == other else {})
