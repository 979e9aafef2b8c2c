"""The rules of expectation algebra. Each rewrites one average, or returns None."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

from sympy import Add, Expr, Mul, S

from derive.core.algebra import linear, multiplied_out
from derive.core.exact import substitute
from derive.core.forms import Covariance, Optimum
from derive.core.joint import JointGaussian, JointTable
from derive.core.logic import AllOf, Compare, equation
from derive.core.nodes import Expectation, Factors, Indicator, Probability, Quotient, Sum, Terms, Variance
from derive.notation.layout import ordered_terms
from derive.topics.expectation import as_table
from derive.topics.several.setting import Setting
from derive.topics.several.terms import Given, added, average, held, is_event, parts_of, together

MOST_CASES = 24
Move = tuple[Expr, str]
Rule = Callable[[Setting, Expr], Move | None]


def mean(statistic: Expr, given: Given) -> Expr:
    return average(Expectation, [statistic], given)


def covariance(first: Expr, second: Expr, given: Given) -> Expr:
    return (
        average(Variance, [first], given)
        if first == second
        else average(Covariance, sorted((first, second), key=str), given)
    )


def of_constant(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    if all(setting.free(given, statistic) for statistic in statistics):
        return None
    word = "known" if given and setting.leaves(*statistics) else "constant"
    if isinstance(node, Expectation | Probability):
        value = statistics[0] if isinstance(node, Expectation) else Indicator(statistics[0])
        return Factors(value), f"it is {word}"
    return S.Zero, f"what is {word} does not vary"


def with_itself(_setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    is_square = len(statistics) == 2 and statistics[0] == statistics[1]
    return (covariance(statistics[0], statistics[0], given), "covariance with itself") if is_square else None


def put_in_condition(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    moved = tuple(substitute(statistic, setting.pins(given)) for statistic in statistics)
    return None if moved == statistics else (average(type(node), moved, given), "put in the given value")


def put_in_conjunct(setting: Setting, node: Expr) -> Move | None:
    """X = 1 and X + Y = 3 is X = 1 and Y = 2."""
    (event, *_), given = parts_of(node)
    if not isinstance(event, AllOf):
        return None
    pins, parts = setting.pins(event.args), []
    for part in event.args:
        moved = part if setting.pins((part,)) else substitute(part, pins)
        leaves = setting.leaves(moved)
        if moved != part:
            is_equation = len(leaves) == 1 and isinstance(moved, Compare) and moved.operators == ("=",)
            line = linear(moved.operands[0] - moved.operands[1], min(leaves)) if is_equation else None
            moved = equation(min(leaves), -line[1] / line[0]) if line and line[0].is_number else part
        parts.append(moved)
    return None if tuple(parts) == event.args else (average(Probability, [together(parts)], given), "the same event")


def drop_condition(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    if setting.leaves(*statistics) & held(given):
        return None
    for condition in given:
        rest = tuple(other for other in given if other != condition)
        if setting.are_independent(setting.leaves(*statistics), setting.leaves(condition), rest):
            return average(type(node), statistics, rest), "independence"
    return None


def combination(setting: Setting, statistic: Expr, given: Given, expands: bool = True) -> dict[Expr, Expr]:
    """The weight of each part that varies, in writing order. The constant term is the weight of 1."""
    weights: dict[Expr, Expr] = {}
    whole = Add(*multiplied_out(statistic, powers=expands))
    for term in ordered_terms(whole, [leaf if leaf.is_Symbol else leaf.args[0] for leaf in setting.leaves(whole)]):
        moving = [factor for factor in Mul.make_args(term) if setting.free(given, factor)]
        constant = Mul(*(factor for factor in Mul.make_args(term) if factor not in moving))
        weights[Mul(*moving)] = weights.get(Mul(*moving), S.Zero) + constant
    return {part: weight for part, weight in weights.items() if weight != 0}


def multiply_out(setting: Setting, node: Expr) -> Move | None:
    (statistic, *_), given = parts_of(node)
    if not isinstance(node, Expectation):
        return None
    terms = [[f for f in Mul.make_args(term) if setting.free(given, f)] for term in Add.make_args(statistic)]
    if all((len(moving) == 1 and moving[0].is_Add) or len(multiplied_out(Mul(*moving))) == 1 for moving in terms):
        return None
    opened = added([weight * part for part, weight in combination(setting, statistic, given).items()])
    return mean(opened, given), "multiply out"


def linearity(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    if isinstance(node, Probability):
        return None
    weights = [combination(setting, statistic, given) for statistic in statistics]
    if all(list(own.values()) == [1] and statistic in own for own, statistic in zip(weights, statistics, strict=True)):
        return None
    if isinstance(node, Expectation):
        terms = [weight if part == 1 else weight * mean(part, given) for part, weight in weights[0].items()]
        is_known = any(setting.leaves(weight) for weight in weights[0].values())
        return added(terms), "take out what is known" if is_known else "linearity of expectation"
    first, second = ([pair for pair in own.items() if pair[0] != 1] for own in (weights[0], weights[-1]))
    if isinstance(node, Covariance):
        terms = [a * b * covariance(s, t, given) for s, a in first for t, b in second]
        return added(terms), "covariance is bilinear, and ignores constants"
    terms = [a**2 * covariance(s, s, given) for s, a in first]
    terms += [2 * a * b * covariance(s, t, given) for (s, a), (t, b) in combinations(first, 2)]
    return added(terms), "variance of a linear combination" if first[1:] else "a factor comes out squared"


def independence(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    if isinstance(node, Covariance):
        first, second = (setting.free(given, statistic) for statistic in statistics)
        return (S.Zero, "independence") if setting.are_independent(first, second, given) else None
    if isinstance(node, Variance):
        return None
    is_mean = isinstance(node, Expectation)
    factors = _factors(statistics[0]) if is_mean else _conjuncts(statistics[0])
    for factor in factors:
        own = [f for f in factors if setting.free(given, f) <= setting.free(given, factor)]
        rest = [f for f in factors if f not in own]
        if rest and setting.are_independent(setting.free(given, *own), setting.free(given, *rest), given):
            parts = (Mul(*group) if is_mean else together(group) for group in (own, rest))
            return Factors(*(average(type(node), [part], given) for part in parts)), "independence"
    return None


def _factors(statistic: Expr) -> list[Expr]:
    """With the exponential of a sum as a product."""
    powers = [factor.as_base_exp() for factor in Mul.make_args(statistic)]
    return [base**term for base, power in powers for term in (multiplied_out(power) if base.is_number else [power])]


def _conjuncts(event: Expr) -> list[Expr]:
    return list(event.args) if isinstance(event, AllOf) else [event]


def by_covariance(setting: Setting, node: Expr) -> Move | None:
    """The mean of a square or a product, where its variance or covariance is the easier."""
    (statistic, *_), given = parts_of(node)
    is_square = statistic.is_Pow and statistic.exp == 2
    pair = (statistic.base,) * 2 if is_square else Mul.make_args(statistic)
    if not isinstance(node, Expectation) or len(pair) != 2:
        return None
    spread = covariance(pair[0], pair[1], given)
    is_total = [isinstance(part, Sum) or bool(setting.sample_behind(part)) for part in pair]
    is_linear = all(total or setting.leaves(part) == {part} for total, part in zip(is_total, pair, strict=True))
    if not (setting.has_value(spread) or (any(is_total) and is_linear)):
        return None
    means = mean(pair[0], given) ** 2 if is_square else Factors(mean(pair[0], given), mean(pair[1], given))
    return Terms(spread, means), f"the {'variance' if is_square else 'covariance'} identity, rearranged"


def by_means(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    if not isinstance(node, Variance | Covariance):
        return None
    product, means = statistics[0] * statistics[-1], [mean(statistic, given) for statistic in statistics]
    is_bare = all(setting.leaves(statistic) == {statistic} for statistic in statistics)
    leaves = setting.free(given, product)
    is_together = (len(leaves) == 1 and all(map(setting.has_law, leaves))) or setting.joint_of(leaves)
    is_implied = any(
        isinstance(each, Expectation) and each.args[0].is_Mul and setting.leaves(each.args[0]) == leaves
        for each in setting.known
    )
    if is_bare and not (
        is_together or is_implied or setting.has_value(mean(product, given)) or any(map(setting.parents, leaves))
    ):
        return None
    return from_means(node, product, means, given)


def from_means(node: Expr, product: Expr, means: list[Expr], given: Given) -> Move:
    if isinstance(node, Variance):
        return Terms(mean(product, given), -(means[0] ** 2)), "variance from the first two moments"
    return Terms(mean(product, given), -Factors(*means)), "covariance from the mean of the product"


def by_ratio(setting: Setting, node: Expr) -> Move | None:
    """A condition that is an event."""
    (statistic, *_), given = parts_of(node)
    events = [condition for condition in given if is_event(condition)]
    if not events or not isinstance(node, Expectation | Probability):
        return None
    for variable in setting.pins(tuple(events)):
        law = setting.law_of(variable)
        if not (law.discrete if law else isinstance(setting.joint_of({variable}), JointTable)):
            return None
    if not all(map(setting.has_law, setting.leaves(statistic, *events))):
        return None
    rest, event = tuple(held(given)), together(events)
    below = average(Probability, [event], rest)
    if isinstance(node, Probability):
        return Quotient(average(Probability, [together([statistic, event])], rest), below), "conditional probability"
    return Quotient(mean(statistic * Indicator(event), rest), below), "definition of the conditional mean"


def by_conditioning(setting: Setting, node: Expr) -> Move | None:
    """The laws of total expectation, variance and covariance."""
    statistics, given = parts_of(node)
    outer = _conditioners(setting, setting.free(given, *statistics), given, statistics)
    if not outer or len(setting.pins(given)) < len(given):
        return None
    inner = (*given, *outer)
    law = setting.law_of(outer[0])
    word = "expectation" if isinstance(node, Expectation) else "probability"
    is_declared_by_cases = _is_declared_by_cases(setting, outer[0])
    law = as_table(law, MOST_CASES) if law and is_declared_by_cases else law
    if law and law.is_table and len(outer) == 1 and (is_declared_by_cases or isinstance(node, Probability)):
        if not isinstance(node, Expectation | Probability):
            product, means = statistics[0] * statistics[-1], [mean(statistic, given) for statistic in statistics]
            return from_means(node, product, means, given)
        cases = [equation(outer[0], piece.span.low) for piece in law.pieces]
        terms = [
            Factors(average(type(node), statistics, (*given, case)), average(Probability, [case], given))
            for case in cases
        ]
        return added(terms), f"law of total {word}"
    if isinstance(node, Expectation | Probability):
        return mean(average(type(node), statistics, inner), given), f"law of total {word}"
    means = [mean(statistic, inner) for statistic in statistics]
    total = Terms(mean(average(type(node), statistics, inner), given), average(type(node), means, given))
    return total, f"law of total {type(node).__name__.lower()}"


def _is_declared_by_cases(setting: Setting, variable: Expr) -> bool:
    cases = [case for law in setting.laws.values() for case, _ in law.branches]
    cases += [case for node in setting.known for case in parts_of(node)[1] if is_event(case)]
    return variable in setting.leaves(*cases)


def _conditioners(setting: Setting, leaves: set[Expr], given: Given, statistics: tuple[Expr, ...]) -> list[Expr]:
    fixed = set(setting.pins(given))
    if any(setting.ancestors(variable) & leaves for variable in fixed):
        return []
    counts = setting.leaves(*(part.high for statistic in statistics for part in statistic.atoms(Sum))) - fixed
    ordered = sorted(leaves, key=lambda leaf: (-len(setting.ancestors(leaf)), str(leaf)))
    declared = (parts_of(node) for node in setting.known if not isinstance(node, Probability))
    stated = {v for own, conditions in declared if setting.leaves(*own) & leaves for v in setting.pins(conditions)}
    outer = counts or setting.parents(ordered[0]) - fixed or stated - fixed
    if outer or len(leaves) < 2 or any(statistic.has(Sum, Optimum) for statistic in statistics):
        return sorted(outer, key=str)
    is_gaussian = isinstance(setting.joint_of(leaves), JointGaussian)
    is_apart = all(map(setting.has_law, leaves)) and setting.are_independent({ordered[0]}, set(ordered[1:]), given)
    # A table is the easier to take case by case.
    tables = [leaf for leaf in ordered if (law := setting.law_of(leaf)) and law.is_table]
    return (tables or ordered)[-1:] if is_gaussian or is_apart else []
