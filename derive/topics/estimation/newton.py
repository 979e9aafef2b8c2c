"""Score equations with no closed form: the smallest system, and Newton's update for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sympy import Expr, S, Symbol

from derive.core.algebra import differentiate, expand
from derive.core.data import Slope
from derive.core.forms import Grid, GridRow, Raised
from derive.core.law import Span
from derive.core.logic import Compare
from derive.core.nodes import Applied, DerivativeAt, Factors, Quotient, Terms
from derive.core.solution import Display, Prose, Row
from derive.rules.data_sums import direction
from derive.rules.powers import merged, size
from derive.topics.estimation.likelihood import Objective, slope_of
from derive.topics.estimation.setting import Setting
from derive.topics.estimation.stationary import is_zero, with_means


def smallest_equation(slope: Expr, unknown: Symbol, setting: Setting) -> tuple[Expr, Expr]:
    """The shortest positive multiple of the slope, and the factor that gives it."""
    powers = range(3 if setting.facts.positive(unknown) else 1)
    factors = [unknown**power / count for count in (S.One, setting.sample.size) for power in powers]
    forms = {factor: merged(expand(slope * factor, powers=False), setting.facts) for factor in factors}
    forms = {factor: expand(with_means(form, setting)[0], powers=False) for factor, form in forms.items()}
    best = min(forms, key=lambda factor: size(forms[factor]))
    return forms[best], best


def write_single_update(setting: Setting, crux: Expr, unknown: Symbol) -> bool:
    """Newton's method on crux = 0. Returns whether the crux is known to fall, so that it has one root at most."""
    work = setting.work
    name = Applied(work.fresh("g h q"), unknown)
    derivative = Applied(Symbol(f"{name.args[0]}'"), unknown)
    setting.meanings[derivative] = DerivativeAt(name, unknown, unknown, 1)
    work.say("This has no closed form in {}. Call its left side {}:", unknown, name)
    work.write(name, [Row(crux, Prose("the equation to solve"))])
    slope = slope_of(crux, unknown, setting.facts)
    work.write(derivative, [Row(slope, Prose("differentiate"))])
    work.say("Newton's method repeats")
    work.blocks.append(Display(Compare(unknown, "gets", Terms(unknown, -Quotient(name, derivative)))))
    return direction(slope, setting.facts) < 0


def write_joint_update(setting: Setting, objective: Objective, unknowns: Sequence[Symbol]) -> None:
    work = setting.work
    point, hessian = Grid(*map(GridRow, unknowns)), work.fresh("H M")
    gradient = Grid(*(GridRow(Slope(objective.name, unknown)) for unknown in unknowns))
    work.say("With {} the matrix of these second derivatives, Newton's method repeats", hessian)
    work.blocks.append(Display(Compare(point, "gets", Terms(point, -Factors(Raised(hessian, -1), gradient)))))


def moves_with_the_data(setting: Setting, term: Expr, spans: Mapping[Symbol, Span]) -> dict[str, Symbol]:
    """The unknown that a shift of the data only shifts, or else the one that a change of unit only scales."""
    sample, law = setting.sample, setting.sample.law
    if sample.covariates or setting.priors or len(law.pieces) > 1:
        return {}
    along = differentiate(term, sample.datum)
    for unknown, span in spans.items():
        own = differentiate(term, unknown)
        if span == Span() == law.pieces[0].span and is_zero(along + own):
            return {"location": unknown}
        is_free = span == Span(S.Zero) and (law.low, law.high) == (0, S.Infinity) and not law.discrete
        if is_free and is_zero(merged(expand(sample.datum * along + unknown * own + 1), setting.facts)):
            return {"scale": unknown}
    return {}
