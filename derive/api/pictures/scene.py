"""What every picture starts from: the derivation, the user's values, a generator, and the notes so far."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any

import numpy as np
from sympy import Basic, Expr, Rational, Symbol

from derive.api.derivation import Derivation
from derive.codegen.python import identifier
from derive.core.errors import InputError
from derive.core.logic import equation
from derive.core.picture import Panel, Picture
from derive.core.solution import Prose
from derive.core.tensors import Blocks
from derive.notation.matrices.problems import read_numbers
from derive.notation.printing import Text
from derive.numeric.quadrature import Array
from derive.numeric.typical import typical_point
from derive.render.page import words

DRAWS = 20_000
_LONGEST_ANSWER = 64
_MOST_STATED_ENTRIES = 9


class NoPicture(Exception):
    """The question has nothing to draw, whatever its values."""


def number(value: Any) -> str:
    """A number, a vector or a matrix, to four digits."""
    if np.ndim(value):
        entries = ", ".join(map(number, value))
        return f"({entries})" if np.ndim(value) == 1 else f"[{entries.replace('(', '[').replace(')', ']')}]"
    shown = f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{float(value) + 0.0:.4g}"
    return shown.replace("nan", "undefined").replace("inf", "∞").replace("-", "−")


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


class Scene:
    def __init__(self, derivation: Derivation, seed: int, wishes: dict[str, Any]) -> None:
        self.derivation, self.solution, self.verb = derivation, derivation.solution, derivation.verb
        self.seed, self.generator = seed, np.random.default_rng(seed)
        self.show = derivation._page.printer(Text)
        self.notes: list[str] = []
        # What runs along an axis. The z of P(X < z) is given a value instead.
        self.variable = None if self.verb == "probability" else self.solution.argument
        self._wishes = wishes
        # The keywords that this picture takes, and the values that it states.
        self._offered: dict[str, None] = {}
        self._stated: dict[str, str] = {}

    def wish(self, symbol: Symbol) -> Array | None:
        """The user's value for it, under its keyword in `numpy()` or its name as typed or printed."""
        self._offered[identifier(symbol)] = None
        key = next((key for key in (identifier(symbol), symbol.name, self.show(symbol)) if key in self._wishes), None)
        if key is None:
            return None
        self._offered.setdefault(key)
        value = self._wishes[key]
        value = read_numbers(value) if isinstance(value, str) else value
        if isinstance(value, Blocks):
            value = [list(row) if row[1:] else row[0] for row in value.args]
        with suppress(TypeError, ValueError, OverflowError):
            if np.isfinite(array := np.asarray(value, dtype=float)).all() and array.size:
                return array
        raise InputError(f"{key} must be finite numbers, and not {self._wishes[key]!r}")

    def wished(self, symbols: Iterable[Symbol]) -> dict[Symbol, Expr]:
        found = {symbol: value for symbol in symbols if (value := self.wish(symbol)) is not None}
        if arrays := [symbol for symbol, value in found.items() if value.ndim]:
            raise InputError(f"{self.show(arrays[0])} must be one number")
        return {symbol: Rational(repr(float(value))) for symbol, value in found.items()}

    def choose(
        self,
        symbols: Iterable[Symbol],
        domain: Sequence[Basic] | None = None,
        hints: Mapping[Symbol, Any] | None = None,
    ) -> dict[Symbol, Expr]:
        """The user's values, and typical ones for the rest: where the result's conditions hold, if they can."""
        solution = self.solution
        roles = {
            s: role for law in solution.laws if law.origin for role, a in law.origin.arguments for s in a.free_symbols
        }
        order = [*roles]
        listed = sorted({*symbols}, key=lambda s: (order.index(s) if s in order else len(order), s.name))
        wished = self.wished(listed)
        known = {s: value for s, value in solution.values.items() if value.free_symbols <= {*listed, *solution.values}}
        required, preferred = (
            [each for each in group if each.free_symbols <= {*listed, *known}]
            for group in (solution.domain if domain is None else domain, (c.relation for c in solution.conditions))
        )
        for conditions in ([*required, *preferred], required):
            if (point := typical_point(listed, conditions, known | wished, roles, hints or {})) is not None:
                self.state({symbol: float(point[symbol]) for symbol in listed})
                return point
        needs = [each for each in required if each.free_symbols & wished.keys()] or required
        raise InputError(f"these values are not possible: the question needs {' and '.join(map(self.show, needs))}")

    def state(self, values: Mapping[Symbol, Any]) -> None:
        for symbol, value in values.items():
            is_short = np.size(value) <= _MOST_STATED_ENTRIES
            shown = f"= {number(value)}" if is_short else f"of size {'×'.join(map(str, np.shape(value)))}"
            self._stated[self.show(symbol)] = shown

    def result(self, point: Mapping[Symbol, Any]) -> Any:
        """What `numpy()` gives there."""
        generated = self.derivation._generated
        point = {**point, **{Symbol(s.name[:-2]): value**0.5 for s, value in point.items() if s.name.endswith("^2")}}
        arguments = {identifier(symbol): point[symbol] for symbol in generated.parameters if symbol in point}
        for name, parameter in signature(generated.function).parameters.items():
            if name not in arguments and parameter.default is parameter.empty:
                raise NoPicture(f"its answer needs a value for {name}, which varies")
        return generated.function(**arguments)

    def valued(self, subject: Basic, value: Any) -> str:
        return f"{self.show(subject)} = {number(value)}"

    def note(self, sentence: str) -> None:
        self.notes += [sentence] * (sentence not in self.notes)

    def note_value(self, value: Any) -> None:
        """The answer as a number, unless the heading already has it so."""
        result = self.solution.result
        if not (result.is_Rational or (result.is_Atom and result.is_number)) or self.solution.unit:
            unit = self.solution.unit * bool(np.isfinite(value))
            self.note(f"{self.valued(self.solution.subject, value)} {unit}".strip() + ".")

    def explain(self, symbol: Basic) -> None:
        """Repeat the sentence in which the working made up this name."""
        for block in self.solution.blocks:
            if isinstance(block, Prose) and block.template.lstrip().startswith("Let {}"):
                named = block.formulas[0]
                if symbol in (named, *named.args[:1]) and len(sentence := words(block, self.show)) < 100:
                    self.note(sentence.strip())

    def finished(self, panels: Sequence[Panel]) -> Picture:
        if strays := sorted(self._wishes.keys() - self._offered.keys()):
            takes = f"it takes {', '.join(self._offered)}" if self._offered else "it takes no values"
            raise InputError(f"this picture has no {strays[0]} to set; {takes}")
        solution = self.solution
        answer = ",  ".join(map(self.show, solution.answers or [equation(solution.subject, solution.result)]))
        is_short = len(answer) <= _LONGEST_ANSWER and "\n" not in answer
        stated = ", ".join(f"{name} {value}" for name, value in self._stated.items())
        notes = [f"Drawn with {stated}."] * bool(stated) + self.notes
        return Picture(solution.title, answer * is_short, panels, notes)
