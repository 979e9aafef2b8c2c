"""The limits on size and time, and the deadline that enforces the latter."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

DEADLINE_SECONDS = 10.0
FORMULA_LENGTH = 10_000
NESTING = 40
TABLE_SIZE = 500
EXACT_DIGITS = 1_000
MOMENT_ORDER = 50
ROW_SECONDS = 3.0
DOCUMENT_BYTES = 2_000_000
# A notebook holds its pictures too.
NOTEBOOK_BYTES = 100_000_000
# Tokens that one use of a macro may produce, and that all macros and included files may produce together.
MACRO_TOKENS = 20_000
DOCUMENT_TOKENS = 3_000_000

T = TypeVar("T")


class OutOfTime(BaseException):
    """Not an Exception, so that no `except Exception` inside a library can swallow it."""


def within(seconds: float, job: Callable[[], T]) -> T:
    """Run `job` in this thread, and raise OutOfTime inside it when `seconds` have passed.

    Signals reach only the main thread on Unix, and a child process needs a main guard; an asynchronous
    exception works everywhere. It cannot interrupt one long C call, which is why exact numbers are limited.
    """
    caller = ctypes.c_ulong(threading.get_ident())
    running = True
    lock = threading.Lock()

    def interrupt() -> None:
        with lock:
            if running:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(caller, ctypes.py_object(OutOfTime))

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), interrupt)
    timer.daemon = True
    try:
        timer.start()
        return job()
    finally:
        with lock:
            running = False
        timer.cancel()
