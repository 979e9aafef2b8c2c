"""Random typed densities and mass functions, each as text and as a plain function, with a question about it."""

import math
import random
from fractions import Fraction
from itertools import pairwise

import numpy as np
from generated import Case
from scipy import integrate

# The number that stands for the one symbol that a density may hold.
THETA = Fraction(17, 10)
EXPONENTS = ["1", "1", "2", "2", "3", "4", "1/2", "3/2", "theta"]
RATES = ["1", "2", "3", "1/2", "1/3", "theta"]
LENGTHS = ["1", "1", "2", "3", "theta"]
INF = math.inf
# Factors are (text, function of x, a, b, low, high). A law is the product of a main factor and perhaps a further one.
POWER = ("x^{A}", lambda x, a, b, low, high: x**a)
SHIFTED = ("(x + B)^{A}", lambda x, a, b, low, high: (x + b) ** a)
POLYNOMIAL = ("(B + x^{A})", lambda x, a, b, low, high: b + x**a)
DECAY = ("e^{-B x}", lambda x, a, b, low, high: np.exp(-b * x))
BELL = ("e^{-B x^2}", lambda x, a, b, low, high: np.exp(-b * x * x))
SQUARE = ("x^2", lambda x, a, b, low, high: x * x)
SIZE = ("|x|^{A}", lambda x, a, b, low, high: abs(x) ** a)
BOWL = ("(B + x^2)", lambda x, a, b, low, high: b + x * x)
BOUNDED = [
    POWER,
    POWER,
    SHIFTED,
    POLYNOMIAL,
    DECAY,
    ("(H - x)^{A}", lambda x, a, b, low, high: (high - x) ** a),
    ("(H^2 - x^2)", lambda x, a, b, low, high: high**2 - x * x),
    ("e^{B x}", lambda x, a, b, low, high: np.exp(b * x)),
    (r"\frac{1}{x + B}", lambda x, a, b, low, high: 1 / (x + b)),
    (r"\frac{1}{1 + x^2}", lambda x, a, b, low, high: 1 / (1 + x * x)),
    (r"\sin(\pi x / H)", lambda x, a, b, low, high: np.sin(np.pi * x / high)),
    (r"\log(H / x)", lambda x, a, b, low, high: np.log(high / x)),
    (r"\log(1 + x)", lambda x, a, b, low, high: np.log1p(x)),
    ("|x - H/2|", lambda x, a, b, low, high: abs(x - high / 2)),
]
TAILS = [
    DECAY,
    DECAY,
    BELL,
    ("e^{-x^{A}}", lambda x, a, b, low, high: np.exp(-(x**a))),
    ("(x + B)^{-A - 9}", lambda x, a, b, low, high: (x + b) ** (-a - 9)),
    ("(B + x^2)^{-6}", lambda x, a, b, low, high: (b + x * x) ** -6),
    ("e^{-x} (1 - e^{-B x})", lambda x, a, b, low, high: -np.exp(-x) * np.expm1(-b * x)),
    ("(e^{-x} + e^{-B x})", lambda x, a, b, low, high: np.exp(-x) + np.exp(-b * x)),
]
TWO_TAILS = [
    BELL,
    TAILS[5],
    ("e^{-B |x|}", lambda x, a, b, low, high: np.exp(-b * abs(x))),
    ("e^{-|x - B|}", lambda x, a, b, low, high: np.exp(-abs(x - b))),
    ("e^{-(x - B)^2 / 2}", lambda x, a, b, low, high: np.exp(-((x - b) ** 2) / 2)),
    ("e^{-x^2 + B x}", lambda x, a, b, low, high: np.exp(b * x - x * x)),
    ("e^{-x^4}", lambda x, a, b, low, high: np.exp(-(x**4))),
]
COUNTS = [
    ("(1 + B)^{-x}", lambda x, a, b, low, high: (1 + b) ** -x),
    (r"\frac{B^x}{x!}", lambda x, a, b, low, high: math.exp(x * math.log(b) - math.lgamma(x + 1))),
    DECAY,
]
FACTORS_OF_COUNTS = [SQUARE, BOWL, ("(x + B)", lambda x, a, b, low, high: x + b)]
RECIPROCAL = (r"\frac{1}{x + 1}", lambda x, a, b, low, high: 1 / (x + 1))
# (weight, the support, its ends, the main factors, the further factors)
SUPPORTS = [
    (7, "0 < x < H", (0, None), BOUNDED, BOUNDED),
    (2, "H/2 < x < H", (0.5, None), BOUNDED, BOUNDED),
    (4, "x > 0", (0, INF), TAILS, [POWER, POWER, SHIFTED, POLYNOMIAL]),
    (1, "x > H", (1, INF), TAILS, [POWER, POWER, SHIFTED, POLYNOMIAL]),
    (3, "x in R", (-INF, INF), TWO_TAILS, [SQUARE, SIZE, BOWL]),
    (2, "x = 0, 1, 2, ...", (0, INF), COUNTS, [*FACTORS_OF_COUNTS, RECIPROCAL]),
    (1, "x = 1, 2, ..., 6", (1, 6), [*FACTORS_OF_COUNTS, *COUNTS], [*FACTORS_OF_COUNTS, RECIPROCAL]),
]
VERBS = ["mean", "mean", "variance", "variance", "moment", "entropy", "cdf", "cdf", "mgf", "quantile", "mode"]


def _number(text):
    return float(THETA if text == "theta" else Fraction(text))


def _written(template, **values):
    for name, value in values.items():
        value = value.replace("theta", r"\theta ")
        template = template.replace(name, value if name == "A" or "/" not in value else f"({value})")
    return template


def case(seed):
    generator = random.Random(seed)
    _, support, (low, high), mains, further = generator.choices(SUPPORTS, [each[0] for each in SUPPORTS])[0]
    length = generator.choice(LENGTHS)
    if "H" in support:
        low, high = low * _number(length), high or _number(length)
    factors = [generator.choice(further)] * (generator.random() < 0.6) + [generator.choice(mains)]
    factors = [(*factor, generator.choice(EXPONENTS), generator.choice(RATES)) for factor in factors]
    body = " ".join(_written(template, A=a, B=b, H=length) for template, _, a, b in factors)
    subject = f"f(x) = c {body}, {_written(support, H=length)}"
    is_discrete = "..." in support
    kinks = [0, _number(length) / 2, *(_number(b) for *_, b in factors)]

    def shape(x):
        return math.prod(function(np.float64(x), _number(a), _number(b), low, high) for _, function, a, b in factors)

    def total(weight, end=INF):
        def term(x):
            return value * weight(x) if (value := shape(x)) > 0 else 0

        end = min(end, high)
        if is_discrete:
            return math.fsum(map(term, range(low, math.floor(min(end, 600)) + 1)))
        cuts = sorted({low, end, *(kink for kink in kinks if low < kink < end)})
        with np.errstate(all="ignore"):
            return sum(integrate.quad(term, *ends, epsabs=0, epsrel=1e-10, full_output=1)[0] for ends in pairwise(cuts))

    mass = total(lambda x: 1)

    def mean(weight, end=INF):
        return total(weight, end) / mass

    def is_median(got):
        below, reached = mean(lambda x: 1, got - is_discrete), mean(lambda x: 1, got)
        return below < 0.5 + 1e-7 and reached > 0.5 - 1e-7

    def is_mode(got):
        ends = max(low, -60), min(high, 60)
        grid = np.arange(low, ends[1] + 1) if is_discrete else np.linspace(*ends, 4001)[1:-1]
        with np.errstate(all="ignore"):
            peak = shape(got if is_discrete else np.clip(got, low + 1e-12, high - 1e-12))
            return low <= got <= high and peak >= max(map(shape, grid)) * (1 - 1e-7)

    centre = mean(lambda x: x)
    # The MGF is asked where it is finite: left of 0 for one tail, and near 0 for two light ones.
    point = {"theta": float(THETA), "x": centre + 0.01, "t": -0.25}
    values = {
        "mean": lambda: centre,
        "variance": lambda: mean(lambda x: (x - centre) ** 2),
        "moment": lambda: mean(lambda x: x**3),
        "entropy": lambda: mean(lambda x: -np.log(shape(x) / mass)),
        "cdf": lambda: mean(lambda x: 1, point["x"]),
        "mgf": lambda: INF if low == -INF and "^{-6}" in body else mean(lambda x: np.exp(point["t"] * x)),
    }
    verb = generator.choice(VERBS)
    agrees = {"quantile": is_median, "mode": is_mode}.get(
        verb, lambda got: math.isclose(got, values[verb](), rel_tol=1e-6, abs_tol=1e-8)
    )
    options = {"order": 3} if verb == "moment" else {}
    return Case(verb, subject, options | ({"given": "theta > 0"} if "theta" in subject else {}), point, agrees)
