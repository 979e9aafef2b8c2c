"""Declaring the law of a variable or of a sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sympy import Expr, S, Symbol

from derive.core.errors import CannotDerive
from derive.core.exact import exact_decimals, release, substitute
from derive.core.facts import Facts
from derive.core.forms import (
    Element,
    Grid,
)
from derive.core.law import Law, with_branch
from derive.core.logic import Compare
from derive.core.model import (
    INDICES,
    Independence,
    Model,
    key_of,
    split,
    stem_of,
)
from derive.core.scope import Scope
from derive.distributions.catalogue import find_family, law_of_family, nearest_family
from derive.distributions.vectors import CATEGORICAL, GAUSSIAN, VectorFamily, family_of, find_vector_family, vector_law
from derive.notation.declarations import read_law
from derive.notation.expressions import core_of
from derive.notation.named_laws import family_arguments, implied_by_positivity
from derive.notation.syntax import Syntax, without_guard
from derive.notation.typed_laws import heading_of
from derive.notation.working import declarations, densities, ranges
from derive.notation.working.joints import declare_joint
from derive.notation.working.reader import WorkingReader
from derive.notation.working.runs import flatten, scripts_of


class UnknownLaw(Exception):
    """Its variables have been declared random, with no law. `nearest` is the family that may have been meant."""

    def __init__(self, law: str, nearest: str) -> None:
        super().__init__(f"the law {law} is not known, so it is taken to be any law")
        self.nearest = nearest


def declare_law(before: Sequence[Syntax], item: Syntax, after: Sequence[Syntax], model: Model, measure: str) -> None:
    left, right = without_guard(item).operands
    nodes = [*before, left]
    bar = next((index for index, node in enumerate(nodes) if node.kind == "given"), len(nodes))
    first = nodes[0].parts[0] if bar == 0 else nodes[0]
    if first.kind == "power" and densities.is_variance(WorkingReader(model).expression(first)):
        law_in(right, after, model)  # for the ranges of its parameters
        return
    subjects = declarations.subjects_in([*nodes[:bar], *(node.parts[0] for node in nodes[bar : bar + 1])], model)
    for subject in subjects:
        model.randoms.add(stem_of(key_of(subject)))
    is_joint = len(subjects) > 1 and (left.is_group("(") or not family_named(right))
    is_joint |= left.is_group("(") and right.is_group("{", "\\{")
    if is_joint and all(s.is_Symbol for s in subjects) and declare_joint(subjects, right, after, model):
        return
    stated = right if item.kind == "law" else replace(item, parts=(right, *item.parts[1:]))
    law = None if is_joint else law_in(stated, after, model, list(map(key_of, subjects)))
    if law is not None and family_of(law) and not _shape_subjects(subjects, law, model):
        law = None
    case = case_in(nodes[bar:], model)
    if law is not None and case is not None:
        model.randoms |= {key_of(case.operands[0])}
        law = with_branch(model.laws.get(key_of(subjects[0])), case, law)
    if law is not None and law.origin is None and law.name.name not in "fp":
        model.measures[law.name.name] = law
    for subject in subjects:
        key = key_of(subject)
        if law is None:
            if bar == len(nodes):
                model.laws.pop(key, None)
            model.declared.discard(stem_of(key))
        elif _is_random_formula(model, key):
            model.randoms.discard(key)
        elif measure:
            model.measures[measure] = law
            model.laws.setdefault(key, law)
        elif not _has_parents(model.laws.get(key), model) or _has_parents(law, model):  # Y | X says more than Y
            model.laws[key] = law.substituted(
                {i: own for i, own in zip(subject.args[1:], INDICES, strict=False) if i.is_Symbol}
            )
            model.definitions.pop(key, None)
        if isinstance(subject, Element) or (len(subjects) > 1 and "iid" in item.place.text):
            model.independences.append(Independence(frozenset({key})))
    if law is None:
        head = core_of(flatten(right)[0]).value
        nearest = None if find_vector_family(head) or find_family(head) else nearest_family(head)
        raise UnknownLaw(right.place.excerpt, nearest.name if nearest else "")


def case_in(conditions: Sequence[Syntax], model: Model) -> Compare | None:
    """Z = 1, for X | Z = 1 ~ ... A law that holds at one value says nothing of the others."""
    parts = [node.parts[2] if node.kind == "given" else node for node in conditions]
    relations = [WorkingReader(model).condition(part) for part in parts if part.kind == "relation"]
    if all(isinstance(each, Compare) and each.operators == ("=",) and each.args[2].free_symbols for each in relations):
        return None
    if parts[1:] or relations[0].operators != ("=",) or not relations[0].args[0].is_Symbol:
        raise CannotDerive("a law may be conditioned on variables, or on the value of just one")
    return Compare(*exact_decimals(relations[0]).links[0])


def _shape_subjects(subjects: Sequence[Expr], law: Law, model: Model) -> bool:
    """Whether they are vectors. A categorical variable may as well be a label, unless its shape is declared."""
    keys = list(map(key_of, subjects))
    if family_of(law) is CATEGORICAL and not all(model.shapes.get(key) for key in keys):
        return False
    assert law.origin is not None
    length = _length_of(law.origin.sampler_arguments[-1], keys, model)
    for key in keys:
        model.shapes.setdefault(key, (length,))
        if len(key) == 1 and key.lower() not in {*model.declared, *model.parameters}:
            model.shapes.setdefault(key.lower(), (length,))
    return True


def _length_of(weights: Expr, keys: Sequence[str], model: Model) -> Expr:
    own = model.definition_of(weights)
    listed = own.body if own else weights
    if isinstance(listed, Grid):
        return S(len(listed.args))
    return next((model.shapes[key][0] for key in (key_of(weights), *keys) if model.shapes.get(key)), Symbol("K"))


def _simplex_law(family: VectorFamily, nodes: Sequence[Syntax], keys: Sequence[str], model: Model) -> Law | None:
    """None unless its vector is a name or is written out."""
    if len(nodes) != len(family.parameters) or any(leaf.kind == "DOTS" for node in nodes for leaf in node.walk()):
        return None
    *counts, weights = (_with_variables(WorkingReader(model).expression(node), model, keys) for node in nodes)
    if weights.is_Symbol and (family is not CATEGORICAL or model.shapes.get(weights.name)):
        model.shapes.setdefault(weights.name, (_length_of(weights, keys, model),))
        model.traits[weights.name] = "pmf" if family.discrete else "positive"
    elif not isinstance(weights, Grid) or weights.free_symbols:
        return None
    model.integers |= {count.name for count in counts if count.is_Symbol}
    model.declared |= {stem_of(symbol.name) for value in (*counts, weights) for symbol in value.free_symbols}
    return vector_law(family, (*counts, weights))


def _has_parents(law: Law | None, model: Model) -> bool:
    return law is not None and any(model.is_random(symbol.name) for symbol in law.parameters)


def _is_random_formula(model: Model, key: str) -> bool:
    """Y = cX ~ Gamma(...) says more about Y, and does not make it a new variable."""
    own = model.definitions.get(key)
    return own is not None and any(model.is_random(symbol.name) for symbol in own.body.free_symbols)


def family_named(node: Syntax) -> tuple[str, tuple[Syntax, ...]] | None:
    items = flatten(node)
    core, below = core_of(items[0]), scripts_of(items[0]).first("_")
    family = (find_family(core.value) or find_vector_family(core.value)) if core.kind == "NAME" else None
    if family is None or len(items) > 2 or not (below or items[-1].is_group("(", "[")):
        return None
    name = "Normal" if family is GAUSSIAN else family.name
    return name, (below,) if below is not None and len(items) == 1 else items[-1].items


def law_in(node: Syntax, after: Sequence[Syntax], model: Model, keys: Sequence[str] = ()) -> Law | None:
    """`keys` are those of the variables that have it."""
    if heading_of(node) or node.is_group("{", "\\{"):
        return _typed_law([node, *after], model)
    if node.is_name(*model.measures):
        return model.measures[node.value]
    if (named := family_named(node)) is None:
        return None
    if on_vectors := find_vector_family(named[0]):
        return _simplex_law(on_vectors, named[1], keys, model)
    family = find_family(named[0])
    if family is None or len(named[1]) != len(family.parameters):
        return None
    # In N(μ = ..., Σ = ...) the names are labels.
    nodes = tuple(n.parts[2] if n.kind == "relation" and n.parts[0].is_name("Sigma") else n for n in named[1])
    written = family_arguments(family, nodes, node, WorkingReader(model))
    model.parameters |= {
        s.name
        for value in written
        for s in value.free_symbols
        if s.name.endswith("_0") or (split(s.name)[1] and not model.is_random(s.name))
    }
    arguments = tuple(_with_variables(value, model, keys) for value in written)
    plain = [release(value) for value in arguments]
    conditions = list(family.constraints(*plain))
    for parameter, value in zip(family.parameters, plain, strict=True):
        is_matrix = any(s.name[0].isupper() for s in value.free_symbols) and family.name == "Normal"
        conditions += [] if is_matrix else [parameter.domain.condition(value), *implied_by_positivity(parameter, value)]
        model.declared |= {stem_of(symbol.name) for symbol in value.free_symbols}
        model.reals |= (
            {stem_of(value.name)} if value.is_Symbol and parameter.domain.condition(value) is S.true else set()
        )
    for condition in conditions:
        if not any(model.is_random(symbol.name) for symbol in condition.free_symbols):
            ranges.restrict(condition, model)
    return law_of_family(family.name, arguments)


def _with_variables(value: Expr, model: Model, keys: Sequence[str]) -> Expr:
    """In X | Y ~ N(0, 1/y), y is the value of Y. But m in M ~ N(m, 1) is a parameter."""
    named = ((symbol, model.variable(symbol.name)) for symbol in value.free_symbols)
    model.parameters |= {symbol.name for symbol, variable in named if variable in keys and variable != symbol.name}
    lower = (symbol for symbol in value.free_symbols if model.is_random(model.variable(symbol.name)))
    return substitute(value, {symbol: Symbol(model.variable(symbol.name)) for symbol in lower})


def _typed_law(items: Sequence[Syntax], model: Model) -> Law:
    scope = Scope(facts=Facts().assume(*(c for c, keys in model.conditions.items() if "*" not in "".join(keys))))
    scope.symbols = {Symbol(name) for name in model.numbers}
    known = scope.facts.statements
    law = read_law(items, scope)
    model.declared |= {stem_of(symbol.name) for symbol in law.parameters}
    model.parameters |= {symbol.name for symbol in law.parameters}
    for condition in scope.facts.statements[len(known) :]:
        ranges.restrict(condition, model)
    return law


def declare_density(items: Sequence[Syntax], model: Model) -> None:
    """f(x) = 2x, 0 < x < 1. It is also the law of X, unless X has one."""
    law = _typed_law(items, model)
    name = "p" if law.name.name == "f" and law.random.name not in model.laws else law.name.name
    if law.random.name not in model.laws:
        model.laws[law.random.name] = law
        model.randoms.add(law.random.name)
        model.declared.add(law.random.name)
    if name != "p" or model.laws[law.random.name] is not law:
        model.measures[name] = law
