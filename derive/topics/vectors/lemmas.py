"""The moments of each family, derived from its density when they are first needed."""

from __future__ import annotations

from functools import cached_property

from sympy import Expr, S, Symbol, binomial, exp, factorial, gamma, log, polygamma

from derive.core import forms
from derive.core.errors import CannotDerive
from derive.core.logic import equation
from derive.core.nodes import Quotient, Sum, Terms
from derive.core.products import delta, determinant, diag, product, transposed
from derive.core.solution import Prose
from derive.core.tensors import Chained, Eye, Inverse, Partial
from derive.core.vectors import Cov, Mean, Root
from derive.distributions.vectors import CATEGORICAL, DIRICHLET, GAUSSIAN, MULTINOMIAL, squared_distance
from derive.notation.vectors.questions import VectorLaw
from derive.rules.matrices.differentials import Step
from derive.topics.vectors.page import VectorSheet, beside

_MOST_TRIALS = 1_000_000


class Lemmas:
    """A subclass gives the first two moments of the entries."""

    def __init__(self, sheet: VectorSheet, law: VectorLaw, name: Symbol, is_asked: bool) -> None:
        """`is_asked`: whether the variable itself is the subject."""
        self.is_asked = is_asked
        self.sheet, self.law, self.name, self.variable = sheet, law, name, law.variable
        self.weights = law.arguments[-1]
        self.j = sheet.index(0)

    @property
    def point(self) -> Expr:
        return self.sheet.value_of(self.variable)

    @property
    def k(self) -> Symbol:
        return self.sheet.free_index(1, self.law.length)

    @property
    def l(self) -> Symbol:  # noqa: E743  (the index is printed as l)
        return self.sheet.free_index(2, self.law.length)

    def introduce(self) -> None:
        self.sheet.introduce_law(self.law, self.name, self.point)

    def normalisation(self) -> None:
        """Why the density adds up to 1."""
        raise NotImplementedError

    def _whole(self, steps: list[Step]) -> None:
        kind = forms.SumOver if self.law.family.discrete else forms.IntegralOver
        self.sheet.write(kind(self.sheet.called(self.name, self.law, self.point), self.point), steps)

    def first(self) -> tuple[Expr, Expr]:
        """The mean of entry k, and that of the whole."""
        raise NotImplementedError

    def second(self) -> tuple[Expr, Expr, Expr]:
        """The mean of the product of entries k and l, their covariance, and the matrix of those."""
        raise NotImplementedError

    def of_entry(self, statistic: Expr) -> Expr:
        """The mean of another function of entry k."""
        raise CannotDerive(f"no rule gives this mean under {self.law.family.name}")

    def delta(self, first: Expr, second: Expr) -> Expr:
        return delta(first, second, self.law.length)

    def entries(self, vector: Expr, count: int) -> Expr:
        return beside(*(vector.at(index) for index in (self.k, self.l)[:count]))

    @cached_property
    def _first(self) -> tuple[Expr, Expr]:
        self.sheet.say("The mean of entry {} is", self.k)
        return self.first()

    @cached_property
    def mean(self) -> Expr:
        self.sheet.write(Mean(self.variable), [(self._first[1], Prose("stack the entries"))])
        return self._first[1]

    @cached_property
    def covariance(self) -> Expr:
        sheet, own = self.sheet, self._first[0]
        sheet.say(
            "For the entries {} and {}, with {} equal to 1 where they are the same and otherwise 0:",
            self.k,
            self.l,
            self.delta(self.k, self.l),
        )
        joint, each, whole = self.second()
        pair = self.variable.at(self.k), self.variable.at(self.l)
        means = beside(own, own.xreplace({self.k: self.l}))
        shortcut = Terms(Mean(beside(*pair)), forms.Negated(beside(*map(Mean, pair))))
        steps = [(shortcut, Prose("the shortcut formula")), (Terms(joint, forms.Negated(means)), Prose("from above"))]
        sheet.write(Cov(*pair), [*steps, (each, Prose("collect terms"))])
        sheet.write(Cov(self.variable, self.variable), [(whole, Prose("as a matrix"))])
        return whole

    def _spread(self, scale: Expr, weight: Expr) -> Expr:
        """scale · (weight · diag(w) − w wᵀ), the shape that all three covariances have."""
        w = self.weights
        return scale * self.sheet.in_order(weight * diag(w), -product(w, transposed(w)))


class _Categorical(Lemmas):
    def normalisation(self) -> None:
        terms = self.sheet.summed(self.weights.at(self.j), self.law.length)
        self._whole([(terms, Prose("one term for each category")), (S.One, Prose("the probabilities add up to 1"))])

    def _moment(self, count: int, value: Expr) -> None:
        flags = (self.delta(self.j, index) for index in (self.k, self.l)[:count])
        terms = Sum(beside(self.weights.at(self.j), *flags), self.j, 1, self.law.length)
        reason = Prose("category {} has probability {}", self.j, self.weights.at(self.j))
        steps = [(terms, reason), (value, Prose("only the term with {} is left", equation(self.j, self.k)))]
        self.sheet.write(Mean(self.entries(self.variable, count)), steps)

    def first(self) -> tuple[Expr, Expr]:
        self._moment(1, self.weights.at(self.k))
        return self.weights.at(self.k), self.weights

    def second(self) -> tuple[Expr, Expr, Expr]:
        own, same = self.weights.at(self.k), self.delta(self.k, self.l)
        self._moment(2, joint := beside(own, same))
        return joint, own * (same - self.weights.at(self.l)), self._spread(S.One, S.One)


class _Multinomial(Lemmas):
    """Multiplying a term by x_k is the same as applying p_k ∂/∂p_k to it."""

    def normalisation(self) -> None:
        steps = [(self._power(0), Prose("the multinomial theorem")), (S.One, Prose("the probabilities add up to 1"))]
        self._whole([(self._total(0), Prose("put in the mass function")), *steps])

    def _power(self, less: int) -> Expr:
        return forms.Raised(self.sheet.summed(self.weights.at(self.j), self.law.length), self.law.arguments[0] - less)

    def _total(self, count: int) -> Expr:
        return forms.SumOver(
            beside(self.entries(self.point, count), self.sheet.density(self.law, self.point)), self.point
        )

    def _raised(self, index: Expr, formula: Expr) -> Expr:
        return beside(self.weights.at(index), Partial(formula, self.weights.at(index)))

    def _why(self, index: Expr) -> Prose:
        return Prose("this derivative brings down the exponent {}", self.point.at(index))

    def first(self) -> tuple[Expr, Expr]:
        n, own = self.law.arguments[0], self.weights.at(self.k)
        steps = [
            (self._total(1), Prose("definition of the mean")),
            (self._raised(self.k, self._total(0)), self._why(self.k)),
            (self._raised(self.k, self._power(0)), Prose("the multinomial theorem")),
            (beside(n, own, self._power(1)), Prose("differentiate")),
            (n * own, Prose("the probabilities add up to 1")),
        ]
        self.sheet.write(Mean(self.variable.at(self.k)), steps)
        return n * own, n * self.weights

    def second(self) -> tuple[Expr, Expr, Expr]:
        n, own, other = self.law.arguments[0], self.weights.at(self.k), self.weights.at(self.l)
        same = self.delta(self.k, self.l)
        terms = beside(n, own, same), beside(n, n - 1, own, other)
        steps = [
            (self._total(2), Prose("definition of the mean")),
            (self._raised(self.l, self._total(1)), self._why(self.l)),
            (self._raised(self.l, beside(n, own, self._power(1))), Prose("that sum, from above")),
            (Terms(*(beside(term, self._power(at)) for at, term in enumerate(terms, 1))), Prose("product rule")),
            (Terms(*terms), Prose("the probabilities add up to 1")),
        ]
        self.sheet.write(Mean(self.entries(self.variable, 2)), steps)
        return Terms(*terms), n * own * (same - other), self._spread(n, S.One)

    def of_entry(self, statistic: Expr) -> Expr:
        n, own, count = self.law.arguments[0], self.weights.at(self.k), self.sheet.space.fresh("c m r")
        if statistic != log(factorial(self.variable.at(self.k)), evaluate=False):
            return super().of_entry(statistic)
        if (trials := self.sheet.space.values.get(n, n)).is_number and trials > _MOST_TRIALS:
            raise CannotDerive(f"it needs a sum with a term for each count, so at most {_MOST_TRIALS:,} trials")
        value = Sum(binomial(n, count) * own**count * (1 - own) ** (n - count) * log(factorial(count)), count, 0, n)
        self.sheet.say("Each trial falls in category {} or does not, so one count alone is binomial:", self.k)
        self.sheet.write(Mean(statistic), [(value, Prose("definition of the mean; the sum has no closed form"))])
        return value


class _Dirichlet(Lemmas):
    """A moment is a ratio of two normalising constants."""

    _normaliser: Expr | None = None

    def normalisation(self) -> None:
        self.sheet.say("It is a density over all the entries but one, since those fix the last. Over the simplex,")
        steps = [(self._constant(0), Prose("the Dirichlet integral: a Beta integral for each entry in turn"))]
        self.sheet.write(self._integral(self._kernel(0)), steps)
        self._whole([(S.One, Prose("the constant in the density is the reciprocal of that"))])

    def _kernel(self, count: int) -> Expr:
        exponent = Terms(self.weights.at(self.j), *self._shifts(count), forms.Negated(1))
        return self.sheet.multiplied(forms.Raised(self.point.at(self.j), exponent), self.law.length)

    def _shifts(self, count: int) -> list[Expr]:
        return [self.delta(self.j, index) for index in (self.k, self.l)[:count]]

    def _constant(self, count: int) -> Expr:
        shifted = Terms(self.weights.at(self.j), *self._shifts(count)) if count else self.weights.at(self.j)
        above = self.sheet.multiplied(gamma(shifted, evaluate=False), self.law.length)
        return beside(Quotient(1, gamma(self.sheet.total_of(self.weights) + count)), above)

    def _over_constant(self, formula: Expr) -> Expr:
        parts = formula.args if isinstance(formula, forms.Juxtaposed) else (formula,)
        return beside(Quotient(1, self.normaliser), *parts)

    def _integral(self, *factors: Expr) -> Expr:
        return forms.IntegralOver(beside(*factors), self.point)

    @property
    def normaliser(self) -> Expr:
        if self._normaliser is None:
            self._normaliser = name = self.sheet.space.fresh("B C Z")
            self.sheet.named[name] = self._constant(0)
        return self._normaliser

    def _prepare(self) -> None:
        if self._normaliser is None:
            self.sheet.say("The density integrates to 1 for any concentrations. So, over the simplex,")
            self.sheet.display(equation(self.normaliser, self._constant(0)))
            self.sheet.write(self._integral(self._kernel(0)), [(self.normaliser, Prose("the Dirichlet integral"))])

    @cached_property
    def _first(self) -> tuple[Expr, Expr]:
        self._prepare()
        return super()._first

    def _moment(self, count: int, value: Expr) -> None:
        z = Symbol("z")
        steps = [
            (
                self._over_constant(self._integral(self.entries(self.point, count), self._kernel(0))),
                Prose("definition of the mean"),
            ),
            (self._over_constant(self._integral(self._kernel(count))), Prose("merge the powers")),
            (self._over_constant(self._constant(count)), Prose("the same integral, with other concentrations")),
            (value, Prose("{}, and cancel", equation(gamma(z + 1), beside(z, gamma(z))))),
        ]
        self.sheet.write(Mean(self.entries(self.variable, count)), steps)

    def first(self) -> tuple[Expr, Expr]:
        whole = self.sheet.total_of(self.weights)
        self._moment(1, value := Quotient(self.weights.at(self.k), whole))
        return value, self.weights / whole

    def second(self) -> tuple[Expr, Expr, Expr]:
        whole, same = self.sheet.total_of(self.weights), self.delta(self.k, self.l)
        own, other = self.weights.at(self.k), self.weights.at(self.l)
        self._moment(2, joint := Quotient(beside(own, Terms(other, same)), beside(whole, whole + 1)))
        each = Quotient(beside(own, Terms(beside(whole, same), forms.Negated(other))), beside(whole**2, whole + 1))
        return joint, each, self._spread(1 / (whole**2 * (whole + 1)), whole)

    def of_entry(self, statistic: Expr) -> Expr:
        if statistic != log(self.variable.at(self.k), evaluate=False):
            return super().of_entry(statistic)
        self._prepare()
        sheet, own, whole = self.sheet, self.weights.at(self.k), self.sheet.total_of(self.weights)
        logarithm = Terms(
            sheet.summed(log(gamma(self.weights.at(self.j))), self.law.length), forms.Negated(log(gamma(whole)))
        )
        value = sheet.in_order(polygamma(0, own), -polygamma(0, whole))
        steps = [
            (
                self._over_constant(self._integral(self._kernel(0), log(self.point.at(self.k)))),
                Prose("definition of the mean"),
            ),
            (self._over_constant(Partial(self.normaliser, own)), Prose("differentiate under the integral")),
            (Partial(logarithm, own), Prose("the derivative of a logarithm")),
            (value, Prose("{} is the derivative of the logarithm of {}", Symbol("psi"), Symbol("Gamma"))),
        ]
        sheet.say("The mean of the logarithm of entry {} is", self.k)
        sheet.write(Mean(statistic), steps)
        return value


class _Gaussian(Lemmas):
    """Its parameters are taken to be its moments, unless that is the question."""

    def normalisation(self) -> None:
        distance = squared_distance(self.point, *self.law.arguments)
        self.sheet.say(
            "It depends on {} only through {}, the square of the Mahalanobis distance.", self.point, distance
        )
        self._whole(
            [(S.One, Prose("the density of {} is a product of factors that each integrate to 1", self._standard))]
        )

    @cached_property
    def _standard(self) -> Expr:
        sheet, (mean, covariance), length = self.sheet, self.law.arguments, self.law.length
        root = Root(covariance)
        sheet.say("Standardise it, with the symmetric square root of the covariance:")
        standard = sheet.define("Z W U", Chained(Inverse(root), sheet.in_order(self.variable, -mean)))
        z = sheet.value_of(standard)
        moved = sheet.called(self.name, self.law, sheet.in_order(mean, product(root, z)))
        factor = beside(Quotient(1, forms.Raised(2 * S.Pi, S.Half)), exp(-(z.at(self.j) ** 2) / 2))
        whole = beside(Quotient(1, forms.Raised(2 * S.Pi, length / 2)), exp(-product(transposed(z), z) / 2))
        sheet.say("By a change of variables, the density of {} is", standard)
        steps = [(whole, Prose("the covariance cancels")), (sheet.multiplied(factor, length), Prose("split the sum"))]
        sheet.write(beside(moved, determinant(root)), steps)
        sheet.say("So its entries are independent standard normals, each with mean 0 and variance 1.")
        return standard

    @cached_property
    def mean(self) -> Expr:
        mean, root = self.law.arguments[0], Root(self.law.arguments[1])
        if self.is_asked:
            z = self._standard
            steps = [
                (Mean(self.sheet.in_order(mean, product(root, z))), Prose("solve for {}", self.variable)),
                (self.sheet.in_order(mean, product(root, Mean(z))), Prose("linearity of expectation")),
                (mean, Prose("each entry of {} has mean 0", z)),
            ]
            self.sheet.write(Mean(self.variable), steps)
        return mean

    @cached_property
    def covariance(self) -> Expr:
        covariance, root = self.law.arguments[1], Root(self.law.arguments[1])
        if self.is_asked:
            offset, z = self.sheet.in_order(self.variable, -self.mean), self._standard
            steps = [
                (Mean(product(offset, transposed(offset))), Prose("definition of the covariance")),
                (Chained(root, Mean(product(z, transposed(z))), root), Prose("linearity of expectation")),
                (Chained(root, Eye(self.law.length), root), Prose("the entries are uncorrelated, with variance 1")),
                (covariance, Prose("multiply the roots")),
            ]
            self.sheet.write(Cov(self.variable, self.variable), steps)
        return covariance


def lemmas_for(sheet: VectorSheet, law: VectorLaw, name: Symbol, is_asked: bool) -> Lemmas:
    kind = {CATEGORICAL: _Categorical, MULTINOMIAL: _Multinomial, DIRICHLET: _Dirichlet, GAUSSIAN: _Gaussian}[
        law.family
    ]
    return kind(sheet, law, name, is_asked)
