"""Convexity by the rules of composition. A sign of 1 asks whether a formula is convex, and −1 whether it is concave."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from sympy import Basic, Expr, Mul, S, Symbol, exp, log

from derive.core import tensors
from derive.core.algebra import differentiate
from derive.core.errors import CannotDerive
from derive.core.facts import Facts, Undecided
from derive.core.law import Span
from derive.core.logic import AllOf, AnyOf, Compare
from derive.core.nodes import Absolute, Extremum, Maximum, Sum
from derive.core.products import factors_of, links_of, product, transposed
from derive.core.rational import factored
from derive.core.solution import Prose
from derive.core.tensors import Chained, Norm, is_entrywise, is_scalar
from derive.rules.equations import neat
from derive.rules.matrices.pieces import pieces_of, plainer
from derive.rules.matrices.signs import Masks
from derive.rules.matrices.squares import needs_of
from derive.rules.rule import Stuck

WORDS = {1: "convex", -1: "concave"}
_ARGUMENT, _COLUMN = Symbol("#u"), Symbol("#v")


@dataclass
class Composer:
    masks: Masks
    moves: Callable[[Basic], bool]
    # The name to give the argument of an outer function.
    letter: Symbol
    may_need: bool = False
    reasons: list[Prose] = field(default_factory=list)
    needs: list[Basic] = field(default_factory=list)

    def is_affine(self, node: Basic) -> bool:
        if not self.moves(node) or isinstance(node, Symbol | tensors.Array):
            return True
        moving = [arg for arg in node.args if self.moves(arg)]
        is_linear = isinstance(
            node, Sum | tensors.Transposed | tensors.Trace | tensors.Entry | tensors.Diag | tensors.DiagonalOf
        )
        return (node.is_Add or is_linear or (isinstance(node, Mul | Chained) and not moving[1:])) and all(
            map(self.is_affine, moving)
        )

    def shows(self, node: Expr, sign: int) -> bool:
        """Whether it is convex, or concave, in each entry. The reasons are kept only if so."""
        if self.is_affine(node):
            return True
        for rule in (
            self._combination,
            self._extreme,
            self._norm,
            self._log_of_array,
            self._square_form,
            self._trace_of_inverse,
            self._of_one_argument,
        ):
            marks = len(self.reasons), len(self.needs)
            if rule(node, sign):
                return True
            del self.reasons[marks[0] :], self.needs[marks[1] :]
        return False

    def _note(self, node: Expr, sign: int, why: str, *formulas: Basic) -> bool:
        reason = Prose(f"{{}} is {WORDS[sign]}{'' if is_scalar(node) else ' in each entry'}, {why}.", node, *formulas)
        self.reasons += [reason] * (reason not in self.reasons)
        return True

    def _is_nonnegative(self, weight: Expr) -> bool:
        needs = needs_of(
            weight, self.masks, lambda node: not self.moves(node) and _COLUMN not in tensors.names_in(node)
        )
        self.needs += needs or []
        return needs == [] or (self.may_need and needs is not None)

    def _combination(self, node: Expr, sign: int) -> bool:
        if node.is_Add or isinstance(node, Sum | tensors.Entry | tensors.Transposed):
            parts = node.args if node.is_Add else node.args[:1]
            is_sum = sum(not self.is_affine(part) for part in parts) > 1 or isinstance(node, Sum)
            return all(self.shows(part, sign) for part in parts) and (
                not is_sum or self._note(node, sign, f"as a sum of {WORDS[sign]} functions")
            )
        parts = factors_of(node) if node.is_Mul else node.args if isinstance(node, Chained) else []
        moving = [part for part in parts if self.moves(part)]
        if len(moving) != 1:
            return False
        weights = [part for part in parts if part is not moving[0]]
        if node.is_Mul:
            weight = Mul(*weights)
        elif all(map(self.masks.nonnegative, weights)):
            weight = S.One
        else:
            return False
        for side in sorted((1, -1), key=lambda side: not self.masks.nonnegative(side * weight)):
            marks = len(self.reasons), len(self.needs)
            if self._is_nonnegative(side * weight) and self.shows(moving[0], side * sign):
                kind = "non-negative" if side > 0 else "non-positive"
                return (side > 0 and weight.is_number and node.is_Mul) or self._note(
                    node, sign, f"as a {kind} multiple of a {WORDS[side * sign]} function"
                )
            del self.reasons[marks[0] :], self.needs[marks[1] :]
        return False

    def _extreme(self, node: Expr, sign: int) -> bool:
        if not isinstance(node, Extremum | tensors.Relu | tensors.Greatest):
            return False
        is_largest = isinstance(node, Maximum) or not isinstance(node, Extremum)
        parts = node.args if isinstance(node, Extremum) else node.args[:1]
        kind = "affine" if all(map(self.is_affine, parts)) else WORDS[sign]
        is_shown = (sign > 0) == is_largest and all(self.shows(part, sign) for part in parts)
        return is_shown and self._note(
            node, sign, f"as the {'maximum' if is_largest else 'minimum'} of {kind} functions"
        )

    def _norm(self, node: Expr, sign: int) -> bool:
        if sign < 0 or not isinstance(node, Norm | Absolute) or not self.is_affine(node.args[0]):
            return False
        is_norm = isinstance(node, Absolute) or self.masks.holds(Compare(node.args[1], ">=", 1))
        return bool(is_norm) and self._note(node, sign, "as a norm of an affine function, by the triangle inequality")

    def _log_of_array(self, node: Expr, sign: int) -> bool:
        argument = node.args[0] if isinstance(node, log) else S.One
        core = argument.args[0] if isinstance(argument, tensors.Entry) else argument
        if isinstance(core, tensors.Softmax):
            return (
                sign < 0
                and self.is_affine(core.args[0])
                and self._note(node, sign, "as an affine function less a log-sum-exp")
            )
        if isinstance(core, tensors.Determinant):
            is_definite = isinstance(core.args[0], tensors.Array) and self.masks.is_definite(core.args[0])
            return sign < 0 and is_definite and self._note(node, sign, "on positive definite matrices")
        terms = argument.args if argument.is_Add else [argument.body] if isinstance(argument, Sum) else []
        terms = [Mul(*argument.args)] if isinstance(argument, Chained) and len(argument.args) == 2 else terms
        factors = [factor for term in terms for factor in Mul.make_args(term)]
        is_sum = all(
            self.shows(f.args[0], 1) if isinstance(f, exp) else not self.moves(f) and self.masks.nonnegative(f)
            for f in factors
        )
        return (
            sign > 0
            and bool(terms)
            and is_sum
            and self._note(node, sign, "as a log-sum-exp, which is convex and increasing")
        )

    def _square_form(self, node: Expr, sign: int) -> bool:
        """uᵀAu, or its trace, which adds it up over the columns of u."""
        links = links_of(node.args[0] if isinstance(node, tensors.Trace) else node)
        turns = [links[at:] + links[:at] for at in range(len(links) if isinstance(node, tensors.Trace) else 1)]
        for first, *middle, last in turns if is_scalar(node) and 2 <= len(links) <= 3 else ():
            if first == transposed(last) and self.is_affine(last) and not any(map(self.moves, middle)):
                column = tensors.Array.named(_COLUMN.name, tensors.shape_of(last)[0])
                if self._is_nonnegative(sign * product(transposed(column), *middle, column)):
                    return self._note(node, sign, "as a quadratic form of one sign in an affine function")
        return False

    def _trace_of_inverse(self, node: Expr, sign: int) -> bool:
        core = node.args[0] if isinstance(node, tensors.Trace) else node
        is_inverse = core is not node and isinstance(core, tensors.Inverse) and self.masks.is_definite(core)
        return sign > 0 and is_inverse and self._note(node, sign, "on positive definite matrices")

    def _arguments(self, node: Basic) -> Iterator[Expr]:
        """The largest parts that hold the variable and are affine, or are not functions of each entry."""
        if not self.moves(node):
            return
        if isinstance(node, Compare | AllOf | AnyOf) or (is_entrywise(node) and not self.is_affine(node)):
            yield from (part for arg in node.args for part in self._arguments(arg))
        else:
            yield node

    def _of_one_argument(self, node: Expr, sign: int) -> bool:
        """g(u) is convex if g is, and u is affine, or convex with g increasing, or concave with g decreasing."""
        deepest = set(self._arguments(node))
        nearest = {arg for arg in node.args if self.moves(arg)} if is_entrywise(node) else set()
        for (argument,) in (own for own in (deepest, nearest) if len(own) == 1 and node not in own):
            outer = node.xreplace({argument: _ARGUMENT})
            try:
                ways = self._shape_of(outer, argument, sign)
            except (Stuck, Undecided, CannotDerive):
                continue
            shown = outer.xreplace({_ARGUMENT: self.letter})
            if ways is not None and self.is_affine(argument):
                if isinstance(argument, Symbol | tensors.Array):
                    return self._note(node, sign, f"since its slope never {'falls' if sign > 0 else 'rises'}")
                return self._note(
                    node, sign, f"as the {WORDS[sign]} function {{}} of an affine {{}}", shown, self.letter
                )
            for way in ways or ():
                if self.shows(argument, sign * way):
                    trend = "increasing" if way > 0 else "decreasing"
                    return self._note(
                        node,
                        sign,
                        f"as the {WORDS[sign]} {trend} function {{}} of a {WORDS[sign * way]} {{}}",
                        shown,
                        self.letter,
                    )
        return False

    def _shape_of(self, outer: Expr, argument: Expr, sign: int) -> list[int] | None:
        """None unless it bends the right way. Otherwise [1] if it increases, [−1] if it decreases, or []."""
        masks = self.masks
        formula, inner = masks.masked(plainer(outer)), masks.masked(argument)
        if any(node.has(_ARGUMENT) for node, symbol in masks.symbols.items() if formula.has(symbol)):
            return None
        reach = masks.facts.range(inner)
        low, high = (
            S(end) if not isinstance(end, float) else side * S.Infinity
            for end, side in ((reach.low, -1), (reach.high, 1))
        )
        pieces = pieces_of(formula, _ARGUMENT, Span(low, high), masks.facts)
        slopes = [differentiate(piece.formula, _ARGUMENT) for piece in pieces]
        if not all(
            is_at_least_zero(sign * differentiate(slope, _ARGUMENT), piece.facts)
            for piece, slope in zip(pieces, slopes, strict=True)
        ):
            return None
        for (left, before), (right, after) in pairwise(zip(pieces, slopes, strict=True)):
            at = {_ARGUMENT: left.high}
            values = [each.xreplace(at) for each in (left.formula, right.formula, before, after)]
            if (
                any(value.has(S.ComplexInfinity, S.NaN) for value in values)
                or neat(values[0] - values[1], masks.facts) != 0
            ):
                return None
            if not is_at_least_zero(sign * (values[3] - values[2]), masks.facts):
                return None
        return [
            way
            for way in (1, -1)
            if all(is_at_least_zero(way * slope, piece.facts) for piece, slope in zip(pieces, slopes, strict=True))
        ]


def is_at_least_zero(value: Expr, facts: Facts) -> bool:
    return facts.nonnegative(value) or facts.nonnegative(factored(value))
