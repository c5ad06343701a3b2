"""Ten tasks on local pages, done through our tools and through @playwright/mcp: time, and characters read.

One script solves each task for both, from tool output alone. When what it needs is not in that output, it reads the
peer's snapshot file (or, with --find, searches it), and failing that waits for the text. Both start a browser once.
"""

import asyncio
import http.server
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from agentx.browser import browser, find_chromium
from agentx.browser.chromium import FLAGS
from agentx.components.testing import FakeContext

PEER = Path.home() / ".cache" / "agentx-bench" / "playwright-mcp"
TARGET = 2
LINKS = "".join(f"<li><a href=/{name}>{name}</a>" for name in ("Home", "Catalogue", "Customers", "Reports", "Help"))
FRAME = f"""<!doctype html><title>Depot</title><header><nav><ul>{LINKS}</ul></nav></header><main>%s</main>
<footer><p>Depot Ltd, 1 Quay Street. <a href=/privacy>Privacy</a></p></footer>"""
ROW = """<tr><td>SKU-{0}<td>Part {0}<td>{1}<td>In stock
<td><button onclick='out.append(`Reserved SKU-{0}`)'>Reserve</button>"""
PAGES = {
    "/login": """<h1>Sign in</h1><form action=/account><p><label>User <input name=user></label>
        <p><label>Password <input type=password name=pw></label><p><button>Log in</button></form>""",
    "/account": "<h1>Welcome, {user}</h1><p>You have 3 open orders.</p>",
    "/search": """<label>Find a part <input id=q></label><ul id=hits></ul><script>let timer;
        q.oninput = () => (clearTimeout(timer), timer = setTimeout(async () => (await fetch('/slow'), hits.innerHTML =
        [1, 2, 3, 4, 5].map((n) => `<li><a href="/part?name=${q.value}+${n}">${q.value} ${n}</a>`).join('')), 250))
        </script>""",
    "/part": "<h1>{name}</h1><dl><dt>Price<dd>14.50 EUR<dt>Weight<dd>80 g</dl>",
    "/table": "<p id=out></p><table><tr><th>Code<th>Name<th>Price<th>State<th>"
    + "".join(ROW.format(1000 + n, n * 3 + 0.5) for n in range(200))
    + "</table>",
    "/wizard": """<form action=/placed><fieldset id=a><label>Name <input name=name></label>
        <label>Email <input name=mail></label>
        <button type=button onclick="a.hidden = 1; b.hidden = 0">To shipping</button>
        </fieldset><fieldset id=b hidden><label>Country <select name=land><option>Chile<option>Kenya</select></label>
        <label><input type=checkbox name=fast>Express</label><button>Place order</button></fieldset></form>""",
    "/placed": "<h1>Order placed</h1><p>For {name} in {land}, express {fast}.</p>",
    "/app": """<button onclick="go('Invoices')">Open invoices</button><div id=view></div><script>
        const go = async (name) => (history.pushState(0, '', '#' + name), view.textContent = 'Loading…',
        await fetch('/slow'), view.innerHTML = name == 'Invoices' ? [7, 8, 9].map((n) =>
        `<div style="cursor:pointer" onclick="go(${n})">Invoice ${n}</div>`).join('') :
        `Total ${name}0 EUR`)</script>""",
    "/report": """<button onclick="out.textContent = 'Building…';
        setTimeout(() => out.textContent = 'Report 42 is ready', 900)">Build report</button><p id=out></p>""",
    "/consent": """<p>Our news, monthly.</p><button onclick="this.after('Subscribed')">Subscribe</button>
        <div id=veil role=dialog aria-label=Cookies style="position:fixed;inset:0;background:#fff">
        <p>We use cookies.</p><button onclick="veil.remove()">Reject all</button></div>""",
    "/embed": "<h1>Checkout</h1><iframe src=/widget title=Payment></iframe>",
    "/widget": """<div id=host></div><script>host.attachShadow({mode: 'open'}).innerHTML =
        `<button onclick="this.after('Payment taken')">Pay now</button>`</script>""",
    "/files": "<ul>"
    + "".join(
        f"<li>note-{n}.txt <button onclick=\"confirm('Delete note-{n}?') && "
        "(this.parentNode.textContent = 'Removed')\">Delete</button>"
        for n in range(12)
    )
    + "</ul>",
    "/export": "<h1>Export</h1><p>All orders of this year.</p><a href=/orders.csv>Download orders</a>",
}
TASKS = {
    "log in": [
        ("open", "/login"),
        ("fill", {"User": "ada", "Password": "pw"}),
        ("click", "Log in"),
        ("see", "Welcome, ada"),
    ],
    "live search": [("open", "/search"), ("type", "Find a part", "bolt"), ("click", "bolt 3"), ("see", "14.50 EUR")],
    "200-row table": [("open", "/table"), ("click", "Reserve", "SKU-1170"), ("see", "Reserved SKU-1170")],
    "two-step form": [
        ("open", "/wizard"),
        ("fill", {"Name": "Ada", "Email": "ada@example.com"}),
        ("click", "To shipping"),
        ("fill", {"Country": "Kenya", "Express": "true"}),
        ("click", "Place order"),
        ("see", "For Ada in Kenya, express on"),
    ],
    "single-page app": [("open", "/app"), ("click", "Open invoices"), ("click", "Invoice 8"), ("see", "Total 80 EUR")],
    "late result": [("open", "/report"), ("click", "Build report"), ("see", "Report 42 is ready")],
    "overlay": [("open", "/consent"), ("click", "Reject all"), ("click", "Subscribe"), ("see", "Subscribed")],
    "iframe, shadow root": [("open", "/embed"), ("click", "Pay now"), ("see", "Payment taken")],
    "confirm": [
        ("open", "/files"),
        ("click", "Delete", "note-7.txt"),
        ("see", "Delete note-7?"),
        ("accept",),
        ("see", "Removed"),
    ],
    "download": [("open", "/export"), ("click", "Download orders"), ("see", "Downloaded")],
}


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        page = PAGES.get(url.path, "")
        page = page.format(**dict(parse_qsl(url.query))) if url.query else page
        if url.path == "/slow":
            time.sleep(0.2)
        self.send_response(200)
        self.send_header("content-type", "text/html; charset=utf-8")
        if url.path.endswith(".csv"):
            self.send_header("content-disposition", "attachment")
        self.end_headers()
        self.wfile.write((page if url.path == "/widget" else FRAME % page).encode())

    def log_message(self, *arguments):
        pass


class Solver:
    """The steps of a task, on top of `call`, `look` and the names that differ between the two."""

    read = ""

    async def tool(self, name, /, **arguments):
        self.read += await self.call(f"browser_{name}", arguments) + "\n"

    async def need(self, text, pattern):
        for attempt in (None, self.look, self.wait, self.look):
            if attempt:
                await attempt(text)
            if found := re.findall(pattern, self.read, re.MULTILINE):
                return found[-1]
        sys.exit(f"{type(self).__name__} never showed {text!r}:\n{self.read[-2000:]}")

    async def see(self, text):
        await self.need(text, re.escape(text))

    async def wait(self, text):
        await self.tool(self.WAIT, text=text)

    async def element(self, name, after=None):
        """The role and ref of the element with this name, or of the first such after some text."""
        name_first, name_last = rf'(\w+) "{name}".*?\[ref=(\w+)\]', rf"(generic) \[ref=(\w+)\] \[cursor.*: {name}$"
        start = rf"{after}(?s:.{{0,400}}?)" if after else ""
        return tuple(filter(None, await self.need(after or name, f"{start}(?:{name_first}|{name_last})")))

    async def click(self, name, after=None):
        await self.tool("click", **{self.REF: (await self.element(name, after))[1]})

    async def type(self, name, text):
        await self.tool("type", **{self.REF: (await self.element(name))[1]}, text=text)


class Ours(Solver):
    OPEN, WAIT, DIALOG, REF = "open", "wait", "dialog", "ref"

    def __init__(self, folder, chromium):
        self.toolset = browser(allow_hosts=["127.0.0.1"], downloads=folder, executable=chromium)
        self.context = FakeContext()

    async def call(self, name, arguments):
        return (await self.context.call(self.toolset, name, **arguments)).text

    async def look(self, text):
        await self.tool("snapshot", find=text)

    async def fill(self, values):
        await self.tool("fill", fields=[{"ref": (await self.element(k))[1], "value": v} for k, v in values.items()])

    async def close(self):
        await self.toolset.aclose()


class Peer(Solver):
    OPEN, WAIT, DIALOG, REF = "navigate", "wait_for", "handle_dialog", "target"

    def __init__(self, folder, chromium):
        # Defaults, but for what it takes to run without a screen or a network, on the same Chromium.
        launch = {"executablePath": chromium, "headless": True, "args": FLAGS, "chromiumSandbox": os.geteuid() != 0}
        self.folder, self.opened = Path(folder), set()
        (self.folder / "config.json").write_text(json.dumps({"browser": {"isolated": True, "launchOptions": launch}}))
        command = [PEER / "node_modules" / ".bin" / "playwright-mcp", "--config", "config.json"]
        self.process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        client = {"name": "bench", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})

    def request(self, method, parameters):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return next(reply for reply in map(json.loads, self.process.stdout) if "id" in reply)["result"]

    async def call(self, name, arguments):
        return self.request("tools/call", {"name": name, "arguments": arguments})["content"][0]["text"]

    async def look(self, text):
        file = re.findall(r"\[Snapshot\]\((.*?)\)", self.read)[-1]
        if "--find" in sys.argv:
            await self.tool("find", text=text)
        elif file not in self.opened:
            self.opened.add(file)
            self.read += (self.folder / file).read_text()

    async def fill(self, values):
        fields = []
        for name, value in values.items():
            role, ref = await self.element(name)
            fields.append({"name": name, "type": role, "target": ref, "value": value})
        await self.tool("fill_form", fields=fields)

    async def close(self):
        self.process.communicate()


async def measure(kind, site, chromium):
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        solver = kind(folder, chromium)
        try:
            await solver.tool(solver.OPEN, url="about:blank")
            figures["start"] = time.perf_counter() - began, 0
            for task, steps in TASKS.items():
                solver.read, began = "", time.perf_counter()
                for verb, *arguments in steps:
                    if verb == "open":
                        await solver.tool(solver.OPEN, url=site + arguments[0])
                    elif verb == "accept":
                        await solver.tool(solver.DIALOG, accept=True)
                    else:
                        await getattr(solver, verb)(*arguments)
                figures[task] = time.perf_counter() - began, len(solver.read)
        finally:
            await solver.close()
    return figures | {"total": tuple(map(sum, zip(*figures.values(), strict=True)))}


def main():
    if not (PEER / "node_modules").exists():
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", PEER, "@playwright/mcp"], check=True)
    version = json.loads((PEER / "node_modules/@playwright/mcp/package.json").read_text())["version"]
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    site, chromium = f"http://127.0.0.1:{server.server_port}", find_chromium()
    ours, peer = (asyncio.run(measure(kind, site, chromium)) for kind in (Ours, Peer))
    print(f"{'task':22}{'ours s':>8}{'peer s':>8}{'ours chars':>12}{'peer chars':>12}")
    for task in ours:
        print(f"{task:22}{ours[task][0]:8.2f}{peer[task][0]:8.2f}{ours[task][1]:12,}{peer[task][1]:12,}")
    faster, leaner = (theirs / mine for mine, theirs in zip(ours["total"], peer["total"], strict=True))
    print(f"Against @playwright/mcp {version}: {faster:.1f}x on time, {leaner:.1f}x on characters. Target: {TARGET}x.")
    sys.exit(min(faster, leaner) < TARGET)


if __name__ == "__main__":
    main()
