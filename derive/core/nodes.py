"""The expression nodes that SymPy lacks, or that it would evaluate before a step could show them.

Symbols carry no assumptions: what is known about them lives in `Facts`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Self

from sympy import Basic, Expr, S, Symbol, exp, pi, sqrt, sympify
from sympy.core.symbol import Str


class Node(Expr):  # type: ignore[misc]
    """An expression that SymPy treats as an opaque scalar."""

    is_commutative = True
    is_number = False

    def __new__(cls, *args: Any) -> Self:
        node: Self = Expr.__new__(cls, *(arg if isinstance(arg, Basic) else sympify(arg, strict=True) for arg in args))
        return node

    def _sympystr(self, printer: Any) -> str:
        # SymPy's printers go by class name, and would take our Integral and Sum for their own.
        return f"{type(self).__name__}({', '.join(map(printer.doprint, self.args))})"

    _sympyrepr = _latex = _sympystr

    def _ask_nothing(self) -> None:
        return None

    # SymPy otherwise walks its whole web of assumptions to learn that it knows nothing.
    is_zero = is_positive = is_negative = is_integer = is_real = is_finite = is_infinite = property(_ask_nothing)
    is_extended_real = is_extended_positive = is_extended_negative = is_rational = property(_ask_nothing)


class Factors(Node):
    """A product kept in the order written. With one argument it shields that from its neighbours."""


class Terms(Node):
    """A sum kept in the order written."""


class Quotient(Node):
    """A fraction kept as written."""


class Spelled(Node):
    """A node that holds text, to be printed as it stands."""

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(Str(text))


class Decimal(Spelled):
    """A number as its digits, such as "1.25e-7"."""


class Word(Spelled):
    """An upright name, such as that of a family."""


class Phrase(Spelled):
    """Words among mathematics."""


class Binder(Node):
    """(body, variable, low, high), with the variable bound in the body."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def variable(self) -> Symbol:
        return self.args[1]

    @property
    def low(self) -> Expr:
        return self.args[2]

    @property
    def high(self) -> Expr:
        return self.args[3]

    @property
    def free_symbols(self) -> set[Symbol]:
        outside = (symbol for arg in self.args[2:] for symbol in arg.free_symbols)
        return {*(self.body.free_symbols - {self.variable}), *outside}

    def over(self, body: Expr, low: Expr | None = None, high: Expr | None = None) -> Self:
        """The same operation on another body or range."""
        return type(self)(body, self.variable, self.low if low is None else low, self.high if high is None else high)


class Integral(Binder):
    """A definite integral, with low ≤ high."""


class Sum(Binder):
    """A sum over the integers from low to high; empty when high < low."""


class Bracket(Binder):
    """[body] from low to high, with limits taken at the ends."""


class Least(Binder):
    """(body, variable, low, high, level): the least value in the range at which the increasing body reaches level."""


class LeastInteger(Least):
    """`Least` among the integers."""


class DerivativeAt(Binder):
    """(body, variable, point, order). With the variable itself as the point, it is a plain derivative."""


class Expectation(Node):
    """(statistic) or (statistic, condition)."""


class Variance(Node):
    """(statistic) or (statistic, condition)."""


class Probability(Node):
    """(event) or (event, condition)."""


class Applied(Node):
    """(name, *arguments): a named function, such as f(x) or H(X)."""

    @property
    def free_symbols(self) -> set[Symbol]:
        return {symbol for argument in self.args[1:] for symbol in argument.free_symbols}


class Divergence(Node):
    """(p, q) or (p, q, base): the label KL(p ‖ q)."""


class Cases(Node):
    """(value, condition, value, condition, ...); the first condition that holds decides."""

    @classmethod
    def of(cls, branches: list[tuple[Expr, Basic]]) -> Expr:
        return branches[0][0] if len(branches) == 1 else cls(*(part for branch in branches for part in branch))

    @property
    def branches(self) -> list[tuple[Expr, Basic]]:
        return list(zip(self.args[::2], self.args[1::2], strict=True))


class Indicator(Node):
    """1 where the condition holds, and 0 elsewhere."""


class Absolute(Node):
    def __new__(cls, argument: Expr) -> Expr:
        if argument.is_number:
            return abs(argument)
        coefficient, rest = argument.as_coeff_Mul()
        return abs(coefficient) * Node.__new__(cls, rest)


class Sign(Node):
    """−1, 0 or 1."""


class Extremum(Node):
    pick: ClassVar[Any]

    def __new__(cls, *args: Expr) -> Expr:
        numbers = [arg for arg in map(S, args) if arg.is_number]
        if not all(number.is_extended_real and number.is_comparable for number in numbers):
            return S.NaN
        kept = [cls.pick(numbers)] if numbers else []
        kept += dict.fromkeys(arg for arg in map(S, args) if not arg.is_number)
        return kept[0] if len(kept) == 1 else Node.__new__(cls, *kept)


class Maximum(Extremum):
    pick = max


class Minimum(Extremum):
    pick = min


class Phi(Node):
    """The standard normal cdf."""

    def __new__(cls, z: Expr) -> Expr:
        known = {S.NegativeInfinity: S.Zero, S.Zero: S.Half, S.Infinity: S.One}
        return known[z] if z in known else Node.__new__(cls, z)

    def fdiff(self, _position: int) -> Expr:
        return exp(-(self.args[0] ** 2) / 2) / sqrt(2 * pi)


class PhiInverse(Node):
    def __new__(cls, level: Expr) -> Expr:
        known = {S.Zero: S.NegativeInfinity, S.Half: S.Zero, S.One: S.Infinity}
        return known[level] if level in known else Node.__new__(cls, level)


class LowerGamma(Node):
    """γ(s, x), the Gamma integral from 0 to x."""


class UpperGamma(Node):
    """Γ(s, x), the Gamma integral from x to ∞."""


class IncompleteBeta(Node):
    """(a, b, x): I_x(a, b), the share of the Beta integral that lies between 0 and x."""

    def __new__(cls, a: Expr, b: Expr, x: Expr) -> Expr:
        return x if x in (0, 1) else Node.__new__(cls, a, b, x)


def subexpressions(expression: Basic) -> Iterator[Basic]:
    """Every node, parents first and in the order written."""
    stack = [expression]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.args))


def occurrences(expression: Basic, variable: Symbol) -> int:
    return sum(node == variable for node in subexpressions(expression))


def divisors(expression: Basic) -> list[Expr]:
    """Everything that the expression divides by, at any depth."""
    return [node.base for node in subexpressions(expression) if node.is_Pow and node.exp.is_negative]


def contains(expression: Basic, *kinds: type) -> bool:
    stack = [expression]
    for node in stack:
        if isinstance(node, kinds):
            return True
        stack += node.args
    return False


def depends(expression: Basic, variable: Symbol) -> bool:
    if expression.is_Symbol:
        return bool(expression.name == variable.name)
    for arg in expression.args:  # noqa: SIM110  (the hottest loop; `any` doubles its cost)
        if depends(arg, variable):
            return True
    return False
