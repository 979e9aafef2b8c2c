"""The text of a question about random vectors, to their laws and its formulas, all with shapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sympy import Expr, S, Symbol

from derive.core import forms
from derive.core.errors import CannotDerive, InputError, Place
from derive.core.exact import fresh_symbol
from derive.core.logic import Compare
from derive.core.model import Definition, Model, key_of, stem_of
from derive.core.nodes import Factors, Terms
from derive.core.products import replaced
from derive.core.space import Space
from derive.core.tensors import Array, Eye, is_scalar, names_in, shape_of
from derive.distributions.vectors import GAUSSIAN, MULTINOMIAL, VectorFamily
from derive.notation.matrices.problems import Texts
from derive.notation.printing import text
from derive.notation.strictly import pointing_at
from derive.notation.syntax import Syntax
from derive.notation.vectors.statements import Call, Statements
from derive.notation.working.declarations import subjects_in
from derive.notation.working.runs import flatten

INDEX = Symbol("i")
# A length that the formulas are left to settle.
_OPEN = Symbol("#open")


@dataclass(frozen=True)
class VectorLaw:
    """With a `count`, the variable is member i of a sample."""

    variable: Array
    family: VectorFamily
    arguments: tuple[Expr, ...]
    place: Place | None
    count: Expr | None = None

    @property
    def length(self) -> Expr:
        return shape_of(self.variable)[0]


@dataclass
class VectorQuestion:
    space: Space
    model: Model
    laws: list[VectorLaw]
    formulas: list[Expr]
    # Every random vector, with a law or without.
    randoms: list[Array]
    # The declared mean of (X,), and the declared covariance of (X, Y).
    moments: dict[tuple[Expr, ...], Expr] = field(default_factory=dict)
    # The parts of a partitioned Gaussian, whose blocks are among the moments.
    parts: tuple[Expr, ...] = ()


class VectorReader:
    """Collects the parts of a question as written, and then gives them all their shapes together."""

    def __init__(self, statements: Statements, subjects: Sequence[str], names: set[str]) -> None:
        self.statements, self.texts = statements, Texts(statements.others, subjects)
        self.model = self.texts.model
        self.taken = {Symbol(name) for name in (*names, *map(stem_of, self.model.definitions))}
        self.laws: list[tuple[Symbol, Call, list[Expr], Expr | None]] = []
        self.moments: dict[tuple[Symbol, ...], Expr] = {}
        self.parts: list[Symbol] = []
        # Names that the page may use, unless a formula does: those of densities, and of the values of variables.
        self.reserved = {*map(Symbol, statements.named), *[Symbol("x")] * bool(statements.named)}
        # Formulas that only tie lengths together, and the names that stand for an identity matrix until then.
        self.ties: list[Expr] = []
        self.identities: list[Symbol] = []

    def fresh(self, letters: str) -> Symbol:
        self.taken.add(symbol := fresh_symbol(letters, self.taken))
        return symbol

    def fresh_variable(self) -> Symbol:
        """A capital whose small letter is free too, for its values."""
        capital = next(Symbol(c) for c in "XYZUVW" if self.taken.isdisjoint({Symbol(c), Symbol(c.lower())}))
        self.taken |= {capital, Symbol(capital.name.lower())}
        self.reserved.add(Symbol(capital.name.lower()))
        return capital

    def subjects(self, nodes: Sequence[Syntax]) -> list[Expr]:
        with pointing_at(nodes[0].place.text):
            return subjects_in(nodes, self.model)

    def is_vector(self, name: Expr) -> bool:
        return len(self.model.shapes.get(key_of(name), ())) == 1

    def is_of_vectors(self, call: Call | None, subject: Expr | None = None) -> bool:
        if call is None or not call.may_be_scalar or (subject is not None and self.is_vector(subject)):
            return call is not None
        if any(node.kind == "relation" for node in call.arguments):
            return False
        covariance = self.model.unfolded(self.texts.formula(call.arguments[-1]))
        plain = self.texts.formula(call.arguments[0]), self.texts.formula(call.arguments[-1])
        is_shaped = any(self.model.shapes.get(key_of(value)) for value in plain)
        is_identity = call.arguments[-1].is_name("I") or flatten(call.arguments[-1])[-1].is_name("I")
        return is_shaped or is_identity or any(isinstance(node, forms.Grid) for node in covariance)

    def _shape(self, name: Expr, rank: int, length: Expr = _OPEN) -> None:
        """Unless it has one. An empty trait marks a shape whose sizes are still to be found."""
        if name.is_Symbol and not self.model.shapes.get(name.name) and name.name not in self.model.definitions:
            self.model.shapes[name.name] = (length,) * rank
            self.model.traits.setdefault(name.name, "")
            self.model.sizes += [length.name] * (length is not _OPEN and length.name not in self.model.sizes)

    def _named(self, value: Expr, letters: str) -> Expr:
        """Numbers stay a letter until the last step."""
        if not isinstance(value, forms.Grid):
            return value
        self.model.definitions[(name := self.fresh(letters)).name] = Definition((), value)
        return name

    def _vector(self, value: Expr, variable: Symbol, letters: str) -> Expr:
        self._shape(value := self._named(value, letters), 1)
        self.ties.append(Terms(variable, value))
        return value

    def _matrix(self, value: Expr, rows: Symbol, columns: Symbol, letters: str) -> Expr:
        value = self._named(value, letters)
        if value.has(forms.Identity()) or value.has(Symbol("I")):
            self.identities.append(identity := Symbol(f"I_{'I' * len(self.identities)}"))
            self._shape(identity, 2)
            value = value.xreplace({forms.Identity(): identity, Symbol("I"): identity})
        if value.is_Symbol and rows != columns and not self.model.shapes.get(value.name):
            lengths = [self.model.shapes[name.name][0] for name in (rows, columns)]
            self.model.shapes[value.name] = tuple(lengths)
        self._shape(value, 2)
        if value != 0:
            self.ties.append(Terms(rows, Factors(value, columns)))
        return value

    def value_of(self, formula: Expr, value: Expr) -> Expr:
        """What a formula in the random vectors is known to equal."""
        value = self._named(value, "y z c")
        if self.is_vector(formula):
            self._shape(value, 1)
        self.ties.append(Terms(formula, value))
        return value

    def _values(self, call: Call) -> list[Expr]:
        family, count = call.family, len(call.family.parameters)
        if any(node.kind == "DOTS" for argument in call.arguments for node in argument.walk()):
            raise CannotDerive("a vector with dots in it has no rule; give it a name, as in Dirichlet(alpha)")
        labels = (*family.roles, *(letters.split()[0] for _, letters in family.parameters), "cov")
        nodes = [n.parts[2] if n.kind == "relation" and n.parts[0].is_name(*labels) else n for n in call.arguments]
        if family is not GAUSSIAN and nodes[-1].is_name("pi"):  # probabilities, and not the constant
            self._shape(Symbol("pi"), 1)
            self.model.declared.add("pi")
        values = [self.texts.formula(node) for node in nodes]
        if family is not GAUSSIAN and len(values) > count:  # Dirichlet(2, 3, 5)
            values[count - 1 :] = [forms.Grid(*map(forms.GridRow, values[count - 1 :]))]
        if len(values) != count:
            raise call.source.error(f"{family.name} takes its {' and '.join(family.roles)}")
        return values

    def add_law(self, name: Symbol, call: Call, count: Expr | None = None) -> None:
        if any(name == other for other, *_ in self.laws):
            raise call.source.error(f"{text(name)} already has a law")
        is_first = call.family is not GAUSSIAN and not any(self.model.shapes.values())
        values, letters = self._values(call), [letters for _, letters in call.family.parameters]
        if count is not None and (shape := self.model.shapes.pop(f"{name}_*", None)):
            self.model.shapes[name.name] = shape
        self._shape(name, 1, self.fresh("K k d") if is_first else _OPEN)
        self.model.randoms.add(name.name)
        if call.family is GAUSSIAN:
            values = [self._vector(values[0], name, letters[0]), self._matrix(values[1], name, name, letters[1])]
        else:
            values[-1] = self._vector(values[-1], name, letters[-1])
        if call.family is MULTINOMIAL and not values[0].free_symbols:
            same = (Symbol(key) for key, own in self.model.definitions.items() if own.body == values[0])
            trials = next(same, None) or self.fresh(letters[0])
            self.model.definitions[trials.name], values[0] = Definition((), values[0]), trials
        self.laws.append((name, call, values, count))

    def add_moment(self, names: Sequence[Symbol], value: Expr) -> None:
        for name in names:
            self._shape(name, 1)
            self.model.randoms.add(name.name)
        if len(names) == 1:
            self.moments[names[0],] = self._vector(value, names[0], "mu m u v")
        else:
            letters = "Sigma S V W" if names[0] == names[1] else "C D"
            self.moments[tuple(names)] = self._matrix(value, names[0], names[1], letters)

    def add_partitioned(self, names: Sequence[Symbol], call: Call) -> None:
        """Each block below the diagonal is the transpose of its mirror image, whatever it is called."""
        means, covariance = self._values(call) if call.family is GAUSSIAN else (S.Zero, S.Zero)
        rows = [row.args for row in covariance.args] if isinstance(covariance, forms.Grid) else []
        if not isinstance(means, forms.Grid) or {len(means.args), len(rows), *map(len, rows)} != {len(names)}:
            raise call.source.error("a Gaussian with one block for each of these vectors is needed here")
        self.parts += names
        for name in (name for name in names if not self.is_vector(name)):
            self._shape(name, 1, self.fresh("q r s k"))
        for name, mean in zip(names, means.args, strict=True):
            self.add_moment([name], mean.args[0])
        for at, first in enumerate(names):
            for other, second in enumerate(names[at:], at):
                above, below = rows[at][other], rows[other][at]
                if other > at and below not in (above, forms.Transpose(above)) and not (below.is_Symbol and above != 0):
                    raise call.source.error("this covariance is not symmetric")
                self.add_moment([first, second], above)

    def typed(self, formulas: Sequence[Expr]) -> VectorQuestion:
        randoms = [Symbol(name) for name in sorted(self.model.randoms) if self.is_vector(Symbol(name))]
        arguments = [value for _, _, values, _ in self.laws for value in values]
        written = list(dict.fromkeys([*self.ties, *randoms, *arguments, *self.moments.values(), *formulas]))
        space, values, _ = self.texts.typed(written, [])
        space.taken |= (self.taken | {INDEX}) - (self.reserved - set(space.order))
        units = {array: Eye(array.axes[0]) for name in self.identities if (array := space.arrays.pop(name, None))}
        of = {old: replaced(new, units) if units else new for old, new in zip(written, values, strict=True)}
        if any(not names_in(value).isdisjoint(randoms) for value in space.values.values()):
            raise CannotDerive("a list of random entries has no rule; write it as a matrix times the vector")
        space.conditions += _long_enough(values, space)
        laws = []
        for name, call, own, count in self.laws:
            if not isinstance(variable := of[name], Array) or len(variable.axes) != 1:
                raise call.source.error(f"{call.family.name} is the law of a vector with two or more entries")
            law = VectorLaw(variable, call.family, tuple(of[value] for value in own), call.source.place)
            laws.append(law if count is None else _as_sample(law, count, space))
        moments = {tuple(of[name] for name in names): of[value] for names, value in self.moments.items()}
        for names, value in moments.items():
            if value != 0 and (is_scalar(value) or shape_of(value)[0] != shape_of(names[0])[0]):
                raise InputError(f"a moment of {text(names[0].stem)} does not have its shape")
        parts = tuple(of[name] for name in self.parts)
        arrays = [of[name] for name in randoms if isinstance(of[name], Array)]
        return VectorQuestion(space, self.model, laws, [of[each] for each in formulas], arrays, moments, parts)


def _long_enough(formulas: Sequence[Expr], space: Space) -> list[Compare]:
    """X₅ implies five entries. Every vector has two."""
    least: dict[Expr, Expr] = {}
    for array in (array for formula in formulas for array in space.inlined(formula).atoms(Array)):
        for index, length in zip(array.indices, array.axes, strict=False):
            if index.is_Integer and index > least.get(length, 2) and length.is_Symbol and length not in space.values:
                least[length] = index
    return [Compare(length, ">=", index) for length, index in least.items()]


def _as_sample(law: VectorLaw, count: Expr, space: Space) -> VectorLaw:
    if any(isinstance(each, Array) and each.stem == INDEX for each in law.arguments):
        raise InputError("i is the index of the sample; give this parameter another letter", law.place)
    stem = law.variable.stem
    space.arrays[stem], space.families[stem] = Array.named(stem.name, count, law.length), 1
    return replace(law, variable=space.arrays[stem].at(INDEX), count=count)
