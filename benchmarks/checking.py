"""Time `check` on single rows beside Math-Verify, and on whole documents. Needs Linux for the memory figures.

Math-Verify needs another ANTLR runtime than latex2sympy2, so give the Python of an environment that has it:

    python -m venv mv && mv/bin/pip install "math-verify[antlr4_13_2]" && python benchmarks/checking.py mv/bin/python
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, pairwise
from pathlib import Path

import derive
from derive.documents.passages import Statement
from derive.documents.reading import read_document

CASES = Path(__file__).parents[1] / "tests" / "cases"
FILES = {
    path.name: list(map(json.loads, path.read_text().splitlines())) for path in sorted(CASES.glob("chains*.jsonl"))
}
CHAINS = [chain for chains in FILES.values() for chain in chains]
PEER = """
import json, logging, sys, time
from math_verify import parse, verify
logging.disable()
verify(parse("$x + 1$"), parse("$1 + x$"))
for left, right in json.load(sys.stdin):
    start = time.perf_counter()
    verify(parse(f"${left}$"), parse(f"${right}$"))
    print(time.perf_counter() - start)
"""


def pairs(chains=CHAINS):
    """Each two adjacent sides that an equals sign joins, with their chain's declarations."""
    for case in chains:
        for statement in read_document(case["args"][0]).passages:
            links = (
                zip(pairwise(statement.sides), statement.links, strict=True) if isinstance(statement, Statement) else ()
            )
            yield from ((*sides, case["options"].get("given")) for sides, link in links if link.sign == "=")


def rows(name, chains, peer):
    found = list(pairs(chains))
    derive.check(r"\[ \int_0^1 x \, dx = \frac{1}{2} \]")
    ours = []
    for left, right, given in found:
        start = time.perf_counter()
        derive.check(rf"\[ {left} = {right} \]", given=given)
        ours.append(time.perf_counter() - start)
    print(
        f"{name}, {len(found)} rows: median {statistics.median(ours) * 1000:.1f} ms, slowest {max(ours) * 1000:.0f} ms"
    )
    if peer:
        text = json.dumps([pair[:2] for pair in found])
        printed = subprocess.run([peer, "-c", PEER], input=text, capture_output=True, text=True, check=True).stdout
        theirs = statistics.median(map(float, printed.split()))
        print(f"Math-Verify: median {theirs * 1000:.1f} ms, which is {theirs / statistics.median(ours):.1f}x as long")


def homework(count):
    """The chains, each as a section, until there are that many rows."""
    sections = []
    for case in cycle(CHAINS):
        given = "".join(f"% given: {text}\n" for text in case["options"].get("given", []))
        sections.append(f"\\section{{Problem}}\n{given}{case['args'][0]}\n")
        count -= sum(len(p.links) for p in read_document(case["args"][0]).passages if isinstance(p, Statement))
        if count <= 0:
            break
    return "".join(sections)


def one_section(count):
    """Definitions and rows that pile up with no heading to forget them."""
    rows = (rf"\[ a_{{{k}}} = (x + {k})^2 = x^2 + {2 * k} x + {k * k} \]" for k in range(1, count // 2 + 1))
    return "\n".join(rows)


def command(text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "hw.tex").write_text(text)
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", "derive", "check", path], stdout=subprocess.DEVNULL)
        usage = os.wait4(child.pid, 0)[2]
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def main():
    compileall.compile_dir(Path(derive.__file__).parent, quiet=1)
    for write in (homework, one_section):
        (small, memory), (large, more) = command(write(200)), command(write(2000))
        print(
            f"{write.__name__}: 200 rows {small:.1f} s, {memory:.0f} MB; "
            f"2,000 rows {large:.1f} s ({large / small:.1f}x), {more:.0f} MB"
        )
    for name, chains in FILES.items():
        rows(name, chains, sys.argv[1] if sys.argv[1:] else None)


if __name__ == "__main__":
    main()
