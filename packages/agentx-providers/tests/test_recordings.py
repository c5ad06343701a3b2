"""Real traffic, checked against a plain reading of each body that shares no code with the decoders."""

import json
import random

import pytest

from agentx.components import AuthenticationFailed, ContextOverflow, ModelError, ModelRefused, RequestRejected
from agentx.providers.testing import Raw


def chat(events):
    text, calls, usage = "", {}, {}
    for event in events:
        usage = event.get("usage") or event.get("x_groq", {}).get("usage") or usage
        for choice in event.get("choices", [])[:1]:
            body = choice.get("message") or choice.get("delta") or {}
            content = body.get("content") or (body.get("audio") or {}).get("transcript") or ""
            text += content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            for call in body.get("tool_calls") or ():
                key = (call.get("id") or len(calls)) if call["function"].get("name") else list(calls)[-1]
                calls.setdefault(key, [call["function"].get("name"), ""])[1] += call["function"].get("arguments") or ""
    counts = usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0)
    return text, [(name, json.loads(arguments or "{}") or {}) for name, arguments in calls.values()], counts


def responses(events):
    body = events[-1].get("response", events[-1])
    text = "".join(part["text"] for item in body["output"] if item["type"] == "message" for part in item["content"])
    calls = [(i["name"], json.loads(i["arguments"] or "{}")) for i in body["output"] if i["type"] == "function_call"]
    usage = body.get("usage") or {}
    return text, calls, (usage.get("input_tokens", 0), usage.get("output_tokens", 0))


def anthropic(events):
    blocks, usage, written = list(events[0].get("content", [])), {}, {}
    for event in events:
        usage |= event.get("message", event).get("usage", {})
        blocks += [event["content_block"]] if "content_block" in event else []
        if "text" in (delta := event.get("delta", {})):
            blocks[event["index"]]["text"] += delta["text"]
        elif "partial_json" in delta:
            written[event["index"]] = written.get(event["index"], "") + delta["partial_json"]
    uses = [(index, block) for index, block in enumerate(blocks) if block["type"] == "tool_use"]
    calls = [(block["name"], json.loads(written[i]) if written.get(i) else block["input"]) for i, block in uses]
    counts = sum(count for key, count in usage.items() if key.endswith("input_tokens")), usage.get("output_tokens", 0)
    return "".join(block["text"] for block in blocks if block["type"] == "text"), calls, counts


def gemini(events):
    parts = [p for e in events for c in e.get("candidates", [])[:1] for p in c.get("content", {}).get("parts", [])]
    calls = [(p["functionCall"]["name"], p["functionCall"].get("args", {})) for p in parts if "functionCall" in p]
    usage = events[-1].get("usageMetadata", {})
    output = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    return text, calls, (usage.get("totalTokenCount", 0) - output, output)


def expectation(record, read):
    body = record["response"]
    if record["status"] == 401 or "API_KEY_INVALID" in body:
        return AuthenticationFailed
    if record["status"] != 200 or "tool_use_failed" in body:
        overflow = any(words in body for words in ("context length", "context window", "input token count"))
        return ContextOverflow if overflow else RequestRejected
    if any(f'"{reason}"' in body for reason in ("SAFETY", "MODEL_ARMOR")):
        return ModelRefused
    lines = [line[5:] for line in body.split("\n") if line.startswith("data:") and "[DONE]" not in line[:14]]
    try:
        text, calls, counts = read([json.loads(line, strict=False) for line in (lines if record["stream"] else [body])])
    except ValueError:
        return ModelError
    return (text, calls, counts) if (text.strip() or calls) and "UNEXPECTED_TOOL_CALL" not in body else ModelError


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("file", "name", "read"),
    [
        ("openai-chat", "openai-chat:m", chat),
        ("openai-responses", "openai:m", responses),
        ("anthropic", "anthropic:m", anthropic),
        ("gemini", "google:m", gemini),
    ],
)
async def test_recorded_exchanges_decode(corpus, serve, ask, file, name, read):
    server, rng = serve(), random.Random(file)
    models = {stream: server.model(name, stream=stream, max_retries=0) for stream in (True, False)}
    with (corpus / "recordings" / f"{file}.jsonl").open(encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    assert len(records) > 100
    for record in records:
        data, expected, events = record["response"].encode(), expectation(record, read), []
        where = f"{record['source']} turn {record['turn']}"
        for pieces in (1, 7, 300) if record["stream"] else (3,):
            cuts = [0, *sorted(rng.randrange(len(data)) for _ in range(pieces - 1)), len(data)]
            kind = {"content-type": "text/event-stream" if record["stream"] else "application/json"}
            server.replies.append(Raw([data[cuts[i] : cuts[i + 1]] for i in range(pieces)], record["status"], kind))
            events.clear()
            try:
                reply = await ask(models[record["stream"]], events=events)
            except ModelError as error:
                assert isinstance(expected, type) and isinstance(error, expected), (where, error, error.__cause__)
                continue
            calls = [(call.name, call.arguments) for call in reply.message.calls]
            assert (reply.message.text, calls, (reply.usage.input_tokens, reply.usage.output_tokens)) == expected, where
            assert "".join(event.text for event in events if event.type == "text_delta") == reply.message.text, where
