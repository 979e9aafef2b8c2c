"""The verdict on one relation: each fair reading is tried, then each excuse, and only then is the row called wrong."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, product

from sympy import Expr, Symbol

from derive.checker import constants, rounding, slips
from derive.checker.attempt import Attempt
from derive.checker.attempts import USING, attempts
from derive.checker.excuses import Excuses
from derive.checker.findings import Finding, counterexample
from derive.checker.knowledge import Knowledge
from derive.checker.sides import Side
from derive.checker.slips import Repair
from derive.checker.trial import Outcome, Trial, Witness
from derive.core.limits import ROW_SECONDS
from derive.core.model import Model
from derive.notation.as_read import as_read
from derive.numeric.quadrature import Unevaluable
from derive.numeric.tensors import ShapeClash

_MOST_REPAIRS = 250
_ROUND_WORLDS = 12


@dataclass
class Judge:
    knowledge: Knowledge
    model: Model
    left: Side
    right: Side
    sign: str
    # The first side of the chain, whose arguments are the variables of ∝, and the sides before `left`.
    head: Expr | None = None
    earlier: list[Expr] = field(default_factory=list)
    cites: bool = False
    # The search for a slip stops in time for the verdict to be given.
    deadline: float = field(default_factory=lambda: time.monotonic() + ROW_SECONDS / 2)
    # Each run keeps its model, so that no other can take that model's id.
    _runs: dict[Hashable, tuple[Trial, Outcome, Model]] = field(default_factory=dict, init=False)

    def holds(self) -> bool:
        return any(map(self._passes, self._attempts()))

    def verdict(self) -> Finding:
        for side, which in ((self.right, "right"), (self.left, "left")):
            if side.first is None:
                return Finding("unchecked", f"the {which} side could not be read: {side.problem}")
        tried: list[tuple[Attempt, Outcome]] = []
        for attempt in self._attempts():
            trial, outcome = self._run(attempt)
            if outcome.status == "holds":
                return self._held(attempt, trial, outcome)
            tried.append((attempt, outcome))
        wrong = [attempt for attempt, outcome in tried if outcome.status == "differs"]
        wrong = wrong or [attempt for attempt, outcome in tried if isinstance(outcome.error, ShapeClash)]
        if not wrong:
            return Finding("unchecked", f"no value could be found: {tried[0][1].error or 'no point is admissible'}")
        # A row that puts in earlier results is judged with them.
        explained = (
            each for each in wrong if (each is wrong[0] or each.note == USING) and not self._strangers(each)[0]
        )
        return self._mismatch(next(explained, wrong[0]), wrong)

    def _attempts(self) -> Iterator[Attempt]:
        return attempts(self.left, self.right, self.model, self.knowledge, self.earlier)

    def _held(self, attempt: Attempt, trial: Trial, outcome: Outcome) -> Finding:
        if outcome.is_rounded:
            self.knowledge.rounded |= rounding.decimals_in(attempt.right)
        if not attempt.note:
            self.knowledge.keep_shapes(trial.model)
        notes = [
            attempt.note,
            "up to rounding" * outcome.is_rounded,
            "where both sides are finite" * bool(outcome.unbounded),
        ]
        return Finding("holds", "; ".join(filter(None, notes)), sides=_as_reread(attempt))

    def _passes(self, attempt: Attempt) -> bool:
        return self._run(attempt)[1].status == "holds"

    def _run(self, attempt: Attempt, is_thorough: bool = False) -> tuple[Trial, Outcome]:
        key = attempt.left, attempt.right, id(attempt.model), attempt.base, is_thorough
        if key not in self._runs:
            self._runs[key] = (*self._try(attempt, is_thorough), attempt.model)
        return self._runs[key][:2]

    def _try(self, attempt: Attempt, is_thorough: bool) -> tuple[Trial, Outcome]:
        left, right = attempt.left, rounding.as_rounded(attempt.right) if self.sign == "approx" else attempt.right
        slack = rounding.slack(left, right, self.knowledge.exact, self.knowledge.rounded)
        trial = Trial(attempt.model, (left, right), attempt.base, slack, self.knowledge.solved_worlds)
        if not self._is_up_to_constant(attempt):
            return trial, trial.run(left, self._comparison, right, is_thorough)
        outcomes = []
        # Between logarithms, ∝ is often written for "up to an added constant".
        is_logarithm = any(side is not None and constants.is_logarithm(side) for side in (self.head, left))
        kinds = [True, *[False] * is_logarithm] if self.sign == "propto" else [False]
        for variables, is_factor in product(constants.varying(left, right, self.head, trial), kinds):
            first, second = (constants.without_constant(side, variables, is_factor) for side in (left, right))
            outcomes.append(trial.run(first, "=", second, is_thorough))
            if outcomes[-1].status == "holds":
                return trial, outcomes[-1]
        return trial, outcomes[0] if outcomes else Outcome(error=Unevaluable("the two sides share no variable"))

    @property
    def _comparison(self) -> str:
        return "=" if self.sign in ("approx", "propto") else self.sign

    def _is_up_to_constant(self, attempt: Attempt) -> bool:
        return self.sign == "propto" or (
            self._comparison == "=" and constants.has_added_constant(attempt.left, attempt.right)
        )

    def _mismatch(self, attempt: Attempt, wrong: list[Attempt]) -> Finding:
        """A doubt makes the row unchecked, unless an edit that could not work by chance mends it."""
        (trial, outcome), excuses = self._run(attempt, is_thorough=True), self._excuses(attempt)
        if convention := excuses.other_convention():
            return Finding("unchecked", convention, differs=True)
        strangers, doubt = self._strangers(attempt)
        doubt = doubt or excuses.doubt(outcome, self.sign, not self.earlier, self.cites)
        left, right, slip = attempt.left, attempt.right, None
        can_be_mended = self._comparison == "=" and not (self.sign == "approx" and doubt)
        for each in wrong if can_be_mended else ():
            slip = slip or self._repaired(each, slips.sign_repairs(each.left, each.right), bool(doubt))
        if not slip and (fact := excuses.missing_fact()):
            return Finding("unchecked", fact, differs=True)
        # Between two plain numbers, some factor would fit by chance.
        is_numeric = any(not witness.evaluator.world.values for witness in outcome.witnesses)
        if can_be_mended and not attempt.is_reread and not (doubt and is_numeric):
            slip = slip or self._repaired(attempt, slips.clear_repairs(left, right, trial.model), bool(doubt))
        if doubt and not slip:
            return Finding("unchecked", doubt, strangers=strangers, differs=True)
        if can_be_mended:
            slip = slip or self._repaired(attempt, slips.other_repairs(left, right))
        if outcome.status != "differs":
            return Finding("fails", f"the shapes do not fit: {outcome.error}", slip=slip, differs=True)
        if self._is_up_to_constant(attempt):
            what = "ratio of" if self.sign == "propto" else "difference between"
            found = counterexample((outcome.witnesses or outcome.unbounded)[0])
            change = "gives a factor of" if self.sign == "propto" else "makes a difference of"
            message = f"the {what} the sides is not constant: {found.as_change(change)}"
        else:
            found = counterexample(self._round_witness(attempt, trial) or (outcome.witnesses or outcome.unbounded)[0])
            message = str(found)
        return Finding("fails", message, found, slip, _as_reread(attempt), strangers, differs=True)

    def _excuses(self, attempt: Attempt) -> Excuses:
        return Excuses(attempt, self._run(attempt)[0], self.knowledge, self._passes)

    def _strangers(self, attempt: Attempt) -> tuple[frozenset[str], str]:
        """An undeclared name that appears, or that is replaced by something else, may be explained in the prose."""
        excuses = self._excuses(attempt)
        names, what = excuses.new_names(), "appears"
        if not names:
            names, what = excuses.lost_names(), "is replaced"
            is_plain = not set(names) & {*excuses.trial.model.randoms, *excuses.trial.model.variables}
            drops = slips.dropped_parts(attempt.left, attempt.right) if self.earlier else ()
            if not names or (is_plain and (excuses.merely_vanish(names) or self._repaired(attempt, drops))):
                return frozenset(), ""
        advice = f"say what it is, as in '% given: {names[0]} = ...'"
        return frozenset(names), f"{as_read(Symbol(names[0]))} {what} here and is not declared; {advice}"

    def _repaired(self, attempt: Attempt, repairs: Iterable[Repair], is_doubtful: bool = False) -> str | None:
        """The slip that the first successful repair names. Where there is doubt, 0 = 0 is no success."""
        trial, wrong = self._run(attempt)
        witness = None if self._is_up_to_constant(attempt) else next(iter(wrong.witnesses), None)
        for repair in islice(repairs, _MOST_REPAIRS):
            if time.monotonic() > self.deadline:
                break
            if witness is None or trial.narrows(witness, repair.left, repair.right):
                outcome = self._run(replace(attempt, left=repair.left, right=repair.right))[1]
                is_exact = not outcome.unbounded and (not outcome.is_rounded or self.sign == "approx")
                if outcome.status == "holds" and is_exact and (outcome.agreed or not is_doubtful):
                    return str(repair.slip)
        return None

    def _round_witness(self, attempt: Attempt, trial: Trial) -> Witness | None:
        """Values that had to be solved for cannot be round."""
        for number in () if trial.model.constraints else range(_ROUND_WORLDS):
            evaluator = trial.evaluator(number, is_round=True)
            try:
                holds, witness = trial.test(evaluator, attempt.left, self._comparison, attempt.right)
            except Unevaluable:
                continue
            if not holds and evaluator.is_finite(witness.left) and evaluator.is_finite(witness.right):
                return witness
        return None


def _as_reread(attempt: Attempt) -> tuple[str, ...]:
    return (as_read(attempt.left), as_read(attempt.right)) if attempt.is_reread else ()
