"""`derive check`"""

from __future__ import annotations

import argparse
import os
import sys

from derive.api.phrasing import ARGUMENTS
from derive.api.verbs import check
from derive.cli.common import BAD_INPUT, FAILED, SUCCESS, UNFINISHED, Commands, add_command, columns, worst

_EXAMPLES = """  derive check hw.tex
  derive check submissions/ --given "X ~ Poisson(lambda)" --format json
  derive check "(a + b)^2 = a^2 + b^2\""""


def add_to(commands: Commands) -> None:
    command = add_command(commands, "check", check.__doc__, _EXAMPLES)
    command.set_defaults(run=_run, module="derive.api.marking")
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
        choices=["text", "lines", "markdown", "html", "json"],
        default="text",
        help="lines gives file:line: messages (default: %(default)s)",
    )


def _run(arguments: argparse.Namespace) -> int:
    from derive.api.marking import check_sources
    from derive.render import marks

    reports = check_sources(arguments.sources or ["-"], arguments.given, arguments.root, arguments.jobs)
    is_coloured = sys.stdout.isatty() and "NO_COLOR" not in os.environ
    if shown := marks.written(reports, arguments.format, columns(), is_coloured):
        print(shown)
    return worst(
        [BAD_INPUT if r.error else FAILED if r.first_failure else SUCCESS if r.ok else UNFINISHED for r in reports]
    )
