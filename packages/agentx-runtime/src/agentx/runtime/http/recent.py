"""Long sessions that were open lately, so that a turn does not read and encode the whole conversation again."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from ..handle import SessionHandle
from ..internals import journal_of, memo_of
from ..journal.log import Journal
from ..session import Session

S = TypeVar("S", bound=SessionHandle)
MAX_KEPT = 100
_LONG = 50  # entries


class Recent:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[Journal, dict[Any, Any]]] = {}

    @asynccontextmanager
    async def opened(self, session: S) -> AsyncIterator[S]:
        """`async with session`, for one that is not used afterwards and whose owner has been checked."""
        journal = journal_of(session)
        journal.earlier, memo = self._kept.pop(session.id, (None, {}))
        if isinstance(session, Session):
            memo_of(session).update(memo)
        async with session:
            yield session
            if isinstance(session, Session):
                memo = dict(memo_of(session))
        if len(journal.entries) >= _LONG:
            self._kept[session.id] = journal, memo
            if len(self._kept) > MAX_KEPT:
                del self._kept[next(iter(self._kept))]
