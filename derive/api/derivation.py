"""What a verb returns."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from sympy import Basic, S, Symbol, sstr

from derive.api.standard import to_sympy
from derive.api.styling import format_of
from derive.core.errors import InputError
from derive.core.exact import substitute
from derive.core.forms import Grid
from derive.core.limits import DEADLINE_SECONDS, OutOfTime, within
from derive.core.logic import equation
from derive.core.nodes import depends
from derive.core.solution import ESTIMATION, Chain, Row, Solution
from derive.core.style import LINE, Options, Style
from derive.notation.printer import Printer
from derive.notation.printing import Latex, Text
from derive.render.escaping import markdown_words
from derive.render.excerpt import excerpt
from derive.render.page import Page, arrange, words
from derive.render.terminal import WIDTH, as_text
from derive.render.typeset import as_latex, as_markdown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        return ("" if chain.subject is None else f"{show(chain.subject)} {show.mark(row.sign)} ") + show(row.expression)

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


def _as_float(value: Any) -> float | None:
    return float(value) if value is not None and value.is_number and value.is_finite else None


class Derivation:
    """A worked answer: its result, its steps, and the ways to print, compile and verify it."""

    def __init__(self, verb: str, solution: Solution, symbols: dict[Symbol, Symbol] | None = None) -> None:
        self.verb = verb
        self.solution = solution
        self._symbols = symbols or {}

    @cached_property
    def result(self) -> Any:
        """A SymPy expression: `sympy.oo` if infinite, and `sympy.nan` if undefined. Estimates come as a dict."""
        solution = self.solution
        if solution.target.kind == "optimum":
            return dict(zip(self._keys, map(self._spelled_out, solution.result.args), strict=True))
        return self._spelled_out(solution.result)

    @cached_property
    def standard_errors(self) -> dict[str, Any]:
        """Those of estimates from data, keyed like `result`. None where the usual one does not apply."""
        solution = self.solution
        hats = solution.result.args if solution.target.kind == "optimum" and solution.data else ()
        errors = (solution.standard_errors.get(hat) for hat in hats)
        return {key: None if e is None else self._spelled_out(e) for key, e in zip(self._keys, errors, strict=False)}

    @property
    def _keys(self) -> list[str]:
        return [unknown.name for unknown in self.solution.target.unknowns]

    def _spelled_out(self, formula: Basic) -> Any:
        """In the user's own symbols, and with the data's numbers if there are any."""
        solution = self.solution
        formula = substitute(formula, solution.numbers)
        for name, meaning in reversed(solution.definitions.items()):
            if depends(formula, name):
                formula = substitute(formula, {name: substitute(meaning, solution.numbers)})
        return to_sympy(substitute(formula, solution.values) if solution.sample else formula, self._symbols)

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
        if self.solution.data is not None and self.solution.target.kind != "optimum":
            return self._decimal_on_data()
        if result.free_symbols or result in (S.Infinity, S.NegativeInfinity, S.NaN):
            return None
        if result.is_Integer and abs(result) < 10**_DECIMAL_DIGITS:
            return str(result)
        from derive.numeric.probing import decimal

        try:
            return within(DEADLINE_SECONDS, lambda: decimal(self.solution.computable, _DECIMAL_DIGITS))
        except OutOfTime:
            return None

    def _decimal_on_data(self) -> str | None:
        solution = self.solution
        assert solution.data is not None
        if isinstance(solution.result, Grid) or set(self._generated.parameters) - solution.data.columns.keys():
            return None
        value = float(self.numpy()())
        return (
            f"{value:.{_DECIMAL_DIGITS}g}".replace("e-0", "e-").replace("e+", "e")
            if value and isfinite(value)
            else None
        )

    @cached_property
    def _page(self) -> Page:
        return arrange(self.solution)

    @cached_property
    def _generated(self) -> Generated:
        from derive.codegen.estimator import generate_estimator
        from derive.codegen.function import generate

        if self.solution.sample is not None and self.solution.target.kind == "optimum":
            return generate_estimator(self.solution, self.solution.sample, self.verb)
        return generate(self.solution, self.verb)

    def _shown(self, options: Options) -> Page:
        return excerpt(self._page, Style.of(**options))

    def text(self, width: int = WIDTH, **options: Unpack[Options]) -> str:
        """For a terminal. Like the other ways to print, it takes `detail`, `hint` and `notation`."""
        return as_text(self._shown(options), self.decimal, width)

    def latex(self, *, width: float = LINE, **options: Unpack[Options]) -> str:
        """A fragment for amsmath and amssymb, headed by `% given:` comments. `width` is in ems."""
        return as_latex(self._shown(options), self.decimal, width)

    def markdown(self, *, width: float = LINE, github: bool = False, **options: Unpack[Options]) -> str:
        """With formulas between dollar signs, or with `github` in the fences that GitHub leaves intact."""
        return as_markdown(self._shown(options), self.decimal, width, github)

    def html(self, **options: Unpack[Options]) -> str:
        """A fragment in which each formula is plain text, with its LaTeX in `data-tex`."""
        from derive.render.html import as_html

        return as_html(self._shown(options), self.decimal)

    def document(self, form: str, *, width: float = LINE, github: bool = False, **options: Unpack[Options]) -> str:
        """A complete file with a heading, in the format latex, markdown or html."""
        from derive.render import complete, html

        title = self.solution.title
        if form == "latex":
            return complete.latex_document(title, self.latex(width=width, **options))
        if form == "markdown":
            return f"# {markdown_words(title)}\n\n{self.markdown(width=width, github=github, **options)}\n"
        if form == "html":
            return html.document(title, f"<h1>{escape(title)}</h1>\n{self.html(**options)}") + "\n"
        raise InputError(f"a document is in latex, markdown or html, and not in {form!r}")

    def save(
        self, path: str | PathLike[str], *, width: float = LINE, github: bool = False, **options: Unpack[Options]
    ) -> None:
        """Write a complete .tex, .pdf, .md or .html file."""
        from derive.documents.writing import write_atomically
        from derive.render.complete import pdf_of

        text = self.document(format_of(path), width=width, github=github, **options)
        write_atomically(Path(path), pdf_of(text) if Path(path).suffix.lower() == ".pdf" else text.encode())

    def plot(self, path: str | PathLike[str] | None = None, *, seed: int = 0, **values: Any) -> Figure:
        """Its picture, also saved if a path is given. Each keyword gives a symbol its value. Needs Matplotlib."""
        from derive.api.plotting import plot

        return plot(self, path, seed=seed, **values)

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
        record |= self._details(forms)
        if verification is not None:
            record["verification"] = {"ok": verification.ok, "summary": str(verification)}
        return json.dumps(record, indent=2, ensure_ascii=False)

    def _details(self, forms: Callable[[Basic], dict[str, str]]) -> dict[str, object]:
        """What the JSON record has for this kind of question alone."""
        record: dict[str, object] = {}
        if self.solution.target.kind == "optimum":
            hats = zip(self.result.items(), self.solution.result.args, strict=True)
            record["result"] = {
                key: {
                    **forms(self.solution.definitions[hat]),
                    "sympy": sstr(value, order="none"),
                    "value": _as_float(value),
                    "standard_error": _as_float(self.standard_errors.get(key)),
                }
                for (key, value), hat in hats
            }
        if (data := self.solution.data) is not None:
            record["data"] = {"count": data.count, "missing_rows": list(data.missing)}
        return record

    def numpy(self) -> Callable[..., Any]:
        """The result as a vectorised function, with one keyword for each symbol."""
        from derive.codegen.estimator import with_data

        generated, solution = self._generated, self.solution
        return generated.function if solution.data is None else with_data(generated, solution.data)

    def python(self) -> str:
        """The source of `numpy()`."""
        return self._generated.source

    def verify(self, seed: int = 0, deadline: float = DEADLINE_SECONDS) -> Verification:
        """Check every step numerically, and `numpy()` against the definition and against a sample."""
        from derive.api.verification import Verification
        from derive.codegen.python import identifier
        from derive.numeric.estimate_check import check_estimation
        from derive.numeric.result_check import check_result
        from derive.numeric.step_check import check_steps

        function, parameters = self._generated.function, self._generated.parameters

        def compiled(point: dict[Symbol, Any]) -> Any:
            return function(**{identifier(symbol): point[symbol] for symbol in parameters})

        def run() -> Verification:
            chains = [block for block in self._page.blocks if isinstance(block, Chain)]
            if self.solution.sample is not None and self.solution.target.kind in ESTIMATION:
                steps, checks = check_estimation(self.solution, self.solution.sample, chains, compiled, seed)
                return Verification(tuple(steps), tuple(checks), "" if checks else "no simulated sample could be used")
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
        lines = self.solution.answers or (equation(self.solution.subject, self.solution.result),)
        return f"<Derivation {', '.join(map(show, lines))}>"

    def _repr_markdown_(self) -> str:
        return self.markdown()
