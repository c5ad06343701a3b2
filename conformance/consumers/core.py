"""A host with its own engine: turns, errors, cancellation and shutdown."""

import asyncio

from agentx.core import AdapterResult, AgentXError, Client, RunRequest


class Engine:
    def __init__(self):
        self.active, self.seen = 0, []

    async def run(self, request):
        self.active += 1
        self.seen.append(request.input)
        await asyncio.sleep(0.01)
        self.active -= 1
        assert self.active == 0
        if request.input == "fail":
            raise OSError("secret")
        return AdapterResult(status="SUCCESS", reply=request.input)

    async def shutdown(self):
        pass

    def classify_error(self, error):
        return None


async def main():
    async with Client(engine := Engine()) as client:
        runs = [asyncio.create_task(client.run(RunRequest(text))) for text in ("a", "dropped", "fail", " ", "b")]
        await asyncio.sleep(0)
        runs[1].cancel()
        a, dropped, failed, blank, b = await asyncio.gather(*runs, return_exceptions=True)
    assert (a.status, b.reply, engine.seen) == ("completed", "b", ["a", "fail", "b"])
    assert isinstance(dropped, asyncio.CancelledError) and isinstance(failed, AgentXError)
    assert (failed.code, blank.code) == ("execution_failed", "invalid_argument") and "secret" not in str(failed)


asyncio.run(main())
