"""A solution arranged for reading, in whichever dialect: sentences, displays and aligned rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sympy import Basic, Rational, S, Symbol, polygamma

from derive.core.data import ELLIPSIS, Conditional, Listing, Sample, column_of
from derive.core.facts import Facts
from derive.core.forms import Element
from derive.core.law import Law, Origin
from derive.core.logic import MIRRORED, Compare, IsInteger, equation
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
from derive.core.solution import PARAGRAPH, Chain, Display, Prose, Row, Solution, Table
from derive.core.tensors import stem_of
from derive.notation.printer import Printer
from derive.notation.printing import Text
from derive.topics.cases import essential, joined

Block = Prose | Display | Chain | Table


@dataclass(frozen=True)
class Page:
    solution: Solution
    blocks: tuple[Block, ...]
    conditions: tuple[Basic, ...]
    # The spellings of a `Style`.
    notation: frozenset[str] = frozenset()
    # The page that this one shows a part of.
    whole: Page | None = None

    @property
    def unit(self) -> str:
        if isinstance(self.solution.result, Cases) and self.solution.unit:
            return f"(in {self.solution.unit.removeprefix('in ')})"
        if self.solution.result == 1:
            return self.solution.unit.removesuffix("s")
        return "" if self.solution.result in (S.NaN, S.Infinity, S.NegativeInfinity) else self.solution.unit

    def printer(self, dialect: type[Printer]) -> Printer:
        return printer_for(self.solution, dialect, self.notation)


def printer_for(solution: Solution, dialect: type[Printer], notation: frozenset[str] = frozenset()) -> Printer:
    variables = {symbol for law in solution.laws for symbol in (law.random, law.variable)}
    variables |= {solution.sample.datum} if solution.sample else set()
    variables |= set(map(stem_of, solution.calculation.variables)) if solution.calculation else set()
    return dialect(
        variables,
        gamma_is_taken=Symbol("gamma") in {*solution.parameters, *solution.values},
        decimals=solution.uses_decimals,
        notation=notation,
        indexed_above=_data_letters(solution) if "x^{(i)}" in notation else (),
    )


def _data_letters(solution: Solution) -> set[str]:
    """The letters whose first index counts observations, and not the entries of a vector."""
    if (calculation := solution.calculation) is not None:
        space, variables = calculation.space, set(map(stem_of, calculation.variables))
        counts = {space.arrays[stem].axes[0] for stem in space.families if stem in space.arrays}
        # With no vector for a variable, as in Σ (yᵢ − a − b xᵢ)², every list of numbers is data.
        are_all_data = bool(variables) and not counts and variables.isdisjoint(space.arrays)
        lists = {stem: array.axes[0] for stem, array in space.arrays.items() if len(array.axes) == 1}
        data = {stem for stem, length in lists.items() if are_all_data or length in counts} - variables
        return {stem.name for stem in data | set(space.families)}
    rows = [row.expression for block in solution.blocks if isinstance(block, Chain) for row in block.rows]
    formulas = [*rows, *(law.random for law in solution.laws), *(solution.sample.columns if solution.sample else ())]
    nodes = {node for formula in formulas for node in subexpressions(formula)}
    letters = {column_of(node) for node in nodes if node.is_Symbol and node.name.endswith("_i")}
    return letters | {str(node.args[0]) for node in nodes if isinstance(node, Element)}


def words(prose: Prose, write: Callable[[Basic], str]) -> str:
    return prose.template.format(*map(write, prose.formulas))


def arrange(solution: Solution) -> Page:
    show = printer_for(solution, Text)
    parameters = {*solution.parameters, *solution.target.unknowns}
    ranges = [d for d in essential(list(solution.domain), Facts()) if d.free_symbols & parameters]
    waiting = [block for block in solution.blocks if isinstance(block, Law | Sample)]
    blocks: list[Block] = []
    for block in solution.blocks:
        if isinstance(block, Law | Sample):
            waiting.remove(block)
            later = {symbol for each in waiting for symbol in _law_of(each).parameters} - _law_of(block).parameters
            own = [d for d in ranges if not d.free_symbols & later]
            ranges = [d for d in ranges if d not in own]
            blocks += _introduction(block, own)
        elif isinstance(block, Chain):
            blocks.append(_without_idle_rows(block, show))
        elif isinstance(block, Prose) and block.template.startswith(PARAGRAPH):
            blocks.append(block if isinstance(blocks[-1], Prose) else Prose(block.template.lstrip(), *block.formulas))
        elif isinstance(block, Prose) and blocks and isinstance(last := blocks[-1], Prose):
            blocks[-1] = Prose(re.sub(":$", ".", last.template), *last.formulas) + " " + block
        else:
            blocks.append(block)
    if glossary := _glossary(blocks):
        blocks.append(Prose("Here ") + Prose.listing(glossary) + ".")
    conditions = [condition.relation for condition in solution.conditions]
    if solution.calculation is not None:
        return Page(solution, tuple(blocks), tuple(conditions))
    conditions = essential(conditions, Facts().assume(*solution.domain))
    merged = joined(conditions, Facts())
    return Page(solution, tuple(blocks), (merged,) if isinstance(merged, Compare) else tuple(conditions))


def _law_of(block: Law | Sample) -> Law:
    return block if isinstance(block, Law) else block.law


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
            rows[-1] = replace(rows[-1], expression=row.expression)
        previous = look
    return replace(chain, rows=tuple(rows))


def family_call(subject: Basic, origin: Origin) -> Compare:
    """X ~ Gamma(2, scale = θ)"""
    values = [(role, value.operands[1] if isinstance(value, Compare) else value) for role, value in origin.arguments]
    spelled = [equation(Word.of(role), value) if role in origin.keywords else value for role, value in values]
    return Compare(subject, "~", Applied(Word.of(origin.name), *spelled))


def subject_of(block: Law | Sample) -> Basic:
    """What stands before the ~: X, or x₁, …, xₙ | θ."""
    if isinstance(block, Law):
        return block.random
    listed: Basic = block.law.random if block.is_single else block.datum
    if not block.is_single and not block.covariates:
        stem = column_of(block.datum)
        listed = Listing(Symbol(f"{stem}_1"), ELLIPSIS, Symbol(f"{stem}_{block.size}"))
    return Conditional(listed, *block.given) if block.given else listed


def formula_of(block: Law | Sample) -> Display:
    law, given = (block, ()) if isinstance(block, Law) else (block.law, block.given)
    law = law.substituted({law.variable: block.datum}) if isinstance(block, Sample) and block.covariates else law
    name = Applied(law.name, Conditional(law.variable, *given) if given else law.variable)
    sign = "propto" if law.is_kernel else "="
    if len(law.pieces) > 1:
        cases = Cases.of([(p.density, law.inside(p.span, law.variable)) for p in law.pieces])
        return Display(Compare(name, sign, cases))
    return Display(Compare(name, sign, law.pieces[0].density), law.support(law.variable))


def _introduction(block: Law | Sample, ranges: list[Basic]) -> Iterator[Block]:
    """The law in words and as a formula. A range such as α > 0 stands in the place of its parameter."""
    law, subject = _law_of(block), subject_of(block)
    is_many = isinstance(block, Sample) and not block.is_single
    is_prior = isinstance(block, Law) and law.random == law.variable
    each = Prose(" independently" * is_many)
    if isinstance(block, Sample) and block.covariates:
        each += Prose(" for {}", Compare(Symbol("i"), "=", Listing(1, ELLIPSIS, block.size)))
    if law.origin is None:
        verb = "are independent with the" if is_many else "has the prior" if is_prior else "has the"
        named = subject.args[0] if isinstance(subject, Conditional) else subject
        opening = Prose(f"{{}} {verb} {'mass function' if law.discrete else 'density'}", named)
        yield Prose("For ") + Prose.listing(ranges) + ", " + opening if ranges else opening
    else:
        roles = []
        for role, value in law.origin.arguments:
            own = [d for d in ranges if isinstance(d, Compare) and d.free_symbols == {value} and value in d.operands]
            ranges = [d for d in ranges if d not in (*own[:1], IsInteger(value))]
            roles.append(Prose(f"{role} {{}}", _led_by(value, own[0]) if own else value))
        note = f", {law.origin.note}" if law.origin.note else ""
        where = Prose(", where ") + Prose.listing(ranges) if ranges else Prose("")
        opening = Prose("The prior is " * is_prior + "{}", family_call(subject, law.origin)) + each + "," * is_many
        yield opening + " with " + Prose.listing(roles) + note + where + ":"
    yield formula_of(block)


def _led_by(parameter: Basic, relation: Compare) -> Compare:
    """θ > 0, and not 0 < θ."""
    (left, sign, right), *others = relation.links
    return Compare(right, MIRRORED[sign], left) if right == parameter and not others else relation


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


def answers(solution: Solution, decimal: str | None) -> tuple[Basic, ...]:
    return solution.answers or (_answer(solution, decimal),)


def _answer(solution: Solution, decimal: str | None) -> Basic:
    """subject = result, and its decimal where that adds something."""
    if decimal is None or (solution.result.is_Integer and len(str(solution.result)) < 16):
        return equation(solution.subject, solution.result)
    is_exact = solution.result.is_Rational and Rational(decimal) == solution.result
    if is_exact and solution.uses_decimals and 10**6 % solution.result.q == 0:
        return equation(solution.subject, solution.result)
    return Compare(solution.subject, "=", solution.result, "=" if is_exact else "approx", Decimal.of(decimal))
