"""An MCP server on bare JSON-RPC over stdio, so that it can misbehave in ways that an SDK would not."""

import json
import os
import sys
import time
from pathlib import Path

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
LONG_NAME = "very_" * 15 + "long"
EITHER = {
    "anyOf": [
        {"$ref": "#/$defs/ById"},
        {"type": "object", "properties": {"kind": {"const": "name"}, "name": {}}, "required": ["kind", "name"]},
    ],
    "$defs": {"ById": {"properties": {"kind": {"const": "id"}, "id": {"type": "integer"}}, "required": ["kind", "id"]}},
}
names = [
    "echo",
    "pid",
    "hold",
    "free",
    "grow",
    "crash",
    "picture",
    "flood",
    "fail",
    "env",
    "calendar.update",
    LONG_NAME,
]
held = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value, **more):
    return {"content": [{"type": "text", "text": str(value)}], **more}


def list_tools(cursor):
    hints = {"readOnlyHint": True}
    tools = [
        {
            "name": name,
            "description": name,
            "inputSchema": {"type": "object"},
            "annotations": hints if name == "echo" else {},
        }
        for name in names
    ]
    tools.append({"name": "either", "description": "either", "inputSchema": EITHER})
    # The last page points back to itself.
    return {"tools": tools[5:] if cursor else tools[:6], "nextCursor": "second"}


def call_tool(request_id, name, arguments):
    with Path("calls").open("a") as calls:
        print(name, file=calls)
    if name == "hold":
        return held.append(request_id)
    if name == "free":
        send(id=request_id, result=text("freed"))
        return send(id=held.pop(), result=text("held"))
    if name == "crash":
        sys.exit("x" * 100_000 + f"\nout of cheese, with token {os.environ.get('TOKEN')}")
    if name == "grow":
        names.append("grown")
        send(method="notifications/tools/list_changed")
    results = {
        "pid": text(os.getpid()),
        "env": text(dict(os.environ)),
        "flood": text("x" * 1_000_000),
        "fail": text("no such order", isError=True),
        "picture": {"content": [{"type": "image", "data": PNG, "mimeType": "image/png"}]},
    }
    return send(id=request_id, result=results.get(name) or text(f"{name} {json.dumps(arguments)}"))


for line in sys.stdin:
    request = json.loads(line)
    method, parameters = request["method"], request.get("params") or {}
    if method == "initialize":
        about = {"serverInfo": {"name": "scripted", "version": "1"}, "protocolVersion": "2025-06-18"}
        send(id=request["id"], result={**about, "capabilities": {"tools": {"listChanged": True}}})
    elif method == "tools/list":
        send(id=request["id"], result=list_tools(parameters.get("cursor")))
    elif method == "tools/call":
        call_tool(request["id"], parameters["name"], parameters.get("arguments"))
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
if "--linger" in sys.argv:
    time.sleep(999)
