"""What acts on the formula after it: sums, products, integrals, limits, derivatives and maxima; and evaluation bars."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from sympy import Basic, Expr, S, Symbol

from derive.core.forms import (
    Antiderivative,
    ArgOptimum,
    At,
    Density,
    Derivative,
    Element,
    Grid,
    GridRow,
    IntegralOver,
    Labelled,
    Limit,
    Optimum,
    Product,
    ProductOver,
    Raised,
    SumOver,
    Transpose,
    Unknown,
)
from derive.core.logic import all_of
from derive.core.nodes import Applied, Bracket, Cases, Factors, Indicator, Integral, Sum, Terms, subexpressions
from derive.notation.expressions import core_of
from derive.notation.syntax import Syntax
from derive.notation.working import names
from derive.notation.working.runs import (
    TOTALS,
    Items,
    bare,
    end_of_term,
    flatten,
    is_operator,
    listed,
    scripts_of,
    uses,
)

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader

Found = tuple[Expr, Items] | None
_LIKELY_VARIABLES = ("x", "t", "u", "z", "y", "s", "r", "v", "theta", "w", "beta", "p", "k", "mu", "lambda")
_DIFFERENTIALS = ("d", "partial")


def read(reader: WorkingReader, items: Items) -> Found:
    head = core_of(items[0])
    if head.kind == "fraction" or head.is_name(*_DIFFERENTIALS, "nabla"):
        return _derivative(reader, items)
    name = head.value if head.kind == "NAME" else ""
    below = scripts_of(items[0]).first("_") if name else None
    # Plain text writes Σ and Π for the operators.
    if (
        name in ("Sigma", "Pi")
        and len(items) > 1
        and (head.place.excerpt in "ΣΠ" or (below and below.kind == "relation"))
    ):
        is_total = (
            any(leaf.kind == "UNDER" for leaf in items[1].walk()) if below is None else not below.kind == "NUMBER"
        )
        name = {"Sigma": "sum", "Pi": "prod"}[name] if is_total else name
    if name in ("sum", "prod"):
        return _total(reader, name, items)
    if name in TOTALS:
        return _integral(reader, items)
    if name == "lim":
        return _limit(reader, items)
    if name == "arg" and len(items) > 1 and is_operator(items[1], "max", "min"):
        return _optimum(reader, ArgOptimum, items[1:])
    if name in ("argmax", "argmin") or (name in ("max", "min") and below):
        return _optimum(reader, ArgOptimum if name[0] == "a" else Optimum, items)
    return None


def _variable(reader: WorkingReader, node: Syntax) -> Symbol:
    name = names.name_in(reader, bare(node))
    if name is None or name.rest or not name.symbol.is_Symbol:
        raise node.error("a single variable is needed here")
    return name.symbol


def likely_variable(reader: WorkingReader, body: Basic, preferred: Iterable[str] = ()) -> Symbol:
    free = {symbol.name for symbol in body.free_symbols - reader.bound}
    ranked = (name for name in (*preferred, *_LIKELY_VARIABLES) if name in free)
    return Symbol(next(ranked, min(free, default="x")))


def _reach(items: Items, variables: list[Symbol]) -> int:
    """As far as the last term that uses one of the variables."""
    reach = start = end_of_term(items)
    while start < len(items) and items[start].kind == "SIGN":
        end = end_of_term(items, start)
        reach = end if any(uses(items[start:end], variable.name) for variable in variables) else reach
        start = end
    return reach


def _operand(operator: Syntax, items: Items) -> Items:
    if not items:
        raise operator.error("this has nothing to act on")
    return items[items[0].kind == "OPERATOR" :]


def _total(reader: WorkingReader, name: str, items: Items) -> Found:
    scripts, rest = scripts_of(items[0]), _operand(items[0], items[1:])
    below, above = scripts.first("_"), scripts.first("^")
    clauses = list(listed(below.parts[1] if below.is_group("(") else below)) if below else []
    variables = _indices(reader, clauses) or _unnamed_index(reader, rest[: end_of_term(rest)])
    end = _reach(rest, variables) if name == "sum" else end_of_term(rest)
    with reader.binding(*variables):
        if name == "prod":
            end = _end_of_product(reader, rest[:end], variables)
        body = reader.terms(rest[:end])
        tests = [reader.condition(clause) for clause in clauses if _is_filter(clause)]
        for test in tests:
            body = Factors(Indicator(test), body) if name == "sum" else Raised(body, Indicator(test))
    ranges = [clause for clause in clauses if clause.kind == "relation" and not _is_filter(clause)]
    for variable in reversed(variables):
        own = next((clause for clause in ranges if uses([clause], variable.name)), ranges[-1] if ranges else None)
        body = _over(reader, name, body, variable, own, above)
    return body, rest[end:]


def _is_filter(clause: Syntax) -> bool:
    """i ≠ j, or i < j."""
    return clause.kind == "relation" and clause.operators in (["!="], ["<"]) and clause.parts[0].kind == "NAME"


def _indices(reader: WorkingReader, clauses: list[Syntax]) -> list[Symbol]:
    variables: list[Symbol] = []
    for clause in clauses:
        if clause.kind != "relation":
            variables += [_variable(reader, part) for part in flatten(clause)]
            continue
        is_between = len(clause.operands) == 3
        variables.append(_variable(reader, clause.operands[is_between]))
        other = clause.operands[1]
        is_open = _is_filter(clause) and other.is_name("i", "j") and Symbol(other.value) not in reader.bound
        if is_open and len(clauses) == 1 and (clause.operators == ["<"]) != bool(reader.choose("pairs")):
            variables.append(Symbol(other.value))
    # In a sum over i ≠ j inside one over i, it is j that runs.
    if (
        len(clauses) == 1
        and _is_filter(clauses[0])
        and variables[0] in reader.bound
        and clauses[0].operands[1].kind == "NAME"
    ):
        return [Symbol(clauses[0].operands[1].value)]
    return list(dict.fromkeys(variables))


def _unnamed_index(reader: WorkingReader, term: Items) -> list[Symbol]:
    body = reader.terms(term)
    indices = (s for node in subexpressions(body) if isinstance(node, Element) for s in node.args[1:] if s.is_Symbol)
    free = [index for index in indices if index not in reader.bound and index in body.free_symbols]
    return [min(free, key=lambda index: index.name != "i")] if free else [likely_variable(reader, body, "ikxn")]


def _end_of_product(reader: WorkingReader, term: Items, variables: list[Symbol]) -> int:
    using = [index for index, item in enumerate(term) if any(uses([item], v.name) for v in variables)]
    end = using[-1] + 1 if using else len(term)
    return end if end < len(term) and reader.choose("product") else len(term)


def _over(
    reader: WorkingReader, name: str, body: Expr, variable: Symbol, below: Syntax | None, above: Syntax | None
) -> Expr:
    bounded, unbounded = (Sum, SumOver) if name == "sum" else (Product, ProductOver)
    high = None if above is None else reader.expression(above)
    if below is None:
        return unbounded(body, variable) if high is None else bounded(body, variable, 1, high)
    signs, ends = below.operators, below.operands
    if signs == ["in"]:
        if not ends[1].is_group("{", "\\{"):
            return unbounded(body, variable)
        if any(item.kind == "DOTS" for item in ends[1].items):
            high = S.Infinity if ends[1].items[-1].kind == "DOTS" else reader.expression(ends[1].items[-1])
            return bounded(body, variable, reader.expression(ends[1].items[0]), high)
        values = (At(body, variable, reader.expression(item)) for item in ends[1].items)
        return (Terms if name == "sum" else Factors)(*values)
    if len(ends) == 3 and set(signs) <= {"<", "<="}:
        low, high = reader.expression(ends[0]), reader.expression(ends[2])
        return bounded(body, variable, low + (signs[0] == "<"), high - int(signs[1] == "<"))
    if signs == ["="] and high is None:
        raise below.error("this sum has no upper limit")
    if signs not in (["="], [">="], [">"]):
        raise below.error("this range cannot be read")
    low = reader.expression(ends[1])
    return bounded(body, variable, low + 1 if signs == [">"] else low, S.Infinity if high is None else high)


def _integral(reader: WorkingReader, items: Items) -> Found:
    head, rest = items[0], _operand(items[0], items[1:])
    count = TOTALS.index(core_of(head).value) - 1
    body_items, differentials, after = _up_to_differentials(reader, rest, count)
    changes = [reader.terms(differential) for differential in differentials]
    variables = [c if c.is_Symbol else likely_variable(reader, c, "uzts") for c in changes]
    with reader.binding(*variables):
        body = reader.terms(body_items) if body_items else S.One
    variables = variables or [likely_variable(reader, body)]
    for change, variable in zip(changes, variables, strict=False):
        body = body if change == variable else Factors(body, Derivative(change, variable, 1))
    reader.recent[:0] = [variable.name for variable in variables]
    scripts = scripts_of(head)
    below, above = scripts.first("_"), scripts.first("^")
    if below and below.is_group("[", "(") and len(below.items) == 2:
        below, above = below.items
    if below and above and count == 1:
        return Integral(body, variables[0], _end(reader, below), _end(reader, above)), after
    if above or (below and not _is_whole_range(below, variables)):
        raise head.error("the region of this integral cannot be read; give its limits")
    for variable in variables:
        body = (Antiderivative if not below and count == 1 and reader.choose("integral") else IntegralOver)(
            body, variable
        )
    return body, after


def _is_whole_range(below: Syntax, variables: list[Symbol]) -> bool:
    core = core_of(below.operands[1] if below.kind == "relation" and below.operators == ["in"] else below)
    own = {variable.name.lower() for variable in variables}
    return core.kind == "NAME" and (
        core.value in ("R", "Omega") or core.value.lower() in own or "cal" in core.place.excerpt
    )


def _end(reader: WorkingReader, node: Syntax) -> Expr:
    node = node.parts[1] if node.is_group("(") else node
    return reader.expression(node.operands[1] if node.kind == "relation" else node)


def _up_to_differentials(reader: WorkingReader, items: Items, count: int) -> tuple[Items, list[Items], Items]:
    """The integrand, what follows each of this integral's d's, and the rest."""
    inner, found, start, index = 0, [], None, 0
    while index < len(items) and len(found) < count:
        item = items[index]
        inner += TOTALS.index(core_of(item).value) - 1 if is_operator(item, *TOTALS[2:]) else 0
        top = flatten(bare(item.parts[1])) if item.kind == "fraction" and not _is_derivative(item) else []
        if len(top) > 1 and top[-2].is_name("d") and not inner:
            fraction = _with_numerator(item, top[:-2])
            return [*items[:index], fraction], [top[-1:]], items[index + 1 :]
        if item.is_name("d") and index + 1 < len(items) and items[index + 1].kind not in ("SIGN", "OPERATOR"):
            is_call = (
                is_operator(items[index + 1], "g", "h", "F")
                and items[index + 2 : index + 3]
                and items[index + 2].is_group("(")
            )
            width = 2 if is_call else 1
            if inner:
                inner -= 1
            else:
                start = index if start is None else start
                found.append(items[index + 1 : index + 1 + width])
            index += width
        index += 1
    if start is None:
        end = end_of_term(items)
        return items[:end], [], items[end:]
    if start == 0 and index < len(items) and items[index].kind not in ("SIGN", "OPERATOR"):
        end = end_of_term(items, index)  # ∫ dx f(x)
        return items[index:end], found, items[end:]
    return items[: start - (start > 0 and items[start - 1].kind == "OPERATOR")], found, items[index:]


def _with_numerator(fraction: Syntax, factors: list[Syntax]) -> Syntax:
    top = Syntax("run", "", tuple(factors), fraction.place) if factors else Syntax("NUMBER", "1", (), fraction.place)
    return Syntax("fraction", "", (fraction.parts[0], top, fraction.parts[2]), fraction.place)


def _limit(reader: WorkingReader, items: Items) -> Found:
    below, rest = scripts_of(items[0]).first("_"), _operand(items[0], items[1:])
    approach = listed(below.parts[1] if below.is_group("(") else below)[0] if below else items[0]
    if approach.kind != "relation" or approach.operators != ["to"]:
        raise items[0].error(r"a limit needs its approach, as in \lim_{x \to 0}")
    variable, target = _variable(reader, approach.operands[0]), approach.operands[1]
    is_sided = target.kind == "subscript" and target.parts[2].is_name("+", "-")
    point = reader.expression(target.parts[0] if is_sided else target)
    side = -1 if point is S.Infinity or (is_sided and target.parts[2].value == "-") else 1
    end = _reach(rest, [variable])
    end = end_of_term(rest) if end > end_of_term(rest) and reader.choose("limit") else end
    with reader.binding(variable):
        limit = Limit(reader.terms(rest[:end]), variable, point, side)
    provisos = [reader.condition(clause) for clause in listed(below)[1:]] if below else []
    return Cases(limit, all_of(provisos)) if provisos else limit, rest[end:]


def _optimum(reader: WorkingReader, kind: type[Optimum], items: Items) -> Found:
    below, rest = scripts_of(items[0]).first("_"), _operand(items[0], items[1:])
    if below and below.kind == "list":
        raise below.error("an optimum over several variables cannot be checked")
    named = below and (below.operands[len(below.operands) == 3] if below.kind == "relation" else below)
    end = _reach(rest, [_variable(reader, named)]) if named and kind is Optimum else len(rest)
    with reader.binding(*([_variable(reader, named)] if named else [])):
        body = reader.terms(rest[:end])
    variable = _variable(reader, named) if named else likely_variable(reader, body, ("theta", "w", "beta"))
    return kind(body, variable, 1 if "max" in core_of(items[0]).value else -1), rest[end:]


def _is_derivative(fraction: Syntax) -> bool:
    top, bottom = (flatten(bare(part)) for part in fraction.parts[1:])
    return is_operator(top[0], *_DIFFERENTIALS) and len(bottom) > 1 and is_operator(bottom[0], *_DIFFERENTIALS)


def _derivative(reader: WorkingReader, items: Items) -> Found:
    head, rest = items[0], items[1:]
    below = scripts_of(head).first("_")
    if is_operator(head, "nabla") or (is_operator(head, "partial") and below):
        order = scripts_of(head).first("^")

        def by_subscript(body: Expr) -> Expr:
            if below is None and (gradient := _of_function(reader, body, 2 if order else 1)) is not None:
                return gradient
            by = reader.expression(below) if below else _gradient_variable(reader, body)
            return _at_argument(reader, Derivative(body, by, reader.expression(order) if order else 1))

        return _acting(reader, by_subscript, _operand(head, rest))
    if core_of(head).kind == "fraction":
        if not _is_derivative(core_of(head)):
            return None
        top, bottom = (flatten(bare(part)) for part in core_of(head).parts[1:])
    else:  # d/dx or dL/dw, in plain text
        slash = next((index for index, item in enumerate(items[:4]) if item.value == "/"), len(items))
        if len(items) < slash + 3 or not is_operator(items[slash + 1], *_DIFFERENTIALS):
            is_differential = (
                head.is_name("d") and head.place.excerpt != "d" and rest and core_of(rest[0]).kind == "NAME"
            )
            return (Symbol(f"d{core_of(rest[0]).value}"), rest[1:]) if is_differential else None
        top, bottom, rest = list(items[:slash]), list(items[slash + 1 : slash + 3]), items[slash + 3 :]
    steps = _steps(reader, scripts_of(top[0]).first("^"), bottom)

    def differentiated(body: Expr) -> Expr:
        for by, order in steps:
            body = _at_argument(reader, Derivative(body, by, order))
        return body

    if len(top) == 1:
        return _acting(reader, differentiated, _operand(head, rest))
    marks = scripts_of(head).marks if core_of(head).kind == "fraction" else ()
    return names.scripted(reader, differentiated(reader.terms(top[1:])), marks), rest


def _of_function(reader: WorkingReader, body: Expr, order: int) -> Expr | None:
    """∇f or ∇f(2, 1), by all the parameters that f was defined with."""
    name, arguments = (body.args[0], body.args[1:]) if isinstance(body, Applied) else (body, ())
    definition = reader.model.functions.get(name.name) if name.is_Symbol else None
    if definition is None or not all(parameter.is_Symbol for parameter in definition.parameters):
        return None
    own = definition.parameters
    call = Applied(name, *own)
    rows = (
        [Derivative(call, by, 1)] if order == 1 else [Derivative(Derivative(call, by, 1), then, 1) for then in own]
        for by in own
    )
    slopes = Derivative(call, own[0], order) if len(own) == 1 else Grid(*(GridRow(*row) for row in rows))
    for parameter, argument in zip(own, arguments, strict=False):
        slopes = slopes if parameter == argument else At(slopes, parameter, argument)
    return Labelled(Applied(Symbol("∇" + "²" * (order > 1) + name.name), *arguments or own), slopes)


def _at_argument(reader: WorkingReader, derivative: Expr) -> Expr:
    """∇_x f(μ) is the gradient of f(x), taken at μ."""
    call, by, order = derivative.args
    if isinstance(call, Density) and len(call.pins) == 1 and str(call.pins[0].args[0]).lower() == str(by):
        argument = call.pins[0].args[1]
    elif isinstance(call, Applied) and (own := reader.model.definition_of(call)) and own.parameters == (by,):
        argument = call.args[1]
    else:
        return derivative
    return (
        derivative
        if by in argument.free_symbols
        else At(Derivative(call.xreplace({argument: by}), by, order), by, argument)
    )


def _gradient_variable(reader: WorkingReader, body: Expr) -> Expr:
    """∇f(w) is by the argument."""
    arguments = [arg for arg in body.args[1:] if arg.is_Symbol] if isinstance(body, Applied | Unknown) else []
    return arguments[0] if arguments else likely_variable(reader, body, ("w", "theta", "beta", "x"))


def _steps(reader: WorkingReader, total: Syntax | None, bottom: Items) -> list[tuple[Expr, Expr]]:
    """(variable, order) for each ∂ of a denominator. With no order above, ∂σ² means by the variance."""
    starts = [index for index, item in enumerate(bottom) if is_operator(item, *_DIFFERENTIALS)]
    steps = []
    for start, end in zip(starts, [*starts[1:], len(bottom)], strict=True):
        by, own = reader.terms(bottom[start + 1 : end]), scripts_of(bottom[start]).first("^")
        if total is not None and len(starts) == 1 and isinstance(by, Raised) and own is None:
            steps.append((by.args[0], by.args[1]))
        else:
            by = by.args[0] if isinstance(by, Transpose) else by
            steps.append((by, reader.expression(own) if own else S.One))
    return steps


def _acting(reader: WorkingReader, operator: Callable[[Expr], Expr], items: Items) -> Found:
    scripts = scripts_of(items[0])
    below = scripts.first("_")
    if scripts.core.is_group("[") and below and below.kind == "relation" and len(scripts.marks) == 1:
        return evaluated(reader, operator(reader.atom(scripts.core)), items[0]), items[1:]
    end = end_of_term(items)
    is_enclosed = scripts.core.is_group("(", "[", "\\{") and end == 1
    if len(items) > 1 and not is_enclosed and items[0].kind != "SIGN":
        reading = reader.choose("derivative")
        if reading == 1:
            body, rest = reader.factor(items)
            return operator(body), rest
        end = len(items) if reading == 2 else end
    return operator(reader.terms(items[:end])), items[end:]


def evaluated(reader: WorkingReader, body: Expr, bar: Syntax) -> Expr:
    """The body between the limits, or at the point, that are written on the bar or bracket."""
    scripts = scripts_of(bar)
    below, above = scripts.first("_"), scripts.first("^")
    if below is None:
        raise bar.error("this bar needs a lower limit")
    below = below.parts[1] if below.is_group("(") else below
    if above is None and below.kind == "list":
        for part in below.operands:
            body = At(body, _variable(reader, part.operands[0]), _end(reader, part))
        return body
    named = next((end for end in (below, above) if end and end.kind == "relation"), None)
    variable = _variable(reader, named.operands[0]) if named else likely_variable(reader, body, reader.recent)
    if above is None:
        return At(body, variable, _end(reader, below))
    return Bracket(body, variable, _end(reader, below), _end(reader, above))


def evaluation_bar(reader: WorkingReader, terms: list[Expr], bar: Syntax) -> list[Expr]:
    """A bar with no opening covers the terms before it that hold its variable."""
    variable, start = evaluated(reader, terms[-1], bar).variable, len(terms) - 1
    while start > 0 and variable in terms[start - 1].free_symbols:
        start -= 1
    covered = Terms(*terms[start:]) if start < len(terms) - 1 else terms[-1]
    return [*terms[:start], evaluated(reader, covered, bar)]
