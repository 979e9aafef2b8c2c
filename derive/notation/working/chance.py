"""The notation of probability: E, Var and Cov; P and densities; entropies and divergences; named families."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from sympy import Basic, Expr, Integer, S, Symbol, exp, log
from sympy.core.symbol import Str

from derive.core.exact import substitute
from derive.core.forms import (
    LOG_BASE,
    At,
    Covariance,
    Density,
    Distributed,
    Element,
    IntegralOver,
    Labelled,
    Listed,
    Negated,
    Pinned,
    Raised,
    SumOver,
    Transpose,
    Under,
)
from derive.core.logic import AllOf, AnyOf, Compare, negate
from derive.core.model import Model, key_of, stem_of
from derive.core.nodes import (
    Applied,
    Divergence,
    Expectation,
    Factors,
    Probability,
    Quotient,
    Terms,
    Variance,
    Word,
    subexpressions,
)
from derive.distributions.catalogue import find_family
from derive.distributions.family import Family
from derive.notation.expressions import core_of
from derive.notation.named_laws import family_arguments
from derive.notation.syntax import Syntax
from derive.notation.vocabulary import GREEK
from derive.notation.working import calls, dots, names
from derive.notation.working.runs import Items, bare, flatten, leaves, listed, scripts_of

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader

Found = tuple[Expr, Items] | None
Nodes = list[Syntax]
# A density as a function of its point.
Curve = Callable[[Expr], Expr]
_MEASURE = re.compile(r"[pqPQfgru](_\w+)?")
_LIKELY_RANDOM = "XYZ"


def read(reader: WorkingReader, items: Items) -> Found:
    head, bracket = scripts_of(items[0]), scripts_of(items[1])
    letter, model = head.core.value, reader.model
    name = names.name_in(reader, items[0])
    if head.core.kind != "NAME" or name is None or (name.stem in model.functions and letter not in "pqfgP"):
        return None
    is_styled = head.core.place.excerpt != letter
    is_number = name.stem in model.numbers or name.symbol in reader.bound
    is_enclosed = bracket.core.is_group(*calls.BRACKETS)
    if is_error_function(items, model):
        return None
    if letter in ("E", "Var") or (letter == "V" and is_enclosed and (is_styled or not is_number)):
        if is_enclosed or is_styled or letter == "Var" or (not is_number and core_of(items[1]).value in _LIKELY_RANDOM):
            return _moment(reader, letter == "E", items)
    if not is_enclosed:
        return None
    value = _call(reader, items[0], name, bracket.core, is_number and not is_styled)
    powers = [mark for mark in name.rest if mark[0] == "^"]
    return None if value is None else (names.scripted(reader, value, [*powers, *bracket.marks]), items[2:])


def is_error_function(items: Items, model: Model) -> bool:
    """E(w) is a loss, and not a mean."""
    if items[0].place.excerpt != "E" or not items[1].is_group("("):
        return False
    return items[1].parts[1].is_name("w", "W", "theta", "beta") and not model.is_random(items[1].parts[1].value)


def _call(reader: WorkingReader, head: Syntax, name: names.Name, bracket: Syntax, is_number: bool) -> Expr | None:
    letter, below = core_of(head).value, scripts_of(head).first("_")
    first, given, parameters = _sections(bracket)
    has_bar = any(item.kind == "given" for item in bracket.items)
    if letter in ("Cov", "Corr", "SD") or (letter in ("sd", "std") and not is_number):
        return _dependence(reader, letter, first, given)
    if (letter == "KL" or name.stem in ("D", "D_KL")) and len(first) + len(given) == 2 and (has_bar or letter != "D"):
        return _divergence(reader, [*first, *given], below if letter == "KL" else None)
    if letter in ("H", "h", "I") and not is_number and (found := _information(reader, head, bracket)) is not None:
        return found
    if (found := _family_density(reader, head, bracket)) is not None:
        return found
    if letter in ("M", "F") and below and all(leaf.value.isupper() for leaf in list(leaves(below))[:1]):
        return _transform(reader, letter, name, below, first)
    is_plain_product = (
        len(first) == 1
        and not given
        and not parameters
        and first[0].kind in ("sum", "term", "NUMBER", "fraction", "run")
    )
    if not _is_measure(reader, letter, name, below) or (bracket.is_group("{") and letter != "P"):
        return None
    is_weight = bool(name.indices) and letter != "P" and (is_plain_product or any(kind == "^" for kind, _ in name.rest))
    if ((is_number and is_plain_product) or is_weight) and not reader.choose("call"):
        return None
    return _density(reader, head, name, first, given, parameters)


def _is_measure(reader: WorkingReader, letter: str, name: names.Name, below: Syntax | None) -> bool:
    model = reader.model
    if name.stem in model.functions or "hat" in name.stem:
        return False
    if letter in "pqP" or name.stem in model.measures or letter in model.measures:
        return letter != ""
    is_of_variable = below is not None and next(leaves(below)).value[0].isupper()
    return letter == "f" and (is_of_variable or bool(model.laws))


def _sections(bracket: Syntax) -> tuple[Nodes, Nodes, Nodes]:
    """What stands before the bar, after it, and after a semicolon."""
    sections: tuple[Nodes, Nodes, Nodes] = ([], [], [])
    inner, section = bracket.parts[1], 0
    for part in inner.parts if inner.kind == "list" else (inner,):
        if part.kind == "COMMA":
            section = 2 if part.place.excerpt == ";" else section
        elif part.kind == "given":
            sections[section].append(part.parts[0])
            section = 1
            sections[section].append(part.parts[2])
        else:
            sections[section].append(part)
    return sections


def _moment(reader: WorkingReader, is_mean: bool, items: Items) -> Found:
    head, bracket = scripts_of(items[0]), scripts_of(items[1])
    powers = [mark for mark in head.marks if mark[0] == "^"]
    # E(X − μ)² is the mean of the square, but E(X)² the square of the mean.
    is_sum = bracket.core.is_group("(") and bracket.core.parts[1].kind == "sum" and is_mean
    is_part = is_sum and bool(bracket.marks or (len(items) > 2 and core_of(items[2]).is_group("(")))
    if bracket.core.is_group(*calls.BRACKETS) and not (is_part and not reader.choose("power")):
        value = expectation(reader, bracket.core, head.first("_"), Expectation if is_mean else Variance)
        return names.scripted(reader, value, [*powers, *bracket.marks]), items[2:]
    body, rest = calls.bare_argument(reader, items[1:])
    return (Expectation if is_mean else Variance)(randomised(reader, body)), rest


def expectation(reader: WorkingReader, bracket: Syntax, below: Syntax | None, kind: type = Expectation) -> Expr:
    first, given, _ = _sections(bracket)
    if len(first) != 1:
        raise bracket.error("one formula is needed here")
    body = reader.expression(first[0])
    if below is not None and kind is Expectation and (under := _under(reader, below, body)) is not None:
        return under
    given += [below.parts[2]] if below is not None and below.kind == "given" else []
    return kind(randomised(reader, body), *_conditions(reader, given))


def _conditions(reader: WorkingReader, given: Nodes) -> list[Basic]:
    return [AllOf(*_pins(reader, given, is_event=False))] if given else []


def _under(reader: WorkingReader, below: Syntax, body: Expr) -> Expr | None:
    """E_q[...], E_{q(z)}[...] or E_{x ~ p}[...], as a total against that density."""
    named, measure = below.operands if below.kind == "law" else (None, below)
    curve = _curve(reader, measure)
    if curve is None or (named is None and measure.is_name("p", "P") and not reader.model.measures):
        return None
    variables = (
        [reader.expression(named)]
        if named and not named.is_group("(")
        else _points_of(curve) or [_likely_point(reader, body)]
    )
    weight = curve if isinstance(curve, Basic) else curve(variables[0])
    for variable in variables:
        other = Symbol(str(variable).swapcase())
        body = body if variable in body.free_symbols or len(other.name) > 1 else substitute(body, {other: variable})
    return Labelled(Under(body, weight), _totalled(Factors(weight, body), variables))


def _totalled(body: Expr, variables: Iterable[Expr]) -> Expr:
    for variable in variables:
        if not variable.is_Symbol:
            raise ValueError(f"the mean over {variable} cannot be read")
        body = IntegralOver(body, variable)
    return body


def _points_of(curve: Curve | Expr) -> list[Expr]:
    if isinstance(curve, Density):
        return [pin.args[1] for pin in curve.pins]
    return list(curve.args[1:2]) if isinstance(curve, Applied | Distributed) else []


def _likely_point(reader: WorkingReader, body: Basic) -> Symbol:
    free = {symbol.name for symbol in body.free_symbols - reader.bound}
    pinned = [str(node.args[1]) for node in subexpressions(body) if isinstance(node, Pinned)]
    declared = [name for name in sorted(free) if reader.model.is_random(reader.model.variable(name))]
    ranked = [*declared, *"zZ", *pinned, *"xXyY", "theta"]
    return Symbol(next((name for name in ranked if name in free), "x"))


def _curve(reader: WorkingReader, node: Syntax) -> Curve | Expr | None:
    """A density that is named, as p or Normal(0, 1), or written at its point, as q(z | x)."""
    items = flatten(bare(node))
    name = names.name_in(reader, items[0])
    if name is None or len(items) > 2:
        return None
    if len(items) == 2 and (family := family_of(items[0])) and len(items[1].items) == len(family.parameters):
        values = family_arguments(family, items[1].items, items[1], reader)
        return lambda point: Distributed(Str(family.name), point, *values)
    if not _MEASURE.fullmatch(name.stem) or reader.model.is_random(name.stem) or name.rest:
        return None
    measure = _measure_name(reader, name)
    if name.stem[0] in "fgru":
        reader.model.measures.setdefault(name.stem, None)
    if len(items) == 2:
        return reader.terms(items)
    if name.stem.lower() in reader.model.functions:
        return lambda point: Applied(Symbol(name.stem.lower()), point)
    parameters = AllOf(*_parameter_in(reader, scripts_of(items[0]).first("_")))
    return lambda point: Density(Str(measure), AllOf(Pinned(_owner(reader, point), point)), AllOf(), parameters)


def _parameter_in(reader: WorkingReader, below: Syntax | None) -> list[Expr]:
    """The θ of p_θ."""
    return [reader.expression(below)] if below is not None and below.is_name("theta", "phi") else []


def _measure_name(reader: WorkingReader, name: names.Name) -> str:
    letter, _, label = str(name.symbol if name.symbol.is_Symbol else name.stem).partition("_")
    own = letter.lower() + f"_{label}" * bool(label)
    if own in reader.model.measures and (own != "f" or reader.model.measures[own]):
        return own
    letter = "p" if letter == "f" else letter.lower()
    return letter if not label or label[0].isupper() or label in (*"xyz", "theta", "phi") else f"{letter}_{label}"


def randomised(reader: WorkingReader, body: Expr) -> Expr:
    """In E[(x − μ)²] with no X in sight, x is the random variable."""
    model = reader.model
    free = {symbol.name for symbol in body.free_symbols - reader.bound}
    if any(model.is_random(name) or stem_of(name) in _LIKELY_RANDOM for name in free):
        return body
    lower = [name for name in free if model.is_random(model.variable(name))]
    lower = lower or [name for name in free if stem_of(name) in "xyz" and stem_of(name) not in model.definitions]
    return substitute(body, {Symbol(name): Symbol(model.variable(name)) for name in lower})


def deviation(statistic: Expr) -> Expr:
    return Labelled(Applied(Word.of("SD"), statistic), Raised(Variance(statistic), S.Half))


def _dependence(reader: WorkingReader, letter: str, first: Nodes, given: Nodes) -> Expr:
    values, conditions = [randomised(reader, reader.expression(node)) for node in first], _conditions(reader, given)
    if len(values) != 2 and (letter == "Corr" or len(values) != 1):
        raise first[0].error(f"{letter} needs two variables")
    if letter not in ("Cov", "Corr"):
        return deviation(values[0])
    covariance = Covariance(values[0], values[-1], *conditions)
    spreads = Raised(Factors(*(Variance(value, *conditions) for value in values)), S.Half)
    return covariance if letter == "Cov" else Labelled(Applied(Word.of("Corr"), *values), Quotient(covariance, spreads))


def _in_base(nats: Expr, below: Syntax | None) -> Expr:
    return Quotient(nats, log(Integer(below.value) if below is not None and below.kind == "NUMBER" else LOG_BASE))


def _log(value: Expr) -> Expr:
    return log(value, evaluate=False)


def _at_common_point(reader: WorkingReader, nodes: Nodes) -> tuple[list[Expr], list[Expr]] | None:
    curves = [curve for node in nodes if (curve := _curve(reader, node)) is not None]
    if len(curves) < len(nodes):
        return None
    points = next((_points_of(curve) for curve in curves if isinstance(curve, Basic)), [Symbol("x")])
    return [curve if isinstance(curve, Basic) else curve(points[0]) for curve in curves], points


def _divergence(reader: WorkingReader, nodes: Nodes, below: Syntax | None) -> Expr:
    found = _at_common_point(reader, nodes)
    if found is None:
        raise nodes[0].error("a divergence needs two densities")
    (p, q), points = found
    return Labelled(Divergence(p, q), _in_base(_against(reader, p, q, Terms(_log(p), Negated(_log(q))), points), below))


def _against(reader: WorkingReader, p: Expr, q: Expr, statistic: Expr, points: list[Expr]) -> Expr:
    """The mean under p of something with −log q in it. A law of the other kind gives p's values no mass."""
    model = reader.model
    laws = (
        model.measures.get(curve.measure) or (curve.measure == "p" and model.law_of(key_of(curve.pins[0].args[0])))
        for curve in (p, q)
        if isinstance(curve, Density)
    )
    is_mixed = len({law.discrete for law in laws if law}) > 1 and not any(
        law.origin and law.origin.name == "Uniform" for law in model.measures.values() if law
    )
    return S.Infinity if is_mixed else _totalled(Factors(p, statistic), points)


def _is_parameter(reader: WorkingReader, node: Syntax) -> bool:
    """H(p) may be the entropy of a coin."""
    return node.value in reader.model.declared and node.value.lower() not in reader.model.measures


def _information(reader: WorkingReader, head: Syntax, bracket: Syntax) -> Expr | None:
    letter, below = core_of(head).value, scripts_of(head).first("_")
    first, given, after = _sections(bracket)
    if below is not None and below.kind != "NUMBER":
        return None
    if letter != "I" and not given and len(first) < 3 and not any(_is_parameter(reader, node) for node in first):
        if found := _at_common_point(reader, first):
            curves, points = found
            total = _against(reader, curves[0], curves[-1], Negated(_log(curves[-1])), points)
            return Labelled(Applied(Symbol("H"), *curves), _in_base(total, below))
    starts = [next(leaves(node)).value for node in (*first, *after)]
    is_about_variables = all(start[0].isupper() or reader.model.is_random(start) for start in starts)
    if not is_about_variables or (letter == "I" and len(starts) < 2):
        return None
    if any(node.kind not in ("NAME", "subscript", "DOTS") for node in (*first, *after)):
        raise bracket.error("the entropy of a formula cannot be checked; only that of named variables")
    if letter == "I" and not after:
        first, after = first[:1], first[1:]
    left, right, conditions = (_pins(reader, nodes, is_event=False) for nodes in (first, after, given))
    fixed = [AllOf(*pins)] if (pins := [pin for pin in conditions if pin.args[0] != pin.args[1]]) else []

    def surprise(pins: list[Basic], known: list[Basic]) -> Expr:
        return Negated(Expectation(_log(Density(Str("p"), AllOf(*pins), AllOf(*known), AllOf())), *fixed))

    nats = surprise(left, conditions)
    nats = Terms(nats, Negated(surprise(left, right + conditions))) if letter == "I" else nats
    return Labelled(
        Word.of(head.through(bracket).excerpt if head.place.excerpt == letter else letter + bracket.place.excerpt),
        _in_base(nats, below),
    )


def family_of(head: Syntax) -> Family | None:
    core = core_of(head)
    is_styled = core.place.excerpt != core.value
    return (
        find_family(core.value)
        if core.kind == "NAME" and core.value not in ("exp", "t") and (head is core or is_styled)
        else None
    )


def _family_density(reader: WorkingReader, head: Syntax, bracket: Syntax) -> Expr | None:
    """N(x | μ, σ²) or Gam(x; a, b)."""
    family = family_of(head)
    first, given, parameters = _sections(bracket)
    if family is None or len(first) != 1 or len(given) + len(parameters) != len(family.parameters):
        return None
    values = family_arguments(family, (*given, *parameters), bracket, reader)
    return Distributed(Str(family.name), reader.expression(first[0]), *values)


def _transform(reader: WorkingReader, letter: str, name: names.Name, below: Syntax, first: Nodes) -> Expr | None:
    """M_X(t) and F_X(x), with their derivatives."""
    if len(first) != 1 or (letter == "F" and any(kind == "^" for kind, _ in name.rest)):
        return None
    variable = reader.expression(below)
    label = f"{letter}_{''.join(leaf.value for leaf in leaves(below))}"

    def at(point: Expr) -> Expr:
        slot = (
            Symbol(f"#{label}")
            if point.free_symbols & reader.bound or any(s.name.isupper() for s in point.free_symbols)
            else point
        )
        if letter == "M":
            meaning = Expectation(exp(Factors(Transpose(Labelled(slot, slot)), variable), evaluate=False))
        else:
            meaning = Probability(Compare(variable, "<=", slot))
        return Labelled(Applied(Symbol(label), point), meaning if slot is point else At(meaning, slot, point))

    primes = sum(kind == "'" for kind, _ in name.rest)
    order = name.indices[0] if name.indices and _has_order(below) else S(primes)
    point = reader.expression(first[0])
    return at(point) if order == 0 else calls.derivative_at(at, [point], order, label + "′" * max(1, primes))


def _has_order(below: Syntax) -> bool:
    return bool(re.match(r"\}?\s*\^\{\s*\(", below.place.text[below.place.end :]))


def _density(
    reader: WorkingReader, head: Syntax, name: names.Name, first: Nodes, given: Nodes, parameters: Nodes
) -> Expr:
    is_event = core_of(head).value == "P" or any(node.kind in ("both", "either", "negation") for node in first)
    below = scripts_of(head).first("_")
    is_labelled = below is not None and next(leaves(below)).value[0].isupper()
    subjects = (
        [node for part in listed(below) for node in (part.operands if part.kind == "given" else flatten(part))]
        if below and is_labelled
        else []
    )
    named = [reader.expression(node) for node in subjects]
    pins = _pins(reader, first, is_event, named, is_given=False)
    conditions = _pins(reader, given, is_event, named[len(pins) :])
    extras = [*map(reader.expression, parameters), *_parameter_in(reader, below)]
    measure = _measure_name(reader, name)
    if not all(isinstance(pin.body if isinstance(pin, Listed) else pin, Pinned) for pin in pins):
        if measure != "p":
            raise head.error("only P takes an event")
        return Probability(AllOf(*map(_as_event, pins)), *[AllOf(*conditions)] * bool(conditions))
    pins = [_whole_sample(reader, pin) for pin in pins]

    def at(point: Expr) -> Expr:
        own = AllOf(Pinned(pins[0].args[0], point), *pins[1:]) if isinstance(pins[0], Pinned) else AllOf(*pins)
        return Density(Str(measure), own, AllOf(*(_whole_sample(reader, pin) for pin in conditions)), AllOf(*extras))

    order = sum(kind == "'" for kind, _ in name.rest)
    point = pins[0].args[1]
    return calls.derivative_at(at, [point], S(order), name.stem + "′" * order) if order else at(point)


def _as_event(pin: Basic) -> Basic:
    return Compare(pin.args[0], "=", pin.args[1]) if isinstance(pin, Pinned) else pin


def _whole_sample(reader: WorkingReader, pin: Basic) -> Basic:
    model = reader.model
    samples = [key[:-2] for key in model.laws if key.endswith("_*")]
    if not samples or not isinstance(pin, Pinned) or not pin.args[0].is_Symbol or pin.args[1] in reader.bound:
        return pin
    is_all = pin.args[0].name == "D"
    stem = samples[0] if is_all else pin.args[0].name
    if stem not in samples or is_all == bool(reader.choose("sample")):
        return pin
    i, values = Symbol("ı"), Symbol(stem.lower())
    return Listed(Pinned(Element(Symbol(stem), i), Element(values, i)), i, 1, model.lengths.get(stem, Symbol("n")))


def _pins(
    reader: WorkingReader, nodes: Nodes, is_event: bool, named: list[Expr] | None = None, is_given: bool = True
) -> list[Basic]:
    pins: list[Basic] = []
    for index, node in enumerate(nodes):
        if node.kind == "DOTS":
            pins.append(dots.GAP)
        elif named and index < len(named):
            pins.append(Pinned(named[index], reader.expression(node)))
        else:
            event = _event(reader, node, is_event)
            parts = event.args if isinstance(event, AllOf) else (event,)
            pins += [_as_pin(part) if is_given else part for part in parts]
    return dots.filled(pins, "list")


def _as_pin(event: Basic) -> Basic:
    is_value = isinstance(event, Compare) and event.operators == ("=",)
    return Pinned(*event.operands) if is_value and isinstance(event.operands[0], Symbol | Element) else event


def _event(reader: WorkingReader, node: Syntax, is_event: bool) -> Basic:
    """A comparison, a value of a variable, or events named by letters and words."""
    node = node.parts[1] if node.is_group("(", "{", "\\{") and node.parts[1].kind != "list" else node
    marks = scripts_of(node).marks
    if node.kind in ("both", "either"):
        parts = [_event(reader, part, True) for part in node.operands]
        return AllOf(*parts) if node.kind == "both" else AnyOf(*map(_as_event, parts))
    is_complement = bool(marks) and (marks[-1][0] == "'" or (marks[-1][0] == "^" and marks[-1][1].is_name("c", "C")))
    if node.kind == "negation" or (
        is_event and (is_complement or (node.kind == "accent" and node.parts[0].value == "bar"))
    ):
        inner = _event(reader, node.parts[0] if is_complement else node.parts[1], True)
        is_named = isinstance(inner, Pinned) and inner.args[1] is S.One
        return Pinned(inner.args[0], 0) if is_named else _negated(inner)
    if node.kind == "relation":
        return _comparison(reader, node)
    word = re.sub(r"\\text|[{}]", "", node.place.excerpt)
    if is_event and re.fullmatch("[A-Z]{2,3}", word) and node.kind == "run":
        return AllOf(*(_event(reader, part, True) for part in node.parts))
    if (
        re.fullmatch(r"[A-Za-z][a-z]+( [A-Za-z]+)*|[+-]", word)
        and (is_event or "text" in node.place.excerpt)
        and word not in GREEK
    ):
        return _named_event(reader, Symbol(word.replace(" ", "")))
    value = reader.expression(node)
    if is_event and isinstance(value, Symbol | Element) and key_of(value)[0].isupper() and _may_be_event(reader, value):
        return _named_event(reader, value)
    return Pinned(_owner(reader, value), value)


def _may_be_event(reader: WorkingReader, value: Expr) -> bool:
    stem = stem_of(key_of(value))
    return stem in reader.model.events or not (
        reader.model.law_of(key_of(value)) or stem in _LIKELY_RANDOM or value in reader.bound
    )


def _named_event(reader: WorkingReader, name: Expr) -> Basic:
    reader.model.events.add(stem_of(key_of(name)))
    return Pinned(name, 1)


def _negated(event: Basic) -> Basic:
    if isinstance(event, AllOf | AnyOf):
        return (AnyOf if isinstance(event, AllOf) else AllOf)(*map(_negated, event.args))
    return negate(_as_event(event))


def _comparison(reader: WorkingReader, node: Syntax) -> Basic:
    condition = reader.condition(node)
    if isinstance(condition, Compare) and not any(name.name[0].isupper() for name in condition.free_symbols):
        first = condition.operands[len(condition.operands) == 3]
        return condition.xreplace({first: randomised(reader, first)})
    return condition


def _owner(reader: WorkingReader, value: Expr) -> Expr:
    """The random variable of which this is a value."""
    model = reader.model
    sole = [stem_of(key) for key in model.laws] if len(model.laws) == 1 or "X" in model.laws else []
    letters = (
        [value]
        if isinstance(value, Symbol | Element)
        else sorted(value.free_symbols, key=lambda s: s.name not in "xyz")
    )
    if not letters:
        return Symbol(sole[0] if sole else "X")
    name = letters[0].args[0].name if isinstance(letters[0], Element) else letters[0].name
    variable = model.variable(name)
    is_placeholder = not model.is_random(variable) and name in (*"xkztujns", "ı")
    variable = sole[0] if sole and is_placeholder else variable
    return Element(Symbol(variable), *letters[0].args[1:])


def size_of_support(reader: WorkingReader, inner: Syntax) -> Expr | None:
    r"""|\mathcal{X}|"""
    if inner.kind != "NAME" or "mathcal" not in inner.place.excerpt or inner.value not in _LIKELY_RANDOM:
        return None
    return Labelled(Word.of(f"|{inner.value}|"), SumOver(S.One, Symbol(inner.value.lower())))
