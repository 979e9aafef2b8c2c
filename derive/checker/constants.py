"""Relations that hold up to a constant: ∝, "+ const", and indefinite integrals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sympy import Basic, Expr, Symbol, log

from derive.checker.trial import Trial
from derive.core import forms
from derive.core.forms import CONSTANT, Negated
from derive.core.model import stem_of
from derive.core.nodes import Applied, Factors, Quotient, Sum, Terms, subexpressions

_OF_INTEGRATION = Symbol("C")
_LIKELY_VARIABLES = ("theta", "w", "beta", "mu", "lambda", "p", "x")


def has_added_constant(left: Expr, right: Expr) -> bool:
    if left.has(forms.Antiderivative, CONSTANT) or right.has(forms.Antiderivative, CONSTANT):
        return True
    return isinstance(right, Terms) and right.args[-1] == _OF_INTEGRATION and _OF_INTEGRATION not in left.free_symbols


def is_logarithm(side: Expr) -> bool:
    """A logarithm, or a sum with one among its terms."""
    if isinstance(side, Terms | Negated | Factors | Sum | forms.SumOver):
        return any(map(is_logarithm, side.args))
    return isinstance(side, log)


def without_constant(side: Expr, variables: Sequence[Symbol], is_factor: bool) -> Expr:
    """The side against itself at other values of the variables, so that a constant factor or term drops out."""
    moved = side
    for variable in variables:
        moved = forms.At(moved, variable, Quotient(Factors(9, variable), 10))
    return Quotient(side, moved) if is_factor else Terms(side, Negated(moved))


def varying(left: Expr, right: Expr, head: Basic | None, trial: Trial) -> Iterator[list[Symbol]]:
    """What the constant must not depend on: the head's arguments, or else each likely name in turn."""
    model, symbols = trial.model, {node for node in trial.nodes if node.is_Symbol}
    integrated = [node.args[1] for node in trial.nodes if isinstance(node, forms.Antiderivative)]
    named = integrated[:1] or [name for name in _arguments(head) if name.is_Symbol and name.name not in model.sizes]
    if symbols & set(named):
        yield named
        return
    fixed = {*model.sizes, *model.indices, CONSTANT.name, _OF_INTEGRATION.name}
    free = {
        s.name for s in symbols & (left.free_symbols | right.free_symbols) if model.definition_of(s) is None
    } - fixed
    likely = [name for name in _LIKELY_VARIABLES if name in free][:1] or sorted(free)
    yield from ([Symbol(name)] for name in likely if trial.depends_on(left, stem_of(name)))


def _arguments(head: Basic | None) -> list[Expr]:
    """θ, for p(θ | x), log p(θ | x) or L(θ; x)."""
    for node in subexpressions(head) if head is not None else ():
        if isinstance(node, forms.Density):
            return [pin.args[1] for pin in node.pins]
        if isinstance(node, forms.Unknown | Applied):
            named = [each.args[0] if isinstance(each, forms.Raised) else each for each in node.args[1:]]
            return named[:1] + [each for each in named[1:] if each.is_Symbol and each.name not in "xyXYD"]
    return []
