"""A sub-command for each verb."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from derive.api.phrasing import add_arguments, answered, command_name
from derive.api.styling import add_style, format_of, options_in
from derive.api.verbs import VERBS
from derive.cli.common import FAILED, SUCCESS, UNFINISHED, Commands, add_command, columns
from derive.core.errors import InputError
from derive.core.style import LINE, Style, checked_width

if TYPE_CHECKING:
    from derive.api.derivation import Derivation

# How each format writes the verification line, so that the output stays a valid file of its kind.
_REMARKS = {"text": "{}", "latex": "% {}", "markdown": "\n{}", "html": "<!-- {} -->", "python": "\n# {}"}


def examples(verb: Callable[..., Derivation], count: int | None = None) -> str:
    return "\n".join(f"  derive {command_name(verb)} {example}" for example in VERBS[verb][:count])


def add_to(commands: Commands) -> None:
    for verb in VERBS:
        command = add_command(commands, command_name(verb), verb.__doc__, examples(verb))
        command.set_defaults(run=_run, module="derive.api.asking")
        add_arguments(command, verb)
        command.add_argument("--format", choices=[*_REMARKS, "json"], help="(default: text)")
        command.add_argument("--output", metavar="FILE", help="write a complete .tex, .pdf, .md or .html document")
        command.add_argument("--no-verify", action="store_true", help="skip the numeric check of the steps and result")
        command.add_argument(
            "--plot",
            nargs="?",
            const="",
            metavar="FILE",
            help="save a picture as .png, .svg or .pdf (default: VERB.png)",
        )
        command.add_argument(
            "--at",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a symbol's value in the picture; repeatable",
        )
        add_style(command)


def _format(arguments: argparse.Namespace) -> str:
    """Options that cannot go together are refused before anything is derived."""
    form: str = format_of(arguments.output) if arguments.output is not None else arguments.format or "text"
    if arguments.format not in (None, form):
        raise InputError(f"{arguments.output} is written in {form}; leave out --format")
    if Style.of(**options_in(arguments)) != Style() and form in ("json", "python"):
        raise InputError(f"--detail, --hint and --notation do not apply to {form}")
    if arguments.width is not None:
        checked_width(arguments.width)
    if arguments.at and arguments.plot is None:
        raise InputError("--at gives values for a picture, and so needs --plot")
    if arguments.plot and arguments.output and Path(arguments.plot).resolve() == Path(arguments.output).resolve():
        raise InputError("the picture and the document need a file each")
    return form


def _run(arguments: argparse.Namespace) -> int:
    form = _format(arguments)
    derivation = answered(arguments)
    report = None if arguments.no_verify else derivation.verify(deadline=arguments.deadline)
    if report is not None and report.failed and arguments.output:
        print(report, f"{arguments.output} was not written.", sep="\n")
        return FAILED
    if form == "json":
        print(derivation.json(report))
    else:
        print(_written(derivation, form, arguments))
        # A verification quotes the result, which a hint holds back.
        if report is not None and not (arguments.hint and report.ok):
            print(_REMARKS["text" if arguments.output else form].format(report))
    if arguments.plot is not None:
        from derive.api.plotting import write_plot

        # Not on standard output, which may be a file in some format.
        print(f"Wrote {write_plot(derivation, arguments.plot, arguments.at)}.", file=sys.stderr)
    return SUCCESS if report is None or report.ok else FAILED if report.failed else UNFINISHED


def _written(derivation: Derivation, form: str, arguments: argparse.Namespace) -> str:
    options, width = options_in(arguments), arguments.width
    if arguments.output:
        derivation.save(arguments.output, width=width or LINE, github=arguments.github, **options)
        return f"Wrote {arguments.output}."
    if form == "text":
        return derivation.text(int(width or columns()), **options)
    if form == "latex":
        return derivation.latex(width=width or LINE, **options)
    if form == "markdown":
        return derivation.markdown(width=width or LINE, github=arguments.github, **options)
    return derivation.document(form, **options).rstrip() if form == "html" else derivation.python()
