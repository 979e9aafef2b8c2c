"""The two routes, and who may use them. The page is built once, so no request names a file."""

from __future__ import annotations

import asyncio
import json

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from derive.web.page import page
from derive.web.pool import Pool, Unanswered

# Room for the longest document, with its backslashes doubled.
REQUEST_BYTES = 5_000_000
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}
_CLIENT_LEFT = 499


def application(pool: Pool) -> Starlette:
    text = page()

    async def home(request: Request) -> Response:
        _refuse_other_sites(request)
        return HTMLResponse(text, headers=_HEADERS)

    async def answer(request: Request) -> Response:
        _refuse_other_sites(request)
        try:
            reply = await _while_wanted(request, pool, await _question_in(request))
        except ClientDisconnect:
            return Response(status_code=_CLIENT_LEFT)
        except Unanswered as error:
            raise HTTPException(503, str(error)) from None
        return Response(reply, media_type="application/json", headers=_HEADERS)

    # Another site can point a name of its own at this address, but cannot then hide that name.
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    return Starlette(routes=[Route("/", home), Route("/answer", answer, methods=["POST"])], middleware=[hosts])


def _refuse_other_sites(request: Request) -> None:
    if request.headers.get("origin") not in (None, f"http://{request.headers['host']}"):
        raise HTTPException(403, "only derive's own page may ask")


async def _question_in(request: Request) -> bytes:
    """As one line of JSON."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > REQUEST_BYTES:
            raise HTTPException(413, f"the question is larger than {REQUEST_BYTES // 10**6} MB")
    try:
        return json.dumps(json.loads(body)).encode()
    except (ValueError, RecursionError):
        raise HTTPException(400, "the question is not JSON") from None


async def _while_wanted(request: Request, pool: Pool, question: bytes) -> bytes:
    """The page hangs up on a question as soon as it is edited, and that drops the work on it."""
    reply, hanging_up = asyncio.ensure_future(pool.ask(question)), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([reply, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            raise ClientDisconnect
        return reply.result()
    finally:
        reply.cancel()
        hanging_up.cancel()
