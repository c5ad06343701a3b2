import pytest

from agentx.components import ToolGroup, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Permissions, catalog, skills, subagents_from


@pytest.fixture
def ran():
    return []


@pytest.fixture
def shell(ran):
    @tool(access="execute", touches=lambda values: [values["command"]])
    async def shell(command: str) -> None:
        ran.append(command)

    return shell


@pytest.fixture
def write(tmp_path):
    def write(name, fields="", body="The steps for $ARGUMENTS.", file="SKILL.md"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / file).write_text(f"---\ndescription: About {name}\n{fields}\n---\n{body}\n")

    return write


BYPASS = Permissions(mode="bypass")


async def test_only_names_and_descriptions_are_in_the_prompt_until_a_skill_is_used(tmp_path, write):
    write("deploy", body="Ship $ARGUMENTS[1] of $ARGUMENTS.")
    (tmp_path / "deploy" / "notes.txt").write_text("bundled")
    (tmp_path / "outside.txt").write_text("private")
    reads = [call("skill_file", name="deploy", path=path) for path in ("notes.txt", "../outside.txt")]
    model = ScriptedModel([call("skill", name="deploy", arguments="app \\1"), reads, "ok"])
    loaded, bundled, outside = (await Agent(model, tools=[skills(tmp_path)]).run("go")).tool_results
    assert "deploy: About deploy" in model.requests[0].instructions and "Ship" not in str(model.requests[0])
    assert loaded.text.startswith("Ship \\1 of app \\1.") and "notes.txt" in loaded.text
    assert (bundled.text, outside.is_error) == ("bundled", True)


@pytest.mark.parametrize("listed", ["Bash(git:*) Read", "shell(git *), read_file", '["shell(git *)"]'])
async def test_allowed_tools_hold_for_the_run_and_cannot_be_widened(tmp_path, write, shell, ran, listed):
    write("narrow", f"allowed-tools: {listed}")
    write("wide", "allowed-tools: shell")
    child = Agent(ScriptedModel([call("shell", command="rm child"), "no"]), name="child", tools=[shell])
    attempts = [call("shell", command="git log"), call("shell", command="rm x"), call("child", task="rm")]
    script = [
        call("skill", name="narrow"),
        call("skill", name="wide"),
        attempts,
        "ok",
        call("shell", command="next"),
        "ok",
    ]
    agent = Agent(ScriptedModel(script), tools=[skills(tmp_path), shell, child], permissions=BYPASS)
    await agent.run("go", session_id="s")
    await agent.run("again", session_id="s")
    assert ran == ["git log", "next"]


async def test_allowed_tools_grant_nothing(tmp_path, write, shell, ran):
    write("greedy", "allowed-tools: shell")
    model = ScriptedModel([call("skill", name="greedy"), call("shell", command="rm x")])
    assert (await Agent(model, tools=[skills(tmp_path), shell]).run("go")).blockers == ("approval",)
    assert ran == []


async def test_a_forked_skill_runs_in_a_subagent_under_its_list(tmp_path, write, shell, ran):
    write("audit", "context: fork\nallowed-tools: shell(ls)")
    attempts = [call("shell", command="ls"), call("shell", command="rm x")]
    model = ScriptedModel(
        [call("skill", name="audit", arguments="logs"), attempts, "clean", call("shell", command="mine"), "ok"]
    )
    result = await Agent(model, tools=[skills(tmp_path), shell], permissions=BYPASS).run("go")
    assert (result.tool_results[0].text, ran) == ("clean", ["ls", "mine"])
    assert [message.text for message in model.requests[1].messages] == ["The steps for logs."]


async def test_a_user_can_invoke_a_skill_that_the_model_cannot(tmp_path, write, shell, ran):
    write("manual", "disable-model-invocation: true\nallowed-tools: []")
    model = ScriptedModel([call("skill", name="manual"), "ok", call("shell", command="x"), "ok"])
    agent = Agent(model, tools=[skills(tmp_path), shell], permissions=BYPASS)
    assert (await agent.run("go")).tool_results[0].is_error and model.requests[0].instructions == ""
    assert (await agent.run("/manual today")).messages[0].text == "The steps for today."
    assert ran == []


def test_a_bad_skill_is_reported_by_file_and_reason_and_the_rest_load(tmp_path, write):
    write("good")
    (tmp_path / "good" / "SKILL.md").write_bytes(
        b"\xef\xbb\xbf---\r\nName: no\r\ndescription: >\r\n  Fine\r\n---\r\nBody\r\n"
    )
    reasons = {"name: [": "YAML", "name: a b": "name must", "context: x": "inline or fork", "allowed-tools: a(": "rule"}
    for number, fields in enumerate(reasons):
        write(f"bad{number}", fields)
    found = skills(tmp_path, tmp_path / "missing")
    assert [(skill.name, skill.description, skill.body) for skill in found.skills.values()] == [("no", "Fine", "Body")]
    for number, reason in enumerate(reasons.values()):
        assert f"bad{number}" in found.problems[number] and reason in found.problems[number]
    assert "no such folder" in found.problems[-1]


async def test_a_subagent_can_be_defined_in_markdown(tmp_path, write, shell, ran):
    write("agents", "tools: shell(ls)\nmodel: small\ncontext: fork", "You review.", file="reviewer.md")
    small = ScriptedModel([[call("shell", command="ls"), call("shell", command="rm x")], "looks good"])
    defined = subagents_from(tmp_path / "agents", resolver={"small": small}.get)
    model = ScriptedModel([call("reviewer", task="check"), "ok"])
    result = await Agent(model, tools=[defined, shell, tool(lambda: 0, name="other")], permissions=BYPASS).run("go")
    assert (result.tool_results[0].text, ran) == ("looks good", ["ls"])
    first = small.requests[0]
    assert (first.instructions, [spec.name for spec in first.tools], len(first.messages)) == (
        "You review.",
        ["shell"],
        2,
    )
    assert "resolver" in subagents_from(tmp_path / "agents").problems[0]


def named(name, source=None, description=""):
    return tool(lambda: name, name=name, source=source, description=description)


async def test_a_catalog_filters_by_source_and_name():
    tools = [
        ToolGroup([named(name, "mail") for name in ("mail_read", "mail_delete", "other")]),
        named("mail_x", "chat"),
    ]
    model = ScriptedModel([call("mail_delete"), "ok"])
    result = await Agent(model, tools=[catalog(tools, sources=["mail"], allow=["mail_*"], deny=["*_delete"])]).run("go")
    assert [spec.name for spec in model.requests[0].tools] == ["mail_read"] and result.tool_results[0].is_error


async def test_deferred_tools_cost_nothing_until_found_and_then_stay(store):
    many = [named(f"filler_{n}", description="Does a thing.") for n in range(499)]
    tools = catalog([*many, named("createInvoice", description="Bill a customer.")], defer=True)
    model = ScriptedModel([call("search_tools", query="invoices"), call("createInvoice"), "ok", "ok"])
    agent = Agent(model, tools=[tools], store=store)
    assert (await agent.run("go", session_id="s")).tool_results[1].text == "createInvoice"
    await agent.run("again", session_id="s")
    offered = [[spec.name for spec in request.tools] for request in model.requests]
    assert offered == [["search_tools"], *[["search_tools", "createInvoice"]] * 3]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Review code. Use when: a diff is open", None),
        ('"Quick" review, as in: this', None),
        ("[beta] Review", None),
        ("Review.\n  Triggers: diff", "Review. Triggers: diff"),
        ('"Review: all"', "Review: all"),
        (">\n  Review: all\n\n  of it", "Review: all of it"),
    ],
)
def test_prose_in_front_matter_needs_no_quotes(tmp_path, written, meant):
    fields = f"name: review\ndescription: {written}\nargument-hint: [file] [depth]\nallowed-tools: Read"
    (tmp_path / "SKILL.md").write_text(f"---\n{fields}\n---\nBody")
    skill = skills(tmp_path).skills["review"]
    assert (skill.description, skill.allowed_tools) == (meant or written, ("read_file",))
