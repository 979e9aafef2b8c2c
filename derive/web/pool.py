"""The processes that answer questions, so that a slow one holds up nothing and a stale one can be dropped.

A general process pool can only kill a job, and then every edit of a slow question would cost a second of imports.
"""

from __future__ import annotations

import asyncio
import os
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

# One for the question in hand, and one for the next while that is being dropped.
WORKERS = 2
ANSWER_SECONDS = 120.0
# A stale question is told to stop at this interval, and its process is killed if that many tellings do not do.
_TELLING_SECONDS, _TELLINGS = 0.15, 12
_LONGEST_REPLY = 2**28


class Unanswered(Exception):
    pass


class Pool:
    def __init__(self, size: int = WORKERS, seconds: float = ANSWER_SECONDS) -> None:
        self.size, self.seconds = size, seconds
        self.workers: set[Process] = set()
        # Last in, first out: the worker that has just answered has the warmest caches.
        self._idle: asyncio.LifoQueue[Process] = asyncio.LifoQueue()
        self._chores: set[asyncio.Task[None]] = set()
        self._is_closed = False

    async def start(self) -> None:
        await asyncio.gather(*(self._add_worker() for _ in range(self.size)))

    async def ask(self, question: bytes) -> bytes:
        """Each is one line of JSON. Cancelling this drops the question."""
        worker = await self._idle.get()
        _send(worker, question)
        reply = asyncio.ensure_future(_receive(worker))
        try:
            await asyncio.wait([reply], timeout=self.seconds)
        finally:
            chore = asyncio.ensure_future(self._recover(worker, reply))
            self._chores.add(chore)
            chore.add_done_callback(self._chores.discard)
        if not reply.done():
            raise Unanswered(f"this took more than {self.seconds:g} s; the command has no such limit")
        if not reply.result():
            raise Unanswered("the work on this question was ended; edit it to try again")
        return reply.result()

    async def close(self) -> None:
        self._is_closed = True
        await asyncio.gather(*map(self._end, list(self.workers)))
        await asyncio.gather(*self._chores)

    async def _add_worker(self) -> None:
        worker = await asyncio.create_subprocess_exec(
            # With -P, a student's own random.py in the current folder is not imported.
            *(sys.executable, "-P", "-m", "derive.web.worker"),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=PIPE,
            stdout=PIPE,
            limit=_LONGEST_REPLY,
            # Ctrl-C is the server's to handle.
            start_new_session=True,
        )
        self.workers.add(worker)
        await (self._end(worker) if self._is_closed else _receive(worker))
        self._idle.put_nowait(worker)

    async def _end(self, worker: Process) -> None:
        with suppress(ProcessLookupError):
            worker.kill()
        await worker.wait()
        self.workers.discard(worker)

    async def _recover(self, worker: Process, reply: asyncio.Future[bytes]) -> None:
        for _ in range(_TELLINGS):
            if reply.done() or (await asyncio.wait([reply], timeout=_TELLING_SECONDS))[0]:
                break
            _send(worker, b"")
        # After closing, a dead worker is what lets the requests that still wait for one finish.
        if self._is_closed or (reply.done() and reply.result()):
            self._idle.put_nowait(worker)
        else:
            await self._end(worker)
            await self._add_worker()


def _send(worker: Process, line: bytes) -> None:
    assert worker.stdin is not None
    if not worker.stdin.is_closing():
        worker.stdin.write(line + b"\n")


async def _receive(worker: Process) -> bytes:
    """Nothing, if the worker has died."""
    assert worker.stdout is not None
    line = await worker.stdout.readline()
    return line if line.endswith(b"\n") else b""
