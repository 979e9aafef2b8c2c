"""Introducing the priors of a model."""

from __future__ import annotations

from dataclasses import replace

from sympy import Expr, Symbol

from derive.core.errors import CannotDerive, InputError
from derive.core.law import Law, Piece, Span
from derive.core.logic import IsInteger
from derive.core.nodes import Applied
from derive.notation.printing import text
from derive.topics.estimation.setting import Setting, absorb_conditions, links_of, without
from derive.topics.expectation import as_table
from derive.topics.validity import Diverges, admit

_MOST_HYPOTHESES = 12


def admit_priors(setting: Setting, declared: dict[Symbol, Law]) -> None:
    law = setting.sample.law
    if others := [name for name in declared if name not in setting.unknowns and name in law.parameters]:
        raise CannotDerive(f"{text(others[0])} has a prior too, and integrating it out is not supported")
    for unknown in setting.unknowns:
        if unknown not in declared:
            name = unknown.name
            raise InputError(f"{text(unknown)} needs a prior, such as {name} ~ Gamma(a, b) or {name} ~ flat")
        if declared[unknown].parameters & declared.keys():
            raise CannotDerive("a prior that depends on another random parameter is not supported")
        prior = setting.priors[unknown] = _admitted(setting, declared[unknown])
        setting.meanings[Applied(prior.name, unknown)] = prior_density(prior)
        scope, span = (
            setting.work.scope,
            Span(prior.low, prior.high, prior.pieces[0].span.low_closed, prior.pieces[-1].span.high_closed),
        )
        ranges = (
            [] if prior.is_table and not all(p.span.low.is_number for p in prior.pieces) else [span.condition(unknown)]
        )
        ranges += [IsInteger(unknown)] * (prior.discrete and not prior.is_table)
        scope.facts = scope.facts.assume(*(each for each in ranges if not scope.facts.holds(each)))
        setting.work.facts = scope.facts.interior().assume(*setting.facts.statements[len(scope.facts.statements) :])


def density_name(setting: Setting) -> Symbol:
    """p, as for any density, unless a parameter has that letter."""
    return Symbol("f" if Symbol("p") in setting.work.scope.symbols else "p")


def prior_density(prior: Law) -> Expr:
    return prior.pieces[0].density if len(prior.pieces) == 1 else prior.density_at(prior.variable)


def _admitted(setting: Setting, prior: Law) -> Law:
    work, unknown = setting.work, prior.random
    prior = replace(prior, name=work.fresh("g h") if "^" in unknown.name else density_name(setting))
    if prior.is_kernel:
        if prior.pieces[0].span == Span():  # as far as the model allows
            prior = replace(prior, pieces=(Piece(prior.pieces[0].density, setting.span_of(unknown)),))
    else:
        _refuse_impossible_values(setting, prior)
    # The unknown is the variable of this law, so what the model says of it is set aside.
    outside = without(work.facts, unknown)
    trial = replace(work, blocks=[], laws=[], conditions=[], facts=outside, tails={})
    if not prior.is_kernel:
        try:
            prior = admit(trial, prior)[0]
        except Diverges:
            prior, trial = replace(prior, is_kernel=True), replace(trial, blocks=[], laws=[], conditions=[])
    work.blocks += trial.blocks or [prior]
    work.laws.append(prior)
    work.conditions += trial.conditions
    absorb_conditions(work)
    return as_table(prior, _MOST_HYPOTHESES)


def _refuse_impossible_values(setting: Setting, prior: Law) -> None:
    unknown = prior.random
    needs = [
        link for s in setting.work.scope.facts.statements for link in links_of(s) if link.free_symbols == {unknown}
    ]
    own = without(setting.facts, unknown)
    for piece in prior.pieces:
        span = piece.span if prior.discrete else Span(piece.span.low, piece.span.high)
        inside = own.assume(span.condition(unknown))
        for need in needs:
            is_sure = (
                not (span.low.free_symbols | span.high.free_symbols) - setting.work.values.keys() - prior.letters.keys()
            )
            if not inside.holds(need) and is_sure:
                raise InputError(f"this prior allows values of {text(unknown)} that break {text(need)}", prior.place)
