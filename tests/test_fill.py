"""`derive fill`: what it writes, what it keeps, and what it refuses."""

import os
import re
import stat
import subprocess
import sys

import pytest

import derive
from derive.api.verification import Verification
from derive.cli import main
from derive.numeric.result_check import ResultCheck

MEAN = 'derive: mean "Bernoulli(p)"'
TEX = f"Café, 5\\% off.\n% {MEAN}\nAfter.  \n"
MARKDOWN = f"# Café\n<!-- {MEAN} -->\nAfter.  \n"
BLOCK = re.compile(r"(% |<!-- )derive-begin.*?derive-end( -->)?(\r\n?|\n)", re.DOTALL)


@pytest.fixture
def write(tmp_path):
    def written(text, name="hw.tex"):
        (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return written


def change(path, old, new):
    assert old in path.read_text(encoding="utf-8")
    path.write_text(path.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")


def states(path, **options):
    return [block.state for block in derive.fill(path, **options).blocks]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize(("text", "name"), [(TEX, "hw.tex"), (MARKDOWN, "hw.md")])
def test_every_other_byte_is_kept(write, text, name, encoding, ending):
    original = text.replace("\n", ending).encode(encoding)
    path = write(original, name)
    assert states(path) == ["new"]
    filled, modified = path.read_bytes(), path.stat().st_mtime_ns
    assert r"\boxed{\mathbb{E}[X] = p}" in filled.decode(encoding)
    assert set(re.findall("\r\n?|\n", filled.decode(encoding))) == {ending}
    assert BLOCK.sub("", filled.decode(encoding)).encode(encoding) == original
    assert states(path) == ["fresh"]
    assert (path.read_bytes(), path.stat().st_mtime_ns) == (filled, modified)
    assert derive.check(path).ok


def test_a_block_that_was_stored_in_version_1_is_still_read(write):
    stored = f"% {MEAN}\n% derive-begin v1 2d711642b726\n  x\n% derive-end"
    path = write(stored)
    assert states(path) == ["stale"]
    assert path.read_text().endswith("\\endgroup\n% derive-end")


def test_a_changed_directive_or_changed_data_refreshes_its_block(write):
    data = write("x\n1\n3\n", "data.csv")
    path = write(f'% {MEAN}\n% derive: mle "Poisson(a)" --data data.csv --detail answer --no-verify\n')
    derive.fill(path)
    change(path, "Bernoulli(p)", "Bernoulli(q)")
    assert states(path) == ["stale", "fresh"]
    change(data, "3", "13")
    assert states(path) == ["fresh", "stale"]
    assert "= q}" in path.read_text() and "= p}" not in path.read_text() and "= 7" in path.read_text()


@pytest.mark.parametrize(
    ("old", "new"), [("definition", "meaning"), ("\\[\n", "\n\\[\n"), ("derive-end", "derive-end ok")]
)
def test_an_edited_block_is_overwritten_only_by_force(write, old, new):
    path = write(TEX)
    derive.fill(path)
    change(path, old, new)
    assert states(path) == ["edited"]
    assert main(["fill", str(path), "--check"]) == 0
    change(path, "Bernoulli(p)", "Bernoulli(q)")
    edited = path.read_bytes()
    assert main(["fill", str(path)]) == 1
    assert path.read_bytes() == edited
    assert states(path, force=True) == ["conflict"]
    assert states(path) == ["fresh"]


def test_indentation_and_line_endings_are_no_edit(write):
    path = write(TEX)
    derive.fill(path)
    path.write_bytes(path.read_bytes().replace(b"\n", b" \r\n\t"))
    assert states(path) == ["fresh"]


def test_check_reports_and_writes_nothing(write, capsys):
    path = write(TEX)
    assert main(["fill", "--check", str(path)]) == 1
    assert f"{path}:2: not filled in yet" in capsys.readouterr().out
    assert path.read_bytes() == TEX.encode()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('% derive: mean "Poisson(2)', "no closing quotation"),
        ("% derive: mean “Poisson(2)”", "straight quotation mark"),
        ('% derive: average "Poisson(2)"', "invalid choice: 'average'"),
        ("% derive:", "required: VERB"),
        ("% derive: mean Poisson(-2)", "^^"),
        ("% derive: mean Poisson(2) --hint x", "invalid int value"),
        ("% derive: --notation bold", "not a choice of notation"),
        ("% derive: --width 2", "the width must be"),
        ("% derive: mean Poisson(2) --help", "unrecognized arguments"),
        ("% derive: mean Poisson(2) --format python", "leave out --format"),
        ("% derive: mean Poisson(2) --output stray.tex", "can only ask a question"),
        ("% derive: mean Poisson(2) --plot", "can only ask a question"),
        ("% derive: mean Poisson(2) --out=stray.tex", "unrecognized arguments"),
        ("% derive: check hw.tex", "invalid choice: 'check'"),
        ("% derive: mean Poisson(2) \\\ntext", "no comment goes on"),
        ("\\begin{align*} % derive: mean Poisson(2)", "inside a formula"),
        ("\\documentclass{article} % derive: mean Poisson(2)", "before \\begin{document}"),
        ("% derive-end", "no derive-begin"),
        ("% derive-begin v1 0123456789ab\n% derive-end", "no directive just above"),
    ],
)
def test_a_broken_directive_names_its_line_and_leaves_the_file(write, capsys, line, message):
    path = write(text := f"{TEX}{line}\n")
    assert main(["fill", str(path)]) == 2
    assert re.search(rf"hw\.tex:4: .*{re.escape(message)}", capsys.readouterr().err, re.DOTALL)
    assert path.read_bytes() == text.encode()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (f"% {MEAN}\n% derive-begin v2 anything\n% derive-end", "a.tex", ":2: this block is in format v2"),
        (f"% {MEAN}\n% derive-begin v1\n% derive-end", "a.tex", ":2: this marker is damaged"),
        (f"% {MEAN}\n% derive-begin v1 0123456789ab\nmine\n% {MEAN}", "a.tex", ":2: this block has no derive-end"),
        (f"\n<!-- {MEAN}\n\n<!-- note -->", "a.md", ":2: this comment is never closed"),
        (f"<!-- {MEAN} --> <!-- {MEAN} -->", "a.md", ":1: each directive needs a line"),
        ("% derive: a\n% derive: b", "a.tex", r"(?s)a\.tex:1: .*a\.tex:2: "),
        (TEX, "a.docx", "must end in .tex or .md"),
    ],
)
def test_a_broken_document(write, text, name, message):
    with pytest.raises(derive.InputError, match=message):
        derive.fill(write(text, name))


def test_an_underived_question_leaves_the_file(write, capsys):
    path = write(text := f"{TEX}% derive: mgf Weibull(k,1)\n")
    assert main(["fill", str(path)]) == 3
    assert "hw.tex:4: cannot derive" in capsys.readouterr().err
    assert path.read_bytes() == text.encode()


def test_a_block_that_fails_its_verification_is_not_written(write, monkeypatch):
    failure = Verification(results=(ResultCheck("definition", False, {}, 1.0, 2.0),))
    monkeypatch.setattr(derive.Derivation, "verify", lambda *_, **__: failure)
    filling = derive.fill(path := write(TEX))
    assert not filling.ok and "FAILED" in str(filling)
    assert path.read_bytes() == TEX.encode()


@pytest.mark.parametrize("data", ["../secret.csv", "{outside}", "link.csv", "up/secret.csv"])
def test_data_are_read_only_inside_the_folder(write, tmp_path, data):
    secret = write("x\n4\n", "secret.csv")
    (folder := tmp_path / "hw").mkdir()
    (folder / "link.csv").symlink_to(secret)
    (folder / "up").symlink_to(tmp_path)
    path = write(f'% derive: mle "Poisson(a)" --data "{data.format(outside=secret)}"\n', "hw/hw.tex")
    with pytest.raises(derive.InputError, match="outside the document's folder"):
        derive.fill(path)


def test_numbers_are_never_the_name_of_a_file(write, tmp_path, monkeypatch):
    write("x,y\n4,5\n", "7")
    (tmp_path / "hw").mkdir()
    monkeypatch.chdir(tmp_path)
    derive.fill(path := write("% derive: mean X --data 7\n", "hw/hw.tex"))
    assert r"\boxed{\mathbb{E}[X] = 7}" in path.read_text()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (f"\\begin{{verbatim}}\n% {MEAN}\n\\end{{verbatim}}\n\\verb|% {MEAN}|\n", "a.tex"),
        (f"% % {MEAN}\n5\\% {MEAN}\n\\iffalse\n% {MEAN}\n\\fi\n\\end{{document}}\n% {MEAN}\n", "a.tex"),
        (f"```html\n<!-- {MEAN} -->\n```\n`<!-- {MEAN} -->`\n% {MEAN}\n<!-- old\n<!-- {MEAN} -->\n", "a.md"),
    ],
)
def test_what_only_looks_like_a_directive(write, text, name):
    assert states(write(text, name)) == []


@pytest.mark.parametrize(
    ("text", "name", "indent"),
    [
        ('\t\\item Find it. %% derive: derive mean \\\n %  "Bernoulli(p)"\u00a0--format latex', "a.tex", "\t"),
        ('> 1. <!-- derive: mean\n>    "Bernoulli(p)" -->', "a.md", ">    "),
    ],
)
def test_a_block_is_indented_beneath_a_directive_of_two_lines(write, text, name, indent):
    path = write(text, name)
    assert states(path) == ["new"]
    filled = path.read_text(encoding="utf-8")
    assert filled.startswith(text + "\n")
    assert all(line.startswith(indent) or line == indent.rstrip() for line in filled.split("\n")[2:])
    assert states(path) == ["fresh"]


def test_a_formula_that_a_macro_closes_is_no_obstacle(write):
    assert states(write(f"\\begin{{equation}} x \\ee\n\n% {MEAN}\n")) == ["new"]


def test_a_directive_with_no_question_sets_the_options_below_it(write):
    lines = [MEAN, "derive: --notation E --detail answer", f"{MEAN} --notation mathbbE --detail full", MEAN]
    derive.fill(path := write("".join(f"% {line}\n" for line in lines)))
    first, second, third = (block[0] for block in BLOCK.finditer(path.read_text()))
    assert first == second and "align" in first
    assert r"\boxed{E[X] = p}" in third and "align" not in third


@pytest.mark.parametrize(("comment", "name"), [("% {}", "a.tex"), ("<!-- {} -->", "a.md")])
def test_each_block_is_checked_by_itself(write, comment, name):
    questions = ['mean "Normal(0, sigma^2)"', 'grad "log(1 + e^z)"', 'grad "w^T w" --wrt w', 'grad "w^3" --wrt w']
    lines = ["given: w = 2", *(f"derive: {question} --no-verify" for question in questions)]
    derive.fill(path := write("".join(comment.format(line) + "\n" for line in lines) + "$$w^2 = 4$$\n", name))
    report = derive.check(path)
    assert report.ok and report.rows[-1].verdict == "holds", report


def test_an_echoed_question_stays_text(write):
    derive.fill(path := write(r'% derive: mean "\operatorname{Poisson}(λ_1^2)" --echo'))
    assert r'"\textbackslash{}operatorname\{Poisson\}($\lambda$\_1\textasciicircum{}2)"' in path.read_text("utf-8")


def test_a_missing_package_is_remarked_on(write):
    path = write(f"\\documentclass{{article}}\\usepackage{{mathtools}}\n\\begin{{document}}\n% {MEAN}\n")
    assert r"\usepackage{amssymb}" in str(derive.fill(path))


def test_the_mode_and_a_link_are_kept(write, tmp_path):
    (path := write(TEX)).chmod(0o640)
    (link := tmp_path / "link.tex").symlink_to(path)
    assert derive.fill(link).changed
    assert link.is_symlink() and "derive-end" in path.read_text(encoding="utf-8")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_write_that_cannot_finish_leaves_nothing(write, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := write(TEX)).chmod(0o444)
    with pytest.raises(derive.InputError, match="read-only"):
        derive.fill(path)
    path.chmod(0o644)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(derive.InputError, match="No space left"):
        derive.fill(path)
    assert path.read_bytes() == TEX.encode() and list(path.parent.iterdir()) == [path]


def test_a_save_during_the_filling_is_not_lost(write, monkeypatch):
    path = write(TEX)
    monkeypatch.setattr(derive.Derivation, "verify", lambda *_, **__: change(path, "After", "Later"))
    with pytest.raises(derive.InputError, match="was saved while"):
        derive.fill(path)
    assert "Later" in path.read_text(encoding="utf-8")


def test_one_broken_file_does_not_stop_a_folder(write, tmp_path):
    write("% derive: nonsense\n", "a.tex")
    good, other = write(MARKDOWN, "b.md"), write(TEX, "c.txt")
    assert main(["fill", str(tmp_path)]) == 2
    assert states(good) == ["fresh"] and other.read_bytes() == TEX.encode()


def test_another_process_finds_the_blocks_fresh(write):
    path = write('% derive: grad "x y z + z^2" --wrt "x, y, z"\n% derive: variance "aX + bY" --given "X, Y random"\n')
    derive.fill(path)
    command = [sys.executable, "-m", "derive", "fill", "--check", str(path)]
    run = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "PYTHONHASHSEED": "7"}, check=False
    )
    assert (run.returncode, run.stdout) == (0, f"{path}: 2 up to date\n")
