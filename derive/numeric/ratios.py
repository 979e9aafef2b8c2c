"""The density of a ratio of two independent variables, whose cdf bends too sharply to be differentiated on a grid."""

from __future__ import annotations

from sympy import Basic, Expr, S, Symbol

from derive.core.algebra import linear
from derive.core.exact import substitute
from derive.core.model import Model
from derive.core.nodes import Absolute, Factors, Integral, depends
from derive.numeric.dependence import are_independent

_OTHER = Symbol("#other")


def density_of_ratio(formula: Basic, point: Expr, model: Model) -> Expr | None:
    """For (aX + b)/(cX + d), where the other variable is in the coefficients and the denominator is not constant."""
    names = sorted((symbol for symbol in formula.free_symbols if model.is_random(symbol.name)), key=str)
    laws = [law for name in names if (law := model.law_of(name.name)) and not law.discrete and not law.pieces[1:]]
    if len(laws) != 2 or len(names) != 2 or not are_independent(model, names[0].name, names[1].name):
        return None
    above, below = formula.as_numer_denom()
    if not below.has(*names) or any(model.is_random(symbol.name) for law in laws for symbol in law.parameters):
        return None
    order = 1 if depends(above, names[0]) else -1
    (solved, kept), (own, other) = names[::order], laws[::order]
    lines = [linear(part, solved) if depends(part, solved) else (S.Zero, part) for part in (above, below)]
    if lines[0] is None or lines[1] is None:
        return None
    (a, b), (c, d) = ([substitute(each, {kept: _OTHER}) for each in line] for line in (lines[0], lines[1]))
    root, slope = (point * d - b) / (a - point * c), (a * d - b * c) / (a - point * c) ** 2
    body = Factors(Absolute(slope), own.density_at(root), other.density_at(_OTHER))
    return Integral(body, _OTHER, other.low, other.high)
