"""Samples, and the nodes of estimation.

A datum is a plain symbol whose name ends in _i. It stands for one observation, and in a `Statistic` for each in turn.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sympy import Basic, Expr, S, Symbol, floor

from derive.core.law import Law
from derive.core.logic import MIRRORED, AllOf, Compare, IsInteger
from derive.core.nodes import Indicator, Node, Word

ELLIPSIS = Word.of("…")


class Statistic(Node):
    """(body, sample size): one number made from the body's value at every observation."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def size(self) -> Expr:
        return self.args[1]


class DataSum(Statistic):
    pass


class DataProduct(Statistic):
    pass


class Smallest(Statistic):
    pass


class Largest(Statistic):
    pass


class Median(Statistic):
    """Halfway between the two middle values, where their number is even."""


class Slope(Node):
    """(named function, *variables): its first or second partial derivative."""


class Root(Node):
    """(unknown, *expressions): the unknown's value where they all vanish and the objective is highest."""


class Conditional(Node):
    """(subject, *conditions), written with a bar."""


class Listing(Node):
    """Several things with commas between them."""


def is_datum(node: Basic) -> bool:
    return bool(node.is_Symbol and node.name.endswith("_i"))


def is_by_row(expression: Basic) -> bool:
    """Whether it changes from one observation to the next."""
    return is_datum(expression) or (not isinstance(expression, Statistic) and any(map(is_by_row, expression.args)))


def column_of(datum: Symbol) -> str:
    return str(datum.name.removesuffix("_i"))


def accented(symbol: Symbol, mark: str) -> Symbol:
    """The estimate of σ² is named sigma_hat^2."""
    stem, caret, power = column_of(symbol).partition("^")
    return Symbol(f"{stem}_{mark}{caret}{power}")


def statistics_in(expression: Basic) -> Iterator[Statistic]:
    """The outermost ones."""
    if isinstance(expression, Statistic):
        yield expression
    else:
        for arg in expression.args:
            yield from statistics_in(arg)


def for_every_row(condition: Basic, size: Expr) -> list[Basic]:
    """A condition on each observation, as conditions on the sample: xᵢ ≤ θ becomes max xᵢ ≤ θ."""
    if not is_by_row(condition):
        return [condition] * (condition is not S.true)
    if isinstance(condition, AllOf):
        return [whole for part in condition.args for whole in for_every_row(part, size)]
    if isinstance(condition, IsInteger):
        return [Compare(Largest(condition.args[0] - floor(condition.args[0]), size), "<=", 0)]
    if not isinstance(condition, Compare) or {"=", "!="} & set(condition.operators):
        return [Compare(Smallest(Indicator(condition), size), ">", 0)]
    found = []
    for left, sign, right in condition.links:
        if is_by_row(right):
            left, sign, right = (left - right, sign, S.Zero) if is_by_row(left) else (right, MIRRORED[sign], left)
        extreme = (Smallest if sign[0] == ">" else Largest)(left, size) if is_by_row(left) else left
        found.append(Compare(extreme, sign, right))
    return found


@dataclass(frozen=True)
class Sample:
    """Independent observations of one law, whose parameters may hold covariates. With a size of 1 there is no index."""

    law: Law
    datum: Symbol
    size: Expr
    covariates: tuple[Symbol, ...] = ()
    # The parameters that have a prior, and so are written after a bar.
    given: tuple[Symbol, ...] = ()

    @property
    def columns(self) -> tuple[Symbol, ...]:
        return (self.datum, *self.covariates)

    @property
    def is_single(self) -> bool:
        return not is_datum(self.datum)

    @property
    def support(self) -> Basic:
        return self.law.support(self.datum)


@dataclass(frozen=True)
class Observations:
    """The user's numbers: an array for each column of the sample."""

    columns: Mapping[Symbol, Any]
    # The number of each row in its source; None for 1, 2, 3 and so on.
    rows: Any = None
    # The rows that were left out because a cell was empty.
    missing: tuple[int, ...] = ()

    @property
    def count(self) -> int:
        return len(next(iter(self.columns.values())))
