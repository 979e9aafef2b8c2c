"""Applies the rules, one idea a row, until no sum or integral is left."""

from __future__ import annotations

from sympy import Add, Expr, S

from derive.core.algebra import base_and_exponent
from derive.core.exact import map_args, release
from derive.core.nodes import Binder, Bracket, DerivativeAt, Factors, Integral, Sum, Terms, contains
from derive.core.solution import Prose, Row
from derive.rules import elementary, integral_kernels, reindexing, special, splitting, substitution, sum_kernels
from derive.rules.powers import product_of, tidy_exponent
from derive.rules.rule import Context, Rewrite, Rule, Stuck

_MOST_ROWS = 60

# The first rule that matches is used, so the order is the strategy.
RULES: dict[type, tuple[Rule, ...]] = {
    Integral: (
        splitting.nothing_to_add,
        splitting.choose_branch,
        splitting.take_out_constants,
        splitting.write_hyperbolics_as_exponentials,
        splitting.split_logarithms,
        substitution.odd_integrand,
        substitution.power_parity,
        elementary.first_integral_by_parts,
        elementary.antiderivative,
        integral_kernels.gamma_integral,
        integral_kernels.beta_integral,
        integral_kernels.beta_prime_integral,
        integral_kernels.gaussian_integral,
        integral_kernels.gaussian_wave_integral,
        integral_kernels.normal_cdf_integral,
        integral_kernels.bessel_integral,
        substitution.standardise,
        substitution.complete_the_square,
        substitution.shift_and_scale,
        substitution.linearity_before_symmetry,
        substitution.even_integrand,
        splitting.split_at_kink,
        substitution.exponential_substitution,
        substitution.logarithmic_substitution,
        substitution.power_substitution,
        substitution.scale_to_beta,
        substitution.shift_to_origin,
        elementary.multiply_out_powers,
        elementary.partial_fractions,
        integral_kernels.incomplete_gamma_integral,
        integral_kernels.incomplete_beta_integral,
        elementary.log_by_parts,
        splitting.linearity,
        substitution.fold_beta_prime,
        elementary.products_to_sums,
        elementary.by_parts,
        elementary.reverse_chain_rule,
        substitution.factor_base,
    ),
    Sum: (
        splitting.nothing_to_add,
        splitting.choose_branch,
        splitting.take_out_constants,
        splitting.split_logarithms,
        reindexing.widen_range,
        sum_kernels.power_sum,
        sum_kernels.geometric_sum,
        sum_kernels.exponential_series,
        sum_kernels.logarithmic_series,
        sum_kernels.zeta_series,
        sum_kernels.binomial_theorem,
        sum_kernels.negative_binomial_series,
        sum_kernels.vandermonde_identity,
        sum_kernels.beta_binomial_sum,
        splitting.split_at_kink,
        reindexing.reflect_index,
        reindexing.factorials_as_binomial,
        reindexing.binomial_symmetry,
        reindexing.shift_index,
        reindexing.absorb_reciprocal,
        reindexing.absorb_factor,
        reindexing.falling_factorial_basis,
        reindexing.restore_first_terms,
        sum_kernels.telescoping_series,
        splitting.linearity,
        reindexing.write_out,
    ),
    Bracket: (elementary.evaluate_bracket,),
    DerivativeAt: (special.evaluate_derivative,),
}


def reduce_line(line: Expr, context: Context) -> list[Row]:
    """The rows that lead from the line to a closed form. Raises Stuck if the rules find none."""
    rows: list[Row] = []
    found: dict[Binder, tuple[Rule, Rewrite]] = {}
    while pending := pending_nodes(line):
        if len(rows) > _MOST_ROWS:
            raise Stuck
        for node in pending:
            if node not in found:
                found[node] = _first_match(node, context)
        # Preparing comes before closing, so that parallel integrals reach their kernels on the same row.
        rule = min((found[node] for node in pending), key=lambda match: _stage(match[1].expression))[0]
        chosen = {node: found[node][1] for node in pending if found[node][0] is rule}
        line = _replaced(_without_zeros(line), {node: rewrite.expression for node, rewrite in chosen.items()})
        rows.append(Row(line, _reason(list(chosen.values()))))
        context.is_opening &= rule is splitting.take_out_constants
    return rows


def pending_nodes(line: Expr) -> list[Binder]:
    if type(line) in RULES:
        return [line]
    return list(dict.fromkeys(node for arg in line.args for node in pending_nodes(arg)))


def _first_match(node: Binder, context: Context) -> tuple[Rule, Rewrite]:
    if isinstance(node, Sum) and (short := reindexing.write_out_few(node, context)):
        return reindexing.write_out_few, short
    plain = node.over(release(node.body)) if isinstance(node, Integral | Sum) else node
    for rule in RULES[type(node)]:
        if rewrite := rule(node if rule is reindexing.write_out else plain, context):
            return rule, rewrite
    raise Stuck


def _stage(expression: Expr) -> int:
    return 0 if contains(expression, Integral, Sum) else 1 if contains(expression, Bracket, DerivativeAt) else 2


def _reason(rewrites: list[Rewrite]) -> Prose:
    reasons = list(dict.fromkeys(rewrite.reason for rewrite in rewrites))
    if all(not reason.formulas for reason in reasons):
        reasons = [Prose(", ".join(dict.fromkeys(part for r in reasons for part in r.template.split(", "))))]
    details = list(dict.fromkeys(rewrite.detail for rewrite in rewrites if rewrite.detail is not None))
    reason = Prose.listing(reasons)
    if reason.template.endswith("range") and len(details) > 1:
        return Prose("take the branch that applies on each range")
    if not details or len(details) > 2:
        return reason
    return reason + (" " if reason.template.endswith("range") else ", with ") + Prose.listing(details)


def _replaced(line: Expr, values: dict[Binder, Expr]) -> Expr:
    if line in values:
        value = values[line]
        return (
            value if contains(value, Integral, Sum, Bracket) or isinstance(value, Terms | Factors) else Factors(value)
        )
    line = map_args(line, lambda arg: _replaced(arg, values))
    if line.is_Mul and contains(line, Integral, Sum):
        return _with_like_bases_merged(line)
    if isinstance(line, Terms):
        return Terms(*(part for term in line.args for part in (term.args if _is_open_sum(term) else (term,))))
    return line


def _with_like_bases_merged(product: Expr) -> Expr:
    """The constants that have come out so far, as one."""
    exponents: dict[Expr, list[Expr]] = {}
    for base, power in map(base_and_exponent, product.args):
        exponents.setdefault(base, []).append(power)
    if len(exponents) == len(product.args):
        return product
    return product_of({base: tidy_exponent(Add(*powers)) for base, powers in exponents.items()})


def _is_open_sum(term: Expr) -> bool:
    return isinstance(term, Terms) and contains(term, Integral, Sum, Bracket)


def _without_zeros(line: Expr) -> Expr:
    """A term that the last row showed to be 0 is not carried on."""
    if isinstance(line, Binder):
        return line
    line = map_args(line, _without_zeros)
    if isinstance(line, Terms) and contains(line, Binder):
        kept = [term for term in line.args if Factors(S.Zero) not in (term, *term.args[: term.is_Mul * len(term.args)])]
        return Terms(*kept) if len(kept) > 1 else Add(*kept)
    return line
