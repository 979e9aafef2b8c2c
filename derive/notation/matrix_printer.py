"""Printing what acts on vectors and matrices."""

from __future__ import annotations

import re
from abc import abstractmethod

from sympy import Expr, S, exp, log

from derive.core.forms import (
    OPTIMA,
    ArgOptimum,
    Change,
    Derivative,
    Determinant,
    Element,
    Gradient,
    Hadamard,
    Identity,
    Juxtaposed,
    Kronecker,
    Labelled,
    Negated,
    Raised,
    Transpose,
)
from derive.core.nodes import Binder, Cases, Node, Quotient, Sum, Terms
from derive.notation.printer import Printer

_WORDS = {"Trace": "tr", "Diagonal": "diag", "Stacked": "vec", "Softmax": "softmax"}
_LOOSE = (Negated, Raised, Derivative, Gradient, Change, Hadamard, Kronecker, Determinant, Transpose, Cases)
# The longest formula that goes inside the fraction of its derivative.
_LONGEST_NUMERATOR = 40


class Sizes(Node):
    """n × d"""


class MatrixPrinter(Printer):
    @abstractmethod
    def turned(self, base: str) -> str:
        """With the sign of a transpose."""

    def is_atom(self, expression: Expr) -> bool:
        return not isinstance(expression, _LOOSE) and super().is_atom(expression)

    def terms(self, total: Expr) -> list[str]:
        is_arranged = isinstance(total, Terms) and any(isinstance(term, Negated) for term in total.args)
        return self.terms_as_written(total) if is_arranged else super().terms(total)

    def terms_as_written(self, total: Expr) -> list[str]:
        signed = [(self.mark("minus"), t.args[0]) if isinstance(t, Negated) else ("+", t) for t in total.args]
        written = [f" {sign} {self.term(term)}" for sign, term in signed]
        return [written[0][3:] if signed[0][0] == "+" else signed[0][0] + written[0][3:], *written[1:]]

    def term(self, term: Expr) -> str:
        return self.fence(self(term)) if isinstance(term, Terms | Negated) or term.is_Add else self(term)

    def _Negated(self, node: Expr) -> str:
        return self.mark("minus") + self.term(node.args[0])

    def _reaches_on(self, factor: Expr) -> bool:
        """Whether it would take in a factor that follows it."""
        if isinstance(factor, Juxtaposed):
            return self._reaches_on(factor.args[-1])
        if isinstance(factor, Derivative):
            return not self._is_one_fraction(factor) or not self.fraction_is_clear()
        return isinstance(factor, Binder | Gradient | Determinant)

    def _closed_factor(self, factor: Expr, is_last: bool) -> str:
        if is_last:
            return self.factor(factor)
        is_log = isinstance(factor, log) or (isinstance(factor, Juxtaposed) and isinstance(factor.args[-1], log))
        return (
            self.fence(self(factor))
            if self._reaches_on(factor)
            else self._closed(factor)
            if is_log
            else self.factor(factor)
        )

    def _Juxtaposed(self, node: Expr) -> str:
        shown = []
        for index, factor in enumerate(node.args, 1):
            is_last = index == len(node.args)
            is_slanted = (isinstance(factor, Derivative) or self._is_fraction(factor)) and not self.fraction_is_clear()
            if isinstance(factor, Hadamard) or (is_slanted and not (is_last and isinstance(factor, Derivative))):
                shown.append(self.fence(self(factor)))
            else:
                shown.append(self._closed_factor(factor, is_last))
        return self.juxtapose(shown)

    def _Hadamard(self, node: Expr) -> str:
        def shown(factor: Expr, is_last: bool) -> str:
            is_wide = isinstance(factor, Juxtaposed) or (isinstance(factor, Quotient) and not self.fraction_is_clear())
            return self.fence(self(factor)) if is_wide else self._closed_factor(factor, is_last)

        sign = self.mark("odot" if isinstance(node, Hadamard) else "otimes")
        return f" {sign} ".join(shown(factor, index == len(node.args)) for index, factor in enumerate(node.args, 1))

    _Kronecker = _Hadamard

    def _Raised(self, node: Expr) -> str:
        base, exponent = node.args
        return (
            self.root(base) if exponent is S.Half and base is not S.Exp1 else self.raised(self.operand(base), exponent)
        )

    def _Transpose(self, node: Expr) -> str:
        return self.turned(self.operand(node.args[0]))

    def _Element(self, node: Expr) -> str:
        indices = [self.script(index) for index in node.args[1:]]
        base = self.operand(node.args[0])
        if node.args[0].is_Symbol and node.args[0].name in self.indexed_above:
            return self.numbered(self._with_indices(base, indices[1:]), indices[0])
        return self._with_indices(self.fence(base) if re.search(r"_(\{\w*\}|\w)$", base) else base, indices)

    def _with_indices(self, base: str, indices: list[str]) -> str:
        joint = "" if all(len(index) == 1 for index in indices) and indices != ["k", "l"] else ","
        return self.limits(base, joint.join(indices)) if indices else base

    def _Labelled(self, node: Expr) -> str:
        is_typed_above = isinstance(node.args[0], Raised) and isinstance(node.args[1], Element)
        return self(node.args[is_typed_above and "x_i" in self.notation])

    def _Enclosed(self, node: Expr) -> str:
        return self.fence(self(node.args[0]))

    def _Norm(self, node: Expr) -> str:
        bars = self.fence(self(node.args[0]), "norm")
        return bars if node.args[1] == 2 else self.limits(bars, self(node.args[1]))

    def _Determinant(self, node: Expr) -> str:
        name, matrix = self.function_name("det"), node.args[0]
        return f"{name} {self(matrix)}" if self.is_atom(matrix) else self.call(name, matrix)

    def _log(self, node: Expr) -> str:
        argument = node.args[0]
        if isinstance(argument, Determinant) and len(node.args) == 1 and not self._brackets_logs:
            return f"{self.natural_log} {self(argument)}"
        return super()._log(node)

    def _Identity(self, node: Expr) -> str:
        letter = "I" if type(node) is Identity else self.mark("ones")
        return self.limits(letter, self(node.args[0])) if node.args else letter

    _Ones = _Identity

    def _function(self, call: Expr) -> str:
        word = _WORDS.get(type(call).__name__)
        return self.call(self.function_name(word), *call.args) if word else super()._function(call)

    def _Product(self, node: Binder) -> str:
        sign = self.limits(self.mark("product"), f"{self(node.variable)}={self(node.low)}", self(node.high))
        return f"{sign} {self.factor(node.body)}"

    def _IntegralOver(self, node: Expr) -> str:
        return f"{self.mark('integral')} {self.factor(node.args[0])}{self.mark('thin')}d{self(node.args[1])}"

    _Antiderivative = _IntegralOver

    def _Optimum(self, node: Binder) -> str:
        word = "arg" * isinstance(node, ArgOptimum) + next(
            word for word, sign in OPTIMA.items() if sign == node.args[2]
        )
        return f"{self.limits(self.function_name(word), self(node.variable))} {self.operand(node.body)}"

    _ArgOptimum = _Optimum

    def _is_one_fraction(self, node: Expr) -> bool:
        body = node.args[0]
        return self.is_name(body) or (
            self.fraction_is_clear()
            and len(self(body)) < _LONGEST_NUMERATOR
            and "\\frac" not in self(body)
            and "\\sum" not in self(body)
        )

    def is_name(self, formula: Expr) -> bool:
        formula = formula.args[1] if isinstance(formula, Labelled) else formula
        return bool((formula.args[0] if isinstance(formula, Element) else formula).is_Symbol)

    def _Derivative(self, node: Expr) -> str:
        body, by, order = node.args
        sign, variables = self.mark("partial"), [self.power(by, order) if order != 1 else self(by)]
        if isinstance(body, Derivative) and order == body.args[2] == 1:
            body, variables, order = body.args[0], [*variables, self(body.args[1])], S(2)
        top = sign if order == 1 else self.raised(sign.strip(), order) + sign[len(sign.strip()) :]
        below = [self.mark("thin").strip().join(sign + variable for variable in variables)]
        acted_on = self(body) if self.is_name(body) else self.operand(body)
        if self._is_one_fraction(Derivative(body, by, 1)):
            return self.fraction([top + acted_on], below)
        return f"{self.fraction([top.strip()], below)} {self._argument(body)}"

    def _argument(self, body: Expr) -> str:
        is_plain = (
            self.is_atom(body)
            or isinstance(body, log | Raised | exp | Sum)
            or (body.is_Pow and not self._is_fraction(body))
        )
        return self(body) if is_plain else self.fence(self(body))

    def _Gradient(self, node: Expr) -> str:
        body, by, order = node.args
        sign = self.mark("nabla") if order == 1 else self.raised(self.mark("nabla"), order)
        return f"{self.limits(sign, self(by))} {self._argument(body)}"

    def _Nabla(self, node: Expr) -> str:
        name, order = node.args
        return (
            (self.mark("nabla") if order == 1 else self.raised(self.mark("nabla"), order))
            + self.mark("gap")
            + self(name)
        )

    def _Definite(self, node: Expr) -> str:
        words = "positive definite" if type(node).__name__ == "Definite" else "positive semidefinite"
        return f"{self(node.args[0])} {self.plain_words(words)}"

    _Semidefinite = _Definite

    def _Change(self, node: Expr) -> str:
        body = node.args[0]
        sign = self.limits(self.mark("d"), self(node.args[1])) + " " if node.args[1:] else self.mark("d")
        return sign + (self(body) if self.is_name(body) else self.fence(self(body)))

    def _Reals(self, node: Expr) -> str:
        return self.raised(self.mark("reals"), Sizes(*node.args)) if node.args else self.mark("reals")

    def _Sizes(self, node: Expr) -> str:
        return self.mark("by").join(map(self, node.args))

    def _Phrase(self, node: Expr) -> str:
        return self.plain_words(node.args[0].name).replace("{ ", "{")

    def _Said(self, node: Expr) -> str:
        return self.mark("space").join(map(self, node.args))

    def _Described(self, node: Expr) -> str:
        return f"{self(node.args[0])} {self.plain_words(node.args[1].name)}"

    @abstractmethod
    def plain_words(self, words: str) -> str: ...
