"""The nodes of working as people write it: kept as written, over data, on matrices, and about any random variable.

`Factors` keeps its order, so it is also the matrix product. SymPy's own operations act on each entry.
"""

from __future__ import annotations

from sympy import Basic, Expr, Symbol

from derive.core.nodes import Binder, Factors, Node

# The base of the logarithms in an entropy, and the constant of "+ const".
LOG_BASE, CONSTANT = Symbol("#base"), Symbol("const")


class Negated(Node):
    pass


class Raised(Node):
    """(base, exponent), kept as written. On a matrix it is the matrix power."""


class Dotted(Factors):
    """A product written with a dot, which between two vectors is the inner product."""


class Juxtaposed(Factors):
    """A product that is written with no dots."""


class Gradient(Node):
    """A `Derivative` that is written with ∇."""


class Nabla(Node):
    """(name, order): the label of a gradient or a Hessian by all of a function's variables."""


class Change(Node):
    """(formula) or (formula, name): its differential, as the one name varies or all that are declared to."""


class Enclosed(Node):
    """In brackets, as the index of x^(i) is."""


class Reals(Node):
    """(*sizes): the set ℝ^(n×d)."""


class Said(Node):
    """Formulas and phrases, one after another."""


class Described(Node):
    """(name, word), as in "A symmetric"."""


class Labelled(Node):
    """(label, meaning): printed as the one and evaluated as the other."""

    @property
    def free_symbols(self) -> set[Symbol]:
        return set(self.args[1].free_symbols)


class Element(Node):
    """(stem, *indices). With numbers for indices it is the symbol stem_1_2."""

    def __new__(cls, stem: Symbol, *indices: Expr) -> Expr:
        if stem.is_Symbol and all(index.is_Integer and index >= 0 for index in indices):
            return Symbol("_".join([stem.name, *map(str, indices)]))
        return Node.__new__(cls, stem, *indices)


class Product(Binder):
    pass


class Listed(Binder):
    """The vector (body at low, ..., body at high), or all of those conditions together."""


class Over(Binder):
    """(body, variable): a total with no limits, over the data or the support."""


class SumOver(Over):
    pass


class ProductOver(Over):
    pass


class IntegralOver(Over):
    pass


class Antiderivative(Node):
    """(body, variable), up to a constant."""


class Limit(Binder):
    """(body, variable, point, side): from above if side is 1, and from below if it is −1."""


class At(Binder):
    """(body, variable, value)."""


class Derivative(Node):
    """(body, by, order). It is taken by a name, an entry, or a power of one."""


class Optimum(Binder):
    """(body, variable, sign), perhaps with an index's limits: the greatest, median or least value for 1, 0 or −1."""


OPTIMA = {"max": 1, "median": 0, "min": -1}


class ArgOptimum(Optimum):
    """Where that value is reached."""


class Transpose(Node):
    pass


class Trace(Node):
    pass


class Determinant(Node):
    pass


class Norm(Node):
    """(argument, order). Order 2 is the Frobenius norm of a matrix."""


class Diagonal(Node):
    pass


class Stacked(Node):
    """The columns of a matrix, one under another."""


class Softmax(Node):
    pass


class Hadamard(Node):
    pass


class Kronecker(Node):
    pass


class Identity(Node):
    """() or (size). With no size it takes that of its neighbours."""


class Ones(Identity):
    """The vector of ones."""


class Grid(Node):
    """A matrix, as its rows. The entries may be blocks."""


class GridRow(Node):
    pass


class Covariance(Node):
    """(first, second) or (first, second, condition)."""


class Between(Node):
    """The two sides of a mutual information, with a semicolon between them."""


class Subscripted(Node):
    """(name, label), as in the density f_{Y|X}."""


class Under(Node):
    """(statistic, density): the label of a mean under a named density."""


class Pinned(Node):
    """(random variable, value): in a density, or as a condition that may have probability 0."""

    @property
    def free_symbols(self) -> set[Symbol]:
        return {*self.args[1].free_symbols, *(s for index in self.args[0].args[1:] for s in index.free_symbols)}


class Density(Node):
    """(name of the measure, its pins, the conditions, the parameters), the last three as `AllOf`."""

    @property
    def measure(self) -> str:
        return str(self.args[0].name)

    @property
    def pins(self) -> tuple[Basic, ...]:
        return tuple(self.args[1].args)

    @property
    def given(self) -> tuple[Basic, ...]:
        return tuple(self.args[2].args)


class Distributed(Node):
    """(name of a family, point, *parameters): the family's density there."""


class Unknown(Node):
    """(name, *arguments): a function that nothing defines, or its inverse if the name ends in ⁻¹."""
