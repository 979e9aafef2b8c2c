"""Detail, hints and a course's notation; breaking long rows; and complete documents."""

import re
import shutil

import pytest

import derive
from derive.api.phrasing import ask
from derive.cli import main
from derive.render.breaking import lines_of
from derive.render.escaping import latex_comment, latex_words, markdown_comment, markdown_words
from derive.render.measure import width_of

COURSE = "E, ln, ^T, x^(i)"


def test_brief_keeps_the_ideas_and_the_ends():
    derivation = derive.mean("Gamma(alpha, beta)")
    reasons = [line.split("    ")[-1].strip() for line in derivation.text(detail="brief").splitlines()[3:-2]]
    assert reasons == ["definition of the mean", "Gamma integral, with s = α + 1", "Γ(z + 1) = z Γ(z)", "cancel"]


def test_the_answer_alone_keeps_its_condition():
    derivation = derive.mean("Pareto(a, 2)")
    assert derivation.text(detail="answer") == "Answer: E[X] = 2a/(a − 1),  for a > 1"
    assert derive.check(derivation.latex(detail="answer")).counts["holds"] == 1


@pytest.mark.parametrize("form", ["text", "latex", "markdown", "html"])
def test_each_hint_gives_one_reason_more_and_never_the_answer(form):
    derivation = derive.mean("Gamma(3, 7)")
    show, count = getattr(derivation, form), len(derivation.steps)
    for number in range(1, count + 1):
        shown = show(hint=number)
        assert f"Hint {number} of {count}" in shown
        assert ("Gamma integral" in shown) == (number >= 3)
        assert not re.search(r"3/7|\{3\}\{7\}|0\.428", shown)
    assert show(hint=count + 1) == show()


def test_a_hint_for_an_argument_with_no_steps():
    assert "affine" not in derive.convexity("a x + b", wrt="x").text(hint=1)


def test_the_command_does_not_quote_the_result_beside_a_hint(capsys):
    assert main(["mean", "Gamma(3, 7)", "--hint", "2"]) == 0
    assert "0.428" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("question", "notation", "present", "absent"),
    [
        ("entropy Exponential(a)", COURSE, r"-E[\ln f(X)]", r"\\log|mathbb\{E"),
        ("entropy Bernoulli(p) --base 2", COURSE, r"\log_{2}", r"\\ln_"),
        ("mle 'N(mu, sigma^2)'", COURSE, r"x^{(1)}, \ldots, x^{(n)}", r"x_\{"),
        ("grad mse", COURSE, r"w^{T} x^{(i)} - y^{(i)}", r"\\top|_\{i\}"),
        ("hessian mse", ["x^{(i)}"], r"(x^{(i)})^{\top}", r"\)\}\^"),
        ("grad mse --wrt w_j", COURSE, "x_{j}^{(i)}", r"w\^\{\("),
        (r"grad '\sum_i x_i^2' --wrt x", COURSE, "x_{i}", r"\^\{\("),
        (r"grad '\sum_i (y^{(i)} - w^T x^{(i)})^2' --wrt w", "x_i", "x_{i}", r"\^\{\("),
        (r"variance '\bar{X}' --given 'X_1, ..., X_n iid' --given 'Var(X_i) = v'", COURSE, "X^{(i)}", r"X_\{"),
    ],
)
def test_a_course_s_notation(question, notation, present, absent):
    latex = ask(question).latex(notation=notation)
    body = re.sub("% given.*", "", latex)
    assert present in body and not re.search(absent, body)
    assert derive.check(latex).ok


def test_the_notation_in_a_terminal():
    assert "Σ x⁽ⁱ⁾" in (text := derive.mle("Poisson(a)").text(notation=COURSE)) and "ln L(a)" in text


@pytest.mark.parametrize("options", [{"detail": "brief"}, {"width": 20}, {"github": True}])
@pytest.mark.parametrize("question", ["variance 'BetaBinomial(n, a, b)'", "grad 'hinge + L2'", "mle 'Uniform(0, b)'"])
def test_markdown_reads_back_in_each_style(question, options):
    report = derive.check(ask(question).markdown(**options))
    assert report.ok, report


def test_markdown_for_github_has_each_formula_in_code():
    markdown = derive.variance("Poisson(a)").markdown(github=True)
    outside = re.sub(r"(?s)```math.*?```|\$`.*?`\$|<!--.*?-->", "", markdown)
    assert not re.search(r"[$\\]", outside)
    assert "operatorname" not in re.sub("<!--.*-->", "", markdown)


@pytest.mark.parametrize(
    "options",
    [{"detail": "all"}, {"hint": 0}, {"hint": True}, {"hint": 1, "detail": "answer"}, {"notation": "Q"}, {"width": 0}],
)
def test_bad_options(options):
    with pytest.raises(derive.InputError):
        derive.mean("Bernoulli(p)").latex(**options)


@pytest.mark.parametrize(
    ("latex", "lines"),
    [
        (r"\max(0, 1 - a - b) + \max(0, 1 - c - d)", [r"\max(0, 1 - a - b)", r"+ \max(0, 1 - c - d)"]),
        (r"\|a - b - c - d\| + \|p - q - r - s\|", [r"\|a - b - c - d\|", r"+ \|p - q - r - s\|"]),
        ("(a + b + c + d) (p + q + r + s)", ["(a + b + c + d)", r"\cdot (p + q + r + s)"]),
        (r"\max(a + b + c + d, p + q + r + s)", [r"\max\bigl(a + b + c + d,", r"p + q + r + s\bigr)"]),
    ],
)
def test_a_row_breaks_outside_its_brackets_if_it_can(latex, lines):
    assert lines_of(latex, 12) == lines


@pytest.mark.parametrize("form", [r"\frac{S}{2}", r"\frac{2}{S}", r"\log \frac{S}{2}", r"\log \frac{1}{S} + 1"])
def test_a_wide_fraction_is_broken_into_an_equal_formula(form):
    whole = form.replace("S", " + ".join("abcfghkmnpqr"))
    lines = lines_of(whole, 12)
    assert max(map(width_of, lines)) <= 12
    broken = r" \\ &\quad ".join(lines)
    assert [row.verdict for row in derive.check(rf"\begin{{align}}{whole} &= {broken}\end{{align}}").rows] == ["holds"]


def test_text_stays_text():
    assert latex_words(r"\input{é} 5% #_$ 中") == r"\textbackslash{}input\{\'{e}\} 5\% \#\_\$ [U+4E2D]"
    assert markdown_words("<b>*a*</b> $") == r"\<b\>\*a\*\</b\> \$"
    assert latex_comment("a\n\\b") == r"% a \b"
    assert markdown_comment("a --> b\nc") == "<!-- a -- > b c -->"


@pytest.mark.parametrize(
    ("name", "start"), [("a.tex", r"\documentclass{article}"), ("a.md", "# Mean\n"), ("a.HTML", "<!DOCTYPE html>")]
)
def test_output_is_a_complete_document(tmp_path, name, start):
    assert main(["mean", "Poisson(a)", "--notation", "E", "--output", str(tmp_path / name)]) == 0
    text = (tmp_path / name).read_text(encoding="utf-8")
    assert text.startswith(start) and "E[X] = a" in text
    assert name == "a.HTML" or derive.check(tmp_path / name).ok


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_pdf_leaves_no_other_file(tmp_path):
    derive.fisher("Bernoulli(p)").save(tmp_path / "a.pdf")
    assert [path.read_bytes()[:5] for path in tmp_path.iterdir()] == [b"%PDF-"]


def test_tex_is_run_without_shell_escape_and_its_failure_is_told(tmp_path, monkeypatch):
    (engine := tmp_path / "pdflatex").write_text('#!/bin/sh\necho "! asked for $1"; exit 1\n')
    engine.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(derive.InputError, match="! asked for -no-shell-escape"):
        derive.mean("Bernoulli(p)").save(tmp_path / "a.pdf")
    assert list(tmp_path.iterdir()) == [engine]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--output a.pdf", "install TeX Live"),
        ("--output a.docx", "must end in .tex or .pdf"),
        ("--output missing/a.tex", "cannot be written"),
        ("--output a.tex --format json", "leave out --format"),
        ("--format json --hint 1", "do not apply to json"),
        ("--output a.pdf --plot a.pdf", "a file each"),
        ("--at p=1", "needs --plot"),
        ("--width nan", "the width must be"),
    ],
)
def test_output_that_cannot_be_written(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert main(["mean", "Bernoulli(p)", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
