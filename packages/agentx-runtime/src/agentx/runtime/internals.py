"""All that the runtime's other parts use of a session beyond its public API."""

import asyncio
from typing import Any

from .execution.owner import Owner
from .execution.understudy import Understudy
from .handle import SessionHandle
from .journal.entries import Input
from .journal.log import Journal
from .journal.state import State
from .response import Response
from .result import Output
from .session import Session


def journal_of(session: SessionHandle) -> Journal:
    return session._journal


def owner_of(session: Session[Any]) -> Owner:
    return session._owner


def work_of(session: Session[Any]) -> asyncio.Task[None] | None:
    """The task that executes the session, or that stands by while another process does."""
    return session._owner.task or session._standby


async def current_state(session: SessionHandle) -> State:
    return await session._current()


async def next_event(session: SessionHandle) -> None:
    await session._news.wait()


async def send_alone(session: Session[Output], item: Input) -> Response[Output]:
    """Like `send`, except that a busy session is an error and takes no input."""
    return await session._send(item, exclusive=True)


def use_understudy(session: Session[Any], understudy: Understudy) -> None:
    """Have a recording stand in for the session's models, tools and people."""
    session._scope.understudy = understudy


def in_listener(session: Session[Any]) -> bool:
    return asyncio.current_task() in session._listeners


def closing_streams(session: Session[Any]) -> dict[str, asyncio.Event]:
    return session.agent._closing
