"""Fisher information, and the Cramér-Rao bound."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations_with_replacement

from sympy import Expr, Matrix, S, Symbol, log

from derive.core.algebra import linear
from derive.core.data import DataSum, Sample, Slope, accented
from derive.core.errors import CannotDerive
from derive.core.exact import map_args, substitute
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Applied, Expectation, Factors, Sign, Terms, Variance, depends, subexpressions
from derive.core.rational import factored
from derive.core.solution import Prose, Row, Solution
from derive.notation.printing import text
from derive.rules.data_sums import summed
from derive.rules.equations import neat
from derive.rules.powers import size
from derive.topics.estimation.curvature import Hessian, as_grid
from derive.topics.estimation.likelihood import density_of_one, log_term, require_real, slope_of
from derive.topics.estimation.setting import Setting
from derive.topics.estimation.stationary import is_zero
from derive.topics.expectation import combine, expect_as


def fisher(setting: Setting) -> Solution:
    """Of one observation; or of the whole sample, where covariates make the observations differ."""
    work, sample, unknowns = setting.work, setting.sample, setting.unknowns
    for unknown in unknowns:
        require_real(setting, unknown)
        if setting.ends_with(unknown):
            raise CannotDerive(
                f"the support depends on {text(unknown)}, so the score does not have mean 0, and neither Fisher "
                "information nor the Cramér-Rao bound applies"
            )
    law, at_random = sample.law, {sample.datum: sample.law.random}
    setting.assume(*(substitute(s, at_random) for s in setting.facts.statements if sample.datum in s.free_symbols))
    name, term = Applied(work.fresh("ell h"), *unknowns), substitute(log_term(setting), at_random)
    work.say("The log-likelihood of one observation {} is", law.random)
    density = log(Factors(substitute(density_of_one(setting), at_random)))
    work.write(name, [Row(density, Prose("the log of the density")), Row(term, Prose("laws of logarithms"))])
    slopes = {unknown: slope_of(term, unknown, setting.facts) for unknown in unknowns}
    for unknown, slope in slopes.items():
        work.write(Slope(name, unknown), [Row(slope, Prose("differentiate"))])
    subject = Applied(work.fresh("I J"), *unknowns)
    is_lone = len(unknowns) == 1 and not sample.covariates
    entries = _entries(setting, name, slopes, subject if is_lone else None)
    if sample.covariates:
        work.say("The observations are independent, so their information adds up:")
        each = as_grid({pair: DataSum(entry, sample.size) for pair, entry in entries.items()}, unknowns)
        entries = {pair: summed(entry, sample.size) for pair, entry in entries.items()}
        rows = [Row(each, Prose("sum over the sample")), Row(as_grid(entries, unknowns), Prose("take out constants"))]
        work.write(subject, rows)
    elif not is_lone:
        work.say("So the information in one observation is")
        entries = {pair: min(entry, factored(entry), key=size) for pair, entry in entries.items()}
        work.write(subject, [Row(as_grid(entries, unknowns), Prose("collect the entries"))])
    result = as_grid(entries, unknowns)
    _state_bound(setting, {pair: work.with_numbers(entry) for pair, entry in entries.items()})
    setting.in_typed_symbols()
    solution = setting.finish("Fisher information", subject, result, "information")
    of_one = (block.law if isinstance(block, Sample) and not sample.covariates else block for block in solution.blocks)
    return replace(solution, blocks=tuple(of_one))


def _entries(setting: Setting, name: Expr, slopes: dict[Symbol, Expr], subject: Expr | None) -> Hessian:
    work, law, unknowns, entries = setting.work, setting.sample.law, setting.unknowns, {}
    for (row, a), (column, b) in combinations_with_replacement(enumerate(unknowns, 1), 2):
        if slopes[a].has(Sign) or slopes[b].has(Sign):
            work.say("The slope jumps, so use the product of the scores:")
            statistic = _without_signs(slopes[a] * slopes[b])
            reason = Prose("the mean of {}", Factors(Slope(name, a), Slope(name, b)))
        else:
            curve = slope_of(slopes[a], b, setting.facts)
            work.write(Slope(name, a, b), [Row(curve, Prose("differentiate again"))])
            statistic, reason = -curve, Prose("the mean of {}", Terms(-Slope(name, a, b)))
        rows = [Row(Expectation(statistic), reason)]
        place = f"{row}{column}" if unknowns[1:] else "1"
        label = work.fresh(f"I_{place} J_{place}") if subject is None else subject
        if subject is not None:
            work.say("The information in one observation is")
        if not depends(statistic, law.random):
            entries[a, b] = entries[b, a] = work.conclude(label, [Row(statistic, reason + ", a constant")])
        elif linear(statistic, law.random):
            rows.append(
                Row(substitute(statistic, {law.random: Expectation(law.random)}), Prose("linearity of expectation"))
            )
            entries[a, b] = entries[b, a] = combine(work, law, label, rows)
        else:
            entries[a, b] = entries[b, a] = expect_as(work, law, statistic, label, rows)
    return entries


def _without_signs(product: Expr) -> Expr:
    """sign(u)² is 1, and sign(u) is |u|/u, except where u is 0."""
    signs = {node: Absolute(node.args[0]) / node.args[0] for node in subexpressions(product) if isinstance(node, Sign)}

    def squared_away(node: Expr) -> Expr:
        return S.One if node.is_Pow and node.base in signs and node.exp == 2 else map_args(node, squared_away)

    return substitute(squared_away(product), signs)


def inverse_diagonal(matrix: Matrix) -> list[Expr] | None:
    """The diagonal of the inverse, or None if there is no inverse."""
    whole = matrix.det(method="laplace")
    if is_zero(whole):
        return None
    minors = (
        matrix.minor_submatrix(k, k).det(method="laplace") if matrix.rows > 1 else S.One for k in range(matrix.rows)
    )
    return [minor / whole for minor in minors]


def _state_bound(setting: Setting, entries: Hessian) -> None:
    work, sample, unknowns = setting.work, setting.sample, setting.unknowns
    if any(entry.has(S.Infinity, S.NaN) for entry in entries.values()):
        return
    diagonal = inverse_diagonal(Matrix([[entries[a, b] for b in unknowns] for a in unknowns]))
    if diagonal is None:
        work.say("This has no inverse: the parameters are not identifiable, and there is no Cramér-Rao bound.")
        return
    count = S.One if sample.covariates else sample.size
    bounds = [
        Compare(Variance(accented(unknown, "hat")), ">=", neat(entry / count, setting.facts))
        for unknown, entry in zip(unknowns, diagonal, strict=True)
    ]
    source = Prose("") if sample.covariates else Prose(" from {} independent observations", count)
    work.blocks.append(
        Prose("By the Cramér-Rao bound, any unbiased estimator") + source + " has " + Prose.listing(bounds) + "."
    )
