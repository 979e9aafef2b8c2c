"""Time questions about several variables, and a 100 × 100 table that is typed or read from a file."""

import json
import random
import resource
import statistics
import tempfile
import time
from pathlib import Path

from sympy.core.cache import clear_cache

import derive

SIDE = 100
QUESTIONS = [
    ("probability", "X < Y | X > 20"),
    ("mean", "X | Y = 3"),
    ("density", "X + Y"),
    ("correlation", "X", "Y"),
    ("independent", "X", "Y"),
    ("entropy", "X | Y"),
    ("mutual_information", "X", "Y"),
]


def seconds(verb, *subjects, **options):
    clear_cache()
    start = time.perf_counter()
    getattr(derive, verb)(*subjects, **options).latex()
    return time.perf_counter() - start


def questions():
    paths = [Path(__file__).parents[1] / "tests" / "cases" / f"{name}.jsonl" for name in ("variables", "vectors")]
    cases = [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    # These pay for the imports.
    seconds("prove", "Var(3 Z) = 9 Var(Z)"), seconds("mean", "Dirichlet(1, 7)")
    times = [1000 * seconds(c["ask"], *c["args"], **c["options"]) for c in cases if c["value"] != "refused"]
    print(f"{len(times)} derivations with LaTeX: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


def large_tables(folder):
    for seed, question in enumerate(QUESTIONS):
        generator = random.Random(seed)
        counts = [[generator.randint(0, 500) for _ in range(SIDE)] for _ in range(SIDE)]
        total = sum(map(sum, counts))
        cells = (f"({x}, {y}): {count}/{total}" for x, row in enumerate(counts) for y, count in enumerate(row))
        rows = [["X\\Y", *range(SIDE)], *([x, *row[::-1]] for x, row in enumerate(counts))]
        (path := folder / "counts.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
        typed, read = seconds(*question, given=f"(X, Y) ~ {{{', '.join(cells)}}}"), seconds(*question, data=path)
        print(f"{' '.join(question):32} typed {typed:.2f} s, from a file {read:.2f} s")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    questions()
    with tempfile.TemporaryDirectory() as name:
        large_tables(Path(name))
