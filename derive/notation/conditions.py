"""Reading lists of conditions, and declaring them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sympy import Basic, S

from derive.core.errors import CannotDerive, InputError, Place
from derive.core.logic import AnyOf, Compare, IsInteger, all_of
from derive.core.nodes import Absolute, Expectation, Variance, contains
from derive.core.scope import Scope
from derive.notation.expressions import Reader, name_of
from derive.notation.sets import listed
from derive.notation.syntax import Syntax


def read_conditions(nodes: Sequence[Syntax], reader: Reader) -> list[tuple[Basic, Syntax]]:
    """Conditions separated by commas, where a comma may also continue `x = 1, 2, ...` or begin `a, b > 0`."""
    found: list[tuple[Basic, Syntax]] = []
    waiting: list[Syntax] = []
    nodes = list(nodes)
    while nodes:
        node = nodes.pop(0)
        if node.kind == "relation" and node.operators == ["="]:
            values = [node.parts[2]]
            while nodes and nodes[0].kind not in ("relation", "kind", "both", "either"):
                values.append(nodes.pop(0))
            found.append((listed(reader.expression(node.parts[0]), values, reader.expression), node))
        elif name_of(node):
            waiting.append(node)
        else:
            shared = [replace(node, parts=(name, *node.parts[1:])) for name in waiting]
            found += [(_condition(each, reader), node) for each in (*shared, node)]
            waiting = []
    if waiting:
        raise waiting[0].error("a condition is needed here, such as theta > 0")
    return found


def _condition(node: Syntax, reader: Reader) -> Basic:
    if node.kind != "kind":
        return reader.condition(node)
    subject, word = node.parts[0], node.parts[1].value
    if word not in ("integer", "positive", "real"):
        raise CannotDerive("declarations about matrices, or several or abstract random variables, are not supported")
    stated = reader.condition(subject) if subject.kind == "relation" else S.true
    value = reader.expression(subject.parts[0] if subject.kind == "relation" else subject)
    return all_of([stated, {"integer": IsInteger(value), "positive": Compare(value, ">", 0), "real": S.true}[word]])


def declare(condition: Basic, place: Place, scope: Scope) -> None:
    if contains(condition, Expectation, Variance):
        raise CannotDerive("a declared mean or variance is not supported; give the distribution's parameters")
    if isinstance(condition, Compare) and "=" in condition.operators:
        raise InputError("an equation must define one name, as in lambda = 1/2", place)
    if isinstance(condition, AnyOf) and all(
        isinstance(part, Compare) and part.operators == ("=",) for part in condition.args
    ):
        member, values = condition.args[0].operands[0], [part.operands[1] for part in condition.args]
        if all(value.is_number for value in values):
            scope.facts = scope.facts.assume(Compare(min(values), "<=", member, "<=", max(values)))
    for left, operator, right in condition.links if isinstance(condition, Compare) else ():
        if isinstance(left, Absolute) and operator[0] == "<":
            scope.facts = scope.facts.assume(Compare(-right, operator, left.args[0], operator, right))
        if scope.facts.holds(Compare(left, operator, right)) is False:
            raise InputError("this cannot hold, given the other declarations", place)
    scope.facts = scope.facts.assume(condition)
    if scope.facts.holds(condition) is False or any(bound.is_empty for bound in scope.facts.bounds.values()):
        raise InputError("this cannot hold, given the other declarations", place)
    if condition is not S.true:
        scope.declared.append(condition)
