"""A process that reads a question from each line, and writes a line in reply. An empty line drops the question."""

from __future__ import annotations

import _thread
import json
import os
import signal
import sys
import threading
import traceback
from queue import SimpleQueue
from types import FrameType

from derive.web.answers import Reply, reply_to, warm_up


class _Dropped(BaseException):
    """Not an Exception, so that the checker does not take it for a fault in one row and go on."""


class _Worker:
    def __init__(self) -> None:
        self.questions: SimpleQueue[bytes] = SimpleQueue()
        self.is_busy = self.is_stale = False

    def run(self) -> None:
        # Whatever a library prints must not be taken for a reply.
        replies, sys.stdout = sys.stdout, sys.stderr
        signal.signal(signal.SIGINT, self._interrupt)
        warm_up()
        threading.Thread(target=self._listen, daemon=True).start()
        reply: Reply = {}
        while True:
            try:
                print(json.dumps(reply), file=replies, flush=True)
            except OSError:
                os._exit(0)
            reply = self._answer(self.questions.get())

    def _answer(self, question: bytes) -> Reply:
        try:
            self.is_busy = True
            reply = reply_to(json.loads(question))
            self.is_busy = False
        except _Dropped:
            self.is_busy, reply = False, {}
        return reply

    def _listen(self) -> None:
        for line in sys.stdin.buffer:
            self.is_stale = line.isspace()
            if self.is_stale:
                _thread.interrupt_main()
            else:
                self.questions.put(line)
        # The server has gone, however it ended.
        os._exit(0)

    def _interrupt(self, _number: int, frame: FrameType | None) -> None:
        # A library that is stopped halfway through its import stays broken. The server will tell us again.
        is_importing = any("importlib._bootstrap" in each.f_code.co_filename for each, _ in traceback.walk_stack(frame))
        if self.is_busy and self.is_stale and not is_importing:
            raise _Dropped


if __name__ == "__main__":
    _Worker().run()
