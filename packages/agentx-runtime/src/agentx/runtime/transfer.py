"""A session as a JSON Lines file, with its subagents' sessions and its media.

The first line gives the format and the number of lines. Then each session has a `session` line and its entries,
children before their parent; a `blob` line comes before the first entry that uses it. Every line ends in a `crc`
that runs on from the line before, so a changed, missing or moved line shows.
"""

import asyncio
import base64
import codecs
import json
import logging
import os
import re
import tempfile
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agentx.components import dump_json
from agentx.core import AgentXError, InvalidArgument

from .errors import DamagedJournal, SessionNotFound, StoreError
from .handle import check_name
from .journal import codec
from .journal.entries import Entry
from .stores.contract import SessionInfo, Store, child_id, summarize
from .tasks import uninterrupted

_HEADER = re.compile(rb'\{"type":"agentx_export","format":(\d{1,9}),(?:"lines":(\d{1,18}),)?')
_CRC = b',"crc":'


@dataclass(frozen=True)
class Export:
    """A session outside any store."""

    info: SessionInfo
    entries: tuple[Entry, ...] = field(repr=False)
    children: tuple["Export", ...] = ()
    notice: str | None = None
    """Set if the file's last line was torn, and so dropped."""

    def walk(self) -> Iterator["Export"]:
        """The sessions below this one, deepest first, and then this one."""
        for child in self.children:
            yield from child.walk()
        yield self


async def export_session(
    store: Store, session_id: str, path: str | os.PathLike[str], *, owner: str | None = None
) -> None:
    """Write a session to a file that only its owner can read. The file appears whole or not at all."""
    await asyncio.to_thread(_write, await read_session(store, session_id, owner=owner), Path(path))


async def read_session(store: Store, session_id: str, *, owner: str | None = None) -> Export:
    """A stored session with its subagents' sessions."""
    info = await store.info(session_id, owner=owner)
    if info is None:
        raise SessionNotFound.named(session_id)
    return await _collect(store, info)


def read_export(path: str | os.PathLike[str]) -> Export:
    """Read and check an exported session. A torn last line is dropped; any other damage is a `DamagedJournal`."""
    try:
        lines = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8).rstrip().splitlines()
    except OSError as error:
        raise InvalidArgument(f"Could not read {path}: {error.strerror}. Check the path.") from error
    header = _HEADER.match(lines[0]) if lines else None
    if header is None:
        raise DamagedJournal(f"{path} does not begin like a session export in UTF-8. Make one with export_session().")
    codec.check_format(int(header[1]), str(path))
    bodies, notice, crc = [], None, 0
    for number, line in enumerate(lines, 1):
        body, _, given = line.rpartition(_CRC)
        crc = zlib.crc32(body + b"}", crc)
        if given == b"%d}" % crc:
            bodies.append(body + b"}")
        elif number == len(lines) > 2 and _is_torn(line):
            notice = f"The last line of {path} (line {number}) was cut short, and was dropped."
        else:
            raise DamagedJournal(f"Line {number} of {path} is damaged or out of place. Export the session again.")
    if len(lines) < (expected := int(header[2] or 0)):
        raise DamagedJournal(f"{path} ends after line {len(lines)} of {expected}. Copy or export it again.")
    export = _parse(bodies, str(path))
    if notice:
        logging.getLogger("agentx").warning("%s", notice)
    return replace(export, notice=notice)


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


def _bodies(export: Export) -> Iterator[bytes]:
    written: set[str] = set()
    for session in export.walk():
        info, parent = session.info, None if session is export else session.info.parent
        about = {"id": info.id, "parent": parent, "metadata": dict(info.metadata), "created": info.created}
        yield dump_json({"type": "session", **about})
        for entry in session.entries:
            blobs: dict[str, bytes] = {}
            body = codec.encode(entry, blobs)
            for digest in sorted(blobs.keys() - written):
                written.add(digest)
                yield dump_json({"type": "blob", "hash": digest, "data": base64.b64encode(blobs[digest]).decode()})
            yield body


def _write(export: Export, path: Path) -> None:
    bodies, crc = list(_bodies(export)), 0
    header = dump_json({"type": "agentx_export", "format": codec.FORMAT, "lines": len(bodies) + 1})
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".agentx-") as folder:
            draft = Path(folder, "export")
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                for body in (header, *bodies):
                    crc = zlib.crc32(body, crc)
                    file.write(b"%b%b%d}\n" % (body[:-1], _CRC, crc))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise StoreError(f"Could not write {path}: {error.strerror}. Check the path and the free space.") from error


def _is_torn(line: bytes) -> bool:
    """Whether the line stops short. One that holds whole JSON, or has its checksum, was damaged some other way."""
    with suppress(ValueError, RecursionError):
        json.JSONDecoder().raw_decode(line.decode(errors="replace"))
        return False
    return not re.search(rb',"crc":\d+\}$', line)


def _parse(bodies: list[bytes], where: str) -> Export:
    blobs: dict[str, bytes] = {}
    sessions: list[tuple[dict[str, Any], list[Entry]]] = []
    for number, body in enumerate(bodies[1:], 2):
        try:
            if body.startswith(b'{"type":"session"'):
                sessions.append((json.loads(body), []))
            elif body.startswith(b'{"type":"blob"'):
                blob = json.loads(body)
                blobs[blob["hash"]] = base64.b64decode(blob["data"], validate=True)
            else:
                sessions[-1][1].extend(codec.decode([body], blobs, where=where))
        except (DamagedJournal, LookupError, ValueError) as error:
            raise DamagedJournal(f"Line {number} of {where} is damaged, or from a newer AgentX.") from error
    below: dict[str | None, list[Export]] = {}
    for about, entries in sessions:
        status, title = summarize("new", "", entries)
        kept = {name: about[name] for name in ("id", "parent", "metadata", "created")}
        updated = entries[-1].at if entries else about["created"]
        info = SessionInfo(**kept, status=status, title=title, head=len(entries), updated=updated)
        export = Export(info, tuple(entries), tuple(below.pop(info.id, ())))
        below.setdefault(info.parent, []).append(export)
    if list(below) != [None]:
        raise DamagedJournal(f"{where} ends before its main session. Export it again.")
    return below[None][0]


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
