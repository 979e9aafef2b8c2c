"""Questions about several variables: the draws of a function of them, with its derived law or summary."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from sympy import Basic, Expr, S

from derive.api.pictures import laws, pairs
from derive.api.pictures.chance import Chance
from derive.api.pictures.means import approaching_normal
from derive.api.pictures.sampled import Shape, histogram, spread_marks
from derive.api.pictures.scene import NoPicture, Scene, number
from derive.core.data import Conditional
from derive.core.logic import Compare, equation
from derive.core.model import AVERAGES
from derive.core.nodes import Applied, Indicator, Probability, subexpressions
from derive.core.picture import Mark, Panel, Rule
from derive.core.solution import Prose
from derive.numeric.evaluator import Evaluator
from derive.numeric.quadrature import Unevaluable
from derive.topics.several.terms import parts_of


def panels(scene: Scene) -> list[Panel]:
    solution, verb = scene.solution, scene.verb
    if solution.target.kind != "several":
        return _derived_law(scene)
    if verb in ("entropy", "mutual_information"):
        return _information(scene)
    subject = solution.subject
    if verb == "correlation":
        _, first, second = subject.args
        second, *given = second.args if isinstance(second, Conditional) else (second,)
        return pairs.scattered(scene, first, second, given)
    statistics, conditions = parts_of(subject.args[1] if verb == "bias" else subject)
    if verb in ("covariance", "independent") and statistics[1:]:
        return pairs.scattered(scene, statistics[0], statistics[1], conditions)
    if verb == "probability":
        return _event(scene, statistics[0], conditions)
    if verb == "mean" and len(conditions) == 1 and (panel := pairs.regression(scene, statistics[0], conditions[0])):
        return [panel]
    return _summary(scene, statistics[0], conditions)


def _named(scene: Scene, statistic: Basic, given: tuple[Basic, ...]) -> str:
    scene.explain(statistic)
    return scene.show(Conditional(statistic, *given) if given else statistic)


def _subject_of_law(scene: Scene) -> tuple[Basic, tuple[Basic, ...]]:
    """The variable and the conditions whose law was derived, as the page states them."""
    solution = scene.solution
    random, label = solution.laws[0].random, solution.subject
    if isinstance(label, Probability) and solution.target.kind == "density":
        (event,), given = parts_of(label)
        return event.operands[0], given
    if solution.target.kind == "density":
        variable, point = label.args[0].args[1], label.args[1]
        if not isinstance(variable, Conditional):
            return variable, ()
        pins = zip(variable.args[1:], point.args[1:], strict=True)
        return variable.args[0], tuple(other if other == value else equation(other, value) for other, value in pins)
    said = [block.formulas for block in solution.blocks[solution.preface :][:1] if isinstance(block, Prose)]
    meaning = said[0][1] if said and said[0][:1] == (random,) else random
    return (meaning.args[0], meaning.args[1:]) if isinstance(meaning, Conditional) else (meaning, ())


def _derived_law(scene: Scene) -> list[Panel]:
    solution = scene.solution
    variable, given = _subject_of_law(scene)
    chance = Chance(scene, [variable], given)
    evaluator = Evaluator(chance.point | chance.names, solution.laws)
    try:
        (draws,) = chance.draws(variable)
        scene.note("The draws are simulated from the declared laws, and not from the answer.")
    except Unevaluable:
        draws = None
        scene.note(
            "The condition could not be simulated, so the draws come from the derived law and are no check on it."
        )
    shape = laws.shape_of(scene, solution.laws[0], evaluator, draws)
    shape = replace(shape, names=pairs.names_among(chance, shape.draws))
    return laws.summarised(scene, evaluator, shape, _named(scene, variable, given))


def _information(scene: Scene) -> list[Panel]:
    label = next(node for node in subexpressions(scene.solution.subject) if isinstance(node, Applied))
    nodes = [node for argument in label.args[1:] for node in subexpressions(argument)]
    given = tuple(node for node in nodes if isinstance(node, Compare))
    fixed = {symbol for condition in given for symbol in condition.free_symbols}
    variables = list(dict.fromkeys(node for node in nodes if node.is_Symbol and node not in fixed))
    if len(variables) == 2:
        return pairs.scattered(scene, variables[0], variables[1], given)
    if len(variables) != 1:
        raise NoPicture("it is about more than two variables")
    chance = Chance(scene, variables, given)
    shape = Shape.of(*chance.draws(*variables))
    scene.note_value(scene.result(chance.arguments))
    return [
        histogram(
            scene, replace(shape, names=pairs.names_among(chance, shape.draws)), _named(scene, variables[0], given)
        )
    ]


def _summary(scene: Scene, statistic: Expr, given: tuple[Basic, ...]) -> list[Panel]:
    solution, verb = scene.solution, scene.verb
    if verb == "mgf":
        statistic = statistic.args[0].xreplace({solution.argument: S.One})
    truth = [-solution.subject.args[0].args[1]] if verb == "bias" else []
    chance = Chance(scene, [statistic, *truth], given)
    (draws,), arguments = chance.draws(statistic), chance.arguments
    name, marks = _named(scene, statistic, given), list[Mark]()
    if verb == "mgf":
        curve = laws.generating(
            scene, draws, lambda t: np.broadcast_to(scene.result(arguments | {solution.argument: t}), t.shape)
        )
        return [histogram(scene, Shape.of(draws), name), curve]
    value = scene.result(arguments)
    if verb == "bias":
        target = float(chance.simulation.evaluator().value(chance.read(truth[0])))
        marks = spread_marks(target + value["bias"], value["variance"], f"the variance is {number(value['variance'])}")
        marks.append(Rule((target,), f"true {scene.valued(truth[0], target)}", "third"))
    elif verb in ("variance", "covariance"):
        marks = spread_marks(draws.mean(), value, scene.valued(solution.subject, value), "their mean")
    else:
        marks = [Rule((float(value),), scene.valued(solution.subject, value))]
    return approaching_normal(scene, chance, draws, name, marks) or [histogram(scene, Shape.of(draws), name, marks)]


def _event(scene: Scene, event: Basic, given: tuple[Basic, ...]) -> list[Panel]:
    comparisons = [node for node in subexpressions(event) if isinstance(node, Compare)]
    if not comparisons or event.has(*AVERAGES):
        raise NoPicture("its events are not about variables with a law")
    chance = Chance(scene, [Indicator(event)], given)
    sides = (side for each in comparisons for side in each.operands)
    quantities = list(dict.fromkeys(side for side in sides if any(map(chance.is_random, side.free_symbols))))
    label = scene.valued(scene.solution.subject, scene.result(chance.arguments))
    variables = sorted((s for s in event.free_symbols if chance.is_random(s)), key=str)
    if len(variables) == 2 and not (set(map(str, variables)) & chance.model.lengths.keys()):
        return [pairs.with_event(scene, chance, variables, event, label)]
    if len(quantities) == 2 and event == comparisons[0] and len(event.operands) == 2:
        quantities = [quantities[0] - quantities[1]]
    if len(quantities) != 1:
        raise NoPicture("its event is about more than two quantities")
    draws, inside = chance.draws(quantities[0], Indicator(event))
    shape, name = Shape.of(draws), _named(scene, quantities[0], given)
    shape = replace(shape, names=pairs.names_among(chance, draws))
    marks = [shape.counted(shape.window(), f"{label}; {inside.mean():.2%} of the draws", "answer", inside > 0)]
    return approaching_normal(scene, chance, draws, name, marks) or [histogram(scene, shape, name, marks)]
