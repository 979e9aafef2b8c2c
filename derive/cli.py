"""The `derive` command."""

from __future__ import annotations

import argparse
import inspect
import io
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from derive.api.verbs import VERBS, check
from derive.core.errors import CannotDerive, InputError

if TYPE_CHECKING:
    from derive.api.derivation import Derivation

SUCCESS, FAILED, BAD_INPUT, UNFINISHED, INTERRUPTED = 0, 1, 2, 3, 130

_ARGUMENTS: dict[str, dict[str, Any]] = {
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
        "help": "the data's column; repeatable, as y=rent, for a regression",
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
# How each format writes the verification line, so that the output stays a valid file of its kind.
_REMARKS = {"text": "{}", "latex": "% {}", "markdown": "\n{}", "python": "\n# {}"}
_CHECK_EXAMPLES = """examples:
  derive check hw.tex
  derive check submissions/ --given "X ~ Poisson(lambda)" --format json
  derive check "(a + b)^2 = a^2 + b^2\""""
_EXIT_CODES = "exit codes: 0 success, 1 a row or a verification fails, 2 bad input, 3 underived or unchecked"


def _examples(verb: Callable[..., Derivation], count: int | None = None) -> str:
    return "\n".join(f"  derive {verb.__name__.replace('_', '-')} {example}" for example in VERBS[verb][:count])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="derive",
        description="Step-by-step, verified derivations. Formulas may be plain text or LaTeX.",
        epilog="examples:\n"
        + "\n".join(_examples(verb, 1) for verb in VERBS)
        + f"\n  derive check hw.tex\n\n{_EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    for verb in VERBS:
        command = commands.add_parser(
            verb.__name__.replace("_", "-"),
            help=verb.__doc__,
            description=verb.__doc__,
            epilog=f"examples:\n{_examples(verb)}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.set_defaults(verb=verb)
        for name, parameter in inspect.signature(verb).parameters.items():
            if parameter.default is parameter.empty or name == "second":
                command.add_argument(
                    name, nargs=None if parameter.default is parameter.empty else "?", **_ARGUMENTS[name]
                )
            else:
                command.add_argument(f"--{name.replace('_', '-')}", default=parameter.default, **_ARGUMENTS[name])
        command.add_argument("--format", choices=[*_REMARKS, "json"], default="text", help="(default: %(default)s)")
        command.add_argument("--no-verify", action="store_true", help="skip the numeric check of the steps and result")
    _add_check(
        commands.add_parser(
            "check",
            help=check.__doc__,
            description=check.__doc__,
            epilog=_CHECK_EXAMPLES,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
    )
    return parser


def _add_check(command: argparse.ArgumentParser) -> None:
    command.set_defaults(verb=check)
    command.add_argument(
        "sources",
        nargs="*",
        metavar="FILE",
        help="a .tex, .md, .ipynb or .txt file, a folder, or a row of working; - or nothing reads standard input",
    )
    command.add_argument("--given", **_ARGUMENTS["given"])
    command.add_argument("--root", help=r"the folder that \input may read from (default: the document's own)")
    command.add_argument(
        "--jobs", type=int, default=os.cpu_count() or 1, help="how many files to check at once (default: %(default)s)"
    )
    command.add_argument(
        "--format",
        choices=["text", "lines", "markdown", "json"],
        default="text",
        help="lines gives file:line: messages (default: %(default)s)",
    )


def _protected(argument: str) -> str:
    """A formula such as -X^2 is not an option."""
    return (
        f" {argument}"
        if argument.startswith("-") and not argument.startswith("--") and argument not in ("-h", "-")
        else argument
    )


def _parse(words: Sequence[str]) -> argparse.Namespace:
    return _parser().parse_args([_protected(word) for word in words] or ["--help"])


def _derive(arguments: argparse.Namespace) -> Derivation:
    verb: Callable[..., Derivation] = arguments.verb
    return verb(**{name: getattr(arguments, name) for name in inspect.signature(verb).parameters})


def ask(question: str) -> Derivation:
    """The derivation for a question in the command's own syntax, such as `mean "Poisson(2)"`."""
    return _derive(_parse(shlex.split(question)))


def _answer(arguments: argparse.Namespace) -> int:
    derivation, form = _derive(arguments), arguments.format
    report = None if arguments.no_verify else derivation.verify(deadline=arguments.deadline)
    if form == "json":
        print(derivation.json(report))
    else:
        print(
            derivation.text(shutil.get_terminal_size((100, 0)).columns)
            if form == "text"
            else getattr(derivation, form)()
        )
        if report is not None:
            print(_REMARKS[form].format(report))
    return SUCCESS if report is None or report.ok else FAILED if report.failed else UNFINISHED


def _mark(arguments: argparse.Namespace) -> int:
    from derive.api.marking import check_sources
    from derive.render import marks

    reports = check_sources(arguments.sources or ["-"], arguments.given, arguments.root, arguments.jobs)
    is_coloured = sys.stdout.isatty() and "NO_COLOR" not in os.environ
    if shown := marks.written(reports, arguments.format, shutil.get_terminal_size((100, 0)).columns, is_coloured):
        print(shown)
    if any(report.error for report in reports):
        return BAD_INPUT
    return (
        FAILED
        if any(report.first_failure for report in reports)
        else SUCCESS
        if all(report.ok for report in reports)
        else UNFINISHED
    )


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    try:
        code = (_mark if arguments.verb is check else _answer)(arguments)
        sys.stdout.flush()
    except InputError as error:
        print(f"derive: {error}", file=sys.stderr)
        return BAD_INPUT
    except CannotDerive as error:
        print(*error.steps, f"derive: cannot derive this: {error}", sep="\n", file=sys.stderr)
        return UNFINISHED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SUCCESS
    return code
