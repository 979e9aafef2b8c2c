"""The page that a question about a function is worked on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sympy import Basic, Expr, S, Symbol
from sympy.core.symbol import Str

from derive.core import forms
from derive.core.calculation import Calculation, Compiled
from derive.core.facts import Facts
from derive.core.logic import AnyOf, Compare, equation
from derive.core.nodes import Applied, Sum, subexpressions
from derive.core.products import replaced
from derive.core.solution import Block, Chain, Condition, Display, Prose, Row, Solution, Target
from derive.core.tensors import Array, Blocks, Named, Structure, is_scalar, names_in, shape_of, stem_of
from derive.notation.matrices.problems import Problem
from derive.notation.matrices.writing import Writer
from derive.rules.matrices.differentials import Step
from derive.rules.matrices.explicit import SizeUnknown, written_out
from derive.rules.matrices.signs import Masks
from derive.rules.matrices.tidying import Tidier
from derive.topics.cases import essential

if TYPE_CHECKING:
    from derive.numeric.function_check import Bench


def _worded(declaration: Basic) -> Basic | Prose:
    """As formulas, y = 0 or y = 1 would read as two definitions."""
    parts = declaration.args
    if isinstance(declaration, forms.Described):
        return Prose(f"{{}} is {parts[1]}", parts[0])
    if isinstance(declaration, AnyOf) and all(part == equation(parts[0].args[0], part.args[-1]) for part in parts):
        return Prose("{} is " + " or ".join(["{}"] * len(parts)), parts[0].args[0], *(part.args[-1] for part in parts))
    return declaration


@dataclass
class Sheet:
    problem: Problem
    # From the layers above: a calculation's compiled function, and admissible values to try the formula at.
    compile: Callable[..., Compiled]
    benches: Callable[[Sheet], Iterator[Bench]]
    blocks: list[Block] = field(default_factory=list)
    requirements: list[Basic] = field(default_factory=list)
    domain: list[Basic] = field(default_factory=list)
    # The variables whose differentials are written.
    varying: list[Expr] = field(default_factory=list)

    def __post_init__(self) -> None:
        problem = self.problem
        self.space, self.name, self.variables = problem.space, problem.name, problem.variables
        self.formula = problem.formula
        plain = [each for each in self.space.conditions if isinstance(each, Compare) and not each.has(Array)]
        needless = set(plain) - set(essential(plain, Facts()))
        self.space.conditions = [each for each in self.space.conditions if each not in needless]
        self.written = Writer(self.space, self.variables)
        own = [self.formula, *self.space.definitions.values()]
        self.tidy = Tidier(self.space, {node for formula in own for node in subexpressions(formula)})
        self.laws: list[Any] = []
        # Every name that the page defines.
        self.named = {**self.space.definitions, self.name: self.formula}

    @property
    def masks(self) -> Masks:
        return self.tidy.masks

    @property
    def function(self) -> Expr:
        """The function's name, with its shape."""
        if is_scalar(self.formula):
            return self.name
        return Array.named(self.name.name, *shape_of(self.formula))

    def prose(self, words: Prose) -> Prose:
        return Prose(words.template, *map(self.written, words.formulas))

    def say(self, template: str | Prose, *formulas: Any) -> None:
        self.blocks.append(self.prose(Prose(template, *formulas) if isinstance(template, str) else template))

    def display(self, formula: Basic) -> None:
        self.blocks.append(Display(self.written(formula)))

    def write(self, subject: Expr | None, steps: Iterable[Step], unknown: Any = None, case: Basic = S.true) -> None:
        rows = tuple(Row(self.written(line), self.prose(reason)) for line, reason in steps)
        self.blocks.append(Chain(None if subject is None else self.written(subject), rows, case, unknown))

    def require(self, condition: Basic) -> None:
        self.requirements += [condition] * (condition not in self.requirements)
        if isinstance(condition, Compare):
            self.masks.assume(condition)

    @property
    def is_listed(self) -> bool:
        """Whether it is a function of several numbers, written f(x, y)."""
        is_plain = all(name.is_Symbol and name not in self.space.aliases for name in self.variables)
        return len(self.variables) > 1 and is_plain and not self.space.definitions

    def assembled(self, letters: str, parts: Expr, values: Expr, order: int = 0) -> Expr:
        """One name for several derivatives."""
        if order and self.is_listed:
            return Named(forms.Nabla(self.name, order), parts)
        name = self.space.fresh(letters)
        self.named[name] = parts
        self.write(name, [(parts, Prose("definition")), (values, Prose("from above"))])
        return Named(name, parts)

    def introduce(self) -> None:
        self.say("Let")
        for name, formula in self.named.items():
            is_call = name == self.name and self.is_listed
            self.display(equation(Applied(name, *self.variables) if is_call else name, formula))
        self.describe()

    def describe(self) -> None:
        stated = [
            each
            for each in self.written.declarations()
            if not isinstance(each, Compare) or each.args[-1] != forms.Reals()
        ]
        if stated:
            self.blocks.append(Prose("where ") + Prose.listing(list(map(_worded, stated))) + ".")

    def expand_written_out(self) -> None:
        """A vector that is written out and holds a variable is multiplied through first."""
        inner = (node for node in subexpressions(self.formula) if isinstance(node, Blocks) and node is not self.formula)
        if next(inner, None) is not None:
            self.formula = self.tidy(written_out(self.formula, self.space.values))
            self.write(self.name, [(self.formula, Prose("multiply out"))])

    def with_numbers(self, subject: Expr, formula: Expr) -> Expr | None:
        """Put in the given values, if the formula has any."""
        values, whole = self.space.values, self.space.inlined(formula)
        used = {name: value for name, value in values.items() if stem_of(name) in names_in(whole)}
        if not used:
            return None
        try:
            number = written_out(whole, values)
        except SizeUnknown:
            number = replaced(whole, {name: value for name, value in used.items() if name.is_Symbol})
        number = self.tidy(number)
        if number != formula:
            self.say(Prose("With ") + Prose.listing([equation(*pair) for pair in used.items()]) + ":")
            self.write(subject, [(formula, Prose("from above")), (number, Prose("put in the numbers"))])
        return number

    def calculation(self, kind: Any, **details: Any) -> Calculation:
        details = {
            "formula": self.formula,
            "variables": tuple(self.variables),
            "requirements": tuple(self.requirements),
        } | details
        return Calculation(kind, self.space, self.written, **details)

    @contextmanager
    def draft(self) -> Iterator[list[Block]]:
        """What is written inside is taken off the page, and kept in the list."""
        start, varying, kept = len(self.blocks), list(self.varying), list[Block]()
        try:
            yield kept
        finally:
            kept += self.blocks[start:]
            del self.blocks[start:]
            self.varying = varying

    def moves(self, node: Basic) -> bool:
        return not names_in(node).isdisjoint(map(stem_of, self.variables))

    def finish(self, title: str, answers: Sequence[Basic], kind: Any, **details: Any) -> Solution:
        shown = tuple(map(self.written, answers))
        conditions = tuple(Condition(self.written(each)) for each in self.requirements)
        calculation = self.calculation(kind, **details)
        subject, result = (
            (shown[0].args[0], shown[0].args[-1]) if isinstance(shown[0], Compare) else (self.name, shown[0])
        )
        return Solution(
            title,
            (),
            tuple(self.blocks),
            subject,
            result,
            Target("average"),
            declared=tuple(self.declarations()),
            conditions=conditions,
            answers=shown,
            definitions={self.written(name): self.written(formula) for name, formula in self.named.items()},
            uses_decimals=self.space.uses_decimals,
            calculation=calculation,
        )

    def declarations(self) -> Iterable[Basic]:
        """All that a reader needs to check the page."""
        space, write = self.space, self.written
        yield from write.declarations()
        ranged = set().union(*map(names_in, (*space.conditions, *self.requirements, *self.named, *space.values)))
        yield from (
            write(each) for each in self.requirements if isinstance(each, Compare) and not each.has(Sum, Structure)
        )
        names = (
            set().union(*map(names_in, self.named.values()))
            if space.arrays
            else {name for name in self.variables if name.is_Symbol}
        )
        numbers = names - ranged - space.sizes - space.ranges.keys() - space.arrays.keys()
        yield from (Compare(write(name), "in", forms.Reals()) for name in sorted(numbers, key=str))
        yield from (equation(write(name), write(value)) for name, value in space.values.items())
        i = Symbol("i")
        yield from (equation(forms.Element(e, i), forms.Element(forms.Identity(n), i)) for n, e in write.units.items())
        yield from (forms.Described(write(name), Str("varies")) for name in self.varying)
