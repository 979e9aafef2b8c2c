"""Sums over the cells of a joint table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import fsum
from typing import Any

from sympy import Add, Basic, Expr, Mul, Rational, S, Symbol

from derive.core.errors import InputError
from derive.core.exact import release, show_substituted, substitute
from derive.core.facts import Facts
from derive.core.forms import SumOver
from derive.core.joint import Cell, JointTable
from derive.core.logic import AllOf, AnyOf, Compare, equation
from derive.core.nodes import Applied, Cases, Decimal, Factors, Indicator, Phrase, subexpressions
from derive.core.solution import Block, Prose, Row, Table
from derive.notation.printing import text
from derive.rules.powers import resolved
from derive.topics.several import counting
from derive.topics.several.setting import Setting
from derive.topics.several.terms import added, together

# Beyond these, a sum or a table is abbreviated in print.
SHOWN_TERMS, _SHOWN_SIDE = 16, 8


def introduction(table: JointTable) -> Iterator[Block]:
    named = Prose.listing(list(table.variables))
    values = [[value for (value,) in table.marginal([variable])] for variable in table.variables]
    if (
        len(values) == 2
        and max(map(len, values)) <= _SHOWN_SIDE
        and 2 * len(table.masses) >= len(values[0]) * len(values[1])
    ):
        (first, second), total = table.variables, Phrase.of("total")
        down, across = table.marginal([first]), table.marginal([second])
        rows = [(x, *(table.masses.get((x, y), S.Zero) for y in values[1]), down[x,]) for x in values[0]]
        heads = (Phrase.of(""), *values[1], total)
        yield Prose(
            "The joint table has a row for each {} and a column for each {}, and its totals are the marginals:",
            first,
            second,
        )
        yield Table(heads, (*rows, (total, *across.values(), S.One)))
    elif len(table.masses) <= 2 * SHOWN_TERMS:
        yield Prose("The table of ") + named + " is:"
        yield Table((*table.variables, Phrase.of("probability")), tuple((*c, m) for c, m in table.masses.items()))
    else:
        yield named + f" have a joint table with {len(table.masses):,} cells."


def holds(event: Basic, facts: Facts) -> bool:
    """At a cell. Two different labels are different values."""
    if isinstance(event, AllOf | AnyOf):
        return (all if isinstance(event, AllOf) else any)(holds(part, facts) for part in event.args)
    return event is S.true or all(
        (a == b) == (sign == "=")
        if sign in ("=", "!=") and a.is_Atom and b.is_Atom and a.is_Symbol == b.is_Symbol
        else facts.decide(Compare(a, sign, b))
        for a, sign, b in event.links
    )


def variables_in(setting: Setting, table: JointTable, *formulas: Basic) -> list[Symbol]:
    leaves = setting.leaves(*formulas)
    return [variable for variable in table.variables if variable in leaves]


def mass_label(setting: Setting, variables: Sequence[Symbol]) -> Expr:
    return Applied(Symbol("p"), *map(setting.point_for, variables))


def over_cells(setting: Setting, variables: Sequence[Symbol], body: Expr) -> Expr:
    for variable in reversed(variables):
        body = SumOver(body, setting.point_for(variable))
    return body


def total_rows(terms: Sequence[Expr], total: Expr, words: str) -> list[Row]:
    """Every term, or for a long sum only its value."""
    if len(terms) > SHOWN_TERMS:
        return [_all_at_once(len(terms), total)]
    return [Row(added(terms), Prose(words if terms else "no cell qualifies"))]


def law_within(
    setting: Setting, table: JointTable, statistic: Expr, event: Basic
) -> tuple[dict[Any, Fraction], int] | None:
    """For a large table: the mass of each value inside the event, and the number of cells there."""
    variables, pins = (
        variables_in(setting, table, statistic, event),
        setting.pins(event.args if isinstance(event, AllOf) else (event,)),
    )
    pins = {variable: value for variable, value in pins.items() if variable in variables}
    return counting.law_within(table, variables, statistic, event, pins, setting.labels) if table.is_large else None


def _long_total(setting: Setting, table: JointTable, statistic: Expr, event: Basic) -> list[Row] | None:
    found = law_within(setting, table, statistic, event)
    if found is None or found[1] <= SHOWN_TERMS:
        return None
    return [_all_at_once(found[1], Rational(sum(value * mass for value, mass in found[0].items())))]


def _all_at_once(count: int, total: Expr) -> Row:
    """A total of many logarithms is printed as a decimal."""
    return Row(briefly(total), Prose(f"add the {count:,} terms"), sign="approx" if is_long(total) else "=")


def is_long(value: Expr) -> bool:
    return bool(value.is_Add and len(value.args) > SHOWN_TERMS and value.is_number)


def briefly(value: Expr) -> Expr:
    return Decimal.of(f"{fsum(map(float, value.args)):.8g}") if is_long(value) else value


def chance(setting: Setting, table: JointTable, subject: Expr, event: Basic) -> Expr:
    variables, work = variables_in(setting, table, event), setting.work
    if (quick := _long_total(setting, table, S.One, event)) is not None:
        return work.write(subject, quick)
    cells = table.marginal(variables).items()
    masses = [m for cell, m in cells if holds(substitute(event, dict(zip(variables, cell, strict=True))), work.facts)]
    words = "from the table" if len(masses) == 1 else "add the cells where it holds"
    return work.conclude(subject, total_rows(masses, Add(*masses), words))


def mean(setting: Setting, table: JointTable, subject: Expr, statistic: Expr) -> Expr:
    variables, work = variables_in(setting, table, statistic), setting.work
    points = {variable: setting.point_for(variable) for variable in variables}
    general = over_cells(setting, variables, Factors(substitute(statistic, points), mass_label(setting, variables)))
    opening = [Row(general, Prose("definition of expectation"))] * (not statistic.has(Indicator, Cases))
    events = [factor.args[0] for factor in Mul.make_args(statistic) if isinstance(factor, Indicator)]
    if (quick := _long_total(setting, table, statistic, together(events) if events else S.true)) is not None:
        return work.write(subject, [*opening, *quick])
    masses = {cell: mass for cell, mass in table.marginal(variables).items() if mass != 0}
    is_short, is_switched = len(masses) <= SHOWN_TERMS, statistic.has(Indicator, Cases)

    def term(cell: Cell) -> Expr:
        point = dict(zip(variables, cell, strict=True))
        if labels := [value for value in cell if str(value) in setting.labels and not is_switched]:
            raise InputError(f"{text(labels[0])} is a label, and has no numeric value")
        value = _switched(substitute(statistic, point), work.facts) if is_switched else substitute(statistic, point)
        if value.has(S.ComplexInfinity, S.NaN, S.ImaginaryUnit):
            raise InputError(
                f"{text(statistic)} has no real value at {', '.join(text(equation(*p)) for p in point.items())}"
            )
        if not is_short:
            return value * masses[cell]
        if is_switched or statistic.is_Symbol:
            return Factors(value, masses[cell])
        is_product = statistic.is_Mul and all(factor in point for factor in statistic.args)
        shown = [point[v] for v in variables] if is_product else [show_substituted(statistic, point)]
        return Factors(*shown, masses[cell])

    terms = list(map(term, masses))
    total = S.Zero if is_short else Add(*terms)
    rows = [*opening, *total_rows(terms, total, "put in the table")]
    if not is_long(total):
        return work.conclude(subject, rows)
    work.write(subject, rows)
    return total


def _switched(value: Expr, facts: Facts) -> Expr:
    moves = {}
    for node in subexpressions(value):
        if isinstance(node, Indicator):
            moves[node] = S(int(holds(node.args[0], facts)))
        elif isinstance(node, Cases):
            moves[node] = next(branch for branch, case in node.branches if holds(case, facts))
    return resolved(release(substitute(value, moves)), facts)
