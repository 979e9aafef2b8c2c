"""The options for how a derivation is shown, which the command and a document's directives both take."""

from __future__ import annotations

import argparse
from os import PathLike
from pathlib import Path

from derive.core.errors import InputError
from derive.core.style import DETAILS, LINE, Options

_FORMATS = {".tex": "latex", ".pdf": "latex", ".md": "markdown", ".html": "html"}


def format_of(path: str | PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in _FORMATS:
        raise InputError(f"{path} cannot be written: its name must end in {' or '.join(_FORMATS)}")
    return _FORMATS[suffix]


def add_style(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("how it is shown")
    group.add_argument(
        "--detail", choices=DETAILS, default="full", help="brief leaves out routine algebra (default: %(default)s)"
    )
    group.add_argument("--hint", type=int, metavar="N", help="stop at step N, giving its reason and not its result")
    group.add_argument(
        "--notation",
        action="append",
        default=[],
        metavar="HABITS",
        help='the course\'s habits, from "E, ln, ^T, x^(i)" and their opposites "mathbb{E}, log, ^top, x_i"',
    )
    group.add_argument("--width", type=float, help=f"of a line: in characters for text, else in ems (default: {LINE})")
    group.add_argument("--github", action="store_true", help="in Markdown, mark formulas in GitHub's own way")


def options_in(arguments: argparse.Namespace) -> Options:
    return Options(detail=arguments.detail, hint=arguments.hint, notation=arguments.notation)
