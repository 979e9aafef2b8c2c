"""Recognising the side of a claim that another verb derives, and running that verb."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from sympy import Basic, Expr, S, Symbol

from derive.api import verbs
from derive.api.derivation import Derivation
from derive.core import forms
from derive.core.errors import CannotDerive, InputError
from derive.core.exact import fresh_symbol, substitute
from derive.core.logic import equation
from derive.core.nodes import Cases
from derive.notation.expressions import core_of
from derive.notation.matrices.problems import Texts
from derive.notation.printing import Latex
from derive.notation.syntax import Syntax, parse
from derive.notation.working.runs import bare, flatten, scripts_of

_LAW = re.compile(r"~|\\sim")
_NAMED_LAW = re.compile(r"^\s*[pqfg](_\S+)?\s*=\s*(\\|[A-Z{])")
_CHANCE = re.compile(r"\b(random|independent|uncorrelated|iid|E|Var|Cov|pmfs?)\b|\\perp|⊥")
_MOMENTS: dict[str, Callable[..., Derivation]] = {"E": verbs.mean, "Var": verbs.variance, "Cov": verbs.covariance}
_CURVES = {"f": verbs.density, "F": verbs.cdf, "M": verbs.mgf}


class Derived(NamedTuple):
    """`value` is what was derived and `claimed` the other side, as text. `plain` declares no chance."""

    derivation: Derivation | None
    value: str
    claimed: str
    lines: list[str]
    plain: list[str]
    # The claim, where it is not the derivation's subject = the other side.
    statement: Basic | None = None


def plain_lines(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if not any(form.search(line) for form in (_LAW, _NAMED_LAW, _CHANCE))]


def derived_side(tree: Syntax, lines: list[str], deadline: float) -> Derived | None:
    if tree.kind != "relation" or tree.operators != ["="]:
        return None
    for side, other in (tree.operands, tree.operands[::-1]):
        for recognise in (_estimate, _of_laws, _of_vectors, _of_function):
            if found := recognise(side, other, lines, deadline):
                return found
    return None


def as_a_variance(claim: str, lines: list[str], deadline: float) -> Derived | None:
    """For aᵀ Cov(X) a ≥ 0, or for the words that Cov(X) is positive semidefinite."""
    declared = " ; ".join(lines)
    if worded := re.fullmatch(r"\s*(.+?)\s+(is\s+)?(positive semi-?definite|PSD)\s*", claim):
        weights = fresh_symbol(
            "a v u", set(map(Symbol, re.findall("[A-Za-z]", f"{claim[: worded.end(1)]} {declared}")))
        )
        claim = f"{weights}^T {worded[1]} {weights} >= 0"
    form = re.fullmatch(r"\s*(([a-z])\^\{?(T|\\top)\}?.+\2)\s*(>=|≥|\\geq?)\s*0\s*", claim)
    vector = re.search(r"Cov\W*\(([A-Z])\)", f"{claim} {declared}") or re.search(r"([A-Z])\s*(~|\\sim)", declared)
    if not (form and vector):
        return None
    if not re.search(rf"\b{form[2]}\s*(\\?in|∈)", declared):
        size = re.search(rf"\b{vector[1]}\s*((\\?in|∈)[^;]*)", declared)
        lines = [*lines, *(f"{name} {size[1] if size else 'in R^d'}" for name in (form[2], vector[1]))]
    side, other = (parse(each, is_working=True) for each in (f"Var({form[2]}^T {vector[1]})", form[1]))
    return _of_vectors(side, other, [*lines, *[f"{vector[1]} random"] * (vector.re.pattern[0] == "C")], deadline)


def _from(derivation: Derivation, claimed: str, lines: list[str], value: Expr | None = None, *ranges: Basic) -> Derived:
    solution, show = derivation.solution, Latex()
    value = solution.result if value is None else value
    for name, meaning in reversed(solution.definitions.items()):
        is_own = any(line.replace(" ", "").startswith(f"{show(name)}=") for line in lines) or str(name).endswith("_bar")
        value = (
            value if is_own else substitute(value, {name: forms.Enclosed(meaning) if solution.calculation else meaning})
        )
    stated = (*solution.declared, *solution.domain, *ranges)
    stated += () if solution.calculation else tuple(condition.relation for condition in solution.conditions)
    added = [show(each) for each in stated if not isinstance(each, forms.Described) or str(each.args[1]) != "varies"]
    whole = list(dict.fromkeys([*lines, *added]))
    return Derived(derivation, show(value), claimed, whole, plain_lines(whole))


def _call(side: Syntax) -> tuple[Syntax, list[str]] | None:
    """The head and the arguments of f(a, b)."""
    items = flatten(side)
    is_call = len(items) == 2 and items[1].is_group("(", "[")
    return (items[0], [item.place.excerpt for item in items[1].items]) if is_call else None


def _estimate(side: Syntax, other: Syntax, lines: list[str], deadline: float) -> Derived | None:
    laws, call = [line for line in lines if _LAW.search(line)], _call(side)
    rest = [line for line in lines if line not in laws]
    if len(laws) == 1 and call and call[0].is_name("I") and len(call[1]) == 1 and "|" not in call[1][0]:
        return _from(verbs.fisher(laws[0], wrt=call[1][0], given=rest, deadline=deadline), other.place.excerpt, lines)
    core = core_of(side)
    if not laws or core.kind != "accent" or core.parts[0].value != "hat" or side.kind == "run":
        return None
    name = bare(core.parts[1]).place.excerpt + "^2" * (scripts_of(side).first("^") is not None)
    derivation = (
        verbs.map_estimate(name, given=lines, deadline=deadline)
        if laws[1:]
        else verbs.mle(laws[0], given=rest, deadline=deadline)
    )
    solution, show = derivation.solution, Latex()
    wanted = show(Texts([], [name]).formula(parse(name, is_working=True)))
    hats = {show(unknown): hat for unknown, hat in zip(solution.target.unknowns, solution.result.args, strict=True)}
    if wanted not in hats or solution.search:
        raise CannotDerive(f"the model gives no closed form for the estimate of {name}")
    found = _from(derivation, other.place.excerpt, lines, hats[wanted])
    return found._replace(derivation=Derivation(derivation.verb, replace(solution, subject=hats[wanted])))


def _of_laws(side: Syntax, other: Syntax, lines: list[str], deadline: float) -> Derived | None:
    if (call := _call(side)) is None:
        return None
    head, arguments = call
    names, below = [line for line in lines if _NAMED_LAW.search(line)], scripts_of(head).first("_")
    if names and "KL" in head.place.excerpt and (inner := flatten(side)[1].parts[1]).kind == "given":
        pair = (part.place.excerpt for part in inner.parts[::2])
        return _from(verbs.kl(*pair, given=lines, deadline=deadline), other.place.excerpt, lines)
    if head.is_name("H") and (names or verbs.may_have_vectors(lines)):
        verb: Callable[..., Derivation] = verbs.cross_entropy if arguments[1:] else verbs.entropy
        return _from(verb(*arguments, given=lines, deadline=deadline), other.place.excerpt, lines)
    if core_of(head).value not in _CURVES or below is None or not any(map(_LAW.search, lines)) or arguments[1:]:
        return None
    derivation = _CURVES[core_of(head).value](bare(below).place.excerpt, given=lines, deadline=deadline)
    solution = derivation.solution
    if solution.argument is None or Latex()(solution.argument) != arguments[0]:
        raise CannotDerive(f"write it as a function of {solution.argument}")
    branches = solution.result.branches if isinstance(solution.result, Cases) else [(solution.result, S.true)]
    moving = [(value, case) for value, case in branches if solution.argument in value.free_symbols] or branches[:1]
    if moving[1:]:
        raise CannotDerive("it has several formulas; ask for it with its own verb")
    value, case = moving[0]
    found = _from(derivation, other.place.excerpt, lines, value, *[case] * (case is not S.true))
    return found._replace(statement=equation(solution.subject, solution.result))


def _of_vectors(side: Syntax, other: Syntax, lines: list[str], deadline: float) -> Derived | None:
    call = _call(side)
    if call is None or call[0].value not in _MOMENTS or not verbs.may_have_vectors(lines):
        return None
    lines, claimed, taken = (
        list(lines),
        other.place.excerpt,
        {Symbol(name) for name in re.findall("[A-Za-z]+", " ".join([*lines, other.place.text]))},
    )
    runs = (flatten(node) for node in other.walk() if node.kind == "run")
    inner = {
        (a.value, b.place.excerpt[1:-1]): a.through(b).excerpt
        for run in runs
        for a, b in pairwise(run)
        if a.value in _MOMENTS and core_of(b) is b and b.is_group("(", "[")
    }
    for (word, arguments), written in inner.items():
        is_stated = any(line.replace(" ", "").startswith((written.replace(" ", ""), f"{arguments}~")) for line in lines)
        if not is_stated and re.fullmatch(r"[A-Z](, ?[A-Z])?", arguments):
            taken.add(name := fresh_symbol("mu m u v" if word == "E" else "Sigma S V C", taken))
            lines.append(f"{written} = {name}")
    for (word, arguments), written in inner.items():
        value = _MOMENTS[word](*arguments.split(","), given=lines, deadline=deadline).solution.result
        claimed = claimed.replace(written, f"({Latex()(value)})")
    return _from(_MOMENTS[call[0].value](*call[1], given=lines, deadline=deadline), claimed, lines)


def _of_function(side: Syntax, other: Syntax, lines: list[str], deadline: float) -> Derived | None:
    if not re.search(r"nabla|∇|partial|∂|arg|\bd\b", side.place.excerpt):
        return None
    texts = Texts(lines, [side.place.excerpt])
    node = texts.formula(side)
    if not isinstance(node, forms.Gradient | forms.Derivative | forms.ArgOptimum):
        return None
    body, by = (texts.places[part].excerpt if part in texts.places else Latex()(part) for part in node.args[:2])
    if isinstance(node, forms.ArgOptimum):
        derivation = verbs.minimize(body if node.args[2] < 0 else f"-({body})", by, given=lines, deadline=deadline)
        return _from(derivation, other.place.excerpt, lines)
    if node.args[2] not in (1, 2):
        raise CannotDerive("only first and second derivatives have rules")
    with suppress(InputError):
        verb = verbs.grad if node.args[2] == 1 else verbs.hessian
        return _from(verb(body, by, given=lines, deadline=deadline), other.place.excerpt, lines)
    return _from(verbs.jacobian(body, by, given=lines, deadline=deadline), other.place.excerpt, lines)
