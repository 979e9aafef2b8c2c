"""A joint table for named events that meets their stated probabilities exactly.

An arbitrary smooth law cannot make events disjoint, and is slow to meet a conditional independence.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from sympy import Basic, Integer, Rational, Symbol

from derive.core.exact import exact_decimals
from derive.core.forms import Density, Element, Pinned
from derive.core.joint import JointTable
from derive.core.logic import AllOf, AnyOf, Compare
from derive.core.model import Model, stem_of
from derive.core.nodes import Probability
from derive.notation.working.joints import laws_of
from derive.numeric.quadrature import Array, Unevaluable

_MOST_EVENTS, _STEPS, _STEP = 6, 60, 1e-7


def events_needing_a_table(model: Model, formulas: Sequence[Basic]) -> list[str]:
    """The events, if numbers are stated for their probabilities and nothing else is random."""
    values = [exact_decimals(value) for value in model.constraints.values()]
    is_hard = 0 in values or any(statement.given for statement in model.independences)
    is_plain = all(isinstance(s, Probability | Density) for s in model.constraints) and all(v.is_number for v in values)
    if not (is_hard and is_plain):
        return []
    nodes = list(model.unfolded(*model.constraints, *formulas))
    names = sorted({node.name for node in nodes if node.is_Symbol and stem_of(node.name) in model.events})
    are_events = all(stem_of(key) in model.events and not model.law_of(key) for key in model.network)
    are_events &= not any(isinstance(node, Element) for node in nodes)
    return names if values and are_events and len(names) <= _MOST_EVENTS else []


def with_table(model: Model, names: list[str], seed: int) -> Model:
    """The masses are squares, so that none is negative, and Newton's method moves them from a random start."""
    cells = np.array(list(product((0, 1), repeat=len(names))))
    columns = dict(zip(names, cells.T, strict=True))

    def mask(event: Basic) -> Array:
        if isinstance(event, AllOf | AnyOf):
            joined = np.all if isinstance(event, AllOf) else np.any
            return np.asarray(joined([*map(mask, event.args)] or [np.ones(len(cells))], axis=0))
        if not isinstance(event, Pinned | Compare) or str(event.args[0]) not in columns:
            raise Unevaluable("a stated probability is not about named events")
        is_met = columns[str(event.args[0])] == int(event.args[-1])
        return np.asarray(is_met != (isinstance(event, Compare) and event.operators == ("!=",)))

    rows, possible = [], np.ones(len(cells), dtype=bool)
    for subject, value in model.constraints.items():
        event, condition = subject.args[1:3] if isinstance(subject, Density) else (*subject.args, AllOf())[:2]
        rows.append(mask(condition) * (mask(event) - float(exact_decimals(value))))
        possible &= (rows[-1] == 0) | (exact_decimals(value) not in (0, 1))

    def shared(group: set[str]) -> Array:
        """Multiplying the masses by it gives each cell the probability of its values in the group."""
        own = cells[:, [name in group for name in names]]
        return np.asarray((own[:, None] == own).all(-1))

    splits = [
        [shared(each) for each in (group | given, given, {name} | given, group - {name} | given)]
        for own, conditions in model.independences
        for group, given in [({n for n in names if {n, f"{stem_of(n)}_*"} & own}, set(conditions))]
        for name in group
    ]

    def residuals(roots: Array) -> Array:
        masses = roots**2 * possible
        apart = [(a @ masses) * (b @ masses) - (c @ masses) * (d @ masses) for a, b, c, d in splits]
        return np.concatenate([np.array(rows) @ masses, [masses.sum() - 1], *apart])

    roots = np.random.default_rng(seed).uniform(0.5, 1.5, len(cells)) / np.sqrt(len(cells))
    for _ in range(_STEPS):
        slopes = [
            (residuals(roots + step) - residuals(roots - step)) / (2 * _STEP) for step in np.eye(len(cells)) * _STEP
        ]
        roots -= np.linalg.lstsq(np.transpose(slopes), residuals(roots), rcond=1e-9)[0]
        if np.abs(residuals(roots)).max() < 1e-15:
            break
    if not np.abs(residuals(roots)).max() < 1e-13:
        raise Unevaluable("no values were found that meet the stated equations")
    masses = {
        tuple(map(Integer, cell)): Rational(mass) for cell, mass in zip(cells, roots**2 * possible, strict=True) if mass
    }
    laws = model.laws | dict(zip(names, laws_of(JointTable(tuple(map(Symbol, names)), masses)), strict=True))
    return replace(model, laws=laws, randoms=model.randoms | set(names), constraints={}, independences=[])
