"""Symmetry and changes of variable, each chosen to bring an integral closer to a kernel."""

from __future__ import annotations

from sympy import Add, Expr, Mul, S, Symbol, exp, log

from derive.core import make
from derive.core.algebra import base_and_exponent, differentiate, expand, is_natural, linear, polynomial, separate
from derive.core.exact import map_args, substitute
from derive.core.facts import NEGATIVE, PLUS, Facts
from derive.core.logic import Compare, between, equation
from derive.core.nodes import Absolute, Binder, Factors, Integral, Quotient, Terms, depends, subexpressions
from derive.core.rational import factored
from derive.rules.convergence import doubtful_tails
from derive.rules.equations import neat
from derive.rules.growth import Approach
from derive.rules.integrand import integrand
from derive.rules.logarithms import expand_logs, logs_as_powers
from derive.rules.powers import grouped, merged, oriented, resolved, root_of
from derive.rules.rule import Context, Rewrite, Stuck, rewrite
from derive.rules.splitting import kinks_in, linearity

_NEW_NAMES = "u v w y r"


def _parity(body: Expr, node: Binder) -> int:
    """1 if even, −1 if odd, and 0 if neither or if the range is not symmetric."""
    if node.low != -node.high:
        return 0
    mirrored = substitute(body, {node.variable: -node.variable})
    return 1 if mirrored == body else -1 if mirrored == -body else 0


def odd_integrand(node: Binder, context: Context) -> Rewrite | None:
    """An odd function integrates to 0 over a symmetric range, if each half converges."""
    if _parity(node.body, node) >= 0:
        return None
    context.require(*(tail.condition for tail in doubtful_tails(node.over(node.body, low=S.Zero), context.facts)))
    return rewrite(S.Zero, "odd integrand on a symmetric range")


def even_integrand(node: Binder, _: Context) -> Rewrite | None:
    if _parity(node.body, node) <= 0 or not integrand(node).obstacles or _nested_exponentials(node):
        return None
    return rewrite(2 * node.over(node.body, low=S.Zero), "even integrand on a symmetric range")


def power_parity(node: Binder, context: Context) -> Rewrite | None:
    """Over a symmetric range, x^n times an even function gives (1 + (−1)^n) times the right half."""
    x, degree = node.variable, integrand(node).power(node.variable)
    if degree.is_number or not context.facts.is_integer(degree) or _parity(node.body / x**degree, node) <= 0:
        return None
    half = node.over(node.body, low=S.Zero)
    context.require(*(tail.condition for tail in doubtful_tails(half, context.facts)))
    if context.facts.is_integer(degree / 2):
        return rewrite(2 * half, "even integrand on a symmetric range")
    return rewrite((1 + (-1) ** degree) * half, "the left half is {} times the right", (-1) ** degree)


def linearity_before_symmetry(node: Binder, context: Context) -> Rewrite | None:
    """A polynomial times an even function falls into odd and even terms."""
    if integrand(node).rate(2) is not None and integrand(node).obstacles == [integrand(node).exponent]:
        return linearity(node, context)
    rest = Mul(*(factor for factor in Mul.make_args(node.body) if polynomial(factor, node.variable) is None))
    return linearity(node, context) if rest != 1 and _parity(rest, node) > 0 else None


def _change(
    node: Binder, context: Context, u: Symbol, forward: Expr, backward: Expr, shown: Expr | None = None
) -> Rewrite:
    """Substitute u = forward(x), that is x = backward(u), which must be monotone on the range."""
    x, facts = node.variable, context.facts
    increasing = {PLUS: True, NEGATIVE: False}.get(context.inside(node).signs(differentiate(forward, x)))
    if increasing is None:
        raise Stuck
    ends = [
        grouped(neat(Approach(x, end, side, facts).limit(forward), facts))
        for end, side in ((node.low, 1), (node.high, -1))
    ]
    low, high = ends if increasing else ends[::-1]
    inside = facts.assume(between(low, u, high))
    body = merged(_tidied(merged(substitute(node.body, {forward: u, x: backward}), inside), u, inside), inside)
    stretch = _tidied(merged(differentiate(backward, u) * (1 if increasing else -1), inside), u, inside)
    changed = Integral(body if stretch == 1 else stretch if body == 1 else Factors(body, stretch), u, low, high)
    return rewrite(changed, "substitute {}", equation(u, shown or grouped(forward)))


def _tidied(expression: Expr, u: Symbol, facts: Facts) -> Expr:
    """Undo the clutter of a substitution: b − (a + (b − a)u) becomes (b − a)(1 − u)."""
    if not depends(expression, u):
        return expression
    if isinstance(expression, exp):
        exponent = expand_logs(expression.args[0], facts, u)
        exponent = map_args(exponent, lambda arg: _tidied(arg, u, facts))
        # A lone square such as (y − μ)² is kept for the next substitution.
        curved = [term for term in Add.make_args(exponent) if depends(term, u) and not linear(term, u)]
        exponent = merged(expand(exponent, powers=len(curved) > 1), facts)
        exponent, powers = logs_as_powers(exponent, u)
        return make.product(make.exponential(exponent), powers)
    node = map_args(expression, lambda arg: _tidied(arg, u, facts))
    if not node.is_Add:
        return resolved(node, facts) if isinstance(node, Absolute) else node
    if line := linear(node, u):
        slope, intercept = (neat(part, facts) for part in line)
        ratio = neat(slope / intercept, facts) if intercept != 0 else None
        return (
            Mul(intercept, 1 + ratio * u, evaluate=not intercept.is_Number or intercept == 1)
            if ratio in (1, -1) and facts.positive(intercept)
            else slope * u + intercept
        )
    if any(part.is_Pow and part.exp.is_negative and depends(part, u) for part in subexpressions(node)):
        return oriented(factored(node), facts)
    return node


def _inner_lines(expression: Expr, x: Symbol) -> list[Expr]:
    """The largest parts that are linear in x."""
    if not depends(expression, x):
        return []
    if linear(expression, x):
        return [expression]
    return [line for arg in expression.args for line in _inner_lines(arg, x)]


def _root(line: Expr, x: Symbol, facts: Facts) -> Expr:
    slope, intercept = linear(line, x) or (S.One, S.Zero)
    return neat(-intercept / slope, facts)


def _lines_by_root(node: Binder, facts: Facts) -> dict[Expr, Expr]:
    lines = [line for part in integrand(node).obstacles for line in _inner_lines(part, node.variable)]
    return {_root(line, node.variable, facts): line for line in reversed(lines)}


def _affine(node: Binder, context: Context, root: Expr, scale: Expr, names: str = _NEW_NAMES) -> Rewrite:
    """u = (x − root)/scale"""
    u, x = context.fresh(names, node), node.variable
    shown = Quotient(x - root, scale) if scale.is_Integer and scale > 1 and root != 0 else None
    return _change(node, context, u, (x - root) / scale, root + scale * u, shown)


def _is_partial(node: Binder) -> bool:
    return node.low not in (0, S.NegativeInfinity) or node.high not in (0, S.Infinity)


def standardise(node: Binder, context: Context) -> Rewrite | None:
    """z = (x − μ)/σ turns a Gaussian exponent into −z²/2."""
    parts, x, facts = integrand(node), node.variable, context.facts
    if parts.curve is None or max(parts.curve) != 2 or not facts.negative(parts.curve[2]):
        return None
    scale = root_of(-1 / (2 * parts.curve[2]), S.Half, facts)
    squares = [part.base for part in subexpressions(parts.exponent) if part.is_Pow and part.exp == 2]
    centres = [centre for base in squares if linear(base, x) and (centre := _root(base, x, facts)) != 0]
    if len({base for base in squares if depends(base, x)}) > 1:
        return complete_the_square(node, context)
    if centres:
        return _affine(node, context, centres[0], scale, "z w y v")
    if 1 not in parts.curve and scale != 1 and _is_partial(node) and parts.is_made_of(x) and parts.power(x).is_even:
        return _affine(node, context, S.Zero, scale, "z w y v")
    return None


def complete_the_square(node: Binder, context: Context) -> Rewrite | None:
    """−ax² + bx = −a(x − b/2a)² + b²/4a"""
    parts, x = integrand(node), node.variable
    if parts.curve is None or max(parts.curve) != 2 or 1 not in parts.curve:
        return None
    a, b = factored(-parts.curve[2]), parts.curve[1]
    context.require(Compare(a, ">", 0))
    square = -a * (x - neat(b / (2 * a), context.facts)) ** 2
    exponent = Terms(square, neat(b**2 / (4 * a) + parts.curve.get(0, 0), context.facts))
    return rewrite(node.over(substitute(node.body, {exp(parts.exponent): exp(exponent)})), "complete the square")


def shift_and_scale(node: Binder, context: Context) -> Rewrite | None:
    """Where every obstacle is a function of one linear form, that form becomes the variable."""
    x, facts = node.variable, context.facts
    lines = _lines_by_root(node, facts)
    if len(lines) != 1 or S.Zero in lines or _nested_exponentials(node):
        return None
    if kinks_in(node.body, x) and node.low != -node.high:
        return None
    ((root, line),) = lines.items()
    parts = integrand(node)
    slope = differentiate(line, x)
    if facts.signs(slope) not in (PLUS, NEGATIVE):
        return None
    if x in parts.powers and parts.exponent == 0 and line in parts.powers and _starts_a_beta_integral(node, root):
        return None
    return _affine(node, context, root, -1 / slope if context.inside(node).negative(line) else 1 / slope)


def _starts_a_beta_integral(node: Binder, root: Expr) -> bool:
    return bool(node.low == 0 and node.high in (root, S.Infinity))


def scale_to_beta(node: Binder, context: Context) -> Rewrite | None:
    """(x − a)^p (b − x)^q becomes u^p (1 − u)^q, and (x − a)^p (x − b)^q becomes u^p (1 + u)^q."""
    parts, x, facts = integrand(node), node.variable, context.facts
    bases = list(dict.fromkeys([*parts.powers, *parts.logs]))
    if parts.exponent != 0 or not parts.obstacles or not all(linear(base, x) for base in bases):
        return None
    powers = parts.powers.values()
    if node.high is not S.Infinity and all(p.is_Integer for p in powers) and not parts.logs and min(powers) < 0:
        return None  # a rational function, which partial fractions integrate with no cases
    roots = list(dict.fromkeys(_root(base, x, facts) for base in bases))
    if len(roots) > 2:
        roots = list(_lines_by_root(node, facts))
    if len(roots) != 2:
        return None
    below = [root for root in roots if facts.holds(Compare(root, "<=", node.low))]
    above = [root for root in roots if facts.holds(Compare(root, ">=", node.high))]
    if len(below) == len(above) == 1:
        start, scale = below[0], above[0] - below[0]
    elif len(below) == 2:
        near, far = below if facts.precedes(below[1], below[0]) else below[::-1]
        start, scale = near, near - far
    else:
        return None
    return None if (start, scale) == (0, 1) else _affine(node, context, start, neat(scale, facts))


def fold_beta_prime(node: Binder, context: Context) -> Rewrite | None:
    """u = x/(1 + x) turns part of a Beta integral of the second kind into part of one of the first."""
    parts, x = integrand(node), node.variable
    if (
        parts.exponent != 0
        or parts.logs
        or parts.powers.keys() != {x, 1 + x}
        or not context.facts.nonnegative(node.low)
    ):
        return None
    u, facts = context.fresh(_NEW_NAMES, node), context.facts
    low, high = (S.One if end is S.Infinity else neat(end / (1 + end), facts) for end in (node.low, node.high))
    body = u ** parts.power(x) * (1 - u) ** expand(-parts.power(x) - parts.power(1 + x) - 2)
    return rewrite(Integral(body, u, low, high), "substitute {}", equation(u, x / (1 + x)))


def shift_to_origin(node: Binder, context: Context) -> Rewrite | None:
    """A polynomial times e^(−bx), on a half line, becomes a Gamma integral."""
    parts = integrand(node)
    if parts.obstacles or (parts.rate(1) is None and not (parts.curve and max(parts.curve) == 1)):
        return None
    if node.high is S.Infinity and node.low not in (0, S.NegativeInfinity):
        return _affine(node, context, node.low, S.One)
    if node.low is S.NegativeInfinity and node.high is not S.Infinity:
        return _affine(node, context, node.high, S.NegativeOne)
    return None


def _nested_exponentials(node: Binder) -> list[Expr]:
    nodes = (part for obstacle in integrand(node).obstacles for part in subexpressions(obstacle))
    return [part for part in nodes if isinstance(part, exp) and linear(part.args[0], node.variable)]


def exponential_substitution(node: Binder, context: Context) -> Rewrite | None:
    """u = e^(ax + b), where that exponential sits inside a power, a logarithm or another exponential."""
    x, facts = node.variable, context.facts
    nested = _nested_exponentials(node)
    if not nested or any(
        depends(substitute(part, dict.fromkeys(nested, Symbol("#"))), x) for part in integrand(node).obstacles
    ):
        return None
    chosen = nested[0]
    for other in nested:
        ratio = differentiate(other.args[0], x) / differentiate(chosen.args[0], x)
        chosen = other if ratio.is_Rational and abs(ratio) < 1 else chosen
    slope = differentiate(chosen.args[0], x)
    in_exponent = any(part in nested for part in subexpressions(integrand(node).exponent))
    if node.low == 0 and node.high is S.Infinity and facts.positive(slope) and not in_exponent:
        chosen, slope = 1 / chosen, -slope
    u = context.fresh(_NEW_NAMES, node)
    return _change(node, context, u, chosen, _root(chosen.args[0], x, facts) + log(u) / slope)


def logarithmic_substitution(node: Binder, context: Context) -> Rewrite | None:
    """u = log x, where the logarithm sits inside an exponential or a fractional power."""
    x = node.variable
    nodes = (part for obstacle in integrand(node).obstacles for part in subexpressions(obstacle))
    if log(x) not in nodes:
        return None
    u = context.fresh("y u v w", node)
    side = -1 if context.inside(node).negative(log(x)) else 1
    return _change(node, context, u, side * log(x), exp(side * u))


def power_substitution(node: Binder, context: Context) -> Rewrite | None:
    """u = c·x^k, where the obstacles see x only through x^k."""
    x, facts = node.variable, context.facts
    parts = integrand(node)
    if parts.rate(2) == S.Half and parts.is_made_of(x) and is_natural(parts.power(x)) and _is_partial(node):
        return None  # by parts keeps the answer in terms of Φ
    positive = facts.assume(Compare(x, ">", 0))
    carriers = [merged(part, positive) for part in (parts.exponent, *parts.obstacles) if part != x and depends(part, x)]
    degrees = {degree for part in carriers for degree in _degrees(part, x)}
    if len(degrees) != 1 or degrees == {1} or any(depends(degree, x) for degree in degrees):
        return None
    (degree,) = degrees
    stand_in = Symbol("#")
    line = linear(substitute(carriers[0], {x**degree: stand_in}), stand_in)
    if line is None or facts.signs(degree) not in (PLUS, NEGATIVE):
        return None
    is_rational = parts.exponent == 0 and all(power.is_Integer for power in parts.powers.values())
    is_arctangent = degree == 2 and facts.positive(line[0] * line[1]) and parts.power(x).is_even
    if (
        is_rational
        and is_arctangent
        and node.high is not S.Infinity
        and sum(parts.powers.get(b, 0) for b in carriers) >= -1
    ):
        return None  # parts and partial fractions give an arctangent, where this would give an incomplete Beta function
    if not facts.nonnegative(node.low):
        if not facts.precedes(S.Zero, node.high):
            return _affine(node, context, S.Zero, S.NegativeOne)
        if facts.precedes(node.low, S.Zero):
            halves = Terms(node.over(node.body, high=S.Zero), node.over(node.body, low=S.Zero))
            return rewrite(halves, "split the range at {}", equation(x, 0))
    scale = merged(line[0] / line[1] if line[1] != 0 else line[0], facts)
    if facts.signs(scale) not in (PLUS, NEGATIVE):
        return None
    scale = scale if facts.positive(scale) else -scale
    u = context.fresh(_NEW_NAMES, node)
    backward = root_of(u / scale, 1 / degree, facts.assume(Compare(u, ">", 0)))
    return _change(node, context, u, scale * x**degree, backward)


def _degrees(expression: Expr, x: Symbol) -> set[Expr]:
    base, power = base_and_exponent(expression)
    return {power} if base == x else {degree for arg in expression.args for degree in _degrees(arg, x)}


def factor_base(node: Binder, context: Context) -> Rewrite | None:
    """√(x − x²) = √x √(1 − x)"""
    x, inside = node.variable, context.inside(node)
    for base in integrand(node).obstacles:
        if base.is_Add and polynomial(base, x) and not linear(base, x):
            product = oriented(factored(base), inside)
            if not separate(product, x)[1].is_Add:
                return rewrite(node.over(substitute(node.body, {base: product})), "factor {}", base)
    return None
