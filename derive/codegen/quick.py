"""Rewrites for speed over many points. NumPy vectorises `log` and `exp`, but not the functions built from them."""

from __future__ import annotations

from collections.abc import Collection

from sympy import Expr, S, Symbol

from derive.codegen.stable import call
from derive.core.exact import map_args
from derive.core.logic import equation
from derive.core.nodes import Applied, Binder, Cases
from derive.notation.layout import varies

# Each weighted logarithm, with the plain one and the argument at which that is 0.
_WEIGHTED = {"special.xlogy": ("np.log", S.One), "special.xlog1py": ("np.log1p", S.Zero)}


def quick(formula: Expr, points: Collection[Symbol]) -> Expr:
    """An equally accurate formula, for where the `points` are long arrays."""
    if isinstance(formula, Binder) or not varies(formula, points):
        return formula
    formula = map_args(formula, lambda arg: quick(arg, points))
    name = formula.args[0].name if isinstance(formula, Applied) else ""
    # With a number for one of them, the two cannot be the same infinity.
    if name == "np.logaddexp" and any(arg.is_number for arg in formula.args[1:]):
        a, b = formula.args[1:]
        return call("np.maximum", a, b) + call("np.log1p", call("np.exp", -call("np.abs", a - b)))
    if name in _WEIGHTED and not varies(formula.args[1], points):
        (logarithm, root), (weight, argument) = _WEIGHTED[name], formula.args[1:]
        return weight * call(logarithm, Cases(root, equation(weight, 0), argument, S.true))
    return formula
