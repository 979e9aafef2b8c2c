"""A model made ready to work on: its unknowns, their ranges, and the names that the working introduces."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from sympy import Basic, Expr, Mul, S, Symbol, beta, factorial, sqrt

from derive.core.data import Conditional, DataSum, Sample, accented, for_every_row, is_by_row, is_datum
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import substitute
from derive.core.facts import Facts
from derive.core.law import Law, Span
from derive.core.logic import AllOf, Compare, IsInteger, between, equation
from derive.core.nodes import Applied, Maximum, Minimum, depends
from derive.core.solution import Condition, Prose, Solution, Target
from derive.notation.models import Reading
from derive.notation.printing import text
from derive.rules.equations import solved
from derive.topics.validity import admit
from derive.topics.work import Work


@dataclass
class Setting:
    work: Work
    sample: Sample
    unknowns: tuple[Symbol, ...]
    priors: dict[Symbol, Law]
    definitions: dict[Symbol, Expr] = field(default_factory=dict)
    meanings: dict[Expr, Expr] = field(default_factory=dict)
    masses: set[Symbol] = field(default_factory=set)
    # What the data must meet for some value of the unknowns to be possible.
    guards: list[Basic] = field(default_factory=list)

    @property
    def facts(self) -> Facts:
        return self.work.facts

    @property
    def density(self) -> Expr:
        """f(xᵢ), by its name."""
        sample = self.sample
        return Applied(sample.law.name, Conditional(sample.datum, *sample.given) if sample.given else sample.datum)

    def name(self, options: str, formula: Expr) -> Symbol:
        """A new name for the formula."""
        return self.define(self.work.fresh(options), formula)

    def define(self, symbol: Symbol, formula: Expr) -> Symbol:
        self.definitions[symbol] = formula
        self.work.scope.symbols.add(symbol)
        known = self.facts.range(formula)
        ends = ((">", known.low, known.low_open), ("<", known.high, known.high_open))
        self.assume(*(Compare(symbol, sign + "=" * (not is_open), 0 if end == 0 else int(end))
                      for sign, end, is_open in ends if end in (-1, 0, 1)))  # fmt: skip
        return symbol

    def assume(self, *conditions: Basic) -> None:
        self.work.facts = self.facts.assume(*conditions)

    def mean_of(self, datum: Symbol) -> Symbol:
        mean = accented(datum, "bar")
        if mean not in self.definitions:
            self.define(mean, DataSum(datum, self.sample.size) / self.sample.size)
        return mean

    def ends_with(self, unknown: Symbol) -> bool:
        """Whether the support moves with it."""
        return any(depends(end, unknown) for p in self.sample.law.pieces for end in (p.span.low, p.span.high))

    def span_of(self, unknown: Symbol, *more: Basic) -> Span:
        """The range that the model and the declarations allow it, whatever the other unknowns are."""
        others = set(self.unknowns) - {unknown}
        ends: dict[str, dict[Expr, bool]] = {">": {}, "<": {}}
        for link in (link for statement in (*self.work.scope.facts.statements, *more) for link in links_of(statement)):
            if depends(link, unknown) and not link.free_symbols & others:
                left, sign, bound = solved(link, [unknown], self.facts).links[0]
                if left == unknown and sign[0] in ends and not depends(bound, unknown) and not is_by_row(bound):
                    ends[sign[0]][bound] = ends[sign[0]].get(bound, True) and len(sign) == 2
        outside = without(self.facts, *self.unknowns)
        (low, low_closed), (high, high_closed) = (_tightest(ends[side], side, outside) for side in "><")
        return Span(low, high, low_closed, high_closed)

    def support_guards(self, otherwise: Expr, is_whole: bool = True) -> list[Condition]:
        """That each observation is possible. Without `is_whole`, only as far as no unknown has a say in it."""
        parts = [part for part in parts_of(self.sample.support) if is_whole or not part.free_symbols & {*self.unknowns}]
        wholes = (whole for part in parts for whole in for_every_row(part, self.sample.size))
        return [Condition(relation, otherwise) for relation in (*wholes, *self.guards)]

    def finish(self, title: str, subject: Expr, result: Expr, kind: Any, **fields: Any) -> Solution:
        target = Target(kind, unknowns=self.unknowns, priors=tuple(self.priors.values()))
        solution = self.work.finish(title, subject, result, target)
        fields |= {"definitions": self.definitions, "meanings": self.meanings, "masses": frozenset(self.masses)}
        free = {*self.unknowns, self.work.argument}
        # Of 0 < xᵢ < θ, the first half is kept.
        parts = (part for s in self.facts.statements for part in (parts_of(s) if s.free_symbols & free else [s]))
        known = (s for s in parts if s not in solution.assumptions and not s.free_symbols & free)
        solution = replace(solution, sample=self.sample, consequences=tuple(known), **fields)
        # The range of a name that the model does not use cannot be tested, since the function does not take it.
        own = {*solution.parameters, *free, *self.sample.size.free_symbols, *self.definitions, *self.sample.columns}
        own |= {s for law in (self.sample.law, *self.priors.values()) for s in law.parameters}
        return replace(solution, domain=tuple(part for part in solution.domain if part.free_symbols <= own))

    def in_typed_symbols(self) -> None:
        """For a result that is a function of the parameters: it takes σ, though the variable was σ²."""
        squares = {s: Symbol(s.name[:-2]) ** 2 for s in self.unknowns if "^" in s.name}
        self.definitions = squares | self.definitions
        scope = self.work.scope
        scope.facts = scope.facts.assume(*(Compare(square.base, ">", 0) for square in squares.values()))


def parts_of(condition: Basic) -> Iterator[Basic]:
    """The single conditions that must all hold."""
    if isinstance(condition, AllOf):
        yield from (part for inner in condition.args for part in parts_of(inner))
    elif isinstance(condition, Compare):
        yield from (Compare(*link) for link in condition.links)
    elif condition is not S.true:
        yield condition


def _tightest(bounds: dict[Expr, bool], side: str, facts: Facts) -> tuple[Expr, bool]:
    """The greatest of lower bounds or the least of upper ones, and whether it is itself allowed."""
    kept = list(bounds)
    for bound in bounds:
        if any(other != bound and facts.holds(Compare(other, f"{side}=", bound)) for other in kept):
            kept.remove(bound)
    if not kept:
        return S.NegativeInfinity if side == ">" else S.Infinity, False
    return (Maximum if side == ">" else Minimum)(*kept), any(bounds[bound] for bound in kept)


def without(facts: Facts, *symbols: Symbol) -> Facts:
    """What is known whatever these symbols are."""
    parts = (part for statement in facts.statements for part in parts_of(statement))
    return Facts().assume(*(part for part in parts if part.free_symbols.isdisjoint(symbols)))


def links_of(condition: Basic) -> list[Compare]:
    return [part for part in parts_of(condition) if isinstance(part, Compare)]


def prepared(reading: Reading, is_bayesian: bool, needs_unknowns: bool) -> Setting:
    """Introduce the model and its priors."""
    scope, sample = reading.scope, reading.sample
    named = list(dict.fromkeys(reading.named))
    squares = [s for s in (*named, *reading.priors) if "^" in s.name] if named else _variances(sample.law)
    sample = replace(sample, law=_with_squares(sample.law, dict.fromkeys(squares), reading))
    if sample.size.is_Symbol:
        scope.symbols.add(sample.size)
    work = Work(scope)
    work.begin()
    law = _admitted(work, sample, tuple(named) if is_bayesian else ())
    unknowns = tuple(named) or _default_unknowns(law, reading, work)
    if needs_unknowns and not unknowns:
        raise InputError("this distribution has no unknown parameter", law.place)
    for unknown in unknowns:
        _require_parameter(unknown, law, work)
        hidden = None if is_bayesian else reading.priors.get(unknown)
        if hidden and (hidden.discrete or (not named and unknown.name in ("X", "Y", "Z"))):
            raise CannotDerive(f"{text(unknown)} is a hidden random variable, and summing it out is not supported")
    priors = {unknown: reading.priors[unknown] for unknown in unknowns if is_bayesian and unknown in reading.priors}
    setting = Setting(work, replace(sample, law=law, given=unknowns if is_bayesian else ()), unknowns, priors)
    setting.meanings[setting.density] = law.density_at(setting.sample.datum)
    return setting


def assume_sample(setting: Setting) -> None:
    """What is known of any sample: it has a size, and each observation lies in the support."""
    sample, law = setting.sample, setting.sample.law
    ends = law.pieces[0].span.low_closed and law.discrete, law.pieces[-1].span.high_closed and law.discrete
    if sample.size.is_Symbol:
        setting.assume(IsInteger(sample.size), Compare(sample.size, ">=", 1))
    if law.discrete and all(setting.facts.is_integer(piece.span.low) for piece in law.pieces):
        setting.assume(IsInteger(sample.datum))
    if not law.is_table or all(piece.span.low.is_number for piece in law.pieces):
        setting.assume(between(law.low, sample.datum, law.high, *ends))
    if law.discrete and law.high.is_finite is not False and not sample.is_single and not sample.covariates:
        setting.assume(Compare(DataSum(sample.datum, sample.size), "<=", sample.size * law.high))


def _variances(law: Law) -> list[Symbol]:
    """σ² is the variable where it is typed as a variance, and σ is nowhere else."""
    arguments = law.origin.arguments if law.origin else ()
    factors = (factor for role, value in arguments if "variance" in role for factor in Mul.make_args(value))
    squares = [f.base for f in factors if f.is_Pow and f.exp == 2 and f.base.is_Symbol]
    alone = (root for root in squares if sum(depends(value, root) for _, value in arguments) == 1)
    return [Symbol(f"{root.name}^2") for root in alone if not is_datum(root)]


def _with_squares(law: Law, squares: dict[Symbol, None], reading: Reading) -> Law:
    roots = {Symbol(square.name[:-2]): sqrt(square) for square in squares}
    if not roots:
        return law
    scope = reading.scope
    facts = Facts().assume(*(Compare(square, ">", 0) for square in squares))

    def restated(statement: Basic) -> Basic:
        changed = substitute(statement, roots)
        return statement if changed is statement else solved(changed, list(squares), facts)

    statements = (restated(part) for statement in scope.facts.statements for part in parts_of(statement))
    scope.facts = facts.assume(*(s for s in statements if not (s.free_symbols & squares.keys() and facts.holds(s))))
    scope.symbols |= squares.keys()
    return law.substituted(roots)


def _admitted(work: Work, sample: Sample, given: tuple[Symbol, ...]) -> Law:
    law = admit(work, sample.law)[0]
    work.blocks[work.blocks.index(sample.law)] = replace(sample, given=given)
    absorb_conditions(work)
    return _without_short_betas(work, law)


def _without_short_betas(work: Work, law: Law) -> Law:
    """B(θ, 1) is 1/θ, and with it gone the score equation may have a closed form."""
    piece = law.pieces[0]
    forms = {
        node: factorial(whole - 1) / Mul(*(other + step for step in range(whole)))
        for node in piece.density.atoms(beta)
        for whole, other in (node.args, node.args[::-1])
        if whole in (1, 2) and other.free_symbols and not depends(other, law.variable)
    }
    if not forms or len(law.pieces) > 1:
        return law
    work.blocks.append(Prose("Here ") + Prose.listing([equation(*pair) for pair in forms.items()]) + ".")
    return replace(law, pieces=(replace(piece, density=substitute(piece.density, forms)),))


def absorb_conditions(work: Work) -> None:
    """Where a typed formula is a density at all is the range of its parameters."""
    needs = [condition.relation for condition in work.conditions]
    work.scope.facts = work.scope.facts.assume(*needs)
    work.scope.declared += needs
    work.conditions.clear()


def _default_unknowns(law: Law, reading: Reading, work: Work) -> tuple[Symbol, ...]:
    """Every parameter, in the order typed. A count, such as that of trials, is known unless it ends the support."""
    free = [s for s in law.parameters - work.values.keys() if not is_datum(s)]
    place = {name: index for index, name in reversed(list(enumerate(reading.mentioned)))}
    free.sort(key=lambda symbol: (place.get(symbol.name.partition("^")[0], len(place)), symbol.name))
    return tuple([symbol for symbol in free if not work.facts.is_integer(symbol)] or free)


def _require_parameter(unknown: Symbol, law: Law, work: Work) -> None:
    names = sorted(s.name for s in law.parameters - work.values.keys() if not is_datum(s))
    if unknown.name not in names:
        nearest = get_close_matches(unknown.name, names, n=1)
        advice = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(names) or 'none'}"
        raise InputError(f"{text(unknown)} is not a parameter of this model; {advice}", law.place)
