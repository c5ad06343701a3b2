"""An agent logs in to a local site with a password that its model never sees. Needs agentx-browser and Chromium."""

import http.server
import threading

from agentx.browser import Secret, browser
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Permissions

PAGE = b"""<!doctype html><title>Depot</title>
<form onsubmit="setTimeout(() => this.replaceWith('Welcome, ' + user.value), 300); return false">
  <label>User <input id=user></label> <label>Password <input type=password></label> <button>Log in</button>
</form>"""


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE)

    def log_message(self, *arguments):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site)
threading.Thread(target=server.serve_forever, daemon=True).start()

# A real model reads these refs from the snapshot that browser_open returns.
model = ScriptedModel(
    [
        call("browser_open", url=f"http://127.0.0.1:{server.server_port}"),
        call("browser_fill", fields=[{"ref": "e1", "value": "ada"}, {"ref": "e2", "secret": "password"}]),
        call("browser_click", ref="e3"),
        "I am logged in.",
    ]
)
tools = browser(allow_hosts=["127.0.0.1"], secrets={"password": Secret("correct horse", site="127.0.0.1")})
agent = Agent(model, tools=[tools], permissions=Permissions(allow=["browser_*"]))

result = agent.run_sync("Log in as ada.")
for message in result.messages:
    for step in message.results:
        print(f"{step.name}:\n{step.text}\n")
print(result.output)
