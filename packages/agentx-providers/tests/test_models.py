import subprocess
import sys

import anthropic
import genai_prices
import openai
import pytest
from google import genai

from agentx.components import AuthenticationFailed, ModelError, Usage
from agentx.core import InvalidArgument
from agentx.providers import Preset, Price, RateLimit, Settings, model, presets, register
from agentx.providers.testing import Failure, Turn

REMOTE = (
    "openai openai-chat azure anthropic google xai deepseek openrouter ark groq mistral ollama llamacpp vllm lmstudio"
)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("gpt-5-codex", "openai:gpt-5-codex"),
        ("o3", "openai:o3"),
        ("claude-sonnet-4-5", "anthropic:claude-sonnet-4-5"),
        ("gemini-2.5-pro", "google:gemini-2.5-pro"),
        (" grok-4 ", "xai:grok-4"),
        ("ollama:llama3:8b", "ollama:llama3:8b"),
        ("OpenRouter:meta-llama/llama-3:free", "openrouter:meta-llama/llama-3:free"),
    ],
)
def test_names_are_parsed(given, name):
    assert model(given, api_key="k").name == name


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: model("llama3"), "names no provider.*anthropic, ark, azure"),
        (lambda: model("opnai:gpt-5"), "Unknown provider 'opnai'.*openai-chat"),
        (lambda: model("openai:"), "names no model"),
        (lambda: model("azure:mine"), "AZURE_OPENAI_ENDPOINT"),
        (lambda: model("vllm:x", base_url="localhost:1"), "not a URL"),
        (lambda: model("vllm:x", max_retries=-1), "max_retries"),
        (lambda: model("vllm:x", timeout=0), "timeout"),
        (lambda: model("openai:x", client=openai.OpenAI(api_key="k")), "async client"),
        (lambda: model("anthropic:x", client=openai.AsyncOpenAI(api_key="k")), "of the anthropic package"),
        (lambda: model("local:./no/such/folder"), "neither a folder"),
        (lambda: Settings(reasoning="lots"), "minimal"),
        (lambda: RateLimit(concurrency=0), "concurrency"),
        (lambda: Price(input=-1, output=1), "below zero"),
        (lambda: register(Preset(name="a:b")), "cannot name"),
    ],
)
def test_bad_input_says_what_to_do(make, message):
    with pytest.raises(InvalidArgument, match=message):
        make()


def test_a_missing_or_mangled_key_is_named():
    with pytest.raises(AuthenticationFailed, match="Set ANTHROPIC_API_KEY"):
        model("claude-sonnet-4-5")
    with pytest.raises(AuthenticationFailed, match="line break"):
        model("claude-sonnet-4-5", api_key="a\nb")


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("anthropic", "claude-x", "anthropic"), ("mistralrs", "local:a/b", "local")]
)
def test_a_missing_extra_is_named(monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InvalidArgument, match=rf"\[{extra}\] extra"):
        model(name)


def test_constructing_loads_nothing_heavy_and_a_script_exits_silently(serve):
    script = f"""
import asyncio, sys
from agentx.components import Message, ModelRequest
from agentx.providers import model
models = [model(name, base_url={serve(["a", "b"]).url!r}) for name in ("vllm:x", "claude-x", "gemini-x")]
assert not sys.modules.keys() & {{"openai", "anthropic", "google.genai", "aiohttp", "PIL", "genai_prices"}}
for _ in range(2):
    print(asyncio.run(models[0].respond(ModelRequest(messages=[Message.user("Hi")]), id)).message.text)
"""
    done = subprocess.run([sys.executable, "-X", "dev", "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("a\nb\n", "")


@pytest.mark.parametrize("name", REMOTE.split())
async def test_every_preset_works_and_keeps_the_environment_from_other_addresses(serve, ask, monkeypatch, name):
    others = ["OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"]
    for variable in [*others, *filter(None, (preset.key_variable for preset in presets().values()))]:
        monkeypatch.setenv(variable, "ambient")
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "Authorization: Bearer ambient\nX-Gateway-Key: ambient")
    server = serve(["Hi"])
    assert (await ask(model(f"{name}:some-model", base_url=server.url))).message.text == "Hi"
    assert "ambient" not in str(server.headers)


@pytest.mark.parametrize("name", ["openai", "azure", "anthropic", "google"])
async def test_the_key_variable_goes_with_the_address_variable(serve, ask, monkeypatch, name):
    server, preset = serve(["Hi"], key="mine"), presets()[name]
    monkeypatch.setenv(preset.url_variable, server.url.removesuffix("/v1"))
    monkeypatch.setenv(preset.key_variable, "mine\n")
    await ask(model(f"{name}:m"))
    paths = {
        "openai": "/responses",
        "azure": "/openai/v1/chat/",
        "anthropic": "/v1/messages",
        "google": "/v1beta/models",
    }
    assert server.headers[0][":path"].startswith(paths[name])


async def test_codex_goes_through_responses(serve, ask, monkeypatch):
    server = serve(["Hi", "Hi"])
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    await ask(model("openai-chat:gpt-5-codex", api_key="k"))
    await ask(server.model("azure:gpt-5-codex"))
    assert [headers[":path"] for headers in server.headers] == ["/v1/responses"] * 2


async def test_a_host_can_register_a_preset(serve, ask, monkeypatch):
    server = serve(["Hi"], key="mine")
    monkeypatch.setenv("ACME_KEY", "mine")
    register(Preset(name="acme", protocol="anthropic", base_url=server.url, key_variable="ACME_KEY"))
    assert (await ask(model("acme:big"))).message.text == "Hi"


async def test_proxy_variables_are_honoured(serve, ask, provider, monkeypatch):
    proxy, target = serve(["Proxied"]), serve(["Direct"])
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    for exempt, text in (("other.invalid", "Proxied"), ("127.0.0.1", "Direct")):
        monkeypatch.setenv("no_proxy", exempt)
        assert (await ask(target.model(provider))).message.text == text


CLIENTS = {
    "azure:mine": (
        lambda url: openai.AsyncAzureOpenAI(azure_endpoint=url, api_version="1", azure_ad_token_provider=lambda: "t"),
        "/openai/deployments/mine/chat/completions?api-version=1",
    ),
    "openai:gpt-5": (lambda url: openai.AsyncOpenAI(base_url=url, api_key="t"), "/responses"),
    "anthropic:claude@1": (
        lambda url: anthropic.AsyncAnthropicVertex(base_url=url, region="r", project_id="p", access_token="t"),
        "/projects/p/locations/r/publishers/anthropic/models/claude@1:streamRawPredict",
    ),
    "anthropic:us.claude": (
        lambda url: anthropic.AsyncAnthropicBedrock(base_url=url, aws_region="r", api_key="t"),
        "/model/us.claude/invoke",
    ),
    "google:gemini-3": (
        lambda url: genai.Client(vertexai=True, api_key="t", http_options={"base_url": url, "retry_options": {}}),
        "/v1beta1/publishers/google/models/gemini-3:streamGenerateContent?alt=sse",
    ),
}


@pytest.mark.parametrize("name", CLIENTS)
async def test_the_hosts_client_decides_address_and_key_but_does_not_retry(serve, ask, name):
    server, (make, path) = serve([Failure(503), "Hi"], key="t"), CLIENTS[name]
    client = make(server.url.removesuffix("/v1"))
    hosted = model(name, client=client, max_retries=0, stream="invoke" not in path)
    with pytest.raises(ModelError, match="503"):
        await ask(hosted)
    await hosted.aclose()  # which must leave the host's client open
    assert (await ask(hosted)).message.text == "Hi"
    assert [headers[":path"] for headers in server.headers] == [path] * 2
    await (client.aio.aclose() if hasattr(client, "aio") else client.close())


@pytest.mark.parametrize("tokens", [1000, 300_000])
@pytest.mark.parametrize("name", ["openai:gpt-5", "anthropic:claude-sonnet-4-5", "google:gemini-2.5-pro"])
async def test_cost_agrees_with_the_price_library(serve, ask, name, tokens):
    counts = {"input_tokens": tokens, "cache_read_tokens": 400, "output_tokens": 50}
    counts |= {"cache_write_tokens": 100} if "claude" in name else {}
    priced = serve([Turn(text="Hi", usage=Usage(**counts))]).model(name)
    provider, _, own_name = name.partition(":")
    listed = genai_prices.calc_price(genai_prices.Usage(**counts), own_name, provider_id=provider)
    assert (await ask(priced)).usage.cost == pytest.approx(float(listed.total_price))
    assert priced.priced and priced.context_window == listed.model.context_window


async def test_an_unknown_price_is_unknown_until_the_host_gives_one(serve, ask):
    server = serve(["Hi", "Hi", Turn(text="Hi", usage=Usage())])
    unknown = server.model("openai:unheard-of")
    assert (unknown.priced, unknown.context_window, (await ask(unknown)).usage.cost) == (False, None, None)
    given = server.model("openai:gpt-5", price=Price(input=2, output=10), context_window=500)
    assert (given.priced, given.context_window, (await ask(given)).usage.cost) == (True, 500, 70 / 1e6)
    assert (await ask(given)).usage.cost is None  # the server counted nothing


def test_the_price_list_loads_only_when_a_cost_or_window_is_needed(serve):
    program = f"""
import asyncio, sys
from agentx.components import Message, ModelRequest
from agentx.providers import model
chat = model("openai-chat:gpt-4o-mini", base_url={serve(["Hi"]).url!r})
async def main():
    reply = await chat.respond(ModelRequest(messages=[Message.user("Hi")]), print)
    assert "genai_prices" not in sys.modules
    assert reply.usage.cost == (10 * 0.15 + 5 * 0.6) / 1e6
asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program], check=True)


async def test_a_billed_attempt_that_was_discarded_is_in_the_cost(serve, ask):
    usage = (await ask(serve([Turn(), "Hi"]).model(price=Price(input=1e6, output=0)))).usage
    assert (usage.cost, usage.input_tokens) == (20, 10)
