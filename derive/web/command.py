"""The arguments of `derive serve`. Nothing heavy is imported until it runs."""

from __future__ import annotations

import argparse
import sys
from contextlib import suppress
from importlib.util import find_spec

from derive.core.errors import InputError

PORT = 8712


def add_serve(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run)
    parser.add_argument("--port", type=int, default=PORT, help="0 takes any free one (default: %(default)s)")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and do not open it")


def _run(arguments: argparse.Namespace) -> int:
    if missing := [name for name in ("starlette", "uvicorn") if find_spec(name) is None]:
        raise InputError(f'the page needs {" and ".join(missing)}; in a clone of derive, run: pip install ".[web]"')
    if not 0 <= arguments.port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, and not {arguments.port}")
    # Ctrl-C is the usual way to stop, and so a success.
    with suppress(KeyboardInterrupt):
        from derive.web.server import serve

        serve(arguments.port, opens_browser=not arguments.no_browser and sys.stdout.isatty())
    return 0
