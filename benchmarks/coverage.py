"""Ask about random typed densities and losses, and compare each answer with quadrature or finite differences.

python benchmarks/coverage.py densities|losses [--count 1000] [--first 0]

Each question that is not derived, or is wrong, is printed with its seed. The exit code is 1 if any is wrong.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import random_densities
import random_losses


def main():
    kinds = {"densities": random_densities.case, "losses": random_losses.case}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    counts = Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        case = kinds[arguments.kind](seed)
        verdict, detail = case.outcome()
        counts[verdict] += 1
        if verdict != "derived":
            print(seed, verdict, case.verb, case.subject, case.options, detail, sep="\t", flush=True)
    print(dict(counts))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
