"""What every `Store` must do, as checks that need no test framework.

Each check takes an empty store and raises `AssertionError` at the first broken rule. With pytest:

    @pytest.mark.parametrize("check", CHECKS)
    async def test_conforms(check, my_store):
        await check(my_store)
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from agentx.components import Image, Text

from ..errors import OwnershipLost, SessionBusy, SessionNotFound
from ..journal.entries import Aborted, Applied, Entry, Input, Stopped, Stored
from .contract import SessionInfo, Store

__all__ = ["CHECKS", "check_store"]

Check = Callable[[Store], Awaitable[None]]
CHECKS: list[Check] = []


async def check_store(make_store: Callable[[], Store]) -> None:
    """Run every check, each on a new and empty store from `make_store`."""
    for check in CHECKS:
        store = make_store()
        try:
            await check(store)
        except Exception as error:
            error.add_note(f"In the store check {check.__name__}.")
            raise
        finally:
            await store.aclose()


def _check(check: Check) -> Check:
    CHECKS.append(check)
    return check


def _same(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"Expected {expected!r}, but found {found!r}.")


async def _refused(kind: type[Exception], call: Awaitable[object]) -> None:
    try:
        await call
    except kind:
        return
    raise AssertionError(f"Expected {kind.__name__}.")


def _said(*texts: str) -> list[Entry]:
    """Entries that each hold some media of their own, and some that all share."""
    return [Input(id=text, content=(Text(text), Image(text.encode()), Image(b"\0\xff")), at=1) for text in texts]


async def _info(store: Store, session_id: str) -> SessionInfo:
    info = await store.info(session_id)
    if info is None:
        raise AssertionError(f"Session {session_id!r} is missing.")
    return info


def _ids(found: list[SessionInfo]) -> list[str]:
    return [info.id for info in found]


@_check
async def entries_come_back_as_they_went_in(store: Store) -> None:
    odd = 'it\'s "odd" %s \\ \0 \u2028 汉字 🙂'
    entries = [*_said(odd, "b"), Stored(source="s", key="k", value={odd: [1.5, 2**70, None]})]
    name = "a'; -- %s/../汉"
    created = await store.create(SessionInfo(id=name, metadata={odd: odd}))
    _same((created.id, created.head, created.status), (name, 0, "new"))
    _same(await store.append(name, entries, after=0), [])
    for after in range(5):
        _same(await store.read(name, after), entries[after:])
    _same((await _info(store, name)).metadata, {odd: odd})


@_check
async def creating_again_changes_only_the_metadata(store: Store) -> None:
    _same((await store.create(SessionInfo(id="s", metadata={"v": 1}), entries=_said("a"))).head, 1)
    _same((await store.create(SessionInfo(id="s"), entries=_said("b"))).metadata, {"v": 1})
    _same((await store.create(SessionInfo(id="s", metadata={"v": 2}))).metadata, {"v": 2})
    _same(await store.read("s"), _said("a"))


@_check
async def a_missing_session_is_not_found(store: Store) -> None:
    _same(await store.info("s"), None)
    await _refused(SessionNotFound, store.read("s"))
    await _refused(SessionNotFound, store.append("s", _said("a"), after=0))
    await _refused(SessionNotFound, store.acquire("s"))
    await _refused(SessionNotFound, store.delete("s"))
    await _refused(SessionNotFound, store.create(SessionInfo(id="fork"), base=("s", 0)))
    _same(await store.sessions(), [])


@_check
async def another_owner_sees_and_changes_nothing(store: Store) -> None:
    await store.create(SessionInfo(id="s", owner="ann", metadata={"v": 1}), entries=_said("a"))
    for owner in (None, "bob"):
        await _refused(SessionNotFound, store.info("s", owner=owner))
        await _refused(SessionNotFound, store.read("s", owner=owner))
        await _refused(SessionNotFound, store.append("s", _said("b"), after=1, owner=owner))
        await _refused(SessionNotFound, store.acquire("s", owner=owner, takeover=True))
        await _refused(SessionNotFound, store.delete("s", owner=owner))
        await _refused(SessionNotFound, store.create(SessionInfo(id="s", owner=owner, metadata={"v": 2})))
        await _refused(SessionNotFound, store.create(SessionInfo(id="fork", owner=owner), base=("s", 1)))
        _same(await store.sessions(owner=owner), [])
    _same([(info.owner, info.metadata) for info in await store.sessions(all_owners=True)], [("ann", {"v": 1})])
    await store.create(SessionInfo(id="stray", owner="bob", parent="s"))
    _same(await store.read("s", owner="ann"), _said("a"))
    await store.delete("s", owner="ann")
    _same(await store.read("stray", owner="bob"), [])


@_check
async def racing_appends_stay_whole_and_learn_what_came_first(store: Store) -> None:
    await store.create(SessionInfo(id="s"))
    batches = [_said(f"{number}a", f"{number}b") for number in range(20)]
    earlier = await asyncio.gather(*(store.append("s", batch, after=0) for batch in batches))
    entries = await store.read("s")
    _same(len(entries), 40)
    for before, batch in zip(earlier, batches, strict=True):
        _same(entries[: len(before) + 2], before + batch)


@_check
async def status_and_title_follow_the_journal(store: Store) -> None:
    await store.create(SessionInfo(id="s", status="queued"))
    steps: list[tuple[Entry, str]] = [
        (_said("first\n words")[0], "queued"),
        (Applied(input_id="i", run_id="r"), "running"),
        (Stopped(run_id="r", status="blocked"), "blocked"),
        (_said("more")[0], "blocked"),
        (Aborted(run_id="r"), "canceled"),
        (Stopped(run_id="r", status="completed"), "completed"),
        (Aborted(run_id="r"), "completed"),
    ]
    for after, (entry, status) in enumerate(steps):
        await store.append("s", [entry], after=after)
        info = await _info(store, "s")
        _same((info.status, info.title, info.head), (status, "first words", after + 1))


@_check
async def only_one_of_many_claims_succeeds(store: Store) -> None:
    await store.create(SessionInfo(id="s"), entries=_said("a"))
    outcomes = await asyncio.gather(*(store.acquire("s") for _ in range(8)), return_exceptions=True)
    won = [outcome for outcome in outcomes if isinstance(outcome, tuple)]
    _same(([head for _, head in won], sum(isinstance(outcome, SessionBusy) for outcome in outcomes)), ([1], 7))
    _same(await store.release("s", won[0][0], head=None), True)
    await _refused(OwnershipLost, store.append("s", _said("b"), after=1, epoch=won[0][0]))
    await store.acquire("s")


@_check
async def an_owner_that_was_taken_over_cannot_write(store: Store) -> None:
    await store.create(SessionInfo(id="s"))
    old, _ = await store.acquire("s")
    new, _ = await store.acquire("s", takeover=True)
    await _refused(OwnershipLost, store.append("s", _said("old"), after=0, epoch=old))
    await _refused(OwnershipLost, store.release("s", old, head=None))
    await _refused(SessionBusy, store.acquire("s"))
    await store.append("s", _said("new"), after=0, epoch=new)
    _same(await store.read("s"), _said("new"))


@_check
async def a_takeover_reaches_the_sessions_below(store: Store) -> None:
    epochs = {}
    for session_id, parent in {"s": None, "child": "s", "grandchild": "child", "other": None}.items():
        await store.create(SessionInfo(id=session_id, parent=parent))
        epochs[session_id], _ = await store.acquire(session_id)
    await store.acquire("s", takeover=True)
    await store.append("other", [], after=0, epoch=epochs["other"])
    for session_id in ("child", "grandchild"):
        await _refused(OwnershipLost, store.append(session_id, [], after=0, epoch=epochs[session_id]))
        await store.acquire(session_id)


@_check
async def a_claim_is_kept_while_there_are_unseen_entries(store: Store) -> None:
    await store.create(SessionInfo(id="s"))
    epoch, head = await store.acquire("s")
    await store.append("s", _said("late"), after=0)
    _same(await store.release("s", epoch, head=head), False)
    await _refused(SessionBusy, store.acquire("s"))
    _same(await store.release("s", epoch, head=1), True)


@_check
async def watchers_hear_of_the_head_until_they_stop(store: Store) -> None:
    await store.create(SessionInfo(id="s"), entries=_said("a"))
    loop, heads = asyncio.get_running_loop(), asyncio.Queue[int]()

    def notify(head: int) -> None:
        loop.call_soon_threadsafe(heads.put_nowait, head)

    stop = store.watch("s", notify)
    async with asyncio.timeout(60):
        _same(await heads.get(), 1)
        await store.append("s", _said("b"), after=1)
        while await heads.get() != 2:
            pass
    stop()
    await store.append("s", _said("c"), after=2)
    await asyncio.sleep(0)
    _same(3 in [heads.get_nowait() for _ in range(heads.qsize())], False)


@_check
async def forks_diverge_and_outlive_their_sources(store: Store) -> None:
    await store.create(SessionInfo(id="root"), entries=_said("a", "b", "c"))
    await store.create(SessionInfo(id="fork"), base=("root", 2), entries=_said("d", "e"))
    await store.create(SessionInfo(id="late"), base=("fork", 3), entries=_said("f"))
    await store.create(SessionInfo(id="early"), base=("fork", 1))
    _same(await store.append("early", _said("g"), after=0), _said("a"))
    await store.append("root", _said("h"), after=3)
    expected = {"fork": "abde", "root": "abch", "early": "ag", "late": "abdf"}
    for doomed in list(expected):
        for session_id, texts in expected.items():
            _same((await _info(store, session_id)).head, len(texts))
            for after in range(len(texts)):
                _same(await store.read(session_id, after), _said(*texts[after:]))
        await store.delete(doomed)
        del expected[doomed]


@_check
async def listings_are_filtered_and_newest_first(store: Store) -> None:
    for number, status in enumerate(("blocked", "completed", "blocked")):
        await store.create(SessionInfo(id=f"s{number}", status=status, updated=number))
    await store.create(SessionInfo(id="child", parent="s0"))
    _same(_ids(await store.sessions()), ["s2", "s1", "s0"])
    _same(_ids(await store.sessions(status="blocked")), ["s2", "s0"])
    _same(_ids(await store.sessions(before=2, limit=1)), ["s1"])
    _same(_ids(await store.sessions(parent="s0")), ["child"])
    await store.append("s0", _said("a"), after=0)
    _same(_ids(await store.sessions(limit=None)), ["s0", "s2", "s1"])


@_check
async def deleting_takes_the_children_unless_one_is_busy(store: Store) -> None:
    family = {"grandchild": "child", "sibling": "s", "s": None, "child": "s"}
    for session_id, parent in family.items():
        await store.create(SessionInfo(id=session_id, parent=parent), entries=_said("a"))
    for busy in ("s", "grandchild"):
        epoch, _ = await store.acquire(busy)
        await _refused(SessionBusy, store.delete("s"))
        await store.release(busy, epoch, head=None)
        _same([await store.read(session_id) for session_id in family], [_said("a")] * 4)
    await store.delete("s")
    _same([await store.info(session_id) for session_id in family], [None] * 4)
    await store.create(SessionInfo(id="s"))
    _same(await store.read("s"), [])


@_check
async def pruning_takes_only_old_finished_idle_sessions(store: Store) -> None:
    old = time.time() - 1000
    for session_id, status in {"done": "completed", "waiting": "blocked", "crashed": "running", "busy": "new"}.items():
        await store.create(SessionInfo(id=session_id, owner="ann", status=status, updated=old))
    await store.create(SessionInfo(id="child", owner="ann", parent="done"))
    await store.create(SessionInfo(id="recent", status="completed"))
    await store.acquire("busy", owner="ann")
    _same(await store.prune(older_than=500), ["done"])
    _same(await store.info("child", owner="ann"), None)
    _same(await store.prune(older_than=500, statuses=["blocked"]), ["waiting"])
    _same(sorted(_ids(await store.sessions(all_owners=True))), ["busy", "crashed", "recent"])
