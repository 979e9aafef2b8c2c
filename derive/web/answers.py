"""A question from the page to what the page shows."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from html import escape
from typing import Any, cast

from derive.api.checking import Report, check_text
from derive.api.derivation import Derivation
from derive.api.verbs import check
from derive.checker.document import Memory
from derive.core.errors import CannotDerive, InputError, Place
from derive.core.style import Options
from derive.render.html import element, formula, wrappable
from derive.render.html_marks import marks_as_html
from derive.web.forms import call_for, forms

# Only the values of "html" and "problem" are HTML.
Reply = dict[str, str | bool]

_CONTEXT = 60
# So that an edit to one section of a homework leaves the others as they were marked.
_SECTIONS: Memory = {}
_COMMAND_ADVICE = "pasted text has no folder; give a root folder"
_PAGE_ADVICE = "the page reads no files; open that one together with this, or paste it here"


def reply_to(question: Any) -> Reply:
    """With "verify", the reply is the numeric check of the derivation, which the page asks for once that is shown."""
    try:
        if not isinstance(question, dict):
            raise InputError("a question is a verb with its fields")
        found = _worked(json.dumps([question.get("verb"), question.get("fields")]))
        if isinstance(found, Report):
            return {"html": marks_as_html(found)}
        return _verified(found) if question.get("verify") else _shown(found, question.get("style", {}))
    except InputError as error:
        return _problem(error.message, _underlined(error.place) if error.place else "")
    except CannotDerive as error:
        steps = [
            element("li", "", element("div", "formula", formula(wrappable(s.latex), s.text)), escape(s.reason))
            for s in error.steps
        ]
        return _problem(f"cannot derive this: {error}", element("ol", "so-far", *steps) if steps else "")
    except Exception as error:  # a fault of ours must not cost the student a warm worker
        return _problem(f"internal error: {error!r}")


def warm_up() -> None:
    """Load what the first question would otherwise wait for."""
    for verb in ("check", "mean", "mle", "grad"):
        question = {"verb": verb, "fields": next(iter(forms()[verb]["examples"].values()))}
        reply_to(question)
        reply_to(question | {"verify": True})


@lru_cache(maxsize=4)
def _worked(question: str) -> Derivation | Report:
    verb, arguments = call_for(*json.loads(question))
    if verb is not check:
        derivation: Derivation = verb(**arguments)
        return derivation
    report = check_text(arguments["source"], arguments.get("given"), memory=_SECTIONS)
    rows = (replace(row, message=row.message.replace(_COMMAND_ADVICE, _PAGE_ADVICE)) for row in report.rows)
    return replace(report, rows=tuple(rows))


def _shown(derivation: Derivation, style: Any) -> Reply:
    if not isinstance(style, dict) or not style.keys() <= Options.__optional_keys__:
        raise InputError(f"a style has only {', '.join(sorted(Options.__optional_keys__))}")
    options = cast(Options, style)
    reply: Reply = {"html": derivation.html(**options), "latex": derivation.latex(**options)}
    if 0 < (options.get("hint") or 0) <= len(derivation.steps):
        return reply | {"is_hint": True}
    # A result that has no code is still worth showing.
    with suppress(CannotDerive):
        reply["numpy"] = derivation.python()
    return reply


def _verified(derivation: Derivation) -> Reply:
    report = derivation.verify()
    return {"verification": str(report), "verdict": "holds" if report.ok else "fails" if report.failed else "unchecked"}


def _problem(message: str, details: str = "") -> Reply:
    return {"problem": element("p", "", escape(message)) + details}


def _underlined(place: Place) -> str:
    end = min(place.end, place.start + 2 * _CONTEXT)
    before, after = place.text[: place.start][-_CONTEXT:], place.text[end:][:_CONTEXT]
    marked = element("mark", "", escape(place.text[place.start : end]) or " ")
    return element("pre", "", escape(before), marked, escape(after))
