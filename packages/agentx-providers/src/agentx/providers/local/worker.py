"""The child process: downloads and loads one model, then answers requests. Both directions are lines of JSON.

It runs as a script and imports nothing of AgentX.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

_WANTED = ["*.json", "*.safetensors", "*.jinja", "tokenizer.model"]


class Worker:
    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)  # the engine logs to stdout
        self._writing, self._sending = threading.Lock(), threading.Lock()
        self._wanted: set[int] = set()
        self._runner: Any = None

    def say(self, **fields: Any) -> None:
        with self._writing:
            self._out.write(json.dumps(fields) + "\n")

    def listen(self) -> None:
        for line in sys.stdin:
            order = json.loads(line)
            if "request" in order:
                self._wanted.add(order["id"])
                threading.Thread(target=self._generate, args=(order["id"], order["request"]), daemon=True).start()
            else:
                self._wanted.discard(order["id"])
        os._exit(0)  # the parent has gone

    def load(self, source: str) -> None:
        stage = "download"
        try:
            folder = source if os.path.isdir(source) else self._download(source)
            stage = "load"
            self.say(progress=f"Loading {source}")
            import mistralrs

            which: Any = mistralrs.Which.Plain(model_id=folder)  # type: ignore[operator, unused-ignore]
            self._runner = mistralrs.Runner(which=which, in_situ_quant="Q8_0", token_source="none")
            self.say(ready=True, takes_tools="tools" in _template(Path(folder)))
        except BaseException as error:  # a panic in the engine is not an Exception
            self.say(error=f"{type(error).__name__}: {error}", stage=stage)
            os._exit(1)

    def _download(self, name: str) -> str:
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils.tqdm import tqdm

        say = self.say

        class Bar(tqdm):
            def __init__(self, *arguments: Any, **options: Any) -> None:
                self._counts_bytes = str(options.get("desc")).startswith("Reconstruct")
                self._done, self._percent = 0.0, -1
                super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                self._done += n or 0
                # The small files come first, and would each be a hundred percent.
                if (
                    self._counts_bytes
                    and self.total > 2e7
                    and (now := int(100 * self._done / self.total)) > self._percent
                ):
                    self._percent = now
                    say(progress=f"Downloading {name} ({self.total / 1e9:.1f} GB)", fraction=min(now / 100, 1))

        return snapshot_download(name, allow_patterns=_WANTED, ignore_patterns="*/*", tqdm_class=Bar)

    def _generate(self, id: int, request: dict[str, Any]) -> None:
        import mistralrs

        try:
            if "tool_schemas" in request:
                request["tool_choice"] = mistralrs.ToolChoice.Auto
            with self._sending:
                asked = mistralrs.ChatCompletionRequest(model="default", stream=True, **request)
                chunks = self._runner.send_chat_completion_request(asked)
            for chunk in chunks:
                if id not in self._wanted:
                    return  # dropping the iterator stops the engine
                self.say(id=id, event=_as_chat_event(chunk))
            self.say(id=id, done=True)
        except BaseException as error:
            self.say(id=id, error=f"{type(error).__name__}: {error}", stage="generate")
        finally:
            self._wanted.discard(id)


def _template(folder: Path) -> str:
    if (separate := folder / "chat_template.jinja").exists():
        return separate.read_text("utf-8-sig")
    return str(json.loads((folder / "tokenizer_config.json").read_bytes()).get("chat_template"))


def _as_chat_event(chunk: Any) -> dict[str, Any]:
    choice, used = chunk.choices[0], chunk.usage
    calls = [
        {"id": call.id, "function": {"name": call.function.name, "arguments": call.function.arguments}}
        for call in choice.delta.tool_calls or ()
    ]
    delta = {"content": choice.delta.content, "reasoning_content": choice.delta.reasoning_content, "tool_calls": calls}
    usage = used and {"prompt_tokens": used.prompt_tokens, "completion_tokens": used.completion_tokens}
    return {"choices": [{"delta": delta, "finish_reason": choice.finish_reason}], "usage": usage}


if __name__ == "__main__":
    if sys.platform == "linux":  # loading holds the GIL, so only the kernel could notice a killed parent then
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
    worker = Worker()
    listener = threading.Thread(target=worker.listen)
    listener.start()
    worker.load(sys.argv[1])
    listener.join()
