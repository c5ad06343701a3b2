"""What the SQL stores share. No row is trusted until it has been checked."""

import hashlib
import json
import math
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


def listing(
    mark: str, owner: str | None, all_owners: bool, status: str | None, parent: str | None, before: float | None
) -> tuple[str, list[Any]]:
    """The condition and order for `Store.sessions`, in a form that can use an index. `mark` stands for each value."""
    equal = {"parent": parent} | ({} if all_owners else {"owner": owner}) | ({"status": status} if status else {})
    tests = [f"{column} IS NULL" if value is None else f"{column} = {mark}" for column, value in equal.items()]
    values = [*(value for value in equal.values() if value is not None), math.inf if before is None else before]
    return f"{' AND '.join(tests)} AND updated < {mark} ORDER BY updated DESC", values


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
