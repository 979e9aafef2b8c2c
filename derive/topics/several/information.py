"""Joint and conditional entropy, and mutual information."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from sympy import Add, Expr, S, Symbol, log

from derive.core.data import Conditional, Listing
from derive.core.errors import CannotDerive
from derive.core.forms import Between
from derive.core.joint import JointDensity, JointTable
from derive.core.logic import equation
from derive.core.nodes import Applied, Expectation, Factors, Probability, Terms
from derive.core.solution import Block, Chain, Prose, Row
from derive.notation.printing import text
from derive.rules.logarithms import expanded_log
from derive.topics import information
from derive.topics.several import laws, mixtures, regions, tables
from derive.topics.several.averages import derive
from derive.topics.several.direct import with_law
from derive.topics.several.sense import require_random
from derive.topics.several.setting import Setting
from derive.topics.several.terms import Given, added, held, is_event
from derive.topics.work import Work

Group = Sequence[Expr]


def entropy_label(variables: Group, given: Sequence[Expr] = ()) -> Expr:
    listed = Listing(*variables)
    return Applied(Symbol("H"), Conditional(listed, *given) if given else listed)


def information_label(first: Group, second: Group, given: Group = ()) -> Expr:
    sides = Between(Listing(*first), Listing(*second))
    return Applied(Symbol("I"), Conditional(sides, *given) if given else sides)


def _combined(setting: Setting, subject: Expr, signed: Sequence[tuple[int, Group, Given]], reason: str) -> Expr:
    """A signed sum of entropies, each derived first."""
    exact = [(sign, entropy(setting, variables, given)) for sign, variables, given in signed]
    values = [sign * Factors(tables.briefly(value)) for sign, value in exact]
    labels = [sign * entropy_label(variables, given) for sign, variables, given in signed]
    setting.work.say("Therefore:")
    if any(tables.is_long(value) for _, value in exact):
        total = Add(*(sign * term for sign, value in exact for term in Add.make_args(value)))
        rows = [
            Row(Terms(*values), Prose("put in the values"), sign="approx"),
            Row(tables.briefly(total), Prose("arithmetic"), sign="approx"),
        ]
        setting.work.write(subject, [Row(Terms(*labels), Prose(reason)), *rows])
        return total
    return setting.work.conclude(
        subject, [Row(Terms(*labels), Prose(reason)), Row(Terms(*values), Prose("put in the values"))]
    )


def entropy(setting: Setting, variables: Group, given: Given = ()) -> Expr:
    require_random(setting, *variables, *(each for each in given if not is_event(each)))
    subject = entropy_label(variables, given)
    if subject not in setting.lemmas:
        setting.lemmas[subject] = _entropy(setting, subject, list(variables), given)
    return setting.lemmas[subject]


def _entropy(setting: Setting, subject: Expr, variables: list[Expr], given: Given) -> Expr:
    work, whole = setting.work, setting.leaves(*variables, *given)
    joint, is_averaged = setting.joint_of(whole), bool(given) and held(given) == set(given)
    if isinstance(joint, JointTable) and not given and set(variables) == whole:
        return _of_table(setting, joint, subject, variables)
    if is_averaged and setting.are_independent(set(variables), set(given)):
        return _combined(setting, subject, [(1, variables, ())], "independence")
    if is_averaged and isinstance(joint, JointTable | JointDensity):
        both = list(dict.fromkeys([*variables, *given]))
        both = sorted(both, key=joint.variables.index)
        return _combined(setting, subject, [(1, both, ()), (-1, list(given), ())], "chain rule")
    if isinstance(joint, JointDensity) and len(variables) == 2:
        inside = work.facts.assume(*joint.conditions)
        rows = [Row(-Expectation(log(Applied(Symbol("f"), *joint.variables))), Prose("definition of entropy"))]
        return regions.double_integral(work, subject, joint, -expanded_log(joint.density, inside), rows)
    if variables[1:] and not given:
        first, *others = sorted(variables, key=lambda variable: -len(setting.ancestors(variable)))
        return _combined(setting, subject, [(1, [first], tuple(others)), (1, others, ())], "chain rule")
    if variables[1:] or (held(given) and not is_averaged):
        raise CannotDerive(f"no rule gives {text(subject)}")
    if is_averaged and not joint and setting.parents(variables[0]) != set(given):
        raise setting.missing(f"the joint law of {' and '.join(sorted(map(text, whole)))}")
    if is_averaged and (cases := mixtures.cases_of(setting, variables[0]) if not joint else None):
        pinned = {(equation(cases[0], value),): mass for value, mass in cases[1].items()}
        named = [Factors(Probability(*case), entropy_label(variables, case)) for case in pinned]
        filled = [Factors(mass, Factors(entropy(setting, variables, case))) for case, mass in pinned.items()]
        work.say("Therefore:")
        rows = [Row(added(named), Prose("definition")), Row(added(filled), Prose("put in the values"))]
        return work.conclude(subject, rows)
    variable, law = laws.law_for(setting, setting.definitions.get(variables[0], variables[0]), given, derive)

    def under_law(inner: Work) -> Expr:
        value = information.entropy(inner, law, None).result
        inner.blocks[:] = [_restated(block, subject) for block in inner.blocks]
        return value

    value = with_law(setting, variable, law, given, under_law)
    if is_averaged and setting.leaves(value):
        raise CannotDerive(f"no rule averages the entropy of {text(variable)} over its parameters")
    return value


def _restated(block: Block, subject: Expr) -> Block:
    """Under its own label, and from the row that has the density put in."""
    if isinstance(block, Prose) and block.template.startswith("Back to") and isinstance(block.formulas[0], Applied):
        return Prose(block.template, subject)
    if not isinstance(block, Chain) or not isinstance(block.subject, Applied):
        return block
    rows = block.rows[1:] if block.rows[1:] and block.rows[0].expression.has(Applied) else block.rows
    return Chain(subject, rows, block.case)


def _of_table(setting: Setting, table: JointTable, subject: Expr, variables: list[Expr]) -> Expr:
    masses, label = (
        [mass for mass in table.marginal(variables).values() if mass != 0],
        tables.mass_label(setting, variables),
    )
    rows = [Row(-tables.over_cells(setting, variables, Factors(label, log(label))), Prose("definition of entropy"))]
    if len(masses) > tables.SHOWN_TERMS:
        total = Add(*(-mass * count * log(mass, evaluate=False) for mass, count in Counter(masses).items()))
        setting.work.write(subject, [*rows, *tables.total_rows(masses, total, "")])
        return total
    terms = [-Factors(mass, log(Factors(mass))) for mass in masses]
    return setting.work.conclude(subject, [*rows, *tables.total_rows(terms, S.Zero, "put in the table")])


def mutual_information(setting: Setting, first: Group, second: Group, given: Given = ()) -> Expr:
    subject, work = information_label(first, second, given), setting.work
    require_random(setting, *first, *second, *given)
    if held(given) != set(given):
        raise CannotDerive("a mutual information may be conditioned on variables, and not on their values")
    if setting.are_independent(set(first), set(second), given):
        return work.write(subject, [Row(S.Zero, Prose("independence"))])
    joint = setting.joint_of({*first, *second, *given})
    if not isinstance(joint, JointTable | JointDensity):
        first, second = (second, first) if any(setting.parents(variable) for variable in second) else (first, second)
        return _combined(setting, subject, [(1, first, given), (-1, first, (*second, *given))], "definition")
    groups = [(1, [*first, *given]), (1, [*second, *given]), (-1, [*first, *second, *given]), (-1, list(given))]
    signed = [(sign, sorted(set(group), key=joint.variables.index), ()) for sign, group in groups if group]
    return _combined(setting, subject, signed, "mutual information from entropies")
