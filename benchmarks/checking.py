"""`check` on single rows, beside Math-Verify if the Python of an environment that has it is given."""

import json
import statistics
import subprocess
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path

from questions import CHAINS
from timing import cold, spread

import derive

# It answers one row at a time, so that the two take turns.
PEER = """
import json, logging, sys
from math_verify import parse, verify
from timing import cold
logging.disable()
for line in sys.stdin:
    left, right = json.loads(line)
    def judge():
        return verify(parse(f"${left}$"), parse(f"${right}$"))
    print(json.dumps([judge(), cold(lambda: judge)]), flush=True)
"""


def by_derive(given, left, right):
    judge = partial(derive.check, rf"\[ {left} = {right} \]", given=given)
    return judge().ok, cold(lambda: judge)


def by_peer(peer, _given, *sides):
    print(json.dumps(sides), file=peer.stdin, flush=True)
    return json.loads(peer.stdout.readline())


def race(judges):
    rows = [(given, *pair) for given, *sides in CHAINS for pair in pairwise(sides)]
    laps = [[judge(*row) for judge in judges.values()] for row in rows]
    for name, results in zip(judges, zip(*laps, strict=True), strict=True):
        verdicts, times = zip(*results, strict=True)
        print(f"{name}: confirms {sum(verdicts)} of {len(rows)} rows, {spread(times)}")
    if len(judges) > 1:
        for title, chosen in {
            "all rows": laps,
            "rows that both confirm": [x for x in laps if x[0][0] and x[1][0]],
        }.items():
            ratio = statistics.geometric_mean(theirs / mine for (_, mine), (_, theirs) in chosen)
            print(f"derive's speed on {title}: geometric mean {ratio:.1f}x")


def main(python=None):
    if python is None:
        return race({"derive": by_derive})
    command, pipe = [Path(python).absolute(), "-c", PEER], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=Path(__file__).parent) as peer:
        return race({"derive": by_derive, "Math-Verify": partial(by_peer, peer)})


if __name__ == "__main__":
    main(*sys.argv[1:])
