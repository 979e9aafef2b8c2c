"""Expressions as NumPy source, with terms and factors in the order that the derivation shows them."""

from __future__ import annotations

import keyword
from collections.abc import Collection
from functools import reduce

from sympy import Basic, Expr, S, Symbol

from derive.codegen.quick import quick
from derive.codegen.rescue import Rescue
from derive.codegen.stable import Scaled
from derive.core.data import Statistic, column_of, is_by_row, is_datum
from derive.core.errors import CannotDerive
from derive.core.forms import Grid
from derive.core.logic import MIRRORED, AllOf, AnyOf, Compare, IsInteger
from derive.core.nodes import Applied, Binder, Cases, Integral, Least, LeastInteger, Node, Sum, contains
from derive.notation import layout

# The generated function's own variable, which no symbol of the user's can be.
VALUE = Symbol("#value")
_RESERVED = (
    "np",
    "special",
    "math",
    "runtime",
    "samples",
    "search",
    "arrays",
    "optimisers",
    "value",
    "float",
    "len",
    "dict",
)
_CONSTANTS = {
    S.Pi: "np.pi",
    S.Exp1: "np.e",
    S.EulerGamma: "np.euler_gamma",
    S.Infinity: "np.inf",
    S.NegativeInfinity: "-np.inf",
    S.NaN: "np.nan",
    S.true: "True",
}
TEMPLATES = {
    **{name: f"np.{name}({{}})" for name in ("exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "floor")},
    **{f"a{name}": f"np.arc{name}({{}})" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: f"special.{name}({{}})" for name in ("gamma", "beta", "erf", "zeta", "polygamma", "factorial")},
    "ceiling": "np.ceil({})",
    "cot": "np.reciprocal(np.tan({}))",
    "sec": "np.reciprocal(np.cos({}))",
    "csc": "np.reciprocal(np.sin({}))",
    "binomial": "special.binom({})",
    "Absolute": "np.abs({})",
    "Sign": "np.sign({})",
    "Factors": "({})",
    "Indicator": "np.where({}, 1.0, 0.0)",
    "Phi": "special.ndtr({})",
    "PhiInverse": "special.ndtri({})",
    "IncompleteBeta": "special.betainc({})",
}
_RUNTIME = {Sum: "series", Integral: "integral", Least: "least", LeastInteger: "least_integer"}
_STATISTICS = {"DataSum": ("sum", "total"), "Smallest": ("min", "smallest"), "Largest": ("max", "largest")}
_LARGEST_EXACT = 2**53


class IfNotFinite(Node):
    """(points, formula): the value so far, unless a point is infinite or nan. Their sum tells that in one pass."""


def identifier(symbol: Symbol) -> str:
    if symbol == VALUE:
        return "value"
    if symbol.name[0] == "#":  # a name of our own
        return f"{symbol.name[1:]}_"
    stem, caret, _ = column_of(symbol).partition("^")
    name = stem.replace("_hat", "2_hat") if caret and "_hat" in stem else stem + "2" * bool(caret)
    return name + "_" * (keyword.iskeyword(name) or name in _RESERVED)


class Python:
    def __init__(self, variables: Collection[Symbol] = (), snaps: bool = False) -> None:
        """With `snaps`, a sum of squares that is only rounding comes out as 0."""
        self.variables, self.snaps = variables, snaps

    def __call__(self, expression: Basic) -> str:
        if expression.is_Symbol:
            return identifier(expression)
        if expression.is_Rational:
            is_exact = max(abs(expression.p), expression.q) < _LARGEST_EXACT
            return str(expression) if is_exact else repr(float(expression)).replace("inf", "np.inf")
        if expression in _CONSTANTS:
            return _CONSTANTS[expression]
        if expression.is_Add:
            return self._sum(expression)
        if expression.is_Mul or expression.is_Pow:
            return self._product(expression)
        if isinstance(expression, Compare | AllOf | AnyOf | IsInteger):
            return self._condition(expression)
        if isinstance(expression, Statistic):
            return self._statistic(expression)
        if isinstance(expression, Grid):
            rows = (f"[{', '.join(map(self, row.args))}]" for row in expression.args)
            return f"samples.matrix([{', '.join(rows)}])"
        if isinstance(expression, IfNotFinite):
            return "value if np.isfinite({}.sum()) else {}".format(*map(self, expression.args))
        if isinstance(expression, Rescue):
            return self._rescue(expression)
        return self._binder(expression) if isinstance(expression, Binder) else self._call(expression)

    def _sum(self, total: Expr) -> str:
        terms = layout.ordered_terms(total, self.variables)
        if contains(total, Applied):
            # The scalars are added up first, so that the array is passed over once for them all.
            terms.sort(key=lambda term: layout.varies(term, self.variables))
        signed = (
            f"- {self._factor(-term) if (-term).is_Add else self(-term)}"
            if layout.is_negative(term)
            else f"+ {self(term)}"
            for term in terms
        )
        written = " ".join(signed)
        return written[2:] if written[0] == "+" else "-" + written[2:]

    def _factor(self, expression: Expr) -> str:
        is_compound = expression.is_Add or expression.is_Mul or expression.is_Pow
        shown = self(expression)
        return f"({shown})" if is_compound or (expression.is_Number and not shown.isdigit()) else shown

    def _power(self, base: Expr, exponent: Expr) -> str:
        if base is S.Exp1 and exponent != 1:
            return f"np.exp({self(exponent)})"
        if exponent == S.Half:
            return f"np.sqrt({self(base)})"
        # Python's own numbers raise on overflow, and turn complex under a root.
        if base.is_number and exponent.is_number and exponent != 1:
            return f"np.float_power({self(base)}, {self(exponent)})"
        if exponent in (3, 4) and base.is_Symbol and base.name[0] == "#":  # NumPy is slow on a negative base
            return f"({self(base)}**2 * {self._power(base, exponent - 2)})"
        return self._factor(base) if exponent == 1 else f"{self._factor(base)}**{self._factor(exponent)}"

    def _product(self, product: Expr) -> str:
        coefficient = product.as_coeff_Mul(rational=True)[0]
        if max(abs(coefficient.p), coefficient.q) >= _LARGEST_EXACT:
            return f"{self(coefficient)} * {self._factor(product / coefficient)}"
        parts = layout.arranged(product, self.variables)
        above, below, after = (
            [self._power(*power) for power in side] for side in (parts.above, parts.below, parts.after)
        )
        if above or not after:
            top, after = " * ".join(above) or "1", after
        else:
            top, after = " * ".join(after), []
        bottom = "" if not below else f" / {below[0]}" if len(below) == 1 else f" / ({' * '.join(below)})"
        return "-" * parts.negative + " * ".join([top + bottom, *after])

    def _condition(self, condition: Basic) -> str:
        if isinstance(condition, IsInteger):
            value = self(condition.args[0])
            return f"np.floor({value}) == {value}"
        if isinstance(condition, Compare):
            links = [(b, MIRRORED[sign], a) if a.is_number else (a, sign, b) for a, sign, b in condition.links]
            parts = [f"{self(left)} {'==' if sign == '=' else sign} {self(right)}" for left, sign, right in links]
        else:
            parts = [self(part) for part in condition.args]
        joint = " | " if isinstance(condition, AnyOf) else " & "
        return parts[0] if len(parts) == 1 else joint.join(f"({part})" for part in parts)

    def _closure(self, body: Expr, *bound: Symbol) -> tuple[str, list[str]]:
        """A lambda that takes the body's parameters as arguments, so that they can be broadcast; and their names."""
        parameters = [identifier(s) for s in sorted(body.free_symbols - set(bound), key=str) if not is_datum(s)]
        names = ", ".join([*map(identifier, bound), *parameters])
        return f"lambda{' ' * bool(names)}{names}: {Python(bound)(body)}", parameters

    def _binder(self, node: Binder) -> str:
        function, parameters = self._closure(node.body, node.variable)
        limits = [self(arg) for arg in node.args[2:]]
        if not isinstance(node, Least):
            limits, breaks = limits[:2], limits[2:]
            parameters += [f"breaks=[{', '.join(breaks)}]"] * bool(breaks)
        return f"runtime.{_RUNTIME[type(node)]}({', '.join([function, *limits, *parameters])})"

    def _statistic(self, node: Statistic) -> str:
        body, kind = node.body, type(node).__name__
        if kind == "Median":
            return f"samples.median({self(body)})"
        if kind == "LogRatios":
            return f"samples.log_ratios({self(body)}, {self(node.args[2])})"
        whole, by_blocks = _STATISTICS[kind]
        if body.is_Symbol:
            return f"{self(body)}.{whole}()"
        symbols = sorted(body.free_symbols, key=str)
        columns = list(filter(is_datum, symbols))
        data, term = ", ".join(map(identifier, columns)), self(quick(body, columns))
        if kind == "DataSum" and len(columns) == 1 and "special." in term:
            by_blocks = "tallied"
        if self.snaps and kind == "DataSum" and body.is_Pow and body.exp == 2 and body.base.is_Add:
            by_blocks, term = "squares", f"({', '.join(map(self, sorted(body.base.args, key=is_by_row)))})"
        parameters = "".join(f", {identifier(symbol)}" for symbol in symbols if not is_datum(symbol))
        return f"samples.{by_blocks}(lambda {data}: {term}, [{data}]{parameters})"

    def _rescue(self, node: Rescue) -> str:
        function, parameters = self._closure(node.args[2])
        arguments = [self(node.args[0]), self(node.args[1]), function, *parameters]
        return "runtime.rescue(\n" + "".join(f"        {argument},\n" for argument in arguments) + "    )"

    def _call(self, call: Expr) -> str:
        if isinstance(call, Applied):
            name = str(call.args[0].name)
            if name == "runtime.log_total":
                return name + "(" + self(call.args[1]).replace("(", ", ", 1)
            return f"{name}({', '.join(map(self, call.args[1:]))})"
        if isinstance(call, Cases):
            *branches, (last, final) = call.branches
            branches, default = (branches, self(last)) if final is S.true else (call.branches, "np.nan")
            if len(branches) == 1:
                return f"np.where({self(branches[0][1])}, {self(branches[0][0])}, {default})"
            values, tests = (", ".join(map(self, column)) for column in zip(*branches, strict=True))
            return f"np.select([{tests}], [{values}], {default})"
        arguments, kind = [self(arg) for arg in call.args], type(call).__name__
        if isinstance(call, Scaled):
            return f"({', '.join(arguments)})"
        if kind in ("Maximum", "Minimum"):
            return reduce(f"np.{kind.lower()}({{}}, {{}})".format, arguments)
        if kind not in TEMPLATES:
            raise CannotDerive(f"there is no NumPy form for {kind}")
        return str(TEMPLATES[kind].format(", ".join(arguments)))
