"""Identities between the densities of arbitrary variables: the sum, product and chain rules, and independence."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sympy import Basic, Expr, S, Symbol

from derive.core import forms
from derive.core.data import Listing
from derive.core.errors import CannotDerive
from derive.core.forms import Density, Pinned, SumOver
from derive.core.nodes import Factors, Quotient, subexpressions
from derive.core.solution import Prose, Row
from derive.topics.several.logs import Factor, Logs, collected, factor_of, joint_terms, value_of
from derive.topics.several.setting import Setting


@dataclass(frozen=True)
class Total:
    """A product, summed or integrated over a variable."""

    body: Product
    variable: Symbol
    kind: type = SumOver


@dataclass(frozen=True)
class Product:
    above: tuple[Factor | Total, ...]
    below: tuple[Factor | Total, ...] = ()

    @property
    def written(self) -> Expr:
        top, bottom = ([_written(part) for part in parts] for parts in (self.above, self.below))
        line = Factors(*top) if top[1:] else top[0] if top else S.One
        return Quotient(line, Factors(*bottom) if bottom[1:] else bottom[0]) if bottom else line

    @property
    def signed(self) -> list[tuple[int, Factor | Total]]:
        return [*((1, part) for part in self.above), *((-1, part) for part in self.below)]

    @property
    def variables(self) -> set[Symbol]:
        own = (p.body.variables if isinstance(p, Total) else {*p.variables, *p.given} for _, p in self.signed)
        return set[Symbol]().union(*own)


def _written(part: Factor | Total) -> Expr:
    return (
        part.at(is_random=False) if isinstance(part, Factor) else part.kind(part.body.written, value_of(part.variable))
    )


def is_about_densities(setting: Setting, sides: list[Expr]) -> bool:
    """Whether each density is at the usual letter of a variable that has no law."""
    densities = [node for side in sides for node in subexpressions(side) if isinstance(node, Density)]
    pins = [pin for density in densities for pin in (*density.pins, *density.given)]
    is_usual = all(isinstance(pin, Pinned) and str(pin.args[1]) == str(pin.args[0]).lower() for pin in pins)
    return bool(densities) and is_usual and not (setting.laws or setting.joints or setting.known)


def read_product(node: Basic) -> Product:
    if isinstance(node, Density):
        return Product((factor_of(node),))
    if isinstance(node, SumOver | forms.IntegralOver | forms.Antiderivative):
        kind = SumOver if isinstance(node, SumOver) else forms.IntegralOver
        return Product((Total(read_product(node.body), Symbol(node.variable.name.capitalize()), kind),))
    if isinstance(node, Quotient):
        top, bottom = map(read_product, node.args)
        return Product(top.above + bottom.below, top.below + bottom.above)
    if not isinstance(node, Factors) and node != 1:
        raise CannotDerive("each side must be a product, a quotient or a sum over values of densities")
    parts = list(map(read_product, node.args))
    return Product(sum((part.above for part in parts), ()), sum((part.below for part in parts), ()))


def _from(powers: Logs) -> Product:
    return Product(*(tuple(f for f, power in powers.items() for _ in range(way * power)) for way in (1, -1)))


def _joints(product: Product) -> list[tuple[Expr, Factor]]:
    return [each for way, part in product.signed if isinstance(part, Factor) for each in joint_terms(S(way), part)]


def _step(product: Product) -> tuple[Product, str] | None:
    """One move towards a product of joint densities with nothing to cancel."""
    totals = [part for _, part in product.signed if isinstance(part, Total)]
    if totals:
        total = totals[0]
        moved: tuple[Factor | Total, ...]
        if inner := _step(total.body):
            moved, under, reason = (replace(total, body=inner[0]),), (), inner[1]
        else:
            holders = [(way, p) for way, p in total.body.signed if total.variable in Product((p,)).variables]
            if len(holders) != 1 or holders[0][0] < 0 or not isinstance(joint := holders[0][1], Factor):
                return None
            rest = joint._replace(variables=tuple(v for v in joint.variables if v != total.variable))
            moved = tuple(rest if p == joint else p for p in total.body.above if p != joint or rest.variables)
            under, reason = total.body.below, "sum rule"  # type: ignore[assignment]
        sides = [product.above, product.below]
        own = total not in product.above
        at = sides[own].index(total)
        sides[own], sides[not own] = (*sides[own][:at], *moved, *sides[own][at + 1 :]), (*sides[not own], *under)
        return Product(*sides), reason
    terms = _joints(product)
    if any(isinstance(part, Factor) and part.given for _, part in product.signed):
        return Product(
            *(tuple(f for power, f in terms if power == way) for way in (1, -1))
        ), "definition of a conditional"
    shorter = _from(collected(terms))
    return (shorter, "cancel") if len(shorter.signed) < len(product.signed) else None


def _reduced(product: Product) -> tuple[Product, list[Row]]:
    rows = []
    while move := _step(product):
        product = move[0]
        rows.append(Row(product.written, Prose(move[1])))
    return product, rows


def _by_chain_rule(setting: Setting, whole: Product, parts: Product) -> bool:
    """One density against a product of conditionals, taken in an order in which each follows its conditions."""
    factors = [part for part in (*whole.above, *parts.above) if isinstance(part, Factor)]
    if len(whole.signed) != 1 or len(factors) != len(parts.signed) + 1 or len({f.measure for f in factors}) > 1:
        return False
    first, *waiting = factors
    if sorted(map(str, first.variables)) != sorted(str(v) for factor in waiting for v in factor.variables):
        return False
    seen, full = list(first.given), dict[Factor, Factor]()
    while waiting:
        ready = [factor for factor in waiting if set(factor.given) <= set(seen)]
        is_free = (
            f
            for f in ready
            if (idle := set(seen) - set(f.given)) == set() or setting.are_independent(set(f.variables), idle, f.given)
        )
        if (factor := next(is_free, None)) is None:
            return False
        full[factor] = factor if set(factor.given) == set(seen) else factor._replace(given=tuple(seen))
        seen += factor.variables
        waiting.remove(factor)
    line = [full[factor] for factor in factors[1:]]
    rows = [Row(Product(tuple(line)).written, Prose("chain rule" if line[2:] else "product rule"))] * bool(line[1:])
    for factor, long in full.items():
        if long != factor:
            line[line.index(long)] = factor
            idle, kept = (Listing(*(v for v in long.given if (v in factor.given) == way)) for way in (False, True))
            reason = Prose("{} is independent of {}", Listing(*factor.variables), idle)
            rows.append(Row(Product(tuple(line)).written, reason + (Prose(" given {}", kept) if kept.args else "")))
    if rows:
        setting.work.write(whole.written, rows)
    return bool(rows)


def _without_idle_conditions(setting: Setting, product: Product) -> Product:
    def shortened(part: Factor | Total) -> Factor | Total:
        if isinstance(part, Total):
            return replace(part, body=_without_idle_conditions(setting, part.body))
        for idle in part.given:
            kept = tuple(each for each in part.given if each != idle)
            if setting.are_independent(set(part.variables), {idle}, kept):
                return shortened(part._replace(given=kept))
        return part

    return Product(tuple(map(shortened, product.above)), tuple(map(shortened, product.below)))


def _with_every_condition(setting: Setting, product: Product) -> Product:
    """p(x | z) p(y | z) is p(x | z) p(y | x, z), where the declarations allow."""
    done: list[Factor | Total] = []
    for part in product.above:
        if isinstance(part, Total):
            part = replace(part, body=_with_every_condition(setting, part.body))
        for other in sorted(Product((*done, *product.above[len(done) + 1 :])).variables, key=str):
            if isinstance(part, Factor) and other not in (*part.variables, *part.given):
                others = [p for p in (*done, *product.above[len(done) + 1 :]) if isinstance(p, Factor)]
                is_later = any(other in p.variables and set(part.variables) & set(p.given) for p in others)
                if not is_later and setting.are_independent(set(part.variables), {other}, part.given):
                    part = part._replace(given=(*part.given, other))
        done.append(part)
    return Product(tuple(done), product.below)


def prove(setting: Setting, left: Product, right: Product) -> bool:
    if _by_chain_rule(setting, left, right) or _by_chain_rule(setting, right, left):
        return True
    for change in (None, _without_idle_conditions, _with_every_condition):
        starts = [change(setting, side) if change else side for side in (left, right)]
        (first, _), (second, _) = ends = list(map(_reduced, starts))
        is_plain = all(isinstance(part, Factor) for end in (first, second) for _, part in end.signed)
        if is_plain and collected(_joints(first)) == collected(_joints(second)):
            for name, side, start, (_, rows) in zip(("left", "right"), (left, right), starts, ends, strict=True):
                if rows := [Row(start.written, Prose("independence"))] * (start != side) + rows:
                    setting.work.say(f"The {name} side:")
                    setting.work.write(side.written, rows)
            setting.work.say("The two sides are equal.")
            return True
    return False
