"""A lenient fake proves nothing, so each refusal is checked with a request written by hand."""

import httpx2
import pytest

USER, OBJECT = {"role": "user", "content": "Hi"}, {"type": "object", "properties": {"a": {"type": "string"}}}
CHAT, RESPONSES, CLAUDE, GEMINI = "/chat/completions", "/responses", "/messages", "/models/gemini-3:generateContent"
ASKED = {"role": "user", "parts": [{"text": "Hi"}]}
CALLED = {"role": "model", "parts": [{"functionCall": {"name": "f"}}]}
ANSWERED = {"role": "user", "parts": [{"functionResponse": {"name": "f"}}]}
VALID = {
    CHAT: {"model": "gpt-5", "messages": [USER]},
    RESPONSES: {"model": "gpt-5", "input": [USER]},
    CLAUDE: {"model": "claude", "max_tokens": 1, "messages": [USER]},
    GEMINI: {"contents": [ASKED]},
}


def calls(id="a"):
    return {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "f", "arguments": "{}"}}]}


def result(content="ok"):
    return {"role": "tool", "tool_call_id": "a", "content": content}


def function(name="f", parameters=OBJECT, **fields):
    return {"function": {"name": name, "parameters": parameters, **fields}}


def claude(*turns):
    return {"messages": [USER, *({"role": ("assistant", "user")[i], "content": t} for i, t in enumerate(turns))]}


USE, TEXT = {"type": "tool_use", "id": "a"}, {"type": "text", "text": "x"}


@pytest.mark.parametrize(
    ("path", "change", "reason"),
    [
        (CHAT, {"messages": [USER, calls(), USER]}, "no results"),
        (CHAT, {"messages": [USER, result()]}, "answers no call"),
        (CHAT, {"messages": [USER, calls(), result(), result()]}, "twice"),
        (CHAT, {"messages": [USER, calls("x" * 41)]}, "40 characters"),
        (CHAT, {"messages": [USER, calls(), result([{"type": "image_url"}])]}, "only text"),
        (CHAT, {"messages": [USER, {"role": "assistant"}]}, "content or calls"),
        (CHAT, {"messages": [{"role": "user", "content": "x" * 90_000}]}, "maximum context length"),
        (CHAT, {"tools": [function("a.b")]}, "tool name"),
        (CHAT, {"tools": [function()] * 129}, "128"),
        (CHAT, {"tools": [function(parameters={"type": "array"})]}, "root"),
        (CHAT, {"tools": [function(strict=True)]}, "additionalProperties"),
        (CHAT, {"tools": [function("f", OBJECT | {"additionalProperties": False}, strict=True)]}, "required"),
        (CHAT, {"stream_options": {}}, "needs stream"),
        (CHAT, {"max_tokens": 1}, "max_completion_tokens"),
        (CHAT, {"temperature": 0}, "temperature"),
        (RESPONSES, {"input": [{"type": "function_call", "call_id": "x" * 65}]}, "64"),
        (RESPONSES, {"input": [{"type": "function_call", "call_id": "a", "arguments": {}}]}, "string"),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs"}]}, "not stored"),
        (CLAUDE, {"max_tokens": None}, "max_tokens"),
        (CLAUDE, claude([USE], [TEXT, {"type": "tool_result", "tool_use_id": "a"}]), "no results"),
        (CLAUDE, claude([USE | {"id": "a|b"}]), "id is invalid"),
        (CLAUDE, claude([TEXT | {"text": ""}]), "empty"),
        (CLAUDE, claude([{"type": "thinking", "thinking": "x", "signature": "forged"}]), "altered"),
        (CLAUDE, claude([TEXT | {"cache_control": {}}] * 5), "breakpoints"),
        (CLAUDE, {"tools": [{"name": "f", "input_schema": OBJECT | {"oneOf": []}}]}, "combinator"),
        (GEMINI, {"contents": [ASKED | {"role": "tool"}]}, "role"),
        (GEMINI, {"contents": [ASKED, CALLED, ASKED]}, "0 function responses to 1"),
        (GEMINI, {"contents": [CALLED, ANSWERED]}, "must follow"),
        (GEMINI, {"contents": [ASKED, CALLED, ANSWERED]}, "no thought signature"),
        (GEMINI, {"tools": [{"functionDeclarations": [{"name": "f", "parameters": {"const": 1}}]}]}, "keyword"),
    ],
)
def test_invalid_requests_are_refused(serve, path, change, reason):
    server = serve(["Hi"], context_window=10_000)
    with httpx2.Client(base_url=server.url, verify=False) as client:
        assert client.post(path, json=VALID[path] | change).status_code in (400, 404)
        assert reason in server.refusals[0]
        assert client.post(path, json=VALID[path]).status_code == 200
