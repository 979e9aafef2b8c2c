"""The whole evaluator for working. It adds totals and optima whose range is the data or a support."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

import numpy as np
from sympy import Basic, Expr, S, Symbol

from derive.core import forms, nodes
from derive.core.forms import Distributed, Element, Pinned, Product
from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.model import as_density, entry_for
from derive.core.nodes import Binder, Factors, Indicator, Sum, Terms
from derive.distributions.catalogue import law_of_family
from derive.distributions.vectors import family_of, find_vector_family, vector_law
from derive.numeric import tensors
from derive.numeric.chance import ChanceEvaluator
from derive.numeric.named import Value
from derive.numeric.outcomes import Outcomes
from derive.numeric.quadrature import Unevaluable
from derive.numeric.solving import optimum
from derive.numeric.tensors import lift

_LISTED_VALUES = 8
_LARGEST_POWER = 150


@dataclass
class WorkingEvaluator(ChanceEvaluator):
    def _source(self, node: Binder) -> Law | str | None:
        """The law, or the variable with none, whose density the body has at the total's own variable."""
        laws: list[Law] = []
        for part in self.model.unfolded(node.body):
            density = as_density(part)
            formula = part if density is None else self.formula_for(part)
            if isinstance(formula, Distributed) and formula.args[1] == node.variable:
                name, arguments = formula.args[0].name, formula.args[2:]
                family = find_vector_family(name)
                laws.append(vector_law(family, arguments) if family else law_of_family(name, arguments))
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
        if source is None and family_of(own := self.model.law_of(self.model.variable(x.name))):
            source = own
        if source is None and (length := self._length(node)) is not None:
            return self._value((Product if isinstance(node, forms.ProductOver) else Sum)(node.body, x, 1, length))
        law = source or self.model.law_of(self.model.variable(x.name))
        if law is None:
            self.trace.doubts[f"the range of {x} is not declared"] = None
            if isinstance(node, forms.IntegralOver) and not entry_for(self.model.shapes, x.name):
                return self._value(nodes.Integral(node.body, x, S.NegativeInfinity, S.Infinity))
            return self._over_atoms(node, self.model.variable(x.name))
        if family_of(law) or (
            law.origin
            and law.origin.name == "Normal"
            and not tensors.is_scalar(self.gaussian_parameters(*law.origin.sampler_arguments)[1])
        ):
            return self._against(law, node)
        if isinstance(node, forms.SumOver) and not law.discrete:
            raise Unevaluable(f"it sums over {x}, whose declared law is continuous")
        spans = [piece.span for piece in law.pieces]
        if isinstance(node, forms.SumOver) and law.is_table and len(spans) > _LISTED_VALUES:
            with self.axis(len(spans)) as axis:
                points = tensors.spread(np.array([float(self._value(span.low)) for span in spans]), axis)
                return tensors.summed(
                    tensors.scale(np.ones_like(points), lift(self.bound({x: points})._value(node.body))), [axis]
                )
        totals = (
            forms.At(node.body, x, s.low) if s.is_point else replace(law, variable=x).total(node.body, s) for s in spans
        )
        return self._value(Terms(*totals))

    _IntegralOver = _ProductOver = _SumOver

    def _against(self, law: Law, node: Binder) -> Value:
        """A total over a vector, on the nodes of the law that its body holds."""
        with Outcomes.of(self) as outcomes:
            outcomes.owner = self
            points, weights = outcomes.nodes_of(law)
            if (
                law.origin
                and family_of(law)
                and lift(self._value(law.origin.sampler_arguments[0])).sum() > _LARGEST_POWER
            ):
                raise Unevaluable("its powers are too small for floating point")
            outcomes.weigh(np.ones_like(weights) if law.discrete else weights / self.density_of(law, points))
            return outcomes.total(self.bound({node.variable: points})._value(node.body))

    def _Optimum(self, node: Binder) -> Value:
        if (length := self._length(node)) is not None:
            values = [each._value(node.body) for each in self.each(Sum(node.body, node.variable, 1, length))]
            if not values:
                raise Unevaluable("its range is empty")
            if node.args[2] == 0:
                if any(isinstance(value, np.ndarray) for value in values):
                    raise Unevaluable("the median of random values cannot be worked out")
                return median(values)
            best = self._apply("Maximum" if node.args[2] > 0 else "Minimum", [*values, values[0]])
            return self.mp.mpf(values.index(best) + 1) if isinstance(node, forms.ArgOptimum) else best
        self.trace.rough += 1
        return optimum(self, node)._value(node.variable if isinstance(node, forms.ArgOptimum) else node.body)

    _ArgOptimum = _Optimum
