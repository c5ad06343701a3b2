"""Checks that any `Toolset` should pass: `await check_toolset(make_toolset, call("lookup", word="x"))`.

The sample is a call that succeeds, and is harmless to make many times. Each check takes a new toolset.
"""

import asyncio
import copy
import json
from collections.abc import Callable
from contextlib import suppress

from agentx.components import File, Image, Target, Text, Tool, ToolCall, ToolError, ToolOutput, Toolset, dump_json
from agentx.components.testing import FakeContext

__all__ = ["CHECKS", "check_toolset"]


async def _tool(toolset: Toolset, sample: ToolCall) -> Tool:
    named = {tool.spec.name: tool for tool in await toolset.tools(FakeContext())}
    assert sample.name in named, f"The sample calls {sample.name}, but the tools are {', '.join(named)}."
    return named[sample.name]


async def _run(toolset: Toolset, sample: ToolCall, session_id: str = "session") -> ToolOutput:
    result = await FakeContext(session_id=session_id).call(toolset, sample.name, **copy.deepcopy(sample.arguments))
    assert isinstance(result, ToolOutput), "A call must return a ToolOutput."
    assert not result.is_error, f"The sample call failed: {result.text}"
    return result


async def tools_are_well_described(toolset: Toolset, sample: ToolCall) -> None:
    from jsonschema import Draft202012Validator  # type: ignore[import-untyped]

    specs = [tool.spec for tool in await toolset.tools(FakeContext())]
    assert len({spec.name for spec in specs}) == len(specs), "Two tools have one name."
    for spec in specs:
        assert spec.name and spec.description.strip(), f"{spec.name!r} needs a name and a description."
        assert spec.access in ("read", "write", "execute"), f"{spec.name} must declare its access."
        plain = spec.parameters.get("type") == "object" and spec.parameters.keys().isdisjoint(
            ("anyOf", "oneOf", "allOf")
        )
        assert plain, f"The parameters of {spec.name} must be one object schema."
        Draft202012Validator.check_schema(json.loads(json.dumps(spec.parameters)))


async def requests_keep_their_prefix(toolset: Toolset, sample: ToolCall) -> None:
    context = FakeContext()
    tools, instructions = list(await toolset.tools(context)), await toolset.instructions(context)
    await _run(toolset, sample)
    assert list(await toolset.tools(context)) == tools, "tools() must give the same tools while nothing has changed."
    assert await toolset.instructions(context) == instructions, "instructions() must not change from run to run."


async def results_can_be_journaled(toolset: Toolset, sample: ToolCall) -> None:
    context, arguments = FakeContext(), copy.deepcopy(sample.arguments)
    result = await (await _tool(toolset, sample)).call(arguments, context)
    assert arguments == sample.arguments, "A call must not change its arguments."
    assert result.content, "A result needs content."
    assert all(isinstance(part, Text | Image | File) for part in result.content), "Content is Text, Image or File."
    try:
        dump_json([result.data, context.states])
    except TypeError as error:
        raise AssertionError(f"A result's data and a tool's state must be JSON: {error}") from None


async def targets_are_steady(toolset: Toolset, sample: ToolCall) -> None:
    tool = await _tool(toolset, sample)
    targets = list(tool.touches(sample.arguments))
    assert all(isinstance(target, Target) for target in targets), "touches() must return Targets."
    assert list(tool.touches(sample.arguments)) == targets, "An approval binds to targets, so they must not vary."


async def bad_arguments_are_explained(toolset: Toolset, sample: ToolCall) -> None:
    tool = await _tool(toolset, sample)
    for name in tool.spec.parameters.get("required", ()):
        arguments = {key: value for key, value in sample.arguments.items() if key != name}
        try:
            with suppress(ToolError):
                tool.touches(arguments)
                refused = (await tool.call(arguments, FakeContext())).is_error
                assert refused, f"{sample.name} ran without its required argument {name}."
        except AssertionError:
            raise
        except Exception as error:
            raise AssertionError(f"Without {name}, raise ToolError: a model is not shown {error!r}.") from error


async def sessions_can_overlap(toolset: Toolset, sample: ToolCall) -> None:
    await asyncio.gather(*(_run(toolset, sample, f"session-{number}") for number in range(4)))
    for session_id in ("session-0", "session-0", "never-seen"):
        await toolset.release(session_id)
    await _run(toolset, sample, "session-1")


async def a_cancelled_call_does_no_harm(toolset: Toolset, sample: ToolCall) -> None:
    await _tool(toolset, sample)
    task = asyncio.create_task(_run(toolset, sample))
    await asyncio.sleep(0)
    if task.cancel():
        await asyncio.wait([task])
        assert task.cancelled(), "A call must let cancellation through."
    await _run(toolset, sample)


async def it_opens_again_after_closing(toolset: Toolset, sample: ToolCall) -> None:
    await toolset.aclose()
    await _run(toolset, sample)
    await asyncio.create_task(toolset.aclose())  # not the task that opened it
    await toolset.aclose()
    await _run(toolset, sample)


async def it_works_on_a_second_event_loop(toolset: Toolset, sample: ToolCall) -> None:
    await asyncio.to_thread(asyncio.run, _run(toolset, sample))
    await _run(toolset, sample)


CHECKS = [
    tools_are_well_described,
    requests_keep_their_prefix,
    results_can_be_journaled,
    targets_are_steady,
    bad_arguments_are_explained,
    sessions_can_overlap,
    a_cancelled_call_does_no_harm,
    it_opens_again_after_closing,
    it_works_on_a_second_event_loop,
]
"""Each is `async def check(toolset, sample)`, for use as test parameters. The caller closes the toolset."""


async def check_toolset(make_toolset: Callable[[], Toolset], sample: ToolCall) -> None:
    """Run every check. The first failure is raised, with a note that names its check."""
    for check in CHECKS:
        toolset = make_toolset()
        try:
            await check(toolset, sample)
        except Exception as error:
            error.add_note(f"Failed check: {check.__name__}")
            raise
        finally:
            await toolset.aclose()
