import re
import struct
from pathlib import Path

import pytest

from agentx.components import ToolError

pytestmark = pytest.mark.asyncio(loop_scope="session")
ATTACHMENT = (200, {"content-type": "text/csv", "content-disposition": 'attachment; filename="../.a.csv"'}, "a,b")


async def test_a_whole_form_is_filled_in_one_call(user):
    user.site.pages["/sent"] = lambda request: f"<pre>{request.body.replace('&', ' ')}"
    await user.visit("""<form method=post action=/sent><label>Name <input name=name value=old></label>
        <label>Day <input type=date name=day></label>
        <select name=land onchange="setTimeout(() => town.add(new Option('Oslo')), 200)">
          <option>Peru<option value=no>Norway</select><select name=town id=town></select>
        <select name=tags multiple><option>a<option>b<option>c</select>
        <label><input type=checkbox name=terms hidden>I <a href=/terms>accept all the terms</a></label>
        <label><input type=checkbox name=spam checked>Spam</label>
        <label><input type=radio name=pay value=card>Card</label><textarea name=note></textarea>
        <div contenteditable aria-label=Bio oninput="this.nextSibling.value = this.textContent"></div><input
          type=hidden name=bio><button>Send</button></form>""")
    values = {"Name": "Åse", "Day": "2027-03-01", "land": "norway", "town": "Oslo", "tags": ["a", "c"]}
    values |= {"I accept all the terms": True, "Spam": False, "Card": True, "note": "Hi", "Bio": "Me"}
    await user("fill", fields=[{"ref": user.ref(f'"{name}"'), "value": value} for name, value in values.items()])
    sent = "name=%C3%85se day=2027-03-01 land=no town=Oslo tags=a tags=c terms=on pay=card note=Hi bio=Me"
    assert sent in await user.click("Send")


async def test_a_form_says_where_it_stopped_and_what_is_valid(user):
    await user.visit("<input name=a><select name=b><option>Red<option>Blue</select><input name=c>")
    with pytest.raises(ToolError, match=r"(?s)field 2 of 3.*Red \| Blue.*\[ref=e1\]: x\n.*\[ref=e3\]\n"):
        await user("fill", fields=[{"ref": f"e{number}", "value": "x"} for number in (1, 2, 3)])


async def test_typing_and_keys(user):
    await user.visit("""<form onsubmit="out.append(' Sent'); return false">
        <input name=q onkeyup="out.textContent ||= 'Hint ' + this.value"></form><p id=out></p>
        <input maxlength=1 name=one oninput="this.nextSibling.focus()"><input maxlength=1 name=two>
        <script>onkeyup = (event) => event.key === 'Escape' && out.append(' Left')</script>""")
    assert "Hint tea Sent" in await user("type", ref="e1", text="tea", submit=True)
    assert "Left" in await user("press", key="Escape")
    assert "[ref=e3]: 7" in await user("type", ref="e2", text="47")
    assert "Left Sent" in await user("press", key="Enter", ref="e1")
    with pytest.raises(ToolError, match="Unknown key"):
        await user("press", key="Nonsense")


async def test_hover_other_clicks_and_drag(user):
    await user.visit("""<style>.menu a {display: none} .menu:hover > a {display: block}</style>
        <div class=menu>Account<a href=/out>Sign out</a></div>
        <p ondblclick="this.after('Twice')" oncontextmenu="this.after('Menu'); return false">File</p>
        <p draggable=true id=card>Card</p>
        <p ondragover="return false" ondrop="this.after('Dropped')">Done</p>""")
    assert 'link "Sign out"' in await user("mouse", gesture="hover", ref="e1")
    assert "Twice" in await user("mouse", gesture="double_click", ref=user.ref("File"))
    assert "Menu" in await user("mouse", gesture="right_click", ref=user.ref("File"))
    assert "Dropped" in await user("mouse", gesture="drag", ref=user.ref("Card"), to=user.ref("Done"))


async def test_scrolling_loads_more(user):
    await user.visit("""<div style="height:50px;overflow:auto" onscroll="this.append('Inner')">
        <p style="height:500px">Feed</p></div><p style="height:3000px"></p><p id=end>End</p><script>
        new IntersectionObserver(([it]) => it.isIntersecting && end.append(' Outer')).observe(end)</script>""")
    assert "Inner" in await user("scroll", ref=user.ref("scrollable"))
    assert re.search(r"(?s)100%.*Outer", await user("scroll", direction="bottom"))


async def test_back_and_forward(user):
    user.site.pages["/two"] = "Second"
    await user.visit("<a href=/two>First</a>")
    await user.click("First")
    assert "First" in await user("open", url="back")
    assert "Second" in await user("open", url="forward")


async def test_a_dialog_needs_an_explicit_answer(user):
    await user.visit("""<button onclick="out.textContent = confirm('Delete?') ? 'Deleted' : 'Kept'">Remove</button>
        <button onclick="alert('Hello'); out.textContent = prompt('Name?')">Rename</button><p id=out></p>""")
    for accept, outcome in ((False, "Kept"), (True, "Deleted")):
        assert "Delete?" in await user("click", ref="e1")
        with pytest.raises(ToolError, match=r"(?s)browser_dialog.*Delete\?"):
            await user("click", ref="e2")
        assert outcome in await user("dialog", accept=accept)
    assert "Name?" in await user("click", ref="e2")
    assert re.search(r"(?s)Alert: Hello.*Ada", await user("dialog", accept=True, text="Ada"))
    with pytest.raises(ToolError, match="No browser dialog"):
        await user("dialog", accept=True)


async def test_dialogs_while_a_page_loads_or_is_left(user):
    user.site.pages["/two"] = "Second"
    assert "Sure?" in await user.visit(
        "<button>Edit</button><script>confirm('Sure?'); onbeforeunload = () => 1</script>"
    )
    assert "Edit" in await user("dialog", accept=True)
    await user.click("Edit")
    assert "beforeunload dialog" in await user("open", url=f"{user.site.url}/two")
    assert "Second" in await user("dialog", accept=True)


async def test_downloads_are_reported_and_stay_in_their_folder(user, downloads):
    user.site.pages["/file"] = ATTACHMENT
    await user.visit("""<a href=/file>Link</a><a href=/file target=_blank>Tab</a>
        <button onclick="setTimeout(() => Object.assign(document.createElement('a'),
          {download: 'made.csv', href: window.URL.createObjectURL(new Blob(['a,b']))}).click(), 100)">Blob</button>""")
    paths = set()
    for step in ("Link", "Tab", "Blob", None):
        text = await (user.click(f'"{step}"') if step else user("open", url=f"{user.site.url}/file"))
        [path] = map(Path, user.last.data["downloads"])
        assert f"Downloaded {path}" in text and path.read_text() == "a,b" and not path.name.startswith(".")
        paths.add(path)
    assert len(paths) == 4 and paths == set(downloads.iterdir())
    await user("save_pdf", name="../../report")
    [pdf] = map(Path, user.last.data["downloads"])
    assert pdf.parent == downloads and pdf.read_bytes().startswith(b"%PDF")


async def test_new_tabs_are_reported_and_can_be_switched_and_closed(user):
    user.site.pages["/help"] = "<title>Help</title><button onclick=window.close()>Finish</button>"
    await user.visit("""<a href=/help target=_blank>Manual</a><button onclick="window.open('/help')">Popup</button>""")
    assert re.search(r"(?s)new tab, 2.*/help.*Finish", await user.click("Manual"))
    assert f"2 (current): {user.site.url}/help Help" in await user("tabs")
    assert "Manual" in await user("tabs", action="switch", number=1)
    await user("tabs", action="close", number=2)
    assert "new tab, 3" in await user.click("Popup")
    assert "Now in tab 1; tab 3 closed" in await user.click("Finish")
    assert "new tab, 4" in await user("open", url=f"{user.site.url}/help", new_tab=True)
    assert "new tab, 5" in await user.click("Popup")  # a ref leads back to its own tab
    with pytest.raises(ToolError, match="no tab 2"):
        await user("tabs", action="switch", number=2)


async def test_a_very_tall_screenshot_comes_in_parts_that_providers_accept(user):
    await user.visit("<body style='margin:0'><div style='height:30500px;width:9000px'>Tall</div>")
    for arguments, size in (({}, (1280, 720)), ({"full_page": True}, (2000, 2000))):
        await user("screenshot", **arguments)
        assert struct.unpack(">II", user.last.content[1].data[16:24]) == size
    assert "Part 16 of 16" in await user("screenshot", full_page=True, part=16)
    assert struct.unpack(">II", user.last.content[1].data[16:24]) == (2000, 500)
