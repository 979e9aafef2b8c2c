"""`derive serve`: its replies, its server, and its page in Chromium."""

import asyncio
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import derive
from derive.api.phrasing import command_name
from derive.api.verbs import VERBS
from derive.cli import main
from derive.render.html import document
from derive.render.html_marks import marks_as_html
from derive.web.answers import reply_to
from derive.web.app import REQUEST_BYTES
from derive.web.forms import forms
from derive.web.pool import WORKERS, Pool, Unanswered

HOMEWORK = Path(__file__).parent / "homework"
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
# Only so that a hang ends. Nothing here depends on how fast the machine is.
PATIENCE = 90
TAG = "<img src=x onerror=alert(1)>"
QUICK = {"verb": "mean", "fields": {"subject": "Poisson(7)"}}
# Many minutes of work.
SLOW = {"verb": "check", "fields": {"source": "\\[ \\int_0^1 \\int_0^1 e^{x y} dx dy > 1 \\]\n" * 20_000}}
on_posix = pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")


def ask(verb, **fields):
    return reply_to({"verb": verb, "fields": fields})


@pytest.fixture(scope="module")
def examples():
    """The reply to the first example of each verb."""
    return {verb: ask(verb, **next(iter(form["examples"].values()))) for verb, form in forms().items()}


# Replies


def test_a_form_is_read_from_its_verb():
    assert list(forms()) == ["check", *map(command_name, VERBS)]
    moment = forms()["moment"]
    kinds = {field["name"]: field["kind"] for field in moment["fields"]}
    assert kinds == {"subject": "text", "order": "text", "central": "flag", "given": "lines", "data": "lines"}
    assert {"subject": "Normal(mu, sigma^2)", "order": "4", "central": True} in moment["examples"].values()


def test_a_reply_is_what_the_library_gives():
    given = ["x_1, ..., x_n ~ Bernoulli(p)", "p ~ Beta(2, 2)"]
    wanted = derive.map_estimate("p", given=given, data="1 0 1")
    reply = ask("map-estimate", parameter="p", given="\n\n".join(given), data="1, 0\n1")
    assert reply == {"html": wanted.html(), "latex": wanted.latex(), "numpy": wanted.python()}


def test_a_pasted_column_may_have_decimal_commas():
    assert ask("mle", model="Exponential(a)", data="1,5\n2,5\n") == ask("mle", model="Exponential(a)", data="1.5 2.5")


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ([], "a verb with its fields"),
        ({"verb": ["mean"], "fields": {}}, "the verbs are check, mean"),
        ({"verb": "mean", "fields": {"subject": " "}}, "mean needs its subject"),
        ({"verb": "mean", "fields": {"subject": 3}}, "subject must be text"),
        ({"verb": "mean", "fields": {"subject": "Normal(0, sigma)"}}, "Normal(0, <mark>sigma</mark>)"),
        ({"verb": "mean", "fields": {"subject": TAG}}, "&lt;"),
        ({"verb": "descend", "fields": {"expression": "x^2", "steps": "1.5"}}, "steps must be a whole number"),
        ({"verb": "check", "fields": {"source": "1 = 1", "root": "."}}, "check has no field"),
        ({**QUICK, "style": {"width": 1}}, "a style has only"),
        ({**QUICK, "style": {"notation": "ln lg"}}, "<mark>lg</mark>"),
    ],
)
def test_a_bad_question_is_explained(question, words):
    assert words in reply_to(question)["problem"]


def test_no_question_reads_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hw.tex").write_text("$$4321 = 4321$$")
    Path("x.csv").write_text("x\n4321\n")
    assert "4321" in str(derive.check("hw.tex")) and "4321" in str(derive.mle("Poisson(a)", data="x.csv"))
    for folder in ("", f"{tmp_path}/"):
        assert "no equation" in ask("check", source=f"{folder}hw.tex")["html"]
        assert "the page reads no files" in ask("check", source=rf"\input{{{folder}hw}}")["html"]
        for model in ("Poisson(a)", "MultivariateNormal(mu, Sigma)", "y_i ~ Normal(w^T x_i, 1)"):
            assert "the page reads no files" in ask("mle", model=model, data=f"{folder}x.csv")["problem"]


# The server


@contextmanager
def serving(folder):
    command = [sys.executable, "-P", "-m", "derive", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
        finally:
            process.kill()


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("homework")
    (folder / "numpy.py").write_text("raise SystemExit('a file of the student was imported')")
    with serving(folder) as (_, number):
        yield number


def sent(port, body=None, path="/answer", **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request("POST" if body else "GET", path, json.dumps(body) if isinstance(body, dict) else body, headers)
    return closing(connection)


def status(*arguments, **options):
    with sent(*arguments, **options) as connection:
        return connection.getresponse().status


def test_only_its_own_page_may_ask(port):
    assert status(port, QUICK, Origin=f"http://127.0.0.1:{port}") == 200
    assert status(port, QUICK, Host=f"localhost:{port}", Origin=f"http://localhost:{port}") == 200
    for origin in ("http://example.invalid", "null", "http://127.0.0.1", f"http://127.0.0.1:{port}.example.invalid"):
        assert status(port, QUICK, Origin=origin) == 403
    assert status(port, QUICK, Host="example.invalid", Origin="http://example.invalid") == 400
    assert status(port, path="/", Host="localhost.example.invalid") == 400


def test_bad_requests(port):
    assert status(port, path="/numpy.py") == 404
    assert status(port, "{") == status(port, "[" * 100_000) == status(port, b"\xff") == 400
    assert status(port, " " * (REQUEST_BYTES + 1)) == 413


def test_a_slow_question_holds_up_no_other_and_stale_ones_are_dropped(port):
    for _ in range(WORKERS + 1):
        with sent(port, SLOW) as slow:
            assert status(port, path="/") == status(port, QUICK) == 200
            assert not select.select([slow.sock], [], [], 0)[0]


@on_posix
def test_a_worker_is_interrupted_if_it_can_be_and_replaced_if_not(monkeypatch):
    async def scenario():
        pool = Pool(size=1, seconds=0.01)
        await pool.start()
        (first,) = pool.workers
        monkeypatch.setattr("derive.web.pool._TELLINGS", 1000)
        try:
            with pytest.raises(Unanswered, match="took more than"):
                await pool.ask(json.dumps(SLOW).encode())
            pool.seconds = PATIENCE
            assert "html" in json.loads(await pool.ask(json.dumps(QUICK).encode()))
            assert pool.workers == {first}
            monkeypatch.setattr("derive.web.pool._TELLINGS", 1)
            first.send_signal(signal.SIGSTOP)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(pool.ask(json.dumps(QUICK).encode()), 0.01)
            assert "html" in json.loads(await pool.ask(json.dumps(QUICK).encode()))
            assert first.returncode == -signal.SIGKILL
        finally:
            await pool.close()

    asyncio.run(scenario())


@on_posix
def test_ctrl_c_during_slow_questions_leaves_nothing_behind(tmp_path):
    with serving(tmp_path) as (process, port), ExitStack() as stack:
        for _ in range(WORKERS + 1):
            stack.enter_context(sent(port, SLOW))
        assert status(port, path="/") == 200
        process.send_signal(signal.SIGINT)
        # The workers share the server's standard error, so this returns only once they have gone too.
        assert process.communicate(timeout=PATIENCE) == ("", "")
        assert process.returncode == 0
    assert not list(tmp_path.iterdir())


def test_what_stops_it_from_starting_is_explained(capsys, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 2
    assert "already in use; choose another with --port" in capsys.readouterr().err
    assert main(["serve", "--port", "65536"]) == 2
    assert "from 0 to 65535" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", "--port", "0"]) == 2
    assert 'needs uvicorn; in a clone of derive, run: pip install ".[web]"' in capsys.readouterr().err


# The page


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser):
    """KaTeX's errors, and whatever the page's own policy blocks, are written to the console."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab, errors = context.new_page(), []
        tab.on("pageerror", errors.append)
        tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
        yield tab
        assert not errors


@pytest.fixture
def page(tab, port):
    tab.goto(f"http://127.0.0.1:{port}/")
    expect(tab.locator("#verification")).to_contain_text("Verified numerically")
    return tab


def answer_of(page):
    return page.locator("[aria-busy=false] .boxed annotation")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_file_with_every_verb_is_typeset_and_fits_a_narrow_window(tab, examples, tmp_path):
    assert [verb for verb, reply in examples.items() if "html" not in reply] == []
    body = "".join(reply["html"] for reply in examples.values()) + marks_as_html(derive.check(HOMEWORK / "bayes.tex"))
    (tmp_path / "all.html").write_text(document("All", body), encoding="utf-8")
    tab.set_viewport_size({"width": 360, "height": 640})
    tab.goto((tmp_path / "all.html").as_uri())
    assert tab.locator(".katex").count() == body.count("data-tex=")
    assert tab.evaluate("document.fonts.load('italic 1em KaTeX_Math').then((faces) => faces.length)") == 1
    assert fits(tab)


def test_asking_and_copying_by_keyboard(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "Tab")
    page.keyboard.type("Poisson(3 t")
    expect(page.locator("#problem mark")).to_have_text("(")
    page.keyboard.type(")")
    expect(answer_of(page)).to_contain_text("3 t")
    press("Shift+Tab", "Shift+Tab", "ArrowDown")
    expect(answer_of(page)).to_contain_text("Var")
    wanted = derive.variance("Poisson(3 t)")
    press("Control+Enter", "Tab", "Tab")
    for form, text in {"LaTeX": wanted.latex(), "NumPy": wanted.python()}.items():
        press("Tab", "Enter")
        expect(page.locator("#status")).to_have_text(f"Copied as {form}.")
        assert page.evaluate("navigator.clipboard.readText()") == text


def test_examples_and_reloading_lose_nothing_and_hints_hold_the_answer_back(page):
    page.get_by_label("subject").fill("Bernoulli(q)")
    page.get_by_role("button", name="X^2 + 1").click()
    expect(answer_of(page)).to_contain_text(r"\lambda")
    page.reload()
    page.get_by_role("button", name="Back to what I typed").click()
    expect(answer_of(page)).to_contain_text("= q")
    page.get_by_label("How much to show").select_option("hints")
    for number in range(1, len(derive.mean("Bernoulli(q)").steps) + 1):
        expect(page.locator("#answer")).to_contain_text(f"Hint {number} of")
        expect(page.locator("#verification")).to_be_empty()
        expect(page.get_by_role("button", name="Copy as NumPy")).to_be_disabled()
        page.get_by_role("button", name="Next hint").click()
    expect(answer_of(page)).to_contain_text("= q")


def test_repairing_a_slip_in_a_narrow_window(page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.get_by_label("What to do").select_option("check")
    page.get_by_label("working").fill(f"(a + b)^2 = a^2 + b^2\n\n1 = {TAG}")
    expect(page.locator("[aria-busy=false] li.fails .note").first).to_contain_text("the left side is")
    assert fits(page) and not page.locator("img").count()
    page.get_by_role("button", name="Go to line 1").press("Enter")
    page.keyboard.type("(a + b)^2 = a^2 + 2ab + b^2")
    expect(page.locator("li[data-line='1']")).to_have_class("holds")


def test_an_edit_hangs_up_on_a_slow_question(page):
    page.get_by_label("What to do").select_option("check")
    expect(page.locator("li.fails")).to_be_visible()
    with page.expect_request("**/answer") as slow:
        page.get_by_label("working").fill(SLOW["fields"]["source"].replace("\n", " ")[:200_000])
    with page.expect_event("requestfailed", lambda request: request == slow.value):
        page.get_by_label("working").fill("1 + 1 = 2")
    expect(page.locator(".summary")).to_contain_text("1 holds, 0 fail")


def test_opening_files(page):
    def open_files(**contents):
        files = [{"name": n.replace("_", "."), "mimeType": "text/plain", "buffer": b} for n, b in contents.items()]
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Open a file").click()
        chooser.value.set_files(files)

    summary = page.locator("[aria-busy=false] .summary")
    homework = "\\input{parts/macros}\n``So'' $$\\two + 1 = 4$$ by ``algebra''"
    open_files(macros_tex=b"\\newcommand{\\two}{2}", hw_tex=homework.encode("utf-16"))
    expect(summary).to_contain_text("0 hold, 1 fails, 0 assumed, 0 unchecked")
    cells = [{"cell_type": "markdown", "source": ["$$2 · 3", " = 6$$"]}, {"cell_type": "code", "source": "$$1 = 2$$"}]
    open_files(hw_ipynb=json.dumps({"cells": cells}).encode())
    expect(summary).to_contain_text("1 holds, 0 fail")
    open_files(hw_pdf=b"%PDF\0")
    expect(page.locator("#problem")).to_have_text("hw.pdf is not text; save it as UTF-8")
