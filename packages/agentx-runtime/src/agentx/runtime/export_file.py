"""A session as a JSON Lines file, with its subagents' sessions and its media.

The first line gives the format and the number of lines. Then each session has a `session` line and its entries,
children before their parent; a `blob` line comes before the first entry that uses it. Every line ends in a `crc`
that runs on from the line before, so a changed, missing or moved line shows.
"""

import base64
import codecs
import json
import logging
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agentx.components import dump_json
from agentx.core import InvalidArgument

from .errors import DamagedJournal, StoreError
from .journal import codec
from .journal.entries import Entry
from .stores.contract import SessionInfo, summarize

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


def write_export(export: Export, path: Path) -> None:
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
