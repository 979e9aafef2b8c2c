"""Time the questions of tests/cases/distributions.jsonl beside SymPy, and Maxima if it is on PATH. Needs fork.

derive is timed from the question's text to the finished LaTeX of all its steps. The peers get the integrand
ready-made, with assumptions declared, and give the answer alone. Every cache is cleared before each question.
"""

import gc
import json
import math
import multiprocessing
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import sympy
from sympy.core.cache import clear_cache

import derive

CASES = Path(__file__).parents[1] / "tests" / "cases" / "distributions.jsonl"
PATIENCE_SECONDS = 5
MAXIMA_REPEATS = 10


def by_derive(case):
    start = time.perf_counter()
    derivation = getattr(derive, case["ask"])(*case["args"], **case["options"])
    derivation.latex()
    return time.perf_counter() - start, derivation.result


def symbols_of(case):
    """Integers where the point has them, and positive except for the MGF's t."""
    kinds = {name: {"integer": True} if isinstance(value, int) else {} for name, value in case["at"].items()}
    known = {name: sympy.Symbol(name, positive=True, **kind) for name, kind in kinds.items()}
    discrete = case["peer"]["discrete"]
    domain = (
        {"integer": True, "nonnegative": True}
        if discrete
        else {"positive": True}
        if case["peer"]["lo"] == "0"
        else {"real": True}
    )
    return known | {"x": sympy.Symbol("x", **domain)}


def totals_of(case):
    """The integrands whose totals give the answer (two for a variance), and the range."""
    names = symbols_of(case)
    local = {name + "_" * (name in ("lambda", "beta", "gamma")): symbol for name, symbol in names.items()}

    def read(key):
        return sympy.parse_expr(case["peer"][key], local)

    density, x = read("density"), names["x"]
    statistics_ = {
        "mean": lambda: [x],
        "variance": lambda: [x**2, x],
        "mgf": lambda: [sympy.exp(names["t"] * x)],
        "entropy": lambda: [-sympy.expand_log(sympy.log(density), force=True)],
        "kl": lambda: [sympy.expand_log(sympy.log(density) - sympy.log(read("other")), force=True)],
    }[case["ask"]]()
    return [statistic * density for statistic in statistics_], (x, read("lo"), read("hi"))


def by_sympy(case):
    bodies, limits = totals_of(case)
    total = sympy.summation if case["peer"]["discrete"] else sympy.integrate
    clear_cache()
    start = time.perf_counter()
    first, *mean = (total(body, limits) for body in bodies)
    answer = first - mean[0] ** 2 if mean else first
    return time.perf_counter() - start, answer


def is_right(answer, case):
    at = {symbol: sympy.nsimplify(case["at"][symbol.name]) for symbol in answer.free_symbols}
    value = answer.subs(at)
    return not value.has(sympy.Integral, sympy.Sum) and abs(complex(value.evalf()) - case["value"]) < 1e-6


def in_fork(solver, case):
    """Seconds to a right closed form, or None. A fork can be stopped, and warms nothing for the next case."""

    def job():
        try:
            solver(WARM_UP)
            clear_cache()
            seconds, answer = solver(case)
            sender.send(seconds if is_right(answer, case) else None)
        except Exception:
            sender.send(None)

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    seconds = receiver.recv() if receiver.poll(PATIENCE_SECONDS) else None
    child.kill()
    child.join()
    return seconds


def by_maxima(case):
    def write(expression):
        renamed = expression.subs({s: sympy.Symbol(f"{s.name}_") for s in expression.free_symbols})
        spelled = str(renamed).replace("**", "^").replace("Abs", "abs").replace("pi", "%pi")
        return spelled.replace("-oo", "minf").replace("oo", "inf")

    bodies, limits = totals_of(case)
    at = {f"{name}_": sympy.nsimplify(value) for name, value in case["at"].items()}
    # Maxima stops to ask about signs, so it is told everything that holds at the point.
    known = [
        f"{name} > {math.ceil(value) - 1}" if value > 1 else f"{name} > 0, {name} < 1" for name, value in at.items()
    ]
    known += [f"{a} < {b}" for a in at for b in at if at[a] < at[b]]
    whole = "".join(
        f"declare({name}, {'integer' if value.is_Integer else 'noninteger'})$ " for name, value in at.items()
    )
    operation = "simplify_sum(sum({}))" if case["peer"]["discrete"] else "integrate({})"
    first, *mean = (operation.format(", ".join(map(write, (body, *limits)))) for body in bodies)
    question = f"{first} - ({mean[0]})^2" if mean else first
    point = ", ".join(f"{name} = {value}" for name, value in at.items())
    script = (
        f"display2d: false$ load(simplify_sum)$ {whole}assume({', '.join(known)})$ answer: {question}$ "
        f"start: elapsed_real_time()$ thru {MAXIMA_REPEATS} do {question}$ "
        f'print("RESULT", (elapsed_real_time() - start)/{MAXIMA_REPEATS}, float(subst([{point}], answer)))$'
    )
    try:
        command = ["maxima", "--very-quiet", "--batch-string", script]
        output = subprocess.run(command, input="", capture_output=True, text=True, timeout=PATIENCE_SECONDS).stdout
        seconds, value = map(float, output.rpartition("\nRESULT")[2].split()[:2])
    except (subprocess.TimeoutExpired, ValueError):
        return None
    return max(seconds, 1e-3) if abs(value - case["value"]) < 1e-6 else None


WARM_UP = {
    "ask": "variance",
    "args": ["f(x) = theta^4 x^3 exp(-theta x)/6, x > 0"],
    "options": {"given": "theta > 0"},
    "at": {"theta": 1.5},
    "peer": {"density": "theta**4*x**3*exp(-theta*x)/6", "lo": "0", "hi": "oo", "discrete": False},
}


def main():
    cases = [json.loads(line) for line in CASES.read_text().splitlines()]
    by_derive(WARM_UP), by_sympy(WARM_UP)
    gc.freeze()  # or each fork would spend its time copying the pages that the collector touches
    peers = {"SymPy": lambda case: in_fork(by_sympy, case)} | ({"Maxima": by_maxima} if shutil.which("maxima") else {})
    rows = [{"derive": in_fork(by_derive, case)} | {name: peer(case) for name, peer in peers.items()} for case in cases]
    ours = [row["derive"] for row in rows if row["derive"]]
    median, slowest = statistics.median(ours) * 1000, max(ours) * 1000
    print(f"derive: {len(ours)} of {len(cases)} solved, median {median:.0f} ms, slowest {slowest:.0f} ms")
    for name in peers:
        both = [row for row in rows if row[name] and row["derive"]]
        theirs, mine = (statistics.geometric_mean(row[key] for row in both) * 1000 for key in (name, "derive"))
        print(f"{name}: {len(both)} solved; on those, {theirs:.1f} ms against {mine:.1f} ms, or {theirs / mine:.2f}x")


if __name__ == "__main__":
    main()
