"""A question about several variables, set up for simulation from its declarations as they were typed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations

from sympy import Basic, Expr, Symbol, exp, sqrt

from derive.api.pictures.framing import likely
from derive.api.pictures.scene import DRAWS, NoPicture, Scene
from derive.checker.usage import surveyed
from derive.core.forms import Raised
from derive.core.joint import JointTable
from derive.core.law import Law, Piece, Span
from derive.core.logic import Compare, IsInteger, equation
from derive.core.model import AVERAGES, Model, key_of, stem_of
from derive.core.nodes import Expectation, Indicator, Probability, Variance
from derive.notation.printing import Latex
from derive.notation.syntax import parse
from derive.notation.working.declarations import declare, in_order
from derive.notation.working.reader import WorkingReader
from derive.numeric.dependence import are_independent
from derive.numeric.quadrature import Array, Unevaluable
from derive.numeric.simulation import Simulation

_SAMPLE_SIZE, _LARGEST_SAMPLE = 30, 4000
_MOST_NUMBERS = 10**7


class Chance:
    """`formulas` are all that will be drawn. `given` are conditions, and a bare variable among them gets a value.

    The `free` symbols get none.
    """

    def __init__(
        self, scene: Scene, formulas: Sequence[Basic], given: Sequence[Basic] = (), free: Sequence[Symbol] = ()
    ) -> None:
        self.scene, solution, self._latex = scene, scene.solution, scene.derivation._page.printer(Latex)
        self.model = Model()
        solved = (self._latex(equation(*pair)) for pair in solution.values.items())
        moments = self._declare([*solution.premises, *solved])
        if self.model.events or any(node.has(Probability) for node in moments):
            raise NoPicture("its events are not about variables with a law")
        pairs = [
            (each, each) if not isinstance(each, Compare) else each.operands for each in given if self._is_pin(each)
        ]
        events = [self.read(Indicator(each)) for each in given if not self._is_pin(each)]
        read = [*map(self.read, formulas), *events, *(self.read(part) for pair in pairs for part in pair)]
        self.model = surveyed(self.model, [Expectation(each) for each in read])
        # In Var(X) = σ², σ is meant to be positive.
        spreads = (value for node, value in moments.items() if isinstance(node, Variance))
        self._needs = [
            Compare(value.args[0] if value.is_Pow or isinstance(value, Raised) else value, ">", 0) for value in spreads
        ]
        self._stand_in(moments)
        self.names = self._labels()
        # In X = x or X + Y = n, the value is best taken from the draws of the left side.
        equations = [each.operands for each in given if isinstance(each, Compare) and each.operators == ("=",)]
        equations = [(left, value) for left, value in equations if value.is_Symbol and not self.is_random(value)]
        taken = {*self._parameters([]), *self.names}
        loose = {value: left for left, value in (*pairs, *equations) if value.is_Symbol and value not in taken}
        self.point = self._choose(self._parameters(read) - {*loose, *free})
        self.simulation = Simulation(self.model, self._values(), scene.generator)
        if loose:
            self.point = self._choose({*self._parameters(read), *loose}, self._middles(loose))
            self.simulation.values = self._values()
        value_of = self.simulation.evaluator().bound({value: self.point[value] for value in loose}).value
        self.simulation.pins = {str(variable): float(value_of(self.read(value))) for variable, value in pairs}
        self.simulation.events = events

    def _declare(self, lines: Sequence[str]) -> dict[Expr, Expr]:
        """The stated moments and probabilities are returned instead, since no draw can be made to meet them."""
        moments = {}
        for line in in_order(lines, self.model):
            tree = parse(line, is_working=True)
            with suppress(ValueError):
                if tree.kind == "relation" and tree.operators == ["="]:
                    left, right = map(WorkingReader(self.model.copied()).expression, tree.operands)
                    if left.has(*AVERAGES):
                        moments[left] = right
                        continue
            declare(line, self.model)
        return moments

    def _is_pin(self, condition: Basic) -> bool:
        is_equation = isinstance(condition, Compare) and condition.operators == ("=",)
        variable = condition.operands[0] if is_equation else condition
        is_fixed = not is_equation or not any(self.is_random(s) for s in condition.operands[1].free_symbols)
        return bool(variable.is_Symbol and self.model.law_of(variable.name) and is_fixed)

    def is_random(self, symbol: Symbol) -> bool:
        definition = self.model.definition_of(symbol)
        return self.model.is_random(symbol.name.removesuffix("_bar")) or bool(
            definition and any(map(self.is_random, definition.body.free_symbols))
        )

    def read(self, formula: Basic) -> Expr:
        """In the nodes of the evaluator, as verification has it."""
        return WorkingReader(self.model).expression(parse(self._latex(formula), is_working=True))

    def _stand_in(self, stated: dict[Expr, Expr]) -> None:
        """What holds for every law with a sample's declared mean and variance may be shown on one of them."""
        model = self.model
        stems = [stem for stem in model.identical if model.law_of(f"{stem}_1") is None]
        moments = {type(node): value for node, value in stated.items()}
        is_plain = all(len(node.args) == 1 and stem_of(key_of(node.args[0])) in stems for node in stated)
        if len(stems) == 1 and is_plain and moments.keys() == {Expectation, Variance}:
            x, deviation = Symbol("#value"), sqrt(moments[Variance])
            low = moments[Expectation] - deviation
            piece = Piece(exp((low - x) / deviation) / deviation, Span(low))
            model.laws[f"{stems[0]}_*"] = Law(x, x, (piece,), False, Symbol("p"))
            self.scene.note("No law is declared, so the draws are from a shifted exponential one with these moments.")
        elif stated or not model.laws:
            raise NoPicture("the declarations do not fix a law to draw from")

    def _labels(self) -> dict[Symbol, float]:
        """A place on the axis for each word in a table."""
        tables = (joint for joint in self.model.joints if isinstance(joint, JointTable))
        values = [value for table in tables for column in zip(*table.masses, strict=True) for value in column]
        used = self.scene.solution.result.free_symbols
        words = dict.fromkeys(value for value in values if value.is_Symbol and value not in used)
        return {word: float(place) for place, word in enumerate(words, 1)}

    def _parameters(self, formulas: Sequence[Basic]) -> set[Symbol]:
        """Those of the laws; and, given the question's formulas, all that it has."""
        model, solution = self.model, self.scene.solution
        bodies = [own.body for node in model.unfolded(*formulas) if (own := model.definition_of(node))]
        parts = (*formulas, *bodies, *model.lengths.values(), *solution.values.values())
        found = {symbol for part in parts for symbol in part.free_symbols}
        found |= {symbol for law in model.laws.values() for symbol in law.parameters}
        if formulas:
            found |= solution.parameters - {self.scene.variable, *(law.random for law in solution.laws)}
        return {
            symbol
            for symbol in found - solution.values.keys() - self.names.keys()
            if not self.is_random(symbol) and symbol.name[0] != "#" and not model.definition_of(symbol)
        }

    def _choose(self, symbols: set[Symbol], hints: dict[Symbol, float] | None = None) -> dict[Symbol, Expr]:
        sizes = {n: _SAMPLE_SIZE for length in self.model.lengths.values() for n in length.free_symbols & symbols}
        limits = [each for n in sizes for each in (IsInteger(n), Compare(1, "<=", n, "<=", _LARGEST_SAMPLE))]
        return self.scene.choose(symbols, [*self.scene.solution.domain, *limits, *self._needs], sizes | (hints or {}))

    def _values(self) -> dict[str, float]:
        known = {s: float(value) for s, value in self.point.items() if value.is_number and not self.is_random(s)}
        return {symbol.name: value for symbol, value in (known | self.names).items()}

    def _middles(self, loose: dict[Symbol, Basic]) -> dict[Symbol, float]:
        """A likely value for each variable that is conditioned on."""
        kept = {symbol: value for symbol, value in self.point.items() if value.is_number}
        return kept | {value: likely(self.draws(variable)[0]) for value, variable in loose.items()}

    @property
    def arguments(self) -> dict[Symbol, float]:
        evaluator = self.simulation.evaluator()
        return {s: float(value if value.is_number else evaluator.value(value)) for s, value in self.point.items()}

    def draws(self, *formulas: Basic, size: int = DRAWS) -> list[Array]:
        simulation, longest = self.simulation, 1
        for length in self.model.lengths.values():
            with suppress(Unevaluable):
                longest = max(longest, int(simulation.evaluator().value(length)))
        if longest > _LARGEST_SAMPLE:
            raise Unevaluable(f"a sample of more than {_LARGEST_SAMPLE:,} is too large to simulate")
        values = simulation.draws(list(map(self.read, formulas)), min(size, _MOST_NUMBERS // longest))
        roots = list({stem_of(name) if len(simulation.roots) > 9 else name: name for name in simulation.roots}.values())
        if any(not are_independent(self.model, *pair) for pair in combinations(roots, 2)):
            self.scene.note("The joint law is not declared, so the variables are drawn as if they were independent.")
        return values
