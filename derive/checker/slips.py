"""Small edits to a wrong row. One that makes the row hold names the slip."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from sympy import Basic, Expr, Rational, S, log

from derive.core import forms
from derive.core.forms import Derivative, Element, Labelled, Negated, Raised, Transpose
from derive.core.logic import Compare
from derive.core.model import Model, entry_for, key_of, stem_of
from derive.core.nodes import (
    Applied,
    Binder,
    Bracket,
    Expectation,
    Factors,
    Integral,
    Quotient,
    Sum,
    Terms,
    subexpressions,
)
from derive.notation.as_read import as_read
from derive.notation.layout import LogBase

_LONGEST_QUOTE = 48
_FACTORS = [Rational(n) for n in ("2", "1/2", "3", "1/3", "4", "1/4")]


class Slip:
    """Words with a {} for each formula. Most edits fail, so the formulas are printed only on demand."""

    def __init__(self, template: str, *formulas: Basic) -> None:
        self.template, self.formulas = template, formulas

    def __str__(self) -> str:
        shown = map(as_read, self.formulas)
        return self.template.format(*(s if len(s) <= _LONGEST_QUOTE else f"{s[: _LONGEST_QUOTE - 1]}…" for s in shown))


class Repair(NamedTuple):
    left: Expr
    right: Expr
    slip: Slip


# Each new form of one node, with the slip that it would mend.
Edits = Iterator[tuple[Basic, Slip]]
Edit = Callable[[Basic], Edits]


def sign_repairs(left: Expr, right: Expr) -> Iterator[Repair]:
    """A + for a − between two terms. No fact stated in prose could excuse that."""
    return _on_the_right(left, right, [_signs_between])


def clear_repairs(left: Expr, right: Expr, model: Model) -> Iterator[Repair]:
    """Other edits that would not mend a row by chance, as an edit inside an event might."""
    edits: list[Edit] = [_bounds, partial(_one_off, model), partial(_transposes, model), _numeric_factors]
    yield from _on_the_right(left, right, edits, spares_events=True)
    yield from (Repair(new, right, slip) for new, slip in _anywhere(left, _false_laws))
    if not isinstance(right, Terms | Factors | Quotient) and right != 0:
        yield from (Repair(left, Factors(factor, right), Slip("a dropped factor of {}", factor)) for factor in _FACTORS)


def other_repairs(left: Expr, right: Expr) -> Iterator[Repair]:
    """Edits that name the slip in a row that is known to be wrong."""
    yield Repair(left, _flipped(right), Slip("a sign: the whole side should be negated"))
    yield Repair(left, Quotient(1, right), Slip("this is the reciprocal of the right value"))
    for factor, slip in _missing_factors(left, right).items():
        yield Repair(left, Factors(right, factor), slip)
        yield from _on_the_right(left, right, [partial(_with_factor, factor, slip)])
    symbols = sorted(left.free_symbols | right.free_symbols, key=str)
    extra = partial(_without_each, "an extra")
    yield from _on_the_right(
        left, right, [_leading_signs, _numbers, _reciprocals, _order, partial(_names, symbols), extra]
    )
    yield from dropped_parts(left, right)


def dropped_parts(left: Expr, right: Expr) -> Iterator[Repair]:
    return (Repair(new, right, slip) for new, slip in _anywhere(left, partial(_without_each, "a dropped")))


def _on_the_right(left: Expr, right: Expr, edits: Iterable[Edit], spares_events: bool = False) -> Iterator[Repair]:
    return (Repair(left, new, slip) for edit in edits for new, slip in _anywhere(right, edit, spares_events))


def _anywhere(expression: Basic, edit: Edit, spares_events: bool = False) -> Edits:
    """The expression with one node edited, for each node and each edit of it."""
    if spares_events and isinstance(expression, Compare | forms.Pinned):
        return
    yield from edit(expression)
    if isinstance(expression, Labelled):  # its label and its meaning must change together
        label, meaning = (list(subexpressions(part)) for part in expression.args)
        bound = {node.variable for node in meaning if isinstance(node, Binder)}
        for part in (part for part in dict.fromkeys(label) if part in meaning and part not in bound):
            yield from ((expression.xreplace({part: new}), slip) for new, slip in edit(part))
        return
    name = (
        1 if isinstance(expression, Binder) else 0 if isinstance(expression, Element | Applied | forms.Pinned) else None
    )
    for index, part in enumerate(expression.args):
        if index != name:
            yield from ((_with(expression, index, new), slip) for new, slip in _anywhere(part, edit, spares_events))


def _with(node: Basic, index: int, *parts: Basic) -> Basic:
    args = (*node.args[:index], *parts, *node.args[index + 1 :])
    return args[0] if len(args) == 1 and isinstance(node, Terms | Factors) else node.func(*args)


def _flipped(term: Basic) -> Basic:
    return term.args[0] if isinstance(term, Negated) else Negated(term)


def _signs_between(node: Basic) -> Edits:
    for index, term in list(enumerate(node.args))[1:] if isinstance(node, Terms) else ():
        sign, shown = ("+", term.args[0]) if isinstance(term, Negated) else ("−", term)
        yield _with(node, index, _flipped(term)), Slip(f"a sign: {{}} should have a {sign} before it", shown)


def _leading_signs(node: Basic) -> Edits:
    if isinstance(node, Negated):
        yield node.args[0], Slip("a sign: {} should not be negated", node.args[0])
    elif isinstance(node, Terms):
        yield _with(node, 0, _flipped(node.args[0])), Slip("a sign: that of {}", node.args[0])
    elif isinstance(node, Raised):
        yield _with(node, 1, _flipped(node.args[1])), Slip("a sign: that of the exponent in {}", node)


def _bounds(node: Basic) -> Edits:
    if isinstance(node, Sum | forms.Product | Integral | Bracket):
        for index, end in ((2, "lower"), (3, "upper")):
            old = node.args[index]
            for new in [S.Zero, -old] if old is S.Infinity or isinstance(old, Negated) else [old - 1, old + 1]:
                yield _with(node, index, new), Slip(f"a bound: the {end} limit should be {{}}, not {{}}", new, old)
    elif isinstance(node, forms.SumOver):
        for other in sorted(node.body.free_symbols - {node.variable}, key=str):
            yield _with(node, 1, other), Slip("the sum should be over {}, not {}", other, node.variable)


def _replaced(node: Basic, *others: Basic) -> Edits:
    return ((other, Slip("{} should be {}", node, other)) for other in others)


def _one_off(model: Model, node: Basic) -> Edits:
    if node.is_Symbol and (node.name in model.sizes or node.name in "nNm"):
        yield from _replaced(node, Terms(node, Negated(1)), Terms(node, 1))
    elif isinstance(node, Terms) and node.args[1:] in ((S.One,), (Negated(1),)):
        yield from _replaced(node, node.args[0])


def _numbers(node: Basic) -> Edits:
    return _replaced(node, *(node + step for step in (-1, 1) if node.is_Integer))


def _names(symbols: list[Basic], node: Basic) -> Edits:
    """σ₁ for σ₂, or σ for σ²."""
    if node.is_Symbol:
        yield from _replaced(
            node, *(s for s in symbols if s != node and stem_of(s.name) == stem_of(node.name)), Raised(node, 2)
        )
    elif isinstance(node, Raised):
        yield from _replaced(node, node.args[0])


def _transposes(model: Model, node: Basic) -> Edits:
    if isinstance(node, Transpose):
        yield node.args[0], Slip("{} should not be transposed", node.args[0])
    elif model.shapes and (isinstance(node, Terms | Raised) or entry_for(model.shapes, key_of(node)) is not None):
        yield Transpose(node), Slip("a missing transpose on {}", node)


def _order(node: Basic) -> Edits:
    for index in range(len(node.args) - 1) if isinstance(node, Factors) else ():
        first, second = node.args[index : index + 2]
        swapped = node.func(*node.args[:index], second, first, *node.args[index + 2 :])
        yield swapped, Slip("the order: {} should come before {}", second, first)


def _numeric_factors(node: Basic) -> Edits:
    if isinstance(node, Factors | Quotient):
        yield from ((Factors(factor, node), Slip("a dropped factor of {} on {}", factor, node)) for factor in _FACTORS)
    for index, term in enumerate(node.args) if isinstance(node, Terms) else ():
        for factor in () if term.is_number or isinstance(term, Factors | Quotient) else _FACTORS[:2]:
            yield _with(node, index, Factors(factor, term)), Slip("a dropped factor of {} on {}", factor, term)


def _reciprocals(node: Basic) -> Edits:
    if isinstance(node, Quotient):
        yield Quotient(*node.args[::-1]), Slip("the fraction {} is upside down", node)


def _without_each(wording: str, node: Basic) -> Edits:
    for index, part in enumerate(node.args) if isinstance(node, Terms | Factors) else ():
        yield _with(node, index), Slip(f"{wording} {'term' if isinstance(node, Terms) else 'factor'}: {{}}", part)


def _false_laws(node: Basic) -> Edits:
    inner = node.args[0] if node.args else node
    of_logs = Slip("the log of a sum is not the sum of the logs")
    if isinstance(node, log | Raised) and isinstance(inner, Terms):
        terms = (
            Negated(_with(node, 0, t.args[0])) if isinstance(t, Negated) else _with(node, 0, t) for t in inner.args
        )
        yield Terms(*terms), of_logs if isinstance(node, log) else Slip("a power of a sum is not the sum of the powers")
    elif isinstance(node, log) and isinstance(inner, Sum | forms.SumOver):
        yield _with(inner, 0, log(inner.body)), of_logs
    elif isinstance(node, Expectation) and isinstance(inner, Raised | log):
        swapped = _with(inner, 0, _with(node, 0, inner.args[0]))
        yield swapped, Slip("the mean of a function is not the function of the mean")
    elif isinstance(node, Labelled) and isinstance(inner, LogBase):
        yield log(inner.args[0]), Slip("the base: a natural logarithm stands in for {}", node)


def _missing_factors(left: Expr, right: Expr) -> dict[Expr, Slip]:
    """The derivative of an inner function, or a name of the row before."""
    found: dict[Expr, Slip] = {}
    for body, by, _ in (node.args for node in subexpressions(left) if isinstance(node, Derivative)):
        functions = (
            n for n in subexpressions(body) if n.args and not isinstance(n, Terms | Factors | Negated | Binder)
        )
        for inner in (part for function in functions for part in function.args):
            if inner.args and by.free_symbols & inner.free_symbols:
                found[Derivative(inner, by, 1)] = Slip("a missing inner derivative: that of {}", inner)
    lengths = {node.high for node in subexpressions(left) if isinstance(node, Sum) and node.high.is_Symbol}
    for symbol in sorted(left.free_symbols | right.free_symbols | lengths, key=str):
        found |= {factor: Slip("a dropped factor of {}", factor) for factor in (symbol, Quotient(1, symbol))}
    return found


def _with_factor(factor: Expr, slip: Slip, node: Basic) -> Edits:
    for index in range(len(node.args) if isinstance(node, Terms) else isinstance(node, Sum | forms.SumOver)):
        part = node.args[index]
        yield _with(node, index, Factors(part, factor)), Slip(f"{slip.template}, in {{}}", *slip.formulas, part)
