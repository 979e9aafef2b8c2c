"""Which undeclared names are vectors or matrices, judged by transposes, norms, traces and their neighbours.

Capitals are matrices and small letters are vectors, except that a random capital is a vector. All get one dimension.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from sympy import Basic, Expr, Function, S, Symbol, exp, log, tanh

from derive.core import forms, nodes
from derive.core.forms import Distributed, Element, Grid, Labelled, Negated, Raised, Transpose
from derive.core.logic import Compare
from derive.core.model import Model, entry_for, key_of, split, stem_of
from derive.core.nodes import Factors, Quotient, Terms

# A trait of the whole model: its random capitals are matrices.
RANDOM_MATRICES = "#random matrices"
Kind = Literal["", "column", "row", "matrix"]
_TRANSPOSED: dict[Kind, Kind] = {"": "", "column": "row", "row": "column", "matrix": "matrix"}
# How many definitions deep a shape is followed.
_DEEPEST = 8
_MATRIX_LETTERS = ("Sigma", "Lambda")
_VECTOR_LETTERS = (*"xyzwvubaterms", "theta", "beta", "mu", "alpha", "epsilon", "phi", "delta")
_KEEP_SHAPE = (Negated, Quotient, nodes.Expectation, nodes.Sum, forms.Over, Raised, forms.Hadamard, forms.At)
_OF_MATRICES = (forms.Trace, forms.Determinant, forms.Kronecker, forms.Stacked)
_ACTIVATIONS = tuple(map(nodes.Word.of, ("sigmoid", "softplus", "relu")))
_OF_VECTORS = (forms.Norm, forms.Softmax, forms.Diagonal)


def infer_shapes(
    expressions: Sequence[Basic], every: list[Basic], model: Model, hinted: Sequence[Basic] | None = None
) -> None:
    """A question, unlike a row of working, has only one reading. `hinted` are its parts that look like arrays."""
    inference = (_Inference if hinted is None else _OfQuestion)(model, _dimension(every, model))
    for node in hinted or ():
        inference.want(node, "column")
    for node in every:
        inference.seed(node)
    if not any(
        inference.kind(node)
        for node in every
        if isinstance(node, Symbol | Element | Grid) or inference.is_identity(node)
    ):
        return
    # Until x is known to be a vector, wᵀx looks like a row.
    for node in (node for node in reversed(every) if isinstance(node, Factors)):
        inference.spread(node)
    for _ in range(3):
        before = len(model.shapes)
        for node in (Compare(expressions[0], "=", *expressions[1:2] or expressions[:1]), *every):
            inference.spread(node)
        if len(model.shapes) == before:
            break
    if not model.shapes:
        model.shapes["#I"] = (inference.dimension,) * 2


def _dimension(every: list[Basic], model: Model) -> Expr:
    stated = [
        S(len(node.args))
        for node in every
        if isinstance(node, Grid) and len(node.args) > 1 and not node.has(forms.Listed)
    ]
    stated += [
        node.high for node in every if isinstance(node, forms.Listed) and not isinstance(node.body, forms.Pinned)
    ]
    stated += [sizes[-1] for sizes in model.shapes.values() if sizes]
    stated += [node.args[0] for node in every if isinstance(node, forms.Identity) and node.args]
    return (
        stated[0]
        if stated
        else Symbol(
            next(
                (name for name in "dD" if name in model.sizes or name in model.numbers - {"d"}),
                "n" if "n" in model.numbers else "d",
            )
        )
    )


class _Inference:
    def __init__(self, model: Model, dimension: Expr) -> None:
        self.model, self.dimension = model, dimension

    def is_identity(self, node: Basic) -> bool:
        return isinstance(node, forms.Identity) and bool(node.args)

    def kind(self, node: Basic, depth: int = 0) -> Kind:
        if (definition := self.model.definition_of(node)) is not None:
            return self.kind(definition.body, depth + 1) if depth < _DEEPEST else ""
        if isinstance(node, Symbol | Element):
            sizes = entry_for(self.model.shapes, key_of(node)) if node.is_Symbol or node.args[0].is_Symbol else None
            if sizes and isinstance(node, Element) and key_of(node) not in self.model.shapes:  # part of an array
                sizes = sizes[len(node.args) - 1 :]
            return "" if not sizes else "column" if len(sizes) == 1 else "matrix"
        if isinstance(node, Transpose):
            return _TRANSPOSED[self.kind(node.args[0], depth)]
        if isinstance(node, Grid):
            return "column" if len(node.args[0].args) == 1 else "row" if len(node.args) == 1 else "matrix"
        if isinstance(node, forms.Identity | forms.Kronecker | forms.Diagonal):
            return "column" if isinstance(node, forms.Ones) else "matrix"
        if isinstance(node, forms.Stacked | forms.Softmax | forms.Listed):
            return "column"
        if isinstance(node, nodes.Variance | forms.Covariance):
            return "matrix" if self.kind(node.args[0], depth) else ""
        if isinstance(node, forms.Derivative):
            inner, by = (self.kind(part, depth) for part in node.args[:2])
            return "matrix" if by and (inner or node.args[2] == 2) else by or inner
        if isinstance(node, Terms):
            return next(filter(None, (self.kind(term, depth) for term in node.args)), "")
        if isinstance(node, Factors):
            kinds = [kind for factor in node.args if (kind := self.kind(factor, depth))]
            return "" if isinstance(node, forms.Dotted) and kinds == ["column"] * 2 else _of_product(kinds)
        return self.kind(node.args[0], depth) if isinstance(node, _KEEP_SHAPE) else self._of_function(node, depth)

    def _of_function(self, node: Basic, depth: int) -> Kind:
        argument = self._argument(node)
        return "column" if argument is not None and self.kind(argument, depth) == "column" else ""

    def _argument(self, node: Basic) -> Basic | None:
        """That of an activation function."""
        label = node.args[0] if isinstance(node, Labelled) else None
        if isinstance(label, nodes.Applied) and label.args[0] in _ACTIVATIONS:
            return label.args[1]
        return node.args[0] if isinstance(node, tanh | exp | log) else None

    def seed(self, node: Basic) -> None:
        # M_X(t) is read as E[exp(tᵀX)] with a label on t, which is no sign that t is a vector.
        if isinstance(node, Transpose) and not isinstance(node.args[0], Labelled):
            self.want(node.args[0], "column")
        elif isinstance(node, _OF_MATRICES):
            if isinstance(node, forms.Stacked):
                self.model.traits[RANDOM_MATRICES] = ""
            for part in node.args:
                self.want(part, "matrix")
        elif isinstance(node, _OF_VECTORS):
            self.want(node.args[0], "column")
        elif isinstance(node, Raised) and isinstance(node.args[1], Negated) and node.args[1].args[0] == 1:
            if all(self._is_capital(symbol) and symbol.name not in "NKZ" for symbol in node.args[0].free_symbols):
                self.want(node.args[0], "matrix")
        elif node.is_Symbol and "•" in node.name:
            self.want(node, "column")
        elif node.is_Symbol and node.name.partition("_")[0] in _MATRIX_LETTERS:
            self.want(node, "matrix")

    def spread(self, node: Basic) -> None:
        if isinstance(node, Terms | Compare):
            parts = node.operands if isinstance(node, Compare) else node.args
            for kind in [kind for kind in map(self.kind, parts) if kind][:1]:
                for part in parts:
                    self.want(part, kind)
        elif isinstance(node, Factors):
            self._within_product(node.args)
        elif isinstance(node, Distributed) and node.args[0].name == "Normal" and any(map(self.kind, node.args[1:])):
            for part in node.args[1:3]:
                self.want(part, "column")
            if any(map(self._is_capital, node.args[3].free_symbols)):
                self.want(node.args[3], "matrix")
        elif isinstance(node, forms.Pinned) and (self.kind(node.args[0]) or self.kind(node.args[1])):
            for part in node.args:
                self.want(part, "column")
        elif isinstance(node, nodes.Absolute) and all(map(self._is_capital, node.free_symbols)):
            self.want(node.args[0], "matrix")

    def _is_capital(self, node: Basic) -> bool:
        return bool(node.is_Symbol and node.name[0].isupper() and node.name not in self.model.sizes)

    def _within_product(self, factors: Sequence[Basic]) -> None:
        if not any(map(self.kind, factors)):
            return
        so_far: list[Kind] = []
        for factor in factors:
            core = factor.args[0] if isinstance(factor, Raised | nodes.Expectation) else factor
            is_open = _of_product(so_far) in ("row", "matrix") and not self.kind(factor)
            if self._is_capital(core) or (is_open and self._looks_like_a_vector(factor)):
                self.want(factor, "column")
            so_far.append(self.kind(factor))

    def _looks_like_a_vector(self, node: Basic) -> bool:
        if isinstance(node, Element) and node.args[2:]:  # an entry of a matrix
            return False
        if isinstance(node, Symbol | Element):
            own = self.model.definition_of(node)
            is_layer = own is not None and self._argument(own.body) is not None
            return stem_of(key_of(node)).partition("_")[0] in _VECTOR_LETTERS or self._is_capital(node) or is_layer
        if isinstance(node, Terms):
            return all(map(self._looks_like_a_vector, node.args))
        if isinstance(node, Factors):
            return self._looks_like_a_vector(node.args[-1])
        return isinstance(node, Negated | nodes.Expectation) and self._looks_like_a_vector(node.args[0])

    def want(self, node: Basic, kind: Kind, depth: int = 0) -> None:
        """Make it a vector or a matrix, if nothing says otherwise."""
        if (definition := self.model.definition_of(node)) is not None:
            if depth < _DEEPEST:
                self.want(definition.body, kind, depth + 1)
        elif node.is_Symbol or (isinstance(node, Element) and node.args[0].is_Symbol):
            self._assign(node, kind)
        elif isinstance(node, Terms | forms.Hadamard):
            for part in node.args:
                self.want(part, kind, depth)
        elif isinstance(node, Factors):
            for factor in filter(self._is_capital, node.args):
                self.want(factor, "column", depth)
            is_closed = self.kind(node) in ("column", "row") or (not self.kind(node) and any(map(self.kind, node.args)))
            if not is_closed and (not self.kind(node) or (kind != "matrix" and self._looks_like_a_vector(node))):
                self.want(node.args[-1], kind, depth)
        elif isinstance(node, (*_KEEP_SHAPE, Transpose)):
            self.want(node.args[0], kind, depth)
        elif kind == "column" and (argument := self._argument(node)) is not None:
            self.want(argument, kind, depth)
        elif isinstance(node, nodes.Variance | forms.Covariance) and kind == "matrix":
            for part in node.args[: 1 + isinstance(node, forms.Covariance)]:
                self.want(part, "column", depth)

    def _assign(self, node: Basic, kind: Kind) -> None:
        model, key = self.model, key_of(node)
        stem = stem_of(key)
        count = key.count("*") or len(split(key)[1])
        is_entry = any(0 < len(model.shapes.get(stem + "_*" * own, ())) <= count - own for own in range(count))
        law = model.law_of(model.variable(key.replace("*", "1")))
        has_range = any(key in keys for keys in model.conditions.values()) or (
            law and not (law.origin and law.origin.name == "Normal")
        )
        if entry_for(model.shapes, key) is not None or is_entry or has_range or key in model.sizes or key[0] == "#":
            return
        is_capital = key[0].isupper()
        is_random = model.is_random(stem) or stem in model.variables
        if kind == "matrix" and not is_capital:
            return
        is_matrix = is_capital and (
            RANDOM_MATRICES in model.traits or not (is_random and (kind != "matrix" or stem in "XYZ"))
        )
        model.shapes[key] = (self.dimension,) * (1 + is_matrix)
        if key == "y" and len(model.shapes.get("X", ())) == 2:  # one target for each row of the design matrix
            model.shapes[key] = model.shapes["X"][:1]
        if is_matrix and stem.partition("_")[0] in _MATRIX_LETTERS and len(set(stem.partition("_")[2])) < 2:
            model.traits.setdefault(key, "definite")


class _OfQuestion(_Inference):
    """Here every function acts on each entry, and a row or a matrix is followed by what it multiplies."""

    def _argument(self, node: Basic) -> Basic | None:
        if isinstance(node, Raised) and node.args[0] is S.Exp1:
            return node.args[1]
        if isinstance(node, Function | nodes.Phi | nodes.Extremum):
            return next((argument for argument in node.args if argument.free_symbols), None)
        return super()._argument(node)

    def _of_function(self, node: Basic, depth: int) -> Kind:
        argument = self._argument(node)
        return "" if argument is None else self.kind(argument, depth)

    def _within_product(self, factors: Sequence[Basic]) -> None:
        is_weight = len(factors) > 2 and not self.kind(factors[0]) and self.kind(factors[1]) == "row"
        super()._within_product(factors[is_weight:])  # C in C wᵀw is a number
        before, last = _of_product(list(map(self.kind, factors[:-1]))), factors[-1]
        is_layer = self._argument(last) is not None or (last.is_Symbol and last.name[0] == "h")
        if not self.kind(last) and (before == "row" or (before == "matrix" and is_layer)):
            self.want(last, "column")

    def spread(self, node: Basic) -> None:
        super().spread(node)
        is_pair = isinstance(node, forms.Dotted) and len(node.args) == 2 and "column" in map(self.kind, node.args)
        if is_pair and all(key_of(factor).partition("_")[0] in (*"xwuv", "theta", "beta") for factor in node.args):
            for factor in node.args:
                self.want(factor, "column")


def _of_product(kinds: Sequence[Kind]) -> Kind:
    total: Kind = ""
    for kind in filter(None, kinds):
        rows, columns = (total or kind) != "row", kind != "column"
        total = kind if not total else "matrix" if rows and columns else "column" if rows else "row" if columns else ""
    return total
