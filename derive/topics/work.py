"""A derivation in progress: its blocks so far, what it has assumed, and the results it may cite."""

from __future__ import annotations

from dataclasses import dataclass, field

from sympy import Basic, Expr, S, Symbol

from derive.core.errors import CannotDerive
from derive.core.exact import Unexpanded, fresh_symbol, release, show_substituted, substitute
from derive.core.facts import Facts
from derive.core.law import Law
from derive.core.logic import Compare, equation
from derive.core.nodes import Binder, Cases, Sum, contains, subexpressions
from derive.core.scope import Scope
from derive.core.solution import Block, Chain, Condition, Prose, Row, Solution, Target
from derive.notation.printing import text
from derive.rules.convergence import Tail
from derive.rules.equations import solved
from derive.topics.cases import tidy_by_cases


@dataclass
class Work:
    scope: Scope
    blocks: list[Block] = field(default_factory=list)
    laws: list[Law] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    lemmas: dict[Expr, Expr] = field(default_factory=dict)
    tails: dict[Binder, list[Tail]] = field(default_factory=dict)
    # Numbers that stay letters until the end, and constants that were solved for.
    values: dict[Symbol, Expr] = field(default_factory=dict)
    # The result's own variable. Conditions and cases are stated in terms of it where possible.
    argument: Symbol | None = None
    facts: Facts = field(default_factory=Facts)

    def begin(self) -> None:
        """Call once everything has been read."""
        self.facts = self.scope.facts.interior()

    @property
    def taken(self) -> set[Symbol]:
        in_laws = {symbol for law in self.laws for symbol in (law.random, law.name, *law.parameters)}
        return self.scope.symbols | in_laws | ({self.argument} if self.argument else set())

    def fresh(self, names: str) -> Symbol:
        return fresh_symbol(names, self.taken)

    def say(self, template: str, *formulas: object) -> None:
        self.blocks.append(Prose(template, *formulas))

    def write(self, subject: Expr | None, rows: list[Row], case: Basic = S.true, unknown: Symbol | None = None) -> Expr:
        """Add a chain, and return its last expression."""
        self.blocks.append(Chain(subject, tuple(rows), case, unknown))
        return release(rows[-1].expression)

    def stated(self, relation: Basic, facts: Facts | None = None) -> Basic:
        return solved(relation, [self.argument] if self.argument else [], facts or self.facts)

    def need(self, relation: Basic, otherwise: Expr = S.NaN) -> Basic:
        """Assume something that the result will carry as a condition. Returns it as it will be stated."""
        stated = self.stated(relation)
        if self.facts.holds(relation) is False or not substitute(relation, self.values).free_symbols:
            raise CannotDerive(f"cannot tell whether {text(stated)}")
        self.conditions.append(Condition(stated, otherwise))
        self.facts = self.facts.assume(*dict.fromkeys((relation, stated)))
        self.tails.clear()
        return stated

    def need_interior(self, law: Law) -> None:
        """Rule out a probability of exactly 0 or 1, which an infinite answer does not reach by continuity."""
        for symbol in sorted(law.parameters - self.values.keys(), key=str):
            bounds = self.scope.facts.range(symbol)
            ends = ((">", bounds.low, bounds.low_open), ("<", bounds.high, bounds.high_open))
            for sign, end, is_open in ends if not self.facts.is_integer(symbol) else ():
                if not is_open:
                    self.conditions.append(Condition(Compare(symbol, sign, S(end))))

    def conclude(self, subject: Expr, rows: list[Row]) -> Expr:
        """Write the rows, and after them the algebra that brings the last to its shortest form."""
        return self.write(subject, rows + tidy_by_cases(rows[-1].expression, self.facts))

    def finish(self, title: str, subject: Expr, result: Expr, target: Target, unit: str = "") -> Solution:
        used = {letter: value for letter, value in self.values.items() if letter in result.free_symbols}
        if used:
            result = self.put_in_numbers(subject, result, used)
        conditions = tuple(Condition(substitute(c.relation, self.values), c.otherwise) for c in self.conditions)
        return Solution(
            title,
            tuple(self.laws),
            tuple(self.blocks),
            subject,
            result,
            target,
            tuple(s for s in self.scope.facts.statements if not s.free_symbols & self.values.keys()),
            tuple(self.scope.declared),
            conditions,
            self.values,
            self.argument,
            unit,
            self.scope.uses_decimals,
        )

    def with_numbers(self, formula: Expr) -> Expr:
        # Inside a sum SymPy would turn (1/2)^x into 2^(−x).
        constants = (node for node in subexpressions(formula) if node.is_Add or node.is_Symbol)
        numbers = {node: substitute(node, self.values) for node in constants if node.free_symbols <= self.values.keys()}
        held = {node: Unexpanded(value) for node, value in numbers.items() if value.is_Rational and value.q > 1}
        sums = {node: substitute(node, held) for node in subexpressions(formula) if isinstance(node, Sum)}
        return substitute(substitute(formula, sums), self.values)

    def put_in_numbers(self, subject: Expr, result: Expr, values: dict[Symbol, Expr]) -> Expr:
        plain = self.with_numbers(result)
        is_long = contains(result, Binder, Cases)
        reason = Prose("put in ") + Prose.listing([equation(*pair) for pair in values.items()])
        rows = [Row(plain if is_long else show_substituted(result, values), reason)]
        rows += tidy_by_cases(rows[0].expression, self.facts)
        last = self.blocks[-1]
        if isinstance(last, Chain) and last.subject == subject and last.case is S.true:
            self.blocks.pop()
            rows = [*last.rows, *rows]
        else:
            self.say("With the numbers:")
        return self.write(subject, rows)
