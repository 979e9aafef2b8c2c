"""Derivations and marked rows as HTML. How they look in a browser is in test_web.py."""

import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import derive
from derive.api.checking import Report
from derive.render import marks
from derive.render.html import document, wrappable
from derive.render.readings import reading_as_latex

HOMEWORK = Path(__file__).parent / "homework"
TAG = "<img src=x onerror=alert(1)>"


def soup(html):
    return BeautifulSoup(html, "html.parser")


def marked(*reports):
    return soup(marks.written(reports, "html", 100, False))


def test_a_derivation_has_each_step_and_can_be_read_without_scripts():
    derivation = derive.variance("Pareto(alpha, m)")
    page = soup(derivation.html())
    assert [step.select_one(".reason").text for step in page.select(".step")] == [s.reason for s in derivation.steps]
    assert all(
        step.text.endswith(cell.text) for step, cell in zip(derivation.steps, page.select(".formula"), strict=True)
    )
    assert page.select_one(".boxed").text.startswith("Var(X) = ")
    assert page.select_one(".answer .where").text == "for α > 2"


def test_a_document_needs_no_other_file():
    page = soup(document(TAG, derive.mean("Poisson(2)").html()))
    assert page.title.text == TAG
    assert not page.select("[src]")
    addresses = [link["href"] for link in page.select("[href]")] + re.findall(r"url\((.{5})", page.style.string)
    assert len(addresses) > 5 and all(address.startswith("data:") for address in addresses)


def test_a_row_may_wrap_before_a_sign_and_inside_brackets_only_if_it_must():
    assert wrappable("2 a b + (b - c)") == r"\displaystyle{2 a b }\allowbreak{{}+ (b - c)}"
    assert wrappable(r"\frac{a + b}{c}") == r"\displaystyle{\frac{a + b}{c}}"
    long = wrappable(r"\left(" + " + ".join("abcdefghijklmnop") + r"\right)")
    assert r"\left" not in long and long.endswith(r"\allowbreak{{}+ p\biggr)}")


def test_the_slip_and_its_counterexample_stand_beside_their_row():
    report = derive.check(HOMEWORK / "estimation.tex")
    page = marked(report)
    assert [(int(li["data-line"]), *li["class"]) for li in page.select("li")] == [
        (row.line, row.verdict) for row in report.rows
    ]
    first = page.select_one("li.fails")
    assert report.first_failure.slip in first.select_one(".slip").text
    assert str(report.first_failure.counterexample) in first.select_one(".note").text
    assert f"line {report.first_failure.line}" in page.select_one(".summary").text


def test_many_files_are_headed_by_a_table_and_their_text_stays_text():
    rows = derive.check(rf"$$1 + 1 = 3$$ $$x = \text{{a}} \nonsense {TAG}$$").rows
    page = marked(Report(f"{TAG}.tex", rows), Report("b.tex", (), error=TAG))
    assert not page.select("img")
    first, second = ([cell.text for cell in line.select("td")] for line in page.select(".overview tr")[1:])
    assert (first[0], first[2], second) == (f"{TAG}.tex", "1", ["b.tex", f"not read: {TAG}"])
    assert [page.select_one(link["href"]).text for link in page.select("a")] == [f"{TAG}.tex", "b.tex"]
    assert r"\nonsense" in page.select_one(".unchecked code").text


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("m·θ/θ² − 1/2·x", r"\frac{m\,θ}{θ^{2}} - \frac{1}{2}\,x"),
        ("(a + b)/(1 − p)²", r"\frac{a + b}{(1 - p)^{2}}"),
        ("Σᵢ₌₁ⁿ x̄·e^(−t/2)", r"\sum_{i=1}^{n} \bar{x}\,e^{ - t / 2}"),
        ("Σ₁₂ + p·(1 − p)", r"Σ_{12} + p \cdot (1 - p)"),
        ("|a + b|/2", "|a + b| / 2"),
        ("√(x + 1)·(Xᵀ)⁻¹", r"\sqrt{x + 1} \cdot (X^{\top})^{-1}"),
        ("[1, 2; 3, 4]", r"\begin{bmatrix}1 & 2 \\ 3 & 4\end{bmatrix}"),
        ("P(A | B)·5%", r"P(A \mid B) \cdot 5\%"),
        (r"\href{x}{y}", None),
        ("(0, 1]", None),
        ("x^", None),
    ],
)
def test_a_reading_as_latex(text, latex):
    assert reading_as_latex(text) == latex


@pytest.mark.parametrize(
    "formula",
    [
        r"\frac{a}{b} \frac{c}{d} - \frac{a / b}{c} + \frac{a}{b / c}",
        r"\frac{(a + b)(c - d)}{2 a} - (a + b) \frac{c}{d} (a + c)",
        r"\frac{\sum_{i=1}^n x_i^2}{n} + \sum_{i=1}^n \frac{x_i}{n} + a",
        r"\frac{|a - b| c}{\sqrt{a^2 + 1}} + |\frac{a}{b} - 1| + e^{-\frac{a}{2 b}}",
    ],
)
def test_typesetting_a_reading_keeps_its_value(formula):
    (row,) = derive.check(f"$${formula} = {formula}$$").rows
    (again,) = derive.check(f"$${formula} = {reading_as_latex(row.left)}$$").rows
    assert (again.verdict, marks.notes_on(again)) == ("holds", [])
