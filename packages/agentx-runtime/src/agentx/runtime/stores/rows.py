"""What the SQL stores share. No row is trusted until it has been checked."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import DamagedJournal
from ..journal import codec
from ..journal.entries import Entry
from .contract import SessionInfo

INFO = "id, owner, parent, metadata, status, title, head, created, updated"
OUST = """UPDATE {0}sessions SET holder = NULL, epoch = epoch + 1 WHERE holder IS NOT NULL AND id IN (
    WITH RECURSIVE family (id, owner) AS (
        SELECT id, coalesce(owner, '') FROM {0}sessions WHERE id = {1}
        UNION SELECT child.id, family.owner FROM family JOIN {0}sessions child ON child.parent = family.id
        WHERE coalesce(child.owner, '') = family.owner)
    SELECT id FROM family)"""
"""Ends the claims on a session and all below it. Fill in the tables' prefix and the session's id."""


def session_info(row: Sequence[Any], place: object) -> SessionInfo:
    """From the columns in `INFO`."""
    fields = dict(zip(INFO.split(", "), row, strict=True))
    try:
        return SessionInfo(**fields | {"metadata": json.loads(fields["metadata"])})
    except ValueError as error:
        raise DamagedJournal(f"The metadata of session {row[0]!r} in {place} is damaged. Restore a backup.") from error


def checked_entries(
    rows: Sequence[Sequence[Any]], blobs: Mapping[str, bytes], after: int, head: int, where: str
) -> list[Entry]:
    """Decode rows of number, checksum and body, which must be all the entries past `after` up to `head`."""
    for expected, (number, crc, body) in enumerate(rows, after + 1):
        if number != expected or zlib.crc32(body) != crc:
            raise codec.damaged(where, expected)
    if after + len(rows) < head:
        raise codec.damaged(where, after + len(rows) + 1)
    whole = {digest: data for digest, data in blobs.items() if hashlib.sha256(data).hexdigest() == digest}
    return codec.decode([body for _, _, body in rows], whole, where=where, first=after + 1)
