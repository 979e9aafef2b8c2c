"""A statement with its sides read, and what has been found about its relations so far."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field

from sympy import Basic, Expr

from derive.checker.equations import Equation, solved_name, unadorned
from derive.checker.findings import Finding
from derive.checker.judge import Judge
from derive.checker.knowledge import Knowledge
from derive.checker.sides import UNREADABLE, Side
from derive.checker.stating import note_bold_names
from derive.checker.usage import names_in
from derive.core import forms
from derive.core.forms import Derivative, Labelled, Negated, Unknown
from derive.core.model import MOMENTS, Model
from derive.core.nodes import Factors, Quotient, contains
from derive.documents.passages import Statement
from derive.notation.working.declarations import declare
from derive.notation.working.definitions import target_of

CONDITION = Finding("assumed", "a condition")
CONCLUDES = re.compile(r"\b(so|hence|thus|therefore|giv\w+|yield\w+|gets?|obtain|find|i\.e\.)( that)?\W*$", re.I)
_POSES = re.compile("solv|set|equat", re.IGNORECASE)
# How many characters of the prose before a statement say what it is for.
NEAR_LEAD = 80


@dataclass
class Thread:
    """The equations that are being solved, latest first, and the chain before this one."""

    premises: list[Equation] = field(default_factory=list)
    previous: Chain | None = None
    has_failure: bool = False


class Chain:
    def __init__(self, statement: Statement, upcoming: Statement | None, knowledge: Knowledge, thread: Thread) -> None:
        self.statement, self.upcoming, self.knowledge, self.thread = statement, upcoming, knowledge, thread
        for proviso in statement.provisos:
            if re.match(r"\W*(where|with)", proviso.lead):
                with suppress(*UNREADABLE), knowledge.recording(is_stated=True) as model:
                    declare(proviso.text, model)
        note_bold_names(statement, knowledge)
        recent: list[str] = []
        self.sides = [Side(text, knowledge.model, recent) for text in statement.sides]
        self.findings: list[Finding] = []
        # The equation that the chain imposes or solves, and the first of the equations that led to it.
        self.equation: Equation | None = None
        self.origin: list[Equation] = []
        self.follows_failure = thread.has_failure

    @property
    def model(self) -> Model:
        """With the ranges that are written beside the chain."""
        ranges = [proviso for proviso in self.statement.provisos if _is_range(proviso)]
        model = self.knowledge.model.copied() if ranges else self.knowledge.model
        for proviso in ranges:
            with suppress(*UNREADABLE):
                declare(proviso.text, model)
        return model

    def expression(self, index: int) -> Expr | None:
        reading = self.sides[index].first
        return None if reading is None else reading.expression

    @property
    def expressions(self) -> list[Expr]:
        """The sides that could be read."""
        return [side.first.expression for side in self.sides if side.first]

    @property
    def is_aside(self) -> bool:
        """A single relation within a sentence."""
        return self.statement.is_inline and len(self.statement.links) == 1

    @property
    def is_followed_by_implication(self) -> bool:
        return bool(self.upcoming and self.upcoming.follows)

    def judge_between(self, left: int, right: int, sign: str) -> Judge:
        earlier = [side.first.expression for side in self.sides[:left] if side.first]
        cites = self.statement.links[right - 1].mark == "cites"
        sides = self.sides[left], self.sides[right]
        return Judge(self.knowledge, self.model, *sides, sign, self.expression(0), earlier, cites)

    @property
    def is_derivative(self) -> bool:
        """Whether it opens with a derivative, or with the name of one."""
        opening = [side.first.expression for side in self.sides[:2] if side.first]
        definitions = filter(None, map(self.model.definition_of, opening))
        return any(map(is_derivative, (*opening, *(definition.body for definition in definitions))))

    @property
    def differentiated_by(self) -> tuple[Expr, ...]:
        return tuple(node.args[1] for node in self.model.unfolded(*self.expressions) if isinstance(node, Derivative))

    def is_defined(self, head: Expr) -> bool:
        return self.model.definition_of(target_of(head, head)[0]) is not None

    @property
    def is_solved_next(self) -> bool:
        """Whether the next statement goes on to solve this one."""
        if self.upcoming is None or self.upcoming.follows or len(self.sides) > 2:
            return self.is_followed_by_implication
        head = Side(self.upcoming.sides[0], self.model).first
        unknown = head and solved_name(head.expression.xreplace(unadorned(head.expression)))
        is_own = any(unknown in side.free_symbols for side in self.expressions)
        return unknown is not None and is_own and not self.is_defined(unknown)

    def impose(self, left: Expr, sign: str, right: Expr) -> Finding:
        """Take the relation as a condition, which the rows that follow solve."""
        is_marked = any(link.mark == "!" for link in self.statement.links)
        is_continued = self.is_followed_by_implication or (
            self.upcoming is not None and not self.upcoming.opens_display
        )
        is_announced = _POSES.search(self.statement.lead[-NEAR_LEAD:]) is not None
        is_stationary = self.is_derivative or is_derivative(right)
        is_solved = self.is_solved_next and (is_continued or self._is_concluded(left, right))
        is_posed = is_marked or is_announced or is_stationary or is_solved
        self.equation = Equation(left, "=" if sign == "approx" else sign, right, self.differentiated_by, is_posed)
        self.origin = [self.equation]
        return CONDITION

    def _is_concluded(self, *sides: Expr) -> bool:
        """Whether the next display gives one name in terms of all the others, which a free choice would not."""
        upcoming = self.upcoming
        if upcoming is None or (upcoming.lead and not CONCLUDES.search(upcoming.lead)):
            return False
        readings = [Side(text, self.model).first for text in upcoming.sides[:2]]
        there = {name for reading in readings if reading for name in names_in(reading.expression, self.model)}
        return all(names_in(side, self.model) <= there for side in sides)


def _is_range(proviso: Statement) -> bool:
    """Other equations in the margin, such as u = x², only explain a step."""
    is_case = re.match(r"\W*(for|if|when)", proviso.lead) is not None
    return is_case or proviso.links[0].sign != "=" or "," in proviso.sides[-1]


def is_constant(expression: Basic | None) -> bool:
    return expression is not None and not expression.free_symbols and not contains(expression, Unknown, *MOMENTS)


def is_derivative(expression: Basic) -> bool:
    """A derivative, or a multiple of one."""
    if isinstance(expression, Negated | Quotient | forms.At | forms.Transpose | forms.Grid | forms.GridRow):
        return is_derivative(expression.args[0])
    if isinstance(expression, Factors | Labelled):
        return is_derivative(expression.args[-1])
    return isinstance(expression, Derivative)
