"""Reading a statistical model: the law of the observations, the priors, and any observed values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from sympy import Expr, S, Symbol

from derive.core.data import ELLIPSIS, Sample, is_datum
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import fresh_symbol
from derive.core.law import Law, Piece, Span
from derive.core.scope import Scope
from derive.notation.declarations import (
    Statement,
    is_law,
    read_law,
    scope_of,
    statements_in,
    without_subject,
)
from derive.notation.expressions import Reader, name_of, unwrapped
from derive.notation.syntax import Syntax, parse, without_guard
from derive.notation.typed_laws import heading_of

_IID = re.compile(
    r"(\\(overset|stackrel)\s*\{(\\(text|mathrm)\{)?i\.?i\.?d\.?\}+\s*\{?\\sim\}?)"
    r"|,?\s*(\\(text|mathrm)\{\s*)?\b(iid\b|i\.i\.d\.?|independently|independent\b)(?(5)\s*\})"
)
_FLAT = ("flat", "improper", "uniform")


@dataclass
class Reading:
    scope: Scope
    sample: Sample
    # The parameters that the question names, in order.
    named: list[Symbol]
    # The names in the model, in the order typed.
    mentioned: list[str]
    priors: dict[Symbol, Law] = field(default_factory=dict)
    # Values typed among the declarations, by column.
    observed: dict[str, list[Expr]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Declared:
    """subjects | conditions ~ law"""

    subjects: list[Syntax]
    is_conditional: bool
    law: Statement

    @property
    def name(self) -> str:
        return (parameter_name(self.subjects[-1]) or "") if self.subjects else ""

    @property
    def is_sample(self) -> bool:
        return len(self.subjects) > 1 or self.name.endswith("_i")


def parameter_name(node: Syntax) -> str | None:
    """A name, or the square of one."""
    node = unwrapped(node)
    if node.kind == "subscript" and (stem := parameter_name(node.parts[0])) and "^" in stem:
        return parameter_name(replace(node, parts=(node.parts[0].parts[0], *node.parts[1:]))) + "^2"  # type: ignore[operator]
    is_square = node.kind == "power" and unwrapped(node.parts[2]).value == "2" and name_of(node.parts[0])
    return f"{name_of(node.parts[0])}^2" if is_square else name_of(node)


def read_model(subject: str, names: Sequence[str], given: Sequence[str], is_bayesian: bool) -> Reading:
    """The subject is the model, or else it names parameters and the model is among the declarations."""
    tree, *others = (parse(_without_iid(text)) for text in (subject, *given))
    items = tree.items if tree.kind == "list" else (tree,)
    statements = [statement for other in others for statement in _statements(other)]
    is_model = (tree.kind != "NAME" and is_law(tree, Scope())) or any(
        without_guard(item).kind == "law" for item in items
    )
    wanted = [item for text in names for item in parse(text).items] + ([] if is_model else list(items))
    laws = [_declared(statement) for statement in statements if _declares_law(statement)]
    own = _declared(next(_statements(tree))) if is_model else None
    plain = [statement for statement in statements if not _declares_law(statement)]
    plain += list(_statements(tree))[1:] if is_model else []
    named = {parameter_name(node) for node in wanted}
    model = own or _the_model(laws, named if is_bayesian else set(), tree)
    wanted = [node for node in wanted if is_model or not model.subjects or parameter_name(node) != model.name]

    stem, mentioned = _stem(model), [name for item in model.law for node in item.walk() if (name := name_of(node))]
    columns = {stem, stem.upper()} | {name.removesuffix("_i") for name in mentioned if name.endswith("_i")}
    listed = [statement for statement in plain if _values_of(statement) in columns]
    scope = scope_of([statement for statement in plain if statement not in listed], [tree, *others, *wanted])
    sample = _sample(model, stem, scope, is_bayesian)
    reading = Reading(scope, sample, [_parameter(node, scope) for node in wanted], mentioned)
    for statement in listed:
        column = _values_of(statement) or ""
        reading.observed[stem if column == stem.upper() else column] = _numbers(statement, scope)
    for declared in (each for each in laws if each is not model):
        if declared.is_sample or declared.is_conditional:
            raise CannotDerive("a model with several samples, or with a prior on a prior's parameter, is not supported")
        name = _parameter(declared.subjects[0], scope)
        if name in reading.priors:
            raise declared.subjects[0].error("this has two priors")
        reading.priors[name] = prior = _prior(declared, name, scope)
        if prior.parameters & {sample.law.random, sample.datum}:
            raise declared.subjects[0].error("a prior cannot depend on the observations")
    return reading


def _without_iid(text: str) -> str:
    return _IID.sub(lambda found: (r"\sim" if found[1] else "").ljust(len(found[0])), text)


def _statements(tree: Syntax) -> Iterator[Statement]:
    """The names that open x_1, ..., x_n ~ Exp(λ) belong to the law after them."""
    waiting: list[Syntax] = []
    for statement in statements_in(tree.items if tree.kind == "list" else (tree,)):
        if all(item.kind in ("DOTS", "given") or parameter_name(item) for item in statement) and not waiting:
            waiting = list(statement)
        else:
            yield [*waiting, *statement]
            waiting = []
    if waiting:
        yield waiting


def _declares_law(statement: Statement) -> bool:
    heading = heading_of(statement[0])
    is_typed = heading is not None and (heading.is_proportional or len(statement) > 1 or statement[0].kind == "guarded")
    return is_typed or any(without_guard(item).kind == "law" for item in statement)


def _declared(statement: Statement) -> _Declared:
    at = next((index for index, item in enumerate(statement) if without_guard(item).kind == "law"), None)
    if at is None:
        if heading_of(statement[0]) is None:
            return _Declared([], False, statement)
        first = without_guard(statement[0]).parts[0].parts[1].items[0]
        variable = first.parts[0] if first.kind == "given" else first
        return _Declared([variable.parts[2] if variable.kind == "relation" else variable], False, statement)
    left = [*statement[:at], without_guard(statement[at]).parts[0]]
    bar = next((index for index, node in enumerate(left) if node.kind == "given"), len(left))
    subjects = [*left[:bar], *(node.parts[0] for node in left[bar : bar + 1])]
    if len(subjects) > 1 and not any(node.kind == "DOTS" for node in subjects):
        raise subjects[0].error("write a sample with dots, as in x_1, ..., x_n, and give each parameter its own prior")
    if parameter_name(subjects[-1]) is None:
        raise subjects[-1].error("a name is needed here")
    return _Declared(subjects, bar < len(left), [without_subject(statement[at]), *statement[at + 1 :]])


def _the_model(laws: list[_Declared], parameters: set[str | None], subject: Syntax) -> _Declared:
    candidates = [law for law in laws if law.is_sample or law.is_conditional]
    candidates = candidates or [law for law in laws if law.name not in parameters]
    if not candidates:
        raise subject.error(
            "a model is needed: a distribution, or a declaration such as x_1, ..., x_n ~ Poisson(theta)"
        )

    def mentions(law: _Declared, other: _Declared) -> bool:
        return any(name_of(node) == other.name.partition("^")[0] for item in law.law for node in item.walk())

    # The observations are what no other law depends on.
    return next((law for law in candidates if not any(mentions(o, law) for o in laws if o is not law)), candidates[0])


def _stem(model: _Declared) -> str:
    """What the data are called."""
    name = model.name.rpartition("_")[0] if model.is_sample else model.name or "x"
    is_typed = not model.is_sample and bool(model.subjects) and model.subjects[0] in list(model.law[0].walk())
    return "x" if is_typed and name != "y" else name.lower() if len(name) == 1 else name


def _sample(model: _Declared, stem: str, scope: Scope, is_bayesian: bool) -> Sample:
    random = Symbol(stem.capitalize())
    scope.symbols -= {Symbol(stem), random}
    law = read_law(model.law, scope, random=random)
    if Symbol(stem) in law.parameters:
        if model.subjects:
            raise InputError(f"{stem} is both the data and a parameter; write a covariate as {stem}_i", law.place)
        stem = fresh_symbol("y z", law.parameters).name
    if Symbol("i") in law.parameters:
        raise InputError("i is the index; for a law that changes with it, use a covariate such as t_i", law.place)
    covariates = tuple(sorted(filter(is_datum, law.parameters), key=str))
    if Symbol(f"{stem}_i") in covariates:
        if model.subjects:
            raise InputError(f"the law of {stem}_i cannot depend on {stem}_i itself", law.place)
        stem = fresh_symbol("y_i z_i", set(covariates)).name[0]
    law = replace(law.substituted({law.variable: Symbol(stem)}), random=Symbol(stem.capitalize()))
    law = replace(law, name=fresh_symbol("f g h", law.parameters))
    scope.symbols |= {law.variable, law.name, *(Symbol(datum.name[:-2]) for datum in covariates)}
    if is_bayesian and not model.is_sample and not covariates:
        return Sample(law, law.variable, S.One)
    return Sample(law, Symbol(f"{stem}_i"), _size(model, law, scope), covariates)


def as_many(sample: Sample, scope: Scope) -> Sample:
    """A model of one observation, for data that turn out to hold several."""
    return Sample(sample.law, Symbol(f"{sample.datum}_i"), _size(_Declared([], False, []), sample.law, scope))


def _size(model: _Declared, law: Law, scope: Scope) -> Expr:
    if len(model.subjects) == 1 or not model.subjects:
        size = fresh_symbol("n m N", law.parameters | (scope.symbols - scope.definitions.keys() - _ranged(scope)))
        return scope.definitions.get(size, size) if Symbol("n") == size else size
    last = model.subjects[-1]
    if last.kind != "subscript":
        raise last.error("the last observation needs an index, as in x_n")
    size = Reader(scope).expression(last.parts[2])
    if not (size.is_Symbol or (size.is_Integer and size > 0)):
        raise last.error("the sample size must be a letter or a positive integer")
    if size in law.parameters:
        raise last.error(f"{size} is both the sample size and a parameter; use another letter for one")
    return size


def _ranged(scope: Scope) -> set[Symbol]:
    return {symbol for condition in scope.declared for symbol in condition.free_symbols}


def _parameter(node: Syntax, scope: Scope) -> Symbol:
    name = parameter_name(node)
    if name is None:
        raise node.error("the name of a parameter is needed here, such as theta or sigma^2")
    if Symbol(name.partition("^")[0]) in scope.definitions:
        raise node.error("this has been given a value, so it is not unknown")
    return Symbol(name)


def _values_of(statement: Statement) -> str | None:
    first = statement[0]
    return name_of(first.parts[0]) if first.kind == "relation" and first.operators == ["="] else None


def _numbers(statement: Statement, scope: Scope) -> list[Expr]:
    first = statement[0].parts[2]
    nodes = [*(first.items if first.kind == "group" else (first,)), *statement[1:]]
    values = [ELLIPSIS if node.kind == "DOTS" else Reader(scope).expression(node) for node in nodes]
    for node, value in zip(nodes, values, strict=True):
        if not value.is_number:
            raise node.error("an observed value must be a number")
    return values


def _prior(declared: _Declared, name: Symbol, scope: Scope) -> Law:
    first, root = declared.law[0], Symbol(name.name.partition("^")[0])
    if first.kind == "NAME" and first.value.lower() in _FLAT:
        return Law(name, name, (Piece(S.One, Span()),), False, Symbol("p"), place=first.place, is_kernel=True)
    heading = heading_of(first)
    if (
        heading is None
        and name != root
        and any(node.kind == "RELATION" and node.value == "propto" for node in first.walk())
    ):
        raise first.error("write the prior of a variance in one letter, as in sigma^2 ~ f(v) propto 1/v, v > 0")
    law = read_law(declared.law, scope, random=Symbol("#prior"))
    if heading is not None and heading.is_proportional:
        (constant,) = law.parameters - scope.symbols
        law = replace(law.substituted({constant: S.One}), is_kernel=True)
    if root in law.parameters:
        raise first.error("a prior cannot depend on its own variable")
    return replace(law.substituted({law.variable: name}), random=name)
