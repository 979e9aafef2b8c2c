"""The `derive` command."""

from __future__ import annotations

import argparse
import io
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from derive.api.phrasing import ARGUMENTS, add_arguments, answered, command_name, protected
from derive.api.verbs import VERBS, check
from derive.core.errors import CannotDerive, InputError

if TYPE_CHECKING:
    from derive.api.derivation import Derivation

SUCCESS, FAILED, BAD_INPUT, UNFINISHED, INTERRUPTED = 0, 1, 2, 3, 130

# How each format writes the verification line, so that the output stays a valid file of its kind.
_REMARKS = {"text": "{}", "latex": "% {}", "markdown": "\n{}", "python": "\n# {}"}
_CHECK_EXAMPLES = """examples:
  derive check hw.tex
  derive check submissions/ --given "X ~ Poisson(lambda)" --format json
  derive check "(a + b)^2 = a^2 + b^2\""""
_EXIT_CODES = "exit codes: 0 success, 1 a row or a verification fails, 2 bad input, 3 underived or unchecked"


def _examples(verb: Callable[..., Derivation], count: int | None = None) -> str:
    return "\n".join(f"  derive {command_name(verb)} {example}" for example in VERBS[verb][:count])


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
            command_name(verb),
            help=verb.__doc__,
            description=verb.__doc__,
            epilog=f"examples:\n{_examples(verb)}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        add_arguments(command, verb)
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
    command.add_argument("--given", **ARGUMENTS["given"])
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


def _parse(words: Sequence[str]) -> argparse.Namespace:
    return _parser().parse_args([protected(word) for word in words] or ["--help"])


def _answer(arguments: argparse.Namespace) -> int:
    derivation, form = answered(arguments), arguments.format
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
