"""Random formulas on vectors and matrices, each as LaTeX and as a plain NumPy function of a dict of values."""

import numpy as np
from scipy import special

SIZES = {"n": 4, "d": 3, "k": 2}
SHAPES = {"w": "d", "u": "d", "y": "n", "b": "k", "X": "nd", "W": "kd", "A": "dd", "B": "dd", "c": ""}
GIVEN = [f"{name} in R^{{{' x '.join(shape)}}}" if shape else f"{name} in R" for name, shape in SHAPES.items()]
GIVEN.append("x_i in R^d")
FUNCTIONS = {
    r"\tanh({})": np.tanh,
    r"\sigma({})": special.expit,
    r"\sin({})": np.sin,
    r"\operatorname{{softplus}}({})": lambda z: np.logaddexp(0, z),
    r"\operatorname{{ReLU}}({})": lambda z: np.maximum(z, 0),
}
# These would be matrix functions on a square matrix.
OF_VECTORS = {
    r"\exp(({})/4)": lambda z: np.exp(z / 4),
    r"({})^2": np.square,
    r"\log(1 + ({})^2)": lambda z: np.log1p(z * z),
}


def values(generator):
    return {name: generator.normal(size=[SIZES[axis] for axis in shape]) for name, shape in SHAPES.items()}


def formula(generator, shape, depth, has_row=False):
    """`shape` is a letter for each axis. With `has_row`, xᵢ and yᵢ are in scope."""

    def pick(options):
        return options[generator.integers(len(options))]

    def built(template, function, *shapes, has_row=has_row):
        parts = [formula(generator, each, depth - 1, has_row) for each in shapes]
        return template.format(*(text for text, _ in parts)), lambda v: function(*(part(v) for _, part in parts))

    def summed():
        text, term = formula(generator, shape, depth - 1, True)
        return rf"(\sum_{{i=1}}^n ({text}))", lambda v: sum(term(v | {"i": i}) for i in range(SIZES["n"]))

    names = [(name, lambda v, name=name: v[name]) for name, own in SHAPES.items() if own == shape]
    names += [
        (f"{name}^T", lambda v, name=name: v[name].T)
        for name, own in SHAPES.items()
        if own[::-1] == shape and shape[1:]
    ]
    if has_row:
        names += 2 * {"d": [("x_i", lambda v: v["X"][v["i"]])], "": [("y_i", lambda v: v["y"][v["i"]])]}.get(shape, [])
    if depth <= 0 and names and (shape or generator.random() < 0.3):
        return pick(names)
    inner = pick("ddnk")
    if len(shape) == 2:
        options = [lambda: built("({}) ({})^T", np.outer, *shape)]
        options += [lambda: built("({}) ({})", np.matmul, shape[0] + inner, inner + shape[1])] * (depth > 0)
    else:
        options = [
            lambda: (
                built("({}) ({})", np.matmul, shape + inner, inner)
                if shape
                else built("({})^T ({})", np.dot, inner, inner)
            )
        ]
    if depth > 0:
        template, function = pick(list((FUNCTIONS | ({} if shape[1:] else OF_VECTORS)).items()))
        options += [
            lambda: built(template, function, shape),
            lambda: built("{} + {}", np.add, shape, shape),
            lambda: built("{} - 2 ({})", lambda a, b: a - 2 * b, shape, shape),
            lambda: built(r"({}) \odot ({})", np.multiply, shape, shape),
            lambda: built(r"({}) \cdot ({})", np.multiply, "", shape),
            lambda: built(r"\frac{{{}}}{{1 + ({})^2}}", lambda a, b: a / (1 + b * b), shape, ""),
            *[summed] * (not has_row),
        ]
        if not shape:
            options += [
                lambda: built(r"\|{}\|^2", lambda a: np.sum(a * a), pick(["d", "n", "kd"])),
                lambda: built(r"\|{}\|_1", lambda a: np.abs(a).sum(), inner),
                lambda: built(r"\sqrt{{1 + \|{}\|^2}}", lambda a: np.sqrt(1 + a @ a), inner),
                lambda: built(r"\operatorname{{tr}}({})", np.trace, inner * 2),
                lambda: built(
                    r"\log\det(9 I + \tanh({}))", lambda a: np.linalg.slogdet(9 * np.eye(3) + np.tanh(a))[1], "dd"
                ),
                lambda: built(r"\operatorname{{logsumexp}}({})", special.logsumexp, inner),
            ]
        elif not shape[1:]:
            options.append(lambda: built(r"\operatorname{{softmax}}({})", special.softmax, shape))
        elif shape[0] == shape[1]:
            eye = np.eye(SIZES[shape[0]])
            options.append(lambda: built(r"\operatorname{{diag}}({})", np.diag, shape[0]))
            options.append(
                lambda: built(r"(9 I + \tanh({}))^{{-1}}", lambda a: np.linalg.inv(9 * eye + np.tanh(a)), shape)
            )
    return pick(options)()


def differences(function, point, name, step=1e-6):
    """The derivative by each entry of a variable, whose axes come last."""
    units = np.eye(point[name].size).reshape(-1, *point[name].shape)
    slopes = [
        (function(point | {name: point[name] + step * e}) - function(point | {name: point[name] - step * e}))
        / (2 * step)
        for e in units
    ]
    return np.moveaxis(slopes, 0, -1).reshape(np.shape(slopes[0]) + point[name].shape)


def question(seed, verb, depth=3):
    """(formula, variable, values, function), with a variable that the formula holds."""
    generator = np.random.default_rng(seed)
    while True:
        text, function = formula(generator, "k" if verb == "jacobian" else "", depth)
        point = values(generator)
        names = [
            name
            for name in ("wWAc" if verb == "grad" else "wu")
            if np.abs(differences(function, point, name)).max() > 1e-4
        ]
        if names:
            return text, names[generator.integers(len(names))], point, function
