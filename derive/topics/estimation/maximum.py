"""Maximising a log-likelihood or a log-posterior, one unknown at a time.

Each closed form is the one peak in its unknown, with those before it at their best; together they are the maximum.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations

from sympy import Basic, Expr, Symbol

from derive.core.algebra import expand, linear
from derive.core.data import Root, Slope, accented, is_by_row
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import release, substitute
from derive.core.facts import Undecided
from derive.core.law import Span
from derive.core.logic import Compare, all_of, equation
from derive.core.nodes import Extremum, Sign, depends, subexpressions
from derive.core.rational import factored
from derive.core.solution import Condition, Prose, Row, Search
from derive.notation.printing import text
from derive.rules.data_sums import direction, is_inside_a_sum, opened, resummed
from derive.rules.equations import neat
from derive.rules.growth import Approach
from derive.rules.logarithms import expand_logs
from derive.rules.powers import merged, size
from derive.rules.rule import Stuck
from derive.topics.cases import essential
from derive.topics.estimation import curvature, edges, newton
from derive.topics.estimation.likelihood import Objective, require_real, slope_of, write_slope
from derive.topics.estimation.setting import Setting
from derive.topics.estimation.stationary import Peak, is_zero, peak_of


@dataclass
class Maximiser:
    setting: Setting
    objective: Objective
    # Each unknown that has been solved for, in terms of the data, of estimates and of the unknowns still open.
    found: dict[Symbol, Expr] = field(default_factory=dict)
    # The slope in each unknown whose estimate is a stationary point.
    slopes: dict[Symbol, Expr] = field(default_factory=dict)
    at_a_kink: list[Symbol] = field(default_factory=list)
    is_stationary: bool = True
    search: Search | None = None

    def __post_init__(self) -> None:
        self.work = self.setting.work
        self.hats = {unknown: accented(unknown, "hat") for unknown in self.setting.unknowns}
        ranges = (s for s in self.setting.facts.statements if s.free_symbols & self.hats.keys())
        self.setting.assume(*(substitute(statement, self.hats) for statement in ranges))
        self.spans = {unknown: self.setting.span_of(unknown) for unknown in self.hats}
        inside = (Span(span.low, span.high).condition(unknown) for unknown, span in self.spans.items())
        self.setting.assume(
            *(part for part in inside if self.setting.sample.covariates and not self.setting.facts.holds(part))
        )
        for unknown, span in self.spans.items():
            if not self.setting.facts.is_integer(unknown):
                self.setting.assume(Span(span.low, span.high).condition(self.hats[unknown]))

    @property
    def open(self) -> list[Symbol]:
        return [unknown for unknown in self.hats if unknown not in self.found]

    def run(self) -> None:
        self._by_the_support()
        for unknown in self.open:
            if (median := edges.at_the_median(self.setting, self.objective, unknown)) is not None:
                span = self.spans[unknown]
                self.found[unknown] = edges.clipped(
                    median, *(None if e.is_infinite else e for e in (span.low, span.high))
                )
                self.at_a_kink.append(unknown)
        if not self.open:
            return
        for unknown in self.open:
            require_real(self.setting, unknown)
        # The slope in an unknown that moves the support has been written already.
        unwritten = [unknown for unknown in self.open if not self.setting.ends_with(unknown)]
        self.work.blocks += [Prose("Differentiate:")] * bool(unwritten)
        self.slopes = {
            unknown: write_slope(self.setting, self.objective, unknown)
            if unknown in unwritten
            else slope_of(self.objective.formula, unknown, self.setting.facts)
            for unknown in self.open
        }
        while self.open and (self._solve_one() or self._solve_at_a_kink()):
            pass
        if self.open:
            self._leave_to_newton()
        elif self.is_stationary:
            self._confirm()

    def _by_the_support(self) -> None:
        setting = self.setting
        movers = [unknown for unknown in self.hats if setting.ends_with(unknown)]
        bounds = {unknown: edges.bounds_from_data(setting, unknown) for unknown in movers}
        if any(len(bound.free_symbols & self.hats.keys()) > 1 for own in bounds.values() for bound in own):
            if len(movers) != 2 or len(self.hats) != 2:
                raise CannotDerive("several unknowns share an end of the support")
            self.found |= edges.at_both_ends(setting, *movers)
            return
        for unknown in movers:
            if (estimate := edges.at_the_support(setting, self.objective, unknown)) is not None:
                self.found[unknown] = estimate
                self.work.say("So {}.", equation(self.hats[unknown], estimate))
            self.spans[unknown] = setting.span_of(unknown, *bounds[unknown])
            setting.guards += [substitute(bound, self.hats) for bound in bounds[unknown]]

    def _known(self) -> dict[Symbol, Expr]:
        """What to put for each solved unknown: its estimate's name, or its formula while that holds an open one."""
        known: dict[Symbol, Expr] = {}
        for unknown, formula in reversed(self.found.items()):
            formula = substitute(formula, known)
            is_named = not formula.is_Symbol and not formula.free_symbols & set(self.open)
            known[unknown] = self.hats[unknown] if is_named else formula
        return known

    def _reduced(self, expression: Expr) -> Expr:
        known, facts = self._known(), self.setting.facts
        waiting = [unknown for unknown, value in known.items() if not value.is_Symbol and depends(expression, unknown)]
        if not waiting:
            return substitute(expression, known)
        inserted = release(substitute(opened(expression, waiting), known))
        return merged(expand(merged(expand_logs(inserted, facts), facts), powers=False), facts)

    def _opening(self, unknown: Symbol, slope: Expr) -> list[Row]:
        """The first equations for an unknown, whose slope is `slope` once the others are put in."""
        own, known = self.slopes[unknown], self._known()
        used = [Prose("{} for {}", value, name) for name, value in reversed(known.items()) if depends(own, name)]
        self.work.blocks.append(
            Prose("Set {} to 0", Slope(self.objective.name, unknown))
            + (Prose(", with ") + Prose.listing(used) if used else "")
            + ":"
        )
        # A formula written out at every place where its name stands would make the row unreadable.
        kept = [name for name, value in known.items() if not value.is_Symbol and own.count(name) > 2]
        plain = substitute(own, {name: value for name, value in known.items() if name not in kept})
        reason = Prose("put in ") + Prose.listing(kept) if kept else Prose("multiply out")
        first = [Row(equation(plain, 0), Prose("a stationary point"))]
        return first + [Row(equation(slope, 0), reason + " and collect terms")] * (slope != plain)

    def _solve_one(self) -> bool:
        """The unknown with the simplest closed form. One that needs an open unknown must not need clipping."""
        options: list[tuple[int, float, int, Symbol, Expr, Peak]] = []
        for place, unknown in enumerate(self.open):
            slope = self._reduced(self.slopes[unknown])
            if is_zero(opened(self._with_sums(slope), [unknown])) if self.found else slope == 0:
                raise _unidentifiable(
                    [
                        unknown,
                        *(each for each in self.found if each in self.slopes and depends(self.found[each], unknown)),
                    ]
                )
            peak = None if slope.has(Sign) else peak_of(slope, unknown, self.spans[unknown], self.setting)
            if peak is None:
                continue
            needs = len(peak.root.free_symbols & set(self.open))
            if needs and (self._is_left_whole() or self._ends(unknown, slope, peak.root) != ([None, None], [])):
                continue
            options.append((needs, size(peak.root), place, unknown, slope, peak))
            if not needs:
                break
        if not options:
            return self._at_an_end()
        unknown, slope, peak = min(options, key=lambda option: option[:3])[3:]
        self.work.write(None, self._opening(unknown, slope) + peak.rows, self._others_at_their_estimates(), unknown)
        self.found[unknown] = self._kept_in_range(unknown, slope, peak)
        return True

    def _with_sums(self, formula: Expr) -> Expr:
        return substitute(formula, {s: v for s, v in self.setting.definitions.items() if s.name.endswith("_bar")})

    def _is_left_whole(self) -> bool:
        """A regression that is not linear goes to Newton's method with all its coefficients, as in a textbook."""
        if not self.setting.sample.covariates:
            return False
        return any(is_inside_a_sum(opened(self.slopes[unknown], self.open), unknown) for unknown in self.open)

    def _others_at_their_estimates(self) -> Basic:
        return all_of([equation(*pair) for pair in self.hats.items()])

    def _at_an_end(self) -> bool:
        """An objective that only rises, or only falls."""
        for unknown in self.open:
            slope, span = self._reduced(self.slopes[unknown]), self.spans[unknown]
            if way := direction(slope, self.setting.facts):
                end = edges.at_the_higher_end(self.setting, unknown, span, way)
            else:
                steady, moving = factored(slope).as_independent(*self.open, as_Add=False)
                if not (way := direction(moving, self.setting.facts)):
                    continue
                end = edges.at_either_end(self.setting, unknown, span, way * steady)
            self.found[unknown], self.is_stationary = end, False
            del self.slopes[unknown]
            return True
        return False

    def _ends(self, unknown: Symbol, slope: Expr, root: Expr) -> tuple[list[Expr | None], list[Basic]]:
        """The ends of the range that the root may lie beyond, and the conditions that keep the peak off a pole."""
        facts, span = self.setting.facts, self.spans[unknown]
        stops: list[Expr | None] = []
        needs: list[Basic] = []
        root = release(root)
        spelled = self._with_sums(root)
        for end, side in ((span.low, 1), (span.high, -1)):
            stops.append(None)
            if end.is_infinite or any(direction(side * (form - end), facts) > 0 for form in {root, spelled}):
                continue
            try:
                approach = Approach(unknown, end, side, facts)
                growth = approach.growth(opened(slope, [unknown]))
                pull = side * growth.coefficient if approach.trend(growth) > 0 else None
            except (Stuck, Undecided):
                pull = None
            if pull is None:
                stops[-1] = end
            elif direction(pull, facts) <= 0:
                needs.append(Compare(neat(pull, facts), ">=", 0))
        return stops, needs

    def _kept_in_range(self, unknown: Symbol, slope: Expr, peak: Peak) -> Expr:
        stops, needs = self._ends(unknown, slope, peak.root)
        needs = essential([*needs, *peak.needs], self.setting.facts)
        if needs:
            self.work.conditions += map(Condition, needs)
            self.setting.assume(*needs)
            self.work.blocks.append(
                Prose("This needs ") + Prose.listing(needs) + "; otherwise the highest point is an end of the range."
            )
        if stops != [None, None]:
            self.work.say("If that lies outside the range of {}, the nearest end of the range is best.", unknown)
        return edges.clipped(peak.root, *stops)

    def _solve_at_a_kink(self) -> bool:
        """A last unknown under a penalty c |θ − k|: solve on each side of k."""
        unknown, *others = self.open
        slope = self._reduced(self.slopes[unknown])
        signs = {node for node in subexpressions(slope) if isinstance(node, Sign)}
        if others or len(signs) != 1 or is_by_row(sign := signs.pop()) or self.spans[unknown] != Span():
            return False
        line = linear(sign.args[0], unknown)
        if line is None or line[0] not in (1, -1):
            return False
        kink, sides = -line[1] / line[0], [substitute(slope, {sign: side * line[0]}) for side in (1, -1)]
        above, below = (peak_of(side, unknown, Span(), self.setting) for side in sides)
        if (
            above is None
            or below is None
            or direction(neat(below.root - above.root, self.setting.facts), self.setting.facts) <= 0
        ):
            return False
        for word, side, peak in (("Above", sides[0], above), ("Below", sides[1], below)):
            self.work.say(f"{word} the kink at {{}}, set the slope to 0:", kink)
            self.work.write(None, [Row(equation(side, 0), Prose("a stationary point")), *peak.rows], unknown=unknown)
        self.work.say(
            "The slope falls on each side and drops at the kink. So a root that lies on its own side is the maximum, "
            "and if neither does, the kink is."
        )
        self.found[unknown], self.is_stationary = edges.clipped(kink, None, below.root), False
        self.found[unknown] = edges.clipped(self.found[unknown], above.root, None)
        return True

    def _confirm(self) -> None:
        setting, smooth = self.setting, list(self.slopes)
        if not smooth:
            return
        self.work.say("Check that it is a maximum:")
        hessian = curvature.write_hessian(setting, self.objective, smooth)
        if reason := curvature.why_concave(setting, self.objective, hessian, smooth):
            self.work.blocks.append(reason + self._so_concave())
            return
        is_clipped = any(self.found[unknown].has(Extremum) for unknown in smooth)
        at_peak = curvature.where_slopes_vanish(hessian, list(self.slopes.values()), setting)
        if is_clipped or not curvature.write_at_the_estimate(setting, self.objective, at_peak, self.hats, smooth):
            self.work.say(
                "This does not have one sign everywhere. But each slope is positive below its root and negative above "
                "it, so that root is the maximum."
            )

    def _so_concave(self) -> Prose:
        return Prose(". So {} is concave, and a stationary point is its maximum.", self.objective.name.args[0])

    def _leave_to_newton(self) -> None:
        setting, unknowns, smooth = self.setting, self.open, list(self.slopes)
        self._refuse_proportional_scores(unknowns)
        if any(self.slopes[unknown].has(Sign) for unknown in unknowns):
            raise CannotDerive("the maximum may lie at a kink, and no rule finds it here")
        slopes = [self._reduced(self.slopes[unknown]) for unknown in unknowns]
        falls = False
        if len(unknowns) == 1:
            crux, factor = newton.smallest_equation(slopes[0], unknowns[0], setting)
            reason = (
                Prose("divide by {}", 1 / factor)
                if factor.as_numer_denom()[0] == 1
                else Prose("multiply by {}", factor)
            )
            reason = Prose("multiply out") if factor == 1 else reason
            rows = self._opening(unknowns[0], slopes[0]) + [Row(equation(crux, 0), reason)] * (crux != slopes[0])
            inside = Span(self.spans[unknowns[0]].low, self.spans[unknowns[0]].high).condition(unknowns[0])
            self.work.write(None, rows, all_of([self._others_at_their_estimates(), inside]))
            falls, slopes = newton.write_single_update(setting, crux, unknowns[0]), [crux]
        if falls:
            self.work.say(
                "That derivative is negative, so there is one root at most, and the slope turns from positive to "
                "negative there: it is the maximum."
            )
            is_concave = True
        else:
            self.work.say(
                "For the maximum:" if len(unknowns) == 1 else "These have no closed-form root. Differentiate again:"
            )
            hessian = curvature.write_hessian(setting, self.objective, smooth)
            if len(unknowns) > 1:
                newton.write_joint_update(setting, self.objective, smooth)
            reason_for_it = curvature.why_concave(setting, self.objective, hessian, smooth)
            is_concave = reason_for_it is not None
            self.work.blocks.append(
                reason_for_it + self._so_concave()
                if reason_for_it
                else Prose(
                    "There may be several stationary points, so the search starts from several places and keeps "
                    "the highest peak."
                )
            )
        for unknown in unknowns:
            if self.spans[unknown].low_closed or self.spans[unknown].high_closed:
                self.work.say(
                    "If there is no root in the range of {}, the maximum is the end that the slope points to.", unknown
                )
        self.search = Search(
            tuple(unknowns),
            tuple(self.hats[unknown] for unknown in unknowns),
            tuple(self.spans[unknown] for unknown in unknowns),
            resummed(self._reduced(self.objective.formula)),
            tuple(slopes),
            is_concave,
            **{
                role: self.hats[s]
                for role, s in newton.moves_with_the_data(setting, self.objective.term, self.spans).items()
            },
        )
        self.found |= {unknown: Root(unknown, *slopes) for unknown in unknowns}

    def _refuse_proportional_scores(self, unknowns: list[Symbol]) -> None:
        single = {unknown: slope_of(self.objective.term, unknown, self.setting.facts) for unknown in unknowns}
        for first, second in combinations(unknowns, 2) if not self.setting.priors else ():
            if not is_by_row(factored(single[first] / single[second])):
                raise _unidentifiable([first, second])


def _unidentifiable(unknowns: list[Symbol]) -> InputError:
    if len(unknowns) == 1:
        return InputError(f"{text(unknowns[0])} is not identifiable: the likelihood does not depend on it")
    names = " and ".join(sorted(map(text, unknowns)))
    return InputError(
        f"{names} are not identifiable: the likelihood depends on them only in combination, so many values fit "
        "equally well; give one a value, or name the unknown with wrt"
    )
