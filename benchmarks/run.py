"""Run every benchmark, or those that are named. Needs Linux and the `benchmark` extra.

Maxima and Chromium are used if they are on the PATH. Math-Verify needs another ANTLR runtime than latex2sympy2, and so
an environment of its own:

    python -m venv mv && mv/bin/pip install "math-verify[antlr4_13_2]"
    python benchmarks/run.py --math-verify mv/bin/python
"""

import argparse
import compileall
import subprocess
import sys
from pathlib import Path

import derive

NAMES = [
    *("derivations", "profiling", "verbs", "command", "densities", "checking"),
    *("documents", "estimation", "tables", "gradients", "page"),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--math-verify", metavar="PYTHON", help="the Python of an environment that has Math-Verify")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no benchmark called {min(unknown)}")
    compileall.compile_dir(Path(derive.__file__).parent, quiet=1)
    codes = []
    # A process each, so that none inherits another's imports, threads or memory.
    for name in arguments.names or NAMES:
        print(f"\n== {name}", flush=True)
        peer = [arguments.math_verify] if name == "checking" and arguments.math_verify else []
        codes.append(subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *peer]).returncode)
    return any(codes)


if __name__ == "__main__":
    sys.exit(main())
