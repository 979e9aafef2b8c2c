"""Every real solution of a few equations in a few numbers, by elimination and by cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from sympy import Add, Basic, Expr, Mul, S, Symbol, resultant

from derive.core.algebra import base_and_exponent, expand, linear, polynomial
from derive.core.facts import Facts
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Sum, depends
from derive.core.products import everywhere, split, total
from derive.core.rational import factored
from derive.core.solution import Prose
from derive.core.tensors import Norm, is_scalar, names_in
from derive.rules.equations import neat, zeros
from derive.rules.rule import Stuck

Point = dict[Symbol, Expr]


class Underdetermined(Exception):
    """The solutions are not isolated points."""


def spread(formula: Expr, unknowns: Sequence[Symbol]) -> Expr:
    """With the unknowns taken out of each sum and norm, as far as multiplying out can do it."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Norm) and not names_in((parts := split(node.args[0]))[0]).isdisjoint(unknowns):
            return Absolute(parts[0]) * Norm(parts[1], node.args[1])
        if not isinstance(node, Sum) or not is_scalar(node) or names_in(node).isdisjoint(unknowns):
            return None
        return Add(*(total(term, *node.args[1:]) for term in Add.make_args(expand(node.body))))

    return everywhere(formula, rule)


@dataclass
class System:
    facts: Facts
    # (equation, unknown, value) for each unknown that was eliminated, and the whole argument in words.
    eliminated: list[tuple[Expr, Symbol, Expr]] = field(default_factory=list)
    story: list[Prose] = field(default_factory=list)
    has_cases: bool = False
    # The divisors that are taken not to be 0.
    needs: list[Basic] = field(default_factory=list)

    def solved(self, equations: Sequence[Expr], unknowns: Sequence[Symbol]) -> list[Point]:
        """Each equation is a formula that must be 0."""
        found: list[Point] = []
        for point in self._solutions(list(equations), list(unknowns)):
            values = [each.xreplace(point) for each in equations]
            is_real = not any(
                each.has(S.NaN, S.ComplexInfinity, S.ImaginaryUnit) for each in (*values, *point.values())
            )
            is_root = is_real and not any(each.is_number and abs(each.evalf(30)) > 1e-20 for each in values)
            is_allowed = is_root and self._may_be(point)
            found += [point] * (is_allowed and point not in found)
        return found

    def _may_be(self, point: Point) -> bool:
        return all(self.facts.holds(each.xreplace(point)) is not False for each in self.facts.statements)

    def _neat(self, value: Expr) -> Expr:
        top, bottom = neat(value, self.facts).as_numer_denom()
        is_turned = any(-need.args[0] in Mul.make_args(bottom) for need in self.needs)
        return expand(-top) / expand(-bottom) if is_turned else neat(value, self.facts)

    def _factors(self, equation: Expr, unknowns: Sequence[Symbol]) -> list[Expr]:
        """Those that hold an unknown and may vanish."""
        powers = map(base_and_exponent, Mul.make_args(factored(equation)))
        bases = [base for base, power in powers if not power.is_negative and any(depends(base, x) for x in unknowns)]
        return [base for base in bases if self.facts.holds(Compare(base, "!=", 0)) is not True]

    def _solutions(self, equations: list[Expr], unknowns: list[Symbol]) -> list[Point]:
        equations = [each for each in equations if factored(each) != 0]
        factorised = [self._factors(each, unknowns) for each in equations]
        for equation, factors in zip(equations, factorised, strict=True):
            if not factors:
                if not any(depends(equation, x) for x in unknowns) and not self.facts.holds(Compare(equation, "!=", 0)):
                    raise Stuck
                return []
        if not equations:
            if unknowns:
                raise Underdetermined
            return [{}]
        # Each keeps the sign of its equation, so that for a convex function every divisor is positive.
        cores = {
            at: -own[0] if self.facts.negative(factored(equations[at] / own[0])) else own[0]
            for at, own in enumerate(factorised)
            if len(own) == 1
        }
        lines = [(at, x, line) for at, core in cores.items() for x in unknowns if (line := linear(core, x))]
        for at, x, (slope, rest) in sorted(lines, key=lambda row: not self.facts.holds(Compare(row[2][0], "!=", 0))):
            is_sure = self.facts.holds(Compare(slope, "!=", 0))
            if is_sure or not any(depends(slope, other) for other in unknowns):
                self.needs += [] if is_sure else [Compare(expand(slope).as_content_primitive()[1], "!=", 0)]
                self._tell(equations[at], x, self._neat(-rest / slope))
                return self._with(equations, at, x, self._neat(-rest / slope), unknowns)
        for at, equation in enumerate(equations):
            if len(own := [x for x in unknowns if any(depends(factor, x) for factor in factorised[at])]) == 1:
                roots = zeros(Mul(*factorised[at]), own[0], self.facts)
                roots = [root for root in roots if self._may_be({own[0]: root})]
                self.has_cases |= len(roots) != 1
                where = f"where {{}} is {' or '.join(['{}'] * len(roots))}" if roots else "for no real {}"
                self.story.append(Prose(f"{{}} is 0 {where}.", equation, own[0], *roots))
                return [point for root in roots for point in self._with(equations, at, own[0], root, unknowns)]
        self.has_cases = True
        for at, factors in enumerate(factorised):
            if len(factors) > 1:
                self.story.append(
                    Prose("{} is 0 only if ", equations[at])
                    + Prose(" or ".join(["{}"] * len(factors)) + " is.", *factors)
                )
                return [
                    point
                    for factor in factors
                    for point in self._solutions([factor, *equations[:at], *equations[at + 1 :]], unknowns)
                ]
        return self._by_elimination(equations, [own[0] for own in factorised], unknowns)

    def _by_elimination(self, equations: list[Expr], cores: list[Expr], unknowns: list[Symbol]) -> list[Point]:
        for at, core in enumerate(cores):
            for x in reversed(unknowns):
                if line := linear(core, x):
                    if not self.facts.holds(Compare(line[1], "!=", 0)):
                        self.story.append(Prose("Either {} is not 0, or it and {} both are.", *line))
                    self._tell(equations[at], x, self._neat(-line[1] / line[0]))
                    usual = self._with(equations, at, x, neat(-line[1] / line[0], self.facts), unknowns)
                    return [*usual, *self._solutions([*line, *equations[:at], *equations[at + 1 :]], unknowns)]
        is_pair = len(cores) == len(unknowns) == 2 and all(polynomial(core, x) for core in cores for x in unknowns)
        if is_pair and (left := resultant(*cores, unknowns[1])) != 0:
            self.story.append(Prose("Eliminating {} leaves {}, which must be 0.", unknowns[1], factored(left)))
            return self._solutions([left, *cores], unknowns)
        raise Stuck

    def _tell(self, equation: Expr, x: Symbol, value: Expr) -> None:
        self.story += [Prose("{} is 0 where {} is {}; put that in.", equation, x, value)] * (equation != x)

    def _with(self, equations: list[Expr], at: int, x: Symbol, value: Expr, unknowns: list[Symbol]) -> list[Point]:
        self.eliminated.append((equations[at], x, value))
        others = [each.xreplace({x: value}) for each in (*equations[:at], *equations[at + 1 :])]
        if any(each.has(S.NaN, S.ComplexInfinity) for each in others):
            return []
        points = self._solutions(
            [neat(each, self.facts) for each in others], [other for other in unknowns if other != x]
        )
        filled = [(point, value.xreplace(point)) for point in points]
        return [{**point, x: self._neat(own)} for point, own in filled if not own.has(S.NaN, S.ComplexInfinity)]
