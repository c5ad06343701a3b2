"""One process's view of a session: its entries, their state, and the right to execute it."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator, MutableMapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from agentx.components import jsonable

from ..errors import OwnershipLost
from ..stores.contract import SessionInfo, Store
from ..tasks import uninterrupted
from . import codec, recent
from .entries import Entry, Input, Stored
from .state import State

T = TypeVar("T")
_MEMOS_KEPT = 4  # a host may make a new model for every turn


class Journal:
    """Keeps `state` equal to the fold of the stored entries, whoever appended them.

    `on_entry` hears of each entry once it is durable, in order. The session is created by the first write.
    """

    def __init__(self, store: Store, info: SessionInfo, on_entry: Callable[[Entry], None] = lambda entry: None) -> None:
        self.store, self.info, self.on_entry = store, info, on_entry
        self.entries: list[Entry] = []
        self.state = State()
        self.exists = False
        self.epoch: int | None = None
        self.memo: dict[Any, Any] = {}
        """What models have encoded of the conversation."""
        self._measured: tuple[int, int] | None = None
        """If it was long when loaded: how many entries have a known size, and that size."""
        self._staged: list[Entry] = []
        self._lock = asyncio.Lock()
        self._turns = self._saved = self._stored_head = 0
        self._unwatch: Callable[[], None] | None = None
        self._refreshing: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        """Whether a call would have to wait its turn, during which it can be cancelled."""
        return self._turns > 0

    @property
    def first_input(self) -> Input:
        return next(entry for entry in self.entries if isinstance(entry, Input))

    async def load(self) -> None:
        """Read the session, if it exists: from the start, or from where this process left off."""
        async with self._lock:
            if stored := await self.store.info(self.info.id, owner=self.info.owner):
                self.exists = True
                self.info = await self.store.create(self.info) if self.info.metadata else stored
                if (bookmark := recent.take(self._key)) and await self._continue_from(bookmark):
                    return
                self.entries = await self.store.read(self.info.id, owner=self.info.owner)
            self.state, self._staged = State(self.entries), []
            self._measured = (0, 0) if len(self.entries) >= recent.LONG else None

    def stage(self, *entries: Entry) -> None:
        """Apply entries now and save them with the next commit. Only for those that no other process can race."""
        for entry in entries:
            self.state.apply(entry)
            self._staged.append(entry)

    async def commit(self, *entries: Entry, fenced: bool = True) -> None:
        """Save what is staged, then these, which apply in the store's order. Once begun, it finishes even if cancelled.

        Unless `fenced` is off, as it is for input and decisions, an owner that was taken over gets `OwnershipLost`.
        """
        wanted = self._saved + len(self._staged)

        async def write() -> None:
            if entries or self._saved < wanted:  # or else an earlier commit has taken ours along
                await self._write(entries, fenced)

        if entries or self._staged:
            await self._exclusively(write)

    async def confirm(self) -> None:
        """Raise `OwnershipLost` if this owner has been taken over."""
        after, info = len(self.entries), self.info
        await self._exclusively(lambda: self.store.append(info.id, [], after=after, epoch=self.epoch, owner=info.owner))

    async def refresh(self) -> None:
        """Catch up with what others have appended."""
        await self._exclusively(self._read)

    async def acquire(self, *, takeover: bool = False) -> None:
        """Be the one process that executes the session, or raise `SessionBusy`."""
        await self._exclusively(lambda: self._acquire(takeover))

    async def release(self, *, unless: Callable[[], object] | None = None) -> bool:
        """Stop being the owner; or return False if, with every entry so far applied, `unless()` is true."""
        return await self._exclusively(lambda: self._release(unless))

    def watch(self) -> None:
        """From now until `close()`, pick up other writers' entries unasked."""
        if self._unwatch:
            return
        loop = asyncio.get_running_loop()

        def notify(head: int) -> None:
            self._stored_head = max(self._stored_head, head)
            if not self._lock.locked():  # otherwise the lock's holder looks when it is done
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(self._catch_up)

        self._unwatch = self.store.watch(self.info.id, notify)

    async def close(self) -> None:
        if self._unwatch:
            self._unwatch()
            self._unwatch = None
        if self._refreshing:
            await asyncio.wait([self._refreshing])
        if self._measured and not self._staged:
            count, size = self._measured
            size += sum(len(codec.encode(entry)) for entry in self.entries[count:])
            memo = dict(list(self.memo.items())[-_MEMOS_KEPT:])
            recent.leave(self._key, recent.Bookmark(self.entries[:], self.state.copy(), memo, size))
        self.memo, self._measured = {}, None

    def values(self, source: str) -> MutableMapping[str, Any]:
        """Journaled JSON values under one name. Changes are staged."""
        return _Values(self, source)

    @property
    def _key(self) -> tuple[object, ...]:
        return id(self.store), self.info.id, self.info.owner, self.info.created

    async def _continue_from(self, bookmark: recent.Bookmark) -> bool:
        # Its last entry is read again, since the session may have been deleted and its id reused.
        tail = await self.store.read(self.info.id, len(bookmark.entries) - 1, owner=self.info.owner)
        if tail[:1] != bookmark.entries[-1:]:
            return False
        self.entries, self.state, self.memo = bookmark.entries + tail[1:], bookmark.state, bookmark.memo
        self._staged, self._measured = [], (len(bookmark.entries), bookmark.size)
        for entry in tail[1:]:
            self.state.apply(entry)
        return True

    def _catch_up(self) -> None:
        if self._unwatch and self._stored_head > len(self.entries) and not self._refreshing:
            self._refreshing = asyncio.create_task(self._refresh_quietly())

    async def _refresh_quietly(self) -> None:
        try:
            await self.refresh()
        except Exception:  # the next commit meets the same fault, and reports it
            logging.getLogger("agentx").warning("Could not read session %s", self.info.id, exc_info=True)
            self._stored_head = 0
        finally:
            self._refreshing = None
        self._catch_up()

    async def _exclusively(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        self._turns += 1
        try:
            async with self._lock:
                return await (work() if self.store.defers_cancellation else uninterrupted(work()))
        finally:
            self._turns -= 1
            self._catch_up()
            if (task := asyncio.current_task()) and task.cancelling():
                await asyncio.sleep(0)  # a cancellation that the store put off arrives here

    async def _create(self) -> None:
        if not self.exists:
            self.info, self.exists = await self.store.create(self.info), True

    async def _write(self, entries: Sequence[Entry], fenced: bool) -> None:
        staged = [] if self.epoch is None else self._staged[:]  # only an owner may save those
        if not (staged or entries):
            return
        await self._create()
        epoch = self.epoch if fenced or staged else None
        foreign = await self.store.append(
            self.info.id, [*staged, *entries], after=len(self.entries), epoch=epoch, owner=self.info.owner
        )
        del self._staged[: len(staged)]
        self._saved += len(staged)
        self._accept(foreign)
        for entry in staged:
            self.entries.append(entry)
            self.on_entry(entry)
        self._accept(entries)

    async def _read(self) -> None:
        if self.exists or await self.store.info(self.info.id, owner=self.info.owner):
            self._accept(await self.store.read(self.info.id, len(self.entries), owner=self.info.owner))

    def _accept(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.entries.append(entry)
            self.state.apply(entry)
            self.on_entry(entry)

    async def _acquire(self, takeover: bool) -> None:
        if self.epoch is not None:
            return
        await self._create()
        self.epoch, head = await self.store.acquire(self.info.id, owner=self.info.owner, takeover=takeover)
        self.watch()
        if head > len(self.entries):
            await self._read()

    async def _release(self, unless: Callable[[], object] | None) -> bool:
        if self.epoch is None:
            return True
        if unless is None:
            epoch, self.epoch = self.epoch, None
            if self._staged:  # they never reached the store, and now must not
                self._staged, self.state = [], State(self.entries)
            with suppress(OwnershipLost):
                await self.store.release(self.info.id, epoch, head=None)
            return True
        await self._write((), True)
        while not unless():
            if await self.store.release(self.info.id, self.epoch, head=len(self.entries)):
                self.epoch = None
                return True
            await self._read()
        return False


class _Values(MutableMapping[str, Any]):
    def __init__(self, journal: Journal, source: str) -> None:
        self._journal, self._source = journal, source
        self._values = journal.state.values[source]

    def __getitem__(self, key: str) -> Any:
        return jsonable(self._values[key])  # a copy, so that no change can bypass the journal

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __setitem__(self, key: str, value: Any) -> None:
        self._journal.stage(Stored(source=self._source, key=key, value=jsonable(value)))

    def __delitem__(self, key: str) -> None:
        if key not in self._values:
            raise KeyError(key)
        self._journal.stage(Stored(source=self._source, key=key, deleted=True))

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._values))

    def __len__(self) -> int:
        return len(self._values)
