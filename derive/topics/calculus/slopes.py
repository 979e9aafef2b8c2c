"""The steps of one derivative, by whichever route a textbook takes.

By a number or a vector, each row still shows what is to be differentiated. By a matrix, or through one, the rows are
differentials. Where the variable occurs only by its entries, one entry is differentiated and the others follow.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from sympy import Basic, Expr, Mul, S, Symbol, exp, log, sinh

from derive.core import tensors
from derive.core.forms import Product
from derive.core.logic import Compare, equation
from derive.core.nodes import Sum, subexpressions
from derive.core.products import entry, everywhere, replaced, shaped, total, transposed
from derive.core.solution import Prose
from derive.core.space import arrays_in
from derive.core.tensors import (
    Array,
    Blocks,
    Chained,
    Differential,
    Entry,
    Gathered,
    Partial,
    Softmax,
    is_column,
    is_matrix,
    is_scalar,
    names_in,
    shape_of,
    stem_of,
)
from derive.rules.matrices import stability, tidying
from derive.rules.matrices.adjoints import NoLayout, derivative_in
from derive.rules.matrices.differentials import Differentiator, Step
from derive.rules.matrices.stacking import NoMatrixForm, Stacker, sifted, vectorised
from derive.topics.calculus.sheet import Sheet


class Slopes:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.space = sheet, sheet.space
        self.kinks: dict[Basic, None] = {}
        self.jumps: dict[Basic, None] = {}

    def differentiator(self, variable: Expr) -> Differentiator:
        return Differentiator(variable, self.space, self.kinks, self.jumps)

    def quietly(self, formula: Expr, variable: Expr) -> Expr:
        """The derivative alone."""
        with self.sheet.draft():
            return self.of(Symbol("#quiet"), formula, variable)

    def of(self, function: Expr, formula: Expr, variable: Expr, subject: Expr | None = None) -> Expr:
        """`function` is the formula's name, and `subject` that of its derivative."""
        subject = Partial(function, variable) if subject is None else subject
        if not is_scalar(variable) and not is_scalar(formula) and (is_matrix(formula) or is_matrix(variable)):
            raise NoLayout
        if isinstance(formula, Blocks | Gathered):
            return self._of_each(subject, formula, variable)
        if variable.is_Pow:
            return self._by_variance(function, formula, variable)
        own = len(variable.indices) if isinstance(variable, Array) else 0
        depth = min((len(array.indices) for array in arrays_in(formula, stem_of(variable))), default=own)
        if depth < own:
            whole = variable.whole.at(*variable.indices[:depth])
            part = entry(self.of(function, formula, whole), *variable.indices[depth:])
            return self.finished(subject, [(part, Prose("take that component"))])
        if depth > own and is_scalar(formula):
            return self._by_components(function, formula, variable, depth)
        return self._directly(function, formula, variable, subject)

    def _directly(self, function: Expr, formula: Expr, variable: Expr, subject: Expr) -> Expr:
        free = [index for index in getattr(variable, "indices", ()) if index.is_Symbol]
        formula = replaced(formula, dict(zip(free, free, strict=True))) if free else formula  # no sum may capture them
        forms = [
            (
                formula,
                Prose("definition of {}", function) if stem_of(function) == self.sheet.name else Prose("from above"),
            )
        ]
        forms += self.prepared(formula, variable)
        lines = self.differentiator(variable).lines(forms[-1][0])
        try:
            if is_matrix(variable):
                raise NoLayout
            steps = [(Partial(form, variable), reason) for form, reason in forms]
            steps += [(shaped(derivative_in(line, variable), shape_of(subject)), reason) for line, reason in lines]
        except NoLayout:
            try:
                slope = derivative_in(lines[-1][0], variable)
            except NoLayout:
                return self._by_rows(subject, formula, variable)
            if not is_scalar(formula) or len(variable.indices) > 0:
                steps = [(slope, Prose.listing(list(dict.fromkeys(reason for _, reason in lines))))]
            else:
                self._write_differential(
                    function, variable, [*((Differential(f), why) for f, why in forms), *lines], slope
                )
                steps = [(slope, Prose("transpose the factor of {}", Differential(variable)))]
        return self.finished(subject, steps)

    def _by_rows(self, subject: Expr, formula: Expr, variable: Expr) -> Expr:
        """A Jacobian through a matrix, as the gradient of each component."""
        length = shape_of(formula)[0]
        index = self.space.index(formula, length=length)
        self.space.ranges[index] = S.One, length
        part = entry(formula, index)
        self.sheet.say("Take one component at a time:")
        found = self.gathered(self.of(part, part, variable), index)
        return (
            found
            if isinstance(found, Gathered)
            else self.finished(subject, [(found, Prose("a row for each {}", index))])
        )

    def _write_differential(self, function: Expr, variable: Expr, lines: list[Step], slope: Expr) -> None:
        self.sheet.varying += [variable] * (variable not in self.sheet.varying)
        turned = (
            transposed(slope)
            if not slope.is_Add and tidying.bulk(transposed(slope)) <= tidying.bulk(slope)
            else tensors.Transposed(slope)
        )
        paired = Chained(turned, Differential(variable))
        last = (
            (tensors.Trace(paired), Prose("cycle and transpose inside the trace"))
            if is_matrix(variable)
            else (paired, Prose("collect {}", Differential(variable)))
        )
        self.sheet.say("Take the differential as {} varies:", variable)
        subject, lines = Differential(function), [*lines, *[last] * (slope != 0)]
        if self.sheet.variables != [variable]:  # say which of them varies

            def marked(line: Expr) -> Expr:
                return line.xreplace(
                    {d: Differential(*d.args, variable) for d in line.atoms(Differential) if d.args[0] != variable}
                )

            subject, lines = marked(subject), [(marked(line), reason) for line, reason in lines]
        self.sheet.write(subject, lines)

    def prepared(self, formula: Expr, variable: Expr) -> list[Step]:
        """Rewrites that make the derivative easier to take."""
        stem, own = stem_of(variable), len(variable.args[2:])

        def has_entries(node: Sum) -> bool:
            parts = (
                part for part in subexpressions(node.body) if node.variable in part.args[1:] and stem in names_in(part)
            )
            return any(
                isinstance(part, Entry) or (isinstance(part, Array) and len(part.indices) > own) for part in parts
            )

        def of_logs(node: Expr) -> Expr | None:
            if not isinstance(node, log) or stem not in names_in(node):
                return None
            if isinstance(node.args[0], Product):
                return total(
                    of_logs(inside := log(node.args[0].body)) or _log_of_powers(inside), *node.args[0].args[1:]
                )
            has_exponential = any(isinstance(factor, exp) for factor in Mul.make_args(node.args[0]))
            return stability.log_of_product(node) if has_exponential else None

        def of_complement(node: Expr) -> Expr | None:
            is_log = isinstance(node, log) and node.args[0].is_Add and stem in names_in(node)
            return log(tidying.with_sigmoids(node.args[0])) if is_log else None

        def of_one_class(node: Expr) -> Expr | None:
            return stability.log_of_softmax(node) if is_scalar(node) and stem in names_in(node) else None

        rewrites: list[tuple[Callable[[Expr], Expr], str]] = [
            (
                lambda each: everywhere(each, of_complement) if each.has(exp) else each,
                "definition of the logistic function",
            ),
            (lambda each: everywhere(each, of_logs) if each.has(log) else each, "laws of logarithms"),
            (lambda each: vectorised(each, self.space, has_entries), "write the sum with vectors"),
            (lambda each: everywhere(each, of_one_class) if each.has(Softmax) else each, "the log of a softmax"),
        ]
        return self._applied(formula, rewrites)

    @staticmethod
    def _applied(formula: Expr, rewrites: list[tuple[Callable[[Expr], Expr], str]]) -> list[Step]:
        steps = []
        for rewrite, reason in rewrites:
            if (changed := rewrite(formula)) != formula:
                steps.append((formula := changed, Prose(reason)))
        return steps

    def tidied(self, formula: Expr) -> list[Step]:
        space = self.space
        rewrites: list[tuple[bool, Callable[[Expr], Expr], str]] = [
            (formula.has(tensors.Delta), lambda each: sifted(each, space.ranges), "a delta keeps one term of its sum"),
            (formula.has(exp), lambda each: tidying.with_softmax(each, space), "definition of softmax"),
            (
                formula.has(exp),
                lambda each: tidying.with_complements(tidying.with_sigmoids(each)),
                "definition of the logistic function",
            ),
            (formula.has(sinh), tidying.with_tanh, "definition of tanh"),
            (bool(space.traits), lambda each: tidying.with_symmetry(each, space), "by the declared symmetry"),
            (bool(space.traits), lambda each: tidying.with_one_hot(each, space), "a one-hot vector sums to 1"),
            (True, lambda each: tidying.without_minus(self.sheet.tidy(each), space), "collect terms"),
        ]
        return self._applied(formula, [(rewrite, reason) for applies, rewrite, reason in rewrites if applies])

    def finished(self, subject: Expr, steps: list[Step]) -> Expr:
        steps = [*steps, *self.tidied(steps[-1][0])]
        self.sheet.write(subject, steps)
        return steps[-1][0]

    def _by_components(self, function: Expr, formula: Expr, variable: Array, depth: int) -> Expr:
        part = variable
        for length in variable.axes[len(variable.indices) : depth]:
            part = part.at(self.space.index(formula, part, function, length=length))
        indices = part.indices[len(variable.indices) :]
        self.note_ranges(part)
        self.sheet.say("Differentiate by one component, {}:", part)
        found = self._directly(function, formula, part, Partial(function, part))
        for index in reversed(indices):
            found = self.gathered(found, index)
        if not isinstance(found, Gathered):
            self.sheet.say("Put the components together:")
            found = vectorised(
                found,
                self.space,
                lambda node: (
                    node.has(tensors.Unit)
                    or any(
                        not is_scalar(a) and a.indices and a.stem not in self.space.families for a in arrays_in(node)
                    )
                ),
            )
            return self.finished(Partial(function, variable), [(found, Prose("one for each {}", indices[0]))])
        return found

    def note_ranges(self, part: Array) -> None:
        self.space.ranges |= {at: self.space.ends(part, axis) for axis, at in enumerate(part.indices) if at.is_Symbol}

    def gathered(self, part: Expr, index: Symbol) -> Expr:
        first, last = self.space.ranges[index]
        with suppress(NoMatrixForm):
            if first:
                return Stacker(index, last, self.space).stacked(part)
        return Gathered(part, index, first, last)

    def _of_each(self, subject: Expr, formula: Expr, variable: Expr) -> Expr:
        """Of a vector that is given by its entries."""
        if isinstance(formula, Gathered):
            self.sheet.say("Differentiate that component:")
            row = self.of(Partial(self.sheet.name, variable.at(formula.variable)), formula.body, variable)
            return self.gathered(row, formula.variable)
        rows = [[self.quietly(block, variable) for block in row] for row in formula.args]
        if is_column(variable):
            rows = [[shaped(transposed(row[0]), (S.One, shape_of(variable)[0]))] for row in rows]
        return self.finished(subject, [(Blocks.of(rows), Prose("differentiate each entry"))])

    def _by_variance(self, function: Expr, formula: Expr, variable: Expr) -> Expr:
        slope = self.of(function, formula, variable.base)
        reason = Prose("chain rule, with {}", equation(Partial(variable, variable.base), 2 * variable.base))
        steps = [
            (Partial(function, variable.base) / (2 * variable.base), reason),
            (slope / (2 * variable.base), Prose("from above")),
        ]
        return self.finished(Partial(function, variable), steps)

    def state_kinks(self) -> None:
        places = [kink for kink in self.kinks if isinstance(kink, Compare)]
        where = [Prose("where {} is {}", *kink.operands) for kink in places]
        where += [Prose("where the largest terms tie")] * (len(places) < len(self.kinks))
        if where:
            self.sheet.say(
                Prose("There is a kink ")
                + Prose.listing(where)
                + ", and no derivative there. The formula then takes a "
                "value between the slopes on either side, which for a convex function is a subgradient."
            )
        if any(map(self.sheet.moves, self.sheet.formula.atoms(tensors.Determinant))):
            self.sheet.say("Jacobi's formula holds where the matrix is invertible.")
        if self.jumps:
            self.sheet.say("Where a case or a step changes, this holds only if the pieces join smoothly.")


def _log_of_powers(node: Expr) -> Expr:
    """The factors of a likelihood are positive."""
    if not isinstance(node, log):
        return node
    powers = [factor.as_base_exp() for factor in Mul.make_args(node.args[0])]
    is_positive = all(not power.is_Integer for _, power in powers)
    return sum((power * log(base) for base, power in powers), S.Zero) if is_positive else node
