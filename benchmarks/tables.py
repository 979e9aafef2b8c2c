"""Questions about a 100 × 100 joint table that is typed or read from a file."""

import random
import resource
import tempfile
from pathlib import Path

from questions import Question
from timing import cold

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


def seconds(*question, **options):
    return cold(lambda: lambda: Question(*question, **options).ask().latex(), rounds=2)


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
    with tempfile.TemporaryDirectory() as name:
        large_tables(Path(name))
