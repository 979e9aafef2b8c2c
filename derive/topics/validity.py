"""Making sure that a typed formula is a density, and solving for its normalising constant."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from sympy import Expr, Mul, S, Symbol

from derive.core.algebra import base_and_exponent, linear, polynomial
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import substitute
from derive.core.facts import NEGATIVE, PLUS, Facts, Undecided
from derive.core.law import Law, Piece
from derive.core.logic import Compare, equation
from derive.core.nodes import Applied, Binder, Cases, contains, depends, subexpressions
from derive.core.solution import Condition, Prose, Row
from derive.notation.printing import text
from derive.rules.equations import neat, zeros
from derive.rules.powers import merged
from derive.rules.rule import Stuck
from derive.topics.cases import essential
from derive.topics.probability import total_mass
from derive.topics.work import Work


class Diverges(InputError):
    """The formula has no finite total, which only a prior may lack."""


def admit(work: Work, law: Law) -> tuple[Law, bool]:
    """Introduce the law. Returns it with any unknown constant solved for, and whether its mass was shown."""
    work.values |= law.letters
    work.blocks.append(law)
    work.laws.append(law)
    if law.origin is not None or law.is_derived:
        return law, False
    trial = replace(work, blocks=[], conditions=[], tails={})
    for piece in law.pieces:
        _assume_not_negative(trial, law, piece)
    try:
        mass = total_mass(trial, law)
    except (CannotDerive, Stuck):
        _refuse_if_negative(trial, law)
        raise
    if mass in (S.Infinity, S.NegativeInfinity, S.NaN):
        raise Diverges(f"this is not a density: its {'sum' if law.discrete else 'integral'} diverges", law.place)
    unknown, value = (None, None) if is_one(mass, trial) else _unknown_constant(law, mass, trial.facts)
    needs = essential([c.relation for c in trial.conditions if unknown not in c.relation.free_symbols], work.facts)
    if needs:
        work.blocks.append(Prose("It is a density only where ") + Prose.listing(needs) + ".")
    work.conditions += [Condition(need) for need in needs]
    work.facts = work.facts.assume(
        *(c.relation for c in trial.conditions if unknown not in c.relation.free_symbols),
        *(s for s in trial.facts.statements[len(work.facts.statements) :] if unknown not in s.free_symbols),
    )
    # A free factor has the sign of the rest, so the formula as typed settles it, with no cancellation in the way.
    is_settled = unknown is not None and all(
        not depends(piece.density / unknown, unknown)
        and work.facts.assume(law.inside(piece.span, law.variable)).nonnegative(piece.density / unknown)
        for piece in law.pieces
    )
    if unknown is not None:
        law = work.laws[-1] = _normalised(work, trial, law, unknown, value, mass)
    if not is_settled:
        _refuse_if_negative(work, law)
    return law, unknown is not None


def _assume_not_negative(work: Work, law: Law, piece: Piece) -> None:
    """Give undeclared parameters the ranges that make the formula real and positive."""
    x = law.variable

    def inside() -> Facts:
        return work.facts.assume(law.inside(piece.span, x))

    def make_positive(value: Expr, strictly: bool) -> None:
        if inside().signs(value) & (PLUS | NEGATIVE) != PLUS | NEGATIVE:
            return
        if (value.is_Mul and (-value).is_Mul) or (value.is_Pow and value.exp.is_Integer):
            factors = [base for base, power in map(base_and_exponent, Mul.make_args(value)) if not power.is_even]
            doubtful = [
                factor for factor in factors if not inside().nonnegative(factor) and not inside().negative(factor)
            ]
            flips = sum(map(inside().negative, factors)) % 2
            for index, factor in enumerate(sorted(doubtful, key=lambda f: depends(f, x))):
                make_positive(-factor if flips and index == 0 else factor, strictly)
        elif not depends(value, x):
            work.need(Compare(value, ">" if strictly and not law.is_table else ">=", 0))
        elif line := linear(value, x):
            for end, way in ((piece.span.low, -1), (piece.span.high, 1)):
                at_end = way * line[0] if end.is_infinite else neat(substitute(value, {x: end}), work.facts)
                if at_end.free_symbols:
                    make_positive(at_end, False)

    for node in reversed(list(subexpressions(piece.density))):
        if (
            (node.is_Pow and not work.facts.is_integer(node.exp))
            or (node.is_Pow and depends(node.exp, x))
            or node.func.__name__ in ("gamma", "beta", "log")
        ):
            for argument in node.args[: 1 if node.is_Pow else None]:
                is_square = argument.is_Pow and argument.exp == 2 and argument.base.is_Symbol and argument.base != x
                if not (law.discrete and node.is_Pow and work.facts.negative(argument)):
                    make_positive(argument.base if is_square else argument, True)
    make_positive(piece.density, True)


def is_one(mass: Expr, work: Work) -> bool:
    if mass == 1 or mass.is_Rational:
        return bool(mass == 1)
    from derive.numeric.probing import is_always

    return is_always(mass, S.One, work.facts.statements, work.values)


def _unknown_constant(law: Law, mass: Expr, facts: Facts) -> tuple[Symbol, Expr]:
    """The one free factor; or else the only symbol, if it enters polynomially and one value makes the total 1."""
    ends = {symbol for piece in law.pieces for end in (piece.span.low, piece.span.high) for symbol in end.free_symbols}
    symbols = sorted(mass.free_symbols, key=str)
    factors = [
        (s, _raised(substitute(mass, {s: S.One}), -way, facts))
        for s in symbols
        for way in (1, -1)
        if s not in ends and not any(depends(piece.density / s**way, s) for piece in law.pieces)
    ]
    if len(factors) == 1:
        return factors[0]
    if len(symbols) == 1 and all(polynomial(piece.density, symbols[0]) for piece in law.pieces):
        with suppress(Stuck, Undecided):
            roots = [r for r in zeros(mass - 1, symbols[0], facts) if facts.holds(equation(symbols[0], r)) is not False]
            if len(roots) == 1:
                return symbols[0], roots[0]
    total = "a value other than 1" if contains(mass, Binder, Cases) else f"{text(mass)}, not 1"
    hint = "; for integer values, list them as in x = 1, 2, ..." if not law.discrete and law.name.name == "p" else ""
    raise InputError(
        f"this is not a density: it {'sums' if law.discrete else 'integrates'} to {total}{hint}", law.place
    )


def _raised(value: Expr, power: int, facts: Facts) -> Expr:
    if isinstance(value, Cases):
        return Cases.of([(neat(branch**power, facts), case) for branch, case in value.branches])
    return neat(value**power, facts)


def _normalised(work: Work, trial: Work, law: Law, unknown: Symbol, value: Expr, mass: Expr) -> Law:
    if work.facts.holds(equation(unknown, value)) is False:
        raise InputError(
            f"the total is 1 only for {text(equation(unknown, value))}, which is outside its declared range", law.place
        )
    work.say("To find {}, " + ("add the probabilities:" if law.discrete else "integrate the density:"), unknown)
    work.blocks += trial.blocks
    work.say("The total must be 1:")
    rows = [
        Row(equation(mass, 1), Prose("normalisation")),
        Row(equation(unknown, value), Prose("solve for {}", unknown)),
    ]
    work.write(None, rows, unknown=unknown)
    work.values[unknown] = value
    if contains(value, Binder, Cases):
        # Inside every later integral it would hide the integrand from the rules.
        work.facts = work.facts.assume(Compare(unknown, ">", 0))
        work.say("We keep writing {} for this number.", unknown)
        return law
    solved = law.substituted({unknown: value})
    pieces = (Piece(merged(piece.density, work.facts), piece.span) for piece in solved.pieces)
    solved = replace(solved, pieces=tuple(piece for piece in pieces if piece.density != 0))
    if len(solved.pieces) == 1:
        work.say("So {}.", equation(Applied(law.name, law.variable), solved.pieces[0].density))
    return solved


def _refuse_if_negative(work: Work, law: Law) -> None:
    for piece in law.pieces:
        inside = law.inside(piece.span, law.variable)
        if work.facts.assume(inside).nonnegative(piece.density):
            continue
        from derive.numeric.probing import find_negative

        point = find_negative(piece.density, law.variable, piece.span, law.discrete, work.facts.statements, work.values)
        if point is not None:
            where = ", ".join(f"{text(symbol)} = {value:.4g}" for symbol, value in point.items())
            advice = "; declare the range of each parameter" if len(point) > 1 else ""
            raise InputError(f"this is not a density: it is negative or not real at {where}{advice}", law.place)
