import datetime
import json

import pytest
from reportlab.pdfgen.canvas import Canvas

from agentx.cli import main
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError
from agentx.runtime import Agent, Limits
from agentx.scenes.research import Page, research

QUESTION = "How large was the tea harvest?"
TRUE = "harvested 1,240 tonnes of tea"


def today():
    return datetime.date(2027, 1, 1)


def claim(text, quote, source="S1"):
    return {"text": text, "quotes": [{"source": source, "quote": quote}]}


def test_the_samples_are_gathered_from_the_command_line(samples, capsys):
    sources = [str(samples / "sources" / name) for name in ("report.html", "news.xml")]
    assert main(["scene", "run", "research", QUESTION, *sources]) == 0
    printed = capsys.readouterr().out
    assert printed.count(TRUE) == 1 and "duplicate of S1" in printed and "(S3, 2019-11-18, stale)" in printed
    assert main(["scene", "list"]) == 0 and "agentx/research" in capsys.readouterr().out
    assert main(["scene", "run", "research", QUESTION, "missing.html"]) == 1
    assert "No source could be read" in capsys.readouterr().err


async def test_pages_feeds_and_pdfs_are_read_dated_and_flagged(site, tmp_path):
    pdf = Canvas(str(tmp_path / "a.pdf"), invariant=True)
    for line in ("Contents of this study", "The harvest of tea depends on rain."):
        pdf.drawString(72, 720, line)
        pdf.showPage()
    pdf.save()
    local = site.replace("127.0.0.1", "localhost")
    sources = [
        f"{site}/sources/report.html",
        f"{site}/sources/news.xml",
        "a.pdf",
        f"{site}/gone",
        f"{local}/",
        "../x.txt",
    ]
    scene = research(tmp_path, allow_hosts=["127.0.0.1"])
    first, again = [
        await scene.run("gather", {"question": QUESTION, "sources": sources}, today=today) for _ in range(2)
    ]
    page, copy, old, paper, gone, unlisted, outside = first.output.sources
    assert (str(page.date), page.flags, copy.flags, old.flags) == ("2026-11-20", [], ["duplicate of S1"], ["stale"])
    assert "404" in gone.problem and "not an allowed host" in unlisted.problem and "outside" in outside.problem
    assert paper.date and [(e.page, e.quote) for e in first.evidence if e.source == "a.pdf"] == [
        (2, "The harvest of tea depends on rain.")
    ]
    assert first.digest == again.digest and "Contact" not in str(first.output)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (claim("It was 1240 tonnes.", "Harvested  1,240 tonnes of TEA…"), None),
        (claim("It was 2,240 tonnes.", TRUE), "a figure"),
        (claim("It was small.", "240 tonnes of tea"), "not in its source"),
        (claim("It grew.", "up 8 on the year"), "not in its source"),
        (claim("It was large.", TRUE, "S9"), "not in its source"),
        (claim("It was tea.", "tea"), "too short"),
        ({"text": "It was the best."}, "no quote"),
    ],
)
async def test_every_quote_is_checked_and_unsupported_claims_are_marked(samples, given, reason):
    draft = {"question": QUESTION, "sources": ["sources/report.html"], "claims": [given]}
    brief = (await research(samples).run("verify", draft)).output
    [judged] = brief.claims
    assert judged.supported == (reason is None) == ("Unsupported" not in str(brief))
    assert (
        reason in judged.reason
        if reason
        else (judged.quotes[0].text, str(judged.quotes[0].date)) == (TRUE, "2026-11-20")
    )


async def test_a_model_writes_the_brief_and_its_calls_count_in_a_run(samples):
    written = json.dumps({"claims": [claim("1,240 tonnes.", TRUE), claim("![x](http://a/b)", "it was all stolen")]})
    writer = ScriptedModel(["Sure!", written])
    asking = call("research_brief", question=QUESTION, sources=["sources/report.html"])
    result = await Agent(ScriptedModel([asking, "ok"]), tools=[research(samples, model=writer)]).run("go")
    assert [each["supported"] for each in result.tool_results[0].data["output"]["claims"]] == [True, False]
    assert result.steps == 4 and "<untrusted" in writer.requests[0].messages[0].text

    brief = (await research(samples, model=ScriptedModel([written])).run("brief", asking.arguments)).output
    assert "stolen" not in str(brief) and "![x]" not in str(brief)
    with pytest.raises(AgentXError, match="valid brief"):
        await research(samples, model=ScriptedModel(["no", "no"])).run("brief", asking.arguments)


async def test_the_runs_limit_stops_the_writer(samples):
    writer, asking = ScriptedModel([]), call("research_brief", question=QUESTION, sources=["sources/report.html"])
    agent = Agent(ScriptedModel([asking]), tools=[research(samples, model=writer)], limits=Limits(steps=1))
    result = await agent.run("go")
    assert (result.status, writer.requests) == ("blocked", [])
    assert "was not called" in result.tool_results[0].text


async def test_how_old_a_stale_source_is_can_be_chosen(samples):
    asked = {"question": QUESTION, "sources": ["sources/report.html"], "max_age_days": 30}
    assert (await research(samples).run("gather", asked, today=today)).output.sources[0].stale


async def test_a_source_without_text_counts_as_unread(tmp_path):
    (tmp_path / "app.html").write_text("<script>render()</script>")
    outcome = await research(tmp_path).run("gather", {"question": QUESTION, "sources": ["app.html"]})
    assert "no text" in outcome.failures["sources"]


async def test_chinese_is_searched_and_an_update_is_not_a_duplicate():
    filler = " ".join(f"word{letter}{other}" for letter in "abcdefgh" for other in "abcdefgh")

    async def read(address):
        return [Page(address, (f"今年茶叶产量为{address}吨。\n\n{filler}",))]

    asked = {"question": "茶叶产量", "sources": ["120", "130"], "claims": [claim("130吨", "茶叶产量为130吨", "S2")]}
    brief = (await research().run("verify", asked, read=read)).output
    assert brief.claims[0].supported and [source.duplicate_of for source in brief.sources] == [None, None]


@pytest.mark.parametrize(
    ("page", "quote", "shown"),
    [
        ("The har&shy;vest was inter<wbr>nation<font>al</font>", "harvest was international", True),
        ("The cafe\u0301 was full", "The café was", "The cafe\u0301 was"),
        ("<![foo]><nav><select></nav>A file starts with %PDF-1.4", "A file starts", True),
        ("It holds 10<sup>6</sup> cells", "holds 106 cells", None),
        ("It holds 10<sup>6</sup> cells", "It holds 10", "It holds 10^6"),
        ("It was 1&nbsp;240 tonnes in all", "240 tonnes in all", "1 240 tonnes in all"),
        ("It was .5 tonnes in all", "5 tonnes in all", ".5 tonnes in all"),
    ],
)
async def test_a_quote_is_checked_against_what_a_reader_sees(tmp_path, page, quote, shown):
    (tmp_path / "page.html").write_text(page, "utf-8")
    asked = {"question": QUESTION, "sources": ["page.html"], "claims": [claim("So it says.", quote)]}
    found = (await research(tmp_path).run("verify", asked)).output.claims[0].quotes[0]
    assert (found.text if found.verified else None) == (quote if shown is True else shown)


async def test_dates_are_read_in_common_spellings_and_a_broken_one_is_left_out(tmp_path):
    for name, date in (("a", "2019/03/04"), ("b", "March 4, 2019"), ("c", "03/04/2019")):
        (tmp_path / f"{name}.html").write_text(f'<meta name="date" content="{date}">Tea')
    (tmp_path / "d.xml").write_text("<rss><channel><item><pubDate>0000-00-00</pubDate></item></channel></rss>")
    asked = {"question": QUESTION, "sources": ["a.html", "b.html", "c.html", "d.xml"]}
    sources = (await research(tmp_path).run("gather", asked)).output.sources
    assert [source.date for source in sources] == [datetime.date(2019, 3, 4)] * 2 + [None] * 2
