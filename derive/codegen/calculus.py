"""A calculation on arrays as the source of one NumPy function."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sympy import Basic, Expr, S, Symbol

from derive.codegen.function import Generated, compiled
from derive.codegen.program import INDENT
from derive.codegen.python import identifier
from derive.codegen.tensors import Compiler
from derive.core.algebra import linear
from derive.core.calculation import Calculation, Compiled, Definite, Descent, Search, Semidefinite, for_all
from derive.core.products import replaced, shaped
from derive.core.space import Space, arrays_in
from derive.core.tensors import SCALAR, Array, Blocks, Gathered, Shape, names_in, shape_of, stem_of
from derive.rules.matrices.stability import stabilising

# With none of these, no floating-point warning can arise from ordinary numbers.
_MAY_WARN = re.compile(r"np\.(log|exp|sqrt|where|arc|tan\()|/ (?![nN\d]\b)|\*\*[^2]")


def made_safe(formula: Expr) -> Expr:
    return [formula, *(form for form, _ in stabilising(formula))][-1]


@dataclass
class Source:
    calculation: Calculation
    is_stabilised: bool = True

    def __post_init__(self) -> None:
        self.space: Space = self.calculation.space
        # A given value that holds other names cannot be a default, so it is written in.
        self.inlined = {name: value for name, value in self.space.values.items() if names_in(value)}

    def ready(self, formula: Basic) -> Expr:
        formula = self.space.inlined(formula)
        formula = replaced(formula, self.inlined) if self.inlined else formula
        return made_safe(formula) if self.is_stabilised else formula

    def returning(self, template: str, formulas: Sequence[tuple[Basic, Shape]]) -> list[str]:
        """Lines that end by returning the formulas' values, each with its shape."""
        compiler, values = Compiler(self.space), []
        for formula, shape in formulas:
            ready = self.ready(formula)
            if ready is S.Zero and shape != SCALAR:
                lengths = "".join(f"{compiler.size(length)}, " for length in shape[: 1 + (shape[1] != 1)])
                values.append(f"np.zeros(({lengths.rstrip()}), kind_)")
                continue
            ready = shaped(ready, shape)
            code = compiler.full(ready, compiler.axes_for(ready)).code
            is_own = any(code == name or code.startswith(f"{name}.") for name in compiler.code.names.values())
            code += "[None]" * (shape[0] is S.One and shape != SCALAR)
            values.append(code if is_own else f"kind_.type({code})" if ready.is_number else f"+{code}")
        lines, result = compiler.code.lines(template.format(*values))
        return [*lines, f"return {result}"]

    def local(self, name: str, parameters: Iterable[str], body: Sequence[str]) -> list[str]:
        return [f"def {name}({', '.join(parameters)}):", *(INDENT + line for line in body)]

    def _of_point(self, name: str, formulas: Sequence[Expr], variables: Sequence[Expr], is_listed: bool) -> list[str]:
        shapes = map(shape_of, variables if is_listed else formulas)
        template = _listing(formulas) if is_listed else "{}"
        return self.local(
            name, map(_name, variables), self.returning(template, list(zip(formulas, shapes, strict=True)))
        )

    def _zeros(self, variables: Sequence[Expr]) -> str:
        size = Compiler(self.space).size
        shapes = (tuple(size(n) for n in shape_of(variable) if n != 1) for variable in variables)
        return "[" + ", ".join(f"({', '.join(shape)}{',' * (len(shape) == 1)})" for shape in shapes) + "]"

    def searching(self, search: Search) -> list[str]:
        variables = search.variables
        lines = self._of_point("value_", [search.smooth], variables, False)
        lines += self._of_point("gradient_", search.gradients, variables, True)
        lines += self._of_point("hessian_", [search.hessian], variables, False)
        arguments = f"value_, gradient_, hessian_, {self._zeros(variables)}"
        if search.penalties:
            weights = self.returning(_listing(search.penalties), [(each, SCALAR) for each in search.penalties])
            lines += self.local("penalties_", [], weights)
            arguments += ", penalties_()"
        return [*lines, f"{', '.join(map(_name, variables))}, = optimisers.minimum({arguments})"]

    def descending(self, descent: Descent) -> list[str]:
        variables = self.calculation.variables
        lines = self._of_point("value_", [self.calculation.formula], variables, False)
        lines += self._of_point("gradient_", descent.gradients, variables, True)
        options = [f'"{descent.method}"', "rate_", "steps"]
        if descent.hessian is not None:
            lines += self._of_point("hessian_", [descent.hessian], variables, False)
            options.append("hessian=hessian_")
        if descent.batch is not None:
            data = list(
                dict.fromkeys(a.whole for f in descent.estimates for a in arrays_in(f) if a.axes[0] == descent.batch)
            )
            names = ", ".join(map(_name, data))
            body = self.returning(
                _listing(variables),
                list(zip(descent.estimates, map(shape_of, variables), strict=True)),
            )
            lines += self.local(
                "estimate_", [*map(_name, variables), names], [f"{_name(descent.batch)} = len({_name(data[0])})", *body]
            )
            options.append(f"batches=optimisers.Batches(estimate_, [{names}], batch)")
        options += ["momentum=momentum_"] * (descent.method == "momentum")
        settings = self.returning("{}, {}", [(descent.rate, SCALAR), (descent.momentum, SCALAR)])
        lines += [*settings[:-1], settings[-1].replace("return", "rate_, momentum_ =")]
        lines.append(
            f"run_ = optimisers.descend(value_, gradient_, {self._zeros(variables)}, start, {', '.join(options)})"
        )
        return [*lines, "if keep_run:", f"{INDENT}return run_", f"{', '.join(map(_name, variables))}, = run_.last"]

    def guard(self, refusal: str) -> list[str]:
        """Outside its conditions a result is nan."""
        tests, formulas = [], []
        for condition in (*self.calculation.requirements, *self.calculation.guards):
            is_matrix = isinstance(condition, Definite)
            condition = condition if is_matrix else for_all(condition)
            formulas.append((condition.args[0] if is_matrix else condition, shape_of(condition)))
            tests.append(
                f"arrays.is_definite({{}}{', allows_zero=True' * isinstance(condition, Semidefinite)})"
                if is_matrix
                else "np.all({})"
            )
        if not tests:
            return []
        *lines, test = self.returning(" and ".join(tests), formulas)
        return [*lines, f"if not ({test.removeprefix('return ')}):", f"{INDENT}return {refusal}"]

    def body(self) -> list[str]:
        calculation = self.calculation
        outputs = {**calculation.outputs, **calculation.computable}
        shapes = [shape_of(calculation.claims.get(key, formula)) for key, formula in outputs.items()]
        template = "{}" if "" in outputs else "{{" + ", ".join(f'"{key}": {{}}' for key in outputs) + "}}"
        nans = (f"np.full({self._zeros([Array.named('#', *shape)])[1:-1]}, np.nan)[()]" for shape in shapes)
        lines = self.guard(template.format(*nans))
        lines += self.searching(calculation.search) if calculation.search else []
        lines += self.descending(calculation.descent) if calculation.descent else []
        if (index := self.open_index) is not None:
            variable, (formula,) = calculation.variables[0], outputs.values()
            first, end = self.space.ends(variable, variable.indices.index(index))
            every = Gathered(shaped(formula, shapes[0]), index, first, end)
            *lines, last = self.returning("{}", [(every, shape_of(every))])
            chosen = f"every_[arrays.places({_name(index)}, {first}, len(every_))]"
            return [
                *lines,
                last.replace("return", "every_ ="),
                f"return every_ if {_name(index)} is None else {chosen}",
            ]
        return lines + self.returning(template, list(zip(outputs.values(), shapes, strict=True)))

    @property
    def open_index(self) -> Symbol | None:
        """The j of a derivative by wⱼ. Left out, it gives them all."""
        variable, *others = self.calculation.variables or [S.Zero]
        indices = [index for index in getattr(variable, "indices", ()) if index.is_Symbol]
        is_first = self.calculation.kind == "equal" and not others and len(indices) == 1
        return indices[0] if is_first and shape_of(next(iter(self.calculation.claims.values())))[1] == 1 else None

    def arguments(self) -> list[Expr]:
        """The variables first, and then the other names in alphabetical order."""
        calculation, space = self.calculation, self.space
        formulas = [
            *calculation.variables,
            calculation.formula,
            *calculation.constraints,
            *calculation.outputs.values(),
        ]
        formulas += [calculation.descent.rate, calculation.descent.momentum] if calculation.descent else []
        formulas = [replaced(space.inlined(formula), self.inlined) for formula in formulas]
        present = set().union(*map(names_in, formulas))
        present -= set() if calculation.kind in ("equal", "convexity") else {stem_of(v) for v in calculation.variables}
        first = [stem_of(variable) for variable in calculation.variables]
        order = sorted(
            present, key=lambda name: (first.index(name) if name in first else len(first), name.name.lower(), name.name)
        )
        return [space.arrays.get(symbol, symbol) for symbol in order]


def by_name(generated: Generated) -> Compiled:
    spelled = {str(stem_of(name)): _name(name) for name in generated.parameters}

    def function(**arguments: Any) -> Any:
        return generated.function(**{spelled.get(key, key): value for key, value in arguments.items()})

    return Compiled(function, generated.parameters)


def _listing(formulas: Sequence[Expr]) -> str:
    return f"[{', '.join(['{}'] * len(formulas))}]"


def _name(name: Expr) -> str:
    return identifier(stem_of(name))


def _default(value: Expr) -> str:
    if not isinstance(value, Blocks):
        return repr(float(value))
    rows = [tuple(map(float, row)) for row in value.args]
    return repr(tuple(row[0] for row in rows) if len(rows[0]) == 1 else tuple(rows))


def _shape(array: Expr) -> str:
    size = Compiler(Space()).size
    lengths = [str(n).replace("lambda", "lambda_") if not n.is_Symbol else size(n) for n in getattr(array, "axes", ())]
    return f"({', '.join(lengths)}{',' * (len(lengths) == 1)})"


def _prologue(needed: list[Expr], has_arrays: bool) -> tuple[list[str], set[Symbol]]:
    """Convert the arguments, read the sizes off them, and check every shape. Returns the sizes too."""
    if not needed:
        return [], set()
    names = ", ".join(map(_name, needed))
    lines = [f"{names}{',' * (len(needed) == 1)} = arrays.floats({names})"]
    if not has_arrays:
        return lines, set()
    sizes: set[Symbol] = set()
    reads, tests = [], []
    for each in sorted(needed, key=lambda each: -len(getattr(each, "axes", ()))):
        name, axes = _name(each), getattr(each, "axes", ())
        if axes and all(length.is_Symbol for length in axes) and len(set(axes) - sizes) == len(axes):
            reads.append(f"{_shape(each)[1:-1]} = {name}.shape if {name}.ndim == {len(axes)} else {(-1,) * len(axes)}")
            tests.append(f"{_name(axes[0])} < 0")
            sizes |= set(axes)
            continue
        for axis, length in enumerate(axes):
            for size in length.free_symbols - sizes if len(length.free_symbols) == 1 else ():
                if (line := linear(length, size)) and line[0] == 1:
                    found = f"{name}.shape[{axis}]" + f" - {line[1]}" * (line[1] != 0)
                    reads.append(f"{_name(size)} = {found} if {name}.ndim > {axis} else -1")
                    sizes.add(size)
        tests.append(f"{name}.shape != {_shape(each)}" if axes else f"{name}.ndim")
    wanted = ", ".join(f"{_name(each)}=({_name(each)}, {_shape(each)!r})" for each in needed)
    return [*lines, *reads, f"if {' or '.join(tests)}:", f"{INDENT}raise arrays.clash({wanted})"], sizes


def generate_calculation(calculation: Calculation, name: str, summary: str, is_stabilised: bool = True) -> Generated:
    source = Source(calculation, is_stabilised)
    body, space, index = source.body(), calculation.space, source.open_index
    words = set(re.findall(r"\w+", "\n".join(body)))
    every = [each for each in source.arguments() if each != index]
    arrays = [each for each in every if isinstance(each, Array)]
    every = [each for each in every if each not in space.sizes]
    needed = [each for each in every if _name(each) in words]
    for array in arrays:  # an array may be needed for its size alone
        known = {size for each in needed for length in getattr(each, "axes", ()) for size in length.free_symbols}
        needed += [array] * any(
            size not in known and _name(size) in words for n in array.axes for size in n.free_symbols
        )
    lines, sizes = _prologue(needed, bool(space.arrays))
    unread = sorted({size for size in space.sizes if _name(size) in words} - sizes, key=str)
    unread = [size for size in unread if calculation.descent is None or size != calculation.descent.batch]
    lines += [f"{_name(size)} = int({_name(size)})" for size in unread]
    lines += [f"kind_ = {f'{_name(needed[0])}.dtype' if needed else 'np.dtype(float)'}"] * ("kind_" in words)
    defaults = {
        each: _default(space.values[each]) if each in space.values else "None"
        for each in (*every, *unread)
        if each in space.values or each not in (*needed, *unread)
    }
    signature = [_name(each) + (f"={defaults[each]}" if each in defaults else "") for each in (*every, *unread)]
    signature += [f"{_name(index)}=None"] if index is not None else []
    if descent := calculation.descent:
        signature += [
            f"start={descent.start!r}",
            f"steps={descent.steps}",
            *([f"batch={space.values[descent.batch]}"] if descent.batch else []),
            "keep_run=False",
        ]
    is_ordered = sorted(signature, key=lambda part: "=" in part) == signature
    text = "".join(f"{INDENT}{line}\n" for line in (*lines, *body))
    code = f'def {name}({", ".join(signature if is_ordered else ["*", *signature])}):\n    """{summary}"""\n{text}'
    is_quiet = bool(_MAY_WARN.search(text)) or calculation.kind != "equal"
    return Generated(
        *compiled('@np.errstate(all="ignore")\n' * is_quiet + code, name),
        (*every, *unread, *[index] * (index is not None)),
    )
