"""What a verb about several variables returns. Each row is verified as it is printed, by the reader of documents."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from sympy import Basic

from derive.api.derivation import Derivation
from derive.core.data import Listing
from derive.core.errors import CannotDerive
from derive.core.forms import Element, Grid
from derive.core.limits import DEADLINE_SECONDS, OutOfTime, within
from derive.core.model import AVERAGES
from derive.core.solution import Chain, Target

if TYPE_CHECKING:
    from derive.api.reading_back import Reading
    from derive.api.verification import Verification
    from derive.codegen.function import Generated
    from derive.numeric.result_check import ResultCheck

_PARTS_OF_BIAS = ("bias", "variance", "mse")


class Joined(Derivation):
    @cached_property
    def result(self) -> Any:
        """A SymPy expression; True or False for a question of yes or no; a dict for `bias`."""
        solution = self.solution
        if solution.truth is not None:
            return solution.truth
        if isinstance(solution.result, Listing):
            return dict(zip(_PARTS_OF_BIAS, map(self._spelled_out, solution.result.args), strict=True))
        return self._spelled_out(solution.result)

    @cached_property
    def decimal(self) -> str | None:
        return None if self.solution.answers else super().decimal

    @cached_property
    def _generated(self) -> Generated:
        from derive.codegen.function import generate, generate_record

        solution = self.solution
        if solution.target.kind != "several":
            return generate(solution, self.verb)
        if solution.result.has(*AVERAGES, Element):
            raise CannotDerive("the result holds an undeclared average or a sequence, so it has no NumPy function")
        plain = replace(solution, laws=(), target=Target("several", detail=solution.target.detail))
        if isinstance(solution.result, Listing):
            return generate_record(plain, self.verb, dict(zip(_PARTS_OF_BIAS, solution.result.args, strict=True)))
        return generate(plain, self.verb)

    def _details(self, forms: Callable[[Basic], dict[str, str]]) -> dict[str, object]:
        if isinstance(self.result, dict):
            return {"result": dict(zip(_PARTS_OF_BIAS, map(forms, self.solution.result.args), strict=True))}
        return {} if self.solution.truth is None else {"result": self.solution.truth}

    def verify(self, seed: int = 0, deadline: float = DEADLINE_SECONDS) -> Verification:
        """Check every step numerically, and `numpy()` against the definition of what was asked."""
        from derive.api.reading_back import Reading
        from derive.api.verification import Verification

        solution = self.solution
        chains = [block for block in self._page.blocks if isinstance(block, Chain)]
        is_split = solution.target.kind != "several"
        own = (
            sum(isinstance(block, Chain) for block in solution.blocks[: solution.preface]) if is_split else len(chains)
        )

        def run() -> Verification:
            reading = Reading(self._page)
            steps = tuple(check for chain in chains[:own] for check in reading.rows(chain))
            if not is_split:
                results = tuple(self._checks_of_result(reading, seed))
                return Verification(steps, results, "" if results else "its definition could not be evaluated")
            # What follows the law's derivation is about that one law, and is verified as any such working is.
            rest = Derivation(self.verb, replace(solution, blocks=solution.blocks[solution.preface :])).verify(
                seed, deadline
            )
            return Verification((*steps, *rest.steps), rest.results, rest.remark)

        try:
            return within(deadline, run)
        except OutOfTime:
            return Verification(remark=f"the checks took more than {deadline:g} s")

    def _checks_of_result(self, reading: Reading, seed: int) -> Iterator[ResultCheck]:
        solution = self.solution
        if solution.truth is not None:
            yield from reading.truth(solution.target.statistic, solution.truth)
            return
        is_record = isinstance(solution.result, Listing)
        subjects, results = (
            part.args if is_record else (part,) for part in (solution.target.statistic, solution.result)
        )
        try:
            generated = self._generated
        except CannotDerive:
            generated = None
        keys: Sequence[Any] = _PARTS_OF_BIAS if is_record else [""]
        if isinstance(solution.result, Grid):
            subjects, results = ([each for row in grid.args for each in row.args] for grid in (*subjects, *results))
            keys = list(product(*[range(len(solution.result.args))] * len(solution.result.args[0].args[:2])))
        for key, subject, result in zip(keys, subjects, results, strict=True):
            yield from reading.result(subject, result, generated, key, seed)
