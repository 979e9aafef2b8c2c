"""A side of a row to an expression that keeps its order and its brackets.

Sums, integrals and derivatives reach across the signs that the grammar has grouped, so a formula is flattened to a
list of signs and factors and read from left to right.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sympy import Basic, Expr, Symbol, factorial

from derive.core.forms import Determinant, Dotted, Grid, GridRow, Hadamard, Kronecker, Negated, Norm, Transpose
from derive.core.logic import all_of
from derive.core.model import Model
from derive.core.nodes import Absolute, Cases, Decimal, Factors, Quotient, Terms
from derive.core.scope import Scope
from derive.notation.conditions import read_conditions
from derive.notation.expressions import Reader, read_number
from derive.notation.syntax import Syntax
from derive.notation.working import calls, densities, dots, integrals, moments, names, operators
from derive.notation.working.runs import Items, flatten, is_operator

# For each kind of doubt, its readings in words. The first is the usual one.
READINGS = {
    "slash": ("a/bc as a/(bc)", "a/bc as (a/b)c"),
    "argument": ("log a b as log(a b)", "log a b as log(a) b", "a logarithm as reaching to the end of its term"),
    "power": ("f(x)^n as a power of f(x)", "f(x)^n as f(x^n)"),
    "call": ("a(x) as usual", "a(x) the other way, as a product or a function"),
    "index": ("x^i or x(i) as usual", "x^i or x(i) the other way, as a datum or not"),
    "product": ("∏ as reaching to the end of its term", "∏ as ending with the last factor that has its index"),
    "derivative": tuple(f"a derivative as acting on {part}" for part in ("its term", "one factor", "all that follows")),
    "integral": ("∫ with no limits as over the support", "∫ with no limits as an antiderivative"),
    "transpose": ("^T or a prime as usual", "^T as a power, or a prime as a transpose"),
    "gamma": ("γ as a symbol", "γ as Euler's constant"),
    "sample": ("p(x) as the density of one observation", "p(x) as the density of the whole sample"),
    "limit": ("lim as reaching to the last term with its variable", "lim as acting on one term"),
    "pairs": ("a sum over i ≠ j as over i alone", "a sum over i ≠ j as over both"),
    "sign": ("± as +", "± as −"),
}  # fmt: skip


class WorkingReader(Reader):
    def __init__(self, model: Model, choices: Mapping[str, int] | None = None, recent: Sequence[str] = ()) -> None:
        """`recent` names the variables of the latest integrals, last first, for an evaluation bar that names none."""
        super().__init__(Scope())
        self.model, self.choices, self.recent = model, choices or {}, list(recent)
        # The doubts that came up, and the bases of the logarithms.
        self.doubts: dict[str, None] = {}
        self.bases: set[Expr] = set()

    def choose(self, doubt: str) -> int:
        self.doubts[doubt] = None
        return self.choices.get(doubt, 0)

    @contextmanager
    def binding(self, *variables: Symbol) -> Iterator[None]:
        outside, self.bound = self.bound, self.bound | set(variables)
        try:
            yield
        finally:
            self.bound = outside

    def expression(self, node: Syntax) -> Expr:
        return self.terms(flatten(node))

    def terms(self, items: Items) -> Expr:
        terms: list[Expr] = []
        while items:
            sign = items[0].value if items[0].kind == "SIGN" else ""
            if len(items) == 1 and sign:
                raise items[0].error("a term is needed after this sign")
            term, items = self.product(items[bool(sign) :])
            is_minus = sign == "-" or (sign in ("±", "∓") and self.choose("sign") == (sign == "±"))
            terms.append(Negated(term) if is_minus else term)
            if items and is_operator(items[0], "at"):
                terms, items = integrals.evaluation_bar(self, terms, items[0]), items[1:]
                if items and items[0].kind != "SIGN":
                    rest, items = self.product(items[items[0].value == "*" :])
                    terms[-1] = Factors(terms[-1], rest)
        if not terms:
            raise ValueError("a formula is missing")
        terms = dots.filled(terms, "sum")
        return terms[0] if len(terms) == 1 else Terms(*terms)

    def product(self, items: Items) -> tuple[Expr, Items]:
        """The first term, and the items after it."""
        factors: list[Expr] = []
        kind = Factors
        while items and items[0].kind != "SIGN" and not is_operator(items[0], "at"):
            operator = items[0].value if items[0].kind == "OPERATOR" else ""
            if operator and (not factors or len(items) == 1):
                raise items[0].error("this sign needs a factor on each side")
            if operator in ("odot", "otimes"):
                right, items = self.product(items[1:])
                return (Hadamard if operator == "odot" else Kronecker)(_product(kind, factors), right), items
            if not operator and factors and factors[-1].is_Integer and items[0].kind == "NUMBER":
                raise items[0].error("two numbers stand side by side")
            factor, items = self.factor(items[bool(operator) :])
            if operator == "/":
                divisors = [factor]
                while items and calls.continues_argument(self, items[0]) and not self.choose("slash"):
                    factor, items = self.factor(items)
                    divisors.append(factor)
                factors = [Quotient(_product(kind, factors), _product(Factors, divisors))]
            else:
                factors.append(factor)
                kind = Dotted if operator else kind
        if not factors:
            raise items[0].error("a formula is needed before this") if items else ValueError("a formula is missing")
        return _product(kind, factors), items

    def factor(self, items: Items) -> tuple[Expr, Items]:
        """The first factor with any argument that it takes, and the items after it."""
        found = operators.read(self, items) or calls.read(self, items)
        return found or (names.read(self, items[0]), items[1:])

    def atom(self, node: Syntax) -> Expr:
        """Something that is neither a name nor scripted."""
        match node.kind:
            case "NUMBER":
                number = read_number(node)
                return Decimal.of(node.value) if "." in node.value else number
            case "DOTS":
                return dots.GAP
            case "sum" | "term" | "run":
                return self.expression(node)
            case "group":
                return self._bracketed(node)
            case "fraction" if node.parts[0].value == "frac":
                return Quotient(self.expression(node.parts[1]), self.expression(node.parts[2]))
            case "fraction" | "choose" if node.parts[2].is_group("{") and node.parts[2].items[1:]:
                return self._multinomial(node.parts[node.kind == "fraction"], node.parts[2])
        return self._value(node)

    def _multinomial(self, top: Syntax, counts: Syntax) -> Expr:
        orders = [
            dots.GAP if item.kind == "DOTS" else factorial(self.expression(item), evaluate=False)
            for item in counts.items
        ]
        return Quotient(factorial(self.expression(top), evaluate=False), _product(Factors, orders))

    def _bracketed(self, node: Syntax) -> Expr:
        opening, inner, _ = node.parts
        match opening.value:
            case "matrix" | "determinant":
                grid = self._grid(inner)
                return Determinant(grid) if opening.value == "determinant" else grid
            case "<" if len(node.items) == 2:
                return Factors(Transpose(self.expression(node.items[0])), self.expression(node.items[1]))
            case "<":
                return moments.expectation(self, node, None)
            case "‖":
                return Norm(self.expression(inner), 2)
            case "|":
                return densities.size_of_support(self, inner) or Absolute(self.expression(inner))
            case "cases":
                return Cases.of([self._branch(row) for row in _cases_of(inner)])
            case "[" | "\\{" if inner.kind == "relation":
                return calls.indicator(self, inner)
            case "(" | "[" if inner.kind == "list" and all(
                item.is_group("(", "[") and item.items[1:] for item in node.items
            ):
                return Grid(*(GridRow(*map(self.expression, row.items)) for row in node.items))
            case "(" | "[" if inner.kind == "list":
                entries = dots.filled([self.expression(item) for item in node.items], "list")
                return entries[0] if len(entries) == 1 else Grid(*map(GridRow, entries))
        return self._group(node)

    def _grid(self, inner: Syntax) -> Expr:
        rows: list[list[Expr]] = [[]]
        for part in inner.parts if inner.kind == "list" else (inner,):
            if part.kind != "COMMA":
                rows[-1].append(self.expression(part))
            elif part.value == "\\\\":
                rows.append([])
        if len({len(row) for row in rows}) > 1:
            raise inner.error("the rows of this matrix differ in length")
        if len(rows) == 1 and dots.GAP in rows[0]:
            return Transpose(Grid(*map(GridRow, dots.filled(rows[0], "list"))))
        if len(rows[0]) == 1:
            rows = [[entry] for entry in dots.filled([row[0] for row in rows], "list")]
        if any(dots.GAP in row for row in rows):
            raise inner.error("a matrix with dots in it cannot be read")
        return Grid(*(GridRow(*row) for row in rows))

    def _branch(self, row: Syntax) -> tuple[Expr, Basic]:
        if row.kind == "guarded" and row.parts[2].kind == "list":
            return self.expression(row.parts[0]), self.conditions(row.parts[2])
        return super()._branch(row)

    def conditions(self, node: Syntax) -> Basic:
        return all_of([condition for condition, _ in read_conditions(node.items, self)])


def _cases_of(inner: Syntax) -> list[Syntax]:
    """The rows of a `cases`, each with the conditions that follow it after commas."""
    rows: list[Syntax] = []
    for item in inner.items if inner.kind == "list" else (inner,):
        if item.kind in ("guarded", "otherwise") or not rows or rows[-1].kind != "guarded":
            rows.append(item)
        else:
            value, sign, condition = rows[-1].parts
            earlier = condition.parts if condition.kind == "list" else (condition,)
            listed = Syntax("list", "", (*earlier, sign, item), condition.through(item))
            rows[-1] = Syntax("guarded", "", (value, sign, listed), rows[-1].through(item))
    return rows


def _product(kind: type[Factors], factors: list[Expr]) -> Expr:
    factors = dots.filled(factors, "product")
    return factors[0] if len(factors) == 1 else kind(*factors)
