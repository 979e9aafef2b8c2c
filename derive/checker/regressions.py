"""A variable whose conditional mean or variance is stated for every value of another, built to have them."""

from __future__ import annotations

from sympy import Basic, Expr, S, Symbol

from derive.core.forms import Covariance, Negated, Pinned, Raised
from derive.core.logic import AllOf
from derive.core.model import Definition, Model
from derive.core.nodes import Expectation, Factors, Quotient, Terms, Variance


def held_in(subject: Basic) -> dict[Expr, Expr]:
    """X by its letter, for E[Y | X] or E[Y | X = x]."""
    pins = (
        [pin.args for pin in subject.atoms(Pinned)] if isinstance(subject, Expectation | Variance | Covariance) else []
    )
    return {at: name for name, at in pins if at.is_Symbol and at.name in (str(name), str(name).lower())}


def define_by_conditional_moments(model: Model) -> None:
    """Y is its stated mean plus an arbitrary variable, centred and scaled at each value of the condition."""
    stated: dict[Symbol, dict[Expr, dict[type, tuple[Expr, Expr]]]] = {}
    for subject, value in model.constraints.items():
        variable = subject.args[0]
        if (held := held_in(subject)) and variable.is_Symbol and not isinstance(subject, Covariance):
            given = AllOf(*subject.args[1].xreplace(held).args)
            stated.setdefault(variable, {}).setdefault(given, {})[type(subject)] = subject, value.xreplace(held)
    for variable, ((given, moments), *others) in ((name, own.items()) for name, own in stated.items()):
        if others or model.law_of(variable.name) or model.definition_of(variable) or model.independences:
            continue
        raw = Symbol(f"{variable}_noise")
        noise = Terms(raw, Negated(Expectation(raw, given)))
        if Variance in moments:
            noise = Factors(noise, Raised(Quotient(moments[Variance][1], Variance(raw, given)), S.Half))
        centre = moments[Expectation][1] if Expectation in moments else Expectation(raw, given)
        model.definitions[variable.name] = Definition((), Terms(centre, noise))
        model.randoms = model.randoms - {variable.name} | {raw.name}
        model.declared.add(raw.name)
        for subject, _ in moments.values():
            del model.constraints[subject]
