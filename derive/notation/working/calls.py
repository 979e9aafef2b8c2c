"""A name before a bracket or a bare argument: a known function, a defined one, an unknown one, or a product."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from sympy import Expr, S, Symbol, exp, gamma, log, polygamma
from sympy.core.symbol import Str

from derive.core.exact import fresh_symbol
from derive.core.forms import (
    OPTIMA,
    At,
    Derivative,
    Determinant,
    Diagonal,
    Element,
    Grid,
    GridRow,
    Hadamard,
    Labelled,
    Listed,
    Negated,
    Norm,
    Ones,
    Optimum,
    Raised,
    Softmax,
    Stacked,
    Trace,
    Transpose,
    Unknown,
)
from derive.core.nodes import (
    Applied,
    Factors,
    IncompleteBeta,
    Indicator,
    Least,
    LeastInteger,
    LowerGamma,
    Maximum,
    Phi,
    PhiInverse,
    Quotient,
    Terms,
    UpperGamma,
    Word,
)
from derive.notation.expressions import core_of
from derive.notation.functions import builder
from derive.notation.layout import LogBase
from derive.notation.syntax import Syntax
from derive.notation.vocabulary import FUNCTIONS, GREEK, OPERATORS, TRIGONOMETRIC
from derive.notation.working import chance, dots, moments, names
from derive.notation.working.runs import Items, Scripts, bare, end_of_term, scripts_of

if TYPE_CHECKING:
    from derive.notation.working.reader import WorkingReader

Function = Callable[..., Expr]
BRACKETS = ("(", "[", "{", "\\{")
_OWN: dict[tuple[str, int], Function] = {
    ("tr", 1): Trace,
    ("det", 1): Determinant,
    ("diag", 1): Diagonal,
    ("vec", 1): Stacked,
    ("softmax", 1): Softmax,
    ("relu", 1): lambda z: Maximum(z, 0),
    ("softplus", 1): lambda z: log(1 + exp(z)),
    ("erfinv", 1): lambda z: Quotient(PhiInverse((z + 1) / 2), Raised(2, S.Half)),
    ("logit", 1): lambda p: log(p / (1 - p)),
    ("log1p", 1): lambda z: log(Terms(1, z), evaluate=False),
    ("expm1", 1): lambda z: Terms(exp(z, evaluate=False), -1),
    ("xlogy", 2): lambda x, y: Hadamard(x, log(y, evaluate=False)),
    ("lgamma", 1): lambda z: log(gamma(z)),
    ("hypot", 2): lambda x, y: Raised(Terms(Hadamard(x, x), Hadamard(y, y)), S.Half),
    ("logdet", 1): lambda matrix: log(Determinant(matrix), evaluate=False),
    ("logsumexp", 1): lambda z: log(Factors(Transpose(Ones()), exp(z, evaluate=False)), evaluate=False),
    ("norm", 1): lambda array: Norm(array, 2),
    ("norm", 2): Norm,
    ("inv", 1): lambda matrix: Raised(matrix, Negated(1)),
    ("transpose", 1): Transpose,
    ("logcdf", 1): lambda z: log(Phi(z), evaluate=False),
    ("Gamma", 2): UpperGamma,
    ("gamma", 2): LowerGamma,
    ("I", 3): lambda x, a, b: IncompleteBeta(a, b, x),
    # SymPy would spend longer asking about the argument than we spend evaluating it.
    ("log", 1): partial(log, evaluate=False),
    ("exp", 1): partial(exp, evaluate=False),
    ("sqrt", 1): lambda value: Raised(value, S.Half),
}
_INVERSES = {"erf": "erfinv", "sigmoid": "logit", "logit": "sigmoid", "log": "exp", "exp": "log"}
# These name a function only when nothing says that they are numbers.
_LETTERS = ("Gamma", "gamma", "B", "Beta", "beta", "C", "Phi", "phi", "psi", "zeta", "sigma", "I")
_USUALLY_FUNCTIONS = frozenset({*"fghFGHJLQℒ", "ell", "phi", "psi"})
_WORDS = (FUNCTIONS | {name for name, _ in _OWN} - set(_LETTERS)) - {"Var"}
# No document gives these a meaning of its own.
FIXED = {*_WORDS, *OPERATORS, "E", "Var", "P", "Gamma"} - {"relu", "softmax", "softplus", "logit", "sigmoid", "norm"}


def read(reader: WorkingReader, items: Items) -> tuple[Expr, Items] | None:
    if len(items) > 1 and (flag := reader._indicator(_unbraced(items[:2]))) is not None:
        return flag[0], items[flag[1] :]
    name = names.name_in(reader, items[0])
    if name is None or len(items) == 1:
        flag = reader._indicator(items) if len(items) == 1 and items[0].kind == "subscript" else None
        return flag and (flag[0], items[1:])
    if found := chance.read(reader, items):
        return found
    head, bracket = scripts_of(items[0]), scripts_of(items[1])
    if head.core.value in _WORDS and name.stem not in reader.model.functions:
        return _known(reader, head, items)
    if not bracket.core.is_group("(", "[", "\\{") or not (function := _function(reader, name, bracket.core)):
        return None
    call = _differentiated(reader, function, name, arguments_in(reader, bracket.core))
    powers = [(kind, script) for kind, script in name.rest if kind == "^" and not _is_inverse(name)]
    return names.scripted(reader, call, [*powers, *bracket.marks]), items[2:]


def _unbraced(items: Items) -> Items:
    return [bare(item) if item.is_group("{") and bare(item).kind == "NAME" else item for item in items]


def indicator(reader: WorkingReader, condition: Syntax) -> Expr:
    return Indicator(reader.condition(condition))


def arguments_in(reader: WorkingReader, bracket: Syntax) -> list[Expr]:
    parts = (part for item in bracket.items for part in (item.operands if item.kind == "given" else (item,)))
    return dots.filled([reader.expression(part) for part in parts], "list")


def continues_argument(reader: WorkingReader, item: Syntax) -> bool:
    """Whether an argument with no brackets goes on into this factor."""
    core = core_of(item)
    if core.kind == "NAME":
        return core.value not in (*FUNCTIONS, *OPERATORS, "at", "E")
    return core.kind not in ("SIGN", "OPERATOR", "DOTS")


def bare_argument(reader: WorkingReader, items: Items) -> tuple[Expr, Items]:
    if items[0].kind in ("SIGN", "OPERATOR"):
        end = end_of_term(items)
        return reader.terms(items[:end]), items[end:]
    first, rest = reader.factor(items)
    if not rest or rest[0].kind == "SIGN" or not (rest[0].kind == "OPERATOR" or continues_argument(reader, rest[0])):
        return first, rest
    reading, factors = reader.choose("argument"), [first]
    if reading == 2:
        return reader.product(items)
    while rest and reading == 0 and continues_argument(reader, rest[0]):
        factor, rest = reader.factor(rest)
        factors.append(factor)
    return first if len(factors) == 1 else Factors(*factors), rest


def _known(reader: WorkingReader, head: Scripts, items: Items) -> tuple[Expr, Items]:
    name, bracket = head.core.value, scripts_of(items[1])
    if name == "sqrt" and items[1].is_group("[") and len(items) > 2:
        radicand = scripts_of(items[2])
        root = Raised(reader.atom(radicand.core), Quotient(1, reader.atom(items[1])))
        return names.scripted(reader, root, radicand.marks), items[3:]
    if name == "min" and bracket.core.is_group(*BRACKETS) and bracket.core.parts[1].kind == "entry":
        return _least(reader, bracket.core.parts[1]), items[2:]
    is_raised = name in ("log", "det", "tr") and any(kind != "_" for kind, _ in bracket.marks)
    if bracket.core.is_group(*BRACKETS) and not (is_raised and (name == "log") != bool(reader.choose("power"))):
        arguments, marks, rest = arguments_in(reader, bracket.core), bracket.marks, items[2:]
    else:
        argument, rest = bare_argument(reader, items[1:])
        arguments, marks = [argument], ()
    power, below = head.first("^"), head.first("_")
    if power and power.place.excerpt.replace(" ", "") == "-1":
        name, power = f"arc{name}" if f"arc{name}" in TRIGONOMETRIC else _INVERSES.get(name, ""), None
        if not name:
            raise items[0].error("this inverse is not known")
    if name == "diag" and len(arguments) > 1:
        arguments = [Grid(*map(GridRow, arguments))]
    if name in OPTIMA and len(arguments) == 1 and isinstance(arguments[0], Listed):
        run = arguments[0]
        return Optimum(*run.args[:2], OPTIMA[name], *run.args[2:]), rest
    if name in ("max", "min") and len(arguments) == 1 and _has_arrays(reader, arguments[0]):
        index = fresh_symbol("j k l", arguments[0].free_symbols | reader.bound)
        return names.scripted(reader, Optimum(Element(arguments[0], index), index, OPTIMA[name]), marks), rest
    function = _builtin(name, len(arguments))
    if function is None:
        raise items[0].error(f"{name} does not take {len(arguments)} arguments")
    primes = [mark for mark in head.marks if mark[0] == "'"]
    value = _differentiated(reader, function, names.Name(name, (), primes), arguments)
    if name in ("log", "log2", "log10"):
        base = reader.expression(below) if below else S(int(name[3:])) if name[3:] else S.Exp1
        reader.bases.add(base)
        value = Labelled(LogBase(arguments[0], base), Quotient(value, log(base))) if below else value
    elif below:
        marks = (("_", below), *marks)
    return names.scripted(reader, value, marks if power is None else [("^", power), *marks]), rest


def _has_arrays(reader: WorkingReader, formula: Expr, axes: int = 1) -> bool:
    shapes = reader.model.shapes
    return any(len(shapes.get(node.name, ())) >= axes for node in reader.model.unfolded(formula) if node.is_Symbol)


def _least(reader: WorkingReader, entry: Syntax) -> Expr:
    """min{x : F(x) ≥ level}"""
    variable, reaches = reader.expression(entry.parts[0]), reader.condition(entry.parts[2])
    if not variable.is_Symbol or getattr(reaches, "operators", None) != (">=",):
        raise entry.error("this set cannot be read")
    law = reader.model.law_of(reader.model.variable(variable.name))
    low, high = (law.low, law.high) if law else (S.NegativeInfinity, S.Infinity)
    return (LeastInteger if law and law.discrete else Least)(
        reaches.operands[0], variable, low, high, reaches.operands[1]
    )


def _builtin(name: str, count: int) -> Function | None:
    function = _OWN.get((name, count)) or builder(name, count)
    if function is None or name not in ("sigmoid", "softplus", "logit", "sign", "phi", "relu", "erfinv"):
        return function
    return lambda z: Labelled(Applied(Word.of(name), z), function(z))


def _is_inverse(name: names.Name) -> bool:
    return any(kind == "^" and script.place.excerpt.replace(" ", "") == "-1" for kind, script in name.rest)


def _function(reader: WorkingReader, name: names.Name, bracket: Syntax) -> Function | None:
    model, stem, inner = reader.model, name.stem, bracket.parts[1]
    count = len(bracket.items) + any(item.kind == "given" for item in bracket.items)
    key = (
        stem + "_*" * len(name.indices)
        if f"{stem}_*" in model.functions or not name.symbol.is_Symbol
        else str(name.symbol)
    )
    key = stem if stem in model.functions and key not in model.functions else key
    is_number = name.symbol in reader.bound or stem in model.numbers or str(name.symbol) in model.numbers
    if stem in ("indicator", "I") and count == 1 and any(str(index) in model.sizes for index in name.indices):
        return None
    if _is_inverse(name) and stem == "Phi":
        return PhiInverse
    if _is_inverse(name) and stem == "sigma" and not is_number:
        return _builtin("logit", count)
    if key in model.functions and not _is_inverse(name):
        if is_number and inner.kind == "sum" and not reader.choose("call"):
            return None
        return lambda *arguments: Applied(Symbol(key), *name.indices[: key.count("*")], *arguments)
    if (
        (own := model.definitions.get(stem))
        and all(item.kind == "NAME" for item in bracket.items)
        and stem.partition("_")[0] in _USUALLY_FUNCTIONS
    ):
        is_of_its_own = {Symbol(item.value) for item in bracket.items} & own.body.free_symbols
        return (lambda *_: Symbol(stem)) if is_of_its_own else None
    if stem == "psi" and len(name.indices) == 1:
        return partial(polygamma, name.indices[0], evaluate=False)
    if stem in _LETTERS and not name.indices and (known := _builtin("sigmoid" if stem == "sigma" else stem, count)):
        is_random = inner.kind == "NAME" and inner.value in "XYZ" and not _has_arrays(reader, Symbol(inner.value), 2)
        if stem == "sigma" and not is_number and is_random:
            return moments.deviation
        is_clear = count > 1 or stem == "Gamma"
        return (
            known
            if is_clear or (stem not in model.declared and is_number == bool(is_number and reader.choose("call")))
            else None
        )
    if inner.kind == "NAME" and Symbol(inner.value) in reader.bound and inner.value in "ij" and stem in "xyXY":
        return None if reader.choose("index") else lambda index: Element(Symbol(stem), index)
    if count == 1 and not _is_called(reader, name, bracket, is_number):
        return None
    return partial(Unknown, Str(key + "⁻¹" * _is_inverse(name)), *name.indices[: key.count("*")])


def _is_called(reader: WorkingReader, name: names.Name, bracket: Syntax, is_number: bool) -> bool:
    letter, inner = name.stem.partition("_")[0], bracket.parts[1]
    if letter in ("e", "pi", "infinity") or (any(kind == "^" for kind, _ in name.rest) and not _is_inverse(name)):
        return letter == "pi" and inner.kind == "NAME" and not reader.choose("call")
    if (len(letter) > 1 and letter not in GREEK) or (letter == "Gamma" and name.stem != letter):
        return True
    if name.stem == "Sigma" and inner.place.excerpt.replace("+", "").replace(" ", "").isupper():  # a covariance
        return not reader.choose("call")
    is_simple = core_of(inner).kind in ("NAME", "accent") and not bracket.is_group("[")
    if is_number and not (is_simple or letter in _USUALLY_FUNCTIONS):
        return False
    has_prime = any(kind == "'" for kind, _ in name.rest)
    is_usual = has_prime or (not is_number and (is_simple or letter in _USUALLY_FUNCTIONS))
    return is_usual != bool(reader.choose("call"))


def _differentiated(reader: WorkingReader, function: Function, name: names.Name, arguments: list[Expr]) -> Expr:
    """f(a), or f'(a) if the name has primes."""
    order = sum(kind == "'" for kind, _ in name.rest)
    return derivative_at(function, arguments, S(order), name.stem + "′" * order) if order else function(*arguments)


def derivative_at(function: Function, arguments: list[Expr], order: Expr, label: str) -> Expr:
    first, *others = arguments
    call = function(*arguments)
    # In f'(μ), f may itself depend on μ.
    if first.is_Symbol and (isinstance(call, Unknown) or first.name in "xyzt"):
        return Derivative(call, first, order)
    slot = Symbol(f"#{label}")
    return Labelled(
        Applied(Symbol(label), *arguments), At(Derivative(function(slot, *others), slot, order), slot, first)
    )
