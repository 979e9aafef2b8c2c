"""A solution arranged for reading, in whichever dialect: sentences, displays and aligned rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sympy import Basic, Rational, S, Symbol, polygamma

from derive.core.facts import Facts
from derive.core.law import Law, Origin
from derive.core.logic import Compare, IsInteger, equation
from derive.core.nodes import (
    Applied,
    Cases,
    Decimal,
    IncompleteBeta,
    LowerGamma,
    Phi,
    UpperGamma,
    Word,
    subexpressions,
)
from derive.core.solution import Chain, Prose, Row, Solution
from derive.notation.printer import Printer
from derive.notation.printing import Text
from derive.topics.cases import essential, joined


@dataclass(frozen=True)
class Display:
    """A formula on its own line, with the range that it holds on."""

    formula: Basic
    where: Basic = S.true


Block = Prose | Display | Chain


@dataclass(frozen=True)
class Page:
    solution: Solution
    blocks: tuple[Block, ...]
    conditions: tuple[Basic, ...]

    @property
    def unit(self) -> str:
        if isinstance(self.solution.result, Cases) and self.solution.unit:
            return f"(in {self.solution.unit.removeprefix('in ')})"
        if self.solution.result == 1:
            return self.solution.unit.removesuffix("s")
        return "" if self.solution.result in (S.NaN, S.Infinity, S.NegativeInfinity) else self.solution.unit

    def printer(self, dialect: type[Printer]) -> Printer:
        return printer_for(self.solution, dialect)


def printer_for(solution: Solution, dialect: type[Printer]) -> Printer:
    variables = {symbol for law in solution.laws for symbol in (law.random, law.variable)}
    return dialect(
        variables,
        gamma_is_taken=Symbol("gamma") in {*solution.parameters, *solution.values},
        decimals=solution.uses_decimals,
    )


def words(prose: Prose, write: Callable[[Basic], str]) -> str:
    return prose.template.format(*map(write, prose.formulas))


def arrange(solution: Solution) -> Page:
    show = printer_for(solution, Text)
    ranges = [d for d in essential(list(solution.domain), Facts()) if d.free_symbols & solution.parameters]
    waiting = [block for block in solution.blocks if isinstance(block, Law)]
    blocks: list[Block] = []
    for block in solution.blocks:
        if isinstance(block, Law):
            waiting.remove(block)
            later = {symbol for law in waiting for symbol in law.parameters} - block.parameters
            own = [d for d in ranges if not d.free_symbols & later]
            ranges = [d for d in ranges if d not in own]
            blocks += _introduction(block, own)
        elif isinstance(block, Chain):
            blocks.append(_without_idle_rows(block, show))
        elif blocks and isinstance(last := blocks[-1], Prose):
            blocks[-1] = Prose(re.sub(":$", ".", last.template), *last.formulas) + " " + block
        else:
            blocks.append(block)
    if glossary := _glossary(blocks):
        blocks.append(Prose("Here ") + Prose.listing(glossary) + ".")
    conditions = essential([condition.relation for condition in solution.conditions], Facts().assume(*solution.domain))
    merged = joined(conditions, Facts())
    return Page(solution, tuple(blocks), (merged,) if isinstance(merged, Compare) else tuple(conditions))


def _look(expression: Basic, show: Printer) -> str:
    return show(expression).replace(" ", "").replace("·", "")


def _marks(look: str) -> list[str]:
    return sorted(mark for mark in look if mark not in "()+")


def _without_idle_rows(chain: Chain, show: Printer) -> Chain:
    """A row that would look like the one before it teaches nothing."""
    rows: list[Row] = []
    previous = "" if chain.subject is None else _look(chain.subject, show)
    for row in chain.rows:
        look = _look(row.expression, show)
        if rows and row.is_optional and _marks(look) == _marks(previous):
            continue
        if look != previous or not (rows or row is not chain.rows[-1]):
            rows.append(row)
        elif rows:
            rows[-1] = Row(row.expression, rows[-1].reason)
        previous = look
    return replace(chain, rows=tuple(rows))


def family_call(law: Law, origin: Origin) -> Basic:
    """X ~ Gamma(2, scale = θ)"""
    values = [(role, value.operands[1] if isinstance(value, Compare) else value) for role, value in origin.arguments]
    spelled = [equation(Word.of(role), value) if role in origin.keywords else value for role, value in values]
    return Compare(law.random, "~", Applied(Word.of(origin.name), *spelled))


def formula_of(law: Law) -> Display:
    name = Applied(law.name, law.variable)
    if len(law.pieces) > 1:
        return Display(equation(name, Cases.of([(p.density, law.inside(p.span, law.variable)) for p in law.pieces])))
    return Display(equation(name, law.pieces[0].density), law.support(law.variable))


def _introduction(law: Law, ranges: list[Basic]) -> Iterator[Block]:
    """The law in words and as a formula. A range such as α > 0 stands in the place of its parameter."""
    if law.origin is None:
        opening = Prose(f"{{}} has the {'mass function' if law.discrete else 'density'}", law.random)
        yield Prose("For ") + Prose.listing(ranges) + ", " + opening if ranges else opening
    else:
        roles = []
        for role, value in law.origin.arguments:
            own = [d for d in ranges if isinstance(d, Compare) and d.free_symbols == {value} and value in d.operands]
            ranges = [d for d in ranges if d not in (*own[:1], IsInteger(value))]
            roles.append(Prose(f"{role} {{}}", own[0] if own else value))
        note = f", {law.origin.note}" if law.origin.note else ""
        where = Prose(", where ") + Prose.listing(ranges) if ranges else Prose("")
        yield Prose("{} with ", family_call(law, law.origin)) + Prose.listing(roles) + note + where + ":"
    yield formula_of(law)


def _glossary(blocks: list[Block]) -> list[Prose]:
    """The special functions that appear, each named once."""
    rows = [row.expression for block in blocks if isinstance(block, Chain) for row in block.rows]
    nodes = [node for row in rows for node in subexpressions(row)]
    s, z, a, b = map(Symbol, "szab")
    entries = {
        Phi: Prose("{} is the standard normal cdf", Symbol("Phi")),
        polygamma: Prose("{} is the digamma function", Symbol("psi")),
        type(S.EulerGamma): Prose("{} is Euler's constant", Compare(S.EulerGamma, "approx", Decimal.of("0.5772"))),
        LowerGamma: Prose("{} is the Gamma integral from 0 to {}", LowerGamma(s, z), z),
        UpperGamma: Prose("{} is the Gamma integral from {} upwards", UpperGamma(s, z), z),
        IncompleteBeta: Prose("{} is the regularised incomplete Beta function", IncompleteBeta(a, b, z)),
    }
    return [entry for kind, entry in entries.items() if any(isinstance(node, kind) for node in nodes)]


def answer(solution: Solution, decimal: str | None) -> Basic:
    """subject = result, and its decimal where that adds something."""
    if decimal is None or (solution.result.is_Integer and len(str(solution.result)) < 16):
        return equation(solution.subject, solution.result)
    is_exact = solution.result.is_Rational and Rational(decimal) == solution.result
    if is_exact and solution.uses_decimals and 10**6 % solution.result.q == 0:
        return equation(solution.subject, solution.result)
    return Compare(solution.subject, "=", solution.result, "=" if is_exact else "approx", Decimal.of(decimal))
