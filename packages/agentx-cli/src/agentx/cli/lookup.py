"""Finding stored sessions, and naming them in lists."""

import time

from agentx.core import InvalidArgument
from agentx.runtime import SessionInfo, SessionNotFound, Store

from .choices import Choices
from .terminal import one_line


async def find_session(store: Store, session_id: str, owner: str | None = None) -> SessionInfo:
    if info := await store.info(session_id, owner=owner):
        return info
    raise SessionNotFound(f"There is no session {session_id!r}. See `agentx sessions list`.")


def choices_of(info: SessionInfo) -> Choices:
    if choices := Choices.stored_in(info.metadata):
        return choices
    raise InvalidArgument(f"Session {info.id!r} belongs to another program. Read it with `agentx sessions show`.")


async def sessions_in(store: Store, folder: str) -> list[SessionInfo]:
    """The terminal's sessions for one folder, newest first."""
    stored = ((info, Choices.stored_in(info.metadata)) for info in await store.sessions(limit=None))
    return [info for info, choices in stored if choices and choices.folder == folder]


def session_line(info: SessionInfo) -> str:
    return f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(info.updated))}  {info.status:9}  {one_line(info.title)}"
