"""Introducing the declared laws on the page, and making sure that each is one."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

from sympy import Basic, Expr, Matrix, S, Symbol

from derive.core.algebra import linear
from derive.core.data import Listing, Sample
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.forms import Covariance, Grid, GridRow
from derive.core.joint import Joint, JointDensity, JointGaussian, JointTable, total_of
from derive.core.law import Law, with_branch
from derive.core.logic import Compare, all_of, equation
from derive.core.nodes import Applied, Expectation, Factors, Probability, Variance
from derive.core.solution import Chain, Display, Prose
from derive.notation.printing import text
from derive.rules.equations import neat
from derive.rules.events import point_between
from derive.topics.several import regions, tables
from derive.topics.several.setting import Setting
from derive.topics.validity import admit, is_one
from derive.topics.work import Work

_TRIED_SHARES = (S.One / 50, S.Half, S(49) / 50)


def admit_all(setting: Setting) -> None:
    work = setting.work
    work.begin()
    # What a family needs of a random parameter must follow from that parameter's own law.
    needs = [fact for fact in work.scope.facts.statements if setting.leaves(fact)]
    work.scope.facts = Facts().assume(*(fact for fact in work.scope.facts.statements if fact not in needs))
    for variable, law in sorted(setting.laws.items(), key=lambda item: len(setting.ancestors(item[0]))):
        start, parents = len(work.blocks), sorted(setting.parents(variable), key=str)
        if law.branches:
            setting.laws[variable] = _admitted_by_cases(work, law)
            continue
        setting.laws[variable] = admit(work, law)[0]
        needs += [each.relation for each in work.conditions if setting.leaves(each.relation)]
        work.conditions[:] = [each for each in work.conditions if not setting.leaves(each.relation)]
        if setting.member(variable) and not variable.is_Symbol:
            work.blocks[start] = Sample(law, law.random, setting.length(variable.args[0].name), (), tuple(parents))
        elif parents:
            work.blocks[start] = Sample(law, law.variable, S.One, (), tuple(parents))
    work.facts = work.scope.facts.interior().assume(*(condition.relation for condition in work.conditions))
    setting.bounds = [need for need in needs if not all(map(setting.law_of, setting.leaves(need)))]
    for need in needs:
        _require_of_parents(setting, need)
    setting.joints = [_admitted(setting, joint) for joint in setting.joints]
    stated = [equation(*pair) for pair in (*setting.known.items(), *setting.equations, *setting.definitions.items())]
    for joint in setting.joints:
        if isinstance(joint, JointGaussian):
            setting.known |= _moments_of(joint)
    stated += [equation(Probability(event), 0) for event in setting.disjoint]
    sentences = [*stated, *_independences(setting)]
    if sentences:
        clauses = [
            Prose("that ") + each if index and isinstance(each, Prose) else each for index, each in enumerate(sentences)
        ]
        work.blocks.append(Prose("We are given that ") + Prose.listing(clauses) + ".")


def _admitted_by_cases(work: Work, law: Law) -> Law:
    whole = None
    for case, branch in law.branches:
        start = len(work.blocks)
        whole = with_branch(whole, case, admit(work, branch)[0])
        work.blocks[start] = Sample(branch, branch.variable, S.One, (), (case,))
    assert whole is not None
    return whole


def _independences(setting: Setting) -> list[Prose]:
    sentences = []
    for statement in setting.independences:
        names, given = statement
        subjects = [Symbol(name.replace("*", "i")) for name in sorted(names)]
        if groups := setting.model.separations.get(statement):
            subjects, given = [Listing(*map(Symbol, group)) for group in groups[:2]], frozenset(groups[2])
            subjects = [Factors(group) if group.args[1:] else group for group in subjects]
        if len(names) == 1 and setting.model.laws.keys() & names:
            continue
        opening = Prose("the {}", subjects[0]) if len(names) == 1 else Prose.listing(subjects)
        alike = " and identically distributed" * (len(names) == 1 and min(names)[:-2] in setting.identical)
        condition = Prose(" given ") + Prose.listing(list(map(Symbol, sorted(given)))) if given else Prose("")
        sentences.append(opening + f" are independent{alike}" + condition)
    return list(dict.fromkeys(sentences))


def supports(setting: Setting, variables: set[Expr]) -> list[Basic]:
    """Where these variables lie, as far as their declared laws say."""
    laws = {variable: setting.law_of(variable) for own in variables for variable in (own, *setting.ancestors(own))}
    ranges = []
    for variable, law in laws.items():
        if law is not None:
            span = replace(law.pieces[0].span, high=law.high, high_closed=law.pieces[-1].span.high_closed)
            is_whole = all(setting.work.facts.is_integer(piece.span.low) for piece in law.pieces) or not law.is_table
            span = span if law.discrete else replace(span, low_closed=False, high_closed=False)
            ranges.append(law.inside(span, variable) if is_whole else span.condition(variable))
    return ranges


def _require_of_parents(setting: Setting, need: Basic) -> None:
    leaves = setting.leaves(need)
    facts = setting.work.facts.assume(*supports(setting, leaves))
    # A random number of trials may be 0.
    is_count = (
        isinstance(need, Compare) and need.args[1:] == Compare(0, ">=", 1).args[1:] and facts.nonnegative(need.args[0])
    )
    if all(map(setting.law_of, leaves)) and not facts.holds(need) and not is_count:
        raise InputError(
            f"the declarations need {text(need)}, which the law of {text(min(leaves, key=str))} does not ensure"
        )


def _admitted(setting: Setting, joint: Joint) -> Joint:
    formulas = (joint.density, *joint.gaps) if isinstance(joint, JointDensity) else ()
    if isinstance(joint, JointDensity) and not all(point.is_Symbol for point in joint.points):
        raise InputError("the arguments of a joint density must be letters")
    if inside := setting.leaves(*formulas) - set(getattr(joint, "points", ())):
        raise InputError(
            f"write the joint density in the values of the variables, and not in {text(min(inside, key=str))}"
        )
    if setting.leaves(*_entries(joint)):
        raise InputError("the entries of a joint law cannot hold a random variable")
    if isinstance(joint, JointTable):
        if constant := _normaliser(setting, total_of(joint.masses.values()), "these probabilities add up to"):
            joint = replace(joint, masses={cell: substitute(mass, constant) for cell, mass in joint.masses.items()})
        for mass in {
            mass for mass in joint.masses.values() if not (mass.p >= 0 if mass.is_Rational else mass.is_nonnegative)
        }:
            if setting.work.facts.negative(mass):
                raise InputError(f"a probability cannot be {text(mass)}")
            if not setting.work.facts.nonnegative(mass):
                setting.work.need(Compare(mass, ">", 0))
        setting.work.blocks += tables.introduction(joint)
    elif isinstance(joint, JointDensity):
        joint = _admitted_density(setting, joint)
    elif isinstance(joint, JointGaussian):
        _admit_gaussian(setting, joint)
    return joint


def _entries(joint: Joint) -> set[Expr]:
    if isinstance(joint, JointTable):
        return {part for cell, mass in joint.masses.items() for part in (*cell, mass) if not part.is_Number}
    return {*joint.mean, *joint.covariance} if isinstance(joint, JointGaussian) else set()


def _normaliser(setting: Setting, total: Expr, words: str) -> dict[Symbol, Expr]:
    """The value of the one unknown that makes the total 1, if it is not 1 already."""
    work = setting.work
    if is_one(total, work):
        return {}
    undeclared = [s for s in total.free_symbols if not work.scope.is_declared(s) or len(total.free_symbols) == 1]
    line = linear(total, undeclared[0]) if len(undeclared) == 1 else None
    if line is None:
        raise InputError(f"{words} {text(total)}, not 1")
    work.values[undeclared[0]] = value = neat((1 - line[1]) / line[0], work.facts)
    work.say("The total must be 1, and is {}, so {}.", total, equation(undeclared[0], value))
    return {undeclared[0]: value}


def _admitted_density(setting: Setting, joint: JointDensity) -> JointDensity:
    work, label = setting.work, Applied(Symbol("f"), *joint.points)
    work.blocks.append(Prose.listing(list(joint.variables)) + " have the joint density")
    work.blocks.append(Display(equation(label, joint.density), all_of(list(joint.conditions))))
    draft = setting.draft().work
    total = regions.double_integral(draft, Symbol("#total"), joint, S.One, [])
    work.conditions += draft.conditions
    work.facts = draft.facts
    if total in (S.Infinity, S.NaN, S.NegativeInfinity):
        raise InputError("this is not a density: its integral diverges")
    if total.free_symbols and not is_one(total, work):
        work.say("Its total is")
        chains = (block for block in draft.blocks if isinstance(block, Chain))
        work.blocks += [replace(chain, subject=chain.rows[0].expression, rows=chain.rows[1:]) for chain in chains]
    joint = replace(joint, density=substitute(joint.density, _normaliser(setting, total, "this density integrates to")))
    _refuse_if_negative(joint, work.facts)
    return joint


def _refuse_if_negative(joint: JointDensity, facts: Facts) -> None:
    if facts.assume(*(Compare(gap, ">", 0) for gap in joint.gaps)).nonnegative(joint.density):
        return
    x, y = joint.points

    def points(low: Expr, high: Expr) -> list[Expr]:
        is_finite = not (low.is_infinite or high.is_infinite)
        return [low + share * (high - low) for share in _TRIED_SHARES] if is_finite else [point_between(low, high)]

    for strip in regions.strips(joint.gaps, x, y, facts):
        for first in points(strip.outer.low, strip.outer.high):
            for second in points(*(substitute(end, {x: first}) for end in (strip.inner.low, strip.inner.high))):
                if facts.negative(substitute(joint.density, {x: first, y: second})):
                    raise InputError(f"this is not a density: it is negative at ({text(first)}, {text(second)})")


def _admit_gaussian(setting: Setting, joint: JointGaussian) -> None:
    work, matrix = setting.work, joint.covariance
    if matrix != matrix.T:
        raise InputError("a covariance matrix must be symmetric")
    for minor in principal_minors(matrix):
        if work.facts.negative(minor):
            raise InputError("this covariance matrix is not positive semidefinite")
    for size in range(1, matrix.rows + 1):
        minor = neat(matrix[:size, :size].det(), work.facts)
        if minor == 0:
            raise CannotDerive("a singular covariance matrix is not supported")
        if not work.facts.positive(minor):
            work.need(Compare(minor, ">", 0))
    grids = [Grid(*(GridRow(*row) for row in each.tolist())) for each in (joint.mean, matrix)]
    work.blocks.append(Prose.listing(list(joint.variables)) + " are jointly Gaussian, with this mean and covariance:")
    work.blocks.append(Display(Listing(*grids)))


def principal_minors(matrix: Matrix) -> list[Expr]:
    chosen = (list(rows) for size in range(1, matrix.rows + 1) for rows in combinations(range(matrix.rows), size))
    return [matrix.extract(rows, rows).det() for rows in chosen]


def _moments_of(joint: JointGaussian) -> dict[Expr, Expr]:
    known = {Expectation(variable): mean for variable, mean in zip(joint.variables, joint.mean, strict=True)}
    known |= {Variance(variable): joint.covariance[i, i] for i, variable in enumerate(joint.variables)}
    pairs = combinations(enumerate(joint.variables), 2)
    return known | {Covariance(first, second): joint.covariance[i, j] for (i, first), (j, second) in pairs}
