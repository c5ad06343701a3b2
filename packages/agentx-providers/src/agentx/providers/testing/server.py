"""The server: real HTTP on loopback, on threads of its own, so any loop or process can be its client."""

import json
import re
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from agentx.components import Model

from ..factory import model
from .replies import WRITERS, Json
from .rules import OVERFLOW, RULES, Refusal, need
from .script import Failure, Raw, Scripted, to_turn

PROVIDERS = ("openai-chat:gpt-5", "openai:gpt-5", "anthropic:claude-sonnet-4-5", "google:gemini-3-flash-preview")
"""A model name for each protocol."""
_ROUTES = {
    "chat": r"/chat/completions",
    "responses": r"/responses",
    "anthropic": r"/v1/messages|/(?P<model>[^/]+)(:\w*[rR]awPredict|/invoke)",
    "gemini": r"/models/(?P<model>[^/:]+):\w*[gG]enerateContent",
}
_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}


class StrictServer:
    """Speaks Chat Completions, Responses, Anthropic Messages and Gemini, and refuses what those services refuse.

    Each valid request gets the next of `replies`: text, a call, a list of those, a `Turn`, a `Failure` or `Raw` bytes.
    A function is instead called with each request's body, on that request's thread. With `context_window`, a request
    of more tokens (at four bytes each, images aside) overflows. With `key`, any other key is refused.
    """

    def __init__(
        self,
        replies: Iterable[Scripted] | Callable[[Json], Scripted] = (),
        *,
        context_window: int | None = None,
        key: str | None = None,
    ) -> None:
        self.replies: list[Scripted] = [] if callable(replies) else list(replies)
        self.requests: list[Json] = []
        """Every body received. Where the URL names the model, that is added as "model"."""
        self.headers: list[dict[str, str]] = []
        """Each request's headers in lower case, and its target as ":path"."""
        self.refusals: list[str] = []
        self._script = replies if callable(replies) else self._next
        self._window, self._key, self._lock = context_window, key, threading.Lock()

    def __enter__(self) -> Self:
        self._http = _Http(self)
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._http.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def model(self, name: str = "openai-chat:test", **options: Any) -> Model:
        """`agentx.providers.model`, pointed at this server."""
        options = {"base_url": self.url, "api_key": self._key or "test-key", **options}
        return model(name, **options)

    def _next(self, body: Json) -> Scripted:
        with self._lock:
            need(self.replies, f"The script has no reply for request {len(self.requests)}.")
            return self.replies.pop(0)

    def answer(self, target: str, headers: dict[str, str], data: bytes) -> Raw:
        """The response to one request."""
        routes = ((name, re.search(f"(?:{route})$", target.partition("?")[0])) for name, route in _ROUTES.items())
        protocol, route = next(((name, route) for name, route in routes if route), ("chat", None))
        try:
            need(route, f"There is nothing at {target}.", 404)
            try:
                body: Json = json.loads(data.decode())
                body |= {key: value for key, value in (route.groupdict() if route else {}).items() if value}
                with self._lock:
                    self.requests.append(body)
                    self.headers.append(headers | {":path": target})
                    number = len(self.requests)
                self._check(protocol, body, headers, data)
            except (LookupError, TypeError, ValueError, AttributeError, OSError) as error:
                raise Refusal(f"The request is malformed: {error!r}") from error
            reply = self._script(body)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            reply = Failure(refusal.status, str(refusal))
        if isinstance(reply, Failure):
            kind = _ERROR_TYPES.get(reply.status, "api_error" if reply.status >= 500 else "invalid_request_error")
            fields = {"message": reply.message, **({"code": reply.status} if protocol == "gemini" else {"type": kind})}
            return Raw(json.dumps({"error": fields}), reply.status, reply.headers)
        if isinstance(reply, Raw):
            return reply
        turn = to_turn(reply)
        whole, opening, closing = WRITERS[protocol](turn, body, number)
        if not (body.get("stream") or ":stream" in target):
            return Raw(json.dumps(whole))
        frames = [_frame(event) for event in opening + ([] if turn.cut else closing)]
        frames += [b"data: [DONE]\n\n"] if protocol == "chat" and not turn.cut else []
        return Raw(_paced(frames, turn.delay) if turn.delay else b"".join(frames))

    def _check(self, protocol: str, body: Json, headers: dict[str, str], data: bytes) -> None:
        given = headers.get("x-api-key") or headers.get("x-goog-api-key") or headers.get("authorization", "")
        need(self._key in (None, given.removeprefix("Bearer ")), f"Incorrect API key provided: {given}", 401)
        RULES[protocol](body)
        if self._window:
            size = len(re.sub(rb'("data": ?"|;base64,)[A-Za-z0-9+/=]+', b"", data)) // 4
            need(size <= self._window, OVERFLOW[protocol].format(size=size, limit=self._window))


def _frame(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def _paced(frames: list[bytes], delay: float) -> Iterator[bytes]:
    for frame in frames:
        time.sleep(delay)
        yield frame


class _Http(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, owner: StrictServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.owner = owner
        self.connections: set[socket.socket] = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Http

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # the client may leave at any time
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.owner.answer(self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        body = raw.body.encode() if isinstance(raw.body, str) else raw.body
        kind = "application/json" if isinstance(body, bytes) and body.startswith(b"{") else "text/event-stream"
        self.send_response(raw.status)
        for name, value in {"content-type": kind, "transfer-encoding": "chunked", **raw.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in filter(None, [body] if isinstance(body, bytes) else body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass
