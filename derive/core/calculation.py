"""The plain records of a question about a function. Formulas here are in the nodes of `core.tensors`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sympy import Basic, Expr

from derive.core.logic import Compare
from derive.core.nodes import Indicator, Node, Sum
from derive.core.space import Space, arrays_in
from derive.core.tensors import names_in

Method = Literal["plain", "normalised", "mini-batch", "momentum", "newton"]


@dataclass(frozen=True)
class Compiled:
    """A calculation's function, which takes each array by its own name."""

    function: Callable[..., Any]
    names: tuple[Expr, ...]

    def __call__(self, **arguments: Any) -> Any:
        return self.function(**arguments)


class Definite(Node):
    """(matrix): the condition that it is positive definite."""


class Semidefinite(Definite):
    pass


def for_all(condition: Basic) -> Basic:
    """yᵢ ≥ 0, with i left open, must hold for every i."""
    for array in arrays_in(condition):
        for index, length in zip(array.indices, array.axes, strict=False):
            if index in names_in(condition):
                return for_all(Compare(Sum(Indicator(condition), index, 1, length), "=", length))
    return condition


@dataclass(frozen=True)
class Search:
    """A minimum that has no closed form, of a convex function: `smooth`, plus any 1-norms."""

    variables: tuple[Expr, ...]
    smooth: Expr
    gradients: tuple[Expr, ...]
    hessian: Expr
    # The weight of each variable's 1-norm; empty if there is none.
    penalties: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Descent:
    method: Method
    gradients: tuple[Expr, ...]
    # For Newton's method; and for mini-batches, the estimate of each gradient and the length of a batch.
    hessian: Expr | None
    estimates: tuple[Expr, ...]
    batch: Expr | None
    start: tuple[Any, ...]
    rate: Expr
    momentum: Expr
    steps: int | None


@dataclass(frozen=True)
class Chord:
    """Two points, and the function's values at them and halfway between."""

    fixed: Mapping[Expr, Any]
    ends: tuple[tuple[Any, ...], tuple[Any, ...]]
    values: tuple[float, float, float]


@dataclass(frozen=True)
class Calculation:
    kind: Literal["equal", "minimum", "convexity", "descent"]
    space: Space
    write: Callable[[Basic], Any]
    formula: Expr
    variables: tuple[Expr, ...]
    # By name; a lone result has the name "".
    outputs: Mapping[str, Expr] = field(default_factory=dict)
    # What each output is claimed to equal, from the question alone.
    claims: Mapping[str, Expr] = field(default_factory=dict)
    # The outputs in the form that code should use, and with the given numbers put in.
    computable: Mapping[str, Expr] = field(default_factory=dict)
    numbers: Mapping[str, Any] = field(default_factory=dict)
    requirements: tuple[Basic, ...] = ()
    # What compiled code must test beyond those, such as that the data are possible.
    guards: tuple[Basic, ...] = ()
    constraints: tuple[Expr, ...] = ()
    # What the function needs of its variables to have a value.
    domain: tuple[Basic, ...] = ()
    has_kinks: bool = False
    is_global: bool = True
    search: Search | None = None
    descent: Descent | None = None
    # A convexity verdict, or how a descent ended.
    verdict: str = ""
    chords: tuple[Chord, ...] = ()
    iterates: Any = None
    # Arrays that were passed as data, by name.
    data: Mapping[str, Any] = field(default_factory=dict)
    standard_errors: Mapping[str, Any] = field(default_factory=dict)
