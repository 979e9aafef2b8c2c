"""The estimates that a maximiser found, as a solution: their shortest forms, their order and their guards."""

from __future__ import annotations

from sympy import Basic, Expr, S, Symbol

from derive.core.data import Listing, Root, Statistic, for_every_row
from derive.core.exact import substitute
from derive.core.logic import Compare, equation
from derive.core.nodes import Extremum, depends
from derive.core.solution import Condition, Solution
from derive.rules.equations import neat
from derive.rules.powers import size
from derive.topics.estimation.maximum import Maximiser
from derive.topics.estimation.setting import links_of
from derive.topics.estimation.stationary import with_total_count


def solution_of(maximiser: Maximiser, title: str) -> Solution:
    setting, hats, search = maximiser.setting, maximiser.hats, maximiser.search
    shown = _shortest_forms(maximiser)
    waiting = dict(shown)
    while waiting:  # a definition may use only those before it
        unknown = next(u for u, f in waiting.items() if not f.free_symbols & {hats[w] for w in waiting})
        setting.definitions[hats[unknown]] = waiting.pop(unknown)
    cruxes = (substitute(substitute(crux, hats), setting.work.values) for crux in (search.slopes if search else ()))
    answers = (
        *(equation(crux, 0) for crux in cruxes),
        *(equation(hat, shown[unknown]) for unknown, hat in hats.items() if not isinstance(shown[unknown], Root)),
    )
    guards = (*setting.support_guards(S.NaN, is_whole=False), *map(Condition, _ranges_of_estimates(maximiser)))
    estimates = Listing(*hats.values())
    return setting.finish(title, estimates, estimates, "optimum", answers=answers, search=search, guards=guards)


def _shortest_forms(maximiser: Maximiser) -> dict[Symbol, Expr]:
    """With known numbers put in, and other estimates too where that is shorter."""
    setting, hats, shown = maximiser.setting, maximiser.hats, {}
    for unknown, found in maximiser.found.items():
        formula = found if isinstance(found, Root) else substitute(found, hats)
        filled = setting.work.with_numbers(formula)
        shown[unknown] = filled if filled == formula or isinstance(filled, Root) else neat(filled, setting.facts)
    for unknown, formula in shown.items():
        others = {hats[u]: f for u, f in shown.items() if depends(formula, hats[u]) and not f.has(Root, Statistic)}
        if others:
            shorter = with_total_count(neat(substitute(formula, others), setting.facts), setting)
            shown[unknown] = min(formula, shorter, key=size)
    return shown


def _ranges_of_estimates(maximiser: Maximiser) -> list[Basic]:
    """An open end counts as reached by an estimate that is clipped to it, and by any of a mass function.

    A mass function is bounded, so its likelihood has a best value even there.
    """
    setting, hats, found = maximiser.setting, maximiser.hats, []
    is_bounded = setting.sample.law.discrete and not setting.priors
    clipped = {unknown for unknown, formula in maximiser.found.items() if formula.has(Extremum)}
    for link in (link for statement in setting.work.scope.facts.statements for link in links_of(statement)):
        if link.free_symbols & hats.keys():
            left, sign, right = substitute(link, hats).links[0]
            is_closed = sign in "<>" and (is_bounded or bool(link.free_symbols & clipped))
            found += for_every_row(Compare(left, sign + "=" * is_closed, right), setting.sample.size)
    return list(dict.fromkeys(found))
