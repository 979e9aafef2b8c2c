"""The plain records of a worked solution."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from sympy import Basic, Expr, S, Symbol, sympify

from derive.core.calculation import Calculation
from derive.core.data import Observations, Sample
from derive.core.law import Law, Span

Estimation = Literal[
    "likelihood", "log-likelihood", "score", "information", "optimum", "posterior", "evidence", "predictive"
]
ESTIMATION = get_args(Estimation)
# At the start of a template, it keeps the words apart from those before.
PARAGRAPH = "\n"


@dataclass(frozen=True, init=False)
class Prose:
    """Words with mathematics in them: each {} in the template stands for an expression."""

    template: str
    formulas: tuple[Basic, ...]

    def __init__(self, template: str, *formulas: Any) -> None:
        object.__setattr__(self, "template", template)
        object.__setattr__(self, "formulas", tuple(sympify(formula, strict=True) for formula in formulas))

    def __add__(self, other: Prose | str) -> Prose:
        other = Prose(other) if isinstance(other, str) else other
        return Prose(self.template + other.template, *self.formulas, *other.formulas)

    @classmethod
    def listing(cls, items: list[Any]) -> Prose:
        """a, b and c."""
        listed = cls("")
        for index, item in enumerate(items):
            listed += "" if index == 0 else " and " if index == len(items) - 1 else ", "
            listed += item if isinstance(item, Prose) else cls("{}", item)
        return listed


@dataclass(frozen=True)
class Row:
    expression: Basic
    reason: Prose
    # Whether the row is left out if it would only reorder the one before it.
    is_optional: bool = False
    # How it is related to the row before: "=", "propto" or "approx".
    sign: str = "="


@dataclass(frozen=True)
class Chain:
    """subject = row = row ..., or, with no subject, equations or inequalities that each follow from the last."""

    subject: Expr | None
    rows: tuple[Row, ...]
    # What is assumed in this chain alone.
    case: Basic = S.true
    # The unknown that a chain of equations solves for.
    unknown: Symbol | None = None
    # Whether it is about the user's own data, and not about any sample.
    is_on_data: bool = False


@dataclass(frozen=True)
class Display:
    """A formula on its own line, with the range that it holds on."""

    formula: Basic
    where: Basic = S.true


@dataclass(frozen=True)
class Search:
    """Estimates with no closed form: where the slopes of the objective vanish, inside the spans."""

    unknowns: tuple[Symbol, ...]
    estimates: tuple[Symbol, ...]
    spans: tuple[Span, ...]
    objective: Expr
    # Positive multiples of the objective's derivatives; for several unknowns, the derivatives themselves.
    slopes: tuple[Expr, ...]
    has_one_peak: bool = False
    # Estimates that move with the data's origin, or with their unit, so that the data may be brought near 0 or 1 first.
    location: Symbol | None = None
    scale: Symbol | None = None

    @property
    def mover(self) -> Symbol | None:
        return self.location or self.scale


@dataclass(frozen=True)
class Condition:
    """Something that the result needs, and the answer's value where it fails."""

    relation: Basic
    otherwise: Expr = S.NaN


@dataclass(frozen=True)
class Target:
    """What the result claims to be, stated from the question alone so that it can be checked independently.

    average: the mean of `statistic`.  central: the mean of (statistic − its mean)^`detail`.
    share: the mean of `statistic` where `detail` holds.  quantile: at the level `detail`.
    density: the law's density, at the variable `detail`.  mode: where that density is greatest.
    several: the value of the formula `statistic`, under the solution's premises.

    The other kinds are about the sample, the `unknowns` and their `priors`. An optimum is an MLE or a MAP estimate.
    """

    kind: Literal["average", "central", "share", "quantile", "density", "mode", "several"] | Estimation
    statistic: Expr = S.Zero
    detail: Basic = S.true
    unknowns: tuple[Symbol, ...] = ()
    priors: tuple[Law, ...] = ()


@dataclass(frozen=True)
class Table:
    heads: tuple[Basic, ...]
    rows: tuple[tuple[Basic, ...], ...]


Block = Law | Sample | Prose | Display | Chain | Table


@dataclass(frozen=True)
class Solution:
    title: str
    # The laws in play; the first is the one that expectations are taken under.
    laws: tuple[Law, ...]
    blocks: tuple[Block, ...]
    subject: Expr
    result: Expr
    target: Target
    # Where the question makes sense, as declared or implied by a family.
    domain: tuple[Basic, ...] = ()
    declared: tuple[Basic, ...] = ()
    conditions: tuple[Condition, ...] = ()
    # Symbols with a known value: numbers kept as letters, and constants that were solved for.
    values: Mapping[Symbol, Expr] = field(default_factory=dict)
    # The result's own variable, such as x for a cdf or t for an MGF.
    argument: Symbol | None = None
    unit: str = ""
    # Whether the user wrote decimals, and so expects to read them.
    uses_decimals: bool = False
    # Equal to the result, for where the result's own terms would cancel in floating point.
    steadier_result: Expr | None = None

    sample: Sample | None = None
    # The names that the working introduces, such as x̄ and each estimate. Each may use those before it.
    definitions: dict[Symbol, Expr] = field(default_factory=dict)
    # The formula behind each named density, such as f(xᵢ | θ).
    meanings: Mapping[Expr, Expr] = field(default_factory=dict)
    # The defined names that are probabilities of the data, and so may be too small for a float.
    masses: frozenset[Symbol] = frozenset()
    search: Search | None = None
    # The lines of the boxed answer, where that is more than subject = result.
    answers: tuple[Basic, ...] = ()
    # The law that the result is the density of, for another verb to go on from.
    outcome: Law | None = None
    # What was known of the sample and of the defined names, for that verb to assume.
    consequences: tuple[Basic, ...] = ()
    # What compiled code must test beyond the conditions, such as that the data lie in the support.
    guards: tuple[Condition, ...] = ()
    # For an estimate: what was maximised, and minus its Hessian there, which is worked out only if data come.
    objective: Expr = S.Zero
    information: Callable[[], dict[tuple[Symbol, Symbol], Expr]] | None = None
    data: Observations | None = None
    # What the data make of statistics and of defined names.
    numbers: Mapping[Expr, Expr] = field(default_factory=dict)
    standard_errors: Mapping[Symbol, Expr] = field(default_factory=dict)

    # For a question about several variables: the declarations as they were typed, and those that the working adds.
    premises: tuple[str, ...] = ()
    # How many blocks go by before the one law that the rest is about.
    preface: int = 0
    # The answer to a question of yes or no.
    truth: bool | None = None

    # For a question about a function, whose rows are kept as they are written.
    calculation: Calculation | None = None

    @property
    def computable(self) -> Expr:
        return self.result if self.steadier_result is None else self.steadier_result

    @property
    def assumptions(self) -> tuple[Basic, ...]:
        return (*self.domain, *(condition.relation for condition in self.conditions))

    @property
    def parameters(self) -> set[Symbol]:
        """The symbols that need a value before the question has a numeric answer."""
        formulas = [self.result, self.target.statistic, self.target.detail, *self.values.values()]
        formulas += [*self.definitions.values(), *(condition.relation for condition in self.conditions)]
        symbols = {symbol for formula in formulas for symbol in formula.free_symbols}
        symbols |= {symbol for law in self.laws for symbol in law.parameters}
        if self.sample is not None:
            symbols |= {*self.sample.columns, *self.sample.law.parameters, *self.sample.size.free_symbols}
        symbols -= {law.random for law in self.laws} - {self.argument}
        return symbols - self.values.keys() - self.definitions.keys()
