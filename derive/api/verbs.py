"""The verbs, each declared once. The command builds its sub-commands and their help from these functions.

Nothing heavy is imported here, so that `import derive` and `derive --help` are instant.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from derive.core.errors import CannotDerive, InputError
from derive.core.limits import DEADLINE_SECONDS

if TYPE_CHECKING:
    from os import PathLike

    from sympy import Basic

    from derive.api.checking import Report
    from derive.api.derivation import Derivation

Formula: TypeAlias = "str | float | Basic | Derivation"
Given: TypeAlias = "str | Basic | Sequence[str | Basic] | None"
Names: TypeAlias = "str | Basic | Sequence[str | Basic]"
Columns: TypeAlias = "str | Sequence[str] | Mapping[str, str] | None"
Verb = TypeVar("Verb", bound=Callable[..., "Derivation"])

# Each verb, with example arguments for the command.
VERBS: dict[Callable[..., Derivation], tuple[str, ...]] = {}
_SHAPE = re.compile(r"(R\}?|ℝ)\^[^+]")
# A family of vectors, or a Normal with a matrix.
_VECTOR_LAW = re.compile(
    r"(?i:categorical|multinomial|dirichlet|multivariatenormal|\b(mvn|cat|mult|dir)\b)|\[\s*\[|matrix\}|[ ,]I\s*\)"
)
# The parts of a tuple are numbers, unless they have shapes.
_TUPLE_LAW = re.compile(r"\([^()]*,[^()]*\)\s*(~|\\+sim)")


def may_have_vectors(*parts: object) -> bool:
    """A quick look at the text, so that no other question pays for reading it as one about random vectors."""
    text = str(parts)
    return bool(_SHAPE.search(text) or (_VECTOR_LAW.search(text) and not _TUPLE_LAW.search(text)))


def _verb(*examples: str) -> Callable[[Verb], Verb]:
    def register(function: Verb) -> Verb:
        VERBS[function] = examples
        return function

    return register


def _ask(verb: str, subjects: list[Formula], given: Given, deadline: float, **options: Any) -> Derivation:
    from derive.api.asking import ask, declarations_in

    if options.get("data") is None and may_have_vectors(subjects, given):
        from derive.api import restating, vectors

        try:
            if found := vectors.summarise(verb, subjects, given, deadline, options.get("base")):
                return found
        except (CannotDerive, InputError):
            given = restating.by_entries(list(map(str, subjects)), declarations_in(given))
            if given is None:
                raise
    flags = {"central": bool(options.pop("central"))} if "central" in options else {}
    return ask(verb, subjects, given, deadline, flags, **options)


@_verb('"Gamma(alpha, beta)"', '"X^2 + 1" --given "X ~ Poisson(lambda)"', '"f(x) = c x^2 (1 - x), 0 < x < 1"')
def mean(
    subject: Formula,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The mean of a distribution, or of a function of a declared random variable."""
    return _ask("mean", [subject], given, deadline, data=data, column=column)


@_verb('"Binomial(n, p)"', '"f(x) = theta x^(theta - 1), 0 < x < 1" --given "theta > 0"')
def variance(
    subject: Formula,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The variance of a distribution, or of a function of a declared random variable."""
    return _ask("variance", [subject], given, deadline, data=data, column=column)


@_verb('"Gamma(alpha, beta)" --order 3', '"Normal(mu, sigma^2)" --order 4 --central')
def moment(
    subject: Formula,
    order: Formula = 3,
    central: bool = False,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """A raw or central moment."""
    return _ask("moment", [subject], given, deadline, data=data, column=column, order=order, central=central)


@_verb('"Poisson(lambda)"', '"Normal(mu, sigma^2)" --format latex')
def mgf(subject: Formula, *, given: Given = None, deadline: float = DEADLINE_SECONDS) -> Derivation:
    """The moment generating function, and where it is finite."""
    return _ask("mgf", [subject], given, deadline)


@_verb('"Beta(alpha, beta)" --format python', '"f(x) = c e^{-2x}, x > 0"')
def density(
    subject: Formula,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The density or mass function, with the steps that show it sums to one."""
    return _ask("density", [subject], given, deadline, data=data, column=column)


@_verb('"Exponential(lambda)"', '"{1: 0.2, 2: 0.5, 4: 0.3}"')
def cdf(
    subject: Formula,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The cumulative distribution function."""
    return _ask("cdf", [subject], given, deadline, data=data, column=column)


@_verb('"8 < X < 12" --given "X ~ Normal(10, 4)"', '"X > 5 | X > 2" --given "X ~ Geometric(p)"')
def probability(
    event: Formula, *, given: Given = None, data: Any = None, column: Columns = None, deadline: float = DEADLINE_SECONDS
) -> Derivation:
    """The probability of an event in a declared random variable."""
    return _ask("probability", [event], given, deadline, data=data, column=column)


@_verb('"Exponential(lambda)" --level 1/2', '"Normal(100, sd=15)" --level 0.975')
def quantile(
    subject: Formula,
    level: Formula = "1/2",
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The least value at which the cdf reaches a level; by default the median."""
    return _ask("quantile", [subject], given, deadline, data=data, column=column, level=level)


@_verb('"Beta(alpha, beta)"', '"Binomial(10, 0.3)"')
def mode(
    subject: Formula,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """Where the density is greatest."""
    return _ask("mode", [subject], given, deadline, data=data, column=column)


@_verb('"Normal(mu, sigma^2)"', '"{a: 1/2, b: 1/4, c: 1/4}" --base 2')
def entropy(
    subject: Formula,
    base: Formula | None = None,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The entropy, in nats unless a base is given."""
    return _ask("entropy", [subject], given, deadline, data=data, column=column, base=base)


@_verb('"Bernoulli(p)" "Bernoulli(q)"')
def cross_entropy(
    p: Formula, q: Formula, base: Formula | None = None, *, given: Given = None, deadline: float = DEADLINE_SECONDS
) -> Derivation:
    """The cross-entropy of q relative to p, in nats unless a base is given."""
    return _ask("cross_entropy", [p, q], given, deadline, base=base)


@_verb('"Normal(mu_1, sigma_1^2)" "Normal(mu_2, sigma_2^2)" --format latex', '"Poisson(2)" "Poisson(3)" --base 2')
def kl(
    p: Formula, q: Formula, base: Formula | None = None, *, given: Given = None, deadline: float = DEADLINE_SECONDS
) -> Derivation:
    """The Kullback-Leibler divergence from q to p, E_p[log p - log q], in nats unless a base is given."""
    return _ask("kl", [p, q], given, deadline, base=base)


_TABLE = '--given "(X, Y) ~ {(0, 0): 1/8, (0, 1): 3/8, (1, 0): 1/3, (1, 1): 1/6}"'


@_verb('X Y --given "(X, Y) ~ f(x, y) = 8 x y, 0 < x < y < 1"', '"X + Y" "X - Y" --given "X, Y random"')
def covariance(
    first: Formula,
    second: Formula | None = None,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The covariance of two variables, or of one with itself."""
    if second is None:
        return variance(first, given=given, data=data, column=column, deadline=deadline)
    return _ask("covariance", [first, second], given, deadline, data=data, column=column)


@_verb('X Y --given "(X, Y) ~ {(0, 1), (2, 3), (4.5, 4), (6.5, 6)}"')
def correlation(
    first: Formula,
    second: Formula,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The correlation coefficient of two variables."""
    return _ask("correlation", [first, second], given, deadline, data=data, column=column)


@_verb(f"X Y {_TABLE}")
def independent(
    first: Formula,
    second: Formula,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """Whether two variables or events are independent, with the cell that disproves it if they are not."""
    return _ask("independent", [first, second], given, deadline, data=data, column=column)


@_verb(f"X Y --base 2 {_TABLE}")
def mutual_information(
    first: Formula,
    second: Formula,
    base: Formula | None = None,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The mutual information of two variables, in nats unless a base is given."""
    return _ask("mutual_information", [first, second], given, deadline, data=data, column=column, base=base)


@_verb(r'"2 \bar{X}" --of theta --given "X_1, ..., X_n ~ Uniform(0, theta)"')
def bias(
    estimator: Formula, of: Formula | None = None, *, given: Given = None, deadline: float = DEADLINE_SECONDS
) -> Derivation:
    """An estimator's bias, variance and mean squared error."""
    return _ask("bias", [estimator], given, deadline, of=of)


@_verb('"KL(p || q) >= 0" --given "p, q pmfs"', '"Cov(aX + b, cY + d) = a c Cov(X, Y)" --given "X, Y random"')
def prove(claim: Formula, *, given: Given = None, deadline: float = DEADLINE_SECONDS) -> Derivation:
    """The steps of an identity or an inequality, or a counterexample to it."""
    from derive.api import showing

    return showing.prove(claim, given, deadline)


def _estimate(verb: str, *arguments: Any, **flags: bool) -> Derivation:
    from derive.api.estimating import estimate

    if may_have_vectors(*arguments[:3]):
        from derive.api import vectors

        if found := vectors.estimate(verb, *arguments, **flags):
            return found
    return estimate(verb, *arguments, **flags)


@_verb('"Poisson(lambda)"', '"Bernoulli(p)" --no-log --data "1 0 1 1"')
def likelihood(
    model: Formula,
    log: bool = True,
    *,
    wrt: Names | None = None,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The log-likelihood of a sample, or the likelihood itself."""
    return _estimate("likelihood", model, wrt, given, data, column, deadline, is_logarithm=bool(log))


@_verb('"Normal(mu, sigma^2)" --wrt mu')
def score(
    model: Formula,
    *,
    wrt: Names | None = None,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The derivative of the log-likelihood of a sample."""
    return _estimate("score", model, wrt, given, data, column, deadline)


@_verb('"Normal(mu, sigma^2)"', '"y_i ~ Poisson(lambda t_i)"', '"Gamma(alpha, beta)" --data "1.2 0.7 2.9 1.6"')
def mle(
    model: Formula,
    *,
    wrt: Names | None = None,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The maximum-likelihood estimate; with data, its value and standard error."""
    return _estimate("mle", model, wrt, given, data, column, deadline)


@_verb('"Bernoulli(p)"', '"Gamma(alpha, beta)"')
def fisher(
    model: Formula,
    *,
    wrt: Names | None = None,
    given: Given = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The Fisher information in one observation, with the Cramér-Rao bound."""
    return _estimate("fisher", model, wrt, given, None, None, deadline)


@_verb('theta --given "x_1, ..., x_n ~ Poisson(theta)" --given "theta ~ Gamma(a, b)"')
def posterior(
    parameter: Names,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The posterior distribution of a parameter, given a model and a prior."""
    return _estimate("posterior", parameter, None, given, data, column, deadline)


@_verb('p --given "X ~ Binomial(10, p)" --given "p ~ Beta(2, 2)" --data 7')
def map_estimate(
    parameter: Names,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """Where the posterior is greatest."""
    return _estimate("map_estimate", parameter, None, given, data, column, deadline)


@_verb('p --given "x_1, ..., x_n ~ Bernoulli(p)" --given "p ~ Beta(a, b)"')
def evidence(
    parameter: Names,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The marginal likelihood: the probability of the data with the parameter integrated out."""
    return _estimate("evidence", parameter, None, given, data, column, deadline)


@_verb('mu --given "x_1, ..., x_n ~ Normal(mu, 1)" --given "mu ~ Normal(0, s^2)"')
def predictive(
    parameter: Names,
    *,
    given: Given = None,
    data: Any = None,
    column: Columns = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The posterior predictive density of one new observation."""
    return _estimate("predictive", parameter, None, given, data, column, deadline)


def _calculate(verb: str, *arguments: Any, **options: Any) -> Derivation:
    from derive.api.optimising import calculate

    return calculate(verb, *arguments, **options)


@_verb(
    '"||Xw - y||^2" --wrt w --given "X in R^{n x d}" --given "w in R^d" --given "y in R^n"',
    '"hinge + L2" --format python',
    '"(h - y)^2" --wrt w --given "z = w x + b" --given "h = sigma(z)"',
)
def grad(
    expression: Formula,
    wrt: Names | None = None,
    *,
    layout: str = "column",
    given: Given = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The derivative by a number, or the gradient by a vector or a matrix."""
    return _calculate("grad", expression, wrt, given, deadline, layout=layout)


@_verb('"softmax(z)" --wrt z', '"(r cos(t), r sin(t))" --wrt r --wrt t')
def jacobian(
    expression: Formula | Sequence[Formula],
    wrt: Names | None = None,
    *,
    given: Given = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """The matrix of first derivatives, outputs by inputs."""
    return _calculate("jacobian", expression, wrt, given, deadline)


@_verb('"logistic loss"', '"x^2 y + y^3" --wrt x --wrt y')
def hessian(
    expression: Formula, wrt: Names | None = None, *, given: Given = None, deadline: float = DEADLINE_SECONDS
) -> Derivation:
    """The matrix of second derivatives."""
    return _calculate("hessian", expression, wrt, given, deadline)


@_verb('"log(1 + e^z)"', '"a x^2 + b x + c" --wrt x')
def convexity(
    expression: Formula, wrt: Names | None = None, *, given: Given = None, deadline: float = DEADLINE_SECONDS
) -> Derivation:
    """Whether a function is convex, concave, affine or neither, with a proof or a counterexample."""
    return _calculate("convexity", expression, wrt, given, deadline)


@_verb('"||Xw - y||^2 + c ||w||^2" --wrt w --given "c > 0"', '"x^2 + y^2" --wrt "x, y" --subject-to "x + 2y = 5"')
def minimize(
    expression: Formula,
    wrt: Names | None = None,
    subject_to: Given = None,
    *,
    given: Given = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """Where a function is least, under any equality constraints."""
    return _calculate("minimize", expression, wrt, given, deadline, subject_to)


@_verb(
    '"(x - 3)^2" --start 0 --rate 0.1', '"x^2 + 10 y^2" --wrt "x, y" --start "(10, 1)" --rate 0.05 --method momentum'
)
def descend(
    expression: Formula,
    wrt: Names | None = None,
    start: Any = None,
    rate: Formula | None = None,
    *,
    method: str = "plain",
    steps: int | None = None,
    momentum: Formula = 0.9,
    batch: int | None = None,
    given: Given = None,
    deadline: float = DEADLINE_SECONDS,
) -> Derivation:
    """Gradient descent: the update rule, and then the run."""
    settings = {"start": start, "rate": rate, "method": method, "steps": steps, "momentum": momentum, "batch": batch}
    return _calculate("descend", expression, wrt, given, deadline, **settings)


@_verb('"log(1 + e^z)"', '"log(e^a + e^b)"')
def stabilize(expression: Formula, *, given: Given = None, deadline: float = DEADLINE_SECONDS) -> Derivation:
    """An equal formula that is safe in floating point."""
    return _calculate("stabilize", expression, None, given, deadline)


def check(source: str | PathLike[str], *, given: Given = None, root: str | PathLike[str] | None = None) -> Report:
    """Mark every row of hand-written working, and say where it first goes wrong and why."""
    from derive.api import checking

    return checking.check(source, given, root)
