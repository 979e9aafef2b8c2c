"""What a document states without deriving it: laws, shapes, ranges, and the case that it goes on to treat."""

from __future__ import annotations

import re

from derive.checker.findings import Finding
from derive.checker.knowledge import Knowledge
from derive.checker.sides import UNREADABLE, reason_for
from derive.core.model import Model
from derive.documents.passages import Statement
from derive.notation.vocabulary import GREEK
from derive.notation.working.declarations import UnknownLaw, declare

_OPENS_CASE = re.compile(r"\b(for|if|when|case)\W*$", re.IGNORECASE)
_BOLD = re.compile(r"\\(?:mathbf|boldsymbol|bm|vec|pmb)\{\\?([A-Za-z]+)\}")
ORDERS = ("<", "<=", ">", ">=", "!=")
_NAME = r"\|?(\\(?!frac|int|sum|log|ln|exp|sqrt)[A-Za-z]+|[^\W\d_]+)(_\{?\w+\}?)?\|?"
_NAME_OR_NUMBER = re.compile(rf"[+-]?({_NAME}(,\s*{_NAME})*|[0-9./]+|\\frac\{{\d\}}\{{\d\}})")


def declares(statement: Statement) -> bool:
    signs = [link.sign for link in statement.links]
    if any(sign in ("~", "in", "perp", "gets") for sign in signs):
        return True
    is_range = all(sign in ORDERS for sign in signs) and not statement.follows
    is_bare = all(_NAME_OR_NUMBER.fullmatch(side) for side in statement.sides)
    is_listing = (
        signs == ["="]
        and bool(re.search(r",\s*(\\.?dots|\.\.|…)", statement.sides[1]))
        and statement.sides[1][0] not in "([\\"
    )
    is_case = statement.is_inline and signs == ["="] and bool(_OPENS_CASE.search(statement.lead)) and is_bare
    return (
        is_listing
        or is_case
        or (is_range and (statement.is_inline or (is_bare and bool(re.search("[a-z]", statement.text)))))
    )


def state(statement: Statement, knowledge: Knowledge) -> Finding:
    if statement.links[0].sign == "gets":
        return Finding("assumed", "an update")
    opens_case = statement.is_inline and bool(_OPENS_CASE.search(statement.lead))
    is_case = opens_case or (bool(knowledge.case) and statement.lead.strip(" ,") == "and")
    if opens_case and statement.links[0].sign in (*ORDERS, "="):
        knowledge.drop(set(knowledge.case))
    is_case &= statement.links[0].sign in (*ORDERS, "=")
    try:
        for text in _texts(statement):
            _supersede(text, knowledge)
            with knowledge.recording(is_stated=True, is_case=is_case) as model:
                declare(text, model)
    except UnknownLaw as error:
        return Finding("assumed", str(error))
    except UNREADABLE as error:
        return Finding("unchecked", f"this declaration was not understood: {reason_for(error)}")
    return Finding("assumed", "a declaration")


def _texts(statement: Statement) -> list[str]:
    signs, sides = [link.sign for link in statement.links], statement.sides
    if "~" in signs[1:] or (signs[0] == "~" and len(signs) > 1 and not re.match(r"\w+\(\w+\)$", sides[1])):
        # Y = cX ~ Gamma(...) defines Y. What follows the law is not checked.
        return [f"{sides[0]} = {sides[1]}"] if signs[0] == "=" else [f"{sides[0]} ~ {sides[1]}"]
    remarks = [proviso.text for proviso in statement.provisos]
    return [", ".join([statement.text, *remarks])] if signs[0] == "~" else [statement.text, *remarks]


def _supersede(text: str, knowledge: Knowledge) -> None:
    """A new range for the same names replaces one that the document stated before."""
    scratch = Model()
    try:
        declare(text, scratch)
    except UNREADABLE:
        return
    conditions = knowledge.model.conditions
    earlier = {(table, key) for table, key in knowledge.stated if table == "conditions" and key in conditions}
    contradicted = {entry for entry in earlier if conditions[entry[1]] in scratch.conditions.values()}
    trial = knowledge.model.copied()
    try:
        declare(text, trial)
    except UNREADABLE:
        knowledge.drop(contradicted)


def bold_names(text: str) -> list[str]:
    words = _BOLD.findall(text)
    return [
        name for word in words for name in ([word] if word in GREEK else word) if name not in ("E", "P", "I", "R", "S")
    ]
