"""What each relation of a statement is meant as: a definition, a condition, a step from an equation, or a claim."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sympy import Basic, Expr, S, Symbol, log

from derive.checker.equations import Equation, Inference, solved_name, unadorned
from derive.checker.findings import Finding
from derive.checker.judge import Judge
from derive.checker.knowledge import Knowledge
from derive.checker.sides import UNREADABLE, Reading, Side
from derive.checker.stating import ORDERS, bold_names
from derive.checker.trial import Trial
from derive.checker.usage import names_in, surveyed
from derive.core import forms
from derive.core.forms import Density, Derivative, Labelled, Negated, Unknown
from derive.core.model import Model, key_of, stem_of
from derive.core.nodes import Applied, Factors, Integral, Quotient, Sum, contains, subexpressions
from derive.documents.passages import Statement
from derive.notation.syntax import parse
from derive.notation.working import declarations
from derive.notation.working.declarations import MOMENTS, constrain, declare, define, target_of

_IMPOSES = re.compile(
    r"\b(solv|set|suppos|assum|let|requir|equat|impos|want|need|constraint|subject|such that|satisf|if|when|given|where|consider|defin|with|denot|take|choose|put)",
    re.IGNORECASE,
)
_CONCLUDES = re.compile(
    r"\b(so|hence|thus|therefore|giv\w+|yield\w+|gets?|obtain|find|i\.e\.)( that)?\W*$", re.IGNORECASE
)
_MOST_PREMISES = 4
_DEFINITION, _CONDITION = Finding("assumed", "a definition"), Finding("assumed", "a condition")


@dataclass
class Thread:
    """The equations that are being solved, latest first, and the chain before this one."""

    premises: list[Equation] = field(default_factory=list)
    previous: Chain | None = None
    has_failure: bool = False


class Chain:
    def __init__(self, statement: Statement, upcoming: Statement | None, knowledge: Knowledge, thread: Thread) -> None:
        self.statement, self.upcoming, self.knowledge, self.thread = statement, upcoming, knowledge, thread
        for proviso in statement.provisos:
            if re.match(r"\W*(where|with)", proviso.lead):
                with suppress(*UNREADABLE), knowledge.recording(is_stated=True) as model:
                    declare(proviso.text, model)
        self._note_bold()
        recent: list[str] = []
        self.sides = [Side(text, knowledge.model, recent) for text in statement.sides]
        self.findings: list[Finding] = []
        # The equation that the chain imposes or solves, and the first of the equations that led to it.
        self.equation: Equation | None = None
        self.origin: list[Equation] = []

    def _note_bold(self) -> None:
        new = {name for side in self.statement.sides for name in bold_names(side)} - self.knowledge.model.shapes.keys()
        for name in sorted(new - self.knowledge.model.declared):
            is_indexed = re.search(rf"{name}\}}(_|\^\{{\()", self.statement.text)
            with self.knowledge.recording(is_stated=True) as model:
                size = next((sizes[-1] for sizes in model.shapes.values() if sizes), Symbol("d"))
                is_matrix = name[0].isupper() and not (
                    model.is_random(name)
                    or (re.search(r"\\mathbb\{E\}|Cov|Var", self.statement.text) and name in "XYZ")
                )
                model.shapes.setdefault(name + "_*" * bool(is_indexed and not is_matrix), (size,) * (1 + is_matrix))
                model.traits |= {name: "definite"} if name in ("Sigma", "Lambda") else {}

    @property
    def model(self) -> Model:
        """With the ranges that are written beside the chain."""
        ranges = [
            p
            for p in self.statement.provisos
            if p.links[0].sign != "=" or re.match(r"\W*(for|if|when)", p.lead) or "," in p.sides[-1]
        ]
        model = self.knowledge.model.copied() if ranges else self.knowledge.model
        for proviso in ranges:
            with suppress(*UNREADABLE):
                declare(proviso.text, model)
        return model

    def expression(self, index: int) -> Expr | None:
        reading = self.sides[index].first
        return None if reading is None else reading.expression

    def judge(self, index: int) -> Finding:
        self.findings.append(Finding("unchecked"))
        self.findings[-1] = self._opening() if index == 0 else self._step(index)
        return self.findings[-1]

    def _judge(self, left: int, right: int, sign: str) -> Judge:
        earlier = [e for e in map(self.expression, range(left)) if e is not None]
        cites = self.statement.links[right - 1].mark == "cites"
        return Judge(
            self.knowledge, self.model, self.sides[left], sign, self.sides[right], self.expression(0), earlier, cites
        )

    def _step(self, index: int) -> Finding:
        link, right = self.statement.links[index], self.expression(index + 1)
        # In f'(x) = 0 = ..., and after a row of dots, the row goes on from the side before.
        is_after_condition = self.findings[index - 1] is _CONDITION and _is_constant(self.expression(index))
        start = index - 1 if is_after_condition or self.sides[index].shown == "…" else index
        judge, left = self._judge(start, index + 1, link.sign), self.expression(start)
        if left is None or right is None:
            return judge.verdict()
        if self.sides[index + 1].shown == "…":
            return Finding("unchecked", "steps are left out here")
        if is_after_condition:
            self.equation = Equation(right, "=", self.expression(index), self._differentiated_by(), True)
            if self._is_open(left):
                return _DEFINITION
        is_last = index == len(self.statement.links) - 1
        is_stationary = right == 0 and link.sign == "=" and self._is_derivative()
        is_solved_next = is_last and self._is_solved_next() and self._changes_names(left, right)
        if link.mark in ("!", ":") or is_stationary or is_solved_next:
            return Finding("holds") if judge.holds() else self._impose(left, link.sign, right)
        finding = judge.verdict()
        if finding.verdict == "unchecked" and is_last and right.is_Symbol and link.sign == "=" and self._is_open(right):
            return self._define(right, left) or finding
        return finding

    def _opening(self) -> Finding:
        link, left, right = self.statement.links[0], self.expression(0), self.expression(1)
        judge = self._judge(0, 1, link.sign)
        if left is None or right is None:
            return _DEFINITION if right is not None and self._define_function(right) else judge.verdict()
        if link.mark == ":":
            return self._adopt(left, right)
        if link.mark == "!":
            return self._impose(left, link.sign, right)
        if (known := self._as_second_derivative(left)) is not None:
            judge.left = Side("0", self.model)
            judge.left.usual = Reading(known)
            return judge.verdict()
        if (finding := self._as_next_equation(judge, Equation(left, link.sign, right))) is not None:
            return finding
        is_posed = isinstance(left, forms.Raised | log) and bool(self.upcoming and self.upcoming.follows)
        if (
            link.sign in ("=", "propto", "approx")
            and not is_posed
            and self._is_open(left)
            and left not in self.knowledge.results
        ):
            if self._is_derivative() and right == 0:
                return self._impose(left, "=", right)
            if not self._may_be_claim(left, right):
                return self._adopt(left, right)
        if self._is_condition(left, right):
            return Finding("holds") if judge.holds() else self._impose(left, link.sign, right)
        return self._claim(judge, left, right)

    def _claim(self, judge: Judge, left: Expr, right: Expr) -> Finding:
        finding = judge.verdict()
        if not finding.differs or (self.statement.follows and finding.verdict == "fails"):
            return finding
        statement, name = self.statement, target_of(left, right)[0]
        is_imposed = bool(_IMPOSES.search(statement.lead[-80:])) or (statement.is_inline and len(statement.links) == 1)
        is_named = solved_name(name) is not None or (
            self._function_head() is not None and not contains(name, *MOMENTS[:4])
        )
        is_named &= judge.sign not in ORDERS
        is_stated = self._is_stated(name)
        if is_named and (
            is_stated
            or self._is_open(name)
            or isinstance(name, Labelled | Density)
            or (not name.is_Symbol and not isinstance(name, Applied))
        ):
            is_same = statement.opens_display is False or (finding.slip and not is_imposed and not finding.strangers)
            is_reused = isinstance(name, Density) and not names_in(name, self.model) & self.knowledge.given
            if finding.verdict == "fails" and (is_same or (not is_stated and self._is_fixed(name) and not is_reused)):
                return finding
            if is_reused and self._is_fixed(name) and not self._is_open(name):
                return Finding(
                    "unchecked", "it is not the density of the law stated earlier; it may be that of another"
                )
            adopted = self._adopt(left, right)
            is_new = is_imposed or finding.strangers or not is_stated or not right.free_symbols or self._is_open(name)
            return (
                adopted
                if is_new
                else Finding("unchecked", "it differs from the earlier definition, and is taken as a new one")
            )
        if finding.strangers and contains(left, *MOMENTS) and self._is_open(left):
            return self._adopt(left, right)
        has_names = bool(names_in(left, self.model) | names_in(right, self.model))
        is_short = len(statement.links) == 1 or _is_constant(right) or solved_name(right) is not None
        is_loose = finding.verdict == "unchecked" and is_short and (finding.strangers or judge.sign in ORDERS)
        if (is_loose and not statement.follows) or (
            is_imposed and has_names and (not contains(left, *MOMENTS) or finding.strangers or not right.free_symbols)
        ):
            return self._impose(left, judge.sign, right)
        return finding

    def _is_fixed(self, name: Expr) -> bool:
        """Whether its meaning is not the document's to change: H(X), or f_X(x) for a declared X."""
        is_subscripted = "_" in self.sides[0].text.partition("(")[0]
        is_label = isinstance(name, Labelled) and (is_subscripted or contains(name, *MOMENTS))
        return is_label or (isinstance(name, Density) and (is_subscripted or bool(name.given) or self._is_open(name)))

    def _is_stated(self, name: Expr) -> bool:
        key = name.args[0].name if isinstance(name, Applied) else key_of(name) if solved_name(name) is name else None
        return any((table, key) in self.knowledge.stated for table in ("definitions", "functions"))

    def _as_second_derivative(self, left: Expr) -> Expr | None:
        """ℓ″(θ), where only ℓ′(θ) has been stated."""
        if not isinstance(left, Derivative) or left.args[2] != 2 or not self._is_open(left):
            return None
        first = self.knowledge.results.get(Derivative(*left.args[:2], 1))
        return None if first is None or self._is_open(first) else Derivative(first, left.args[1], 1)

    def _as_next_equation(self, judge: Judge, equation: Equation) -> Finding | None:
        statement, thread = self.statement, self.thread
        previous, premises = thread.previous, list(thread.premises)
        if (
            previous is not None
            and previous.equation is None
            and (last := previous.expression(len(previous.sides) - 1)) is not None
        ):
            head = previous.expression(0)
            if (
                previous._is_derivative()
                and (S.Zero in (equation.left, equation.right) or statement.follows or unadorned(equation.left))
                and not self._is_derivative()
            ):
                premises = [Equation(last, "=", S.Zero, previous._differentiated_by(), True), *premises]
            elif (
                head is not None
                and statement.follows
                and any(f.verdict != "holds" for f in previous.findings)
                and not self._is_defined(head)
            ):
                premises = [Equation(head, previous.statement.links[-1].sign, last), *premises]
            elif not unadorned(equation.left) and not statement.follows:
                premises = (
                    premises
                    if solved_name(equation.left) is not None or S.Zero in (equation.left, equation.right)
                    else []
                )
        if (
            not premises
            or equation.sign not in ("=", "approx", *ORDERS)
            or (self._is_derivative() and equation.right != 0)
        ):
            return None
        equation = replace(equation, sign="=" if equation.sign == "approx" else equation.sign)
        stems = set[str]().union(*(names_in(premise.residual, self.model) for premise in premises))
        renamed = equation.substituted(unadorned(equation.residual))
        own = names_in(renamed.residual, self.model)
        name = solved_name(renamed.left)
        if (
            not own & stems
            or (name is not None and not names_in(name, self.model) & stems)
            or isinstance(equation.left, Unknown)
        ):
            return None
        if not self._is_open(equation.left) and judge.holds():
            return Finding("holds")
        is_direct = previous is not None and (previous.equation is not None or previous._is_derivative())
        is_alike = own <= stems and (equation.sign == "=") == (premises[0].sign == "=") and not self._is_derivative()
        is_fresh = bool(re.search("[Ll]et|where|defin", statement.lead)) or (
            name is None and bool(self.upcoming and self.upcoming.follows)
        )
        is_concluded = not statement.is_inline or bool(_CONCLUDES.search(statement.lead))
        is_next = not statement.opens_display or (premises[0].is_posed and is_concluded and not is_fresh)
        is_solution = name is not None and not statement.is_inline
        is_linked = bool(statement.follows or unadorned(equation.left)) or (
            is_direct and is_alike and is_next and (is_solution or premises[0].is_posed)
        )
        has_others = bool(re.search(r"\\pm|\\mp|±", statement.text)) or bool(self.upcoming and self.upcoming.lead == "or")
        inference = Inference(self.knowledge, self.model, premises, equation, statement.follows == "<=>" and not has_others)
        finding = inference.verdict() if is_linked else Finding("holds" if inference.follows() else "unchecked")
        if finding.verdict == "unchecked" and not statement.follows and not (unadorned(equation.left) and is_direct):
            return None
        self.equation = replace(
            equation, unknowns=premises[0].unknowns, is_posed=premises[0].is_posed or bool(statement.follows)
        )
        self.origin = (previous.origin if previous and previous.equation else []) or premises[:1]
        return finding

    def _is_defined(self, head: Expr) -> bool:
        return self.model.definition_of(target_of(head, head)[0]) is not None

    def _is_condition(self, left: Expr, right: Expr) -> bool:
        if (
            S.Zero in (left, right)
            and self.statement.links[0].sign == "="
            and (self._is_derivative() or _is_derivative(right))
        ):
            return True
        if left == 1 and contains(right, Integral, Sum, forms.Over):
            return bool(names_in(right, self.model))
        is_pure_claim = contains(left, *MOMENTS) and not self._changes_names(left, right)
        has_names = bool(names_in(left, self.model) | names_in(right, self.model))
        return (
            len(self.statement.links) == 1
            and self._is_solved_next()
            and has_names
            and not is_pure_claim
            and not self._is_defined(left)
        )

    def _is_solved_next(self) -> bool:
        """Whether the next statement goes on to solve this one."""
        upcoming = self.upcoming
        if upcoming is None or upcoming.follows:
            return upcoming is not None
        name = Side(upcoming.sides[0], self.model).first
        own = {
            s for index in range(len(self.sides)) if (e := self.expression(index)) is not None for s in e.free_symbols
        }
        unknown = None if name is None else solved_name(name.expression.xreplace(unadorned(name.expression)))
        return unknown in own and not (unknown is not None and self._is_defined(unknown)) and len(self.sides) == 2

    def _changes_names(self, left: Expr, right: Expr) -> bool:
        return names_in(left, self.model) != names_in(right, self.model) and (
            _is_constant(right) or bool(names_in(right, self.model) - names_in(left, self.model))
        )

    def _is_derivative(self) -> bool:
        first = [self.expression(index) for index in range(min(2, len(self.sides)))]
        return any(each is not None and any(map(_is_derivative, (each, *self._definition_of(each)))) for each in first)

    def _definition_of(self, expression: Expr) -> list[Expr]:
        definition = self.model.definition_of(expression)
        return [definition.body] if definition else []

    def _differentiated_by(self) -> tuple[Expr, ...]:
        sides = [e for index in range(len(self.sides)) if (e := self.expression(index)) is not None]
        return tuple(node.args[1] for node in self.model.unfolded(*sides) if isinstance(node, Derivative))

    def _is_open(self, left: Expr) -> bool:
        """Whether nothing yet says what it is: a new name, a derivative of one, or a moment of an arbitrary law."""
        name = target_of(left, left)[0]
        while isinstance(name, Derivative | Negated | log | forms.At) or (
            isinstance(name, Labelled) and isinstance(name.args[1], forms.At)
        ):
            name = name.args[isinstance(name, Labelled)]
        model = surveyed(self.model, [name])
        if solved_name(name) is name or isinstance(name, Unknown | forms.Identity):
            return model.definition_of(name) is None and not (
                name is not left and isinstance(left, Derivative) and name == left.args[1]
            )
        if not isinstance(name, (*MOMENTS, Labelled)) or model.definition_of(name) is not None:
            return False
        is_constrained = any(names_in(subject, model) & names_in(name, model) for subject in model.constraints)
        has_law = any(isinstance(node, Density) and model.measures.get(node.measure) for node in subexpressions(name))
        is_other_measure = isinstance(name, Density) and name.measure != "p" and not has_law
        is_abstract = any(model.law_of(key.replace("*", "1")) is None for key in model.network) and not has_law
        return (is_abstract or is_other_measure) and not (is_constrained and self._is_determined(name))

    def _is_determined(self, moment: Expr) -> bool:
        """Whether the declared moments and probabilities leave it only one value."""
        trial = Trial(self.model, [moment], solved=self.knowledge.solved_worlds)
        return not any(trial.depends_on(moment, stem_of(key)) for key in trial.model.network)

    def _may_be_claim(self, left: Expr, right: Expr) -> bool:
        model = surveyed(self.model, [left, right])
        own, others = names_in(left, model), names_in(right, model)
        if contains(left, *MOMENTS):
            is_declared = (
                own <= model.declared and others <= model.declared and bool(others) and not isinstance(left, Density)
            )
            is_compound = not isinstance(left, Labelled | Density) and not all(
                solved_name(a) is a for a in left.args[:1]
            )
            return any(isinstance(node, MOMENTS) for node in model.unfolded(right)) or (
                is_declared and is_compound and not self.statement.is_inline
            )
        name = target_of(left, right)[0]
        unknown = {node.args[0].name for node in subexpressions(left) if isinstance(node, Unknown)}
        return bool(unknown & others) or (solved_name(name) is name and stem_of(key_of(name)) in others)

    def _function_head(self) -> tuple[str, tuple[Expr, ...]] | None:
        tree = self.sides[0].tree
        with suppress(*UNREADABLE):
            return None if tree is None else declarations.function_head(tree, self.knowledge.model)
        return None

    def _define_function(self, body: Expr) -> bool:
        head = self._function_head()
        if head is None or any(isinstance(n, Applied) and n.args[0].name == head[0] for n in self.model.unfolded(body)):
            return False
        with self.knowledge.recording(is_stated=True) as model:
            is_density = re.fullmatch("[fgpq](_.)?", head[0]) and (
                self.statement.provisos or "cases" in self.sides[1].text
            )
            try:
                if not is_density or len(head[1]) != 1:
                    raise ValueError
                text = ", ".join(
                    [f"{self.sides[0].text} = {self.sides[1].text}", *(p.text for p in self.statement.provisos)]
                )
                declarations.declare_density(parse(text).items if self.statement.provisos else [parse(text)], model)
            except UNREADABLE:
                declarations.define_function(*head, body, model)
        return True

    def _define(self, name: Expr, value: Expr) -> Finding | None:
        with self.knowledge.recording(is_stated=True) as model:
            return _DEFINITION if define(name, value, model) else None

    def _is_variable(self, name: Symbol) -> bool:
        """Whether "x = 0" picks one point of a function, which later rows need not stay at."""
        model = self.knowledge.model
        is_argument = any(name in definition.parameters for definition in model.functions.values())
        is_value = model.law_of(model.variable(name.name)) is not None
        return is_argument or is_value or any(name in premise.residual.free_symbols for premise in self.thread.premises)

    def _adopt(self, left: Expr, right: Expr) -> Finding:
        """Take the relation as what the left side means from here on."""
        # In p(a) = P(X < a), p is not the density of some A.
        is_other = isinstance(left, Density) and str(left.pins[0].args[1]) in "abcdt" and not contains(right, Density)
        is_plain_call = not isinstance(left, Density) or (
            not left.given and len(left.pins) == 1 and (not contains(right, *MOMENTS) or is_other)
        )
        is_label = isinstance(left, MOMENTS[:4]) or (
            isinstance(left, Labelled)
            and contains(left, *MOMENTS)
            and (
                self.sides[0].shown[:2] not in ("M_", "F_", "H(")
                or (self.sides[0].shown[2:3].isupper() and self.sides[0].shown[1] == "(")
                or contains(right, *MOMENTS)
            )
        )
        is_function = (
            is_plain_call
            and not is_label
            and (
                not isinstance(left, Density)
                or left.measure != "p"
                or "p" not in self.sides[0].text[:2].lower()
                or bool(self.statement.provisos)
                or is_other
            )
        )
        if (sign := self.statement.links[0].sign) in ("propto", "approx"):
            self.knowledge.claims[left] = right
            return Finding("assumed", f"a definition, up to {'a constant' if sign == 'propto' else 'rounding'}")
        if _is_constant(right) and left.is_Symbol and self._is_variable(left):
            self.knowledge.solutions[left] = right
            return Finding("assumed", "a value")
        if not (is_function and self._define_function(right)) and self._define(left, right) is None:
            if (
                isinstance(left, MOMENTS)
                and not contains(right, *MOMENTS)
                and (_is_constant(right) or solved_name(right))
            ):
                with self.knowledge.recording(is_stated=True) as model:
                    constrain(left, right, model)
            self.knowledge.claims[left] = right
        self.knowledge.results.pop(left, None)
        return _DEFINITION

    def _impose(self, left: Expr, sign: str, right: Expr) -> Finding:
        is_marked = any(link.mark == "!" for link in self.statement.links)
        is_posed = (
            is_marked
            or (
                self._is_solved_next()
                and bool(self.upcoming and (self.upcoming.follows or not self.upcoming.opens_display))
            )
            or self._is_derivative()
            or _is_derivative(right)
            or bool(re.search("[Ss]olv|[Ss]et|[Ee]quat", self.statement.lead[-80:]))
        )
        self.equation = Equation(left, "=" if sign == "approx" else sign, right, self._differentiated_by(), is_posed)
        self.origin = [self.equation]
        return _CONDITION

    def finish(self) -> None:
        """Remember what later rows may build on."""
        knowledge, thread, equation = self.knowledge, self.thread, self.equation
        head, last = self.expression(0), self.expression(len(self.sides) - 1)
        has_failure = any(finding.verdict == "fails" for finding in self.findings)
        self.follows_failure, thread.has_failure = thread.has_failure, thread.has_failure or has_failure
        if equation is not None:
            is_step = self.findings[0] is not _CONDITION and _CONDITION not in self.findings and bool(thread.premises)
            is_solved = solved_name(equation.left) is not None
            kept = (
                thread.premises[1:]
                if is_step
                and not is_solved
                and thread.previous
                and thread.previous.equation
                and solved_name(thread.previous.equation.left) is None
                else thread.premises
            )
            thread.premises = [equation, *kept][:_MOST_PREMISES] if equation.sign in ("=", *ORDERS) else kept
            self._remember_solution(equation)
        if head is not None and last is not None and all(link.sign in ("=", "approx") for link in self.statement.links):
            value = (
                self.expression(len(self.sides) - 2)
                if self.findings[-1] is _CONDITION and len(self.sides) > 2
                else last
            )
            if (
                not _is_constant(head)
                and value is not None
                and not (self.findings[0] is _CONDITION or (equation and self.findings[-1] is not _CONDITION))
            ):
                knowledge.results[head] = value
                if (
                    any(finding.verdict != "holds" for finding in self.findings[1:])
                    or self.findings[0].verdict != "holds"
                ):
                    knowledge.claims[head] = value
        if not (self.statement.is_inline and equation is None and len(self.sides) == 2):
            thread.previous = self

    def _remember_solution(self, equation: Equation) -> None:
        name, value = target_of(equation.left, equation.right)
        if equation.sign != "=" or _is_constant(name):
            return
        if name.is_Symbol and name not in value.free_symbols:
            self.knowledge.solutions[unadorned(name).get(name, name)] = value
            if unadorned(name):
                self._define(name, value)
        elif not self._is_derivative():
            self.knowledge.claims[equation.left] = equation.right

    @property
    def is_derivation(self) -> bool:
        return any(finding.verdict != "assumed" for finding in self.findings) and not (
            self.statement.is_inline and len(self.sides) == 2
        )

    def answer_is_right(self) -> bool | None:
        """Whether the last side is what the first one asks for, whatever happened between."""
        fresh = replace(self.knowledge, results={}, claims={}, solutions={})
        signs = {link.sign for link in self.statement.links}
        plain = [finding.verdict for finding in self.findings if not finding.message or finding.verdict == "fails"]
        if (
            len(plain) == len(self.findings)
            and signs == {"="}
            and plain.count("fails") < 2
            and not self.follows_failure
        ):
            return "fails" not in plain
        if self.equation is not None and _CONDITION not in self.findings:
            verdict = Inference(fresh, self.model, self.origin, self.equation).verdict().verdict if self.origin else ""
            is_sound = verdict == "fails" or not self.follows_failure
        elif signs <= {"=", "approx"} and self.equation is None:
            head, start = self.expression(0), int(self.findings[0].verdict == "assumed")
            is_sound = not (
                self.follows_failure and (start or head is None or self._is_stated(target_of(head, S.One)[0]))
            )
            verdict = (
                replace(
                    self._judge(start, len(self.sides) - 1, "approx" if "approx" in signs else "="),
                    knowledge=fresh,
                    deadline=0,
                )
                .verdict()
                .verdict
            )
        else:
            return None
        return {"holds": True, "fails": False}.get(verdict) if is_sound else None


def _is_constant(expression: Basic | None) -> bool:
    return expression is not None and not expression.free_symbols and not contains(expression, Unknown, *MOMENTS)


def _is_derivative(expression: Basic) -> bool:
    """A derivative, or a multiple of one."""
    if isinstance(expression, Negated | Quotient | forms.At | forms.Transpose | forms.Grid | forms.GridRow):
        return _is_derivative(expression.args[0])
    if isinstance(expression, Factors | Labelled):
        return _is_derivative(expression.args[-1])
    return isinstance(expression, Derivative)
