"""The page that a question about random vectors is worked on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sympy import Add, Basic, Expr, Rational, S, Symbol, Tuple, exp, log
from sympy.core.symbol import Str

from derive.core import forms
from derive.core.data import ELLIPSIS, Conditional, Listing
from derive.core.errors import CannotDerive, InputError
from derive.core.logic import Compare, equation
from derive.core.nodes import Applied, Quotient, Word, subexpressions
from derive.core.products import replaced, total
from derive.core.solution import Prose, Solution
from derive.core.tensors import (
    Array,
    Blocks,
    Named,
    is_scalar,
    names_in,
    shape_of,
    stem_of,
)
from derive.core.vectors import Claim, Cov, DensityAt, Mean
from derive.distributions.vectors import CATEGORICAL, DIRICHLET, GAUSSIAN, MULTINOMIAL, Powers
from derive.notation.layout import is_negative
from derive.notation.printing import text
from derive.notation.vectors.questions import INDEX, VectorLaw, VectorQuestion
from derive.notation.vectors.writing import VectorWriter
from derive.rules.matrices.explicit import SizeUnknown
from derive.rules.matrices.tidying import with_symmetry
from derive.topics.calculus.numbers import rounded
from derive.topics.calculus.observed import left_out
from derive.topics.calculus.sheet import Sheet
from derive.topics.vectors import validity
from derive.topics.vectors.numbers import exactly, steadied

_LONGEST_WRITTEN = 4
_LONGEST_NUMBER = 150
_SUPPORTS = {
    CATEGORICAL: "Each value has a 1 in the place of its category, and 0 elsewhere.",
    MULTINOMIAL: "Each value is a vector of counts that add up to {}.",
    DIRICHLET: "Each value has positive entries that add up to 1.",
}


def beside(*factors: Expr) -> Expr:
    """A product in this order."""
    kept = [factor for factor in factors if factor != 1]
    return forms.Juxtaposed(*kept) if kept[1:] else kept[0] if kept else S.One


class VectorSheet(Sheet):
    def begin(self, question: VectorQuestion) -> None:
        self.question, self.written = question, VectorWriter(self.space, [])
        self.named = dict(self.space.definitions)
        # The statements about chance that head the page, and what compiled code must test.
        self.stated: list[Basic] = []
        self.guards: list[Basic] = []
        self.claim: Claim | None = None
        self.outcome: VectorLaw | None = None
        self.data: dict[str, Any] = {}
        self._values: dict[Expr, Expr] = {}
        self._exact: dict[Expr, Expr] = {}
        self._indices: dict[int, Symbol] = {}
        for law in question.laws:
            validity.admit(law, self.space)
        for names, value in question.moments.items():
            if names[1:] == names[:1] and value != 0:
                validity.admit_covariance(value, self.space)
                self.guards += validity.covariance_guards(value, False)

    def index(self, number: int) -> Symbol:
        """The first is for sums over the entries, and the others pick one entry out."""
        if number not in self._indices:
            self._indices[number] = self.space.fresh(("j r s u", "k l r s u", "l m r s u")[number])
        return self._indices[number]

    def free_index(self, number: int, length: Expr) -> Symbol:
        self.space.ranges[self.index(number)] = S.One, length
        return self.index(number)

    def summed(self, body: Expr, length: Expr) -> Expr:
        return total(body, self.index(0), S.One, length)

    def multiplied(self, body: Expr, length: Expr) -> Expr:
        return forms.Product(body, self.index(0), 1, length)

    def in_order(self, *terms: Expr) -> Expr:
        """Their sum, which is to be printed in this order."""
        parts = [part for term in terms if term != 0 for part in self.written.ordered(term)]
        self.space.spell(whole := Add(*terms), parts)
        return whole

    def simplified(self, formula: Expr) -> Expr:
        return with_symmetry(formula, self.space)

    def define(self, letters: str, formula: Expr, is_shown: bool = True) -> Expr:
        """A name for the formula, unless it is one."""
        if isinstance(formula, Symbol | Array) or formula.is_number:
            return formula
        name = self.space.new_array(letters, *shape_of(formula))
        self.space.definitions[name] = self.named[name] = formula
        if is_shown:
            self.display(equation(name, formula))
        return name

    def total_of(self, vector: Expr) -> Expr:
        """α₀, the sum of the entries of α."""
        whole = self.summed(vector.at(self.index(0)), shape_of(vector)[0])
        known = next((name for name, formula in self.space.definitions.items() if formula == whole), None)
        own = f"{vector.stem}_0 " * ("_" not in vector.stem.name)
        return self.define(own + "s t w", whole, is_shown=False) if known is None else known

    def average_of(self, law: VectorLaw) -> Expr:
        """x̄, of a sample."""
        if law.count is None:
            return law.variable
        self.say("The mean of the sample is")
        return self.define(f"{law.variable.stem}_bar m u", over_sample(law, law.variable) / law.count)

    def value_of(self, variable: Expr) -> Expr:
        """x, for X."""
        if variable not in self._values:
            letter = stem_of(variable).name.lower()
            self._values[variable] = self.space.new_array(f"{letter} x y z u", shape_of(variable)[0])
            law = next((law for law in self.question.laws if law.variable == variable), None)
            if law and stem_of(own := self._values[variable]).name != letter:  # its letter does not show whose it is
                self.stated.append(Compare(own, "~", Applied(Word.of(law.family.name), *law.arguments)))
        return self._values[variable]

    def powers(self, law: VectorLaw, point: Expr) -> Powers:
        once, each = law.family.density(point, self.index(0), *law.arguments)
        if law.family is GAUSSIAN:
            self.space.spell(point - law.arguments[0], [point, *self.written.ordered(-law.arguments[0])])
        names = {formula: name for name, formula in self.space.definitions.items()}
        return Powers([(base.xreplace(names), exponent) for base, exponent in once], each)

    def density(self, law: VectorLaw, point: Expr) -> Expr:
        """As it is printed."""
        once, each = self.powers(law, point)
        entries = [self.multiplied(_fraction(each), law.length)] if each else []
        if law.family is GAUSSIAN:
            return beside(_fraction(once[:-1]), exp(once[-1][1], evaluate=False))
        return beside(_fraction(once), *entries)

    def log_density(self, *signed: tuple[int, VectorLaw], point: Expr) -> Expr:
        """The sum of the logarithms of densities, each with a sign, with like terms collected."""
        terms: list[Expr] = []
        weights: dict[Expr, Expr] = {}
        for sign, law in signed:
            once, each = self.powers(law, point)
            terms += [sign * exponent * _log(base) for base, exponent in once]
            for base, exponent in each:
                # The part that holds the point is the statistic, and the other its weight.
                pair = sorted((_log(base), exponent), key=lambda part: point.stem not in names_in(part))
                statistic, weight = pair if point.stem in names_in(pair[0]) else (_log(base), exponent)
                weights[statistic] = weights.get(statistic, S.Zero) + sign * weight
        sums = (self.summed(_one_log(weight) * statistic, signed[0][1].length) for statistic, weight in weights.items())
        return self.in_order(*terms, *sums)

    def called(self, name: Symbol, law: VectorLaw, point: Expr) -> Expr:
        return Named(Applied(name, point), density_at(law, point))

    def density_names(self) -> tuple[Symbol, Symbol]:
        names = next((pair for pair in ("pq", "fg") if self.space.taken.isdisjoint(map(Symbol, pair))), None)
        if names is None:
            raise CannotDerive("the densities need the names p and q, or f and g; rename a parameter")
        self.space.taken |= set(map(Symbol, names))
        return Symbol(names[0]), Symbol(names[1])

    def state(self, law: VectorLaw, name: Symbol | None = None, is_inverted: bool = False) -> Compare:
        """Declare it: as its variable's law, or else as a density with that name."""
        call = Applied(Word.of(law.family.name), *law.arguments)
        subject: Basic = law.variable
        if law.count is not None:
            subject = Listing(law.variable.whole.at(1), ELLIPSIS, law.variable.whole.at(law.count))
        if law.variable in self.space.values:  # the variable is not the value that it was seen to take
            subject = self.space.new_array(f"{law.variable.stem.name.upper()} X Y Z", law.length)
        if priors := [
            each.variable for each in self.question.laws if each.variable in Tuple(*law.arguments).atoms(Array)
        ]:
            subject = Conditional(subject, *priors)
        statement = Compare(subject, "~", call) if name is None else equation(name, call)
        self.stated += [statement] * (statement not in self.stated)
        self.guards += validity.guards_of(law, is_inverted)
        if is_inverted and law.family is GAUSSIAN and validity.is_singular(law.arguments[1], self.space):
            raise CannotDerive("this covariance is singular, so the law has no density")
        return statement

    def introduce_law(self, law: VectorLaw, name: Symbol | None, point: Expr, is_second: bool = False) -> None:
        """With its convention and its density."""
        statement = self.state(law, name if is_second else None, True)
        values = (
            equation(name, self.space.values[name]) if name in self.space.values else name for name in law.arguments
        )
        roles = [Prose(f"{role} {{}}", value) for role, value in zip(law.family.roles, values, strict=True)]
        each = " independently," * (law.count is not None)
        self.say(
            Prose("{}", statement)
            + each
            + Prose(" in {} dimensions, with ", self.space.values.get(law.length, law.length))
            + Prose.listing(roles)
            + "."
        )
        if law.family in _SUPPORTS and not is_second:
            self.say(_SUPPORTS[law.family], *law.arguments[:-1])
        if law.family is DIRICHLET:
            self.say("Write {}.", equation(whole := self.total_of(law.arguments[0]), self.named[whole]))
        density = self.density(law, point)
        self.say("Its mass function is" if law.family.discrete else "Its density is")
        self.display(density if name is None else equation(self.called(name, law, point), density))

    def state_moment(self, names: Sequence[Expr], value: Expr) -> Compare:
        self.stated.append(statement := equation(Cov(*names) if names[1:] else Mean(names[0]), value))
        return statement

    def declarations(self) -> Iterable[Basic]:
        lengths = [
            each for each in super().declarations() if each.args[-1] != forms.Reals() or each.args[0] not in self.named
        ]
        independent = (
            forms.Described(Listing(*map(Symbol, sorted(names))), Str("independent"))
            for names, given in self.question.model.independences
            if len(names) > 1 and not given and all(Symbol(name) in self.space.arrays for name in names)
        )
        return [*lengths, *map(self.written, self.stated), *independent]

    def observe(self, law: VectorLaw, rows: Any, missing: tuple[int, ...]) -> None:
        """One observation is kept exactly, and a sample is left to compiled code."""
        if missing:
            self.say(left_out(missing))
        if law.count is not None:
            self.data[law.variable.stem.name] = rows
            return
        self.space.values[law.variable] = Blocks.of([[Rational(str(value))] for value in rows[0]])
        self.space.values |= {law.length: S(rows.shape[1])} if law.length.is_Symbol else {}

    def on_data(self, formula: Expr, /, **search: Any) -> Any:
        """Its value for the sample; None if there is none, or if a parameter has no value."""
        known = {*map(stem_of, (*self.space.values, *self.space.definitions)), *map(Symbol, self.data)}
        if not self.data or not (search or self.space.uses(formula) <= known | self.space.sizes):
            return None
        details = {"kind": "equal", "formula": formula, "outputs": {"": formula}, "claims": {"": formula}} | search
        calculation = self.calculation(**details)
        if not np.isfinite(value := self.compile(calculation)(**self.data)).all():
            needs = " and ".join(text(self.written(each)) for each in self.requirements)
            raise InputError(f"these data give no estimate{f': it needs {needs}' * bool(needs)}")
        return value

    def require_entries(self, vector: Expr, refusal: str) -> None:
        """That none is negative."""
        entries = validity.entries_of(vector, self.space)
        if entries is not None and any(value.is_negative for value in entries):
            raise InputError(refusal)
        if entries is None or entries.free_symbols:
            self.require(Compare(vector, ">=", 0))

    def numbers_in(self, formula: Expr, is_short: bool = False) -> Expr:
        """With the given values put in, and 0 log 0 as 0. If it must be short, a long vector stays a letter."""
        whole, values = self.space.inlined(formula), self.space.values
        if is_short and any(values.get(size, 0) > _LONGEST_WRITTEN for size in self.space.sizes):
            return formula
        try:
            exact = self._exact[whole] = self._exact.get(whole) or exactly(whole, values)
        except SizeUnknown:
            return replaced(whole, {name: value for name, value in values.items() if name.is_Symbol})
        return self.tidy(exact) if exact.free_symbols else exact

    def with_numbers(self, subject: Expr, formula: Expr) -> Expr:
        names = self.space.uses(formula)
        used = [equation(name, value) for name, value in self.space.values.items() if stem_of(name) in names]
        if not used or (number := self.numbers_in(formula)) == self.space.inlined(formula):
            return formula
        if is_scalar(number) and not number.free_symbols and len(list(subexpressions(number))) > _LONGEST_NUMBER:
            return formula
        self.say(Prose("With ") + Prose.listing(used) + ":")
        self.write(subject, [(formula, Prose("from above")), (number, Prose("put in the numbers"))])
        return number

    def conclude(self, title: str, answers: Sequence[Basic], outputs: dict[str, Expr], **details: Any) -> Solution:
        """`outputs` are in letters. The claims are what the question itself says they are."""
        details.setdefault("claims", outputs)
        details.setdefault("computable", {key: steadied(value) for key, value in outputs.items()})
        self.formula = details.pop("formula", next(iter(outputs.values())))
        names = self.space.uses(Tuple(self.formula, *outputs.values())) - set(
            map(stem_of, details.get("variables", ()))
        )
        if names.isdisjoint(self.space.arrays):  # the dimension is then read off a parameter
            details["variables"] = [a for law in self.question.laws for a in law.arguments if isinstance(a, Array)][:1]
        names |= {name for value in self.space.values.values() for name in names_in(value)}
        guards = validity.within(
            [*self.guards, *(c for c in self.space.conditions if not c.has(INDEX))], names, self.space
        )
        guards = tuple(guard for guard in guards if isinstance(guard, Compare) or guard in self.guards)
        return self.finish(
            title, answers, details.pop("kind", "equal"), outputs=outputs, guards=guards, data=self.data, **details
        )

    def answer(self, title: str, subject: Expr, value: Expr, unit: str = "", claim: Expr | None = None) -> Solution:
        number = self.with_numbers(subject, value)
        # A number that is too long to print is still the result.
        exact = self.numbers_in(value) if number == value and self.space.values else number
        numbers = {"": exact} if exact != self.space.inlined(value) and exact != value else {}
        if (found := self.on_data(steadied(value))) is not None:
            numbers = {"": found}
        solution = self.conclude(
            title, [equation(subject, number)], {"": value}, claims={"": claim or subject}, numbers=numbers
        )
        seen = () if found is None else (self.written(Compare(subject, "approx", rounded(found))),)
        return replace(solution, answers=seen and (*solution.answers, *seen), unit=unit)


def over_sample(law: VectorLaw, term: Expr) -> Expr:
    return term if law.count is None or term == 0 else total(term, INDEX, S.One, law.count)


def density_at(law: VectorLaw, point: Expr) -> Expr:
    return DensityAt(Str(law.family.name), point, *law.arguments)


def _log(base: Expr) -> Expr:
    return S.One if base is S.Exp1 else log(base, evaluate=False)


def _fraction(powers: list[tuple[Expr, Expr]]) -> Expr:
    def side(is_below: bool) -> Expr:
        own = [(base, -e if is_below else e) for base, e in powers if (is_negative(e) and not e.is_Add) == is_below]
        return beside(*(base if exponent == 1 else forms.Raised(base, exponent) for base, exponent in own))

    return side(False) if side(True) == 1 else Quotient(side(False), side(True))


def _one_log(weight: Expr) -> Expr:
    """log a − log b is log(a/b)."""
    signs = dict(term.as_coeff_Mul() for term in Add.make_args(weight))
    if len(weight.args) == 2 and set(signs) == {1, -1} and all(isinstance(part, log) for part in signs.values()):
        return log(signs[S.One].args[0] / signs[-S.One].args[0], evaluate=False)
    return weight
