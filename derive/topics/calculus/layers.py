"""Back-propagation: a model that is given as definitions is differentiated from its output back, in its own names."""

from __future__ import annotations

from collections.abc import Callable

from sympy import Add, Expr, Mul, S, Symbol

from derive.core.forms import Derivative
from derive.core.nodes import Sum
from derive.core.products import everywhere, inner, replaced, total
from derive.core.solution import Prose
from derive.core.space import arrays_in
from derive.core.tensors import Array, Blocks, Partial, is_scalar, names_in, stem_of
from derive.rules.matrices.adjoints import derivative_in
from derive.rules.matrices.differentials import Step
from derive.rules.matrices.stacking import sifted
from derive.topics.calculus.slopes import Slopes


class Layers:
    def __init__(self, slopes: Slopes) -> None:
        self.slopes, self.sheet, self.space = slopes, slopes.sheet, slopes.space
        # The gradient by each name so far.
        self.found: dict[Expr, Expr] = {}

    def applies(self, variable: Expr) -> bool:
        """Each name on the way must be used as it is defined: whole, or with its index."""
        path, formulas = [*self._path(variable), variable], [self.sheet.formula, *self.space.definitions.values()]
        depths = {stem_of(name): len(name.args[2:]) for name in path}
        arrays = [array for formula in formulas for array in arrays_in(formula) if array.stem in depths]
        is_plain = all(len(array.indices) >= depths[array.stem] for array in arrays) and not variable.is_Pow
        by_index = (body for head, body in self.space.definitions.items() if head.args[2:])
        inside = [array for body in by_index for array in arrays_in(body) if array.stem in depths]
        is_plain &= all(len(array.indices) <= depths[array.stem] for array in inside)
        is_plain &= not any(formula.has(Blocks) for formula in formulas)
        is_defined = any(stem_of(head) == stem_of(variable) for head in self.space.definitions)
        is_layered = len(path) > 1 and not any(map(self._is_normalised, path[:-1]))
        return is_scalar(self.sheet.formula) and is_plain and (is_defined or is_layered)

    def _is_normalised(self, head: Expr) -> bool:
        """Like a softmax that is written out. Its own name would not cancel against its parts."""
        powers = (factor.as_base_exp() for factor in Mul.make_args(self.space.definitions[head]))
        return any(isinstance(base, Sum) and power.is_negative for base, power in powers)

    def _path(self, variable: Expr) -> list[Expr]:
        """The defined names that change with the variable, last first."""
        own = stem_of(variable)
        return [head for head, body in reversed(self.space.definitions.items()) if own in self.space.uses(body)]

    def gradient(self, variable: Expr) -> Expr:
        for name in (*self._path(variable), variable):
            if name not in self.found:
                if isinstance(name, Array):
                    self.slopes.note_ranges(name)
                self.found[name] = self._by(name)
        return self.found[variable]

    def _upstream(self, head: Expr) -> Expr:
        """A name for the gradient by a defined name."""
        label = Symbol(f"∂{stem_of(head)}")
        write, function = self.sheet.written, self.sheet.name
        write.labels[label] = lambda indices: Derivative(
            function, write(head.whole.at(*indices) if indices else getattr(head, "whole", head)), 1
        )
        return Array(label, *head.args[1:]) if isinstance(head, Array) else label

    def _by(self, name: Expr) -> Expr:
        sheet, stem = self.sheet, stem_of(name)
        users = [head for head, body in self.space.definitions.items() if stem in names_in(body)]
        if not users:
            return self.slopes.of(sheet.name, sheet.formula, name)
        terms = [self._through(head, name) for head in users]
        terms += [self.slopes.quietly(sheet.formula, name)] if stem in names_in(sheet.formula) else []
        chained = Add(*terms)
        steps: list[Step] = [(chained, Prose("chain rule through ") + Prose.listing(users))]
        named = self._in_names(sheet.tidy(chained))
        steps += [(named, Prose("in the model's names"))] * (named != sheet.tidy(chained))
        filled = everywhere(named, self._filling(users))
        steps.append((filled, Prose("put in ") + Prose.listing([self._upstream(head) for head in users])))
        if (shorter := self._in_names(filled)) != filled:
            steps.append((shorter, Prose("in the model's names")))
        return self.slopes.finished(Partial(sheet.name, name), steps)

    def _through(self, head: Expr, name: Expr) -> Expr:
        """The gradient of ⟨upstream, formula of the head⟩, with the upstream gradient held fixed."""
        indices = getattr(head, "indices", ())
        others = {index: Symbol(f"#{index}") for index in indices}
        paired = replaced(inner(self._upstream(head), self.space.definitions[head]), others)
        for index, length in zip(others.values(), getattr(head, "axes", ()), strict=False):
            paired = total(paired, index, S.One, length)
        form = [paired, *(form for form, _ in self.slopes.prepared(paired, name))][-1]
        slope = sifted(derivative_in(self.slopes.differentiator(name).whole(form), name), {})
        free = set(getattr(name, "indices", ()))
        return slope.xreplace(
            {
                own: self.space.fresh("j k l") if index in free and slope.has(own) else index
                for index, own in others.items()
            }
        )

    def _filling(self, users: list[Expr]) -> Callable[[Expr], Expr | None]:
        heads = {Symbol(f"∂{stem_of(head)}"): head for head in users}

        def filled(node: Expr) -> Expr | None:
            head = heads.get(stem_of(node))
            if head is None:
                return None
            return replaced(self.found[head], dict(zip(head.args[2:], node.args[2:], strict=False)))

        return filled

    def _in_names(self, formula: Expr) -> Expr:
        names = {body: head for head, body in self.space.definitions.items() if not isinstance(body, Symbol | Array)}
        return everywhere(formula, names.get)
