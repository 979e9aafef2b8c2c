"""A regression on vectors, such as yᵢ ~ Normal(wᵀxᵢ, σ²), with any priors, to its log-likelihood and log-prior."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sympy import Basic, Expr, S, Symbol, log, pi

from derive.core import forms
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import map_args, substitute
from derive.core.facts import Facts
from derive.core.forms import Element, Negated, Raised, Transpose
from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.model import INDICES, Model, stem_of
from derive.core.nodes import Applied, Factors, Sum, Terms, Word, subexpressions
from derive.core.products import diag, product, split
from derive.core.space import Space
from derive.core.tensors import Array, Chained, Determinant
from derive.distributions.catalogue import law_of_family
from derive.notation.matrices.problems import Texts

_I, _J = Symbol("i"), Symbol("j")
# A density's logarithm as a sum.
Logarithm = Callable[[Expr, Facts], Expr]


@dataclass
class Part:
    """The law of the data, or of one parameter."""

    statement: Basic
    subject: Symbol
    law: Law
    logarithm: Expr = S.Zero
    # The same with the logarithm of each density still whole, where it is a sum of them.
    unexpanded: Expr | None = None


@dataclass
class Regression:
    space: Space
    data: Part
    priors: list[Part]
    unknowns: list[Expr]


def _is_joint(key: str, law: Law, model: Model) -> bool:
    """Whether it is one Gaussian over a whole vector."""
    assert law.origin is not None
    if law.origin.name != "Normal" or "*" in key:
        return False
    mean, spread = law.origin.sampler_arguments
    return (
        bool(model.shapes.get(key)) or spread.has(forms.Identity) or any(s.name[0].isupper() for s in mean.free_symbols)
    )


def _without_dots(node: Basic) -> Basic:
    node = map_args(node, _without_dots)
    return forms.Juxtaposed(*node.args) if type(node) is Factors else node


def _written(key: str, law: Law, model: Model, logarithm: Logarithm) -> tuple[Basic, list[Expr]]:
    """(the law as a statement, its log-density and then one more formula)."""
    if law.origin is None:
        raise CannotDerive("a regression on vectors needs named families")
    name, index = Symbol(stem_of(key)), _I if stem_of(key) in "yYt" else _J
    arguments = [substitute(each, {INDICES[0]: index}) for each in law.origin.sampler_arguments]
    is_each = "*" in key or bool(model.shapes.get(key))
    subject = name if _is_joint(key, law, model) or not is_each else Element(name, index)
    statement = Compare(subject, "~", Applied(Word.of(law.origin.name), *map(_without_dots, arguments)))
    if _is_joint(key, law, model):
        mean, spread = arguments
        offset = name if mean == 0 else Terms(name, Negated(mean))
        return statement, [Factors(Transpose(offset), Raised(spread, -1), offset), Terms(Factors(spread, name), name)]
    slots = [Symbol(f"#{at}") for at in range(len(arguments))]
    general = law_of_family(law.origin.name, tuple(slots))
    (piece,) = general.pieces
    if not (piece.span.low.free_symbols | piece.span.high.free_symbols).isdisjoint(
        s for s, a in zip(slots, arguments, strict=True) if a.has(Transpose)
    ):
        raise CannotDerive("a regression whose support moves with its coefficients has no rule")
    facts = Facts().assume(*(Compare(slot, ">", 0) for slot in slots), general.support(general.variable))
    values = dict(zip(slots, arguments, strict=True)) | {general.variable: subject}
    terms = [logarithm(piece.density, facts).xreplace(values), log(piece.density, evaluate=False).xreplace(values)]
    length = model.lengths.get(name.name)
    if is_each:
        terms = [forms.SumOver(term, index) if length is None else Sum(term, index, 1, length) for term in terms]
    return statement, terms


def read_regression(declarations: Sequence[str], named: Sequence[str], logarithm: Logarithm) -> Regression:
    """`named` are the unknowns; with none, every parameter of the data's law is one."""
    texts = Texts(declarations, named)
    model, unknowns = texts.model, texts.names(named)
    laws, model.laws, model.randoms, model.independences = dict(model.laws), {}, set(), []
    parameters = {
        stem_of(symbol.name)
        for law in laws.values()
        for node in model.unfolded(*law.parameters)
        for symbol in [node]
        if node.is_Symbol
    }
    observed = [key for key in laws if stem_of(key) not in parameters]
    if len(observed) != 1:
        raise InputError("one law for the data is needed, such as y_i ~ Normal(w^T x_i, sigma^2)")
    keys = [*observed, *(key for key in laws if key not in observed)]
    written = [_written(key, laws[key], model, logarithm) for key in keys]
    arguments = laws[keys[0]].origin.sampler_arguments  # type: ignore[union-attr]
    unknowns = unknowns or _parameters(arguments, model)
    variances = {
        node.args[0]: node
        for each in arguments
        for node in subexpressions(each)
        if isinstance(node, Raised) and node.args[1] == 2
    }
    space, typed, variables = texts.typed(
        [formula for _, pair in written for formula in pair],
        unknowns if named else [variances.get(each, each) for each in unknowns],
    )
    parts = []
    for key, (statement, _), first, second in zip(keys, written, typed[::2], typed[1::2], strict=True):
        part = Part(statement, Symbol(stem_of(key)), laws[key], first, second)
        if _is_joint(key, laws[key], model):
            array = space.arrays[part.subject]
            part.logarithm, part.unexpanded = -(first + _log_volume(second - array, array)) / 2, None
        parts.append(part)
    return Regression(space, parts[0], parts[1:], variables)


def _log_volume(scaled: Expr, array: Array) -> Expr:
    """log det(2πC), given C times the array."""
    weight, core = split(scaled)
    own = array.axes[0] * log(2 * pi * weight)
    return (
        own
        if core == array
        else own + log(Determinant(product(*core.args[:-1]) if isinstance(core, Chained) else diag(core / array)))
    )


def _parameters(arguments: Sequence[Expr], model: Model) -> list[Expr]:
    """The names that are neither data, with an index or a capital, nor given a value."""
    nodes = list(model.unfolded(*arguments))
    data = {part for node in nodes if isinstance(node, Element) and INDICES[0] in node.args for part in node.args}
    names = (node for node in nodes if node.is_Symbol and node not in data and model.definition_of(node) is None)
    return [name for name in dict.fromkeys(names) if not name.name[0].isupper() and name.name not in model.sizes]
