"""Questions for every verb, and rows of working. They are for timing only: do not develop rules against them."""

import derive


class Question:
    def __init__(self, verb, *subjects, **options):
        self.verb, self.subjects, self.options = verb, subjects, options
        self.command = verb.replace("_", "-")

    def ask(self):
        return getattr(derive, self.verb)(*self.subjects, **self.options)

    def words(self):
        """As the command takes it."""
        words = [self.command, *self.subjects]
        for name, setting in self.options.items():
            flag = "--" + name.replace("_", "-")
            for value in setting if isinstance(setting, list) else [setting]:
                words += [flag] if value is True else [flag, str(value)]
        return words


Q = Question
_TABLE = "(U, V) ~ {(1, 0): 1/10, (1, 2): 3/10, (3, 0): 2/5, (3, 2): 1/5}"
_COUNTS = ["k_1, ..., k_n ~ Poisson(3 r)", "r ~ Gamma(s, 2)"]
_WAITS = ["t_1, ..., t_n ~ Exponential(r)", "r ~ Gamma(3, c)"]
_DESIGN = ["A in R^{m x k}", "v in R^k", "b in R^m"]

GROUPS = {
    "One law": [
        Q("mean", "X^2 + 3 X", given="X ~ Gamma(k, 4)"),
        Q("variance", "f(x) = c x (3 - x), 0 < x < 3"),
        Q("moment", "Rayleigh(2 s)", order=4),
        Q("mgf", "Binomial(2 m, 1/3)"),
        Q("density", "f(x) = c x^3 e^{-x/2}, x > 0"),
        Q("cdf", "f(x) = 3 (1 - x)^2, 0 < x < 1"),
        Q("probability", "T > 7 | T > 3", given="T ~ Weibull(2, 5)"),
        Q("quantile", "Pareto(3, c)", level="0.9"),
        Q("mode", "Gamma(k + 2, 3)", given="k > 0"),
        Q("entropy", "Laplace(1, 3 s)", base=2),
        Q("cross_entropy", "Exponential(r)", "Gamma(2, s)"),
        Q("kl", "Normal(m, 4)", "Normal(1, s^2)"),
    ],
    "Several variables": [
        Q("covariance", "2 U + V", "U - 3 V", given="U, V random"),
        Q("correlation", "X", "Y", given="(X, Y) ~ f(x, y) = (x + 2 y)/4, 0 < x < 2, 0 < y < 1"),
        Q("independent", "U", "V", given=_TABLE),
        Q("mutual_information", "U", "V", given=_TABLE),
        Q("bias", r"\bar{X}/3", of="s", given="X_1, ..., X_n ~ Gamma(3, scale=s)"),
        Q("prove", "Var(U - 2 V) = Var(U) + 4 Var(V) - 4 Cov(U, V)", given="U, V random"),
        Q("density", "U + V", given=["U ~ Poisson(2 a)", "V ~ Poisson(3)", "U, V independent"]),
    ],
    "Random vectors": [
        Q("mean", "z^T B z", given=["z ~ MultivariateNormal(m, S)", "B in R^{d x d}"]),
        Q("entropy", "Dirichlet(2, 3, 5)"),
        Q("kl", "MultivariateNormal(m, S)", "MultivariateNormal(0, 4 I)"),
    ],
    "Estimation": [
        Q("likelihood", "Gamma(3, r)"),
        Q("score", "Weibull(2, s)"),
        Q("mle", "f(x) = 3 a x^2 e^{-a x^3}, x > 0", given="a > 0"),
        Q("mle", "Gamma(k, r)", data="2.1 0.4 3.3 1.8 0.9 2.6"),
        Q("fisher", "NegativeBinomial(5, q)"),
    ],
    "Bayes": [
        Q("posterior", "r", given=_COUNTS),
        Q("map_estimate", "r", given=_WAITS),
        Q("evidence", "r", given=_WAITS),
        Q("predictive", "q", given=["k_1, ..., k_n ~ Geometric(q)", "q ~ Beta(2, b)"]),
    ],
    "Calculus": [
        Q("grad", r"\|A v - b\|^2 + \log(1 + v^T v)", wrt="v", given=_DESIGN),
        Q("jacobian", "(u^2 v, u e^v, u + sin(v))", wrt=["u", "v"]),
        Q("hessian", r"\sum_{i=1}^m e^{-y_i v^T a_i}", wrt="v", given=["a_i in R^k", "v in R^k"]),
        Q("stabilize", "log(e^{2 u} + e^{-v} + 1)"),
    ],
    "Optimisation": [
        Q("convexity", "e^{2 u} + u^4 - 3 u"),
        Q("minimize", r"\|A v - b\|^2 + 3 \|v - c\|^2", wrt="v", given=[*_DESIGN, "c in R^k"]),
        Q("minimize", "2 u^2 + v^2 + u v", wrt="u, v", subject_to="u - v = 4"),
        Q("descend", "(u - 1)^2 + 3 (v + 2)^2", wrt="u, v", start="(4, 0)", rate="0.1"),
    ],
}
QUESTIONS = [question for group in GROUPS.values() for question in group]

# Each chain's declarations, and then its sides. Every row is true.
CHAINS = [
    ([], r"(2u - v)^2 - (u + v)^2", r"3u^2 - 6uv", r"3u(u - 2v)"),
    (["u > 1"], r"\frac{1}{u - 1} - \frac{1}{u + 2}", r"\frac{3}{(u - 1)(u + 2)}", r"\frac{3}{u^2 + u - 2}"),
    (
        ["s > 0", "r > 0"],
        r"\ln\left(\frac{r^3 s^2}{2} e^{-rs}\right)",
        r"\ln(r^3) + \ln(s^2) - \ln 2 - rs",
        r"3 \ln r + 2 \ln s - rs - \ln 2",
    ),
    (
        [],
        r"\frac{d}{du} \ln(1 + e^{3u})",
        r"\frac{3 e^{3u}}{1 + e^{3u}}",
        r"\frac{3}{1 + e^{-3u}}",
        r"3 - \frac{3}{1 + e^{3u}}",
    ),
    ([], r"\frac{d}{du} \left(u^2 e^{-u^2}\right)", r"2u e^{-u^2} - 2u^3 e^{-u^2}", r"2u (1 - u^2) e^{-u^2}"),
    (
        [],
        r"\int_0^2 x \cdot \frac{3}{4} x (2 - x) \, dx",
        r"\frac{3}{4} \int_0^2 (2x^2 - x^3) \, dx",
        r"\frac{3}{4} \left(\frac{16}{3} - 4\right)",
        "1",
    ),
    (
        ["r > 0"],
        r"\int_0^\infty x^2 \cdot r^2 x e^{-rx} \, dx",
        r"\frac{1}{r^2} \int_0^\infty u^3 e^{-u} \, du",
        r"\frac{\Gamma(4)}{r^2}",
        r"\frac{6}{r^2}",
    ),
    (
        ["0 < q < 1"],
        r"\sum_{k=2}^\infty (1 - q) q^k",
        r"(1 - q) q^2 \sum_{j=0}^\infty q^j",
        r"\frac{(1 - q) q^2}{1 - q}",
        "q^2",
    ),
    (
        ["T ~ Gamma(3, r)"],
        r"\mathrm{Var}(2T + 1)",
        r"4 \left(E[T^2] - E[T]^2\right)",
        r"4 \left(\frac{12}{r^2} - \frac{9}{r^2}\right)",
        r"\frac{12}{r^2}",
    ),
    (
        ["U, V random"],
        r"\mathrm{Cov}(U + V, 2U)",
        r"2 E[U^2] + 2 E[UV] - 2 E[U + V] E[U]",
        r"2 \mathrm{Var}(U) + 2 \mathrm{Cov}(U, V)",
    ),
    (
        [],
        r"\frac{\partial}{\partial c} \sum_{i=1}^n (y_i - c t_i)^2",
        r"-2 \sum_{i=1}^n t_i (y_i - c t_i)",
        r"2c \sum_{i=1}^n t_i^2 - 2 \sum_{i=1}^n t_i y_i",
    ),
    (
        _DESIGN,
        r"\nabla_v \|Av + 2b\|^2",
        r"\nabla_v \left(v^T A^T A v + 4 b^T A v + 4 b^T b\right)",
        r"2 A^T A v + 4 A^T b",
        r"2 A^T (Av + 2b)",
    ),
]


def section(given, *sides):
    """A chain as a problem of a homework."""
    comments = "".join(f"% given: {line}\n" for line in given)
    rows = " \\\\\n".join(f"&= {side}" for side in sides[1:])
    return f"\\section{{Problem}}\n{comments}\\begin{{align*}}\n{sides[0]} {rows}\n\\end{{align*}}\n"
