"""The first side of a chain: whether it is a name that is still free, and how a relation comes to define it."""

from __future__ import annotations

import re
from contextlib import suppress

from sympy import Expr, Symbol, log

from derive.checker.chain import Chain, is_constant
from derive.checker.equations import solved_name
from derive.checker.findings import Finding
from derive.checker.sides import UNREADABLE, Side
from derive.checker.trial import Trial
from derive.checker.usage import names_in, surveyed
from derive.core import forms
from derive.core.exact import substitute
from derive.core.forms import Density, Derivative, Labelled, Negated, Unknown
from derive.core.model import AVERAGES, MOMENTS, key_of, stem_of
from derive.core.nodes import Applied, contains, subexpressions
from derive.notation.syntax import parse
from derive.notation.working import definitions
from derive.notation.working.definitions import target_of
from derive.notation.working.laws import declare_density

DEFINITION = Finding("assumed", "a definition")


def _core(left: Expr) -> Expr:
    """What a derivative, a power or a logarithm is of."""
    name = target_of(left, left)[0]
    while True:
        if isinstance(name, Labelled) and isinstance(name.args[1], forms.At):
            name = name.args[1]
        elif isinstance(name, Derivative | Negated | log | forms.At):
            name = name.args[0]
        else:
            return name


def is_open(chain: Chain, left: Expr) -> bool:
    """Whether nothing yet says what it is: a new name, a derivative of one, or a moment of an arbitrary law."""
    name = _core(left)
    is_plain = solved_name(name) is name or isinstance(name, Unknown | forms.Identity)
    if not is_plain and not isinstance(name, (*MOMENTS, Labelled)):
        return False
    model = surveyed(chain.model, [name])
    if model.definition_of(name) is not None:
        return False
    if is_plain:
        return not (isinstance(left, Derivative) and name == left.args[1])
    if any(isinstance(node, Density) and model.measures.get(node.measure) for node in subexpressions(name)):
        return False
    is_other_measure = isinstance(name, Density) and name.measure != "p"
    is_abstract = any(model.law_of(key.replace("*", "1")) is None for key in model.network)
    is_constrained = any(names_in(subject, model) & names_in(name, model) for subject in model.constraints)
    return (is_abstract or is_other_measure) and not (is_constrained and _is_determined(chain, name))


def _is_determined(chain: Chain, moment: Expr) -> bool:
    """Whether the declared moments and probabilities leave it only one value."""
    trial = Trial(chain.model, [moment], solved=chain.knowledge.solved_worlds)
    return not any(trial.depends_on(moment, stem_of(key)) for key in trial.model.network)


def may_be_claim(chain: Chain, left: Expr, right: Expr) -> bool:
    """Whether an open head can be compared with the right side all the same, as in Var(X) = E[X²] − E[X]²."""
    model = surveyed(chain.model, [left, right])
    own, others = names_in(left, model), names_in(right, model)
    if contains(left, *MOMENTS):
        is_declared = bool(others) and own | others <= model.declared and not chain.statement.is_inline
        is_compound = isinstance(left, AVERAGES) and solved_name(left.args[0]) is not left.args[0]
        return (is_declared and is_compound) or any(isinstance(node, MOMENTS) for node in model.unfolded(right))
    name = target_of(left, right)[0]
    functions = {node.args[0].name for node in subexpressions(left) if isinstance(node, Unknown)}
    # A count n₁ out of n is no member of a family n.
    families = others - set(model.sizes) if key_of(name) != stem_of(key_of(name)) else others
    return bool(functions & others) or (solved_name(name) is name and stem_of(key_of(name)) in families)


def is_stated(chain: Chain, name: Expr) -> bool:
    """Whether the document itself defined it, and so may define it anew."""
    key = name.args[0].name if isinstance(name, Applied) else key_of(name) if solved_name(name) is name else None
    return any((table, key) in chain.knowledge.stated for table in ("definitions", "functions"))


def is_fixed(chain: Chain, name: Expr) -> bool:
    """Whether its meaning is not the document's to change: H(X), or f_X(x) for a declared X."""
    is_subscripted = "_" in chain.sides[0].text.partition("(")[0]
    if isinstance(name, Labelled):
        return is_subscripted or contains(name, *MOMENTS)
    return isinstance(name, Density) and (is_subscripted or bool(name.given) or is_open(chain, name))


def function_head(chain: Chain) -> tuple[str, tuple[Expr, ...]] | None:
    tree = chain.sides[0].tree
    with suppress(*UNREADABLE):
        return None if tree is None else definitions.function_head(tree, chain.knowledge.model)
    return None


def define_function(chain: Chain, body: Expr) -> bool:
    """Whether the head is written as f(x), which is then defined. With a range beside it, f is also a density."""
    head = function_head(chain)
    calls = (node.args[0].name for node in chain.model.unfolded(body) if isinstance(node, Applied))
    if head is None or head[0] in calls:
        return False
    (name, parameters), provisos = head, chain.statement.provisos
    has_support = bool(provisos) or "cases" in chain.sides[1].text
    with chain.knowledge.recording(is_stated=True) as model:
        if has_support and len(parameters) == 1 and re.fullmatch("[fgpq](_.)?", name):
            with suppress(*UNREADABLE):
                tree = parse(", ".join([f"{chain.sides[0].text} = {chain.sides[1].text}", *(p.text for p in provisos)]))
                declare_density(tree.items if provisos else [tree], model)
                return True
        definitions.define_function(name, parameters, body, model)
    return True


def define(chain: Chain, name: Expr, value: Expr) -> bool:
    with chain.knowledge.recording(is_stated=True) as model:
        return definitions.define(name, value, model)


def adopt(chain: Chain, left: Expr, right: Expr) -> Finding:
    """Take the relation as what the left side means from here on."""
    knowledge, sign = chain.knowledge, chain.statement.links[0].sign
    if sign in ("propto", "approx"):
        knowledge.claims[left] = right
        return Finding("assumed", f"a definition, up to {'a constant' if sign == 'propto' else 'rounding'}")
    if is_constant(right) and left.is_Symbol and _is_variable(chain, left):
        knowledge.solutions[left] = right
        return Finding("assumed", "a value")
    is_defined = (_names_a_function(chain, left, right) and define_function(chain, right)) or define(chain, left, right)
    if not is_defined:
        knowledge.claims[left] = right
        if isinstance(left, MOMENTS) and (is_constant(right) or solved_name(right) is not None):
            with knowledge.recording(is_stated=True) as model:
                definitions.constrain(left, right, model)
    knowledge.results.pop(left, None)
    return DEFINITION


def update(chain: Chain, left: Expr, right: Expr) -> Finding | None:
    """A name may take a new value, as in the next round of an iteration, unless its last row is merely restated."""
    earlier, previous = chain.model.definition_of(left), chain.thread.previous
    if earlier is None or (earlier.parameters and earlier.body.free_symbols):
        return None
    if left in right.free_symbols:
        chain.sides[1] = Side.of(right := substitute(right, {left: earlier.body}), chain.model)
    else:
        is_restated = previous is not None and previous.expression(0) == left and not chain.statement.lead
        is_number = not names_in(right, chain.model) and not names_in(earlier.body, chain.model)
        if not is_number or (is_restated and previous and previous.expression(-1) not in right.args):
            return None
    adopt(chain, left, right)
    return Finding("assumed", "an update")


def _is_variable(chain: Chain, name: Symbol) -> bool:
    """Whether "x = 0" picks one point of a function, which later rows need not stay at."""
    model = chain.knowledge.model
    is_argument = any(name in definition.parameters for definition in model.functions.values())
    is_argument |= any(isinstance(head, Density) and name in head.free_symbols for head in chain.knowledge.results)
    is_unknown = any(name in premise.residual.free_symbols for premise in chain.thread.premises)
    return is_argument or is_unknown or model.law_of(model.variable(name.name)) is not None


def _names_a_function(chain: Chain, left: Expr, right: Expr) -> bool:
    """Whether a head that was read as a mean, an entropy or a density is better taken as any function."""
    is_explicit = not contains(right, *MOMENTS)
    if isinstance(left, Density):
        # In p(a) = P(X < a), p is not the density of some A.
        is_other = str(left.pins[0].args[1]) in "abcdt" and not contains(right, Density)
        is_joint_letter = (
            left.measure == "p"
            and "p" in chain.sides[0].text.partition("(")[0].lower()
            and not chain.statement.provisos
        )
        return not left.given and len(left.pins) == 1 and (is_other or (is_explicit and not is_joint_letter))
    if isinstance(left, Labelled) and contains(left, *MOMENTS):
        return is_explicit and re.match(r"[MF]_|H\([a-z]", chain.sides[0].shown) is not None
    return not isinstance(left, AVERAGES)
