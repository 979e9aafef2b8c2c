"""Means and covariances of formulas in random vectors, by linearity and the trace trick."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product as pairs

from sympy import Add, Expr, Mul, S, Symbol

from derive.core.algebra import expand
from derive.core.errors import CannotDerive, InputError
from derive.core.forms import Juxtaposed, Negated, Raised
from derive.core.nodes import Sum, Terms, subexpressions
from derive.core.products import (
    delta,
    entry,
    entrywise,
    everywhere,
    factors_of,
    inverse,
    links_of,
    product,
    rebuilt,
    replaced,
    split,
    total,
    trace,
    transposed,
)
from derive.core.solution import Prose
from derive.core.tensors import (
    Array,
    Chained,
    Diag,
    Entry,
    Eye,
    Norm,
    Trace,
    Transposed,
    Unit,
    is_column,
    is_scalar,
    names_in,
    shape_of,
)
from derive.core.vectors import Cov, Mean, Sampled
from derive.distributions.vectors import GAUSSIAN
from derive.notation.printing import text
from derive.numeric.dependence import are_independent
from derive.rules.matrices.differentials import Step
from derive.topics.calculus.slopes import Slopes
from derive.topics.vectors import validity
from derive.topics.vectors.lemmas import Lemmas, lemmas_for
from derive.topics.vectors.page import VectorSheet, beside


class Affine:
    """Which formulas are affine in some vectors, and with what coefficients."""

    def __init__(self, sheet: VectorSheet, randoms: Sequence[Expr]) -> None:
        self.sheet, self.randoms, self.stems = sheet, randoms, {variable.stem for variable in randoms}

    def is_random(self, formula: Expr) -> bool:
        """A moment is a constant."""
        if isinstance(formula, Mean | Cov) or self.stems.isdisjoint(names_in(formula)):
            return False
        return isinstance(formula, Array) or any(map(self.is_random, formula.args))

    def slopes(self, formula: Expr) -> dict[Expr, Expr] | None:
        """The coefficient of each random vector; None if the formula is not affine in them."""
        if not (is_scalar(formula) or is_column(formula)) or not self._is_affine(formula):
            return None
        found = {variable: self._coefficient(formula, variable) for variable in self.randoms}
        return {variable: slope for variable, slope in found.items() if slope != 0}

    def _is_affine(self, formula: Expr) -> bool:
        parts = [part for part in formula.args if self.is_random(part)]
        if isinstance(formula, Array) or not parts:
            return True
        is_linear = formula.is_Add or (
            isinstance(formula, Mul | Chained | Transposed | Entry | Sum) and len(parts) == 1
        )
        return is_linear and all(map(self._is_affine, parts))

    def _coefficient(self, formula: Expr, variable: Expr) -> Expr:
        """The Jacobian. It is read off where the variable is the last factor of each term, as it mostly is."""
        terms = [term for term in Add.make_args(formula) if variable.stem in names_in(term)]
        if all(links_of(split(term)[1])[-1] == variable and not self.is_random(split(term)[0]) for term in terms):
            return Add(*(product(split(t)[0], *links_of(split(t)[1])[:-1], Eye(shape_of(variable)[0])) for t in terms))
        slope = Slopes(self.sheet).quietly(formula, variable)
        return transposed(slope) if is_scalar(formula) else slope


class Algebra(Affine):
    def __init__(self, sheet: VectorSheet, formulas: Sequence[Expr], shows_density: bool = False) -> None:
        self.question = sheet.question
        used = set[Symbol]().union(*map(sheet.space.uses, formulas))
        super().__init__(sheet, [variable for variable in self.question.randoms if variable.stem in used])
        self.declared = {
            names: value for names, value in self.question.moments.items() if set(names) <= {*self.randoms}
        }
        self.lemmas: dict[Expr, Lemmas] = {}
        self._known: dict[Expr, Expr] = {}
        laws = [law for law in self.question.laws if law.variable in self.randoms]
        is_bare = not shows_density and len(set(formulas)) == 1 and formulas[0] in self.randoms
        derived = [law for law in laws if law.family is not GAUSSIAN or is_bare or shows_density]
        self.names = sheet.density_names() if derived else (Symbol("p"), Symbol("q"))
        for law in laws:
            if any(names == (law.variable,) * len(names) for names in self.declared):
                raise InputError(f"{text(law.variable.stem)} has a law, which already fixes its moments", law.place)
            is_singular = law.family is GAUSSIAN and validity.is_singular(law.arguments[1], sheet.space)
            self.lemmas[law.variable] = lemmas = lemmas_for(sheet, law, self.names[0], is_bare and not is_singular)
            if law in derived and (shows_density or not is_singular):
                lemmas.introduce()
            else:
                sheet.say("{}, with mean {} and covariance {}.", sheet.state(law), *law.arguments)
        if self.declared:
            stated = [sheet.state_moment(names, value) for names, value in self.declared.items()]
            sheet.say(Prose("It is given that ") + Prose.listing(stated) + ".")

    def _shown(self, formula: Expr) -> str:
        return text(self.sheet.written(formula))

    def _declared_or_named(self, names: tuple[Expr, ...]) -> Expr:
        if names not in self.declared:
            sheet, lengths = self.sheet, [shape_of(name)[0] for name in names]
            self.declared[names] = name = sheet.space.new_array("Sigma S V" if names[1:] else "mu m u", *lengths)
            sheet.space.traits |= {name.stem: "symmetric"} if names[1:] else {}
            sheet.say("Write {}.", sheet.state_moment(names, name))
        return self.declared[names]

    def _own_mean(self, variable: Expr) -> Expr:
        return self.lemmas[variable].mean if variable in self.lemmas else self._declared_or_named((variable,))

    def _between(self, first: Expr, second: Expr) -> Expr:
        if first == second:
            return self.lemmas[first].covariance if first in self.lemmas else self._declared_or_named((first, first))
        declared = self.declared.get((first, second), transposed(self.declared.get((second, first), S.NaN)))
        names = first.stem.name, second.stem.name
        if are_independent(self.question.model, *names):
            if declared not in (0, S.NaN):
                raise InputError("{} and {} are independent, so their covariance is 0".format(*names))
            return S.Zero
        if declared is S.NaN:
            raise InputError("this depends on Cov({}, {}); declare it, or that they are independent".format(*names))
        return declared

    def _linear(self, formula: Expr) -> Expr:
        """Its mean, with the sums split and the constants taken out."""
        if not self.is_random(formula):
            return formula
        if self._is_affine(formula):
            return self.sheet.in_order(*map(self._inside, self.sheet.written.ordered(formula)))
        if formula.is_Add:
            return self.sheet.in_order(*map(self._linear, self.sheet.written.ordered(formula)))
        if isinstance(formula, Sum):
            return total(self._linear(formula.body), *formula.args[1:])
        if isinstance(formula, Trace):
            return trace(self._linear(formula.args[0]))
        factors = factors_of(formula)
        constants = [factor for factor in factors if not self.is_random(factor)]
        core = Mul(*(factor for factor in factors if factor not in constants))
        return entrywise(*constants, self._linear(core)) if constants else Mean(formula)

    def _inside(self, formula: Expr) -> Expr:
        return everywhere(
            formula, lambda node: Mean(node) if isinstance(node, Array) and self.is_random(node) else None
        )

    def mean(self, formula: Expr, subject: Expr | None = None, steps: Sequence[Step] = ()) -> Expr:
        """With a subject, the chain starts from those steps, whose last row is the mean of the formula."""
        sheet, line = self.sheet, self._linear(formula)
        if line == Mean(formula) and subject is None:
            return self._mean_of(formula)
        subject = Mean(formula) if subject is None else subject
        steps = [*steps, *[(line, Prose("linearity of expectation"))] * (line != Mean(formula))]
        needed = list(
            dict.fromkeys(n for t in sheet.written.ordered(line) for n in subexpressions(t) if isinstance(n, Mean))
        )
        with sheet.draft() as lemmas:
            values = {node: self._mean_of(node.args[0]) for node in needed}
        if lemmas:
            sheet.write(subject, steps)
            sheet.blocks += lemmas
            sheet.say("Back to {}:", subject)
        terms = [_sifted(_put(term, values)) for term in sheet.written.ordered(line)]
        value = sheet.in_order(*map(sheet.simplified, terms))
        sheet.write(subject, [*(() if lemmas else steps), (value, Prose("put in the mean" + "s" * (len(needed) > 1)))])
        return value

    def _mean_of(self, core: Expr) -> Expr:
        if core not in self._known:
            self._known[core] = self._new_mean(core)
        return self._known[core]

    def _new_mean(self, core: Expr) -> Expr:
        if isinstance(core, Array):
            mean = self._own_mean(core.whole)
            return entry(mean, *core.indices) if core.indices else mean
        if (parts := self._bilinear(core)) is not None:
            return self._of_inner(core, *parts) if parts[1] is not None else self._of_outer(core, parts[0], parts[2])
        own = {node for node in subexpressions(core) if isinstance(node, Array)}
        if len(own) != 1 or (part := own.pop()).whole not in self.lemmas or not part.indices:
            raise CannotDerive(f"no rule gives the mean of {self._shown(core)}; one of degree 1 or 2 has a rule")
        lemmas = self.lemmas[part.whole]
        general = core.xreplace({part: part.whole.at(lemmas.k)})
        if general not in self._known:
            self._known[general] = lemmas.of_entry(general)
        terms = self.sheet.written.ordered(self._known[general])
        return self.sheet.in_order(*(term.xreplace({lemmas.k: part.indices[0]}) for term in terms))

    def _bilinear(self, core: Expr) -> tuple[Expr, Expr | None, Expr] | None:
        """(u, M, v) for uᵀMv, or (u, None, v) for uvᵀ, with u and v affine."""
        found: tuple[Expr, Expr | None, Expr] | None = None
        links = links_of(core)
        places = [at for at, link in enumerate(links) if self.is_random(link)]
        if core.is_Pow and core.exp == 2 and is_scalar(core):
            is_length = isinstance(core.base, Norm) and core.base.args[1] == 2
            found = (core.base.args[0], S.One, core.base.args[0]) if is_length else (core.base, None, core.base)
        elif core.is_Mul and len(core.args) == 2 and any(map(is_scalar, core.args)):
            first, second = sorted(core.args, key=is_scalar)
            found = first, None, second
        elif len(places) == 2:
            left, middle, right = (
                product(*part)
                for part in (links[: places[0] + 1], links[places[0] + 1 : places[1]], links[places[1] :])
            )
            if is_scalar(core):
                found = transposed(left), middle, right
            elif middle == 1:
                found = left, None, transposed(right)
        is_fit = found is not None and all(
            self._is_affine(side) and (is_scalar(side) or is_column(side)) for side in found[::2]
        )
        return found if is_fit else None

    def centre(self, formula: Expr) -> Expr:
        """The mean of an affine formula, with no steps of its own."""
        means = {variable: self._own_mean(variable) for variable in self.randoms if variable.stem in names_in(formula)}
        return self.sheet.in_order(*(replaced(term, means) for term in self.sheet.written.ordered(formula)))

    def _terms(self, first: Expr, second: Expr) -> list[tuple[Expr, Expr, Expr, Expr]]:
        """(A, X, Y, Bᵀ) for each part A X of the first and B Y of the second."""
        sides = [self.slopes(side) for side in (first, second)]
        if sides[0] is None or sides[1] is None:
            culprit = self._shown(first if sides[0] is None else second)
            raise CannotDerive(f"no rule gives the covariance of {culprit}; a number or column that is affine has one")
        return [(a, x, y, transposed(b)) for (x, a), (y, b) in pairs(sides[0].items(), sides[1].items())]

    def spread(self, first: Expr, second: Expr) -> Expr:
        """The covariance of two affine formulas, with no steps of its own."""
        terms = (_between_units(a, self._between(x, y), b) for a, x, y, b in self._terms(first, second))
        return self.sheet.in_order(*(self.sheet.simplified(_sifted(term)) for term in terms))

    def _of_outer(self, core: Expr, first: Expr, second: Expr) -> Expr:
        sheet = self.sheet
        value = sheet.in_order(self.spread(first, second), product(self.centre(first), transposed(self.centre(second))))
        apart = sheet.in_order(Cov(first, second), product(Mean(first), transposed(Mean(second))))
        sheet.write(
            Mean(core), [(apart, Prose("the shortcut formula, rearranged")), (value, Prose("put in the moments"))]
        )
        return value

    def _of_inner(self, core: Expr, first: Expr, matrix: Expr | None, second: Expr) -> Expr:
        assert matrix is not None
        sheet, spread = self.sheet, self.spread(second, first)
        outer, centres = product(second, transposed(first)), (self.centre(first), self.centre(second))
        apart = Trace(product(matrix, Cov(second, first))), product(transposed(Mean(first)), matrix, Mean(second))
        parts = (
            shape_of(second)[0] if matrix == inverse(spread) else trace(product(matrix, spread)),
            sheet.simplified(product(transposed(centres[0]), matrix, centres[1])),
        )
        steps = [
            (Mean(Trace(product(matrix, outer))), Prose("a number is its own trace; cycle inside it")),
            (Trace(product(matrix, Mean(outer))), Prose("the trace is linear")),
            (sheet.in_order(*apart), Prose("the shortcut formula, rearranged")),
            (value := sheet.in_order(*parts), Prose("put in the moments")),
        ]
        if S.Zero in centres:
            steps[2] = apart[0], Prose("a factor has mean 0, so this is a covariance")
        if matrix == inverse(spread) and parts[1] == 0:
            steps[3:] = [(Trace(Chained(matrix, spread)), steps[3][1]), (value, Prose("the trace of the identity"))]
        sheet.say("By the trace trick,")
        sheet.write(Mean(core), steps)
        return value

    def covariance(self, first: Expr, second: Expr) -> Expr:
        sheet, subject = self.sheet, Cov(first, second)
        if first == second and first in self.randoms:
            value = self._between(first, first)
            if first not in self.lemmas or not self.lemmas[first].is_asked:
                sheet.write(subject, [(value, Prose("from above"))])
            return value
        terms, value = self._terms(first, second), self.spread(first, second)
        centred = [Terms(side, Negated(Mean(side))) for side in (first, second)]
        offsets = [self._offset(side) for side in (first, second)]
        parts = sheet.in_order(*(_sifted(_between_units(a, Cov(x, y), b)) for a, x, y, b in terms))
        is_cut = any(x != y and self._between(x, y) == 0 for _, x, y, _ in terms)
        steps = [
            (Mean(_outer(*centred)), Prose("definition of the covariance")),
            (Mean(_outer(*offsets)), Prose("linearity of expectation; the constants cancel")),
            (parts, Prose("multiply out, and take the coefficients outside")),
            (
                value,
                Prose(
                    "put in the covariances" + "; the cross terms are 0" * is_cut
                    if terms[1:]
                    else "put in the covariance"
                ),
            ),
        ]
        if len({variable for _, *pair, _ in terms for variable in pair}) > 1:
            steps[:3] = [(parts, Prose("the covariance is linear in each argument, and ignores constants"))]
        sheet.write(subject, steps)
        return value

    def _offset(self, formula: Expr) -> Expr:
        """The formula less its mean, with each random part beside its own."""
        if not _has_entries(formula, self.stems):
            slopes = (self.slopes(formula) or {}).items()
            return self.sheet.in_order(*(product(slope, self.sheet.in_order(x, -Mean(x))) for x, slope in slopes))
        parts = []
        for number, term in (
            term.as_coeff_Mul() for term in self.sheet.written.ordered(formula) if self.is_random(term)
        ):
            part = beside(abs(number), Terms(term, Negated(self._inside(term))))
            parts.append(Negated(part) if number < 0 else part)
        return Terms(*parts) if parts[1:] else parts[0]

    def sampled(self, *statistics: Expr) -> Sampled | None:
        """None unless the declarations fix the joint law."""
        laws = [lemmas.law for lemmas in self.lemmas.values()]
        is_fixed = len(laws) == len(self.randoms) and all(
            x == y or are_independent(self.question.model, x.name, y.name) for x, y in pairs(self.stems, repeat=2)
        )
        draws = {law.variable: (law.family.sampler, law.arguments) for law in laws}
        return Sampled(statistics, draws) if is_fixed and draws else None


def _outer(first: Expr, second: Expr) -> Expr:
    if is_scalar(first) and first == second:
        return Raised(first, 2)
    return Juxtaposed(first, second if is_scalar(second) else Transposed(second))


def _has_entries(formula: Expr, stems: set[Symbol]) -> bool:
    return any(array.indices and array.stem in stems for array in formula.atoms(Array))


def _between_units(left: Expr, matrix: Expr, right: Expr) -> Expr:
    """left · matrix · right, by entries where the outer two only pick some out."""
    rows, columns = ([split(term) for term in Add.make_args(expand(side))] for side in (transposed(left), right))
    if matrix == 0 or not all(isinstance(unit, Unit) for _, unit in (*rows, *columns)):
        return product(left, matrix, right)
    return Add(*(a * b * entry(matrix, i.args[0], j.args[0]) for (a, i), (b, j) in pairs(rows, columns)))


def _put(formula: Expr, values: dict[Expr, Expr]) -> Expr:
    """The indices in the values are meant to be captured by the sums around them."""
    return (
        values[formula]
        if formula in values
        else formula
        if isinstance(formula, Array)
        else rebuilt(formula, lambda part: _put(part, values))
    )


def _sifted(formula: Expr) -> Expr:
    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Entry) or len(node.args) != 3:
            return None
        matrix, row, column = node.args
        if isinstance(matrix, Cov):
            return Cov(entry(matrix.args[0], row), entry(matrix.args[1], column))
        return (
            entry(matrix.args[0], row) * delta(row, column, shape_of(matrix)[0]) if isinstance(matrix, Diag) else None
        )

    return everywhere(formula, rule)
