"""The algebra after the calculus: cancelling, collecting and factoring, each shown as its own row."""

from __future__ import annotations

from sympy import Add, Expr, Function, Mul, Pow, S, ceiling, exp, floor, log, polygamma

from derive.core import make
from derive.core.algebra import base_and_exponent, expand
from derive.core.exact import build, map_args, release, worked_out
from derive.core.facts import Facts
from derive.core.nodes import Binder, Expectation, Factors, Phi, Quotient, Terms, contains, subexpressions
from derive.core.rational import factored, scaled
from derive.core.solution import Prose, Row
from derive.notation.layout import ordered_terms
from derive.rules.equations import neat
from derive.rules.logarithms import combine_logs, expand_logs, logs_as_powers
from derive.rules.powers import PowerTable, grouped, merged, oriented, resolved, shorter, size
from derive.rules.special import IDENTITIES

_TRANSCENDENTAL = (log, polygamma, type(S.EulerGamma), Binder, Expectation, Phi)


def tidy(line: Expr, facts: Facts) -> list[Row]:
    """The rows from a closed form as the rules left it to its shortest form, which is the last row."""
    rows = []
    for identity in IDENTITIES if contains(line, Function, Phi) else ():
        if rewrite := identity(line):
            line = rewrite.expression
            rows.append(Row(line, rewrite.reason))
    flat = merged(resolved(worked_out(release(line)), facts), facts)
    flat = oriented(flat, facts)
    best = _shortest(flat, facts)
    rows.append(Row(grouped(flat), _what_happened(line, flat), is_optional=True))
    if best != flat:
        rows += _bridge(flat, best, facts)
    return rows


def _what_happened(line: Expr, flat: Expr) -> Prose:
    if not line.free_symbols:
        return Prose("laws of logarithms" if flat.atoms(log) - line.atoms(log) else "arithmetic")
    if contains(line, floor, ceiling) and not contains(flat, floor, ceiling):
        return Prose("it is an integer already")
    if line.is_Mul and Factors(0) in line.args:
        return Prose("a factor is 0")
    before, after = (sum(node.is_Symbol for node in subexpressions(form)) for form in (line, flat))
    if after >= before:
        return Prose("remove the brackets" if flat.is_Add or isinstance(line, Terms) else "multiply")
    before, after = (sum(len(node.args) for node in _outer_sums(form)) for form in (line, flat))
    return Prose(
        "cancel" if after >= before else "collect terms" if isinstance(line, Terms) else "collect terms, cancel"
    )


def _outer_sums(expression: Expr) -> list[Expr]:
    """The sums that were written out, as opposed to those inside an exponent or a function."""
    if not (expression.is_Mul or isinstance(expression, Terms | Factors)):
        return [expression] * bool(expression.is_Add)
    return [expression] * isinstance(expression, Terms) + [
        total for arg in expression.args for total in _outer_sums(arg)
    ]


def _is_transcendental(expression: Expr) -> bool:
    return isinstance(expression, _TRANSCENDENTAL) or (
        not expression.is_Function and any(map(_is_transcendental, expression.args))
    )


def _shortest(flat: Expr, facts: Facts) -> Expr:
    if flat.has(S.Infinity, S.NegativeInfinity, S.NaN, S.ComplexInfinity):
        return flat
    plain = _with_neat_insides(flat, facts)
    if not _is_transcendental(plain):
        return grouped(neat(plain, facts))
    candidates = [_collected(form, facts) for form in dict.fromkeys((plain, expand_logs(plain, facts)))]
    return grouped(shorter(*candidates, flat))


def _with_neat_insides(expression: Expr, facts: Facts) -> Expr:
    """(1/2 − t)^(−k/2) gives up its 2 only when the base is factored."""
    if isinstance(expression, Binder):
        return expression
    node = map_args(expression, lambda arg: _with_neat_insides(arg, facts))
    if node.is_Pow and not node.exp.is_Integer and contains(node.base, Add) and facts.positive(node.base):
        opened = Pow(oriented(factored(node.base), facts), node.exp, evaluate=False)
        has_fraction = node.base.is_Add and any(term.as_coeff_Mul()[0].q > 1 for term in node.base.args)
        return opened if has_fraction else shorter(node, grouped(merged(opened, facts)))
    if isinstance(node, exp):
        exponent, powers = logs_as_powers(node.args[0])
        return make.product(make.exponential(neat(exponent, facts)), powers)
    if isinstance(node, log | Phi):
        return build(node.func, neat(node.args[0], facts))
    if isinstance(node, floor | ceiling):
        return node.func(shorter(node.args[0], expand_logs(node.args[0], facts)))
    return merged(node, facts) if node is not expression else node


def _terms_by_transcendentals(expression: Expr) -> list[tuple[Expr, Expr]]:
    """(coefficient, factor) pairs, multiplying out only the brackets that hold a logarithm or the like."""
    if not _is_transcendental(expression):
        return [(expression, S.One)]
    if expression.is_Add:
        return [pair for term in expression.args for pair in _terms_by_transcendentals(term)]
    if expression.is_Mul:
        factors = expression.args
    elif expression.is_Pow and expression.base.is_Add and expression.exp == 2:
        factors = (expression.base,) * 2
    else:
        return [(S.One, expression)]
    pairs = [(S.One, S.One)]
    for factor in factors:
        pairs = [
            (make.product(a, c), make.product(b, d)) for a, b in pairs for c, d in _terms_by_transcendentals(factor)
        ]
    return pairs


def _collected(expression: Expr, facts: Facts) -> Expr:
    weights: dict[Expr, Expr] = {}
    for coefficient, factor in _terms_by_transcendentals(expression):
        weights[factor] = weights.get(factor, S.Zero) + coefficient
    neatened = {factor: weight for factor, total in weights.items() if (weight := neat(total, facts)) != 0}
    return Add(*combine_logs(neatened, facts))


def _bridge(flat: Expr, best: Expr, facts: Facts) -> list[Row]:
    """The rows that a reader needs between two equal forms."""
    if best == grouped(flat):
        return []
    if _is_transcendental(flat):
        return [
            Row(
                best,
                Prose(
                    "collect terms, laws of logarithms"
                    if best.atoms(log) - flat.atoms(log)
                    else "multiply out and collect terms"
                ),
            )
        ]
    fraction = over_common_denominator(flat)
    if fraction is not None:
        top, bottom = fraction
        rows = [Row(Quotient(top, bottom), Prose("common denominator"))]
        spread = merged(expand(release(top)), facts)
        if size(spread) < size(release(top)) and spread.is_Add and spread / bottom != best:
            return [
                *rows,
                Row(Quotient(spread, bottom), Prose("multiply out the numerator")),
                Row(best, Prose("factor")),
            ]
        return [*rows, Row(best, Prose("simplify the numerator"))]
    spread = merged(expand(flat), facts)
    if best == spread:
        return [Row(best, Prose("multiply out and collect terms"))]
    if flat.is_Add and spread != flat and size(spread) < size(flat):
        return [Row(spread, Prose("multiply out and collect terms")), Row(best, Prose("factor"))]
    if flat.is_Mul and (apart := _factored_apart(flat, facts)) is not None:
        return [Row(apart, Prose("factor")), Row(best, Prose("cancel"))]
    if flat.is_Mul and any(over_common_denominator(factor) for factor in flat.args):
        return [Row(best, Prose("common denominator, then cancel"))]
    brackets = [sum(base_and_exponent(f)[0].is_Add for f in Mul.make_args(form)) for form in (flat, best)]
    is_factored = (best.is_Mul or best.is_Pow) and (flat.is_Add or brackets[1] > brackets[0])
    return [Row(best, Prose("factor" if is_factored else "multiply out and collect terms"))]


def _factored_apart(product: Expr, facts: Facts) -> Expr | None:
    """A fraction with its top factored, if that shows something to cancel."""
    top, bottom = _top_and_bottom(product)
    pieces, number = _top_and_bottom(oriented(factored(top), facts))
    brackets = [{base_and_exponent(f)[0] for f in Mul.make_args(side) if contains(f, Add)} for side in (pieces, bottom)]
    return Quotient(pieces, scaled(number, bottom)) if brackets[0] & brackets[1] and pieces != top else None


def _top_and_bottom(term: Expr) -> tuple[Expr, Expr]:
    coefficient, rest = term.as_coeff_Mul(rational=True)
    below = [f for f in Mul.make_args(rest) if f.is_Pow and f.exp.is_Integer and f.exp < 0]
    return Mul(coefficient.p, *(f for f in Mul.make_args(rest) if f not in below)), Mul(
        coefficient.q, *(1 / f for f in below)
    )


def over_common_denominator(total: Expr) -> tuple[Expr, Expr] | None:
    if not total.is_Add or len(total.args) > 4:
        return None
    terms = ordered_terms(total, ())
    fractions = [_top_and_bottom(term) for term in terms]
    if not any(bottom.free_symbols for _, bottom in fractions):
        return None
    number = S.One
    powers: PowerTable = {}
    for _, bottom in fractions:
        coefficient, rest = bottom.as_coeff_Mul()
        number = number.lcm(coefficient)
        for base, power in map(base_and_exponent, Mul.make_args(rest)):
            powers[base] = max(power, powers.get(base, 0))
    common = Mul(number, *(base**power for base, power in powers.items()))
    tops = [term * common for term in terms]
    return Terms(*(Factors(top) if top.is_Add else top for top in tops)), common
