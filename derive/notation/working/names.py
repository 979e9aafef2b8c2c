"""A name with its accents, subscripts and powers, and the scripts on anything else."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from sympy import Expr, Integer, S, Symbol, factorial, factorial2, pi

from derive.core.exact import substitute
from derive.core.forms import (
    CONSTANT,
    Derivative,
    Element,
    Grid,
    Identity,
    Labelled,
    Norm,
    Ones,
    Raised,
    SumOver,
    Transpose,
)
from derive.core.logic import Compare, IsInteger
from derive.core.model import entry_for
from derive.core.nodes import Applied, Decimal, Indicator, Maximum, Quotient, Word
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.vocabulary import FUNCTIONS, GREEK, OPERATORS
from derive.notation.working import integrals, moments, operators
from derive.notation.working.runs import bare, flatten, leaves, listed, scripts_of

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader

INDEX_LETTERS = frozenset("ijklmnt")
_CONSTANTS = {"e": S.Exp1, "pi": pi, "infinity": S.Infinity, "undefined": S.NaN, "gamma_E": S.EulerGamma}
_ACCENTS = ("hat", "bar", "star")
Marks = Sequence[tuple[str, Syntax]]


class Name(NamedTuple):
    stem: str
    indices: tuple[Expr, ...]
    # The scripts that are not part of the name.
    rest: Marks

    @property
    def symbol(self) -> Expr:
        return Element(Symbol(self.stem), *self.indices)


def read(reader: WorkingReader, factor: Syntax) -> Expr:
    if name := name_in(reader, factor):
        return scripted(reader, _meaning(reader, name, factor), name.rest)
    core, marks = scripts_of(factor)
    if core.kind == "accent" and core.parts[0].value == "bar":
        return scripted(reader, _sample_mean(reader.expression(core.parts[1])), marks)
    below = next((script for kind, script in marks if kind == "_"), None)
    others = [mark for mark in marks if mark[1] is not below]
    if below is None or below.is_name("+"):
        is_percent = core.kind == "NUMBER" and marks and marks[0][0] == "%"
        return scripted(reader, Decimal.of(core.value) if is_percent else reader.atom(core), marks)
    if core.is_group("‖"):
        order = S(2) if below.is_name("F") else reader.expression(below)
        return scripted(reader, Norm(reader.expression(core.parts[1]), order), others)
    if core.is_group("<"):
        return scripted(reader, moments.expectation(reader, core, below), others)
    if core.kind == "NUMBER" and core.value in "01":
        return scripted(reader, Ones(reader.expression(below)) if core.value == "1" else S.Zero, others)
    indices = indices_in(reader, below)
    if indices is None or (any(kind == "^" for kind, _ in marks) and not core.is_group("(")) or indices == [0]:
        return integrals.evaluated(reader, reader.atom(core), factor)
    return scripted(reader, Element(reader.atom(core), *indices), others)


def _sample_mean(formula: Expr) -> Expr:
    """A bar over x² or xy."""
    i = Symbol("ı")
    data = {symbol: Element(symbol, i) for symbol in formula.free_symbols if symbol.name in "xyzXYZ"}
    if not data:
        raise ValueError("a bar over a formula needs data in it, such as x or y")
    count = SumOver(Raised(min(data.values(), key=str), 0), i)
    return Labelled(Applied(Word.of("mean"), formula), Quotient(SumOver(substitute(formula, data), i), count))


def name_in(reader: WorkingReader, factor: Syntax) -> Name | None:
    core, marks = scripts_of(factor)
    accents = []
    while core.kind == "accent" or (core.is_group("{") and core_of(bare(core)).kind in ("NAME", "accent")):
        accents += [core.parts[0].value] if core.kind == "accent" else []
        core, inner = scripts_of(bare(core.parts[1]))
        if "bar" in accents and any(kind == "^" for kind, _ in inner):
            return None
        marks = (*inner, *marks)
    if core.kind != "NAME":
        return None
    is_script_l = core.value == "L" and "mathcal" in core.place.excerpt
    parts, indices, rest = ["ℒ" if is_script_l else core.value, *filter(None, accents)], [], []
    for kind, script in marks:
        if kind in _ACCENTS:
            parts.append(kind)
        elif (
            script.is_name("+", "-")
            and "^" in script.place.excerpt
            and not (parts[0] in "XYZ" or reader.model.is_random(parts[0]))
        ):
            parts.append("plus" if script.value == "+" else "minus")
        elif kind == "_" and not script.is_name("+", "-"):
            found = None if _is_posterior(reader, parts[0], script) else indices_in(reader, script)
            indices += found or []
            parts += [_label(script)] * (found is None)
        elif kind == "^" and (datum := _datum(reader, parts[0], script)):
            indices[:0] = datum
        elif kind == "^" and script.kind == "NAME" and re.fullmatch("MLE?|MAP|new|old", script.value):
            parts.append(script.value)
        else:
            rest.append((kind, script))
    return Name("_".join(parts), tuple(indices), rest)


def _is_posterior(reader: WorkingReader, letter: str, script: Syntax) -> bool:
    """Beside a_0 and no a_1, a_n is one more name."""
    numbers = reader.model.numbered
    is_free = script.is_name("n", "N") and Symbol(script.value) not in reader.bound and letter not in "xyzXYZ"
    return is_free and f"{letter}_0" in numbers and f"{letter}_1" not in numbers


def _label(script: Syntax) -> str:
    label = "".join(leaf.value if leaf.value.isalnum() else "ǀ" * (leaf.kind == "GIVEN") for leaf in leaves(script))
    label = label.replace("bullet", "•")
    return f"order{label}" if script.is_group("(") else label or "sub"


def indices_in(reader: WorkingReader, script: Syntax) -> list[Expr] | None:
    """The indices that a subscript holds, or None if it is a label, as in σ_X or θ_ML."""
    known = INDEX_LETTERS | {symbol.name for symbol in reader.bound} | set(reader.model.sizes)
    known |= reader.model.integers | {
        s.name for c in reader.model.conditions for i in c.atoms(IsInteger) for s in i.args if s.is_Symbol
    }
    indices: list[Expr] = []
    for item in listed(script):
        if item.kind == "sum":
            indices.append(reader.expression(item))
            continue
        for part in flatten(item):
            if part.kind == "NUMBER" and part.value.isdigit():
                indices.append(Integer(part.value))
            elif part.kind == "NAME" and (part.value in known or (len(part.value) == 2 and set(part.value) <= known)):
                indices += map(Symbol, [part.value] if part.value in known else part.value)
            elif part.is_name("N", "K") and len(flatten(item)) == 1:
                indices.append(Symbol(part.value))
            elif part.kind in ("subscript", "power") and (inner := name_in(reader, part)) and inner.indices:
                if not inner.stem.islower() or inner.rest or inner.stem in GREEK:
                    return None
                indices.append(inner.symbol)
            else:
                return None
    return None if len(indices) > 3 or script.place.excerpt in ("min", "init", "kl") else indices


def _datum(reader: WorkingReader, stem: str, exponent: Syntax) -> list[Expr] | None:
    """x^{(i)}, and x^i under a sum over data."""
    if exponent.is_group("(", "[") and stem != "e" and exponent.parts[1].kind in ("NAME", "NUMBER", "sum"):
        inner = exponent.parts[1]
        is_braced = inner.place.text[: exponent.place.start].rstrip().endswith("{")
        found = indices_in(reader, inner) if is_braced or inner.is_name("i", "j") else None
        is_index = found and all(symbol.name in INDEX_LETTERS for symbol in found[0].free_symbols)
        is_usual = inner.kind != "sum" or (bool(re.fullmatch(r"[tkl]\s*[+-]\s*1", inner.place.excerpt)) and stem != "x")
        is_clear = inner.kind == "NAME" and inner.value in "ij"
        return found if is_index and (is_clear or is_usual != bool(reader.choose("index"))) else None
    if (
        exponent.kind == "NAME"
        and Symbol(exponent.value) in reader.bound
        and stem in "xyXY"
        and exponent.value in "ijn"
    ):
        return [Symbol(exponent.value)] if is_data(reader, stem) != bool(reader.choose("index")) else None
    return None


def is_data(reader: WorkingReader, stem: str) -> bool:
    model = reader.model
    return stem in model.lengths or f"{stem}_*" in model.shapes or f"{stem}_*" in model.laws


def _meaning(reader: WorkingReader, name: Name, factor: Syntax) -> Expr:
    stem, symbol, model = name.stem, name.symbol, reader.model
    if stem in FUNCTIONS or stem in OPERATORS or stem == "at":
        raise factor.error(f"'{factor.place.excerpt}' needs something to act on")
    if symbol in reader.bound or (stem in model.declared and not (stem == "pi" and not _has_range(reader, "pi"))):
        return symbol
    if entry_for(model.definitions, stem) is not None:
        return symbol
    if not name.indices and stem in _CONSTANTS:
        return _CONSTANTS[stem]
    if re.fullmatch(r"\w_\w•", stem):  # a row of a matrix
        return Transpose(symbol)
    if stem in ("const", "constant"):
        return CONSTANT
    if stem == "gamma" and not name.indices and reader.choose("gamma"):
        return S.EulerGamma
    if stem == "delta" and len(name.indices) == 2:
        return Labelled(symbol, Indicator(Compare(name.indices[0], "=", name.indices[1])))
    if re.fullmatch("(I|indicator)(_[a-zA-Z])?", stem) and len(name.indices) < 2:
        size = name.indices or ([Symbol(stem[-1])] if "_" in stem else [])
        return (Identity if stem[0] == "I" else Ones)(*size)
    return symbol


def _has_range(reader: WorkingReader, name: str) -> bool:
    return frozenset({name}) in reader.model.conditions.values() or bool(reader.model.shapes.get(name))


def scripted(reader: WorkingReader, value: Expr, marks: Marks) -> Expr:
    previous = ""
    for kind, script in marks:
        if kind == "top" or (kind == "^" and _is_transpose(reader, script)):
            # (a, b)^T is a column, as (a, b) is.
            value = value if isinstance(value, Grid) and previous == "" and _is_tuple(script) else Transpose(value)
        elif kind == "^" and script.kind == "sum" and len(script.parts) == 2 and script.parts[1].is_name("T", "top"):
            value = Transpose(Raised(value, -1))
        elif kind == "^":
            value = Raised(value, reader.expression(script))
        elif kind == "!":
            value = factorial2(value.args[0], evaluate=False) if previous == "!" else factorial(value, evaluate=False)
        elif kind == "%":
            value = Quotient(value, 100)
        elif kind == "'":
            value = _primed(reader, value)
        elif script.is_name("+"):
            value = Maximum(value, 0)
        elif kind == "_" and (indices := indices_in(reader, script)):
            value = Element(value, *indices)
        else:
            raise script.error("this script cannot be read here")
        previous = kind
    return value


def _primed(reader: WorkingReader, value: Expr) -> Expr:
    """A prime is a derivative, or part of a name, unless it can only be a transpose."""
    letters = {symbol.name for symbol in value.free_symbols}
    has_matrix = not value.is_Symbol and any(letter[0].isupper() for letter in letters)
    if has_matrix != bool(reader.choose("transpose")):
        return Transpose(value)
    own = reader.model.definition_of(value) if value.is_Symbol else None
    if own is not None and value.name in "yf" and own.body.free_symbols == {Symbol("x")}:
        return Derivative(value, Symbol("x"), 1)
    if value.is_Symbol:
        return Symbol(f"{value.name}_prime")
    if letters & set("fgh"):
        raise ValueError("write the argument of each function, as in f(x)")
    return Derivative(value, operators.likely_variable(reader, value), 1)


def _is_tuple(script: Syntax) -> bool:
    return "matrix" not in script.place.text[: script.place.start][-20:]


def _is_transpose(reader: WorkingReader, script: Syntax) -> bool:
    is_doubtful = script.is_name("T") and script.place.excerpt == "T" and "T" in reader.model.numbers
    return script.is_name("T", "top") and not (is_doubtful and reader.choose("transpose"))
