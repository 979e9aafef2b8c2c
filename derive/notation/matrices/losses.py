"""The losses that have names. Each is only a formula, and takes the same path as one that is typed."""

from __future__ import annotations

import re

_RESIDUAL = r"w^\top x_i - y_i"
_LINEAR = ("x_i in R^d", "w in R^d")
_MEAN = r"\frac{{1}}{{n}} \sum_{{i=1}}^n {}"
# Its names, the loss of one example, and what that needs declared.
LOSSES = (
    ("mse, mean squared error, squared error, least squares", rf"({_RESIDUAL})^2", _LINEAR),
    ("mae, mean absolute error, absolute error", rf"|{_RESIDUAL}|", _LINEAR),
    (
        "huber",
        rf"\begin{{cases}} \frac{{1}}{{2}} ({_RESIDUAL})^2 & |{_RESIDUAL}| \le \delta \\ "
        rf"\delta (|{_RESIDUAL}| - \frac{{\delta}}{{2}}) & \text{{otherwise}} \end{{cases}}",
        (*_LINEAR, "delta > 0"),
    ),
    (
        "binary cross entropy, bce, logistic, log",
        r"(-y_i \log \sigma(w^\top x_i) - (1 - y_i) \log(1 - \sigma(w^\top x_i)))",
        (*_LINEAR, "0 <= y_i <= 1"),
    ),
    (
        "softmax cross entropy, categorical cross entropy, softmax",
        r"(-y_i^\top \log \operatorname{softmax}(W x_i))",
        ("x_i in R^d", "W in R^{K x d}", "y_i in R^K", "y_i one-hot"),
    ),
    ("hinge", r"\max(0, 1 - y_i w^\top x_i)", _LINEAR),
)
_PENALTIES = {"l1": r"\|{}\|_1", "l2": r"\|{}\|^2"}
_PENALISED = {"ridge": "mse + l2", "lasso": "mse + l1", "elastic net": "mse + l1 + l2"}


def named_loss(text: str) -> tuple[str, list[str]] | None:
    """The formula and declarations for a name such as "hinge + L2"."""
    words = re.sub(r"[-_\s]+", " ", re.sub(r"\b(loss|penalty)\b", "", text.lower())).strip()
    name, *penalties = (part.strip() for part in re.split(r"\+|\bwith\b", _PENALISED.get(words, words)))
    loss = next((row for row in LOSSES if name in row[0].split(", ")), None)
    if loss is None or not set(penalties) <= _PENALTIES.keys() or (name == "log" and "loss" not in text.lower()):
        return None
    _, each, declarations = loss
    variable, kinds = "W" if "W" in each else "w", sorted(set(penalties))
    weights = [rf"\lambda_{kind[1]}" if kinds[1:] else r"\lambda" for kind in kinds]
    terms = [f"{weight} {_PENALTIES[kind].format(variable)}" for weight, kind in zip(weights, kinds, strict=True)]
    return " + ".join([_MEAN.format(each), *terms]), [*declarations, *(f"{weight} > 0" for weight in weights)]
