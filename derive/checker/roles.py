"""What each relation of a chain is meant as: a definition, a condition, a step from an equation, or a claim."""

from __future__ import annotations

import re

from sympy import Expr, S, log

from derive.checker import heads
from derive.checker.chain import CONCLUDES, CONDITION, NEAR_LEAD, Chain, is_constant, is_derivative
from derive.checker.equations import Equation, solved_name
from derive.checker.findings import Finding
from derive.checker.following import as_next_equation
from derive.checker.judge import Judge
from derive.checker.observed import as_observed
from derive.checker.sides import Side
from derive.checker.stating import ORDERS
from derive.checker.trial import Trial
from derive.checker.usage import names_in
from derive.core import forms
from derive.core.forms import Density, Derivative
from derive.core.model import AVERAGES, MOMENTS, stem_of
from derive.core.nodes import Applied, Binder, Integral, Sum, contains
from derive.notation.working.definitions import target_of

_IMPOSES = re.compile(
    r"\b(solv|set|suppos|assum|let|requir|equat|impos|want|need|constraint|subject|such that|satisf|if|when|given"
    r"|where|consider|defin|with|denot|take|choose|put)",
    re.IGNORECASE,
)
_BEYOND_ALGEBRA = (*MOMENTS, Binder, Derivative)
_NORMALISERS = frozenset("cCkKA")
_HOLDS = Finding("holds")


def judge_link(chain: Chain, index: int) -> Finding:
    chain.findings.append(Finding("unchecked"))  # stays if time runs out
    finding = _opening(chain) if index == 0 else _step(chain, index)
    finding = (finding.verdict in ("fails", "unchecked") and as_observed(chain, index)) or finding
    before, after = (chain.statement.units.get(at, "").removesuffix("s") for at in (index, index + 1))
    is_converted = finding.differs and before and after and before != after
    chain.findings[-1] = Finding("unchecked", "the two sides have different units") if is_converted else finding
    return chain.findings[-1]


def _step(chain: Chain, index: int) -> Finding:
    link, before = chain.statement.links[index], chain.expression(index)
    # In f'(x) = 0 = ..., and after a row of dots, the row goes on from the side before.
    is_arithmetic = is_constant(chain.expression(index + 1))
    is_after_condition = chain.findings[index - 1] is CONDITION and is_constant(before) and not is_arithmetic
    start = index - (is_after_condition or chain.sides[index].is_gap)
    judge, left, right = (
        chain.judge_between(start, index + 1, link.sign),
        chain.expression(start),
        chain.expression(index + 1),
    )
    if left is None or right is None:
        return judge.verdict()
    if chain.sides[index + 1].is_gap:
        return Finding("unchecked", "steps are left out here")
    if is_after_condition:
        chain.equation = Equation(right, "=", before, chain.differentiated_by, is_posed=True)
        if heads.is_open(chain, left):
            return heads.DEFINITION
    is_last = index == len(chain.statement.links) - 1
    is_stationary = right == 0 and link.sign == "=" and chain.is_derivative
    if (
        link.mark in ("!", ":")
        or is_stationary
        or (is_last and chain.is_solved_next and _changes_names(chain, left, right))
    ):
        return _HOLDS if judge.holds() else chain.impose(left, link.sign, right)
    finding = judge.verdict()
    names_result = finding.verdict == "unchecked" and is_last and link.sign == "=" and right.is_Symbol
    return (
        heads.DEFINITION
        if names_result and heads.is_open(chain, right) and heads.define(chain, right, left)
        else finding
    )


def _opening(chain: Chain) -> Finding:
    link, left, right = chain.statement.links[0], chain.expression(0), chain.expression(1)
    judge = chain.judge_between(0, 1, link.sign)
    if left is None or right is None:
        return heads.DEFINITION if right is not None and heads.define_function(chain, right) else judge.verdict()
    if link.sign == "gets":
        return heads.update(chain, left, right) or heads.adopt(chain, left, right)
    if link.mark == ":":
        return heads.adopt(chain, left, right)
    if link.mark == "!":
        return chain.impose(left, link.sign, right)
    if (known := _as_second_derivative(chain, left)) is not None:
        judge.left = Side.of(known, chain.model)
        return judge.verdict()
    if finding := as_next_equation(chain, judge, Equation(left, "=" if link.sign == "approx" else link.sign, right)):
        return finding
    is_posed = isinstance(left, forms.Raised | log) and chain.is_followed_by_implication
    may_define = link.sign not in ORDERS and not is_posed and left not in chain.knowledge.results
    if may_define and heads.is_open(chain, left):
        if chain.is_derivative and right == 0:
            return chain.impose(left, "=", right)
        if not heads.may_be_claim(chain, left, right):
            return heads.adopt(chain, left, right)
    if link.sign in ORDERS and chain.upcoming and chain.upcoming.follows == "<=>":
        return chain.impose(left, link.sign, right)
    if _is_condition(chain, left, right):
        return _HOLDS if judge.holds() else chain.impose(left, link.sign, right)
    finding = judge.verdict()
    is_settled = not finding.differs or (chain.statement.follows and finding.verdict == "fails")
    return finding if is_settled else _reconsidered(chain, judge, finding, left, right)


def _as_second_derivative(chain: Chain, left: Expr) -> Expr | None:
    """ℓ″(θ), where only ℓ′(θ) has been stated."""
    if not isinstance(left, Derivative) or left.args[2] != 2 or not heads.is_open(chain, left):
        return None
    first = chain.knowledge.results.get(Derivative(*left.args[:2], 1))
    return None if first is None or heads.is_open(chain, first) else Derivative(first, left.args[1], 1)


def _is_condition(chain: Chain, left: Expr, right: Expr) -> bool:
    """A derivative set to 0, a total set to 1, or an equation that the next statement solves."""
    if (
        S.Zero in (left, right)
        and chain.statement.links[0].sign == "="
        and (chain.is_derivative or is_derivative(right))
    ):
        return True
    if left == 1 and contains(right, Integral, Sum, forms.Over):
        return bool(names_in(right, chain.model))
    if right == 1 and contains(left, Integral, Sum, forms.Over) and names_in(left, chain.model) & _NORMALISERS:
        return len(names_in(left, chain.model)) == 1
    if len(chain.statement.links) > 1 or not chain.is_solved_next or chain.is_defined(left):
        return False
    return _has_names(chain, left, right) and (not contains(left, *MOMENTS) or _changes_names(chain, left, right))


def _has_names(chain: Chain, left: Expr, right: Expr) -> bool:
    return bool(names_in(left, chain.model) | names_in(right, chain.model))


def _changes_names(chain: Chain, left: Expr, right: Expr) -> bool:
    before, after = names_in(left, chain.model), names_in(right, chain.model)
    return bool(after - before) or (bool(before) and is_constant(right))


def _reconsidered(chain: Chain, judge: Judge, finding: Finding, left: Expr, right: Expr) -> Finding:
    """A first relation that is no identity may still be a new definition or a condition."""
    name = target_of(left, right)[0]
    is_imposed = chain.is_aside or _IMPOSES.search(chain.statement.lead[-NEAR_LEAD:]) is not None
    if judge.sign not in ORDERS and _can_be_redefined(chain, name):
        return _redefinition(chain, finding, left, right, is_imposed)
    is_about_chance = contains(left, *MOMENTS)
    if finding.verdict == "fails" and is_derivative(left) and right != 0 and CONCLUDES.search(chain.statement.lead):
        return finding
    if _fixes_a_value(chain, left, right) or (chain.is_aside and is_about_chance and _is_about_parameters(chain)):
        return chain.impose(left, judge.sign, right)
    if finding.strangers and is_about_chance and heads.is_open(chain, left):
        return heads.adopt(chain, left, right)
    is_short = len(chain.statement.links) == 1 or is_constant(right) or solved_name(right) is not None
    is_unexplained = finding.verdict == "unchecked" and (bool(finding.strangers) or judge.sign in ORDERS)
    is_about_parameters = not is_about_chance or bool(finding.strangers) or not right.free_symbols
    if (is_short and is_unexplained and not chain.statement.follows) or (
        is_imposed and is_about_parameters and _has_names(chain, left, right)
    ):
        return chain.impose(left, judge.sign, right)
    return finding


def _fixes_a_value(chain: Chain, left: Expr, right: Expr) -> bool:
    """np = 6 cannot be meant for every n and p."""
    is_algebra = not any(isinstance(node, _BEYOND_ALGEBRA) for node in chain.model.unfolded(left))
    if len(chain.statement.links) > 1 or chain.statement.follows or not is_algebra or not is_constant(right):
        return False
    trial = Trial(chain.model, [left], solved=chain.knowledge.solved_worlds)
    return chain.statement.links[0].sign == "=" and any(
        trial.depends_on(left, stem_of(n)) for n in names_in(left, chain.model)
    )


def _is_about_parameters(chain: Chain) -> bool:
    """As "and P(X = 1) = P(X = 2)" is, of a law that has some."""
    laws = [chain.model.law_of(symbol.name) for side in chain.expressions for symbol in side.free_symbols]
    return chain.statement.lead.strip(" ,") == "and" and all(law and law.parameters for law in laws)


def _can_be_redefined(chain: Chain, name: Expr) -> bool:
    """A name that a `given` defined keeps its meaning."""
    is_call = heads.function_head(chain) is not None and not contains(name, *AVERAGES)
    if not is_call and solved_name(name) is None:
        return False
    is_defined_name = name.is_Symbol or isinstance(name, Applied)
    return not is_defined_name or heads.is_stated(chain, name) or heads.is_open(chain, name)


def _redefinition(chain: Chain, finding: Finding, left: Expr, right: Expr, is_imposed: bool) -> Finding:
    name = target_of(left, right)[0]
    is_stated, is_open = heads.is_stated(chain, name), heads.is_open(chain, name)
    is_fixed = not is_stated and heads.is_fixed(chain, name)
    # A document may quote the density of another law under the same letter.
    may_be_quoted = isinstance(name, Density) and not names_in(name, chain.model) & chain.knowledge.given
    is_near_miss = finding.slip is not None and not is_imposed and not finding.strangers
    if finding.verdict == "fails" and isinstance(left, forms.Raised) and isinstance(right, forms.Grid):
        return finding
    if is_stated and (update := heads.update(chain, left, right)):
        return update
    if finding.verdict == "fails" and (
        is_near_miss or not chain.statement.opens_display or (is_fixed and not may_be_quoted)
    ):
        return finding
    if may_be_quoted and is_fixed and not is_open:
        return Finding("unchecked", "it is not the density of the law stated earlier; it may be that of another")
    # f(x | M) is another function than f(x).
    earlier = chain.model.definition_of(name) if isinstance(name, Applied) else None
    is_another = earlier is not None and len(earlier.parameters) != len(name.args) - 1
    adopted = heads.adopt(chain, left, right)
    if is_another or is_imposed or finding.strangers or is_open or not is_stated or not right.free_symbols:
        return adopted
    return Finding("unchecked", "it differs from the earlier definition, and is taken as a new one")
