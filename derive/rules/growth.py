"""How an expression behaves as its variable approaches a point: the basis of limits and of convergence."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from sympy import (
    Add,
    Dummy,
    Expr,
    Mul,
    Pow,
    S,
    Symbol,
    atan,
    beta,
    binomial,
    ceiling,
    cos,
    cosh,
    erf,
    exp,
    factorial,
    floor,
    gamma,
    log,
    pi,
    sin,
    sinh,
    sqrt,
    tanh,
)

from derive.core import make
from derive.core.algebra import differentiate, expand, linear, multiplied_out
from derive.core.exact import map_args, substitute
from derive.core.facts import NEGATIVE, PLUS, ZERO, Facts
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Cases, Extremum, Indicator, Maximum, Phi, contains, depends, subexpressions
from derive.rules.powers import merged, resolved
from derive.rules.rule import Stuck

# A coefficient that is bounded but has no limit, as sin x has at infinity.
BOUNDED = Dummy("bounded")
_MOST_DERIVATIVES = 6
_BRANCHING = (Absolute, Extremum, Cases, Indicator, sinh, cosh)
_AT_INFINITY = {
    atan: (-pi / 2, pi / 2),
    tanh: (-1, 1),
    erf: (-1, 1),
    Phi: (None, 1),
    sin: (BOUNDED,) * 2,
    cos: (BOUNDED,) * 2,
}


@dataclass(frozen=True)
class Growth:
    """coefficient · y^power · (log y)^log_power · exp(Σ rates), as y → ∞. Near a finite point a, y = 1/|x − a|."""

    coefficient: Expr
    power: Expr = S.Zero
    log_power: Expr = S.Zero
    rates: tuple[Growth, ...] = ()
    # Whether this is the expression itself and not just its leading term.
    exact: bool = True

    @property
    def scale(self) -> tuple[object, ...]:
        return self.power, self.log_power, frozenset((rate.coefficient, rate.scale) for rate in self.rates)

    def times(self, other: Growth) -> Growth:
        return Growth(
            make.product(self.coefficient, other.coefficient),
            self.power + other.power,
            self.log_power + other.log_power,
            _summed(self.rates + other.rates) if self.rates and other.rates else self.rates + other.rates,
            self.exact and other.exact,
        )

    def raised(self, exponent: Expr) -> Growth:
        rates = tuple(replace(rate, coefficient=rate.coefficient * exponent) for rate in self.rates)
        return Growth(
            self.coefficient if self.coefficient is S.One else make.power(self.coefficient, exponent),
            self.power * exponent,
            self.log_power * exponent,
            rates,
            self.exact,
        )


def _summed(rates: tuple[Growth, ...]) -> tuple[Growth, ...]:
    by_scale: dict[tuple[object, ...], Growth] = {}
    for rate in rates:
        if twin := by_scale.get(rate.scale):
            rate = replace(
                rate, coefficient=expand(twin.coefficient + rate.coefficient), exact=twin.exact and rate.exact
            )
        by_scale[rate.scale] = rate
    if any(rate.coefficient == 0 and not rate.exact for rate in by_scale.values()):
        raise Stuck
    return tuple(rate for rate in by_scale.values() if rate.coefficient != 0)


class Approach:
    """The variable tends to `point`, from above (side 1) or from below (side −1). Raises Stuck when unsure."""

    def __init__(self, variable: Symbol, point: Expr, side: int, facts: Facts) -> None:
        self.x, self.point, self.side, self.facts = variable, point, side, facts
        self.is_finite = point not in (S.Infinity, S.NegativeInfinity)
        self._derivatives = 0

    def limit(self, expression: Expr) -> Expr:
        if not depends(expression, self.x):
            return expression
        if self.is_finite and (value := self._plain_value(expression)) is not None:
            return value
        if expression.is_Add:
            limits = [self.limit(term) for term in expression.args]
            total = Add(*([value for value in limits if value in (S.Infinity, S.NegativeInfinity)] or limits))
            if total is not S.NaN:
                return total
        growth = self.growth(expression)
        trend = self.trend(growth)
        if trend < 0:
            return S.Zero
        if growth.coefficient.has(BOUNDED):
            raise Stuck
        return merged(growth.coefficient, self.facts) if trend == 0 else self.sign(growth.coefficient) * S.Infinity

    def _plain_value(self, expression: Expr) -> Expr | None:
        if contains(expression, floor, ceiling, Cases, Indicator):
            return None
        value = substitute(expression, {self.x: self.point})
        singular = value.has(S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity)
        return None if singular or any(power.base == 0 for power in value.atoms(Pow)) else value

    def sign(self, constant: Expr) -> int:
        signs = self.facts.signs(constant)
        if signs not in (NEGATIVE, ZERO, PLUS):
            raise Stuck
        return {NEGATIVE: -1, ZERO: 0, PLUS: 1}[signs]

    def dominant_first(self, rates: tuple[Growth, ...]) -> list[Growth]:
        return sorted(rates, key=lambda rate: -sum(self._compare(rate, other) for other in rates if other is not rate))

    def _compare(self, first: Growth, second: Growth) -> int:
        unit = Growth(S.One, second.power, second.log_power, second.rates)
        return self.trend(first.times(unit.raised(S.NegativeOne)))

    def trend(self, growth: Growth) -> int:
        """1 if it grows without bound, −1 if it tends to 0, and 0 if it tends to its coefficient."""
        deciding = (*(rate.coefficient for rate in self.dominant_first(growth.rates)), growth.power, growth.log_power)
        return next((sign for value in deciding if (sign := self.sign(value))), 0)

    def growth(self, expression: Expr) -> Growth:
        if not depends(expression, self.x):
            return Growth(expression)
        if expression.is_Symbol:
            if not self.is_finite:
                return Growth(S(-self.side), S.One)
            return Growth(S(self.side), S.NegativeOne) if self.point == 0 else Growth(self.point, exact=False)
        if self._is_branching(expression):
            return self.growth(self._branch(expression))
        if expression.is_Mul:
            return reduce(Growth.times, map(self.growth, expression.args))
        if expression.is_Add:
            return self._of_sum(expression)
        if expression.is_Pow:
            return self._of_power(*expression.args)
        if isinstance(expression, exp):
            return self._of_exp(expression.args[0])
        return self._of_log(expression.args[0]) if isinstance(expression, log) else self._of_function(expression)

    def _is_branching(self, expression: Expr) -> bool:
        nodes = subexpressions(expression)
        return any(isinstance(node, _BRANCHING) and depends(node, self.x) for node in nodes)

    def _branch(self, expression: Any) -> Any:
        """The smooth formula that applies near the point."""
        if not depends(expression, self.x):
            return expression
        if isinstance(expression, Compare):
            signs = (Compare(self._sign_near(self._branch(a - b)), op, 0) for a, op, b in expression.links)
            return S.true if all(map(self.facts.holds, signs)) else Compare(0, "<", 0)
        node = map_args(expression, self._branch)
        if isinstance(node, Absolute):
            return self._sign_near(node.args[0]) * node.args[0]
        if isinstance(node, Extremum):
            wanted = 1 if isinstance(node, Maximum) else -1
            return reduce(lambda a, b: a if self._sign_near(a - b) == wanted else b, node.args)
        if isinstance(node, sinh | cosh):
            return node.rewrite(exp)
        node = resolved(node, self.facts) if isinstance(node, Cases | Indicator) else node
        if isinstance(node, Cases | Indicator):
            raise Stuck
        return node

    def _sign_near(self, expression: Expr) -> int:
        return self.sign(self.growth(expression).coefficient)

    def _of_sum(self, total: Expr) -> Growth:
        leaders: list[Growth] = []
        for term in map(self.growth, total.args):
            order = self._compare(term, leaders[0]) if leaders else 1
            leaders = [term] if order > 0 else [*leaders, term] if order == 0 else leaders
        coefficient = Add(*(leader.coefficient for leader in leaders))
        if len(leaders) == 1 or self.facts.signs(merged(expand(coefficient), self.facts)) != ZERO:
            return replace(leaders[0], coefficient=coefficient, exact=False)
        if self.trend(leaders[0]) == 0:
            return self._vanishing(total)
        if (spread := expand(total)) != total:
            return self.growth(spread)
        if all(
            isinstance(term.as_independent(self.x)[1], log)
            or not depends(term, self.x)
            or self._tends_to_constant(term)
            for term in total.args
        ):
            return self._of_cancelling_logs(total)
        raise Stuck

    def _tends_to_constant(self, term: Expr) -> bool:
        return self.trend(self.growth(term)) <= 0

    def _of_cancelling_logs(self, total: Expr) -> Growth:
        """The log y parts cancel, which leaves the logs of the coefficients."""
        value = S.Zero
        for term in total.args:
            weight, rest = term.as_independent(self.x, as_Add=False)
            if isinstance(rest, log):
                inner = self.growth(rest.args[0])
                if inner.rates or inner.log_power != 0:
                    raise Stuck
                value += weight * make.logarithm(inner.coefficient)
            else:
                value += self.limit(term)
        return self._vanishing(total) if value == 0 else Growth(value, exact=False)

    def _vanishing(self, expression: Expr) -> Growth:
        """Of something that tends to 0, by integrating the growth of its derivative (l'Hôpital's rule)."""
        self._derivatives += 1
        if self._derivatives > _MOST_DERIVATIVES:
            raise Stuck
        slope = self.growth(differentiate(expression, self.x))
        self._derivatives -= 1
        slope = slope.times(Growth(S(-self.side), S(-2 if self.is_finite else 0), exact=False))
        if not slope.rates:
            if slope.power == -1:
                raise Stuck
            return slope.times(Growth(1 / (slope.power + 1), S.One))
        rate = self.dominant_first(slope.rates)[0]
        if rate.rates or rate.power == 0:
            raise Stuck
        return slope.times(Growth(1 / (rate.coefficient * rate.power), 1 - rate.power, -rate.log_power))

    def _of_power(self, base: Expr, exponent: Expr) -> Growth:
        if not depends(exponent, self.x):
            return self.growth(base).raised(exponent)
        if not depends(base, self.x) and not self.facts.positive(base):
            if not self.facts.negative(base):
                raise Stuck
            return Growth(BOUNDED).times(self._of_exp(exponent * log(-base)))
        return self._of_exp(exponent * make.logarithm(base))

    def _of_exp(self, exponent: Expr) -> Growth:
        total = Growth(S.One)
        for term in multiplied_out(exponent, self.x):
            part = self.growth(term)
            trend = self.trend(part)
            if trend <= 0:
                factor = Growth(S.One if trend else make.exponential(part.coefficient), exact=part.exact and not trend)
            elif part.scale != Growth(S.One, log_power=S.One).scale:
                factor = Growth(S.One, rates=(part,))
            elif isinstance(rest := term.as_independent(self.x)[1], log):
                factor = self.growth(rest.args[0]).raised(term / rest)
            else:
                raise Stuck
            total = total.times(factor)
        return total

    def _of_log(self, argument: Expr) -> Growth:
        inner = self.growth(argument)
        if inner.rates:
            return replace(self.dominant_first(inner.rates)[0], exact=False)
        if inner.power != 0:
            return Growth(inner.power, log_power=S.One, exact=inner.exact and inner.coefficient == 1)
        if inner.log_power != 0:
            raise Stuck
        if inner.coefficient == 1:
            return (
                replace(self.growth(argument - 1), exact=False) if argument.is_Add else self._vanishing(log(argument))
            )
        return Growth(make.logarithm(inner.coefficient), exact=False)

    def _of_function(self, call: Expr) -> Growth:
        if isinstance(call, factorial):
            return self._of_gamma(call.args[0] + 1)
        if isinstance(call, gamma):
            return self._of_gamma(call.args[0])
        if isinstance(call, binomial | beta):
            a, b = call.args
            above, below = ([a + 1], [b + 1, a - b + 1]) if isinstance(call, binomial) else ([a, b], [a + b])
            parts = [*map(self._of_gamma, above), *(self._of_gamma(z).raised(S.NegativeOne) for z in below)]
            return reduce(Growth.times, parts)
        if len(call.args) != 1:
            raise Stuck
        try:
            inner = self.limit(call.args[0])
        except Stuck:
            if not isinstance(call, Phi):
                raise
            return Growth(BOUNDED**2, exact=False)  # enough to show convergence, but never divergence
        if inner in (S.Infinity, S.NegativeInfinity):
            if isinstance(call, floor | ceiling):
                return replace(self.growth(call.args[0]), exact=False)
            if isinstance(call, Phi) and inner < 0:
                return self.growth(-exp(-(call.args[0] ** 2) / 2) / (sqrt(2 * pi) * call.args[0]))
            if (ends := _AT_INFINITY.get(type(call))) is None:
                raise Stuck
            return Growth(S(ends[bool(inner > 0)]), exact=False)
        if isinstance(call, floor | ceiling):
            return Growth(BOUNDED, exact=False)
        value = call.func(inner)
        if value.has(S.ComplexInfinity, S.Infinity, S.NegativeInfinity):
            raise Stuck
        return self._vanishing(call) if value == 0 else Growth(value, exact=False)

    def _of_gamma(self, argument: Expr) -> Growth:
        """Stirling's formula."""
        if not depends(argument, self.x):
            return Growth(gamma(argument))
        line = linear(argument, self.x)
        if self.is_finite or line is None:
            value = self.limit(argument)
            if value is S.Infinity or not self.facts.positive(value):
                raise Stuck
            return Growth(gamma(value), exact=False)
        slope, offset = -self.side * line[0], line[1] - S.Half
        if not self.facts.positive(slope):
            raise Stuck
        rates = (Growth(slope, S.One, S.One), Growth(slope * log(slope) - slope, S.One))
        return Growth(sqrt(2 * pi) * slope**offset, offset, rates=rates, exact=False)

    def shape(self, growth: Growth) -> Expr:
        """The growth as a formula in the variable, without its coefficient."""
        y = 1 / Absolute(self.x - self.point) if self.is_finite else self.x if self.side < 0 else Absolute(self.x)
        rates = Add(
            *(
                rate.coefficient * self.shape(rate)
                for rate in growth.rates
                if self.facts.signs(rate.coefficient) != ZERO
            )
        )
        power = (1 / y) ** -expand(growth.power) if self.is_finite else y ** expand(growth.power)
        return Mul(power, log(y) ** growth.log_power, exp(rates))
