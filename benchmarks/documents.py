"""`derive check` and `derive fill` on whole documents, as commands."""

import shlex
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from questions import CHAINS, QUESTIONS, section
from timing import python

from derive.cli.common import SUCCESS, UNFINISHED

ROWS = (200, 2000)


def homework(count):
    """The chains, each as a section, until there are that many rows. Each lap has its own last term."""
    sections = []
    for index, (given, *sides) in enumerate(cycle(CHAINS)):
        is_vector = any("R^" in line for line in given)
        sections.append(section(given, *(f"{side} + {index}{' v' * is_vector}" for side in sides)))
        count -= len(sides) - 1
        if count <= 0:
            break
    return "".join(sections)


def one_section(count):
    """Definitions and rows that pile up with no heading to forget them."""
    rows = (rf"\[ a_{{{k}}} = (x + {k})^2 = x^2 + {2 * k} x + {k * k} \]" for k in range(1, count // 2 + 1))
    return "\n".join(rows)


def report(title, verb, path, text=None):
    if text:
        path.write_text(text, encoding="utf-8")
    run = python("-m", "derive", verb, path, codes=(SUCCESS, UNFINISHED))
    print(f"{title}: {run.seconds:.1f} s, {run.megabytes:.0f} MB", flush=True)


def main(path):
    for write in (homework, one_section):
        for count in ROWS:
            report(f"check, {write.__name__}, {count:,} rows", "check", path, write(count))
    sheet = "".join(f"\\section{{}}\n% derive: {shlex.join(question.words())}\n" for question in QUESTIONS)
    report(f"fill, {len(QUESTIONS)} directives", "fill", path, sheet)
    assert path.read_text(encoding="utf-8").count("derive-end") == len(QUESTIONS)
    report("fill, with nothing changed", "fill", path)
    report("fill, with --no-verify", "fill", path, f"% derive: --no-verify\n{sheet}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder, "sheet.tex"))
