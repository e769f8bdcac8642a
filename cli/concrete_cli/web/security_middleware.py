"""Middleware that rejects cross-site and oversized requests, and adds security headers."""

import re
from collections.abc import Collection
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
MAX_UPLOAD_BYTES = 20_000_000
MAX_JSON_BYTES = 1_000_000
_HOST_PATTERN = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?")
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class SecurityMiddleware:
    """Accepts only a `Host` in `allowed_hosts` or on loopback, and an `Origin` that matches it.

    `allow_any_ip` also accepts IP literals. This is safe against DNS rebinding, which needs a host name.
    """

    def __init__(self, app: ASGIApp, allowed_hosts: Collection[str], allow_any_ip: bool) -> None:
        self.app = app
        self.allow_any_ip = allow_any_ip
        self.allowed_hosts = {name.lower() for name in (*LOOPBACK_HOSTS, *allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        max_bytes = MAX_UPLOAD_BYTES if scope["path"].endswith("sheet") else MAX_JSON_BYTES
        size_error = (
            f"The request body is larger than {max_bytes // 10**6} MB. Split it, or use the command line."
        )
        headers = Headers(scope=scope)
        received_bytes = 0

        async def receive_with_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_bytes:
                raise HTTPException(413, size_error)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        app = self.app
        content_length = headers.get("content-length", "")
        if header_error := self._find_header_error(headers):
            app = JSONResponse({"error": header_error}, 403)
        elif content_length.isdecimal() and float(content_length) > max_bytes:
            app = JSONResponse({"error": size_error}, 413)
        await app(scope, receive_with_limit, send_with_headers)

    def _find_header_error(self, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        match = _HOST_PATTERN.fullmatch(host)
        if not (match and self._is_allowed_host(match["address"] or match["name"])):
            return "The Host header is not allowed. Start the server with --allow-host NAME to allow it."
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return "Cross-origin requests are not allowed."
        return None

    def _is_allowed_host(self, name: str) -> bool:
        try:
            return name in self.allowed_hosts or (self.allow_any_ip and bool(ip_address(name)))
        except ValueError:
            return False
