"""Keeping other web sites away from the workbench, and the workbench off the network."""

import re
from base64 import b64encode
from hashlib import sha256

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

ADDRESS = "127.0.0.1"
MEGABYTE = 10**6
MAX_UPLOAD_BYTES = 100 * MEGABYTE
# A text box becomes too slow to edit beyond this.
MAX_PASTED_CHARACTERS = 2 * MEGABYTE
UPLOAD_TOO_LARGE = (
    f"This file is larger than {MAX_UPLOAD_BYTES // MEGABYTE} MB, the limit for an upload. Name it "
    "on the command line instead: basisfit app FILE."
)
PASTE_TOO_LARGE = (
    f"This text has more than {MAX_PASTED_CHARACTERS:,} characters, the limit for pasting. Save it "
    "as a file, and open that."
)

_DEFAULT_PORT = 80


def _policy(page: str) -> str:
    """Return a policy that lets a page load only from its server, and run only its own scripts."""
    scripts = re.findall(r"<script>(.*?)</script>", page, re.DOTALL)
    hashes = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    inline = " ".join(f"'sha256-{each}'" for each in hashes)
    # Shiny compiles the conditions of its panels, and sets styles on elements.
    return (
        "default-src 'self'; img-src 'self' data:; font-src 'self' data:; "
        f"script-src 'self' 'unsafe-eval' {inline}; style-src 'self' 'unsafe-inline'; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    )


class Guard:
    """Passes on only what comes from the workbench's own page.

    A foreign Origin is another site's script. A foreign Host is a site that has pointed its own
    name at this computer.
    """

    def __init__(self, app: ASGIApp, port: int, page: str) -> None:
        self._app = app
        self._headers = {
            "Content-Security-Policy": _policy(page),
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }
        names = (ADDRESS, "localhost")
        self._hosts = {f"{name}:{port}" for name in names}
        if port == _DEFAULT_PORT:
            self._hosts.update(names)

    def _refusal(self, headers: Headers) -> PlainTextResponse | None:
        host = headers.get("host", "").lower()
        own_origin = f"http://{host}"
        if host not in self._hosts or headers.get("origin", own_origin).lower() != own_origin:
            return PlainTextResponse("The workbench answers only its own page.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("An upload must state its length.", 411)
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return PlainTextResponse(UPLOAD_TOO_LARGE, 413)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope))
        if refusal is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await refusal(scope, receive, send)
