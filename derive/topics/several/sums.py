"""The rules for averages of sums over a sample, to a symbolic length."""

from __future__ import annotations

from collections import Counter

from sympy import Add, Basic, Expr, Mul, S, Symbol
from sympy.utilities.iterables import multiset_partitions

from derive.core.algebra import is_natural, multiplied_out
from derive.core.exact import fresh_symbol, release, substitute
from derive.core.forms import Covariance, Element
from derive.core.logic import Compare
from derive.core.nodes import Expectation, Factors, Sum, Terms, Variance, depends, subexpressions
from derive.topics.several.algebra import Move, covariance, mean
from derive.topics.several.setting import EVERY, INDEX, Setting
from derive.topics.several.terms import Given, added, average, parts_of

_WRITTEN_TERMS = 4
_MOST_FACTORS = 6


def _at(total: Sum, index: Expr) -> Expr:
    return substitute(total.body, {total.variable: index})


def _is_fixed(setting: Setting, total: Basic, given: Given) -> bool:
    return isinstance(total, Sum) and not setting.free(given, total.low, total.high)


def _is_simple(setting: Setting, total: Basic, given: Given) -> bool:
    """Whether each term holds only its own members."""
    if not _is_fixed(setting, total, given):
        return False
    members = [setting.member(leaf) for leaf in setting.free(given, total.body)]
    return all(member and member[1] == total.variable for member in members)


def sample_mean(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    means = {part: stem for part in subexpressions(Terms(*statistics)) if (stem := setting.sample_behind(part))}
    if not means:
        return None
    index = fresh_symbol("i j k", {part for part in subexpressions(node) if part.is_Symbol})
    totals = {
        part: Sum(Element(Symbol(stem), index), index, 1, setting.length(stem)) / setting.length(stem)
        for part, stem in means.items()
    }
    setting.ranges[index] = S.One, setting.length(next(iter(means.values())))
    moved = [substitute(statistic, totals) for statistic in statistics]
    return average(type(node), moved, given), "definition of the sample mean"


def term_by_term(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    first, second = sorted((statistics[0], statistics[-1]), key=lambda part: not isinstance(part, Sum))
    if isinstance(node, Expectation) and _is_fixed(setting, first, given):
        return first.over(mean(first.body, given)), "linearity of expectation"
    if not isinstance(node, Variance | Covariance) or not _is_simple(setting, first, given):
        return None
    is_double = _is_simple(setting, second, given) and second.args[2:] == first.args[2:]
    indices = {member and member[1] for member in map(setting.member, setting.free(given, second))}
    index = first.variable if is_double else indices.pop()
    if not is_double and (indices or index is None or not _is_among(setting, index, first)):
        return None
    own, other = _at(first, index), _at(second, index) if is_double else second
    diagonal = covariance(own, other, given)
    diagonal = first.over(diagonal) if is_double else diagonal
    if setting.is_independent_across(setting.free(given, own, other), given):
        return diagonal, "different terms are independent"
    count = first.high - first.low + 1
    apart = covariance(substitute(own, {index: S(1)}), substitute(other, {index: S(2)}), given)
    if index.is_Symbol and _is_common(setting, apart, own * other, index):
        pairs = count * (count - 1) if is_double else count - 1
        return Terms(diagonal, Factors(pairs, apart)), "every pair of different terms has the same covariance"
    return None


def _is_common(setting: Setting, node: Expr, formula: Expr, index: Symbol) -> bool:
    """Whether its declared value holds for any two different indices."""
    value = setting.value_of(node)
    renamed = {
        leaf: Element(Symbol(m[0]), m[1] + 2) for leaf in setting.leaves(*node.args[:2]) if (m := setting.member(leaf))
    }
    is_plain = not depends(substitute(formula, dict.fromkeys(setting.leaves(formula), S.One)), index)
    return value is not None and is_plain and value == setting.value_of(substitute(node, renamed))


def _is_among(setting: Setting, index: Expr, total: Sum) -> bool:
    if index == EVERY:
        return False
    if index in setting.ranges:
        return setting.ranges[index] == (total.low, total.high)
    return bool(setting.work.facts.holds(Compare(total.low, "<=", index, "<=", total.high)))


def write_out(setting: Setting, node: Expr) -> Move | None:
    statistics, given = parts_of(node)
    totals = (part for part in subexpressions(Terms(*statistics)) if isinstance(part, Sum))
    terms = {
        total: Add(*(_at(total, S(index)) for index in range(total.low, total.high + 1)))
        for total in totals
        if total.low.is_Integer and total.high.is_Integer and total.high - total.low < _WRITTEN_TERMS
    }
    moved = [substitute(statistic, terms) for statistic in statistics]
    return (average(type(node), moved, given), "write out the sum") if terms else None


def open_sums(setting: Setting, node: Expr) -> Move | None:
    """A sum whose terms share something random becomes sums of simple terms."""
    statistics, given = parts_of(node)

    def opened(total: Sum) -> Expr:
        terms = []
        for term in multiplied_out(total.body):
            own = Mul(*(f for f in Mul.make_args(term) if total.variable in f.free_symbols))
            named = substitute(own, {total.variable: INDEX}) if INDEX not in own.free_symbols else own
            index = INDEX if named != own else total.variable
            terms.append(term / own * (total.high - total.low + 1 if own == 1 else Sum(named, index, *total.args[2:])))
        return Add(*terms)

    totals = (part for part in subexpressions(Terms(*statistics)) if isinstance(part, Sum))
    moves = {total: opened(total) for total in totals if not _is_simple(setting, total, given)}
    moved = tuple(_with_one_index(substitute(statistic, moves)) for statistic in statistics)
    if moved == tuple(map(_with_one_index, statistics)):
        return None
    return average(type(node), moved, given), "multiply out, and split the sum"


def _with_one_index(formula: Expr) -> Expr:
    """So that equal sums look alike."""
    lone = (part for part in subexpressions(formula) if isinstance(part, Sum) and not part.body.has(Sum))
    renamed = {t: Sum(_at(t, INDEX), INDEX, *t.args[2:]) for t in lone if INDEX not in t.free_symbols}
    return release(substitute(formula, renamed)) if not any(t.body.has(Sum) for t in formula.atoms(Sum)) else formula


def by_coincidences(setting: Setting, node: Expr) -> Move | None:
    """A product of sums over one iid sample, grouped by which of its indices are equal."""
    (statistic, *_), given = parts_of(node)
    powers = [factor.as_base_exp() for factor in Mul.make_args(statistic)]
    if not isinstance(node, Expectation) or not all(_is_simple(setting, b, given) and is_natural(p) for b, p in powers):
        return None
    totals = [base for base, power in powers for _ in range(power)]
    bodies = [_at(total, S.One) for total in totals]
    leaves = setting.free(given, *bodies)
    is_same = all(
        _at(total, S(2)) == substitute(body, _seconds(setting, leaves))
        for total, body in zip(totals, bodies, strict=True)
    )
    is_iid = all(member and member[0] in setting.identical for member in map(setting.member, leaves))
    if len(totals) > _MOST_FACTORS or len({total.args[2:] for total in totals}) > 1 or not (is_same and is_iid):
        return None
    if not setting.is_independent_across(leaves, given):
        return None
    count = totals[0].high - totals[0].low + 1
    patterns = Counter(
        (len(blocks), Mul(*(mean(Mul(*(bodies[index] for index in block)), given) for block in blocks)))
        for blocks in multiset_partitions(len(totals))
    )
    terms = [
        Factors(Mul(*[S(ways)] * (ways > 1), *(count - step for step in range(size)), evaluate=False), product)
        for (size, product), ways in sorted(patterns.items(), key=lambda item: item[0][0])
    ]
    return added(terms), "group the terms by which indices are equal; the rest are independent"


def _seconds(setting: Setting, leaves: set[Expr]) -> dict[Expr, Expr]:
    return {leaf: Element(Symbol(member[0]), S(2)) for leaf in leaves if (member := setting.member(leaf))}


def _is_even(total: Sum) -> bool:
    return total.variable not in total.body.free_symbols


def added_up(setting: Setting, line: Expr) -> Move | None:
    """Sums whose terms are no longer random, and are all equal."""
    moves = {}
    for total in (part for part in subexpressions(line) if isinstance(part, Sum)):
        body, index = release(total.body), total.variable
        if any(map(setting.member, setting.leaves(body))) or any(
            index not in inner.free_symbols and _is_even(inner) for inner in body.atoms(Sum)
        ):
            continue
        members = {part: member for part in subexpressions(body) if (member := setting.member(part))}
        alike = {
            p: Element(Symbol(stem), S.One)
            for p, (stem, i) in members.items()
            if stem in setting.identical and i == index
        }
        body = substitute(body, alike if len({i for _, i in members.values()}) == 1 else {})
        if index not in body.free_symbols and not any(s.name.endswith(f"_{index}") for s in body.free_symbols):
            moves[total] = Factors(total.high - total.low + 1, Factors(body))
    return (substitute(line, moves), "the terms are all equal") if moves else None
