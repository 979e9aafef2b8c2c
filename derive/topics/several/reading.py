"""From the text of a question about several variables to its setting, and to formulas in plain terms.

The reader of documents gives the structure. Each single law is read again strictly, as any question's is.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from sympy import Basic, Expr, S, Symbol, log

from derive.core import forms
from derive.core.errors import CannotDerive, InputError, Place
from derive.core.exact import exact_decimals, map_args, substitute
from derive.core.facts import Facts
from derive.core.forms import Element, Labelled, Optimum, Pinned
from derive.core.law import with_branch
from derive.core.logic import AllOf, Compare, IsInteger, equation
from derive.core.model import AVERAGES, MOMENTS, Independence, Model, as_density, key_of, stem_of
from derive.core.nodes import Applied, Probability, Sum, contains, subexpressions
from derive.core.scope import Scope
from derive.notation.declarations import read_law, without_subject
from derive.notation.expressions import name_of
from derive.notation.printing import text
from derive.notation.strictly import pointing_at
from derive.notation.syntax import Syntax, parse, without_guard
from derive.notation.vocabulary import GREEK
from derive.notation.working import declarations
from derive.notation.working.events import sections_of
from derive.notation.working.laws import case_in
from derive.notation.working.long_tables import long_table
from derive.notation.working.reader import WorkingReader
from derive.topics.several.setting import INDEX, Setting
from derive.topics.several.terms import Given, average, parts_of, together
from derive.topics.work import Work

_UNSUPPORTED = (forms.Transpose, forms.Grid, forms.Unknown, forms.Derivative, forms.Norm, forms.Product, forms.Listed)


def labels_in(lines: Sequence[str]) -> set[str]:
    """The words in the cells of a joint table, such as (rain, late)."""
    cells = (
        cell for line in lines if "~" in line or "\\sim" in line for cell in re.findall(r"[{,]\s*\(([^()]*)\)", line)
    )
    words = (re.sub(r"\\(text|mathrm)|[{}\s]", "", item) for cell in cells for item in cell.split(","))
    return {word for word in words if re.fullmatch("[A-Za-z]{2,}", word) and word not in GREEK}


def with_labels(text: str, labels: set[str]) -> str:
    """Each label as one upright name."""
    if not labels:
        return text
    word = r"\\(?:text|mathrm)\{(\w+)\}|(?<![\\\w])([A-Za-z]+)"
    return re.sub(word, lambda m: rf"\mathrm{{{m[1] or m[2]}}}" if (m[1] or m[2]) in labels else m[0], text)


def read_setting(lines: Sequence[str], subjects: Sequence[str]) -> Setting:
    model = Model()
    lines = declarations.in_order(lines, model)
    trees = [declarations.tree_of(line) for line in lines]
    for line in lines:
        with pointing_at(line):
            declarations.declare(line, model)
    if model.shapes:
        raise CannotDerive("this question is not supported for vectors and matrices")
    texts = [*trees, *(parse(subject, is_working=True) for subject in subjects)]
    scope = Scope(symbols={Symbol(n.value) for tree in texts for n in tree.walk() if n.kind == "NAME"})
    scope.uses_decimals = any(n.kind == "NUMBER" and "." in n.value for tree in texts for n in tree.walk())
    scope.uses_decimals |= any(long_table(line) and "." in line for line in lines)
    setting = Setting(Work(scope), model, list(map(_as_printed, lines)), joints=list(model.joints))
    statements = [items for tree in trees for items in declarations.statements_of(tree)]
    _note_samples(setting, texts)
    _read_ranges(setting)
    for items in statements:
        if (position := declarations.law_among(items)) is not None:
            _read_law(setting, items, position)
    for items in statements:
        if len(items) == 1 and items[0].kind == "relation" and items[0].operators == ["="]:
            _read_equation(setting, items[0])
    stated = (node.args[0] for node, value in model.constraints.items() if isinstance(node, Probability) and value == 0)
    setting.disjoint = [
        event for event in stated if isinstance(event, AllOf) and any("disjoint" in line for line in lines)
    ]
    return setting


def _as_printed(line: str) -> str:
    """The rows print r1 as r_1, and a reader must see that they are one name."""
    return re.sub(r"(?<![\w.\\])(?<!mathrm\{)(?<!text\{)(?!log)([A-Za-z]+)(\d+)\b", r"\1_{\2}", " ".join(line.split()))


def _note_samples(setting: Setting, texts: Sequence[Syntax]) -> None:
    model = setting.model
    below = (node for tree in texts for node in tree.walk() if node.kind == "subscript")
    indexed = {name[:-2] for node in below if (name := name_of(node)) and name[-2:] in ("_i", "_j")}
    setting.samples = {stem for stem in (*model.lengths, *indexed) if model.is_random(stem)}
    # The reader of documents marks a joint law, and a conditional sample, as independent once their laws are met.
    joined = [frozenset(map(str, joint.variables)) for joint in model.joints]
    for statement in model.independences:
        laws = [law for name in statement.names if (law := model.laws.get(name))]
        parents = {s.name for law in laws for s in law.parameters if model.is_random(s.name)}
        is_sample = len(statement.names) == 1
        if statement.names not in joined or statement.given:
            setting.independences.append(Independence(statement.names, frozenset(parents)) if is_sample else statement)
    is_iid = any("iid" in premise.replace(".", "") for premise in setting.premises)
    independent = {stem_of(name) for statement in setting.independences for name in statement.names if "*" in name}
    setting.identical = model.identical & independent if is_iid else set()


def _read_ranges(setting: Setting) -> None:
    model, scope = setting.model, setting.work.scope
    ranges = [exact_decimals(c) for c, keys in model.conditions.items() if "*" not in "".join(keys)]
    sizes = {symbol for stem in setting.samples for symbol in setting.length(stem).free_symbols}
    for size in sorted(sizes - setting.leaves(*sizes), key=str):
        ranges += [IsInteger(size), Compare(size, ">=", 1)]
    ranges += [IsInteger(Symbol(name)) for name in sorted(model.integers)]
    scope.facts = Facts().assume(*(condition for condition in ranges if not contains(condition, *MOMENTS)))
    for name, definition in model.definitions.items():
        if not contains(definition.body, *MOMENTS) and "*" not in name and name not in model.functions:
            meaning = plain(setting, definition.body)
            (setting.definitions if setting.leaves(meaning) else scope.definitions)[Symbol(name)] = meaning
    for name in list(setting.definitions):
        model.randoms.add(name.name)
    for _ in setting.definitions:
        setting.definitions = {n: substitute(m, setting.definitions) for n, m in setting.definitions.items()}


def _read_law(setting: Setting, items: Sequence[Syntax], position: int) -> None:
    model, scope = setting.model, setting.work.scope
    nodes = [*items[:position], without_guard(items[position]).parts[0]]
    bar = next((index for index, node in enumerate(nodes) if node.kind == "given"), len(nodes))
    subjects = declarations.subjects_in([*nodes[:bar], *(node.parts[0] for node in nodes[bar : bar + 1])], model)
    if len(set(subjects)) < len(subjects):
        raise nodes[0].error("a variable is listed twice here")
    if setting.joint_of(set(subjects)) and (len(subjects) > 1 or nodes[0].is_group("(")):
        if setting.joined & set(subjects) or any(each in setting.laws or setting.member(each) for each in subjects):
            raise nodes[0].error("a law is declared twice for one of these variables")
        setting.joined |= set(subjects)
        return
    if len(subjects) > 1 and nodes[0].is_group("(") and any(setting.joint_of({each}) for each in subjects):
        raise nodes[0].error("a law is declared twice for one of these variables")
    for subject in subjects:
        variable = Element(subject.args[0], INDEX) if isinstance(subject, Element) else subject
        case, earlier = case_in(nodes[bar:], model), setting.laws.get(variable)
        cases = dict(earlier.branches) if earlier else {}
        if case is not None and any(other.args[0] != case.args[0] for other in cases):
            raise nodes[0].error("the cases of one law must be values of the same variable")
        is_new_case = case is not None and cases and case not in cases
        if (earlier and not is_new_case) or setting.joint_of({variable}) or variable in setting.definitions:
            raise nodes[0].error("this variable's law is declared twice")
        stem = Symbol(stem_of(key_of(variable)))
        suffix = f"_{len(setting.laws) + 1}" * bool(model.laws.keys() - {key_of(variable)})
        with_no_points = replace(scope, symbols=scope.symbols - {Symbol(stem.name.lower())} | _parameters(model))
        law = read_law(
            [without_subject(items[position]), *items[position + 1 :]], with_no_points, random=stem, suffix=suffix
        )
        scope.symbols |= law.letters.keys()
        scope.facts = with_no_points.facts
        values = {s: Symbol(name) for s in law.parameters if model.is_random(name := model.variable(s.name))}
        if bar == len(nodes) and (unclear := sorted((s for s in values if values[s] not in (s, stem)), key=str)):
            value, owner = unclear[0], values[unclear[0]]
            raise nodes[0].error(f"{value} is a value of {owner}; write {stem} | {owner} ~ ..., or use another letter")
        law = law.substituted(values if bar < len(nodes) else {})
        random = Symbol(f"{stem}_{INDEX}") if isinstance(variable, Element) else variable
        law = replace(law, random=random)
        setting.laws[variable] = law if case is None else with_branch(earlier, case, law)
        if isinstance(variable, Element) and not any(s.name.endswith(f"_{INDEX}") for s in law.parameters):
            setting.identical.add(stem.name)
        if _is_circular(setting, variable):
            raise nodes[0].error("this law depends on itself")


def _parameters(model: Model) -> set[Symbol]:
    return {symbol for law in model.laws.values() for symbol in law.parameters}


def _is_circular(setting: Setting, variable: Expr) -> bool:
    reached = setting.parents(variable)
    for _ in setting.laws:
        reached |= {parent for each in reached for parent in setting.parents(each)}
    return variable in reached


def _read_equation(setting: Setting, node: Syntax) -> None:
    try:
        left, right = (WorkingReader(setting.model).expression(side) for side in node.operands)
    except ValueError:  # it names a law
        return
    if not contains(left, *MOMENTS):
        return
    left, right = (substitute(plain(setting, side), setting.definitions) for side in (left, right))
    if isinstance(left, AVERAGES):  # E[Y | X = x] = 2x holds for every x
        statistics, given = parts_of(left)
        anywhere = {v: name for name, v in setting.pins(given).items() if str(v) == str(name).lower() != str(name)}
        held = {equation(name, value): name for value, name in anywhere.items()}
        left = average(type(left), [substitute(s, anywhere) for s in statistics], [held.get(c, c) for c in given])
        right = substitute(right, anywhere)
    members = {part: member for part in subexpressions(left) if (member := setting.member(part))}
    if len(members) == 1:
        ((part, (stem, _)),) = members.items()
        left = substitute(left, {part: Element(Symbol(stem), INDEX)} if stem in setting.identical else {})
    if left.is_Pow and left.exp is S.Half and isinstance(left.base, AVERAGES):
        left, right = left.base, right**2
    if not isinstance(left, AVERAGES) or contains(right, *MOMENTS):
        setting.equations.append((left, right))
    elif len(members) == 1 and stem in setting.identical and right.has(INDEX):
        raise node.error("identically distributed variables cannot have moments that change with the index")
    elif setting.known.setdefault(left, right) != right:
        raise node.error("this contradicts an earlier declaration")


def read_formula(setting: Setting, text: str, opening: str = "", closing: str = "") -> Expr:
    return plain(setting, read_written(setting, text, opening, closing))


def read_written(setting: Setting, text: str, opening: str = "", closing: str = "") -> Expr:
    """The text, with any operator put around it. An error points into the text alone."""
    with pointing_at(text):
        try:
            written = WorkingReader(setting.model).expression(parse(f"{opening}{text}{closing}", is_working=True))
        except InputError as error:
            start, end = (error.place.start, error.place.end) if error.place else (0, len(text))
            raise InputError(error.message, Place(text, max(0, start - len(opening)), end - len(opening))) from None
    return written


def read_group(setting: Setting, text: str) -> tuple[list[Expr], Given]:
    """X, Y | Z: some variables, and the conditions."""
    with pointing_at(text):
        first, given, _ = sections_of(parse(f"({text})", is_working=True))
        nodes = [item for node in first for item in (node.items if node.is_group("(") else (node,))]
        variables = [read_formula(setting, node.place.excerpt) for node in nodes]
        conditions = ", ".join(node.place.excerpt for node in given)
        return variables, parts_of(read_formula(setting, conditions, "E[1 | ", "]"))[1] if given else ()


def plain(setting: Setting, formula: Basic) -> Expr:
    """With ordinary arithmetic, conditions as in `terms`, and each sum's limits stated."""

    def condition(node: Basic) -> Basic:
        if not isinstance(node, Pinned):
            return convert(node)
        variable, value = map(convert, node.args)
        if variable != value and variable in value.free_symbols:
            raise CannotDerive(f"a condition needs a value here, as in {text(value)} = 1, or must be one variable")
        return variable if variable == value else equation(variable, value)

    def convert(node: Basic) -> Basic:
        if isinstance(node, _UNSUPPORTED):
            raise CannotDerive(f"no rule for several variables handles a {type(node).__name__.lower()}")
        if isinstance(node, Labelled):
            return convert(node.args[1])
        if isinstance(node, forms.Density) and (density := as_density(node)) is not None:
            event = together(map(condition, density.pins))
            return average(Probability, [event], [*map(condition, density.given)])
        if isinstance(node, AVERAGES):
            count = 2 if isinstance(node, forms.Covariance) else 1
            given = node.args[count].args if node.args[count:] else ()
            return average(type(node), map(convert, node.args[:count]), [*map(condition, given)])
        if isinstance(node, AllOf):
            return together(map(convert, node.args))
        if isinstance(node, Pinned):
            return condition(node)
        if isinstance(node, Sum | forms.SumOver | Optimum):
            return _over_sample(setting, node.func(convert(node.body), node.variable, *map(convert, node.args[2:])))
        if definition := setting.model.functions.get(str(node.args[0])) if isinstance(node, Applied) else None:
            return convert(substitute(definition.body, definition.bindings(node.args[1:])))
        if isinstance(node, log) and node.args[1:]:
            return log(convert(node.args[0])) / log(convert(node.args[1]))
        if node.is_Symbol and "_order" in node.name:
            return _order_statistic(setting, node)
        return setting.work.scope.definitions.get(node, node) if node.is_Symbol else map_args(node, convert)

    return _evaluated(exact_decimals(convert(formula)))


def _evaluated(formula: Basic) -> Basic:
    """The reader of documents keeps each function as it is written."""
    inner = map_args(formula, _evaluated)
    return inner.func(*inner.args) if inner.is_Function and not inner.is_number else inner


def _over_sample(setting: Setting, node: Basic) -> Expr:
    members = (setting.member(part) for part in subexpressions(node.body))
    stem = next((member[0] for member in members if member and member[1] == node.variable), "")
    limits = node.args[-2:] if len(node.args) > 3 else (S.One, setting.length(stem))
    index = INDEX if node.variable.name == "ı" and not node.body.has(INDEX) else node.variable
    body = substitute(node.body, {node.variable: index})
    if not isinstance(node, Optimum):
        setting.ranges[index] = limits
        return Sum(body, index, *limits)
    if not stem or isinstance(node, forms.ArgOptimum) or node.args[2] == 0 or limits != (1, setting.length(stem)):
        raise CannotDerive("only the least and the greatest of a whole sample are supported")
    return Optimum(body, index, node.args[2])


def _order_statistic(setting: Setting, name: Symbol) -> Expr:
    stem, _, rank = name.name.partition("_order")
    if stem not in setting.samples or rank not in ("1", str(setting.length(stem))):
        raise CannotDerive("of the order statistics, only the least and the greatest are supported")
    return Optimum(Element(Symbol(stem), INDEX), INDEX, -1 if rank == "1" else 1)
