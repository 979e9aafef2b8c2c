"""Setting gradients to 0, and solving for numbers, vectors and matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sympy import Add, Basic, Expr, Mul, S, Symbol

from derive.core.calculation import Definite
from derive.core.logic import AllOf, Compare, equation
from derive.core.nodes import Absolute, Sum
from derive.core.products import (
    entry,
    entrywise,
    factors_of,
    inverse,
    links_of,
    product,
    rebuilt,
    replaced,
    shaped,
    split,
    total,
)
from derive.core.solution import Chain, Prose
from derive.core.space import arrays_in
from derive.core.tensors import (
    Array,
    Chained,
    Eye,
    Gathered,
    is_column,
    is_matrix,
    is_scalar,
    names_in,
    shape_of,
    stem_of,
)
from derive.rules.equations import isolate
from derive.rules.matrices.differentials import Step
from derive.rules.matrices.pieces import plainer
from derive.rules.matrices.squares import as_squares
from derive.rules.matrices.stacking import vectorised
from derive.rules.matrices.systems import Point, System, spread
from derive.rules.powers import resolved
from derive.rules.rule import Stuck
from derive.topics.calculus.slopes import Slopes


class Equations:
    """Raises Stuck where there is no closed form."""

    def __init__(self, slopes: Slopes) -> None:
        self.slopes, self.sheet, self.space = slopes, slopes.sheet, slopes.space
        self.needs: list[Basic] = []

    def solved(self, equations: Sequence[Expr], unknowns: Sequence[Expr]) -> list[Point]:
        sheet = self.sheet
        with sheet.draft() as blocks:
            is_plain = all(each.is_Symbol for each in unknowns) and all(map(is_scalar, equations))
            points = (
                self._numbers(equations, unknowns) if is_plain else [self._in_turn(list(equations), list(unknowns))]
            )
        # Each equation is checked at the solution.
        case = (
            AllOf(*(equation(sheet.written(x), sheet.written(value)) for x, value in points[0].items()))
            if points
            else S.true
        )
        sheet.blocks += [
            replace(block, case=case) if isinstance(block, Chain) and block.subject is None else block
            for block in blocks
        ]
        return points

    def _numbers(self, equations: Sequence[Expr], unknowns: Sequence[Symbol]) -> list[Point]:
        sheet, masks = self.sheet, self.sheet.masks
        opened = [spread(each, unknowns) for each in equations]
        masked = [masks.masked(plainer(each)) for each in opened]
        masked = [resolved(each, masks.facts) if each.has(Absolute) else each for each in masked]
        hidden = (node for node, symbol in masks.symbols.items() if any(each.has(symbol) for each in masked))
        if any(not names_in(node).isdisjoint(unknowns) for node in hidden):
            raise Stuck
        system = System(masks.facts)
        points = system.solved(masked, unknowns)
        self.needs += map(masks.unmasked, system.needs)
        if system.has_cases or not points:
            for words in dict.fromkeys(system.story):
                sheet.say(Prose(words.template, *map(masks.unmasked, words.formulas)))
        else:
            for number, (own, x, value) in enumerate(system.eliminated):
                first = [(equation(equations[masked.index(own)], 0), Prose("set to 0"))] if own in masked else []
                opening = "split the sum" if any(each.has(Sum) for each in equations) else "take out the factor"
                reason = "put in what is known" if number and not first else opening
                steps = [
                    *first,
                    (equation(masks.unmasked(own), 0), Prose(reason)),
                    (equation(x, masks.unmasked(value)), Prose("solve for {}", x)),
                ]
                sheet.write(None, steps)
        return [{x: masks.unmasked(point[x]) for x in unknowns} for point in points]

    def _in_turn(self, equations: list[Expr], unknowns: list[Expr]) -> Point:
        """Each equation is solved for its own unknown, and that is put into the later ones."""
        if not equations:
            return {}
        own, x = equations[0], unknowns[0]
        value = self._one(own, x)
        later = [self.sheet.tidy(self._put(each, x, value)) for each in equations[1:]]
        if later:
            self.sheet.say("Put that into the next equation:")
        point = self._in_turn(later, unknowns[1:])
        for other, known in point.items():
            is_shorter_by_name = other in self.sheet.variables and is_scalar(x) and not is_scalar(other)
            value = value if is_shorter_by_name else self._put(value, other, known)
        return {x: self._simplest(value) if point else value, **point}

    def _simplest(self, formula: Expr) -> Expr:
        return [formula, *(form for form, _ in self.slopes.tidied(formula))][-1]

    @staticmethod
    def _put(formula: Expr, x: Expr, value: Expr) -> Expr:
        return replaced(formula, {x: shaped(value, shape_of(x))})

    def _one(self, own: Expr, x: Expr) -> Expr:
        sheet, stem = self.sheet, stem_of(x)
        if stem not in names_in(own):
            raise Stuck
        if x.is_Symbol and is_scalar(own):
            try:
                points = self._numbers([own], [x])
                return points[0][x] if len(points) == 1 else self._linear(own, x)
            except Stuck:
                return self._linear(own, x)
        try:
            return self._linear(own, x)
        except Stuck:
            if not is_column(x):
                raise
        index = own.variable if isinstance(own, Gathered) else self.space.index(own, length=shape_of(x)[0])
        part, each = x.at(index), entry(own, index)
        self.slopes.note_ranges(part)
        masked, unknown = sheet.masks.masked(plainer(each)), sheet.masks.masked(part)
        if stem in names_in(sheet.masks.unmasked(masked.xreplace({unknown: Symbol("#own")}))):
            raise Stuck
        steps = isolate(masked, S.Zero, unknown, sheet.masks.facts)
        value = sheet.masks.unmasked(steps[-1].right if steps else S.Zero)
        whole = self.slopes.gathered(value, index)
        first, last = (
            (equation(each, 0), equation(part, value))
            if whole.has(Gathered)
            else (equation(own, 0), equation(x, whole))
        )
        sheet.write(None, [(first, Prose("set to 0")), (last, Prose("solve for each entry of {}", x))])
        return whole

    def _linear(self, own: Expr, x: Expr) -> Expr:
        """M x = r, or x M = r."""
        sheet, stem = self.sheet, stem_of(x)
        if own.has(Gathered) or any(len(array.indices) != len(x.args[2:]) for array in arrays_in(own, stem)):
            own = vectorised(own, self.space)
        stacked = vectorised(own, self.space) if not is_scalar(x) else own
        form = own if stacked.has(Sum) or getattr(x, "indices", ()) else self._simplest(stacked)
        is_left, matrix = self._factor_of(form, x) if is_matrix(x) else (True, self.slopes.quietly(form, x))
        if stem in names_in(matrix) or matrix == 0 or shape_of(own) != shape_of(x):
            raise Stuck
        right = self._simplest(-at_zero(form, x))
        shared = Mul(
            *(
                f
                for f in factors_of(matrix)
                if is_scalar(f) and (f.is_number or f in factors_of(right)) and sheet.masks.holds(Compare(f, "!=", 0))
            )
        )
        matrix, right = (self._simplest(entrywise(1 / shared, each)) for each in (matrix, right))
        weight, core = split(matrix)
        is_number = core is S.One or isinstance(core, Eye)

        def ordered(factor: Expr, array: Expr) -> tuple[Expr, Expr]:
            return (factor, array) if is_left else (array, factor)

        value = entrywise(1 / weight, right) if is_number else product(*ordered(inverse(matrix), right))
        left = (
            entrywise(weight, x)
            if is_number
            else entrywise(weight, Chained(*ordered(core, x)))
            if core.is_Add
            else product(*ordered(matrix, x))
        )
        steps: list[Step] = [(equation(form, 0), Prose("set to 0" if form == own else "set to 0, in matrix form"))]
        steps += [
            (equation(left, right), Prose("collect the terms in {}", x)),
            (equation(x, value), Prose("divide" if is_number else "multiply by the inverse")),
        ]
        sheet.write(None, steps)
        if not sheet.masks.holds(Compare(weight, "!=", 0)):
            self.needs.append(Compare(weight, "!=", 0))
        if not is_number and not self.is_definite(core):
            self.needs.append(Definite(core))
        return value

    def is_definite(self, matrix: Expr) -> bool:
        v, masks = Array.named("#v", shape_of(matrix)[0]), self.sheet.masks
        terms = [split(term) for term in Add.make_args(matrix)]
        is_firm = any(
            masks.positive(weight) and (isinstance(core, Eye) or masks.is_definite(core)) for weight, core in terms
        )
        return is_firm and masks.nonnegative(as_squares(matrix, v, Symbol("#j")))

    def _factor_of(self, formula: Expr, x: Expr) -> tuple[bool, Expr]:
        """For a matrix unknown: whether it is multiplied on the left, and by what."""
        sides = _sides(formula, x)
        if all(right is S.One for _, right in sides):
            return True, self._simplest(
                Add(*(left if not is_scalar(left) else left * Eye(shape_of(x)[0]) for left, _ in sides))
            )
        if all(is_scalar(left) for left, _ in sides):
            return False, self._simplest(Add(*(product(left, right, Eye(shape_of(x)[1])) for left, right in sides)))
        raise Stuck


def at_zero(formula: Expr, x: Expr) -> Expr:
    """Of a formula that is affine in x."""
    if stem_of(x) not in names_in(formula):
        return formula
    if formula == x or isinstance(formula, Array):
        return S.Zero
    return rebuilt(formula, lambda arg: at_zero(arg, x))


def _sides(formula: Expr, x: Expr) -> list[tuple[Expr, Expr]]:
    """(A, B) for each term A x B."""
    if stem_of(x) not in names_in(formula):
        return []
    if formula == x:
        return [(S.One, S.One)]
    if formula.is_Add:
        return [pair for term in formula.args for pair in _sides(term, x)]
    if isinstance(formula, Sum):
        pairs = _sides(formula.body, x)
        if not all(is_scalar(left) or right is S.One for left, right in pairs):
            raise Stuck
        return [
            (total(left, *formula.args[1:]), right)
            if right is S.One
            else (S.One, total(product(left, right), *formula.args[1:]))
            for left, right in pairs
        ]
    weight, core = split(formula)
    links = links_of(core)
    moving = [at for at, link in enumerate(links) if stem_of(x) in names_in(link)]
    if len(moving) != 1 or stem_of(x) in names_in(weight) or (weight is S.One and not links[1:]):
        raise Stuck
    at = moving[0]
    return [
        (product(weight, *links[:at], left), product(right, *links[at + 1 :])) for left, right in _sides(links[at], x)
    ]
