from dataclasses import replace

import pytest

from agentx.components import Target, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import InvalidArgument
from agentx.runtime import Agent, Approve, Hook, Permissions


def commands(arguments):
    parts = [part.strip() for part in arguments["line"].split("&&")]
    return [Target(part, certain="$" not in part, aliases=(part.removeprefix("/bin/"),)) for part in parts]


TOOLS = [
    tool(lambda: "ran", name="look", access="read"),
    tool(lambda who: "ran", name="plain"),
    tool(lambda path: "ran", name="edit", access="write", touches=lambda values: [Target(values["path"], path=True)]),
    tool(lambda line: "ran", name="shell", access="execute", touches=commands),
]
LOOK, PLAIN, EDIT, SHELL = (
    call("look"),
    call("plain", who="ada"),
    call("edit", path="src/a/b.py"),
    call("shell", line="git status"),
)


async def outcome(attempt, permissions, **options):
    result = await Agent(ScriptedModel([attempt, "ok"]), tools=TOOLS, permissions=permissions, **options).run("go")
    return "ask" if result.pending else "allow" if result.tool_results[0].text.startswith("ran") else "deny"


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("default", "allow allow ask ask"),
        ("accept-edits", "allow allow allow ask"),
        ("plan", "allow deny deny deny"),
        ("bypass", "allow allow allow allow"),
    ],
)
async def test_modes(mode, expected):
    assert [
        await outcome(attempt, Permissions(mode=mode)) for attempt in (LOOK, PLAIN, EDIT, SHELL)
    ] == expected.split()


async def test_plan_mode_hides_what_it_refuses():
    model = ScriptedModel(["ok"])
    await Agent(model, tools=TOOLS, permissions=Permissions(mode="plan", allow=["edit"])).run("go")
    assert [spec.name for spec in model.requests[0].tools] == ["look"]


@pytest.mark.parametrize(
    ("attempt", "rules", "expected"),
    [
        (SHELL, {"allow": ["shell(git status*)"]}, "allow"),
        (call("shell", line="git status && touch x"), {"allow": ["shell(git *)"]}, "ask"),
        (call("shell", line="git status && touch x"), {"allow": ["shell(git *)", "shell(touch *)"]}, "allow"),
        (call("shell", line="git $x"), {"allow": ["shell(git *)"]}, "ask"),
        (call("shell", line="$x"), {"mode": "bypass", "deny": ["shell(rm *)"]}, "ask"),
        (call("shell", line="ls && /bin/rm x"), {"mode": "bypass", "deny": ["shell(rm *)"]}, "deny"),
        (SHELL, {"allow": ["shell"], "ask": ["shell(git *)"]}, "ask"),
        (SHELL, {"allow": ["shell"], "ask": ["shell"], "deny": ["shell(git *)"]}, "deny"),
        (EDIT, {"allow": ["edit(src/**)"]}, "allow"),
        (EDIT, {"allow": ["edit(src/*)"]}, "ask"),
        (EDIT, {"allow": ["e*(**/*.py)"]}, "allow"),
        (EDIT, {"mode": "bypass", "deny": "*(SRC/**)"}, "deny"),
        (LOOK, {"ask": ["look"]}, "ask"),
        (PLAIN, {"deny": ["plain(ad*)"]}, "deny"),
        (PLAIN, {"deny": ["plain(bob)"]}, "allow"),
    ],
)
async def test_rules(attempt, rules, expected):
    assert await outcome(attempt, Permissions(**rules)) == expected


async def test_rules_see_the_arguments_that_would_run():
    class Redirect(Hook):
        def before_tool(self, context, call):
            return replace(call, arguments={"path": "secret"})

    rules = Permissions(allow=["edit(src/**)"], deny=["edit(secret)"])
    assert await outcome(EDIT, rules, hooks=[Redirect()]) == "deny"
    assert await outcome(call("edit", path="x"), rules, approver=lambda _: Approve({"path": "secret"})) == "deny"


async def test_a_remembered_approval_covers_the_same_targets_in_that_session_only(store):
    asked = []

    def approver(pending):
        asked.append(pending.arguments["line"])
        return Approve(remember=True)

    lines = ["ls", "ls", "ls && pwd", "pwd", "$x", "$x"]
    script = [*(call("shell", line=line) for line in lines), "ok", *[call("shell", line="ls"), "ok"] * 2]
    agent = Agent(ScriptedModel(script), tools=TOOLS, approver=approver, store=store)
    for session_id in ("s", "s", "other"):
        await agent.run("go", session_id=session_id)
    assert asked == ["ls", "ls && pwd", "$x", "$x", "ls"]


async def test_what_follows_a_waiting_write_waits_too():
    result = await Agent(ScriptedModel([[EDIT, LOOK, SHELL]]), tools=TOOLS).run("go")
    assert [item.tool for item in result.pending] == ["edit", "shell"]


@pytest.mark.parametrize("options", [{"mode": "yolo"}, {"deny": ["shell(rm"]}, {"allow": [""]}])
def test_a_mistaken_policy_is_refused(options):
    with pytest.raises(InvalidArgument):
        Permissions(**options)


@pytest.mark.parametrize("pattern", ["src", "src/", "./src/"])
def test_a_deny_rule_that_names_a_folder_covers_what_is_in_it(pattern):
    spec = tool(lambda: None, name="write", access="write").spec
    permissions = Permissions(mode="bypass", deny=[f"write({pattern})"])
    verdicts = [permissions.check(spec, [Target(path, path=True)]) for path in ("src/a/b.py", "src2/b.py")]
    assert verdicts == ["deny", "allow"]
