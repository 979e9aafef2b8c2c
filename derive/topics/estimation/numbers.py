"""The numbers that the user's data give to a solution's statistics and names, and how they are written."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mpmath import nstr
from sympy import Basic, Expr, Float, Rational, S, exp, log

from derive.core.data import DataProduct, DataSum, Observations, Root, statistics_in
from derive.core.errors import InputError
from derive.core.exact import Unexpanded, release, show_substituted, substitute
from derive.core.facts import Facts
from derive.core.forms import Grid, GridRow, Labelled
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Binder, Cases, Decimal, contains, subexpressions
from derive.core.solution import PARAGRAPH, Block, Chain, Prose, Row, Solution
from derive.notation.printing import text
from derive.rules.powers import resolved
from derive.topics.calculus.observed import left_out
from derive.topics.estimation.setting import Setting

# The values of formulas on the data, from compiled code; nan for one that needs a symbol with no value.
Measure = Callable[[Sequence[Expr]], Sequence[float]]
DIGITS = 6
# A statistic that has no more digits than this, to within rounding, is taken to be exactly that decimal.
_EXACT_DIGITS = 10
# Statistics are taken as exact from here on, so that the algebra between them cancels nothing away.
_WORKING_DIGITS = 50
# A sum this small beside its terms is only their rounding, as the sum of centred data is.
_ROUNDING = 1e-15
_LONGEST_FRACTION = 7


def _number(value: float) -> Expr:
    if not math.isfinite(value):
        return S(value)
    short = f"{value:.{_EXACT_DIGITS}g}"
    is_exact = abs(float(short) - value) <= 2e-15 * abs(value) and (value == 0 or 1e-9 < abs(value) < 1e15)
    return Rational(short) if is_exact else Float(value, _WORKING_DIGITS)


def _terminates(value: Expr) -> bool:
    return bool(value.is_Rational and 10**12 % value.q == 0 and len(str(value.p * 10**12 // value.q).strip("0")) < 16)


def _is_written_exactly(value: Expr) -> bool:
    if not value.is_number or not value.is_finite:
        return not value.has(Float)
    return _terminates(value) or bool(value.is_Rational and len(str(value)) <= _LONGEST_FRACTION)


def _digits(value: Expr, digits: int) -> str:
    written = nstr(value.evalf(digits + 10)._to_mpmath(200), digits, min_fixed=-5, max_fixed=max(digits, 10) + 1)
    return str(written).replace(".0e", "e").removesuffix(".0").replace("e+", "e")


def with_plain_floats(value: Expr) -> Expr:
    return value.xreplace({number: Float(number, 15) for number in value.atoms(Float)})


def with_rationals(formula: Basic) -> Any:
    return formula.xreplace({number: Rational(str(number)) for number in formula.atoms(Float)})


@dataclass
class Fit:
    setting: Setting
    solution: Solution
    data: Observations
    numbers: dict[Expr, Expr] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)
    digits: int = DIGITS
    # The statistics whose values have been stated.
    told: set[Expr] = field(default_factory=set)

    def measure(self, formulas: Sequence[Expr], measure: Measure) -> None:
        """Find every statistic and every defined name that the data settle."""
        sample, solution, settled = self.setting.sample, self.solution, self._settled()
        definitions = solution.definitions
        self.numbers = {sample.size: S(self.data.count)} if sample.size.is_Symbol else {}
        every = [
            part for f in (*definitions.values(), *formulas) for part in (f.args[1:] if isinstance(f, Root) else [f])
        ]
        leaves = [sample.datum] * sample.is_single
        leaves += dict.fromkeys(s for formula in every for s in statistics_in(formula) if s.free_symbols <= settled)
        # Only compiled code can work these out.
        numeric = [n for n, f in definitions.items() if n in settled and contains(f, Root, Binder, Cases, DataProduct)]
        # The search finds these on shifted or scaled data, where no sum overflows.
        numeric += [solution.search.mover] if solution.search and solution.search.mover else []
        sizes = {leaf: DataSum(Absolute(leaf.body), leaf.size) for leaf in leaves if isinstance(leaf, DataSum)}
        named = {name: log(name) if name in solution.masses else name for name in numeric}
        asked = [*leaves, *sizes.values(), *named.values()]
        found = dict(zip(asked, measure(asked), strict=True))
        for leaf in leaves:
            is_rounding = leaf in sizes and abs(found[leaf]) < _ROUNDING * found[sizes[leaf]]
            self.numbers[leaf] = S.Zero if is_rounding else _number(found[leaf])
        for name in numeric:
            value = found[named[name]]
            number = (
                _number(value)
                if isinstance(definitions[name], Cases) or value % 1 == 0
                else Float(value, _WORKING_DIGITS)
            )
            self.numbers[name] = exp(number) if name in solution.masses else number
        for name, formula in definitions.items():
            if name not in self.numbers:
                self.numbers[name] = self.value_of(formula)

    def _settled(self) -> set[Expr]:
        """The symbols that have a value once the data are known."""
        sample, solution = self.setting.sample, self.solution
        settled, unknowns = {*sample.columns, sample.size, *solution.values}, set(solution.target.unknowns)
        for name, formula in solution.definitions.items():
            own = formula.free_symbols - (unknowns if isinstance(formula, Root) else set())
            settled |= {name} if own <= settled else set()
        if solution.search and not settled >= set(solution.search.estimates):
            free = sorted(map(text, solution.parameters - settled - unknowns))
            raise InputError(f"this is solved numerically, so give a value to {' and '.join(free)}")
        return settled

    def value_of(self, formula: Basic) -> Any:
        value = resolved(substitute(release(formula), {**self.numbers, **self.solution.values}), Facts())
        while held := [node.args[0] for node in subexpressions(value) if isinstance(node, Unexpanded)]:
            value = substitute(value, {Unexpanded(n): n if n.is_Atom else n.evalf(_WORKING_DIGITS) for n in held})
        return value.evalf(_WORKING_DIGITS) if value.is_number and value.has(Float) and value.is_finite else value

    def refuse_unless(self, conditions: Sequence[Basic], message: str) -> None:
        for condition in conditions:
            relation = substitute(condition, {**self.numbers, **self.solution.values})
            if not relation.free_symbols and Facts().holds(with_rationals(relation)) is False:
                raise InputError(message.format(text(condition)))

    def shown(self, value: Expr) -> Expr:
        """With each long number as its first digits."""
        if isinstance(value, Grid):
            return Grid(*(GridRow(*map(self.shown, row.args)) for row in value.args))
        if value.is_number and value.is_finite and not _is_written_exactly(value):
            return self._rounded(value)
        if _terminates(value) and value.q > 1:
            return Labelled(Decimal.of(_digits(value, 15)), value)
        return value.xreplace({number: self._rounded(number) for number in value.atoms(Float)})

    def _rounded(self, value: Expr) -> Expr:
        return Labelled(Decimal.of(_digits(value, self.digits)), Rational(str(value.evalf(30))))

    def stated(self, subject: Expr, value: Expr) -> Compare:
        """subject = 29/12 ≈ 2.41667"""
        if value.is_Rational and _is_written_exactly(value) and not _terminates(value):
            return Compare(subject, "=", value, "approx", self._rounded(value))
        return Compare(subject, "=" if _is_written_exactly(value) else "approx", self.shown(value))

    def write(self, subject: Expr, formula: Expr | None, value: Expr, reason: str) -> None:
        """The formula, the formula with the numbers in it, and its value."""
        rows = []
        if formula is not None:
            self.tell([formula], "Then")
            rows.append(Row(formula, Prose(reason)))
            known = {**self.numbers, **self.solution.values}
            used = {part: number for part, number in known.items() if formula.has(part) and number.is_number}
            if used and formula not in used:
                filled = show_substituted(formula, {part: self.shown(number) for part, number in used.items()})
                sign = "=" if all(map(_is_written_exactly, used.values())) else "approx"
                rows.append(Row(filled, Prose("put in the numbers"), sign=sign))
        first = "arithmetic" if rows[1:] else "from the data" if rows else reason
        for (_, sign, side), why in zip(self.stated(subject, value).links, (first, "rounded"), strict=False):
            rows.append(Row(side, Prose(why), sign=sign))
        self.blocks.append(Chain(subject, tuple(rows), is_on_data=True))

    def introduce(self, formulas: Sequence[Expr]) -> None:
        """How many observations there are, which rows were left out, and the statistics of the data alone."""
        sample, missing = self.setting.sample, self.data.missing
        self.blocks.append(Prose(f"{PARAGRAPH}Now put in the data."))
        if missing:
            self.blocks.append(left_out(missing))
        definitions = self.solution.definitions
        means = [name for name in definitions if name.name.endswith("_bar") and any(f.has(name) for f in formulas)]
        sums = [
            s
            for formula in formulas
            for s in statistics_in(formula)
            if s.free_symbols <= {*sample.columns, sample.size}
        ]
        first = [sample.datum] if sample.is_single else [sample.size] * bool(sample.size.is_Symbol)
        self.tell([*first, *map(definitions.__getitem__, means), *sums], "Here", first)
        for mean in means:
            self.write(mean, definitions[mean], self.numbers[mean], "the sample mean")

    def tell(self, formulas: Sequence[Expr], opening: str, first: Sequence[Expr] = ()) -> None:
        """State the statistics in the formulas that have not been stated yet."""
        parts = dict.fromkeys([*first, *(s for formula in formulas for s in statistics_in(formula))])
        new = [
            part for part in parts if part in self.numbers and part not in self.told and self.numbers[part].is_finite
        ]
        self.told |= set(new)
        if new:
            self.blocks.append(
                Prose(f"{opening} ") + Prose.listing([self.stated(p, self.numbers[p]) for p in new]) + "."
            )
