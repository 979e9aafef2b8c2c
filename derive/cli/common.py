"""What the sub-commands share."""

from __future__ import annotations

import argparse
import shutil
import sys
from typing import TypeAlias

SUCCESS, FAILED, BAD_INPUT, UNFINISHED, INTERRUPTED = 0, 1, 2, 3, 130

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(commands: Commands, name: str, summary: str | None, examples: str) -> argparse.ArgumentParser:
    return commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=f"examples:\n{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def worst(codes: list[int]) -> int:
    return next((code for code in (BAD_INPUT, FAILED, UNFINISHED) if code in codes), SUCCESS)


def columns() -> int:
    return shutil.get_terminal_size((100, 0)).columns


def complain(error: Exception) -> None:
    print(f"derive: {error}", file=sys.stderr)
