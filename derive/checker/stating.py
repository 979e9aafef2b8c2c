"""What a document states without deriving it: laws, shapes, ranges, and the case that it goes on to treat."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sympy import Symbol

from derive.checker.findings import Finding
from derive.checker.knowledge import Knowledge
from derive.checker.sides import reason_for
from derive.core.errors import CannotDerive, InputError
from derive.core.model import Model
from derive.documents.passages import Statement
from derive.notation.syntax import parse, without_guard
from derive.notation.typed_laws import heading_of
from derive.notation.vocabulary import GREEK
from derive.notation.working.declarations import declare
from derive.notation.working.laws import UnknownLaw
from derive.notation.working.reader import WorkingReader

_OPENS_CASE = re.compile(r"\b(for|if|when|case)\W*$", re.IGNORECASE)
_BOLD = re.compile(r"\\(?:mathbf|boldsymbol|bm|vec|pmb)\{\\?([A-Za-z]+)\}")
_STAND_IN = Symbol("c_0000")
ORDERS = ("<", "<=", ">", ">=", "!=")
_NAME = r"\|?(\\(?!frac|int|sum|log|ln|exp|sqrt)[A-Za-z]+|[^\W\d_]+)(_\{?\w+\}?)?\|?"
_NAME_OR_NUMBER = re.compile(rf"[+-]?({_NAME}(,\s*{_NAME})*|[0-9./]+|\\frac\{{\d\}}\{{\d\}})")


def declares(statement: Statement) -> bool:
    signs = [link.sign for link in statement.links]
    if any(sign in ("~", "in", "perp") for sign in signs) or signs == ["gets"]:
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
        for text in _texts(statement, knowledge.model):
            if "~" not in text:
                _supersede(text, knowledge)
            with knowledge.recording(is_stated=True, is_case=is_case) as model:
                declare(text, model)
    except UnknownLaw as error:
        knowledge.in_unknown_law |= set(re.findall(r"[^\W\d_]+", statement.text))
        return Finding("assumed", str(error))
    return Finding("assumed", "a declaration")


def declare_given(text: str, model: Model) -> None:
    """The formula of a density may hold what only working can, as a posterior's holds Σ (xᵢ − t)²."""
    try:
        declare(text, model)
    except CannotDerive:
        tree = parse(text, is_working=True)
        first = without_guard(tree.items[0] if tree.kind == "list" else tree)
        heading = heading_of(first.operands[1]) if first.kind == "law" else None
        if heading is None or heading.is_proportional or heading.body.is_group("cases"):
            raise
        # The range is read around a stand-in, which the formula then replaces.
        place, laws = heading.body.place, dict(model.laws)
        declare(f"{text[: place.start]}{_STAND_IN}{text[place.end :]}", model)
        formula = {_STAND_IN: WorkingReader(model).expression(heading.body)}
        model.laws |= {key: law.substituted(formula) for key, law in model.laws.items() if law is not laws.get(key)}


def not_understood(error: BaseException) -> Finding:
    return Finding("unchecked", f"this was not understood: {reason_for(error)}")


def _conditional_law(sides: Sequence[str], model: Model) -> list[str]:
    """Beside a declared law, it is only a consequence."""
    law = model.law_of(re.sub(r"[{}\s]", "", re.split(r"\\mid|\|", sides[0])[0]))
    return [] if law and not law.branches else [f"{sides[0]} = {sides[1]} ~ {sides[2]}"]


def _texts(statement: Statement, model: Model) -> list[str]:
    signs, sides = [link.sign for link in statement.links], statement.sides
    if "~" in signs[1:] or (signs[0] == "~" and len(signs) > 1 and not re.match(r"\w+\(\w+\)$", sides[1])):
        if signs == ["=", "~"] and re.search(r"\\mid|\|", sides[0]):  # X | Y = y ~ N(...)
            return _conditional_law(sides, model)
        # Y = cX ~ Gamma(...) defines Y. What follows the law is not checked.
        return [f"{sides[0]} = {sides[1]}"] if signs[0] == "=" else [f"{sides[0]} ~ {sides[1]}"]
    remarks = [proviso.text for proviso in statement.provisos]
    return [", ".join([statement.text, *remarks])] if signs[0] == "~" else [statement.text, *remarks]


def _supersede(text: str, knowledge: Knowledge) -> None:
    """A range that contradicts what the document stated before of the same names replaces it."""
    try:
        declare(text, knowledge.model.copied())
    except InputError:
        declare(text, alone := Model())
        ranges = knowledge.model.conditions
        knowledge.drop(
            {(table, key) for table, key in knowledge.stated if ranges.get(key) in alone.conditions.values()}
        )


def note_bold_names(statement: Statement, knowledge: Knowledge) -> None:
    """An undeclared bold letter is a vector, or a matrix if it is a capital and not random."""
    text, known = statement.text, {*knowledge.model.shapes, *knowledge.model.declared, *"EPIRS"}
    letters = {letter for word in _BOLD.findall(text) for letter in ([word] if word in GREEK else word)}
    has_moments = re.search(r"\\mathbb\{E\}|Cov|Var", text) is not None
    for name in sorted(letters - known):
        with knowledge.recording(is_stated=True) as model:
            is_matrix = name[0].isupper() and not (model.is_random(name) or (has_moments and name in "XYZ"))
            is_data = not is_matrix and re.search(rf"{name}\}}(_|\^\{{\()", text) is not None
            size = next((sizes[-1] for sizes in model.shapes.values() if sizes), Symbol("d"))
            model.shapes.setdefault(name + "_*" * is_data, (size,) * (1 + is_matrix))
            model.traits |= {name: "definite"} if name in ("Sigma", "Lambda") else {}
