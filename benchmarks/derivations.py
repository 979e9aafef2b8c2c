"""Means, variances, entropies, MGFs and KL divergences beside SymPy and Maxima.

derive is timed from the question's text to the finished LaTeX of all its steps. The peers get the integrand
ready-made, with assumptions declared, and give the answer alone. They try it as written and multiplied out, and the
quicker right answer counts.
"""

import math
import multiprocessing
import shutil
import signal
import statistics
import subprocess
from functools import partial

import mpmath
import sympy
from laws import LAWS, POINT
from questions import Question
from timing import cold, empty_caches, spread

import derive

PATIENCE_SECONDS = 5
MAXIMA_SECONDS = 0.2
# Where Maxima would still stop to ask for a sign, it gets the sign at the point. Any other question gets a no.
MAXIMA_ANSWERS = (
    ':lisp (defun retrieve (question flag) (if (search "zero" (format nil "~a" (last question)))'
    " ($sign ($float ($substitute $point (third question)))) '$no))"
)
VALUES = {name: sympy.Rational(value) for name, value in POINT.items()}


def verbs_of(law):
    return ["mean", "variance", *["entropy"] * law.has_entropy, *["mgf"] * law.has_mgf, *["kl"] * bool(law.other)]


def totals_of(verb, law, form=lambda body: body):
    """The integrands whose totals give the answer (two for a variance), and the range."""
    names = {name: sympy.Symbol(name, positive=True, integer=v.is_Integer or None) for name, v in VALUES.items()}
    sign = "nonnegative" if law.is_discrete else "real" if law.low == "-oo" else "positive"
    x = names["x"] = sympy.Symbol("x", integer=law.is_discrete or None, **{sign: True})
    read = partial(sympy.parse_expr, local_dict=names)

    def logarithm(density):
        return sympy.expand_log(sympy.log(read(density)), force=True)

    statistics_ = {
        "mean": lambda: [x],
        "variance": lambda: [x**2, x],
        "mgf": lambda: [sympy.exp(names["t"] * x)],
        "entropy": lambda: [-logarithm(law.density)],
        "kl": lambda: [logarithm(law.density) - logarithm(law.other[1])],
    }[verb]()
    return [form(statistic * read(law.density)) for statistic in statistics_], (x, read(law.low), read(law.high))


def combined(total, bodies, limits):
    first, *mean = (total(body, limits) for body in bodies)
    return first - mean[0] ** 2 if mean else first


def at_point(formula):
    return formula.subs({symbol: VALUES[symbol.name] for symbol in formula.free_symbols if symbol.name in VALUES})


def reference(verb, law):
    """By mpmath, which judges all three."""

    def total(body, limits):
        term = sympy.lambdify(limits[0], at_point(body), "mpmath")
        low, high = (float(at_point(end)) for end in limits[1:])
        if law.is_discrete:
            return mpmath.fsum(term(mpmath.mpf(k)) for k in range(int(low), int(min(high, 200)) + 1))
        return mpmath.quad(term, [low, 0, high] if low < 0 else [low, high])

    return float(combined(total, *totals_of(verb, law)))


def is_right(answer, wanted):
    value = at_point(answer)
    return not value.has(sympy.Integral, sympy.Sum) and abs(complex(value.evalf()) - wanted) < 1e-6


def question_of(verb, law):
    letters = {symbol.name for symbol in sympy.parse_expr(law.density).free_symbols} - {"x"}
    given = ["0 < q < 1" if name == "q" else f"{name} > 0" for name in sorted(letters)] if "(x)" in law.text else []
    return Question(verb, law.text, *law.other[:1] if verb == "kl" else (), given=given)


def by_derive(verb, law, wanted):
    question = question_of(verb, law)
    try:
        answer = question.ask().result
    except derive.CannotDerive:
        return None
    return cold(lambda: lambda: question.ask().latex()) if is_right(answer, wanted) else None


def by_sympy(verb, law, wanted, form):
    def prepare():
        return partial(combined, sympy.summation if law.is_discrete else sympy.integrate, *totals_of(verb, law, form))

    signal.setitimer(signal.ITIMER_PROF, PATIENCE_SECONDS)  # ends the fork
    try:
        is_solved = is_right(prepare()(), wanted)
    except Exception:
        return None
    signal.setitimer(signal.ITIMER_PROF, 0)
    return cold(prepare) if is_solved else None


def in_fork(solver, *arguments):
    """A fork can be stopped, and warms nothing for the next question."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(solver(*arguments)))
    child.start()
    child.join()
    return receiver.recv() if receiver.poll() else None


def by_maxima(verb, law, wanted, form):
    def write(expression):
        spelled = str(expression).replace("**", "^").replace("Abs", "abs").replace("pi", "%pi")
        return spelled.replace("-oo", "minf").replace("oo", "inf")

    bodies, limits = totals_of(verb, law, form)
    # Maxima stops to ask about signs, so it is told everything that holds at the point.
    known = [f"{name} > {math.ceil(v) - 1}" if v > 1 else f"{name} > 0, {name} < 1" for name, v in VALUES.items()]
    known += [f"{a} < {b}" for a in VALUES for b in VALUES if VALUES[a] < VALUES[b]]
    kinds = ", ".join(f"{name}, {'integer' if v.is_Integer else 'noninteger'}" for name, v in VALUES.items())
    operation = "simplify_sum(sum({}))" if law.is_discrete else "integrate({})"
    first, *mean = (operation.format(", ".join(map(write, (body, *limits)))) for body in bodies)
    question = f"{first} - ({mean[0]})^2" if mean else first
    used = {symbol.name for part in (*bodies, *limits) for symbol in part.free_symbols}
    # Facts about other letters would only slow its database.
    known = [fact for fact in known if set(filter(str.isalpha, fact)) <= used]
    point = ", ".join(f"{name} = {value}" for name, value in VALUES.items())
    # Its clock ticks every 10 ms, so it repeats the question.
    script = (
        f"display2d: false$ point: [{point}]$ {'load(simplify_sum)$' * law.is_discrete} "
        f"declare({kinds})$ assume({', '.join(known)})$ "
        f"answer: {question}$ laps: 0$ start: elapsed_run_time()$ "
        f"while elapsed_run_time() - start < {MAXIMA_SECONDS} do ({question}, laps: laps + 1)$ "
        f'print("RESULT", (elapsed_run_time() - start)/laps, float(subst(point, answer)))$'
    )
    command = ["maxima", "--very-quiet", "--batch-string", f"{MAXIMA_ANSWERS}\n{script}"]
    try:
        run = subprocess.run(command, input="", capture_output=True, text=True, timeout=2 * PATIENCE_SECONDS)
        seconds, value = map(float, run.stdout.rpartition("\nRESULT")[2].split()[:2])
    except (subprocess.TimeoutExpired, ValueError):
        return None
    return seconds if abs(value - wanted) < 1e-6 else None


def race(verb, law, peers):
    wanted = reference(verb, law)
    multiplied_out = sympy.expand_mul
    differs = totals_of(verb, law, multiplied_out) != totals_of(verb, law)
    forms = [lambda body: body, *[multiplied_out] * differs]
    times = {"derive": in_fork(by_derive, verb, law, wanted)}
    for name, peer in peers.items():
        times[name] = min(filter(None, (peer(verb, law, wanted, form) for form in forms)), default=None)
    shown = (f"{name} {f'{1000 * time:.1f}' if time else '-':>7}" for name, time in times.items())
    print(f"{verb:9}{law.text:37}", *shown, sep="  ", flush=True)
    return times


def main():
    # The imports and tables that each side loads on first use.
    z = sympy.Symbol("z", positive=True)
    sympy.integrate(z * sympy.log(z) * sympy.exp(-(z**2)), (z, 0, sympy.oo))
    derive.variance("ChiSquared(7)").latex()
    empty_caches()
    peers = {"SymPy": partial(in_fork, by_sympy)} | ({"Maxima": by_maxima} if shutil.which("maxima") else {})
    rows = [race(verb, law, peers) for law in LAWS for verb in verbs_of(law)]
    ours = [row["derive"] for row in rows if row["derive"]]
    print(f"derive: {len(ours)} of {len(rows)} right closed forms, {spread(ours)}")
    for name in peers:
        both = [row for row in rows if row[name] and row["derive"]]
        theirs, mine = (statistics.geometric_mean(row[key] for row in both) * 1000 for key in (name, "derive"))
        solved = sum(bool(row[name]) for row in rows)
        print(f"{name}: {solved}; on the {len(both)} shared, {theirs:.1f} ms to {mine:.1f} ms, or {theirs / mine:.2f}x")


if __name__ == "__main__":
    main()
