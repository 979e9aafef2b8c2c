"""Checking many files at once. One that cannot be read gets a report that says so, and the rest go on."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import Pool
from pathlib import Path

from derive.api.checking import Report, check
from derive.core.errors import InputError
from derive.core.limits import NOTEBOOK_BYTES
from derive.documents.files import SUFFIXES, decode, documents_in


def check_sources(sources: Sequence[str], given: list[str] | None, root: str | None, jobs: int) -> list[Report]:
    """Each source is a file or a folder. A lone one may also be working, or - for standard input."""
    if sources == ["-"]:
        return [check(decode(sys.stdin.buffer.read(NOTEBOOK_BYTES), "standard input") + "\n", given, root)]
    if len(sources) == 1 and any(sign in sources[0] for sign in "=<>≤≥≈\\") and not _exists(sources[0]):
        return [check(sources[0], given, root)]
    paths = list(dict.fromkeys(documents_in(map(Path, sources))))
    if not paths:
        raise InputError(f"there is no {', '.join(SUFFIXES)} file in {', '.join(sources)}")
    if paths == [Path(sources[0])]:
        return [check(paths[0], given, root)]
    check("", given, root)  # a bad declaration is reported once, and not for every file
    order = {path: place for place, path in enumerate(paths)}
    reports = _with_progress(_each(paths, given, root, jobs), len(paths))
    reports.sort(key=lambda report: order[Path(report.file)])
    # A file that another takes in with \input has been checked there, with its macros.
    inner = {path for report in reports for path in report.included}
    covered = {path for report in reports if Path(report.file).resolve() not in inner for path in report.included}
    return [report for report in reports if Path(report.file).resolve() not in covered or report.file in sources]


def _exists(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) or (len(name) < 200 and Path(name).exists())


def _each(paths: list[Path], given: list[str] | None, root: str | None, jobs: int) -> Iterator[Report]:
    job = partial(_one, given=given, root=root)
    if min(jobs, len(paths)) < 2:
        yield from map(job, paths)
        return
    # Ctrl-C is the parent's to handle: leaving the block stops the workers.
    with ExitStack() as stack:
        with _interrupt_put_off():
            pool = stack.enter_context(Pool(min(jobs, len(paths)), signal.signal, (signal.SIGINT, signal.SIG_IGN)))
        yield from pool.imap_unordered(job, paths)


@contextmanager
def _interrupt_put_off() -> Iterator[None]:
    """A pool that is interrupted while it starts loses track of its workers."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            signal.raise_signal(signal.SIGINT)


def _one(path: Path, given: list[str] | None, root: str | None) -> Report:
    try:
        return check(path, given, root)
    except InputError as error:
        return Report(str(path), (), error=error.message)
    except Exception as error:  # a fault of ours in one file must not cost a marker the rest of the class
        return Report(str(path), (), error=f"internal error: {error!r}")


def _with_progress(reports: Iterator[Report], count: int) -> list[Report]:
    from tqdm import tqdm

    return list(tqdm(reports, total=count, unit="file", leave=False, disable=None))
