"""Reading a whole question: its declarations into a scope, and its subjects as laws or expressions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from sympy import Basic, Expr, S, Symbol

from derive.core.errors import NeedsSeveral
from derive.core.exact import fresh_symbol
from derive.core.law import Law
from derive.core.scope import Scope
from derive.distributions.catalogue import find_family
from derive.notation.conditions import declare, read_conditions
from derive.notation.expressions import Reader, core_of, name_of
from derive.notation.named_laws import family_call, read_family
from derive.notation.syntax import Syntax, without_guard
from derive.notation.typed_laws import heading_of, point_masses, read_density, read_table

Statement = Sequence[Syntax]
# These look like the heading of a density, but are not one.
_OPERATORS = ("E", "Var", "Cov")


def read_scope(given: Iterable[Syntax], subjects: Iterable[Syntax]) -> Scope:
    given = list(given)
    statements = [
        statement for tree in given for statement in statements_in(tree.items if tree.kind == "list" else (tree,))
    ]
    return scope_of(statements, [*given, *subjects])


def scope_of(statements: Sequence[Statement], texts: Sequence[Syntax]) -> Scope:
    """Definitions are read first, then ranges, then laws, so that the order of declarations does not matter."""
    scope = Scope(symbols={symbol for tree in texts for symbol in _bare_symbols(tree)})
    scope.uses_decimals = any(n.kind == "NUMBER" and "." in n.value for tree in texts for n in tree.walk())
    laws = [statement for statement in statements if _declares_law(statement)]
    definitions = [s[0] for s in statements if s not in laws and len(s) == 1 and _defined_name(s[0])]
    _define_all(definitions, scope)
    for statement in statements:
        if statement not in laws and statement[0] not in definitions:
            _declare_ranges(statement, scope)
    for statement in laws:
        _declare_law(statement, scope)
    for item in (
        item for statement in statements if statement not in laws for item in statement if item not in definitions
    ):
        if random := next(iter(_bare_symbols(item) & scope.laws.keys()), None):
            raise item.error(
                f"{random} is random, so this is a condition: put it in the question, as in {random} | {random} > 1"
            )
    return scope


def _bare_symbols(tree: Syntax) -> set[Symbol]:
    """The names that stand alone somewhere, and so are numbers and not functions."""
    if tree.kind in ("NAME", "subscript", "accent") and (name := name_of(tree)):
        return {Symbol(name)}
    parts = tree.parts
    if tree.kind == "run":
        heads = [part for part, after in pairwise(parts) if part.kind == "NAME" and core_of(after).is_group("(", "[")]
        parts = tuple(part for part in parts if part not in heads)
    return {symbol for part in parts for symbol in _bare_symbols(part)}


def statements_in(items: Statement) -> list[Statement]:
    """Split at the commas that start something new; the others continue a list or a support."""
    statements: list[list[Syntax]] = []
    for item in items:
        starts = without_guard(item).kind == "law" or heading_of(item) is not None
        last = statements[-1] if statements else None
        typed = heading_of(without_subject(last[0])) if last else None
        if last and _is_chance_of_event(last[0]):
            starts = True
        elif typed and typed.name.name not in _OPERATORS:
            starts |= _defined_name(item) not in (None, typed.variable.name)
        elif last:
            starts |= last[-1].kind in ("relation", "law", "kind") and item.kind in ("relation", "kind")
        if last is None or starts:
            statements.append([item])
        else:
            last.append(item)
    return list(statements)


def _is_chance_of_event(item: Syntax) -> bool:
    """P(A) = 0.5 is complete, where p(x) = 2x goes on to its support."""
    heading = heading_of(item)
    if heading is None or heading.is_mass or item.kind == "guarded" or "P" not in item.parts[0].parts[0].place.excerpt:
        return False
    return heading.variable.name[0].isupper() and heading.variable not in _bare_symbols(heading.body)


def without_subject(item: Syntax) -> Syntax:
    """What follows `X ~`."""
    if item.kind == "guarded":
        return replace(item, parts=(without_subject(item.parts[0]), *item.parts[1:]))
    return item.parts[2] if item.kind == "law" else item


def _defined_name(item: Syntax) -> str | None:
    if item.kind != "relation" or item.operators != ["="]:
        return None
    heading = heading_of(item)
    if heading and (heading.is_mass or heading.name.name in _OPERATORS):
        return None
    return heading.name.name if heading else name_of(item.parts[0])


def _is_family(node: Syntax) -> bool:
    call = family_call(node)
    return call is not None and find_family(call[0].value) is not None and call[0].value not in ("exp", "t")


def _declares_law(statement: Statement) -> bool:
    first = statement[0]
    if (heading := heading_of(first)) and heading.name.name not in _OPERATORS:
        return len(statement) > 1 or first.kind == "guarded"
    if _defined_name(first):
        return _is_family(first.parts[2]) or any(item.kind == "entry" for item in first.parts[2].items)
    return without_guard(first).kind == "law"


def _define_all(definitions: list[Syntax], scope: Scope) -> None:
    waiting: dict[str | None, Syntax] = {}
    for node in definitions:
        if waiting.setdefault(_defined_name(node), node) is not node:
            raise node.error(f"{_defined_name(node)} is defined twice")
    while waiting:
        ready = [name for name, node in waiting.items() if not _uses(node) & waiting.keys()]
        if not ready:
            raise next(iter(waiting.values())).error("this definition depends on itself")
        for name in ready:
            _define(waiting.pop(name), scope)


def _parameters(definition: Syntax) -> tuple[Symbol, ...]:
    items = definition.parts[0].parts[1].items if heading_of(definition) else ()
    for item in items:
        if name_of(item) is None:
            raise item.error("a function's parameter must be a single name")
    return tuple(Symbol(name_of(item)) for item in items)


def _uses(definition: Syntax) -> set[str | None]:
    body = definition.parts[2]
    called = {part.value for run in body.walk() if run.kind == "run" for part in run.parts if part.kind == "NAME"}
    return (called | {symbol.name for symbol in _bare_symbols(body)}) - {name.name for name in _parameters(definition)}


def _define(node: Syntax, scope: Scope) -> None:
    parameters = _parameters(node)
    body = Reader(scope, parameters).expression(node.parts[2])
    name = _defined_name(node) or ""
    if parameters:
        scope.functions[name] = (parameters, body)
    else:
        scope.definitions[Symbol(name)] = body


def _declare_ranges(statement: Statement, scope: Scope) -> None:
    # A range whose only name is e or pi takes that letter for a parameter.
    names = {node.value for item in statement for node in item.walk() if node.kind == "NAME"}
    reader = Reader(scope, [Symbol(name) for name in names] if names in ({"e"}, {"pi"}) else [])
    for condition, source in read_conditions(statement, reader):
        declare(condition, source.place, scope)


def _declare_law(statement: Statement, scope: Scope) -> Law:
    first = without_guard(statement[0])
    if heading_of(statement[0]):
        law = read_law(statement, scope)
        key = law.random
    else:
        name = name_of(first.parts[0])
        if name is None:
            raise NeedsSeveral("this verb takes no joint or conditional law")
        key = Symbol(name)
        if key in scope.laws or key in scope.definitions:
            raise first.error(f"{name} is declared twice")
        if first.kind == "law":
            law = read_law([without_subject(statement[0]), *statement[1:]], scope, random=key)
        else:
            law = read_law([first.parts[2], *statement[1:]], scope, name=key)
    scope.laws[key] = law
    return law


def read_law(
    items: Statement, scope: Scope, random: Symbol | None = None, name: Symbol | None = None, suffix: str = ""
) -> Law:
    """A family, a typed density or a table, with the conditions that follow it."""
    if masses := point_masses(items):
        name = name or Symbol("p")
        random = random or masses[0][0] or Symbol("X")
        entries = [
            replace(item, kind="entry", parts=(value, *item.parts[1:]))
            for (_, value), item in zip(masses, items, strict=True)
        ]
        law = read_table(entries, scope, random, fresh_symbol(f"{random.name.lower()} x y", {random}), name)
    elif heading := heading_of(items[0]):
        capital = heading.variable.name.upper() if len(heading.variable.name) == 1 else "X"
        taken = _bare_symbols(heading.body) | {heading.variable}
        law = read_density(heading, items, scope, random or heading.random or fresh_symbol(f"{capital} X Y", taken))
    else:
        _declare_ranges(items[1:], scope)
        taken = (
            scope.symbols
            if random
            else _bare_symbols(items[0]) | {s for d in scope.definitions.values() for s in d.free_symbols}
        )
        random = random or fresh_symbol("X Y Z", taken)
        lower = random.name[0].lower() + random.name[1:]
        variable = fresh_symbol(f"{lower} x y k", (scope.symbols - _typed_variables(scope)) | {random})
        if items[0].is_group("{", "\\{"):
            law = read_table(items[0].items, scope, random, variable, Symbol("p"))
        else:
            law = read_family(items[0], scope, random, variable, Symbol("f"), suffix)
        law = replace(
            law, name=name or fresh_symbol("p f g" if law.discrete else "f g p", law.parameters | scope.symbols)
        )
    if law.random in law.parameters:
        raise items[0].error(f"{law.random} cannot be both the random variable and a parameter")
    return law


def _typed_variables(scope: Scope) -> set[Symbol]:
    return {law.variable for law in scope.laws.values() if law.origin is None}


def is_law(tree: Syntax, scope: Scope) -> bool:
    """Whether a subject is a distribution, as opposed to a formula in declared variables."""
    first = tree.items[0] if tree.kind == "list" else tree
    if point_masses(tree.items) or heading_of(first) or without_guard(first).kind == "law":
        return True
    if first.is_group("{", "\\{"):
        return len(first.items) > 1 or first.items[0].kind == "entry"
    if first.kind == "NAME":
        return (
            len(first.value) > 2 and find_family(first.value) is not None and not scope.is_declared(Symbol(first.value))
        )
    call = family_call(first)
    if call is None or call[0].value in scope.functions:
        return False
    randoms = scope.laws.keys() | {
        name for name, value in scope.definitions.items() if value.free_symbols & scope.laws.keys()
    }
    if _bare_symbols(first) & randoms or Symbol(call[0].value) in randoms:
        return False
    return _is_family(first) or (
        not scope.laws and (len(call[0].value) > 2 or call[0].value == "t") and call[0].value != "exp"
    )


def read_subject_law(tree: Syntax, scope: Scope, suffix: str = "") -> Law:
    """The law that a subject spells out or names."""
    name = name_of(tree)
    if name and Symbol(name) in scope.laws:
        return scope.laws[Symbol(name)]
    items = tree.items if tree.kind == "list" else (tree,)
    if without_guard(items[0]).kind == "law":
        return _declare_law(items, scope)
    return read_law(items, scope, suffix=suffix)


def read_formula(tree: Syntax, scope: Scope) -> tuple[Expr, Basic]:
    """`g(X)` or `g(X) | condition`."""
    reader = Reader(scope)
    if tree.kind == "given":
        return reader.expression(tree.parts[0]), reader.condition(tree.parts[2])
    return reader.expression(tree), S.true


def read_event(tree: Syntax, scope: Scope) -> tuple[Basic, Basic]:
    """`event` or `event | condition`, with or without P(...) around it."""
    if tree.kind == "run" and len(tree.parts) == 2 and tree.parts[0].is_name("P") and tree.parts[1].kind == "group":
        tree = tree.parts[1].parts[1]
    reader = Reader(scope)
    if tree.kind == "given":
        return reader.condition(tree.parts[0]), reader.condition(tree.parts[2])
    return reader.condition(tree), S.true
