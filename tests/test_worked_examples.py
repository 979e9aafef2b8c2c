"""The chapters, the sample homework and the notebook say what the product does."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support import katex_errors

import derive
from derive.cli import main

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "worked_examples"
CHAPTERS = {path.name: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.md"))}
INDEX = CHAPTERS.pop("README.md")
PAGES = {**CHAPTERS, "README.md": (ROOT / "README.md").read_text(encoding="utf-8")}


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_is_fresh_and_verifies(name, tmp_path):
    for data in FOLDER.glob("*.csv"):
        shutil.copy(data, tmp_path)
    template = re.sub(r"(?s)<!-- derive-begin.*?<!-- derive-end -->\n", "", CHAPTERS[name])
    (path := tmp_path / name).write_text(template, encoding="utf-8")
    filling = derive.fill(path)
    assert filling.changed and not any(block.doubt for block in filling.blocks), filling
    assert path.read_text(encoding="utf-8") == CHAPTERS[name], "run: derive fill worked_examples"
    assert f"]({name})" in INDEX


def test_the_chapters_render_in_katex():
    assert katex_errors("\n".join(CHAPTERS.values())) == []


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if "```console" in text])
def test_each_command_prints_what_is_shown(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    sessions = "".join(re.findall(r"(?s)```console\n(.*?)```", PAGES[name]))
    for command, shown in re.findall(r"(?ms)^\$ \S*derive ([^\n]*)\n(.*?)(?=^\$ |\Z)", sessions):
        main(shlex.split(command))
        assert capsys.readouterr().out == shown


def test_the_readme_opens_with_what_its_command_prints(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    command, shown = re.search(r"(?s)bin/derive (.+?)\n```\n\n```text\n(.+?Verified)", PAGES["README.md"]).groups()
    assert main(shlex.split(command)) == 0
    assert capsys.readouterr().out.startswith(shown)


def test_single_precision_overflows_as_shown():
    outcome = doctest.testfile(str(FOLDER / "numerics.md"), module_relative=False, encoding="utf-8")
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("name", [name for name, text in CHAPTERS.items() if "](pictures/" in text])
def test_each_picture_comes_from_the_command_beneath_it(name, tmp_path):
    pictures = re.findall(r"\]\((pictures/.*)\)\n\n```sh\nderive (.*) --plot \1\n", CHAPTERS[name])
    assert len(pictures) == CHAPTERS[name].count("](pictures/")
    for file, question in pictures:
        assert main([*shlex.split(question), "--no-verify", "--plot", str(tmp_path / "new.png")]) == 0
        assert (FOLDER / file).read_bytes()[:4] == (tmp_path / "new.png").read_bytes()[:4] == b"\x89PNG"


def test_the_sample_homework_has_three_slips_and_each_is_named():
    report = derive.check(FOLDER / "homework.tex")
    assert [row.line for row in report.rows if row.verdict != "holds"] == [25, 34, 40]
    assert all(row.slip for row in report.rows if row.verdict == "fails")


def test_the_notebook_runs_and_shows_what_it_is_saved_with():
    def results(notebook):
        outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
        return [output.get("text") or output.data.get("text/markdown") or sorted(output.data) for output in outputs]

    notebook = nbformat.read(FOLDER / "tour.ipynb", as_version=4)
    saved = results(notebook)
    assert results(NotebookClient(notebook, timeout=120, coalesce_streams=True).execute()) == saved
    assert any("image/png" in result for result in saved) and any(r"\boxed" in result for result in saved)
