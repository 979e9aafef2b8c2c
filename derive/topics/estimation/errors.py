"""The observed information, from which standard errors come."""

from __future__ import annotations

from sympy import Add, Expr, S, Symbol, log

from derive.core.algebra import expand
from derive.core.data import DataSum
from derive.core.exact import substitute
from derive.core.nodes import Sign, subexpressions
from derive.core.rational import factored
from derive.rules.data_sums import centred, is_inside_a_sum, over
from derive.rules.powers import size
from derive.topics.estimation.curvature import second_slopes, where_slopes_vanish
from derive.topics.estimation.likelihood import slope_of
from derive.topics.estimation.maximum import Maximiser


def observed_information(maximiser: Maximiser) -> dict[tuple[Symbol, Symbol], Expr]:
    """Minus the Hessian at the estimate, by pairs of estimates. One at an end of the support has no entry."""
    setting, objective, hats = maximiser.setting, maximiser.objective, maximiser.hats
    sample, smooth = setting.sample, list(maximiser.slopes)
    if objective.extra.has(Sign) or any(slope.has(Sign) for slope in maximiser.slopes.values()):
        return {}
    if maximiser.search is None:
        hessian = second_slopes(objective.formula, smooth, setting)
        at_peak = where_slopes_vanish(hessian, list(maximiser.slopes.values()), setting)
        hessian = {pair: min(at_peak[pair], entry, key=size) for pair, entry in hessian.items()}
        if any(len(maximiser.found[unknown].free_symbols & set(smooth)) for unknown in smooth):
            hessian = {pair: expand(centred(entry, setting.mean_of)) for pair, entry in hessian.items()}
    else:
        # Σ (xᵢ/λ)^k stays whole, since Σ xᵢ^k alone may overflow.
        priors, hessian = second_slopes(objective.extra, smooth, setting), {}
        for pair, entry in second_slopes(objective.term, smooth, setting).items():
            split = over(sample, entry)
            is_whole = any(is_inside_a_sum(split, unknown) for unknown in smooth)
            hessian[pair] = (DataSum(_with_logs_together(entry), sample.size) if is_whole else split) + priors[pair]
    information = {(a, b): -entry for (a, b), entry in hessian.items()}
    for unknown in maximiser.at_a_kink:
        # The second derivative is 0 between the kinks; the sum of the squared scores has the same mean.
        slope = slope_of(objective.term, unknown, setting.facts)
        squared = substitute(slope, {node: S.One for node in subexpressions(slope) if isinstance(node, Sign)}) ** 2
        information |= {
            pair: S.Zero for other in hats for pair in ((unknown, other), (other, unknown)) if other in smooth
        }
        information[unknown, unknown] = over(sample, squared)
    return {(hats[a], hats[b]): substitute(entry, hats) for (a, b), entry in information.items()}


def _with_logs_together(entry: Expr) -> Expr:
    """(log x − log λ)², multiplied out, cancels all its digits when x is near λ."""
    parts: dict[Expr, Expr] = {}
    for term in Add.make_args(entry):
        weight, logs = term.as_independent(log, as_Add=False)
        number, weight = weight.as_coeff_Mul()
        parts[weight] = parts.get(weight, S.Zero) + number * logs
    return Add(*(weight * factored(logs) for weight, logs in parts.items()))
