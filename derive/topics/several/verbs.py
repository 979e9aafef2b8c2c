"""Each verb, for a question about several variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sympy import Add, Basic, Expr, S, exp, log, sqrt

from derive.core.data import Conditional, Listing
from derive.core.errors import CannotDerive, InputError, Place
from derive.core.exact import substitute
from derive.core.forms import Grid, GridRow, Said
from derive.core.law import Law
from derive.core.logic import MIRRORED, Compare, equation
from derive.core.nodes import (
    Applied,
    Expectation,
    Factors,
    Phrase,
    Probability,
    Quotient,
    Terms,
    Variance,
    Word,
)
from derive.core.solution import Chain, Prose, Row, Solution, Target
from derive.notation.printing import Latex, text
from derive.notation.syntax import parse
from derive.topics import modes, probability, quantiles
from derive.topics.information import in_base
from derive.topics.questions import Question
from derive.topics.several import claims, dependence, information, laws
from derive.topics.several.admitting import admit_all
from derive.topics.several.algebra import covariance, mean
from derive.topics.several.averages import derive, work_out
from derive.topics.several.chances import Solver, is_about_events
from derive.topics.several.consistency import refuse_contradictions
from derive.topics.several.events import as_sets
from derive.topics.several.reading import (
    labels_in,
    read_formula,
    read_group,
    read_setting,
    read_written,
    with_labels,
)
from derive.topics.several.sense import require_conditions, require_sense
from derive.topics.several.setting import Setting
from derive.topics.several.tables import briefly, is_long
from derive.topics.several.terms import average, averages_in, density_label, parts_of, rewritten
from derive.topics.work import Work


@dataclass
class Several:
    setting: Setting
    subjects: Sequence[str]
    # For the options, which are read as any question's are.
    options: Question

    @classmethod
    def read(cls, subjects: Sequence[str], lines: Sequence[str], options: dict[str, str]) -> Several:
        labels = labels_in(lines)
        lines, subjects = ([with_labels(each, labels) for each in texts] for texts in (lines, subjects))
        setting = read_setting(lines, subjects)
        setting.labels = labels
        return cls(
            setting, subjects, Question([], {name: parse(value) for name, value in options.items()}, setting.work)
        )

    def begin(self, *formulas: Basic) -> None:
        setting = self.setting
        strangers = [
            s
            for f in formulas
            for s in f.free_symbols
            if s.name in "XYZ" and not setting.leaves(s) and s.name not in setting.samples
        ]
        if (
            not setting.leaves(*(part for f in formulas for node in averages_in(f) for part in node.args), *formulas)
            or strangers
        ):
            name = text(min(strangers, key=str)) if strangers else "X"
            raise InputError(
                f"declare the random variables, as in {name} ~ Normal(0, 1) or {name} random",
                Place.whole(self.subjects[0]),
            )
        require_sense(setting, *formulas)
        admit_all(setting)
        refuse_contradictions(setting)

    def average(self, opening: str, closing: str) -> Expr:
        return read_formula(self.setting, ", ".join(self.subjects), opening, closing)

    def finish(self, title: str, subject: Expr, value: Expr, unit: str = "", claim: Basic | None = None) -> Solution:
        setting = self.setting
        if (setting.known or setting.laws or setting.joints) and (lacking := list(dict.fromkeys(averages_in(value)))):
            raise setting.unsettled(lacking)
        parameters = {
            s
            for formula in (subject, *setting.known.values(), *setting.definitions.values())
            for s in formula.free_symbols
        }
        parameters |= {s for law in setting.model.laws.values() for s in law.parameters}
        parameters |= {s for stem in setting.samples for s in setting.length(stem).free_symbols}
        parameters = {
            s
            for s in parameters
            if not setting.leaves(s)
            and s.name not in setting.samples | setting.labels
            and s not in setting.work.scope.definitions
        }
        target = Target("several", subject if claim is None else claim, Listing(*sorted(parameters, key=str)))
        solution = self.completed(setting.work.finish(title, subject, value, target, unit))
        return replace(solution, answers=(Compare(subject, "approx", briefly(value)),)) if is_long(value) else solution

    def completed(self, solution: Solution) -> Solution:
        def shown(formula: Basic) -> Basic:
            return as_sets(self.setting, formula)

        if self.setting.model.events:
            target = replace(solution.target, statistic=shown(solution.target.statistic))
            solution = replace(
                solution,
                blocks=tuple(rewritten(solution.blocks, shown)),
                subject=shown(solution.subject),
                target=target,
            )
        return replace(solution, premises=tuple(self.setting.premises))

    def value(self, subject: Expr, meaning: Expr | None = None) -> Expr:
        """`meaning` is the definition of a subject that is only a label."""
        setting = self.setting
        line = subject if meaning is None else meaning
        rows = [] if meaning is None else [Row(meaning, Prose("definition"))]
        if is_about_events(setting, line):
            return Solver(setting, line).value(line)
        if (spelled := substitute(line, setting.definitions)) != line:
            rows.append(
                Row(
                    spelled,
                    Prose("definition of ")
                    + Prose.listing(sorted(line.free_symbols & setting.definitions.keys(), key=str)),
                )
            )
        if not rows and setting.value_of(subject) is not None:
            return setting.work.write(subject, [Row(setting.value_of(subject), Prose("given"))])
        start = len(setting.work.blocks)
        value = work_out(setting, subject, rows) if rows else derive(setting, subject)
        if not any(isinstance(block, Chain) for block in setting.work.blocks[start:]) and value == subject:
            raise setting.unsettled([subject])
        return value


def _summary(title: str, opening: str, closing: str) -> Callable[[Several], Solution]:
    def solve(question: Several) -> Solution:
        written = question.subjects[0].strip()
        if opening == "P(" and written.startswith(opening) and parse(written, is_working=True).kind == "run":
            question.subjects = [written[2:-1]]
        tree = parse(written, is_working=True)
        if opening in ("E[", "Var(") and tree.items[1:] and read_group(question.setting, written)[0][1:]:
            return _of_tuple(question, written, is_mean=opening == "E[")
        subject = question.average(opening, closing)
        question.begin(subject)
        return question.finish(title, subject, question.value(subject))

    return solve


def _of_tuple(question: Several, written: str, is_mean: bool) -> Solution:
    """The mean vector or the covariance matrix of several variables."""
    entries, given = read_group(question.setting, written)
    labels = [[mean(a, given)] if is_mean else [covariance(a, b, given) for b in entries] for a in entries]
    question.begin(*(label for row in labels for label in row))
    values = {label: question.value(label) for label in dict.fromkeys(label for row in labels for label in row)}
    subject, result = (Grid(*(GridRow(*map(show, row)) for row in labels)) for show in (S, values.get))
    solution = question.finish("Mean" if is_mean else "Covariance", subject, result)
    return replace(solution, answers=(equation(subject, solution.result),))


def correlation(question: Several) -> Solution:
    spread = question.average("Cov(", ")")
    (first, second), given = parts_of(spread)
    question.begin(spread)
    subject = Applied(Word.of("Corr"), first, Conditional(second, *given) if given else second)
    meaning = Quotient(spread, sqrt(Factors(*(average(Variance, [each], given) for each in (first, second)))))
    return question.finish("Correlation", subject, question.value(subject, meaning))


def moment(question: Several, central: bool) -> Solution:
    (statistic,), given = parts_of(first := question.average("E[", "]"))
    order = question.options.order(central)
    subject = average(Expectation, [(Factors(Terms(statistic, -first)) if central else statistic) ** order], given)
    question.begin(subject)
    return question.finish("Central moment" if central else "Moment", subject, question.value(subject))


def mgf(question: Several) -> Solution:
    (statistic,), given = parts_of(question.average("E[", "]"))
    work = question.setting.work
    work.argument = work.fresh("t s r")
    subject = average(Expectation, [exp(work.argument * statistic)], given)
    question.begin(subject)
    return question.finish("Moment generating function", subject, question.value(subject))


def _density(work: Work, law: Law) -> Solution:
    return probability.density(work, law, is_shown=True)


def _of_law(solver: Callable[..., Solution], **readers: Callable[[Question], Expr]) -> Callable[[Several], Solution]:
    """A verb that needs the subject's whole law, which is found first."""

    def solve(question: Several) -> Solution:
        setting, work = question.setting, question.setting.work
        options = {name: read(question.options) for name, read in readers.items()}
        (statistic,), given = parts_of(node := question.average("E[", "]"))
        question.begin(node)
        variable, law = laws.law_for(setting, substitute(statistic, setting.definitions), given, derive)
        if setting.leaves(*law.parameters):
            raise CannotDerive("give the condition a value, as in Y | X = x")
        preface = len(work.blocks)
        point = setting.point_for(variable, law.parameters)
        law = replace(law.substituted({law.variable: point}), name=work.fresh("g h q"), is_derived=True)
        law = replace(law, random=work.fresh("W V U") if given or not variable.is_Symbol else variable)
        if law.random != variable and solver is not _density:
            work.say("Let {} have the law of {}.", law.random, Conditional(variable, *given) if given else variable)
        work.laws[:] = [law]
        work.blocks += [law] * (solver is not _density)
        label = density_label(variable, point, list(setting.pins(given).items()))
        label = average(Probability, [equation(variable, point)], given) if law.discrete else label
        solution = question.completed(solver(work, law, **options))
        solution = replace(solution, preface=preface)
        return replace(solution, subject=label) if solution.target.kind == "density" else solution

    return solve


def _in_base(question: Several, title: str, subject: Expr, value: Expr, base: Expr | None) -> Solution:
    if base is not None and question.setting.leaves(base):
        raise InputError("the base must be a fixed number")
    if base is None or base is S.Exp1:
        return question.finish(title, subject, value, "nats")
    work = question.setting.work
    question.setting.premises += [Latex()(Compare(base, ">", 1))] * bool(base.free_symbols)
    # Only a whole number can be a subscript that reads back as the base.
    label = None if base.is_Integer else subject / log(base)
    if is_long(value):
        exact = Add(*(term / log(base) for term in value.args))
        label = in_base(replace(work, blocks=[]), subject, S.Zero, base, label)[0]
        rows = [
            Row(Quotient(briefly(value), log(base)), Prose("divide by {}", log(base)), sign="approx"),
            Row(briefly(exact), Prose("arithmetic"), sign="approx"),
        ]
        work.write(label, rows)
        subject, value = label, exact
    else:
        subject, value = in_base(work, subject, value, base, label)
    return question.finish(title, subject, value, "bits" if base == 2 else f"in base {text(base)}")


def entropy(question: Several) -> Solution:
    setting, base = question.setting, question.options.base()
    variables, given = read_group(setting, question.subjects[0])
    question.begin(*variables)
    require_conditions(setting, given)
    variables = [
        each if each.is_Symbol and not setting.sample_behind(each) else setting.name_for(each, "Z W V")
        for each in variables
    ]
    value = information.entropy(setting, variables, given)
    return _in_base(question, "Entropy", information.entropy_label(variables, given), value, base)


def mutual_information(question: Several) -> Solution:
    setting, base = question.setting, question.options.base()
    (first, early), (second, late) = (read_group(setting, subject) for subject in question.subjects)
    question.begin(*first, *second)
    value = information.mutual_information(setting, first, second, (*early, *late))
    return _in_base(
        question, "Mutual information", information.information_label(first, second, (*early, *late)), value, base
    )


def independent(question: Several) -> Solution:
    setting = question.setting
    (first, second), given = parts_of(node := question.average("Cov(", ")"))
    question.begin(node)
    left, right = (substitute(each, setting.definitions) for each in (first, second))
    truth = dependence.are_independent(setting, left, right, given)
    words = [first, Phrase.of("and"), second, Phrase.of("are independent" if truth else "are not independent")]
    answer = Said(*words, *([Phrase.of("given"), Listing(*given)] if given else []))
    claim = equation(node, 0) if setting.tested is None else setting.tested
    solution = question.finish("Independence", node, S(int(truth)), claim=claim)
    return replace(solution, truth=truth, answers=(answer,))


def bias(question: Several) -> Solution:
    setting, work = question.setting, question.setting.work
    (estimator,), _ = parts_of(centre := question.average("E[", "]"))
    truth = read_formula(setting, question.options.options["of"].place.text)
    # A small x stands for a value of X, unless a law has taken it for a parameter.
    owners = (setting.model.variable(symbol.name) for symbol in truth.free_symbols)
    if setting.leaves(truth) or any(map(setting.model.is_random, owners)):
        raise question.options.options["of"].error("what is estimated must be a fixed parameter")
    question.begin(centre, truth)
    name = estimator if estimator.is_Symbol else setting.name_for(estimator, "T U V")
    work.say("The mean of the estimator:")
    expected = question.value(Expectation(name))
    subjects = [Terms(Expectation(name), -truth), Variance(name), Expectation(Factors(Terms(name, -truth)) ** 2)]
    work.say("The bias:")
    offset = work.conclude(subjects[0], [Row(Terms(expected, -truth), Prose("from above"))])
    work.say("The variance:")
    spread = question.value(subjects[1])
    work.say("The mean squared error:")
    rows = [
        Row(Terms(subjects[1], Factors(subjects[0]) ** 2), Prose("variance plus squared bias")),
        Row(Terms(spread, Factors(offset) ** 2), Prose("from above")),
    ]
    values = [offset, spread, work.conclude(subjects[2], rows)]
    labels = [Applied(Word.of("Bias"), name), subjects[1], Applied(Word.of("MSE"), name)]
    solution = question.finish("Bias", Listing(*subjects), Listing(*values))
    return replace(solution, answers=tuple(map(equation, labels, solution.result.args)))


def prove(question: Several) -> Solution:
    setting, (written,) = question.setting, question.subjects
    tree = parse(written, is_working=True)
    if tree.kind != "relation" or len(tree.operators) != 1 or tree.operators[0] not in MIRRORED:
        raise tree.error("one identity or inequality is needed here, such as Var(2X) = 4 Var(X)")
    sign, sides = tree.operators[0], [read_written(setting, side.place.excerpt) for side in tree.operands]
    claim, truth = claims.settle(setting, sides, sign)
    solution = question.finish("Proof", claim.args[0], S(int(truth)), claim=claim)
    answer = as_sets(setting, claim) if truth else Phrase.of("the claim is false")
    return replace(solution, truth=truth, answers=(answer,))


SOLVERS: dict[str, Callable[..., Solution]] = {
    "mean": _summary("Mean", "E[", "]"),
    "variance": _summary("Variance", "Var(", ")"),
    "covariance": _summary("Covariance", "Cov(", ")"),
    "probability": _summary("Probability", "P(", ")"),
    "correlation": correlation,
    "moment": moment,
    "mgf": mgf,
    "density": _of_law(_density),
    "cdf": _of_law(probability.cdf),
    "quantile": _of_law(quantiles.quantile, level=Question.level),
    "mode": _of_law(partial(modes.mode, may_be_posterior=False)),
    "entropy": entropy,
    "mutual_information": mutual_information,
    "independent": independent,
    "bias": bias,
    "prove": prove,
}
