"""Whether a statement is the next step in solving the equations before it, and if so whether it follows."""

from __future__ import annotations

import re
from dataclasses import replace

from sympy import S, Symbol

from derive.checker import heads
from derive.checker.chain import CONCLUDES, Chain
from derive.checker.equations import Equation, Inference, solved_name, unadorned
from derive.checker.findings import Finding
from derive.checker.judge import Judge
from derive.checker.stating import ORDERS
from derive.checker.usage import names_in
from derive.core.forms import Optimum, Unknown
from derive.core.model import stem_of
from derive.core.nodes import Extremum, contains
from derive.documents.passages import IMPLIED

_INTRODUCES = re.compile("[Ll]et|where|defin")
# A value that is reached in these ways need not be a zero of the derivative before it.
_NOT_STATIONARY = re.compile(r"\b(kink|boundary|end ?point|constraint|threshold|steps?\b|iterat)", re.IGNORECASE)
_BOTH_SIGNS = re.compile(r"\\pm|\\mp|±")


def as_next_equation(chain: Chain, judge: Judge, equation: Equation) -> Finding | None:
    """The verdict, or None if the statement stands on its own."""
    statement, previous, premises = chain.statement, chain.thread.previous, _premises(chain, equation)
    is_new_derivative = chain.is_derivative and equation.right != 0
    if not premises or equation.sign not in ("=", *ORDERS) or is_new_derivative or isinstance(equation.left, Unknown):
        return None
    if contains(equation.right, Optimum, Extremum) and not statement.follows:  # θ̂ = max xᵢ solves no equation
        return None
    premises = _with_own_solution(chain, equation, premises)
    equation = _as_root(chain, equation, premises[0])
    known = set[str]().union(*(names_in(premise.residual, chain.model) for premise in premises))
    plain = equation.substituted(unadorned(equation.residual))
    own, unknown = names_in(plain.residual, chain.model), solved_name(plain.left)
    if not own & known or (unknown is not None and not names_in(unknown, chain.model) & known):
        return None
    # n ≤ 28 would hold at every small n that is tried.
    is_equivalence = equation.sign in ORDERS and premises[0].sign in ORDERS and own == known
    if not is_equivalence and not heads.is_open(chain, equation.left) and judge.holds():
        return Finding("holds")

    is_direct = previous is not None and (previous.equation is not None or previous.is_derivative)
    is_estimate = bool(unadorned(equation.left))
    is_continuation = is_direct and own <= known and _reads_as_next_step(chain, plain, premises[0])
    names_other_roots = bool(_BOTH_SIGNS.search(statement.text) or (chain.upcoming and chain.upcoming.lead == "or"))
    inference = Inference(
        chain.knowledge, chain.model, premises, equation, statement.follows == "<=>" and not names_other_roots
    )
    # With no sign that it is meant to follow, it can hold as a step but cannot fail as one.
    if statement.follows or is_estimate or is_continuation:
        finding = inference.verdict()
    else:
        finding = Finding("holds" if inference.follows() else "unchecked")
    # With no arrow, it may be another equation of a system.
    is_system = len(known) > 1 and unknown is None and not (finding.slip or "").startswith("a sign")
    is_apart = is_estimate or (finding.verdict == "fails" and own < known)
    is_other = statement.follows == IMPLIED or (not statement.follows and is_apart)
    if finding.verdict != "holds" and is_system and is_other:
        return chain.impose(equation.left, equation.sign, equation.right)
    if finding.verdict == "unchecked" and not statement.follows and not (is_estimate and is_direct):
        return None
    is_posed = premises[0].is_posed or bool(statement.follows)
    chain.equation = replace(equation, unknowns=premises[0].unknowns, is_posed=is_posed)
    chain.origin = (previous.origin if previous and previous.equation else []) or premises[:1]
    return finding


def _with_own_solution(chain: Chain, equation: Equation, premises: list[Equation]) -> list[Equation]:
    """A summary gives each estimate again, long after the equation for it."""
    unknown = unadorned(equation.left).get(solved_name(equation.left))
    if (
        unknown not in chain.knowledge.solutions
        or chain.statement.follows
        or unknown in premises[0].residual.free_symbols - premises[0].right.free_symbols
    ):
        return premises
    return [Equation(unknown, "=", chain.knowledge.solutions[unknown], is_posed=True), *premises]


def _as_root(chain: Chain, equation: Equation, premise: Equation) -> Equation:
    """λ₁ = 3 and λ₂ = 1 each give a root of an equation in λ."""
    used = premise.residual.free_symbols
    is_numbered = equation.left.is_Symbol and equation.left not in used and not equation.right.free_symbols
    unknown = Symbol(stem_of(equation.left.name)) if is_numbered else None
    return replace(equation, left=unknown) if used == {unknown} else equation


def _premises(chain: Chain, equation: Equation) -> list[Equation]:
    """The open equations, after any that the chain just before this one implies."""
    previous, premises, follows = chain.thread.previous, chain.thread.premises, chain.statement.follows
    last = None if previous is None or previous.equation else previous.expression(-1)
    if previous is None or last is None:
        return premises
    is_zero, is_estimate = S.Zero in (equation.left, equation.right), bool(unadorned(equation.left))
    if previous.is_derivative and not chain.is_derivative and (is_zero or follows or is_estimate):
        if not follows and solved_name(equation.left) is not None and _NOT_STATIONARY.search(chain.statement.lead):
            return []
        return [Equation(last, "=", S.Zero, previous.differentiated_by, is_posed=True), *premises]
    head, is_identity = previous.expression(0), all(finding.verdict == "holds" for finding in previous.findings)
    if follows and head is not None and not is_identity and not chain.is_defined(head):
        return [Equation(head, previous.statement.links[-1].sign, last), *premises]
    return premises if follows or is_estimate or is_zero or solved_name(equation.left) is not None else []


def _reads_as_next_step(chain: Chain, equation: Equation, premise: Equation) -> bool:
    statement, is_solved = chain.statement, solved_name(equation.left) is not None
    if (equation.sign == "=") != (premise.sign == "=") or chain.is_derivative:
        return False
    if not statement.opens_display:
        return premise.is_posed or (is_solved and not statement.is_inline)
    is_fresh = _INTRODUCES.search(statement.lead) or (not is_solved and chain.is_followed_by_implication)
    return premise.is_posed and not is_fresh and (not statement.is_inline or bool(CONCLUDES.search(statement.lead)))
