"""What the use of a name shows: that it is a size, an index, random, or the mean of some data."""

from __future__ import annotations

from collections.abc import Sequence

from sympy import Basic, Expr, S, Symbol, binomial, factorial, factorial2
from sympy.core.symbol import Str

from derive.checker.regressions import define_by_conditional_moments
from derive.core import forms
from derive.core.forms import Density, Derivative, Distributed, Element, Grid, Identity, Listed, Negated, Pinned, Raised
from derive.core.logic import AllOf, Compare
from derive.core.model import INDICES, Definition, Model, as_density, entry_for, key_of, split, stem_of
from derive.core.nodes import Binder, Expectation, Indicator, Probability, Quotient, Sum, Variance, subexpressions
from derive.distributions.catalogue import find_family
from derive.distributions.vectors import family_of
from derive.notation.working.shapes import infer_shapes

_AVERAGES = (Expectation, Variance, Probability, forms.Covariance)
_X = Symbol("X")
_USUALLY_RANDOM = ("X", "Y", "Z", "epsilon")


def surveyed(model: Model, expressions: Sequence[Basic]) -> Model:
    """A copy of the model with what these expressions show, and only the constraints that bear on them."""
    model = model.copied()
    define_by_conditional_moments(model)
    nodes = list(model.unfolded(*expressions))
    _define_means(nodes, model)
    expressions = [*expressions, *_bearing_on(expressions, model)]
    nodes = list(model.unfolded(*expressions))
    for node in nodes:
        _note_whole_numbers(node, model)
    _define_lengths(nodes, model)
    _define_masses(nodes, model)
    nodes = list(model.unfolded(*expressions))
    binders = {node.variable for node in nodes if isinstance(node, Binder)}
    for node in nodes:
        _note_densities(node, model, binders)
        _note_counts(node, model)
    for node in nodes:
        if isinstance(node, _AVERAGES):
            _note_randoms(node, model)
    infer_shapes(expressions, nodes, model)
    for sizes in model.shapes.values():
        _add_sizes(model, *sizes)
    _note_network(nodes, model)
    return model


def names_in(expression: Basic, model: Model, implies_sizes: bool = False) -> set[str]:
    """The stems that the value depends on: through definitions and laws, and with x and X as one."""
    found: set[str] = set()
    waiting = set(expression.free_symbols)
    for node in model.unfolded(expression):
        if (definition := model.definition_of(node)) is not None:
            waiting |= definition.body.free_symbols - {s for p in definition.parameters for s in p.free_symbols}
        elif isinstance(node, Pinned) and _may_vary(stem_of(key_of(node.args[0])), model):
            waiting |= node.args[0].free_symbols - set(node.args[0].args[1:])
        elif isinstance(node, forms.Unknown):
            found.add(node.args[0].name.removesuffix("⁻¹"))
        elif isinstance(node, forms.Over) and implies_sizes:
            waiting |= {Symbol("n")}.union(*(length.free_symbols for length in model.lengths.values()))
        elif isinstance(node, Density) and (law := model.measures.get(node.measure)):
            waiting |= law.parameters
        elif isinstance(node, Density) and node.measure != "p":
            found.add(node.measure)
    seen: set[Symbol] = set()
    while waiting - seen:
        seen.add(symbol := (waiting - seen).pop())
        law = model.law_of(model.variable(symbol.name))
        sizes = entry_for(model.shapes, symbol.name) or ()
        waiting |= (law.parameters if law else set()).union(*(size.free_symbols for size in sizes))
    defined = {stem_of(key) for key in model.definitions if "*" in key}
    names = (s.name for s in seen if model.definition_of(s) is None and s.name not in defined and s.name[0] != "#")
    return found | {
        _folded(stem_of(name), model) if _is_family(stem_of(name), model) else _folded(name, model) for name in names
    }


def _may_vary(stem: str, model: Model) -> bool:
    """The variable of a density whose law is named is only a placeholder."""
    return model.is_random(stem) or stem in model.variables or not any(model.measures.values())


def _is_family(stem: str, model: Model) -> bool:
    """x_1 and x_2 are data, but p_1 and p_2 may be unrelated."""
    is_indexed = stem in model.lengths or stem.swapcase() in model.lengths or stem in model.indexed
    return is_indexed or stem in model.declared or stem in model.shapes or model.is_random(model.variable(stem))


def _folded(stem: str, model: Model) -> str:
    variable = model.variable(stem)
    is_value = stem not in model.indexed or variable in model.indexed or model.law_of(variable) is not None
    return variable if is_value and (model.is_random(variable) or variable in model.variables) else stem


def _stems(expression: Basic, model: Model) -> set[str]:
    return {stem_of(node.name) for node in model.unfolded(expression) if node.is_Symbol} - {*map(str, INDICES)}


def _bearing_on(expressions: Sequence[Basic], model: Model) -> list[Basic]:
    """The constraints and the laws that share a name with the expressions, or with one another."""
    if not model.constraints and not model.laws:
        return []
    stems = set[str]().union(*(_stems(expression, model) for expression in expressions))
    stems |= {model.variable(stem) for stem in stems}
    waiting = {Compare(*pair[:1], "=", pair[1]): _stems(pair[0], model) for pair in model.constraints.items()}
    for key, law in model.laws.items():
        if law.origin is not None:
            variable = Element(Symbol(stem_of(key)), *INDICES[: key.count("*")])
            waiting[Distributed(Str(law.origin.name), variable, *law.origin.sampler_arguments)] = {stem_of(key)}
    found: list[Basic] = []
    while more := [formula for formula, own in waiting.items() if own & stems and formula not in found]:
        found += more
        stems = stems.union(*(_stems(formula, model) for formula in more))
    model.constraints = {formula.args[0]: formula.args[2] for formula in found if isinstance(formula, Compare)}
    return found


def _add_sizes(model: Model, *formulas: Basic) -> None:
    names = sorted({symbol.name for formula in formulas for symbol in formula.free_symbols})
    model.sizes += [name for name in names if name not in model.sizes and name[0] != "#"]


def _note_whole_numbers(node: Basic, model: Model) -> None:
    if isinstance(node, Sum | forms.Product | Listed):
        _add_sizes(model, node.high)
        model.integers |= {symbol.name for symbol in node.low.free_symbols}
        indexed = (
            part for part in subexpressions(node.body) if isinstance(part, Element) and part.args[1] == node.variable
        )
        if node.low == 1 and node.high is not S.Infinity:
            for stem in (node.variable.name, *(str(part.args[0]) for part in indexed)):
                model.lengths.setdefault(stem, node.high)
    elif isinstance(node, forms.Over | forms.Optimum):
        if len(node.args) == 5:
            model.lengths.setdefault(node.variable.name, node.args[4])
        if any(isinstance(part, Element) and node.variable in part.args[1:] for part in model.unfolded(node.body)):
            _add_sizes(
                model, model.lengths.setdefault(node.variable.name, _usual_length(model)), *model.lengths.values()
            )
    elif isinstance(node, Element):
        model.indexed.add(key_of(node.args[0]))
        if node.args[1] in (Symbol("K"), Symbol("N")):
            model.lengths.setdefault(key_of(node.args[0]), node.args[1])
            _add_sizes(model, node.args[1])
        model.indices |= {symbol.name for index in node.args[1:] for symbol in index.free_symbols}
    elif isinstance(node, Identity):
        _add_sizes(model, *node.args)
    elif isinstance(node, Distributed) and (family := find_family(node.args[0].name)):
        counts = (value for own, value in zip(family.parameters, node.args[2:], strict=False) if own.domain.is_whole)
        model.integers |= {value.name for value in counts if value.is_Symbol}
    elif (density := as_density(node)) is not None:
        for variable, value in (pin.args for pin in density.pins if isinstance(pin, Pinned)):
            law = model.law_of(key_of(variable))
            model.integers |= {value.name} if value.is_Symbol and law and law.discrete and not law.is_table else set()
    elif isinstance(node, factorial | factorial2 | binomial | Derivative):
        whole = node.args[2:] if isinstance(node, Derivative) else node.args
        model.integers |= {s.name for part in whole for s in part.free_symbols if len(s.name) == 1}
    elif isinstance(node, Raised) and isinstance(node.args[0], Negated):
        model.integers |= {symbol.name for symbol in node.args[1].free_symbols}


def _usual_length(model: Model) -> Symbol:
    return model.lengths.get("i") or Symbol(next((name for name in "nNm" if name in model.numbers), "n"))


def _define_lengths(nodes: list[Basic], model: Model) -> None:
    """Under X ~ Dirichlet(α), the k of a sum over the entries of X or α is their length, unless it is declared."""
    laws = [(key, law) for key, law in (*model.laws.items(), *model.measures.items()) if law and family_of(law)]
    keys = [name for key, law in laws for name in (key, key.lower(), *map(str, law.parameters))]
    lengths = {stem_of(key): model.shapes[key][0] for key in keys if model.shapes.get(key)}
    for node in nodes if lengths else ():
        if isinstance(node, Sum | forms.Product) and node.high.is_Symbol and node.high.name not in model.declared:
            entries = (part for part in subexpressions(node.body) if isinstance(part, Element))
            stems = (stem_of(key_of(part)) for part in entries if part.args[-1] == node.variable)
            length = next((lengths[stem] for stem in stems if stem in lengths), node.high)
            if node.high not in length.free_symbols:
                model.definitions.setdefault(node.high.name, Definition((), length))


def _define_means(nodes: list[Basic], model: Model) -> None:
    """x̄ is the mean of the x_i, once there is any sign of them."""
    for node in nodes:
        name = key_of(node) if node.is_Symbol or (isinstance(node, Element) and node.args[0].is_Symbol) else ""
        stem = name.removesuffix("_*").removesuffix("_bar")
        if stem_of(name) != f"{stem}_bar" or name in model.definitions:
            continue
        data, i = Symbol(stem), Symbol("ı")
        if any(isinstance(n, Element) and n.args[0] == data and len(n.args) == 3 for n in nodes):
            _define_group_mean(data, nodes, model)
            continue
        listed = model.definitions.get(stem)
        sums = (n for n in nodes if isinstance(n, Binder) and Element(data, n.variable) in subexpressions(n.body))
        lengths: list[Expr | None] = [
            INDICES[0] if "*" in name else None,
            S(len(listed.body.args)) if listed and isinstance(listed.body, Grid) else None,
            model.lengths.get(stem) or model.lengths.get(stem.swapcase()),
            *(model.shapes.get(stem) or ())[:1] * (f"{stem}_*" not in model.shapes),
            *(n.high if len(n.args) == 4 else _usual_length(model) for n in sums),
            _usual_length(model) if f"{stem}_*" in {*model.laws, *model.shapes} or stem in model.identical else None,
        ]
        if (length := next((each for each in lengths if each is not None), None)) is not None:
            mean = Quotient(Sum(Element(data, i), i, 1, length), length)
            model.definitions[name] = Definition(INDICES[: name.count("*")], mean)
            if "*" in name:
                _add_sizes(model, node.args[1])


def _define_group_mean(data: Symbol, nodes: list[Basic], model: Model) -> None:
    """For data y_ij, ȳ_i is the mean over j."""
    for total in (node for node in nodes if isinstance(node, Sum)):
        for datum in subexpressions(total.body):
            if isinstance(datum, Element) and datum.args[::2] == (data, total.variable) and datum.args[1].is_Symbol:
                mean = Quotient(Sum(datum, *total.args[1:]), total.high).xreplace({datum.args[1]: INDICES[0]})
                model.definitions.setdefault(f"{data}_bar_*", Definition(INDICES[:1], mean))


def _define_masses(nodes: list[Basic], model: Model) -> None:
    """For an arbitrary pmf p, p_i is p(i)."""
    used = {node.measure for node in nodes if isinstance(node, Density) and node.pins[0] == Pinned(_X, Symbol("x"))}
    for name in {*used, *model.measures} & model.indexed:
        if (
            not model.measures.get(name)
            and name not in model.shapes
            and (name in model.measures or name not in model.declared)
        ):
            mass = Density(Str(name), AllOf(Pinned(_X, INDICES[0])), AllOf(), AllOf())
            model.definitions[f"{name}_*"] = Definition(INDICES[:1], mass)
            model.counted.add(_X.name)
            model.lengths.setdefault(f"#{_X}", model.lengths.get(name) or _usual_length(model))
            _add_sizes(model, model.lengths[f"#{_X}"])
            model.declared |= {_X.name} if name in model.declared else set()


def _note_densities(node: Basic, model: Model, binders: set[Symbol]) -> None:
    density = as_density(node)
    if density is not None and model.definition_of(node) is None and not model.measures.get(density.measure):
        pins = [pin.body if isinstance(pin, Listed) else pin for pin in density.pins]
        is_named = all(model.law_of(key_of(pin.args[0])) for pin in pins)
        conditions = [] if is_named else [pin.body if isinstance(pin, Listed) else pin for pin in density.given]
        for pin in (pin for pin in pins + conditions if isinstance(pin, Pinned)):
            model.variables.add(stem_of(key_of(pin.args[0])))
            stem, (variable, value) = stem_of(key_of(pin.args[0])), pin.args
            if value.is_Integer or any(s.name in model.lengths or s.name in "jkn" for s in value.free_symbols):
                model.counted.add(stem)
            if value.is_Symbol and value.name in model.lengths and variable.is_Symbol:
                model.lengths.setdefault(f"#{stem}", model.lengths[value.name])
            is_free = all(
                s.name not in model.lengths and s not in (*binders, *INDICES) and not s.name[0].isupper()
                for s in value.free_symbols
            )
            is_own = Symbol(stem.lower()) in value.free_symbols or variable == value
            if is_free and not is_own and (value.is_number or density is not node):
                model.landmarks[stem] = tuple(dict.fromkeys((*model.landmarks.get(stem, ()), value)))[:8]
    elif isinstance(node, _AVERAGES):
        for pin in (part for condition in node.args[1:] for part in condition.args if isinstance(part, Pinned)):
            stem = stem_of(key_of(pin.args[0]))
            is_parameter = any(pin.args[0] in law.parameters for law in model.laws.values())
            model.randoms |= {stem} if not is_parameter and stem not in model.definitions else set()


def _note_counts(node: Basic, model: Model) -> None:
    """A variable whose mass function is summed from 0 takes the values 0, 1, 2, ..."""
    if not isinstance(node, Sum) or node.low != 0:
        return
    for pin in (pin for density in map(as_density, subexpressions(node.body)) if density for pin in density.pins):
        if isinstance(pin, Pinned) and pin.args[0].is_Symbol and pin.args[1] == node.variable:
            model.counted.add(stem := pin.args[0].name)
            model.landmarks[stem] = tuple(dict.fromkeys((S.Zero, *model.landmarks.get(stem, ()))))


def _note_randoms(node: Basic, model: Model) -> None:
    stems = {
        s
        for part in node.args
        for s in _stems(part, model)
        if s not in model.definitions and f"{s}_*" not in model.definitions
    }
    # X in (XᵀX)⁻¹ is a design matrix.
    inverses = (part for part in model.unfolded(node) if isinstance(part, Raised) and part.has(forms.Transpose))
    fixed = {
        key_of(part.args[0])
        for inverse in inverses
        if isinstance(inverse.args[1], Negated)
        for part in subexpressions(inverse)
        if isinstance(part, forms.Transpose)
    }
    stems -= {*model.sizes, *model.indices, *fixed}
    known = {stem for stem in stems if model.is_random(stem) or any(stem_of(name) == stem for name in model.randoms)}
    open_names = {stem for stem in stems if len(model.shapes.get(stem, ())) < 2 or stem not in model.declared}
    is_free = {stem for stem in open_names if not known or stem not in model.declared}
    tiers = [
        {s for s in is_free if s in _USUALLY_RANDOM or s.endswith("_hat")}
        | (stems & model.events)
        | {s for s in stems & model.variables if s[0].isupper()},
        {stem for stem in open_names if stem in "UVWSTNR"},
        stems & model.variables,
        {stem for stem in stems if stem[0].isupper()},
        stems & {"x", "y", "z"},
    ]
    model.randoms |= tiers[0] if known else next(filter(None, tiers), set())


def _note_network(nodes: list[Basic], model: Model) -> None:
    for node in nodes:
        if node.is_Symbol or (isinstance(node, Element) and node.args[0].is_Symbol):
            stem = stem_of(key_of(node))
            count = len(node.args) - 1 if node.args else len(split(node.name)[1])
            is_family = count > 0 and not model.shapes.get(stem)
            if (model.is_random(stem) or stem in model.variables) and model.definition_of(node) is None:
                model.network.add(stem + "_*" * count * is_family)
    # The stem of an element is not a variable of its own.
    elements = sum(isinstance(node, Element) for node in nodes)
    for stem in {stem_of(key) for key in model.network if "*" in key} if elements else ():
        if nodes.count(Symbol(stem)) == sum(
            isinstance(node, Element) and node.args[0] == Symbol(stem) for node in nodes
        ):
            model.network.discard(stem)
    model.network |= {name for _, given in model.independences for name in given if model.network}
    for stem in model.events & {stem_of(key) for key in model.network if "*" in key}:
        _note_partition(stem, nodes, model)


def _note_partition(stem: str, nodes: list[Basic], model: Model) -> None:
    """B_1, B_2, ... partition the outcomes, unless they are independent or two of them meet in one probability."""

    def members(node: Basic) -> set[Basic]:
        named = (part for part in subexpressions(node) if isinstance(part, Symbol | Element))
        return {part for part in named if stem_of(key_of(part)) == stem and key_of(part) != stem}

    def do_meet(node: Basic) -> bool:
        return len(members(node)) > 1 or any(
            isinstance(part, Binder) and members(part) for part in subexpressions(node)
        )

    are_independent = any(sum(stem_of(name) == stem for name in names) > 1 for names, _ in model.independences)
    if are_independent or any(do_meet(node) for node in nodes if isinstance(node, Density | Probability)):
        return
    numbers = [split(node.name)[1] for node in nodes if node.is_Symbol and stem_of(node.name) == stem]
    model.lengths.setdefault(
        stem, S(max(each[0] for each in numbers if each)) if any(numbers) else _usual_length(model)
    )
    _add_sizes(model, model.lengths[stem])
    model.traits[stem] = "partition"
    model.definitions[f"{stem}_*"] = Definition(INDICES[:1], Indicator(Compare(Symbol(stem), "=", INDICES[0])))
    model.randoms.add(stem)
    model.network = model.network - {f"{stem}_*"} | {stem}
