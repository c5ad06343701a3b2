"""Running a flow, and checking how it ended."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field, ValidationError

from agentx.components import Image, PathPolicy, ToolError, ToolOutput, describe_errors, in_thread
from agentx.core import InvalidArgument

from ..manifest import Case, Manifest, Port
from ..outcome import Evidence
from ..ready import require_extra
from ..scene import CaseContext, Scene
from .flow import Expectation, Flow
from .steps import Step

if TYPE_CHECKING:
    from agentx.browser import BrowserSession, Secret


class FlowInput(BaseModel):
    flow: str | Flow = Field(description="a YAML or JSON file with the flow")
    values: dict[str, str] = Field(default_factory=dict, description="values for the flow's placeholders")


class FlowResult(BaseModel):
    """`problem` says why the flow failed, and `screenshot` is a picture of the page at that moment."""

    steps_done: int = 0
    url: str = ""
    tables: dict[str, list[list[str]]] = Field(default_factory=dict)
    downloads: list[str] = Field(default_factory=list)
    problem: str | None = None
    screenshot: str | None = None

    def __str__(self) -> str:
        lines = [f"{self.steps_done} steps done, ending at {self.url}"]
        for name, rows in self.tables.items():
            lines += [f"{name}:", *("  " + " | ".join(row) for row in rows)]
        lines += [f"Downloaded {path}" for path in self.downloads]
        return "\n".join(lines + ([f"Screenshot: {self.screenshot}"] if self.screenshot else []))


MANIFEST = Manifest(
    "browserops",
    "1",
    "Run a declared flow in a real browser.",
    cases={"run": Case("Run a browser flow, and check its outcome.", FlowInput, FlowResult, checks=["outcome"])},
    ports={
        "browser": Port("An agentx.browser toolset, which holds the policy and the secrets."),
        "files": Port("A PathPolicy for flow files."),
        "output": Port("The folder for screenshots."),
    },
)


def browserops(
    root: str | Path | Iterable[str | Path] = ".",
    *,
    output: str | Path = "browserops-output",
    allow_hosts: Iterable[str] | None = None,
    secrets: Mapping[str, "Secret"] | None = None,
    patience: float = 10,
    **options: Any,
) -> Scene:
    """Flows are read from `root`; downloads and screenshots go to `output`. Other options go to `browser()`.

    `patience` is the seconds that the outcome, or a table, may take to show.
    """
    require_extra("browserops", "agentx.browser")
    from agentx.browser import browser

    options = {"downloads": output, "allow_hosts": allow_hosts, "secrets": secrets or {}} | options
    ports = {"browser": browser(**options), "files": PathPolicy(root), "output": Path(output).resolve()}
    return Scene(
        MANIFEST,
        handlers={"run": partial(_run, patience=patience)},
        ports=ports,
        checks={"outcome": lambda result: result.problem},
    )


async def _run(given: FlowInput, context: CaseContext, *, patience: float) -> FlowResult:
    try:
        flow = (
            given.flow
            if isinstance(given.flow, Flow)
            else await in_thread(Flow.load, context.ports["files"].resolve(given.flow))
        )
        flow = flow.filled(given.values)
        planned = [step.arguments() for step in flow.steps]
    except ToolError as error:
        raise InvalidArgument(str(error)) from None
    except ValidationError as error:
        raise InvalidArgument(f"A value does not fit its step: {describe_errors(error)}.") from None
    result = FlowResult()
    async with context.ports["browser"].session() as session:
        try:
            for step, arguments in zip(flow.steps, planned, strict=True):
                doing = f"Step {result.steps_done + 1} ({step.action})"
                context.progress(doing, result.steps_done / len(planned))
                if step.action == "table":
                    result.tables[str(step.name)] = await _table(session, step, patience)
                    context.evidence.append(Evidence(source=session.url, about=f"table {step.name}"))
                else:
                    _collect(result, await session.perform(arguments))
                result.steps_done += 1
            doing = "The outcome"
            await _confirm(session, flow.expect, result, patience)
            context.evidence.append(Evidence(source=session.url, about="outcome", quote=flow.expect.text or ""))
        except ToolError as error:
            result.problem = f"{doing} failed: {str(error).splitlines()[0]}"
            with suppress(ToolError):  # the page may be what is broken
                result.screenshot = await in_thread(_keep, await session.screenshot(), context.ports["output"])
                context.evidence.append(Evidence(source=result.screenshot, about="the page when the flow failed"))
        result.url = session.url
    return result


def _collect(result: FlowResult, done: ToolOutput) -> None:
    result.downloads += [path for path in (done.data or {}).get("downloads", ()) if path not in result.downloads]


async def _table(session: "BrowserSession", step: Step, patience: float) -> list[list[str]]:
    wanted = (step.containing or "").casefold()
    if wanted:
        await session.wait(step.containing, seconds=patience)
    tables = await session.tables()
    found = [t for t in tables if wanted in " ".join([t.name, *(cell for row in t.rows for cell in row)]).casefold()]
    if len(found) != 1:
        raise ToolError(f"{len(found)} of the page's {len(tables)} tables match. Set `containing` to pick one.")
    return found[0].rows


async def _confirm(session: "BrowserSession", expect: Expectation, result: FlowResult, patience: float) -> None:
    if expect.text:
        _collect(result, await session.wait(expect.text, seconds=patience))
    if expect.absent:
        _collect(result, await session.wait(expect.absent, gone=True, seconds=patience))

    def unmet() -> str | None:
        if expect.url and expect.url not in session.url:
            return f"The address is {session.url}, which lacks {expect.url!r}."
        if expect.download and not any(expect.download in Path(path).name for path in result.downloads):
            return f"No file named like {expect.download!r} was downloaded."
        return None

    deadline = time.monotonic() + patience
    while unmet() and time.monotonic() < deadline:
        _collect(result, await session.wait(seconds=0.2))
    if problem := unmet():
        raise ToolError(problem)


def _keep(screenshot: Image, folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    name = f"failure-{hashlib.sha256(screenshot.data).hexdigest()[:12]}.{screenshot.media_type.partition('/')[2]}"
    (folder / name).write_bytes(screenshot.data)
    return str(folder / name)
