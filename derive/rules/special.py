"""Identities of the Gamma function and its kin, applied in place so that the reader sees what will cancel."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

from sympy import Add, Expr, Mul, S, Symbol, beta, binomial, factorial, gamma, log, pi, polygamma, sqrt

from derive.core.algebra import differentiate, expand, multiplied_out
from derive.core.exact import build, map_args, release, substitute
from derive.core.logic import equation
from derive.core.nodes import Binder, DerivativeAt, Factors, Phi, Terms
from derive.core.solution import Prose
from derive.rules.equations import neat
from derive.rules.rule import Context, Rewrite, rewrite
from derive.rules.summand import falling

_LONGEST_PRODUCT = 12
_z, _a, _b, _n = (Symbol(name) for name in "zabn")


def evaluate_derivative(node: Binder, context: Context) -> Rewrite | None:
    """Written as the kernel times its logarithmic derivative, which is the form that cancels next."""
    layers = [node]
    while isinstance(layers[-1].body, type(node)):
        layers.append(layers[-1].body)
    kernel = derivative = release(layers[-1].body)
    for layer in layers:
        for _ in range(layer.args[3]):
            derivative = differentiate(derivative, layer.variable)
    points = {layer.variable: layer.args[2] for layer in layers}
    if not kernel.has(gamma, beta):
        return rewrite(substitute(neat(derivative, context.facts), points), "differentiate")
    ratio = Add(*(term / kernel for term in multiplied_out(derivative)))
    shown = Factors(at_point(kernel, points), at_point(neat(ratio, context.facts), points))
    z = Symbol("z")
    return rewrite(shown, "differentiate, using {}", equation(DerivativeAt(log(gamma(z)), z, z, 1), polygamma(0, z)))


def at_point(expression: Expr, points: dict[Symbol, Expr]) -> Expr:
    """Substitute, keeping Γ(1) and ψ(1) unevaluated for the step that names their values."""
    if isinstance(expression, gamma | beta | polygamma):
        arguments = [substitute(arg, points) for arg in expression.args]
        skipped = isinstance(expression, polygamma)
        return build(
            expression.func, *arguments[:skipped], *(Factors(a) if a.is_number else a for a in arguments[skipped:])
        )
    return points[expression] if expression in points else map_args(expression, lambda arg: at_point(arg, points))


def _calls(expression: Expr, *kinds: type) -> list[Expr]:
    """The calls that could cancel: those outside logarithms and unfinished sums."""
    if expression.is_Atom or isinstance(expression, log | Binder):
        return []
    inner = [call for arg in expression.args for call in _calls(arg, *kinds)]
    return list(dict.fromkeys([expression, *inner] if isinstance(expression, kinds) else inner))


def _replaced(expression: Expr, calls: dict[Expr, Expr]) -> Expr:
    if isinstance(expression, log | Binder):
        return expression
    return calls[expression] if expression in calls else map_args(expression, lambda arg: _replaced(arg, calls))


def _gamma(argument: Expr) -> Expr:
    value = expand(release(argument))
    return gamma(Factors(value) if value.is_number else value)


def _gamma_arguments(call: Expr) -> list[Expr]:
    return [*call.args, Add(*call.args)] if isinstance(call, beta) else list(call.args)


def _opens_usefully(call: Expr, others: list[Expr]) -> bool:
    """Whether a Beta function, written in Gammas, has a known value or meets something that it cancels with."""
    if not call.free_symbols or any(arg.is_Integer for arg in call.args):
        return True

    def shared(other: Expr) -> int:
        pairs = product(_gamma_arguments(call), _gamma_arguments(other))
        return sum(bool(a.free_symbols and expand(a - b).is_Integer) for a, b in pairs)

    return any(shared(other) >= (2 if isinstance(other, beta) else 1) for other in others if other != call)


def beta_as_gammas(line: Expr) -> Rewrite | None:
    if not (found := _calls(line, beta)):
        return None
    surviving = _calls(release(line), beta, gamma)
    betas = [
        call
        for call in found
        if (plain := release(call)).is_number or (plain in surviving and _opens_usefully(plain, surviving))
    ]
    if not betas:
        return None
    calls = {call: _gamma(call.args[0]) * _gamma(call.args[1]) / _gamma(Add(*call.args)) for call in betas}
    return rewrite(_replaced(line, calls), "{}", equation(beta(_a, _b), gamma(_a) * gamma(_b) / gamma(_a + _b)))


def binomials_as_factorials(line: Expr) -> Rewrite | None:
    calls = {}
    surviving = _calls(release(line), binomial) if _calls(line, binomial) else []
    for call in surviving:
        top, bottom = call.args
        short = next((k for k in (bottom, top - bottom) if k.is_Integer and 0 <= k <= _LONGEST_PRODUCT), None)
        if short is not None:
            calls[call] = falling(top, int(short)) / factorial(short)
        elif any(
            other != call and all((p - q).is_Integer for p, q in zip(call.args, other.args, strict=True))
            for other in surviving
        ):
            calls[call] = factorial(top) / (factorial(bottom) * factorial(top - bottom))
    return rewrite(_replaced(line, calls), "write out the binomial coefficients") if calls else None


def _steps_down(line: Expr, kind: type) -> dict[Expr, tuple[Expr, int]]:
    """For each call: the smallest argument in the line that differs from its own by an integer, and by how much."""
    calls = [call for call in _calls(line, kind) if call.free_symbols and (kind is not polygamma or call.args[0] == 0)]
    found = {}
    for call in calls:
        gaps = [(gap, other) for other in calls if (gap := expand(call.args[-1] - other.args[-1])).is_Integer]
        gap, lowest = max(gaps, key=lambda pair: int(pair[0]))
        if 0 < gap <= _LONGEST_PRODUCT:
            found[call] = (lowest.args[-1], int(gap))
    return found


def gamma_recurrence(line: Expr) -> Rewrite | None:
    calls = {
        call: Mul(*(z + step for step in range(gap)), gamma(z)) for call, (z, gap) in _steps_down(line, gamma).items()
    }
    return rewrite(_replaced(line, calls), "{}", equation(gamma(_z + 1), _z * gamma(_z))) if calls else None


def factorial_recurrence(line: Expr) -> Rewrite | None:
    calls = {
        call: Mul(*(n + step + 1 for step in range(gap)), factorial(n))
        for call, (n, gap) in _steps_down(line, factorial).items()
    }
    return rewrite(_replaced(line, calls), "{}", equation(factorial(_n), _n * factorial(_n - 1))) if calls else None


def digamma_recurrence(line: Expr) -> Rewrite | None:
    calls = {
        call: Terms(polygamma(0, z), *(1 / (z + step) for step in range(gap)))
        for call, (z, gap) in _steps_down(line, polygamma).items()
    }
    if not calls:
        return None
    return rewrite(_replaced(line, calls), "{}", equation(polygamma(0, _z + 1), Terms(polygamma(0, _z), 1 / _z)))


def normal_symmetry(line: Expr) -> Rewrite | None:
    found = _calls(line, Phi)
    flipped = [call for call in found if call.args[0].as_coeff_Mul()[0] < 0]
    calls = {call: Terms(1, -Phi(-call.args[0])) for call in flipped}
    return rewrite(_replaced(line, calls), "{}", equation(Phi(-_z), 1 - Phi(_z))) if calls else None


def known_values(line: Expr) -> Rewrite | None:
    """Γ(n) = (n − 1)!, Γ(1/2) = √π, ψ(1) = −γ and the like."""
    values = {call: release(call) for call in _calls(line, gamma, polygamma) if not call.free_symbols}
    values = {call: value for call, value in values.items() if not isinstance(value, gamma | polygamma)}
    if not values:
        return None
    shown = _replaced(
        line, {call: Factors(value) if isinstance(call, polygamma) else value for call, value in values.items()}
    )
    if len(values) > 2 and all(isinstance(call, gamma) for call in values):
        whole = all(value.is_Integer for value in values.values())
        half = Prose("{} and {}", equation(_gamma(S.Half), sqrt(pi)), equation(gamma(_z + 1), _z * gamma(_z)))
        return Rewrite(shown, Prose("{}", equation(gamma(_n), factorial(_n - 1))) if whole else half)
    return Rewrite(shown, Prose.listing([equation(call, value) for call, value in values.items()]))


IDENTITIES: tuple[Callable[[Expr], Rewrite | None], ...] = (
    beta_as_gammas,
    binomials_as_factorials,
    gamma_recurrence,
    factorial_recurrence,
    digamma_recurrence,
    normal_symmetry,
    known_values,
)
