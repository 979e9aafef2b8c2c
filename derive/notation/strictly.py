"""Using the reader of documents for a question, where what it cannot read is the user's error."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from derive.core.errors import InputError, Place
from derive.notation.working.laws import UnknownLaw


@contextmanager
def pointing_at(text: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, UnknownLaw) as error:
        raise InputError(str(error).partition(", so it is")[0], Place.whole(text)) from None
