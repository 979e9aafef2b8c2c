"""Reading a model whose observations are vectors, with any prior."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sympy import Expr, Symbol

from derive.core import forms
from derive.core.errors import CannotDerive, InputError
from derive.core.model import Definition
from derive.distributions.vectors import CATEGORICAL, GAUSSIAN, MULTINOMIAL
from derive.notation.syntax import parse
from derive.notation.vectors.questions import VectorLaw, VectorQuestion, VectorReader
from derive.notation.vectors.statements import Call, call_in, names_used, sorted_statements


@dataclass
class VectorModel:
    question: VectorQuestion
    data: VectorLaw
    prior: VectorLaw | None
    # The parameters that the question names.
    named: list[Expr]


def read_vector_model(
    verb: str, subject: str, names: Sequence[str], lines: Sequence[str], is_bayesian: bool, has_rows: bool | None
) -> VectorModel | None:
    """None if it is not such a model. `has_rows` says whether the data are a table, if there are any."""
    try:
        bare = None if is_bayesian else call_in(parse(subject, is_working=True))
        statements = sorted_statements(lines if is_bayesian or bare else [subject, *lines])
        reader = VectorReader(statements, [subject, *names], names_used([subject, *names, *lines]))
        laws = [(reader.subjects(nodes), call) for nodes, call in statements.laws]
        named = reader.texts.names([subject] if is_bayesian else names)
        priors = [(own, call) for own, call in laws if is_bayesian and own[0] in named]
        observed = [([], bare)] if bare else [law for law in laws if law not in priors]
        vectors = [(own, call) for own, call in observed if reader.is_of_vectors(call, own[0] if own else None)]
    except (InputError, CannotDerive):
        return None
    if not vectors or (verb != "posterior" and _is_regression(vectors[0][1], reader)):
        return None
    if len(laws) + bool(bare) > 1 + len(priors[:1]) or len(vectors[0][0]) > 1:
        raise CannotDerive("a model on vectors has one law for the data and, for a Bayesian verb, one prior")
    if is_bayesian and (len(named) != 1 or not priors):
        raise InputError("name the one parameter that has a prior, and declare that prior")
    for (name, *_), prior in priors:
        if prior is None:
            raise CannotDerive("only a Dirichlet or a Gaussian prior on a vector has a rule")
        reader.add_law(name, prior)
    own, call = vectors[0]
    assert call is not None
    _add_data(reader, own[0] if own else None, call, is_bayesian, has_rows)
    question = reader.typed(named)
    return VectorModel(question, question.laws[-1], question.laws[0] if priors else None, question.formulas)


def _is_regression(call: Call | None, reader: VectorReader) -> bool:
    """Whether the mean or the covariance of a Gaussian is a formula in other parameters."""
    if call is None or call.family is not GAUSSIAN:
        return False
    values = [reader.texts.formula(node.parts[2] if node.kind == "relation" else node) for node in call.arguments]
    own = reader.model.definition_of(values[0])
    mean = own.body if own else values[0]
    is_plain = [value.is_Symbol or isinstance(value, forms.Grid) or value == 0 for value in (mean, values[-1])]
    return not is_plain[0] or (not is_plain[1] and call.may_be_scalar)


def _add_data(reader: VectorReader, subject: Expr | None, call: Call, is_bayesian: bool, has_rows: bool | None) -> None:
    """The data are called by the small letter of their variable."""
    model = reader.model
    stem = reader.fresh("x y z") if subject is None else subject if subject.is_Symbol else subject.args[0]
    name = Symbol(stem.name.lower()) if len(stem.name) == 1 else stem
    for suffix in ("", "_*"):
        if stem != name and (shape := model.shapes.pop(stem.name + suffix, None)):
            model.shapes[name.name + suffix] = shape
    value: Definition | None = model.definitions.pop(stem.name, None) or model.definitions.pop(name.name, None)
    is_lone = subject is not None and subject.is_Symbol and (is_bayesian or call.family is MULTINOMIAL)
    has_rows = has_rows if has_rows is None else has_rows or call.family is CATEGORICAL  # its labels
    is_single = (is_lone and not has_rows) or (value is not None and (subject is None or subject.is_Symbol))
    if value is not None:
        if has_rows is not None:
            raise InputError("the data are given twice: as data, and among the declarations")
        if not is_single:
            raise CannotDerive("a sample of vectors cannot be typed as a declaration; pass it as data")
        model.definitions[name.name] = value
        model.shapes.setdefault(name.name, (Symbol("#open"),))
        model.traits.setdefault(name.name, "")
    reader.taken.add(name)
    count = None if is_single else model.lengths.get(stem.name) or reader.fresh("n m N")
    reader.add_law(name, call, count)
