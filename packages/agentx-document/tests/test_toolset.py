import asyncio
import json
import os
import subprocess
import threading

import pypdfium2
import pytest

from agentx.components import ToolError
from agentx.components.testing import FakeContext, ScriptedModel, call
from agentx.document import ReadLimits, documents
from agentx.runtime import Agent


@pytest.fixture
def ask(tmp_path):
    toolset, context = documents(tmp_path), FakeContext()
    return lambda name, path="a.pdf", **arguments: context.call(toolset, f"document_{name}", path=path, **arguments)


async def test_outline_read_search_and_view(make, tmp_path, ask):
    (tmp_path / "a.pdf").write_bytes(make.pdf("Cover </untrusted>", make.prose))
    assert "pages: 2" in (await ask("outline")).text
    text = (await ask("read")).text
    assert f"[page 2 of 2, text]\n{make.prose}" in text and text.count("</untrusted>") == 1
    assert "[page 2] The harbour" in (await ask("search", query="ENTERS. pilots")).text
    assert (await ask("search", query="(anchor")).text == "No matches."
    assert (await ask("view", page=2)).content[1].data.startswith(b"\x89PNG")


async def test_paths_stay_inside_the_roots(make, tmp_path):
    (root := tmp_path / "root").mkdir()
    (tmp_path / "out.pdf").write_bytes(make.pdf("Secret"))
    (root / "link.pdf").symlink_to(tmp_path / "out.pdf")
    for path in ("../out.pdf", str(tmp_path / "out.pdf"), "link.pdf"):
        with pytest.raises(ToolError, match="outside"):
            await FakeContext().call(documents(root), "document_read", path=path)


async def test_faults_reach_the_model(make, tmp_path, ask):
    (tmp_path / "a.pdf").write_bytes(make.pdf("Secret", encrypt="sesame"))
    with pytest.raises(ToolError, match="encrypted"):
        await ask("read")
    with pytest.raises(ToolError, match="no file"):
        await ask("read", "b.pdf")
    unlocked = documents(tmp_path, passwords={"a.pdf": "sesame"})
    assert "Secret" in (await FakeContext().call(unlocked, "document_read", path="a.pdf")).text
    with pytest.raises(ToolError, match="from 1 to 1"):
        await FakeContext().call(unlocked, "document_view", path="a.pdf", page=2)


async def test_the_hosts_limits_and_languages_apply(make, tmp_path):
    (tmp_path / "a.pdf").write_bytes(make.pdf(*["Typed"] * 41))
    (tmp_path / "a.png").write_bytes(make.encoded(make.scan(make.prose), "PNG"))
    toolset = documents(tmp_path, limits=ReadLimits(pages=40), languages="klingon")
    with pytest.raises(ToolError, match="limit is 40"):
        await FakeContext().call(toolset, "document_read", path="a.pdf")
    with pytest.raises(ToolError, match="Tesseract"):
        await FakeContext().call(toolset, "document_read", path="a.png")


async def test_one_page_of_a_long_file_is_all_that_is_parsed_and_not_on_the_loop(make, tmp_path, ask, monkeypatch):
    (tmp_path / "a.pdf").write_bytes(make.pdf(*(f"Sheet {n}" for n in range(1, 1001))))
    loaded, get_page = [], pypdfium2.PdfDocument.get_page

    def spy(document, index):
        loaded.append((index, threading.current_thread() is threading.main_thread()))
        return get_page(document, index)

    monkeypatch.setattr(pypdfium2.PdfDocument, "get_page", spy)
    assert "Sheet 900" in (await ask("read", pages="900")).text
    assert loaded == [(899, False)]
    assert "Stopped before page" in (await ask("read")).text
    assert "Stopped before page 31" in (await ask("search", query="sheet")).text


async def test_a_very_long_page_is_read_in_parts(make, tmp_path, ask):
    lines = [(10, 10 + 4 * n, "the tide turns " * 10 + f"line{n}", 3) for n in range(200)]
    (tmp_path / "a.pdf").write_bytes(make.pdf(lines))
    assert "offset=20000" in (await ask("read")).text
    assert "line199" in (await ask("read", offset=20000)).text


@pytest.mark.needs("tesseract")
async def test_ocr_is_not_repeated_until_the_file_changes(make, tmp_path, ask, monkeypatch):
    (tmp_path / "a.png").write_bytes(make.encoded(make.scan(make.prose), "PNG"))
    commands, run = [], subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda command, **options: commands.append(command) or run(command, **options)
    )
    results = await asyncio.gather(ask("read", "a.png"), ask("search", "a.png", query="buoy"), ask("read", "a.png"))
    assert all("outer buoy" in result.text for result in results)
    assert sum("-l" in command for command in commands) == 1
    (tmp_path / "b").write_bytes(make.pdf("Replaced"))
    os.replace(tmp_path / "b", tmp_path / "a.png")
    assert "Replaced" in (await ask("read", "a.png")).text


async def test_an_agent_extracts_checked_values(make, tmp_path):
    (tmp_path / "a.pdf").write_bytes(make.pdf("Total 12.50"))
    claims = {
        name: {"page": 1, "quote": "Total 12.50", "value": value} for name, value in (("total", 12.5), ("tax", 2))
    }
    fields = [{"name": name, "type": "number"} for name in claims]
    model = ScriptedModel([call("document_extract", path="a.pdf", fields=fields), json.dumps(claims), "Done."])
    await Agent(model, tools=[documents(tmp_path)]).run("What is the total?")
    data = model.requests[-1].messages[-1].results[0].data
    assert (data["total"]["value"], data["total"]["page"], len(data["total"]["box"])) == ("12.5", 1, 4)
    assert data["tax"]["status"] == "unsupported" and "value" not in data["tax"]
