"""The report that `Derivation.verify` returns."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from sympy import Symbol

from derive.notation.printing import text
from derive.numeric.evaluator import Evaluator, Point
from derive.numeric.result_check import SAMPLE_SIZE, ResultCheck
from derive.numeric.step_check import RowCheck


@dataclass(frozen=True)
class Verification:
    """Numeric evidence, not proof. `steps` has one entry for each of the derivation's steps."""

    steps: tuple[RowCheck, ...] = ()
    results: tuple[ResultCheck, ...] = ()
    # Why no sample was compared, or why the checks could not be finished.
    remark: str = ""

    @property
    def failed(self) -> bool:
        return any(step.verdict == "fails" for step in self.steps) or not all(result.ok for result in self.results)

    @property
    def ok(self) -> bool:
        """Whether everything was checked, and nothing failed."""
        return not self.failed and bool(self.results) and all(step.verdict != "unchecked" for step in self.steps)

    @property
    def sampling(self) -> ResultCheck | None:
        return next((result for result in self.results if result.method == "sampling"), None)

    def __str__(self) -> str:
        for number, step in enumerate(self.steps, 1):
            if step.verdict == "fails":
                before, after = (_number(value, 10) for value in step.values)
                return f"Verification FAILED: step {number} turns {before} into {after}{_at(step.point)}."
        for result in self.results:
            if not result.ok:
                return f"Verification FAILED: {_comparison(result)}."
        counts = Counter(step.verdict for step in self.steps)
        if not self.ok:
            what = f"{counts['unchecked']} of {len(self.steps)} steps" if counts["unchecked"] else "the result"
            return f"Not verified: {what} could not be evaluated" + (f" ({self.remark})." if not self.results else ".")
        steps = f"{counts['holds']} step{' holds' if counts['holds'] == 1 else 's hold'}; " if counts["holds"] else ""
        excuse = "" if self.sampling or not self.remark else f" (not sampled: {self.remark})"
        return f"Verified numerically: {steps}{_comparison(self.sampling or self.results[0])}{excuse}."

    __repr__ = __str__


def _number(value: float, digits: int = 6) -> str:
    return f"{value:.{digits}g}".replace("nan", "undefined").replace("inf", "∞")


def _at(point: Point) -> str:
    values = ", ".join(f"{text(symbol)} = {float(Evaluator(point).value(symbol)):g}" for symbol in point)
    return f" at {values}" if values else ""


def _comparison(check: ResultCheck) -> str:
    if check.method == "optimiser":
        source = f"for data simulated{_at(check.point)}" if check.point else "for these data"
        return (
            f"{source}, the estimate of {text(Symbol(check.quantity))} is {_number(check.claimed)}, "
            f"and a numeric optimiser gives {_number(check.estimate)}"
        )
    if check.method == "truth":
        return f"the claim {'holds at every point tried' if check.estimate else 'fails at a point tried'}"
    if check.method == "chords":
        return f"{check.claimed:g} of {check.estimate:g} random chords agree that it is {check.quantity}"
    if check.method == "counterexample":
        above, below = _number(check.claimed), _number(-check.estimate)
        return f"the compiled function lies {above} above one chord and {below} below the other"
    claim = f"{check.quantity or 'the result'} is {_number(check.claimed)}{_at(check.point)}"
    if check.method != "sampling":
        source = "the definition" if check.method == "definition" else check.method
        return f"{claim}, and {source} give{'s' * (source[-1] != 's')} {_number(check.estimate)}"
    error = f" ± {check.error:.2g}" if check.error else ""
    return f"{claim}, and {SAMPLE_SIZE:,} draws give {_number(check.estimate)}{error}"
