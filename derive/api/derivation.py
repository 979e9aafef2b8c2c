"""What a verb returns."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sympy import Basic, S, Symbol, sstr

from derive.api.standard import to_sympy
from derive.core.limits import DEADLINE_SECONDS, OutOfTime, within
from derive.core.solution import Chain, Row, Solution
from derive.notation.printer import Printer
from derive.notation.printing import Latex, Text
from derive.render.page import Page, arrange, words
from derive.render.terminal import WIDTH, as_text
from derive.render.typeset import as_latex, as_markdown

if TYPE_CHECKING:
    from derive.api.verification import Verification
    from derive.codegen.function import Generated

_DECIMAL_DIGITS = 6


@dataclass(frozen=True)
class Step:
    """`subject` = `expression`; or, with no subject, an equation that follows from the one before."""

    subject: Basic | None
    expression: Basic
    reason: str
    text: str
    latex: str

    def __str__(self) -> str:
        return f"{self.text}    ({self.reason})"


def steps_of(page: Page) -> tuple[Step, ...]:
    text, latex = page.printer(Text), page.printer(Latex)

    def written(chain: Chain, row: Row, show: Printer) -> str:
        return ("" if chain.subject is None else f"{show(chain.subject)} = ") + show(row.expression)

    return tuple(
        Step(
            chain.subject,
            row.expression,
            words(row.reason, text),
            written(chain, row, text),
            written(chain, row, latex),
        )
        for chain in page.blocks
        if isinstance(chain, Chain)
        for row in chain.rows
    )


class Derivation:
    """A worked answer: its result, its steps, and the ways to print, compile and verify it."""

    def __init__(self, verb: str, solution: Solution, symbols: dict[Symbol, Symbol] | None = None) -> None:
        self.verb = verb
        self.solution = solution
        self._symbols = symbols or {}

    @cached_property
    def result(self) -> Any:
        """A SymPy expression: `sympy.oo` if infinite, and `sympy.nan` if undefined."""
        return to_sympy(self.solution.result, self._symbols)

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        """What the result needs beyond the declarations."""
        return tuple(to_sympy(condition, self._symbols) for condition in self._page.conditions)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return steps_of(self._page)

    @cached_property
    def decimal(self) -> str | None:
        """The result to six significant digits, if it is a finite number."""
        result = self.solution.result
        if result.free_symbols or result in (S.Infinity, S.NegativeInfinity, S.NaN):
            return None
        if result.is_Integer and abs(result) < 10**_DECIMAL_DIGITS:
            return str(result)
        from derive.numeric.probing import decimal

        try:
            return within(DEADLINE_SECONDS, lambda: decimal(self.solution.computable, _DECIMAL_DIGITS))
        except OutOfTime:
            return None

    @cached_property
    def _page(self) -> Page:
        return arrange(self.solution)

    @cached_property
    def _generated(self) -> Generated:
        from derive.codegen.function import generate

        return generate(self.solution, self.verb)

    def text(self, width: int = WIDTH) -> str:
        return as_text(self._page, self.decimal, width)

    def latex(self) -> str:
        """A fragment for amsmath and amssymb, headed by `% given:` comments."""
        return as_latex(self._page, self.decimal)

    def markdown(self) -> str:
        return as_markdown(self._page, self.decimal)

    def json(self, verification: Verification | None = None) -> str:
        text, latex = self._page.printer(Text), self._page.printer(Latex)

        def forms(expression: Basic) -> dict[str, str]:
            return {"text": text(expression), "latex": latex(expression)}

        record: dict[str, object] = {
            "verb": self.verb,
            "subject": forms(self.solution.subject),
            "result": {
                **forms(self.solution.result),
                "sympy": sstr(self.result, order="none"),
                "decimal": self.decimal,
            },
            "unit": self.solution.unit or None,
            "conditions": [forms(condition) for condition in self._page.conditions],
            "steps": [{"text": step.text, "latex": step.latex, "reason": step.reason} for step in self.steps],
        }
        if verification is not None:
            record["verification"] = {"ok": verification.ok, "summary": str(verification)}
        return json.dumps(record, indent=2, ensure_ascii=False)

    def numpy(self) -> Callable[..., Any]:
        """The result as a vectorised function, with one keyword for each symbol."""
        return self._generated.function

    def python(self) -> str:
        """The source of `numpy()`."""
        return self._generated.source

    def verify(self, seed: int = 0, deadline: float = DEADLINE_SECONDS) -> Verification:
        """Check every step numerically, and `numpy()` against the definition and against a sample."""
        from derive.api.verification import Verification
        from derive.codegen.python import identifier
        from derive.numeric.result_check import check_result
        from derive.numeric.step_check import check_steps

        function, parameters = self._generated.function, self._generated.parameters

        def compiled(point: dict[Symbol, Any]) -> Any:
            return function(**{identifier(symbol): point[symbol] for symbol in parameters})

        def run() -> Verification:
            chains = [block for block in self._page.blocks if isinstance(block, Chain)]
            results, remark = check_result(self.solution, compiled, seed)
            return Verification(tuple(check_steps(self.solution, chains, seed)), tuple(results), remark)

        try:
            return within(deadline, run)
        except OutOfTime:
            return Verification(remark=f"the checks took more than {deadline:g} s")

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        show = self._page.printer(Text)
        return f"<Derivation {show(self.solution.subject)} = {show(self.solution.result)}>"

    def _repr_markdown_(self) -> str:
        return self.markdown()
