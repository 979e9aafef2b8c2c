"""Time `derive fill` on a sheet of 30 directives, as a whole command. Needs Linux for the memory figure."""

import compileall
import json
import resource
import shlex
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from command import CASES, command_line, seconds

import derive

DIRECTIVES, RUNS = 30, 5
FILES = ("distributions", "summaries", "estimates", "bayes", "gradients", "optima", "variables", "vectors")


def sheet():
    """The files take turns, so that every kind of question pays for its imports."""
    lists = [(CASES / f"{name}.jsonl").read_text().splitlines() for name in FILES]
    cases = [json.loads(line) for turn in zip(*lists, strict=False) for line in turn][:DIRECTIVES]
    return "".join(f"\\section{{}}\n% derive: {shlex.join(command_line(case))}\n" for case in cases)


def main():
    compileall.compile_dir(Path(derive.__file__).parent, quiet=1)
    times = {"filling": [], "filling again": [], "filling with --no-verify": []}
    with TemporaryDirectory() as folder:
        path = Path(folder, "sheet.tex")
        for _ in range(RUNS):
            for name, text in zip(times, [sheet(), None, f"% derive: --no-verify\n{sheet()}"], strict=True):
                if text:
                    path.write_text(text)
                times[name].append(seconds("-m", "derive", "fill", str(path)))
        assert path.read_text().count("derive-end") == DIRECTIVES
    for name, each in times.items():
        print(f"{name}: median {statistics.median(each):.2f} s, slowest {max(each):.2f} s")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
