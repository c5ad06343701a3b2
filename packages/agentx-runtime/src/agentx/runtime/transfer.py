"""Moving a session, with its subagents' sessions, between a store and a file."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agentx.core import AgentXError, InvalidArgument

from .errors import SessionNotFound
from .export_file import Export, read_export, write_export
from .journal.entries import Entry
from .names import check_name, child_id
from .stores.contract import SessionInfo, Store
from .tasks import uninterrupted


async def export_session(
    store: Store, session_id: str, path: str | os.PathLike[str], *, owner: str | None = None
) -> None:
    """Write a session to a file that only its owner can read. The file appears whole or not at all."""
    await asyncio.to_thread(write_export, await read_session(store, session_id, owner=owner), Path(path))


async def read_session(store: Store, session_id: str, *, owner: str | None = None) -> Export:
    """A stored session with its subagents' sessions."""
    info = await store.info(session_id, owner=owner)
    if info is None:
        raise SessionNotFound.named(session_id)
    return await _collect(store, info)


async def import_session(
    store: Store, path: str | os.PathLike[str], *, session_id: str | None = None, owner: str | None = None
) -> Export:
    """Add an exported session to a store, wholly or not at all, under its own id or a new one, and return it."""
    export = await asyncio.to_thread(read_export, path)
    if session_id not in (None, export.info.id):
        export = _renamed(export, session_id or "", None)
    for name in (each.info.id for each in export.walk()):
        check_name("A session id", name)
    if owner is not None:
        check_name("An owner", owner)
    await uninterrupted(_add(store, export, owner))
    return replace(export, info=await store.info(export.info.id, owner=owner) or export.info)


async def _collect(store: Store, info: SessionInfo) -> Export:
    # The parent is read first, so that in a running session no child is behind what the parent knows of it.
    entries = await store.read(info.id, owner=info.owner)
    children = await store.sessions(parent=info.id, owner=info.owner, limit=None)
    ordered = sorted(children, key=lambda child: child.created)
    return Export(info, tuple(entries), tuple([await _collect(store, child) for child in ordered]))


def _renamed(export: Export, session_id: str, parent: str | None) -> Export:
    """A child's id follows from its parent's, so it changes too, and so does every mention of it."""
    keys = [entry.key for entry in export.entries if entry.type == "tool_started"]
    derived = {child_id(export.info.id, key): child_id(session_id, key) for key in keys}
    if not all(child.info.id in derived for child in export.children):
        raise InvalidArgument(f"Session {export.info.id!r} has steps that depend on its id. Import it under that id.")
    return replace(
        export,
        info=replace(export.info, id=session_id, parent=parent),
        entries=tuple(_with_children(entry, derived) for entry in export.entries),
        children=tuple(_renamed(child, derived[child.info.id], session_id) for child in export.children),
    )


def _with_children(entry: Entry, ids: Mapping[str, str]) -> Entry:
    if entry.type == "spent" and entry.child:
        return replace(entry, child=ids.get(entry.child, entry.child))
    if entry.type == "tool_finished" and isinstance(data := entry.result.data, dict):
        renamed = ids.get(str(data.get("session_id")))
        return replace(entry, result=replace(entry.result, data=data | {"session_id": renamed})) if renamed else entry
    return entry


async def _add(store: Store, export: Export, owner: str | None) -> None:
    """The main session goes in last, so until then nothing shows. Children that a crash left behind are replaced."""
    leftovers = []
    for session in export.walk():
        try:
            stored = await store.info(session.info.id, owner=owner)
            taken = stored is not None and (session is export or stored.parent != session.info.parent)
        except SessionNotFound:
            stored, taken = None, True
        if taken:
            raise InvalidArgument(f"The id {session.info.id!r} is taken. Delete that session, or pass session_id=.")
        leftovers += [stored.id] if stored else []
    for leftover in leftovers:
        await store.delete(leftover, owner=owner)
    added = []
    try:
        for session in export.walk():
            info = replace(session.info, owner=owner, status="new", title="", head=0, updated=time.time())
            added.append((await store.create(info, entries=session.entries)).id)
    except AgentXError:
        for session_id in added:
            with suppress(AgentXError):
                await store.delete(session_id, owner=owner)
        raise
