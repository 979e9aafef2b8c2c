"""Reading a question about the moments, the density or the entropy of random vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sympy import Expr, Symbol

from derive.core.errors import CannotDerive, InputError
from derive.core.nodes import Terms
from derive.notation.syntax import Syntax, parse
from derive.notation.vectors.questions import VectorQuestion, VectorReader
from derive.notation.vectors.statements import Call, call_in, names_used, sorted_statements
from derive.notation.working.laws import family_named
from derive.notation.working.runs import flatten

_VERBS = ("mean", "variance", "covariance", "density", "entropy", "cross_entropy", "kl")


@dataclass
class Summary:
    question: VectorQuestion
    subjects: list[Expr]
    # A formula in the random vectors, and the value that it is known to have.
    condition: tuple[Expr, Expr] | None = None
    # Whether the subjects' densities are multiplied together.
    is_product: bool = False


def read_summary(subjects: Sequence[str], lines: Sequence[str], verb: str) -> Summary | None:
    """None if it is not about a random vector."""
    compares_laws = verb in ("kl", "cross_entropy")
    try:
        trees = [parse(subject, is_working=True) for subject in subjects]
        stated = [subject for subject, tree in zip(subjects, trees, strict=True) if tree.kind == "law"]
        statements = sorted_statements([*stated, *lines])
        reader = VectorReader(statements, subjects, names_used([*subjects, *lines]))
        trees = [tree.operands[0] if tree.kind == "law" else tree for tree in trees]
        factors = _densities_multiplied(trees[0], reader)
        calls = factors or [_call_for(tree, reader) for tree in trees]
        vectors = _random_vectors(reader)
    except (InputError, CannotDerive):
        if any(call and not call.may_be_scalar for call in map(call_in, _parsed(subjects))):
            raise
        return None
    used = _names_behind(names_used([tree.place.excerpt for tree in trees]), reader)
    if not any(calls) and used.isdisjoint(map(_letter, vectors)):
        return None
    if verb not in _VERBS:
        raise CannotDerive(f"a random vector has rules for {', '.join(_VERBS)}; and none for {verb}")
    reader.taken -= {Symbol("x")} if factors and "x" not in names_used(lines) else set()
    if compares_laws and (
        scalar := next((t for t, call in zip(trees, calls, strict=True) if not call and family_named(t)), None)
    ):
        raise scalar.error("this is the law of a number, and the other is that of a vector")
    if not all(calls):
        _add_declared(reader, vectors, used)
    condition = trees[0].parts[2] if trees[0].kind == "given" and len(trees) == 1 else None
    trees = [trees[0].parts[0]] if condition else trees * len(factors or [0])
    formulas = [
        _variable_with(call, reader) if call else reader.texts.formula(t) for call, t in zip(calls, trees, strict=True)
    ]
    if compares_laws or factors:
        reader.ties.append(Terms(*formulas))
    if condition is not None:
        formulas += _sides(condition, reader)
    question = reader.typed(formulas)
    if condition is None:
        return Summary(question, question.formulas, is_product=bool(factors))
    return Summary(question, question.formulas[:1], (question.formulas[1], question.formulas[2]))


def _letter(name: str) -> str:
    """X, for X_1 and X_a."""
    return name.partition("_")[0]


def _parsed(texts: Sequence[str]) -> list[Syntax]:
    try:
        return [parse(text, is_working=True) for text in texts]
    except InputError:
        return []


def _call_for(tree: Syntax, reader: VectorReader) -> Call | None:
    call = reader.statements.named.get(tree.value) if tree.kind == "NAME" else call_in(tree)
    return call if reader.is_of_vectors(call) else None


def _densities_multiplied(tree: Syntax, reader: VectorReader) -> list[Call | None]:
    """The factors of p(x) q(x), or of two families with a * between them; otherwise none."""
    if tree.kind == "term" and set(tree.operators) == {"*"} and all(map(call_in, tree.operands)):
        parts = list(tree.operands)
    else:
        parts = [p for p in flatten(tree) if p.value != "*" and not (p.is_group("(") and p.parts[1].kind == "NAME")]
    calls = [_call_for(part, reader) for part in parts]
    return calls if len(calls) > 1 and all(calls) else []


def _random_vectors(reader: VectorReader) -> set[str]:
    found = {name for name in reader.model.randoms if reader.is_vector(Symbol(name))}
    for nodes, call in reader.statements.laws:
        subjects = reader.subjects(nodes)
        is_joint = len(subjects) > 1 and nodes[0].is_group("(")
        is_met = any(map(reader.is_vector, subjects)) if is_joint else reader.is_of_vectors(call, subjects[0])
        found |= {str(each if each.is_Symbol else each.args[0]) for each in subjects} if is_met else set()
    for _, arguments, _, _ in reader.statements.moments:
        names = [reader.texts.formula(node) for node in arguments]
        found |= {name.name for name in names if name.is_Symbol and reader.is_vector(name)}
    return found


def _names_behind(names: set[str], reader: VectorReader) -> set[str]:
    defined = [Symbol(key) for key in reader.model.definitions if _letter(key) in names]
    return names | {_letter(node.name) for node in reader.model.unfolded(*defined) if node.is_Symbol}


def _variable_with(call: Call, reader: VectorReader) -> Symbol:
    reader.add_law(name := reader.fresh_variable(), call)
    return name


def _add_declared(reader: VectorReader, vectors: set[str], used: set[str]) -> None:
    others = {name for name in reader.model.randoms if name not in vectors}
    for nodes, call in reader.statements.laws:
        subjects = reader.subjects(nodes)
        names = {str(each if each.is_Symbol else each.args[0]) for each in subjects}
        if used.isdisjoint(map(_letter, names)):
            reader.model.randoms |= names  # so that a law which depends on them is seen to
        elif call is None or not names <= vectors:
            others |= names
        elif not all(subject.is_Symbol for subject in subjects):
            raise CannotDerive("a statistic of a sample of vectors has no rule")
        elif len(subjects) > 1 and nodes[0].is_group("("):
            reader.add_partitioned(subjects, call)
        else:
            for subject in subjects:
                reader.add_law(subject, call)
    for kind, arguments, value, source in reader.statements.moments:
        subjects = [reader.texts.formula(node) for node in arguments]
        if not all(subject.is_Symbol for subject in subjects) or len(subjects) > (1 if kind == "E" else 2):
            raise CannotDerive(f"no rule uses {source.place.excerpt}; declare the moments of whole vectors")
        if all(subject.name in vectors for subject in subjects):
            reader.add_moment(subjects if kind == "E" else [subjects[0], subjects[-1]], reader.texts.formula(value))
        else:
            others |= {subject.name for subject in subjects} - vectors
    if mixed := sorted(used & set(map(_letter, others))):
        raise CannotDerive(f"no rule combines a random vector with {mixed[0]}, which is random and not such a vector")
    for _, call, values, _ in reader.laws:
        names = {node.name for node in reader.model.unfolded(*values) if node.is_Symbol}
        if parents := sorted(names & reader.model.randoms):
            raise CannotDerive(
                f"{call.source.place.excerpt} depends on {parents[0]}, which is random; that has no rule"
            )


def _sides(condition: Syntax, reader: VectorReader) -> list[Expr]:
    """In X | Y, the value of Y is y."""
    if condition.kind == "relation" and condition.operators == ["="]:
        known, value = map(reader.texts.formula, condition.operands)
    elif condition.kind in ("NAME", "subscript"):
        known = reader.texts.formula(condition)
        value = reader.fresh(str(known).lower())
    else:
        raise CannotDerive("a random vector can be conditioned only on one equation, such as Y = y")
    return [known, reader.value_of(known, value)]
