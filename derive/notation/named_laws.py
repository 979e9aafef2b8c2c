"""Reading a family with its arguments, such as Gamma(2, scale=theta)."""

from __future__ import annotations

from sympy import Basic, Dummy, Expr, Mul, S, Symbol, beta, gamma

from derive.core.algebra import base_and_exponent, linear
from derive.core.errors import CannotDerive
from derive.core.exact import fresh_symbol, substitute
from derive.core.law import Law, Origin, Piece, Span
from derive.core.logic import Compare, IsInteger, equation
from derive.core.nodes import depends, subexpressions
from derive.core.scope import Scope
from derive.distributions.catalogue import find_family, nearest_family
from derive.distributions.family import POSITIVE, PROBABILITY, SUCCESS, Family, Parameter, x
from derive.distributions.vectors import find_vector_family
from derive.notation.expressions import Reader, name_of
from derive.notation.printing import text
from derive.notation.syntax import Syntax

_SMALL_SHAPE = 12
_SMALL_COUNT = 30


def family_call(node: Syntax) -> tuple[Syntax, tuple[Syntax, ...]] | None:
    """(name, arguments) of something shaped like Name(a, b) or t_3."""
    if (
        node.kind == "run"
        and len(node.parts) == 2
        and node.parts[0].kind == "NAME"
        and node.parts[1].is_group("(", "[")
    ):
        return node.parts[0], node.parts[1].items
    if node.kind == "subscript" and node.parts[0].is_name("Chi2", "t"):
        return node.parts[0], node.parts[2].items
    return None


def read_family(node: Syntax, scope: Scope, random: Symbol, variable: Symbol, name: Symbol, suffix: str) -> Law:
    head, nodes = family_call(node) or (node, ())
    family = _family(head)
    given = _arguments(family, nodes, node, Reader(scope))
    values = [value for _, _, value, _ in given]
    for parameter, (role, typed, _, source) in zip(family.parameters, given, strict=True):
        for implied in implied_by_positivity(parameter, typed):
            if scope.facts.holds(implied) is None:
                scope.facts = scope.facts.assume(implied)
        rule = f"the {role} of {family.name} must be {parameter.domain.description}"
        _require(parameter.domain.condition(typed), rule, source, scope)
    for constraint, rule in zip(family.constraints(*values), family.constraints(*_symbols(family)), strict=True):
        _require(constraint, f"{family.name}({', '.join(map(text, _symbols(family)))}) needs {text(rule)}", node, scope)

    letters = _letters(family, values, scope, suffix)
    shown = [letters.get(index, value) for index, value in enumerate(values)]
    parameters = {symbol for value in values for symbol in value.free_symbols}
    if variable in parameters:
        variable = fresh_symbol("y t s u", parameters | scope.symbols | {random, name})
    apart = {x: Dummy()}
    density = family.density(*(substitute(value, apart) for value in shown))
    piece = Piece(density if variable == x else substitute(density, {x: variable, apart[x]: x}), family.support(*shown))
    arguments = tuple(
        (parameter.role, equation(letters[index], values[index])) if index in letters else given[index][:2]
        for index, parameter in enumerate(family.parameters)
    )
    keywords = frozenset(role for role, _ in arguments) - {parameter.role for parameter in family.parameters}
    origin = Origin(family.name, arguments, family.sampler, tuple(values), family.note, keywords)
    numbers = {letter: values[index] for index, letter in letters.items()}
    return Law(random, variable, (_collapsed(piece, variable),), family.discrete, name, origin, node.place, numbers)


def _family(head: Syntax) -> Family:
    family = find_family(head.value)
    if family is not None:
        return family
    if head.kind != "NAME":
        raise head.error("a distribution is needed here: a family, a density such as f(x) = 2x, 0 < x < 1, or a table")
    if find_vector_family(head.value):
        raise CannotDerive("a law of vectors has no rule in a question about numbers")
    nearest = nearest_family(head.value)
    raise head.error(f"{head.value} is not a known family" + (f"; did you mean {nearest.name}?" if nearest else ""))


def _symbols(family: Family) -> list[Symbol]:
    return [parameter.symbol for parameter in family.parameters]


def family_arguments(family: Family, nodes: tuple[Syntax, ...], call: Syntax, reader: Reader) -> list[Expr]:
    """The family's parameters, in its own order and convention."""
    return [value for _, _, value, _ in _arguments(family, nodes, call, reader)]


def _arguments(
    family: Family, nodes: tuple[Syntax, ...], call: Syntax, reader: Reader
) -> list[tuple[str, Expr, Expr, Syntax]]:
    """For each parameter: its role as typed, the value typed, the parameter's own value, and the source."""
    roles = ", ".join(parameter.role for parameter in family.parameters)
    if len(nodes) != len(family.parameters):
        raise call.error(f"{family.name} is written {family.name}({roles})")
    found: dict[int, tuple[str, Expr, Expr, Syntax]] = {}
    for position, node in enumerate(nodes):
        keyword = ""
        if node.kind == "relation" and node.operators == ["="]:
            keyword, source = name_of(node.operands[0]) or node.operands[0].place.excerpt, node.operands[1]
            keyword = "var" if keyword == "Var" else keyword
            matches = (i for i, p in enumerate(family.parameters) if keyword in (p.letter, p.role, *p.spellings))
            position = next(matches, -1)
        else:
            source = node
        if position < 0 or position in found:
            spellings = [name for p in family.parameters for name in (p.role, *p.spellings) if " " not in name]
            raise node.error(f"{family.name} takes ({roles}), in order or once each by name: {', '.join(spellings)}")
        parameter = family.parameters[position]
        is_chance = parameter.domain in (PROBABILITY, SUCCESS) and source.is_name("pi")
        typed = Symbol("pi") if is_chance else reader.expression(source)
        if typed.has(S.Infinity, S.NegativeInfinity):
            raise source.error("a parameter must be finite")
        if keyword in parameter.spellings:
            found[position] = (keyword, typed, parameter.spellings[keyword](typed), source)
            continue
        if not keyword and "sd" in parameter.spellings and _is_sigma(source):
            sigma = source.place.excerpt
            raise source.error(
                f"the second parameter of {family.name} is the variance: write {sigma}^2 or sd={sigma} "
                f"if {sigma} is the standard deviation"
            )
        found[position] = (parameter.role, typed, typed, source)
    return [found[position] for position in sorted(found)]


def _is_sigma(node: Syntax) -> bool:
    return (node.parts[0] if node.kind == "subscript" and node.parts[0].kind == "NAME" else node).is_name("sigma")


def implied_by_positivity(parameter: Parameter, value: Expr) -> list[Basic]:
    """A variance written σ² makes σ positive, and a rate written λt makes both positive."""
    if parameter.domain is not POSITIVE or value.could_extract_minus_sign():
        return []
    bases = (base_and_exponent(factor)[0] for factor in Mul.make_args(value))
    return [Compare(base, ">", 0) for base in bases if base.is_Symbol]


def _require(condition: Basic, rule: str, source: Syntax, scope: Scope) -> None:
    verdict = scope.facts.holds(condition)
    if verdict is False:
        raise source.error(rule)
    if verdict is None:
        scope.facts = scope.facts.assume(condition)


def _letters(family: Family, values: list[Expr], scope: Scope, suffix: str) -> dict[int, Symbol]:
    """Letters for the numbers that would merge into nonsense like 9√6/8, or into numbers of a million digits."""
    numbers = {index: value for index, value in enumerate(values) if value.is_number}
    if not numbers:
        return {}
    density = family.density(*_symbols(family))
    shaping = [node.exp if node.is_Pow else node for node in subexpressions(density) if _shapes(node)]
    if family.discrete:
        counts = [i for i in numbers if family.parameters[i].domain.condition(x).has(IsInteger)]
        chances = [i for i in numbers if family.parameters[i].domain in (PROBABILITY, SUCCESS)]
        plain = [i for i in counts if abs(numbers[i]) <= _SMALL_COUNT] + [i for i in chances if numbers[i] in (0, 1)]
    else:
        shapes = [i for i in numbers if any(depends(node, family.parameters[i].symbol) for node in shaping)]
        plain = [i for i in shapes if numbers[i].is_Integer and numbers[i] <= _SMALL_SHAPE]
        plain += [i for i in numbers if len(plain) == len(shapes) or numbers[i] in (0, 1)]
    letters = {}
    for index in sorted(numbers.keys() - plain):
        stem = family.parameters[index].letter
        letter = letters[index] = fresh_symbol(stem.partition("_")[0] + suffix if suffix else stem, scope.symbols)
        scope.symbols.add(letter)
        whole = IsInteger(letter) if numbers[index].is_Integer else S.true
        scope.facts = scope.facts.assume(whole, equation(letter, numbers[index]))
    return letters


def _shapes(node: Basic) -> bool:
    return bool(node.is_Pow) or isinstance(node, gamma | beta)


def _collapsed(piece: Piece, variable: Symbol) -> Piece:
    """A probability of 0 or 1 leaves a factor 0^(x − c): all the mass is at c."""
    for factor in Mul.make_args(piece.density):
        if factor.is_Pow and factor.base == 0 and (line := linear(factor.exp, variable)):
            point = -line[1] / line[0]
            return Piece(S.One, Span.closed(point, point))
    return piece
