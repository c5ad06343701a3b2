import asyncio
import os
import random
import subprocess
import tracemalloc

import pytest

from agentx.components import Image, ToolError
from agentx.components.testing import FakeContext, ScriptedModel, call
from agentx.core import InvalidArgument
from agentx.runtime import Agent, Permissions, SQLiteStore
from agentx.tools import files


@pytest.fixture
def use(root, context):
    toolset = files(root)
    return lambda name, **arguments: context.call(toolset, name, **arguments)


def contents(folder):
    return {str(file.relative_to(folder)): file.is_file() and file.read_bytes() for file in folder.rglob("*")}


async def test_read_only_offers_three_tools(root, context):
    assert [tool.spec.name for tool in await files(root, read_only=True).tools(context)] == [
        "read_file",
        "glob",
        "grep",
    ]
    with pytest.raises(InvalidArgument, match="not a folder"):
        files(root / "typo")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
async def test_a_file_reads_the_same_however_it_was_saved(use, root, encoding, newline):
    (root / "a").write_text("one\n二\nthree\n", encoding, newline=newline)
    assert (await use("read_file", path="a")).text == "one\n二\nthree\n"
    assert (await use("read_file", path="a", start=2, lines=1)).text == "二\n[Lines 2-2. For more, use start=3.]"


async def test_following_the_notes_reads_all_of_a_file_once(use, root):
    generator = random.Random(1)
    whole = "".join("é" * generator.choice([0, 5, 80, 29_999, 30_000, 70_000, 300_000]) + f"{n}\n" for n in range(25))
    (root / "a").write_text(whole + "end", "utf-8")
    read, more = "", {}
    while "For more" in (text := (await use("read_file", path="a", **more)).text):
        body, _, note = text.rpartition("[")
        read += body.removesuffix("\n") if "is cut" in note else body
        more = dict(pair.split("=") for pair in note.rstrip(".]").split("use ")[1].split(", "))
    assert read + text == whole + "end"


async def test_ten_lines_of_a_huge_file_take_bounded_memory(use, root):
    with (root / "huge").open("wb") as file:
        file.write(b"a line of a log\n" * 1000)
        file.seek(2**27)  # holes, which take no disk: a line of 128 MB here, and 2 GB in all
        file.write(b"\n" + b"further on\n" * 20)
        file.truncate(2**31)
    tracemalloc.start()
    start, end = [(await use("read_file", path="huge", start=line, lines=10)).text for line in (1, 1002)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert start.count("a line of a log") == end.count("further on") == 10 and peak < 5 * 2**20
    with pytest.raises(ToolError, match="too large to change"):
        await use("edit_file", path="huge", old="a", new="b")


async def test_images_are_images_and_other_things_are_explained(use, root):
    (root / "photo.png").write_bytes(b"\xff\xd8\xff\xe0\0")
    assert (await use("read_file", path="photo.png")).content == (Image(b"\xff\xd8\xff\xe0\0", "image/jpeg"),)
    (root / "program").write_bytes(b"\x7fELF\0\0")
    os.mkfifo(root / "pipe")
    for path, message in {"program": "binary", "pipe": "not a regular", ".": "folder", "none": "no file"}.items():
        with pytest.raises(ToolError, match=message):
            await use("read_file", path=path)


@pytest.mark.parametrize("path", ["../out/x", "{out}/x", "link/x", "link/new.txt", "alias", ".env", "a/.ssh/x", "key"])
async def test_no_tool_leaves_the_root_or_touches_a_secret(use, root, path):
    (out := root.parent / "out").mkdir()
    (root / "a/.ssh").mkdir(parents=True)
    for file in (out / "x", root / ".env", root / "a/.ssh/x", root / "ok"):
        file.write_text("x")
    for name, target in {"link": out, "alias": out / "x", "key": root / ".env"}.items():
        (root / name).symlink_to(target)
    path, before = path.format(out=out), contents(root.parent)
    for name, arguments in [
        ("read_file", {"path": path}),
        ("write_file", {"path": path, "content": "y"}),
        ("edit_file", {"path": path, "old": "x", "new": "y"}),
        ("patch_files", {"edits": [{"path": path, "old": "x", "new": "y"}]}),
        ("move_file", {"source": path, "destination": "b"}),
        ("move_file", {"source": "ok", "destination": path}),
        ("delete_file", {"path": path}),
        ("diff_files", {"a": "ok", "b": path}),
        ("glob", {"pattern": path}),
        ("grep", {"pattern": "x", "path": path}),
    ]:
        with pytest.raises(ToolError, match=r"outside|secrets"):
            await use(name, **arguments)
    assert contents(root.parent) == before
    assert (await use("grep", pattern="x")).text == "ok:1:x"
    assert (await use("glob", pattern="**/*")).text == "ok"


async def test_the_host_can_allow_secrets_add_roots_and_exclude_folders(root, context):
    (second := root.parent / "second").mkdir()
    (root / "app/data").mkdir(parents=True)
    for file in (root / ".env", root / "a.pem", second / "b", root / "app/data/c"):
        file.write_text("x")
    tools = files([root, second], allow_secrets=[".env"], exclude=[root / "app/data"])
    assert (await context.call(tools, "grep", pattern="x")).text == f".env:1:x\n{second}/b:1:x"
    assert (await context.call(tools, "glob", pattern="app")).text == "No files match."
    with pytest.raises(ToolError, match="stay where it is"):
        await context.call(tools, "move_file", source="app", destination="elsewhere")


async def test_gits_own_files_cannot_be_changed(use):
    with pytest.raises(ToolError, match="belongs to git"):
        await use("write_file", path=".git/hooks/pre-commit", content="x")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", b"a\r\nB\nc\r\n"),
        (b"\xef\xbb\xbfa\n", "a", "é", b"\xef\xbb\xbf\xc3\xa9\n"),
        (b"caf\xe9 one\n\xff", "caf\ufffd one", "caf\ufffd two", b"caf\xe9 two\n\xff"),
        ("a\r\nb".encode("utf-16"), "b", "中\nc", "a\r\n中\r\nc".encode("utf-16")),
        (b"a.b\\1", ".", "\\1", b"a\\1b\\1"),
    ],
)
async def test_an_edit_keeps_every_other_byte_and_the_mode(use, root, before, old, new, after):
    (file := root / "a").write_bytes(before)
    file.chmod(0o751)
    await use("edit_file", path="a", old=old, new=new)
    assert contents(root) == {"a": after} and file.stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("z", "y", "not found"),
        ("a\tcaf", "y", "white space"),
        ("aa", "b", "more than once"),
        ("", "y", "empty"),
        ("caf", "é", "not UTF-8"),
    ],
)
async def test_an_unclear_edit_changes_nothing(use, root, old, new, message):
    (root / "a").write_bytes(b"aaa caf\xe9")
    with pytest.raises(ToolError, match=message):
        await use("edit_file", path="a", old=old, new=new)
    assert contents(root) == {"a": b"aaa caf\xe9"}


async def test_parallel_edits_to_one_file_all_land(root):
    (root / "a").write_text("".join(f"<{n}>" for n in range(20)))
    edits = (FakeContext().call(files(root), "edit_file", path="a", old=f"<{n}>", new=".") for n in range(18))
    await asyncio.gather(*edits)
    both = [call("edit_file", path="a", old=f"<{n}>", new=".") for n in (18, 19)]
    model = ScriptedModel([call("read_file", path="a"), both, "Done"])
    await Agent(model, tools=[files(root)], permissions=Permissions(mode="accept-edits")).run("Go")
    assert (root / "a").read_text() == "." * 20


async def test_nothing_that_the_agent_has_not_seen_is_overwritten(use, root):
    (file := root / "a").write_bytes(b"one\r\n")
    with pytest.raises(ToolError, match="have not read"):
        await use("write_file", path="a", content="mine")
    await use("read_file", path="a")
    file.write_bytes(b"two\r\n")
    assert "other changes" in (await use("edit_file", path="a", old="t", new="T")).text
    for name, arguments in (("write_file", {"content": "mine"}), ("delete_file", {})):
        with pytest.raises(ToolError, match="changed since"):
            await use(name, path="a", **arguments)
    await use("read_file", path="a")
    await use("edit_file", path="a", old="T", new="t")
    await use("write_file", path="a", content="mine\n")
    assert file.read_bytes() == b"mine\r\n"


async def test_what_was_read_is_remembered_after_a_restart(root, tmp_path):
    (root / "a").write_text("old")
    for step in (call("read_file", path="a"), call("write_file", path="a", content="new")):
        options = {"store": SQLiteStore(tmp_path / "db"), "permissions": Permissions(mode="accept-edits")}
        async with Agent(ScriptedModel([step, "Done"]), tools=[files(root)], **options) as agent:
            await agent.run("Go", session_id="one")
    assert (root / "a").read_text() == "new"


async def test_a_patch_is_all_or_nothing(use, root, monkeypatch):
    for name in "ab":
        (root / name).write_text("one one")
    edits = [
        {"path": "a", "old": "one ", "new": "two "},
        {"path": "./a", "old": "one", "new": "three"},
        {"path": "new/c", "old": "", "new": "made"},
        {"path": "b", "old": "one one", "new": "b"},
    ]
    before, rename = contents(root), os.replace
    with pytest.raises(ToolError, match="Edit 5 failed"):
        await use("patch_files", edits=[*edits, {"path": "b", "old": "absent", "new": ""}])

    def full_disk(source, target):
        if target.name == "b":
            raise OSError(28, "No space left on device")
        rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(ToolError, match="No space"):
        patch.setattr(os, "replace", full_disk)
        await use("patch_files", edits=edits)
    assert contents(root) == before
    await use("patch_files", edits=edits)
    assert contents(root) == {"a": b"two three", "b": b"b", "new": False, "new/c": b"made"}


async def test_move_and_delete_lose_nothing_else(use, root):
    for name in "ab":
        (root / name).write_text(name)
    (root / "link").symlink_to("b")
    with pytest.raises(ToolError, match="exists"):
        await use("move_file", source="a", destination="b")
    await use("move_file", source="a", destination="sub/a")
    await use("delete_file", path="link")
    with pytest.raises(ToolError, match="not empty"):
        await use("delete_file", path="sub")
    assert contents(root) == {"b": b"b", "sub": False, "sub/a": b"a"}
    assert "-b\n" in (await use("delete_file", path="b")).data["diff"]


async def test_a_preview_is_the_diff_of_the_change_and_changes_nothing(use, root):
    (root / "a").write_text("x\nx\n")
    arguments = {"path": "a", "old": "x", "new": "y", "all": True}
    preview = await files(root).preview("edit_file", arguments)
    assert preview == "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-x\n-x\n+y\n+y\n" and contents(root) == {"a": b"x\nx\n"}
    assert (await use("edit_file", **arguments)).data == {"diff": preview}
    assert await files(root).preview("shell", {}) is None


async def test_a_preview_reads_its_arguments_as_the_call_does(root):
    (root / "a").write_text("x\nx\n")
    tools, edit = files(root), {"path": "a", "old": "x", "new": "y"}
    with pytest.raises(ToolError, match="more than once"):
        await tools.preview("edit_file", edit | {"all": "False"})
    for name, arguments in [
        ("patch_files", {"edits": [edit | {"old": "x\nx"}]}),
        ("write_file", {"path": "a", "content": "y"}),
        ("delete_file", {"path": "a"}),
    ]:
        assert "\n-x\n-x\n" in await tools.preview(name, arguments)


async def test_a_diff_can_be_applied(use, root, program):
    generator = random.Random(2)
    for _ in range(30):
        old = generator.choices("abc", k=generator.randint(1, 40))
        new, at = old.copy(), generator.randrange(len(old))
        new[at : at + generator.randint(0, 3)] = "z" * generator.randint(1, 2)
        (root / "old").write_text("\n".join(old))
        (root / "new").write_text("\n".join(new))
        diff = (await use("diff_files", a="old", b="new")).text
        applied = subprocess.run([program("patch"), "-F0", "old"], input=diff, cwd=root, text=True, capture_output=True)
        assert "offset" not in applied.stdout and (root / "old").read_text() == "\n".join(new)


async def test_a_deny_rule_with_an_absolute_path_holds_for_a_relative_one(root):
    rules = Permissions(mode="bypass", deny=[f"write_file({root}/src/**)"])
    model = ScriptedModel([call("write_file", path="src/a", content="x"), "Refused"])
    await Agent(model, tools=[files(root)], permissions=rules).run("Go")
    assert not (root / "src" / "a").exists()


async def test_rules_see_the_real_path(root, context):
    (root / "private").mkdir()
    (root / "alias").symlink_to("private")
    tools = {tool.spec.name: tool for tool in await files(root).tools(context)}
    rules = Permissions(allow=["*_file(src/**)"], deny=["*(private/**)"])

    def verdict(name, **arguments):
        return rules.check(tools[name].spec, tools[name].touches(arguments))

    paths = (f"{root}/src/a", "src/../a", "alias/a")
    assert [verdict("write_file", path=path, content="") for path in paths] == ["allow", "ask", "deny"]
    assert [verdict("grep", pattern="x", path=path) for path in (".", "alias")] == ["ask", "deny"]
