"""What a verb about a function returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from sympy import Basic, Float, Function, ImmutableMatrix, S, UnevaluatedExpr, ZeroMatrix, sstr

from derive.api.derivation import Derivation
from derive.core.calculation import Calculation, Definite, Semidefinite
from derive.core.limits import DEADLINE_SECONDS, OutOfTime, within
from derive.core.solution import Chain
from derive.core.tensors import SCALAR, shape_of

if TYPE_CHECKING:
    from derive.api.verification import Verification
    from derive.codegen.function import Generated


class Calculated(Derivation):
    @property
    def _calculation(self) -> Calculation:
        assert self.solution.calculation is not None
        return self.solution.calculation

    def _outward(self, formula: Any) -> Any:
        from derive.api.matrices import Outward

        if not isinstance(formula, Basic):  # computed in floating point
            return Float(formula) if not formula.shape else ImmutableMatrix(formula)
        return Outward(self._calculation.space, self._symbols)(self._calculation.space.inlined(formula))

    @cached_property
    def result(self) -> Any:
        """A SymPy expression or matrix, a dict of them by variable, or a word for `convexity`."""
        calculation = self._calculation
        if calculation.kind == "convexity":
            return calculation.verdict
        results = {key: self._outward(value) for key, value in {**calculation.outputs, **calculation.numbers}.items()}
        if (calculation.search or calculation.descent) and not calculation.numbers:
            found = Function("argmin" if calculation.search else "descend")
            variables = calculation.search.variables if calculation.search else calculation.variables
            function = self._outward(calculation.formula)
            results |= {key: found(function, results[key]) for key in results if calculation.outputs[key] in variables}
        for key, claim in calculation.claims.items():
            if results[key] is S.Zero and shape_of(claim) != SCALAR:
                results[key] = ZeroMatrix(*shape_of(claim))
        return results.get("", results)

    @cached_property
    def standard_errors(self) -> dict[str, Any]:
        return {key: self._outward(error) for key, error in self._calculation.standard_errors.items()}

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        from sympy import Q

        def stated(condition: Basic) -> Any:
            if not isinstance(condition, Definite):
                return self._outward(condition)
            matrix = self._outward(condition.args[0])
            return Semidefinite(matrix) if isinstance(condition, Semidefinite) else Q.positive_definite(matrix)

        return tuple(map(stated, self._calculation.requirements))

    @cached_property
    def decimal(self) -> str | None:
        value = {**self._calculation.outputs, **self._calculation.numbers}.get("")
        is_number = self._calculation.kind == "equal" and isinstance(value, Basic) and self.result.is_number
        return f"{float(self.result):.6g}" if is_number and not self.result.has(UnevaluatedExpr) else None

    @property
    def iterates(self) -> Any:
        """Of a descent: for each variable, an array of its values with the step first. None if it was not run."""
        return self._calculation.iterates

    @property
    def status(self) -> str:
        """How a descent ended: converged, diverged, unsettled or stopped. Empty if it was not run."""
        return self._calculation.verdict if self._calculation.kind == "descent" else ""

    @cached_property
    def _generated(self) -> Generated:
        from derive.codegen.calculus import generate_calculation

        return generate_calculation(self._calculation, self.verb, f"{self.solution.title}.")

    def numpy(self) -> Callable[..., Any]:
        function, data = self._generated.function, self._calculation.data
        return partial(function, **data) if data else function

    def _details(self, forms: Callable[[Basic], dict[str, str]]) -> dict[str, object]:
        record: dict[str, object] = {"answers": [forms(answer) for answer in self.solution.answers]}
        if isinstance(self.result, dict):
            record["result"] = {key: {"sympy": sstr(value, order="none")} for key, value in self.result.items()}
        if self.iterates is not None:
            record |= {"status": self.status, "steps_taken": len(next(iter(self.iterates.values()))) - 1}
        return record

    def verify(self, seed: int = 0, deadline: float = DEADLINE_SECONDS) -> Verification:
        """Check every step numerically, and `numpy()` against finite differences or a numeric optimiser."""
        from derive.api.trying import verified
        from derive.api.verification import Verification

        chains = [block for block in self._page.blocks if isinstance(block, Chain)]
        try:
            return within(deadline, lambda: verified(self.solution, chains, self._generated, seed))
        except OutOfTime:
            return Verification(remark=f"the checks took more than {deadline:g} s")
