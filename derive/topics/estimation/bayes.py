"""Posteriors: prior times likelihood, recognised as a family or else normalised as it stands."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from sympy import Add, Basic, Expr, Mul, S, Symbol, exp

from derive.core.algebra import base_and_exponent, collect, expand, multiplied_out, separate
from derive.core.data import Conditional, column_of
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import Unexpanded, release, substitute
from derive.core.facts import Facts
from derive.core.law import Law, Origin, Piece, Span
from derive.core.logic import Compare, equation
from derive.core.nodes import (
    Applied,
    Binder,
    Cases,
    Factors,
    Indicator,
    Terms,
    Word,
    contains,
    depends,
    subexpressions,
)
from derive.core.solution import Condition, Display, Prose, Row, Solution
from derive.distributions.family import x
from derive.notation.printing import text
from derive.rules.data_sums import direction, is_inside_a_sum, opened, signed
from derive.rules.equations import neat, zeros
from derive.rules.powers import grouped, merged, power_table, product_of, size
from derive.topics.estimation.edges import bounds_from_data
from derive.topics.estimation.kernels import Match, family_of
from derive.topics.estimation.likelihood import write_likelihood
from derive.topics.estimation.priors import density_name, prior_density
from derive.topics.estimation.setting import Setting, without
from derive.topics.estimation.stationary import with_means
from derive.topics.totals import evaluate

_SHORT_PARAMETERS = 24


@dataclass(frozen=True)
class Joint:
    """Likelihood times prior, as a function of the one unknown."""

    setting: Setting
    unknown: Symbol
    prior: Law
    # L(θ) p(θ) by name, and the two formulas.
    names: Expr
    likelihood: Expr
    density: Expr
    span: Span

    @property
    def data(self) -> Symbol:
        sample = self.setting.sample
        return Symbol(column_of(sample.datum))

    def given_data(self, variable: Symbol) -> Expr:
        return Applied(density_name(self.setting), Conditional(variable, self.data))


def joint_of(setting: Setting) -> Joint:
    unknown, *others = setting.unknowns
    if others:
        raise CannotDerive(
            "a joint posterior of several parameters is not supported; ask for one, with the others known"
        )
    prior = setting.priors[unknown]
    name, likelihood = write_likelihood(setting, is_collected=True)
    bounds = bounds_from_data(setting, unknown) if setting.ends_with(unknown) and not prior.is_table else []
    span = setting.span_of(unknown, *bounds)
    if bounds and not span.low.is_infinite and not span.high.is_infinite:
        setting.guards.append(Compare(span.low, "<", span.high))
    return Joint(
        setting, unknown, prior, Factors(name, Applied(prior.name, unknown)), likelihood, prior_density(prior), span
    )


def split_off(product: Expr, variable: Symbol, facts: Facts) -> tuple[Expr, Expr]:
    """(the factors that are free of the variable, the kernel), with equal bases merged."""
    held = [f for f in Mul.make_args(product) if f.is_Pow and isinstance(f.base, Factors) and not depends(f, variable)]
    table = power_table(release(product / Mul(*held)), facts)
    constant, moving = table.pop(S.Exp1, S.Zero).as_independent(variable, as_Add=True)
    for base in [base for base, power in table.items() if not depends(base, variable) and depends(power, variable)]:
        steady, table[base] = expand(table[base]).as_independent(variable, as_Add=True)
        held.append(base**steady)
    free, kernel = separate(product_of(table), variable)
    is_linear = not any(
        node.is_Pow and node.base.is_Add and depends(node.base, variable) for node in subexpressions(moving)
    )
    if moving != 0 and is_linear and not is_inside_a_sum(moving, variable):
        parts = collect(multiplied_out(moving, variable), variable)
        constant += parts.pop(S.One, S.Zero)
        moving = Terms(*(signed(weight, part) for part, weight in parts.items()))
    return Mul(*held) * free * exp(constant), kernel * exp(release(moving))


def named_law(
    setting: Setting, match: Match, variable: Symbol, name: Symbol, mark: str
) -> tuple[Law, dict[Symbol, Expr]]:
    """The matched family, with a name for each parameter that is more than a letter or a number."""
    shown: dict[Symbol, Expr] = {}
    named: dict[Symbol, Expr] = {}
    for slot, value in match.values.items():
        value = substitute(value, shown)
        letter = slot.name[1:].partition("_")[0]
        shown[slot] = value if value.is_Atom else setting.name(f"{letter}_{mark}", value)
        named |= {} if value.is_Atom else {shown[slot]: value}
    family, arguments = match.family, tuple(shown[slot] for slot in match.slots)
    roles = tuple((parameter.role, value) for parameter, value in zip(family.parameters, arguments, strict=True))
    piece = Piece(substitute(substitute(match.density, {x: variable}), shown), family.support(*arguments))
    origin = Origin(family.name, roles, family.sampler, arguments, family.note)
    return Law(variable, variable, (piece,), family.discrete, name, origin), named


def require_proper(setting: Setting, match: Match, law: Law, unknown: Symbol, is_known: bool = False) -> None:
    """The kernel has a finite integral only where its parameters are those of a real distribution."""
    assert law.origin is not None
    for parameter, value in zip(match.family.parameters, law.origin.sampler_arguments, strict=True):
        need = parameter.domain.condition(value)
        formula = spelled_out(value, setting)
        spelled = parameter.domain.condition(formula)
        verdict = setting.facts.holds(spelled)
        if verdict is False:
            raise improper(unknown, f"it would be a {match.family.name} whose {parameter.role} is {text(formula)}")
        if verdict is None and not is_known and not _is_surely_positive(formula, setting.facts):
            setting.work.conditions.append(Condition(spelled))
            setting.work.say("The posterior is proper only if {}.", spelled)
        setting.assume(need)


def _is_surely_positive(formula: Expr, facts: Facts) -> bool:
    """b + n − Σ xᵢ is something positive and something that is never negative."""
    terms = formula.args if formula.is_Add else ()
    return any(facts.positive(term) and direction(formula - term, facts) > 0 for term in terms)


def spelled_out(expression: Expr, setting: Setting) -> Expr:
    for name, formula in reversed(setting.definitions.items()):
        expression = substitute(expression, {name: formula})
    return expression


def improper(unknown: Symbol, why: str) -> InputError:
    return InputError(f"the posterior of {text(unknown)} is improper, so it is no distribution: {why}")


def vertex_of(law: Law, facts: Facts) -> Expr | None:
    """Where a squared bracket in the density is 0."""
    variable, density = law.variable, law.pieces[0].density
    squares = (node.base for node in subexpressions(density) if node.is_Pow and node.exp == 2 and node.base.is_Add)
    return next((root for square in squares for root in zeros(square, variable, facts)), None)


def write_posterior(joint: Joint) -> Law:
    """The posterior as a law in the unknown itself."""
    setting, unknown, work = joint.setting, joint.unknown, joint.setting.work
    if joint.prior.is_table:
        return _of_hypotheses(joint)
    work.say("By Bayes' rule, the posterior is proportional to the likelihood times the prior:")
    kernel = split_off(joint.likelihood * joint.density, unknown, setting.facts)[1]
    rows = [
        Row(joint.names, Prose("Bayes' rule"), sign="propto"),
        Row(
            Factors(grouped(joint.likelihood), joint.density),
            Prose("put in both"),
            sign="propto" if joint.prior.is_kernel else "=",
        ),
        Row(kernel, Prose("drop the factors without {}, merge powers", unknown), sign="propto"),
    ]
    match = family_of(kernel, unknown, joint.span, joint.prior.discrete, setting.facts)
    if match is None:
        work.write(joint.given_data(unknown), rows)
        return _normalised(joint, kernel)
    law, named = named_law(setting, match, unknown, joint.prior.name, "post")
    if vertex_of(law, setting.facts) is not None:
        spread = split_off(_multiplied_out(kernel, unknown), unknown, setting.facts)[1]
        rows.append(Row(spread, Prose("multiply out the squares, drop the terms without {}", unknown), sign="propto"))
    work.write(joint.given_data(unknown), rows)
    write_recognition(setting, law, named, joint.span.condition(unknown))
    require_proper(setting, match, law, unknown)
    return law


def _multiplied_out(kernel: Expr, variable: Symbol) -> Expr:
    factors = map(base_and_exponent, Mul.make_args(opened(kernel, [variable])))
    return Mul(*(exp(Add(*multiplied_out(p, variable))) if b is S.Exp1 else b**p for b, p in factors))


def write_recognition(setting: Setting, law: Law, named: dict[Symbol, Expr], where: Basic) -> None:
    assert law.origin is not None
    kernel = separate(merged(law.pieces[0].density, setting.facts), law.variable)[1]
    place = Prose("") if where is S.true else Prose(" on {}", where)
    action = (
        "Completing the square gives a multiple of {}" if vertex_of(law, setting.facts) is not None else "This is {}"
    )
    setting.work.blocks.append(
        Prose(action, kernel) + place + f", the kernel of the {law.origin.name} family" + (", with" if named else ".")
    )
    setting.work.blocks += [Display(equation(*pair)) for pair in named.items()]


def _normalised(joint: Joint, kernel: Expr) -> Law:
    setting, unknown, work = joint.setting, joint.unknown, joint.setting.work
    law = Law(unknown, unknown, (Piece(kernel, joint.span),), joint.prior.discrete, joint.prior.name)
    name, total = work.fresh("Z C"), law.total(kernel, joint.span)
    work.say("This is the kernel of no known family. Divide it by its total:")
    value = total_of(setting, name, [Row(total, Prose("the normalising constant"))], unknown)
    if value in (S.Infinity, S.NaN):
        raise improper(unknown, "the likelihood times the prior has an infinite total")
    if size(value) < _SHORT_PARAMETERS / 3 and not contains(value, Binder):
        return replace(law, pieces=(Piece(kernel / value, joint.span),))
    setting.masses.add(setting.define(name, value))
    setting.assume(Compare(name, ">", 0))
    return replace(law, pieces=(Piece(kernel / name, joint.span),))


def total_of(setting: Setting, subject: Expr, rows: list[Row], unknown: Symbol) -> Expr:
    """By the rules of integration where they apply. With the unknown inside a sum over the data, none does."""
    work, line = setting.work, release(rows[-1].expression)
    if not is_inside_a_sum(line, unknown):
        outside = without(work.facts, unknown)
        trial = replace(work, blocks=[], conditions=[], facts=outside, tails={})
        with suppress(CannotDerive):
            value = evaluate(trial, subject, lambda _: rows)
            # A closed form that holds only for some samples is worse than none.
            if all(condition.otherwise.is_infinite for condition in trial.conditions):
                work.blocks += trial.blocks
                work.conditions += [Condition(condition.relation) for condition in trial.conditions]
                return value
    work.write(subject, rows)
    work.say("No rule gives this a closed form, so it stays and is evaluated numerically.")
    return line


def weights_of_hypotheses(joint: Joint) -> dict[Expr, Expr]:
    """Write likelihood times prior at each value that the prior allows."""
    setting, unknown, work = joint.setting, joint.unknown, joint.setting.work
    guards = [guard.relation for guard in setting.support_guards(S.Zero) if depends(guard.relation, unknown)]
    likelihood = Mul(joint.likelihood, *map(Indicator, guards))
    work.say("Multiply the likelihood by the prior at each value of {}:", unknown)
    weights = {}
    for number, piece in enumerate(joint.prior.pieces, 1):
        at = {unknown: piece.span.low}
        formula = Factors(held_powers(likelihood, at), piece.density)
        name = setting.name(f"w_{number} u_{number}", formula)
        work.write(name, [Row(formula, Prose("at {}", equation(unknown, piece.span.low)))])
        weights[piece.span.low] = name
        setting.masses.add(name)
    return weights


def held_powers(formula: Expr, at: dict[Symbol, Expr]) -> Expr:
    """The formula at a number. SymPy would turn (1/2)^k into 2^(−k)."""
    bases = {node.base for node in subexpressions(formula) if node.is_Pow and not node.exp.is_number}
    values = {base: substitute(base, at) for base in bases if base.free_symbols == at.keys()}
    return substitute(
        formula,
        {base: Unexpanded(v) if v.is_Rational and v.q > 1 else v for base, v in values.items()}
        | {symbol: value for symbol, value in at.items() if symbol not in values},
    )


def _of_hypotheses(joint: Joint) -> Law:
    setting, unknown = joint.setting, joint.unknown
    weights = weights_of_hypotheses(joint)
    total = Terms(*weights.values())
    setting.masses.add(name := setting.name("Z C", total))
    setting.work.say("By Bayes' rule, each posterior probability is its weight divided by their total:")
    setting.work.write(name, [Row(total, Prose("total probability"))])
    pieces = tuple(Piece(weight / name, Span.closed(value, value)) for value, weight in weights.items())
    return Law(unknown, unknown, pieces, True, joint.prior.name)


def stated_law(setting: Setting, law: Law, data: Symbol) -> tuple[Basic, ...]:
    """θ | x ~ Beta(a + Σ xᵢ, b + n − Σ xᵢ), or with the parameters on lines of their own where they are long."""
    if law.origin is None:
        return ()
    values, names = setting.work.values, law.origin.sampler_arguments
    own = {name: substitute(setting.definitions[name], values) for name in setting.definitions if name in names}
    spelled = [substitute(substitute(name, own), own) for name in names]
    spelled = [min(value, with_means(neat(value, setting.facts), setting)[0], key=size) for value in spelled]
    is_short = sum(map(size, spelled)) < _SHORT_PARAMETERS
    call = Applied(Word.of(law.origin.name), *(spelled if is_short else names))
    return Compare(Conditional(law.variable, data), "~", call), *(
        equation(*pair) for pair in own.items() if not is_short
    )


def finish_law(setting: Setting, title: str, subject: Expr, law: Law, data: Symbol, kind: str) -> Solution:
    """The result is the law's density, and another verb can go on from the law."""
    setting.work.argument = law.variable
    density = substitute(law.density_at(law.variable), setting.work.values)
    guards, answers = tuple(setting.support_guards(S.NaN, is_whole=False)), stated_law(setting, law, data)
    if not answers and kind == "predictive" and len(law.pieces) == 1 and isinstance(density, Cases):
        setting.work.say("This holds for {}; other values cannot occur.", density.branches[0][1])
        answers = (equation(subject, density.branches[0][0]),)
    return setting.finish(title, subject, density, kind, outcome=law, answers=answers, guards=guards)


def posterior(setting: Setting) -> Solution:
    joint = joint_of(setting)
    return finish_law(
        setting, "Posterior", joint.given_data(joint.unknown), write_posterior(joint), joint.data, "posterior"
    )
