import subprocess
import sys

import pytest
from pydantic import BaseModel

from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, InvalidArgument
from agentx.runtime import Agent
from agentx.runtime.workflow import Workflow
from agentx.scenes import Case, Evidence, Manifest, Port, Scene, installed_packs, load_pack


class Order(BaseModel):
    count: int
    tags: set[str] = set()


class Total(BaseModel):
    cents: int


MANIFEST = Manifest(
    "shop",
    "1",
    "Quotes.",
    cases={
        "quote": Case("Quote.", Order, Total, checks=["positive"], access="read"),
        "haggle": Case("Haggle.", Order, Total, needs=["model"]),
    },
    ports={"price": Port("Cents."), "model": Port("A model.", optional=True)},
)


def quote(order, context):
    context.evidence.append(Evidence(source="list"))
    return {"cents": context.ports["price"]() * order.count}


def shop(price=5, **changes):
    parts = {
        "handlers": {"quote": quote, "haggle": quote},
        "ports": {"price": lambda: price},
        "checks": {"positive": lambda total: None if total.cents > 0 else "Not positive."},
    }
    return Scene(MANIFEST, **parts | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"handlers": {"quote": quote}}, "handler 'haggle' is missing"),
        ({"ports": {"price": None}}, "port 'price' is missing"),
        ({"ports": {"price": 1, "prise": 1}}, "port 'prise' is not declared"),
        ({"checks": {}}, "check 'positive' is missing"),
    ],
)
def test_construction_names_what_is_missing(changes, message):
    with pytest.raises(InvalidArgument, match=message):
        shop(**changes)


async def test_a_case_gives_typed_output_evidence_and_a_stable_digest():
    outcome = await shop().run("quote", {"count": 2, "tags": list("abcdefghij")})
    assert (outcome.output, outcome.evidence, outcome.ok) == (Total(cents=10), (Evidence(source="list"),), True)
    assert shop().run_sync("quote", {"tags": list("jihgfedcba"), "count": "2"}).digest == outcome.digest
    others = [await shop(6).run("quote", Order(count=2)), await shop().run("quote", Order(count=2), price=lambda: 7)]
    assert len({each.digest for each in (outcome, *others)}) == 3
    assert (await shop().run("quote", {"count": 0})).failures == {"positive": "Not positive."}


@pytest.mark.parametrize(
    ("case", "given", "message"),
    [
        ("quote", {}, "count"),
        ("quote", {"count": 1, "cuont": 2}, "cuont"),
        ("haggle", {}, "needs: model"),
        ("x", {}, "no case"),
    ],
)
async def test_bad_input_is_named(case, given, message):
    with pytest.raises(InvalidArgument, match=message):
        await shop().run(case, given)


def test_ctrl_c_cancels_a_sync_run():
    script = """
import asyncio, signal, threading
from pydantic import create_model
from agentx.scenes import Case, Manifest, Scene

async def wait(given, context):
    try:
        while True:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            await asyncio.sleep(1)
    except asyncio.CancelledError:
        print("cancelled")
        raise

signal.signal(signal.SIGINT, signal.default_int_handler)
Empty = create_model("Empty")
Scene(Manifest("slow", "1", "", {"wait": Case("", Empty, Empty)}), handlers={"wait": wait}).run_sync("wait", {})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=50)
    assert done.stdout == "cancelled\n" and "KeyboardInterrupt" in done.stderr


async def test_a_scene_is_a_toolset():
    model = ScriptedModel([[call("shop_quote", count=count) for count in (2, 0, "x")], "ok"])
    good, failed, invalid = (await Agent(model, tools=[shop()]).run("go")).tool_results
    assert [spec.name for spec in model.requests[0].tools] == ["shop_quote"]
    assert '{"cents":10}' in good.text and good.data["digest"] == (await shop().run("quote", {"count": 2})).digest
    assert failed.is_error and "Not positive" in failed.text and invalid.is_error


async def test_a_scene_is_a_workflow_node():
    workflow = Workflow({"price": shop().node("quote", {"count": "${input.n}"})}, output="${price.output.cents}")
    assert (await workflow.run({"n": 3})).output == 15
    with pytest.raises(AgentXError, match="price"):
        await workflow.run({"n": 0})


async def test_a_pack_is_found_by_entry_point_and_loaded_only_when_asked(tmp_path, monkeypatch):
    files = {
        "tea-1.dist-info/METADATA": "Name: tea\nVersion: 1\n",
        "tea-1.dist-info/entry_points.txt": "[agentx.packs]\ntea = tea_pack:pack\nbroken = no_such_module:pack\n",
        "tea_pack/__init__.py": "from pathlib import Path\nfrom agentx.scenes import Listed, Pack\n"
        "scenes = {'brew': Listed('tea_pack.brew:build', 'Brew.')}\n"
        "pack = Pack('tea', '1', scenes=scenes, folder=Path(__file__).parent)",
        "tea_pack/brew.py": "def build(cups): return cups",
        "tea_pack/prompts/greeting.md": "\ufeffHello.",
        "tea_pack/skills/steep/SKILL.md": "---\ndescription: Steep.\n---\nWait.",
        "tea_pack/workflows/echo.yaml": "nodes:\n  said: {wait: 0}\noutput: '${input}'\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    assert {"agentx", "tea"} <= set(installed_packs()) and "tea_pack" not in sys.modules
    pack = load_pack("tea")
    assert "tea_pack.brew" not in sys.modules and pack.scene("brew", cups=2) == 2
    assert (pack.prompt("greeting"), list(pack.skills().skills)) == ("Hello.", ["steep"])
    assert (await pack.workflow("echo").run("hi")).output == "hi"
    for attempt in (lambda: load_pack("broken"), lambda: load_pack("absent"), lambda: pack.prompt("../x")):
        with pytest.raises(InvalidArgument):
            attempt()


@pytest.mark.parametrize(
    ("scene", "foreign"),
    [
        ("browserops", "agentx.document feedparser"),
        ("research", "agentx.browser"),
        ("docparse", "agentx.browser feedparser agentx.tools"),
    ],
)
def test_one_scene_does_not_import_anothers_dependencies(scene, foreign):
    script = f"import sys, agentx.scenes as s; s.load_pack('agentx').scene({scene!r})"
    script += f"; print(sys.modules.keys() & {foreign.split()})"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
