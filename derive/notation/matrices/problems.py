"""The text of a question about a function, to its formula, its variables and what is declared."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from sympy import Basic, Expr, Integer, S, Symbol

from derive.core import forms
from derive.core.errors import CannotDerive, InputError, Place
from derive.core.exact import exact_decimals, fresh_symbol, substitute
from derive.core.forms import Element
from derive.core.logic import AllOf, Compare, IsInteger
from derive.core.model import INDICES, Definition, Model, key_of, split
from derive.core.nodes import Applied, Binder, Factors, Quotient, Sum, contains, subexpressions
from derive.core.space import Space
from derive.core.tensors import Blocks, is_scalar, names_in, stem_of
from derive.notation.as_read import as_read
from derive.notation.expressions import core_of
from derive.notation.matrices.losses import named_loss
from derive.notation.matrices.shaping import Shaper
from derive.notation.printing import text
from derive.notation.strictly import pointing_at
from derive.notation.syntax import Syntax, parse
from derive.notation.working.declarations import declare, in_order, name_of, note_numbers
from derive.notation.working.definitions import function_head
from derive.notation.working.reader import WorkingReader
from derive.notation.working.runs import Items, bare, scripts_of
from derive.notation.working.shapes import infer_shapes

_RAISED_INDEX = re.compile(r"([A-Za-z])\}?(?:_(?:\w|\{\w+\}))?\^\{?\([ij]\)")
_BOLD = re.compile(r"\{?\\(mathbf|boldsymbol|bm|vec)\b")
_LAYER = re.compile("W[xhaz]|X(w|beta|theta)")
_RUNNING = re.compile(r"(?:sum|prod|Σ|∑)_[{(]?\s*([A-Za-z])")


@dataclass
class Problem:
    space: Space
    # The function's name and formula.
    name: Symbol
    formula: Expr
    variables: list[Expr]
    # Each as (left side, right side).
    constraints: list[tuple[Expr, Expr]] = field(default_factory=list)
    # Every name that is given a number, whether or not the formula uses it.
    constants: dict[Symbol, Expr] = field(default_factory=dict)


class _PlacingReader(WorkingReader):
    """It remembers where each part of a formula stands."""

    def __init__(self, model: Model, choices: dict[str, int]) -> None:
        super().__init__(model, choices)
        self.places: dict[Basic, Place] = {}
        self.spectral: set[Basic] = set()

    def _placed(self, value: Expr, items: Items, rest: Items) -> None:
        self.places.setdefault(value, items[0].through(items[len(items) - len(rest) - 1]))

    def terms(self, items: Items) -> Expr:
        self._placed(value := super().terms(items), items, ())
        return value

    def product(self, items: Items) -> tuple[Expr, Items]:
        value, rest = super().product(items)
        self._placed(value, items, rest)
        return value, rest

    def factor(self, items: Items) -> tuple[Expr, Items]:
        value, rest = super().factor(items)
        self._placed(value, items, rest)
        order = scripts_of(items[0]).first("_")
        if core_of(items[0]).is_group("‖") and order is not None and order.value == "2":
            self.spectral.add(next(node for node in subexpressions(value) if isinstance(node, forms.Norm)))
        return value, rest


class Texts:
    """Reads the parts of one question. Where working would be read both ways, a question is refused."""

    def __init__(self, given: Sequence[str], others: Sequence[str]) -> None:
        self.model, self.given = Model(), list(given)
        self.places: dict[Basic, Place] = {}
        self.spectral: set[Basic] = set()
        # The entries of a vector of known length, which the formula need not all use.
        self.entries: list[Expr] = []
        for other in others:
            note_numbers(parse(other, is_working=True), self.model)
        for line in in_order(given, self.model):
            with pointing_at(line):
                declare(line, self.model)
            _require_sizes(self.model, line)
        self._note_indices([*others, *given], others[1:])
        for tree in (parse(line, is_working=True) for line in given):
            if tree.kind == "relation" and tree.operators == ["="] and self._defines(tree.parts[0]):
                self._redefine(tree)

    def _note_indices(self, texts: Sequence[str], variables: Sequence[str]) -> None:
        """Any letter is an index under a vector, a bracket as in softmax(z)_c, or a variable that is summed."""
        model, running = self.model, set(_RUNNING.findall(" ".join(texts)))
        nodes = (node for each in texts for node in parse(each, is_working=True).walk() if node.kind == "subscript")
        pairs = [(node.parts[0], bare(node.parts[2])) for node in nodes]
        summed = {base.value for base, script in pairs if script.is_name(*running)}
        summed &= {core_of(parse(each, is_working=True)).value for each in variables}
        for base, script in pairs:
            if script.kind != "NAME" or len(script.value) > 1 or model.shapes.get(script.value):
                continue
            own = f"{base.value}_{script.value}"
            is_vector = len(model.shapes.get(base.value, ())) == 1 or base.is_group("(")
            is_likely = base.value in summed or isinstance(self.model.body_of(base.value), forms.Softmax)
            if is_vector or (is_likely and own not in model.shapes and own not in model.definitions):
                model.integers.add(script.value)

    def _defines(self, left: Syntax) -> bool:
        return core_of(left).kind in ("NAME", "accent") and left.kind != "run"

    def _redefine(self, tree: Syntax) -> None:
        """A definition is read as strictly as the formula."""
        key = key_of(name_of(WorkingReader(self.model), tree.parts[0]))
        if key not in self.model.definitions:
            raise tree.error(f"{tree.parts[0].place.excerpt} is defined in terms of itself")
        self.model.definitions[key] = self.model.definitions[key]._replace(body=self.formula(tree.parts[2]))

    def _read(self, tree: Syntax, choices: dict[str, int]) -> tuple[Expr, _PlacingReader]:
        reader = _PlacingReader(self.model, choices)
        try:
            return reader.expression(tree), reader
        except ValueError as error:
            raise error if isinstance(error, InputError) else tree.error(str(error)) from None

    def formula(self, tree: Syntax) -> Expr:
        choices: dict[str, int] = {}
        value, reader = self._read(tree, choices)
        calls = [node for node in subexpressions(value) if isinstance(node, forms.Unknown)]
        if calls and "call" in reader.doubts and all(map(_may_be_product, calls)):
            choices["call"] = 1
            value, reader = self._read(tree, choices)
        for doubt in ("slash", "argument", "sign"):
            if doubt in reader.doubts and (other := self._read(tree, choices | {doubt: 1})[0]) != value:
                raise tree.error(f"this can be read in two ways: {as_read(value)} or {as_read(other)}; add brackets")
        if "pairs" in reader.doubts and {Symbol("i"), Symbol("j")} & value.free_symbols:
            other, pairwise = self._read(tree, choices | {"pairs": 1})
            value, reader = (other, pairwise) if other.free_symbols < value.free_symbols else (value, reader)
        self.places |= reader.places
        self.spectral |= reader.spectral
        return value

    def _called(self, node: Basic) -> Any:
        """With the formula of each function that the user has defined, so that shapes can be followed into it."""
        parts = [self._called(part) for part in node.args]
        if isinstance(node, Applied) and (own := self.model.definition_of(node)):
            if len(parts) - 1 != len(own.parameters):
                raise InputError(f"{parts[0]} takes {len(own.parameters)} argument(s)", self.places.get(node))
            called = _with_arguments(self._called(own.body), own.bindings(tuple(parts[1:])))
        else:
            called = _with_parts(node, parts)
        if node in self.places:
            self.places.setdefault(called, self.places[node])
        self.spectral |= {called} if node in self.spectral else set()
        return called

    def _define_means(self, nodes: Sequence[Basic]) -> None:
        """Beside a sum over xᵢ, x̄ is their mean."""
        model, present = self.model, set(nodes)
        for node in (node for node in nodes if isinstance(node, Sum | forms.SumOver)):
            for datum in (part for part in subexpressions(node) if part.args[1:] == (node.variable,)):
                name = f"{datum.args[0]}_bar"
                if isinstance(datum, Element) and Symbol(name) in present and name not in model.declared:
                    mean = Quotient(*(node.func(body, *node.args[1:]) for body in (datum, S.One)))
                    model.definitions.setdefault(name, Definition((), mean))

    def _hints(self, nodes: Sequence[Basic]) -> list[Basic]:
        """Bold names are arrays, and so are the factors of Wx and Xβ."""
        names = (node for node in nodes if isinstance(node, Symbol | Element | forms.Transpose))
        bold = [name for name in names if name in self.places and _BOLD.match(self.places[name].excerpt)]
        products = (node for node in nodes if isinstance(node, Factors) and node.args[0].is_Symbol)
        undeclared = (node for node in products if split(node.args[0].name)[0] not in self.model.declared)
        return bold + [
            node for node in undeclared if _LAYER.fullmatch("".join(key_of(f).partition("_")[0] for f in node.args))
        ]

    def names(self, texts: Sequence[str]) -> list[Expr]:
        found = []
        for tree in (parse(each, is_working=True) for each in texts):
            for item in tree.items if tree.kind == "list" or tree.is_group("(", "[") else (tree,):
                is_variance = item.kind == "power" and item.parts[2].value == "2"
                found.append(
                    forms.Raised(name_of(WorkingReader(self.model), item.parts[0]), 2)
                    if is_variance
                    else name_of(WorkingReader(self.model), item)
                )
                self.places[found[-1]] = item.place
        return list(dict.fromkeys(found))

    def typed(self, formulas: Sequence[Expr], variables: Sequence[Expr]) -> tuple[Space, list[Expr], list[Expr]]:
        model = self.model
        if model.functions:
            formulas = list(map(self._called, formulas))
            model.definitions |= {k: own._replace(body=self._called(own.body)) for k, own in model.definitions.items()}
        self._define_means(list(model.unfolded(*formulas)))
        # z₁ may be an entry of a z that is defined.
        stems = dict.fromkeys(split(node.name)[0] for node in model.unfolded(*formulas) if node.is_Symbol)
        roots = [*formulas, *(Symbol(stem) for stem in stems if stem in model.definitions)]
        traits, nodes = dict(model.traits), list(model.unfolded(*roots))
        declared = {
            key
            for key, sizes in model.shapes.items()
            if key not in traits or all(s.is_number or str(s) in model.sizes for s in sizes)
        }
        for key, own in model.definitions.items():
            if isinstance(own.body, forms.Grid):
                model.shapes.setdefault(key, (Symbol("n"),) * (1 + (len(own.body.args[0].args) > 1)))
        infer_shapes(formulas[:1], nodes, model, self._hints(nodes))
        model.traits = traits  # symmetry is used only when it is declared
        model.shapes.pop("#I", None)
        shaper = Shaper(model, model.shapes.keys() - declared, roots, variables, self.places, self.spectral)
        has_arrays = bool(model.shapes) or any(isinstance(node, forms.Over | forms.Element) for node in nodes)
        for _ in range(1 + has_arrays):
            shaper.name_sizes()
            shaper.restart()
            typed = [shaper.typed(formula) for formula in formulas]
            names = [self._variable(name, shaper, typed) for name in variables]
        shaper.sizes_of_values()
        space = shaper.space
        space.conditions = _ranges(
            [stated for each in model.conditions if (stated := _condition(each, shaper)) is not None], space
        )
        space.conditions += [IsInteger(name) for name in names if name.is_Symbol and name.name in model.integers]
        space.raised = {
            Symbol(stem) for place in set(self.places.values()) for stem in _RAISED_INDEX.findall(place.text)
        }
        return space, typed, names

    def _variable(self, name: Expr, shaper: Shaper, formulas: list[Expr]) -> Expr:
        present = set().union(*map(shaper.space.uses, formulas))
        shaper.place = self.places.get(name)
        stem = name.args[0] if name.args else name
        if stem in self.entries:
            return shaper.typed(name)
        is_known = {stem, Symbol(split(stem.name)[0])} & shaper.present or stem in present
        if stem in shaper.indices - present:
            raise shaper.error(f"{text(stem)} is the index of a sum, and has no derivative")
        variable = shaper.typed(stem if isinstance(name, forms.Raised) else name) if is_known else stem
        if not is_known or (stem_of(variable) not in present and stem not in shaper.present):
            names = sorted(symbol.name for symbol in present if symbol.name[0] != "#")
            nearest = [each for each in names if each.lower() == stem.name.lower()] or get_close_matches(
                stem.name, names, 1, 0.5
            )
            advice = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(names) or 'no names'}"
            raise shaper.error(f"the formula does not contain {text(stem)}; {advice}")
        return variable**2 if isinstance(name, forms.Raised) else variable


def _require_sizes(model: Model, line: str) -> None:
    for size in (size for sizes in model.shapes.values() for size in sizes):
        plain = exact_decimals(size)
        if (plain.is_number and not (plain.is_Integer and plain > 0)) or model.shapes.get(str(plain)):
            raise InputError(f"a size is a positive integer or a letter, and not {text(size)}", Place.whole(line))


def _may_be_product(call: forms.Unknown) -> bool:
    """L(x − y) may be, but nobody brackets a lone factor as in R(w)."""
    return call.args[0].name not in ("f", "g", "h", "phi") and not isinstance(call.args[-1], Symbol | Element)


def _with_parts(node: Basic, parts: Sequence[Basic]) -> Basic:
    if tuple(parts) == node.args:
        return node
    return node.func(*parts, evaluate=False) if node.is_Function else node.func(*parts)


def _with_arguments(body: Basic, values: Mapping[Any, Expr]) -> Basic:
    """A sum in a function's formula must not capture an index of the arguments."""
    if body in values:
        return values[body]
    if isinstance(body, Binder):
        incoming = set().union(*(value.free_symbols for value in values.values()))
        taken = incoming | body.atoms(Symbol)
        index = fresh_symbol("j k l m r", taken) if body.variable in incoming else body.variable
        values = {**values, body.variable: index}
    return _with_parts(body, [_with_arguments(part, values) for part in body.args])


def _ranges(conditions: list[Basic], space: Space) -> list[Basic]:
    """Without those of the indices, which their arrays settle, and with y ∈ ℤ, 0 ≤ y ≤ K as one."""
    indices = {stem_of(index): low for index, (low, _) in space.ranges.items()}
    sizes = {IsInteger(length) for array in space.arrays.values() for length in array.axes}
    for link in (link for each in conditions if isinstance(each, Compare) for link in each.links):
        if link[:2] == (0, "<=") and indices.get(stem_of(link[2])) == 1:
            raise InputError(f"{text(stem_of(link[2]))} is an index, and indices count from 1")
    kept = [each for each in conditions if names_in(each).isdisjoint(indices) and each not in sizes]
    for whole in [each for each in kept if isinstance(each, IsInteger)]:
        if span := next((each for each in kept if isinstance(each, Compare) and whole.args[0] in each.operands), None):
            kept = [AllOf(whole, span) if each == span else each for each in kept if each != whole]
    return kept


def _condition(condition: Basic, shaper: Shaper) -> Basic | None:
    """With a family's range stated for its member i. None if it is about names that the question does not use."""
    condition = exact_decimals(substitute(condition, dict(zip(INDICES, map(Symbol, "ijkl"), strict=True))))
    members = {}
    for node in (node for node in subexpressions(condition) if isinstance(node, Element)):
        loose = next((name for name, own in shaper.space.aliases.items() if own.args[0] == node.args[0]), None)
        array = shaper.space.arrays.get(node.args[0])
        if loose is not None:
            members[node] = loose
        elif array is not None and len(array.axes) == len(node.args) - 1:
            members[node] = array.at(*node.args[1:])
        else:
            return None
    condition = condition.xreplace(members)
    return condition if names_in(condition) & shaper.space.taken else None


def read_problem(
    subject: str,
    wrt: Sequence[str] | None,
    given: Sequence[str],
    constraints: Sequence[str] = (),
    keeps_vectors: bool = False,
) -> Problem:
    """With `wrt` None, the question has no variable.

    If x ∈ ℝ² occurs only as x₁ and x₂, those are the variables: entries of x with `keeps_vectors`, and else numbers.
    """
    if loss := named_loss(subject):
        subject, given = loss[0], [*loss[1], *given]
    tree = parse(subject, is_working=True)
    if tree.kind == "list" and all(item.kind == "relation" for item in tree.items):
        given, tree = [*given, *(item.place.excerpt for item in tree.items[:-1])], tree.items[-1]
    left, tree = tree.operands if tree.kind == "relation" and tree.operators == ["="] else (None, tree)
    texts = Texts(given, [tree.place.excerpt, *(wrt or ()), *constraints])
    head = left and function_head(left, texts.model)
    name = None if left is None else Symbol(head[0]) if head else name_of(WorkingReader(texts.model), left)
    formula = texts.formula(tree)
    if formula.is_Symbol and formula.name in texts.model.definitions:
        own = texts.model.functions.get(formula.name)
        name, formula, head = formula, texts.model.definitions.pop(formula.name).body, own and ("", own.parameters)
    sides = [side for each in constraints for side in _sides(each, texts)]
    variables = texts.names(wrt or ()) or (list(head[1]) if head else [])
    variables = [] if wrt is None else variables or _only_variables(formula, texts.model, tree)
    variables = _components(variables, formula, texts, keeps_vectors)
    space, (typed, *equations), variables = texts.typed([formula, *sides], variables)
    name = name if name is not None and name.is_Symbol and name not in space.uses(typed) else None
    space.taken |= {name} if name else set()
    name = name or space.fresh("L f J F" if (space.arrays or space.definitions) and is_scalar(typed) else "f L J F")
    bodies = ((Symbol(key), own.body) for key, own in texts.model.definitions.items())
    constants = {
        key: exact_decimals(body) for key, body in bodies if not body.free_symbols and not body.has(forms.Grid)
    }
    return Problem(space, name, typed, variables, list(zip(equations[::2], equations[1::2], strict=True)), constants)


def read_numbers(typed: str) -> Expr:
    """A number, a formula in single letters, or a vector or matrix that is written out."""
    texts = Texts([], [typed])
    tree = parse(typed, is_working=True)
    value = texts.formula(parse(f"({typed})", is_working=True) if tree.kind == "list" else tree)
    if isinstance(value, forms.Grid):
        return Blocks.of([list(map(exact_decimals, row.args)) for row in value.args])
    return exact_decimals(value)


def _sides(constraint: str, texts: Texts) -> list[Expr]:
    sides: list[Expr] = []
    tree = parse(constraint, is_working=True)
    for item in tree.items if tree.kind == "list" else (tree,):
        if item.kind != "relation":
            raise item.error("a constraint is an equation, such as x + y = 1")
        if item.operators != ["="]:
            raise CannotDerive("only equality constraints have a rule; declare the range of one variable with given")
        sides += map(texts.formula, item.operands)
    return sides


def _free_names(formula: Expr, model: Model) -> list[Symbol]:
    nodes = list(model.unfolded(formula))
    indices = {
        s for node in nodes if isinstance(node, Element | Binder) for part in node.args[1:] for s in part.free_symbols
    }
    return sorted({node for node in nodes if node.is_Symbol and model.definition_of(node) is None} - indices, key=str)


def _is_valued(name: Symbol, model: Model) -> bool:
    own = model.definition_of(name)
    return own is not None and not own.body.free_symbols


def _only_variables(formula: Expr, model: Model, tree: Syntax) -> list[Expr]:
    """With no `wrt`: the formula's one name, or the weights of a named loss."""
    names = _free_names(formula, model)
    # With no free name, x³ given x = 2 asks about x at that point.
    names = names or sorted((node for node in formula.atoms(Symbol) if _is_valued(node, model)), key=str)
    if not names:
        raise tree.error("this formula has no variable")
    usual = [name for name in names if name.name in ("w", "W")]
    if len(names) > 1 and not (len(usual) == 1 and contains(formula, Element)):
        raise tree.error(f"say which variable is meant, with wrt: {', '.join(map(str, names))}")
    return usual or names


def _components(variables: Sequence[Expr], formula: Expr, texts: Texts, keeps_vectors: bool) -> list[Expr]:
    """x means x_1 and x_2, where the formula has only those."""
    model = texts.model
    names, found = _free_names(formula, model), []
    for variable in variables:
        parts = [name for name in names if split(name.name)[1] and split(name.name)[0] == str(variable)]
        sizes = model.shapes.get(str(variable), ())
        is_listed = parts and variable not in names and str(variable) not in model.definitions
        if is_listed and len(sizes) == 1 and sizes[0].is_Integer:
            if not keeps_vectors:
                del model.shapes[str(variable)]
            parts = [Element(variable, index) for index in map(Integer, range(1, sizes[0] + 1))]
            texts.entries += parts
        elif sizes:
            is_listed = False
        found += sorted(parts, key=lambda part: split(part.name)[1]) if is_listed else [variable]
    return found
