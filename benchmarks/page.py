"""Time the page in Chromium, from an edit to the painted answer. Needs `chromium` on the PATH."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from derive.web.forms import forms

TESTS = Path(__file__).parents[1] / "tests"
# The other fields are filled first. The clock runs from the edit of the first field to the frame after the answer.
EDIT = """async ([name, text]) => {
  const result = document.getElementById("result"), field = document.getElementById(`field-${name}`);
  const start = performance.now();
  field.value = text;
  field.dispatchEvent(new Event("input"));
  await new Promise((done) => new MutationObserver(() => result.ariaBusy === "false" && done())
    .observe(result, { attributes: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return document.getElementById("problem").textContent || performance.now() - start;
}"""


def cases(name):
    for line in (TESTS / "cases" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        verb = case["ask"].replace("_", "-")
        names = (field["name"] for field in forms()[verb]["fields"])
        yield verb, dict(zip(names, case["args"], strict=False)) | case["options"]


def homework():
    macros = (TESTS / "homework" / "macros.tex").read_text(encoding="utf-8")
    for path in sorted((TESTS / "homework").iterdir()):
        if path.name != "macros.tex":
            yield "check", {"source": path.read_text(encoding="utf-8").replace(r"\input{macros}", macros)}


def milliseconds(page, verb, fields):
    page.select_option("#verb", verb)
    first, *others = forms()[verb]["fields"]
    page.fill(f"#field-{first['name']}", "")
    for field in others:
        value, control = fields.get(field["name"], ""), page.locator(f"#field-{field['name']}")
        if field["kind"] == "flag":
            control.set_checked(fields.get(field["name"], field["default"]))
        elif field["kind"] != "choice":
            control.fill("\n".join(value) if isinstance(value, list) else str(value))
    page.wait_for_selector("[aria-busy=false]")
    taken = page.evaluate(EDIT, [first["name"], fields[first["name"]]])
    assert not isinstance(taken, str), (fields, taken)
    return taken


def main():
    groups = {
        "Summaries of one law": [*cases("distributions"), *cases("summaries")],
        "Estimates and posteriors": [*cases("estimates"), *cases("bayes")],
        "Gradients": list(cases("gradients")),
        "Checking a chain": list(cases("chains")),
        "Checking a whole homework": list(homework()),
    }
    start = time.perf_counter()
    command = [sys.executable, "-m", "derive", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            print(f"ready in {time.perf_counter() - start:.1f} s")
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(address)
                for title, questions in groups.items():
                    times = sorted(milliseconds(page, *question) for question in questions)
                    quick = sum(each < 200 for each in times)
                    print(
                        f"{title}: median {statistics.median(times):.0f} ms, slowest {times[-1]:.0f} ms, "
                        f"{quick} of {len(times)} under 200 ms"
                    )
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
