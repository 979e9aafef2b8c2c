"""The likelihood of a sample, its logarithm, and the score."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sympy import Add, Expr, Mul, S, Symbol, exp, log

from derive.core.algebra import base_and_exponent, differentiate, expand
from derive.core.data import DataProduct, DataSum, Slope, for_every_row, is_by_row
from derive.core.errors import CannotDerive
from derive.core.exact import map_args, release, substitute
from derive.core.facts import Facts
from derive.core.forms import Grid, GridRow
from derive.core.logic import equation
from derive.core.nodes import Absolute, Applied, Factors, Indicator, Sign, depends, subexpressions
from derive.core.solution import Condition, Display, Prose, Row, Solution
from derive.notation.printing import text
from derive.rules.data_sums import multiplied, over, signed, summed
from derive.rules.logarithms import combine_logs, expanded_log
from derive.rules.powers import grouped, merged
from derive.rules.tidy import over_common_denominator
from derive.topics.estimation.setting import Setting, parts_of


@dataclass(frozen=True)
class Objective:
    """A function of the unknowns: the sum of `term` over the sample, and `extra`."""

    name: Expr
    formula: Expr
    term: Expr
    extra: Expr = S.Zero


def logarithm_of(density: Expr, facts: Facts) -> Expr:
    """As a sum, with log 2 + log π kept as log 2π."""
    factors = [(_as_fraction(base), power) for base, power in map(base_and_exponent, Mul.make_args(density))]
    logarithm = Add(*(power * expanded_log(base, facts) for base, power in factors))
    if any(base.is_Mul and base.has(exp) for base, _ in factors):  # the logistic function and its complement
        logarithm = Add(*(signed(expand(weight), part) for part, weight in _by_logarithm(logarithm).items()))
    else:
        logarithm = expanded_log(density, facts)
    terms = Add.make_args(merged(logarithm, facts))
    numbers = dict(term.as_coeff_Mul()[::-1] for term in terms if term.is_number)
    return Add(*(term for term in terms if not term.is_number), *combine_logs(numbers, facts))


def _as_fraction(base: Expr) -> Expr:
    """1 − 1/(1 + e⁻ᶻ) rounds to 0 for a large z, and e⁻ᶻ/(1 + e⁻ᶻ) does not."""
    fraction = over_common_denominator(base) if base.has(exp) else None
    return base if fraction is None else release(fraction[0]) / fraction[1]


def _by_logarithm(total: Expr) -> dict[Expr, Expr]:
    """The weight of each logarithm, and the rest with weight 1."""
    logs = {node: Symbol(f"#{index}") for index, node in enumerate(total.atoms(log))}
    flat = substitute(total, logs)
    weights = {node: differentiate(flat, name) for node, name in logs.items()}
    return weights | {substitute(flat, dict.fromkeys(logs.values(), S.Zero)): S.One}


def slope_of(formula: Expr, unknown: Symbol, facts: Facts) -> Expr:
    slope = differentiate(formula, unknown)
    kinks = (node for node in subexpressions(slope) if isinstance(node, Absolute) and depends(node, unknown))
    slope = substitute(slope, {kink: kink.args[0] * Sign(kink.args[0]) for kink in kinks})
    brackets = {node for node in subexpressions(formula) if node.is_Add}
    return _with_residuals(merged(slope, facts), brackets)


def _with_residuals(expression: Expr, brackets: set[Expr]) -> Expr:
    """Σ 2(μ − xᵢ) as −2 Σ (xᵢ − μ): a bracket of the formula stays whole, and the way round that it was."""

    def restored(factor: Expr) -> tuple[Expr, Expr]:
        if factor.is_Add and all(term.could_extract_minus_sign() for term in factor.args):
            return S.NegativeOne, -factor
        content, bracket = factor.primitive() if factor.is_Add else (S.One, factor)
        ways = (way for way in (1, -1) if factor.is_Add and way * bracket in brackets)
        return next(((way * content, way * bracket) for way in ways), (S.One, factor))

    node = map_args(expression, lambda arg: _with_residuals(arg, brackets))
    if node.is_Mul:
        return Mul(*(part for factor in node.args for part in restored(factor)))
    if not isinstance(node, DataSum):
        return node
    weight, body = (
        Mul(*(f for f in Mul.make_args(node.body) if not is_by_row(f))),
        Mul(*filter(is_by_row, Mul.make_args(node.body))),
    )
    content, body = restored(body)
    return weight * content * (DataSum(body, node.size) if body in brackets else summed(body, node.size))


def _flags(setting: Setting) -> dict[Expr, Expr]:
    """For a law in pieces, each piece's indicator with its density."""
    sample = setting.sample
    law = sample.law.substituted({sample.law.variable: sample.datum})
    inner = [end for piece in law.pieces for end in (piece.span.low, piece.span.high)]
    if len(law.pieces) > 1 and any(end.free_symbols & set(setting.unknowns) for end in inner):
        raise CannotDerive("a density in pieces whose ends depend on an unknown is not supported")
    if len(law.pieces) == 1:
        return {S.One: law.pieces[0].density}
    return {Indicator(piece.span.condition(sample.datum)): piece.density for piece in law.pieces}


def _counted(setting: Setting, formula: Expr) -> Expr:
    """With the number of observations in each piece under its own name."""
    return substitute(formula, {value: name for name, value in setting.definitions.items() if value.has(Indicator)})


def _name_counts(setting: Setting) -> None:
    sample, flags = setting.sample, _flags(setting)
    if len(flags) == 1 or sample.is_single:
        return
    values = [piece.span.low for piece in sample.law.pieces]
    is_labelled = sample.law.is_table and all(value.is_Integer and value >= 0 for value in values)
    setting.work.say("Count the observations of each kind:")
    for label, flag in zip(values if is_labelled else range(1, len(flags) + 1), flags, strict=True):
        count = DataSum(flag, sample.size)
        setting.work.blocks.append(Display(equation(setting.name(f"n_{label} m_{label} c_{label}", count), count)))


def density_of_one(setting: Setting) -> Expr:
    return Mul(*(density**flag for flag, density in _flags(setting).items()))


def write_likelihood(setting: Setting, is_collected: bool) -> tuple[Expr, Expr]:
    """L(θ), and its formula."""
    work, sample, density = setting.work, setting.sample, density_of_one(setting)
    name = Applied(work.fresh("L Lambda"), *setting.unknowns)
    _name_counts(setting)
    moving = [part for part in parts_of(sample.support) if part.free_symbols & set(setting.unknowns)]
    needs = [whole for part in moving for whole in for_every_row(part, sample.size)]
    work.blocks.append(
        Prose("The likelihood is 0 unless ") + Prose.listing(needs) + ". There it is"
        if needs
        else Prose("The likelihood is")
    )
    put_in = Prose(f"put in the {'mass function' if sample.law.discrete else 'density'}")
    if sample.is_single:
        rows = [Row(setting.density, Prose("one observation")), Row(density, put_in)]
    else:
        product = DataProduct(setting.density, sample.size)
        rows = [Row(product, Prose("the observations are independent")), Row(DataProduct(density, sample.size), put_in)]
    formula = rows[-1].expression
    if is_collected:
        fractions = Mul(
            *(_as_fraction(base) ** power for base, power in map(base_and_exponent, Mul.make_args(density)))
        )
        formula = _counted(setting, multiplied(fractions, sample, setting.facts))
        rows.append(Row(grouped(formula), Prose("collect the powers")))
    work.write(name, rows)
    return name, formula


def log_term(setting: Setting) -> Expr:
    """The log-density of one observation."""
    pieces = ((flag, logarithm_of(density, setting.facts)) for flag, density in _flags(setting).items())
    return Add(*(flag * term for flag, logarithm in pieces for term in Add.make_args(logarithm)))


def write_log_likelihood(setting: Setting) -> Objective:
    work, sample = setting.work, setting.sample
    likelihood, term = write_likelihood(setting, is_collected=False)[0], log_term(setting)
    name, formula = Applied(work.fresh("ell h"), *setting.unknowns), _counted(setting, over(sample, term))
    rows = [Row(log(likelihood), Prose("the log-likelihood"))]
    if not sample.is_single:
        each = DataSum(log(Factors(density_of_one(setting))), sample.size)
        rows += [
            Row(each, Prose("the log of a product is a sum")),
            Row(DataSum(term, sample.size), Prose("laws of logarithms")),
        ]
    work.say("Take logarithms:")
    work.write(name, [*rows, Row(formula, Prose("laws of logarithms" if sample.is_single else "split the sum"))])
    return Objective(name, formula, term)


def write_slope(setting: Setting, objective: Objective, unknown: Symbol) -> Expr:
    slope = slope_of(objective.formula, unknown, setting.facts)
    setting.work.write(Slope(objective.name, unknown), [Row(slope, Prose("differentiate term by term"))])
    return slope


def require_real(setting: Setting, unknown: Symbol) -> None:
    if setting.facts.is_integer(unknown):
        raise CannotDerive(f"{text(unknown)} is an integer, so the likelihood has no derivative in it")


def likelihood(setting: Setting, is_logarithm: bool) -> Solution:
    if is_logarithm:
        objective = write_log_likelihood(setting)
        name, formula, outside = objective.name, objective.formula, S.NegativeInfinity
    else:
        (name, formula), outside = write_likelihood(setting, is_collected=True), S.Zero
    title = "Log-likelihood" if is_logarithm else "Likelihood"
    return _as_function(setting, title, name, grouped(formula), title.lower(), outside)


def score(setting: Setting) -> Solution:
    objective = write_log_likelihood(setting)
    for unknown in setting.unknowns:
        require_real(setting, unknown)
    setting.work.say("The score is its derivative:" if len(setting.unknowns) == 1 else "The score is its gradient:")
    slopes = {Slope(objective.name, unknown): write_slope(setting, objective, unknown) for unknown in setting.unknowns}
    if len(slopes) == 1:
        return _as_function(setting, "Score", *slopes.popitem(), "score", S.NaN)
    subject, result = (Grid(*map(GridRow, column)) for column in (slopes, slopes.values()))
    solution = _as_function(setting, "Score", subject, result, "score", S.NaN)
    return replace(solution, answers=tuple(equation(s, substitute(v, solution.values)) for s, v in slopes.items()))


def _as_function(setting: Setting, title: str, subject: Expr, result: Expr, kind: str, outside: Expr) -> Solution:
    """The part of the support that depends on a parameter is a condition of the result."""
    guards = setting.support_guards(outside)
    moving = [guard for guard in guards if guard.relation.free_symbols & set(setting.unknowns)]
    setting.work.conditions += [Condition(guard.relation, outside) for guard in moving]
    setting.in_typed_symbols()
    return setting.finish(title, subject, result, kind, guards=tuple(g for g in guards if g not in moving))
