"""Declarations and definitions, from `% given:` or from the document's own statements, into a model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from sympy import Basic, Expr, S, Symbol, exp, log

from derive.core.exact import exact_decimals, release, substitute
from derive.core.facts import Facts
from derive.core.forms import (
    Covariance,
    Density,
    Diagonal,
    Element,
    Grid,
    Identity,
    Kronecker,
    Listed,
    Pinned,
    Raised,
    Transpose,
    Unknown,
)
from derive.core.law import Law
from derive.core.logic import AllOf, equation
from derive.core.model import INDICES, Definition, Independence, Model, as_density, density_key, key_of, split, stem_of
from derive.core.nodes import Applied, Expectation, Probability, Quotient, Variance, contains, subexpressions
from derive.core.scope import Scope
from derive.distributions.catalogue import find_family, law_of_family, nearest_family
from derive.notation.conditions import read_conditions
from derive.notation.declarations import read_law, statements_in
from derive.notation.expressions import core_of
from derive.notation.named_laws import LATER_FAMILIES, family_arguments, implied_by_positivity
from derive.notation.sets import membership
from derive.notation.syntax import Syntax, parse
from derive.notation.typed_laws import heading_of
from derive.notation.working import calls, chance, dots, names
from derive.notation.working.joints import joint_laws
from derive.notation.working.reader import WorkingReader
from derive.notation.working.runs import bare, flatten, scripts_of

MOMENTS = (Expectation, Variance, Covariance, Probability, Density)
_IID = re.compile(r"(\\(text|mathrm)\{)?\b(iid|i\.i\.d\.?)(?(1)\})")
_NOT_NUMBERS = (Unknown, Applied, Identity, Grid, Transpose, Diagonal, Kronecker)
_IN_WORDS = re.compile(r"\b(random|independent|uncorrelated|events?|disjoint|symmetric|definite|constants?)\b")
_TRAITS = ("symmetric", "diagonal", "orthogonal", "invertible", "definite", "one-hot")


class UnknownLaw(Exception):
    """Its variables have been declared random, with no law. `nearest` is the family that may have been meant."""

    def __init__(self, law: str, nearest: str) -> None:
        super().__init__(f"the law {law} is not known, so it is taken to be any law")
        self.nearest = nearest


def declare(text: str, model: Model) -> None:
    label = re.match(r"\s*([PQ])\s*:", text)  # P: X ~ ...
    text = text[label.end() :] if label else text
    if _IN_WORDS.search(text):
        text = re.sub(r"\b(are|is|an?(?= [a-z]{3})|mutually|variables?|vectors?|matrix)\b", "", text).replace(
            " and ", ", "
        )
    tree = parse(_IID.sub("", text) if re.search(r"~|\\sim", text) else text, is_working=True)
    note_numbers(tree, model)
    for items in _statements(tree):
        law = next((index for index, item in enumerate(items) if _opening(item).kind == "law"), None)
        if law is not None:
            _declare_law(items[:law], items[law], items[law + 1 :], model, label[1].lower() if label else "")
        elif items[-1].kind == "kind":
            _declare_kind([*items[:-1], items[-1].parts[0]], items[-1].parts[1].value, model)
        elif any(node.kind == "RELATION" and node.value == "perp" for item in items for node in item.walk()):
            _declare_perpendicular(items, model)
        elif heading_of(items[0]) and (len(items) > 1 or items[0].kind == "guarded"):
            declare_density(items, model)
        elif len(items) == 1 and items[0].kind == "relation" and items[0].operators == ["="]:
            _declare_equation(items[0], model)
        else:
            _declare_ranges(items, model)


def _statements(tree: Syntax) -> Iterator[list[Syntax]]:
    """Names that say nothing themselves belong to the statement after them, as in x_1, ..., x_n ~ Exp(λ)."""
    waiting: list[Syntax] = []
    for items in statements_in(tree.items if tree.kind == "list" else (tree,)):
        waiting += items
        if any(node.kind in ("RELATION", "KIND", "TILDE") for item in items for node in item.walk()):
            yield waiting
            waiting = []
    if waiting:
        raise waiting[0].error("a declaration is needed here, such as theta > 0")


def _opening(item: Syntax) -> Syntax:
    return item.parts[0] if item.kind == "guarded" else item


def note_numbers(tree: Syntax, model: Model) -> None:
    """A name that stands with no bracket after it is a number. ∂ℓ and ∇ℓ say nothing."""
    reader = WorkingReader(model)
    for node in tree.walk():
        if node.kind in ("sum", "term", "run") or node is tree or node.kind in ("group", "list", "relation", "given"):
            parts = node.parts if node.parts and node.kind not in ("power", "subscript") else (node,)
            for before, part, after in zip((None, *parts), parts, (*parts[1:], None), strict=False):
                is_called = after is not None and core_of(after).is_group("(", "[")
                is_differentiated = before is not None and core_of(before).is_name("partial", "nabla", "d")
                is_called |= part.is_name("E") and after is not None and core_of(after).is_name(*"XYZ")
                if core_of(part).kind in ("NAME", "accent") and not is_called and not is_differentiated:
                    _note_number(part, node, reader)


def _note_number(part: Syntax, parent: Syntax, reader: WorkingReader) -> None:
    before = part.place.text[: part.place.start]
    is_label = (parent.kind == "given" and parent.parts[1].value == "‖") or re.search(r"(_\{|\\sim|~)\s*$", before)
    if not is_label and not re.search(r"\^\{?\s*$", before):
        accent = [core_of(part).parts[0].value] if core_of(part).kind == "accent" else []
        core = core_of(bare(core_of(part).parts[1])) if accent else core_of(part)
        reader.model.numbers.add("_".join(filter(None, [core.value, *accent])))


def _subjects(nodes: Sequence[Syntax], model: Model) -> list[Expr]:
    """The names that a declaration is about. x_1, ..., x_n is the family x_i, with its length."""
    reader = WorkingReader(model)
    nodes = [item for node in nodes for item in (node.items if node.is_group("(", "\\{") else (node,))]
    found = []
    for subject in dots.filled([dots.GAP if n.kind == "DOTS" else _named(reader, n) for n in nodes], "list"):
        if isinstance(subject, Listed):
            model.lengths[stem_of(key_of(subject.body))] = subject.high
            model.sizes = [
                *model.sizes,
                *sorted(s.name for s in subject.high.free_symbols if s.name not in model.sizes),
            ]
            model.declared |= {symbol.name for symbol in subject.high.free_symbols}
            subject = subject.body
        model.declared.add(stem_of(key_of(subject)))
        found.append(subject)
    return found


def _named(reader: WorkingReader, node: Syntax) -> Expr:
    name = names.name_in(reader, bare(node))
    if name is None or name.rest:
        raise node.error("a name is needed here")
    return name.symbol


def _general(subject: Expr, formula: Basic) -> Basic:
    """With the subject's indices called INDICES."""
    return substitute(
        formula, {index: own for index, own in zip(subject.args[1:], INDICES, strict=False) if index.is_Symbol}
    )


def _declare_kind(nodes: Sequence[Syntax], word: str, model: Model) -> None:
    if nodes[-1].kind in ("relation", "kind") or word in ("integer", "positive", "real"):
        inner = nodes[-1].parts[0] if nodes[-1].kind in ("relation", "kind") else nodes[-1]
        if nodes[-1].kind == "relation":
            _declare_ranges(nodes, model)
        nodes = [*nodes[:-1], inner]
    subjects = _subjects(nodes, model)
    keys = [key_of(subject) for subject in subjects]
    stems = {stem_of(key) for key in keys}
    if word in _TRAITS:
        model.traits |= dict.fromkeys(keys, word)
        for key in keys:
            model.shapes.setdefault(key, (Symbol("K"),) if word == "one-hot" else (Symbol("n"),) * 2)
    elif word == "pmf":
        model.measures |= dict.fromkeys(keys)
        model.numbers -= stems
    elif word in ("events", "disjoint"):
        model.events |= stems
        pairs = combinations(subjects, 2) if word == "disjoint" else ()
        model.constraints |= {Probability(AllOf(*(equation(event, 1) for event in pair))): S.Zero for pair in pairs}
    elif word == "uncorrelated":
        model.randoms |= stems
        model.constraints |= {Covariance(*pair): S.Zero for pair in combinations(subjects, 2)}
    elif word in ("integer", "positive", "real", "constant"):
        model.integers |= set(keys) if word == "integer" else set()
        model.reals |= stems if word in ("real", "constant") else set()
    else:
        model.randoms |= stems
        model.identical |= stems if word == "iid" else set()
        if word != "random":
            model.independences.append(Independence(frozenset(keys)))


def _declare_perpendicular(items: Sequence[Syntax], model: Model) -> None:
    relation, given = (
        (items[0].parts[0], [items[0].parts[2], *items[1:]]) if items[0].kind == "given" else (items[0], [])
    )
    if relation.kind != "relation":
        raise relation.error("write one variable on each side, as in X ⊥ Y | Z")
    pair, known = ([key_of(name) for name in _subjects(nodes, model)] for nodes in (relation.operands, given))
    model.variables |= {*pair, *known}
    model.randoms |= {name for name in (*pair, *known) if name[0] in "XYZUVW"}
    model.independences.append(Independence(frozenset(pair), frozenset(known)))


def _declare_law(before: Sequence[Syntax], item: Syntax, after: Sequence[Syntax], model: Model, measure: str) -> None:
    left, right = _opening(item).operands
    nodes = [*before, left]
    bar = next((index for index, node in enumerate(nodes) if node.kind == "given"), len(nodes))
    subjects = _subjects([*nodes[:bar], *(node.parts[0] for node in nodes[bar : bar + 1])], model)
    for subject in subjects:
        model.randoms.add(stem_of(key_of(subject)))
    is_joint = len(subjects) > 1 and (left.is_group("(") or not _family_named(right))
    if is_joint and all(s.is_Symbol for s in subjects) and (laws := joint_laws(subjects, right, after, model)):
        model.laws |= {subject.name: law for subject, law in zip(subjects, laws, strict=True)}
        model.declared |= {stem_of(symbol.name) for law in laws for symbol in law.parameters}
        # Each law mentions the variables that it depends on, so no other dependence is left.
        model.independences.append(Independence(frozenset(subject.name for subject in subjects)))
        return
    law = (
        None
        if is_joint
        else _law(right if item.kind == "law" else replace(item, parts=(right, *item.parts[1:])), after, model)
    )
    if law is not None and law.origin is None and law.name.name not in "fp":
        model.measures[law.name.name] = law
    for subject in subjects:
        key = key_of(subject)
        if law is None:
            if bar == len(nodes):
                model.laws.pop(key, None)
            model.declared.discard(stem_of(key))
        elif measure:
            model.measures[measure] = law
            model.laws.setdefault(key, law)
        elif not _has_parents(model.laws.get(key), model) or _has_parents(law, model):  # Y | X says more than Y
            model.laws[key] = law.substituted(
                {i: own for i, own in zip(subject.args[1:], INDICES, strict=False) if i.is_Symbol}
            )
            model.definitions.pop(key, None) if not _is_random_formula(model, key) else model.laws.pop(key)
        if isinstance(subject, Element) or (len(subjects) > 1 and "iid" in item.place.text):
            model.independences.append(Independence(frozenset({key})))
    if law is None:
        head = core_of(flatten(right)[0]).value
        nearest = None if head.lower() in LATER_FAMILIES or find_family(head) else nearest_family(head)
        raise UnknownLaw(right.place.excerpt, nearest.name if nearest else "")


def _has_parents(law: Law | None, model: Model) -> bool:
    return law is not None and any(model.is_random(symbol.name) for symbol in law.parameters)


def _is_random_formula(model: Model, key: str) -> bool:
    """Y = cX ~ Gamma(...) says more about Y, and does not make it a new variable."""
    own = model.definitions.get(key)
    is_formula = own is not None and any(model.is_random(s.name) for s in own.body.free_symbols)
    model.randoms -= {key} if is_formula else set()
    return is_formula


def _family_named(node: Syntax) -> tuple[str, tuple[Syntax, ...]] | None:
    items = flatten(node)
    core, below = core_of(items[0]), scripts_of(items[0]).first("_")
    family = find_family(core.value) if core.kind == "NAME" else None
    if family is None or len(items) > 2 or not (below or items[-1].is_group("(", "[")):
        return None
    return family.name, (below,) if below is not None and len(items) == 1 else items[-1].items


def _law(node: Syntax, after: Sequence[Syntax], model: Model) -> Law | None:
    if heading_of(node) or node.is_group("{", "\\{"):
        return _typed_law([node, *after], model)
    if node.is_name(*model.measures):
        return model.measures[node.value]
    items = flatten(node)
    if items[0].is_name("MultivariateNormal", "MVN") and len(items) == 2:
        named: tuple[str, tuple[Syntax, ...]] | None = "Normal", items[1].items
    elif (named := _family_named(node)) is None:
        return None
    family = find_family(named[0]) if named else None
    if named is None or family is None or len(named[1]) != len(family.parameters):
        return None
    # In N(μ = ..., Σ = ...) the names are labels.
    nodes = tuple(n.parts[2] if n.kind == "relation" and n.parts[0].is_name("Sigma") else n for n in named[1])
    written = family_arguments(family, nodes, node, WorkingReader(model))
    model.parameters |= {
        s.name for value in written for s in value.free_symbols if split(s.name)[1] and not model.is_random(s.name)
    }
    arguments = tuple(_with_variables(value, model) for value in written)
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
            restrict(condition, model)
    return law_of_family(family.name, arguments)


def _with_variables(value: Expr, model: Model) -> Expr:
    """In X | Y ~ N(0, 1/y), y is the value of Y."""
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
        restrict(condition, model)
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


def _declare_ranges(items: Sequence[Syntax], model: Model) -> None:
    last = items[-1]
    if items[0].kind == "relation" and items[0].parts[0].is_name("i", "j") and items[-2:][0].kind == "DOTS":
        model.lengths[items[0].parts[0].value] = WorkingReader(model).expression(last)
        return
    if (
        last.kind == "relation"
        and last.operators == ["in"]
        and _declare_set([*items[:-1], last.parts[0]], last.parts[2], model)
    ):
        return
    if any(item.kind == "DOTS" for item in items[:-1]) and last.kind == "relation" and items[0].kind != "relation":
        _subjects([*items[:-1], last.parts[0]], model)
        restrict(WorkingReader(model).condition(last), model)
        return
    names_used = {node.value for item in items for node in item.walk() if node.kind == "NAME"}
    reader = WorkingReader(model)
    reader.bound = {Symbol(name) for name in names_used} if names_used in ({"e"}, {"pi"}) else set()
    for condition, source in read_conditions(items, reader):
        if not restrict(condition, model):
            raise source.error("this cannot hold, given the other declarations")


def _declare_set(nodes: Sequence[Syntax], among: Syntax, model: Model) -> bool:
    """Whether the set is R, R^d, R^{n × d}, S^n_{++} or {0, 1}^n, or one that has only a name."""
    core, power = scripts_of(among).core, scripts_of(among).first("^")
    if core.kind == "group" and power is None:
        return False
    if core.is_name("Z", "N") and power is None:
        model.integers |= {key_of(subject) for subject in _subjects(nodes, model)}
        return core.value == "N" or among is core
    if core.kind != "group" and not core.is_name("R", "S"):
        return True
    is_signed = "+" not in among.place.excerpt and ">" not in among.place.excerpt
    parts = flatten(power.parts[1] if power.is_group("(") else power) if power else []
    cuts = [-1, *(i for i, part in enumerate(parts) if part.value in ("*", "x") and 0 < i < len(parts) - 1), len(parts)]
    reader = WorkingReader(model)
    sizes = tuple(release(reader.terms(parts[a + 1 : b])) for a, b in zip(cuts, cuts[1:], strict=False) if parts)
    sizes = sizes * 2 if core.is_name("S") else sizes[:1] if sizes[1:] == (S.One,) else sizes
    for name in sorted(symbol.name for size in sizes for symbol in size.free_symbols):
        model.sizes = model.sizes if name in model.sizes else [*model.sizes, name]
        model.declared.add(name)
    for subject in _subjects(nodes, model):
        key = key_of(subject)
        model.shapes[key] = sizes
        model.reals |= {stem_of(key)} if is_signed else set()
        if core.is_name("S") or (sizes and not is_signed):
            model.traits[key] = "positive" if core.is_name("R") else "symmetric" if is_signed else "definite"
        if core.kind == "group":
            entry = Element(Symbol(stem_of(key)), *INDICES[: key.count("*") + 1])
            restrict(membership(entry, core, reader.expression), model)
    return True


def restrict(condition: Basic, model: Model) -> bool:
    """Add a range. Whether it can hold beside the others."""
    if isinstance(condition, AllOf):
        return all([restrict(part, model) for part in condition.args])  # noqa: C419  (every part must be added)
    elements = [node for node in subexpressions(condition) if isinstance(node, Element)]
    condition = exact_decimals(
        _general(elements[0], condition) if elements and elements[0].args[0].is_Symbol else condition
    )
    named = [node for node in subexpressions(condition) if isinstance(node, Element) and node.args[0].is_Symbol]
    keys = {key_of(node) for node in named} | {s.name for s in condition.free_symbols if s not in INDICES}
    keys -= {node.args[0].name for node in named}
    is_plain = not contains(condition, *MOMENTS, *_NOT_NUMBERS) and not any(model.shapes.get(key) for key in keys)
    if not keys or not is_plain or len({stem_of(key) for key in keys if "*" in key}) > 1:
        return True
    related = (other for other, own in model.conditions.items() if own & keys)
    if Facts().assume(*related).holds(condition) is False:
        return False
    model.conditions[condition] = frozenset(keys)
    model.declared |= set(map(stem_of, keys))
    return True


def _declare_equation(node: Syntax, model: Model) -> None:
    left, right = node.operands
    if (
        left.kind in ("NAME", "subscript")
        and _family_named(right)
        and core_of(flatten(right)[0]).value not in ("exp", "t")
    ):
        name = key_of(_named(WorkingReader(model), left))
        model.numbers.discard(name)
        model.measures[name.lower()] = _law(right, (), model)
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
        table.pop(key) if earlier is None else table.update({key: earlier})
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
