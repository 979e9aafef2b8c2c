"""Handing a posterior, or a predictive law, to a verb that takes any distribution."""

from __future__ import annotations

from dataclasses import replace

from sympy import Expr, Float, Rational, Symbol, sqrt

from derive.core.exact import fresh_symbol, substitute
from derive.core.logic import IsInteger, equation
from derive.core.solution import Solution
from derive.topics.work import Work


def _letters(earlier: Solution) -> dict[Symbol, Expr]:
    """The law's parameters, each as a number or in terms of the data. They are put in at the last step."""
    spelled = dict(earlier.values)
    for name, formula in earlier.definitions.items():
        value = earlier.numbers.get(name, formula)
        if name not in earlier.masses or (value.is_Rational and value > 0):
            exact = value.xreplace({number: Rational(f"{float(number):.15g}") for number in value.atoms(Float)})
            spelled[name] = substitute(exact, spelled)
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
        law = law.substituted({name: fresh_symbol("k j" if law.discrete else "t u", scope.symbols)})
    law = replace(law, letters={letter: value for letter, value in letters.items() if letter in law.parameters})
    scope.laws[name] = law
    if "^" in name.name:
        scope.definitions[Symbol(name.name[:-2])] = sqrt(name)
    numbers = [(letter, value) for letter, value in law.letters.items() if value.is_number]
    scope.facts = scope.facts.assume(
        *earlier.assumptions,
        *earlier.consequences,
        *(equation(*pair) for pair in numbers),
        *(IsInteger(letter) for letter, value in numbers if value.is_Integer),
    )
    scope.uses_decimals |= any(not value.is_Integer for _, value in numbers)


def with_its_sample(solution: Solution, earlier: Solution) -> Solution:
    """A result that still depends on the data keeps what it takes to evaluate it."""
    assert earlier.sample is not None
    of_data = {*earlier.sample.columns, *earlier.definitions}
    if not of_data & solution.parameters:
        hidden = of_data | earlier.sample.size.free_symbols | set(earlier.target.unknowns)
        return replace(solution, domain=tuple(each for each in solution.domain if not each.free_symbols & hidden))
    kept = {name: formula for name, formula in earlier.definitions.items() if name not in solution.values}
    return replace(
        solution,
        domain=tuple(each for each in solution.domain if each not in earlier.consequences),
        values={**earlier.values, **solution.values},
        target=replace(solution.target, priors=earlier.target.priors),
        sample=earlier.sample,
        definitions=kept,
        masses=earlier.masses,
        guards=earlier.guards,
        data=earlier.data,
    )
