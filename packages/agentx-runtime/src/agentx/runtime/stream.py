"""A run that owns its session."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import Generic

from .errors import SessionBusy
from .events import Event
from .internals import closing_streams, send_alone
from .journal.entries import Input
from .response import Response
from .result import Output
from .session import Session


class Stream(Generic[Output]):
    """One run in a session of its own. Leaving `async for` early cancels it."""

    def __init__(self, session: Session[Output], item: Input) -> None:
        self._session, self._item, self._closing = session, item, closing_streams(session)

    async def __aenter__(self) -> Response[Output]:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._session)
            try:
                response = await send_alone(self._session, self._item)
            except SessionBusy:
                # After a `break`, asyncio closes the stream that was left two turns of the loop later.
                for _ in range(3):
                    await asyncio.sleep(0)
                if closing := self._closing.get(self._session.id):
                    await closing.wait()
                response = await send_alone(self._session, self._item)
            stack.pop_all()
        return response

    async def __aexit__(self, *exception: object) -> None:
        if exception[0] is not GeneratorExit:
            return await self._session.__aexit__(*exception)
        closed = self._closing[self._session.id] = asyncio.Event()
        try:
            return await self._session.__aexit__(*exception)
        finally:
            self._closing.pop(self._session.id, None)
            closed.set()

    async def __aiter__(self) -> AsyncIterator[Event]:
        async with self as response:
            async for event in response.events():
                yield event
