"""Handing a posterior, or a predictive law, to a verb that takes any distribution."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from sympy import Basic, Expr, Float, Symbol, sqrt

from derive.core.data import DataSum, Statistic, column_of, is_by_row, is_datum, statistics_in
from derive.core.exact import fresh_symbol, substitute
from derive.core.facts import Facts
from derive.core.forms import Grid, GridRow
from derive.core.law import Law
from derive.core.logic import Compare, IsInteger, equation
from derive.core.nodes import Binder, Decimal, contains, depends
from derive.core.solution import Display, Prose, Solution
from derive.topics.work import Work

# More observations than this would swamp the declarations that head the LaTeX.
_MOST_LISTED = 100


def _with_named_statistics(earlier: Solution) -> Solution:
    """With a letter for each statistic in the law that is free of its variable, so that any rule takes it."""
    law = earlier.outcome
    assert law is not None
    parts = (part for piece in law.pieces for part in (piece.density, piece.span.low, piece.span.high))
    found = dict.fromkeys(s for part in parts for s in statistics_in(part) if not depends(s, law.variable))
    taken, names = {*earlier.parameters, *earlier.definitions, *earlier.values, law.variable}, {}
    for statistic in found:
        names[statistic] = fresh_symbol("S R" if isinstance(statistic, DataSum) else "M R", taken)
        taken.add(names[statistic])
    known = (*earlier.consequences, *(guard.relation for guard in earlier.guards))
    facts = Facts().assume(*earlier.assumptions, *known)
    signs = (Compare(statistic, sign, 0) for statistic in found for sign in (">", ">=", "<", "<="))
    restated = (substitute(fact, names) for fact in (*known, *filter(facts.holds, signs)) if fact.has(*found))
    return replace(
        earlier,
        outcome=law.substituted(names),
        definitions={name: statistic for statistic, name in names.items()}
        | {name: substitute(formula, names) for name, formula in earlier.definitions.items()},
        consequences=(*earlier.consequences, *restated),
        numbers={**earlier.numbers, **{name: earlier.numbers[s] for s, name in names.items() if s in earlier.numbers}},
    )


def _letters(earlier: Solution) -> dict[Symbol, Expr]:
    """The names whose values are exact and short, as numbers or in terms of the data. They go in at the last step."""
    size = earlier.sample.size if earlier.sample else None
    spelled = {**earlier.values, **{name: value for name, value in earlier.numbers.items() if name == size}}
    for name, formula in earlier.definitions.items():
        value = earlier.numbers.get(name, formula)
        if not value.has(Float) and (name not in earlier.masses or value.is_Rational):
            spelled[name] = substitute(value, spelled)
    return spelled


def carry_over(earlier: Solution, work: Work, is_pointwise: bool) -> None:
    earlier = _with_named_statistics(earlier)
    law, scope, sample = earlier.outcome, work.scope, earlier.sample
    assert law is not None and sample is not None
    name, letters = law.random, _letters(earlier)
    scope.symbols |= {*earlier.parameters, *law.parameters, sample.law.variable, name}
    law = replace(law, is_derived=True, name=fresh_symbol("f g h", scope.symbols))
    if is_pointwise:
        law = replace(law, random=fresh_symbol(f"{name.name[0].upper()}{name.name[1:]} T", scope.symbols))
    else:
        law = law.substituted(
            {name: fresh_symbol("k j" if law.discrete and not law.is_table else "t u", scope.symbols)}
        )
    scope.laws[name] = replace(law, letters={s: value for s, value in letters.items() if s in law.parameters})
    if "^" in name.name:
        scope.definitions[Symbol(name.name[:-2])] = sqrt(name)
    numbers = [(letter, value) for letter, value in scope.laws[name].letters.items() if value.is_number]
    scope.facts = scope.facts.assume(
        *earlier.assumptions,
        *earlier.consequences,
        *(equation(*pair) for pair in numbers),
        *(IsInteger(letter) for letter, value in numbers if value.is_Integer),
    )
    scope.uses_decimals |= earlier.uses_decimals
    _recall(earlier, scope.laws[name], letters, work)
    if law.is_table and not is_pointwise:
        scope.declared.append(law.support(law.variable))


def _recall(earlier: Solution, law: Law, letters: dict[Symbol, Expr], work: Work) -> None:
    """Say what the law's parameters stand for, and declare it so that the LaTeX can be checked alone."""
    names, scope = [name for name in earlier.definitions if name in law.parameters], work.scope
    work.blocks += [Prose("From the earlier derivation:")] * bool(names)
    for name in names:
        formula = earlier.definitions[name]
        value = letters.get(name, earlier.numbers.get(name, formula))
        work.blocks.append(Display(Compare(name, "approx" if value.has(Float) else "=", _decimals(value, 10))))
        if value.is_Float:
            scope.facts = scope.facts.assume(Compare(name, ">" if value > 0 else "<", 0))
        if name not in letters:
            scope.declared.append(equation(name, formula if contains(formula, Binder) else _decimals(value, 15)))
    if earlier.data is None:
        size = earlier.sample.size if earlier.sample else None
        scope.declared += [fact for fact in earlier.consequences if is_by_row(fact) or fact.free_symbols == {size}]
        return
    guards = (substitute(guard.relation, {**earlier.numbers, **earlier.values}) for guard in earlier.guards)
    scope.declared += [g for g in guards if g.free_symbols and not contains(g, Statistic, Float)]  # such as m ≥ 5
    if earlier.data.count <= _MOST_LISTED:
        listed = ((datum, column) for datum, column in earlier.data.columns.items() if datum in law.parameters)
        scope.declared += [_observed(datum, column) for datum, column in listed]


def _decimals(value: Expr, digits: int) -> Expr:
    return substitute(value, {number: _decimal(number, digits) for number in value.atoms(Float)})


def _decimal(number: Any, digits: int = 15) -> Expr:
    size = Decimal.of(f"{abs(number):.{digits}g}".replace("e+", "e"))
    return -size if number < 0 else size


def _observed(datum: Symbol, column: Any) -> Basic:
    """x = (3, 5, 6)"""
    values = Grid(GridRow(*map(_decimal, column))) if is_datum(datum) else _decimal(column[0])
    return equation(Symbol(column_of(datum)), values)


def with_its_sample(solution: Solution, earlier: Solution) -> Solution:
    """A result that still depends on the data keeps what it takes to evaluate it."""
    earlier = _with_named_statistics(earlier)
    assert earlier.sample is not None
    of_data = {*earlier.sample.columns, *earlier.definitions}
    hidden = of_data | earlier.sample.size.free_symbols
    solution = replace(
        solution,
        domain=tuple(each for each in solution.domain if each in earlier.domain or not each.free_symbols & hidden),
    )
    if not of_data & solution.parameters and solution.search is None:
        return replace(
            solution,
            domain=tuple(
                each
                for each in solution.domain
                if each not in earlier.domain or each.free_symbols <= solution.parameters
            ),
        )
    return replace(
        solution,
        values={**earlier.values, **solution.values},
        target=replace(solution.target, priors=earlier.target.priors),
        sample=earlier.sample,
        definitions={name: formula for name, formula in earlier.definitions.items() if name not in solution.values}
        | solution.definitions,
        masses=earlier.masses,
        consequences=earlier.consequences,
        guards=earlier.guards,
        data=earlier.data,
        numbers=earlier.numbers,
    )
