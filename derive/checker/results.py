"""What a finished chain leaves for later rows to build on, and whether its last side is the right answer."""

from __future__ import annotations

from dataclasses import replace

from derive.checker import heads
from derive.checker.chain import CONDITION, Chain, is_constant
from derive.checker.equations import Equation, Inference, solved_name, unadorned
from derive.checker.stating import ORDERS
from derive.checker.usage import names_in
from derive.notation.working.definitions import target_of

_MOST_PREMISES = 4


def remember(chain: Chain) -> None:
    thread = chain.thread
    thread.has_failure |= any(finding.verdict == "fails" for finding in chain.findings)
    if any(finding.verdict == "unchecked" and finding.differs for finding in chain.findings) and not chain.is_aside:
        chain.knowledge.unsettled.update(*(names_in(side, chain.model) for side in chain.expressions))
    if chain.equation is not None:
        _remember_equation(chain, chain.equation)
    if all(link.sign in ("=", "approx") for link in chain.statement.links):
        _remember_value(chain)
    if chain.equation is not None or not chain.is_aside:
        thread.previous = chain


def _remember_equation(chain: Chain, equation: Equation) -> None:
    """A step replaces the equation that it rearranges. A solution leaves that in place for the other unknowns."""
    thread, knowledge = chain.thread, chain.knowledge
    before = thread.previous.equation if thread.previous else None
    is_step = CONDITION not in chain.findings and before is not None
    replaces = is_step and all(each and solved_name(each.left) is None for each in (before, equation))
    if equation.sign in ("=", *ORDERS):
        thread.premises = [equation, *thread.premises[replaces:]][:_MOST_PREMISES]
    name, value = target_of(equation.left, equation.right)
    if equation.sign != "=" or is_constant(name):
        return
    if name.is_Symbol and name not in value.free_symbols:
        knowledge.solutions[unadorned(name).get(name, name)] = value
        if unadorned(name):
            heads.define(chain, name, value)
    elif not chain.is_derivative:
        knowledge.claims[equation.left] = equation.right


def _remember_value(chain: Chain) -> None:
    ends_in_condition = chain.findings[-1] is CONDITION
    head, value = chain.expression(0), chain.expression(-1 - ends_in_condition)
    is_equation = chain.findings[0] is CONDITION or (chain.equation is not None and not ends_in_condition)
    if head is not None and head.is_Symbol and is_constant(value) and chain.findings[1:]:
        chain.knowledge.claims[head] = value  # θ̂ = x̄ = 2.4
    if head is None or value is None or is_constant(head) or is_equation:
        return
    chain.knowledge.results[head] = value
    if any(finding.verdict != "holds" for finding in chain.findings):
        chain.knowledge.claims[head] = value


def is_derivation(chain: Chain) -> bool:
    return not chain.is_aside and any(finding.verdict != "assumed" for finding in chain.findings)


def answer_is_right(chain: Chain) -> bool | None:
    """Whether the last side is what the first one asks for, whatever happened between."""
    signs, head = {link.sign for link in chain.statement.links}, chain.expression(0)
    verdicts = [finding.verdict for finding in chain.findings if not finding.message or finding.verdict == "fails"]
    if (
        signs == {"="}
        and len(verdicts) == len(chain.findings)
        and verdicts.count("fails") < 2
        and not chain.follows_failure
    ):
        return "fails" not in verdicts
    unaided = replace(chain.knowledge, results={}, claims={}, solutions={})
    if chain.equation is not None and chain.origin and CONDITION not in chain.findings:
        verdict = Inference(unaided, chain.model, chain.origin, chain.equation).verdict().verdict
        is_sound = verdict == "fails" or not chain.follows_failure
    elif chain.equation is None and head is not None and signs <= {"=", "approx"}:
        # A head that the document defined may have been defined from a wrong result.
        start = int(chain.findings[0].verdict == "assumed")
        is_sound = not (chain.follows_failure and (start or heads.is_stated(chain, target_of(head, head)[0])))
        judge = chain.judge_between(start, len(chain.sides) - 1, "approx" if "approx" in signs else "=")
        verdict = replace(judge, knowledge=unaided, deadline=0).verdict().verdict
    else:
        return None
    return {"holds": True, "fails": False}.get(verdict) if is_sound else None
