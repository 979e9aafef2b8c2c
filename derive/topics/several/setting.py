"""All that is declared about several variables, and what follows from it about their dependence."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import permutations

from sympy import Basic, Expr, Integer, S, Symbol

from derive.core.errors import CannotDerive, InputError
from derive.core.exact import fresh_symbol, substitute
from derive.core.forms import Covariance, Element, Optimum
from derive.core.joint import Joint
from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.model import AVERAGES, Independence, Model, split
from derive.core.nodes import Expectation, Sum, Variance, subexpressions
from derive.notation.printing import Latex, text
from derive.topics.several.terms import Given, average, held, parts_of
from derive.topics.work import Work

# The index of a sample's member in its law, and the index that stands for all the members at once.
INDEX, EVERY = Symbol("i"), Symbol("#every")
_MOST_CONTRACTED = 3


def parameter_of(law: Law, node: Expr) -> Expr | None:
    """A Gaussian is declared by its mean and its variance."""
    if law.origin is None or law.origin.name != "Normal" or not isinstance(node, Expectation | Variance):
        return None
    return law.origin.sampler_arguments[isinstance(node, Variance)]


@dataclass
class Setting:
    work: Work
    model: Model
    premises: list[str]
    # A sample's law is kept under its member with the index `INDEX`.
    laws: dict[Expr, Law] = field(default_factory=dict)
    joints: list[Joint] = field(default_factory=list)
    known: dict[Expr, Expr] = field(default_factory=dict)
    # Declared values of formulas that hold several averages, or one that the rules would take apart.
    equations: list[tuple[Expr, Expr]] = field(default_factory=list)
    definitions: dict[Expr, Expr] = field(default_factory=dict)
    independences: list[Independence] = field(default_factory=list)
    # Declared ranges of random variables; and the sum over all the cases of a proof about events, which is 1.
    bounds: list[Basic] = field(default_factory=list)
    whole: Expr = S.One
    # For a question of independence: the product rule, at the place where it was tested.
    tested: Basic | None = None
    # The words among a table's values.
    labels: set[str] = field(default_factory=set)
    disjoint: list[Basic] = field(default_factory=list)
    # The stems of the samples, and of those whose members share one law.
    samples: set[str] = field(default_factory=set)
    identical: set[str] = field(default_factory=set)
    # The limits of each index that the question sums over.
    ranges: dict[Symbol, tuple[Expr, Expr]] = field(default_factory=dict)
    lemmas: dict[Expr, Expr] = field(default_factory=dict)
    # What has been derived under a single law, for each set of conditions.
    cited: dict[Given, dict[Expr, Expr]] = field(default_factory=dict)
    # Laws that the working has found, by variable and conditions.
    found: dict[tuple[Expr, Given], Law] = field(default_factory=dict)

    def draft(self) -> Setting:
        """For working that is not shown."""
        work = replace(self.work, blocks=[], conditions=[], lemmas={}, laws=list(self.work.laws))
        copies = {name: getattr(self, name).copy() for name in ("premises", "laws", "lemmas", "found", "definitions")}
        return replace(self, work=work, cited={}, **copies)

    def adopt(self, draft: Setting) -> None:
        self.work.blocks += draft.work.blocks
        self.work.conditions += draft.work.conditions
        self.work.facts, self.premises = draft.work.facts, draft.premises

    def missing(self, what: str) -> InputError:
        return InputError(f"the declarations do not fix the answer: it needs {what}. Independence is never assumed")

    def unsettled(self, averages: list[Expr]) -> InputError | CannotDerive:
        """Why these have no value: the declarations leave them open, or the rules do not reach them."""
        listed = " and ".join(map(text, averages))
        for node in averages:
            leaves = self.leaves(*parts_of(node)[0], *parts_of(node)[1])
            roots = {each for leaf in leaves for each in (leaf, *self.ancestors(leaf)) if not self.parents(each)}
            is_apart = all(self.are_independent({root}, roots - {root}) for root in roots if len(roots) > 1)
            if not all(map(self.has_law, leaves)) or not (is_apart or self.joint_of(roots)):
                return self.missing(text(node))
        return CannotDerive(f"no rule gives {listed}")

    def member(self, node: Basic) -> tuple[str, Expr] | None:
        """The stem and the index of a sample's member."""
        if isinstance(node, Element) and len(node.args) == 2 and str(node.args[0]) in self.samples:
            return node.args[0].name, node.args[1]
        stem, indices = split(node.name) if node.is_Symbol else ("", ())
        return (stem, Integer(indices[0])) if stem in self.samples and len(indices) == 1 else None

    def sample_behind(self, node: Basic) -> str | None:
        """The stem of a sample mean."""
        stem = node.name.removesuffix("_bar") if node.is_Symbol and node.name.endswith("_bar") else None
        return stem if stem in self.samples else None

    def length(self, stem: str) -> Expr:
        return substitute(self.model.lengths.get(stem, Symbol("n")), self.work.scope.definitions)

    def leaves(self, *formulas: Basic) -> set[Expr]:
        """The random variables that the formulas depend on."""
        return {leaf for formula in formulas for leaf in self._leaves(formula)}

    def _leaves(self, node: Basic) -> set[Expr]:
        if self.member(node):
            return {node}
        if stem := self.sample_behind(node):
            return {Element(Symbol(stem), EVERY)}
        if node.is_Symbol or isinstance(node, Element):
            return (
                {node}
                if node.is_Symbol and (self.model.is_random(node.name) or split(node.name)[0] in self.model.events)
                else set()
            )
        if isinstance(node, AVERAGES):
            return held(parts_of(node)[1])
        inner = self.leaves(*node.args)
        return (
            {substitute(leaf, {node.variable: EVERY}) for leaf in inner} if isinstance(node, Sum | Optimum) else inner
        )

    def free(self, given: Given, *formulas: Basic) -> set[Expr]:
        return self.leaves(*formulas) - held(given)

    def pins(self, given: Given) -> dict[Expr, Expr]:
        """The value at which the conditions fix each variable."""
        equations = (c.operands for c in given if isinstance(c, Compare) and c.operators == ("=",))
        values = {left: right for left, right in equations if self.leaves(left) == {left} and not self.leaves(right)}
        return {variable: variable for variable in held(given)} | values

    def law_of(self, variable: Expr) -> Law | None:
        """The declared law, which may mention other variables."""
        if variable in self.laws or (member := self.member(variable)) is None:
            return self.laws.get(variable)
        law = self.laws.get(Element(Symbol(member[0]), INDEX))
        if law is None:
            return None
        indexed = (s for s in law.parameters if s.name.endswith(f"_{INDEX}"))
        law = law.substituted({s: Symbol(f"{s.name[:-1]}{member[1]}") for s in indexed})
        return replace(law, random=Symbol(f"{member[0]}_{member[1]}"))

    def law_under(self, variable: Expr, pins: dict[Expr, Expr]) -> Law:
        """Its declared law, where its parents have these values."""
        declared = self.law_of(variable)
        assert declared is not None
        if (law := declared.substituted(pins)).branches:
            switch = law.branches[0][0].operands[0]
            raise self.missing(f"the law of {text(variable)} given {text(Compare(switch, '=', pins[switch]))}")
        return law

    def parents(self, variable: Expr) -> set[Expr]:
        law = self.law_of(variable)
        return self.leaves(*law.parameters) if law else set()

    def ancestors(self, variable: Expr) -> set[Expr]:
        return {each for parent in self.parents(variable) for each in (parent, *self.ancestors(parent))}

    def joint_of(self, leaves: set[Expr]) -> Joint | None:
        return next((joint for joint in self.joints if leaves and leaves <= set(joint.variables)), None)

    def has_law(self, variable: Expr) -> bool:
        return bool(self.law_of(variable) or self.joint_of({variable}))

    def _names(self, variable: Expr) -> set[str]:
        member = self.member(variable)
        return {f"{member[0]}_*", f"{member[0]}_{member[1]}"} if member else {str(variable)}

    def _may_coincide(self, first: Expr, second: Expr) -> bool:
        a, b = self.member(first), self.member(second)
        if a is None or b is None or a[0] != b[0]:
            return bool(first == second)
        return EVERY in (a[1], b[1]) or not self.work.facts.holds(Compare(a[1], "!=", b[1]))

    def are_independent(self, first: set[Expr], second: set[Expr], given: Given = ()) -> bool:
        """Only one statement about them all will do: independence in pairs says nothing of larger groups."""
        if any(self._may_coincide(a, b) for a in first for b in second):
            return False
        pins = self.pins(given)
        if len(pins) < len(given):
            return False
        for names, conditions in self.independences:
            outside = {v for v in pins if not self._names(v) & conditions}
            is_met = all(any(name in self._names(v) for v in pins) for name in conditions)
            if is_met and all(self._names(v) & names for v in (*first, *second, *outside)):
                return True
        return self._by_contraction(first, second, given) or self._by_contraction(second, first, given)

    def _by_contraction(self, first: set[Expr], second: set[Expr], given: Given) -> bool:
        """X ⊥ A and X ⊥ B | A give X ⊥ (A, B)."""
        is_few = 1 < len(second) <= _MOST_CONTRACTED and all(each.is_Symbol for each in second)
        return (
            is_few
            and any(statement.given for statement in self.independences)
            and any(
                self.are_independent(first, {one}, given) and self.are_independent(first, second - {one}, (*given, one))
                for one in second
            )
        )

    def is_independent_across(self, leaves: set[Expr], given: Given) -> bool:
        """Whether these members, taken at two different indices, give independent groups."""
        members = [self.member(leaf) for leaf in leaves]
        first, second = ({Element(Symbol(m[0]), Integer(index)) for m in members if m} for index in (1, 2))
        return all(members) and self.are_independent(first, second, given)

    def value_of(self, node: Expr) -> Expr | None:
        """As it was declared, perhaps for any member of a sample."""
        statistics, given = parts_of(node)
        forms = [average(type(node), order, given) for order in permutations(statistics)]
        indices = list(dict.fromkeys(m[1] for part in subexpressions(forms[0]) if (m := self.member(part))))
        for pattern, value in self.known.items():
            slots = sorted({p.args[1] for p in subexpressions(pattern) if isinstance(p, Element)}, key=str)
            for chosen in permutations(indices, len(slots)) if len(slots) in (0, len(indices)) else ():
                moved = dict(zip(slots, chosen, strict=True))
                is_distinct = len(chosen) < 2 or self.work.facts.holds(Compare(chosen[0], "!=", chosen[1]))
                if is_distinct and substitute(pattern, moved) in forms:
                    return substitute(value, moved)
        is_own = not given and len(statistics) == 1 and not self.parents(statistics[0])
        return parameter_of(law, node) if is_own and (law := self.law_of(statistics[0])) else None

    def has_value(self, node: Expr) -> bool:
        if self.value_of(node) is not None:
            return True
        pair = set(node.args[:2]) if isinstance(node, Covariance) else None
        inner = (part for left, _ in self.equations for part in subexpressions(left) if isinstance(part, Covariance))
        return any(set(part.args[:2]) == pair for part in inner)

    def name_for(self, formula: Expr, letters: str) -> Symbol:
        """The user's own name for a function of the variables, or a new one."""
        for name, meaning in self.definitions.items():
            if meaning == formula:
                return name
        name = fresh_symbol(letters, self.work.taken | {Symbol(s.name.upper()) for s in self.work.taken})
        self.definitions[name] = formula
        self.work.scope.symbols.add(name)
        self.model.randoms.add(name.name)
        self.premises.append(Latex()(Compare(name, "=", formula)))
        self.work.say("Let {}.", Compare(name, "=", formula))
        return name

    def point_for(self, variable: Expr, taken: Iterable[Basic] = ()) -> Symbol:
        """The letter for a value of the variable."""
        letter = Symbol(str(variable.args[0] if isinstance(variable, Element) else variable).lower())
        parameters = {symbol for law in self.laws.values() for symbol in law.parameters}
        used = parameters | {s for formula in taken for s in formula.free_symbols} | {variable}
        return fresh_symbol(f"{letter} t s u", {each for each in used if each.is_Symbol})
