"""Checking the compiled result against the question's own definition, and against a sample."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from sympy import Expr, Rational

from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.nodes import Binder, Expectation, Indicator, Probability, Terms, contains
from derive.core.solution import Solution, Target
from derive.numeric.arrays import plain
from derive.numeric.evaluator import Evaluator, Point
from derive.numeric.quadrature import Array, Unevaluable, add_up, integrate
from derive.numeric.samples import Compiled
from derive.numeric.sampling import draw_sample
from derive.numeric.step_check import LARGEST_INTEGRAL, POINTS, WIDEST_ERROR, admissible

SAMPLE_SIZE = 100_000
# By the normal approximation, a right answer is this many standard errors off once in 1.7 million runs.
STANDARD_ERRORS = 5
# That approximation is trusted while the summand's kurtosis is below this.
_LARGEST_KURTOSIS = SAMPLE_SIZE / 50
_CANDIDATES = 12
_AGREEMENT = 1e-6


@dataclass(frozen=True)
class ResultCheck:
    """`claimed` comes from the compiled result, and `estimate` ± `error` from the independent method."""

    method: str
    ok: bool
    point: Point
    claimed: float
    estimate: float
    error: float = 0.0
    # What was compared, where that is not the result itself.
    quantity: str = ""


def drawn_values(solution: Solution, point: Point) -> Point:
    """The part of a point that a report shows."""
    sample = solution.sample
    hidden = {*solution.values, *solution.definitions, *(law.random for law in solution.laws[:1])}
    hidden |= {sample.law.random, *(() if sample.is_single else sample.columns)} if sample else set()
    return {symbol: value for symbol, value in point.items() if symbol not in hidden}


def rounding_in(solution: Solution) -> float:
    """The relative error that a density has in floating point, which grows with its parameters."""
    formulas = [*solution.values.values(), *(piece.density for law in solution.laws for piece in law.pieces)]
    numbers = (abs(number.p) // number.q for formula in formulas for number in formula.atoms(Rational))
    return min(1e-13 * min(max(numbers, default=0), 10**18), 1e-2)


def check_result(solution: Solution, compiled: Compiled, seed: int) -> tuple[list[ResultCheck], str]:
    """The checks made, and why sampling was not among them if it was not."""
    checks: list[ResultCheck] = []
    excuse = "no admissible values were found"
    generator = np.random.default_rng(seed)
    for evaluator in islice(admissible(solution, seed), _CANDIDATES):
        methods = [check.method for check in checks]
        if methods.count("definition") >= POINTS and "sampling" in methods:
            break
        with np.errstate(all="ignore"):
            try:
                judge = _Judge(solution, compiled, _within_the_mass(solution, evaluator, generator))
                if methods.count("definition") < POINTS:
                    checks += judge.by_definition()
                if "sampling" not in methods:
                    checks.append(judge.by_sampling(generator))
            except Unevaluable as reason:
                excuse = str(reason)
    return checks, "" if any(check.method == "sampling" for check in checks) else excuse


def _within_the_mass(solution: Solution, evaluator: Evaluator, generator: np.random.Generator) -> Evaluator:
    """Move the argument of a cdf or a density to where the law lives; elsewhere a sample says nothing."""
    x = solution.argument
    if x is None or not (solution.target.kind == "density" or isinstance(solution.target.statistic, Indicator)):
        return evaluator
    try:
        drawn = np.median(draw_sample(solution.laws[0], evaluator, generator, 3))
    except Unevaluable:
        return evaluator
    at = Rational(f"{drawn:.9g}" if drawn % 1 == 0 else f"{drawn:.6g}")
    moved = replace(evaluator, point={**evaluator.point, x: at}, totals={}, used=set())
    return moved if all(map(moved.holds, solution.assumptions)) else evaluator


def _definition(target: Target, law: Law) -> Expr:
    if target.kind == "central":
        return Expectation(Terms(target.statistic, -Expectation(target.statistic)) ** target.detail)
    if target.kind == "share":
        return Probability(target.statistic.args[0], target.detail)
    return law.density_at(target.detail) if target.kind == "density" else Expectation(target.statistic)


class _Judge:
    def __init__(self, solution: Solution, compiled: Compiled, evaluator: Evaluator) -> None:
        self.target, self.law, self.evaluator, self.compiled = solution.target, solution.laws[0], evaluator, compiled
        self.point, self.rounding = evaluator.arguments, rounding_in(solution)
        self.is_numeric = contains(solution.result, Binder)
        self.claimed = float(compiled(self.point))
        self.shown = drawn_values(solution, evaluator.point)

    def _agreement(self, claimed: float, estimate: float, error: float, quantity: str = "") -> ResultCheck:
        if math.isfinite(estimate) and error > WIDEST_ERROR * max(abs(estimate), 1e-2):
            raise Unevaluable("the numeric error is too large")
        if math.isinf(estimate) and LARGEST_INTEGRAL < abs(claimed) < math.inf:
            raise Unevaluable("the value is too large to tell from an infinite one")
        ok = bool(np.isclose(claimed, estimate, _AGREEMENT + self.rounding, 10 * error + 1e-300, equal_nan=True))
        return ResultCheck("definition", ok, self.shown, claimed, estimate, error, quantity)

    def _estimate(self, expression: Expr) -> tuple[float, float]:
        value, error = self.evaluator.estimate(expression)
        return float(value), float(error) + 1e-14 * (abs(value) <= error)

    def _chance(self, sign: str, bound: float) -> tuple[float, float]:
        return self._estimate(Probability(Compare(self.law.random, sign, Rational(bound))))

    def by_definition(self) -> list[ResultCheck]:
        target = self.target
        if target.kind == "mode":
            return []
        if target.kind == "quantile":
            return [self._quantile_check("definition", self._chance)]
        definition = _definition(target, self.law)
        if math.isnan(self.claimed) and self.is_numeric:
            raise Unevaluable("the sum or integral does not settle numerically")
        if math.isnan(self.claimed):
            value = float(self.evaluator.value_or_nan(definition))
            if math.isinf(value) and self.law.discrete:
                raise Unevaluable("floating point gives no value here")
            return [self._agreement(self.claimed, value, 0.0)]
        return [self._agreement(self.claimed, *self._estimate(definition))]

    def _quantile_check(self, method: Any, chance: Callable[[str, float], tuple[float, float]]) -> ResultCheck:
        """P(X < q) ≤ level ≤ P(X ≤ q), and by the definition the first is strict for a discrete law."""
        level = float(self.evaluator.value(self.target.detail))
        if not math.isfinite(self.claimed):
            return ResultCheck(method, False, self.shown, self.claimed, math.nan)
        nudge = 1e-12 * abs(self.claimed)
        (below, _), (reached, error) = chance("<", self.claimed - nudge), chance("<=", self.claimed + nudge)
        slack = STANDARD_ERRORS * error + _AGREEMENT * min(level, 1 - level)
        is_least = below < level - 1e-12 if method == "definition" and self.law.discrete else below <= level + slack
        ok = is_least and level <= reached + slack
        claimed = self._chance("<=", self.claimed)[0] if self.law.discrete and ok else level
        return ResultCheck(method, ok, self.shown, claimed, reached, error, f"the mass up to {self.claimed:.6g}")

    def _on(self, sample: Array, statistic: Expr) -> Array:
        spelled = self.evaluator.spelled_out(statistic, self.law)
        return np.broadcast_to(
            plain(self.evaluator.arrays(self.law.random).compile(spelled)(0.0, sample)), sample.shape
        )

    def by_sampling(self, generator: np.random.Generator) -> ResultCheck:
        target = self.target
        if target.kind in ("average", "central", "share"):
            return self._mean_check(generator)
        sample = draw_sample(self.law, self.evaluator, generator, SAMPLE_SIZE)
        if target.kind == "quantile":
            level = float(self.evaluator.value(target.detail))
            _require_common(level)
            error = math.sqrt(level * (1 - level) / SAMPLE_SIZE)
            return self._quantile_check(
                "sampling", lambda sign, q: (float(np.mean(sample < q if sign == "<" else sample <= q)), error)
            )
        return self._density_check(sample) if target.kind == "density" else self._mode_check(sample)

    def _mean_check(self, generator: np.random.Generator) -> ResultCheck:
        if not math.isfinite(self.claimed):
            raise Unevaluable("a sample cannot show a value that is not finite")
        statistic, kind = self.target.statistic, self.target.kind
        if kind == "central":
            statistic = Terms(statistic, -Rational(self._estimate(Expectation(statistic))[0])) ** self.target.detail
        if kind == "share":
            share = self._estimate(Probability(self.target.detail))[0]
            chance = self._estimate(Probability(statistic.args[0], self.target.detail))[0]
            _require_common(share * min(chance, 1 - chance))
            spread = math.sqrt(chance * (1 - chance))
        else:
            spread = self._spread(statistic)
        sample = draw_sample(self.law, self.evaluator, generator, SAMPLE_SIZE)
        values = self._on(sample, statistic)[
            self._on(sample, Indicator(self.target.detail)) > 0 if kind == "share" else slice(None)
        ]
        if not np.isfinite(values).all():
            raise Unevaluable("draws round onto a point where the quantity is infinite")
        return self._sampled(self.claimed, float(values.mean()), spread / math.sqrt(len(values)))

    def _spread(self, statistic: Expr) -> float:
        """The true standard deviation: a skewed sample understates its own when its mean is too low."""
        centre = self._estimate(Expectation(statistic))[0]
        if not math.isfinite(centre):
            raise Unevaluable("the mean of the sampled quantity is not finite")
        second, fourth = (self.evaluator.value(Expectation(Terms(statistic, -Rational(centre)) ** k)) for k in (2, 4))
        if not math.isfinite(second):
            raise Unevaluable("the sampled quantity has no finite variance, so there is no error bar")
        if second > 1e-24 * centre**2 and not fourth <= _LARGEST_KURTOSIS * second**2:
            raise Unevaluable("the value rests on draws too rare for a trustworthy error bar")
        return math.sqrt(second)

    def _sampled(self, claimed: float, estimate: float, error: float, quantity: str = "") -> ResultCheck:
        ok = abs(claimed - estimate) <= STANDARD_ERRORS * error + _AGREEMENT * abs(claimed) + 1e-13
        return ResultCheck("sampling", ok, self.shown, claimed, estimate, error, quantity)

    def _density_check(self, sample: Array) -> ResultCheck:
        """The compiled density, totalled between two sample quantiles, against the share of the sample there."""
        low, high = map(float, np.quantile(sample[:101], (0.2, 0.6), method="lower"))
        sample, x = sample[101:], self.target.detail

        def density(anchor: Any, offset: Array) -> tuple[Any, float]:
            return self.compiled({**self.point, x: anchor + offset}), 0.0

        if self.law.is_table or (self.law.discrete and high - low > 10_000):
            high, mass = low, float(density(low, np.zeros(1))[0][0])
        else:
            ends = [
                float(self.evaluator.value(end))
                for piece in self.law.pieces
                for end in (piece.span.low, piece.span.high)
            ]
            mass = float(add_up(density, low, high) if self.law.discrete else integrate(density, low, high, ends))
        share = float(np.mean((low <= sample) & (sample <= high)))
        if share < 1:
            _require_common(share)
        return self._sampled(
            mass, share, math.sqrt(share * (1 - share) / len(sample)), f"the mass from {low:.4g} to {high:.4g}"
        )

    def _mode_check(self, sample: Array) -> ResultCheck:
        """No draw, and no point close by, is more likely than the mode."""
        density, mode = self.law.density_at(self.law.random), self.claimed
        heights = self._on(sample, density)
        if math.isnan(mode):
            return ResultCheck(
                "sampling",
                bool(np.ptp(heights) <= 1e-9 * heights.max()),
                self.shown,
                heights.min(),
                heights.max(),
                quantity="the density",
            )
        beside = np.array(
            [mode] if self.law.discrete else [mode, np.nextafter(mode, mode - 1), mode + abs(mode) * 1e-15 + 1e-300]
        )
        peak = float(np.nanmax(self._on(beside, density)))
        return ResultCheck(
            "sampling",
            bool(peak >= heights.max() * (1 - 1e-9)),
            self.shown,
            peak,
            float(heights.max()),
            quantity="the greatest density",
        )


def _require_common(chance: float) -> None:
    if not min(chance, 1 - chance) * _LARGEST_KURTOSIS >= 1:
        raise Unevaluable("the event is too rare for a trustworthy error bar")
