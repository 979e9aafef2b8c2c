"""The clocks that every benchmark shares. Only the standard library, so that a peer's environment can import it."""

import functools
import gc
import os
import statistics
import subprocess
import sys
import time
import tracemalloc
from typing import NamedTuple


def seconds(call, number=1, clock=time.process_time):
    """Processor time by default, which other work on the machine disturbs least."""
    start = clock()
    for _ in range(number):
        call()
    return (clock() - start) / number


def race(*calls, rounds=5, **options):
    """The best time of each. They take turns, so that a busy moment slows them alike."""
    laps = [[seconds(call, **options) for call in calls] for _ in range(rounds)]
    return [min(times) for times in zip(*laps, strict=True)]


@functools.cache
def _caches(_modules):
    """Those with a bound, SymPy's among them. The others hold what is built once at start-up, such as a grammar."""
    found = (each for each in gc.get_objects() if type(each) is functools._lru_cache_wrapper)
    return [each for each in found if each.cache_info().maxsize and each.__module__ not in sys.stdlib_module_names]


def empty_caches():
    for cache in _caches(len(sys.modules)):
        cache.cache_clear()


def cold(prepare, rounds=3):
    """The best time of the call that `prepare` returns, with the caches emptied before each round."""

    def lap():
        call = prepare()
        empty_caches()
        return seconds(call)

    return min(lap() for _ in range(rounds))


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


class Process(NamedTuple):
    seconds: float
    elapsed: float
    megabytes: float


def python(*arguments, codes=(0,)):
    """What one run of the interpreter takes. Linux counts this process's own memory too, so keep that small."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode in codes, arguments
    return Process(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)


def spread(times):
    return f"median {1000 * statistics.median(times):.1f} ms, slowest {1000 * max(times):.0f} ms"
