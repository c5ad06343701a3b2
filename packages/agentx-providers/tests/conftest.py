import io
import json
from contextlib import ExitStack

import PIL.Image
import pytest

from agentx.components import Image, Message, ModelRequest
from agentx.providers import presets
from agentx.providers.testing import PROVIDERS, Raw, StrictServer


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for preset in presets().values():
        for variable in filter(None, (preset.key_variable, preset.url_variable)):
            monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *replies, **options: stack.enter_context(StrictServer(*replies, **options))


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return request.param


@pytest.fixture
def ask():
    async def ask(model, *messages, events=None, **fields):
        request = ModelRequest(messages=messages or [Message.user("Hi")], **fields)
        return await model.respond(request, ([] if events is None else events).append)

    return ask


@pytest.fixture
def sse():
    def sse(*events):
        return Raw("".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events))

    return sse


@pytest.fixture
def picture():
    def picture(width=16, height=16, kind="PNG"):
        PIL.Image.new("RGB", (width, height), "teal").save(out := io.BytesIO(), kind)
        return Image(out.getvalue())

    return picture
