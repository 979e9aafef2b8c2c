"""A probability from declared ones, by the shortest chain of identities."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, count

from sympy import Add, Expr, Mul, S

from derive.core.errors import InputError
from derive.core.exact import substitute
from derive.core.logic import equation
from derive.core.nodes import Factors, Probability, Quotient
from derive.core.rational import factored
from derive.core.solution import Prose, Row
from derive.notation.printing import text
from derive.rules.powers import resolved
from derive.topics.several.events import Chance, Identity, Space, as_sets, is_named
from derive.topics.several.setting import Setting
from derive.topics.several.terms import added, averages_in, parts_of, together


@dataclass(frozen=True)
class Found:
    value: Expr
    cost: int
    identity: Identity | None = None


def is_about_events(setting: Setting, formula: Expr) -> bool:
    nodes = list(averages_in(formula))
    is_declared = any(isinstance(node, Probability) for node in setting.known)
    names = [part for node in nodes for part in node.free_symbols if is_named(setting, part)]
    return bool(nodes) and all(isinstance(node, Probability) for node in nodes) and (is_declared or bool(names))


class Solver:
    def __init__(self, setting: Setting, formula: Expr) -> None:
        self.setting = setting
        stated = {node: value for node, value in setting.known.items() if isinstance(node, Probability)}
        self.space = space = Space(setting, [*stated, formula, *setting.disjoint])
        for pair in setting.disjoint:
            space.exclude(space.mask(pair))
        self._exclude_what_is_left(stated)
        for variable, values in space.values.items():
            if (law := setting.law_of(variable)) is not None and not setting.parents(variable):
                masses = {v: resolved(law.density_at(v), setting.work.facts) for v in values if v.is_number}
                stated |= {Probability(equation(variable, v)): m for v, m in masses.items() if law.discrete}
        self.stated = [(space.chance(node), value) for node, value in stated.items()]
        for node in averages_in(formula):
            space.chance(node)
        self.identities = list(space.identities())
        self.uses: dict[Chance, list[Identity]] = defaultdict(list)
        for identity in self.identities:
            for chance in {chance for _, factors in identity.terms for chance in factors}:
                self.uses[chance].append(identity)
        self.found = self._saturated(self.stated, is_checked=True)
        self.written: set[Chance] = set()

    def _exclude_what_is_left(self, stated: dict[Expr, Expr]) -> None:
        """Disjoint events whose probabilities add up to 1 cover everything."""
        space = self.space
        plain = {space.mask(node.args[0]): value for node, value in stated.items() if not node.args[1:]}
        for size in range(2, len(plain) + 1):
            for group in combinations(plain, size):
                if all(a & b == 0 for a, b in combinations(group, 2)) and Add(*map(plain.__getitem__, group)) == 1:
                    space.exclude(~sum(group))

    def _saturated(self, stated: list[tuple[Chance, Expr]], is_checked: bool = False) -> dict[Chance, Found]:
        """Everything that follows, cheapest first."""
        order, found = count(), dict[Chance, Found]()
        whole = self.space.whole
        waiting = [(0, next(order), chance, Found(value, 0)) for chance, value in [((whole, whole), S.One), *stated]]
        while waiting:
            _, _, chance, own = heapq.heappop(waiting)
            if is_checked:
                self._check(chance, own.value, found)
            if chance in found:
                continue
            found[chance] = own
            for identity in self.uses[chance]:
                for target, result in self._consequences(identity, found, is_checked):
                    heapq.heappush(waiting, (result.cost, next(order), target, result))
        return found

    def _consequences(
        self, identity: Identity, found: dict[Chance, Found], is_checked: bool
    ) -> Iterator[tuple[Chance, Found]]:
        live = [(s, fs) for s, fs in identity.terms if not any(c in found and found[c].value == 0 for c in fs)]
        unknown = {chance for _, factors in live for chance in factors if chance not in found}
        if len(unknown) > 1 or any(factors.count(chance) > 1 for chance in unknown for _, factors in live):
            return
        sums = [
            Add(
                *(
                    sign * Mul(*(found[c].value for c in factors if c in found))
                    for sign, factors in live
                    if bool(unknown & set(factors)) == side
                )
            )
            for side in (True, False)
        ]
        if unknown and sums[0] != 0:
            value = -sums[1] / sums[0]
            (target,) = unknown
            inputs = {chance for _, factors in identity.terms for chance in factors if chance in found}
            cost = sum(found[chance].cost for chance in inputs) + identity.cost + (target != identity.left[0])
            yield target, Found(value if value.is_Rational else factored(value), cost, identity)
        elif is_checked and sums[1].is_number and sums[1] != 0:
            raise InputError(
                f"the declarations contradict one another: {self._shown(identity.left[0])} would need two values"
            )

    def _shown(self, chance: Chance) -> str:
        return text(as_sets(self.setting, self.space.written(chance)))

    def _check(self, chance: Chance, value: Expr, found: dict[Chance, Found]) -> None:
        is_twice = chance in found and (gap := found[chance].value - value).is_number and gap != 0
        if (
            value.is_number
            and (not 0 <= value <= 1 or (chance[0] == 0 != value) or (chance[0] == chance[1] and value != 1))
        ) or is_twice:
            both = f"both {text(found[chance].value)} and " if is_twice else ""
            raise InputError(f"the declarations cannot all hold: they make {self._shown(chance)} {both}{text(value)}")

    def value(self, node: Expr) -> Expr:
        """Derive it on the page, after whatever it rests on."""
        chance, work = self.space.chance(node), self.setting.work
        condition = self.found.get((chance[1], self.space.whole))
        if not chance[1] or (condition and condition.value == 0):
            raise InputError(
                f"the condition {text(as_sets(self.setting, together(parts_of(node)[1])))} has probability 0"
            )
        if chance[0] in (0, chance[1]):
            return work.write(
                node, [Row(S(int(bool(chance[0]))), Prose("it is certain" if chance[0] else "it is impossible"))]
            )
        if chance not in self.found:
            raise self.setting.missing(self._lacking(chance))
        if self.found[chance].identity is None:
            return work.write(node, [Row(self.found[chance].value, Prose("given"))])
        self._write(chance)
        if self.space.written(chance) != node:
            work.write(node, [Row(self.found[chance].value, Prose("the same event"))])
        return self.found[chance].value

    def _lacking(self, goal: Chance) -> str:
        def size(chance: Chance) -> int:
            return len(self.space.written(chance).free_symbols)

        candidates = sorted((c for c in self.uses if c not in self.found and c != goal and c[0] != c[1]), key=size)
        for chance in candidates[:24]:
            if goal in self._saturated([*self.stated, (chance, S(1) / 997)]):
                return f"more, such as {self._shown(chance)}"
        return "more probabilities"

    def _write(self, chance: Chance) -> None:
        identity = self.found[chance].identity
        if identity is None or chance in self.written:
            return
        self.written.add(chance)
        known = self.found
        is_early = list(known).index
        terms = [(s, fs) for s, fs in identity.terms if all(c in known and is_early(c) <= is_early(chance) for c in fs)]
        inputs = [each for _, factors in terms for each in factors if each != chance]
        for each in inputs:
            self._write(each)
        own = [(sign, tuple(c for c in factors if c != chance)) for sign, factors in terms if chance in factors]
        way = own[0][0]

        def total(parts: list[tuple[int, tuple[Chance, ...]]], flip: int) -> Expr:
            products = [(sign * flip, Factors(*map(self.space.written, fs)) if fs else S.One) for sign, fs in parts]
            return added([sign * product for sign, product in sorted(products, key=lambda pair: -pair[0])])

        top = total([term for term in terms if chance not in term[1]], -way)
        line = top if own == [(way, ())] else Quotient(top, total(own, way))
        is_turned = chance != identity.left[0] and identity.name not in ("complement", "Bayes' rule")
        name = (
            "definition of conditional probability"
            if is_turned and identity.name == "product rule" and chance[1] != self.space.whole
            else identity.name + ", rearranged" * is_turned
        )
        numbers = {self.space.written(each): Factors(known[each].value) for each in inputs}
        rows = [Row(line, Prose(name)), Row(substitute(line, numbers), Prose("put in the values"))]
        self.setting.work.conclude(self.space.written(chance), rows)
