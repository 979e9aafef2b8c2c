"""Reading a density, a mass function or a table that the user typed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cmp_to_key
from itertools import pairwise

from sympy import Add, Basic, Expr, Mul, S, Symbol, binomial, ceiling, factorial

from derive.core.algebra import linear
from derive.core.errors import InputError, Place
from derive.core.exact import fresh_symbol, substitute
from derive.core.law import Law, Piece, Span
from derive.core.limits import TABLE_SIZE
from derive.core.logic import MIRRORED, AllOf, AnyOf, Compare, IsInteger, all_of, negate
from derive.core.nodes import Absolute, Cases, Expectation, Indicator, Variance, contains, depends, subexpressions
from derive.core.scope import Scope
from derive.notation.conditions import declare, read_conditions
from derive.notation.expressions import Reader, core_of, name_of, unwrapped
from derive.notation.printing import text
from derive.notation.sets import listed, membership
from derive.notation.syntax import Syntax, without_guard


@dataclass(frozen=True)
class Heading:
    """The `f(x) =` or `P(X = k) =` that opens a typed law."""

    name: Symbol
    variable: Symbol
    random: Symbol | None
    body: Syntax
    is_mass: bool
    is_proportional: bool


@dataclass
class _Branch:
    value: Syntax
    # None stands for "otherwise".
    conditions: list[Basic] | None = field(default_factory=list)


def heading_of(item: Syntax) -> Heading | None:
    statement = without_guard(item)
    if statement.kind != "relation" or statement.operators not in (["="], ["propto"]):
        return None
    call, body = statement.operands
    if call.kind != "run" or len(call.parts) != 2 or not call.parts[1].is_group("(", "["):
        return None
    head, first = call.parts[0], call.parts[1].items[0]
    first = first.parts[0] if first.kind == "given" else first
    is_mass = first.kind == "relation" and first.operators == ["="]
    variable = name_of(first.parts[2] if is_mass else first)
    if variable is None or core_of(head).kind != "NAME":
        return None
    random = name_of(first.parts[0]) if is_mass else name_of(head.parts[2]) if head.kind == "subscript" else None
    name = Symbol("p" if is_mass or core_of(head).value == "P" else core_of(head).value)
    subject = Symbol(random) if random and random[0].isupper() else None
    return Heading(name, Symbol(variable), subject, body, is_mass, statement.operators == ["propto"])


def read_density(heading: Heading, items: Sequence[Syntax], scope: Scope, random: Symbol) -> Law:
    """`items` are the heading's own statement and whatever follows it after commas."""
    x = heading.variable
    place = items[0].through(items[-1])
    if heading.name.name == "F":
        raise InputError("F stands for a cdf; give the density, which is its derivative, as f", place)
    reader = Reader(scope, [x])
    branches = _branches(heading.body, items, reader, x)
    outer: list[Basic] = []
    if (body := unwrapped(branches[0].value)).is_group("cases"):
        outer = branches[0].conditions or []
        first = body.items[0]
        branches = _branches(without_guard(first), body.items, reader, x)
    scale = fresh_symbol("c C", scope.symbols) if heading.is_proportional else S.One

    guarded: list[tuple[Expr, Basic]] = []
    elsewhere = S.Zero
    for branch in branches:
        value = scale * reader.expression(branch.value)
        if branch.conditions is None:
            elsewhere = value
        else:
            guarded += [(part, all_of([*outer, *branch.conditions, *own])) for part, own in _by_region(value)]
    counted = heading.is_mass or scope.facts.is_integer(x) or any(_counts(*pair, x) for pair in guarded)
    if not counted and heading.name.name == "p":
        counted = _is_meant_as_counts(guarded, x, place)
    pieces = [
        Piece(substitute(value, {x: span.low}) if span.is_point else value, span)
        for value, condition in guarded
        for span in _spans(condition, x, counted, scope, place)
    ]
    pieces = _in_order(pieces, counted, scope, place)
    if elsewhere != 0:
        gaps = _gaps(_spans(all_of(outer), x, counted, scope, place)[0], pieces, counted)
        pieces = _in_order(pieces + [Piece(elsewhere, gap) for gap in gaps], counted, scope, place)
    return _law(pieces, random, x, counted, heading.name, place)


def point_masses(items: Sequence[Syntax]) -> list[tuple[Symbol | None, Syntax]]:
    """(the random variable, the value) for each of P(X = 0) = 0.2, P(X = 1) = 0.8, or of p(0) = 0.2, ..."""
    found: list[tuple[Symbol | None, Syntax]] = []
    for item in items:
        call = item.parts[0] if item.kind == "relation" and item.operators == ["="] else item
        if call is item or call.kind != "run" or len(call.parts) != 2 or not call.parts[1].is_group("("):
            return []
        inner = call.parts[1].parts[1]
        random = name_of(inner.parts[0]) if inner.kind == "relation" and inner.operators == ["="] else None
        value = inner.parts[2] if random else inner
        if not any(node.kind == "NUMBER" for node in value.walk()) or any(node.kind == "NAME" for node in value.walk()):
            return []
        found.append((Symbol(random) if random else None, value))
    return found


def read_table(items: Sequence[Syntax], scope: Scope, random: Symbol, variable: Symbol, name: Symbol) -> Law:
    """{1, 2, 3}, equally likely, or {0: 0.2, 1: 0.8}."""
    read, place = Reader(scope).expression, Place.whole(items[0].place.text)
    if len(items) > TABLE_SIZE:
        raise InputError(f"a table may have at most {TABLE_SIZE} entries", place)
    if any(item.kind == "DOTS" for item in items):
        (span,) = _spans(listed(variable, items, read), variable, True, scope, place)
        if span.high is S.Infinity or span.low is S.NegativeInfinity:
            raise InputError("infinitely many values cannot be equally likely", place)
        return _law([Piece(1 / (span.high - span.low + 1), span)], random, variable, True, name, place)
    masses: dict[Expr, Expr] = {}
    for item in items:
        if (item.kind == "entry") != (items[0].kind == "entry"):
            raise item.error("give a probability for every value, or for none")
        key, mass = (item.parts[0], read(item.parts[2])) if item.kind == "entry" else (item, S.One / len(items))
        value = read(key)
        if item.kind == "entry" and value in masses:
            raise item.error(f"the value {text(value)} is listed twice")
        if scope.facts.negative(mass):
            raise item.error("a probability cannot be negative")
        masses[value] = masses.get(value, S.Zero) + mass
    if not all(value.is_number for value in masses):
        scope.facts = scope.facts.distinct(list(masses))
    pieces = [Piece(mass, Span.closed(value, value)) for value, mass in masses.items()]
    return _law(_in_order(pieces, True, scope, place), random, variable, True, name, place)


def _law(pieces: list[Piece], random: Symbol, x: Symbol, discrete: bool, name: Symbol, place: Place) -> Law:
    kept = tuple(piece for piece in pieces if piece.density != 0)
    if not kept:
        raise InputError("this density is 0 everywhere", place)
    if any(piece.density.has(S.ComplexInfinity, S.NaN, S.Infinity) for piece in kept):
        raise InputError("this formula has no value at one of the points listed", place)
    if any(contains(piece.density, Expectation, Variance) for piece in kept):
        raise InputError("a density cannot hold a mean or a variance", place)
    return Law(random, x, kept, discrete, name, place=place)


def _branches(first_value: Syntax, items: Sequence[Syntax], reader: Reader, x: Symbol) -> list[_Branch]:
    """Group `value, condition, value for condition, ...`. A condition on the parameters alone is declared."""
    branches: list[_Branch] = []
    clauses: list[list[Syntax]] = []
    for index, item in enumerate(items):
        if index == 0 or item.kind in ("guarded", "otherwise"):
            branches.append(_Branch(first_value if index == 0 else item.parts[0]))
            clauses.append([item.parts[2]] if item.kind == "guarded" else [])
            if item.kind == "otherwise":
                branches[-1].conditions = None
        else:
            clauses[-1].append(item)
    for branch, nodes in zip(branches, clauses, strict=True):
        if nodes and nodes[0].is_group("(", "[") and len(nodes[0].items) == 2 and nodes[0].items[0].kind != "relation":
            branch.conditions = [membership(x, nodes.pop(0), reader.expression)]  # "on [0, 1]"
        for condition, source in read_conditions(nodes, reader):
            for part in condition.args if isinstance(condition, AllOf) else (condition,):
                if depends(part, x) and branch.conditions is not None:
                    branch.conditions.append(part)
                else:
                    declare(part, source.place, reader.scope)
    return branches


def _by_region(value: Expr) -> list[tuple[Expr, list[Basic]]]:
    """A formula that is a multiple of cases, or a sum of multiples of indicators, taken apart."""
    choice = next((factor for factor in Mul.make_args(value) if isinstance(factor, Cases)), None)
    if choice is not None:
        others = [negate(when) for _, when in choice.branches if when is not S.true]
        branches = [(part, others if when is S.true else [when]) for part, when in choice.branches if part != 0]
        return [(value / choice * part, conditions) for part, conditions in branches]
    terms = Add.make_args(value)
    if not all(any(isinstance(factor, Indicator) for factor in Mul.make_args(term)) for term in terms):
        return [(value, [])]
    flags = [[factor for factor in Mul.make_args(term) if isinstance(factor, Indicator)] for term in terms]
    return [(term / Mul(*own), [flag.args[0] for flag in own]) for term, own in zip(terms, flags, strict=True)]


def _counts(value: Expr, condition: Basic, x: Symbol) -> bool:
    """Whether this branch shows the law to be discrete."""
    listing = any(isinstance(node, Compare) and node.operators == ("=",) for node in subexpressions(condition))
    counting = any(isinstance(node, factorial | binomial) and depends(node, x) for node in subexpressions(value))
    return listing or counting or condition.has(IsInteger(x))


def _is_meant_as_counts(guarded: list[tuple[Expr, Basic]], x: Symbol, place: Place) -> bool:
    """p(k) on a range is a mass function. p(x) is a density, unless a factor like 2^(−x) leaves a doubt."""
    if x.name in "ijkmn":
        return True
    powers = (node for value, _ in guarded for node in subexpressions(value) if node.is_Pow)
    if any(depends(power.exp, x) for power in powers):
        raise InputError(
            f"list the values, as in {x} = 1, 2, ..., for a mass function; or name it f for a density", place
        )
    return False


def _spans(condition: Basic, x: Symbol, discrete: bool, scope: Scope, place: Place) -> list[Span]:
    if (
        isinstance(condition, Compare)
        and isinstance(size := condition.operands[0], Absolute)
        and condition.operators in ((">",), (">=",))
    ):
        (sign,), bound = condition.operators, condition.operands[1]
        condition = AnyOf(Compare(size.args[0], MIRRORED[sign], -bound), Compare(size.args[0], sign, bound))
    if isinstance(condition, AnyOf):
        return [span for part in condition.args for span in _spans(part, x, discrete, scope, place)]
    parts = [node for node in subexpressions(condition) if isinstance(node, Compare | AnyOf)]
    if any(isinstance(part, AnyOf) for part in parts) or not all(depends(part, x) for part in parts):
        raise InputError(f"write the support as a range of {text(x)}, such as 0 < {text(x)} < 1", place)
    for node in subexpressions(condition):
        if isinstance(node, IsInteger) and node.args[0] != x:
            scope.facts = scope.facts.assume(node)
    span = Span()
    for left, sign, right in (link for part in parts for link in part.links):
        if not depends(left, x) and not depends(right, x):
            declare(Compare(left, sign, right), place, scope)
            continue
        for operator, bound in _bounds(left, sign, right, x, place):
            span = _narrowed(span, operator, bound, discrete)
    if span.is_point and discrete:
        return [span]
    ordered = Compare(span.low, "<=" if discrete else "<", span.high)
    ordered = Compare(span.high, ">=" if discrete else ">", span.low) if span.low.is_number else ordered
    if scope.facts.holds(ordered) is False:
        raise InputError(f"no value of {text(x)} lies in this range", place)
    ends = [IsInteger(end) for end in (span.low, span.high) if discrete and not end.is_number]
    scope.facts = scope.facts.assume(*(fact for fact in (*ends, ordered) if scope.facts.holds(fact) is None))
    return [span]


def _bounds(left: Expr, operator: str, right: Expr, x: Symbol, place: Place) -> list[tuple[str, Expr]]:
    """A comparison as bounds on x itself."""
    if depends(right, x):
        left, operator, right = right, MIRRORED[operator], left
    if isinstance(left, Absolute) and operator[0] == "<":
        inner = left.args[0]
        return _bounds(inner, operator, right, x, place) + _bounds(inner, MIRRORED[operator], -right, x, place)
    line = linear(left, x)
    if line is None or not line[0].is_number or depends(right, x) or operator == "!=":
        raise InputError(f"write the support as a range of {text(x)}, such as 0 < {text(x)} < 1", place)
    return [(operator if line[0] > 0 else MIRRORED[operator], (right - line[1]) / line[0])]


def _narrowed(span: Span, operator: str, bound: Expr, discrete: bool) -> Span:
    if operator == "=":
        return Span.closed(bound, bound)
    if bound in (S.Infinity, S.NegativeInfinity):
        return span
    closed = len(operator) == 2
    if discrete:
        inwards = 1 if operator[0] == ">" else -1
        whole = ceiling(inwards * bound) * inwards if bound.is_Rational else bound
        bound, closed = whole + inwards * (whole == bound and not closed), True
    if operator[0] == ">":
        return span if (span.low - bound).is_positive else replace(span, low=bound, low_closed=closed)
    return span if (bound - span.high).is_positive else replace(span, high=bound, high_closed=closed)


def _in_order(pieces: list[Piece], discrete: bool, scope: Scope, place: Place) -> list[Piece]:
    def compare(first: Piece, second: Piece) -> int:
        return -1 if scope.facts.holds(Compare(first.span.high, "<=", second.span.low)) else 0

    ordered = sorted(pieces, key=cmp_to_key(compare))
    for first, second in pairwise(ordered):
        apart = Compare(first.span.high, "<" if discrete else "<=", second.span.low)
        verdict = scope.facts.holds(apart)
        if verdict is False:
            raise InputError("two of these ranges overlap", place)
        if verdict is None and not (first.span.is_point and second.span.is_point):
            scope.facts = scope.facts.assume(apart)
    return ordered


def _gaps(whole: Span, pieces: list[Piece], discrete: bool) -> list[Span]:
    lows = [(whole.low, whole.low_closed)]
    lows += [(piece.span.high + int(discrete), discrete or not piece.span.high_closed) for piece in pieces]
    highs = [(piece.span.low - int(discrete), discrete or not piece.span.low_closed) for piece in pieces]
    highs += [(whole.high, whole.high_closed)]
    return [
        Span(low, high, low_closed, high_closed)
        for (low, low_closed), (high, high_closed) in zip(lows, highs, strict=True)
        if low is not S.Infinity and high is not S.NegativeInfinity and low != high + int(discrete)
    ]
