"""Refusing what the lenient reader of documents lets through, but a question cannot mean."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sympy import Basic, Expr, Symbol

from derive.core.errors import InputError
from derive.core.joint import JointTable
from derive.core.logic import AllOf, AnyOf, Compare
from derive.core.nodes import Probability, subexpressions
from derive.notation.printing import text
from derive.notation.strictly import require_sound_terms
from derive.topics.several.events import is_named
from derive.topics.several.setting import Setting
from derive.topics.several.terms import Given, averages_in, parts_of


def require_sense(setting: Setting, *formulas: Basic) -> None:
    """Of every mean, variance and probability in the formulas, and among the declarations."""
    _require_declared(setting, formulas)
    for formula in (*formulas, *setting.known, *(left for left, _ in setting.equations)):
        require_sound_terms(formula)
        for node in averages_in(formula):
            statistics, given = parts_of(node)
            if isinstance(node, Probability):
                _require_event(setting, statistics[0])
            require_conditions(setting, given)


def _require_declared(setting: Setting, formulas: Sequence[Basic]) -> None:
    """Beside a random X, an undeclared X₂ is a slip and not a constant."""
    used = {symbol for each in (*formulas, *setting.known.values()) for symbol in each.free_symbols}
    for symbol in sorted(used.union(*(law.parameters for law in setting.laws.values())), key=str):
        stem = re.sub(r"_?\d+$", "", symbol.name)
        if stem != symbol.name and stem[0].isupper() and setting.leaves(Symbol(stem)) and not setting.leaves(symbol):
            raise InputError(f"{text(symbol)} is not declared; it is a different name from the variable {stem}")


def require_conditions(setting: Setting, given: Given) -> None:
    for condition in given:
        if not setting.leaves(condition):
            name = min(condition.free_symbols, key=str, default=condition)
            raise InputError(f"a condition must be about a random variable, and {text(name)} is not declared as one")
        if isinstance(condition, Compare | AllOf | AnyOf):
            _require_event(setting, condition)


def require_random(setting: Setting, *variables: Expr) -> None:
    if fixed := [each for each in variables if not setting.leaves(each)]:
        raise InputError(f"{text(fixed[0])} is not a random variable")


def _require_event(setting: Setting, event: Basic) -> None:
    if isinstance(event, AllOf | AnyOf):
        for part in event.args:
            _require_event(setting, part)
    elif not isinstance(event, Compare):
        raise InputError(f"{text(event)} is not an event; write a comparison such as X > 1, or a name such as A")
    for test in (node for node in subexpressions(event) if isinstance(node, Compare)):
        for left, sign, right in test.links:
            if sign == "=" and (left.is_infinite or right.is_infinite):
                raise InputError(f"{text(test)} cannot happen, since a random variable is finite")
            _require_value(setting, left, right)
            _require_value(setting, right, left)


def _require_value(setting: Setting, variable: Expr, value: Expr) -> None:
    """An event happens or does not, and a variable with labels takes only those."""
    if is_named(setting, variable) and value not in (0, 1):
        raise InputError(f"{text(variable)} is an event, and {text(value)} is not one of its outcomes")
    name = str(variable)
    if is_named(setting, variable) and len(name) == 2 and name.isalpha() and is_named(setting, Symbol(name[0])):
        raise InputError(f"{name} may be an event of its own or a slip for {name[0]}; give it a longer name")
    if not variable.is_Symbol and (events := [s for s in variable.free_symbols if is_named(setting, s)]):
        raise InputError(f"{text(min(events, key=str))} is an event, and cannot stand in {text(variable)}")
    table = setting.joint_of({variable})
    if isinstance(table, JointTable) and not setting.leaves(value):
        own = [label for (label,) in table.marginal([variable])]
        if value not in own and value.is_Symbol and all(label.is_Symbol for label in own):
            raise InputError(f"{text(variable)} takes the values {', '.join(map(text, own))}, and not {text(value)}")
