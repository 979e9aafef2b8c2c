"""Telling the stationary points of a function of a few numbers apart, where convexity does not settle it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from sympy import Expr, Matrix, S, Symbol

from derive.core.algebra import differentiate, polynomial
from derive.core.data import Listing
from derive.core.errors import CannotDerive, InputError
from derive.core.facts import Facts, Undecided
from derive.core.forms import Enclosed
from derive.core.law import Span
from derive.core.logic import Compare
from derive.core.nodes import Cases, Indicator, Phrase, Sign
from derive.core.solution import Table
from derive.core.tensors import names_in
from derive.notation.printing import text
from derive.rules.equations import neat, solved, zeros
from derive.rules.growth import Approach
from derive.rules.matrices.pieces import Piece, in_order, inner_point, pieces_of, plainer
from derive.rules.matrices.systems import Point, System, Underdetermined, spread
from derive.rules.powers import resolved
from derive.rules.rule import Stuck
from derive.topics.calculus.sheet import Sheet

_KINDS = {
    (-1, 1): "minimum",
    (1, -1): "maximum",
    (0, 1): "minimum",
    (-1, 0): "minimum",
    (1, 0): "maximum",
    (0, -1): "maximum",
}


@dataclass
class Candidate:
    point: Point
    value: Expr
    kind: str


def _without(facts: Facts, x: Symbol) -> Facts:
    return Facts().assume(*(each for each in facts.statements if not each.has(x)))


def span_of(sheet: Sheet, x: Symbol) -> Span:
    """The range that is declared for a number, or that the formula needs."""
    span, facts = Span(), sheet.masks.facts
    for statement in (each for each in facts.statements if isinstance(each, Compare) and each.has(x)):
        for link in (Compare(*link) for link in statement.links if link[0].has(x) or link[2].has(x)):
            left, sign, bound = solved(link, [x], _without(facts, x)).links[0]
            if left != x or bound.has(x) or sign[0] not in "<>":
                raise CannotDerive(f"cannot tell which {text(x)} meet {text(sheet.masks.unmasked(link))}")
            if sign[0] == ">" and (
                span.low.is_infinite or facts.precedes(span.low, bound) or (bound == span.low and sign == ">")
            ):
                span = Span(bound, span.high, sign == ">=", span.high_closed)
            elif sign[0] == "<" and (
                span.high.is_infinite or facts.precedes(bound, span.high) or (bound == span.high and sign == "<")
            ):
                span = Span(span.low, bound, span.low_closed, sign == "<=")
    return span


def _sign(value: Expr, facts: Facts) -> int:
    value = neat(value, facts)
    return 0 if value == 0 else 1 if facts.decide(Compare(value, ">", 0)) else -1


def on_a_line(sheet: Sheet, x: Symbol) -> tuple[Point, bool]:
    """By the sign of the slope between all the places where it can change. Returns the point, and if it is global."""
    masks = sheet.masks
    formula = masks.masked(plainer(spread(sheet.formula, [x])))
    if any(x in names_in(node) for node, symbol in masks.symbols.items() if formula.has(symbol)):
        raise Stuck
    span = span_of(sheet, x)
    facts = _without(masks.facts, x)
    runs: list[tuple[Piece, int]] = []
    for piece in pieces_of(formula, x, span, facts):
        slope = neat(differentiate(piece.formula, x), piece.facts)
        roots = in_order(zeros(slope, x, piece.facts), Span(piece.low, piece.high), facts)
        for low, high in pairwise([piece.low, *roots, piece.high]):
            inside = facts.assume(Span(low, high).condition(x))
            way = (
                1
                if inside.positive(slope)
                else -1
                if inside.negative(slope)
                else _sign(slope.xreplace({x: inner_point(low, high)}), facts)
            )
            runs.append((Piece(low, high, piece.formula, inside), way))
    candidates, limits = [], []
    for before, after in pairwise([None, *runs, None]):
        at = after[0].low if after else runs[-1][0].high
        sides = [(run, side) for run, side in ((before, -1), (after, 1)) if run]
        # Where the two sides of a max meet at an irrational point, SymPy cannot tell that they are equal.
        is_meeting = not at.is_Rational and not formula.has(Cases, Indicator, Sign) and at.is_number
        here = sides[0][0][0].formula if is_meeting else formula
        value = S.NaN if at.is_infinite else resolved(here.xreplace({x: at}), facts)
        is_reached = len(sides) == 2 or (span.low_closed if after else span.high_closed)
        if not is_reached or value.has(S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity):
            limits += [
                (at, Approach(x, at, side, facts).limit(run[0].formula)) for run, side in sides if run[1] * side > 0
            ]
        elif any(neat(run[0].formula.xreplace({x: at}) - value, facts) != 0 for run, _ in sides):
            raise CannotDerive(f"the function jumps at {text(masks.unmasked(at))}")
        else:
            ways = (
                before[1] if before else -after[1] if after else 0,
                after[1] if after else -before[1] if before else 0,
            )
            candidates.append(
                Candidate({x: at}, neat(value, facts), _KINDS.get(ways, "neither" if any(ways) else "minimum"))
            )
    sheet.say("The slope can change its sign only where it is 0, at a kink or at an end. Its sign on each side gives:")
    minima = _tabulated(sheet, candidates, [x])
    if not minima:
        falls = f": it keeps falling as {text(Compare(x, 'to', masks.unmasked(limits[0][0])))}" if limits else ""
        raise InputError(
            f"there is no minimum{falls}"
            if any(way for _, way in runs)
            else "the function is constant, so every point is a minimum"
        )
    best = _least(sheet, minima, facts)
    if any(way == 0 and best.point[x] in run[:2] for run, way in runs):
        sheet.say("The function is flat beside it, so the points there are as good.")
    lower = [(at, limit) for at, limit in limits if limit is S.NegativeInfinity or facts.precedes(limit, best.value)]
    if lower:
        sheet.say(
            "There is no global minimum, since {} approaches {} as {} approaches {}.",
            sheet.name,
            masks.unmasked(lower[0][1]),
            x,
            masks.unmasked(lower[0][0]),
        )
    else:
        sheet.say("No other minimum is lower, and no limit at an end, so this one is global.")
    return {x: masks.unmasked(best.point[x])}, not lower


def _tabulated(sheet: Sheet, candidates: list[Candidate], names: Sequence[Symbol]) -> list[Candidate]:
    def shown(value: Expr) -> Expr:
        return sheet.written(sheet.masks.unmasked(value))

    rows = tuple(
        (
            *(shown(each.point[x]) for x in names),
            shown(each.value),
            Phrase.of(("local " * each.kind.endswith("mum")) + each.kind),
        )
        for each in candidates
    )
    if rows:
        sheet.blocks.append(Table((*map(sheet.written, names), sheet.name, Phrase.of("kind")), rows))
    return [each for each in candidates if each.kind == "minimum"]


def _least(sheet: Sheet, candidates: list[Candidate], facts: Facts) -> Candidate:
    best = candidates[0]
    for other in candidates[1:]:
        best = other if _sign(other.value - best.value, facts) < 0 else best
    if sum(neat(each.value - best.value, facts) == 0 for each in candidates) > 1:
        sheet.say("Several points share the least value, and the first is given.")
    return best


def _kind(matrix: Matrix, facts: Facts) -> str:
    """By the leading minors."""
    signs = [_sign(matrix[:size, :size].det(method="berkowitz"), facts) for size in range(1, matrix.rows + 1)]
    if all(sign > 0 for sign in signs):
        return "minimum"
    if all(sign == (-1) ** size for size, sign in enumerate(signs, 1)):
        return "maximum"
    return "saddle" if signs[-1] else "undecided"


def among(sheet: Sheet, points: list[Point], objective: Expr, constraints: Sequence[Expr]) -> tuple[Point, bool]:
    """By the Hessian of the objective, which may be a Lagrangian, along the constraints."""
    masks, names = sheet.masks, sheet.variables
    objective, formula, *gaps = (
        masks.masked(plainer(spread(each, names))) for each in (objective, sheet.formula, *constraints)
    )
    facts = masks.facts
    hessian, normals = _hessian(objective, names), _normals(gaps, names)
    candidates = []
    for point in ({x: masks.masked(value) for x, value in each.items()} for each in points):
        tangents = normals.xreplace(point).nullspace() if gaps else list(Matrix.eye(len(names)).columnspace())
        along = Matrix.hstack(*tangents)
        kind = _kind(along.T * hessian.xreplace(point) * along, facts) if tangents else "minimum"
        candidates.append(Candidate(point, neat(formula.xreplace(point), facts), kind))
    sheet.say(f"Classify each point by the leading minors of the Hessian there{', along the constraint' * bool(gaps)}:")
    minima = _tabulated(sheet, candidates, list(points[0]))
    is_free = not any(each.has(*names) for each in facts.statements)
    is_free = is_free and _is_regular(gaps, names, facts)
    is_bounded = any(_grows(side * gap, names, facts) for gap in gaps for side in (1, -1))
    lowest = [each for each in candidates if each.value == 0 and facts.nonnegative(formula)]
    if lowest or (is_free and (is_bounded or _grows(formula, names, facts))):
        best = _least(sheet, lowest or candidates, facts)
        why = "The constraint is closed and bounded" if is_bounded else "The function grows in every direction"
        sheet.say(
            "The function is never negative, so where it is 0 it has a global minimum."
            if lowest
            else f"{why}, so there is a global minimum, which is the lowest of these."
        )
        return {x: masks.unmasked(value) for x, value in best.point.items()}, True
    if any(each.kind == "undecided" for each in candidates):
        raise CannotDerive("the Hessian is singular at a stationary point, so it does not classify it")
    if not minima:
        if not is_free:
            raise CannotDerive("no stationary point is a minimum, and no rule searches an edge or a corner")
        raise InputError(
            "there is no minimum: "
            + ", ".join(f"{text(_listed(each.point, names))} is a {each.kind}" for each in candidates)
        )
    best = _least(sheet, minima, facts)
    sheet.say("This is the lowest local minimum. Nothing here rules out lower values further away.")
    return {x: masks.unmasked(value) for x, value in best.point.items()}, False


def _listed(point: Point, names: Sequence[Symbol]) -> Expr:
    return Enclosed(Listing(*(point[x] for x in names)))


def _leading(formula: Expr, names: Sequence[Symbol]) -> tuple[int, Expr]:
    """A polynomial's degree, and its terms of that degree."""
    scale = Symbol("#scale")
    coefficients = polynomial(formula.xreplace({x: scale * x for x in names}), scale) or {0: S.Zero}
    return max(coefficients), coefficients[max(coefficients)].expand()


def _grows(formula: Expr, names: Sequence[Symbol], facts: Facts) -> bool:
    degree, top = _leading(formula, names)
    if degree == 2:
        return _kind(_hessian(top, names), facts) == "minimum"
    pure = [top.coeff(x**degree) for x in names] if degree else [S.Zero]
    rest = top - sum(weight * x**degree for weight, x in zip(pure, names, strict=False))
    return degree % 2 == 0 and all(map(facts.positive, pure)) and facts.nonnegative(rest)


def _is_regular(gaps: Sequence[Expr], names: Sequence[Symbol], facts: Facts) -> bool:
    """Whether the constraints' gradients are independent wherever they hold, so that multipliers find every extreme."""
    normals = _normals(gaps, names)
    if not normals.has(*names):
        return True
    minors = [
        normals[:, list(columns)].det(method="berkowitz") for columns in combinations(range(len(names)), len(gaps))
    ]
    try:
        system = System(facts)
        return not system.solved([*minors, *gaps], names) and not system.needs
    except (Stuck, Undecided, Underdetermined):
        return False


def _normals(gaps: Sequence[Expr], names: Sequence[Symbol]) -> Matrix:
    return Matrix(len(gaps), len(names), lambda row, column: differentiate(gaps[row], names[column]))


def _hessian(formula: Expr, names: Sequence[Symbol]) -> Matrix:
    return _normals(list(_normals([formula], names)), names)
