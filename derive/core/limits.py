"""The limits on size and time, and the deadline that enforces the latter."""

from __future__ import annotations

import ctypes
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar

DEADLINE_SECONDS = 10.0
FORMULA_LENGTH = 10_000
NESTING = 40
TABLE_SIZE = 500
JOINT_CELLS = 100_000
EXACT_DIGITS = 1_000
MOMENT_ORDER = 50
ROW_SECONDS = 3.0
DOCUMENT_BYTES = 2_000_000
# A notebook holds its pictures too.
NOTEBOOK_BYTES = 100_000_000
# Tokens that one use of a macro may produce, and that all macros and included files may produce together.
MACRO_TOKENS = 20_000
DOCUMENT_TOKENS = 3_000_000
DESCENT_STEPS = 100_000
DATA_BYTES = 100_000_000
_TICK_SECONDS = 0.02

T = TypeVar("T")


class OutOfTime(BaseException):
    """Not an Exception, so that no `except Exception` inside a library can swallow it."""


class _Watchdog:
    """One thread for all deadlines, since starting a timer costs a tenth of checking a row. It ends when idle."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        # When each job is due, and the thread that runs it.
        self.jobs: dict[object, tuple[float, int]] = {}
        self.is_watching = False

    def add(self, job: object, seconds: float) -> None:
        with self.lock:
            self.jobs[job] = time.monotonic() + seconds, threading.get_ident()
            if not self.is_watching:
                threading.Thread(target=self._watch, daemon=True).start()
                self.is_watching = True

    def remove(self, job: object) -> None:
        with self.lock:
            self.jobs.pop(job, None)

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self.lock:
                for job in [job for job, (due, _) in self.jobs.items() if due <= time.monotonic()]:
                    caller = ctypes.c_ulong(self.jobs.pop(job)[1])
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(caller, ctypes.py_object(OutOfTime))
                if not self.jobs:
                    self.is_watching = False
                    return


@cache
def _watchdog(_process: int) -> _Watchdog:
    """A forked child inherits no thread, and so needs its own."""
    return _Watchdog()


def within(seconds: float, job: Callable[[], T]) -> T:
    """Run `job` in this thread, and raise OutOfTime inside it when `seconds` have passed.

    Signals reach only the main thread on Unix, and a child process needs a main guard; an asynchronous
    exception works everywhere. It cannot interrupt one long C call, which is why exact numbers are limited.
    """
    watchdog, ticket = _watchdog(os.getpid()), object()
    try:
        watchdog.add(ticket, seconds)
        return job()
    finally:
        watchdog.remove(ticket)
