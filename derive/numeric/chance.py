"""The evaluator extended to any random variables: means, covariances, probabilities and densities."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sympy import Basic, Expr, S, Symbol
from sympy.core.symbol import Str

from derive.core import forms, nodes
from derive.core.exact import exact_decimals, substitute
from derive.core.forms import Density, Distributed, Listed, Pinned
from derive.core.joint import JointDensity
from derive.core.law import Law
from derive.core.logic import Compare, all_of
from derive.core.model import INDICES, Model, as_density, density_key, entry_for, key_of, stem_of
from derive.core.nodes import Indicator, Probability, Terms
from derive.distributions.catalogue import law_of_family
from derive.distributions.vectors import family_of, find_vector_family
from derive.numeric import cells, simplex, tensors
from derive.numeric.algebra import NEIGHBOUR, is_sizeless
from derive.numeric.calculus import CalculusEvaluator
from derive.numeric.evaluator import Evaluator
from derive.numeric.large_samples import additive_moments
from derive.numeric.named import Value
from derive.numeric.one_law import under_one_law
from derive.numeric.outcomes import Outcomes
from derive.numeric.quadrature import Unevaluable
from derive.numeric.ratios import density_of_ratio
from derive.numeric.tensors import lift

_KINKED = (Indicator, nodes.Absolute, nodes.Extremum, nodes.Cases, forms.Optimum)
_POINT = Symbol("#point")


@dataclass
class ChanceEvaluator(CalculusEvaluator):
    # The innermost mean that is being taken.
    outcomes: Outcomes | None = None

    def _undefined(self, name: str) -> Value:
        if self.outcomes is not None and (self.model.is_random(name) or name in self.outcomes.pinned):
            return self.outcomes.value(name)
        return self.world.value(name)

    def _jointly(
        self, conditions: Sequence[Basic], measure: Callable[[Outcomes], Value], about: Basic, name: str = "p"
    ) -> Value:
        """Something measured on the outcomes, each weighted by its probability together with the conditions."""
        pinned: dict[str, Value] = {}
        events: list[tuple[Basic, Value | None]] = []
        for at, condition in self._listed(conditions):
            variable = at.name_of(condition.args[0]) if isinstance(condition, Pinned) else ""
            if not variable:
                events.append((substitute(condition, at._indices(self)), None))
            elif (
                variable in pinned or entry_for(self.model.definitions, variable) is not None or self.whole_of(variable)
            ):
                events.append((Symbol(variable), at._value(condition.args[1])))
            elif self.model.is_random(variable) or stem_of(variable) in self.model.variables:
                pinned[variable] = at._value(condition.args[1])
        parameters = [self._value(extra) for extra in about.args[3].args] if isinstance(about, Density) else []
        is_kinked = bool(events) or any(isinstance(node, _KINKED) for node in self.model.unfolded(about))
        tested = [about, *(event for event, value in events if value is None)]
        needs_full_grid = is_kinked or bool(pinned)
        with Outcomes.of(
            self, measure=name, pinned=pinned, parameters=parameters, needs_full_grid=needs_full_grid, tested=tested
        ) as outcomes:
            for variable in pinned:
                outcomes.value(variable)
            for event, value in events:
                test = event if value is None else Compare(event, "=", _POINT)
                outcomes.weigh(outcomes.owner.bound({_POINT: value})._value(Indicator(test)))
            result = measure(outcomes)
        has_formula_pin = any(
            value is not None and stem_of(event.name) not in self.model.events for event, value in events
        )
        if outcomes.is_continuous and has_formula_pin:
            raise Unevaluable("the density of a function of a continuous variable is not known")
        if (outcomes.is_continuous and outcomes.misses_kinks) or has_formula_pin or parameters:
            self.trace.doubts["this mean could be taken only roughly"] = None
        return result

    def _listed(self, conditions: Sequence[Basic]) -> Iterator[tuple[ChanceEvaluator, Basic]]:
        for condition in conditions:
            if isinstance(condition, Listed):
                yield from ((each, condition.body) for each in self.each(condition))
            else:
                yield self, condition

    def _indices(self, outside: Evaluator) -> dict[Symbol, Expr]:
        return {symbol: S(value) for symbol, value in self.point.items() if symbol not in outside.point}

    def _mean(self, node: Expr, statistic: Basic, conditions: Sequence[Basic]) -> Value:
        if (value := under_one_law(self, node)) is not None:
            return value
        if not conditions and (moments := additive_moments(self, statistic)) is not None:
            return lift(moments[0])

        def mean(outcomes: Outcomes) -> Value:
            return outcomes.total(outcomes.owner._value(statistic)) / outcomes.total(1)

        return self._jointly(conditions, mean, Terms(statistic))

    def _Expectation(self, node: Expr) -> Value:
        return self._mean(node, node.args[0], _given(node, 1))

    def _Probability(self, node: Expr) -> Value:
        if (formula := self.formula_for(node)) is not None:
            return self._value(formula)
        return self._mean(node, Indicator(node.args[0]), _given(node, 1))

    def _Variance(self, node: Expr) -> Value:
        value = under_one_law(self, node)
        if value is None and len(node.args) == 1 and (moments := additive_moments(self, node.args[0])) is not None:
            return lift(moments[1])
        return self._Covariance(forms.Covariance(node.args[0], *node.args)) if value is None else value

    def _Covariance(self, node: Expr) -> Value:
        def covariance(outcomes: Outcomes) -> Value:
            values = [outcomes.owner._value(statistic) for statistic in node.args[:2]]
            mass = outcomes.total(1)
            first, second = (tensors.add(value, -outcomes.total(value) / mass) for value in values)
            return outcomes.total(tensors.scale(first, second.mT)) / mass

        return self._jointly(_given(node, 2), covariance, node)

    def _Density(self, node: Density) -> Value:
        if (formula := self.formula_for(node)) is not None:
            return self._value(formula)
        if any(key[0] == node.measure[0] and "|" in key for key in self.model.functions):
            self.trace.doubts["only some of these densities are defined"] = None

        def mass(conditions: Sequence[Basic]) -> Value:
            names = [key_of(pin.args[0]) for pin in conditions if isinstance(pin, Pinned)]
            table, *others = {cells.large_table_of(self.model, name) for name in names} or [None]
            if table and not others and len(set(names)) == len(conditions) and node.measure == "p":
                points = np.broadcast_arrays(*(lift(self._value(pin.args[1])) for pin in conditions))
                columns, masses = cells.columns_of(table, lambda label: float(self._value(label)))
                return cells.mass_at(columns, masses, dict(zip(names, points, strict=True)))
            return self._jointly(conditions, lambda outcomes: outcomes.total(1), node, node.measure)

        return mass(node.pins + node.given) / mass(node.given) if node.given else mass(node.pins)

    def formula_for(self, node: Basic, bound: frozenset[Symbol] = frozenset()) -> Basic | None:
        if isinstance(node, Distributed) and not find_vector_family(node.args[0].name):
            return law_of_family(node.args[0].name, node.args[2:]).density_at(node.args[1], not node.args[1].is_number)
        density = as_density(node)
        if density is None:
            return super().formula_for(node, bound)
        model, pins = self.model, (*density.pins, *density.given)
        if definition := model.functions.get(density_key(density) or ""):
            return substitute(definition.body, definition.bindings(tuple(pin.args[1] for pin in pins)))
        if density is node and density.measure == "p" and (formula := _joint_density(model, density)) is not None:
            return formula
        if len(density.pins) > 1 or not all(isinstance(pin, Pinned) for pin in pins):
            return None
        (variable, point), name = density.pins[0].args, key_of(density.pins[0].args[0])
        law = model.measures.get(density.measure) or (model.law_of(name) if density.measure == "p" else None)
        if density is node and not density.given and name in model.definitions and self._is_continuous(variable):
            if (ratio := density_of_ratio(exact_decimals(model.definitions[name].body), point, model)) is not None:
                return ratio
            slot = Symbol(f"#{name}")
            return forms.At(forms.Derivative(Probability(Compare(variable, "<=", slot)), slot, 1), slot, point)
        if law is None or cells.large_table_of(model, name) or (density is not node and not law.discrete):
            return None
        if family_of(law) and not (model.measures.get(density.measure) or entry_for(model.shapes, name)):
            return None  # one entry of the vector
        own = dict(zip(INDICES, variable.args[1:], strict=False))
        known = {pin.args[0]: pin.args[1] for pin in density.given}
        parents = {symbol for symbol in law.parameters if model.is_random(symbol.name)}
        if not parents <= known.keys() or any(model.is_random(key_of(other)) for other in known.keys() - parents):
            return None
        values = own | {parent: known[parent] for parent in parents}
        if law.origin is None:
            return law.substituted(values).density_at(point, not point.is_number)
        return Distributed(Str(law.origin.name), point, *(substitute(a, values) for a in law.origin.sampler_arguments))

    def _is_continuous(self, formula: Basic) -> bool:
        laws = [
            self.model.law_of(key_of(node))
            for node in self.model.unfolded(formula)
            if self.model.is_random(key_of(node))
        ]
        return any(law and not law.discrete for law in laws)

    def gaussian_parameters(self, mean: Basic, covariance: Basic, dimension: int = 1) -> tuple[Value, Value]:
        centre = self._value(mean)
        dimension = max(dimension, tensors.shape_of(centre)[0])
        spread = (self.bound({NEIGHBOUR: dimension}) if is_sizeless(covariance) and dimension > 1 else self)._value(
            covariance
        )
        return centre, lift(spread) * np.eye(dimension) if tensors.is_scalar(spread) and dimension > 1 else spread

    def _Distributed(self, node: Expr) -> Value:
        name, point = node.args[0].name, self._value(node.args[1])
        if family := find_vector_family(name):
            return simplex.density(family, lift(point), [lift(self._value(argument)) for argument in node.args[2:]])
        if name == "Normal":
            values: Sequence[Value] = self.gaussian_parameters(node.args[2], node.args[3], tensors.shape_of(point)[0])
            if not tensors.is_scalar(values[1]):
                return tensors.gaussian_density(*map(lift, (point, *values)))
        else:
            values = [self._value(argument) for argument in node.args[2:]]
        slots = tuple(Symbol(f"#parameter {index}") for index in range(len(values)))
        return self.bound(dict(zip(slots, values, strict=True))).density_of(
            replace(law_of_family(name, slots), origin=None), point
        )

    def density_of(self, law: Law, point: Value) -> Value:
        if law.origin is None:
            return self.bound({_POINT: point})._value(law.density_at(_POINT))
        return self.bound({_POINT: point})._value(
            Distributed(Str(law.origin.name), _POINT, *law.origin.sampler_arguments)
        )


def _joint_density(model: Model, density: Density) -> Expr | None:
    """As it was typed, with its region, so that an integral of it can be cut at the region's edges."""
    values = {pin.args[0]: pin.args[1] for pin in density.pins if isinstance(pin, Pinned)}
    for joint in model.joints:
        if isinstance(joint, JointDensity) and not density.given and values.keys() == set(joint.variables):
            at = {point: values[variable] for point, variable in zip(joint.points, joint.variables, strict=True)}
            inside = all_of([substitute(condition, at) for condition in joint.conditions])
            return nodes.Cases(substitute(joint.density, at), inside, S.Zero, S.true)
    return None


def _given(node: Basic, position: int) -> tuple[Basic, ...]:
    return tuple(node.args[position].args) if len(node.args) > position else ()
