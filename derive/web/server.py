"""Running the application on the loopback address until it is interrupted."""

from __future__ import annotations

import asyncio
import errno
import socket
import threading
import webbrowser

import uvicorn

from derive.core.errors import InputError
from derive.web.app import application
from derive.web.pool import Pool

_LOOPBACK = "127.0.0.1"
_GOODBYE_SECONDS = 2


class _Server(uvicorn.Server):
    def __init__(self, pool: Pool) -> None:
        settings = uvicorn.Config(
            application(pool), lifespan="off", log_level="warning", timeout_graceful_shutdown=_GOODBYE_SECONDS
        )
        super().__init__(settings)
        self.pool = pool

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn waits for open requests, so the questions behind them are ended first."""
        await self.pool.close()
        await super().shutdown(sockets)


def serve(port: int, opens_browser: bool) -> None:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        reason = "is already in use" if error.errno == errno.EADDRINUSE else "may not be used"
        raise InputError(f"port {port} {reason}; choose another with --port, or any free one with --port 0") from None
    with listener:
        # Otherwise each reply's body waits some 40 ms for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        asyncio.run(_run(listener, opens_browser))


async def _run(listener: socket.socket, opens_browser: bool) -> None:
    pool = Pool()
    try:
        await pool.start()
        server, address = _Server(pool), f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        print(f"derive is at {address} (Ctrl-C stops it)", flush=True)
        if opens_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        await server.serve([listener])
    finally:
        await pool.close()
