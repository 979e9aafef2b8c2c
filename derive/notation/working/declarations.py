"""A declaration, from `% given:` or from the document's own statements, into a model."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations, product

from sympy import Expr, S, Symbol
from sympy.core.symbol import Str

from derive.core.errors import CannotDerive
from derive.core.forms import (
    Covariance,
    Listed,
    Unknown,
)
from derive.core.logic import AllOf, equation
from derive.core.model import (
    Definition,
    Independence,
    Model,
    key_of,
    stem_of,
)
from derive.core.nodes import Probability
from derive.notation.declarations import statements_in
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax, parse, without_guard
from derive.notation.typed_laws import heading_of
from derive.notation.working import definitions, dots, laws, names, ranges
from derive.notation.working.joints import add_joint
from derive.notation.working.long_tables import long_table, shortened
from derive.notation.working.reader import WorkingReader
from derive.notation.working.runs import bare, scripts_of

_IID = re.compile(r"(\\(text|mathrm)\{)?\b(iid|i\.i\.d\.?)(?(1)\})")
_IN_WORDS = re.compile(r"\b(random|independent|uncorrelated|events?|disjoint|symmetric|definite|constants?)\b")
_MOST_SEPARATED = 6
_TRAITS = ("symmetric", "diagonal", "orthogonal", "invertible", "definite", "one-hot")


def in_order(texts: Iterable[str], model: Model) -> list[str]:
    """Equations come last, and every name is known beforehand, so that the order of declarations does not matter."""
    texts = list(texts)
    for text in texts:
        with suppress(ValueError, CannotDerive, RecursionError):  # it is reported when it is declared
            _foresee(text, model)
    return sorted(texts, key=lambda text: re.match(r"(?:(?!~|\\sim).)*(?<![<>!])=", text) is not None)


def _foresee(text: str, model: Model) -> None:
    """Note which names are numbers and which are functions, before any declaration is read."""
    tree = parse(shortened(text), is_working=True)
    note_numbers(tree, model)
    head = (
        definitions.function_head(tree.parts[0], model) if tree.kind == "relation" and tree.operators == ["="] else None
    )
    if head is not None and head[0] not in "pP":
        model.functions.setdefault(head[0], Definition(head[1], Unknown(Str(head[0]), *head[1])))


def tree_of(text: str) -> Syntax:
    text = shortened(text)
    if _IN_WORDS.search(text):
        text = re.sub(r"\b(are|is|an?(?= [a-z]{3})|mutually|variables?|vectors?|matrix)\b", "", text).replace(
            " and ", ", "
        )
    return parse(_IID.sub("", text) if re.search(r"~|\\sim", text) else text, is_working=True)


def law_among(items: Sequence[Syntax]) -> int | None:
    return next((index for index, item in enumerate(items) if without_guard(item).kind == "law"), None)


def declare(text: str, model: Model) -> None:
    if table := long_table(text):
        add_joint(table, model)
        return
    label = re.match(r"\s*([PQ])\s*:", text)  # P: X ~ ...
    tree = tree_of(text[label.end() :] if label else text)
    note_numbers(tree, model)
    for items in statements_of(tree):
        law = law_among(items)
        if law is not None:
            laws.declare_law(items[:law], items[law], items[law + 1 :], model, label[1].lower() if label else "")
        elif items[-1].kind == "kind":
            _declare_kind([*items[:-1], items[-1].parts[0]], items[-1].parts[1].value, model)
        elif any(node.kind == "RELATION" and node.value == "perp" for item in items for node in item.walk()):
            _declare_perpendicular(items, model)
        elif heading_of(items[0]) and (len(items) > 1 or items[0].kind == "guarded"):
            laws.declare_density(items, model)
        elif len(items) == 1 and items[0].kind == "relation" and items[0].operators == ["="]:
            definitions.declare_equation(items[0], model)
        else:
            ranges.declare_ranges(items, model)


def split_statements(text: str) -> Iterator[list[Syntax]]:
    """The items of each statement in a line that has no words but "iid"."""
    return statements_of(parse(_IID.sub("", text), is_working=True))


def statements_of(tree: Syntax) -> Iterator[list[Syntax]]:
    """Names that say nothing themselves belong to the statement after them, as in x_1, ..., x_n ~ Exp(λ)."""
    waiting: list[Syntax] = []
    for items in statements_in(tree.items if tree.kind == "list" else (tree,)):
        waiting += items
        if any(node.kind in ("RELATION", "KIND", "TILDE") for item in items for node in item.walk()):
            yield waiting
            waiting = []
    if waiting:
        raise waiting[0].error("a declaration is needed here, such as theta > 0")


def note_numbers(tree: Syntax, model: Model) -> None:
    """A name that stands with no bracket after it is a number. ∂ℓ and ∇ℓ say nothing."""
    reader = WorkingReader(model)
    for node in tree.walk():
        if node.kind in ("sum", "term", "run") or node is tree or node.kind in ("group", "list", "relation", "given"):
            parts = node.parts if node.parts and node.kind not in ("power", "subscript") else (node,)
            for before, part, after in zip((None, *parts), parts, (*parts[1:], None), strict=False):
                is_called = after is not None and core_of(after).is_group("(", "[")
                is_differentiated = before is not None and core_of(before).is_name("partial", "nabla", "d")
                is_called |= part.is_name("E") and after is not None and core_of(after).is_name(*"XYZ")
                if core_of(part).kind in ("NAME", "accent") and not is_called and not is_differentiated:
                    _note_number(part, node, reader)


def _note_number(part: Syntax, parent: Syntax, reader: WorkingReader) -> None:
    before = part.place.text[: part.place.start]
    is_label = (parent.kind == "given" and parent.parts[1].value == "‖") or re.search(r"(_\{|\\sim|~)\s*$", before)
    if not is_label and not re.search(r"\^\{?\s*$", before):
        accent = [core_of(part).parts[0].value] if core_of(part).kind == "accent" else []
        core = core_of(bare(core_of(part).parts[1])) if accent else core_of(part)
        reader.model.numbers.add("_".join(filter(None, [core.value, *accent])))
        if (below := scripts_of(part).first("_")) is not None and below.kind == "NUMBER":
            reader.model.numbered.add(f"{core.value}_{below.value}")


def subjects_in(nodes: Sequence[Syntax], model: Model) -> list[Expr]:
    """The names that a declaration is about. x_1, ..., x_n is the family x_i, with its length."""
    reader = WorkingReader(model)
    nodes = [item for node in nodes for item in (node.items if node.is_group("(", "\\{") else (node,))]
    found = []
    for subject in dots.filled([dots.GAP if n.kind == "DOTS" else name_of(reader, n) for n in nodes], "list"):
        if isinstance(subject, Listed):
            model.lengths[stem_of(key_of(subject.body))] = subject.high
            model.sizes = [
                *model.sizes,
                *sorted(s.name for s in subject.high.free_symbols if s.name not in model.sizes),
            ]
            model.declared |= {symbol.name for symbol in subject.high.free_symbols}
            subject = subject.body
        model.declared.add(stem_of(key_of(subject)))
        found.append(subject)
    return found


def name_of(reader: WorkingReader, node: Syntax) -> Expr:
    name = names.name_in(reader, bare(node))
    if name is None or name.rest:
        raise node.error("a name is needed here")
    return name.symbol


def _declare_kind(nodes: Sequence[Syntax], word: str, model: Model) -> None:
    if nodes[-1].kind in ("relation", "kind") or word in ("integer", "positive", "real"):
        inner = nodes[-1].parts[0] if nodes[-1].kind in ("relation", "kind") else nodes[-1]
        if nodes[-1].kind == "relation":
            ranges.declare_ranges(nodes, model)
        nodes = [*nodes[:-1], inner]
    subjects = subjects_in(nodes, model)
    keys = [key_of(subject) for subject in subjects]
    stems = {stem_of(key) for key in keys}
    if word in _TRAITS:
        model.traits |= dict.fromkeys(keys, word)
        for key in keys:
            model.shapes.setdefault(key, (Symbol("K"),) if word == "one-hot" else (Symbol("n"),) * 2)
    elif word == "varies":
        model.varying |= set(keys)
    elif word == "pmf":
        model.measures |= dict.fromkeys(keys)
        model.numbers -= stems
    elif word in ("events", "disjoint"):
        model.events |= stems
        pairs = combinations(subjects, 2) if word == "disjoint" else ()
        model.constraints |= {Probability(AllOf(*(equation(event, 1) for event in pair))): S.Zero for pair in pairs}
    elif word == "uncorrelated":
        model.randoms |= stems
        model.constraints |= {Covariance(*pair): S.Zero for pair in combinations(subjects, 2)}
    elif word in ("integer", "positive", "real", "constant"):
        model.integers |= set(keys) if word == "integer" else set()
        model.reals |= stems if word in ("real", "constant") else set()
    else:
        model.randoms |= stems
        model.identical |= stems if word == "iid" else set()
        if word != "random":
            model.independences.append(Independence(frozenset(keys)))


def _declare_perpendicular(items: Sequence[Syntax], model: Model) -> None:
    """X ⊥ A, B | C says that X ⊥ A and X ⊥ B, given C and any of the others. It says nothing of A and B."""
    sections: list[list[Syntax]] = [[]]

    def add(node: Syntax) -> None:
        is_divided = node.kind == "given" or (node.kind == "relation" and node.operators == ["perp"])
        if not is_divided:
            sections[-1].append(node)
            return
        add(node.parts[0])
        sections.append([])
        add(node.parts[2])

    for item in items:
        add(item)
    if len(sections) not in (2, 3) or sum(map(len, sections[:2])) > _MOST_SEPARATED:
        raise items[0].error(f"write up to {_MOST_SEPARATED} variables around one ⊥, as in X ⊥ Y, Z | W")
    left, right, known = ([key_of(name) for name in subjects_in(nodes, model)] for nodes in (*sections, [])[:3])
    model.variables |= {*left, *right, *known}
    model.randoms |= {name for name in (*left, *right, *known) if name[0] in "XYZUVW"}
    for pair in product(left, right):
        others = [name for name in (*left, *right) if name not in pair]
        for more in (chosen for count in range(len(others) + 1) for chosen in combinations(others, count)):
            model.independences.append(statement := Independence(frozenset(pair), frozenset((*known, *more))))
            model.separations |= {statement: (tuple(left), tuple(right), tuple(known))} if others else {}
