"""Time whole commands, verification included, beside `import sympy`. Needs Linux for the memory figure."""

import compileall
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import derive

CASES = Path(__file__).parents[1] / "tests" / "cases"


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def command_line(case):
    words = [case["ask"].replace("_", "-"), *case["args"]]
    for name, setting in case["options"].items():
        for value in setting if isinstance(setting, list) else [setting]:
            words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return words


def main():
    compileall.compile_dir(Path(derive.__file__).parent, quiet=1)
    lines = [
        line for name in ("distributions", "summaries") for line in (CASES / f"{name}.jsonl").read_text().splitlines()
    ]
    times = [seconds("-m", "derive", *command_line(json.loads(line))) for line in lines]
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    sympy, help_ = (
        statistics.median(seconds(*words) for _ in range(9))
        for words in (["-c", "import sympy"], ["-m", "derive", "--help"])
    )
    median = statistics.median(times)
    print(f"{len(times)} commands: median {median:.2f} s, slowest {max(times):.2f} s, peak memory {peak:.0f} MB")
    print(f"import sympy: {sympy:.2f} s; median command {median / sympy:.1f}x that, --help {help_ / sympy:.2f}x")


if __name__ == "__main__":
    main()
