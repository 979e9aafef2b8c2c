"""Running a question about random vectors. Each entry point returns None if the question is not one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sympy import Basic, Expr, S, Symbol

from derive.api.asking import Inputs, derived, listed
from derive.api.calculated import Calculated
from derive.api.optimising import sheet_for
from derive.api.restating import with_noise
from derive.core.errors import CannotDerive, InputError
from derive.core.limits import DEADLINE_SECONDS, OutOfTime, within
from derive.core.logic import equation
from derive.core.products import everywhere
from derive.core.solution import Chain, Solution
from derive.core.vectors import Claim
from derive.notation.matrices.problems import Problem, read_numbers
from derive.notation.printing import Latex
from derive.notation.vectors.models import read_vector_model
from derive.notation.vectors.questions import VectorQuestion
from derive.notation.vectors.summaries import Summary, read_summary
from derive.topics.vectors import bayes, densities, estimates, summaries
from derive.topics.vectors.page import VectorSheet
from derive.topics.vectors.samples import by_rows

if TYPE_CHECKING:
    from derive.api.verification import Verification

_INFORMATION = ("entropy", "cross_entropy", "kl")
_BAYESIAN = ("posterior", "map_estimate", "evidence", "predictive")


class OfVectors(Calculated):
    claim: Claim | None = None
    # The law that the result is the density of, as a subject for another verb.
    outcome: str = ""

    def _outward(self, formula: Any) -> Any:
        """SymPy cannot add up the rows of a matrix one by one, so a sum over the sample goes out as a product."""
        if isinstance(formula, Basic) and self._calculation.space.families:
            formula = everywhere(self._calculation.space.inlined(formula), by_rows)
        return super()._outward(formula)

    def verify(self, seed: int = 0, deadline: float = DEADLINE_SECONDS) -> Verification:
        """Check every step numerically, and `numpy()` against the definition and against a sample or other points."""
        from derive.api.verification import Verification

        try:
            return within(deadline, lambda: self._verified(seed))
        except OutOfTime:
            return Verification(remark=f"the checks took more than {deadline:g} s")

    def _verified(self, seed: int) -> Verification:
        from derive.api.trying import benches, model_of, verified
        from derive.codegen.calculus import by_name
        from derive.numeric.vector_check import check_claim

        solution, calculation = self.solution, self._calculation
        chains = [block for block in self._page.blocks if isinstance(block, Chain)]
        report = verified(solution, chains, self._generated, seed)
        if calculation.space.values and any(step.verdict == "unchecked" for step in report.steps):
            # Large numbers have too many outcomes to go through, but a step in letters holds for small ones too.
            numbers = {calculation.write(equation(*pair)) for pair in calculation.space.values.items()}
            general = replace(solution, declared=tuple(line for line in solution.declared if line not in numbers))
            steps = zip(report.steps, verified(general, chains, self._generated, seed).steps, strict=True)
            kept = (new if (old.verdict, new.verdict) == ("unchecked", "holds") else old for old, new in steps)
            report = replace(report, steps=tuple(kept))
        if self.claim is None:
            return report
        model = model_of(solution.declared, solution.definitions.items())
        checks = check_claim(self.claim, benches(model, calculation, seed), by_name(self._generated), seed)
        return replace(report, results=(*checks, *report.results))


def _solved(
    verb: str, question: VectorQuestion, solve: Callable[[VectorSheet], Solution], deadline: float, inputs: Inputs
) -> OfVectors:
    plain = sheet_for(Problem(question.space, Symbol("#subject"), S.Zero, []))
    sheet: Any = VectorSheet(plain.problem, plain.compile, plain.benches)

    def job() -> Solution:
        sheet.begin(question)
        return solve(sheet)

    derivation = OfVectors(verb, derived(job, [sheet], deadline), inputs.symbols)
    derivation.claim = sheet.claim
    derivation.outcome = sheet.outcome and Latex()(sheet.written(densities.family_call(sheet.outcome)))
    return derivation


def summarise(verb: str, subjects: Sequence[Any], given: Any, deadline: float, base: Any) -> OfVectors | None:
    inputs = Inputs()
    texts = [getattr(each, "outcome", "") or inputs.text(each) for each in subjects if each is not None]
    lines = with_noise(texts, inputs.declarations(given))
    summary = derived(lambda: read_summary(texts, lines, verb), [], deadline)
    if summary is None:
        return None
    number = None if base is None else read_numbers(inputs.text(base))
    if number is not None and not (number.is_number and number > 1):
        raise InputError("the base must be a number above 1")
    return _solved(verb, summary.question, lambda sheet: _summary(sheet, verb, summary, number), deadline, inputs)


def _summary(sheet: VectorSheet, verb: str, summary: Summary, base: Expr | None) -> Solution:
    subjects = summary.subjects
    if verb == "density" or summary.condition or summary.is_product:
        return densities.derived_law(sheet, verb, summary)
    if verb in _INFORMATION:
        return summaries.information(sheet, subjects, verb, base)
    return (summaries.mean if verb == "mean" else summaries.covariance)(sheet, subjects)


def estimate(
    verb: str, subject: Any, wrt: Any, given: Any, data: Any, column: Any, deadline: float, is_logarithm: bool = True
) -> OfVectors | None:
    from derive.api.rows import has_rows, rows_of

    inputs = Inputs()
    text = ", ".join(map(inputs.text, listed(subject)))
    names, lines = [inputs.text(name) for name in listed(wrt)], inputs.declarations(given)
    is_table = None if data is None else has_rows(data)
    model = derived(lambda: read_vector_model(verb, text, names, lines, verb in _BAYESIAN, is_table), [], deadline)
    if model is None:
        return None
    if data is None and column is not None:
        raise InputError("a column is named, but there are no data")
    rows = None if data is None else rows_of(data, column, model)

    def solve(sheet: VectorSheet) -> Solution:
        if rows is not None:
            sheet.observe(model.data, *rows)
        if verb == "likelihood":
            return estimates.likelihood(sheet, model, bool(is_logarithm))
        solver = {"mle": estimates.mle, "posterior": bayes.posterior, "map_estimate": bayes.map_estimate}.get(verb)
        if solver is None:
            raise CannotDerive(
                f"a vector law has rules for likelihood, mle, posterior and map_estimate; none for {verb}"
            )
        return solver(sheet, model)

    return _solved(verb, model.question, solve, deadline, inputs)
