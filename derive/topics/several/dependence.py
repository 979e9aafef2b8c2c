"""Whether two variables or events are independent. A "no" comes with the place where the product rule fails."""

from __future__ import annotations

from contextlib import suppress
from itertools import product

from sympy import Expr, S, Symbol

from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.forms import Covariance
from derive.core.joint import JointDensity, JointTable
from derive.core.logic import Compare, equation
from derive.core.model import AVERAGES
from derive.core.nodes import Factors, Probability
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.rules.equations import neat
from derive.topics.several import gaussians, laws, tables
from derive.topics.several.averages import derive
from derive.topics.several.chances import Solver
from derive.topics.several.events import is_named
from derive.topics.several.information import information_label
from derive.topics.several.setting import Setting
from derive.topics.several.terms import Given, average, density_label, held, joint_label, together

_SHARES = (S.Half, S.One / 10, S(9) / 10)


def are_independent(setting: Setting, first: Expr, second: Expr, given: Given) -> bool:
    work, leaves = setting.work, setting.leaves(first, second, *given)
    joint = setting.joint_of(leaves)
    if setting.are_independent(setting.leaves(first), setting.leaves(second), given):
        work.say("That follows from the declared independence.")
        return True
    if all(is_named(setting, leaf) for leaf in leaves):
        return _of_events(setting, first, second, given)
    is_plain = {first, second} <= leaves and first != second
    if isinstance(joint, JointTable) and is_plain and held(given) == set(given):
        return _of_table(setting, joint, first, second, given)
    if isinstance(joint, JointDensity) and is_plain and not given:
        return _of_density(setting, joint)
    if given:
        raise CannotDerive("conditional independence is decided for a joint table, and for events")
    spread = derive(setting, Covariance(first, second))
    if spread.has(*AVERAGES):
        raise setting.missing(f"the joint law of {text(first)} and {text(second)}")
    if setting.value_of(Covariance(first, second)) is not None:
        work.write(Covariance(first, second), [Row(spread, Prose("given"))])
    if _differ(setting, spread, S.Zero):
        work.say("Independent variables have covariance 0.")
        return False
    if not gaussians.is_gaussian(setting, first + Symbol("#weight") * second):
        return _by_squares(setting, first, second)
    work.say("They are jointly Gaussian and uncorrelated.")
    return True


def _by_squares(setting: Setting, first: Expr, second: Expr) -> bool:
    """Functions of independent variables are uncorrelated too."""
    for node in (Covariance(first**a, second**b) for a, b in ((2, 1), (1, 2), (2, 2))):
        draft = setting.draft()
        draft.work.say("That does not settle it. But:")
        with suppress(CannotDerive):
            spread = derive(draft, node)
            if not spread.has(*AVERAGES) and _differ(draft, spread, S.Zero):
                setting.adopt(draft)
                setting.tested = equation(node, 0)
                setting.work.say("Functions of independent variables have covariance 0.")
                return False
    raise CannotDerive("they are uncorrelated, which does not settle their independence")


def _differ(setting: Setting, first: Expr, second: Expr) -> bool:
    gap = first - second
    gap = gap if gap.is_Rational else neat(gap, setting.work.facts)
    if gap != 0 and not (gap.is_number or setting.work.facts.holds(Compare(gap, "!=", 0))):
        raise CannotDerive(f"it depends on whether {text(equation(gap, 0))}")
    return bool(gap != 0)


def _compared(setting: Setting, both: Expr, value: Expr, apart: list[Expr], values: list[Expr]) -> bool:
    setting.tested = equation(both, Factors(*apart))
    rows = [Row(Factors(*values), Prose("put in the values"))]
    differs = _differ(setting, value, setting.work.conclude(Factors(*apart), rows))
    setting.work.say(f"That {'differs from' if differs else 'equals'} {{}}.", equation(both, value))
    return not differs


def _of_events(setting: Setting, first: Expr, second: Expr, given: Given) -> bool:
    events = [equation(name, 1) if name.is_Symbol else name for name in (first, second)]
    conditions = [equation(name, 1) if name.is_Symbol else name for name in given]
    nodes = [average(Probability, [event], conditions) for event in (together(events), *events)]
    solver = Solver(setting, Factors(*nodes))
    both, *values = map(solver.value, nodes)
    return _compared(setting, nodes[0], both, nodes[1:], values)


def _of_table(setting: Setting, table: JointTable, first: Expr, second: Expr, given: Given) -> bool:
    groups = [given, (first, *given), (second, *given), (first, second, *given)]
    below, left, right, both = map(table.marginal, groups)
    cells = [
        (x, y, z)
        for (x,), (y,), z in product(table.marginal([first]), table.marginal([second]), below)
        if below[z] != 0
    ]

    def chances(x: Expr, y: Expr, z: tuple[Expr, ...]) -> list[Expr]:
        return [
            masses.get(cell, S.Zero) / below[z]
            for masses, cell in ((both, (x, y, *z)), (left, (x, *z)), (right, (y, *z)))
        ]

    wrong = next((cell for cell in cells for p, a, b in [chances(*cell)] if _differ(setting, p, a * b)), None)
    setting.tested = equation(information_label([first], [second], given), 0)
    if wrong is None and len(cells) > tables.SHOWN_TERMS:
        setting.work.say(f"Each of the {len(cells):,} cells is the product of its marginals.")
        return True
    setting.work.say("Take this cell:" if wrong else "Each cell is the product of its marginals:")
    for x, y, z in [wrong] if wrong else cells:
        events, conditions = [equation(first, x), equation(second, y)], list(map(equation, given, z))
        whole, *apart = (average(Probability, [event], conditions) for event in (together(events), *events))
        value, *values = chances(x, y, z)
        if wrong:
            return _compared(setting, whole, value, apart, values)
        rows = [
            Row(Factors(*values), Prose("from the table")),
            Row(value, Prose("multiply")),
            Row(whole, Prose("from the table")),
        ]
        setting.work.write(Factors(*apart), rows)
    return True


def _of_density(setting: Setting, joint: JointDensity) -> bool:
    work, label = setting.work, joint_label(joint.variables, joint.points)
    marginals = [laws.law_for(setting, variable, (), derive)[1] for variable in joint.variables]
    labels = list(map(density_label, joint.variables, joint.points))
    is_rectangle = not any(gap.free_symbols >= set(joint.points) for gap in joint.gaps)
    if is_rectangle and not any(law.pieces[1:] for law in marginals):
        factors = [law.pieces[0].density for law in marginals]
        inside = work.facts.assume(*joint.conditions)
        if neat(factors[0] * factors[1] / joint.density, inside) == 1:
            inner = {p: _inside(law.low, law.high, S.One / 3) for p, law in zip(joint.points, marginals, strict=True)}
            setting.tested = substitute(equation(label, Factors(*labels)), inner)
            work.say("The region is a rectangle, and on it:")
            rows = [Row(Factors(*factors), Prose("from above")), Row(label, Prose("multiply"))]
            work.write(Factors(*labels), rows, together(joint.conditions) if joint.conditions else S.true)
            return True
    for pieces, shares in product(product(*(law.pieces for law in marginals)), product(_SHARES, repeat=2)):
        at = {
            p: _inside(piece.span.low, piece.span.high, share)
            for p, piece, share in zip(joint.points, pieces, shares, strict=True)
        }
        signs = [neat(substitute(gap, at), work.facts) for gap in joint.gaps]
        if 0 in signs:
            continue
        value = (
            substitute(joint.density, at) if all(work.facts.decide(Compare(gap, ">", 0)) for gap in signs) else S.Zero
        )
        values = [substitute(piece.density, at) for piece in pieces]
        if work.facts.holds(Compare(neat(value - values[0] * values[1], work.facts), "!=", 0)):
            work.say("Take this point, near which the densities are continuous:")
            return _compared(setting, substitute(label, at), value, [substitute(each, at) for each in labels], values)
    raise CannotDerive("cannot tell whether the joint density is the product of its marginals")


def _inside(low: Expr, high: Expr, share: Expr) -> Expr:
    low = low if low.is_finite is not False else (high if high.is_finite is not False else S(2)) - 4
    return low + share * (high - low if high.is_finite is not False else 4)
