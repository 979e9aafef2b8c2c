"""From a question's text to the law and the statistic that it is about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sympy import Basic, Expr, S, Symbol

from derive.core.errors import CannotDerive, NeedsSeveral
from derive.core.exact import fresh_symbol, substitute
from derive.core.law import Law
from derive.core.limits import MOMENT_ORDER
from derive.core.logic import Compare, IsInteger
from derive.core.scope import Scope
from derive.core.solution import Solution
from derive.notation.declarations import is_law, read_event, read_formula, read_scope, read_subject_law
from derive.notation.expressions import Reader, name_of
from derive.notation.printing import text
from derive.notation.strictly import require_sound_terms
from derive.notation.syntax import Syntax, parse
from derive.topics.estimation.carrying import carry_over, with_its_sample
from derive.topics.moments import with_inner_values
from derive.topics.probability import conditioned
from derive.topics.validity import admit
from derive.topics.work import Work


@dataclass
class Question:
    """The parsed texts of a question, and the work on it. Options are read before the subject."""

    subjects: list[Syntax]
    options: dict[str, Syntax]
    work: Work
    # Whether the total mass of the subject's law has been derived along the way.
    is_mass_shown: bool = False
    # The solution whose posterior or predictive law this question is about.
    earlier: Solution | None = None

    @classmethod
    def read(
        cls,
        subjects: Sequence[str],
        given: Sequence[str],
        options: dict[str, str],
        earlier: Sequence[Solution] = (),
        is_pointwise: bool = False,
    ) -> Question:
        """`is_pointwise` says that the answer is a function of the law's own variable."""
        if earlier[1:]:
            raise CannotDerive("a question about two posteriors at once is not supported")
        trees, settings = list(map(parse, subjects)), {name: parse(value) for name, value in options.items()}
        scope = read_scope(map(parse, given), [*trees, *settings.values()])
        work = Work(scope)
        for solution in earlier:
            carry_over(solution, work, is_pointwise)
        return cls(trees, settings, work, earlier=earlier[0] if earlier else None)

    def completed(self, solution: Solution) -> Solution:
        return solution if self.earlier is None else with_its_sample(solution, self.earlier)

    @property
    def scope(self) -> Scope:
        return self.work.scope

    def statistic(self) -> tuple[Law, Expr]:
        """A law, and the function of its variable that the subject asks about."""
        (tree,) = self.subjects
        if self._is_law(tree):
            law = self._admitted(read_subject_law(tree, self.scope))
            return law, law.random
        statistic, condition = read_formula(tree, self.scope)
        require_sound_terms(statistic)
        law = self._admitted(self._law_of(tree, statistic, condition))
        if condition is S.true:
            return law, statistic
        given = conditioned(self.work, law, condition)
        return given, substitute(statistic, {law.random: given.random})

    def law(self) -> Law:
        law, statistic = self.statistic()
        if statistic != law.random:
            raise NeedsSeveral(f"the law of {text(statistic)}, a function of a random variable, is not supported here")
        return law

    def event(self) -> tuple[Law, Basic, Basic]:
        (tree,) = self.subjects
        if self._is_law(tree):
            raise tree.error("this needs an event, such as X > 1, with the law declared as in X ~ Poisson(2)")
        event, condition = read_event(tree, self.scope)
        law = self._admitted(self._law_of(tree, event, condition))
        return law, with_inner_values(self.work, law, event), with_inner_values(self.work, law, condition)

    def multiplied_laws(self) -> tuple[Law, Law] | None:
        """The two laws of p(x) q(x), or of two families with a * between them."""
        (tree,) = self.subjects
        is_starred = tree.kind == "term" and tree.operators == ["*"]
        parts = list(tree.operands if is_starred else tree.parts if tree.kind == "run" else ())
        parts = [
            part.parts[0] if part.kind == "run" and name_of(part.parts[0]) in ("p", "q", "f", "g") else part
            for part in parts
        ]
        parts = [part for part in parts if not (part.is_group("(") and part.parts[1].kind == "NAME")]
        is_named = all(name is None or name.islower() for name in map(name_of, parts))
        if len(parts) != 2 or not is_named or not all(map(self._is_law, parts)):
            return None
        self.subjects = parts
        return self.two_laws()

    def two_laws(self) -> tuple[Law, Law]:
        for tree in self.subjects:
            if not self._is_law(tree):
                raise tree.error("a distribution is needed here, or the name of a declared one")
        declared = dict(self.scope.laws)
        p = read_subject_law(self.subjects[0], self.scope, "_1")
        self.scope.laws = declared  # both subjects may call their variable X
        q = read_subject_law(self.subjects[1], self.scope, "_2")
        parameters = p.parameters | q.parameters
        for law, tree in zip((p, q), self.subjects, strict=True):
            self._refuse_random_parameters(law)
            if law.variable in parameters and law.origin is None:
                raise tree.error(f"{text(law.variable)} is this law's variable and the other's parameter; rename one")
        x = p.variable if p.variable not in parameters else fresh_symbol("x y k", parameters)
        p, q = p.substituted({p.variable: x}), q.substituted({q.variable: x})
        p = replace(
            p, name=fresh_symbol(f"{p.name} f g", parameters), random=fresh_symbol(f"{p.random} X Y", parameters)
        )
        names = "q g h" if p.name.name == "p" else "g h q"
        names = names if q.name.name in "pf" else f"{q.name} {names}"
        q = replace(
            q,
            name=fresh_symbol(names, parameters | {p.name}),
            random=fresh_symbol(f"{q.random} Y Z", parameters | {p.random}),
        )
        self.work.begin()
        p = admit(self.work, p)[0]
        # Each typed density has its own normalising constant, even if both are called c.
        solved = sorted(q.parameters & self.work.values.keys(), key=str) if q.origin is None else []
        return p, admit(self.work, q.substituted({c: self.work.fresh(f"{c}_2") for c in solved}))[0]

    def order(self, central: bool) -> Expr:
        tree, order = self._option("order")
        if order.is_Symbol and not self.scope.is_declared(order):
            self.scope.facts = self.scope.facts.assume(IsInteger(order), Compare(order, ">=", 1))
        if order.is_number and not abs(order) <= MOMENT_ORDER:
            raise tree.error(f"the order of a moment may be at most {MOMENT_ORDER}")
        if central and not self.scope.facts.is_integer(order):
            raise tree.error("the order of a central moment must be an integer")
        return order

    def level(self) -> Expr:
        tree, level = self._option("level")
        self._require(Compare(0, "<", level, "<", 1), tree, "the level must lie strictly between 0 and 1")
        return level

    def base(self) -> Expr | None:
        if "base" not in self.options:
            return None
        tree, base = self._option("base")
        self._require(Compare(base, ">", 1), tree, "the base must be above 1")
        return base

    def _option(self, name: str) -> tuple[Syntax, Expr]:
        tree = self.options[name]
        value = Reader(self.scope).expression(tree)
        if value.free_symbols & self.scope.laws.keys() or value.is_infinite:
            raise tree.error(f"the {name} must be a fixed, finite number")
        return tree, value

    def _require(self, condition: Basic, tree: Syntax, message: str) -> None:
        if self.scope.facts.holds(condition) is False:
            raise tree.error(message)
        self.scope.facts = self.scope.facts.assume(condition)

    def _is_law(self, tree: Syntax) -> bool:
        name = name_of(tree)
        return is_law(tree, self.scope) or (name is not None and Symbol(name) in self.scope.laws)

    def _law_of(self, tree: Syntax, *parts: Basic) -> Law:
        symbols = {symbol for part in parts for symbol in part.free_symbols}
        laws = [law for name, law in self.scope.laws.items() if name in symbols and name == law.random]
        if len(laws) > 1:
            raise NeedsSeveral("this verb takes one random variable")
        if not laws:
            declared = ", ".join(text(name) for name in self.scope.laws)
            advice = f"the declared ones are {declared}" if declared else "declare one, as in X ~ Normal(0, 1)"
            raise tree.error(f"this is not a distribution, and holds no random variable; {advice}")
        law = laws[0]
        return (
            law
            if law.variable not in symbols
            else law.substituted({law.variable: fresh_symbol("y t s", self.scope.symbols)})
        )

    def _refuse_random_parameters(self, law: Law) -> None:
        if law.parameters & self.scope.laws.keys():
            raise NeedsSeveral("this verb takes no law whose parameters are random")

    def _admitted(self, law: Law) -> Law:
        self._refuse_random_parameters(law)
        self.work.begin()
        law, self.is_mass_shown = admit(self.work, law)
        return law
