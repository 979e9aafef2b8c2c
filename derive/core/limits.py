"""The limits on size and time, and the deadline that enforces the latter."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from types import FrameType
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
DOCUMENT_TOKENS = 1_500_000
DESCENT_STEPS = 100_000
DATA_BYTES = 100_000_000
_TICK_SECONDS = 0.02
_RETRY_SECONDS = 0.25

T = TypeVar("T")


class OutOfTime(BaseException):
    """Not an Exception, so that no `except Exception` inside a library can swallow it."""


class _Watchdog:
    """One thread for all deadlines, since starting a timer costs a tenth of checking a row. It ends when idle."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        # For the frame of each call of `within`: when it is due, and the thread that runs it.
        self.jobs: dict[FrameType, tuple[float, int]] = {}
        self.is_watching = False

    def add(self, job: FrameType, seconds: float) -> None:
        with self.lock:
            self.jobs[job] = time.monotonic() + seconds, threading.get_ident()
            if not self.is_watching:
                threading.Thread(target=self._watch, daemon=True).start()
                self.is_watching = True

    def remove(self, job: FrameType) -> None:
        with self.lock:
            self.jobs.pop(job, None)

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            with self.lock:
                for job in [job for job, (due, _) in self.jobs.items() if due <= time.monotonic()]:
                    self._interrupt(job)
                if not self.jobs:
                    self.is_watching = False
                    return

    def _interrupt(self, job: FrameType) -> None:
        """Again and again while the job runs, since a bare `except` or a finaliser may swallow the exception."""
        thread = self.jobs.pop(job)[1]
        frame = sys._current_frames().get(thread)
        while frame is not None and frame is not job:
            frame = frame.f_back
        if frame is job:
            self.jobs[job] = time.monotonic() + _RETRY_SECONDS, thread
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(OutOfTime))


@cache
def _watchdog(_process: int) -> _Watchdog:
    """A forked child inherits no thread, and so needs its own."""
    return _Watchdog()


def within(seconds: float, job: Callable[[], T]) -> T:
    """Run `job` in this thread, and raise OutOfTime inside it when `seconds` have passed.

    Signals reach only the main thread on Unix, and a child process needs a main guard; an asynchronous
    exception works everywhere. It cannot interrupt one long C call, which is why exact numbers are limited.
    """
    watchdog = _watchdog(os.getpid())
    try:
        watchdog.add(sys._getframe(), seconds)
        return job()
    finally:
        watchdog.remove(sys._getframe())
