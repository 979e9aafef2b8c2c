"""A regression on vectors, such as yᵢ ~ Normal(wᵀxᵢ, σ²), with any priors, to its log-likelihood and log-prior."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sympy import Basic, Expr, S, Symbol, log, pi

from derive.core import forms
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import map_args, substitute
from derive.core.facts import Facts
from derive.core.forms import Element, Negated, Raised, Transpose
from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.model import INDICES, Model, key_of, stem_of
from derive.core.nodes import Applied, Factors, Sum, Terms, Word, subexpressions
from derive.core.products import diag, product, split
from derive.core.space import Space, arrays_in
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


def _vectors(arguments: Sequence[Expr], model: Model) -> set[str]:
    """The names that the data's law multiplies as vectors: w in wᵀx, in xᵀw and in Xw."""
    nodes = list(model.unfolded(*arguments))
    found = {node.args[0] for node in nodes if isinstance(node, Transpose)}
    for factors in (node.args for node in nodes if isinstance(node, Factors)):
        found |= {b for a, b in pairwise(factors) if isinstance(a, Transpose) or (a.is_Symbol and a.name.isupper())}
    return {name.name for name in found if name.is_Symbol}


def _written(
    key: str, law: Law, model: Model, logarithm: Logarithm, index: Symbol, is_vector: bool
) -> tuple[Basic, list[Expr]]:
    """(the law as a statement, its log-density and then one more formula)."""
    assert law.origin is not None
    name = Symbol(stem_of(key))
    arguments = [substitute(each, {INDICES[0]: index}) for each in law.origin.sampler_arguments]
    is_each = is_vector or "*" in key or bool(model.shapes.get(key))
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


def _absorb_noise(laws: dict[str, Law], model: Model) -> None:
    """y = m + ε, with ε ~ Normal(0, σ²), is y ~ Normal(m, σ²)."""
    for key, own in list(model.definitions.items()):
        terms = own.body.args if isinstance(own.body, Terms) else ()
        noises = [term for term in terms if isinstance(term, Symbol | Element) and key_of(term) in laws]
        origin = laws[key_of(noises[-1])].origin if noises else None
        if origin and origin.name in ("Normal", "Laplace") and origin.sampler_arguments[0] == 0:
            rest = [term for term in terms if term != noises[-1]]
            mean = substitute(Terms(*rest) if rest[1:] else rest[0], dict(zip(own.parameters, INDICES, strict=False)))
            del laws[key_of(noises[-1])], model.definitions[key]
            laws[key] = law_of_family(origin.name, (mean, *origin.sampler_arguments[1:]))


def read_regression(declarations: Sequence[str], named: Sequence[str], logarithm: Logarithm) -> Regression:
    """`named` are the unknowns; with none, every parameter of the data's law is one."""
    texts = Texts(declarations, named)
    model, unknowns = texts.model, texts.names(named)
    laws, model.laws, model.randoms, model.independences = dict(model.laws), {}, set(), []
    _absorb_noise(laws, model)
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
    if any(law.origin is None for law in laws.values()):
        raise CannotDerive("a regression on vectors needs named families")
    if bounded := [key for key in keys[1:] if not (laws[key].low.is_infinite and laws[key].high.is_infinite)]:
        raise CannotDerive(f"the prior confines {stem_of(bounded[0])} to a range, and no rule searches its edge")
    arguments = laws[keys[0]].origin.sampler_arguments  # type: ignore[union-attr]
    vectors = _vectors(arguments, model)
    written = [
        _written(key, laws[key], model, logarithm, _J if at else _I, key in vectors) for at, key in enumerate(keys)
    ]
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
            for matrix in (each for each in arrays_in(second) if split(second - array)[1] == Chained(each, array)):
                space.traits.setdefault(matrix.stem, "definite")  # as a covariance is
        parts.append(part)
    law = parts[0].law
    if law.low.is_number and law.high.is_number:
        support = law.support(space.arrays[parts[0].subject].at(_I))
        space.conditions += [support] * (support is not S.true)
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
    data = {_I, *INDICES} | {
        part for node in nodes if isinstance(node, Element) and node.has(INDICES[0], _I) for part in node.args
    }
    names = (node for node in nodes if node.is_Symbol and node not in data and model.definition_of(node) is None)
    return [name for name in dict.fromkeys(names) if not name.name[0].isupper() and name.name not in model.sizes]
