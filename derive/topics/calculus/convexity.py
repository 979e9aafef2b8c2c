"""Whether a function is convex: by its second derivative, by a sum of squares, by composition, or a counterexample."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sympy import Basic, Expr, Matrix, S, Symbol, log, tan

from derive.core import tensors
from derive.core.calculation import Chord, Definite
from derive.core.errors import CannotDerive, InputError
from derive.core.forms import Described
from derive.core.logic import Compare
from derive.core.nodes import Phrase, Sum, subexpressions
from derive.core.rational import factored
from derive.core.solution import PARAGRAPH, Block, Prose, Solution, Table
from derive.core.tensors import Blocks, Chained, Norm, is_matrix, is_scalar, names_in, shape_of
from derive.notation.printing import text
from derive.rules.matrices.composition import WORDS, Composer
from derive.rules.matrices.pieces import KINKED
from derive.rules.matrices.squares import as_squares, completed_squares, needs_of
from derive.topics.calculus.derivatives import hessian_of, require_scalar, unfold
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.provisos import require_continuous, settled
from derive.topics.calculus.sheet import Sheet
from derive.topics.calculus.slopes import Slopes


@dataclass
class Proof:
    sign: int
    needs: list[Basic]
    blocks: list[Block]
    # vᵀHv or the second derivative, if the proof went that way.
    bend: Expr | None = None


@dataclass
class Curvature:
    """What is known of a function's derivatives, each worked out once and only if it is asked for."""

    slopes: Slopes
    gradients: list[Expr] = field(default_factory=list)
    hessian: Expr | None = None
    name: Expr = S.Zero

    def __post_init__(self) -> None:
        self.sheet = self.slopes.sheet
        self._bend: tuple[Expr | None, list[Block]] | None = None
        self._letter: Symbol | None = None
        self.direction: set[Symbol] = set()
        self.is_connected = self._restrict_to_the_domain()

    def composer(self, may_need: bool = False) -> Composer:
        self._letter = self._letter or self.sheet.space.fresh("u t s r")
        return Composer(self.sheet.masks, self.sheet.moves, self._letter, may_need)

    def _restrict_to_the_domain(self) -> bool:
        """Assume what logarithms and roots need. Whether the domain is then known to be convex."""
        sheet, masks = self.sheet, self.sheet.masks
        nodes = [node for node in subexpressions(sheet.formula) if sheet.moves(node)][::-1]
        roots = (n for n in nodes if isinstance(n, log) or (n.is_Pow and not n.exp.is_Integer and sheet.moves(n.base)))
        is_convex = not any(
            isinstance(n, tan | tensors.Inverse | tensors.Determinant) and not masks.is_definite(n.args[0])
            for n in nodes
        )
        stated = []
        for node in roots:
            is_closed = node.is_Pow and masks.positive(node.exp)
            condition = Compare(node.args[0], ">=" if is_closed else ">", 0)
            if masks.holds(condition) is False:
                raise InputError(f"{text(sheet.written(node))} has no real value anywhere in the declared range")
            if condition not in stated and not masks.holds(condition) and not node.args[0].has(tensors.Determinant):
                is_convex &= self.composer().shows(node.args[0], -1)
                stated.append(condition)
                masks.assume(condition)
        if stated:
            sheet.space.conditions += [
                c for c in stated if is_scalar(c) and (isinstance(c.args[0], tensors.Array) or not c.has(tensors.Array))
            ]
            sheet.domain += stated
            sheet.say(
                Prose("It is defined where ")
                + Prose.listing(
                    [
                        Prose(f"{{}} is {'positive' if c.operators == ('>',) else 'not negative'}", c.args[0])
                        for c in stated
                    ]
                )
                + "."
            )
        poles = (n.base for n in nodes if n.is_Pow and n.exp.is_negative and sheet.moves(n.base))
        return is_convex and all(masks.holds(Compare(base, "!=", 0)) for base in poles)

    @property
    def is_smooth(self) -> bool:
        sheet = self.sheet
        nodes = [node for node in subexpressions(sheet.formula) if sheet.moves(node)]
        squared = [node.base for node in nodes if node.is_Pow and node.exp.is_even]
        norms = [node for node in nodes if isinstance(node, Norm)]
        is_round = all(node.args[1] == 2 and squared.count(node) == norms.count(node) for node in norms)
        return is_round and not any(isinstance(node, KINKED) for node in nodes)

    def differentiate(self) -> list[Expr]:
        sheet = self.sheet
        self.gradients = self.gradients or [self.slopes.of(sheet.name, sheet.formula, each) for each in sheet.variables]
        return self.gradients

    def differentiate_twice(self) -> Expr:
        if self.hessian is None:
            self.name, self.hessian = hessian_of(self.slopes, self.differentiate())
        return self.hessian

    def bend(self) -> tuple[Expr | None, list[Block]]:
        """The second derivative, or vᵀHv as a sum of squares, with the steps to it."""
        sheet, variables = self.sheet, self.sheet.variables
        if self._bend is not None:
            return self._bend
        is_listed = all(map(is_scalar, variables))
        if (
            not self.is_smooth
            or not self.is_connected
            or any(map(is_matrix, variables))
            or (variables[1:] and not is_listed)
        ):
            return None, []
        known, found = (self.gradients, self.hessian), None
        with sheet.draft() as blocks, suppress(CannotDerive):
            found = self._along_any_direction(self.differentiate_twice())
        self._drafted = self.gradients, self.hessian
        (self.gradients, self.hessian), self._bend = known, (found, blocks)
        return self._bend

    def _along_any_direction(self, hessian: Expr) -> Expr | None:
        sheet, space = self.sheet, self.sheet.space
        if is_scalar(self.name) or hessian == 0:
            return hessian
        if isinstance(hessian, Blocks):
            letter = space.fresh("v u h")
            parts = [Symbol(f"{letter}_{at}") for at in range(1, len(hessian.args) + 1)]
            v = Blocks.of([[part] for part in parts])
            form = completed_squares(Matrix([list(row) for row in hessian.args]), parts, sheet.tidy)
            shown, reason = hessian, "complete the square"
        else:
            v = space.new_array("v u h", shape_of(hessian)[0])
            form = None if hessian.has(tensors.Gathered) else as_squares(hessian, v, space.index(hessian))
            shown, reason = self.name, "write it with squares"
        if form is not None:
            sheet.say("For any {}:", v)
            sheet.write(Chained(tensors.Transposed(v), shown, v), [(form, Prose(reason))])
            self.direction = set(names_in(v))
        return form

    def proofs(self, signs: tuple[int, ...]) -> Iterator[Proof]:
        """Those that need nothing come first."""
        for may_need in (False, True):
            for sign in signs:
                for proof in (self._by_derivatives(sign), self._by_composition(sign, may_need)):
                    if proof is not None and bool(proof.needs) == may_need:
                        yield proof

    def _by_derivatives(self, sign: int) -> Proof | None:
        bend, blocks = self.bend()
        if bend is None:
            return None
        sheet, masks = self.sheet, self.sheet.masks
        direction = self.direction

        def is_fixed(node: Basic) -> bool:
            return not sheet.moves(node) and names_in(node).isdisjoint(direction)

        forms = (bend, masks.unmasked(factored(masks.masked(bend))))
        options: list[list[Basic]] = [
            needs for form in forms if (needs := needs_of(sign * form, masks, is_fixed)) is not None
        ]
        if not options:
            return None
        needs = list(dict.fromkeys(sorted(options, key=len)[0]))
        what = "The second derivative is" if not direction else "That is"
        proviso = Prose(" if ") + _in_words(needs) if needs else Prose("")
        words = (
            Prose(f"{what} never {'negative' if sign > 0 else 'positive'}")
            + proviso
            + Prose(f", so {{}} is {'then ' * bool(needs)}{WORDS[sign]}.", sheet.name)
        )
        return Proof(sign, needs, [*blocks, sheet.prose(words)], bend)

    def _by_composition(self, sign: int, may_need: bool) -> Proof | None:
        composer, sheet = self.composer(may_need), self.sheet
        if not self.is_connected or not composer.shows(sheet.formula, sign):
            return None
        needs = list(dict.fromkeys(composer.needs))
        last = (
            Prose(f"So {{}} is {WORDS[sign]}", sheet.name) + (Prose(" if ") + _in_words(needs) if needs else "") + "."
        )
        named = {sheet.formula: sheet.name}
        reasons = [
            Prose(PARAGRAPH + each.template, *(named.get(f, f) for f in each.formulas)) for each in composer.reasons
        ]
        is_said = bool(reasons) and not needs and reasons[-1].formulas[0] == sheet.name
        return Proof(sign, needs, list(map(sheet.prose, reasons + [last] * (not is_said))))

    def proved_convex(self) -> Proof | None:
        """Concavity that needs nothing rules out convexity that needs something."""
        proof = next(self.proofs((1, -1)), None)
        if proof is None or proof.sign < 0:
            return None
        # The needs are enough for a minimum, but there may be one without them.
        if failed := [need for need in proof.needs if settled(self.sheet, need) is False]:
            needed = text(self.sheet.written(failed[0]))
            raise CannotDerive(f"the proof of convexity needs {needed}, which the given numbers do not meet")
        self.accept(proof)
        return proof

    def accept(self, proof: Proof) -> None:
        self.sheet.blocks += proof.blocks
        if proof.bend is not None:
            self.gradients, self.hessian = self._drafted


def _in_words(needs: list[Basic]) -> Prose:
    def worded(need: Basic) -> Basic | Prose:
        if isinstance(need, Definite):
            return Prose("{} is positive semidefinite", *need.args)
        return (
            Prose("{} is not negative", need.args[0])
            if need.has(Sum) and need == Compare(need.args[0], ">=", 0)
            else need
        )

    return Prose.listing(list(map(worded, needs)))


def convexity(sheet: Sheet) -> Solution:
    require_scalar(sheet)
    sheet.introduce()
    unfold(sheet)
    require_continuous(sheet)
    curvature = Curvature(Slopes(sheet))
    if curvature.composer().is_affine(sheet.formula):
        sheet.say("The variable enters only linearly, so every chord of {} lies on its graph.", sheet.name)
        return _verdict(sheet, "affine")
    possible = (each for each in curvature.proofs((1, -1)) if False not in (settled(sheet, n) for n in each.needs))
    proof = next(possible, None)
    if proof is not None and proof.bend == 0:
        sheet.blocks += proof.blocks[:-1]
        sheet.say("The second derivative is 0 everywhere.")
        return _verdict(sheet, "affine")
    if proof is not None:
        curvature.accept(proof)
        if proof.bend is None and not proof.needs and curvature.composer().shows(sheet.formula, -proof.sign):
            sheet.say(f"In this range it is {WORDS[-proof.sign]} as well, since it has no kink there.")
            return _verdict(sheet, "affine")
        sheet.requirements += [need for need in proof.needs if not settled(sheet, need)]
        if proof.needs and not sheet.requirements:
            sheet.say("That holds for the given numbers.")
        return _verdict(sheet, WORDS[proof.sign])
    sheet.blocks += curvature.bend()[1]
    return _refuted(sheet)


def _refuted(sheet: Sheet) -> Solution:
    from derive.numeric.optimum_check import crossing_chords

    chords = crossing_chords(sheet.benches(sheet), sheet.domain)
    if len(chords) < 2:
        seen = " and ".join(f"not {WORDS[sign]}" for sign in chords)
        raise CannotDerive(
            f"it is {seen}, and no rule shows that it is {WORDS[-next(iter(chords))]}"
            if chords
            else "no rule shows its curvature, and no counterexample was found"
        )
    above, below = chords[1], chords[-1]
    fixed = [Prose("{} as {}", name, rounded(value)) for name, value in above.fixed.items()]
    opening = Prose("Take ") + Prose.listing(fixed) + ". Compare" if fixed else Prose("Compare")
    sheet.say(opening + Prose(" {} halfway between two points with the mean of its values at them:", sheet.name))
    heads = tuple(map(Phrase.of, ("from", "to", "halfway", "mean")))
    sheet.blocks.append(Table(heads, tuple(tuple(map(sheet.written, _row(chord))) for chord in (above, below))))
    sheet.say(
        "In the first row it lies above its chord, so it is not convex. "
        "In the second it lies below, so it is not concave."
    )
    return _verdict(sheet, "neither", chords=(above, below))


def _row(chord: Chord) -> list[Expr]:
    first, middle, last = chord.values
    return [*(rounded(*end) for end in chord.ends), rounded(middle), rounded((first + last) / 2)]


def _verdict(sheet: Sheet, word: str, **details: Any) -> Solution:
    answer = Described(sheet.name, Phrase.of(f"is {word}{' convex nor concave' * (word == 'neither')}").args[0])
    return sheet.finish(
        "Convexity",
        [answer],
        "convexity",
        verdict=word,
        outputs={"": sheet.formula},
        domain=tuple(sheet.domain),
        **details,
    )
