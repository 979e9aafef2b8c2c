"""Choosing how to prove a claim, and looking for a counterexample where that fails."""

from __future__ import annotations

from sympy import Add, Expr, binomial, factorial

from derive.core.errors import CannotDerive
from derive.core.facts import Facts
from derive.core.forms import Density, Pinned
from derive.core.joint import JointTable
from derive.core.logic import Compare, IsInteger
from derive.core.nodes import (
    Factors,
    Probability,
    Terms,
    subexpressions,
)
from derive.core.solution import Prose
from derive.notation.printing import text
from derive.topics.cases import essential
from derive.topics.several import factorising, inequalities, logs, proofs, refuting
from derive.topics.several.admitting import admit_all
from derive.topics.several.consistency import refuse_contradictions
from derive.topics.several.reading import plain
from derive.topics.several.sense import require_sense
from derive.topics.several.setting import Setting
from derive.topics.several.terms import averages_in

_UNSETTLED = "the rules do not prove this, and no counterexample was found"


def settle(setting: Setting, written: list[Expr], sign: str) -> tuple[Compare, bool]:
    """The claim as it is printed, and whether it is true."""
    if any(logs.is_quantity(node) for side in written for node in subexpressions(side)):
        return _prove_logs(setting, written, sign)
    if factorising.is_about_densities(setting, written) and sign == "=":
        return _prove_factors(setting, written)
    return _prove_averages(setting, written, sign)


def _prove_factors(setting: Setting, written: list[Expr]) -> tuple[Compare, bool]:
    sides = list(map(factorising.read_product, written))
    setting.model.randoms |= {variable.name for side in sides for variable in side.variables}
    admit_all(setting)
    claim = Compare(sides[0].written, "=", sides[1].written)
    if factorising.prove(setting, *sides):
        return claim, True
    if not refuting.refute_products(setting, claim, sides):
        raise CannotDerive(_UNSETTLED)
    return claim, False


def _assume_counts(setting: Setting, sides: list[Expr]) -> None:
    """The letters of a binomial coefficient or a factorial are counts."""
    found = (node for side in sides for node in subexpressions(side) if isinstance(node, binomial | factorial))
    nodes = [node for node in found if not setting.leaves(node)]
    letters = {s for node in nodes for s in node.free_symbols} & {s for side in sides for s in side.free_symbols}
    ranges = [IsInteger(letter) for letter in sorted(letters, key=str) if not setting.work.scope.is_declared(letter)]
    for node in (node for node in nodes if node.free_symbols <= letters and ranges):
        ranges += [
            Compare(part, ">=", 0) for part in (node.args[-1], node.args[0] - Add(*node.args[1:])) if part.free_symbols
        ]
    if ranges:
        bounds = essential([each for each in ranges if isinstance(each, Compare)], Facts())
        counts = Prose.listing([each.args[0] for each in ranges if isinstance(each, IsInteger)])
        setting.work.blocks.append(Prose("Take whole numbers for ") + counts + ", with " + Prose.listing(bounds) + ".")
    setting.work.scope.facts = setting.work.scope.facts.assume(*ranges)


def _refuse_masses_of_continua(setting: Setting, written: list[Expr]) -> None:
    """The rules for averages read p(x) as P(X = x), and a sum as one over all the values."""
    for node in (node for side in written for node in subexpressions(side) if isinstance(node, Density)):
        for variable in (pin.args[0] for pin in node.pins if isinstance(pin, Pinned) and pin.args[1].is_Symbol):
            law, joint = setting.law_of(variable), setting.joint_of({variable})
            if (law and not law.discrete) or (joint and not isinstance(joint, JointTable)):
                raise CannotDerive(f"no rule proves a claim about the density of {text(variable)}; ask for the density")


def _prove_averages(setting: Setting, written: list[Expr], sign: str) -> tuple[Compare, bool]:
    _refuse_masses_of_continua(setting, written)
    sides = [plain(setting, side) for side in written]
    inside = {s for side in sides for node in averages_in(side) for s in node.free_symbols}
    setting.model.randoms |= {s.name for s in inside if s.name in "XYZ"}
    claim = Compare(sides[0], sign, sides[1])
    require_sense(setting, *sides)
    _assume_counts(setting, sides)
    admit_all(setting)
    refuse_contradictions(setting)
    if proofs.by_jensen(setting, *claim.links[0]):
        return claim, True
    for is_thorough in (False, True):
        draft = setting.draft()
        values = proofs.worked_sides(draft, sides, is_thorough)
        if proofs.meet(draft, sides, values, sign):
            setting.adopt(draft)
            return claim, True
    if inequalities.by_lowest_point(setting, claim) or inequalities.by_a_square(setting, claim):
        return claim, True
    draft = setting.draft()
    values = proofs.worked_sides(draft, sides, is_thorough=False)
    setting.adopt(draft)
    if not refuting.refute(setting, claim, sides if any(value.has(Probability) for value in values) else values):
        raise CannotDerive(_UNSETTLED)
    return claim, False


def _prove_logs(setting: Setting, written: list[Expr], sign: str) -> tuple[Compare, bool]:
    admit_all(setting)
    is_single = len({pin.args[0] for side in written for pin in side.atoms(Pinned)}) == 1
    sides = [logs.Side(setting, side, is_single) for side in written]
    claim = Compare(sides[0].label, sign, sides[1].label)
    variables = {v for side in sides for each in side.quantities.values() for _, f in each.logs for v in f.variables}
    if any(map(setting.has_law, variables)) or any(setting.model.measures.values()):
        return claim, _by_values(setting, claim, [side.value() for side in sides])
    high, low = sides[::-1] if sign[0] == "<" else sides
    if sign in ("<=", ">=") and logs.by_counting(setting, low, high.form):
        return claim, True
    values = [side.work_out() for side in sides]
    gap = logs.collected(
        [(way * w, f) for way, side in ((1, high), (-1, low)) for f, w in values[sides.index(side)].items()]
    )
    subject = high.label if low.label == 0 else Terms(high.label, -Factors(low.label))
    for zero in [None, *logs.zeros_of(setting)]:
        draft = setting.draft()
        rest = gap if zero is None else logs.less_zero(draft, gap, *zero)
        if not rest and sign in ("=", "<=", ">="):
            draft.work.say("The two sides are equal.")
        elif sign not in ("<=", ">=") or not logs.is_not_negative(draft, subject, rest):
            continue
        setting.adopt(draft)
        return claim, True
    if not refuting.refute_logs(setting, claim, values):
        raise CannotDerive(_UNSETTLED)
    return claim, False


def _by_values(setting: Setting, claim: Compare, values: list[Expr]) -> bool:
    if proofs.meet(setting, list(claim.operands), values, claim.operators[0]):
        return True
    if not refuting.refute(setting, claim, values):
        raise CannotDerive(_UNSETTLED)
    return False
