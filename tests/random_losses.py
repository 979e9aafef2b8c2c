"""Random losses, each with a question about its derivatives: half as a course builds them, and half any formula."""

import random

import formulas
import numpy as np
from generated import Case
from scipy import special

PREDICTIONS = {
    "w^T x_i": lambda v: v["X"] @ v["w"],
    r"w^\top x_i + c": lambda v: v["X"] @ v["w"] + v["c"],
    r"x_i \cdot w": lambda v: v["X"] @ v["w"],
    r"\langle w, x_i \rangle": lambda v: v["X"] @ v["w"],
    r"\sum_{j=1}^d w_j x_{ij}": lambda v: v["X"] @ v["w"],
    r"\sigma(w^T x_i)": lambda v: special.expit(v["X"] @ v["w"]),
    r"w^T \tanh(A x_i + u)": lambda v: np.tanh(v["X"] @ v["A"].T + v["u"]) @ v["w"],
    r"w^T \max(0, A x_i)": lambda v: np.maximum(0, v["X"] @ v["A"].T) @ v["w"],
    r"x_i^T A w": lambda v: v["X"] @ v["A"] @ v["w"],
    r"e^{-\|x_i - w\|^2 / 4}": lambda v: np.exp(-np.sum((v["X"] - v["w"]) ** 2, axis=1) / 4),
    r"\frac{w^T x_i}{\|w\|}": lambda v: v["X"] @ v["w"] / np.linalg.norm(v["w"]),
}
PENALTIES = {
    "(P - y_i)^2": lambda p, y: (p - y) ** 2,
    r"\frac{1}{2} (y_i - (P))^2": lambda p, y: (p - y) ** 2 / 2,
    "|P - y_i|": lambda p, y: abs(p - y),
    "|P - y_i|^3": lambda p, y: abs(p - y) ** 3,
    r"\log(1 + e^{-y_i (P)})": lambda p, y: np.logaddexp(0, -y * p),
    r"\max(0, 1 - y_i (P))": lambda p, y: np.maximum(0, 1 - y * p),
    r"\max(0, 1 - y_i (P))^2": lambda p, y: np.maximum(0, 1 - y * p) ** 2,
    r"\exp(-y_i (P))": lambda p, y: np.exp(-y * p),
    "e^{P} - y_i (P)": lambda p, y: np.exp(p) - y * p,
    r"\log\cosh(P - y_i)": lambda p, y: np.log(np.cosh(p - y)),
    r"\sqrt{1 + (P - y_i)^2} - 1": lambda p, y: np.hypot(1, p - y) - 1,
    r"\log(1 + (P - y_i)^2)": lambda p, y: np.log1p((p - y) ** 2),
    r"\arctan(P - y_i)^2": lambda p, y: np.arctan(p - y) ** 2,
    r"\min(1, (P - y_i)^2)": lambda p, y: np.minimum(1, (p - y) ** 2),
    r"\max(0.3 (y_i - (P)), 0.7 (P - y_i))": lambda p, y: np.maximum(0.3 * (y - p), 0.7 * (p - y)),
    r"-y_i \log \sigma(P) - (1 - y_i) \log(1 - \sigma(P))": lambda p, y: np.logaddexp(0, p) - y * p,
    r"-(1 - \sigma(P))^2 \log \sigma(P)": lambda p, y: special.expit(-p) ** 2 * np.logaddexp(0, -p),
    r"-\log \Phi(y_i (P))": lambda p, y: -special.log_ndtr(y * p),
}
TOTALS = {r"\sum_{i=1}^n": np.sum, r"\frac{1}{n} \sum_{i=1}^n": np.mean, r"\frac{1}{n} \sum_i": np.mean}
REGULARISERS = {
    "": lambda v: 0,
    r" + \frac{1}{2} \|w\|^2": lambda v: v["w"] @ v["w"] / 2,
    r" + 0.1 \|w\|_1": lambda v: abs(v["w"]).sum() / 10,
    r" + \|w - u\|_2": lambda v: np.linalg.norm(v["w"] - v["u"]),
    " + w^T B w": lambda v: v["w"] @ v["B"] @ v["w"],
    r" + \sum_{j=1}^d w_j^4": lambda v: np.sum(v["w"] ** 4),
    r" + \|A\|_F^2": lambda v: np.sum(v["A"] ** 2),
}


def _of_a_course(seed, verb):
    generator = random.Random(seed)
    (inner, predict), (outer, penalty), (sign, total), (tail, regulariser) = (
        generator.choice(list(table.items())) for table in (PREDICTIONS, PENALTIES, TOTALS, REGULARISERS)
    )
    outer = outer.replace("Phi", "?").replace("P", inner).replace("?", "Phi")
    name = "A" if "A" in inner and verb == "grad" and generator.random() < 0.5 else "w"
    point = formulas.values(np.random.default_rng(seed))
    return f"{sign} ({outer}){tail}", name, point, lambda v: total(penalty(predict(v), v["y"])) + regulariser(v)


def case(seed):
    verb = "hessian" if seed % 8 < 2 else "grad"
    text, name, point, function = (formulas.question if seed % 2 else _of_a_course)(seed, verb)

    def slope(at, step):
        return formulas.differences(function, at, name, step)

    def agrees(got):
        # A kink or rounding may spoil one step, and would not spoil all alike.
        for step in (1e-4, 1e-5, 1e-3):
            wanted = slope(point, step)
            if verb == "hessian":
                wanted = formulas.differences(lambda at, step=step: slope(at, step), point, name, step)
            if np.shape(got) == wanted.shape and abs(got - wanted).max() <= 1e-5 * max(1e-1, abs(wanted).max()):
                return True
        return False

    arguments = point | {"x": point["X"], **formulas.SIZES}
    return Case(verb, text, {"wrt": name, "given": formulas.GIVEN}, arguments, agrees)
