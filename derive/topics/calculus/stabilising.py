"""The rewrites that make a formula safe in floating point, with an input on which the original fails."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from sympy import Expr

from derive.core.errors import InputError
from derive.core.forms import Product
from derive.core.logic import Compare, equation
from derive.core.nodes import subexpressions
from derive.core.solution import Prose, Solution
from derive.core.tensors import Array, Determinant, stem_of
from derive.rules.matrices.stability import stabilising
from derive.topics.calculus.derivatives import unfold
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.sheet import Sheet

_EXTREMES = (1000.0, -1000.0, 1e-20, 0.0, 1e20, 1e200, 1e-9)


def stabilize(sheet: Sheet) -> Solution:
    sheet.introduce()
    unfold(sheet)
    steps = [(form, Prose(reason)) for form, reason in stabilising(sheet.formula)]
    safe = steps[-1][0] if steps else sheet.formula
    if not steps:
        sheet.say("No rewrite applies to it.")
    else:
        products = [node for node in subexpressions(sheet.formula) if isinstance(node, Product) and not safe.has(node)]
        for factor in (node.body for node in products if not sheet.masks.positive(node.body)):
            sheet.say("Each {} is taken to be positive.", factor)
            sheet.space.conditions += [Compare(factor, ">", 0)] * isinstance(factor, Array)
        sheet.write(sheet.name, steps)
        _show_failure(sheet, safe)
    claims = {"": sheet.formula}
    return sheet.finish("Stable form", [equation(sheet.name, safe)], "equal", outputs={"": safe}, claims=claims)


def _show_failure(sheet: Sheet, safe: Expr) -> None:
    both = {"naive": sheet.formula, "safe": safe}
    function = sheet.compile(sheet.calculation("equal", outputs=both), False)
    names = [name for name in function.names if stem_of(name) not in map(stem_of, sheet.space.values)]
    for choice, arguments in _inputs(sheet, names):
        with suppress(InputError), np.errstate(all="ignore"):
            naive, stable = (np.ravel(value) for value in function(**arguments).values())
            wrong = ~np.isclose(naive, stable, rtol=1e-3, atol=0)
            if np.isfinite(stable).all() and wrong.any():
                at = int(np.argmax(wrong))
                settings = [
                    _setting(name, value, level)
                    for name, value, level in zip(names, arguments.values(), choice, strict=True)
                ]
                gives = Prose("gives nan") if np.isnan(naive[at]) else Prose("gives {}", rounded(naive[at]))
                words = Prose("With ") + Prose.listing(settings) + ", in double precision, the original " + gives
                sheet.say(
                    words
                    + Prose(f"{' in an entry' * (len(naive) > 1)}, and this form gives {{}}.", rounded(stable[at]))
                )
                return


def _inputs(sheet: Sheet, names: list[Expr]) -> Iterator[tuple[tuple[float, ...], dict[str, Any]]]:
    """One name at an extreme and the others at 1; then all of them at the same extreme."""
    is_product = sheet.formula.has(Product, Determinant)
    levels, count = (0.1, *_EXTREMES) if is_product else _EXTREMES, range(len(names))
    choices = [tuple(level if own == at else 1.0 for own in count) for level in levels for at in reversed(count)]
    choices += [(level,) * len(names) for level in levels]
    for length, choice in product((400, 2) if is_product else (2,), dict.fromkeys(choices)):
        values = {}
        for name, level in zip(names, choice, strict=True):
            shape = [int(size) if size.is_Integer else length for size in getattr(name, "axes", ())]
            is_square = len(shape) == 2 and name.axes[0] == name.axes[1]
            values[str(stem_of(name))] = level * np.eye(shape[0]) if is_square else np.full(shape, level)
        yield choice, values


def _setting(name: Expr, value: Any, level: float) -> Prose:
    if not np.ndim(value):
        return Prose("{} at {}", name, rounded(level))
    if np.ndim(value) == 2 and name.axes[0] == name.axes[1]:
        return Prose(f"{{}} at {{}} times the identity of size {len(value)}", name, rounded(level))
    return Prose(
        f"{'both' if np.size(value) == 2 else f'all {np.size(value):,}'} entries of {{}} at {{}}", name, rounded(level)
    )
