"""Every verb as a whole command, verification included, beside `import sympy`."""

import statistics

from questions import CHAINS, GROUPS
from timing import python

from derive.cli.common import SUCCESS, UNFINISHED

ROUNDS = 3


def against_import(words):
    """The ratios of the best processor times and of the best elapsed times, and the command's own best run."""
    laps = [
        (python("-m", "derive", *words, codes=(SUCCESS, UNFINISHED)), python("-c", "import sympy"))
        for _ in range(ROUNDS)
    ]
    ours, theirs = zip(*laps, strict=True)
    elapsed = min(run.elapsed for run in ours) / min(run.elapsed for run in theirs)
    return min(ours).seconds / min(theirs).seconds, elapsed, min(ours), min(theirs)


def check(given, *sides):
    return ["check", " = ".join(sides), *(word for line in given for word in ("--given", line))]


def main():
    groups = {title: [question.words() for question in questions] for title, questions in GROUPS.items()}
    groups |= {"Checking a chain": [check(*chain) for chain in CHAINS[::3]], "--help": [["--help"]]}
    imports = []
    for title, commands in groups.items():
        ratios, elapsed, runs, peers = zip(*map(against_import, commands), strict=True)
        imports += [run.seconds for run in peers]
        slowest = commands[ratios.index(max(ratios))][0]
        print(
            f"{title}: median {statistics.median(run.seconds for run in runs):.2f} s, "
            f"{statistics.median(ratios):.2f}x the import, slowest {max(ratios):.2f}x ({slowest}); "
            f"elapsed {statistics.median(elapsed):.2f}x, slowest {max(elapsed):.2f}x; "
            f"{max(run.megabytes for run in runs):.0f} MB",
            flush=True,
        )
    print(f"import sympy: median {statistics.median(imports):.2f} s")


if __name__ == "__main__":
    main()
