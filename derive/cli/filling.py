"""`derive fill`"""

from __future__ import annotations

import argparse
from pathlib import Path

from derive.cli.common import BAD_INPUT, FAILED, SUCCESS, UNFINISHED, Commands, add_command, complain, worst
from derive.core.errors import CannotDerive, InputError

_SUMMARY = "Write a derivation beneath each `derive:` comment of a document."
_EXAMPLES = """  derive fill hw.tex
  derive fill notes/ --check

directives, in the command's own syntax:
  % derive: mle "Poisson(lambda)" --detail brief
  <!-- derive: mean "Gamma(alpha, beta)" -->
  % derive: --notation "E, ln"     (no question: options for the directives below)"""


def add_to(commands: Commands) -> None:
    command = add_command(commands, "fill", _SUMMARY, _EXAMPLES)
    command.set_defaults(run=_run, module="derive.api.filling")
    command.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a .tex or .md file, or a folder of them")
    mode = command.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing, and exit with 1 if a block is stale")
    mode.add_argument("--force", action="store_true", help="overwrite the blocks that were edited, too")


def _run(arguments: argparse.Namespace) -> int:
    from derive.api.filling import SUFFIXES
    from derive.documents.files import documents_in

    found = dict.fromkeys(documents_in(arguments.files))
    paths = [path for path in found if path in arguments.files or path.suffix.lower() in SUFFIXES]
    if not paths:
        raise InputError(f"there is no .tex or .md file in {', '.join(map(str, arguments.files))}")
    return worst([_one(path, arguments) for path in paths])


def _one(path: Path, arguments: argparse.Namespace) -> int:
    """A file that cannot be filled does not keep the others from it."""
    from derive.api.filling import fill

    try:
        filling = fill(path, check=arguments.check, force=arguments.force)
    except (InputError, CannotDerive) as error:
        complain(error)
        return BAD_INPUT if isinstance(error, InputError) else UNFINISHED
    if filling.blocks or path in arguments.files:
        print(filling)
    return FAILED if not filling.ok else UNFINISHED if any(block.doubt for block in filling.blocks) else SUCCESS
