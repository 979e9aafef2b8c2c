"""Where the time of the derivations goes. By sampling, since a tracer would overstate SymPy's many small calls."""

import signal
from collections import Counter
from traceback import walk_stack

from derivations import question_of, verbs_of
from laws import LAWS
from timing import cold

# The outermost of these functions on the stack names the stage.
STAGES = {
    "read": "reading",
    "read_subject_law": "reading",
    "tails_of": "convergence",
    "reduce_line": "rules",
    "tidy": "tidying",
    "latex": "printing",
}
stages, libraries = Counter(), Counter()


def sample(_signal, innermost):
    frames = [frame for frame, _ in walk_stack(innermost)]
    names, modules = [f.f_code.co_name for f in frames], [f.f_globals.get("__name__", "") for f in frames]
    if owner := next((name for name in modules if name.startswith(("derive.", "sympy."))), None):
        stages[next((STAGES[name] for name in reversed(names) if name in STAGES), "the rest")] += 1
        is_query = ("_ask", "sympy.core.assumptions") in zip(names, modules, strict=True)
        libraries["SymPy's assumptions" if is_query else owner.partition(".")[0]] += 1


def main():
    questions = [question_of(verb, law) for law in LAWS for verb in verbs_of(law)]
    questions[0].ask().latex()
    signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    for question in questions:
        cold(lambda question=question: lambda: question.ask().latex(), rounds=5)
    signal.setitimer(signal.ITIMER_PROF, 0)
    for counts in (stages, libraries):
        print(", ".join(f"{name} {count / counts.total():.0%}" for name, count in counts.most_common()))


if __name__ == "__main__":
    main()
