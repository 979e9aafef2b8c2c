"""The verdict on one relation: each fair reading is tried, then each excuse, and only then is the row called wrong."""

from __future__ import annotations

import re
import time
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, product

from sympy import Basic, Expr, S, Symbol
from sympy.core.symbol import Str

from derive.checker import rounding, slips
from derive.checker.findings import Finding, counterexample
from derive.checker.knowledge import Knowledge
from derive.checker.shapes import RANDOM_MATRICES
from derive.checker.sides import Reading, Side
from derive.checker.slips import Repair
from derive.checker.trial import Outcome, Trial, Witness, up_to_constant
from derive.checker.usage import names_in
from derive.core import forms
from derive.core.exact import substitute
from derive.core.forms import CONSTANT, LOG_BASE, Negated
from derive.core.limits import ROW_SECONDS
from derive.core.logic import Compare
from derive.core.model import INDICES, Definition, Independence, Model, key_of, stem_of
from derive.core.nodes import Applied, Expectation, Terms, Variance, subexpressions
from derive.distributions.catalogue import law_of_family
from derive.notation.as_read import as_read
from derive.notation.working.declarations import MOMENTS, define, restrict
from derive.numeric.quadrature import Unevaluable
from derive.numeric.tensors import ShapeClash

_USING = "using an earlier result"
_MOST_PAIRS = 16
_MOST_REPAIRS = 250
_ROUND_WORLDS = 12
_CONSTANTS = (CONSTANT, *map(Symbol, "CcK"))
_WEIGHTS = {"p", "q", "pi", "theta", "w", "y", "gamma", "alpha", "lambda", "phi"}
_PARAMETERS = ("theta", "w", "beta", "mu", "lambda", "p", "x")


@dataclass(frozen=True)
class Attempt:
    """One way to take a row."""

    left: Expr
    right: Expr
    model: Model
    base: Expr = S.Exp1
    note: str = ""
    is_reread: bool = False


@dataclass
class Judge:
    knowledge: Knowledge
    model: Model
    left: Side
    sign: str
    right: Side
    # The first side of the chain, whose arguments are the variables of ∝, and the sides before `left`.
    head: Expr | None = None
    earlier: list[Expr] = field(default_factory=list)
    cites: bool = False
    # The search for a slip stops in time for the verdict to be given.
    deadline: float = field(default_factory=lambda: time.monotonic() + ROW_SECONDS / 2)
    # Each run keeps its model, so that no other can take that model's id.
    _runs: dict[Hashable, tuple[Trial, Outcome, Model]] = field(default_factory=dict, init=False)

    def verdict(self) -> Finding:
        for side, which in (
            (self.right, "the right side"),
            (self.left, "the side before" if self.earlier or self.head is not None else "the left side"),
        ):
            if side.first is None:
                return Finding("unchecked", f"{which} could not be read: {side.problem}")
        tried: list[tuple[Attempt, Trial, Outcome]] = []
        for attempt in self._attempts():
            trial, outcome = self._run(attempt)
            if outcome.status == "holds":
                return self._held(attempt, trial, outcome)
            tried.append((attempt, trial, outcome))
        differing = [each for each in tried if each[2].status == "differs"]
        clashing = [each for each in tried if isinstance(each[2].error, ShapeClash)]
        if not differing and not clashing:
            return Finding(
                "unchecked", f"no value could be found: {tried[0][2].error or 'the declarations allow no point'}"
            )
        # A row that puts in earlier results is judged with them.
        informed = (each for each in differing if each[0].note == _USING and not self._strangers(*each[:2])[0])
        attempt = (
            next(informed, differing[0])
            if differing and self._strangers(*differing[0][:2])[0]
            else (differing or clashing)[0]
        )[0]
        return self._mismatch(attempt, [attempt for attempt, _, _ in differing or clashing])

    def holds(self) -> bool:
        return bool(self.left.first and self.right.first) and any(self._passes(attempt) for attempt in self._attempts())

    def _held(self, attempt: Attempt, trial: Trial, outcome: Outcome) -> Finding:
        notes = [
            attempt.note,
            "up to rounding" * outcome.is_rounded,
            "where both sides are finite" * bool(outcome.unbounded),
        ]
        self.knowledge.rounded |= rounding.decimals_in(attempt.right) if outcome.is_rounded else set()
        guessed = trial.model.shapes.keys() - self.model.shapes.keys() - {"#I"}
        if guessed and not attempt.note:
            with self.knowledge.recording(is_stated=True) as model:
                model.shapes |= {key: trial.model.shapes[key] for key in guessed if key not in model.shapes}
                model.traits |= {key: trial.model.traits[key] for key in guessed if key in trial.model.traits}
        sides = (as_read(attempt.left), as_read(attempt.right)) if attempt.is_reread else ()
        return Finding("holds", "; ".join(filter(None, notes)), sides=sides)

    def _attempts(self) -> Iterator[Attempt]:
        assert self.left.first and self.right.first
        usual = list(self._in_bases(self.left.first, self.right.first))
        if any(isinstance(node, forms.SumOver) for node in self.model.unfolded(usual[0].left, usual[0].right)):
            usual = [_with_counted_uniforms(attempt, self.knowledge) or attempt for attempt in usual]
        yield from usual
        pairs = list(islice(product(self.left.readings, self.right.readings), 1, _MOST_PAIRS))
        reread = [attempt for left, right in pairs for attempt in self._in_bases(left, right)]
        yield from reread
        for attempt in (usual[0], *reread[:3]):
            yield from self._with_earlier_results(attempt)
        for tables in (("shapes", "traits"), ("conditions",), ("definitions", "functions", "constraints", "shapes")):
            if (model := self.knowledge.without(self.model, *tables)) is not None and self._mentions(usual[0], tables):
                yield replace(usual[0], model=model)
        if (counted := _with_counted_uniforms(usual[0], self.knowledge)) is not None:
            yield counted
        if any(isinstance(node, MOMENTS) for node in self.model.unfolded(usual[0].left, usual[0].right)) and re.search(
            "ᵀ|tr\\(", self.left.shown + self.right.shown
        ):
            model = (self.knowledge.without(self.model, "shapes", "traits") or self.model).copied()
            model.traits[RANDOM_MATRICES] = ""
            yield replace(usual[0], model=model)
        if len(sizes := self._sizes_of_identities(usual[0])) > 1:
            model = self.model.copied()
            model.definitions |= {size.name: Definition((), sizes[0]) for size in sizes[1:]}
            yield replace(usual[0], model=model)

    def _sizes_of_identities(self, attempt: Attempt) -> list[Symbol]:
        identities = (n for n in self.model.unfolded(attempt.left, attempt.right) if isinstance(n, forms.Identity))
        return list(
            dict.fromkeys(
                s for node in identities for s in node.args if s.is_Symbol and s.name not in self.model.declared
            )
        )

    def _mentions(self, attempt: Attempt, tables: Iterable[str]) -> bool:
        stems = {stem_of(node.name) for node in self.model.unfolded(attempt.left, attempt.right) if node.is_Symbol}
        keys = (key for table, key in self.knowledge.stated if table in tables)
        return any(
            stem_of(key) in stems or "(" in key
            if isinstance(key, str)
            else stems & {stem_of(s.name) for s in key.free_symbols}
            for key in keys
        )

    def _in_bases(self, left: Reading, right: Reading) -> Iterator[Attempt]:
        """An entropy takes the base of the logarithms on its row, and is in nats or bits where there are none."""
        note = " and ".join(dict.fromkeys(filter(None, (left.note, right.note))))
        attempt = Attempt(
            left.expression, right.expression, self.model, note=note and f"reading {note}", is_reread=bool(note)
        )
        if LOG_BASE not in self.model.unfolded(left.expression, right.expression):
            yield attempt
            return
        for base in sorted(left.bases | right.bases, key=str) or (S.Exp1, S(2)):
            yield replace(attempt, base=base, note=attempt.note or "in bits" * (base == 2))

    def _with_earlier_results(self, attempt: Attempt) -> Iterator[Attempt]:
        """One slip gives one failure: a row may build on an earlier wrong result, a condition or a solution."""
        knowledge = self.knowledge
        if (last := knowledge.results.get(attempt.left)) is not None and not self.earlier:
            yield replace(attempt, left=last, note="continuing from its last value")
        for known in (knowledge.claims, knowledge.solutions, knowledge.claims | knowledge.solutions):
            left, right = (substitute(side, known) for side in (attempt.left, attempt.right))
            if (left, right) != (attempt.left, attempt.right):
                yield replace(attempt, left=left, right=right, note=_USING)
        called = {
            node.args[0] for node in self.model.unfolded(attempt.left, attempt.right) if isinstance(node, Applied)
        }
        heads = [
            h for h in knowledge.claims if isinstance(h, Applied | forms.Unknown) and Symbol(h.args[0].name) in called
        ]
        if heads := [head for head in heads if all(argument.is_Symbol for argument in head.args[1:])]:
            model = self.model.copied()
            model.functions |= {head.args[0].name: Definition(head.args[1:], knowledge.claims[head]) for head in heads}
            yield replace(attempt, model=model, note=_USING)
        if rounding.decimals_in(attempt.left) & knowledge.rounded:
            yield from (replace(attempt, left=side, note="from the unrounded value") for side in self.earlier[-3:])

    def _run(self, attempt: Attempt, is_thorough: bool = False) -> tuple[Trial, Outcome]:
        key = attempt.left, attempt.right, id(attempt.model), attempt.base, is_thorough
        if key not in self._runs:
            self._runs[key] = (*self._try(attempt, is_thorough), attempt.model)
        return self._runs[key][:2]

    def _try(self, attempt: Attempt, is_thorough: bool) -> tuple[Trial, Outcome]:
        left, right = attempt.left, rounding.as_rounded(attempt.right) if self.sign == "approx" else attempt.right
        slack = rounding.slack(left, right, self.knowledge.exact, self.knowledge.rounded)
        trial = Trial(attempt.model, (left, right), attempt.base, slack, self.knowledge.solved_worlds)
        sign = "=" if self.sign in ("approx", "propto") else self.sign
        if self.sign == "propto" or (sign == "=" and _has_free_constant(left, right)):
            outcomes = []
            for variables in self._variables(left, right, trial):
                first, second = up_to_constant(left, right, variables, self.sign == "propto")
                outcomes.append(trial.run(first, sign, second, is_thorough))
                if outcomes[-1].status == "holds":
                    return trial, outcomes[-1]
            return trial, outcomes[0] if outcomes else Outcome(error=Unevaluable("the two sides share no variable"))
        return trial, trial.run(left, sign, right, is_thorough)

    def _variables(self, left: Expr, right: Expr, trial: Trial) -> Iterator[list[Symbol]]:
        """What a constant must not depend on: the head's arguments, or else the likeliest shared name."""
        integrated = [node.args[1] for node in trial.nodes if isinstance(node, forms.Antiderivative)]
        named = integrated[:1] or [a for a in _arguments(self.head) if a.is_Symbol and a.name not in trial.model.sizes]
        shared = {s for s in trial.nodes if s.is_Symbol and trial.model.definition_of(s) is None} & (
            left.free_symbols | right.free_symbols
        )
        shared = {s for s in shared if s.name not in (*trial.model.sizes, *trial.model.indices) and s not in _CONSTANTS}
        if named and set(named) & {node for node in trial.nodes if node.is_Symbol}:
            yield named
            return
        likely = [Symbol(name) for name in _PARAMETERS if Symbol(name) in shared][:1] or sorted(shared, key=str)
        yield from ([symbol] for symbol in likely if trial.depends_on(left, stem_of(symbol.name)))

    def _passes(self, attempt: Attempt) -> bool:
        return self._run(attempt)[1].status == "holds"

    def _repaired(self, attempt: Attempt, repairs: Iterable[Repair], is_doubtful: bool = False) -> str | None:
        if time.monotonic() > self.deadline:
            return None
        trial, wrong = self._run(attempt)
        is_direct = self.sign != "propto" and not _has_free_constant(attempt.left, attempt.right)
        for repair in islice(repairs, _MOST_REPAIRS):
            if time.monotonic() > self.deadline:
                break
            if is_direct and wrong.witnesses and not trial.narrows(wrong.witnesses[0], repair.left, repair.right):
                continue
            outcome = self._run(replace(attempt, left=repair.left, right=repair.right))[1]
            if (
                outcome.status == "holds"
                and (outcome.agreed or not is_doubtful)
                and not outcome.unbounded
                and not (outcome.is_rounded and self.sign != "approx")
            ):
                return repair.slip()
        return None

    def _mismatch(self, attempt: Attempt, attempts: list[Attempt]) -> Finding:
        trial, outcome = self._run(attempt, is_thorough=True)
        strangers, doubt = self._strangers(attempt, trial)
        doubt = doubt or self._doubt(attempt, trial, outcome)
        can_be_mended = self.sign in ("=", "propto") or (self.sign == "approx" and not doubt)
        slips_of_sign = (
            self._repaired(each, slips.sign_repairs(each.left, each.right), bool(doubt)) for each in attempts
        )
        slip = next(filter(None, slips_of_sign), None) if can_be_mended else None
        if not slip and (excuse := self._excuse(attempt, trial)):
            return Finding("unchecked", excuse, differs=True)
        if can_be_mended and not slip and not attempt.is_reread:
            slip = self._repaired(attempt, slips.clear_repairs(attempt.left, attempt.right, trial.model), bool(doubt))
        if doubt and not slip:
            return Finding("unchecked", doubt, strangers=strangers, differs=True)
        if can_be_mended and not slip:
            slip = self._repaired(attempt, slips.other_repairs(attempt.left, attempt.right, trial.model))
        if outcome.status != "differs":
            return Finding("fails", f"the shapes do not fit: {outcome.error}", slip=slip, differs=True)
        witness = self._round_witness(attempt, trial) or (outcome.witnesses or outcome.unbounded)[0]
        found = counterexample(witness.evaluator, witness.left, witness.right)
        what = "the ratio of the sides is not constant" if self.sign == "propto" else str(found)
        sides = (as_read(attempt.left), as_read(attempt.right)) if attempt.is_reread else ()
        return Finding("fails", what, found, slip, sides, strangers, differs=True)

    def _round_witness(self, attempt: Attempt, trial: Trial) -> Witness | None:
        if self.sign == "propto" or _has_free_constant(attempt.left, attempt.right):
            return None
        sign = "=" if self.sign == "approx" else self.sign
        try:
            evaluators = list(trial.evaluators(_ROUND_WORLDS, is_round=True)) if not trial.model.constraints else []
        except Unevaluable:
            return None
        for evaluator in evaluators:
            try:
                holds, witness = trial.test(evaluator, attempt.left, sign, attempt.right)
            except Unevaluable:
                continue
            if not holds and evaluator.is_finite(witness.left) and evaluator.is_finite(witness.right):
                return witness
        return None

    def _excuse(self, attempt: Attempt, trial: Trial) -> str:
        """A fact that prose often supplies, and that would make the row hold."""
        model, words = trial.model, self.knowledge.words

        def may_lean(names: Iterable[str], *cues: str) -> bool:
            is_open = any(stem_of(name) not in model.declared or model.law_of(name.replace("*", "1")) for name in names)
            return is_open or any(word.startswith(cues) for word in words)

        variables = sorted(model.network)
        families = [name for name in variables if "*" in name]
        if (len(variables) > 1 or families) and may_lean(variables, "independen", "iid", "uncorrelated", "sample"):
            others = frozenset(variables) - set(families)
            for given in dict.fromkeys(
                (
                    frozenset[str](),
                    others if families else frozenset[str](),
                    *(frozenset({name}) for name in variables[:4] if len(variables) > 2),
                )
            ):
                assumed = attempt.model.copied()
                assumed.independences.insert(0, Independence(frozenset(variables) - given, given))
                assumed.identical |= set(map(stem_of, families))
                if self._passes(replace(attempt, model=assumed)):
                    listed = ", ".join(name.replace("*", "i") for name in variables if name not in given)
                    declaration = (
                        f"{listed} {'iid' if families else 'independent'}"
                        + f" given {', '.join(sorted(given))}" * bool(given)
                    )
                    return f"it holds if the variables are independent; if they are, declare '{declaration}'"
        used = {stem_of(node.name) for node in trial.nodes if node.is_Symbol}
        square = [
            key
            for key, sizes in model.shapes.items()
            if len(sizes) == 2 and sizes[0] == sizes[1] and stem_of(key) in used
        ]
        for trait, cue in (("definite", "symmetric"), ("orthogonal", "orthogonal")):
            for keys in (
                [key]
                for key in square
                if key not in model.traits and may_lean([key], cue[:6], "covariance", "definite")
            ):
                assumed = attempt.model.copied()
                assumed.traits |= dict.fromkeys(keys, trait)
                if self._passes(replace(attempt, model=assumed)) and (
                    trait == "definite" or any(w.startswith("ortho") for w in words)
                ):
                    return f"it holds if {keys[0]} is {cue}; if it is, declare '{keys[0]} {cue}'"
        for stem in sorted(used & model.indexed & _WEIGHTS - model.declared):
            assumed, index = attempt.model.copied(), Symbol("i")
            assumed.constraints[forms.SumOver(forms.Element(Symbol(stem), index), index)] = S.One
            if self._passes(replace(attempt, model=assumed)):
                return f"it holds if the {stem}_i add up to 1; if so, declare that"
        for fact in self._likely_facts(attempt, model):
            assumed = attempt.model.copied()
            for name, value in fact.items():
                restrict(value, assumed) if isinstance(value, Compare) else define(name, value, assumed)
            if self._passes(replace(attempt, model=assumed)):
                stated = " and ".join(
                    as_read(value if isinstance(value, Compare) else Compare(name, "=", value))
                    for name, value in fact.items()
                )
                return f"it holds if {stated}; if so, declare that"
        return ""

    def _likely_facts(self, attempt: Attempt, model: Model) -> Iterator[dict[Symbol, Basic]]:
        """That μ and σ are a variable's mean and deviation, or that x lies outside its support."""
        free = {s for s in attempt.left.free_symbols | attempt.right.free_symbols if model.definition_of(s) is None}
        usual = {
            s: s.name.partition("_")
            for s in free
            if stem_of(s.name) not in model.declared and s.name.startswith(("mu", "sigma"))
        }
        if usual and model.network:
            first = min(model.network).replace("*", "1")
            subjects = {
                s: Symbol(label.upper() if label.upper() in model.network else first)
                for s, (_, _, label) in usual.items()
            }
            yield {
                s: Expectation(v) if s.name[0] == "m" else forms.Raised(Variance(v), S.Half)
                for s, v in subjects.items()
            }
        for symbol in sorted(free, key=str):
            law = None if model.is_random(symbol.name) else model.law_of(model.variable(symbol.name))
            if law and not any(symbol.name in keys for keys in model.conditions.values()):
                yield from (
                    {symbol: Compare(symbol, sign, end)}
                    for sign, end in (("<", law.low), (">", law.high))
                    if not end.is_infinite
                )

    def _declared(self, model: Model) -> set[str]:
        """A random variable that the document only mentions may have more to it in the prose."""
        names = model.declared | {model.variable(name) for name in model.declared}
        given = self.knowledge.given | {model.variable(name) for name in self.knowledge.given}
        given |= {"X"} if model.measures.keys() & given else set()  # the variable of a declared pmf
        names |= given
        return {name for name in names if name in given or model.law_of(name) or not model.is_random(name)}

    def _strangers(self, attempt: Attempt, trial: Trial) -> tuple[frozenset[str], str]:
        """An undeclared name that appears, or that is replaced by something else, may be explained in the prose."""
        model = trial.model
        before, after = names_in(attempt.left, model), names_in(attempt.right, model)
        known = self._declared(model) - self.knowledge.stale
        # Whatever takes the place of an undeclared variable's mean or density may be explained too.
        is_unknown = any(model.is_random(name) or name in model.variables for name in before - known)
        if new := sorted(after - names_in(attempt.left, model, implies_sizes=True) - (set() if is_unknown else known)):
            shown = as_read(Symbol(new[0]))
            return frozenset(
                new
            ), f"{shown} appears here and is not declared; say what it is, as in '% given: {new[0]} = ...'"
        lost = sorted(
            name
            for name in before - after - known
            if name in map(stem_of, model.network) or trial.depends_on(attempt.left, name)
        )
        if not lost:
            return frozenset(), ""
        is_plain = not any(model.is_random(name) or name in model.variables for name in lost)
        for value in (S.Zero, S.One) if is_plain and attempt.right.free_symbols else ():
            gone = attempt.model.copied()
            gone.definitions |= {name + "_*" * n: Definition(INDICES[:n], value) for name in lost for n in range(3)}
            if self._passes(replace(attempt, model=gone)):
                return frozenset(), ""
        if is_plain and self.earlier and self._repaired(attempt, slips.dropped_parts(attempt.left, attempt.right)):
            return frozenset(), ""
        shown = as_read(Symbol(lost[0]))
        return frozenset(
            lost
        ), f"{shown} is replaced here and is not declared; say what it is, as in '% given: {lost[0]} = ...'"

    def _doubt(self, attempt: Attempt, trial: Trial, outcome: Outcome) -> str:
        model = trial.model
        names = names_in(attempt.left, model) | names_in(attempt.right, model)
        undeclared = sorted(names - self._declared(model))
        guessed = [
            key
            for key in model.shapes
            if stem_of(key) in names
            and (
                key not in self.model.shapes
                or (("shapes", key) in self.knowledge.stated and stem_of(key) not in model.declared)
            )
        ]
        if outcome.status != "differs":
            is_declared = not guessed and not undeclared and isinstance(outcome.error, ShapeClash)
            return (
                ""
                if is_declared
                else f"the shapes are not clear ({outcome.error}); declare them, as in '% given: w in R^d'"
            )
        if outcome.doubts:
            return next(iter(outcome.doubts))
        if guessed and trial.has(forms.Kronecker):
            return f"the size of {guessed[0]} is not declared"
        if attempt.is_reread:
            return f"it has a value only when {attempt.note}, and does not hold then"
        for node in (node for node in trial.nodes if isinstance(node, forms.Derivative) and node.args[0].is_Symbol):
            if model.definition_of(node.args[0]) is None and stem_of(node.args[0].name) != stem_of(
                key_of(node.args[1])
            ):
                return f"how {as_read(node.args[0])} depends on {as_read(node.args[1])} is not declared"
        if self.sign == "approx":
            witness = (outcome.witnesses or outcome.unbounded)[0]
            evaluator = witness.evaluator
            is_near = evaluator.distance(witness.left, witness.right) < 0.1 * evaluator.size(witness.left)
            is_arithmetic = all(node.is_Atom or isinstance(node, _ARITHMETIC) for node in subexpressions(attempt.right))
            if evaluator.world.values or (is_near and not is_arithmetic):
                return "the sides are not equal, and how near they are meant to be is not stated"
        if stale := sorted(names & self.knowledge.stale):
            return f"it may rest on what an earlier item said of {stale[0]}; declare it again here"
        undeclared = [name for name in undeclared if name not in model.sizes] if not outcome.witnesses else undeclared
        if undeclared and (outcome.agreed > 1 or not outcome.witnesses or self.sign not in ("=", "approx", "propto")):
            return f"it holds for some values of {as_read(Symbol(undeclared[0]))} at most; declare the range, as in '% given: {undeclared[0]} > 0'"
        if len(outcome.witnesses) == 1 and outcome.agreed > 2 and self.sign == "=":
            return "it holds at every point tried but one"
        if abstract := [
            name
            for name in undeclared
            if name in model.landmarks or (not self.earlier and name in map(stem_of, model.network))
        ]:
            return f"it is not true of every {abstract[0]}; declare its law, or '{abstract[0]} random' if it may be any"
        if self.cites and undeclared:
            return "it cites a fact that is not declared"
        return ""


_ARITHMETIC = (Terms, Negated, forms.Raised, forms.Factors, rounding.Quotient, rounding.Decimal)


def _with_counted_uniforms(attempt: Attempt, knowledge: Knowledge) -> Attempt | None:
    """A document may write U(a, b) for the uniform law on the integers."""
    model = attempt.model.copied()
    for table, key in knowledge.stated:
        law = getattr(model, table).get(key) if table in ("laws", "measures") else None
        if law and law.origin and law.origin.name == "Uniform":
            getattr(model, table)[key] = law_of_family("DiscreteUniform", law.origin.sampler_arguments)
            model.integers |= {symbol.name for symbol in law.parameters}
    left, right = (side.xreplace({Str("Uniform"): Str("DiscreteUniform")}) for side in (attempt.left, attempt.right))
    if (model.laws, model.measures, left, right) == (
        attempt.model.laws,
        attempt.model.measures,
        attempt.left,
        attempt.right,
    ):
        return None
    return replace(attempt, left=left, right=right, model=model, note="reading U as uniform on the integers")


def _has_free_constant(left: Expr, right: Expr) -> bool:
    """Whether the row is an equality up to an added constant."""
    if left.has(forms.Antiderivative, CONSTANT) or right.has(forms.Antiderivative, CONSTANT):
        return True
    return isinstance(right, Terms) and right.args[-1] in _CONSTANTS[1:2] and right.args[-1] not in left.free_symbols


def _arguments(head: Basic | None) -> list[Expr]:
    """θ, for p(θ | x), log p(θ | x) or L(θ; x)."""
    for node in subexpressions(head) if head is not None else ():
        if isinstance(node, forms.Density):
            return [pin.args[1] for pin in node.pins]
        if isinstance(node, forms.Unknown | Applied):
            named = [a.args[0] if isinstance(a, forms.Raised) else a for a in node.args[1:]]
            return named[:1] + [a for a in named[1:] if a.is_Symbol and a.name not in "xyXYD"]
    return []
