"""Small edits to a wrong row. One that makes the row hold names the slip."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from sympy import Basic, Expr, Rational, S, log

from derive.core import forms
from derive.core.forms import Derivative, Element, Labelled, Negated, Raised, Transpose
from derive.core.logic import Compare
from derive.core.model import Model, entry_for, key_of, stem_of
from derive.core.nodes import Applied, Binder, Expectation, Factors, Quotient, Sum, Terms, subexpressions
from derive.notation.as_read import as_read
from derive.notation.layout import LogBase

_LONGEST_QUOTE = 48
_FACTORS = [Rational(n) for n in ("2", "1/2", "3", "1/3", "4", "1/4")]
# An edit of one node: the new node, and the slip in words.
Edits = Iterator[tuple[Basic, Callable[[], str]]]


class Repair(NamedTuple):
    left: Expr
    right: Expr
    slip: Callable[[], str]


def quoted(expression: Basic) -> str:
    shown = as_read(expression)
    return shown if len(shown) <= _LONGEST_QUOTE else shown[: _LONGEST_QUOTE - 1] + "…"


def _anywhere(expression: Basic, edit: Callable[[Basic], Edits], spares_events: bool = False) -> Edits:
    """The expression with one node edited, for each node and each edit of it."""
    if spares_events and isinstance(expression, Compare | forms.Pinned):
        return
    yield from edit(expression)
    if isinstance(expression, Labelled):
        bound = {node.variable for node in subexpressions(expression) if isinstance(node, Binder)}
        for part in dict.fromkeys(subexpressions(expression.args[0])):
            if part in subexpressions(expression.args[1]) and part not in bound:
                yield from ((expression.xreplace({part: new}), slip) for new, slip in edit(part))
        return
    for index, part in enumerate(expression.args):
        is_name = (isinstance(expression, Binder) and index == 1) or (
            isinstance(expression, Element | Applied | forms.Pinned) and index == 0
        )
        for new, slip in () if is_name else _anywhere(part, edit, spares_events):
            yield _with(expression, index, new), slip


def _with(node: Basic, index: int, *parts: Basic) -> Basic:
    args = (*node.args[:index], *parts, *node.args[index + 1 :])
    return args[0] if len(args) == 1 and isinstance(node, Terms | Factors) else node.func(*args)


def _flipped(term: Basic) -> Basic:
    return term.args[0] if isinstance(term, Negated) else Negated(term)


def _signs_between(node: Basic) -> Edits:
    for index, term in list(enumerate(node.args))[1:] if isinstance(node, Terms) else ():
        sign, shown = ("+", term.args[0]) if isinstance(term, Negated) else ("−", term)
        yield (
            _with(node, index, _flipped(term)),
            lambda s=sign, t=shown: f"a sign: {quoted(t)} should have a {s} before it",
        )


def sign_repairs(left: Expr, right: Expr) -> Iterator[Repair]:
    """A + for a − between two terms. No fact stated in prose could excuse that."""
    return (Repair(left, new, slip) for new, slip in _anywhere(right, _signs_between))


def clear_repairs(left: Expr, right: Expr, model: Model) -> Iterator[Repair]:
    """Other edits that would not mend a row by chance."""
    for edit in (_bounds, _one_off(model), _transposes(model), _numeric_factors):
        yield from (Repair(left, new, slip) for new, slip in _anywhere(right, edit, spares_events=True))
    yield from (Repair(new, right, slip) for new, slip in _anywhere(left, _false_laws))
    if not isinstance(right, Terms | Factors | Quotient) and right != 0:
        yield from (
            Repair(left, Factors(factor, right), lambda f=factor: f"a dropped factor of {f}") for factor in _FACTORS
        )


def other_repairs(left: Expr, right: Expr, model: Model) -> Iterator[Repair]:
    """Edits that name the slip in a row that is known to be wrong."""
    yield Repair(left, _flipped(right), lambda: "a sign: the whole side should be negated")
    yield from _missing_factors(left, right)
    for edit in (_leading_signs, _numbers, _reciprocals, _order, _names(left, right), _extra_parts):
        yield from (Repair(left, new, slip) for new, slip in _anywhere(right, edit))
    yield Repair(left, Quotient(1, right), lambda: "this is the reciprocal of the right value")
    yield from dropped_parts(left, right)


def dropped_parts(left: Expr, right: Expr) -> Iterator[Repair]:
    return (Repair(new, right, slip) for new, slip in _anywhere(left, _lost_parts))


def _leading_signs(node: Basic) -> Edits:
    if isinstance(node, Negated):
        yield node.args[0], lambda: f"a sign: {quoted(node.args[0])} should not be negated"
    elif isinstance(node, Terms):
        yield _with(node, 0, _flipped(node.args[0])), lambda: f"a sign: that of {quoted(node.args[0])}"
    elif isinstance(node, Raised):
        yield _with(node, 1, _flipped(node.args[1])), lambda: f"a sign: that of the exponent in {quoted(node)}"


def _bounds(node: Basic) -> Edits:
    if isinstance(node, Binder) and len(node.args) == 4 and type(node).__name__ not in ("Limit", "At"):
        for index, end in ((2, "lower"), (3, "upper")):
            old = node.args[index]
            nearby = [S.Zero, -old] if old is S.Infinity or isinstance(old, Negated) else [old - 1, old + 1]
            for new in nearby:
                yield (
                    _with(node, index, new),
                    lambda e=end, n=new, o=old: f"a bound: the {e} limit should be {quoted(n)}, not {quoted(o)}",
                )
    elif isinstance(node, forms.SumOver):
        for other in sorted(node.body.free_symbols - {node.variable}, key=str):
            yield (
                _with(node, 1, other),
                lambda o=other: f"the sum should be over {quoted(o)}, not {quoted(node.variable)}",
            )


def _one_off(model: Model) -> Callable[[Basic], Edits]:
    def edit(node: Basic) -> Edits:
        if node.is_Symbol and (node.name in model.sizes or node.name in "nNm"):
            for new in (Terms(node, Negated(1)), Terms(node, 1)):
                yield new, lambda n=new: f"{quoted(node)} should be {quoted(n)}"
        elif isinstance(node, Terms) and node.args[1:] in ((S.One,), (Negated(1),)):
            yield node.args[0], lambda: f"{quoted(node)} should be {quoted(node.args[0])}"

    return edit


def _transposes(model: Model) -> Callable[[Basic], Edits]:
    def edit(node: Basic) -> Edits:
        is_named = node.is_Symbol or (isinstance(node, Element) and node.args[0].is_Symbol)
        if isinstance(node, Transpose):
            yield node.args[0], lambda: f"{quoted(node.args[0])} should not be transposed"
        elif model.shapes and (entry_for(model.shapes, key_of(node)) if is_named else isinstance(node, Terms | Raised)):
            yield Transpose(node), lambda: f"a missing transpose on {quoted(node)}"

    return edit


def _order(node: Basic) -> Edits:
    for index in range(len(node.args) - 1) if isinstance(node, Factors) else ():
        first, second = node.args[index : index + 2]
        swapped = node.func(*node.args[:index], second, first, *node.args[index + 2 :])
        yield swapped, lambda a=first, b=second: f"the order: {quoted(b)} should come before {quoted(a)}"


def _numeric_factors(node: Basic) -> Edits:
    for index, term in (
        enumerate(node.args) if isinstance(node, Terms) else [(-1, node)] * isinstance(node, Factors | Quotient)
    ):
        for factor in _FACTORS[: 2 if index >= 0 else None] if not term.is_number else ():
            new = Factors(factor, term)
            yield (
                new if index < 0 else _with(node, index, new),
                lambda f=factor, t=term: f"a dropped factor of {f} on {quoted(t)}",
            )


def _numbers(node: Basic) -> Edits:
    for new in (node - 1, node + 1) if node.is_Integer else ():
        yield new, lambda n=new: f"{node} should be {n}"


def _reciprocals(node: Basic) -> Edits:
    if isinstance(node, Quotient):
        yield Quotient(*node.args[::-1]), lambda: f"the fraction {quoted(node)} is upside down"


def _names(left: Expr, right: Expr) -> Callable[[Basic], Edits]:
    symbols = sorted(left.free_symbols | right.free_symbols, key=str)

    def edit(node: Basic) -> Edits:
        siblings = [s for s in symbols if s != node and stem_of(s.name) == stem_of(node.name)] if node.is_Symbol else []
        siblings += [Raised(node, 2)] if node.is_Symbol else [node.args[0]] if isinstance(node, Raised) else []
        yield from ((new, lambda n=new: f"{quoted(node)} should be {quoted(n)}") for new in siblings)

    return edit


def _without_each(node: Basic, wording: str) -> Edits:
    for index, part in enumerate(node.args) if isinstance(node, Terms | Factors) else ():
        what = "term" if isinstance(node, Terms) else "factor"
        yield _with(node, index), lambda p=part, w=what: wording.format(w, quoted(p))


def _extra_parts(node: Basic) -> Edits:
    return _without_each(node, "an extra {}: {}")


def _lost_parts(node: Basic) -> Edits:
    return _without_each(node, "a dropped {}: {}")


def _false_laws(node: Basic) -> Edits:
    inner = node.args[0] if node.args else node
    if isinstance(node, log | Raised) and isinstance(inner, Terms):
        parts = ((Negated, term.args[0]) if isinstance(term, Negated) else (Factors, term) for term in inner.args)
        what = (
            "the log of a sum is not the sum of the logs"
            if isinstance(node, log)
            else "a power of a sum is not the sum of the powers"
        )
        yield Terms(*(sign(_with(node, 0, term)) for sign, term in parts)), lambda: what
    elif isinstance(node, Expectation) and isinstance(inner, Raised | log):
        yield (
            _with(inner, 0, _with(node, 0, inner.args[0])),
            lambda: "the mean of a function is not the function of the mean",
        )
    if isinstance(node, log) and isinstance(inner, Sum | forms.SumOver):
        yield _with(inner, 0, log(inner.body)), lambda: "the log of a sum is not the sum of the logs"
    elif isinstance(node, Labelled) and isinstance(inner, LogBase):
        yield log(inner.args[0]), lambda: f"the base: a natural logarithm stands in for {quoted(node)}"


def _missing_factors(left: Expr, right: Expr) -> Iterator[Repair]:
    """The derivative of an inner function, or a name or factor of the row before."""
    candidates: dict[Expr, str] = {}
    for derivative in (node for node in subexpressions(left) if isinstance(node, Derivative)):
        body, by = derivative.args[:2]
        inner = (
            node.args[0]
            for node in subexpressions(body)
            if node.args and not isinstance(node, Terms | Factors | Negated | Binder)
        )
        for part in (each for each in inner if each.args and by.free_symbols & each.free_symbols):
            candidates[Derivative(part, by, 1)] = f"a missing inner derivative: that of {quoted(part)}"
    for symbol in sorted(
        left.free_symbols
        | right.free_symbols
        | {n.high for n in subexpressions(left) if isinstance(n, Sum) and n.high.is_Symbol},
        key=str,
    ):
        candidates.setdefault(symbol, f"a dropped factor of {quoted(symbol)}")
        candidates.setdefault(Quotient(1, symbol), f"a dropped factor of 1/{quoted(symbol)}")
    for factor, slip in candidates.items():
        yield Repair(left, Factors(right, factor), lambda s=slip: s)

        def edit(node: Basic, factor: Expr = factor, slip: str = slip) -> Edits:
            for index in (
                range(len(node.args)) if isinstance(node, Terms) else [0] * isinstance(node, Sum | forms.SumOver)
            ):
                yield (
                    _with(node, index, Factors(node.args[index], factor)),
                    lambda t=node.args[index]: f"{slip}, in {quoted(t)}",
                )

        yield from (Repair(left, new, each) for new, each in _anywhere(right, edit))
