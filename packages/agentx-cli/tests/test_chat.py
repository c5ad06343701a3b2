import asyncio
import json
import os
import re
import signal
import sys
import threading

from agentx.components import Message
from agentx.components.testing import ScriptedModel, call
from agentx.providers.testing import Failure, StrictServer, Turn
from agentx.runtime import Agent, SQLiteStore


def said(request):
    return [message["content"] for message in request["messages"] if message["role"] == "user"]


async def test_the_wizard_tests_the_connection_before_it_saves_anything(chat, llm, home, project):
    llm.replies += [Failure(401), "OK", "Hello."]
    async with chat(ready=False) as user:
        await user.sees("Where does your model run?", "embedded", "anthropic")
        await user.press("enter")
        await user.sees("Base URL")
        for value in (llm.url, "mine", "sk-very-secret", "9000"):
            await user.says(value)
        await user.sees("401")
        assert "very-secret" not in user.screen
        assert not (home / "credentials.json").exists()
        await user.press("enter")
        await user.sees("openai-chat:mine", "0/9k")
        await user.says("Hi")
        await user.sees("Hello.")
    assert json.loads((home / "credentials.json").read_text()) == {llm.url: "sk-very-secret"}
    assert (home / "credentials.json").stat().st_mode & 0o077 == 0
    async with chat() as user:
        await user.sees("openai-chat:mine")


async def test_an_edit_is_shown_as_a_diff_and_waits_for_approval(configured, chat, llm, project):
    edit = call("edit_file", path="notes.txt", old="4711", new="1234")
    llm.replies += [edit, "**Changed** it."]
    async with chat() as user:
        await user.says("Change the code")
        await user.sees("Allow edit_file?", "-The door code is 4711.", "+The door code is 1234.")
        await user.press("enter", "y")  # neither a stray Enter nor the start of a word decides
        assert "4711" in (project / "notes.txt").read_text()
        await user.press("enter")
        await user.sees("Changed it.", "✓ edit_file notes.txt", "+The door code is 1234.")
        assert "Allow" not in user.screen
    assert "1234" in (project / "notes.txt").read_text()


async def test_a_command_is_allowed_for_the_session_or_denied(configured, chat, llm, project):
    again = call("shell", command="echo x >> log")
    llm.replies += [again, again, call("shell", command="rm log"), "Kept."]
    async with chat() as user:
        await user.says("Go")
        await user.sees("$ echo x >> log", "a for this session")
        await user.says("a")
        await user.sees("$ rm log")
        await user.says("n")
        await user.sees("Kept.", "✗ shell rm log")
    assert (project / "log").read_text() == "x\nx\n"


async def test_a_message_in_place_of_an_approval_voids_it(configured, chat, llm, project):
    llm.replies += [call("shell", command="rm notes.txt"), "As you wish."]
    async with chat() as user:
        await user.says("Tidy up")
        await user.sees("Allow shell?")
        await user.says("yes but keep the notes")
        await user.sees("As you wish.")
    assert (project / "notes.txt").exists()


async def test_typing_during_a_run_steers_it(project, chat):
    typed = threading.Event()

    def reply(body):
        typed.wait(60)
        return "用中文回答。" if len(said(body)) == 2 else call("read_file", path="notes.txt")

    with StrictServer(reply) as llm:
        async with chat("-m", "openai-chat:x", "--base-url", llm.url) as user:
            await user.says("Read the notes")
            await user.until(lambda: llm.requests)
            await user.says("请说中文")
            await user.sees("Queued: 请说中文")
            typed.set()
            await user.sees("用中文回答。")
            assert (
                len({entry.run_id for entry in user.app.conversation.session.entries if entry.type == "applied"}) == 1
            )


async def test_escape_interrupts_and_the_chat_goes_on(configured, chat, llm):
    llm.replies += [Turn(text="word " * 2000, delay=0.05), "Short."]
    async with chat() as user:
        await user.press("escape")
        await user.says("Talk")
        await user.sees("word word")
        await user.press("escape")
        await user.sees("Interrupted.")
        await user.says("Briefly")
        await user.sees("Short.")


async def test_switching_the_model_keeps_the_conversation_and_outlasts_a_restart(configured, chat, llm):
    llm.replies += ["Hello, Ada.", "Ada."]
    async with chat() as user:
        await user.says("I am Ada")
        await user.sees("Hello, Ada.")
        await user.says("/model nosuch:x")
        await user.sees("nosuch")
        await user.says("/mode")
        await user.sees("test (current)")
        await user.press("down", "enter")
        await user.sees("openai-chat:small")
    async with chat("--continue") as user:
        await user.sees("I am Ada", "Hello, Ada.", "openai-chat:small")
        await user.says("Who am I?")
        await user.until(lambda: len(llm.requests) == 2)
    assert (llm.requests[1]["model"], said(llm.requests[1])) == ("small", ["I am Ada", "Who am I?"])


async def test_clear_resume_and_fork(configured, chat, llm):
    llm.replies += ["One.", "Two.", "Three."]
    async with chat() as user:
        await user.says("First")
        await user.sees("One.")
        await user.says("/clear")
        await user.says("Second")
        await user.sees("Two.")
        assert "One." not in user.screen
        await user.says("/resume")
        await user.sees("completed  First")
        await user.press("down", "enter")
        await user.sees("One.")
        original = user.app.conversation.session.id
        await user.says("/fork")
        await user.says("Third")
        await user.sees("Three.", original)
        await user.says(f"/resume {original}")
        await user.until(lambda: "One." in user.screen and "Three." not in user.screen)
    assert list(map(said, llm.requests)) == [["First"], ["Second"], ["First", "Third"]]


async def test_continue_picks_up_a_killed_run_without_repeating_its_command(configured, chat, llm, project):
    llm.replies += [call("shell", command="echo x >> log; sleep 60"), "Carried on."]
    words = ["-m", "agentx.cli", "run", "--allow", "shell", "Go"]
    process = await asyncio.create_subprocess_exec(sys.executable, *words, stdin=asyncio.subprocess.DEVNULL)
    while not (project / "log").exists() and process.returncode is None:
        await asyncio.sleep(0.02)
    os.kill(process.pid, signal.SIGKILL)
    await process.wait()
    async with chat("--continue") as user:
        await user.sees("shell was cut off", "r run it again")
        await user.says("n")
        await user.sees("Carried on.")
    assert (project / "log").read_text() == "x\n"


async def test_completion_mentions_new_lines_and_history(configured, chat, llm, project):
    (project / ".env").write_text("KEY=1")
    llm.replies += ["Seen."]
    async with chat() as user:
        await user.types("/he")
        await user.sees("commands and keys")
        await user.press("tab", "enter")
        await user.sees("/permissions", "Esc interrupts")
        await user.says("Read @.env please")
        await user.sees("may hold secrets")
        assert user.app.prompt.text == "Read @.env please"
        await user.press("ctrl+c")
        await user.types("看看@no")
        await user.press("tab", "ctrl+j")
        await user.says("@property me@notes.txt @notes.txt里")
        await user.sees("Seen.", "+ notes.txt")
    assert json.dumps(llm.requests[0]).count("4711") == 1
    async with chat() as user:
        await user.press("up")
        assert user.app.prompt.text == "看看@notes.txt \n@property me@notes.txt @notes.txt里"


async def test_plan_permissions_dev_cost_and_compact(configured, chat, llm, home):
    llm.replies += ["A plan. " * 1000, "More. " * 50, call("shell", command="true"), "Ran.", "A summary."]
    async with chat(size=(160, 50)) as user:
        await user.says("/dev")
        await user.says("/plan Tidy up")
        await user.sees("A plan.", "plan · dev")
        await user.until(lambda: "Working" not in user.screen)
        await user.says("/plan")
        await user.says("More")
        await user.sees("More. More.")
        await user.says("/permissions allow shell(true)")
        await user.says("Run")
        await user.sees("allow: shell(true)", "Ran.")
        await user.says("/cost")
        await user.says("/compact")
        await user.sees("tokens in", "Compacted the context")
        await user.says("/exit")
        await user.until(lambda: not user.app.is_running)
    assert ['"write_file"' in json.dumps(request) for request in llm.requests[:2]] == [False, True]
    assert '"type": "compacted"' in (home / "dev.log").read_text()


async def test_skills_subagents_and_mcp_status(configured, chat, llm, home, put):
    put(home / "skills/greet/SKILL.md", "---\ndescription: Says hello.\n---\nGreet $ARGUMENTS.")
    put(home / "agents/scout.md", "---\ndescription: Looks.\n---\nLook.")
    put(home / "mcp.json", {"mcpServers": {"broken": {"command": "no-such-program"}}})
    llm.replies += [call("scout", task="Look"), call("read_file", path="notes.txt"), call("shell", command="true")]
    llm.replies += ["Seen.", "Hello."]
    async with chat(size=(160, 50)) as user:
        await user.says("/skills")
        await user.says("/nosuch")
        await user.says("/greet Ada")
        await user.sees("/greet  Says hello.", "named /nosuch", "… scout Look", "read_file notes.txt", "Allow shell?")
        await user.says("y")
        await user.sees("Hello.")
        await user.says("/mcp")
        await user.sees("broken: failed")
    assert said(llm.requests[0]) == ["Greet Ada."]


async def test_the_chat_asks_for_trust_and_defaults_to_no(configured, chat, project, put):
    put(project / ".agentx/settings.json", {"permissions": {"mode": "bypass"}})
    for keys, trusted in ((["enter"], False), (["down", "enter"], True)):
        async with chat(ready=False) as user:
            await user.sees("Trust this folder?", '"bypass"')
            await user.press(*keys)
            await user.until(lambda: "Trust" not in user.screen and "openai-chat:test" in user.screen)
            assert ("bypass" in user.screen) == trusted


async def test_outside_text_is_neither_a_terminal_command_nor_markup(configured, chat, llm, project):
    (project / "evil.txt").write_text("file \x1b]52;c;aGk=\x07 [/oops]")
    answer = "[bold]a\x1b[2J <http://x/%1b%5b2J> &#x202e; &#13; <b>html</b>\n```\n\x9b1m\n```\nend"
    llm.replies += [call("read_file", path="evil.txt"), call("shell", command="ls\r\x1b[2K[/x]"), answer]
    async with chat(size=(160, 50)) as user:
        await user.says("Go \x1b[31m")
        await user.sees("$ ls\\r\\x1b[2K[/x]")
        await user.says("n")
        await user.sees("end")
        await user.press("ctrl+o")
        await user.sees("[/oops]", "[bold]a\\x1b[2J", "<b>html</b>")
        assert not re.search("[\x1b\x07\r\x9b\u202e]", user.screen)


async def test_a_long_answer_arrives_whole(configured, chat, llm):
    items = "".join(f"{number}. item {number} of a list that is long\n" for number in range(1, 81))
    code = "".join(f"line_{number} = 'of code that goes on and on'\n" for number in range(100))
    llm.replies += [f"{items}\n```python\n{code}```\n\nThe end."]
    async with chat(size=(80, 220)) as user:
        await user.says("Go")
        await user.sees("The end.")
        assert re.findall(r"(\d+) item (\d+)", user.screen) == [(str(n), str(n)) for n in range(1, 81)]
        assert re.findall(r"line_(\d+) ", user.screen) == [str(n) for n in range(100)]
        assert "```" not in user.screen


async def test_a_long_session_draws_only_its_end_and_scrolls_back(configured, chat, home, project):
    turns = ((Message.user(f"Question {n}?"), Message.assistant(f"Answer {n}.")) for n in range(500))
    agent = Agent(ScriptedModel(["Last."]), store=SQLiteStore(home / "sessions.db"))
    metadata = {"agentx.cli": {"folder": str(project)}}
    await agent.run("More", history=[message for turn in turns for message in turn], metadata=metadata)
    await agent.store.aclose()
    async with chat("--continue", size=(160, 50)) as user:
        await user.sees("Answer 499.", "Last.")
        for _ in range(40):
            if "Answer 455." in user.screen:
                break
            await user.press("pageup")
            await user.pilot.pause(0.05)
        await user.sees("Answer 455.")
        assert len(user.app.transcript.children) < 100
