"""Reasons not to call a row wrong although its sides differ. A false accusation costs more than a gap."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from sympy import Basic, S, Symbol

from derive.checker.attempt import Attempt
from derive.checker.constants import has_added_constant
from derive.checker.knowledge import Knowledge
from derive.checker.trial import Outcome, Trial
from derive.checker.usage import names_in
from derive.core import forms
from derive.core.law import Law
from derive.core.logic import Compare
from derive.core.model import INDICES, Definition, Independence, Model, key_of, stem_of
from derive.core.nodes import Decimal, Expectation, Factors, Quotient, Terms, Variance, subexpressions
from derive.distributions.catalogue import find_family, law_of_family
from derive.notation.as_read import as_read
from derive.notation.working.definitions import define
from derive.notation.working.ranges import restrict

_ARITHMETIC = (Terms, Factors, Quotient, Decimal, forms.Negated, forms.Raised)
_WEIGHTS = {"p", "q", "pi", "theta", "w", "y", "gamma", "alpha", "lambda", "phi"}
_DIRECTIONS = "uvq"
_SPELLED = {"sd": "deviation"}
# Two numbers this close may be meant as an approximation of one another.
_NEAR = 0.12
# A model with one more fact in it, and that fact in words.
Assumption = tuple[Model, str]


def _shown(name: str) -> str:
    return as_read(Symbol(name))


def unit_sizes(stated: Model, trial: Trial, knowledge: Knowledge) -> Iterator[Assumption]:
    """Undeclared weights may add up to 1, and an eigenvector may have length 1."""
    index, stems = Symbol("i"), {stem_of(node.name) for node in trial.nodes if node.is_Symbol}
    for stem in sorted(stems & trial.model.indexed & _WEIGHTS - trial.model.declared):
        model = stated.copied()
        model.constraints[forms.SumOver(forms.Element(Symbol(stem), index), index)] = S.One
        yield model, f"the {_shown(stem)}_i add up to 1; if they do, declare 'sum_i {stem}_i = 1'"
    for node in dict.fromkeys(trial.nodes) if "lambda" in stems or knowledge.mentions("unit", "normali") else ():
        if node.is_Symbol and node.name[0] in _DIRECTIONS and len(trial.model.shapes.get(node.name, ())) == 1:
            model = stated.copied()
            model.traits[node.name] = "unit"
            yield model, f"{_shown(node.name)} has length 1; if it has, declare '||{node.name}|| = 1'"


def unsettled_name(names: set[str], knowledge: Knowledge) -> str:
    shared = sorted(names & knowledge.unsettled - knowledge.given)
    return f"it may rest on an unchecked row about {_shown(shared[0])}" if shared else ""


@dataclass
class Excuses:
    attempt: Attempt
    trial: Trial
    knowledge: Knowledge
    passes: Callable[[Attempt], bool]

    @cached_property
    def declared(self) -> set[str]:
        """A random variable that the document only mentions may have more to it in the prose."""
        model, given = self.trial.model, self.knowledge.given
        # X is the variable of a declared pmf.
        given = given | {*map(model.variable, given)} | ({"X"} if model.measures.keys() & given else set())
        stated = model.declared | {*map(model.variable, model.declared)}
        named = given | {name for name in stated if model.law_of(name) or not model.is_random(name)}
        # Stated moments may leave the row only one value.
        tied = {stem_of(key) for key in model.network} & stated - named if model.constraints else set()
        sides = self.attempt.left, self.attempt.right
        return named if any(self.trial.depends_on(side, name) for name in tied for side in sides) else named | tied

    def missing_fact(self) -> str:
        """A fact that prose often supplies, and that would make the row hold."""
        return self._first_that_helps(
            self._independence, self._symmetry, self._unit_sizes, self._usual_letters, self._outside_support
        )

    def other_convention(self) -> str:
        return self._first_that_helps(self._conventions)

    def _first_that_helps(self, *kinds: Callable[[], Iterator[Assumption]]) -> str:
        facts = (fact for kind in kinds for model, fact in kind() if self.passes(replace(self.attempt, model=model)))
        return next((f"it holds if {fact}" for fact in facts), "")

    def _may_lean_on(self, names: Iterable[str], *cues: str) -> bool:
        """A claim about declared names is judged as it stands, unless the prose has a word for the missing fact."""
        model = self.trial.model
        is_open = any(stem_of(name) not in model.declared or model.law_of(name.replace("*", "1")) for name in names)
        return is_open or self.knowledge.mentions(*cues)

    def _independence(self) -> Iterator[Assumption]:
        variables = frozenset(self.trial.model.network)
        families = {name for name in variables if "*" in name}
        if len(variables) + len(families) < 2 or not self._may_lean_on(
            variables, "independen", "iid", "uncorrel", "sample"
        ):
            return
        conditions = [frozenset[str](), *[variables - families] * bool(families)]
        conditions += [frozenset({name}) for name in sorted(variables)[:4] if len(variables) > 2]
        for given in dict.fromkeys(conditions):
            model = self.attempt.model.copied()
            model.independences.insert(0, Independence(variables - given, given))
            model.identical |= set(map(stem_of, families))
            listed = ", ".join(sorted(variables - given)).replace("*", "i")
            declaration = f"{listed} {'iid' if families else 'independent'}"
            declaration = (
                f"{listed.replace(', ', ' ⊥ ')} | {', '.join(sorted(given))}" if given and not families else declaration
            )
            yield model, f"the variables are independent; if they are, declare '{declaration}'"

    def _symmetry(self) -> Iterator[Assumption]:
        surveyed = self.trial.model
        square = (key for key, sizes in surveyed.shapes.items() if len(sizes) == 2 and sizes[0] == sizes[1])
        for key in (key for key in square if stem_of(key) in self._stems and key not in surveyed.traits):
            traits = {"definite": "symmetric"} if self._may_lean_on([key], "symmet", "covariance", "definite") else {}
            traits |= (
                {"orthogonal": "orthogonal"}
                if self.knowledge.mentions("ortho") or (key in "UQ" and key not in surveyed.declared)
                else {}
            )
            for trait, word in traits.items():
                model = self.attempt.model.copied()
                model.traits[key] = trait
                yield model, f"{_shown(key)} is {word}; if it is, declare '{key} {word}'"

    @cached_property
    def _stems(self) -> set[str]:
        return {stem_of(node.name) for node in self.trial.nodes if node.is_Symbol}

    def _unit_sizes(self) -> Iterator[Assumption]:
        return unit_sizes(self.attempt.model, self.trial, self.knowledge)

    def _conventions(self) -> Iterator[Assumption]:
        """The prose may say that a family is meant in another convention."""
        for key in sorted(key for table, key in self.knowledge.stated if table == "laws"):
            origin = law.origin if (law := self.attempt.model.laws.get(key)) else None
            family = find_family(origin.name) if origin else None
            if origin is None or family is None:
                continue
            values, others = origin.sampler_arguments, list[tuple[Law, str]]()
            for index, parameter in enumerate(family.parameters):
                for word in (w for w in parameter.spellings if self.knowledge.mentions(_SPELLED.get(w, w))):
                    meant = (*values[:index], parameter.spellings[word](values[index]), *values[index + 1 :])
                    typed = as_read(values[index])
                    others.append((law_of_family(family.name, meant), f"the law means {word}={typed}; write it so"))
            if family.name == "Geometric" and self.knowledge.mentions("failure"):
                advice = f"{_shown(key)} counts failures; write NegativeBinomial(1, {as_read(values[0])}) for that"
                others.append((law_of_family("NegativeBinomial", (S.One, *values)), advice))
            for other, fact in others:
                model = self.attempt.model.copied()
                model.laws[key] = other
                yield model, fact

    @cached_property
    def _free(self) -> list[Symbol]:
        symbols = self.attempt.left.free_symbols | self.attempt.right.free_symbols
        return sorted((symbol for symbol in symbols if self.trial.model.definition_of(symbol) is None), key=str)

    def _usual_letters(self) -> Iterator[Assumption]:
        """μ and σ may be a variable's mean and deviation."""
        surveyed, model, facts = self.trial.model, self.attempt.model.copied(), list[Basic]()
        for symbol in self._free if surveyed.network else ():
            letter, _, label = symbol.name.partition("_")
            if letter in ("mu", "sigma") and stem_of(symbol.name) not in surveyed.declared:
                variable = Symbol(
                    label.upper() if label.upper() in surveyed.network else min(surveyed.network).replace("*", "1")
                )
                value = Expectation(variable) if letter == "mu" else forms.Raised(Variance(variable), S.Half)
                facts += [Compare(symbol, "=", value)] * define(symbol, value, model)
        if facts:
            yield model, f"{' and '.join(map(as_read, facts))}; if so, declare that"

    def _outside_support(self) -> Iterator[Assumption]:
        surveyed = self.trial.model
        for symbol in self._free:
            law = None if surveyed.is_random(symbol.name) else surveyed.law_of(surveyed.variable(symbol.name))
            if law is None or any(symbol.name in keys for keys in surveyed.conditions.values()):
                continue
            for sign, end in (("<", law.low), (">", law.high)):
                if not end.is_infinite and restrict(
                    fact := Compare(symbol, sign, end), model := self.attempt.model.copied()
                ):
                    yield model, f"{as_read(fact)}; if so, declare that"

    def new_names(self) -> list[str]:
        """Undeclared names that appear on the right. Anything may stand for the mean of an undeclared variable."""
        model, known = self.trial.model, self.declared - self.knowledge.stale
        before = names_in(self.attempt.left, model, implies_sizes=True)
        has_unknown_law = any(model.is_random(name) or name in model.variables for name in before - known)
        before |= {"C"} if has_added_constant(self.attempt.left, self.attempt.right) else set()
        return sorted(names_in(self.attempt.right, model) - before - (set() if has_unknown_law else known))

    def lost_names(self) -> list[str]:
        """Undeclared names that the left side depends on and the right side lacks."""
        model, left = self.trial.model, self.attempt.left
        gone = names_in(left, model) - names_in(self.attempt.right, model) - (self.declared - self.knowledge.stale)
        return sorted(name for name in gone if name in map(stem_of, model.network) or self.trial.depends_on(left, name))

    def merely_vanish(self, names: list[str]) -> bool:
        """Whether the right side is the left with those names left out as terms or as factors."""
        for value in (S.Zero, S.One) if self.attempt.right.free_symbols else ():
            model = self.attempt.model.copied()
            model.definitions |= {name + "_*" * n: Definition(INDICES[:n], value) for name in names for n in range(3)}
            if self.passes(replace(self.attempt, model=model)):
                return True
        return False

    def doubt(self, outcome: Outcome, sign: str, is_opening: bool, cites: bool) -> str:
        """Why the difference may come from how the row was taken, and not from the row."""
        model, attempt = self.trial.model, self.attempt
        names = names_in(attempt.left, model) | names_in(attempt.right, model)
        undeclared = sorted(names - self.declared)
        guessed = [key for key in model.shapes if stem_of(key) in names and stem_of(key) not in model.declared]
        if outcome.status != "differs":
            advice = "declare them, as in '% given: w in R^d'"
            return f"the shapes are not clear ({outcome.error}); {advice}" if guessed or undeclared else ""
        if outcome.doubts:
            return next(iter(outcome.doubts))
        if guessed and self.trial.has(forms.Kronecker):
            return f"the size of {_shown(guessed[0])} is not declared"
        if attempt.is_reread:
            return f"it has a value only when {attempt.note}, and does not hold then"
        if stale := sorted(names & self.knowledge.stale):
            return f"it may rest on what an earlier item said of {_shown(stale[0])}; declare it again here"
        if vague := sorted({*map(stem_of, undeclared)} & self.knowledge.in_unknown_law):
            return f"it may rest on a law that is not known, which mentions {_shown(vague[0])}"
        if is_opening and (doubt := unsettled_name(set(undeclared), self.knowledge)):
            return doubt
        if sign == "approx" and self._may_be_approximation(outcome):
            return "the sides are not equal, and how near they are meant to be is not stated"
        return self._unknown_dependence() or self._doubt_about(undeclared, outcome, sign, is_opening, cites)

    def _unknown_dependence(self) -> str:
        for body, by, _ in (node.args for node in self.trial.nodes if isinstance(node, forms.Derivative)):
            stems = {stem_of(node.name) for node in self.trial.model.unfolded(body) if node.is_Symbol}
            is_open = self.trial.model.definition_of(body) is None or not names_in(body, self.trial.model)
            if body.is_Symbol and is_open and stem_of(key_of(by)) not in stems:
                return f"how {as_read(body)} depends on {as_read(by)} is not declared"
        return ""

    def _may_be_approximation(self, outcome: Outcome) -> bool:
        """As a normal cdf may be of a binomial one. Plain arithmetic can only have been rounded."""
        witness = (outcome.witnesses or outcome.unbounded)[0]
        evaluator = witness.evaluator
        is_near = evaluator.distance(witness.left, witness.right) < _NEAR * evaluator.size(witness.left)
        is_arithmetic = all(
            node.is_Atom or isinstance(node, _ARITHMETIC) for node in subexpressions(self.attempt.right)
        )
        is_fraction = isinstance(self.attempt.right, Quotient) and all(n.is_Integer for n in self.attempt.right.args)
        is_fraction &= isinstance(self.attempt.left, Decimal)
        return bool(evaluator.world.values) or (is_near and (is_fraction or not is_arithmetic))

    def _doubt_about(self, undeclared: list[str], outcome: Outcome, sign: str, is_opening: bool, cites: bool) -> str:
        model, is_equality = self.trial.model, sign in ("=", "approx", "propto")
        if not outcome.witnesses:  # only an infinite side, which no size explains
            undeclared = [name for name in undeclared if name not in model.sizes]
        if undeclared and (outcome.agreed > 1 or not outcome.witnesses or not is_equality):
            advice = f"declare the range, as in '% given: {undeclared[0]} > 0'"
            return f"it holds for some values of {_shown(undeclared[0])} at most; {advice}"
        if len(outcome.witnesses) == 1 and outcome.agreed > 2 and sign == "=":
            return "it holds at every point tried but one"
        variables = set(map(stem_of, model.network))
        if abstract := [name for name in undeclared if name in model.landmarks or (is_opening and name in variables)]:
            advice = f"declare its law, or '{abstract[0]} random' if it may be any"
            return f"it is not true of every {_shown(abstract[0])}; {advice}"
        return "it cites a fact that is not declared" if cites and undeclared else ""
