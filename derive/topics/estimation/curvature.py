"""The check that a stationary point is a maximum, by the second derivative or the Hessian."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, combinations_with_replacement

from sympy import Expr, Symbol

from derive.core.algebra import expand, linear
from derive.core.data import DataSum, Slope, statistics_in
from derive.core.exact import substitute
from derive.core.forms import Determinant, Grid, GridRow
from derive.core.logic import all_of, equation
from derive.core.nodes import depends
from derive.core.rational import factored
from derive.core.solution import Prose, Row
from derive.rules.data_sums import direction
from derive.rules.equations import neat
from derive.topics.estimation.likelihood import Objective, slope_of
from derive.topics.estimation.setting import Setting
from derive.topics.estimation.stationary import is_zero

Pair = tuple[Symbol, Symbol]
Hessian = dict[Pair, Expr]


def second_slopes(formula: Expr, unknowns: Sequence[Symbol], setting: Setting) -> Hessian:
    slopes = {unknown: slope_of(formula, unknown, setting.facts) for unknown in unknowns}
    upper = {(a, b): slope_of(slopes[a], b, setting.facts) for a, b in combinations_with_replacement(unknowns, 2)}
    return upper | {(b, a): entry for (a, b), entry in upper.items()}


def as_grid(entries: Mapping[Pair, Expr], unknowns: Sequence[Symbol]) -> Expr:
    if len(unknowns) == 1:
        return entries[unknowns[0], unknowns[0]]
    return Grid(*(GridRow(*(entries[a, b] for b in unknowns)) for a in unknowns))


def write_hessian(setting: Setting, objective: Objective, unknowns: Sequence[Symbol]) -> Hessian:
    hessian = second_slopes(objective.formula, unknowns, setting)
    for a, b in combinations_with_replacement(unknowns, 2):
        setting.work.write(Slope(objective.name, a, b), [Row(hessian[a, b], Prose("differentiate again"))])
    return hessian


def why_concave(setting: Setting, objective: Objective, hessian: Hessian, unknowns: Sequence[Symbol]) -> Prose | None:
    """Why the objective is concave in these unknowns everywhere, if a rule shows that it is."""
    if len(unknowns) == 1:
        entry = hessian[unknowns[0], unknowns[0]]
        word = "negative" if setting.facts.negative(entry) else "never positive"
        return Prose(f"This is {word}") if direction(entry, setting.facts) < 0 else None
    if any(
        direction(entry, setting.facts) >= 0 and entry != 0 for entry in _extra_curves(setting, objective, unknowns)
    ):
        return None
    single = second_slopes(objective.term, unknowns, setting)
    is_regular = not any(map(setting.ends_with, unknowns)) and not setting.sample.covariates
    if is_regular and not any(depends(entry, setting.sample.datum) for entry in single.values()):
        return Prose(
            "The Hessian of the log-likelihood is free of the observations. It therefore equals its own mean, which is "
            "minus the covariance matrix of the score, and has no positive eigenvalue"
        )
    is_rank_one = all(is_zero(single[a, a] * single[b, b] - single[a, b] ** 2) for a, b in combinations(unknowns, 2))
    if is_rank_one and all(direction(single[a, a], setting.facts) < 0 for a in unknowns):
        return Prose(
            "Each observation adds a negative multiple of an outer product to the Hessian in "
        ) + Prose.listing(list(unknowns)) + ", which therefore has no positive eigenvalue"  # fmt: skip
    return None


def _extra_curves(setting: Setting, objective: Objective, unknowns: Sequence[Symbol]) -> list[Expr]:
    """The priors are independent, so their Hessian is diagonal."""
    return [second_slopes(objective.extra, [unknown], setting)[unknown, unknown] for unknown in unknowns]


def where_slopes_vanish(hessian: Hessian, slopes: Sequence[Expr], setting: Setting) -> Hessian:
    """Each equation slope = 0 gives one sum in terms of the unknowns."""
    known: dict[Expr, Expr] = {}
    stand_in = Symbol("#sum")
    for slope in slopes:
        slope = substitute(slope, known)
        sums = [s for s in statistics_in(slope) if isinstance(s, DataSum) and depends(s, setting.sample.datum)]
        for total in sorted(sums, key=lambda each: -len(each.free_symbols))[:1]:
            if line := linear(substitute(slope, {total: stand_in}), stand_in):
                known[total] = factored(-line[1] / line[0])
    upper = {entry: neat(substitute(entry, known), setting.facts) for entry in dict.fromkeys(hessian.values())}
    return {pair: upper[entry] for pair, entry in hessian.items()}


def write_at_the_estimate(
    setting: Setting, objective: Objective, hessian: Hessian, hats: Mapping[Symbol, Symbol], unknowns: Sequence[Symbol]
) -> bool:
    """Write the Hessian at the estimate, and say why it is negative definite. False if no rule shows that."""
    work, blocks = setting.work, _blocks(hessian, unknowns)
    reasons: list[Prose] = []
    minors: list[Expr] = []
    for block in blocks:
        first = hessian[block[0], block[0]]
        if len(block) == len(unknowns) == 2:
            minors.append(neat(expand(first * hessian[block[1], block[1]] - hessian[block] ** 2), setting.facts))
        if len(block) == 1 and direction(first, setting.facts) < 0:
            continue
        if (
            minors
            and len(blocks) == 1
            and (direction(first, setting.facts), direction(minors[0], setting.facts)) == (-1, 1)
        ):
            continue
        if len(block) == 1 or (reason := why_concave(setting, objective, hessian, block)) is None:
            return False
        reasons.append(reason)
    name = work.fresh("H M")
    setting.meanings[name] = as_grid({(a, b): Slope(objective.name, a, b) for a, b in hessian}, unknowns)
    what = "this second derivative" if len(unknowns) == 1 else "the Hessian"
    work.say(f"Let {{}} be {what} at the estimate.", name)
    at = all_of([equation(*pair) for pair in hats.items()])
    work.write(name, [Row(substitute(as_grid(hessian, unknowns), hats), Prose("the score is 0 there"))], at)
    if len(unknowns) == 1:
        work.say("This is negative, so the one stationary point is the maximum.")
    elif len(blocks) == len(unknowns):
        work.say("It is diagonal with negative entries, so the one stationary point is the maximum.")
    elif reasons:
        rest = ", and the other diagonal entries are negative" * (len(blocks) > 1)
        work.blocks.append(reasons[0] + f"{rest}. So the stationary point is the maximum.")
    else:
        work.write(Determinant(name), [Row(substitute(minors[0], hats), Prose("multiply out"))], at)
        work.say("The first entry is negative and the determinant positive, so the stationary point is the maximum.")
    return True


def _blocks(hessian: Hessian, unknowns: Sequence[Symbol]) -> list[tuple[Symbol, ...]]:
    """The groups of unknowns with no cross term between them."""
    blocks: list[tuple[Symbol, ...]] = []
    for unknown in unknowns:
        tied = [block for block in blocks if any(hessian[unknown, other] != 0 for other in block)]
        blocks = [*(block for block in blocks if block not in tied), (*(s for block in tied for s in block), unknown)]
    return blocks
