"""Finding the working in a file, however it was written and saved, and marking many files."""

import contextlib
import io
import json
import random
import re
import shutil
from pathlib import Path

import pytest
from support import verdicts

import derive
from derive.api.checking import check_text
from derive.cli import main

HOMEWORK = Path(__file__).parent / "homework"
SLIPS = {
    "estimation.tex": [32, 63],
    "regression.tex": [39, 67],
    "bayes.tex": [37, 70],
    "networks.md": [40, 67],
    "likelihood.md": [39, 77],
    "plain.txt": [23, 44],
}
RIGHT, WRONG = "(a + b)^2 = a^2 + 2ab + b^2", "(a + b)^2 = a^2 + b^2"


def marks(source, **options):
    return [(row.line, row.verdict) for row in derive.check(source, **options).rows]


@pytest.mark.parametrize(("name", "lines"), SLIPS.items())
def test_homework(name, lines):
    report = derive.check(HOMEWORK / name)
    assert [row.line for row in report.rows if row.verdict == "fails"] == lines
    assert not report.counts["unchecked"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        *((rf"\begin{{{name}}} {WRONG} \end{{{name}}}", "f") for name in ("equation*", "gather", "multline")),
        *((f"So {opening}2 + 2 = 5{closing}.", "f") for opening, closing in (("$", "$"), ("$$", "$$"), (r"\(", r"\)"))),
        (r"\begin{eqnarray} 2 + 2 & = & 4 \\ & = & 5 \end{eqnarray}", "hf"),
        (r"\begin{align} 1 + 1 &= 2 & 2 + 2 &= 5 \end{align}", "hf"),
        (f"% ${WRONG}$\n\\[ {RIGHT} \\]", "h"),
        (f"```python\nx = 1 = 2\n```\n\n$${RIGHT}$$", "h"),
        (r"\newcommand{\sq}[1]{(#1)^2} \[ \sq{a + b} = a^2 + 2ab + b^2 \]", "h"),
        (r"\newcommand{\pow}[2][2]{#2^#1} \[ \pow{x} \cdot x = \pow[3]{x} \]", "h"),
        (r"\def\half#1{\frac{#1}{2}} \[ \half{6} = 2 \]", "f"),
        (r"\DeclareMathOperator{\V}{Var} $X \sim \mathrm{Poisson}(3)$ \[ \V(X) = 3 \]", "h"),
        ("% given: X ~ Poisson(3)\n\\[ E[X] = 4 \\]", "f"),
        (r"\[ g(z) = z^2 \] \[ g(3) = 9 \]", "ah"),
        (rf"\[ \mystery{{x}} + 1 = 2 \] \[ {WRONG} \]", "uf"),
    ],
)
def test_markup(text, wanted):
    assert verdicts(text) == wanted


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace(" - ", "\u00a0\u2212\u2009").replace(" = ", "\t=\t").encode(),
    ],
)
@pytest.mark.parametrize("name", ["bayes.tex", "networks.md"])
def test_a_file_as_people_save_it(name, save, tmp_path):
    shutil.copytree(HOMEWORK, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes(save((HOMEWORK / name).read_text(encoding="utf-8") + "\nVoilà, café.\n"))
    assert marks(tmp_path / name) == marks(HOMEWORK / name)


def test_a_notebook_names_the_cell_and_runs_no_code(tmp_path):
    cells = [("code", ["x = 1 = 2"]), ("markdown", [f"$${RIGHT}$$"]), ("markdown", ["Then\n", f"$${WRONG}$$"])]
    notebook = {"nbformat": 4, "cells": [{"cell_type": kind, "source": source} for kind, source in cells]}
    (tmp_path / "hw.ipynb").write_text(json.dumps(notebook, indent=1))
    assert [(row.cell, row.verdict) for row in derive.check(tmp_path / "hw.ipynb").rows] == [(2, "holds"), (3, "fails")]


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (r"\def\a{\a\a} \[ \a = 1 \]", "macro"),
        (r"\input{hw}", "includes itself"),
        (r"\input{../secret}", "outside"),
        (r"\input{missing}", "no file"),
        (r"\[ 9^{9^{9^9}} = 1 \]", "too large"),
    ],
)
def test_trouble_in_one_place_leaves_the_rest_checked(trouble, reason, tmp_path):
    (tmp_path / "secret.tex").write_text(rf"\[ {WRONG} \]")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/hw.tex").write_text(f"{trouble}\n\n\\[ {RIGHT} \\]")
    *troubled, last = derive.check(tmp_path / "own/hw.tex").rows
    assert {row.verdict for row in troubled} == {"unchecked"}
    assert reason in troubled[0].message
    assert (last.line, last.verdict) == (3, "holds")


def test_a_wider_root_lets_input_out(tmp_path):
    (tmp_path / "part.tex").write_text(f"\n\\[ {WRONG} \\]")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/hw.tex").write_text(r"\input{../part}")
    row = derive.check(tmp_path / "own/hw.tex", root=tmp_path).first_failure
    assert (Path(row.file).name, row.line) == ("part.tex", 2)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [([RIGHT], 0), ([WRONG], 1), (["absent.tex"], 2), ([RIGHT, "--given", "X ~ Poison(2)"], 2), (["|x| = x"], 3)],
)
def test_exit_codes(arguments, code):
    assert main(["check", *arguments]) == code


def test_standard_input(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{RIGHT}\n\n{WRONG}".encode())))
    assert main(["check", "--format", "lines"]) == 1
    assert capsys.readouterr().out.startswith("<stdin>:3: fails: ")


def test_a_class_is_marked_despite_a_broken_file(tmp_path, capsys):
    for name, text in {"a.tex": f"$${RIGHT}$$", "b.ipynb": "{", "c.md": f"$${WRONG}$$"}.items():
        (tmp_path / name).write_text(text)
    assert main(["check", str(tmp_path), "--jobs", "2", "--format", "json"]) == 2
    records = json.loads(capsys.readouterr().out)
    assert [(bool(r["error"]), r["answer_is_right"]) for r in records] == [(False, True), (True, None), (False, False)]
    main(["check", str(tmp_path), "--jobs", "1"])
    assert capsys.readouterr().out.splitlines()[-1].split()[-3:] == ["line", "1", "wrong"]


def test_text_from_a_document_stays_text(capsys):
    main(["check", "$$<b>\x1b[2J = 1$$", "--format", "markdown"])
    shown = capsys.readouterr().out
    assert "unchecked" in shown
    assert "<b>" not in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a = 2", "a = 3"),
        ("b = 5", "b = 6"),
        ("x^2 + 2x + 1", "x^2 + 1"),
        ("\\section{Two}", "\n\n\\section{Two}"),
        ("\\section{Two}", ""),
        ("\\subsection{Inner}", "\\section{Inner}"),
    ],
)
def test_an_edit_checked_from_memory_gets_the_marks_of_a_fresh_check(old, new):
    text = "\n".join(
        [
            "% given: a = 2",
            r"\section{One} \[ (x + 1)^2 = x^2 + 2x + 1 \]",
            r"\section{Two}",
            "% given: b = 5",
            r"\subsection{Inner} \[ 2 a + b = 9 \]",
            r"\section{Three} \[ 3 a + 1 = 7 \]",
        ]
    )
    memory = {}
    check_text(text, None, memory=memory)
    assert len(memory) == 3
    assert check_text(text.replace(old, new), None, memory=memory) == check_text(text.replace(old, new), None)


def test_tex_quotes_hide_no_mathematics():
    assert (
        verdicts("A ``quoted'' word, \\[ 1 + 1 = 3 \\] and ``another'', but not ``a $1 = 2$ b`` or `a $1 = 3$ b`.")
        == "f"
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_document_gets_a_report_or_an_input_error(seed):
    generator = random.Random(seed)
    texts = [path.read_text(encoding="utf-8") for path in sorted((Path(__file__).parent / "homework").iterdir())]
    pieces = [re.findall(r"\\[A-Za-z]+|.", text, re.DOTALL) for text in texts]
    for _ in range(15):
        start = generator.randrange(len(whole := generator.choice(pieces)))
        tokens = whole[start : start + 120]
        for _ in range(4):
            tokens[generator.randrange(len(tokens))] = generator.choice(
                ["", generator.choice(generator.choice(pieces))]
            )
        with contextlib.suppress(derive.InputError):
            assert "internal error" not in str(check_text("".join(tokens), None))


def test_a_macro_that_never_ends_is_named_even_in_a_sentence():
    assert "never ends" in derive.check(r"\def\a{\a\a} Then $\a = 1$.").rows[0].message
