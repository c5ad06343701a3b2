import asyncio
import json
import re
import subprocess
import sys
import time

import pytest

from agentx.components import ToolContext
from agentx.components.testing import ScriptedModel, call
from agentx.providers.testing import Failure
from agentx.runtime import Agent, SQLiteStore, read_export

pytestmark = pytest.mark.usefixtures("configured")


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def test_the_answer_goes_to_stdout_and_activity_to_stderr(cli, llm):
    llm.replies += [call("read_file", path="notes.txt"), "It is 4711."]
    done = cli("run", "What is the code?")
    assert (done.code, done.out, done.err) == (0, "It is 4711.\n", "→ read_file notes.txt\n")
    assert "4711" in llm.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(("words", "sent"), [(["Count"], "Count\n\n一\r\n二"), ([], "一\r\n二"), (["-"], "一\r\n二")])
def test_piped_input_joins_the_prompt(cli, llm, words, sent):
    llm.replies += ["Two."]
    assert cli("run", *words, stdin="\ufeff一\r\n二".encode()).code == 0
    assert llm.requests[0]["messages"][-1]["content"] == sent


def test_json_events_end_with_the_result(cli, llm):
    llm.replies += [call("read_file", path="notes.txt"), "4711 \x9b2J"]
    done = cli("run", "--json", "Code?")
    events = [json.loads(line) for line in done.out.splitlines()]
    assert {"tool_started", "tool_finished", "text_delta"} <= {event["type"] for event in events}
    assert (events[-1]["type"], events[-1]["status"], events[-1]["text"]) == ("finished", "completed", "4711 \x9b2J")
    assert "\x9b" not in done.out


def test_control_characters_are_shown_and_not_obeyed(cli, llm):
    llm.replies += [call("read_file", path="\x1b]0;x\x07"), "a\x1b[2J\rb\r\nc"]
    done = cli("run", "--session", "s", "Go")
    assert done.out == "a\\x1b[2J\\rb\nc\n"
    assert not re.search("[\x1b\x07\r]", done.err + cli("sessions", "show", "s").out)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ([" "], "prompt is blank"),
        (["--model", "nosuch:x", "Hi"], "nosuch"),
        (["--model", "anthropic:claude-sonnet-4-5", "Hi"], "ANTHROPIC_API_KEY"),
        (["--allow", "shell(", "Hi"], "not a permission rule"),
        (["--context-window", "0", "Hi"], "context_window"),
    ],
)
def test_bad_input_gets_one_line(cli, words, advice):
    done = cli("run", *words)
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert advice in done.err


def test_a_missing_extra_gets_one_line(project):
    hide = "import sys; sys.modules['mistralrs'] = None; from agentx.cli import main; sys.exit(main())"
    words = [sys.executable, "-c", hide, "run", "--model", f"local:{project}", "Hi"]
    done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "[local]" in done.stderr


def test_a_server_that_is_down_gets_one_line(cli, closed_url):
    done = cli("run", "--model", "openai-chat:x", "--base-url", closed_url, "Hi")
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert closed_url.split("/")[2] in done.err


def test_without_a_model_it_says_how_to_set_one(cli, home):
    (home / "settings.json").unlink()
    assert "--model" in cli("run", "Hi").err


def test_a_blocked_run_is_approved_and_resumed_from_anywhere(cli, llm, project, monkeypatch, tmp_path_factory):
    llm.replies += [call("shell", command="echo hi > made.txt"), "Made."]
    blocked = cli("run", "--session", "job", "Make it")
    assert blocked.code == 3
    assert "$ echo hi > made.txt" in blocked.err
    assert "agentx approve job && agentx resume job" in blocked.err
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert cli("resume", "job").code == 3
    assert cli("approve", "job", "--retry").code == 1
    assert not (project / "made.txt").exists()
    assert cli("approve", "job").out == "Approved: shell echo hi > made.txt\n"
    done = cli("resume", "job")
    assert (done.code, done.out, (project / "made.txt").read_text()) == (0, "Made.\n", "hi\n")
    assert "Nothing is waiting" in cli("approve", "job").err


def test_several_requests_are_not_approved_by_accident(cli, llm, project):
    llm.replies += [[call("write_file", path=name, content="x") for name in "ab"], "Left alone."]
    cli("run", "--session", "job", "Write")
    assert "Several" in cli("approve", "job").err
    assert cli("approve", "job", "--all", "--deny", "Not today.").code == 0
    assert cli("resume", "job").code == 0
    assert "Not today." in llm.requests[1]["messages"][-1]["content"]
    assert not (project / "a").exists()


def test_a_failed_run_can_be_resumed(cli, llm):
    llm.replies += [Failure(401), "Back."]
    assert cli("run", "--session", "job", "Hi").code == 1
    assert cli("resume", "job").out == "Back.\n"


@pytest.mark.parametrize(
    ("flags", "code", "made"),
    [
        (["--allow", "write_file(*.md)"], 0, True),
        (["--allow", "write_file(*.py)"], 3, False),
        (["--permission-mode", "accept-edits"], 0, True),
        (["--permission-mode", "plan"], 0, False),
        (["--permission-mode", "bypass", "--ask", "write_file"], 3, False),
        (["--permission-mode", "bypass", "--deny", "write_file"], 0, False),
    ],
)
def test_flags_decide_what_runs(cli, llm, project, flags, code, made):
    llm.replies += [call("write_file", path="a.md", content="x"), "Done."]
    assert (cli("run", *flags, "Write").code, (project / "a.md").exists()) == (code, made)


def test_a_session_keeps_its_conversation_and_model_but_not_its_leave(cli, llm):
    llm.replies += ["Noted.", call("write_file", path="a", content="x")]
    cli("run", "--session", "s", "-m", "small", "--temperature", "0", "--permission-mode", "bypass", "I am Ada")
    assert cli("run", "--session", "s", "--tools", "write_file", "Write").code == 3
    assert (llm.requests[1]["model"], llm.requests[1]["temperature"]) == ("small", 0)
    assert "I am Ada" in json.dumps(llm.requests[1])


def test_a_rule_given_on_resume_adds_to_the_earlier_ones(cli, llm, project):
    llm.replies += [Failure(401), [call("shell", command="touch a"), call("write_file", path="b", content="")], "No."]
    cli("run", "--session", "s", "--permission-mode", "bypass", "--deny", "shell", "Go")
    assert cli("resume", "s", "--deny", "write_file").code == 0
    assert [path.name for path in project.iterdir()] == ["notes.txt"]


def test_a_session_stored_with_null_rules_takes_new_ones(cli, llm, home, project):
    async def store_it():
        store = SQLiteStore(home / "sessions.db")
        metadata = {"agentx.cli": {"folder": str(project), "allow": None, "ask": None, "deny": None}}
        await Agent(ScriptedModel(["Hi."]), store=store).run("Hi", session_id="s", metadata=metadata)
        await store.aclose()

    asyncio.run(store_it())
    llm.replies += [call("write_file", path="made.md", content="hi"), "Made."]
    assert cli("run", "--session", "s", "--allow", "write_file", "Go").code == 0
    assert (project / "made.md").read_text() == "hi"


def test_the_step_limit_blocks_until_it_is_raised(cli, llm):
    llm.replies += [call("read_file", path="notes.txt"), "Read."]
    blocked = cli("run", "--session", "s", "--steps", "1", "Go")
    assert (blocked.code, "agentx resume s --steps N" in blocked.err) == (3, True)
    assert (cli("resume", "s").code, cli("resume", "s", "--steps", "2").out) == (3, "Read.\n")


def test_a_remembered_approval_covers_the_same_call_later(cli, llm):
    llm.replies += [call("shell", command="true"), call("shell", command="true"), "Twice."]
    cli("run", "--session", "s", "Go")
    cli("approve", "s", "--remember")
    assert cli("resume", "s").out == "Twice.\n"


@pytest.mark.parametrize(
    ("flags", "runs", "told"), [(["--retry"], 2, "again"), (["--result", "It ran."], 1, "It ran.")]
)
def test_a_stuck_process_is_displaced_and_its_call_settled(cli, llm, project, flags, runs, told):
    llm.replies += [call("shell", command="echo x >> log; [ $(wc -l < log) = 2 ] && echo again || sleep 60"), "Done."]
    words = [sys.executable, "-m", "agentx.cli", "run", "--session", "s", "--permission-mode", "bypass", "Go"]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL) as stuck:
        try:
            while not (project / "log").exists() and stuck.poll() is None:
                time.sleep(0.02)
            assert "busy" in cli("resume", "s").err
            assert "was cut off" in cli("resume", "s", "--takeover").err
        finally:
            stuck.kill()
    assert cli("approve", "s", *flags).code == 0
    assert cli("resume", "s").out == "Done.\n"
    assert (project / "log").read_text() == "x\n" * runs
    assert told in llm.requests[-1]["messages"][-1]["content"]


def test_a_question_in_another_programs_session_is_answered(cli):
    async def name(context: ToolContext) -> str:
        return await context.ask("Who are you?")

    agent = Agent(ScriptedModel([call("name"), "Hello."]), tools=[name], store=SQLiteStore("own.db"))
    agent.run_sync("Greet", session_id="s", owner="acme")
    assert "There is no session" in cli("approve", "s", "--store", "own.db", "--answer", "Ada").err
    assert cli("approve", "s", "--store", "own.db", "--owner", "acme", "--answer", "Ada").out == "Answered: name\n"
    assert asyncio.run(agent.resume("s", owner="acme")).tool_results[0].text == "Ada"


@pytest.mark.parametrize(
    ("flags", "more"),
    [
        ([], []),
        (["--ask", "write_file"], ["write_file"]),
        (["--allow", "shell(git *)"], ["shell"]),
        (["--permission-mode", "accept-edits"], ["write_file", "edit_file"]),
    ],
)
def test_a_small_model_is_offered_only_what_it_can_use(cli, llm, flags, more):
    llm.replies += ["Hi."]
    cli("run", "-m", "small", *flags, "Hi")
    assert offered(llm.requests[0]) == ["read_file", "glob", "grep", *more]


def test_a_small_model_is_not_offered_a_search_for_a_named_file_and_still_blocks(cli, llm):
    llm.replies += [call("write_file", path="a", content="x")]
    assert cli("run", "-m", "small", "What is in notes.txt?").code == 3
    assert offered(llm.requests[0]) == ["read_file"]
    assert list(llm.requests[0]["tools"][0]["function"]["parameters"]["properties"]) == ["path"]
    assert "Use the read_file tool" in json.dumps(llm.requests[0]["messages"][-1])


@pytest.mark.parametrize("prompt", ["Hi", "What is in notes.txt?"])
def test_the_journal_records_what_a_small_model_was_offered(cli, llm, prompt):
    llm.replies += [call("read_file", path="notes.txt"), "Read."]
    cli("run", "--session", "s", "-m", "small", prompt)
    entries = map(json.loads, cli("sessions", "show", "s", "--json").out.splitlines())
    [journaled] = (entry["tools"] for entry in entries if entry["type"] == "configured")
    for request in llm.requests:
        sent = [(tool["function"]["name"], tool["function"]["parameters"]["properties"]) for tool in request["tools"]]
        assert sent == [(tool["name"], tool["parameters"]["properties"]) for tool in journaled]


def test_a_small_models_requests_only_grow(cli, llm):
    llm.replies += [call("read_file", path="notes.txt"), "Read."]
    cli("run", "-m", "small", "What is in notes.txt?")
    first, second = (request["messages"] for request in llm.requests)
    assert second[: len(first)] == first


def test_a_bare_model_name_finds_its_providers_saved_key(cli, llm, home, put, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", llm.url)
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    put(home / "credentials.json", {"anthropic": "saved-key"})
    llm.replies += ["Hi."]
    assert cli("run", "-m", "claude-sonnet-4-5", "--tools", "read_file", "Hi").code == 0


def test_a_misspelt_tool_name_is_pointed_out(cli, llm):
    llm.replies += ["Hi."]
    said = cli("run", "--tools", "raed_file,grep,todo*", "Hi").err
    assert "No built-in tool here is named 'raed_file'" in said and said.count("No built-in") == 1


def test_a_large_model_is_offered_everything_installed(cli, llm):
    llm.replies += ["Hi."]
    cli("run", "Hi")
    assert {"shell", "edit_file", "todo_write", "browser_open", "document_read"} <= set(offered(llm.requests[0]))


def test_sessions_are_listed_shown_exported_and_deleted(cli, llm, project):
    llm.replies += [call("read_file", path="notes.txt"), "It is 4711."]
    cli("run", "--session", "door", "What is the code?")
    assert re.fullmatch(r"door .* completed  What is the code\?\n", cli("sessions", "list").out)
    assert cli("sessions", "list", "--status", "blocked").out == ""
    assert json.loads(cli("sessions", "list", "--json").out)["id"] == "door"
    assert "→ read_file notes.txt" in cli("sessions", "show", "door").out
    cli("sessions", "export", "door", "door.jsonl")
    (project / "piped.jsonl").write_text(cli("sessions", "export", "door").out)
    assert read_export("door.jsonl").entries == read_export("piped.jsonl").entries != ()
    assert cli("sessions", "delete", "door").code == 0
    assert "There is no session 'door'" in cli("sessions", "show", "door").err


def test_a_redirected_export_opens_whatever_its_text_holds(cli, llm, project):
    llm.replies += [text := "Pasted \u202a+1 555\u202c, \x7f and \x85."]
    cli("run", "--session", "s", "Go")
    (project / "s.jsonl").write_text(cli("sessions", "export", "s").out, encoding="utf-8")
    assert read_export("s.jsonl").entries[-1].text == text


@pytest.mark.parametrize("command", ["sessions list", "approve s", "resume s", "inspect s"])
def test_a_mistyped_store_is_not_taken_for_an_empty_one(cli, project, command):
    done = cli(*command.split(), "--store", "typo.db")
    assert (done.code, "no store at typo.db" in done.err, (project / "typo.db").exists()) == (1, True, False)


def test_the_dev_log_has_everything_but_keys(cli, llm, home, project, put):
    put(home / "credentials.json", {llm.url: "hunter2-secret"})
    (project / "notes.txt").write_text("key: hunter2-secret")
    llm.replies += [call("read_file", path="notes.txt"), "Read."]
    cli("run", "--dev", "Read")
    text = (home / "dev.log").read_text()
    records = [json.loads(line) for line in text.splitlines()]
    kinds = [record["type"] for record in records]
    assert kinds == ["request", "response", "tool_started", "tool_finished", "request", "response", "stopped"]
    assert (records[4]["earlier_messages"], len(records[4]["messages"])) == (1, 2)
    assert "hunter2" not in text
    assert "key: [redacted]" in text
    assert [(home / name).stat().st_mode & 0o077 for name in ("dev.log", "credentials.json")] == [0, 0]


def test_doctor_says_what_is_missing(cli, home, monkeypatch):
    assert cli("doctor").code == 0
    monkeypatch.setenv("PATH", "")
    (home / "settings.json").write_text('{"model": "anthropic:claude-sonnet-4-5"}')
    found = cli("doctor")
    assert found.code == 1
    assert re.search("PROBLEM .*ANTHROPIC_API_KEY", found.out)
    assert re.search("missing +tesseract.*apt-get install", found.out)


def test_help_imports_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "agentx.cli", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "sessions" in done.stdout
    assert not re.search("pydantic|textual|asyncio", done.stderr)
