"""Typography, and each output format."""

import json
import re
import shutil
import subprocess

import pytest
from support import katex_errors, read
from test_acceptance import CASES

import derive
from derive.api.phrasing import ask
from derive.notation.printing import Latex, Text
from derive.render.breaking import cut
from derive.render.measure import width_of

VARIABLES = [read("x")]


@pytest.mark.parametrize(
    ("formula", "text", "latex"),
    [
        ("-mu + x", "x − μ", r"x - \mu"),
        ("-p + 1", "1 − p", "1 - p"),
        ("a/2 + b/2", "(a + b)/2", r"\frac{a + b}{2}"),
        ("1/sqrt(2 pi sigma^2)", "1/√(2πσ²)", r"\frac{1}{\sqrt{2 \pi \sigma^{2}}}"),
        ("sqrt(2)/sqrt(pi)", "√(2/π)", r"\sqrt{\frac{2}{\pi}}"),
        ("p^2 (n - 1) n", "n(n − 1)p²", "n (n - 1) p^{2}"),
        ("exp(-x lambda) lambda", "λ e^(−λx)", r"\lambda e^{-\lambda x}"),
        ("x^(a-1) b^a/Gamma(a)", "b^a/Γ(a) · x^(a−1)", r"\frac{b^{a}}{\Gamma(a)} x^{a - 1}"),
        ("log(3)/log(2)", "log₂ 3", r"\log_{2} 3"),
        ("(x - 1)!", "(x − 1)!", "(x - 1)!"),
        ("2 * 3^x", "2 · 3^x", r"2 \cdot 3^{x}"),
        ("sigma_1^2", "σ₁²", r"\sigma_{1}^{2}"),
    ],
)
def test_typography(formula, text, latex):
    assert Text(VARIABLES)(read(formula)) == text
    assert Latex(VARIABLES)(read(formula)) == latex


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("variance 'Binomial(n, p)'", "Var(X) = np(1 − p)"),
        ("variance 'Geometric(p)'", "Var(X) = (1 − p)/p²"),
        ("variance 'Uniform(a, b)'", "Var(X) = (b − a)²/12"),
        ("mgf 'Gamma(alpha, beta)'", "M(t) = (β/(β − t))^α,  for t < β"),
        ("mgf 'Poisson(lambda)'", "M(t) = e^(λ(e^t−1))"),
        ("entropy 'Bernoulli(p)'", "H(X) = −p log p − (1 − p) log(1 − p) nats"),
        ("kl 'N(a, s^2)' 'N(b, t^2)'", "KL(f ‖ g) = ((a − b)² + s²)/(2t²) + log(t/s) − 1/2 nats"),
        ("variance '{1, 2, 3, 4, 5, 6}'", "Var(X) = 35/12 ≈ 2.91667"),
        ("mean '{0: 0.2, 1: 0.5, 3: 0.3}'", "E[X] = 1.4"),
        ("probability 'X > 10' --given 'X ~ N(0, 1)'", "P(X > 10) = 1 − Φ(10) ≈ 7.61985 × 10⁻²⁴"),
    ],
)
def test_the_answer_is_in_its_textbook_form(question, answer):
    assert str(ask(question)).splitlines()[-1] == f"Answer: {answer}"


def test_the_steps_of_the_gamma_mean():
    assert [str(step) for step in derive.mean("Gamma(alpha, beta)").steps] == [
        "E[X] = ∫₀^∞ x · β^α/Γ(α) · x^(α−1) e^(−βx) dx    (definition of the mean)",
        "E[X] = β^α/Γ(α) · ∫₀^∞ x^α e^(−βx) dx    (take out constants, merge powers)",
        "E[X] = β^α/Γ(α) · Γ(α + 1)/β^(α+1)    (Gamma integral, with s = α + 1)",
        "E[X] = β^α/Γ(α) · α Γ(α)/β^(α+1)    (Γ(z + 1) = z Γ(z))",
        "E[X] = α/β    (cancel)",
    ]


def test_latex_is_headed_by_its_declarations():
    lines = derive.mean("Pareto(a, m)", given="m < 5").latex().splitlines()
    assert lines[:3] == [r"% given: X \sim \operatorname{Pareto}(a, m)", "% given: m < 5", "% given: a > 1"]


def test_markdown_and_notebook_display():
    derivation = derive.mean("Poisson(lambda)")
    markdown = derivation.markdown()
    assert derivation._repr_markdown_() == markdown
    assert markdown.count("$$") % 2 == 0
    assert r"\begin{aligned}" in markdown
    assert r"\tag" not in markdown


def test_json():
    derivation = derive.mean("Pareto(a, 2)")
    record = json.loads(derivation.json(derivation.verify()))
    assert record["result"]["text"] == "2a/(a − 1)"
    assert record["conditions"] == [{"text": "a > 1", "latex": "a > 1"}]
    assert [step["reason"] for step in record["steps"]] == [step.reason for step in derivation.steps]
    assert record["verification"]["ok"]


def test_a_long_bracket_is_cut_into_pieces_that_fit():
    pieces = cut(r"2 \left(" + " + ".join(rf"\frac{{a}}{{{n}}}" for n in range(30)) + r"\right)", 10)
    assert max(map(width_of, pieces)) <= 10
    assert r"\left" not in "".join(pieces)


@pytest.fixture(scope="module")
def derivations():
    """The cases, and a few with cases, tables, fractions or matrices that are wider than the page."""
    wide = [
        "cdf 'Hypergeometric(N, K, n)'",
        "descend 'x^2 + 10 y^2 + z^2' --wrt 'x, y, z' --start '(10, 1, 2)' --rate 0.05 --method momentum",
        "prove 'P(A, B, C, D) = P(A) P(B | A) P(C | A, B) P(D | A, B, C)'",
        "hessian 'log(e^x + e^y + e^z)' --wrt 'x, y, z'",
    ]
    answered = [case for case in CASES if case["value"] != "refused"]
    return [*(getattr(derive, case["ask"])(*case["args"], **case["options"]) for case in answered), *map(ask, wide)]


def test_every_case_renders_in_katex(derivations):
    assert len(katex_errors(r"$\unknown$ and $x$")) == 1
    assert katex_errors("\n".join(derivation.markdown() for derivation in derivations)) == []


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_case_typesets_within_the_margins(derivations, tmp_path):
    body = "\n\n".join(derivation.latex() for derivation in derivations)
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert run.returncode == 0, run.stdout[-2000:]
    assert max(map(float, re.findall(r"Overfull \\hbox \(([\d.]+)pt", run.stdout)), default=0) <= 10
