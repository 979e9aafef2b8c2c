"""The fair ways to take a row: each reading, each base, and with or without what the document said earlier."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

from sympy import Expr, S, Symbol

from derive.checker.attempt import Attempt
from derive.checker.constants import has_added_constant
from derive.checker.knowledge import Knowledge
from derive.checker.rounding import decimals_in
from derive.checker.shorthand import in_shorthand
from derive.checker.sides import Reading, Side
from derive.checker.tacit import with_counted_uniforms, with_data_fixed, with_normaliser, with_standard_normal
from derive.core import forms
from derive.core.exact import substitute
from derive.core.model import MOMENTS, Definition, Model, stem_of
from derive.core.nodes import Applied
from derive.notation.working.shapes import RANDOM_MATRICES

USING = "using an earlier result"
_MOST_PAIRS = 16
# What a document stated may have stopped applying, one group of a model's tables at a time.
_FORGETTABLE = (("shapes", "traits"), ("conditions",), ("definitions", "functions", "constraints", "shapes"))


def attempts(left: Side, right: Side, model: Model, knowledge: Knowledge, earlier: Sequence[Expr]) -> Iterator[Attempt]:
    """The usual one first. The others are built only if it does not hold."""
    if left.first is None or right.first is None:
        return
    usual = list(_in_bases(left.first, right.first, model))
    if left.first.expression.has(forms.IntegralOver) and has_added_constant(S.Zero, right.first.expression):
        indefinite = (each.expression for each in left.readings if each.expression.has(forms.Antiderivative))
        usual = [replace(usual[0], left=next(indefinite, usual[0].left))]
    if usual[0].has(forms.SumOver):
        usual = [with_counted_uniforms(attempt, knowledge) or attempt for attempt in usual]
    for supply in (with_standard_normal, with_normaliser):
        usual = [supply(attempt) or attempt for attempt in usual]
    yield from usual
    pairs = islice(product(left.readings, right.readings), 1, _MOST_PAIRS)
    reread = [attempt for pair in pairs for attempt in _in_bases(*pair, model)]
    yield from reread
    for attempt in (usual[0], *reread[:3]):
        yield from _with_earlier_results(attempt, knowledge, earlier)
    if observed := with_data_fixed(usual[0]):
        yield observed
        yield from _with_earlier_results(observed, knowledge, earlier)
    yield from _in_other_settings(usual[0], knowledge)
    yield from in_shorthand(usual[0], left, right, knowledge)


def _in_bases(left: Reading, right: Reading, model: Model) -> Iterator[Attempt]:
    """An entropy takes the base of the logarithms on its row, and is in nats or bits where there are none."""
    note = " and ".join(dict.fromkeys(filter(None, (left.note, right.note))))
    attempt = Attempt(left.expression, right.expression, model, note=note and f"reading {note}", is_reread=bool(note))
    if forms.LOG_BASE not in model.unfolded(left.expression, right.expression):
        yield attempt
        return
    for base in sorted(left.bases | right.bases, key=str) or (S.Exp1, S(2)):
        yield replace(attempt, base=base, note=attempt.note or "in bits" * (base == 2))


def _with_earlier_results(attempt: Attempt, knowledge: Knowledge, earlier: Sequence[Expr]) -> Iterator[Attempt]:
    """One slip gives one failure: a row may build on an earlier wrong result, a condition or a solution."""
    claims = knowledge.claims
    if not earlier and (last := knowledge.results.get(attempt.left)) is not None:
        yield replace(attempt, left=last, note="continuing from its last value")
    for known in (claims, knowledge.solutions, claims | knowledge.solutions):
        left, right = (substitute(side, known) for side in (attempt.left, attempt.right))
        if (left, right) != (attempt.left, attempt.right):
            yield replace(attempt, left=left, right=right, note=USING)
    called = {
        node.args[0].name for node in attempt.model.unfolded(attempt.left, attempt.right) if isinstance(node, Applied)
    }
    calls = (head for head in claims if isinstance(head, Applied | forms.Unknown) and head.args[0].name in called)
    if general := [call for call in calls if all(argument.is_Symbol for argument in call.args[1:])]:
        model = attempt.model.copied()
        model.functions |= {call.args[0].name: Definition(call.args[1:], claims[call]) for call in general}
        yield replace(attempt, model=model, note=USING)
    if decimals_in(attempt.left) & knowledge.rounded:
        yield from (replace(attempt, left=side, note="from the unrounded value") for side in earlier[-3:])


def _in_other_settings(attempt: Attempt, knowledge: Knowledge) -> Iterator[Attempt]:
    slopes = [n.args[0] for n in attempt.model.unfolded(attempt.left, attempt.right) if isinstance(n, forms.Derivative)]
    for tables in _FORGETTABLE:
        model = knowledge.without(attempt.model, *tables) if _is_affected(attempt, knowledge, tables) else None
        # With its formula forgotten, any function would have the slope 0.
        if model and all(model.definition_of(name) for name in slopes if attempt.model.definition_of(name)):
            yield replace(attempt, model=model)
    if counted := with_counted_uniforms(attempt, knowledge):
        yield counted
    if attempt.has(*MOMENTS) and attempt.has(forms.Transpose, forms.Trace):
        model = (knowledge.without(attempt.model, "shapes", "traits") or attempt.model).copied()
        model.traits[RANDOM_MATRICES] = ""
        yield replace(attempt, model=model)
    # Inferred shapes are all of one size, so I_n and I_p must be too.
    identities = (
        node for node in attempt.model.unfolded(attempt.left, attempt.right) if isinstance(node, forms.Identity)
    )
    sizes = [*dict.fromkeys(size for node in identities for size in node.args if size.is_Symbol)]
    is_guessed = all(stem_of(key) not in knowledge.given for key in attempt.model.shapes)
    if len(sizes := [size for size in sizes if is_guessed or size.name not in attempt.model.declared]) > 1:
        model = attempt.model.copied()
        model.definitions |= {size.name: Definition((), sizes[0]) for size in sizes[1:]}
        yield replace(attempt, model=model)


def _is_affected(attempt: Attempt, knowledge: Knowledge, tables: Iterable[str]) -> bool:
    stems = {stem_of(node.name) for node in attempt.model.unfolded(attempt.left, attempt.right) if node.is_Symbol}
    for key in (key for table, key in knowledge.stated if table in tables):
        names = [key] if isinstance(key, str) else [symbol.name for symbol in key.atoms(Symbol)]
        if any(stem_of(name) in stems or "(" in name for name in names):
            return True
    return False
