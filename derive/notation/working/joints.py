"""A joint law as one law for each variable, given those before it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from sympy import Basic, Expr, Matrix, S, Symbol, sqrt

from derive.core.algebra import polynomial
from derive.core.errors import CannotDerive
from derive.core.exact import exact_decimals, substitute
from derive.core.joint import Cell, Joint, JointDensity, JointGaussian, JointTable
from derive.core.law import Law, Piece, Span
from derive.core.logic import AnyOf, Compare, IsInteger, all_of, equation
from derive.core.model import Definition, Independence, Model, stem_of
from derive.core.nodes import Cases, Integral, Maximum, Minimum, depends, subexpressions
from derive.distributions.catalogue import law_of_family
from derive.notation.conditions import read_conditions
from derive.notation.syntax import Syntax
from derive.notation.typed_laws import heading_of
from derive.notation.working.long_tables import table_of
from derive.notation.working.reader import WorkingReader
from derive.notation.working.runs import flatten

_VALUE = Symbol("#value")


def declare_joint(variables: Sequence[Symbol], node: Syntax, after: Sequence[Syntax], model: Model) -> bool:
    """Whether it is a table, a Gaussian with explicit entries, or a density of two variables on a region."""
    if (joint := _read(tuple(variables), node, after, model)) is not None:
        add_joint(joint, model)
    return joint is not None


def add_joint(joint: Joint, model: Model) -> None:
    names, laws = [variable.name for variable in joint.variables], laws_of(joint)
    model.joints = [*(other for other in model.joints if not set(other.variables) & set(joint.variables)), joint]
    model.laws |= dict(zip(names, laws, strict=True))
    model.randoms |= set(map(stem_of, names))
    model.declared |= {*map(stem_of, names), *(stem_of(symbol.name) for law in laws for symbol in law.parameters)}
    # Each law mentions the variables that it depends on, so no other dependence is left.
    model.independences.append(Independence(frozenset(names)))


def laws_of(joint: Joint) -> list[Law]:
    if isinstance(joint, JointTable):
        return [_from_table(joint, position) for position in range(len(joint.variables))]
    if isinstance(joint, JointGaussian):
        return _from_gaussian(joint.variables, joint.mean, joint.covariance)
    assert isinstance(joint, JointDensity)
    return _from_density(joint)


def _read(variables: tuple[Symbol, ...], node: Syntax, after: Sequence[Syntax], model: Model) -> Joint | None:
    reader, items = WorkingReader(model), flatten(node)

    def entries(group: Syntax) -> Cell:
        if len(group.items) != len(variables):
            raise group.error(f"{len(variables)} values are needed here")
        return tuple(exact_decimals(reader.expression(item)) for item in group.items)

    if node.is_group("{", "\\{") and len({item.kind for item in node.items}) == 1:
        cells = [item.parts[0] if item.kind == "entry" else item for item in node.items]
        masses = [
            exact_decimals(reader.expression(each.parts[2])) if each.kind == "entry" else None for each in node.items
        ]
        places = [item.place for item in node.items]
        return table_of(variables, list(zip(map(entries, cells), masses, places, strict=True)), node.place)
    if len(items) == 2 and items[0].is_name("N", "Normal", "MultivariateNormal", "MVN") and len(items[1].items) == 2:
        mean, covariance = items[1].items
        if mean.is_group("(", "[") and covariance.is_group("(", "[") and len(covariance.items) == len(variables):
            matrix = _mirrored(Matrix([entries(row) for row in covariance.items]), model)
            return JointGaussian(variables, Matrix(entries(mean)), matrix)
    if (heading := heading_of(node)) and len(variables) == len(node.parts[0].parts[1].items) == 2:
        conditions = tuple(exact_decimals(condition) for condition, _ in read_conditions(after, reader))
        density = exact_decimals(reader.expression(heading.body))
        points = entries(node.parts[0].parts[1])
        if not all(point.is_Symbol for point in points) or points[0] == points[1]:
            raise node.parts[0].error("the arguments of a joint density must be two different letters")
        return JointDensity(variables, points, density, gaps_of(conditions), conditions)
    return None


def _mirrored(matrix: Matrix, model: Model) -> Matrix:
    """In a covariance matrix, S_21 is another name for S_12."""
    pairs = ((matrix[i, j], matrix[j, i]) for i in range(matrix.rows) for j in range(i))
    names = {a: b for a, b in pairs if a != b and a.is_Symbol and b.is_Symbol and sorted(a.name) == sorted(b.name)}
    model.definitions |= {below.name: Definition((), above) for below, above in names.items()}
    return matrix.xreplace(names)


def gaps_of(conditions: Sequence[Basic]) -> tuple[Expr, ...]:
    """What is positive where all of the inequalities hold."""
    nodes = [node for condition in conditions for node in subexpressions(condition)]
    links = [link for node in nodes if isinstance(node, Compare) for link in node.links]
    if any(isinstance(node, AnyOf | IsInteger) for node in nodes) or any(sign[0] not in "<>" for _, sign, _ in links):
        raise CannotDerive("a region must be given by inequalities that all hold together")
    gaps = (right - left if sign[0] == "<" else left - right for left, sign, right in links)
    return tuple(gap for gap in gaps if not gap.has(S.Infinity))


def _law(pieces: list[Piece], is_discrete: bool) -> Law:
    return Law(_VALUE, _VALUE, tuple(pieces), is_discrete, Symbol("p"))


def _from_table(table: JointTable, position: int) -> Law:
    earlier = table.variables[:position]
    if table.is_large:  # the evaluator goes through its cells instead
        values = table.marginal(table.variables[position : position + 1])
        return _law([Piece(S.NaN, Span.closed(value, value)) for (value,) in values], True)
    totals, branches = table.marginal(earlier), defaultdict(list)
    tests = {start: all_of([*map(equation, earlier, start)]) for start in totals}
    for (*start, value), mass in table.marginal(table.variables[: position + 1]).items():
        if mass != 0:
            branches[value].append((mass / totals[tuple(start)], tests[tuple(start)]))
    otherwise = [(S.Zero, S.true)] * bool(position)
    return _law([Piece(Cases.of(own + otherwise), Span.closed(value, value)) for value, own in branches.items()], True)


def _from_gaussian(variables: Sequence[Symbol], mean: Matrix, covariance: Matrix) -> list[Law]:
    laws = []
    for variable in variables:
        laws.append(law_of_family("Normal", (mean[0], covariance[0, 0])))
        slopes = covariance[1:, :1] / covariance[0, 0]
        mean, covariance = mean[1:, :] + slopes * (variable - mean[0]), covariance[1:, 1:] - slopes * covariance[:1, 1:]
    return laws


def _from_density(joint: JointDensity) -> list[Law]:
    (x, y), first, density, gaps = joint.points, joint.variables[0], joint.density, joint.gaps
    lows, highs = _bounds([gap for gap in gaps if depends(gap, y)], y)
    room = [high**2 if high == -low else high - low for low in lows for high in highs]
    inner, outer = (
        _span(lows, highs),
        _span(*_bounds([g for g in (*gaps, *room) if depends(g, x) and not depends(g, y)], x)),
    )
    marginal = Integral(density, y, inner.low, inner.high)
    conditional = Piece(substitute(density, {y: _VALUE}) / marginal, inner)
    return [
        _law([Piece(substitute(marginal, {x: _VALUE}), outer)], False),
        _law([conditional], False).substituted({x: first}),
    ]


def _bounds(gaps: list[Expr], variable: Symbol) -> tuple[list[Expr], list[Expr]]:
    """The lower and upper bounds that make each gap positive."""
    lows, highs = list[Expr](), list[Expr]()
    for gap in gaps:
        coefficients = polynomial(gap, variable) or {}
        lead, constant = coefficients.get(max(coefficients, default=0), gap), coefficients.get(0, S.Zero)
        if coefficients.keys() - {0} == {1} and lead.is_number:
            (lows if lead > 0 else highs).append(-constant / lead)
        elif coefficients.keys() == {0, 2} and lead.is_negative:
            lows.append(-sqrt(-constant / lead))
            highs.append(sqrt(-constant / lead))
        else:
            raise ValueError(f"write the region with {variable} alone on one side of each inequality")
    return lows, highs


def _span(lows: list[Expr], highs: list[Expr]) -> Span:
    return Span.closed(Maximum(*lows) if lows else S.NegativeInfinity, Minimum(*highs) if highs else S.Infinity)
