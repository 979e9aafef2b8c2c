"""The nodes of random vectors as a textbook writes them."""

from __future__ import annotations

from sympy import Expr, S
from sympy.core.symbol import Str

from derive.core import forms, nodes
from derive.distributions.vectors import GAUSSIAN
from derive.notation.matrices.writing import Writer


class VectorWriter(Writer):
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
