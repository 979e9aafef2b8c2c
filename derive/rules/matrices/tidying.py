"""Bringing a derivative into the form that a textbook gives."""

from __future__ import annotations

import math
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from sympy import Add, Basic, Expr, Mul, S, Symbol, cosh, exp, sinh, tanh

from derive.core.algebra import expand
from derive.core.logic import Compare
from derive.core.nodes import Absolute, Indicator, Maximum, Sign, Sum, subexpressions
from derive.core.products import (
    entry,
    entrywise,
    everywhere,
    factors_of,
    links_of,
    product,
    rebuilt,
    replaced,
    shaped,
    split,
    total,
    transposed,
)
from derive.core.rational import factored
from derive.core.space import SYMMETRIC, Space, pattern_of
from derive.core.tensors import (
    Array,
    Chained,
    Entry,
    Eye,
    Inverse,
    Ones,
    Relu,
    Sigmoid,
    Softmax,
    Structure,
    Transposed,
    Unit,
    is_matrix,
    is_scalar,
    names_in,
    shape_of,
)
from derive.rules.equations import neat
from derive.rules.matrices.signs import Masks
from derive.rules.matrices.stacking import NoMatrixForm, Stacker
from derive.rules.powers import oriented

_MOST_TERMS = 5000


def bulk(node: Basic) -> float:
    """Roughly how much ink a formula takes."""
    if node.is_Atom or isinstance(node, Array | Eye | Ones):
        return 0.1 if node is S.NegativeOne else 1
    if isinstance(node, Sum):
        return 2 + bulk(node.body)
    own = 0.0 if node.is_Mul or isinstance(node, Chained) else 0.5 * len(node.args) if node.is_Add else 0.4
    return own + sum(map(bulk, node.args[: 1 if node.is_Pow and node.exp is S.NegativeOne else None]))


def with_symmetry(formula: Expr, space: Space) -> Expr:
    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Transposed):
            return None
        matrix = node.args[0].args[0] if isinstance(node.args[0], Inverse) else node.args[0]
        if isinstance(matrix, Array):
            return node.args[0] if space.traits.get(matrix.stem) in SYMMETRIC and is_matrix(matrix) else None
        is_inverse = matrix is not node.args[0]
        return node.args[0] if is_inverse and everywhere(transposed(matrix), rule) == matrix else None

    return everywhere(formula, rule)


def with_one_hot(formula: Expr, space: Space) -> Expr:
    def is_one_hot(node: Expr) -> bool:
        return isinstance(node, Array) and space.traits.get(node.stem) == "one-hot"

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Sum) and is_one_hot(body := node.body):
            return (
                S.One
                if is_scalar(body) and body.indices[-1] == node.variable and node.args[2:] == (1, body.axes[-1])
                else None
            )
        if isinstance(node, Chained) and is_scalar(node) and len(node.args) == 2:
            pair = sorted((transposed(node.args[0]), node.args[1]), key=is_one_hot)
            return S.One if isinstance(pair[0], Ones) and is_one_hot(pair[1]) else None
        return None

    return everywhere(formula, rule)


def with_sigmoids(formula: Expr) -> Expr:
    """1/(1 + e⁻ᵘ) and eᵘ/(1 + eᵘ) are σ(u)."""

    def rule(node: Expr) -> Expr | None:
        if node.is_Pow and node.exp.is_Integer and node.exp < 0 and node.base.is_Add and isinstance(node.base - 1, exp):
            return Sigmoid(-(node.base - 1).args[0]) ** -node.exp
        factors = (
            dict(factor.as_base_exp() for factor in node.args if not isinstance(factor, exp)) if node.is_Mul else {}
        )
        for sigmoid in (base for base in factors if isinstance(base, Sigmoid)):
            for power in (factor for factor in node.args if isinstance(factor, exp)):
                counts = range(1, 1 + int(factors[sigmoid])) if factors[sigmoid].is_Integer else ()
                if count := next((k for k in counts if expand(power.args[0] + k * sigmoid.args[0]) == 0), 0):
                    return node / power * (Sigmoid(-sigmoid.args[0]) / sigmoid) ** count
        return None

    return everywhere(formula, rule)


def with_tanh(formula: Expr) -> Expr:
    def rule(node: Expr) -> Expr | None:
        for above in (factor for factor in node.args if isinstance(factor, sinh)) if node.is_Mul else ():
            if 1 / cosh(*above.args) in node.args:
                return node / above * cosh(*above.args) * tanh(*above.args)
        return None

    return everywhere(formula, rule)


def with_complements(formula: Expr) -> Expr:
    """Beside σ(u), σ(−u) is 1 − σ(u)."""
    present = {node for node in subexpressions(formula) if isinstance(node, Sigmoid)}
    mirrored = [
        node for node in present if node.args[0].could_extract_minus_sign() and Sigmoid(-node.args[0]) in present
    ]
    values = {node: 1 - Sigmoid(-node.args[0]) for node in mirrored}
    return everywhere(formula, values.get) if values else formula


def exponents_summed(node: Expr, space: Space) -> Expr | None:
    """u, if the node is the sum of the entries of eᵘ."""
    if isinstance(node, Sum) and isinstance(node.body, exp) and node.low == 1 and is_scalar(node):
        with suppress(NoMatrixForm):
            return Stacker(node.variable, node.high, space).stacked(node.body.args[0])
    if (
        isinstance(node, Chained)
        and len(node.args) == 2
        and node.args[0] == Transposed(Ones(shape_of(node.args[1])[0], 1))
    ):
        return node.args[1].args[0] if isinstance(node.args[1], exp) and is_scalar(node) else None
    return None


def with_softmax(formula: Expr, space: Space) -> Expr:
    def rule(node: Expr) -> Expr | None:
        for divisor in (f for f in node.args if f.is_Pow and f.exp.is_negative) if node.is_Mul else ():
            if (logits := exponents_summed(divisor.base, space)) is None:
                continue
            for chain in (factor for factor in node.args if isinstance(factor, Chained) and not is_scalar(factor)):
                shares = {exp(logits): Softmax(logits), Transposed(exp(logits)): Transposed(Softmax(logits))}
                if (at := next((at for at, link in enumerate(chain.args) if link in shares), None)) is not None:
                    changed = (
                        node
                        / chain
                        * divisor.base
                        * product(*chain.args[:at], shares[chain.args[at]], *chain.args[at + 1 :])
                    )
                    return rule(changed) or changed
            for power in (factor for factor in node.args if isinstance(factor, exp)):
                parts = (part for part in subexpressions(power) if isinstance(part, Structure))
                indices = dict.fromkeys(part.args[-1] for part in parts if is_scalar(part.args[-1]))
                index = next((at for at in indices if _is_entry(power.args[0], divisor.base, logits, at)), None)
                if index is not None or power.args[0] == logits:
                    share = Softmax(logits) if index is None else entry(Softmax(logits), index)
                    changed = node / power * divisor.base * share
                    return rule(changed) or changed
        return None

    return everywhere(formula, rule)


def _is_entry(exponent: Expr, whole: Expr, logits: Expr, index: Basic) -> bool:
    if not isinstance(index, Expr) or not is_scalar(exponent):
        return False
    own = replaced(whole.body.args[0], {whole.variable: index}) if isinstance(whole, Sum) else entry(logits, index)
    return bool(own == exponent)


def _term_count(formula: Expr) -> int:
    """About how many terms there are after multiplying out. A product of n brackets has 2ⁿ."""
    if formula.is_Add or formula.is_Mul:
        return (sum if formula.is_Add else math.prod)(map(_term_count, formula.args))
    return _term_count(formula.base) if formula.is_Pow else 1


class Tidier:
    def __init__(self, space: Space, kept: Collection[Basic] = ()) -> None:
        """`kept` are the parts of the user's own formula, which stay as they are."""
        self.masks, self.kept = Masks(space), kept

    def __call__(self, node: Expr) -> Expr:
        if node.is_Atom or isinstance(node, Array) or (node in self.kept and not node.is_Add and not node.is_Mul):
            return node
        shape, tidied = shape_of(node), rebuilt(node, self)
        if tidied in self.kept:
            return tidied
        if isinstance(tidied, Sum):
            return _hoisted(tidied)
        tidied = _with_one_index(tidied) if tidied.is_Add else tidied
        if tidied.is_Add and not is_scalar(tidied):
            tidied = self._collected(tidied)
        return shaped(self.simplest(tidied) if tidied.is_Add or tidied.is_Mul else tidied, shape)

    def simplest(self, formula: Expr) -> Expr:
        """By scalar algebra alone."""
        formula = _cancelled(_with_kinks_used(formula))
        if not any(part.is_Add for factor in Mul.make_args(formula) for part in (factor, factor.as_base_exp()[0])):
            return formula
        masked = self.masks.masked(formula)
        if _term_count(masked) > _MOST_TERMS:
            return formula
        facts = self.masks.facts
        forms = [expand(masked, powers=False), oriented(factored(masked), facts)]
        forms += [neat(formula, facts)] if masked == formula else []
        # A product is worth more than its ink says: σ(1 − σ) is better than σ − σ².
        limit = bulk(formula) - 0.3
        others = (shaped(self.masks.unmasked(form), shape_of(formula)) for form in forms)
        others = (form for form in others if form.atoms(exp) <= formula.atoms(exp))
        fitting = [
            form for form in others if bulk(form) < (0.7 * limit if form.is_Add and not formula.is_Add else limit)
        ]
        return min(fitting, key=bulk, default=formula)

    def _collected(self, node: Expr) -> Expr:
        weights: dict[Expr, Expr] = {}
        for weight, core in map(split, node.args):
            weights[core] = weights.get(core, S.Zero) + weight
        terms = [entrywise(self.simplest(weight), core) for core, weight in weights.items()]
        for end in (0, -1):
            groups: dict[Any, list[Expr]] = {}
            for at, term in enumerate(terms):
                core = split(term)[1]
                groups.setdefault(core.args[end] if isinstance(core, Chained) else at, []).append(term)
            terms = [self._factored(link, end, group) if group[1:] else group[0] for link, group in groups.items()]
        return Add(*terms)

    def _factored(self, link: Expr, end: int, terms: list[Expr]) -> Expr:
        """Xᵀa + Xᵀb is Xᵀ(a + b)."""
        pairs = [(factors_of(weight), links_of(core)) for weight, core in map(split, terms)]
        shared = [factor for factor in pairs[0][0] if all(factor in weights for weights, _ in pairs)]
        rests = (
            product(*(w for w in weights if w not in shared), *(links[:-1] if end else links[1:]))
            for weights, links in pairs
        )
        inside = self(Add(*rests))
        return product(*shared, *((inside, link) if end else (link, inside)))


def without_minus(formula: Expr, space: Space) -> Expr:
    """−Σ(y − p)x is Σ(p − y)x, unless the bracket is the user's own."""

    def turned(node: Expr) -> Expr | None:
        """The negative."""
        if node.is_Add:
            is_mixed = len({term.could_extract_minus_sign() for term in node.args}) > 1
            return -node if is_mixed and pattern_of(node) not in space.spellings and S.One not in node.args else None
        parts = node.args if isinstance(node, Mul | Chained) else node.args[:1] if isinstance(node, Sum) else ()
        for part in parts:
            if (other := turned(part)) is not None:
                return node.func(*(other if arg is part else arg for arg in node.args))
        return None

    terms = [turned(-term) if term.is_Mul and term.args[0].is_negative else None for term in Add.make_args(formula)]
    return Add(*(old if new is None else new for new, old in zip(terms, Add.make_args(formula), strict=True)))


def _with_kinks_used(formula: Expr) -> Expr:
    """|u| sign(u) is u, and max(0, u) needs no indicator of u > 0."""
    for factor in formula.args if formula.is_Mul else ():
        if isinstance(factor, Sign) and Absolute(factor.args[0]) in formula.args:
            return formula / factor / Absolute(factor.args[0]) * factor.args[0]
        is_ramp = isinstance(factor, Relu) or (isinstance(factor, Maximum) and S.Zero in factor.args)
        if is_ramp and (flag := Indicator(Compare(Add(*factor.args), ">", 0))) in formula.args:
            return formula / flag
    return formula


def _cancelled(formula: Expr) -> Expr:
    """p(c − y/p) is cp − y, which also has a value where p rounds to 0."""
    factors = formula.args if formula.is_Mul else ()
    for bracket in (factor for factor in factors if factor.is_Add):
        for factor in (factor for factor in factors if isinstance(factor, Array | Softmax | Entry)):
            # Beside the unit vector for c, only the entry p_c counts.
            units = ([each for each in Mul.make_args(term) if isinstance(each, Unit)] for term in bracket.args)
            pairs = [
                (entry(factor, own[0].args[0]) if own else factor, t)
                for own, t in zip(units, bracket.args, strict=True)
            ]
            if any(1 / weight in Mul.make_args(term) for weight, term in pairs):
                return entrywise(formula / factor / bracket, Add(*(entrywise(*pair) for pair in pairs)))
    return formula


def _with_one_index(node: Expr) -> Expr:
    """Sums that differ only in the letter of their index get the same one, so that they combine."""
    firsts: dict[Expr, Sum] = {}
    sums = [part for term in node.args for part in Mul.make_args(term) if isinstance(part, Sum)]
    if len({each.variable for each in sums}) < 2:
        return node
    slot = Symbol("#index")
    keys = (Sum(replaced(each.body, {each.variable: slot}), slot, *each.args[2:]) for each in sums)
    return node.xreplace({each: firsts.setdefault(key, each) for each, key in zip(sums, keys, strict=True)})


def _hoisted(node: Sum) -> Expr:
    """With the matrices that do not change outside the sum."""
    weight, core = split(node.body)
    if core is S.One:
        return node
    links = list(links_of(core))
    moving = [at for at, link in enumerate(links) if node.variable in names_in(link)] or [0, -1]
    before, middle, after = links[: moving[0]], links[moving[0] : moving[-1] + 1], links[moving[-1] + 1 :]
    return product(*before, total(product(weight, *middle), *node.args[1:]), *after) if before or after else node
