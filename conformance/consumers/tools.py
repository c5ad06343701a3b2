"""Files and a shell, with no runtime."""

import asyncio
import tempfile

from agentx.components import ToolError
from agentx.components.testing import FakeContext
from agentx.tools import files, shell


async def main(root):
    context, disk, commands = FakeContext(), files(root), shell(root)
    await context.call(disk, "write_file", path="a.txt", content="one two")
    await asyncio.gather(*(context.call(disk, "edit_file", path="a.txt", old=w, new=w.upper()) for w in ("one", "two")))
    assert "ONE TWO" in (await context.call(disk, "grep", pattern="ONE")).text
    assert "ONE TWO" in (await context.call(commands, "shell", command="cat a.txt")).text
    outside, cut = await asyncio.gather(
        context.call(disk, "read_file", path="../x"),
        asyncio.wait_for(context.call(commands, "shell", command="sleep 600"), 0.3),
        return_exceptions=True,
    )
    assert isinstance(outside, ToolError) and isinstance(cut, TimeoutError)


with tempfile.TemporaryDirectory() as temporary:
    asyncio.run(main(temporary))
