"""Values for the names of a question about arrays: the declared ones, the user's, and admissible ones for the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Basic, Expr, Symbol

from derive.api.pictures.scene import Scene, listed
from derive.api.trying import benches, model_of
from derive.codegen.calculus import by_name, generate_calculation
from derive.core.calculation import Calculation, Compiled, Definite
from derive.core.errors import InputError
from derive.core.logic import Compare, IsInteger
from derive.core.space import Space, arrays_in
from derive.core.tensors import Array, Structure, names_in, stem_of
from derive.numeric.function_check import Bench
from derive.numeric.quadrature import Unevaluable
from derive.numeric.tensors import lift

Arguments = dict[str, Any]
_LONGEST_AXIS = 400
_WORST_CONDITION = 4


def call(function: Compiled, arguments: Mapping[str, Any], **options: Any) -> Any:
    """With those of the arguments that it takes."""
    names = (str(stem_of(name)) for name in function.names)
    return function(**{name: arguments[name] for name in names if name in arguments}, **options)


def compiled_formula(calculation: Calculation, formula: Basic) -> Compiled:
    own = {"": formula}
    plain = Calculation("equal", calculation.space, calculation.write, formula, (), own, own)
    return by_name(generate_calculation(plain, "value", ""))


def answer_of(scene: Scene) -> Compiled:
    return by_name(scene.derivation._generated)


def chosen(
    scene: Scene,
    names: Iterable[Expr],
    lengths: Mapping[Symbol, int],
    is_usable: Callable[[Arguments], bool],
    hints: Mapping[Expr, Any],
    fixed: Mapping[Expr, Any],
    shaped: Iterable[Expr] = (),
) -> tuple[Bench, Arguments]:
    """`lengths` are those that open sizes take, and `hints` the values to try first. The `shaped` need only sizes."""
    solution, calculation = scene.solution, scene.solution.calculation
    assert calculation is not None
    space = calculation.space
    names = [name for name in dict.fromkeys(names) if name not in space.sizes]
    known = {name: calculation.data[str(stem_of(name))] for name in names if str(stem_of(name)) in calculation.data}
    known |= fixed
    open_names = [name for name in names if name not in known and name not in space.values]
    arrays = [name for name in open_names if isinstance(name, Array)]
    wished = {array: value for array in arrays if (value := scene.wish(array.stem)) is not None}
    sizes = _sizes(scene, known | wished)
    wanted = {size for name in (*names, *shaped) for axis in getattr(name, "axes", ()) for size in axis.free_symbols}
    wanted -= {*sizes, *space.values}
    numbers = [name for name in open_names if name.is_Symbol]
    domain = [each for n in wanted for each in (IsInteger(n), Compare(1, "<=", n, "<=", _LONGEST_AXIS))]
    domain += [each for each in (*space.conditions, *calculation.requirements, *calculation.domain) if _is_plain(each)]
    # A formula that speaks of p₃ needs three entries.
    formulas = (calculation.formula, *calculation.variables, *space.definitions.values())
    indices = (index for each in formulas for array in arrays_in(each) for index in array.indices)
    least = max([2, *(int(index) + bool(space.from_zero) for index in indices if index.is_Integer)])
    point = scene.choose([*numbers, *wanted], domain, {**{n: max(lengths.get(n, 2), least) for n in wanted}, **hints})
    values = {name.name: float(point[name]) for name in numbers} | {n.name: int(point[n]) for n in wanted}
    values |= {size.name: length for size, length in sizes.items()}
    model = model_of(solution.declared, solution.definitions.items())
    # In every third world the entries are all positive, which makes a lopsided picture, so those come last.
    worlds = list(benches(model, calculation, scene.seed))
    for turn, bench in enumerate(2 * sorted(worlds, key=lambda each: each.evaluator.world.number % 3 == 0)):
        bench.evaluator.world.values |= values
        with suppress(Unevaluable):
            given = wished | {
                a: hint(bench.pieces(a)[1]) for a, hint in hints.items() if a in arrays and a not in wished
            }
            drawn = {name: _entries(bench, name, name in arrays) for name in names if name not in {*known, *given}}
            arguments = values | {str(stem_of(name)): value for name, value in (drawn | known | given).items()}
            if calculation.kind in ("minimum", "descent"):
                arguments |= _with_trend(space, arguments, [array for array in arrays if array in drawn])
            is_fair = all(map(_is_well_conditioned, (drawn[each] for each in arrays if each in drawn)))
            if (is_fair or turn >= len(worlds)) and is_usable(arguments):
                scene.state({array.stem: arguments[array.stem.name] for array in arrays})
                if random := [scene.show(array.stem) for array in arrays if array not in given]:
                    scene.note(f"The entries of {listed(random)} are simulated.")
                return bench, arguments
    raise Unevaluable("the function or the answer is not finite there")


def _entries(bench: Bench, name: Expr, is_drawn: bool) -> Any:
    """What is drawn has one decimal, so that the figure can state it, unless that would spoil a trait or a range."""
    space, stem = bench.calculation.space, stem_of(name)
    if str(space.stacks.get(stem)) in bench.evaluator.model.shapes and name not in space.values:
        value = lift(bench.evaluator.value(space.stacks[stem])).reshape(bench.pieces(name)[1])
    else:
        value = bench.array(name)
    return np.round(value, 1) if is_drawn and _is_free(space, stem) else value


def _with_trend(space: Space, arguments: Arguments, drawn: list[Expr]) -> Arguments:
    """Simulated responses y follow the inputs x, or there would be nothing to fit."""
    inputs = next((arguments[name] for name in "xX" if name in arguments), np.zeros(()))
    is_free = any(each.stem.name == "y" for each in drawn) and _is_free(space, Symbol("y"))
    if not is_free or Symbol("y") in space.traits or np.shape(inputs)[:1] != np.shape(arguments["y"]):
        return {}
    rows = np.reshape(inputs, (len(inputs), -1))
    return {"y": arguments["y"] + rows @ np.resize((2.0, -1.0), rows.shape[1])}


def _is_free(space: Space, stem: Symbol) -> bool:
    is_ranged = any(stem in names_in(each) for each in space.conditions)
    return not is_ranged and space.traits.get(stem) not in ("pmf", "unit", "orthogonal")


def _is_well_conditioned(value: Any) -> bool:
    """A matrix that is nearly singular flattens every picture to a line."""
    return bool(np.ndim(value) != 2 or np.linalg.cond(value) < _WORST_CONDITION)


def _is_plain(condition: Basic) -> bool:
    """Whether it is about numbers alone."""
    return not condition.has(Array, Structure, Definite)


def _sizes(scene: Scene, arrays: Mapping[Expr, Any]) -> dict[Symbol, int]:
    """Those that the given arrays show."""
    assert scene.solution.calculation is not None
    sizes, declared = dict[Symbol, int](), scene.solution.calculation.space.values
    for array, value in arrays.items():
        axes = getattr(array, "axes", ())
        wanted = [declared.get(axis, axis) for axis in axes]
        if len(axes) != np.ndim(value) or any(
            (sizes.setdefault(axis, length) if axis.is_Symbol else axis) != length
            for axis, length in zip(wanted, np.shape(value), strict=True)
        ):
            shape = "×".join(
                scene.show(axis.xreplace(sizes)) if axis not in sizes else str(sizes[axis]) for axis in wanted
            )
            raise InputError(f"{scene.show(stem_of(array))} must be an array of size {shape}")
    return sizes
