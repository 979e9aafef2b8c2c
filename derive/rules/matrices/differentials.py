"""The differential of each node, in terms of those of its arguments. A node with no rule is never taken for a constant.

Derivatives, gradients and Jacobians all come from this one table: `adjoints` turns a differential into each of them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from sympy import Add, Basic, Expr, Mul, S, Symbol, ceiling, exp, floor, log

from derive.core import tensors
from derive.core.algebra import differentiate
from derive.core.errors import CannotDerive
from derive.core.forms import Product
from derive.core.logic import Compare, all_of, equation, negate
from derive.core.nodes import Absolute, Cases, Extremum, Indicator, Maximum, Sign, Sum
from derive.core.products import (
    delta,
    entry,
    entrywise,
    inner,
    inverse,
    product,
    rebuilt,
    replaced,
    shaped,
    total,
    trace,
    transposed,
)
from derive.core.solution import Prose
from derive.core.space import Space, arrays_in
from derive.core.tensors import (
    Array,
    Chained,
    Determinant,
    Differential,
    Norm,
    Ones,
    Partial,
    Sigmoid,
    Softmax,
    names_in,
    shape_of,
    stem_of,
)

_LINEAR = (Sum, tensors.Transposed, tensors.Trace, tensors.Diag, tensors.DiagonalOf, tensors.Entry)
_U = Symbol("u")
_SLOPES: dict[type, Callable[[Expr], Expr]] = {
    Sigmoid: lambda u: Sigmoid(u) * (1 - Sigmoid(u)),
    tensors.Softplus: Sigmoid,
    tensors.Relu: lambda u: Indicator(Compare(u, ">", 0)),
    Absolute: Sign,
}
_STEPS = (Sign, Indicator, floor, ceiling)
_LINEAR_FUNCTION = Prose("derivative of a linear function")
Step = tuple[Expr, Prose]


@dataclass
class Differentiator:
    variable: Expr
    space: Space
    # Where the formula has no derivative: at a kink it is continuous, and at a jump it may not be.
    kinks: dict[Basic, None] = field(default_factory=dict)
    jumps: dict[Basic, None] = field(default_factory=dict)

    def moves(self, node: Basic) -> bool:
        stem, own = stem_of(self.variable), self.variable.args[2:]
        if stem not in names_in(node):
            return False
        # x₂ does not move with x₁.
        is_numbered = any(index.is_Integer for index in own)
        return not is_numbered or any(S.Zero not in map(delta, a.indices, own, a.axes) for a in arrays_in(node, stem))

    def opened(self, node: Expr) -> Expr:
        """The differential, taken through everything linear."""
        if not self.moves(node):
            return S.Zero
        if node == self.variable:
            return Differential(node)
        if isinstance(node, Array):
            return self._of_part(node)
        moving = [arg for arg in node.args if self.moves(arg)]
        if node.is_Add:
            return shaped(Add(*map(self.opened, moving)), shape_of(node))
        if (isinstance(node, _LINEAR) and moving == [node.args[0]]) or (
            isinstance(node, Mul | Chained) and not moving[1:]
        ):
            return rebuilt(node, lambda arg: self.opened(arg) if arg is moving[0] else arg)
        return Differential(node)

    def _of_part(self, node: Array) -> Expr:
        variable = self.variable
        if not isinstance(variable, Array) or node.stem != variable.stem or any(map(self.moves, node.indices)):
            raise CannotDerive("an index has no derivative")
        rest = node.indices[len(variable.indices) :]
        deltas = map(delta, node.indices, variable.indices, node.axes)
        return entrywise(*deltas, entry(Differential(variable), *rest) if rest else Differential(variable))

    def inner(self, node: Expr) -> Expr:
        """The inner derivative of a chain rule. That of a linear function gets a step of its own."""
        if isinstance(node, tensors.Transposed):
            return transposed(self.inner(node.args[0]))
        change, is_name = self.opened(node), isinstance(node, Array | Symbol)
        return change if change is S.Zero or is_name or self.pending(change) else Differential(node)

    def step(self, node: Expr) -> Step:
        if (change := self.opened(node)) != Differential(node):
            return change, _LINEAR_FUNCTION
        if node.is_Mul or isinstance(node, Chained):
            return self._product(node)
        if node.is_Pow:
            return self._power(node)
        if isinstance(node, _STEPS):
            self.jumps[node] = None
            return S.Zero, Prose("a step function is flat between its jumps")
        method = getattr(self, f"_{type(node).__name__}", self._function)
        found: Step = method(node)
        return found

    def _chain(self, argument: Expr, fact: Basic) -> Prose:
        return Prose("{}" if argument == self.variable else "chain rule, with {}", fact)

    def _function(self, node: Expr) -> Step:
        slots = [_U] if len(node.args) == 1 else [Symbol(f"u_{at}") for at, _ in enumerate(node.args, 1)]
        if isinstance(node, tensors.Structure):
            raise CannotDerive(f"no rule handles {type(node).__name__} here")
        pattern, values = node.func(*slots), dict(zip(slots, node.args, strict=True))
        moving = [slot for slot in slots if self.moves(values[slot])]
        slopes = {s: _SLOPES[type(node)](s) if type(node) in _SLOPES else differentiate(pattern, s) for s in moving}
        if isinstance(node, Absolute | tensors.Relu):
            self.kinks[equation(node.args[0], 0)] = None
        terms = (entrywise(slope.xreplace(values), self.inner(values[slot])) for slot, slope in slopes.items())
        return Add(*terms), self._chain(values[moving[0]], equation(Partial(pattern, moving[0]), slopes[moving[0]]))

    def _product(self, node: Expr) -> Step:
        parts, join = node.args, product if isinstance(node, Chained) else entrywise
        below = [part for part in parts if node.is_Mul and part.is_Pow and part.exp == -1 and self.moves(part)]
        top, bottom = Mul(*(part for part in parts if part not in below)) if below else S.One, 1 / Mul(*below)
        if self.moves(top):
            change = entrywise(bottom, self.inner(top)) - entrywise(top, self.inner(bottom))
            return entrywise(change, bottom**-2), Prose("quotient rule")
        terms = (join(*parts[:at], self.inner(part), *parts[at + 1 :]) for at, part in enumerate(parts))
        return Add(*terms), Prose("product rule")

    def _power(self, node: Expr) -> Step:
        base, exponent = node.args
        if isinstance(base, Norm) and exponent == base.args[1] and not self.moves(exponent):
            return exponent * self._along(*base.args), Prose(
                f"chain rule for a {'squared' if exponent == 2 else 'power of a'} norm"
            )
        if isinstance(base, Absolute) and exponent.is_even:
            return self._power(base.args[0] ** exponent)
        by_base = entrywise(exponent, base ** (exponent - 1), self.inner(base))
        if not self.moves(exponent):
            return by_base, Prose("power rule" if base == self.variable else "chain rule, with the power rule")
        return by_base + entrywise(node, log(base), self.inner(exponent)), Prose(
            "{}", equation(Symbol("a") ** _U, exp(_U * log(Symbol("a")), evaluate=False))
        )

    def _along(self, array: Expr, order: Expr) -> Expr:
        """The differential of ‖u‖ᵖ/p."""
        slope = array if order == 2 else entrywise(Sign(array), Absolute(array) ** (order - 1))
        return inner(slope, self.inner(array))

    def _Norm(self, node: Expr) -> Step:
        array, order = node.args
        if self.moves(order):
            raise CannotDerive("no rule differentiates by the order of a norm")
        index = [Symbol(name) for name, length in zip("jk", shape_of(array), strict=True) if length != 1]
        self.kinks[equation(entry(array, *index) if order == 1 and not names_in(array) & set(index) else array, 0)] = (
            None
        )
        return node ** (1 - order) * self._along(array, order), Prose("chain rule for the {}-norm", order)

    def _log(self, node: Expr) -> Step:
        argument = node.args[0]
        matrix = argument.args[0] if isinstance(argument, Absolute) else argument
        if isinstance(matrix, Determinant):
            return self._relative(matrix.args[0]), Prose("Jacobi's formula for a log-determinant")
        if isinstance(argument, Softmax):
            change = self.inner(argument.args[0])
            return change - entrywise(inner(argument, change), Ones(*shape_of(node))), Prose(
                "chain rule for the log of a softmax"
            )
        return self._function(node)

    def _relative(self, matrix: Expr) -> Expr:
        return trace(product(inverse(matrix), self.inner(matrix)))

    def _Determinant(self, node: Expr) -> Step:
        return node * self._relative(node.args[0]), Prose("Jacobi's formula")

    def _Inverse(self, node: Expr) -> Step:
        return product(-1, node, self.inner(node.args[0]), node), Prose("differential of an inverse")

    def _Softmax(self, node: Softmax) -> Step:
        change = self.inner(node.args[0])
        return entrywise(node, change) - product(node, transposed(node), change), Prose("the Jacobian of softmax")

    def _Maximum(self, node: Extremum) -> Step:
        first, second = sorted(node.args, key=self.moves, reverse=True)
        wins = Compare(first, ">" if isinstance(node, Maximum) else "<", second)
        self.kinks[equation(first, second)] = None
        parts = (entrywise(Indicator(test), self.inner(part)) for test, part in ((wins, first), (negate(wins), second)))
        return Add(*parts), Prose(f"follow the {'larger' if isinstance(node, Maximum) else 'smaller'} argument")

    _Minimum = _Maximum

    def _Cases(self, node: Cases) -> Step:
        terms, earlier = [], list[Basic]()
        for value, condition in node.branches:
            test = all_of([*earlier, condition])
            terms.append(entrywise(S.One if test is S.true else Indicator(test), self.inner(value)))
            if condition is not S.true:
                self.jumps |= {Indicator(condition): None} if self.moves(condition) else {}
                earlier.append(negate(condition))
        return Add(*terms), Prose("differentiate each case")

    def _Greatest(self, node: tensors.Greatest) -> Step:
        other = self.space.fresh("l m r")
        top = replaced(node, {node.variable: other})
        wins = Indicator(Compare(node.body, ">=", top))
        self.kinks[Symbol("#tie")] = None
        change = total(wins * self.inner(node.body), *node.args[1:])
        return change / total(wins, *node.args[1:]), Prose("follow the largest term")

    def _Product(self, node: Product) -> Step:
        other = self.space.fresh("j k l")
        is_other = 1 - delta(other, node.variable, node.high - node.low + 1)
        rest = Product(replaced(node.body, {node.variable: other}) ** is_other, other, node.low, node.high)
        return total(rest * self.inner(node.body), *node.args[1:]), Prose("product rule")

    def pending(self, line: Basic) -> list[Expr]:
        if isinstance(line, Differential):
            return [] if line.args[0] == self.variable else [line.args[0]]
        return list(dict.fromkeys(node for arg in line.args if has_differential(arg) for node in self.pending(arg)))

    def lines(self, formula: Expr) -> list[Step]:
        """From the differential of the formula to one with nothing pending, one rule at a time."""
        line, lines = self.opened(formula), []
        if line != Differential(formula) or formula == self.variable:
            lines.append(
                (
                    line,
                    Prose("linearity")
                    if self.pending(line)
                    else _LINEAR_FUNCTION
                    if line != 0
                    else Prose("a constant"),
                )
            )
        steps: dict[Expr, Step] = {}
        while waiting := self.pending(line):
            steps |= {node: self.step(node) for node in waiting if node not in steps}
            reason = min((steps[node][1] for node in waiting), key=lambda why: why == _LINEAR_FUNCTION)
            chosen = [node for node in waiting if _rule_of(steps[node][1]) == _rule_of(reason)]
            line = _put(line, {Differential(node): steps[node][0] for node in chosen})
            lines.append((line, max((steps[node][1] for node in chosen), key=lambda why: len(why.template))))
        return lines

    def whole(self, formula: Expr) -> Expr:
        return self.lines(formula)[-1][0]


def _rule_of(reason: Prose) -> object:
    """A rule is the same with the chain rule and without."""
    return reason.formulas or reason.template.removeprefix("chain rule, with the ")


def has_differential(node: Basic) -> bool:
    return isinstance(node, Differential) or (not isinstance(node, Array) and any(map(has_differential, node.args)))


def _put(line: Expr, values: dict[Expr, Expr]) -> Expr:
    if isinstance(line, Differential):
        return shaped(values.get(line, line), shape_of(line))
    return rebuilt(line, lambda arg: _put(arg, values)) if has_differential(line) else line
