"""Verifying a page from its own LaTeX, with the evaluator behind `check`, which knows none of the rules."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sympy import Basic, Expr, Rational, S

from derive.checker import rounding
from derive.checker.findings import Counterexample, counterexample
from derive.checker.trial import Trial
from derive.codegen.function import Generated
from derive.codegen.python import identifier
from derive.core.errors import CannotDerive
from derive.core.exact import substitute
from derive.core.forms import Grid, GridRow
from derive.core.logic import AllOf, Compare, equation
from derive.core.model import Definition, Model
from derive.core.nodes import Decimal
from derive.core.solution import Chain, Prose, Row
from derive.notation.printing import Latex
from derive.notation.syntax import parse
from derive.notation.working.declarations import declare, in_order
from derive.notation.working.laws import UnknownLaw
from derive.notation.working.reader import WorkingReader
from derive.numeric.quadrature import Unevaluable
from derive.numeric.result_check import ResultCheck
from derive.numeric.step_check import POINTS, RowCheck
from derive.numeric.tensors import lift
from derive.render.declarations import declarations_of
from derive.render.page import Page

_WORLDS = 12
_AGREEMENT = 1e-6


class Reading:
    def __init__(self, page: Page) -> None:
        self.show, self.lines = page.printer(Latex), declarations_of(page)
        self._models: dict[Basic, Model] = {}
        rows = (row for block in page.blocks if isinstance(block, Chain) for row in block.rows)
        has_euler = any(row.expression.has(S.EulerGamma) for row in rows) and "gamma" not in " ".join(self.lines)
        self._constants = {"gamma": Definition((), S.EulerGamma)} if has_euler else {}
        self._solved: dict[Any, Any] = {}

    def _model(self, case: Basic) -> Model:
        if case not in self._models:
            model = self._models[case] = Model()
            cases = (
                ()
                if case is S.true
                else case.args
                if isinstance(case, AllOf) and len(case.free_symbols) > 1
                else (case,)
            )
            model.definitions |= self._constants
            for line in in_order([*self.lines, *map(self.show, cases)], model):
                declare(line, model)
        return self._models[case].copied()

    def _trial(self, case: Basic, *formulas: Basic) -> tuple[Trial, list[Expr]]:
        model = self._model(case)
        sides = [WorkingReader(model).expression(parse(self.show(each), is_working=True)) for each in formulas]
        return Trial(model, sides, solved=self._solved), sides

    def rows(self, chain: Chain) -> Iterator[RowCheck]:
        previous = chain.subject
        for row in chain.rows:
            if previous is None:  # an equation must be satisfied by the solution at the end of its chain
                root = dict([chain.rows[-1].expression.operands])
                yield self._row(row, chain.case, *(substitute(side, root) for side in row.expression.operands))
            else:
                yield self._row(row, chain.case, previous, row.expression)
                previous = row.expression

    def _row(self, row: Row, case: Basic, before: Basic, after: Basic) -> RowCheck:
        try:
            trial, (left, right) = self._trial(case, before, after)
            trial.rounded = rounding.slack(left, right, (), ()) if row.sign == "approx" else {}
            outcome = trial.run(left, "=" if row.sign == "approx" else row.sign, right)
        except (ValueError, CannotDerive, RecursionError):
            return RowCheck(row, "unchecked")
        if outcome.witnesses and not any("roughly" in doubt for doubt in outcome.doubts):
            witness = outcome.witnesses[0]
            return RowCheck(row, "fails", {}, (_number(witness.left), _number(witness.right)))
        return RowCheck(row, "holds" if outcome.status == "holds" else "unchecked")

    def truth(self, claim: Compare, truth: bool) -> Iterator[ResultCheck]:
        with suppress(ValueError, CannotDerive):
            trial, (left, right) = self._trial(S.true, *claim.operands)
            if not truth:  # the counterexample may lie among the negative numbers
                trial.model.reals |= {symbol.name for symbol in claim.free_symbols}
            outcome = trial.run(left, claim.operators[0], right)
            # A false inequality may well hold at each point that was tried.
            if outcome.status == "differs" or (outcome.status == "holds" and (truth or claim.operators == ("=",))):
                found = outcome.status == "holds"
                yield ResultCheck("truth", found == truth, {}, float(truth), float(found))

    def result(
        self, subject: Expr, result: Expr, generated: Generated | None, key: str | tuple[int, ...], seed: int
    ) -> Iterator[ResultCheck]:
        """The compiled function against the subject's definition; the formula itself, where there is no function."""
        parameters = generated.parameters if generated else ()
        trial, (meaning, formula, *names) = self._trial(S.true, subject, S.Zero if generated else result, *parameters)
        count = 0
        for number in range(_WORLDS * seed, _WORLDS * (seed + 1)):
            with suppress(Unevaluable):
                evaluator = trial.evaluator(number)
                estimate, error = map(_number, evaluator.estimate(meaning))
                point = {symbol: _number(evaluator.value(name)) for symbol, name in zip(parameters, names, strict=True)}
                if generated is None:
                    claimed = _number(evaluator.value(formula))
                else:
                    value = generated.function(**{identifier(symbol): each for symbol, each in point.items()})
                    claimed = float(value[key] if key else value)
                if not np.isfinite(estimate) or error > 1e-3 * max(abs(estimate), 1e-2):
                    continue
                ok = bool(np.isclose(claimed, estimate, _AGREEMENT, 10 * error + 1e-10))
                shown = {symbol: Rational(f"{each:.6g}") for symbol, each in point.items()}
                what = f"the {key}" if key and isinstance(key, str) else "an entry" * bool(key)
                yield ResultCheck("definition", ok, shown, claimed, estimate, error, what)
                if (count := count + 1) == POINTS or not evaluator.world.values:
                    return


def counterexample_to(left: str, right: str, lines: list[str]) -> tuple[Prose, ResultCheck] | None:
    """Round values at which two formulas differ, in words; and a check at other values."""
    model = Model()
    for line in in_order(lines, model):
        with suppress(UnknownLaw):
            declare(line, model)
    sides = [WorkingReader(model).expression(parse(each, is_working=True)) for each in (left, right)]
    trial = Trial(model, sides)
    if trial.model.randoms & {symbol.name for side in sides for symbol in side.free_symbols}:
        return None
    for evaluator in trial.evaluators(is_round=True):
        with suppress(Unevaluable):
            holds, witness = trial.test(evaluator, sides[0], "=", sides[1], confirms=True)
            if (
                not holds
                and not evaluator.trace.doubts
                and all(map(evaluator.is_finite, (witness.left, witness.right)))
            ):
                found = trial.run(sides[0], "=", sides[1]).status == "holds"
                return _in_words(counterexample(witness)), ResultCheck("truth", not found, {}, 0.0, float(found))
    return None


def _in_words(found: Counterexample) -> Prose:
    def formula(value: Any) -> Basic:
        if not isinstance(value, list):
            return Decimal.of(f"{float(value):.6g}")
        return Grid(*(GridRow(*map(formula, row if isinstance(row, list) else [row])) for row in value))

    point = [
        equation(WorkingReader(Model()).expression(parse(name, is_working=True)), formula(value))
        for name, value in found.point.items()
    ]
    where = Prose("at ") + Prose.listing(point) + ", " if point else Prose("")
    return where + Prose("one side is {} and the other is {}.", formula(found.left), formula(found.right))


def _number(value: Any) -> float:
    return float(np.ravel(lift(value))[0])
