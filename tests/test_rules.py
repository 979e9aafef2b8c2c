"""Each rule on a table of inputs and outputs. Every output is also compared with its input numerically."""

import pytest
from support import facts_of, read

from derive.core.exact import release
from derive.core.nodes import Bracket, DerivativeAt, Integral, Sum
from derive.notation.printing import text
from derive.numeric.evaluator import Evaluator
from derive.numeric.points import draw_points
from derive.rules import special
from derive.rules.convergence import doubtful_tails
from derive.rules.engine import RULES
from derive.rules.equations import solved, zeros
from derive.rules.growth import Approach
from derive.rules.rule import Context, Stuck

DECLARED = ("a, b > 0", "0 < r < 1", "n in Z, n >= 3", "m in Z, m >= 3")
BY_NAME = {rule.__name__: (kind, rule) for kind, rules in RULES.items() for rule in rules}
x, k = read("x"), read("k")

# (rule, body, low, high, what it gives). The variable is x in an integral and k in a sum.
REWRITES = [
    ("nothing_to_add", "x", "a", "a", "0"),
    ("choose_branch", "x |x - 1|", "2", "3", "∫₂³ x(x − 1) dx"),
    ("take_out_constants", "b x^a x e^(1 - x)", "0", "oo", "be ∫₀^∞ x^(a+1) e^(−x) dx"),
    ("take_out_constants", "2^x e^(-x)", "0", "oo", "∫₀^∞ e^(−(1−log 2)x) dx"),
    ("write_hyperbolics_as_exponentials", "cosh(x)", "0", "1", "∫₀¹ (e^x + e^(−x))/2 dx"),
    ("split_logarithms", "log(a x^2)", "1", "2", "∫₁² (2 log x + log a) dx"),
    ("odd_integrand", "x^3 e^(-x^2)", "-oo", "oo", "0"),
    ("power_parity", "x^n e^(-|x|)", "-oo", "oo", "(1 + (−1)^n) ∫₀^∞ x^n e^(−|x|) dx"),
    ("first_integral_by_parts", "x e^(-a x)", "0", "oo", "[−1/a · x e^(−ax)]_(x=0)^∞ + 1/a · ∫₀^∞ e^(−ax) dx"),
    ("antiderivative", "x^a + 1", "0", "1", "[x + 1/(a + 1) · x^(a+1)]_(x=0)¹"),
    ("antiderivative", "1/(4 + x^2)", "0", "1", "[arctan(x/2)/2]₀¹"),
    ("antiderivative", "e^(-x) sin(2 x)", "0", "oo", "[1/5 · (−sin(2x) − 2 cos(2x)) e^(−x)]₀^∞"),
    ("antiderivative", "sqrt(1 - x^2)", "0", "1", "[(x√(1 − x²) + arcsin(x))/2]₀¹"),
    ("gamma_integral", "x^a e^(-b x)", "0", "oo", "Γ(a + 1)/b^(a+1)"),
    ("gamma_integral", "x^a e^(-b x) log(x)", "0", "oo", "d/ds [Γ(s)/b^s]_(s=a+1)"),
    ("beta_integral", "x^a (1 - x)^b", "0", "1", "B(a + 1, b + 1)"),
    ("beta_prime_integral", "x^a (1 + x)^(-a - 3)", "0", "oo", "B(a + 1, 2)"),
    ("gaussian_integral", "e^(-a x^2)", "-oo", "oo", "√(π/a)"),
    ("gaussian_integral", "x^4 e^(-x^2/2)", "-oo", "oo", "3 · √(2π)"),
    ("gaussian_wave_integral", "cos(a x) e^(-x^2/2)", "-oo", "oo", "√(2π) e^(−a²/2)"),
    ("normal_cdf_integral", "e^(-x^2/2)", "-1", "a", "√(2π) · (Φ(a) − Φ(−1))"),
    ("bessel_integral", "e^(-a x - b/x)/sqrt(x)", "0", "oo", "√(π/a) e^(−2√(ab))"),
    ("standardise", "x e^(-(x - a)^2/8)", "-oo", "oo", "∫_(−∞)^∞ (2z + a) e^(−z²/2) · 2 dz"),
    ("complete_the_square", "e^(a x - x^2/2)", "-oo", "oo", "∫_(−∞)^∞ e^(−(x−a)²/2+a²/2) dx"),
    ("shift_and_scale", "x sqrt(1 - x)", "-1", "1", "∫₀² (1 − u)√u du"),
    ("linearity_before_symmetry", "(x + a) e^(-|x|)", "-oo", "oo", "∫_(−∞)^∞ x e^(−|x|) dx + a ∫_(−∞)^∞ e^(−|x|) dx"),
    ("even_integrand", "e^(-|x|)", "-oo", "oo", "2 ∫₀^∞ e^(−|x|) dx"),
    ("split_at_kink", "|x - 1|", "0", "3", "∫₀¹ |x − 1| dx + ∫₁³ |x − 1| dx"),
    ("split_at_kink", "r^|k - 4|", "0", "oo", "Σ_(k=0)⁴ r^(|k−4|) + Σ_(k=5)^∞ r^(|k−4|)"),
    ("exponential_substitution", "e^(-x - e^(-x))", "-oo", "oo", "∫₀^∞ u e^(−u) · 1/u du"),
    ("logarithmic_substitution", "e^(-log(x)^2)", "0", "oo", "∫_(−∞)^∞ e^(−y²) · e^y dy"),
    ("power_substitution", "e^(-x^a)", "0", "oo", "∫₀^∞ e^(−u) · 1/a · u^(1/a−1) du"),
    ("scale_to_beta", "x^a (b - x)^a", "0", "b", "∫₀¹ b^(2a) u^a (1 − u)^a · b du"),
    ("shift_to_origin", "x^2 e^(-x)", "a", "oo", "∫₀^∞ (u + a)² e^(−u−a) du"),
    ("multiply_out_powers", "x^a (1 - x)", "0", "1", "∫₀¹ (x^a − x^(a+1)) dx"),
    ("partial_fractions", "1/(x (x + 1))", "1", "2", "∫₁² (1/x − 1/(1 + x)) dx"),
    ("incomplete_gamma_integral", "x^a e^(-b x)", "0", "2", "γ(a + 1, 2b)/b^(a+1)"),
    ("incomplete_beta_integral", "x^a (1 - x)^b", "0", "r", "B(a + 1, b + 1) · I(r; a + 1, b + 1)"),
    (
        "log_by_parts",
        "(1 + a x) log(1 + a x)",
        "0",
        "1",
        "[(ax²/2 + x) log(1 + ax)]_(x=0)¹ − a/2 · ∫₀¹ x(ax + 2)/(1 + ax) dx",
    ),
    ("linearity", "(x + a) e^(-x)", "0", "oo", "∫₀^∞ x e^(−x) dx + a ∫₀^∞ e^(−x) dx"),
    ("fold_beta_prime", "x^a (1 + x)^(-a - 3)", "0", "1", "∫₀^(1/2) (1 − u) u^a du"),
    ("products_to_sums", "sin(x)^2", "0", "1", "∫₀¹ (1 − cos(2x))/2 dx"),
    ("by_parts", "x^a log(x)", "0", "1", "[1/(a + 1) · x^(a+1) log x]_(x=0)¹ − 1/(a + 1) · ∫₀¹ x^a dx"),
    ("by_parts", "x^2 sin(x)", "0", "1", "[−x² cos(x)]₀¹ + 2 ∫₀¹ x cos(x) dx"),
    ("reverse_chain_rule", "cos(x) e^(sin(x))", "0", "1", "[e^(sin(x))]₀¹"),
    ("factor_base", "sqrt(x - x^2)", "0", "1", "∫₀¹ √(x(1 − x)) dx"),
    ("widen_range", "C(5, k) C(3, 4 - k)", "1", "4", "Σ_(k=0)⁴ C(3, 4 − k) C(5, k)"),
    ("power_sum", "k^2", "1", "n", "n(n + 1)(2n + 1)/6"),
    ("geometric_sum", "r^k", "1", "oo", "r/(1 − r)"),
    ("geometric_sum", "r^k", "0", "n", "(1 − r^(n+1))/(1 − r)"),
    ("geometric_sum", "k r^(k - 1)", "1", "oo", "d/dq [1/(1 − q)]_(q=r)"),
    ("exponential_series", "a^k/k!", "0", "oo", "e^a"),
    ("logarithmic_series", "r^k/k", "1", "oo", "−log(1 − r)"),
    ("zeta_series", "k^(-4)", "1", "oo", "π⁴/90"),
    ("binomial_theorem", "C(n, k) a^k b^(n - k)", "0", "n", "(a + b)^n"),
    ("negative_binomial_series", "C(k + a - 1, k) r^k", "0", "oo", "1/(1 − r)^a"),
    ("vandermonde_identity", "C(n, k) C(m, 3 - k)", "0", "3", "C(n + m, 3)"),
    ("beta_binomial_sum", "C(n, k) B(k + a, n - k + b)", "0", "n", "B(a, b)"),
    ("reflect_index", "r^(-k)", "-oo", "0", "Σ_(j=0)^∞ r^j"),
    ("factorials_as_binomial", "1/(k! (n - k)!)", "0", "n", "1/n! · Σ_(k=0)^n C(n, k)"),
    ("binomial_symmetry", "C(k - 1, n - 1) r^k", "n", "oo", "Σ_(k=n)^∞ C(k − 1, k − n) r^k"),
    ("shift_index", "a^k/(k - 2)!", "2", "oo", "Σ_(j=0)^∞ a^(j+2)/j!"),
    ("absorb_reciprocal", "C(n, k)/(k + 1)", "0", "n", "1/(n + 1) · Σ_(k=0)^n C(n + 1, k + 1)"),
    ("absorb_factor", "k a^k/k!", "0", "oo", "Σ_(k=1)^∞ k a^k/k!"),
    ("absorb_factor", "k (k - 1) C(n, k)", "2", "n", "n(n − 1) Σ_(k=2)^n C(n − 2, k − 2)"),
    ("falling_factorial_basis", "k^2 a^k/k!", "0", "oo", "Σ_(k=0)^∞ k(k − 1) a^k/k! + Σ_(k=0)^∞ k a^k/k!"),
    ("restore_first_terms", "a^k/k!", "2", "oo", "Σ_(k=0)^∞ a^k/k! − 1 − a"),
    ("telescoping_series", "1/(k (k + 2))", "1", "oo", "1/2 + 1/4"),
    ("write_out", "log(k)", "2", "5", "log 2 + log 3 + log 4 + log 5"),
    ("evaluate_bracket", "x e^(-a x)", "1", "oo", "0 − e^(−a)"),
    ("evaluate_derivative", "Gamma(x) b^(-x)", "a", "1", "Γ(a)/b^a · (ψ(a) − log b)"),
]


def node_for(name, body, low, high):
    expression = read(body)
    kind = BY_NAME[name][0] if BY_NAME[name][0] in (Bracket, DerivativeAt) else Sum if expression.has(k) else Integral
    return kind(expression, k if kind is Sum else x, read(low), read(high))


def assert_equal_everywhere(first, second, facts):
    point = next(draw_points(first.free_symbols, facts.statements, {}))
    assert float(Evaluator(point).value(second)) == pytest.approx(
        float(Evaluator(point).value(first)), rel=1e-9, abs=1e-10
    )


@pytest.mark.parametrize(("name", "body", "low", "high", "wanted"), REWRITES)
def test_rewrite(name, body, low, high, wanted):
    node, context = node_for(name, body, low, high), Context(facts_of(*DECLARED))
    rewritten = BY_NAME[name][1](node, context).expression
    assert text(rewritten) == wanted
    assert_equal_everywhere(node, rewritten, context.facts)


def test_every_rule_is_in_the_table():
    assert {row[0] for row in REWRITES} == BY_NAME.keys()


@pytest.mark.parametrize(
    ("name", "body", "low", "high", "needs"),
    [
        ("gamma_integral", "x^(c - 1) e^(-d x)", "0", "oo", ["c > 0", "d > 0"]),
        ("beta_prime_integral", "x^(a - 1) (1 + x)^(-b)", "0", "oo", ["b − a > 0"]),
        ("geometric_sum", "c^k", "0", "oo", ["c < 1", "c > −1"]),
        ("zeta_series", "k^(-a)", "1", "oo", ["a > 1"]),
    ],
)
def test_a_kernel_states_when_it_converges(name, body, low, high, needs):
    context = Context(facts_of(*DECLARED))
    BY_NAME[name][1](node_for(name, body, low, high), context)
    assert list(map(text, context.needs)) == needs


@pytest.mark.parametrize(
    ("name", "body", "low", "high"),
    [
        ("gamma_integral", "e^(-x)/x", "0", "oo"),
        ("geometric_sum", "2^k", "0", "oo"),
        ("odd_integrand", "x/(1 + x^2)", "-oo", "oo"),
        ("evaluate_bracket", "log(x)", "1", "oo"),
    ],
)
def test_a_rule_refuses_what_diverges(name, body, low, high):
    with pytest.raises(Stuck):
        BY_NAME[name][1](node_for(name, body, low, high), Context(facts_of(*DECLARED)))


@pytest.mark.parametrize(
    ("identity", "line", "wanted"),
    [
        (special.beta_as_gammas, "B(a + 1, b)/B(a, b)", "Γ(a + 1) Γ(a + b)/(Γ(a) Γ(a + b + 1))"),
        (special.gamma_recurrence, "Gamma(a + 2)/Gamma(a)", "a(a + 1)"),
        (special.factorial_recurrence, "n!/(n - 2)!", "n(n − 1)"),
        (special.binomials_as_factorials, "C(n, 2)", "n(n − 1)/2"),
        (special.digamma_recurrence, "psi(a + 1) - psi(a)", "1/a"),
        (special.normal_symmetry, "Phi(a) - Phi(-a)", "2 Φ(a) − 1"),
    ],
)
def test_identity(identity, line, wanted):
    assert text(release(identity(read(line)).expression)) == wanted


@pytest.mark.parametrize(
    ("formula", "point", "side", "limit"),
    [
        ("x^9 e^(-a x)", "oo", -1, "0"),
        ("x^a log(x)", "0", 1, "0"),
        ("(1 - e^(-a x))/x", "0", 1, "a"),
        ("(1 - x^a)/(1 - x)", "1", -1, "a"),
        ("log(2 x) - log(1 + x)", "oo", -1, "log 2"),
        ("(x - c)/a", "-oo", 1, "−∞"),
        ("a^x/x!", "oo", -1, "0"),
        ("arctan(x)", "oo", -1, "π/2"),
    ],
)
def test_limit(formula, point, side, limit):
    assert text(Approach(x, read(point), side, facts_of(*DECLARED)).limit(read(formula))) == limit


@pytest.mark.parametrize(
    ("body", "low", "high", "tails"),
    [
        ("x^5 e^(-x)", "0", "oo", []),
        ("x^(-a)", "1", "oo", [("a > 1", "∞")]),
        ("-x^(-a)", "0", "1", [("a < 1", "−∞")]),
        ("e^(c x)/x^2", "1", "oo", [("c ≤ 0", "∞")]),
        ("1/(x log(x)^2)", "2", "oo", []),
        ("1/x", "-1", "1", [("0 < 0", "−∞"), ("0 < 0", "∞")]),
    ],
)
def test_tails(body, low, high, tails):
    facts = facts_of(*DECLARED)
    found = doubtful_tails(Integral(read(body), x, read(low), read(high)), facts)
    assert [(text(solved(tail.condition, [], facts)), text(tail.otherwise)) for tail in found] == tails


@pytest.mark.parametrize(
    ("formula", "roots"),
    [
        ("x^2 - 3x + 2", {"1", "2"}),
        ("|x - c| - a", {"c − a", "a + c"}),
        ("e^(2x) - a", {"(log a)/2"}),
        ("e^x + a", set()),
        ("x^2 + x + 1", set()),
        ("x^3 + 8", {"−2"}),
    ],
)
def test_zeros(formula, roots):
    assert set(map(text, zeros(read(formula), x, facts_of(*DECLARED)))) == roots
