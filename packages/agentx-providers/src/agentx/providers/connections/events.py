"""From a response's bytes to a decoder's events."""

import json
from typing import Any

from pydantic_core import from_json

from agentx.components import jsonable

from ..failures import Unusable
from ..protocols.codec import Decoder

LARGEST_EVENT = 64 << 20


class EventReader:
    """Reads server-sent events, or one JSON body from a server that does not stream."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._rest = bytearray()
        self._data = b""
        self._streaming: bool | None = None

    def feed(self, chunk: bytes) -> None:
        if self._rest or not self._streaming:
            self._rest += chunk
            if len(self._rest) > LARGEST_EVENT:
                raise Unusable("An event is larger than 64 MiB.")
            if self._streaming is None and (start := self._rest.lstrip(b"\xef\xbb\xbf \t\r\n")):
                self._streaming, self._rest = not start.startswith(b"{"), start
            if not self._streaming or b"\n" not in chunk:
                return
            chunk = bytes(self._rest)
            self._rest.clear()
        lines = chunk.split(b"\n")
        if rest := lines.pop():
            self._rest += rest
        for line in lines:
            if line.startswith(b"data:"):
                try:
                    event = from_json(self._data + line[5:])
                except ValueError:
                    self._irregular(line[5:])
                    continue
                self._data = b""
                if type(event) is dict:
                    self._decoder.event(event)
            elif self._data and not line.strip():
                raise Unusable("An event is not JSON.")

    def close(self) -> None:
        if self._streaming:
            self.feed(b"\n\n")
        elif isinstance(body := _lenient(bytes(self._rest)), dict):
            self._decoder.whole(body)

    def _irregular(self, data: bytes) -> None:
        """The terminator, a keep-alive, one line of several, or JSON with broken characters in it."""
        data, self._data = self._data + data.strip(), b""
        if data == b"[DONE]":
            self._decoder.terminate()
        elif data.startswith(b"{"):
            if (event := _lenient(data)) is None:
                self._data = data
            else:
                self._decoder.event(event)


def _lenient(data: bytes) -> Any:
    try:
        return jsonable(json.loads(data.decode(errors="replace"), strict=False))
    except (ValueError, RecursionError):
        return None
