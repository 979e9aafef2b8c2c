"""The verdict on a row: right ones hold, wrong ones fail, and those that rest on something undeclared are unchecked."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cases, verdicts

import derive

# The first letter of each verdict, the row, and its declarations.
ROWS = [
    ("f", r"\sqrt{x^2} = x", ["x in R"]),
    ("u", "|x| = x", []),
    ("hf", r"\frac{d}{dx} \sin(x^2) = \cos(x^2) 2x = \cos(x^2)", []),
    ("f", r"\frac{d}{dx} \log(1+x^2) = \frac{1}{1+x^2}", []),
    ("h", r"\int x e^x dx = x e^x - e^x + C", []),
    ("f", r"\int x e^x dx = x e^x + e^x + C", []),
    ("h", r"\int x e^{-a x^2} dx = -\frac{1}{2a} e^{-a x^2}", []),
    ("h", r"2^{31} \approx 2 \times 10^9", []),
    ("f", r"2^{32} \approx 2 \times 10^9", []),
    ("h", r"E[\min_i X_i] = \frac{1}{11}", ["X_1, ..., X_10 ~ U(0, 1)"]),
    ("f", r"E[\max_i X_i] = \frac{1}{11}", ["X_1, ..., X_10 ~ U(0, 1)"]),
    ("h", r"P(\max_i X_i \le 1) = \Phi(1)^5", ["X_1, ..., X_5 ~ N(0, 1)"]),
    ("f", r"P(\min_i X_i \le 1) = \Phi(1)^5", ["X_1, ..., X_5 ~ N(0, 1)"]),
    ("h", r"P(\bar{X} > 1) = 1 - \Phi(2.5)", ["X_1, ..., X_25 ~ N(0, 4)"]),
    ("f", r"P(\bar{X} > 1) = 1 - \Phi(0.5)", ["X_1, ..., X_25 ~ N(0, 4)"]),
    ("f", r"E[1/\bar{X}] = \lambda", ["X_1, ..., X_n ~ Exp(lambda)", "n > 2"]),
    ("f", "Var(Y) = Var(E[Y|X])", ["E[Y|X] = 2X + 1", "Var(Y|X) = 4", "Var(X) = 3"]),
    ("f", "E[X] = 1.5", ["X | Z = 0 ~ N(0, 1)", "X | Z = 1 ~ N(3, 2)", "Z ~ Bernoulli(0.3)"]),
    ("f", "f_Z(2) = 1/3", ["Z = X/Y", "X ~ Exp(1)", "Y ~ Exp(1)", "X, Y independent"]),
    ("h", "f_Z(2) = 1/9", ["Z = X/Y", "X ~ Exp(1)", "Y ~ Exp(1)", "X, Y independent"]),
    ("h", r"\int \frac{dx}{1+x^2} = \arctan x + C", []),
    ("h", r"\lim_{n\to\infty} (1+x/n)^n = e^x", []),
    ("f", r"\lim_{x\to 0} \frac{\sin 2x}{x} = 1", []),
    ("h", r"\lim_{h \to 0} \frac{(x+h)^2 - x^2}{h} = 2x", []),
    ("h", r"\sum_{k=0}^\infty r^k = \frac{1}{1-r}", []),
    ("f", r"\sum_{k=1}^\infty r^k = \frac{1}{1-r}", ["|r| < 1"]),
    ("f", r"\sum_{k=1}^\infty \frac1k = 2", []),
    ("h", r"1 + 2 + \cdots + n = \frac{n(n+1)}{2}", []),
    ("h", r"1 - x + x^2 - \cdots = \frac{1}{1+x}", ["0<x<1"]),
    ("h", r"e^x = 1 + x + \frac{x^2}{2!} + \frac{x^3}{3!} + \cdots", []),
    ("h", r"\log x \le x - 1", ["x > 0"]),
    ("f", r"\log x \ge x - 1", ["x > 0"]),
    ("f", r"x^2 \ge x", ["x in R"]),
    ("h", r"E[X^2] \ge E[X]^2", ["X random"]),
    ("f", r"E[\log X] \ge \log E[X]", ["X random", "X > 0"]),
    ("f", "E[1/X] = 1/E[X]", ["X random", "X > 0"]),
    ("f", "E[XY] = E[X]E[Y]", ["X, Y random"]),
    ("u", "E[XY] = E[X]E[Y]", []),
    ("h", "E[XY] = E[X]E[Y]", ["X, Y independent"]),
    ("f", "Var(X+Y) = Var(X) + Var(Y)", ["X, Y random"]),
    ("u", "Var(X+Y) = Var(X) + Var(Y)", ["X ~ Normal(0,1)", "Y ~ Exponential(1)"]),
    ("f", r"P(A \mid B) = P(B \mid A)", ["A, B events"]),
    ("f", r"P(A \cup B) = P(A) + P(B)", ["A, B events"]),
    ("h", r"P(A \cup B) = P(A) + P(B)", ["A, B disjoint"]),
    ("h", r"P(A) = \sum_{i=1}^n P(A \mid B_i) P(B_i)", []),
    ("h", r"p(x,y \mid z) = p(x \mid z) p(y \mid z)", [r"X \perp Y | Z"]),
    ("f", "p(x,y) = p(x) p(y)", [r"X \perp Y | Z"]),
    ("h", r"H(X,Y) \le H(X) + H(Y)", []),
    ("f", "H(X|Y) = H(X,Y) - H(X)", ["X, Y random"]),
    ("f", "(AB)^{-1} = A^{-1}B^{-1}", []),
    ("f", "(AB)^T = A^T B^T", []),
    ("u", r"\nabla_x x^T A x = 2Ax", []),
    ("f", r"\nabla_x x^T A x = 2Ax", ["A in R^{n x n}", "x in R^n"]),
    ("h", r"\nabla_x x^T A x = 2Ax", ["A symmetric", "x in R^n"]),
    ("f", r"\nabla_w \|Xw - y\|^2 = X^T(Xw-y)", []),
    ("f", r"\nabla_w \|Xw - y\|^2 = 2X(Xw-y)", ["X in R^{n x d}", "w in R^d", "y in R^n"]),
    ("h", r"\frac{\partial}{\partial A} \log \det A = A^{-T}", []),
    ("h", r"1/2\sigma^2 = \frac{1}{2\sigma^2}", []),
    ("h", r"1/2\sigma^2 = \frac{\sigma^2}{2}", []),
    ("h", r"\frac{2}{3} = 0.667", []),
    ("f", r"\frac{2}{3} = 0.666", []),
    ("f", "0.1 + 0.1 = 0.3", []),
    ("h", r"\pi \approx 3.14", []),
    ("f", r"\pi \approx 3.15", []),
    ("u", r"\log(1+x) \approx x", []),
    ("h", r"\Phi(1.96) \approx 0.975", []),
    ("h", r"1{,}000 \times 0.5 = 500", []),
    ("h", r"1,000 \times 0.5 = 500", []),
    ("h", r"\theta^k (1-\theta)^{n-k} \theta^{a-1} \binom{n}{k} \propto \theta^{k+a-1}(1-\theta)^{n-k}", []),
    ("f", r"\theta^k (1-\theta)^{n-k} \theta^{a-1} \propto \theta^{k+a}(1-\theta)^{n-k}", []),
    ("ah", r"2x + 1 < 7 \Rightarrow x < 3", []),
    ("af", r"-2x < 6 \Rightarrow x < -3", ["x in R"]),
    ("af", r"x^2 = 4 \iff x = 2", ["x in R"]),
    ("ah", r"x^2 = 4 \iff x = \pm 2", ["x in R"]),
    ("ahh", r"x^2 - 5x + 6 = 0 \Rightarrow x = 2 \text{ or } x = 3", []),
    ("hu", r"E[aX] = aE[X] = a\mu", []),
    ("h", r"Var(\bar{X}) = \sigma^2/25", ["X_1, ..., X_25 ~ Normal(mu, sigma^2)"]),
    ("h", r"Var(\bar{X}) = 4/100", ["X_1, ..., X_n iid", "Var(X_i) = 4", "n = 100"]),
    ("h", r"\sum_{i=1}^n (x_i - \bar x)^2 = \sum_{i=1}^n x_i^2 - n \bar{x}^2", []),
    ("h", r"\overline{x^2} - \bar{x}^2 = \frac1n \sum_i (x_i - \bar x)^2", []),
    ("f", r"\sum_i x_i y_i = \sum_i x_i \sum_i y_i", []),
    ("f", r"\sum_{i=1}^n (x_i - \mu) = \sum_{i=1}^n x_i - \mu", []),
    ("h", r"E[\hat\theta - \theta]^2 + Var(\hat\theta) = E[(\hat\theta-\theta)^2]", []),
    ("h", r"E[(y - \hat f(x))^2] = E[y^2] - 2E[y \hat f(x)] + E[\hat f(x)^2]", []),
    ("h", r"\nabla_\theta \log p_\theta(x) = \frac{\nabla_\theta p_\theta(x)}{p_\theta(x)}", []),
    ("h", r"\nabla_\theta E_{x \sim p_\theta}[f(x)] = E_{x \sim p_\theta}[f(x) \nabla_\theta \log p_\theta(x)]", []),
    ("h", r"\log p(x) \ge E_{q(z)}[\log p(x,z) - \log q(z)]", []),
    ("f", r"\frac{d}{dx}[f(x)g(x)] = f'(x) g(x) - f(x) g'(x)", []),
    ("h", r"\frac{d}{dx} f(g(x)) = f'(g(x)) g'(x)", []),
    ("h", r"P(X > 3) = 1 - P(X \le 3)", ["X ~ Poisson(2)"]),
    ("f", r"P(X \ge 3) = 1 - P(X \le 3)", ["X ~ Poisson(2)"]),
    ("h", r"P(X+Y=k) = \frac{e^{-(a+b)}(a+b)^k}{k!}", ["X ~ Poisson(a)", "Y ~ Poisson(b)", "X, Y independent"]),
    ("h", r"E[X] = \alpha/(\alpha+\beta) n", ["X | p ~ Binomial(n, p)", "p ~ Beta(alpha, beta)"]),
    ("h", r"E[x] = \mu", ["x ~ N(mu, Sigma)"]),
    ("h", r"E[x^T A x] = \mu^T A \mu + tr(A\Sigma)", ["x ~ N(mu, Sigma)"]),
    (
        "h",
        r"\frac{\partial}{\partial z_j} \text{softmax}(z)_i = \text{softmax}(z)_i (\delta_{ij} - \text{softmax}(z)_j)",
        [],
    ),
    ("h", r"\sum_{i=1}^n x_i x_i^T = X^T X", ["X in R^{n x d}", "x_i in R^d"]),
    ("f", "10 - 3 - 2 = 9", []),
    ("h", "2^{10} = 1024", []),
    ("h", r"\sin^2 x + \cos^2 x = 1", []),
    ("f", "e^{a+b} = e^a + e^b", []),
    ("f", r"\log(a b) = \log a \log b", []),
    ("h", "5! = 120", []),
    ("h", "n! = n(n-1)!", []),
    ("h", r"\binom{n}{k} = \binom{n}{n-k}", []),
    ("h", r"\int_0^1\int_0^y 8xy\,dx\,dy = 1", []),
    ("f", r"\int_0^1 x^2 dx = \frac12", []),
    ("a", r"\int_0^1 c x^2 dx = 1", []),
    ("h", r"\|x\|_1 = \sum_i |x_i|", []),
    ("h", r"\|x\|^2 = x \cdot x", []),
    ("h", r"\langle a, b\rangle = \sum_i a_i b_i", []),
    (
        "h",
        r"P(Y = m) = \sum_{k=0}^\infty P(Y = m \mid X = k) P(X = k)",
        ["Y | X ~ Binomial(X, q)", "X ~ Binomial(n, p)"],
    ),
    ("h", r"\sum_i p(B_i) = 1", []),
    ("h", r"p(A \cup B) = p(A) + p(B) - p(A \cap B)", []),
    ("f", r"p(A \cup B) = p(A) + p(B) + p(A \cap B)", []),
    ("h", r"P(\bigcup_{i=1}^n A_i) \le \sum_{i=1}^n P(A_i)", []),
    ("h", r"P(\bigcap_{i=1}^n A_i) = 1 - P(\bigcup_{i=1}^n A_i^c)", []),
    ("u", r"P(\bigcap_{i=1}^n A_i) = 1 - P(\bigcup_{i=1}^n A_i)", []),
    ("h", r"P(A_1 \cup \dots \cup A_n) = 1 - P(A_1^c \cap \dots \cap A_n^c)", []),
    ("u", r"P(\bigcup_{i=1}^n A_i) = \sum_{i=1}^n P(A_i)", []),
    ("u", r"P(\bigcap_{i=1}^n A_i) = \prod_{i=1}^n P(A_i)", []),
    ("h", r"\binom{n}{a, b, c} = \frac{n!}{a! b! c!}", []),
    ("f", r"\binom{6}{1, 2, 3} = 120", []),
    ("h", r"m_{i \bullet} A m_{j \bullet}^T = m_{j \bullet} A^T m_{i \bullet}^T", []),
]


@pytest.mark.parametrize(("wanted", "row", "declarations"), ROWS)
def test_row(wanted, row, declarations):
    assert verdicts(rf"\[ {row} \]", *declarations) == wanted


@pytest.mark.parametrize("case", cases("chains*"), ids=lambda case: case["id"])
def test_exactly_the_wrong_line_fails(case):
    report = derive.check(*case["args"], **case["options"])
    assert [row.line for row in report.rows if row.verdict == "fails"] == [case["value"]] * bool(case["value"]), report
    assert not report.counts["unchecked"], report
    assert case["value"] or report.counts["holds"]


@pytest.mark.parametrize(
    ("row", "slip"),
    [
        ("(a - b)^2 = a^2 + 2ab + b^2", "a sign"),
        (r"\frac{d}{dx} x^3 = x^2", "a dropped factor of 3"),
        (r"\sum_{k=0}^n k^2 + 1 = \sum_{k=1}^{n-1} k^2 + 1", "a bound"),
        (r"\sum_{i=1}^n (x_i - \bar{x})^2 = \sum_{i=1}^n x_i^2 - (n-1) \bar{x}^2", "n − 1 should be n"),
        ("% given: X in R^{n x d}\n" r"$$\nabla_w \|Xw - y\|^2 = 2X(Xw - y)$$", "a missing transpose on X"),
        (r"\frac{d}{dx} \log(1 + x^2) = \frac{1}{1 + x^2}", "a missing inner derivative"),
        (r"\log(a + b) = \log a + \log b", "the log of a sum"),
    ],
)
def test_the_slip_is_named(row, slip):
    assert slip in derive.check(row).first_failure.slip


def test_a_counterexample_is_small_and_true():
    found = derive.check("(a + b)^2 = a^2 + b^2").first_failure.counterexample
    a, b = found.point["a"], found.point["b"]
    assert {a, b} <= {1, 2, 3}
    assert (found.left, found.right) == ((a + b) ** 2, a**2 + b**2)


@pytest.mark.parametrize(
    ("chain", "wanted", "is_right"),
    [
        ("(a + b)^2 = a^2 + 2ab + b^2 = b^2 + a(a + 2b)", "hh", True),
        ("(a + b)^2 = a^2 + ab + b^2 = b^2 + a(a + b)", "fh", False),
        ("(a + b)^2 = a^2 + ab + b^2 = b^2 + a(a + 2b)", "ff", True),
    ],
)
def test_later_rows_and_the_final_answer_are_judged_on_their_own(chain, wanted, is_right):
    assert (verdicts(chain), derive.check(chain).answer_is_right) == (wanted, is_right)


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ("ahfh", r"5(1-p) &= 3p \\ 5 - 5p &= 3p \\ 5 &= 2p \\ p &= 2.5"),
        ("ahf", r"-2x + 4 &> 0 \\ -2x &> -4 \\ x &> 2"),
        ("aahh", "2x + y = 5\nx - y = 1\n3x = 6\nx = 2"),
        ("afh", r"\lambda^2 - 5\lambda + 6 = 0 \Rightarrow \lambda_1 = 1, \quad \lambda_2 = 3"),
        ("ah", r"\sqrt{n} \ge 7.84 \Rightarrow n \ge 62"),
        ("af", r"\sqrt{n} \ge 7.84 \Rightarrow n \ge 63"),
        ("aah", "w = 0.5\nw = w - 0.1 * 2 * w\n= 0.4"),
        ("aaa", "mean = 5, variance = 4, sd = 2"),
        ("af", "SE = 10/sqrt(25) = 10/25"),
        ("ah", "params = 784 x 128 + 128 = 100,480"),
        ("h", r"-\frac12 \log \frac12 - \frac12 \log \frac12 = 1 \text{ bit}"),
        ("f", r"-\frac12 \ln \frac12 - \frac12 \ln \frac12 = 1 \text{ bit}"),
        ("u", r"\frac14 \text{ hours} = 15 \text{ minutes}"),
        ("h", r"50 \pm 1.96 = [48.04, 51.96]"),
        ("h", r"k \log \theta - \theta - \log k! \propto k \log \theta - \theta"),
        ("hh", r"$X \sim N(100, 225)$ $$P(X > 130) = P(Z > 2) = 1 - \Phi(2)$$"),
        ("f", r"$X \sim N(100, 225)$ $$P(X > 130) = P(Z > 30/225)$$"),
        ("u", r"$X \sim \text{Exp}(\theta)$ with mean $\theta$: $$E[X] = \theta$$"),
        ("f", r"$X \sim \text{Exp}(\theta)$, so $$E[X] = \theta$$"),
        ("aa", r"$$b_n = b_0 + n$$ $$a_n = a_0 + 1$$"),
        ("h", r"\sum_{j=1}^{n_i} y_{ij} = n_i \bar{y}_i"),
        ("h", r"\mathrm{erf}^{-1}(\mathrm{erf}(x)) = x"),
        ("h", r"\frac{d_2}{d_2 - 2} = 1 + \frac{2}{d_2 - 2}"),
        ("h", r"$\epsilon \sim N(0, I)$ $$E[(X^T X)^{-1} X^T \epsilon] = (X^T X)^{-1} X^T E[\epsilon]$$"),
        ("h", r"\nabla_w (y - w^T x)^2 = -2(y - w^T x) x"),
        ("f", r"\frac{d}{dx} x^2 e^x = 2x e^x"),
        ("f", r"\int x^2 dx = \frac{x^3}{2} + C"),
        ("aa", r"$$f(x) = cx^2, \quad 0 < x < 2$$ $$\int_0^2 cx^2 dx = 1$$"),
        ("af", r"$$\frac{x - 100}{15} = 1.645$$ $$x = 134.7$$"),
        ("af", r"$$n \log 0.9 \le \log 0.05$$ $$n \le \frac{\log 0.05}{\log 0.9}$$"),
        ("aaf", r"$$E[X] = 2, E[Y] = 3$$ $$E[2X + Y] = 8$$"),
        ("ahah", r"\mu &= \frac{2+4}{2} & \sigma^2 &= \frac{1+1}{2} \\ &= 3 & &= 1"),
        ("hh", "- 0.3 * 0.5 = 0.15\n- 0.7 * 0.5 = 0.35"),
        ("af", r"w \leftarrow 0.5 - 0.1 \cdot 2 = 0.4"),
        ("h", r"\sigma^{-1}(p) = \log \frac{p}{1-p}"),
        ("h", r"\Phi(4/3) = 0.9082"),
        ("f", r"\Phi(4/3) = 0.9066"),
        ("ahf", r"$$f(x) = cx^2, \quad 0 < x < 2$$ $$E[X] = 3/2$$ $$E[X^2] = 2$$"),
        ("h", r"2\tfrac12 + 1 = 3.5"),
        ("h", r"P(D|+) = \frac{P(+|D)P(D)}{P(+)}"),
    ],
)
def test_working_as_students_lay_it_out(wanted, text):
    assert verdicts(text) == wanted


def test_the_tail_of_a_density_is_no_stationary_point():
    rows = r"\[ 0 \overset{!}{=} -e^{-x^T A x} A x \iff 0 = A x \]"
    assert verdicts(rows, "A in R^{d x d}", "A positive definite", "x in R^d") == "ah"


def test_a_conclusion_may_rest_on_weights_that_add_up_to_one():
    assert verdicts(r"Set \[ \lambda \sum_i p_i = 1 \Rightarrow \lambda = 1 \]") == "au"


@settings(max_examples=40)
@given(*[st.integers(1, 9)] * 4, st.integers(-3, 3))
def test_an_expansion_holds_exactly_when_its_coefficients_are_right(a, b, c, d, error):
    row = f"({a}x + {b})({c}x + {d}) = {a * c}x^2 + {a * d + b * c + error}x + {b * d}"
    assert verdicts(row) == ("f" if error else "h")


PIECES = [
    r"x",
    r"y",
    r"n",
    r"i",
    r"2",
    r"0.5",
    r"+",
    r"-",
    r"=",
    r"<",
    r"(",
    r")",
    r"[",
    r"]",
    r"{",
    r"}",
    r"^",
    r"_",
    r"|",
    r",",
    r"'",
    r"!",
    r"\frac",
    r"\sum",
    r"\int",
    r"dx",
    r"\log",
    r"E",
    r"P",
    r"\nabla",
    r"^T",
    r"\dots",
    r"\Rightarrow",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=7), st.lists(st.sampled_from(PIECES), max_size=7))
def test_any_row_gets_a_verdict(left, right):
    report = derive.check(rf"\[ {' '.join(left)} = {' '.join(right)} \]")
    assert not any("internal error" in row.message for row in report.rows)
