"""A scene of one's own, run concurrently; and the ready pack, found by its entry point."""

import asyncio
from importlib.util import find_spec

from pydantic import BaseModel

from agentx.core import AgentXError
from agentx.scenes import Case, Manifest, Scene, load_pack


class Number(BaseModel):
    value: int


manifest = Manifest("double", "1", "Doubles.", cases={"once": Case("Double it.", Number, Number)})
scene = Scene(manifest, handlers={"once": lambda number, context: Number(value=2 * number.value)})


async def main():
    runs = (scene.run("once", {"value": value}) for value in (2, 2, "x"))
    first, second, refused = await asyncio.gather(*runs, return_exceptions=True)
    assert (first.output.value, first.digest, refused.code) == (4, second.digest, "invalid_argument")


asyncio.run(main())
for name in ("docparse", "browserops", "research"):
    try:
        assert load_pack("agentx").scene(name).cases
    except AgentXError as error:
        assert not find_spec("agentx.document") and f"[{name}] extra" in str(error)
