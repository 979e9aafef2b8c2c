"""The evaluator extended to any random variables: means, covariances, probabilities, densities and totals over them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sympy import Basic, Expr, S, Symbol
from sympy.core.symbol import Str

from derive.core import forms, nodes
from derive.core.exact import substitute
from derive.core.forms import Density, Distributed, Element, Listed, Pinned, Product
from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.model import INDICES, as_density, density_key, entry_for, key_of, stem_of
from derive.core.nodes import Binder, Expectation, Factors, Indicator, Probability, Sum, Terms, subexpressions
from derive.distributions.catalogue import law_of_family
from derive.numeric import tensors
from derive.numeric.algebra import NEIGHBOUR, Value, is_sizeless
from derive.numeric.arrays import NoArrayForm
from derive.numeric.calculus import CalculusEvaluator
from derive.numeric.evaluator import Evaluator
from derive.numeric.large_samples import additive_moments
from derive.numeric.outcomes import Outcomes
from derive.numeric.quadrature import Unevaluable
from derive.numeric.solving import optimum
from derive.numeric.tensors import lift

_KINKED = (Indicator, nodes.Absolute, nodes.Extremum, nodes.Cases, forms.Optimum)
_ABOUT_CHANCE = (Expectation, nodes.Variance, Probability, Density, forms.Covariance)
_POINT = Symbol("#point")


@dataclass
class WorkingEvaluator(CalculusEvaluator):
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
            elif variable in pinned or entry_for(self.model.definitions, variable) or self.whole_of(variable):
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

    def _listed(self, conditions: Sequence[Basic]) -> Iterator[tuple[WorkingEvaluator, Basic]]:
        for condition in conditions:
            if isinstance(condition, Listed):
                yield from ((each, condition.body) for each in self.each(condition))
            else:
                yield self, condition

    def _indices(self, outside: Evaluator) -> dict[Symbol, Expr]:
        return {symbol: S(value) for symbol, value in self.point.items() if symbol not in outside.point}

    def _under_one_law(self, node: Expr) -> Value | None:
        """A mean that involves one named law and nothing else, by the quadrature that `verify` uses."""
        if not self.model.laws or (len(node.args) > 1 and not isinstance(node, Probability)):
            return None
        try:
            plain = self.plain(node)
            inner = list(subexpressions(plain))[1:]
            names = {key_of(n) for n in inner if isinstance(n, Symbol | Element) and self.model.is_random(key_of(n))}
            law = self.model.law_of(min(names)) if len(names) == 1 and "*" not in min(names) else None
            is_nested = any(
                isinstance(n, forms.Optimum | Probability | Density | forms.Covariance | Pinned | forms.Derivative)
                or (isinstance(n, _ABOUT_CHANCE) and len(n.args) > 1)
                for n in inner
            )
            if law is None or is_nested or any(self.model.is_random(s.name) for s in law.parameters):
                return None
            pieces = tuple(replace(piece, density=self.plain(piece.density)) for piece in law.pieces)
            law = replace(law, random=Symbol(min(names)), pieces=pieces, name=Symbol("#density"))
            point = {symbol: value for symbol, value in self.point.items() if symbol != law.random}
            alone = _OneLaw(
                point,
                (law,),
                self.digits,
                self.careful,
                self.totals if point == self.point else {},
                self.used if point == self.point else set(),
                outer=replace(self, outcomes=None),
            )
            self.trace.rough += 1
            return alone._value(plain)
        except NoArrayForm:
            return None

    def _mean(self, node: Expr, statistic: Basic, conditions: Sequence[Basic]) -> Value:
        if (value := self._under_one_law(node)) is not None:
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
        value = self._under_one_law(node)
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
            return self._jointly(conditions, lambda outcomes: outcomes.total(1), node, node.measure)

        return mass(node.pins + node.given) / mass(node.given) if node.given else mass(node.pins)

    def formula_for(self, node: Basic, bound: frozenset[Symbol] = frozenset()) -> Basic | None:
        if isinstance(node, Distributed):
            return law_of_family(node.args[0].name, node.args[2:]).density_at(node.args[1], not node.args[1].is_number)
        density = as_density(node)
        if density is None:
            return super().formula_for(node, bound)
        model, pins = self.model, (*density.pins, *density.given)
        if definition := model.functions.get(density_key(density) or ""):
            return substitute(definition.body, definition.bindings(tuple(pin.args[1] for pin in pins)))
        if len(density.pins) > 1 or not all(isinstance(pin, Pinned) for pin in pins):
            return None
        (variable, point), name = density.pins[0].args, key_of(density.pins[0].args[0])
        law = model.measures.get(density.measure) or (model.law_of(name) if density.measure == "p" else None)
        if density is node and not density.given and name in model.definitions and self._is_continuous(variable):
            slot = Symbol(f"#{name}")
            return forms.At(forms.Derivative(Probability(Compare(variable, "<=", slot)), slot, 1), slot, point)
        if law is None or (density is not node and not law.discrete):
            return None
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

    def _source(self, node: Binder) -> Law | str | None:
        """The law, or the variable with none, whose density the body has at the total's own variable."""
        laws: list[Law] = []
        for part in self.model.unfolded(node.body):
            density = as_density(part)
            formula = part if density is None else self.formula_for(part)
            if isinstance(formula, Distributed) and formula.args[1] == node.variable:
                laws.append(law_of_family(formula.args[0].name, formula.args[2:]))
            for pin in (*density.pins, *density.given) if density is not None else ():
                if isinstance(pin, Pinned) and pin.args[1] == node.variable and pin.args[0].is_Symbol:
                    law = self.model.measures.get(density.measure) if density and pin in density.pins else None
                    if law := law or self.model.law_of(pin.args[0].name):
                        laws.append(law)
                    elif formula is None:
                        return str(pin.args[0].name)
        return laws[0] if laws else None

    def _over_atoms(self, node: Binder, name: str, test: Basic = S.true) -> Value:
        atoms = self.world.atoms(name)
        if any(isinstance(part, Element) and node.variable in part.args[1:] for part in self.model.unfolded(node.body)):
            values = (self.bound({node.variable: atom})._value(Factors(Indicator(test), node.body)) for atom in atoms)
            return self.added(values)
        with self.axis(len(atoms)) as axis:
            at = self.bound({node.variable: tensors.spread(atoms, axis)})
            inside = tensors.spread(np.ones(len(atoms)), axis) * at.truth(test)
            return tensors.summed(tensors.scale(inside, lift(at._value(node.body))), [axis])

    def _with_limits(self, node: Binder, otherwise: Callable[[Binder], Value]) -> Value:
        source = self._source(node) if self.model.variables else None
        if not isinstance(source, str):
            return otherwise(node)
        if (node.low, node.high) != (S.NegativeInfinity, S.Infinity):
            self.trace.doubts[f"the law of {source} is not declared"] = None
        return self._over_atoms(node, source, Compare(node.low, "<=", node.variable, "<=", node.high))

    def _Integral(self, node: Binder) -> Value:
        return self._with_limits(node, super()._Integral)

    def _Sum(self, node: Binder) -> Value:
        return self._with_limits(node, super()._Sum)

    def _length(self, node: Binder) -> Expr | None:
        """How far the total's variable runs, if it is an index."""
        model = self.model
        places = [
            (part.args[0].name, part.args[1:].index(node.variable), len(part.args) - 1)
            for part in self.model.unfolded(node.body)
            if isinstance(part, Element) and part.args[0].is_Symbol and node.variable in part.args[1:]
        ]
        for stem, position, count in places:
            whole = self.whole_of(stem + "_1" * count)
            if whole and position >= count - len(whole[1]):
                shape = tensors.shape_of(self._symbol(whole[0]))
                return S(shape[position - count + len(whole[1])] if 1 not in shape else max(shape))
        known = (model.lengths.get(stem) for stem, position, _ in places if position == 0)
        length = next((each for each in known if each is not None), model.lengths.get(node.variable.name))
        return Symbol("n") if places and length is None else length if places else None

    def _SumOver(self, node: Binder) -> Value:
        source, x = self._source(node), node.variable
        if isinstance(source, str):
            return self._over_atoms(node, source)
        if source is None and (length := self._length(node)) is not None:
            return self._value((Product if isinstance(node, forms.ProductOver) else Sum)(node.body, x, 1, length))
        law = source or self.model.law_of(self.model.variable(x.name))
        if law is None:
            self.trace.doubts[f"the range of {x} is not declared"] = None
            if isinstance(node, forms.IntegralOver) and not entry_for(self.model.shapes, x.name):
                return self._value(nodes.Integral(node.body, x, S.NegativeInfinity, S.Infinity))
            return self._over_atoms(node, self.model.variable(x.name))
        if (
            law.origin
            and law.origin.name == "Normal"
            and not tensors.is_scalar(self.gaussian_parameters(*law.origin.sampler_arguments)[1])
        ):
            return self._against(law, node)
        if isinstance(node, forms.SumOver) and not law.discrete:
            raise Unevaluable(f"it sums over {x}, whose declared law is continuous")
        spans = [piece.span for piece in law.pieces]
        totals = (
            forms.At(node.body, x, s.low) if s.is_point else replace(law, variable=x).total(node.body, s) for s in spans
        )
        return self._value(Terms(*totals))

    _IntegralOver = _ProductOver = _SumOver

    def _against(self, law: Law, node: Binder) -> Value:
        """An integral over a vector, on the nodes of the Gaussian that its integrand holds."""
        with Outcomes.of(self) as outcomes:
            outcomes.owner = self
            points, weights = outcomes.nodes_of(law)
            outcomes.weigh(weights / self.density_of(law, points))
            return outcomes.total(self.bound({node.variable: points})._value(node.body))

    def _Optimum(self, node: Binder) -> Value:
        if (length := self._length(node)) is not None:
            values = [each._value(node.body) for each in self.each(Sum(node.body, node.variable, 1, length))]
            best = self._apply("Maximum" if node.args[2] > 0 else "Minimum", [*values, values[0]])
            return self.mp.mpf(values.index(best) + 1) if isinstance(node, forms.ArgOptimum) else best
        self.trace.rough += 1
        return optimum(self, node)._value(node.variable if isinstance(node, forms.ArgOptimum) else node.body)

    _ArgOptimum = _Optimum


@dataclass
class _OneLaw(Evaluator):
    """The scalar evaluator, which asks the general one for whatever does not involve the law's variable."""

    outer: WorkingEvaluator | None = None

    def _value(self, expression: Basic) -> Any:
        is_foreign = expression.is_Symbol or isinstance(expression, Element | nodes.Decimal)
        if self.outer is None or not is_foreign or (expression in self.point and expression not in self.outer.point):
            if not (
                expression.is_Atom
                or hasattr(self, f"_{type(expression).__name__}")
                or self._function(type(expression).__name__)
            ):
                raise NoArrayForm("it is not a plain formula")
            return super()._value(expression)
        value = self.outer._value(expression)
        if isinstance(value, np.ndarray):
            raise NoArrayForm("it varies with an outer variable")
        return self.mp.mpf(value)


def _given(node: Basic, position: int) -> tuple[Basic, ...]:
    return tuple(node.args[position].args) if len(node.args) > position else ()
