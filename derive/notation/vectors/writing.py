"""The nodes of random vectors as a textbook writes them."""

from __future__ import annotations

from sympy import Expr, S
from sympy.core.symbol import Str

from derive.core import forms, nodes
from derive.core.data import Listing
from derive.core.tensors import Array
from derive.distributions.vectors import GAUSSIAN
from derive.notation.matrices.writing import Writer


class VectorWriter(Writer):
    def _Array(self, node: Array) -> Expr:
        """Σ₁,₂ keeps its comma, since Σ₁₂ is as often the name of a block."""
        plain = super()._Array(node)
        is_pair = len(node.indices) == 2 and all(index.is_Integer for index in node.indices)
        return forms.Labelled(forms.Element(node.stem, Listing(*node.indices)), plain) if is_pair else plain

    def _Mean(self, node: Expr) -> Expr:
        return nodes.Expectation(self(node.args[0]))

    def _Cov(self, node: Expr) -> Expr:
        first, second = map(self, node.args)
        if first == second and node.shape == (1, 1):
            return nodes.Variance(first)
        label = nodes.Applied(nodes.Word.of("Cov"), *dict.fromkeys((first, second)))
        return forms.Labelled(label, forms.Covariance(first, second))

    def _Root(self, node: Expr) -> Expr:
        return forms.Raised(self(node.args[0]), S.Half)

    def _DensityAt(self, node: Expr) -> Expr:
        name = "Normal" if node.args[0].name == GAUSSIAN.name else node.args[0].name
        return forms.Distributed(Str(name), *map(self, node.args[1:]))
