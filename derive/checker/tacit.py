"""Facts that working leaves unsaid, and that every reader supplies."""

from __future__ import annotations

from dataclasses import replace

from sympy import S, Symbol
from sympy.core.symbol import Str

from derive.checker.attempt import Attempt
from derive.checker.knowledge import Knowledge
from derive.core import forms
from derive.core.model import MOMENTS, Definition
from derive.core.nodes import Phi, Probability, Quotient, Terms
from derive.distributions.catalogue import law_of_family
from derive.notation.working.declarations import declare

_Z = Symbol("Z")


def with_standard_normal(attempt: Attempt) -> Attempt | None:
    """Beside a normal law, or Φ, an undeclared Z is standard normal."""
    model, nodes = attempt.model, list(attempt.model.unfolded(attempt.left, attempt.right))
    is_free = _Z.name not in {*model.declared, *model.laws, *model.definitions}
    if not is_free or not any(isinstance(node, Probability) and node.has(_Z) for node in nodes):
        return None
    if not attempt.has(Phi) and not any(law.origin and law.origin.name == "Normal" for law in model.laws.values()):
        return None
    declare("Z ~ Normal(0, 1)", model := model.copied())
    return replace(attempt, model=model, note="reading Z as standard normal")


def with_normaliser(attempt: Attempt) -> Attempt | None:
    """The free factor of a typed density makes its total 1."""
    for law in (law for law in attempt.model.laws.values() if law.origin is None):
        for factor in (s for s in law.parameters if attempt.model.definition_of(s) is None):
            bare = law.substituted({factor: S.One})
            is_factor = all(
                (own.density, own.span) == (factor * other.density, other.span) and not own.span.is_point
                for own, other in zip(law.pieces, bare.pieces, strict=True)
            )
            if is_factor and attempt.has(*MOMENTS):
                model, total = attempt.model.copied(), Terms(*(bare.total(p.density, p.span) for p in bare.pieces))
                model.definitions[factor.name] = Definition((), Quotient(1, total))
                return replace(attempt, model=model)
    return None


def with_data_fixed(attempt: Attempt) -> Attempt | None:
    """Once y = a + bx + ε has been observed, it does not move with a or b."""
    model = attempt.model
    drawn = [key for key, own in model.definitions.items() if key[0] in "yY" and Symbol("epsilon") in own.body.atoms()]
    if not drawn or not attempt.has(forms.Derivative):
        return None
    model = model.copied()
    model.definitions = {key: own for key, own in model.definitions.items() if key not in drawn}
    return replace(attempt, model=model)


def with_counted_uniforms(attempt: Attempt, knowledge: Knowledge) -> Attempt | None:
    """A document may write U(a, b) for the uniform law on the integers."""
    model, is_changed = attempt.model.copied(), False
    for table, key in knowledge.stated:
        law = getattr(model, table).get(key) if table in ("laws", "measures") else None
        if law and law.origin and law.origin.name == "Uniform":
            getattr(model, table)[key] = law_of_family("DiscreteUniform", law.origin.sampler_arguments)
            model.integers |= {symbol.name for symbol in law.parameters}
            is_changed = True
    left, right = (side.xreplace({Str("Uniform"): Str("DiscreteUniform")}) for side in (attempt.left, attempt.right))
    if not is_changed and (left, right) == (attempt.left, attempt.right):
        return None
    return replace(attempt, left=left, right=right, model=model, note="reading U as uniform on the integers")
