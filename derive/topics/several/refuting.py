"""A counterexample in small exact numbers: values for the parameters, and a table for the variables."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import product

from sympy import Add, Basic, Expr, Mul, Rational, S, Symbol, log

from derive.core.exact import map_args, substitute
from derive.core.facts import Facts
from derive.core.joint import JointTable
from derive.core.logic import Compare, equation
from derive.core.model import AVERAGES
from derive.core.nodes import Applied, Decimal, Expectation, Probability
from derive.core.solution import Prose
from derive.topics.several import tables
from derive.topics.several.events import is_named
from derive.topics.several.factorising import Product, Total
from derive.topics.several.logs import Factor, Logs, value_of
from derive.topics.several.setting import Setting
from derive.topics.several.terms import averages_in, parts_of

_TRIES, _MOST_VARIABLES = 60, 4
_NUMBERS = (S(2), S(3), S.One, S.Half, S.NegativeOne, S(5), S.One / 4, S(-2))
_CLEAR = 1e-9
_HOLDS: dict[str, Callable[[float], bool]] = {
    "=": lambda gap: abs(gap) < _CLEAR,
    "!=": lambda gap: gap != 0,
    "<": lambda gap: gap < 0 or 0 < gap < _CLEAR,
    ">": lambda gap: gap > 0 or 0 > gap > -_CLEAR,
    "<=": lambda gap: gap < _CLEAR,
    ">=": lambda gap: gap > -_CLEAR,
}


def _with_conditions(setting: Setting, variables: set[Symbol]) -> list[Symbol]:
    named = {Symbol(name) for _, given in setting.independences for name in given if variables}
    return sorted(variables | named, key=str)


def _network(setting: Setting, variables: list[Symbol], generator: random.Random) -> list[Expr]:
    """The masses of a random Bayesian network on two-valued variables that has the declared independences."""
    cells, names = list(product((0, 1), repeat=len(variables))), list(map(str, variables))
    while True:
        masses, order = dict.fromkeys(cells, Fraction(1)), generator.sample(range(len(names)), len(names))
        for count, place in enumerate(order):
            parents = [other for other in order[:count] if generator.random() < 0.7]
            shares = {key: Fraction(generator.choice((1, 2, 3)), 4) for key in product((0, 1), repeat=len(parents))}
            for cell in cells:
                share = shares[tuple(cell[parent] for parent in parents)]
                masses[cell] *= share if cell[place] else 1 - share

        def mass(
            group: Iterable[str], cell: tuple[int, ...], masses: dict[tuple[int, ...], Fraction] = masses
        ) -> Fraction:
            places = [names.index(name) for name in group if name in names]
            return sum((m for other, m in masses.items() if all(other[p] == cell[p] for p in places)), Fraction(0))

        if all(
            mass(group | given, cell) * mass(given, cell)
            == mass({one} | given, cell) * mass(group - {one} | given, cell)
            for group, given in setting.independences
            for one in group
            for cell in cells
        ):
            return [Rational(each) for each in masses.values()]


def _table(setting: Setting, variables: list[Symbol], generator: random.Random, low: Expr = S.One) -> JointTable:
    """Independent, and alike, if anything is declared independent outright."""
    values = [(S.Zero, S.One) if is_named(setting, v) else (low, generator.choice((S(2), S(3)))) for v in variables]
    if setting.independences and all(given for _, given in setting.independences):
        masses = _network(setting, variables, generator)
    elif setting.independences:
        share = Rational(generator.choice((2, 1, 3)), 4)
        masses = [Mul(*chances) for chances in product((share, 1 - share), repeat=len(variables))]
        values = values[:1] * len(values) if setting.samples else values
    else:
        counts = [generator.choice((1, 1, 2, 3)) for _ in range(2 ** len(variables))]
        masses = [Rational(count, sum(counts)) for count in counts]
    return JointTable(tuple(variables), dict(zip(product(*values), masses, strict=True)))


def _under(table: JointTable, formula: Basic, at: dict[Expr, Expr]) -> Expr:
    """The formula's value by the definitions. `at` holds the variables' values inside an outer mean."""
    if not isinstance(formula, AVERAGES):
        return at[formula] if formula in at else map_args(formula, lambda part: _under(table, part, at))
    statistics, given = parts_of(formula)
    outcomes = [(dict(zip(table.variables, cell, strict=True)), mass) for cell, mass in table.masses.items()]
    tests = [equation(each, at[each]) if each in table.variables else each for each in given]
    kept = [(own, mass) for own, mass in outcomes if all(tables.holds(substitute(t, own), Facts()) for t in tests)]

    def mean(value: Callable[[dict[Expr, Expr]], Expr]) -> Expr:
        return Add(*(mass * value(own) for own, mass in kept)) / Add(*(mass for _, mass in kept))

    if isinstance(formula, Probability):
        return mean(lambda own: S(int(tables.holds(_under(table, statistics[0], own), Facts()))))
    first, second = (mean(lambda own, each=each: _under(table, each, own)) for each in (statistics[0], statistics[-1]))  # type: ignore[misc]
    if isinstance(formula, Expectation):
        return first
    return mean(lambda own: _under(table, statistics[0] * statistics[-1], own)) - first * second


def _reported(setting: Setting, claim: Compare, opening: Prose, shown: list[JointTable], values: list[Expr]) -> bool:
    if not all(value.is_number and value.is_real for value in values) or _HOLDS[claim.operators[0]](
        float(values[0] - values[1])
    ):
        return False
    setting.work.blocks.append(opening)
    for table in shown:
        setting.work.blocks += tables.introduction(table)
    numbers = [value if value.is_Rational else Decimal.of(f"{float(value):.6g}") for value in values]
    setting.work.say("There the left side is {} and the right side is {}.", *numbers)
    return True


def refute(setting: Setting, claim: Compare, values: list[Expr]) -> bool:
    """`values` are the sides as far as they were worked out."""
    nodes = [node for value in values for node in averages_in(value)]
    variables = _with_conditions(setting, setting.leaves(*(part for node in nodes for part in node.args), *values))
    is_free = not (
        setting.known or setting.equations or setting.disjoint or setting.bounds or any(map(setting.has_law, variables))
    )
    if (
        variables and not (is_free and len(variables) <= _MOST_VARIABLES and all(v.is_Symbol for v in variables))
    ) or setting.leaves(*values):
        return False
    facts, generator = setting.work.facts, random.Random(0)
    symbols = {s for part in (*values, *facts.statements) for s in part.free_symbols}
    parameters = sorted(symbols - {*variables, *setting.work.values}, key=str)
    if any(symbol.name.endswith(("_bar", "_hat")) for symbol in parameters):  # these are not free to choose
        return False
    for attempt in range(_TRIES):
        point = {symbol: generator.choice(_NUMBERS[: 2 + attempt]) for symbol in parameters}
        if not all(Facts().holds(substitute(fact, point)) for fact in facts.statements):
            continue
        table = _table(setting, variables, generator, S.One if attempt < _TRIES // 3 else S(-5))
        numbers = [_under(table, substitute(value, point), {}) for value in values]
        taken = Prose(", with ") + Prose.listing([equation(*pair) for pair in point.items()]) if point else Prose("")
        opening = Prose("Here is a counterexample") + taken + "."
        if _reported(setting, claim, opening, [table] * bool(variables), numbers):
            return True
    return False


def refute_logs(setting: Setting, claim: Compare, sides: list[Logs]) -> bool:
    factors = [factor for logs in sides for factor in logs]
    variables = _with_conditions(setting, {variable for factor in factors for variable in factor.variables})
    generator = random.Random(0)
    for _ in range(_TRIES if len(variables) <= _MOST_VARIABLES and not (setting.known or setting.bounds) else 0):
        laws = {name: _table(setting, variables, generator) for name in sorted({"p", *(f.measure for f in factors)})}
        laws = {
            name: JointTable(t.variables, dict(zip(laws["p"].masses, t.masses.values(), strict=True)))
            for name, t in laws.items()
        }
        values = [
            Add(*(weight * term for factor, weight in logs.items() for term in _mean_log(laws, factor)))
            for logs in sides
        ]
        names = Prose.listing(list(map(Symbol, laws)))
        if _reported(
            setting, claim, Prose("Here is a counterexample, for ") + names + ".", list(laws.values()), values
        ):
            return True
    return False


def refute_products(setting: Setting, claim: Compare, sides: list[Product]) -> bool:
    variables, generator = _with_conditions(setting, sides[0].variables | sides[1].variables), random.Random(0)

    def value(part: Product | Total | Factor, table: JointTable, at: dict[Symbol, Expr]) -> Expr:
        if isinstance(part, Product):
            return Mul(*(value(each, table, at) ** way for way, each in part.signed))
        if isinstance(part, Total):
            return Add(*(value(part.body, table, at | {part.variable: v}) for (v,) in table.marginal([part.variable])))
        above, below = (
            table.marginal(own)[tuple(map(at.__getitem__, own))] for own in ((*part.variables, *part.given), part.given)
        )
        return above / below

    measures = {str(node.args[0]) for node in claim.atoms(Applied)}
    for _ in range(_TRIES if len(variables) <= _MOST_VARIABLES and len(measures) == 1 else 0):
        table = _table(setting, variables, generator)
        at = dict(zip(variables, next(iter(table.masses)), strict=True))
        opening = (
            Prose("Here is a counterexample, at ") + Prose.listing([equation(value_of(v), at[v]) for v in at]) + "."
        )
        if _reported(setting, claim, opening, [table], [value(side, table, at) for side in sides]):
            return True
    return False


def _mean_log(laws: dict[str, JointTable], factor: Factor) -> Iterator[Expr]:
    own = laws[factor.measure].marginal(factor.variables)
    return (mass * log(own[cell]) for cell, mass in laws[factor.under].marginal(factor.variables).items())
