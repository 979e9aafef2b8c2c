"""Where a question is read more strictly than working is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sympy import Basic, S

from derive.core.errors import InputError, Place
from derive.core.logic import Compare
from derive.core.nodes import Binder, Sum, subexpressions


@contextmanager
def pointing_at(text: str) -> Iterator[None]:
    """What the reader of documents cannot read is the user's error."""
    from derive.notation.working.laws import UnknownLaw  # a question about one law never loads that reader

    try:
        yield
    except InputError:
        raise
    except (ValueError, UnknownLaw) as error:
        raise InputError(str(error).partition(", so it is")[0], Place.whole(text)) from None


def require_sound_terms(formula: Basic) -> None:
    """∞ may end a range or be compared with, and nothing else. No range may end at its own variable."""
    for node in subexpressions(formula):
        if isinstance(node, Sum) and any(node.variable in end.free_symbols for end in (node.low, node.high)):
            raise InputError(f"{node.variable} is both the index of a sum and one of its limits")
        parts = node.args[:1] if isinstance(node, Binder) else () if isinstance(node, Compare) else node.args
        if S.Infinity in parts or S.NegativeInfinity in parts:
            raise InputError("∞ is not a number, and cannot stand in a formula")
