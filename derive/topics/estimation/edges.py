"""Maxima that no zero of the score shows: at an end of the support, and at a kink."""

from __future__ import annotations

from sympy import Add, Expr, S, Symbol

from derive.core.algebra import differentiate, linear, separate
from derive.core.data import DataSum, Largest, Median, Smallest, is_by_row
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import substitute
from derive.core.law import Span
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Cases, Maximum, Minimum, Quotient, Terms, depends
from derive.core.solution import Condition, Prose
from derive.notation.printing import text
from derive.rules.data_sums import direction
from derive.rules.equations import neat, solved
from derive.topics.estimation.likelihood import Objective, write_slope
from derive.topics.estimation.setting import Setting, links_of


def bounds_from_data(setting: Setting, unknown: Symbol) -> list[Compare]:
    """What the support asks of the unknown, such as θ ≥ max xᵢ. The support is taken to include its ends."""
    sample, law = setting.sample, setting.sample.law
    fixed = links_of(Span(law.low, law.high).condition(sample.datum))
    facts = setting.work.scope.facts.assume(*(link for link in fixed if link.free_symbols.isdisjoint(setting.unknowns)))
    found: list[tuple[str, Expr]] = []
    for link in links_of(Span.closed(law.low, law.high).condition(sample.datum)):
        if depends(link, unknown):
            left, sign, bound = solved(link, [unknown], facts).links[0]
            if left != unknown or depends(bound, unknown):
                raise CannotDerive(f"cannot tell for which {text(unknown)} the data lie in the support")
            found.append((sign, bound))
    if len(found) == 2 and found[0] == (">=", -found[1][1]) and found[1][0] == ">=":
        found = [(">=", Absolute(found[1][1]))]
    return [Compare(unknown, sign, _extreme(bound, sign[0] == ">", setting)) for sign, bound in found]


def _extreme(bound: Expr, is_largest: bool, setting: Setting) -> Expr:
    datum, size = setting.sample.datum, setting.sample.size
    if not is_by_row(bound):
        return bound
    line = linear(bound, datum)
    if line and line[0].is_number and not is_by_row(line[1]):
        return line[0] * (Largest if is_largest == bool(line[0] > 0) else Smallest)(datum, size) + line[1]
    return (Largest if is_largest else Smallest)(bound, size)


def at_the_support(setting: Setting, objective: Objective, unknown: Symbol) -> Expr | None:
    """The estimate, if the objective only rises or only falls wherever the data are possible."""
    work, bounds = setting.work, bounds_from_data(setting, unknown)
    span = setting.span_of(unknown, *bounds)
    work.say("The support depends on {}, so look at the sign of the slope:", unknown)
    slope = write_slope(setting, objective, unknown)
    if len({bound.operators for bound in bounds}) > 1:
        work.conditions.append(Condition(Compare(span.low, "<=", span.high)))
    if slope == 0 and not span.low.is_infinite and not span.high.is_infinite:
        work.say(
            "The likelihood is the same for every {} from {} to {}, so each of them is a maximum. "
            "The middle one is given.",
            unknown,
            span.low,
            span.high,
        )
        return Quotient(Terms(span.low, span.high), 2)
    way = direction(slope, setting.facts)
    if not way:
        work.blocks.append(Prose("It can have either sign, and the data ask for ") + Prose.listing(bounds) + ".")
        return None
    end, is_reached = (span.high, span.high_closed) if way > 0 else (span.low, span.low_closed)
    if not is_reached and not end.free_symbols:
        raise never_peaks(unknown, end)
    trend, side = ("positive, so it rises", "largest") if way > 0 else ("negative, so it falls", "smallest")
    work.say(
        f"The slope is never 0. It is {trend.replace(' it ', ' {} ')} with {{}}, "
        f"and the {side} {{}} that the data allow is best.",
        objective.name.args[0],
        unknown,
        unknown,
    )
    return end


def at_the_higher_end(setting: Setting, unknown: Symbol, span: Span, way: int) -> Expr:
    """The estimate, where the slope has one sign all along the span."""
    end, is_reached = (span.high, span.high_closed) if way > 0 else (span.low, span.low_closed)
    if not is_reached:
        raise never_peaks(unknown, end)
    sign = "negative" if way < 0 else "positive"
    setting.work.say(f"The slope in {{}} is always {sign}, so the best value is the end {{}}.", unknown, end)
    return end


def at_either_end(setting: Setting, unknown: Symbol, span: Span, slope: Expr) -> Expr:
    """The estimate, where the slope has one sign all along the span: that of `slope`, which is not known."""
    work = setting.work
    work.say(
        "The slope has the sign of {} for every {}, so the best value is the end that it points to.", slope, unknown
    )
    if span.low_closed and span.high_closed:
        return Cases(span.high, work.stated(Compare(slope, ">=", 0)), span.low, S.true)
    if not span.low_closed and not span.high_closed:
        raise InputError(f"there is no maximum: the range of {text(unknown)} includes neither of its ends")
    need = work.stated(Compare(slope, ">=" if span.high_closed else "<=", 0))
    work.conditions.append(Condition(need))
    work.say("The range includes only one end, so there is a maximum only if {}.", need)
    return span.high if span.high_closed else span.low


def never_peaks(unknown: Symbol, end: Expr) -> InputError:
    return InputError(f"there is no maximum: the likelihood keeps rising as {text(Compare(unknown, 'to', end))}")


def at_both_ends(setting: Setting, first: Symbol, second: Symbol) -> dict[Symbol, Expr]:
    """Two unknowns that share the ends of a flat density, as in Uniform(μ − δ, μ + δ)."""
    sample, law = setting.sample, setting.sample.law
    (a, b), (c, d) = ([differentiate(end, unknown) for unknown in (first, second)] for end in (law.low, law.high))
    is_flat = not depends(law.pieces[0].density, law.variable) and not sample.covariates and not setting.priors
    if not is_flat or not all(entry.is_number for entry in (a, b, c, d)) or a * d == b * c:
        raise CannotDerive(f"cannot tell which {text(first)} and {text(second)} fit the support best")
    least, greatest = _extreme(sample.datum, False, setting), _extreme(sample.datum, True, setting)
    setting.work.say(
        "The likelihood falls as the support widens, so the best one just holds the data: it runs from {} to {}.",
        least,
        greatest,
    )
    origin = dict.fromkeys((first, second), S.Zero)
    low, high = least - substitute(law.low, origin), greatest - substitute(law.high, origin)
    values = {first: d * low - b * high, second: a * high - c * low}
    return {unknown: neat(value / (a * d - b * c), setting.facts) for unknown, value in values.items()}


def at_the_median(setting: Setting, objective: Objective, unknown: Symbol) -> Expr | None:
    """The estimate, if the unknown enters only through −c Σ |uᵢ − θ|."""
    moving = Add(*(term for term in Add.make_args(objective.formula) if depends(term, unknown)))
    weight, total = separate(moving, unknown)
    if not (isinstance(total, DataSum) and isinstance(total.body, Absolute) and setting.facts.negative(weight)):
        return None
    line = linear(total.body.args[0], unknown)
    if line is None or line[0] not in (1, -1) or line[1].free_symbols & set(setting.unknowns):
        return None
    centre = -line[1] / line[0]
    setting.work.say("{} has a kink in {} at each {}. Between the kinks:", objective.name.args[0], unknown, centre)
    write_slope(setting, objective, unknown)
    setting.work.say(
        "The sum counts the values above {} less those below it. So the slope is positive up to the median and "
        "negative after it, and the median is the maximum. With an even number of values, any point between the "
        "middle two is as good; their midpoint is given.",
        unknown,
    )
    return Median(centre, total.size)


def clipped(value: Expr, low: Expr | None, high: Expr | None) -> Expr:
    value = value if low is None else Maximum(low, value)
    return value if high is None else Minimum(high, value)
