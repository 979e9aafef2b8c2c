"""The `derive` command. Each module here adds its sub-commands, and imports anything slow only when one is run."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from derive.api.phrasing import protected
from derive.api.verbs import VERBS
from derive.cli import answering, filling, marking
from derive.cli.common import BAD_INPUT, INTERRUPTED, SUCCESS, UNFINISHED, add_command, complain
from derive.core.errors import CannotDerive, InputError
from derive.web.command import add_serve

_CLOSING = """  derive check hw.tex
  derive fill hw.tex
  derive serve

exit codes: 0 success, 1 a row or a verification fails or a block is stale, 2 bad input, 3 underived or unchecked"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="derive",
        description="Step-by-step, verified derivations. Formulas may be plain text or LaTeX.",
        epilog="\n".join(["examples:", *(answering.examples(verb, 1) for verb in VERBS), _CLOSING]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    for module in (answering, marking, filling):
        module.add_to(commands)
    add_serve(
        add_command(commands, "serve", "Open a local page that derives and checks as you type.", "  derive serve")
    )
    return parser


def _tune_process(module: str | None) -> None:
    """Most of a command is imports, whose objects live to the end. Looking among them for garbage finds none."""
    # NumPy and SciPy would each start a pool of threads that spin, for matrices too small to share out.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)
    if module:
        gc.disable()
        import_module(module)
        gc.freeze()
        gc.enable()  # verification leaves large arrays in cycles


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    words = sys.argv[1:] if argv is None else argv
    arguments = _parser().parse_args([protected(word) for word in words] or ["--help"])
    try:
        if argv is None:  # otherwise the process is the caller's
            _tune_process(getattr(arguments, "module", None))
        code: int = arguments.run(arguments)
        sys.stdout.flush()
    except InputError as error:
        complain(error)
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
