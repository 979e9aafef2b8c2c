"""The outcomes of a joint law, with an axis for each random variable that a formula turns out to use.

A variable with a named law has the nodes of a quadrature rule. Any other has a few atoms, and an arbitrary smooth
dependence on the variables before it, except those that it is declared independent of.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations, pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Basic, Symbol

from derive.core.algebra import linear, separate
from derive.core.exact import release, substitute
from derive.core.forms import Negated, Optimum
from derive.core.joint import JointTable
from derive.core.law import Law, Span
from derive.core.logic import Compare
from derive.core.model import key_of, split, stem_of
from derive.core.nodes import Absolute, Extremum, Indicator, Integral, Quotient, Terms
from derive.distributions.vectors import VectorFamily, family_of
from derive.numeric import cells, simplex, tensors
from derive.numeric.arrays import NoArrayForm
from derive.numeric.dependence import are_independent, parents_of, tied_to
from derive.numeric.named import Value
from derive.numeric.quadrature import Array, Unevaluable, gauss_rule
from derive.numeric.tensors import lift
from derive.numeric.world import FEATURES

if TYPE_CHECKING:
    from derive.numeric.chance import ChanceEvaluator

_GAUSS_NODES = (4, 6)
_HERMITE_NODES = (4, 6, 10, 14, 16)
_GAUSSIAN_STEPS = (81, 111, 141, 171, 201)
_MOST_VECTOR_NODES = 300_000
_MOST_PAIRS = 5_000_000
_COUNTS = (60, 80, 120, 160, 200)
# A Gauss node with less weight than this was spent on a tail whose moments diverge, and so misses the bulk.
_HEAVY_TAIL = 1e-20
_CENTRES = ("mean", "location")


@dataclass
class Outcomes:
    measure: str = "p"
    # Values that were fixed beforehand, and numbers that an arbitrary law depends on.
    pinned: dict[str, Value] = field(default_factory=dict)
    parameters: list[Value] = field(default_factory=list)
    # Whether a few Gauss nodes could miss a kink or an event.
    needs_full_grid: bool = False
    owner: ChanceEvaluator = field(init=False)
    values: dict[str, Value] = field(default_factory=dict)
    weight: Array = field(default_factory=lambda: np.ones((1, 1)))
    axes: list[int] = field(default_factory=list)
    is_continuous: bool = False
    # The formulas and events that will be evaluated, and whether one has a kink that no grid was cut at.
    tested: list[Basic] = field(default_factory=list)
    misses_kinks: bool = False
    _codes: dict[str, Array] = field(default_factory=dict)
    # The variables whose named laws mention no other. They are not independent unless declared so.
    _roots: dict[str, tuple[Law, Value]] = field(default_factory=dict)

    @classmethod
    @contextmanager
    def of(cls, evaluator: ChanceEvaluator, **settings: Any) -> Iterator[Outcomes]:
        """Fresh outcomes, in which every random variable is random again. Their axes are freed afterwards."""
        outcomes = cls(**settings)
        point = {
            s: value for s, value in evaluator.point.items() if not (s.is_Symbol and evaluator.model.is_random(s.name))
        }
        outcomes.owner = replace(evaluator, point=point, outcomes=outcomes, totals={}, used=set())
        try:
            yield outcomes
        finally:
            for axis in outcomes.axes:
                del evaluator.trace.axes[axis]

    def value(self, name: str) -> Value:
        if name not in self.values and (table := cells.large_table_of(self.owner.model, name)):
            self._go_through(table)
        if name not in self.values:
            law = self.owner.model.law_of(name)
            self.values[name] = self._abstract(name) if law is None else self._with_law(name, law)
        return self.values[name]

    def _go_through(self, table: JointTable) -> None:
        columns, masses = cells.columns_of(table, lambda label: float(self.owner._value(label)))
        axis = self._new_axis(len(masses))
        self.weigh(tensors.spread(masses, axis))
        for name, column in columns.items():
            self.values[name] = tensors.spread(column, axis)
            if name in self.pinned:
                if len(masses) * lift(self.pinned[name]).size > _MOST_PAIRS:
                    raise Unevaluable("the table is too large to go through twice")
                self.weigh(1.0 * (tensors.add(self.values[name], -lift(self.pinned[name])) == 0))

    def weigh(self, factor: Value) -> None:
        self.weight = tensors.scale(self.weight, lift(factor))

    def total(self, value: Value) -> Array:
        return tensors.summed(tensors.scale(self.weight, lift(value)), self.axes)

    def _new_axis(self, count: int) -> int:
        self.axes.append(self.owner.new_axis(count))
        return self.axes[-1]

    def _with_law(self, name: str, law: Law) -> Value:
        model = self.owner.model
        # Parents first, so that their own integrals are not taken again at each of this variable's nodes.
        for parent in sorted(symbol.name for symbol in law.parameters if symbol not in self.owner.point):
            if model.is_random(parent) and model.law_of(parent) and parent != name:
                self.value(parent)
        if name in self.pinned:
            value, weights = self.pinned[name], self.owner.density_of(law, self.pinned[name])
        else:
            value, weights = self.nodes_of(law, name)
        self.weigh(weights)
        if not any(model.is_random(symbol.name) for symbol in law.parameters):
            for other, (own_law, own_value) in self._roots.items():
                if not are_independent(model, name, other):
                    self.weigh(1 + self._tilt(law, value) * self._tilt(own_law, own_value) / 5)
                    self.owner.trace.doubts[f"the joint law of {other} and {name} is not declared"] = None
            self._roots[name] = law, value
        return value

    def _tilt(self, law: Law, value: Value) -> Array:
        """Bounded, with mean 0: it makes two variables dependent and leaves each one's own law as it is."""
        with Outcomes.of(self.owner, needs_full_grid=self.needs_full_grid) as alone:
            nodes, alone.weight = alone.nodes_of(law)
            centre = alone.total(nodes)
            own, every = (np.tanh((lift(at) - centre).sum((-2, -1), keepdims=True)) for at in (value, nodes))
            return np.asarray(own - alone.total(every))

    def nodes_of(self, law: Law, name: str = "") -> tuple[Array, Array]:
        """Nodes on a new axis, and the probability that each stands for."""
        owner = self.owner
        self.is_continuous |= not law.discrete
        if family := family_of(law):
            return self._simplex_nodes(family, law)
        if law.origin is not None and law.origin.name == "Normal":
            mean, covariance = owner.gaussian_parameters(*law.origin.sampler_arguments)
            self.misses_kinks |= self.needs_full_grid and not tensors.is_scalar(covariance)
            if not (tensors.is_scalar(covariance) and self._is_full):
                return self._gaussian_nodes(lift(mean), lift(covariance))
        parts = [part for piece in law.pieces for part in self._piece_nodes(law, piece.span, name)]
        axis = self._new_axis(sum(len(nodes) for nodes, _ in parts))
        nodes, weights = (_along(axis, [part[side] for part in parts]) for side in (0, 1))
        weights = self._masses(law, nodes, weights, axis)
        if np.median(np.abs(tensors.summed(tensors.scale(self.weight, weights), self.axes) / self.total(1) - 1)) > 1e-4:
            raise Unevaluable("a law is too spread out to be combined with another")
        count = owner.trace.axes[axis]
        # Gauss nodes are not whole numbers, as a number of trials must be.
        is_size = law.discrete and any(own.discrete and own.high.has(Symbol(name)) for own in owner.model.laws.values())
        if is_size or self._is_full or weights.size > count or (weights > 1e-12).sum() <= 2 * _GAUSS_NODES[-1]:
            return nodes, weights
        few = gauss_rule(nodes.ravel(), weights.ravel(), _GAUSS_NODES[owner.fineness])
        if few[1].min() < _HEAVY_TAIL:
            return nodes, weights
        owner.trace.axes[axis] = len(few[0])
        return tensors.spread(few[0], axis), tensors.spread(few[1], axis)

    def _masses(self, law: Law, nodes: Array, weights: Array, axis: int) -> Array:
        """A conditional density divides by an integral, which the nodes themselves give at no further cost."""
        constant, kernel = separate(law.pieces[0].density, law.variable)
        is_conditional = len(law.pieces) == 1 and constant.has(Integral)
        own = replace(law, pieces=(replace(law.pieces[0], density=kernel),)) if is_conditional else law
        masses = np.nan_to_num(tensors.scale(weights, lift(self.owner.density_of(own, nodes))), posinf=0.0)
        return np.asarray(np.nan_to_num(masses / tensors.summed(masses, [axis])) if is_conditional else masses)

    @property
    def _is_full(self) -> bool:
        return self.needs_full_grid or self.owner.fineness >= len(_GAUSS_NODES)

    def _piece_nodes(self, law: Law, span: Span, name: str) -> list[tuple[Array, Array]]:
        """Listed along a first axis of their own."""
        owner = self.owner
        low, high = lift(owner._value(span.low)), lift(owner._value(span.high))
        if law.discrete:
            count = int(min((high - low).max() + 1, _COUNTS[owner.fineness]))
            nodes = low + np.arange(count).reshape(-1, *[1] * low.ndim)
            return [(nodes, np.ones_like(nodes))]
        roles = dict(law.origin.arguments) if law.origin else {}
        centre = next((owner._value(roles[role]) for role in _CENTRES if role in roles), 0)
        width = lift(owner._value(roles["variance"])) ** 0.5 if "variance" in roles else lift(1)
        breaks = [np.clip(lift(each), low, high) for each in self._breaks(name)]
        if "variance" in roles and not breaks:  # equal steps suit a Gaussian best
            steps = np.linspace(-8.5, 8.5, _GAUSSIAN_STEPS[owner.fineness]).reshape(
                -1, *[1] * max(lift(centre).ndim, width.ndim)
            )
            return [(lift(centre) + width * steps, width * (steps[1] - steps[0]) + 0 * steps)]
        breaks += [lift(centre)] * (bool(breaks) and bool(np.isinf(high - low).all() and np.isinf(low).all()))
        cuts = [low, *(np.sort(np.broadcast_arrays(*breaks), axis=0) if breaks else ()), high]
        parts = []
        for start, stop in pairwise(cuts):
            axis, nodes, weights, _ = owner.grid(start, stop, centre, width, is_coarse=self._is_crowded)
            count = owner.trace.axes.pop(axis)
            parts.append((tensors.gathered(nodes, axis, count), tensors.gathered(weights, axis, count)))
        return parts

    @property
    def _is_crowded(self) -> bool:
        network = self.owner.model.network
        return len(network) + len(self.owner.trace.axes) - len(self.axes) > 2 or any("*" in key for key in network)

    def _breaks(self, name: str) -> Iterator[Value]:
        """Where the formula jumps or bends as this variable moves, given those before it.

        A later variable is put at each end of its range, since the bend leaves the range there.
        """
        owner, model, variable = self.owner, self.owner.model, Symbol(name)
        for gap in self._gaps if name else ():
            if isinstance(gap, Optimum):
                yield from (value for other, value in self.values.items() if stem_of(other) == stem_of(name))
                continue
            # The greatest of a sample passes a bound where one of its members does.
            members = (node for node in gap.atoms(Optimum) if stem_of(key_of(node.body)) == stem_of(name))
            gap = substitute(gap, dict.fromkeys(members, variable))
            later = [
                s
                for s in gap.free_symbols
                if model.is_random(s.name) and s.name not in (name, *self.values, *self.pinned)
            ]
            laws = [model.law_of(symbol.name) for symbol in later]
            ends = [[end for end in (law.low, law.high) if end.is_finite is not False] if law else [] for law in laws]
            for values in product(*ends):
                moved = release(substitute(gap, dict(zip(later, values, strict=True))))
                line = linear(moved, variable)
                self.misses_kinks |= line is None and variable in moved.free_symbols
                if line is not None:
                    known = {Symbol(other): value for other, value in self.pinned.items()}
                    yield np.nan_to_num(lift(owner.bound(known)._value(Quotient(-line[1], line[0]))))

    @cached_property
    def _gaps(self) -> list[Basic]:
        """The differences whose signs the formula, or the density of a pinned variable, depends on."""
        model = self.owner.model
        pinned = ((Symbol(name), model.law_of(name)) for name in self.pinned)
        gaps = [variable - end for variable, law in pinned if law for end in (law.low, law.high) if end.free_symbols]
        for node in model.unfolded(*self.tested):
            if isinstance(node, Compare):
                gaps += [Terms(left, Negated(right)) for left, _, right in node.links]
            elif isinstance(node, Extremum):
                gaps += [Terms(first, Negated(second)) for first, second in combinations(node.args, 2)]
            elif isinstance(node, Absolute | Optimum):
                gaps.append(node if isinstance(node, Optimum) else node.args[0])
        # An event is flat between its edges, so it does not bend where the greatest of a sample changes hands.
        if all(isinstance(each, Terms) and isinstance(each.args[0], Indicator) for each in self.tested):
            gaps = [gap for gap in gaps if not isinstance(gap, Optimum)]
        try:
            plain = [gap if isinstance(gap, Optimum) else self.owner.plain(gap) for gap in dict.fromkeys(gaps)]
            return [each for gap in plain for each in _by_each_extreme(gap)]
        except NoArrayForm:
            self.misses_kinks = True
            return []

    def _simplex_nodes(self, family: VectorFamily, law: Law) -> tuple[Array, Array]:
        assert law.origin is not None
        parameters = [lift(self.owner._value(argument)) for argument in law.origin.sampler_arguments]
        points, weights = simplex.rule(family, parameters, self.owner.fineness)
        self.misses_kinks |= self.needs_full_grid and not family.discrete
        nodes = tensors.spread(points, axis := self._new_axis(len(points)))
        return nodes, simplex.density(family, nodes, parameters) if weights is None else tensors.spread(weights, axis)

    def _gaussian_nodes(self, mean: Array, covariance: Array) -> tuple[Array, Array]:
        dimension = covariance.shape[-1]
        count = _HERMITE_NODES[min(self.owner.fineness, 1 if dimension > 3 else 4)]
        nodes, weights = np.polynomial.hermite_e.hermegauss(count)
        if dimension > 1 and count**dimension * self.weight.size > _MOST_VECTOR_NODES:
            raise Unevaluable("its random vectors have too many entries to go through")
        axis = self._new_axis(count**dimension)
        standard = np.array(list(product(nodes, repeat=dimension)))[:, :, None]
        shares = reduce(np.multiply.outer, [weights / weights.sum()] * dimension).ravel()
        return mean + _root(covariance) @ tensors.spread(standard, axis), tensors.spread(shares, axis)

    def _abstract(self, name: str) -> Value:
        owner, world = self.owner, self.owner.world
        key, parents = world.law_key(name), parents_of(owner.model, name)
        for parent in parents:
            self.value(parent)
        for parent in tied_to(owner.model, name):
            self._codes[parent] = lift(self.value(parent))
            parents.append(parent)
        atoms = world.atoms(name, owner._symbol)
        codes = self._code(world.first_atoms(name), key)
        axis = self._new_axis(len(codes))
        atoms = _along(axis, [np.moveaxis(atoms, -3, 0)])
        phase = world.features(f"{self.measure} {key}", FEATURES)
        inputs = [(stem_of(p) if split(p)[1] == split(name)[1] else p, self._codes[p]) for p in parents]
        inputs += [(f"#{index}", self._code(lift(value), "parameter")) for index, value in enumerate(self.parameters)]
        for label, code in inputs:
            phase = phase + code * world.features(f"{self.measure} {key} {label}", FEATURES)
        rate = 1.3 * world.features(f"{self.measure} {key} own", FEATURES)
        coefficients = owner._symbol(Symbol(f"#weights {self.measure} {key}"))

        def strength(code: Array) -> Array:
            return np.asarray(np.exp(np.sin(phase + code * rate) @ coefficients))

        code = tensors.spread(codes.ravel(), axis)
        normaliser = tensors.summed(strength(code), [axis])
        value, chance = atoms, strength(code) / normaliser
        if world.is_round:
            chance = np.diff(np.round(np.cumsum(chance, -3 - axis), 1), axis=-3 - axis, prepend=0)
        if name in self.pinned:
            value = lift(self.pinned[name])
            is_atom = np.abs(tensors.add(value, -atoms)).max((-2, -1), keepdims=True) == 0
            is_found = tensors.summed(is_atom * 1.0, [axis]) > 0
            code = np.where(is_found, tensors.summed(is_atom * code, [axis]), self._code(value, key))
            chance = np.where(is_found, tensors.summed(is_atom * chance, [axis]), strength(code) / normaliser)
            if not is_found.all():
                owner.trace.doubts[f"the law of {name} is not declared"] = None
            del owner.trace.axes[self.axes.pop()]
        self._codes[name] = code
        self.weigh(chance)
        return value

    def _code(self, value: Array, key: str) -> Array:
        """One number that tells a variable's values apart."""
        rows, columns = tensors.shape_of(value)
        weights = 1 if rows * columns == 1 else self.owner.world.features(key, rows * columns).reshape(rows, columns)
        return np.asarray((value * weights).sum((-2, -1), keepdims=True))


def _by_each_extreme(gap: Basic) -> list[Basic]:
    """min(X, Y) passes a bound only where X or Y does."""
    extreme = next(iter(gap.atoms(Extremum)), None)
    options = [] if extreme is None else [substitute(gap, {extreme: part}) for part in extreme.args]
    return [each for option in options for each in _by_each_extreme(option)] or [gap]


def _root(covariance: Array) -> Array:
    """A matrix R with R Rᵀ equal to the covariance, which may be singular."""
    try:
        return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(covariance)
        if values.min() < -tensors.CANCELLED * values.max():
            raise
        return np.asarray(vectors * np.sqrt(np.abs(values))[..., None, :])


def _along(axis: int, lists: list[Array]) -> Array:
    """Lists of values, joined and moved from their first axis to a variable's own."""
    rank = max(axis + 4, *(each.ndim for each in lists))
    padded = [each.reshape(len(each), *[1] * (rank - each.ndim), *each.shape[1:]) for each in lists]
    shape = np.broadcast_shapes(*(each.shape[1:] for each in padded))
    whole = np.concatenate([np.broadcast_to(each, (len(each), *shape)) for each in padded])
    return np.asarray(np.swapaxes(whole, 0, -3 - axis)[0])
