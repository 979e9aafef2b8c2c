"""Events as sets of outcomes, and the identities that tie their probabilities together.

An outcome gives every variable a value, and an event is a bit mask over the outcomes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from operator import or_

from sympy import Basic, Expr, S, Symbol

from derive.core.errors import CannotDerive
from derive.core.exact import map_args
from derive.core.forms import Enclosed, Raised
from derive.core.logic import AllOf, AnyOf, Compare, all_of, equation
from derive.core.model import stem_of
from derive.core.nodes import Probability, subexpressions
from derive.notation.printing import text
from derive.topics.several.setting import Setting
from derive.topics.several.terms import average, parts_of, together

MOST_VARIABLES = 5
_OTHER = Symbol("#other")
# (the event within the condition, the condition)
Chance = tuple[int, int]


@dataclass(frozen=True)
class Identity:
    """The product on the left is the sum of the signed products on the right."""

    left: tuple[Chance, ...]
    right: tuple[tuple[int, tuple[Chance, ...]], ...]
    name: str
    cost: int = 2

    @property
    def terms(self) -> tuple[tuple[int, tuple[Chance, ...]], ...]:
        return ((-1, self.left), *self.right)


def is_named(setting: Setting, variable: Basic) -> bool:
    return bool(variable.is_Symbol and stem_of(variable.name) in setting.model.events)


def as_sets(setting: Setting, node: Basic) -> Basic:
    """A = 1 and B = 0, written as the intersection of A and the complement of B."""
    if isinstance(node, Compare) and node.operators in (("=",), ("!=",)) and is_named(setting, node.args[0]):
        return node.args[0] if (node.args[2] == 1) == (node.operators == ("=",)) else Raised(node.args[0], Symbol("c"))
    if isinstance(node, AllOf | AnyOf) and all(is_named(setting, name) for name in node.free_symbols):
        parts = [
            Enclosed(as_sets(setting, p)) if isinstance(p, AllOf | AnyOf) else as_sets(setting, p) for p in node.args
        ]
        sign = "cap" if isinstance(node, AllOf) else "cup"
        return Compare(*[each for part in parts for each in (sign, part)][1:]) if parts[1:] else parts[0]
    return map_args(node, lambda arg: as_sets(setting, arg))


class Space:
    def __init__(self, setting: Setting, formulas: Sequence[Basic]) -> None:
        self.setting = setting
        tests = [node for formula in formulas for node in subexpressions(formula) if isinstance(node, Compare)]
        self.values: dict[Expr, list[Expr]] = {}
        for test in tests:
            variable = test.args[0]
            if test.operators not in (("=",), ("!=",)) or not variable.is_Symbol or setting.leaves(test.args[2]):
                raise CannotDerive(f"with declared probabilities, {text(test)} must be a named event or one value")
            self.values.setdefault(variable, self._range(variable, tests))
        if len(self.values) > MOST_VARIABLES:
            raise CannotDerive(f"the rules of probability are searched for at most {MOST_VARIABLES} events")
        self.outcomes = [dict(zip(self.values, values, strict=True)) for values in product(*self.values.values())]
        self.whole = (1 << len(self.outcomes)) - 1
        self.names: dict[int, Basic] = {}
        # The probabilities that the user wrote, and the event and condition that each other one is written with.
        self.shown: dict[Chance, Expr] = {}
        self._parts: dict[Chance, Chance] = {}
        self._mentioned = [
            part for f in formulas for part in subexpressions(f) if isinstance(part, AllOf | AnyOf | Compare)
        ]

    def _range(self, variable: Expr, tests: list[Compare]) -> list[Expr]:
        law = self.setting.law_of(variable)
        if is_named(self.setting, variable):
            return [S.One, S.Zero]
        if law is not None and law.is_table:
            return [piece.span.low for piece in law.pieces]
        if law is not None and law.discrete and law.high - law.low == 1:
            return [law.low, law.high]
        return [*dict.fromkeys(test.args[2] for test in tests if test.args[0] == variable), _OTHER]

    def exclude(self, mask: int) -> None:
        """Outcomes of probability 0 are left out, so that disjoint events can partition the rest."""
        self.whole &= ~mask
        self.names.clear()

    def mask(self, event: Basic) -> int:
        if isinstance(event, AllOf):
            found = reduce(int.__and__, map(self.mask, event.args))
        elif isinstance(event, AnyOf):
            found = reduce(or_, map(self.mask, event.args))
        elif not isinstance(event, Compare):
            raise CannotDerive(f"with declared probabilities, {text(event)} needs a value, as in {text(event)} = 1")
        else:
            variable, sign, value = event.links[0]
            hits = (
                index for index, outcome in enumerate(self.outcomes) if (outcome[variable] == value) == (sign == "=")
            )
            found = sum(1 << index for index in hits) & self.whole
        self.names.setdefault(found, event)
        return found

    def chance(self, node: Expr) -> Chance:
        (event,), given = parts_of(node)
        condition = self.mask(together(given)) if given else self.whole
        self.names.setdefault((own := self.mask(event)) & condition, together([event, *given]))
        self.shown.setdefault((own & condition, condition), node)
        return own & condition, condition

    def _of(self, event: int, condition: int | None = None) -> Chance:
        condition = self.whole if condition is None else condition
        key = event & condition, condition
        self._parts.setdefault(key, (event, condition))
        return key

    def written(self, chance: Chance) -> Expr:
        if chance in self.shown:
            return self.shown[chance]
        event, condition = self._parts[chance]
        return average(Probability, [self.names[event]], [] if condition == self.whole else [self.names[condition]])

    def _literals(self, variable: Expr) -> list[Basic]:
        values = [value for value in self.values[variable] if value != _OTHER]
        rest = [all_of([Compare(variable, "!=", value) for value in values])] * (_OTHER in self.values[variable])
        return [*(equation(variable, value) for value in values), *rest]

    def events(self) -> dict[int, frozenset[Expr]]:
        """Those worth naming, simplest first, with the variables that each speaks of."""
        found: dict[int, frozenset[Expr]] = {}
        for size in range(1, len(self.values) + 1):
            for variables in combinations(self.values, size):
                for literals in product(*map(self._literals, variables)):
                    found.setdefault(self.mask(together(literals)), frozenset(variables))
        for event in self._mentioned:
            found.setdefault(self.mask(event), frozenset(event.free_symbols & self.values.keys()))
            found.setdefault(self.mask(self._opposite(event)), frozenset(event.free_symbols & self.values.keys()))
        found.pop(0, None)
        return found

    def _opposite(self, event: Basic) -> Basic:
        if isinstance(event, AllOf | AnyOf):
            return (AnyOf if isinstance(event, AllOf) else AllOf)(*map(self._opposite, event.args))
        variable, sign, value = event.links[0]
        if is_named(self.setting, variable):
            return equation(variable, 1 - value if sign == "=" else value)
        return Compare(variable, "!=" if sign == "=" else "=", value)

    def _partitions(self) -> Iterator[tuple[list[int], set[Expr]]]:
        """A variable's values; or disjoint events, with what is left."""
        named = [variable for variable in self.values if is_named(self.setting, variable)]
        for size in range(len(named), 1, -1):
            for group in combinations(named, size):
                masks = [self.mask(equation(variable, 1)) for variable in group]
                if all(a & b == 0 for a, b in combinations(masks, 2)):
                    rest = self.mask(together([equation(variable, 0) for variable in group]))
                    yield [mask for mask in (*masks, rest) if mask], set(group)
        for variable in self.values:
            yield [mask for mask in map(self.mask, self._literals(variable)) if mask], {variable}

    def _named(self, first: int, second: int) -> int:
        self.names.setdefault(first & second, together([self.names[first], self.names[second]]))
        return first & second

    def identities(self) -> Iterator[Identity]:
        events, P = self.events(), self._of
        partitions = list(self._partitions())
        for a, own in events.items():
            if (other := self.whole & ~a) in events:
                yield Identity((P(a),), ((1, ()), (-1, (P(other),))), "complement")
            for parts, variables in partitions:
                if not own & variables:
                    yield from self._over_partition(a, parts)
            for b, theirs in events.items():
                if a != b and (
                    not own & theirs
                    or isinstance(self.names[b], AnyOf)
                    or isinstance(self.names[a], AnyOf)
                    or (a & b, b) in self.shown
                ):
                    yield from self._of_pair(a, b, events)
        for parts, _ in partitions:
            if len(parts) > 2:
                yield Identity(
                    (P(parts[0]),),
                    ((1, ()), *((-1, (P(part),)) for part in parts[1:])),
                    "the probabilities add up to 1",
                )
        for union in (event for event in list(self.names.values()) if isinstance(event, AnyOf)):
            groups = (group for size in range(1, len(union.args) + 1) for group in combinations(union.args, size))
            masks = [((-1) ** (len(group) + 1), self.mask(together(group))) for group in groups]
            terms = tuple((sign, (P(mask),)) for sign, mask in masks if mask)
            name = "they are disjoint" if len(terms) == len(union.args) else "inclusion and exclusion"
            yield Identity((P(self.mask(union)),), terms, name)

    def _over_partition(self, a: int, parts: list[int]) -> Iterator[Identity]:
        P, met = self._of, [part for part in parts if part & a]
        yield Identity((P(a),), tuple((1, (P(a, part), P(part))) for part in met), "law of total probability")
        yield Identity((P(a),), tuple((1, (P(self._named(a, part)),)) for part in met), "sum rule")
        if len(parts) == len(met) == 2:  # with the complement written out, it can be solved for the part's probability
            first, second = parts
            terms = ((1, (P(a, first), P(first))), (1, (P(a, second),)), (-1, (P(a, second), P(first))))
            yield Identity((P(a),), terms, "law of total probability", cost=9)

    def _of_pair(self, a: int, b: int, events: dict[int, frozenset[Expr]]) -> Iterator[Identity]:
        P, both = self._of, self._named(a, b)
        if b == self.whole or not both:
            return
        yield Identity((P(both),), ((1, (P(a, b), P(b))),), "product rule")
        if len(events[a]) == 1 and both not in (a, b):
            yield Identity((P(a, b), P(b)), ((1, (P(b, a), P(a))),), "Bayes' rule")
        if (other := self.whole & ~a) in events and other & b:
            yield Identity((P(a, b),), ((1, ()), (-1, (P(other, b),))), "complement")
        if events[a] & events[b]:
            return
        if self.setting.are_independent(set(events[a]), set(events[b])):
            yield Identity((P(both),), ((1, (P(a), P(b))),), "independence")
            yield Identity((P(a, b),), ((1, (P(a),)),), "independence")
        for c, given in events.items() if any(each.given for each in self.setting.independences) else ():
            if (
                both & c
                and not given & (events[a] | events[b])
                and self._fixes(c)
                and self.setting.are_independent(set(events[a]), set(events[b]), tuple(given))
            ):
                yield Identity((P(both, c),), ((1, (P(a, c), P(b, c))),), "conditional independence")
                yield Identity((P(a, self._named(b, c)),), ((1, (P(a, c),)),), "conditional independence")

    def _fixes(self, event: int) -> bool:
        name = self.names[event]
        return all(
            isinstance(p, Compare) and p.operators == ("=",)
            for p in (name.args if isinstance(name, AllOf) else (name,))
        )
