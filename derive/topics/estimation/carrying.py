"""Handing a posterior, or a predictive law, to a verb that takes any distribution."""

from __future__ import annotations

from dataclasses import replace

from sympy import Expr, Float, Symbol, sqrt

from derive.core.data import is_by_row
from derive.core.exact import fresh_symbol, substitute
from derive.core.logic import Compare, IsInteger, equation
from derive.core.nodes import Decimal
from derive.core.solution import Display, Prose, Solution
from derive.topics.work import Work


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
    _recall(earlier, [s for s in earlier.definitions if s in law.parameters], letters, work)


def _recall(earlier: Solution, names: list[Symbol], letters: dict[Symbol, Expr], work: Work) -> None:
    """Say what the law's parameters stand for."""
    work.blocks += [Prose("From the earlier derivation:")] * bool(names)
    for name in names:
        value = letters.get(name, earlier.numbers.get(name, earlier.definitions[name]))
        is_rounded = bool(value.is_Float)
        stated = (
            Compare(name, "approx", Decimal.of(f"{value:.10g}".replace("e+", "e")))
            if is_rounded
            else equation(name, value)
        )
        work.blocks.append(Display(stated))
        if is_rounded:
            work.scope.facts = work.scope.facts.assume(Compare(name, ">" if value > 0 else "<", 0))
    if earlier.data is None:
        work.scope.declared += [fact for fact in earlier.consequences if is_by_row(fact)]


def with_its_sample(solution: Solution, earlier: Solution) -> Solution:
    """A result that still depends on the data keeps what it takes to evaluate it."""
    assert earlier.sample is not None
    of_data = {*earlier.sample.columns, *earlier.definitions}
    hidden = of_data | earlier.sample.size.free_symbols
    solution = replace(
        solution,
        domain=tuple(each for each in solution.domain if each in earlier.domain or not each.free_symbols & hidden),
    )
    if not of_data & solution.parameters:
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
        definitions={name: formula for name, formula in earlier.definitions.items() if name not in solution.values},
        masses=earlier.masses,
        consequences=earlier.consequences,
        guards=earlier.guards,
        data=earlier.data,
        numbers=earlier.numbers,
    )
