"""Which random variables each one may depend on, given the declared independences."""

from __future__ import annotations

from derive.core.model import Model, member, split, stem_of
from derive.core.nodes import subexpressions


def are_independent(model: Model, first: str, second: str, conditionally: bool = False) -> bool:
    def covers(names: frozenset[str], name: str) -> set[str]:
        return {name, f"{stem_of(name)}_*", stem_of(name), "*"} & names

    for names, given in model.independences:
        own, other = covers(names, first), covers(names, second)
        is_one_name = own == other == {stem_of(first)}
        if own and other and not is_one_name and (conditionally or not given):
            return not (covers(given, first) or covers(given, second))
    return False


def parents_of(model: Model, name: str) -> list[str]:
    """The variables before this one that it may depend on. Those that others are conditioned on come first."""
    stem, indices = split(name)
    conditioners = {each for _, given in model.independences for each in given}
    separated = {stem_of(each) for names, _ in model.independences for each in names}
    known = sorted(
        (each for each in model.network if model.law_of(each.replace("*", "1")) is None),
        key=lambda each: (each not in conditioners, "*" in each, stem_of(each) not in separated, each),
    )
    own = name if name in known else stem + "_*" * len(indices)
    earlier = (
        [each.replace("*", str(indices[0]) if indices else "1") for each in known[: known.index(own)]]
        if own in known
        else []
    )
    if own != name and stem not in model.identical:
        earlier += [member(stem, (*indices[:-1], index)) for index in range(1, indices[-1])]
    strangers = [other for other in earlier if are_independent(model, name, other, conditionally=True)]
    # Depending on a variable that depends on a stranger would make this one depend on the stranger too.
    unrelated = {other for other in strangers if are_independent(model, name, other)}
    return [
        other
        for other in dict.fromkeys(earlier)
        if other not in strangers and other != name and not (unrelated and unrelated & set(parents_of(model, other)))
    ]


def tied_to(model: Model, name: str) -> list[str]:
    """The variables with a law that a stated probability ties this one to, as P(D | H = 1) = 0.1 does."""
    groups = ({node.name for node in subexpressions(subject) if node.is_Symbol} for subject in model.constraints)
    others = {other for group in groups if name in group for other in group - {name}}
    return sorted(other for other in others if model.law_of(other) and not are_independent(model, name, other))
