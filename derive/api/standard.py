"""Crossing between our nodes and plain SymPy, for results going out and expressions coming in."""

from __future__ import annotations

from functools import reduce
from typing import Any

import sympy
from sympy import Basic, S, Symbol
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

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


def _piecewise(*parts: Basic) -> Any:
    """SymPy turns a comparison of numbers that it cannot settle this way and that, without end."""
    is_open = any(case.is_Relational and not case.free_symbols for case in parts[1::2])
    return sympy.Piecewise(*zip(parts[::2], parts[1::2], strict=True), evaluate=not is_open)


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
    nodes.Cases: _piecewise,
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
_OF_MATRICES: dict[type, Any] = {
    sympy.Indexed: forms.Element,
    sympy.MatAdd: nodes.Terms,
    sympy.MatPow: forms.Raised,
    sympy.Inverse: forms.Raised,
    sympy.Transpose: forms.Transpose,
    sympy.Trace: forms.Trace,
    sympy.Determinant: forms.Determinant,
    sympy.HadamardProduct: forms.Hadamard,
    sympy.Identity: forms.Identity,
    sympy.DiagMatrix: forms.Diagonal,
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
    if isinstance(symbol, sympy.MatrixSymbol):
        sizes = symbol.shape[: 1 + (symbol.shape[1] != 1)]
        return [f"{name} in R^{{{' x '.join(map(as_text, sizes))}}}"]
    if not isinstance(symbol, Symbol):
        return []
    signs = {"positive": "> 0", "negative": "< 0", "nonnegative": ">= 0", "nonpositive": "<= 0"}
    ranges = [f"{name} {bound}" for sign, bound in signs.items() if symbol.assumptions0.get(sign)]
    return ranges[:1] + [f"{name} in Z"] * bool(symbol.is_integer)


def _of_matrices(node: Basic) -> Any:
    """None if it is not one of SymPy's nodes for arrays."""
    if isinstance(node, sympy.MatrixSymbol | sympy.IndexedBase):
        return _inward(Symbol(node.name))
    if isinstance(node, MatrixElement):
        indices = [index + 1 for index, size in zip(node.indices, node.parent.shape, strict=True) if size != 1]
        return forms.Element(*map(_inward, (node.parent, *indices))) if indices else _inward(node.parent)
    if isinstance(node, sympy.MatrixBase):
        return forms.Grid(*(forms.GridRow(*map(_inward, row)) for row in node.tolist()))
    if isinstance(node, sympy.MatMul):
        number, rest = node.as_coeff_matrices()
        is_negative = number.could_extract_minus_sign()
        factors = [*[-number if is_negative else number] * (number not in (1, -1)), *rest]
        whole = forms.Juxtaposed(*map(_inward, factors)) if factors[1:] else _inward(factors[0])
        return forms.Negated(whole) if is_negative else whole
    if isinstance(node, ElementwiseApplyFunction):
        (slot,), body = node.function.variables, node.function.expr
        return _inward(body.xreplace({slot: Symbol("slot")})).xreplace({Symbol("slot"): _inward(node.expr)})
    builder = _OF_MATRICES.get(type(node))
    return builder and builder(*map(_inward, node.args))


def _inward(node: Basic) -> Any:
    if (array := _of_matrices(node)) is not None:
        return array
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
    if isinstance(node, sympy.Sum | sympy.Product):
        kind = nodes.Sum if isinstance(node, sympy.Sum) else forms.Product
        return reduce(lambda body, limits: kind(body, *map(_inward, limits)), node.limits, _inward(node.function))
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
