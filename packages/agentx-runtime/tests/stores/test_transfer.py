import base64
import codecs
import json
import stat

import pytest

from agentx.components import Image, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import InvalidArgument
from agentx.runtime import (
    Agent,
    DamagedJournal,
    MemoryStore,
    SessionNotFound,
    StoreError,
    export_session,
    import_session,
    read_export,
)

PICTURE = Image(b"\x89PNG" + bytes(range(256)))


@pytest.fixture
def effects():
    return []


@pytest.fixture
def team(effects):
    async def look():
        effects.append("look")
        return PICTURE

    @tool(approval=True)
    async def pay() -> str:
        effects.append("pay")
        return "paid"

    def team(store, own=("done",), childs=("paid up",)):
        child = Agent(ScriptedModel(childs), name="clerk", tools=[look, pay])
        return Agent(ScriptedModel(own), tools=[child], store=store)

    return team


@pytest.fixture
async def file(team, tmp_path):
    """A session whose subagent has made one call and waits for approval of the next."""
    agent = team(MemoryStore(), [call("clerk", task="pay")], [call("look"), call("pay")])
    await agent.run(["Pay\u2028this 账单", PICTURE], session_id="s", owner="ann", metadata={"case": 1})
    await export_session(agent.store, "s", tmp_path / "s.jsonl", owner="ann")
    assert read_export(tmp_path / "s.jsonl").entries == tuple(await agent.store.read("s", owner="ann"))
    return tmp_path / "s.jsonl"


@pytest.mark.parametrize("name", [None, "copy"])
async def test_an_imported_session_resumes_inside_its_subagent(store, file, team, effects, name):
    if name:
        await import_session(store, file)
    info = (await import_session(store, file, session_id=name, owner="bob")).info
    assert (info.id, info.owner, info.status, info.metadata) == (name or "s", "bob", "blocked", {"case": 1})
    agent = team(store)
    async with agent.session(info.id, owner="bob") as session:
        await session.approve(session.pending[0].id)
    result = await agent.resume(info.id, owner="bob")
    assert (result.output, result.steps, effects) == ("done", 5, ["look", "pay"])
    assert result.messages[0].parts[1] == PICTURE


async def test_an_export_is_private_json_lines_with_media_once(store, file, tmp_path):
    text = file.read_bytes()
    assert all("type" in json.loads(line) for line in text.splitlines())
    assert text.count(base64.b64encode(PICTURE.data)) == 1
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    await import_session(store, file)
    await export_session(store, "s", tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == text


def test_a_bom_crlf_and_the_final_newline_make_no_difference(file):
    clean, text = read_export(file), file.read_bytes()
    for saved in (codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"), text.rstrip(), text + b"\n\n"):
        file.write_bytes(saved)
        assert read_export(file) == clean


def test_a_last_line_torn_anywhere_is_dropped_with_a_notice(file, caplog):
    clean, text = read_export(file), file.read_bytes()
    for cut in range(2, len(text.splitlines()[-1]) + 1):
        file.write_bytes(text[:-cut])
        torn = read_export(file)
        assert (torn.entries, torn.children) == (clean.entries[:-1], clean.children)
        assert "cut short" in torn.notice
    assert torn.notice in caplog.text


DAMAGE = {
    "a changed word": lambda lines: [line.replace(b"Pay", b"Say") for line in lines],
    "a changed last line": lambda lines: [*lines[:-1], lines[-1].replace(b"blocked", b"completed")],
    "a last line that is whole but not JSON": lambda lines: [*lines[:-1], lines[-1][1:]],
    "something after a whole last line": lambda lines: [*lines[:-1], lines[-1] + b","],
    "a missing line": lambda lines: lines[:4] + lines[5:],
    "a missing last line": lambda lines: lines[:-1],
    "a cut before the last line": lambda lines: [*lines[:-3], lines[-3][:20]],
    "a torn middle line": lambda lines: [*lines[:4], lines[4][:20], *lines[5:]],
    "swapped lines": lambda lines: [*lines[:3], lines[4], lines[3], *lines[5:]],
    "two exports in one file": lambda lines: lines * 2,
    "another kind of file": lambda lines: [b'{"role": "user"}'],
    "nothing": lambda lines: [],
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_any_other_damage_is_refused_by_name(file, damage):
    file.write_bytes(b"\n".join(DAMAGE[damage](file.read_bytes().splitlines())))
    store = MemoryStore()
    with pytest.raises(DamagedJournal, match=r"s\.jsonl"):
        await import_session(store, file)
    assert await store.sessions() == await store.sessions(parent="s") == []


def test_a_newer_export_is_refused(file):
    file.write_bytes(file.read_bytes().replace(b'"format":1', b'"format":99', 1))
    with pytest.raises(DamagedJournal, match=r"format 99.*Upgrade"):
        read_export(file)


async def test_an_import_never_replaces_a_session(store, file):
    before = await import_session(store, file)
    for owner in (None, "bob"):
        with pytest.raises(InvalidArgument, match="is taken"):
            await import_session(store, file, owner=owner)
    assert [tuple(await store.read(each.info.id)) for each in before.walk()] == [each.entries for each in before.walk()]


async def test_a_failed_import_leaves_nothing(file):
    class Full(MemoryStore):
        async def create(self, info, **rest):
            if info.id == "s":
                raise StoreError("full")
            return await super().create(info, **rest)

    store = Full()
    with pytest.raises(StoreError):
        await import_session(store, file)
    assert await store.sessions(parent="s") == []


async def test_an_import_that_was_killed_halfway_can_be_repeated(store, file):
    child = read_export(file).children[0]
    await store.create(child.info, entries=child.entries[:1])
    await import_session(store, file)
    assert tuple(await store.read(child.info.id)) == child.entries


async def test_a_failed_export_says_why_and_keeps_the_old_file(file, tmp_path):
    store, text = MemoryStore(), file.read_bytes()
    with pytest.raises(SessionNotFound):
        await export_session(store, "s", file)
    await import_session(store, file)
    with pytest.raises(StoreError, match="No such file"):
        await export_session(store, "s", tmp_path / "missing" / "s.jsonl")
    with pytest.raises(InvalidArgument, match="No such file"):
        read_export(tmp_path / "missing.jsonl")
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (text, [file])
