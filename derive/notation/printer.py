"""Expressions to text: the structure that LaTeX and the terminal share. Dialects supply the marks."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from sympy import Basic, Expr, Integer, Mul, S, Symbol, exp, log

from derive.core.data import ELLIPSIS, DataSum, Statistic
from derive.core.exact import Unexpanded
from derive.core.forms import Labelled, Raised
from derive.core.logic import AllOf, Compare, IsInteger
from derive.core.nodes import Applied, Binder, Decimal, Factors, Integral, Quotient, Sum, Terms
from derive.notation import layout

_FUNCTION_NAMES = {
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "Maximum": "max",
    "Minimum": "min",
    "Sign": "sign",
}
_GREEK_FUNCTIONS = {
    "gamma": "Gamma",
    "UpperGamma": "Gamma",
    "LowerGamma": "gamma",
    "Phi": "Phi",
    "zeta": "zeta",
    "beta": "B",
}


class Printer(ABC):
    def __init__(
        self,
        variables: Collection[Symbol] = (),
        gamma_is_taken: bool = False,
        decimals: bool = False,
        notation: Collection[str] = (),
        indexed_above: Collection[str] = (),
    ) -> None:
        """With `decimals`, for users who typed them, a fraction that stands alone and terminates is written as one.

        `notation` holds the spellings of a `Style`, and `indexed_above` the letters that are written as x⁽ⁱ⁾.
        """
        self.decimals, self.notation, self.indexed_above = decimals, notation, indexed_above
        self.variables = frozenset(variables)
        self._printed: dict[Hashable, str] = {}
        self.in_script = self._brackets_logs = False
        self._euler = "gamma_E" if gamma_is_taken else "gamma"

    @abstractmethod
    def mark(self, name: str) -> str:
        """A fixed sign or word."""

    @abstractmethod
    def letter(self, stem: str, index: str = "", accent: str = "") -> str: ...

    @abstractmethod
    def fence(self, inner: str, opening: str = "(") -> str: ...

    @abstractmethod
    def juxtapose(self, factors: list[str]) -> str: ...

    @abstractmethod
    def fraction(self, above: list[str], below: list[str]) -> str: ...

    @abstractmethod
    def raised(self, base: str, exponent: Expr) -> str: ...

    @abstractmethod
    def root(self, radicand: Expr) -> str: ...

    @abstractmethod
    def function_name(self, name: str) -> str: ...

    @abstractmethod
    def limits(self, sign: str, below: str, above: str = "") -> str: ...

    @abstractmethod
    def choose(self, top: str, bottom: str) -> str: ...

    @abstractmethod
    def cases(self, rows: list[tuple[str, str]]) -> str: ...

    @abstractmethod
    def starred(self, name: str) -> str: ...

    @abstractmethod
    def numbered(self, datum: str, index: str) -> str:
        """x⁽ⁱ⁾"""

    def fraction_is_clear(self) -> bool:
        """Whether a fraction needs no brackets beside another factor."""
        return True

    def __call__(self, expression: Basic) -> str:
        # Most of each row is repeated from the row before.
        key = expression, self.variables, self.in_script, self._brackets_logs
        if (shown := self._printed.get(key)) is None:
            shown = self._printed[key] = self._print(expression)
        return shown

    def _print(self, expression: Basic) -> str:
        if expression.is_Symbol:
            return self.symbol(expression.name)
        if expression.is_Add or isinstance(expression, Terms):
            split = layout.common_factor(expression)
            return self._product(expression) if split else "".join(self.terms(expression))
        if digits := self._as_decimal(expression):
            return digits.replace("-", self.mark("minus"))
        if expression.is_Integer:
            return str(expression.p).replace("-", self.mark("minus"))
        if expression.is_Mul or expression.is_Pow or expression.is_Rational or isinstance(expression, exp):
            return self._product(expression)
        method: Callable[[Any], str] = getattr(self, f"_{type(expression).__name__}", self._function)
        return method(expression)

    def _as_decimal(self, number: Basic) -> str | None:
        if not (self.decimals and number.is_Rational and number.q > 1 and 10**6 % number.q == 0) or self.in_script:
            return None
        whole, part = divmod(abs(number.p) * 10**6 // number.q, 10**6)
        return f"{'-' * bool(number < 0)}{whole}.{part:06}".rstrip("0")

    def symbol(self, name: str) -> str:
        if "^" in name:  # a variance that is the variable
            return self.raised(self.symbol(name[:-2]), S(2))
        if name.endswith("_star"):
            return self.starred(self.symbol(name.removesuffix("_star")))
        if datum := self._datum(name):
            return self.numbered(self.letter(datum[1]), datum[2])
        stem, *marks = name.split("_")
        if numbered := re.fullmatch(r"([A-Za-z]+)([0-9]+)", stem):
            stem, marks = numbered[1], [numbered[2], *marks]
        accent = next((mark for mark in marks if mark in ("hat", "bar", "tilde")), "")
        return self.letter(stem, "".join(mark for mark in marks if mark != accent), accent)

    def _datum(self, name: str) -> re.Match[str] | None:
        """The letter and the index of a name that has its index above."""
        found = re.fullmatch(r"([A-Za-z]+)_([1-9][0-9]*|[ijkmnN])", name) if self.indexed_above else None
        return found if found and found[1] in self.indexed_above else None

    def terms(self, total: Expr) -> list[str]:
        """Each term with the sign before it."""
        written = []
        for index, term in enumerate(layout.ordered_terms(total, self.variables)):
            if isinstance(term, Factors) and len(term.args) == 1 and not self._is_sum(term) and index == 0:
                term = term.args[0]
            negative = layout.is_negative(term)
            body = layout.without_sign(term) if negative else term
            shown = self(body)
            if body.is_Mul and self._starts_negative(shown) and not body.has(Factors):  # as −x (−a/2 − 1/2) has
                negative, shown = not negative, shown[1:]
            if (self._is_sum(body) and (negative or isinstance(body, Factors))) or (
                (index or negative) and self._starts_negative(shown)
            ):
                shown = self.fence(shown)
            sign = self.mark("minus") if negative else "+"
            written.append(f" {sign} {shown}" if index else sign * negative + shown)
        return written

    def _starts_negative(self, shown: str) -> bool:
        return shown.startswith(self.mark("minus"))

    def _is_sum(self, expression: Expr) -> bool:
        while isinstance(expression, Factors | Terms) and len(expression.args) == 1:
            expression = expression.args[0]
        return isinstance(expression, Terms) or bool(expression.is_Add and not layout.common_factor(expression))

    def factor(self, expression: Expr, first: bool = False) -> str:
        shown = self(expression)
        return self.fence(shown) if self._is_sum(expression) or (self._starts_negative(shown) and not first) else shown

    def is_atom(self, expression: Expr) -> bool:
        """Whether it can carry a power or a factorial sign without brackets."""
        if isinstance(expression, Factors) and len(expression.args) == 1:
            return self.is_atom(expression.args[0])
        if expression.is_Number:
            return bool((expression.is_Integer or self._as_decimal(expression)) and expression >= 0)
        if expression.is_Symbol:
            return "^" not in expression.name and not expression.name.endswith("_star")
        if isinstance(expression, Labelled):
            return self.is_atom(expression.args[0])
        if isinstance(expression, Decimal):
            return not set("-e") & set(expression.args[0].name)
        composite = expression.is_Add or expression.is_Mul or expression.is_Pow
        return (
            not composite
            and not isinstance(expression, exp | log | Binder | Terms | Factors | Quotient | Unexpanded | Statistic)
            and type(expression).__name__ != "factorial"
        )

    def operand(self, expression: Expr) -> str:
        return self(expression) if self.is_atom(expression) else self.fence(self(expression))

    def power(self, base: Expr, exponent: Expr) -> str:
        if exponent is S.One:
            return self.factor(base)
        if exponent is S.Half and base is not S.Exp1:
            return self.root(base)
        return self.raised(self.operand(base), exponent)

    def _product(self, product: Expr) -> str:
        if self.decimals and product.is_Mul and product.is_number and product.has(log):
            coefficient, rest = product.as_coeff_Mul(rational=True)
            if self._as_decimal(coefficient):
                return self.juxtapose([self(coefficient), self.factor(rest)])
        parts = layout.arranged(product, self.variables, self.in_script)
        if parts.below:
            shown = [self.fraction(self._side(parts.above) or ["1"], self._side(parts.below))]
            rest = parts.after
        else:
            shown, rest = [], parts.above
        body = self.juxtapose([*shown, *self._run(rest, bool(shown))]) if shown or rest else "1"
        return self.mark("minus") * parts.negative + body

    def _side(self, powers: list[layout.Power]) -> list[str]:
        if len(powers) == 1 and powers[0][1] is S.One and self.fraction_is_clear():
            return [self(powers[0][0])]
        shown = self._run(powers, False)
        last, exponent = powers[-1] if powers else (S.One, S.One)
        is_open = isinstance(last, Statistic) and exponent is S.One and not self.fraction_is_clear()
        if is_open and not (isinstance(last, DataSum) and last.body.is_Symbol):
            shown[-1] = self.fence(shown[-1])
        return shown

    def _run(self, powers: list[layout.Power], after_fraction: bool) -> list[str]:
        shown: list[str] = []
        for index, (base, exponent) in enumerate(powers):
            factor = self.power(base, exponent)
            if isinstance(base, log) and exponent is S.One and index < len(powers) - 1:
                factor = self._closed(base)
            if isinstance(base, Statistic) and exponent is S.One and index < len(powers) - 1:
                factor = self.fence(factor)
            held = isinstance(base, Factors) and not self._is_sum(base)
            if (
                held
                and exponent is S.One
                and not self.fraction_is_clear()
                and base.args[0].is_Rational
                and not self.is_atom(base)
            ):
                factor = factor if factor.startswith("(") else self.fence(factor)
            if (shown or after_fraction) and (held or (after_fraction and not shown and not self.fraction_is_clear())):
                shown.append(self.mark("dot"))
            shown.append(factor)
        return shown

    def call(self, name: str, *arguments: Basic) -> str:
        return name + self.fence(", ".join(map(self, arguments)))

    @contextmanager
    def _binding(self, variable: Symbol) -> Iterator[None]:
        outside, self.variables = self.variables, frozenset({variable})
        yield
        self.variables = outside

    def _function(self, call: Expr) -> str:
        name = type(call).__name__
        if name in _GREEK_FUNCTIONS:
            return self.call(self.letter(_GREEK_FUNCTIONS[name]), *call.args)
        return self.call(self.function_name(_FUNCTION_NAMES.get(name, name)), *call.args)

    def _Factors(self, node: Expr) -> str:
        if len(node.args) == 1:
            return self(node.args[0])
        shown = [self._closed(arg, index == 0) for index, arg in enumerate(node.args[:-1])]
        return f" {self.mark('dot')} ".join([*shown, self.factor(node.args[-1])])

    def script(self, expression: Expr) -> str:
        """In an exponent, where everything is written on one line."""
        outside, self.in_script = self.in_script, True
        shown = self(expression)
        self.in_script = outside
        return shown

    def _closed(self, factor: Expr, first: bool = False) -> str:
        """A factor that another follows, so that a logarithm in it needs its brackets."""
        outside, self._brackets_logs = self._brackets_logs, True
        shown = self.factor(factor, first)
        self._brackets_logs = outside
        is_open = any(isinstance(part, Statistic) for part in Mul.make_args(factor))
        return self.fence(shown) if is_open else shown

    def _Quotient(self, node: Expr) -> str:
        top, bottom = node.args
        if self.fraction_is_clear():
            return self.fraction([self(top)], [self(bottom)])
        return self.fraction(
            [self.fence(self(top)) if self._is_fraction(top) else self.factor(top, first=True)],
            [self(bottom) if bottom.is_Pow or isinstance(bottom, Raised) else self.operand(bottom)],
        )

    def _Decimal(self, node: Expr) -> str:
        digits, _, exponent = node.args[0].name.partition("e")
        scale = f" {self.mark('times')} {self.raised('10', Integer(exponent))}" if exponent else ""
        return f"{digits.replace('-', self.mark('minus'))}{scale}"

    def _Word(self, node: Expr) -> str:
        return self.function_name(node.args[0].name)

    def _Unexpanded(self, node: Expr) -> str:
        inner = node.args[0]
        return self.raised(self.operand(inner.base), inner.exp) if inner.is_Pow else self(inner)

    def _Pi(self, _: Expr) -> str:
        return self.letter("pi")

    def _Exp1(self, _: Expr) -> str:
        return "e"

    def _EulerGamma(self, _: Expr) -> str:
        return self.symbol(self._euler)

    def _Infinity(self, _: Expr) -> str:
        return self.mark("infinity")

    def _NegativeInfinity(self, _: Expr) -> str:
        return self.mark("minus") + self.mark("infinity")

    def _NaN(self, _: Expr) -> str:
        return self.mark("undefined")

    _ComplexInfinity = _NaN

    @property
    def natural_log(self) -> str:
        return self.function_name("ln" if r"\ln" in self.notation else "log")

    def _log(self, node: Expr) -> str:
        argument, *base = node.args
        name = self.limits(self.function_name("log"), self(base[0])) if base else self.natural_log
        is_clear = self.is_atom(argument) or (self.fraction_is_clear() and self._is_fraction(argument))
        return f"{name} {self(argument)}" if is_clear and not self._brackets_logs else self.call(name, argument)

    _LogBase = _log

    def _is_fraction(self, expression: Expr) -> bool:
        if isinstance(expression, Factors) and len(expression.args) == 1:
            return self._is_fraction(expression.args[0])
        if isinstance(expression, Quotient):
            return True
        if not (expression.is_Mul or expression.is_Rational or expression.is_Pow):
            return False
        parts = layout.arranged(expression, self.variables)
        return bool(parts.below) and not parts.after and not parts.negative

    def _factorial(self, node: Expr) -> str:
        return self.operand(node.args[0]) + "!"

    def _binomial(self, node: Expr) -> str:
        return self.choose(*map(self, node.args))

    def _polygamma(self, node: Expr) -> str:
        order, argument = node.args
        name = self.letter("psi") + "'" * int(order) if order < 3 else self.letter("psi", str(order))
        return self.call(name, argument)

    def _Absolute(self, node: Expr) -> str:
        return self.fence(self(node.args[0]), "|")

    def _floor(self, node: Expr) -> str:
        return self.fence(self(node.args[0]), "floor")

    def _ceiling(self, node: Expr) -> str:
        return self.fence(self(node.args[0]), "ceil")

    def _PhiInverse(self, node: Expr) -> str:
        return self.call(self.raised(self.letter("Phi"), S.NegativeOne), *node.args)

    def _IncompleteBeta(self, node: Expr) -> str:
        a, b, x = node.args
        return "I" + self.fence(f"{self(x)}; {self(a)}, {self(b)}")

    def _Indicator(self, node: Expr) -> str:
        return self.mark("indicator") + self.fence(self(node.args[0]), "{")

    def _Applied(self, node: Applied) -> str:
        return self.call(self(node.args[0]), *node.args[1:]) if node.args[1:] else self(node.args[0])

    def _Divergence(self, node: Expr) -> str:
        p, q, *base = map(self, node.args)
        name = self.limits(self.function_name("KL"), *base) if base else self.function_name("KL")
        return name + self.fence(f"{p} {self.mark('against')} {q}")

    def _Expectation(self, node: Expr) -> str:
        return self.mark("E") + self.fence(self._with_condition(*node.args), "[")

    def _Variance(self, node: Expr) -> str:
        return self.function_name("Var") + self.fence(self._with_condition(*node.args))

    def _Covariance(self, node: Expr) -> str:
        return self.function_name("Cov") + self.fence(f"{self(node.args[0])}, {self._with_condition(*node.args[1:])}")

    def _Probability(self, node: Expr) -> str:
        return "P" + self.fence(self._with_condition(*node.args))

    def _with_condition(self, *parts: Basic) -> str:
        return f" {self.mark('given')} ".join(map(self, parts))

    def _Under(self, node: Expr) -> str:
        return self.limits(self.mark("E"), self(node.args[1])) + self.fence(self(node.args[0]), "[")

    def _Between(self, node: Expr) -> str:
        return "; ".join(map(self, node.args))

    def _SumOver(self, node: Binder) -> str:
        return f"{self.limits(self.mark('sum'), self(node.variable))} {self.factor(node.body)}"

    def _Subscripted(self, node: Expr) -> str:
        return self.limits(self(node.args[0]), self(node.args[1]))

    def _Integral(self, node: Integral) -> str:
        sign = self.limits(self.mark("integral"), self.script(node.low), self.script(node.high))
        with self._binding(node.variable):
            return f"{sign} {self.factor(node.body)}{self.mark('thin')}d{self(node.variable)}"

    def _Sum(self, node: Sum) -> str:
        sign = self.limits(self.mark("sum"), f"{self(node.variable)}={self(node.low)}", self(node.high))
        with self._binding(node.variable):
            return f"{sign} {self.factor(node.body)}"

    @abstractmethod
    def over_data(self, sign: str, size: Expr) -> str:
        """A sum or product sign that runs over the sample."""

    @abstractmethod
    def matrix(self, rows: list[list[str]]) -> str: ...

    def _DataSum(self, node: Statistic) -> str:
        sign = self.mark("sum" if isinstance(node, DataSum) else "product")
        return f"{self.over_data(sign, node.size)} {self.factor(node.body)}"

    _DataProduct = _DataSum

    def _Smallest(self, node: Statistic) -> str:
        name = {"Smallest": "min", "Largest": "max", "Median": "median"}[type(node).__name__]
        return f"{self.limits(self.function_name(name), 'i')} {self.operand(node.body)}"

    _Largest = _Median = _Smallest

    def _Slope(self, node: Expr) -> str:
        function, *variables = node.args
        sign, name = self.mark("partial"), self(function.args[0] if isinstance(function, Applied) else function)
        top = sign if len(variables) == 1 else self.raised(sign.strip(), S(2)) + sign[len(sign.strip()) :]
        is_twice = len(set(variables)) < len(variables)
        below = [self.power(variables[0], S(2))] if is_twice else map(self, variables)
        return self.fraction([top + name], [self.mark("thin").strip().join(sign + each for each in below)])

    def _Conditional(self, node: Expr) -> str:
        return f"{self(node.args[0])} {self.mark('given')} {', '.join(map(self, node.args[1:]))}"

    def _Listing(self, node: Expr) -> str:
        return ", ".join(self.mark("dots") if arg == ELLIPSIS else self(arg) for arg in node.args)

    def _Labelled(self, node: Expr) -> str:
        return self(node.args[0])

    def _Grid(self, node: Expr) -> str:
        return self.matrix([list(map(self, row.args)) for row in node.args])

    def _Bracket(self, node: Binder) -> str:
        low, high = self.script(node.low), self.script(node.high)
        with self._binding(node.variable):
            named = f"{self(node.variable)}=" * (len(node.body.free_symbols) > 1)
            return self.limits(self.fence(self(node.body), "bar"), named + low, high)

    def _DerivativeAt(self, node: Binder) -> str:
        variable, point, order = node.args[1:]
        top, bottom = "d", self(variable)
        if order != 1:
            top, bottom = self.raised(top, order), self.raised(bottom, order)
        sign = self.fraction([top], [self.juxtapose(["d", bottom])])
        derivative = self.juxtapose([sign, self.fence(self(node.body), "[")])
        return derivative if point == variable else self.limits(derivative, f"{self(variable)}={self.script(point)}")

    def _Least(self, node: Binder) -> str:
        with self._binding(node.variable):
            reaches = self(Compare(node.body, ">=", node.args[4]))
        return self.function_name("min") + self.fence(f"{self(node.variable)} : {reaches}", "{")

    _LeastInteger = _Least

    def _Cases(self, node: Any) -> str:
        return self.cases([(self(value), self(condition)) for value, condition in node.branches])

    def _BooleanTrue(self, _: Basic) -> str:
        return self.mark("otherwise")

    def _Compare(self, node: Compare) -> str:
        parts = (self.mark(part.name) if index % 2 else self(part) for index, part in enumerate(node.args))
        return " ".join(parts)

    def _IsInteger(self, node: Expr) -> str:
        return f"{self(node.args[0])} {self.mark('in')} {self.mark('integers')}"

    def _AllOf(self, node: AllOf) -> str:
        counted = [part.args[0] for part in node.args if isinstance(part, IsInteger)]
        ranges = [part for part in node.args if isinstance(part, Compare)]
        if len(node.args) == 2 and counted and ranges and (listing := self._listing(counted[0], ranges[0])):
            return listing
        return self.mark("and").join(map(self, node.args))

    def _listing(self, member: Expr, span: Compare) -> str | None:
        """x ∈ {0, 1, …, n}."""
        if span.operators == (">=",) and span.operands[0] == member:
            low, high = span.operands[1], None
        elif span.operators == ("<=", "<=") and span.operands[1] == member:
            low, high = span.operands[::2]
        else:
            return None
        if high is not None and (high - low) in (1, 2):
            values = [self(low + step) for step in range(high - low + 1)]
        else:
            values = [self(low), *[self(low + 1)] * (high is None or low.is_Number), self.mark("dots")]
            values += [] if high is None else [self(high)]
        return f"{self(member)} {self.mark('in')} {self.fence(', '.join(values), '{')}"

    def _AnyOf(self, node: Expr) -> str:
        return self.mark("or").join(map(self, node.args))
