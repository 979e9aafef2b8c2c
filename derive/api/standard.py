"""Crossing between our nodes and plain SymPy, for results going out and expressions coming in."""

from __future__ import annotations

from typing import Any

import sympy
from sympy import Basic, S, Symbol

from derive.core import data, forms, logic, nodes
from derive.core.errors import InputError
from derive.core.exact import Unexpanded, build, map_args, release
from derive.notation.printing import Latex


def _our_value(expression: Basic) -> Any:
    if expression.free_symbols:
        return None
    from derive.numeric.probing import decimal

    digits = decimal(_inward(expression), 15)
    return None if digits is None else sympy.Float(digits, 15)


class Sum(sympy.Sum):  # type: ignore[misc]
    """SymPy's own numeric summation can be wrong, or never end, and it runs whenever a result is printed."""

    def _eval_evalf(self, _precision: int) -> Any:
        return _our_value(self)


class Least(nodes.Least):
    _eval_evalf = Sum._eval_evalf


class LeastInteger(nodes.LeastInteger):
    _eval_evalf = Sum._eval_evalf


_INDEX = Symbol("i")
_RELATIONS = {"<": sympy.Lt, "<=": sympy.Le, ">": sympy.Gt, ">=": sympy.Ge, "=": sympy.Eq, "!=": sympy.Ne}
_OUTWARD: dict[type, Any] = {
    nodes.Absolute: sympy.Abs,
    nodes.Maximum: sympy.Max,
    nodes.Minimum: sympy.Min,
    nodes.Phi: lambda z: (1 + sympy.erf(z / sympy.sqrt(2))) / 2,
    nodes.PhiInverse: lambda level: sympy.sqrt(2) * sympy.erfinv(2 * level - 1),
    nodes.LowerGamma: lambda *args: sympy.lowergamma(*args, evaluate=False),
    nodes.UpperGamma: lambda *args: sympy.uppergamma(*args, evaluate=False),
    nodes.IncompleteBeta: lambda a, b, z: sympy.betainc_regularized(a, b, 0, z),
    nodes.Integral: lambda body, *limits: sympy.Integral(body, limits),
    nodes.Sum: lambda body, *limits: Sum(body, limits),
    nodes.Least: Least,
    nodes.LeastInteger: LeastInteger,
    nodes.Indicator: lambda condition: sympy.Piecewise((1, condition), (0, True)),
    nodes.Cases: lambda *parts: sympy.Piecewise(*zip(parts[::2], parts[1::2], strict=True)),
    nodes.Sign: sympy.sign,
    data.DataSum: lambda body, size: sympy.Sum(body, (_INDEX, 1, size)),
    data.DataProduct: lambda body, size: sympy.Product(body, (_INDEX, 1, size)),
    forms.GridRow: lambda *entries: list(entries),
    forms.Grid: lambda *rows: sympy.ImmutableMatrix(rows),
    logic.AllOf: sympy.And,
    logic.AnyOf: sympy.Or,
    logic.IsInteger: lambda value: sympy.Eq(sympy.floor(value), value),
}
_INWARD = {theirs: own for own, theirs in _OUTWARD.items()} | {
    sympy.Piecewise: nodes.Cases,
    sympy.lowergamma: nodes.LowerGamma,
    sympy.uppergamma: nodes.UpperGamma,
}


def to_sympy(expression: Basic, symbols: dict[Symbol, Symbol]) -> Any:
    """With SymPy's own node wherever it has one, and the caller's own symbols."""

    def convert(node: Basic) -> Any:
        if isinstance(node, Unexpanded):
            return node.args[0] if node.args[0].is_Atom else sympy.UnevaluatedExpr(node.args[0])
        if isinstance(node, logic.Compare):
            return sympy.And(*(_RELATIONS[sign](convert(a), convert(b)) for a, sign, b in node.links))
        if data.is_datum(node):
            return sympy.IndexedBase(data.column_of(node))[_INDEX]
        if type(node) in _OUTWARD:
            return _OUTWARD[type(node)](*map(convert, node.args))
        return symbols.get(node, node) if node.is_Symbol else map_args(node, convert)

    return convert(release(expression))


def as_text(expression: Basic) -> str:
    """A SymPy expression in the notation that the reader reads, so that it takes the same path as text."""
    return Latex()(_inward(expression))


def assumptions_of(symbol: Symbol) -> list[str]:
    """What a SymPy symbol says about itself, as declarations."""
    name = as_text(symbol)
    signs = {"positive": "> 0", "negative": "< 0", "nonnegative": ">= 0", "nonpositive": "<= 0"}
    ranges = [f"{name} {bound}" for sign, bound in signs.items() if symbol.assumptions0.get(sign)]
    return ranges[:1] + [f"{name} in Z"] * bool(symbol.is_integer)


def _inward(node: Basic) -> Any:
    if node.is_Symbol:
        if not (node.name.isascii() and node.name.replace("_", "").isalnum() and node.name[0].isalpha()):
            raise InputError(f"the symbol {node.name!r} needs a name of letters and digits")
        return Symbol("lambda" if node.name == "lamda" else node.name)
    if node.is_Float:
        return sympy.Rational(str(float(node)))
    if node.is_Atom or node is S.true:
        if not (node.is_Rational or node in (S.Pi, S.Exp1, S.Infinity, S.NegativeInfinity, S.true)):
            raise InputError(f"{node} is not part of the notation")
        return node
    if isinstance(node, Sum):
        return nodes.Sum(_inward(node.function), *map(_inward, node.limits[0]))
    if isinstance(node, sympy.UnevaluatedExpr):
        return Unexpanded(node.args[0])
    if isinstance(node, sympy.betainc_regularized):
        return nodes.IncompleteBeta(*map(_inward, (*node.args[:2], node.args[3])))
    args = [_inward(part) for arg in node.args for part in (arg.args if isinstance(node, sympy.Piecewise) else (arg,))]
    if node.is_Relational:
        return logic.Compare(args[0], node.rel_op.replace("==", "="), args[1])
    if isinstance(node, sympy.core.function.AppliedUndef):
        return nodes.Applied(_inward(Symbol(node.name)), *args)
    if type(node) in _INWARD:
        return _INWARD[type(node)](*args)
    if not (node.is_Add or node.is_Mul or node.is_Pow or node.is_Function):
        raise InputError(f"a SymPy {type(node).__name__} is not part of the notation")
    return build(node.func, *args)
