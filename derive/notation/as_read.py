"""Working as it was read, on one line, with every bracket that the reading supplied."""

from __future__ import annotations

from sympy import Basic, Expr

from derive.core.forms import Density, Negated, Raised
from derive.core.logic import AllOf, Compare
from derive.core.nodes import Binder, Decimal, Factors, Indicator, Terms
from derive.notation.printing import Text

_MARKS = {"star": "*", "prime": "′", "plus": "⁺", "minus": "⁻"}


class AsRead(Text):
    def symbol(self, name: str) -> str:
        if name.endswith("′"):
            return self.symbol(name[:-1]) + "′"
        stem, *parts = name.lstrip("#").split("_")
        marks = [part for part in parts if part in _MARKS]
        indices = [part for part in parts if part.isdigit()]
        plain = super().symbol("_".join([stem, *(part for part in parts if part not in marks and part not in indices)]))
        return plain + "".join(map(_MARKS.__getitem__, marks)) + self.limits("", ",".join(indices)) * bool(indices)

    def terms(self, total: Expr) -> list[str]:
        return self.terms_as_written(total) if isinstance(total, Terms) else super().terms(total)

    def _Factors(self, node: Expr) -> str:
        def shown(factor: Expr, is_last: bool) -> str:
            is_open = isinstance(factor, Binder) or type(factor).__name__ == "Derivative"
            return self.fence(self(factor)) if is_open and not is_last else self._closed(factor)

        return "·".join(shown(factor, index == len(node.args) - 1) for index, factor in enumerate(node.args))

    _Dotted = _Factors

    def _Quotient(self, node: Expr) -> str:
        top, bottom = node.args
        if isinstance(top, Decimal) and bottom == 100:
            return f"{self(top)}%"
        is_clear = self.is_atom(top) or isinstance(top, Raised | Factors)
        above = self(top) if is_clear else self.fence(self(top))
        return f"{above}/{self(bottom) if isinstance(bottom, Raised) else self.operand(bottom)}"

    def _log(self, node: Expr) -> str:
        return self.call(self.limits("log", self(node.args[1])) if node.args[1:] else "log", node.args[0])

    _LogBase = _log

    def _Raised(self, node: Expr) -> str:
        return self.power(*node.args) if node.args[1] != 1 else self.raised(self.operand(node.args[0]), node.args[1])

    def _Element(self, node: Expr) -> str:
        return self.limits(self.operand(node.args[0]), ",".join(map(self, node.args[1:])))

    def _bounded(self, sign: str, node: Binder) -> str:
        body = self.fence(self(node.body)) if isinstance(node.body, Terms | Negated) else self(node.body)
        if len(node.args) < 4:
            return f"{self.limits(sign, self(node.variable))} {body}"
        return f"{self.limits(sign, f'{self(node.variable)}={self(node.low)}', self(node.high))} {body}"

    def _Sum(self, node: Binder) -> str:
        return self._bounded("Σ", node)

    def _Product(self, node: Binder) -> str:
        return self._bounded("Π", node)

    _SumOver, _ProductOver = _Sum, _Product

    def _Listed(self, node: Binder) -> str:
        return self.fence(f"{self(node.body)} for {self(node.variable)} = {self(node.low)}, …, {self(node.high)}")

    def _Compare(self, node: Compare) -> str:
        """A union of many events is held as a count of them, and an intersection as a product."""
        many = node.operands[0]
        parts = many.args if isinstance(many, Terms | Factors) else (many,)
        flags = [part.body if isinstance(part, Binder) else part for part in parts]
        if node.operators != (">",) or node.operands[1] != 0 or not all(isinstance(flag, Indicator) for flag in flags):
            return super()._Compare(node)
        shown = [self(part).replace("Σ", "⋃", 1).replace("Π", "⋂", 1).replace("1{", "{") for part in parts]
        return (" ∪ " if isinstance(many, Terms) else " ∩ ").join(shown)

    def _Limit(self, node: Binder) -> str:
        return f"{self.limits('lim', f'{self(node.variable)}→{self(node.args[2])}')} {self.factor(node.body)}"

    def _At(self, node: Binder) -> str:
        return self.limits(self.fence(self(node.body), "["), f"{self(node.variable)}={self(node.args[2])}")

    def _Derivative(self, node: Expr) -> str:
        body, by, order = node.args
        top, bottom = (
            ("∂", self.operand(by)) if order == 1 else (self.raised("∂", order), self.raised(self.operand(by), order))
        )
        return f"{top}/∂{bottom} {self.fence(self(body), '[')}"

    def _Grid(self, node: Expr) -> str:
        return self.fence("; ".join(", ".join(map(self, row.args)) for row in node.args), "[")

    def _factorial2(self, node: Expr) -> str:
        return self.operand(node.args[0]) + "!!"

    def _given(self, parts: tuple[Basic, ...], condition: tuple[Basic, ...]) -> str:
        known = [part for each in condition for part in (each.args if isinstance(each, AllOf) else (each,))]
        return ", ".join(map(self, parts)) + f" | {', '.join(map(self, known))}" * bool(known)

    def _Expectation(self, node: Expr) -> str:
        return f"E[{self._given(node.args[:1], node.args[1:])}]"

    def _Under(self, node: Expr) -> str:
        return self.limits("E", self(node.args[1])) + self.fence(self(node.args[0]), "[")

    def _Variance(self, node: Expr) -> str:
        return f"Var({self._given(node.args[:1], node.args[1:])})"

    def _Covariance(self, node: Expr) -> str:
        return f"Cov({self._given(tuple(dict.fromkeys(node.args[:2])), node.args[2:])})"

    def _Pinned(self, node: Expr) -> str:
        variable, value = map(self, node.args)
        if node.args[1] in (0, 1) and not variable.startswith(("X", "Y", "Z")) and variable[0].isupper():
            return variable if node.args[1] == 1 else f"not {variable}"
        return value if variable.lower() == value.lower() else f"{variable} = {value}"

    def _Density(self, node: Density) -> str:
        parameters = "".join(f"; {self(each)}" for each in node.args[3].args)
        is_event = all(pin.args[1].is_number for pin in node.pins)
        letter = "P" if is_event and node.measure == "p" else self.symbol(node.measure)
        return f"{letter}({self._given(node.pins, node.given)}{parameters})"

    def _Distributed(self, node: Expr) -> str:
        return f"{node.args[0].name}({self(node.args[1])}; {', '.join(map(self, node.args[2:]))})"

    def _Unknown(self, node: Expr) -> str:
        return self.call(self.symbol(node.args[0].name.replace("_*", "")), *node.args[1:])


def as_read(expression: Basic) -> str:
    return AsRead()(expression)
