"""Every verb through the API, with cold caches: its derivation with the LaTeX, and then its verification."""

from questions import GROUPS, QUESTIONS
from timing import cold, spread

from derive.api.verbs import VERBS


def seconds(question):
    assert not question.ask().verify().failed, question.words()
    return cold(lambda: lambda: question.ask().latex()), cold(lambda: question.ask().verify, rounds=2)


def main():
    assert {question.verb for question in QUESTIONS} == {verb.__name__ for verb in VERBS}
    for title, questions in GROUPS.items():
        deriving, verifying = zip(*map(seconds, questions), strict=True)
        print(f"{title}, {len(questions)} questions: deriving {spread(deriving)}; verifying {spread(verifying)}")


if __name__ == "__main__":
    main()
