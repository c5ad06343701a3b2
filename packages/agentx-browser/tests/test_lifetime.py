import asyncio
import os
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import pytest

from agentx.browser import find_chromium
from agentx.components import ToolError

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
HOST = """
import asyncio, sys
from agentx.browser import browser
toolset = browser(allow_hosts=["127.0.0.1"])
assert "playwright" not in sys.modules
async def main():
    await toolset.session().open(sys.argv[1])
    print("open", flush=True)
    input()
for _ in range(2):
    asyncio.run(main())
    print("ended", flush=True)
    input()
"""


def descendants(root):
    """The living processes under one, by id, with their command lines."""
    table = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                table[int(folder.name)] = int(parent)
    found, layer = {}, {root}
    while layer := {pid for pid, parent in table.items() if parent in layer}:
        for pid in layer:
            with suppress(OSError):
                found[pid] = Path(f"/proc/{pid}/cmdline").read_text()
    return found


def wait_until_gone(pids):
    for pid in pids:
        with suppress(OSError):
            while Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z":
                time.sleep(0.02)


@on_linux
@pytest.mark.needs("chromium")
@pytest.mark.timeout(120)
def test_no_process_outlives_asyncio_run_or_a_killed_host(site):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-W", "error", "-c", HOST, site.url], text=True, **pipes) as host:
        try:
            for ending in ("run ends", "killed"):
                assert host.stdout.readline() == "open\n"
                started = descendants(host.pid)
                assert any("--type=renderer" in command for command in started.values())
                if ending == "killed":
                    host.kill()
                else:
                    print(file=host.stdin, flush=True)
                    assert host.stdout.readline() == "ended\n"
                wait_until_gone(started)
                if ending != "killed":
                    print(file=host.stdin, flush=True)
        finally:
            host.kill()
        assert host.stderr.read() == ""


@on_linux
@pytest.mark.timeout(120)
async def test_a_crashed_page_browser_or_driver_leaves_a_usable_browser(make_user):
    before, user = descendants(os.getpid()), make_user()

    def ours():
        """Another test's browser may be alive too, so keep to this one's driver and what it started."""
        [(driver, command)] = [
            p for p in descendants(os.getpid()).items() if "run-driver" in p[1] and p[0] not in before
        ]
        return {driver: command, **descendants(driver)}

    for victim, message in (
        ("--type=renderer", "crashed"),
        ("--remote-debugging-pipe", "browser"),
        ("run-driver", "browser"),
    ):
        await user.visit("<button>Here</button>")
        doomed = [pid for pid, command in ours().items() if victim in command]
        for pid in doomed:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_until_gone(doomed)
        with pytest.raises(ToolError, match=rf"(?s){message}.*browser_open"):
            await user.click("Here")
    assert "Back" in await user.visit("Back")
    last = ours()
    await user.toolset.aclose()
    wait_until_gone(last)


async def test_a_hung_page_or_server_leaves_a_usable_browser(make_user):
    user = make_user(timeout=4)
    user.site.pages["/never"] = lambda request: user.site.closing.wait() and ""
    await user.visit("<button onclick='for (;;);'>Hang</button>")
    with pytest.raises(ToolError, match="took too long"):
        await user("open", url=f"{user.site.url}/never")
    with pytest.raises(ToolError, match="stopped responding"):
        await user.click("Hang")
    assert "Back" in await user.visit("Back")


async def test_a_session_resumed_elsewhere_is_told_and_its_old_refs_stay_dead(make_user):
    first, second = make_user(), make_user()
    with pytest.raises(ToolError, match="No page is open"):
        await first("click", ref="e1")
    await first.visit("<button>Keep</button>")
    await first.toolset.aclose()
    second.context = first.context
    with pytest.raises(ToolError, match=rf"(?s)restarted.*{first.site.url}"):
        await second("click", ref="e1")
    await second.visit("<button>Delete</button>")
    with pytest.raises(ToolError, match="e1 is no longer"):
        await second("click", ref="e1")


async def test_sessions_are_separate_serial_and_bounded(make_user, site):
    site.pages["/in"] = (200, {"set-cookie": "user=ada"}, "In")
    site.pages["/who"] = lambda request: f"Cookie {request.headers['cookie']}"
    toolset = make_user(max_sessions=2).toolset
    ada, bob, cy = toolset.session(), toolset.session(), toolset.session()
    _, _, text = await asyncio.gather(ada.open(f"{site.url}/in"), ada.open(f"{site.url}/who"), ada.text())
    assert text == "Cookie user=ada"
    assert "Cookie None" in (await bob.open(f"{site.url}/who")).text
    await ada.text()
    await cy.open(f"{site.url}/who")
    assert await ada.text() == "Cookie user=ada"
    with pytest.raises(ToolError, match="restarted"):
        await bob.text()


async def test_host_options_take_effect(make_user, site, tmp_path):
    site.pages["/in"] = (200, {"set-cookie": "user=ada"}, "In")
    site.pages["/"] = (
        "<meta name=viewport content='width=device-width'><body><script>document.write(innerWidth)</script>"
    )
    (login := tmp_path / "login.json").touch(0o644)
    async with make_user(traces=tmp_path / "traces").toolset.session() as session:
        await session.open(f"{site.url}/in")
        await session.save_login(login)
        with pytest.raises(ToolError, match="cannot be written"):
            await session.save_login(tmp_path / "missing" / "login.json")
    [trace] = (tmp_path / "traces").iterdir()
    assert "trace.trace" in zipfile.ZipFile(trace).namelist()
    assert login.stat().st_mode & 0o077 == 0
    site.requests.clear()
    user = make_user(
        storage_state=login, device="Pixel 7", viewport=(500, 400), locale="nb-NO", headers={"X-Team": "7"}
    )
    assert "\n500\n" in await user("open", url=site.url)
    sent = site.requests[0].headers
    assert (sent["cookie"], sent["x-team"]) == ("user=ada", "7")
    assert "Pixel 7" in sent["user-agent"] and sent["accept-language"].startswith("nb-NO")


async def test_attaching_keeps_the_policy_and_leaves_the_browser_running(make_user, cdp_url, other_site):
    for _ in range(2):
        user = make_user(cdp_url=cdp_url)
        assert "Blocked: localhost" in await user.visit(f"<script src={other_site.url}></script>")
        await user.toolset.aclose()
    assert other_site.connections == 0


async def test_a_missing_chromium_says_what_to_do(make_user, monkeypatch):
    monkeypatch.setenv("AGENTX_CHROMIUM", name := uuid4().hex)
    with pytest.raises(ToolError, match=f"not found at {name}"):
        await make_user().visit("")
    with pytest.raises(ToolError, match="not found at /no/chromium"):
        await make_user(executable="/no/chromium").visit("")


@pytest.mark.needs("chromium")
def test_chromium_can_be_looked_for_without_starting_it(monkeypatch):
    assert Path(find_chromium()).is_file()
    monkeypatch.setenv("AGENTX_CHROMIUM", "/no/chromium")
    assert find_chromium() is None


@on_linux
@pytest.mark.parametrize(
    ("uid", "options", "flags"), [(0, {}, {"--no-sandbox", "--headless"}), (1000, {"headless": False}, set())]
)
async def test_only_root_has_no_sandbox_and_a_window_is_opt_in(make_user, monkeypatch, tmp_path, uid, options, flags):
    (recorder := tmp_path / "chromium").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/flags')
    recorder.chmod(0o755)
    monkeypatch.setattr(os, "geteuid", lambda: uid)
    with pytest.raises(ToolError, match="did not start"):
        await make_user(executable=recorder, **options).visit("")
    assert {"--no-sandbox", "--headless"}.intersection((tmp_path / "flags").read_text().split()) == flags
