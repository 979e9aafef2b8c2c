"""The questions of the other tests in the command's syntax, and each of them with a token or two changed."""

import contextlib
import random
import re
import shlex
from functools import cache

import test_proofs
import test_several
import test_syllabus
import test_vectors
from support import cases

import derive
from derive.api.asking import listed
from derive.api.phrasing import ask

_TOKEN = re.compile(r"\\[A-Za-z]+|[A-Za-z]+|\d+\.?\d*|\S| ")
_ATOMS = ["0", "1", "2", "-1", "1/2", "0.5", "oo", "e", "pi", *"XYZxnaik"]


def _words(verb, arguments, options):
    pairs = ((name, each) for name, value in options.items() for each in listed(value))
    flags = [word for name, value in pairs for word in (f"--{name.replace('_', '-')}", str(value))]
    return [verb.replace("_", "-"), *arguments, *flags]


@cache
def questions():
    """Each as a list of words."""
    found = [_words(case["ask"], case["args"], case["options"]) for case in cases("*") if case["ask"] != "check"]
    found += [_words(verb, arguments, {"given": given}) for verb, arguments, given, _ in test_several.VALUES]
    found += [_words("prove", [claim], {"given": given}) for claim, given, _ in test_proofs.CLAIMS]
    for question, given, _ in (item for items in test_syllabus.ITEMS.values() for item in items):
        found.append(shlex.split(question) + _words("", [], {"given": list(filter(None, given.split("; ")))})[1:])
    return found + list(map(shlex.split, test_vectors.SUMMARIES))


def mutant(seed, corpus=None):
    generator = random.Random(seed)
    corpus = corpus or questions()
    words = list(generator.choice(corpus))
    for _ in range(generator.choice([1, 1, 2])):
        other, kind = generator.choice(corpus), generator.random()
        at = generator.choice([at for at, word in enumerate(words) if at and not word.startswith("--")])
        tokens, foreign = _TOKEN.findall(words[at]) or [""], _TOKEN.findall(other[-1])
        place = generator.randrange(len(tokens))
        if kind < 0.1:
            words[0] = other[0]
        elif kind < 0.2:
            words += other[-2:] if other[-2] == "--given" else []
        elif kind < 0.6:
            names = [place for place, token in enumerate(tokens) if token[:1].isalnum()]
            tokens[generator.choice(names or [place])] = generator.choice(_ATOMS)
        else:
            tokens[place : place + (kind < 0.87)] = [generator.choice(foreign)] * (kind > 0.72)
        words[at] = "".join(tokens)
    return shlex.join(words)


def outcome(question, deadline):
    """answered or refused. Anything else raises, as does a refusal that covers a fault, or a failed check."""
    try:
        derivation = ask(f"{question} --deadline {deadline}")
    except (derive.InputError, derive.CannotDerive) as error:
        if "does not expect" in str(error):
            raise AssertionError(error) from error
        return "refused"
    assert derivation.result is not None and derivation.conditions is not None
    assert derivation.latex() and derivation.json() and str(derivation)
    with contextlib.suppress(derive.CannotDerive):
        assert callable(derivation.numpy())
    report = derivation.verify(deadline=deadline)
    assert not report.failed, f"{report} {derivation!r}"
    return "answered"
