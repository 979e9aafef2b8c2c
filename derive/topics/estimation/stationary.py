"""Solving one score equation, where it has a single root and the objective peaks there."""

from __future__ import annotations

from dataclasses import dataclass

from sympy import Add, Basic, Expr, Mul, S, Symbol, sqrt

from derive.core.algebra import base_and_exponent, collect, differentiate, expand, multiplied_out
from derive.core.data import DataSum, is_datum, statistics_in
from derive.core.exact import release, substitute
from derive.core.facts import ZERO, Facts
from derive.core.law import Span
from derive.core.logic import Compare, equation
from derive.core.nodes import Factors, Indicator, Quotient, Terms, depends
from derive.core.rational import factored
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.rules.data_sums import centred, direction, is_inside_a_sum, opened
from derive.rules.equations import isolate, neat
from derive.rules.powers import merged, oriented, size
from derive.rules.rule import Stuck
from derive.rules.tidy import over_common_denominator
from derive.topics.estimation.setting import Setting


@dataclass(frozen=True)
class Peak:
    root: Expr
    # The equations that lead from slope = 0 to the root.
    rows: list[Row]
    # What must be assumed of a prior for the root to be a peak.
    needs: tuple[Basic, ...] = ()


def with_means(expression: Expr, setting: Setting) -> tuple[Expr, Prose]:
    """With x̄ for (1/n) Σ xᵢ if that is shorter; and the reason to give."""
    sums = dict.fromkeys(s for s in statistics_in(expression) if isinstance(s, DataSum) and is_datum(s.body))
    means = {total: total.size * setting.mean_of(total.body) for total in sums}
    shorter = merged(substitute(expression, means), setting.facts)
    shorter = min(shorter, neat(shorter, setting.facts), key=size) if means else expression
    written = [equation(setting.mean_of(total.body), total / total.size) for total in sums]
    is_gain = setting.sample.size.is_Integer or _count(shorter, setting.sample.size) < _count(
        expression, setting.sample.size
    ) - len(sums)
    return shorter if is_gain else expression, Prose("with ") + Prose.listing(written)


def _count(expression: Expr, part: Expr) -> int:
    return int(expression.count(part))


def peak_of(slope: Expr, unknown: Symbol, span: Span, setting: Setting) -> Peak | None:
    """None if the equation has no closed form, or its root is not known to be the one maximum."""
    facts, rows = setting.facts, []
    if is_inside_a_sum(slope, unknown):
        slope = opened(slope, [unknown])
        if is_inside_a_sum(slope, unknown):
            return None
        rows.append(Row(equation(slope, 0), Prose("multiply out and split the sums")))
    if any(isinstance(total, DataSum) and total.body.is_Mul for total in statistics_in(slope)) or any(
        name.name.endswith("_bar") for name in slope.free_symbols
    ):
        slope = _about_the_means(slope, setting, rows)
    product = oriented(factored(slope), facts)
    crux = [f for f in Mul.make_args(product) if depends(f, unknown) and _may_vanish(f, facts)]
    if len(crux) != 1 or not (crux[0].is_Add or crux[0] == unknown):
        return None
    way, parts = direction(product / crux[0], facts), collect(multiplied_out(crux[0], unknown), unknown)
    rows += _cleared(slope)
    weight, needs = parts.get(unknown, S.Zero), []
    if setting.priors and way and parts.keys() <= {1, unknown} and not direction(weight, facts):
        needs.append(Compare(-way * weight, ">", 0))
        facts = facts.assume(*needs)
    try:
        if len(parts.keys() - {1}) == 1:
            found = _linear(parts, unknown, way, facts)
        else:
            found = _quadratic(parts, unknown, way, span, setting)
    except Stuck:
        return None
    shorter, reason = (found.root, Prose("")) if found.root.has(Factors) else with_means(found.root, setting)
    last = [Row(equation(unknown, shorter), reason)] * (shorter != found.root)
    if (counted := with_total_count(shorter, setting)) != shorter:
        last.append(Row(equation(unknown, counted), Prose("the counts add up to {}", setting.sample.size)))
    return Peak(counted, [*rows, *found.rows, *last], tuple(needs))


def with_total_count(formula: Expr, setting: Setting) -> Expr:
    counts = [name for name, value in setting.definitions.items() if value.has(Indicator)]
    if len(counts) < 2:
        return formula
    spelled = neat(substitute(formula, {setting.sample.size: Add(*counts)}), setting.facts)
    return min(formula, substitute(spelled, {Add(*counts): setting.sample.size}), key=size)


def _about_the_means(slope: Expr, setting: Setting, rows: list[Row]) -> Expr:
    """Σ xᵢ yᵢ − n x̄ ȳ is Σ (xᵢ − x̄)(yᵢ − ȳ), which also keeps its digits when the data are far from 0."""
    spread = expand(centred(slope, setting.mean_of))
    outside = substitute(spread, dict.fromkeys(statistics_in(spread), Symbol("#")))
    if spread == expand(slope) or any(name.name.endswith("_bar") for name in outside.free_symbols):
        return slope
    spread = factored(spread)
    rows.append(Row(equation(spread, 0), Prose("write the sums about the means")))
    return spread


def _may_vanish(factor: Expr, facts: Facts) -> bool:
    base, power = base_and_exponent(factor)
    return bool(facts.signs(base) & ZERO) and not facts.negative(power)


def _cleared(slope: Expr) -> list[Row]:
    if (fraction := over_common_denominator(slope)) is not None:
        top, bottom = fraction
    else:
        top, bottom = slope.as_numer_denom() if slope.is_Mul else (slope, S.One)
    return [Row(equation(top, 0), Prose("multiply by {}", bottom))] * (bottom != 1)


def _linear(parts: dict[Expr, Expr], unknown: Symbol, way: int, facts: Facts) -> Peak:
    """weight · part + constant = 0, where the part rises or falls with the unknown."""
    ((part, weight),) = (pair for pair in parts.items() if pair[0] != 1)
    constant = parts.get(S.One, S.Zero)
    if way * direction(weight, facts) * direction(differentiate(part, unknown), facts) != -1:
        raise Stuck
    weight, constant = (weight, -constant) if direction(weight, facts) > 0 else (-weight, constant)
    weight, constant = neat(weight, facts), neat(constant, facts)
    rows = [Row(equation(weight * part, constant), Prose("collect the terms in {}", unknown))]
    steps = isolate(part, constant / weight, unknown, facts)
    rows += [Row(equation(part, constant / weight), Prose("divide by {}", weight))] * (weight != 1)
    if part.is_Pow and part.base == unknown and part.exp != -1:  # SymPy would take the root of each factor
        root = Factors(constant / weight) ** (1 / part.exp)
        reason = Prose("take the positive root") if part.exp == 2 else steps[0].reason
        return Peak(root, [*rows, Row(equation(unknown, root), reason)])
    rows += [Row(equation(step.left, step.right), step.reason) for step in steps]
    root = rows[-1].expression.operands[1]
    shortest = min(root, neat(root, facts), key=size)
    return Peak(shortest, rows + [Row(equation(unknown, shortest), Prose("cancel"))] * (shortest != root))


def _quadratic(parts: dict[Expr, Expr], unknown: Symbol, way: int, span: Span, setting: Setting) -> Peak:
    """The root inside the range, where the sign of the quadratic at an end shows that the other is beyond it."""
    facts = setting.facts
    if parts.keys() - {1} != {unknown, unknown**2} or not (opening := direction(parts[unknown**2], facts)):
        raise Stuck
    coefficients = {degree: neat(opening * parts.get(unknown**degree, S.Zero), facts) for degree in (2, 1, 0)}
    curve = Terms(
        *(Factors(c) * unknown**d if c.is_Add and d else c * unknown**d for d, c in coefficients.items() if c)
    )
    is_greater = way * opening < 0
    end = span.low if is_greater else span.high
    if not way or end.is_infinite or direction(expand(substitute(release(curve), {unknown: end})), facts) >= 0:
        raise Stuck
    a, b, c = (with_total_count(coefficient, setting) for coefficient in coefficients.values())
    counted = f", with the counts adding up to {text(setting.sample.size)}" * ([a, b, c] != [*coefficients.values()])
    radical = sqrt(Factors(neat(b**2 - 4 * a * c, facts)))
    root = Quotient(Terms(radical, -b) if is_greater else Terms(-b, -radical), 2 * a) if b else radical / (2 * a)
    rows = [
        Row(equation(curve, 0), Prose("collect the powers of {}", unknown)),
        Row(equation(unknown, root), Prose(f"quadratic formula{counted}; the other root is out of range")),
    ]
    return Peak(root, rows)


def is_zero(expression: Expr) -> bool:
    return bool(expression == 0 or Add(*multiplied_out(expression)) == 0 or factored(expression) == 0)
