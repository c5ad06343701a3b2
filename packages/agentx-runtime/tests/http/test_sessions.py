import asyncio
import base64
import subprocess
import sys

import pytest
from fastapi import FastAPI

from agentx.components import Image, ModelUnavailable, ToolContext, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import InvalidArgument
from agentx.runtime import Agent, MemoryStore, SQLiteStore
from agentx.runtime.http import AgentHost, Settings
from agentx.runtime.scheduler import Scheduler

TOKEN, APPROVER = "t" * 16, "a" * 16


async def test_sessions_are_created_listed_read_and_forked(host, store):
    client = await host(["one", "two", "three"], store=store)
    session = await client.session()
    assert (await client.get(session))[1]["run"] is None
    assert [(await client.run(session, text))["text"] for text in ("a", "b")] == ["one", "two"]
    status, fork = await client.post(session + "/fork", key="k", at=1)
    assert status == 201
    assert (await client.post(session + "/fork", key="k", at=1))[1]["id"] == fork["id"]
    await client.run(f"/sessions/{fork['id']}", "c")
    assert [message.text for message in client.app.agent.model.requests[-1].messages] == ["a", "one", "c"]
    first = (await client.get("/sessions?limit=1"))[1]["sessions"]
    rest = (await client.get(f"/sessions?before={first[0]['updated']}"))[1]["sessions"]
    assert [f"/sessions/{each['id']}" for each in first + rest] == [f"/sessions/{fork['id']}", session]
    assert (await client.get("/sessions?status=blocked"))[1]["sessions"] == []
    assert (await client.get(session))[1]["run"]["text"] == "two"


async def test_a_repeated_key_runs_once_and_other_input_under_it_is_refused(host):
    client = await host(["once"])
    created = [(await client.post("/sessions", who, key="new"))[1]["id"] for who in ("ann", "ann", "bob")]
    assert created[0] == created[1] != created[2]
    path = f"/sessions/{created[0]}/messages"
    answers = await asyncio.gather(*(client.post(path, key="k", content="hi", wait=True) for _ in range(3)))
    assert {(status, body["run"]["text"], body["after"]) for status, body in answers} == {(200, "once", 0)}
    assert (await client.post(path, key="k", content="other"))[0] == 400


async def test_priorities_steer_the_run_or_wait_for_their_own(host, gate):
    client = await host([call("gate"), "first", "second"], tools=[gate])
    session = await client.session()
    assert (await client.post(session + "/messages", content="go"))[0] == 202
    await gate.reached.wait()
    await client.post(session + "/messages", content="afterwards", priority="later")
    await client.post(session + "/messages", content="also", priority="now")
    state = (await client.get(session))[1]
    assert (state["run"]["status"], len(state["queue"])) == ("running", 2)
    gate.opened.set()
    async with client.stream(session) as until:
        assert [(await until("stopped"))[-1]["text"] for _ in range(2)] == ["first", "second"]
    assert [request.messages[-1].text for request in client.app.agent.model.requests] == ["go", "also", "afterwards"]


async def test_images_arrive_decoded(host):
    client = await host(["seen"])
    image = {"type": "image", "media_type": "image/png", "data": base64.b64encode(b"\xff\xfe\xfd").decode()}
    await client.run(await client.session(), [{"type": "text", "text": "look"}, image])
    assert client.app.agent.model.requests[0].messages[0].parts[1] == Image(b"\xff\xfe\xfd")


async def test_chatting_does_not_give_the_right_to_approve(host, refund, store):
    client = await host([call("refund", cents=5), "done"], tools=[refund], store=store)
    session = await client.session()
    path = f"{session}/pending/{(await client.run(session))['pending'][0]['id']}"
    for verdict in ("approve", "deny", "answer", "settle", "retry"):
        assert (await client.post(path, verdict=verdict))[0] == 403
    assert (await client.post(session + "/messages", "viewer", content="hi"))[0] == 403
    assert refund.paid == []
    async with client.stream(session, (await client.get(session))[1]["head"]) as until:
        for _ in range(2):
            assert (await client.post(path, "boss", verdict="approve", arguments={"cents": 3}))[0] == 200
        events = await until("stopped")
    assert (events[1]["by"], events[-1]["text"], refund.paid) == ("boss", "done", [3])
    assert (await client.post(path, "boss", verdict="deny"))[0] == 400


async def test_whoever_chats_may_answer_a_question(host):
    @tool(direct=True)
    async def colour(context: ToolContext):
        return await context.ask("Which?")

    client = await host([call("colour")], tools=[colour])
    session = await client.session()
    path = f"{session}/pending/{(await client.run(session))['pending'][0]['id']}"
    head = (await client.get(session))[1]["head"]
    assert (await client.post(path, "viewer", verdict="answer", text="red"))[0] == 403
    assert (await client.post(path, verdict="answer", text="blue"))[0] == 200
    assert (await client.until(session, "stopped", head))[-1]["text"] == "blue"


async def test_an_aborted_call_is_settled_and_the_run_resumed(host, gate):
    client = await host([call("gate"), "done"], tools=[gate])
    session = await client.session()
    assert (await client.post(session + "/resume"))[0] == 409
    await client.post(session + "/messages", content="go")
    await gate.reached.wait()
    assert await client.post(session + "/abort") == (200, {"status": "canceled"})
    state = (await client.get(session))[1]
    await client.post(f"{session}/pending/{state['run']['pending'][0]['id']}", "boss", verdict="settle", text="went")
    assert (await client.post(session + "/resume"))[0] == 202
    assert (await client.until(session, "stopped", state["head"]))[-1]["text"] == "done"
    assert (gate.calls, client.app.agent.model.requests[-1].messages[-1].results[0].text) == (1, "went")


async def test_a_failed_run_is_a_result(host):
    client = await host([ModelUnavailable("The model is down.")])
    run = await client.run(await client.session())
    assert (run["status"], run["next_action"]) == ("failed", "The model is down.")


async def test_another_owners_session_looks_like_none(host, store):
    client = await host(["hi"], store=store)
    session = await client.session()
    async with client.stream(session):  # so that the host has it open
        for path in (session, "/sessions/nothing"):
            for end in ("", "/events"):
                assert (await client.get(path + end, "bob"))[0] == 404
            for end, body in {"fork": {}, "abort": {}, "resume": {}, "messages": {"content": "x"}}.items():
                assert (await client.post(f"{path}/{end}", "bob", **body))[0] == 404
            assert (await client.post(path + "/pending/x", "bob", verdict="approve"))[0] == 404
    assert (await client.get("/sessions", "bob"))[1] == {"sessions": []}


async def test_another_agents_session_and_a_job_can_be_read_but_not_run(host, tmp_path):
    store = SQLiteStore(tmp_path / "runs.db")
    client, other = await host([], store=store), await host([], store=store, name="other")
    async with Scheduler(store, {"task": other.app.agent}) as scheduler:
        await scheduler.submit("task", "go", id="job", owner="ann", metadata={"agentx.http": "agent"})
    for session in (await other.session(), "/sessions/job"):
        assert (await client.post(session + "/messages", content="hi"))[0] == 409
        await client.until(session, "reset")
        assert (await client.get(session))[1]["run"] is None


async def test_dependencies_are_built_from_metadata_that_a_client_cannot_forge(host):
    @tool(direct=True)
    def plan(context: ToolContext):
        return context.deps

    async def deps(info):
        return f"{info.owner} {info.metadata['plan']} {info.metadata['client']['plan']}"

    client = await host([call("plan")], tools=[plan], deps=deps)
    created = (await client.post("/sessions", metadata={"plan": "free ride"}))[1]
    assert created["metadata"] == {"plan": "free ride"}
    assert (await client.run(f"/sessions/{created['id']}"))["text"] == "ann gold free ride"


async def test_a_fault_of_the_host_is_logged_under_the_request_id_and_not_shown(host, caplog):
    client = await host([], deps=lambda info: open("/no/such/secret"))  # noqa: SIM115
    path = await client.session() + "/messages"
    async with client.open("POST", path, headers={"X-Request-ID": "trace-1"}, json={"content": "x"}) as response:
        assert (response.status, response.headers["X-Request-ID"]) == (500, "trace-1")
        assert "secret" not in await response.text()
    assert "trace-1" in caplog.text and "secret" in caplog.text
    async with client.open("GET", "/nowhere", headers={"X-Request-ID": "<b>"}) as response:
        assert (await response.json())["error"]["request_id"] == response.headers["X-Request-ID"] != "<b>"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'\xef\xbb\xbf{"content": "saved with a BOM"}\r\n', 202),
        (b"{", 400),
        (b"\xff", 400),
        (b"[" * 900, 400),
        (b'{"content": " "}', 400),
        (b'{"content": "x", "priority": "soon"}', 400),
        (b'{"content": "x", "priorty": "now"}', 400),
        (b'{"content": [{"type": "image", "media_type": "image/png", "data": "!"}]}', 400),
        (b" " * 1001, 413),
    ],
)
async def test_bodies_are_checked(host, body, status):
    client = await host(["ok"], {"max_body": 1000})
    path = await client.session() + "/messages"
    assert (await client.ask("POST", path, headers={"Content-Type": "application/json"}, data=body))[0] == status


async def test_a_body_without_a_length_is_bounded_in_size_and_time(host):
    async def endless(chunk):
        yield chunk
        await asyncio.Event().wait()

    client = await host([], {"max_body": 1000, "client_timeout": 0.2})
    assert (await client.ask("POST", "/sessions", data=endless(b" " * 1001)))[0] == 413
    assert (await client.ask("POST", "/sessions", data=endless(b" ")))[0] == 408
    assert (await client.ask("POST", "/sessions", data="{}"))[0] == 415


async def test_runs_and_queues_are_bounded(host, gate):
    client = await host([call("gate"), call("gate"), "a", "b", "c"], {"max_runs": 2, "max_per_owner": 1}, tools=[gate])
    busy, second = await client.session(), await client.session()
    assert (await client.post(busy + "/messages", content="go"))[0] == 202
    assert (await client.post(second + "/messages", content="go"))[0] == 429
    assert (await client.post(await client.session("bob") + "/messages", "bob", content="go"))[0] == 202
    await gate.reached.wait()
    statuses = [(await client.post(busy + "/messages", content="more"))[0] for _ in range(101)]
    assert statuses == [202] * 100 + [429]
    gate.opened.set()
    await client.until(busy, "stopped")
    while (await client.post(second + "/messages", content="go"))[0] == 429:
        pass


async def test_all_owners_share_the_limit_on_runs(host, gate):
    client = await host([call("gate"), "a"], {"max_runs": 1}, tools=[gate])
    await client.post(await client.session() + "/messages", content="go")
    assert (await client.post(await client.session("bob") + "/messages", "bob", content="go"))[0] == 429
    gate.opened.set()


async def test_a_drain_lets_a_call_finish_and_the_next_host_carries_on(host, gate, tmp_path):
    old = await host([call("gate")], tools=[gate], store=SQLiteStore(tmp_path / "runs.db"))
    session = await old.session()
    waiting = asyncio.create_task(old.post(session + "/messages", content="go", wait=True))
    await gate.reached.wait()
    async with old.stream(session) as until:
        draining = asyncio.create_task(old.app.drain())
        assert [(await old.get(path))[0] for path in ("/healthz", "/readyz", session)] == [200, 503, 503]
        gate.opened.set()
        await draining
        assert "stopped" not in [event["type"] for event in await until()]
    assert (await waiting)[0] == 503
    new = await host(["done"], tools=[gate], store=SQLiteStore(tmp_path / "runs.db"))
    while (run := (await new.get(session))[1]["run"])["status"] == "running":
        await asyncio.sleep(0.01)
    assert (run["text"], gate.calls) == ("done", 1)


async def test_a_call_that_outlasts_the_grace_has_an_unknown_outcome(host, gate):
    store = MemoryStore()
    old = await host([call("gate")], {"grace": 0.01}, tools=[gate], store=store)
    session = await old.session()
    await old.post(session + "/messages", content="go")
    await gate.reached.wait()
    await old.app.drain()
    assert (await (await host([], store=store)).get(session))[1]["run"]["pending"][0]["kind"] == "unknown_outcome"


async def test_readiness_follows_the_store(host, tmp_path):
    client = await host([], store=SQLiteStore(tmp_path / "runs.db"))
    assert (await client.get("/readyz", None))[0] == 200
    await client.app.agent.store.aclose()
    assert [(await client.get(path, None))[0] for path in ("/healthz", "/readyz")] == [200, 503]


async def test_it_mounts_in_fastapi_and_wants_a_token(serve, refund):
    agent = Agent(ScriptedModel([call("refund", cents=1), "done"]), tools=[refund])
    hosted = AgentHost(agent, Settings(token=TOKEN, approver_token=APPROVER))
    app = FastAPI(lifespan=hosted.lifespan)
    app.mount("/agent", hosted)
    client = await serve(app, "/agent")
    document = (await client.get("/openapi.json", None))[1]
    assert document["servers"] == [{"url": "/agent"}]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for who in (None, "wrong", "é"):
                status, _ = await client.ask(method, path.format(session_id="s", pending_id="p"), who)
                assert status == (401 if operation["security"] else 200)
    assert [path for path, each in document["paths"].items() if each.get("get", {}).get("security") == []] == [
        "/healthz",
        "/readyz",
    ]
    session = await client.session(TOKEN)
    path = f"{session}/pending/{(await client.run(session, who=TOKEN))['pending'][0]['id']}"
    assert [(await client.post(path, who, verdict="approve"))[0] for who in (TOKEN, APPROVER)] == [403, 200]


async def test_the_openapi_document_is_valid_and_its_references_resolve(host):
    from fastapi.openapi.models import OpenAPI

    document = (await (await host([])).get("/openapi.json"))[1]
    OpenAPI.model_validate(document)
    names = {part.split("'")[0] for part in str(document).split("#/components/schemas/")[1:]}
    assert {"NewMessage", "Receipt", "Usage"} <= names <= set(document["components"]["schemas"])


def test_the_environment_is_read_only_on_request(monkeypatch):
    monkeypatch.setenv("AGENTX_HTTP_TOKEN", TOKEN + "\r\n")
    monkeypatch.setenv("AGENTX_HTTP_EXPOSE", "reasoning, tool_results")
    monkeypatch.setenv("AGENTX_HTTP_GRACE", "1.5")
    with pytest.raises(InvalidArgument, match="must know its callers"):
        AgentHost(Agent(ScriptedModel([])))
    assert Settings.from_env() == Settings(token=TOKEN, expose=("reasoning", "tool_results"), grace=1.5)
    assert TOKEN not in repr(Settings.from_env())
    for name, value in {"PORT": "http", "TOKEN": "short", "EXPOSE": "all", "MAX_BODY": "0", "TOKN": "x"}.items():
        with pytest.raises(InvalidArgument, match=f"(?i){name}"):
            Settings.from_env({f"AGENTX_HTTP_{name}": value})


def test_the_runtime_does_not_load_the_host_and_a_missing_extra_is_named():
    code = (
        "import sys, agentx.runtime\n"
        "assert not {'agentx.runtime.http', 'agentx.runtime.scheduler', 'starlette'} & set(sys.modules)\n"
        "sys.modules['starlette'] = None\n"
        "import agentx.runtime.http"
    )
    assert "with the http extra" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
