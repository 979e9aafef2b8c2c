"""The lines that come before a result that depends on a sample: its statistics, named quantities and numeric search."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations_with_replacement, count

from sympy import Basic, Expr, Symbol, cse, exp, log

from derive.codegen.python import Python, identifier
from derive.codegen.quick import quick
from derive.codegen.stable import call, stable
from derive.core.algebra import differentiate
from derive.core.data import DataProduct, DataSum, Root, Sample, Statistic, is_datum, statistics_in
from derive.core.exact import map_args, release, substitute
from derive.core.facts import Facts
from derive.core.law import Span
from derive.core.logic import Compare, IsInteger
from derive.core.nodes import Absolute, Binder, Integral, Sum, contains, subexpressions
from derive.core.solution import Search, Solution
from derive.rules.data_sums import resummed
from derive.topics.estimation.likelihood import logarithm_of

INDENT = "    "


@dataclass
class Program:
    solution: Solution
    sample: Sample
    facts: Facts
    lines: list[str] = field(default_factory=list)
    hoisted: dict[Expr, Symbol] = field(default_factory=dict)
    # Positive quantities that may underflow, each as the exponential of its logarithm.
    logarithms: dict[Symbol, Expr] = field(default_factory=dict)
    numbers: count[int] = field(default_factory=lambda: count(1))

    @classmethod
    def of(cls, solution: Solution, sample: Sample) -> Program:
        size, law = sample.size, sample.law
        known = [Compare(size, ">=", 1), IsInteger(size)] * bool(size.is_Symbol)
        is_fixed = not (law.low.free_symbols | law.high.free_symbols)
        known += [Span(law.low, law.high, law.discrete, law.discrete).condition(sample.datum)] * is_fixed
        return cls(solution, sample, Facts().assume(*solution.assumptions, *solution.consequences, *known))

    @property
    def printer(self) -> Python:
        argument = self.solution.argument
        return Python([argument] if argument else [], snaps=self.solution.target.kind == "optimum")

    def take(self, data: Sequence[Symbol]) -> None:
        names, size = ", ".join(map(identifier, data)), self.sample.size
        if data:
            fixed = f", size={size}" * bool(size.is_Integer)
            self.lines.append(f"{names}{',' * (len(data) == 1)} = samples.columns({names}{fixed})")
            self._count(data)

    def _count(self, data: Sequence[Symbol]) -> None:
        if self.sample.size.is_Symbol:
            self.lines.append(f"{identifier(self.sample.size)} = np.float64(len({identifier(data[0])}))")

    def assign(self, name: Symbol, formula: Basic) -> None:
        self.lines.append(f"{identifier(name)} = {self.printer(formula)}")

    def spelled(self, formula: Basic) -> Expr:
        """With known numbers put in, and each product over the sample as the exponential of a sum."""

        def summed(node: Basic) -> Expr:
            if isinstance(node, DataProduct):
                return exp(DataSum(logarithm_of(node.body, self.facts), node.size))
            return map_args(node, summed)

        return summed(substitute(substitute(release(formula), self.solution.values), self.logarithms))

    def ready(self, formula: Basic, moving: Collection[Symbol] = ()) -> Expr:
        return self.hoist(stable(self.spelled(formula), self.facts), moving)

    def hoist(self, formula: Basic, moving: Collection[Symbol] = ()) -> Expr:
        """With each statistic worked out once beforehand, unless it changes with a variable of the formula."""
        formula = formula.xreplace(self.logarithms)  # a mass has no line of its own
        bound = {*moving, *(node.variable for node in subexpressions(formula) if isinstance(node, Binder))}
        for statistic in statistics_in(formula):
            if statistic not in self.hoisted and not statistic.free_symbols & bound:
                name = Symbol(f"#{_KINDS[type(statistic).__name__]}_{next(self.numbers)}")
                self.assign(name, statistic)
                self.hoisted[statistic] = name
        return formula.xreplace(self.hoisted)

    def define_all(self, wanted: Collection[Symbol]) -> None:
        """Each name that the wanted ones rest on, in order."""
        definitions, search = self.solution.definitions, self.solution.search
        # A mean whose formula cancels falls back on its definition, which holds the whole density.
        is_mean = self.solution.target.kind in ("average", "central")
        needed = {*wanted, *(self.solution.laws[0].parameters if is_mean else ())}
        for name, formula in reversed(definitions.items()):
            needed |= formula.free_symbols if name in needed and not isinstance(formula, Root) else set()
        needed |= {name for name in _used_by(search) if "_hat" in name.name} if search else set()
        mover = search and search.mover
        if search and mover:
            self._standardise(search)
        for name, formula in definitions.items():
            if search and name == search.estimates[0]:
                self._search(search)
            elif name in needed and not isinstance(formula, Root):
                self._define(name, formula)
        if search and mover:
            datum = identifier(self.sample.datum)
            self.lines += [
                f"{identifier(mover)} = {identifier(mover)} {'+' if search.location else '*'} unit_",
                f"{datum} = data_",
            ]
            self.hoisted.clear()
            for name in (name for name in definitions if name in needed and name.name.endswith("_bar")):
                self._define(name, definitions[name])

    def _standardise(self, search: Search) -> None:
        datum = identifier(self.sample.datum)
        how = ("min", "-", "starts at 0") if search.location else ("max", "/", "ends at 1")
        self.lines += [
            f"# Work on data whose range {how[2]}, so that nothing overflows or cancels.",
            f"data_, unit_ = {datum}, np.{how[0]}({datum})",
            f"{datum} = data_ {how[1]} unit_",
        ]
        self.hoisted.clear()

    def _define(self, name: Symbol, formula: Expr) -> None:
        if name not in self.solution.masses:
            self.assign(name, self.ready(formula))
            return
        logarithm = Symbol(f"#log_{name}")
        self.assign(logarithm, self.hoist(self._logarithm_of(self.spelled(formula))))
        self.logarithms[name] = exp(logarithm)

    def _logarithm_of(self, mass: Expr) -> Expr:
        if isinstance(mass, Integral | Sum):
            # The integrand has a kink at each observation.
            breaks = [self.sample.datum] * any(contains(each, Absolute) for each in statistics_in(mass))
            return call("runtime.log_total", stable(mass.func(*mass.args, *breaks), self.facts))
        if mass.is_Add and all(term.has(exp) and not term.could_extract_minus_sign() for term in mass.args):
            return reduce(lambda a, b: call("np.logaddexp", a, b), map(self._logarithm_of, mass.args))
        return stable(log(mass), self.facts)

    def _search(self, search: Search) -> None:
        unknowns, data = search.unknowns, self.sample.columns
        moving = [s for s in statistics_in(search.slopes[0]) if s.free_symbols & set(unknowns)]
        is_summarised = search.has_one_peak and not unknowns[1:] and not moving
        inner = replace(self, lines=[], hoisted=dict(self.hoisted) if is_summarised else {})
        inner._count(data)
        for name, formula in self.solution.definitions.items():
            if name in _used_by(search) and "_hat" not in name.name:
                inner._define(name, formula)
        pairs = list(combinations_with_replacement(range(len(unknowns)), 2)) if unknowns[1:] else []
        curves = [resummed(differentiate(search.slopes[j], unknowns[k])) for j, k in pairs]
        # The one root of a slope can be found without the objective, whose sums may cost as much again.
        height = -Absolute(search.slopes[0]) if search.has_one_peak and not pairs else search.objective
        formulas = [inner.ready(formula, unknowns) for formula in (height, *search.slopes, *curves)]
        sums = {
            total: Symbol(f"#sum_{next(self.numbers)}") for f in formulas for total in dict.fromkeys(statistics_in(f))
        }
        objective, *shown = (self.printer(formula.xreplace(sums)) for formula in formulas)
        entries = dict(zip(pairs, shown[len(unknowns) :], strict=True))
        span = range(len(unknowns) * bool(pairs))
        hessian = ", ".join(f"[{', '.join(entries[min(j, k), max(j, k)] for k in span)}]" for j in span)
        body = [
            *self._one_pass(sums, unknowns),
            f"objective_ = {objective}",
            f"return objective_, [{', '.join(shown[: len(unknowns)])}], [{hessian}]",
        ]
        local = function_lines("local_", unknowns, body)
        self.lines += function_lines("problem_", data, [*inner.lines, *local, "return local_"])
        ranges = [
            f"search.Range({self.printer(self.ready(s.low))}, {self.printer(self.ready(s.high))}"
            + f", {s.low_closed}, {s.high_closed}" * (s.low_closed or s.high_closed)
            + ")"
            for s in search.spans
        ]
        columns, found = (", ".join(map(identifier, names)) for names in (data, search.estimates))
        if is_summarised:
            self.lines.append(f"{found}, = search.solve(problem_({columns}), {ranges[0]})")
        else:
            arguments = f"problem_, [{columns}], [{', '.join(ranges)}], has_one_peak={search.has_one_peak}"
            self.lines.append(f"{found}{',' * (not pairs)} = search.maximise({arguments})")

    def _one_pass(self, sums: dict[Statistic, Symbol], unknowns: Sequence[Symbol]) -> list[str]:
        """All the sums that change with the unknowns together, with their shared parts worked out once."""
        if not sums:
            return []
        data = [datum for datum in self.sample.columns if is_datum(datum)]
        shared, terms = cse(
            [quick(total.body, data) for total in sums], (Symbol(f"#part_{k}") for k in count(1)), order="none"
        )
        steps = [f"{identifier(name)} = {self.printer(part)}" for name, part in shared]
        arguments = ", ".join(["terms_", f"[{', '.join(map(identifier, data))}]", *map(identifier, unknowns)])
        return [
            *function_lines("terms_", data, [*steps, f"return [{', '.join(map(self.printer, terms))}]"]),
            f"{', '.join(map(identifier, sums.values()))}{',' * (len(sums) == 1)} = samples.totals({arguments})",
        ]


_KINDS = {"DataSum": "sum", "LogRatios": "sum", "Smallest": "min", "Largest": "max", "Median": "median"}


def _used_by(search: Search) -> set[Symbol]:
    ends = (end for span in search.spans for end in (span.low, span.high))
    return {symbol for formula in (search.objective, *search.slopes, *ends) for symbol in formula.free_symbols}


def function_lines(name: str, parameters: Sequence[Symbol], body: Sequence[str]) -> list[str]:
    return [f"def {name}({', '.join(map(identifier, parameters))}):", *(INDENT + line for line in body)]
