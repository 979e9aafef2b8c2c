"""Defining names and functions, and stating the value of a moment."""

from __future__ import annotations

from sympy import Expr, S, Symbol, exp, log

from derive.core.exact import substitute
from derive.core.forms import (
    Covariance,
    Element,
    Listed,
    Pinned,
    Raised,
    Unknown,
)
from derive.core.model import (
    MOMENTS,
    Definition,
    Model,
    as_density,
    density_key,
    key_of,
    stem_of,
)
from derive.core.nodes import Expectation, Quotient, Variance, contains, subexpressions
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.working import calls, chance, declarations, laws, names
from derive.notation.working.reader import WorkingReader
from derive.notation.working.runs import flatten


def declare_equation(node: Syntax, model: Model) -> None:
    left, right = node.operands
    if (
        left.kind in ("NAME", "subscript")
        and laws.family_named(right)
        and core_of(flatten(right)[0]).value not in ("exp", "t")
    ):
        name = key_of(declarations.name_of(WorkingReader(model), left))
        model.numbers.discard(name)
        model.measures[name.lower()] = laws.law_in(right, (), model)
        return
    reader = WorkingReader(model)
    function = function_head(left, model)
    with reader.binding(*(s for parameter in (function[1] if function else ()) for s in parameter.free_symbols)):
        value = reader.expression(right)
    is_label = function is None or (function[0] in "pP" and not contains(value, Symbol))
    if function is not None and not is_label:
        define_function(*function, value, model)
    else:
        subject = reader.expression(left)
        if not define(subject, value, model):
            constrain(subject, value, model)


def function_head(left: Syntax, model: Model) -> tuple[str, tuple[Expr, ...]] | None:
    """The name and parameters of f(x), ℓ(μ, σ²) or L(θ; x_1, ..., x_n)."""
    items, reader = flatten(left), WorkingReader(model)
    name = names.name_in(reader, items[0])
    if len(items) != 2 or name is None or name.rest or not items[1].is_group("(", "["):
        return None
    if (name.stem in calls.FIXED and not chance.is_error_function(items, model)) or any(
        node.kind == "RELATION" for node in items[1].walk()
    ):
        return None
    parameters = calls.arguments_in(reader, items[1])
    if not all(
        p.is_Symbol or isinstance(p, Listed | Element) or (isinstance(p, Raised) and p.args[0].is_Symbol)
        for p in parameters
    ):
        return None
    return key_of(name.symbol), (*name.symbol.args[1:], *parameters)


def define_function(name: str, parameters: tuple[Expr, ...], body: Expr, model: Model) -> None:
    model.functions[name] = Definition(parameters, body)
    if name not in model.numbers and not any(symbol.name == name for symbol in body.free_symbols):
        model.definitions[name] = Definition(tuple(parameters[: name.count("*")]), body)  # for ∂ℓ/∂θ


def target_of(subject: Expr, value: Expr) -> tuple[Expr, Expr]:
    """s² = v defines s, and log L = v defines L."""
    if isinstance(subject, Raised) and subject.args[1].is_number and isinstance(subject.args[0], Symbol | Element):
        return subject.args[0], Raised(value, Quotient(1, subject.args[1]))
    return (subject.args[0], exp(value, evaluate=False)) if isinstance(subject, log) else (subject, value)


def define(subject: Expr, value: Expr, model: Model) -> bool:
    """Whether the subject is something that a formula can define: a name, or a function or density of names."""
    subject, value = target_of(subject, value)
    density = as_density(subject)
    if isinstance(subject, Unknown):
        key, parameters, table = subject.args[0].name, subject.args[1:], model.functions
    elif density is not None and (name := density_key(density)):
        pins = (*density.pins, *density.given)
        key, parameters, table = name, tuple(pin.args[1] for pin in pins if isinstance(pin, Pinned)), model.functions
    elif subject.is_Symbol or (isinstance(subject, Element) and subject.args[0].is_Symbol):
        key, parameters, table = key_of(subject), subject.args[1:], model.definitions
    else:
        return False
    if not all(
        p.is_Symbol or (table is model.functions and isinstance(p, Element | Raised | Listed)) for p in parameters
    ):
        return False
    definition, earlier = Definition(tuple(parameters), value), table.get(key)
    table[key] = definition
    if any(model.definition_of(node) is definition for node in model.unfolded(value)):
        del table[key]
        table |= {} if earlier is None else {key: earlier}
        return False
    if isinstance(subject, Unknown):
        define_function(key, definition.parameters, value, model)
    return True


def constrain(subject: Expr, value: Expr, model: Model) -> None:
    """Make subject = value true. E[X] = μ does so by defining μ."""
    if contains(subject, *MOMENTS):
        elements = [node for node in subexpressions(subject) if isinstance(node, Element) and node.args[0].is_Symbol]
        is_common = bool(elements) and not value.free_symbols & set(elements[0].args[1:])
        if is_common:  # the same for every i
            model.identical |= {elements[0].args[0].name}
            indices = sorted({i for node in elements for i in node.args[1:] if i.is_Symbol}, key=str)
            subject = substitute(subject, {index: S(number) for number, index in enumerate(indices, 1)})
        name = target_of(value, subject)[0]
        is_new = isinstance(name, Symbol | Element) and model.definition_of(name) is None
        is_own = (
            is_new
            and not any(name in law.parameters for law in model.laws.values())
            and name not in subject.free_symbols
        )
        inner = {stem_of(node.name) for node in subexpressions(subject) if node.is_Symbol}
        model.randoms |= inner & set("XYZ") - {key for key, sizes in model.shapes.items() if len(sizes) == 2}
        model.declared |= inner | {stem_of(symbol.name) for symbol in value.free_symbols}
        if is_own and isinstance(subject, Expectation | Variance | Covariance) and define(value, subject, model):
            return
    model.constraints[subject] = value
