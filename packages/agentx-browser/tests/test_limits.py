import pytest

from agentx.components import ToolError

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_tabs_past_the_limit_are_refused_until_one_is_closed(user, monkeypatch):
    monkeypatch.setattr("agentx.browser.tabs.MAX_TABS", 2)
    await user.visit("<a href=/ target=_blank>More</a>")
    assert "new tab, 2" in await user.click("More")
    assert "A popup was closed, since 2 tabs are open" in await user.click("More")
    with pytest.raises(ToolError, match="2 tabs are open"):
        await user("open", url=user.site.url, new_tab=True)
    assert (await user("tabs")).count(user.site.url) == 2
    await user("tabs", action="close", number=1)
    assert "new tab, 3" in await user("open", url=user.site.url, new_tab=True)


async def test_downloads_past_the_limit_are_reported_and_not_kept(make_user, monkeypatch, tmp_path):
    monkeypatch.setattr("agentx.browser.downloads.MAX_DOWNLOADS", 2)
    user = make_user()
    user.site.pages["/file"] = (200, {"content-disposition": "attachment; filename=a.txt"}, "Text")
    await user.visit("<a href=/file>Get</a>")
    assert ["Downloaded" in await user.click("Get") for _ in range(2)] == [True, True]
    assert "a.txt failed: a session may download 2 files" in await user.click("Get")
    assert user.last.data["downloads"] == []
    assert sorted(file.name for file in (tmp_path / "downloads").iterdir()) == ["a-2.txt", "a.txt"]


async def test_a_picture_too_large_as_png_comes_as_jpeg(user):
    await user.visit("""<body style=margin:0><canvas id=c width=2000 height=2000></canvas><script>
        const noise = new ImageData(2000, 2000), pixels = new Uint32Array(noise.data.buffer);
        for (let at = 0, x = 1; at < pixels.length; at++)
            x ^= x << 13, x ^= x >>> 17, x ^= x << 5, pixels[at] = x | 0xff000000;
        c.getContext('2d').putImageData(noise, 0, 0)</script>""")
    await user("screenshot", full_page=True)
    image = user.last.content[1]
    assert image.media_type == "image/jpeg" and image.data.startswith(b"\xff\xd8\xff") and len(image.data) <= 3_500_000


async def test_the_host_sets_the_size_of_a_snapshots_page(make_user):
    page = await make_user(page_size=500).visit("<p>Nineteen characters</p>" * 100)
    assert "Page 1 of 4" in page and page.count("Nineteen") == 25
