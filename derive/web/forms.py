"""Each verb as a form: its fields and examples, read from its declaration, and a filled form as its arguments."""

from __future__ import annotations

import argparse
import inspect
import shlex
from collections.abc import Callable
from typing import Any

from derive.api.phrasing import ARGUMENTS, add_arguments, command_name, protected
from derive.api.verbs import VERBS, check
from derive.core.errors import InputError, Place
from derive.documents.cells import looks_like_a_number

Verb = Callable[..., Any]
Fields = dict[str, Any]

_VERBS: dict[str, Verb] = {"check": check, **{command_name(verb): verb for verb in VERBS}}
# These are about files, or are the server's to set.
_WITHHELD = ("column", "root", "deadline")
_SETTINGS: dict[str, dict[str, Any]] = ARGUMENTS | {
    "source": {"label": "working", "help": "LaTeX, Markdown or plain text, with a row to a line", "kind": "editor"},
    "data": {"help": "numbers such as 3 5 6, or a column pasted from a spreadsheet", "kind": "lines"},
}
_WORKING = {
    "The variance of a Poisson variable": {
        "source": "\\begin{align*}\n\\mathrm{Var}(X) &= E[X^2] - E[X]^2 \\\\\n  &= E[X(X-1)] + E[X] - E[X]^2 \\\\\n"
        "  &= \\lambda^2 + \\lambda + \\lambda^2 \\\\\n  &= 2\\lambda^2 + \\lambda\n\\end{align*}",
        "given": "X ~ Poisson(lambda)",
    },
    "A derivative, in plain text": {"source": "f(x) = log(1 + x^2)\nf'(x) = 1/(1 + x^2)"},
    "The gradient of least squares": {
        "source": "\\begin{align*}\nJ(w) &= \\|Xw - y\\|^2 \\\\\n  &= w^T X^T X w - 2 y^T X w + y^T y \\\\\n"
        "\\nabla_w J &= 2 X^T X w - 2 X^T y\n\\end{align*}",
        "given": "X in R^{n x d}\nw in R^d\ny in R^n",
    },
}


def _parameters(verb: Verb) -> dict[str, Any]:
    """With their defaults."""
    return {name: each.default for name, each in inspect.signature(verb).parameters.items() if name not in _WITHHELD}


def _kind(name: str, default: Any) -> str:
    settings = _SETTINGS[name]
    usual = "lines" if settings.get("action") == "append" else "choice" if "choices" in settings else "text"
    return "flag" if isinstance(default, bool) else str(settings.get("kind", usual))


def _field(name: str, default: Any) -> dict[str, Any]:
    settings, is_required = _SETTINGS[name], default is inspect.Parameter.empty
    return {
        "name": name,
        "label": settings.get("label", name.replace("_", " ")),
        "kind": _kind(name, default),
        "help": (settings["help"] % {"default": default}).replace("repeatable", "one to a line").replace("--", ""),
        "required": is_required,
        "default": None if is_required else default,
        "choices": settings.get("choices", []),
    }


def _example(verb: Verb, line: str) -> tuple[str, Fields]:
    """Its label and its fields. An option of the command alone, such as --format, is left out."""
    parser = argparse.ArgumentParser()
    add_arguments(parser, verb)
    values = vars(parser.parse_known_args(list(map(protected, shlex.split(line))))[0])
    fields, labels = {}, []
    for name, default in _parameters(verb).items():
        if (value := values[name]) != default:
            text = "\n".join(value) if isinstance(value, list) else str(value).strip()
            fields[name] = value if isinstance(value, bool) else text
            label = f"{'' if value else 'no '}{name}" if isinstance(value, bool) else text.replace("\n", "; ")
            is_named = default is not inspect.Parameter.empty and not isinstance(value, bool)
            labels.append(f"{name.replace('_', ' ')} {label}" if is_named else label)
    return " · ".join(labels), fields


def forms() -> dict[str, Any]:
    return {
        name: {
            "summary": verb.__doc__,
            "fields": [_field(*parameter) for parameter in _parameters(verb).items()],
            "examples": _WORKING if verb is check else dict(_example(verb, line) for line in VERBS[verb]),
        }
        for name, verb in _VERBS.items()
    }


def call_for(name: Any, fields: Any) -> tuple[Verb, dict[str, Any]]:
    """The verb and its keyword arguments. A blank field takes its default."""
    if not isinstance(name, str) or name not in _VERBS or not isinstance(fields, dict):
        raise InputError(f"a question is a verb with its fields, and the verbs are {', '.join(_VERBS)}")
    parameters, arguments = _parameters(_VERBS[name]), {}
    for key, value in fields.items():
        if key not in parameters:
            raise InputError(f"{name} has no field {key!r}; it has {', '.join(parameters)}")
        is_flag = isinstance(parameters[key], bool)
        if not isinstance(value, bool if is_flag else str):
            raise InputError(f"{key} must be {'true or false' if is_flag else 'text'}")
        if isinstance(value, bool) or value.strip():
            arguments[key] = value if isinstance(value, bool) else _argument(key, value)
    for key, default in parameters.items():
        if default is inspect.Parameter.empty and key not in arguments:
            raise InputError(f"{name} needs its {_field(key, default)['label']}")
    return _VERBS[name], arguments


def _argument(name: str, text: str) -> Any:
    settings = _SETTINGS[name]
    if name == "data":
        return _numbers(text)
    if settings.get("action") == "append":
        return [line for line in text.splitlines() if line.strip()]
    try:
        return settings.get("type", str)(text)
    except ValueError:
        raise InputError(f"{name} must be a whole number", Place.whole(text)) from None


def _numbers(text: str) -> list[str]:
    """A list, because the verbs would take a text that is not all numbers for the name of a file."""
    lines = [line for line in text.splitlines() if line.strip()]
    # In a pasted column, a comma may be a decimal mark.
    if lines[1:] and all(map(looks_like_a_number, lines)):
        return lines
    cells, end = text.replace(",", " ").split(), 0
    for cell in cells:
        end = text.index(cell, end) + len(cell)
        if not looks_like_a_number(cell):
            raise InputError("the page reads no files, so data must be numbers", Place(text, end - len(cell), end))
    return cells
