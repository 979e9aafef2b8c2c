"""Equations and inequalities that are meant to follow from one another, compared by their solutions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, product

import numpy as np
from sympy import Basic, Expr, S, Symbol

from derive.checker import rounding, slips
from derive.checker.excuses import unit_sizes, unsettled_name
from derive.checker.findings import Finding, counterexample, number, plain
from derive.checker.knowledge import Knowledge
from derive.checker.trial import Trial, Witness
from derive.checker.usage import names_in
from derive.core.exact import substitute
from derive.core.forms import Derivative, Element, Negated, Raised
from derive.core.logic import Compare
from derive.core.model import Model, key_of, stem_of
from derive.core.nodes import Factors, Indicator, Quotient, Terms, subexpressions
from derive.notation.as_read import as_read
from derive.numeric import solving, tensors
from derive.numeric.quadrature import Unevaluable
from derive.numeric.step_check import POINTS
from derive.numeric.tensors import lift
from derive.numeric.working import WorkingEvaluator

_ESTIMATE = re.compile(r"_(hat|star|MLE?|MAP|mle?|map|OLS|LS|ols|ridge|opt)(?=_|$)")
_COUNTS = tuple("nNmMkKtTd")
_WORLDS = 10
_MOST_REPAIRS = 80


@dataclass(frozen=True)
class Equation:
    left: Expr
    sign: str
    right: Expr
    # What a derivative in its chain was taken by.
    unknowns: tuple[Expr, ...] = ()
    # Whether it is plainly there to be solved.
    is_posed: bool = False

    @property
    def residual(self) -> Expr:
        return Terms(self.left, Negated(self.right))

    def substituted(self, values: dict[Symbol, Expr]) -> Equation:
        return replace(self, left=substitute(self.left, values), right=substitute(self.right, values))


def unadorned(expression: Basic) -> dict[Symbol, Expr]:
    """θ̂, w* and θ_MLE are the unknowns θ and w."""
    return {s: Symbol(_ESTIMATE.sub("", s.name)) for s in expression.free_symbols if _ESTIMATE.search(s.name)}


def solved_name(left: Expr) -> Expr | None:
    """The name that an equation is solved for, if one stands alone on its left."""
    core = left.args[0] if isinstance(left, Raised) else left
    return core if core.is_Symbol or (isinstance(core, Element) and core.args[0].is_Symbol) else None


def _cleared(equation: Equation) -> Equation:
    """Multiplied by its denominators."""
    below = dict.fromkeys(node.args[1] for node in subexpressions(equation.residual) if isinstance(node, Quotient))
    return replace(equation, left=Factors(equation.residual, *below), right=S.Zero)


def _nonzero_solution(evaluator: WorkingEvaluator, residuals: list[Expr], symbols: list[Symbol]) -> WorkingEvaluator:
    """For the first of the arrays that has one. Su = λu means an eigenvector."""
    for symbol in symbols:
        with suppress(Unevaluable):
            found = solving.project(evaluator, residuals, [symbol])
            if tensors.size(found.value(symbol)) >= 1e-9:
                return found
    raise Unevaluable("no solution was found, other than 0")


@dataclass
class _Evidence:
    agreed: int = 0
    wrong: list[Witness] = field(default_factory=list)
    # Solutions of the premise that the conclusion loses although it keeps another.
    lost: list[Witness] = field(default_factory=list)


@dataclass
class Inference:
    knowledge: Knowledge
    model: Model
    # The latest first.
    premises: Sequence[Equation]
    conclusion: Equation
    is_two_way: bool = False

    def verdict(self) -> Finding:
        if self._is_nearest_whole_number():
            return Finding("holds", f"for a whole number {as_read(self.conclusion.left)}")
        first: tuple[list[Equation], Equation, _Evidence] | None = None
        for premises, conclusion in self._attempts():
            if first is None and self._is_rearranged(premises[0], conclusion):
                return self._held(_Evidence())
            evidence = self._test(premises, conclusion)
            if evidence.agreed and not evidence.wrong:
                return self._held(evidence)
            if first is None and not evidence.wrong and self._is_rearranged(_cleared(premises[0]), conclusion):
                return self._held(evidence)
            first = first or ((premises, conclusion, evidence) if evidence.wrong else None)
        if first is None:
            return Finding("unchecked", "no solution of the equation before was found to try")
        premises, conclusion, evidence = first
        trial = Trial(self.model, [premises[0].residual] * 2 + [conclusion.residual])
        for weighted, fact in unit_sizes(self.model, trial, self.knowledge):
            if replace(self, model=weighted, _solutions={}).follows():
                return Finding("unchecked", f"it follows if {fact}", differs=True)
        model = trial.model
        before = set[str]().union(*(names_in(premise.residual, model) for premise in self.premises))
        after = names_in(conclusion.residual, model)
        slip = self._slip(premises, conclusion, model)
        strangers = (after - before) | (names_in(premises[0].residual, model) - after if not after else set())
        strangers -= model.declared
        if strangers and not (slip or "").startswith("a sign"):
            message = f"{as_read(Symbol(min(strangers)))} appears here and is not declared"
            return Finding("unchecked", message, strangers=frozenset(strangers), differs=True)
        witness = next(iter(self._test(premises, conclusion, is_round=True).wrong), evidence.wrong[0])
        doubt = next(
            iter(witness.evaluator.trace.doubts), "" if premises[0].is_posed else "it needs more than the row before"
        )
        doubt = doubt or unsettled_name(before - model.declared, self.knowledge)
        if doubt and not slip:
            return Finding("unchecked", doubt, differs=True)
        found = counterexample(witness)
        return Finding("fails", f"the row before holds, but {found}", found, slip, differs=True)

    def _is_rearranged(self, premise: Equation, conclusion: Equation) -> bool:
        """Terms have only changed sides. This needs no solution to be found."""
        trial = Trial(self.model, [premise.residual, conclusion.residual])
        return premise.sign == conclusion.sign == "=" and any(
            trial.run(premise.residual, "=", moved).status == "holds"
            for moved in (conclusion.residual, Negated(conclusion.residual))
        )

    def _is_nearest_whole_number(self) -> bool:
        """n ≥ 61.5 gives n ≥ 62, or n = 62 as the least that will do."""
        premise, count, sign, value = (
            self.premises[0],
            self.conclusion.left,
            self.conclusion.sign,
            self.conclusion.right,
        )
        if premise.sign == "=" or not value.is_Integer or str(count) not in _COUNTS:
            return False
        if premise.residual.free_symbols != {count}:
            return False
        at = Trial(self.model, [premise.residual]).evaluator(0)
        test = Compare(premise.left, premise.sign, premise.right)
        try:
            below, own, above = (at.bound({count: float(value + move)}).holds(test) for move in (-1, 0, 1))
        except Unevaluable:
            return False
        return own and below != above and sign in ("=", ">=" if above else "<=")

    def follows(self) -> bool:
        return any((e := self._test(*attempt)).agreed and not e.wrong for attempt in self._attempts())

    def _held(self, evidence: _Evidence) -> Finding:
        if not evidence.lost:
            return Finding("holds", "it has the solutions of the row before" if self.conclusion.sign == "=" else "")
        witness = evidence.lost[0]
        unknown = next(iter(witness.evaluator.point))
        root = f"{as_read(unknown)} = {number(plain(witness.evaluator.point[unknown]))}"
        if stem_of(unknown.name) in self.model.reals and self.is_two_way:
            found = counterexample(witness)
            return Finding(
                "fails", f"the row before holds, but {found}", found, f"the solution {root} is lost", differs=True
            )
        return Finding("holds", f"for one solution; the row before also has others, such as {root}")

    def _attempts(self) -> Iterator[tuple[list[Equation], Equation]]:
        every = [premise.residual for premise in (*self.premises, self.conclusion)]
        plain_names = {old: new for residual in every for old, new in unadorned(residual).items()}
        used = {
            symbol
            for residual in every[:-1]
            for node in self.model.unfolded(residual)
            for symbol in [node]
            if node.is_Symbol
        }
        renamed = {old: new for old, new in plain_names.items() if new in used}
        premises = [premise.substituted(renamed) for premise in self.premises]
        conclusion = self.conclusion.substituted(renamed)
        yield from (([premise], conclusion) for premise in premises)
        own = solved_name(conclusion.left)
        known = {name: value for name, value in self.knowledge.solutions.items() if name != own}
        if any(premise.substituted(known) != premise for premise in premises):
            yield from (([premise.substituted(known)], conclusion.substituted(known)) for premise in premises)
        if len(premises) > 1 and all(premise.sign == "=" for premise in premises):
            yield premises, conclusion

    def _slip(self, premises: list[Equation], conclusion: Equation, model: Model) -> str | None:
        if conclusion.sign != "=":
            mirrored = replace(conclusion, left=conclusion.right, right=conclusion.left)
            return "the inequality points the wrong way" if self._is_mended(premises, mirrored) else None
        left, right = conclusion.left, conclusion.right
        repairs = [*slips.sign_repairs(left, right), *islice(slips.other_repairs(left, right), _MOST_REPAIRS)]
        repairs += [r._replace(left=r.right, right=r.left) for r in slips.sign_repairs(right, left)]
        repairs += islice(slips.clear_repairs(left, right, model), _MOST_REPAIRS)
        mended = (r for r in repairs if self._is_mended(premises, replace(conclusion, left=r.left, right=r.right)))
        return next((str(repair.slip) for repair in mended), None)

    def _is_mended(self, premises: list[Equation], conclusion: Equation) -> bool:
        evidence = self._test(premises, conclusion, stops_early=True)
        if evidence.wrong or not evidence.agreed:
            return False
        # λ = λ follows from anything.
        alone = Trial(self.model, [conclusion.residual]).run(conclusion.left, conclusion.sign, conclusion.right)
        return alone.status != "holds"

    _solutions: dict[tuple[object, ...], list[WorkingEvaluator]] = field(default_factory=dict)

    def _test(
        self, premises: list[Equation], conclusion: Equation, is_round: bool = False, stops_early: bool = False
    ) -> _Evidence:
        evidence = _Evidence()
        residuals = [premise.residual for premise in premises]
        slack = rounding.slack(residuals[0], conclusion.right, self.knowledge.exact, self.knowledge.rounded)
        trial = Trial(
            self.model,
            [residuals[0], *residuals, conclusion.residual],  # the first two count as sides, of one shape
            rounded=slack,
            solved=self.knowledge.solved_worlds,
        )
        unknowns = self._unknowns(premises, conclusion, trial)
        for count in range(_WORLDS):
            key = (*premises, *unknowns[:1], count, is_round)
            try:
                if key not in self._solutions:
                    self._solutions[key] = self._solve(trial.evaluator(count, is_round), premises, unknowns)
                points = self._solutions[key]
                wrong = [at for at in points if not self._satisfies(at, conclusion, premises[0], trial)]
                witnesses = [Witness(at, at.value(conclusion.left), at.value(conclusion.right)) for at in wrong]
            except Unevaluable:
                continue
            is_kept = len(wrong) < len(points) and (conclusion.sign == premises[0].sign == "=" or not wrong)
            evidence.agreed += is_kept
            (evidence.lost if is_kept else evidence.wrong).extend(witnesses[:1])
            is_fixed = bool(points) and len(points[0].world.values) <= 1
            if evidence.agreed >= POINTS or len(evidence.wrong) >= (1 if stops_early else 2) or is_fixed:
                break
        return evidence

    def _unknowns(self, premises: list[Equation], conclusion: Equation, trial: Trial) -> list[Expr]:
        """The names that may be solved for, likeliest first."""
        model = trial.model
        nodes = [node for premise in premises for node in model.unfolded(premise.residual)]
        named = [node.args[1] for node in nodes if isinstance(node, Derivative)]
        hinted = [conclusion.left, *(unknown for premise in premises for unknown in premise.unknowns), *named]
        free = sorted(
            {s for premise in premises for s in premise.residual.free_symbols},
            key=lambda s: (s not in conclusion.left.free_symbols, s.name),
        )
        found = [name for each in (*hinted, *free) if (name := solved_name(each)) is not None and name in nodes]
        stems = {node.args[0] for node in nodes if isinstance(node, Element)}
        whole = {*model.sizes, *model.indices}
        return [
            n
            for n in dict.fromkeys(found)
            if model.definition_of(n) is None
            and key_of(n) not in whole
            and (n not in stems or key_of(n) in model.shapes)
        ]

    def _solve(
        self, evaluator: WorkingEvaluator, premises: list[Equation], unknowns: list[Expr]
    ) -> list[WorkingEvaluator]:
        symbols = [Symbol(evaluator.name_of(unknown)) for unknown in unknowns]
        symbols = list(dict.fromkeys(whole[0] if (whole := evaluator.whole_of(s.name)) else s for s in symbols))
        residuals = [premise.residual for premise in premises]
        if not symbols:
            raise Unevaluable("there is nothing to solve for")
        if len(premises) > 1:
            return [solving.project(evaluator, residuals, symbols)]
        # After a slip, the solution may lie outside the declared range.
        is_inequality = premises[0].sign != "="
        # Xᵀ(Xw − y) = 0 is an equation for the name that has its shape.
        miss = evaluator.value(residuals[0])
        fitting = [s for s in symbols if tensors.shape_of(evaluator.value(s)) == tensors.shape_of(miss)]
        fitting = [] if tensors.is_scalar(miss) else fitting
        for is_ranged, symbol in product((True, False), symbols[: 1 if is_inequality else 3]):
            if not tensors.is_scalar(evaluator.value(symbol)) or not tensors.is_scalar(evaluator.value(residuals[0])):
                return [_nonzero_solution(evaluator, residuals, [*fitting, *[symbol] * (symbol not in fitting)])]
            roots = solving.roots(evaluator, residuals[0], symbol, is_ranged)
            if is_inequality and (roots or not is_ranged):
                return self._where_it_holds(evaluator, premises[0], symbol, roots)
            if roots:
                return [evaluator.bound({symbol: root}) for root in roots]
        if evaluator.size(evaluator.value(residuals[0])) < 1e-13:
            raise Unevaluable("the equation says nothing at these values")
        found = solving.project(evaluator, residuals, symbols[:1])
        if tensors.size(found.value(symbols[0])) > solving.FAR_OUT:
            raise Unevaluable("the equation only comes close to holding, far out")
        return [found]

    def _where_it_holds(
        self, evaluator: WorkingEvaluator, premise: Equation, symbol: Symbol, roots: list[float]
    ) -> list[WorkingEvaluator]:
        """Just inside each boundary of an inequality, and further in."""
        near = [
            root + side * reach * max(abs(root), 0.1) for root in roots for side in (-1, 1) for reach in (1e-4, 0.5)
        ]
        is_positive = stem_of(symbol.name) not in self.model.declared and any(root > 0 for root in roots)
        grid = np.array([at for at in (*near, float(evaluator.value(symbol))) if at > 0 or not is_positive])
        truth = solving.along(evaluator, Indicator(Compare(premise.left, premise.sign, premise.right)), symbol, grid)
        return [evaluator.bound({symbol: float(at)}) for at in grid[truth == 1]]

    def _satisfies(self, at: WorkingEvaluator, conclusion: Equation, premise: Equation, trial: Trial) -> bool:
        """An equation holds where its residual is tiny beside what a small move of the unknowns would make it."""
        if conclusion.sign != "=":
            return at.holds(Compare(conclusion.left, conclusion.sign, conclusion.right))
        left, right = at.value(conclusion.left), at.value(conclusion.right)
        if tensors.shape_of(left) == tensors.shape_of(right)[::-1] != tensors.shape_of(right):
            raise Unevaluable("one side is a row and the other a column")
        miss = at.value(conclusion.residual)
        if not at.is_finite(miss):
            raise Unevaluable("it has no value there")
        generator = np.random.default_rng(0)
        nudged = {
            s: lift(v) + 1e-2 * generator.uniform(0.5, 1, tensors.shape_of(v)) * np.maximum(np.abs(lift(v)), 1e-3)
            for s, v in at.point.items()
        }
        allowed = 1e-4 * at.distance(at.bound(nudged).value(conclusion.residual), miss)
        return bool(at.size(miss) <= allowed + 1e-9 * at.size(left)) or trial.is_rounding(
            Witness(at, left, right), conclusion.left, conclusion.right
        )
