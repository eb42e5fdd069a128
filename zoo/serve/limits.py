"""Who may ask, and how much the server will hold for them."""

import asyncio
import functools
import hmac
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

from zoo.serve.options import ServeOptions, is_loopback

BODIES_HELD = 8
"""A worker holds no more bytes than this many of the largest requests."""
SECONDS_TO_SEND = 60


class Limiter:
    """Checks each request's token and size, and limits how many are held. `public` paths need no token."""

    def __init__(self, options: ServeOptions, public: set[str]) -> None:
        self.options, self.public = options, public
        self._requests = self._bytes = 0

    def check(self, scope: Scope) -> None:
        """Refuse what the headers alone rule out."""
        options, headers = self.options, dict(scope["headers"])
        if options.token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            known = scheme.lower() == b"bearer" and hmac.compare_digest(token, options.token.encode())
            if not known and scope["path"] not in self.public:
                wrong = "That token is wrong. " if scheme.lower() == b"bearer" else ""
                message = f"{wrong}Send this server's token, as 'Authorization: Bearer TOKEN'."
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        elif not options.allow_anonymous and not _names_loopback(headers.get(b"host", b"localhost")):
            # Otherwise any web page could read from here, by pointing its own name at this address.
            raise HTTPException(
                403, "Call this server as localhost, or start it with a token or `--allow-anonymous`."
            )
        if headers.get(b"content-encoding", b"identity") != b"identity":
            raise HTTPException(415, "Send the body without compression.")
        if int(headers.get(b"content-length", 0)) > options.max_bytes:
            raise self._too_large()

    @contextmanager
    def admitted(self, receive: Receive) -> Iterator[Receive]:
        """Hold a place for a request, and yield a `receive` that counts its body against the limits."""
        if self._requests >= self.options.max_pending:
            raise _busy()
        size, deadline = 0, asyncio.get_running_loop().time() + SECONDS_TO_SEND

        async def counted() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"The body took over {SECONDS_TO_SEND} seconds to arrive.") from None
            length = len(message.get("body", b""))
            size += length
            self._bytes += length
            if size > self.options.max_bytes:
                raise self._too_large()
            if self._bytes > BODIES_HELD * self.options.max_bytes:
                raise _busy()
            return message

        self._requests += 1
        try:
            yield counted
        finally:
            self._requests -= 1
            self._bytes -= size

    def _too_large(self) -> HTTPException:
        return HTTPException(
            413, f"The body is over the limit of {self.options.max_body:g} MB. Split the request."
        )


def _busy() -> HTTPException:
    return HTTPException(429, "The server is busy. Try again shortly.", {"Retry-After": "1"})


@functools.lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    text = host.decode("latin-1").lower()
    return is_loopback(text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0])
