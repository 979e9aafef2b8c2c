"""A function of a question, with every other name given a value, as a function of one flat vector."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol

from derive.api.pictures.arrays import Arguments, answer_of, call, chosen, compiled_formula
from derive.api.pictures.framing import POINTS, contours, grid, heights_on, padded
from derive.api.pictures.scene import NoPicture, Scene
from derive.core.calculation import Compiled, for_all
from derive.core.nodes import Indicator
from derive.core.picture import Axis, Mark, Panel, Series, Window
from derive.core.tensors import Array, is_scalar, names_in, stem_of
from derive.numeric import quadrature
from derive.numeric.optimum_check import Surface

Vector = quadrature.Array
_EXAMPLES, _RATE = 20, 0.1
_SIDE, _LONGEST_FORMULA = 91, 90
# In entries of the data times evaluations.
_BUDGET = 2 * 10**8


class Graph:
    def __init__(self, scene: Scene) -> None:
        calculation = scene.solution.calculation
        assert calculation is not None
        self.scene, self.calculation, space = scene, calculation, calculation.space
        if not is_scalar(calculation.formula):
            raise NoPicture("the function's value is not one number")
        self.variables = list(dict.fromkeys(getattr(each, "whole", each) for each in calculation.variables))
        self.stems = [stem_of(each) for each in self.variables]
        self.function, self.answer = self.compiled(calculation.formula), answer_of(scene)
        ranges = (each for each in (*space.conditions, *calculation.domain) if names_in(each) & set(self.stems))
        self._tests = [
            self.compiled(Indicator(for_all(each))) for each in ranges if not each.has(*space.arrays.values())
        ]
        indices = [index for each in calculation.variables for index in getattr(each, "indices", ())]
        self.is_at_a_point = calculation.kind == "equal"
        names = [name for name in (*self.function.names, *self.answer.names) if name not in {*space.indices, *indices}]
        own = [space.arrays.get(stem, stem) for stem in self.stems]
        others = [name for name in names if stem_of(name) not in self.stems]
        # A counterexample holds at its own values of the other names.
        fixed = calculation.chords[0].fixed if calculation.chords else {}
        ends = dict(zip(own, calculation.chords[0].ends[0], strict=True)) if calculation.chords else {}
        names = [*own * self.is_at_a_point, *others]
        self._bench, self.arguments = chosen(scene, names, *self._plan(own, others), {**fixed, **ends}, own)
        scene.state({stem_of(name): value for name, value in fixed.items()})
        self.shapes = [self._bench.pieces(each)[1] for each in own]
        self.size = sum(int(np.prod(shape)) for shape in self.shapes)
        named = (
            name for name, body in scene.solution.definitions.items() if body == calculation.write(calculation.formula)
        )
        of_fit = {"mle": "minus the log-likelihood", "map_estimate": "minus the log-posterior"}
        self.name = of_fit.get(scene.verb) or scene.show(next(named, Symbol("f")))
        if (
            scene.verb not in of_fit
            and len(formula := scene.show(calculation.write(calculation.formula))) < _LONGEST_FORMULA
        ):
            scene.note(f"{self.name} = {formula}.")

    def _plan(self, own: list[Expr], others: list[Expr]) -> tuple[dict[Symbol, int], Any, dict[Symbol, float]]:
        """A variable has two entries, so that it can be drawn, and there are enough examples to fit it to."""
        dimensions = {size for each in own for axis in getattr(each, "axes", ()) for size in axis.free_symbols}
        counts = {size for each in others if isinstance(each, Array) for size in each.axes[0].free_symbols}
        descent = self.calculation.descent

        def is_usable(arguments: Arguments) -> bool:
            if self.calculation.kind in ("convexity", "descent"):
                return True
            found = call(self.answer, arguments)
            values = [*(found.values() if isinstance(found, dict) else [found])]
            values += [call(self.function, arguments)] if self.is_at_a_point else []
            return all(np.isfinite(value).all() for value in values)

        hints = {descent.rate: _RATE, descent.momentum: 0.9} if descent else {}
        return dict.fromkeys(counts - dimensions, _EXAMPLES), is_usable, hints

    def compiled(self, formula: Basic) -> Compiled:
        return compiled_formula(self.calculation, formula)

    def flat(self, parts: Iterable[Any]) -> Vector:
        return np.concatenate([np.ravel(part) for part in parts]).astype(float)

    def at(self, point: Vector) -> Arguments:
        """A variable such as σ² is passed as its root."""
        arguments, start = dict(self.arguments), 0
        for variable, shape in zip(self.variables, self.shapes, strict=True):
            part = point[start : (start := start + int(np.prod(shape)))].reshape(shape)
            arguments[str(stem_of(variable))] = np.sqrt(part) if variable.is_Pow else part
        return arguments

    def __call__(self, point: Vector) -> float:
        """nan outside the declared range."""
        arguments = self.at(point)
        is_inside = all(call(test, arguments) for test in self._tests)
        return float(call(self.function, arguments)) if is_inside else np.nan

    def drawn(self, scale: float) -> Vector:
        """A point of round numbers, with any trait that is declared."""
        return Surface(self._bench).draw(self.scene.generator, scale)

    def labels(self) -> list[str]:
        write, labels = self.calculation.write, []
        for variable, shape in zip(self.variables, self.shapes, strict=True):
            if not shape:
                labels.append(self.scene.show(write(variable)))
                continue
            firsts = [int(self.calculation.space.ends(variable, axis)[0]) for axis in range(len(shape))]
            places = ("".join(map(str, np.add(place, firsts))) for place in np.ndindex(shape))
            labels += [self.scene.show(Symbol(f"{variable.stem}_{place}")) for place in places]
        return labels

    def plane(self) -> list[int]:
        """The entries to draw: the first one or two. A matrix moves on its diagonal, and so stays symmetric."""
        shape = self.shapes[0]
        entries = [0, shape[1] + 1] if len(shape) == 2 and min(shape) > 1 else [0, 1][: self.size]
        if self.size > 2:
            self.scene.note(f"The other entries are held at the {'point' if self.is_at_a_point else 'minimum'}.")
        return entries

    def _count(self, most: int, dimensions: int) -> int:
        entries = sum(map(np.size, self.arguments.values())) + 1
        return int(np.clip((_BUDGET / entries) ** (1 / dimensions), 15, most))

    def curve(
        self,
        window: Window,
        marks: Sequence[Mark],
        through: Sequence[float] = (),
        function: Callable[[Vector], float] | None = None,
        name: str = "",
    ) -> Panel:
        """Of this function of one number, or another. The axis leaves out a pole, and keeps what it goes `through`."""
        function, name = function or self, name or self.name
        x = np.union1d(grid(window, count=self._count(POINTS, 1)), through)
        y, kept = (np.array([function(np.array([at])) for at in each]) for each in (x, through))
        if np.isfinite(y).sum() < 2:
            raise quadrature.Unevaluable("the function has no value there")
        low, high = np.quantile(y[np.isfinite(y)], (0.1, 0.9))
        usual = y[np.abs(y - (low + high) / 2) <= 3 * (high - low)]
        # No line is drawn across a pole.
        y[1:][(np.abs(np.diff(y)) > 6 * (high - low)) & (y[1:] * y[:-1] < 0) & (high > low)] = np.nan
        axes = Axis(self.labels()[0], padded(x[np.isfinite(y)], 0.02)), Axis(name, padded([*usual, *kept], 0.07))
        return Panel(*axes, [Series("curve", x, y), *marks])

    def moved(self, centre: Vector, entries: list[int], values: Any) -> Vector:
        point = centre.copy()
        point[entries] = values
        return point

    def map(self, centre: Vector, entries: list[int], box: Sequence[Window], marks: Sequence[Mark]) -> Panel:
        x, y = (grid(window, count=self._count(_SIDE, 2)) for window in box)
        heights = heights_on(lambda values: self(self.moved(centre, entries, values)), x, y)
        if (is_inside := np.isfinite(heights)).any() and not is_inside.all():  # no room is spent outside the domain
            box = [
                padded([*x[is_inside.any(0)], centre[entries[0]]]),
                padded([*y[is_inside.any(1)], centre[entries[1]]]),
            ]
        across, up = (Axis(self.labels()[entry], window) for entry, window in zip(entries, box, strict=True))
        self.scene.note(f"The contours are of {self.name}.")
        is_square = 0.4 < np.ptp(box[0]) / np.ptp(box[1]) < 2.5
        return Panel(across, up, [*contours(x, y, heights), *marks], is_square=bool(is_square))
