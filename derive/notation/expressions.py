"""A syntax tree to an expression or a condition, given what has been declared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from fractions import Fraction

from sympy import Add, Basic, Expr, Integer, Mul, S, Symbol, log, pi

from derive.core.errors import CannotDerive, InputError, Place
from derive.core.exact import Unexpanded, digits_of_power, substitute
from derive.core.limits import EXACT_DIGITS
from derive.core.logic import MIRRORED, AllOf, AnyOf, Compare, all_of, negate
from derive.core.nodes import Cases, Indicator, Maximum, contains
from derive.core.scope import Scope
from derive.distributions.catalogue import find_family, nearest_family
from derive.notation.functions import builder
from derive.notation.sets import membership
from derive.notation.syntax import Syntax
from derive.notation.vocabulary import FUNCTIONS, GREEK, OPERATORS, TRIGONOMETRIC

_LARGEST_NUMBER = 10**EXACT_DIGITS
_CONSTANTS = {"e": S.Exp1, "pi": pi, "infinity": S.Infinity}
_BRACKETS = ("(", "[", "{", "\\{")
_SCRIPTED = ("power", "subscript", "postfix")
# Before a bracket these are more likely a function, such as g or the Bessel function I_0, than a factor.
_FUNCTION_LETTERS = frozenset("fghFGHIJQW")
_SPECIAL_FUNCTION_LETTERS = frozenset("fghFGHIJKY")
# The signs of each kind that a question may use.
_FOREIGN = {"SIGN": "+-", "OPERATOR": "*/", "POSTFIX": "!%", "OPEN": (*_BRACKETS, "|", "floor", "ceil", "cases")}
_CONDITIONS = ("relation", "both", "either")


def core_of(factor: Syntax) -> Syntax:
    """A factor without its powers, subscripts and factorial signs."""
    while factor.kind in _SCRIPTED:
        factor = factor.parts[0]
    return factor


def unwrapped(node: Syntax) -> Syntax:
    """Without the brackets that merely group it."""
    while node.is_group("(", "{") and node.parts[1].kind != "list":
        node = node.parts[1]
    return node


def name_of(node: Syntax) -> str | None:
    """The name of a plain, subscripted or accented symbol."""
    if node.kind == "NAME":
        return node.value
    if node.is_group("{"):
        return name_of(node.parts[1])
    if node.kind == "accent" and (stem := name_of(node.parts[1])):
        return f"{stem}_{node.parts[0].value}".removesuffix("_")
    if node.kind == "subscript" and (stem := name_of(node.parts[0])):
        return _subscripted(stem, node.parts[2])
    return None


def _subscripted(stem: str, script: Syntax) -> str | None:
    leaves = [leaf for leaf in script.walk() if not leaf.parts and leaf.value != "{" and leaf.kind != "COMMA"]
    return (
        f"{stem}_{''.join(leaf.value for leaf in leaves)}"
        if all(leaf.value.isalnum() and leaf.kind in ("NAME", "NUMBER") for leaf in leaves)
        else None
    )


class Reader:
    def __init__(self, scope: Scope, bound: Sequence[Symbol] = ()) -> None:
        self.scope = scope
        # Names that stand for themselves here, whatever they mean outside.
        self.bound = set(bound)

    def expression(self, node: Syntax) -> Expr:
        if foreign := _only_in_working(node):
            raise CannotDerive(f"'{foreign.place.excerpt}' can be checked in working, but not derived from")
        value = self._value(node)
        if value is S.NaN or value is S.ComplexInfinity or (value.is_number and value.is_extended_real is False):
            raise node.error("this has no real value")
        if value.is_Rational and max(abs(value.p), value.q) > _LARGEST_NUMBER:
            raise _too_large(node.place)
        return value

    def condition(self, node: Syntax) -> Basic:
        node = unwrapped(node)
        if node.kind == "list":
            return all_of([self.condition(item) for item in node.items])
        if node.kind in ("both", "either"):
            return (AllOf if node.kind == "both" else AnyOf)(*map(self.condition, node.operands))
        if node.kind == "negation":
            return negate(self.condition(node.parts[1]))
        if node.kind != "relation":
            raise node.error("a comparison is needed here, such as X > 1")
        if node.operators == ["in"]:
            return membership(self.expression(node.parts[0]), node.parts[2], self.expression)
        for sign in node.parts[1::2]:
            if sign.value not in MIRRORED:
                raise sign.error("this sign cannot be part of a comparison")
        return Compare(*(part.value if part.kind == "RELATION" else self.expression(part) for part in node.parts))

    def _value(self, node: Syntax) -> Expr:
        match node.kind:
            case "NUMBER":
                return read_number(node)
            case "NAME" | "accent":
                return self._named(name_of(node), node)
            case "sum":
                return self._sum(node)
            case "term":
                return self._term(node)
            case "run":
                return Mul(*self._factors(node.parts))
            case "group":
                return self._group(node)
            case "fraction" if node.parts[0].value == "frac":
                return self.expression(node.parts[1]) / self._divisor(node.parts[2])
            case "fraction" | "choose":
                top = node.parts[1 if node.kind == "fraction" else 0]
                return self._apply("binomial", [self.expression(top), self.expression(node.parts[2])], node.place)
            case "power" | "subscript" | "postfix":
                return self._scripted(node, self.expression)
        raise node.error("a formula is needed here")

    def _named(self, name: str | None, node: Syntax) -> Expr:
        if name is None:
            raise node.error("a subscript or an accent must sit on a letter, and a subscript must be letters or digits")
        if name in FUNCTIONS or name == "indicator":
            raise node.error(f"{name} needs an argument")
        symbol = Symbol(name)
        if symbol in self.bound:
            return symbol
        if name in _CONSTANTS and not self.scope.is_declared(symbol):
            return _CONSTANTS[name]
        return self.scope.definitions.get(symbol, symbol)

    def _sum(self, node: Syntax) -> Expr:
        terms, sign = [], "+"
        for part in node.parts:
            if part.kind == "SIGN":
                sign = part.value
            else:
                terms.append(self.expression(part) if sign == "+" else -self.expression(part))
        return Add(*terms)

    def _term(self, node: Syntax) -> Expr:
        factors = []
        for operator, operand in zip(["*", *node.operators], node.operands, strict=True):
            if operator == "/":
                self._refuse_trailing_factors(node, operand)
                factors.append(1 / self._divisor(operand))
            else:
                factors += self._factors(operand.parts) if operand.kind == "run" else [self.expression(operand)]
        return Mul(*factors)

    def _divisor(self, node: Syntax) -> Expr:
        divisor = self.expression(node)
        if divisor is S.Zero:
            raise node.error("division by zero")
        return divisor

    def _refuse_trailing_factors(self, term: Syntax, divisor: Syntax) -> None:
        run = divisor.parts[1] if divisor.kind == "sum" else divisor
        if run.kind == "run" and (used := self._next_factor(run.parts)[1]) < len(run.parts):
            top = term.place.text[term.place.start : divisor.place.start].rstrip("/ ")
            first, rest = run.parts[0].through(run.parts[used - 1]).excerpt, run.parts[used].through(run).excerpt
            raise _ambiguous(term.through(divisor), f"({top}/{first}) {rest}", f"{top}/({first} {rest})")

    def _group(self, node: Syntax) -> Expr:
        opening, inner, closing = node.parts
        if opening.value == "cases":
            return Cases.of([self._branch(row) for row in node.items])
        if opening.value != closing.value:
            raise closing.error("this bracket closes nothing of its kind")
        if opening.value in _BRACKETS:
            return self.expression(inner)
        return self._apply("abs" if opening.value == "|" else opening.value, [self.expression(inner)], node.place)

    def _branch(self, row: Syntax) -> tuple[Expr, Basic]:
        if row.kind not in ("guarded", "otherwise"):
            raise row.error("each case needs a value and a condition")
        return self.expression(row.parts[0]), self.condition(row.parts[2]) if row.kind == "guarded" else S.true

    def _scripted(self, node: Syntax, read_base: Callable[[Syntax], Expr]) -> Expr:
        base = node.parts[0]
        if node.kind == "power":
            return _power(read_base(base), self.expression(node.parts[2]), node.place)
        if node.kind == "postfix":
            if node.parts[1].value == "%" and base.kind != "NUMBER":
                raise node.parts[1].error("% means per cent and must follow a number; remainders are not supported")
            if base.kind == "postfix":
                raise node.error("write (n!)! for a repeated factorial; the double factorial is not supported")
            return (
                self._apply("factorial", [read_base(base)], node.place)
                if node.parts[1].value == "!"
                else read_base(base) / 100
            )
        if node.parts[2].is_name("+"):
            return Maximum(read_base(base), 0)
        if (flag := self._indicator([node])) is not None:
            return flag[0]
        if base.kind != "power" or not (stem := name_of(base.parts[0])):
            return self._named(name_of(node), node)
        exponent, index = base.parts[2], node.parts[2].place.excerpt
        if exponent.kind == "NAME":
            raised = exponent.place.excerpt
            raise _ambiguous(node.place, f"{stem}_{index}^{raised}", f"{stem}^{{{raised}_{index}}}")
        return _power(self._named(_subscripted(stem, node.parts[2]), node), self.expression(exponent), node.place)

    def _factors(self, run: Sequence[Syntax]) -> list[Expr]:
        factors = []
        while run:
            factor, used = self._next_factor(run)
            if used < len(run):
                _refuse_unclear_neighbours(run[used - 1], run[used])
            factors.append(factor)
            run = run[used:]
        return factors

    def _next_factor(self, run: Sequence[Syntax]) -> tuple[Expr, int]:
        """The first factor of a run, and how many of the run's parts it takes."""
        head = run[0]
        if len(run) == 1:
            return self.expression(head), 1
        if head.is_name("sqrt") and run[1].is_group("[") and len(run) > 2:
            return self._scripted_call(
                run[2], _power(self.expression(core_of(run[2])), 1 / self._divisor(run[1]), head.place)
            ), 3
        if (flag := self._indicator(run)) is not None:
            return flag
        bracket = core_of(run[1])
        if bracket.is_group(*_BRACKETS):
            name = self._called(head, bracket)
            if name is None:
                return self.expression(head), 1
            call = self._call(name, head, list(map(self.expression, bracket.items)), head.through(bracket))
            return self._scripted_call(run[1], call), 2
        name = core_of(head).value
        if name not in FUNCTIONS:
            return self.expression(head), 1
        argument, used = self._bare_argument(name, run)
        return self._call(name, head, [argument], head.through(run[used - 1])), used

    def _scripted_call(self, node: Syntax, call: Expr) -> Expr:
        """f(x)^2: the scripts on the bracket belong to the whole call."""
        return self._scripted(node, lambda base: self._scripted_call(base, call)) if node.kind in _SCRIPTED else call

    def _indicator(self, run: Sequence[Syntax]) -> tuple[Expr, int] | None:
        """1{x > 0}, 1_{x > 0} or 1_{[0, 1]}(x)."""
        is_subscripted = run[0].kind == "subscript"
        if core_of(run[0]).value not in ("indicator", "I", "1") or not (is_subscripted or len(run) > 1):
            return None
        holder = run[0].parts[2] if is_subscripted else run[1]
        while holder.is_group(*_BRACKETS) and len(holder.items) == 1:
            holder = holder.parts[1]
        if holder.kind in _CONDITIONS:
            return Indicator(self.condition(holder)), 1 if is_subscripted else 2
        if is_subscripted and holder.kind == "group" and len(run) > 1 and run[1].is_group("("):
            return Indicator(membership(self.expression(run[1]), holder, self.expression)), 2
        return None

    def _bare_argument(self, name: str, run: Sequence[Syntax]) -> tuple[Expr, int]:
        argument, used = self._next_factor(run[1:])
        used += 1
        while used < len(run) and core_of(run[used]).value not in FUNCTIONS:
            if name not in TRIGONOMETRIC or not argument.is_number:
                function, first = run[0].place.excerpt, run[1].through(run[used - 1]).excerpt
                rest = run[used].through(run[-1]).excerpt
                raise _ambiguous(run[0].through(run[-1]), f"{function}({first}) {rest}", f"{function}({first} {rest})")
            argument *= self.expression(run[used])
            used += 1
        return argument, used

    def _called(self, head: Syntax, bracket: Syntax) -> str | None:
        """The function that `head` names before this bracket, or None if the two are a product."""
        core, count = core_of(head), len(bracket.items)
        if core.kind != "NAME":
            return None
        if (name := name_of(head) or core.value) in self.scope.functions:
            return name
        if core.value in FUNCTIONS:
            return core.value
        if (
            head.kind == "subscript"
            and core.value in _SPECIAL_FUNCTION_LETTERS
            and not self.scope.is_declared(Symbol(name))
        ):
            raise head.error(f"{name} is not a known function; put * after it for a product")
        if head is not core or bracket.is_group("{") or Symbol(name) in self.bound:
            return None
        is_number = self.scope.is_declared(Symbol(name)) or Symbol(name) in self.scope.symbols
        touches = head.place.end == bracket.place.start
        if builder(name, count) and (count > 1 or not is_number):
            return name
        if name == "sigma" and not is_number:
            return "sigmoid"
        if head.place.excerpt == "gamma" and touches and not is_number:
            return "Gamma"
        is_word = len(name.rstrip("0123456789")) > 2 and name not in GREEK
        looks_called = name in _FUNCTION_LETTERS or (touches and bracket.items[0].kind in ("NAME", "NUMBER"))
        if count > 1 or is_word or (looks_called and not is_number):
            raise _unknown_function(head)
        return None

    def _call(self, name: str, head: Syntax, arguments: list[Expr], place: Place) -> Expr:
        if head.kind == "NAME" or name in self.scope.functions:
            value = self._apply(name, arguments, place)
            return _power(value, self.expression(head.parts[2]), place) if head.kind == "power" else value
        if head.kind == "subscript" and name == "log":
            return self._call(name, head.parts[0], arguments, place) / log(self.expression(head.parts[2]))
        if head.kind != "power":
            raise head.error(f"{name} cannot take this")
        exponent = self.expression(head.parts[2])
        if exponent == -1:
            if f"arc{name}" not in TRIGONOMETRIC:
                raise head.error(f"write 1/{name}(...) for the reciprocal, or name the inverse function")
            return self._apply(f"arc{name}", arguments, place)
        return _power(self._call(name, head.parts[0], arguments, place), exponent, place)

    def _apply(self, name: str, arguments: list[Expr], place: Place) -> Expr:
        if name in self.scope.functions:
            parameters, body = self.scope.functions[name]
            if len(parameters) == len(arguments):
                return substitute(body, dict(zip(parameters, arguments, strict=True)))
        elif make := builder(name, len(arguments)):
            if any(contains(argument, Unexpanded) and argument.free_symbols == set() for argument in arguments):
                raise _too_large(place)
            try:
                return make(*arguments)
            except ValueError as error:
                raise InputError(str(error), place) from None
        raise InputError(f"{name} does not take {len(arguments)} argument{'s' * (len(arguments) > 1)}", place)


def _only_in_working(node: Syntax) -> Syntax | None:
    for part in (node, *node.parts):
        is_operator = part.kind == "NAME" and part.value in (*OPERATORS, "at", "-")
        if is_operator or (part.kind in _FOREIGN and part.value not in _FOREIGN[part.kind]):
            return part
    return None


def read_number(node: Syntax) -> Expr:
    mantissa, _, exponent = node.value.lower().partition("e")
    if len(mantissa) > EXACT_DIGITS or len(exponent) > 5 or abs(int(exponent or 0)) > EXACT_DIGITS:
        raise _too_large(node.place)
    return Integer(node.value) if node.value.isdigit() else S(Fraction(node.value))


def _power(base: Expr, exponent: Expr, place: Place) -> Expr:
    if digits_of_power(base, exponent) > EXACT_DIGITS or contains(exponent, Unexpanded):
        raise _too_large(place)
    return base**exponent


def _too_large(place: Place) -> InputError:
    return InputError(f"this number has more than {EXACT_DIGITS:,} digits", place)


def _ambiguous(place: Place, first: str, second: str) -> InputError:
    return InputError(f"this can be read in two ways: write {first} or {second}", place)


def _refuse_unclear_neighbours(left: Syntax, right: Syntax) -> None:
    if (
        core_of(left).kind == "NUMBER"
        and left.kind in ("NUMBER", "postfix")
        and left.place.excerpt[-1] != "!"
        and core_of(right).kind == "NUMBER"
    ):
        raise InputError("two numbers stand side by side; put an operator between them", left.through(right))
    if left.kind != "power" or left.place.end != right.place.start:
        return
    base, _, exponent = left.parts
    is_signed = exponent.kind == "sum" and exponent.parts[1].kind != "group"
    if is_signed or (base.is_name("e") and exponent.kind not in ("group", "sum")):
        stem, raised, rest = base.place.excerpt, exponent.place.excerpt, right.place.excerpt
        raise _ambiguous(left.through(right), f"{stem}^({raised}) {rest}", f"{stem}^({raised} {rest})")


def _unknown_function(head: Syntax) -> InputError:
    name = head.value
    if family := find_family(name):
        return head.error(f"{family.name} is a distribution: declare X ~ {name}(...) and use X in the formula")
    functions = get_close_matches(name, FUNCTIONS, n=1, cutoff=0.7)
    family = nearest_family(name) if len(name) > 2 else None
    nearest = functions[0] if functions else family.name if family else None
    advice = f"did you mean {nearest}?" if nearest else "define it, or put * after it for a product"
    return head.error(f"{name} is not a known family or function; {advice}")
