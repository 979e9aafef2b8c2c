"""What is known about the symbols, and the signs that follow from it.

The reasoning is sound and incomplete: "not known to be positive" never means "not positive".
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction

from sympy import (
    Add,
    Basic,
    Expr,
    Poly,
    S,
    Symbol,
    beta,
    binomial,
    ceiling,
    cos,
    cosh,
    exp,
    expand_log,
    factorial,
    floor,
    gamma,
    log,
    pi,
    polygamma,
    sin,
    zeta,
)

from derive.core.algebra import expand
from derive.core.data import DataProduct, DataSum, Largest, Smallest, Statistic
from derive.core.exact import Unexpanded, substitute
from derive.core.intervals import POSITIVE, Bound, Interval, divide
from derive.core.limits import MOMENT_ORDER
from derive.core.logic import AllOf, AnyOf, Compare, IsInteger
from derive.core.nodes import (
    Absolute,
    Extremum,
    IncompleteBeta,
    Indicator,
    LowerGamma,
    Maximum,
    Node,
    Phi,
    UpperGamma,
    contains,
    subexpressions,
)
from derive.core.rational import factored

NEGATIVE, ZERO, PLUS = 1, 2, 4
ANY = NEGATIVE | ZERO | PLUS
_SIGNS = {"<": NEGATIVE, "<=": NEGATIVE | ZERO, "=": ZERO, "!=": NEGATIVE | PLUS, ">=": ZERO | PLUS, ">": PLUS}
_PROOF_DEPTH = 3
_UNIT = Interval(0, 1)

Combination = dict[Expr, Bound]


class Undecided(Exception):
    """The derivation forks on this comparison."""

    def __init__(self, question: Compare) -> None:
        self.question = question


@dataclass(frozen=True)
class Facts:
    statements: tuple[Basic, ...] = ()
    bounds: dict[Symbol, Interval] = field(default_factory=dict)
    integers: frozenset[Symbol] = frozenset()
    # Each is a combination known to be positive (True) or at least zero (False).
    relations: tuple[tuple[Combination, bool], ...] = ()
    nonzero: frozenset[Expr] = frozenset()
    _ranges: dict[Expr, Interval] = field(default_factory=dict, init=False, repr=False, compare=False)

    def assume(self, *conditions: Basic) -> Facts:
        facts = self
        for condition in conditions:
            if isinstance(condition, AllOf):
                facts = facts.assume(*condition.args)
            elif condition is not S.true:
                facts = replace(facts, statements=(*facts.statements, condition))
                if isinstance(condition, IsInteger) and condition.args[0].is_Symbol:
                    facts = replace(facts, integers=facts.integers | {condition.args[0]})
                for left, operator, right in condition.links if isinstance(condition, Compare) else ():
                    facts = facts._assume_link(left, operator, right)
        return facts

    def _assume_link(self, left: Expr, operator: str, right: Expr) -> Facts:
        if operator == "=":
            return self._assume_above(left - right, False)._assume_above(right - left, False)
        if operator == "!=":
            return replace(self, nonzero=self.nonzero | {left - right, right - left})
        return self._assume_above(left - right if operator[0] == ">" else right - left, len(operator) == 1)

    def _assume_above(self, difference: Expr, strict: bool) -> Facts:
        if difference.is_number:
            return self
        if strict and self.is_integer(difference):
            difference, strict = difference - 1, False
        combination = _combination(difference)
        bounds = dict(self.bounds)
        facts = self
        for atom, weight in combination.items():
            if atom.is_Symbol:
                rest = self._sum({other: w for other, w in combination.items() if other != atom})
                implied = Interval(-rest.high, math.inf, strict or rest.high_open).times(
                    Interval.point(divide(1, weight))
                )
                bounds[atom] = bounds.get(atom, Interval()).meet(implied)
            elif isinstance(atom, Extremum) and isinstance(atom, Maximum) == (weight < 0):
                for arg in atom.args:
                    facts = facts._assume_above(difference.xreplace({atom: arg}), strict)
        bounds = {symbol: bound.meet(facts.bounds.get(symbol, bound)) for symbol, bound in bounds.items()}
        relations = facts.relations
        if not all(atom.is_Symbol or atom is S.One for atom in combination):
            relations += ((combination, strict), (_combination(expand(difference)), strict))
        elif len(combination.keys() - {S.One}) > 1:
            relations += ((combination, strict),)
        return replace(facts, bounds=facts.bounds | bounds, relations=relations)

    def distinct(self, values: list[Expr]) -> Facts:
        """The labels of a table are different from one another."""
        differences = {a - b for a in values for b in values if a != b and not (a.is_number and b.is_number)}
        return replace(self, nonzero=self.nonzero | differences)

    def interior(self) -> Facts:
        """These facts with the ends of real ranges left out. A formula reaches those by continuity."""
        bounds = {
            symbol: bound if symbol in self.integers or bound.low == bound.high else Interval(bound.low, bound.high)
            for symbol, bound in self.bounds.items()
        }
        return replace(self, bounds=bounds)

    def is_integer(self, expression: Expr) -> bool:
        if expression.is_Atom:
            return bool(expression.is_Integer) or expression in self.integers
        if expression.is_Pow:
            return self.is_integer(expression.base) and bool(expression.exp.is_Integer and expression.exp > 0)
        if expression.is_Add or expression.is_Mul or isinstance(expression, Extremum):
            return all(map(self.is_integer, expression.args))
        if isinstance(expression, DataSum | Smallest | Largest):
            return self.is_integer(expression.body)
        return isinstance(expression, floor | ceiling | Indicator)

    def value(self, expression: Expr) -> Expr | None:
        """The rational number that the expression is known to equal."""
        known = self.range(expression)
        return S(known.low) if known.low == known.high and not isinstance(known.low, float) else None

    def signs(self, expression: Expr) -> int:
        """The signs that the expression may have, as a set of bits."""
        if expression.is_Number:
            return (
                ANY
                if expression is S.NaN
                else ZERO
                if expression is S.Zero
                else PLUS
                if expression.is_extended_positive
                else NEGATIVE
            )
        known = self.range(expression)
        signs = _signs_of(known)
        if signs & ZERO and signs != ZERO and self._is_nonzero(expression):
            signs &= ~ZERO
        return signs

    def _is_nonzero(self, expression: Expr) -> bool:
        if expression.is_Mul:
            return all(not self.signs(factor) & ZERO for factor in expression.args)
        return expression in self.nonzero or bool(expression.is_Pow and not self.signs(expression.base) & ZERO)

    def positive(self, expression: Expr) -> bool:
        return self.signs(expression) == PLUS

    def negative(self, expression: Expr) -> bool:
        return self.signs(expression) == NEGATIVE

    def nonnegative(self, expression: Expr) -> bool:
        return not self.signs(expression) & NEGATIVE

    def holds(self, condition: Basic) -> bool | None:
        """True or False where that follows from the facts, and otherwise None."""
        if condition is S.true:
            return True
        if isinstance(condition, IsInteger):
            value = self.value(condition.args[0])
            if value is not None or condition.args[0].is_number:
                return value is not None and bool(value.is_Integer)
            return self.is_integer(condition.args[0]) or None
        if isinstance(condition, Compare):
            verdicts = [self._link_holds(*link) for link in condition.links]
        else:
            verdicts = [self.holds(part) for part in condition.args]
        decisive = isinstance(condition, AnyOf)
        return decisive if decisive in verdicts else None if None in verdicts else not decisive

    def _link_holds(self, left: Expr, operator: str, right: Expr) -> bool | None:
        signs = ZERO if left == right else self.signs(_difference(left, right))
        return True if not signs & ~_SIGNS[operator] else False if not signs & _SIGNS[operator] else None

    def decide(self, condition: Basic) -> bool:
        """Whether the condition holds; raises Undecided, so that the caller can take cases."""
        verdict = self.holds(condition)
        if verdict is not None:
            return verdict
        parts = [Compare(*link) for link in condition.links] if isinstance(condition, Compare) else condition.args
        open_part = next(part for part in parts if self.holds(part) is None)
        if open_part == condition:
            raise Undecided(condition)
        return self.decide(open_part)

    def precedes(self, first: Expr, second: Expr) -> bool:
        """`decide(first < second)` for a caller to whom either answer is good when the two are equal."""
        signs = ZERO if first == second else self.signs(_difference(second, first))
        if signs & PLUS and signs & NEGATIVE:
            raise Undecided(Compare(first, "<", second))
        return bool(signs & PLUS)

    def range(self, expression: Expr) -> Interval:
        """An interval that holds every value of the expression."""
        known = self._ranges.get(expression)
        if known is None:
            self._ranges[expression] = Interval()  # ends any proof that comes back to its own goal
            known = self._ranges[expression] = self._find_range(expression)
        return known

    def _find_range(self, expression: Expr) -> Interval:
        if expression.is_Rational:
            return Interval.point(divide(expression.p, expression.q))
        if expression.is_Symbol:
            bound = self.bounds.get(expression, Interval())
            known = bound.integers() if expression in self.integers else bound
        elif expression.is_Add:
            known = self._sum(_combination(expression))
        elif expression.is_Mul:
            known = Interval.point(1)
            for factor in expression.args:
                known = known.times(self.range(factor))
        else:
            known = self._function_range(expression)
        if _signs_of(known) in (PLUS, NEGATIVE, ZERO):
            return known
        if self.relations:
            known = known.meet(self._by_relations(_combination(expression)))
        if expression.is_Add and _signs_of(known) == ANY:
            known = known.meet(self._by_rewriting(expression))
        return known

    def _function_range(self, expression: Expr) -> Interval:
        args = expression.args
        if expression.is_Pow:
            base = self.range(expression.base)
            if expression.exp.is_Integer and abs(expression.exp) <= 16:
                return base.power(expression.exp.p)
            if base.low < 0:
                return Interval()
            known = base.log().times(self.range(expression.exp)).exp()
            return known if base.low > 0 or base.low_open else Interval(0, known.high, False, False)
        if isinstance(expression, exp):
            return self.range(args[0]).exp()
        if isinstance(expression, log):
            return self.range(args[0]).log().meet(_interval_of(self.signs(args[0] - 1)))
        if isinstance(expression, Unexpanded):
            return self.range(args[0]) if args[0].is_Atom else self._function_range(args[0])
        if isinstance(expression, Statistic):
            each, count = self.range(expression.body), self.range(expression.size)
            if isinstance(expression, DataProduct):
                return Interval(0, math.inf, each.low > 0 or each.low_open) if each.low >= 0 else Interval()
            return each.times(count) if isinstance(expression, DataSum) else each
        if isinstance(expression, Indicator):
            return Interval(0, 1, False, False)
        if isinstance(expression, Absolute):
            return self.range(args[0]).absolute()
        if isinstance(expression, Extremum):
            ranges = [self.range(arg) for arg in args]
            return _extreme(ranges, expression.pick)
        if isinstance(expression, floor | ceiling):
            shift = Interval(-1, 0, True, False)
            return self.range(args[0]).plus(shift if isinstance(expression, floor) else shift.negated()).integers()
        if isinstance(expression, Phi):
            return _UNIT
        if expression.is_number and (number := expression.evalf(20)).is_Float and abs(number) < 1e300:
            return Interval.point(float(number))
        if isinstance(expression, sin | cos):
            angle = args[0] + (pi / 2 if isinstance(expression, cos) else 0)
            first_half = self.positive(angle) and self.positive(pi - angle)
            return Interval(0 if first_half else -1, 1, first_half, False)
        return POSITIVE if self._is_positive_function(expression) else Interval()

    def _is_positive_function(self, function: Expr) -> bool:
        if isinstance(function, gamma | beta | LowerGamma | IncompleteBeta):
            return all(map(self.positive, function.args))
        if isinstance(function, zeta):
            return self.positive(function.args[0] - 1)
        if isinstance(function, factorial):
            return self.positive(function.args[0] + 1)
        if isinstance(function, binomial):
            top, bottom = function.args
            return all(self.positive(part + 1) for part in (top, bottom, top - bottom))
        if isinstance(function, polygamma):
            return bool(function.args[0].is_odd) and self.positive(function.args[1])
        return isinstance(function, cosh | UpperGamma)

    def _sum(self, combination: Combination) -> Interval:
        total = Interval.point(combination.get(S.One, 0))
        for atom, weight in combination.items():
            if atom is not S.One:
                known = self.range(atom)
                total = total.plus(known if weight == 1 else known.times(Interval.point(weight)))
        return total

    def _by_relations(self, combination: Combination) -> Interval:
        above = self._lower_bound(combination, _PROOF_DEPTH)
        below = self._lower_bound({atom: -weight for atom, weight in combination.items()}, _PROOF_DEPTH)
        return above.meet(below.negated())

    def _lower_bound(self, goal: Combination, depth: int) -> Interval:
        """Subtract multiples of known relations from the goal until what is left is plainly not negative."""
        plain = self._sum(goal)
        best = Interval(plain.low, math.inf, plain.low_open)
        for relation, strict in self.relations if depth else ():
            shared = (divide(goal[a], w) for a, w in relation.items() if a is not S.One and goal.get(a, 0) * w > 0)
            multiple = next(shared, None)
            if multiple is not None and _signs_of(best) != PLUS:
                rest = {a: goal.get(a, 0) - multiple * relation.get(a, 0) for a in (*goal, *relation)}
                bound = self._lower_bound({a: w for a, w in rest.items() if w}, depth - 1)
                best = best.meet(bound._replace(low_open=bound.low_open or strict))
        return best

    def _by_rewriting(self, total: Expr) -> Interval:
        atoms = [atom for atom in _combination(total) if atom is not S.One]
        if all(atom.is_Symbol for atom in atoms):
            return Interval()
        kinds = [type(term.as_coeff_Mul()[1]) for term in total.args]
        if sum(_combination(total).values()) == 0 and kinds in ([Phi, Phi], [log, log]):  # both increase
            return _interval_of(self.signs(total.xreplace({atom: atom.args[0] for atom in atoms})))
        numbers = {symbol: self.value(symbol) for symbol in total.free_symbols}
        if (
            total.has(log)
            and not contains(total, Node)
            and None not in numbers.values()
            and expand_log(substitute(total, numbers), factor=True) == 0
        ):
            return Interval.point(0)
        for atom in atoms:
            if isinstance(atom, Extremum):
                ranges = [self.range(total.xreplace({atom: arg})) for arg in atom.args]
                pick = max if isinstance(atom, Maximum) == (_combination(total)[atom] > 0) else min
                return _extreme(ranges, pick)
            if isinstance(atom, floor):
                shift = Interval(-1, 0, True, False).times(Interval.point(_combination(total)[atom]))
                known = self.range(total.xreplace({atom: atom.args[0]})).plus(shift)
                return known.integers() if self.is_integer(total) else known
        for rewrite in (expand, factored):
            rewritten = rewrite(total)
            if rewritten != total and _signs_of(known := self.range(rewritten)) != ANY:
                return known
        return self._by_counting_roots(total)

    def _by_counting_roots(self, total: Expr) -> Interval:
        if len(total.free_symbols) != 1 or not total.is_polynomial():
            return Interval()
        if any(power.exp > MOMENT_ORDER for power in subexpressions(total) if power.is_Pow and power.exp.is_Integer):
            return Interval()
        (symbol,) = total.free_symbols
        curve, span = Poly(total, symbol), self.range(symbol)
        low, high = (None if abs(end) == math.inf else S(Fraction(end)) for end in span[:2])
        if not (curve.domain.is_ZZ or curve.domain.is_QQ) or curve.count_roots(low, high):
            return Interval()
        return _interval_of(self.signs(curve.eval(next((end for end in (low, high) if end is not None), 0))))


def _extreme(ranges: list[Interval], pick: Callable[..., tuple[Bound, bool]]) -> Interval:
    """The range of the greatest, or of the least, of several values."""
    low, high = pick((r.low, r.low_open) for r in ranges), pick((r.high, not r.high_open) for r in ranges)
    return Interval(low[0], high[0], low[1], not high[1])


def _difference(left: Expr, right: Expr) -> Expr:
    if left is S.Infinity or right is S.NegativeInfinity:
        return S.One
    return S.NegativeOne if left is S.NegativeInfinity or right is S.Infinity else left - right


def _combination(expression: Expr) -> Combination:
    terms = (term.as_coeff_Mul(rational=True) for term in Add.make_args(expression))
    return {atom: divide(weight.p, weight.q) for weight, atom in terms}


def _signs_of(known: Interval) -> int:
    has_zero = (known.low < 0 or (known.low == 0 and not known.low_open)) and (
        known.high > 0 or (known.high == 0 and not known.high_open)
    )
    return (NEGATIVE if known.low < 0 else 0) | (ZERO if has_zero else 0) | (PLUS if known.high > 0 else 0) or ANY


def _interval_of(signs: int) -> Interval:
    low = -math.inf if signs & NEGATIVE else 0
    high = math.inf if signs & PLUS else 0
    return Interval(low, high, low != 0 or not signs & ZERO, high != 0 or not signs & ZERO)
