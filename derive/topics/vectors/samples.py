"""A sum over a sample of vectors as a product of matrices."""

from __future__ import annotations

from sympy import Add, Expr

from derive.core.nodes import Sum
from derive.core.products import links_of, product, split, trace, transposed
from derive.core.tensors import Array, Ones, is_scalar


def by_rows(node: Expr) -> Expr | None:
    """A sum of xᵢ − c, or of a product with two such factors, in terms of the matrix whose rows they are."""
    rows = (
        [array for array in node.atoms(Array) if len(array.indices) == 1 < len(array.axes)]
        if isinstance(node, Sum)
        else []
    )
    if not rows or node.variable not in rows[0].indices:
        return None
    row, ones = rows[0], Ones(node.high, 1)

    def matrix(vector: Expr) -> Expr:
        if not vector.is_Add:
            return vector.xreplace({row: row.whole})
        return Add(*(matrix(term) if term.has(row) else product(ones, transposed(term)) for term in vector.args))

    weight, core = split(node.body)
    links = links_of(node.body if is_scalar(node) else core)
    if is_scalar(node):
        return trace(product(*links[1:-1], transposed(matrix(links[-1])), matrix(transposed(links[0]))))
    return weight * product(transposed(matrix(links[0])), matrix(transposed(links[1])) if links[1:] else ones)
