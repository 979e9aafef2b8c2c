"""Gradient descent: the update rule, and then the run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
from sympy import Add, Basic, Expr, Rational, S, Symbol

from derive.core import tensors
from derive.core.calculation import Descent, Method
from derive.core.data import Listing
from derive.core.errors import CannotDerive, InputError
from derive.core.forms import Enclosed
from derive.core.limits import DESCENT_STEPS
from derive.core.logic import Compare
from derive.core.nodes import Phrase, Sum, subexpressions
from derive.core.products import entrywise
from derive.core.solution import PARAGRAPH, Prose, Solution, Table
from derive.core.space import arrays_in
from derive.core.tensors import Array, Blocks, Chained, Norm, Partial, is_scalar, names_in, shape_of, stem_of
from derive.notation.matrices.problems import read_numbers
from derive.notation.printing import text
from derive.topics.calculus.derivatives import (
    gradients_of,
    hessian_of,
    key_of,
    plain_gradients,
    require_scalar,
    with_subgradients,
)
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.provisos import open_ranges, require_continuous
from derive.topics.calculus.sheet import Sheet
from derive.topics.calculus.slopes import Slopes

_SYNONYMS = {"normalized": "normalised", "minibatch": "mini-batch", "sgd": "mini-batch", "gd": "plain"}
_FIRST_ROWS, _MOST_ROWS = 5, 12
# The function's value at a point, and then its gradient by each variable.
Measure = Callable[[Sequence[Any]], list[Any]]


def descend(
    sheet: Sheet, start: Any, rate: str | None, method: str, steps: int | None, momentum: str, batch: int | None
) -> Solution:
    require_scalar(sheet)
    require_continuous(sheet)
    method = known_method = _method(method, steps, batch)
    space, slopes = sheet.space, Slopes(sheet)
    # A value that is declared for a variable is where it starts.
    declared = [space.values.pop(variable, None) for variable in sheet.variables]
    sheet.introduce()
    gradients = plain_gradients(slopes) if method in ("newton", "mini-batch") else gradients_of(slopes)
    name, hessian = hessian_of(slopes, gradients) if method == "newton" else (None, None)
    slopes.state_kinks()
    size, estimates = _by_batches(sheet, gradients, batch or 1) if method == "mini-batch" else (None, [])
    eta = _setting(sheet, rate or ("1" if method == "newton" else None), "eta alpha gamma", "rate")
    beta = _setting(sheet, momentum, "beta gamma rho", "momentum") if method == "momentum" else S.Zero
    computable = tuple(with_subgradients(space.inlined(each)) for each in gradients)
    descent = Descent(
        known_method, computable, hessian, tuple(estimates), size, _start(sheet, start, declared), eta, beta, steps
    )
    updates = _write_rule(sheet, descent, gradients, name)
    details = {
        "descent": descent,
        "outputs": {key_of(each): each for each in sheet.variables},
        "has_kinks": bool(slopes.kinks or slopes.jumps),
    }
    known = {*map(stem_of, (*space.values, *sheet.variables)), *space.sizes}
    unknown = sorted(set().union(*map(names_in, (space.inlined(sheet.formula), eta, beta))) - known, key=str)
    if unknown:
        sheet.say(
            Prose("To run it, give values to ")
            + Prose.listing([space.arrays.get(each, each) for each in unknown])
            + "."
        )
        return sheet.finish("Descent", updates, "descent", **details)
    return _run(sheet, descent, details)


def _method(method: str, steps: int | None, batch: int | None) -> Any:
    method = str(method).lower().replace("_", "-")
    method = "mini-batch" if batch is not None and method == "plain" else _SYNONYMS.get(method, method)
    if method not in get_args(Method):
        raise InputError(f"the method is one of {', '.join(get_args(Method))}")
    if batch is not None and method != "mini-batch":
        raise InputError(f"a batch goes with the mini-batch method, and not with {method}")
    for name, count in (("steps", steps), ("batch", batch)):
        if count is not None and (not isinstance(count, int | np.integer) or not 0 < count <= DESCENT_STEPS):
            raise InputError(f"{name} must be a whole number from 1 to {DESCENT_STEPS:,}")
    return method


def _setting(sheet: Sheet, typed: str | None, letters: str, what: str) -> Expr:
    """A rate or a momentum: a number, or a name that may have been given one."""
    if typed is None:
        given = next((name for name in map(Symbol, letters.split()[:2]) if name in sheet.problem.constants), None)
        return sheet.space.fresh(letters) if given is None else sheet.problem.constants[given]
    value = read_numbers(typed).xreplace(sheet.problem.constants)
    sheet.space.uses_decimals |= "." in typed
    if not is_scalar(value) or (value.is_number and not (value > 0 if what == "rate" else 0 <= value < 1)):
        raise InputError(f"the {what} must be a number {'above 0' if what == 'rate' else 'from 0 up to 1'}")
    return value


def _start(sheet: Sheet, start: Any, declared: list[Expr | None]) -> tuple[Any, ...]:
    """A number, or nested tuples of them, for each variable."""

    def numbers(value: Any) -> Any:
        value = read_numbers(value) if isinstance(value, str) else value
        if isinstance(value, Blocks):
            value = [list(row) if row[1:] else row[0] for row in value.args]
        try:
            array = np.asarray(value, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"the start must be numbers, and not {value}") from None
        if not np.isfinite(array).all():
            raise InputError("the start must be finite")
        return array.tolist()

    keys = list(map(key_of, sheet.variables))
    if isinstance(start, Mapping):
        if set(map(str, start)) != set(keys):
            raise InputError(f"the start needs a value for each of {', '.join(keys)}")
        return tuple(numbers({str(name): value for name, value in start.items()}[key]) for key in keys)
    if start is None:
        return tuple(0.0 if value is None else numbers(value) for value in declared)
    parts = start if isinstance(start, list | tuple) and keys[1:] else numbers(start)
    if not keys[1:]:
        return (parts[0] if is_scalar(sheet.variables[0]) and np.shape(parts) == (1,) else parts,)
    parts = parts if isinstance(parts, list | tuple) else [parts] * len(keys)
    if len(parts) != len(keys):
        raise InputError(f"the start needs a value for each of {', '.join(keys)}")
    return tuple(map(numbers, parts))


def _by_batches(sheet: Sheet, gradients: list[Expr], count: int) -> tuple[Expr, list[Expr]]:
    """(the length of a batch, each gradient with its total over the data estimated from one batch)."""
    space, own = sheet.space, set(map(stem_of, sheet.variables))
    data = {array.whole for array in arrays_in(sheet.formula) if array.stem not in own}
    lengths = {array.axes[0] for array in data} - {
        length for stem in own & space.arrays.keys() for length in space.arrays[stem].axes
    }
    if len(lengths) != 1:
        raise InputError("a mini-batch needs a loss that adds up over one set of examples")
    (n,), size = lengths, space.fresh("b m B")
    rows = {array: Array.named(array.stem.name, size, *array.axes[1:]) for array in data if array.axes[0] == n}

    def estimated(term: Expr) -> Expr:
        if names_in(term).isdisjoint(array.stem for array in rows):
            return term
        weight, core = term.as_independent(*(array.stem for array in rows), as_Add=False)
        if core.is_Add:
            return weight * Add(*map(estimated, core.args))
        totals = [node for node in subexpressions(core) if _adds_over(node, n)]
        is_linear = totals and (totals[0] == core or (isinstance(core, Chained) and totals[0] in core.args))
        if len(totals) != 1 or not is_linear:
            raise CannotDerive("this gradient is not a sum over the examples, so a batch gives no fair estimate of it")
        parts = {node: node.whole.xreplace(rows).at(*node.indices) for node in arrays_in(core)}
        core = core.xreplace(parts).replace(
            lambda node: isinstance(node, Sum | tensors.Ones) and n in node.args[1:] + node.args[:1],
            lambda node: node.func(*(size if arg == n else arg for arg in node.args)),
        )
        return entrywise(weight, n / size, core)

    space.values[size] = S(count)
    return size, [Add(*map(estimated, Add.make_args(each))) for each in gradients]


def _adds_over(node: Basic, n: Expr) -> bool:
    if isinstance(node, Chained):
        return any(shape_of(link)[1] == n for link in node.args[:-1])
    return (isinstance(node, Sum | tensors.Greatest) and node.high == n) or (
        isinstance(node, Norm | tensors.Softmax | tensors.Inverse) and n in shape_of(node.args[0])
    )


def _write_rule(sheet: Sheet, descent: Descent, gradients: list[Expr], hessian: Expr | None) -> list[Basic]:
    space, variables, rate = sheet.space, sheet.variables, descent.rate
    slopes = [Partial(sheet.name, variable) for variable in variables]
    directions, updates = list(descent.estimates or gradients), []
    if descent.method == "newton":
        point, slope = (Blocks.of([[part] for part in parts]) for parts in (variables, slopes))
        is_single = is_scalar(point)
        step = directions[0] / descent.hessian if is_single else Chained(tensors.Inverse(hessian), slope)
        variables, directions = [point], [sheet.tidy(step) if is_single else step]
    elif descent.method == "normalised":
        length = Norm(slopes[0] if not slopes[1:] else Blocks.of([[slope] for slope in slopes]), 2)
        directions = [slope / length for slope in slopes]
    elif descent.method == "momentum":
        directions = [
            space.new_array(f"v{f'_{stem_of(each)}' * bool(variables[1:])} u", *shape_of(each)) for each in variables
        ]
        updates = [
            Compare(v, "gets", tensors.Update(slope, descent.momentum, v))
            for v, slope in zip(directions, gradients, strict=True)
        ]
    updates += [Compare(x, "gets", tensors.Update(x, -rate, way)) for x, way in zip(variables, directions, strict=True)]
    openings = {
        "momentum": Prose("The velocity starts at 0, and each step is"),
        "mini-batch": Prose(
            "Take the examples in order, in batches of {}. With {} for a batch's length, and sums over that batch "
            "alone, each step is",
            space.values.get(descent.batch, 0),
            descent.batch or 0,
        ),
        "newton": Prose("Each step of Newton's method is"),
    }
    sheet.say(Prose(PARAGRAPH) + openings.get(descent.method, Prose("Each step is")))
    for update in updates:
        sheet.display(update)
    return updates


def _run(sheet: Sheet, descent: Descent, details: dict[str, Any]) -> Solution:
    run = sheet.compile(sheet.calculation("descent", **details))(keep_run=True)
    variables, keys = sheet.variables, list(map(key_of, sheet.variables))
    outputs = {"#": sheet.formula} | dict(zip(keys, descent.gradients, strict=True))
    claims = dict(zip(keys, variables, strict=True))
    function = sheet.compile(sheet.calculation("equal", outputs=outputs, claims=claims))

    def measure(point: Sequence[Any]) -> list[Any]:
        with np.errstate(all="ignore"):
            return list(function(**dict(zip(map(str, map(stem_of, variables)), point, strict=True))).values())

    if not np.isfinite(measure(run.iterates[0])[0]):
        raise InputError(f"the function has no value at {text(rounded(*run.iterates[0]))}; give another start")
    _tabulate(sheet, run.iterates, measure)
    sheet.say(_ending(run.status, run.iterates, measure))
    if run.status != "diverged":
        _require_in_range(sheet, run.last)
    noise = 1e-9 * (run.status == "converged")
    answers: list[Basic] = [
        Compare(variable, "approx", rounded(value * (np.abs(value) > noise)))
        for variable, value in zip(variables, run.last, strict=True)
    ]
    iterates = {key: np.array(column) for key, column in zip(keys, zip(*run.iterates, strict=True), strict=True)}
    numbers = {key: np.asarray(value) for key, value in zip(keys, run.last, strict=True)}
    answers = [Phrase.of("it diverges")] if run.status == "diverged" else answers
    return sheet.finish(
        "Descent", answers, "descent", **details, verdict=run.status, iterates=iterates, numbers=numbers
    )


def _tabulate(sheet: Sheet, points: list[Any], measure: Measure) -> None:
    def row(step: int) -> tuple[Expr, ...]:
        value, *slope = measure(points[step])
        return S(step), rounded(*points[step], digits=5), rounded(value, digits=5), rounded(*slope, digits=4)

    last, names = len(points) - 1, list(map(sheet.written, sheet.variables))
    rows = list(map(row, range(len(points) if last < _MOST_ROWS else _FIRST_ROWS + 1)))
    rows += [] if last < _MOST_ROWS else [(Phrase.of("..."),) * 4, row(last)]
    point = Enclosed(Listing(*names)) if names[1:] else names[0]
    sheet.blocks.append(Table((Phrase.of("step"), point, sheet.name, Phrase.of("gradient")), tuple(rows)))


def _require_in_range(sheet: Sheet, last: list[Any]) -> None:
    point = {x: Rational(float(value)) for x, value in zip(sheet.variables, last, strict=True) if is_scalar(x)}
    ranges = open_ranges(sheet, point)
    if any(sheet.masks.holds(each) is False for each in ranges):
        raise CannotDerive("the run ends outside the declared range, and no rule projects it back")
    if ranges:
        sheet.say("The steps take no account of the declared range.")


def _has_lower_neighbours(point: list[Any], measure: Measure) -> bool:
    generator, own = np.random.default_rng(0), measure(point)[0]
    moves = [[1e-2 * (1 + np.abs(x)) * generator.normal(size=np.shape(x)) for x in point] for _ in range(16)]
    heights = (
        measure([x + side * h for x, h in zip(point, move, strict=True)])[0] for move in moves for side in (1, -1)
    )
    return any(height < own - 1e-12 * (1 + abs(own)) for height in heights)


def _ending(status: str, points: list[Any], measure: Measure) -> str:
    count = len(points) - 1
    steps = f"{count:,} step{'s' * (count != 1)}"
    if status == "converged":
        caveat = " But some points nearby are lower, so this is not a minimum."
        return f"It converges: after {steps} the gradient is 0 to within rounding." + caveat * _has_lower_neighbours(
            points[-1], measure
        )
    if status == "stopped":
        has_risen = bool(measure(points[-1])[0] > measure(points[0])[0])
        return f"It is stopped after {steps}, as asked." + " It ends higher than it began." * has_risen
    return {
        "cycling": f"It does not converge: after {steps} it keeps coming back to the same points. "
        "A smaller rate would end nearer a minimum.",
        "unsettled": f"It has not converged after {steps}. The rate may be too small, or there may be no minimum.",
        "diverged": f"It diverges: after {steps} it has run off, or left the domain. "
        "The rate may be too large, or there may be no minimum.",
    }[status]
