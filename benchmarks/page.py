"""The page in Chromium, in elapsed time from an edit to the painted answer."""

import re
import shutil
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright
from questions import CHAINS, GROUPS, Question, section
from timing import spread

from derive.web.forms import forms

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


def seconds(page, question):
    verb = question.command
    names = (field["name"] for field in forms()[verb]["fields"])
    fields = dict(zip(names, question.subjects, strict=False)) | question.options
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
    return taken / 1000


def main():
    if not shutil.which("chromium"):
        sys.exit("chromium is not on the PATH")
    groups = GROUPS | {
        "Checking a chain": [Question("check", section(*chain)) for chain in CHAINS],
        "Checking all the chains": [Question("check", "".join(section(*chain) for chain in CHAINS))],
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
                    times = [seconds(page, question) for question in questions]
                    print(f"{title}: {spread(times)}, {sum(each < 0.2 for each in times)} of {len(times)} under 200 ms")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
