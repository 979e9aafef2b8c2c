"""A question in the command's own syntax, which the command, a document's directives and the page all take."""

from __future__ import annotations

import argparse
import inspect
import shlex
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

from derive.api.verbs import VERBS
from derive.core.errors import InputError

if TYPE_CHECKING:
    from derive.api.derivation import Derivation

ARGUMENTS: dict[str, dict[str, Any]] = {
    "subject": {"help": "a family, a typed density, a table, or a formula in a declared random variable"},
    "event": {"help": "a comparison such as 1 < X < 3, optionally followed by | and a condition"},
    "p": {"help": "the distribution that the mean is taken under"},
    "q": {"help": "the distribution that it is compared with"},
    "first": {"help": "a random variable, or a formula in declared ones"},
    "second": {"help": "another, optionally followed by | and a condition"},
    "estimator": {"help": "a formula in a declared sample"},
    "of": {"help": "the parameter that is estimated"},
    "claim": {"help": "an identity or an inequality"},
    "model": {"help": 'a family, a typed density, a table, or a sample such as "y_i ~ Normal(a + b x_i, sigma^2)"'},
    "parameter": {"help": "the parameter's name; the model and the prior go in --given"},
    "wrt": {"help": "a variable or an unknown parameter, such as w or sigma^2; repeatable", "action": "append"},
    "expression": {"help": 'a formula, or a named loss such as "mse + L2"'},
    "layout": {"help": "row gives the transpose of the gradient (default: %(default)s)", "choices": ["column", "row"]},
    "subject_to": {"help": 'an equation such as "x + y = 1"; repeatable', "action": "append"},
    "start": {"help": "the first point, such as 2 or (1, -1) (default: 0)"},
    "rate": {"help": "the learning rate (default: a symbol, or 1 for Newton's method)"},
    "method": {"help": "plain, normalised, mini-batch, momentum or newton (default: %(default)s)"},
    "steps": {"help": "take exactly this many steps (default: until it settles)", "type": int},
    "momentum": {"help": "the share of the last step that is kept (default: %(default)s)"},
    "batch": {"help": "the number of examples in a mini-batch (default: 1)", "type": int},
    "log": {"help": "take the logarithm", "action": argparse.BooleanOptionalAction},
    "data": {"help": 'a CSV, TSV or xlsx file, or numbers such as "3 5 6"', "metavar": "FILE"},
    "column": {
        "help": "the data's column; repeatable, as y=rent, where there are several",
        "action": "append",
        "metavar": "NAME",
    },
    "order": {"help": "the order of the moment (default: %(default)s)"},
    "central": {"help": "take the moment about the mean", "action": "store_true"},
    "level": {"help": "a number or a symbol between 0 and 1 (default: %(default)s)"},
    "base": {"help": "the base of the logarithm; 2 gives bits"},
    "given": {"help": 'a declaration, such as "theta > 0" or "X ~ Poisson(2)"; repeatable', "action": "append"},
    "deadline": {"help": "give up after this many seconds (default: %(default)g)", "type": float},
}


def command_name(verb: Callable[..., Any]) -> str:
    return verb.__name__.replace("_", "-")


def add_arguments(command: argparse.ArgumentParser, verb: Callable[..., Derivation]) -> None:
    command.set_defaults(verb=verb)
    for name, parameter in inspect.signature(verb).parameters.items():
        is_required = parameter.default is parameter.empty
        if is_required or name == "second":
            command.add_argument(name, nargs=None if is_required else "?", **ARGUMENTS[name])
        else:
            command.add_argument(f"--{name.replace('_', '-')}", default=parameter.default, **ARGUMENTS[name])


def protected(argument: str) -> str:
    """A formula such as -X^2 is not an option."""
    return (
        f" {argument}"
        if argument.startswith("-") and not argument.startswith("--") and argument not in ("-h", "-")
        else argument
    )


class _QuietParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


@cache
def _parser() -> argparse.ArgumentParser:
    parser = _QuietParser(add_help=False)
    commands = parser.add_subparsers(metavar="VERB", required=True)
    for verb in VERBS:
        add_arguments(commands.add_parser(command_name(verb), add_help=False), verb)
    return parser


def parsed(question: str) -> argparse.Namespace:
    """The verb and its arguments. Nothing is read or derived yet."""
    try:
        words = shlex.split(question)
    except ValueError as error:
        raise InputError(f"the question cannot be split into words: {str(error).lower()}") from None
    return _parser().parse_args([protected(word) for word in words])


def answered(arguments: argparse.Namespace) -> Derivation:
    verb: Callable[..., Derivation] = arguments.verb
    return verb(**{name: getattr(arguments, name) for name in inspect.signature(verb).parameters})


def ask(question: str) -> Derivation:
    """The derivation for a question such as `mean "Poisson(2)"`."""
    return answered(parsed(question))
