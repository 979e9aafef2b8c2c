"""Numbers that come from data which the document does not list, as in "here x̄ = 2.4"."""

from __future__ import annotations

from sympy import Expr

from derive.checker.attempts import USING, attempts
from derive.checker.chain import Chain, is_constant
from derive.checker.equations import solved_name, unadorned
from derive.checker.findings import Finding
from derive.checker.rounding import decimals_in
from derive.checker.trial import Trial
from derive.checker.usage import names_in
from derive.core.model import MOMENTS, as_density, stem_of
from derive.core.nodes import subexpressions

OBSERVED = Finding("assumed", "a value from the data")


def as_observed(chain: Chain, index: int) -> Finding | None:
    """A claim that a formula of the sample is some number cannot be meant for every sample."""
    left, right, model = chain.expression(index), chain.expression(index + 1), chain.model
    sign = chain.statement.links[index].sign
    if left is None or right is None or sign not in ("=", "approx") or not is_constant(right):
        return None
    if right == 0 and not (chain.statement.is_inline or solved_name(chain.expressions[0]) is not None):
        return None
    stems = {stem_of(key) for key in model.laws if "*" in key and stem_of(key).lower() not in model.definitions}
    moments = [node for node in subexpressions(left) if isinstance(node, MOMENTS)]
    is_posterior = all((density := as_density(node)) is not None and density.given for node in moments)
    if not stems or not is_posterior:
        return None
    # With every statistic in it stated earlier, it is arithmetic, and can be wrong.
    first, second = chain.sides[index : index + 2]
    filled = (each.left for each in attempts(first, second, model, chain.knowledge, []) if each.note == USING)
    if not moments and any(not names_in(each, model) for each in filled):
        return Finding("holds", USING) if chain.judge_between(index, index + 1, sign).holds() else None
    if not (unadorned(left) or moments or _varies_with_the_sample(chain, left)):
        return None
    chain.knowledge.claims[left] = right
    chain.knowledge.rounded |= decimals_in(right) if sign == "approx" else set()
    chain.equation = None
    return OBSERVED


def _varies_with_the_sample(chain: Chain, formula: Expr) -> bool:
    trial = Trial(chain.model, [formula], solved=chain.knowledge.solved_worlds)
    data = (name for stem in trial.model.indexed for name in {stem, stem.swapcase()})
    return any(trial.depends_on(formula, stem) for stem in data)
