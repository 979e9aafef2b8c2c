"""A "show that" whose one side another verb derives: that verb's steps, and then the algebra to the other side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sympy import Basic

from derive.api.asking import Inputs, ask, derived
from derive.api.calculated import Calculated
from derive.api.derivation import Derivation
from derive.api.optimising import sheet_for
from derive.api.requests import Derived, as_a_variance, derived_side, plain_lines
from derive.core.errors import CannotDerive, InputError
from derive.core.limits import DEADLINE_SECONDS
from derive.core.logic import Compare, equation
from derive.core.nodes import Phrase
from derive.core.solution import Prose, Solution
from derive.notation.matrices.problems import read_problem
from derive.notation.strictly import pointing_at
from derive.notation.syntax import parse
from derive.topics.calculus.identities import meet

if TYPE_CHECKING:
    from derive.api.verification import Verification
    from derive.codegen.function import Generated
    from derive.numeric.result_check import ResultCheck


class Shown(Derivation):
    """`parts` are the derivations that it is made of. Each verifies its own steps."""

    def __init__(self, parts: Sequence[Derivation], solution: Solution, checks: Sequence[ResultCheck] = ()) -> None:
        super().__init__("prove", solution)
        self.parts, self._checks = parts, checks

    @cached_property
    def result(self) -> Any:
        return self.solution.truth

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        return tuple(condition for part in self.parts for condition in part.conditions)

    @cached_property
    def decimal(self) -> str | None:
        return None

    @cached_property
    def _generated(self) -> Generated:
        if not self.parts:
            raise CannotDerive("a false claim has no NumPy function")
        return self.parts[0]._generated

    def _details(self, forms: Callable[[Basic], dict[str, str]]) -> dict[str, object]:
        return {"result": self.result}

    def verify(self, seed: int = 0, deadline: float = DEADLINE_SECONDS) -> Verification:
        """Check every step numerically, and the derived side against its definition."""
        from derive.api.verification import Verification

        reports = [part.verify(seed, deadline) for part in self.parts]
        steps = tuple(step for report in reports for step in report.steps)
        results = (*(check for report in reports for check in report.results), *self._checks)
        return Verification(
            steps, results if all(r.results for r in reports) else (), reports[0].remark if reports else ""
        )


def prove(claim: Any, given: Any, deadline: float) -> Derivation:
    inputs = Inputs()
    text, lines = inputs.text(claim), inputs.declarations(given)
    if (found := as_a_variance(text, lines, deadline)) is not None:
        return _not_negative(_compared(found, deadline))
    tree = parse(text, is_working=True)
    if tree.kind == "relation" and tree.operators == ["perp"]:
        return ask("independent", [side.place.excerpt for side in tree.operands], lines, deadline, {})
    if (found := derived_side(tree, lines, deadline)) is not None:
        return _compared(found, deadline)
    try:
        return ask("prove", [claim], given, deadline, {})
    except CannotDerive as error:
        if tree.operators != ["="] or plain_lines(lines) != lines:
            raise
        try:
            left, right = (side.place.excerpt for side in tree.operands)
            return _compared(Derived(None, left, right, lines, lines), deadline)
        except (CannotDerive, InputError):
            raise error from None


def _compared(found: Derived, deadline: float) -> Shown:
    parts = [found.derivation] if found.derivation else []
    names = ("The result", "The claim's side") if parts else ("The left side", "The right side")
    sheets: list[Any] = []

    def job() -> Solution | None:
        sheets.append(sheet_for(read_problem(found.value, None, found.plain, [f"{found.claimed} = 0"])))
        return meet(sheets[0], names)

    algebra = derived(job, [], deadline)
    sheet = sheets[0]
    claimed = sheet.written(sheet.problem.constraints[0][0])
    if algebra is None:
        return _refuted(found, parts, parts[0].solution if parts else sheet.finish("", [claimed], "equal"), deadline)
    base = parts[0].solution if parts else replace(algebra, blocks=())
    answer = (found.statement or equation(base.subject, claimed)) if parts else algebra.answers[0]
    solution = replace(base, title="Proof", blocks=(*base.blocks, *algebra.blocks), truth=True, answers=(answer,))
    is_idle = parts and len(algebra.blocks) == 1
    return Shown([*parts, *[Calculated("prove", algebra)] * (not is_idle)], solution)


def _not_negative(equality: Shown) -> Derivation:
    """From a proof that the formula is a variance."""
    solution = equality.solution
    if not solution.truth:
        raise CannotDerive("it is not the variance of a linear function, and no other rule shows its sign")
    claim = Compare(solution.answers[0].args[-1], ">=", 0)
    words = Prose(
        "A variance is the mean of a square, so it is never negative. That holds for every vector, "
        "so the covariance matrix is positive semidefinite."
    )
    return Shown(equality.parts, replace(solution, blocks=(*solution.blocks[:-1], words), answers=(claim,)))


def _refuted(found: Derived, parts: list[Derivation], base: Solution, deadline: float) -> Shown:
    from derive.api.reading_back import counterexample_to

    def search() -> tuple[Prose, ResultCheck] | None:
        with pointing_at(", ".join(found.lines)):
            return counterexample_to(found.value, found.claimed, found.lines)

    evidence = derived(search, [], deadline)
    if evidence is None:
        raise CannotDerive(f"no rule turns {found.value} into {found.claimed}, and no counterexample was found")
    words, check = evidence
    blocks = (*base.blocks, Prose("Here is a counterexample: ") + words)
    return Shown(
        parts,
        replace(base, title="Proof", blocks=blocks, truth=False, answers=(Phrase.of("the claim is false"),)),
        [check],
    )
