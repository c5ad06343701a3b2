"""The scene: each file is a small workflow in the journal, so a batch resumes where it stopped."""

import asyncio
import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from agentx.components import Model, PathPolicy, in_thread, tool
from agentx.core import AgentXError
from agentx.runtime import SessionBusy, Store, StoreError

from ..manifest import Case, Manifest, Port
from ..outcome import digest
from ..ready import require_extra
from ..scene import CaseContext, Scene
from .files import Files
from .model import Batch, Invoice, Ledger, LineLedger, Review

_AT_ONCE = min(os.cpu_count() or 1, 8)

MANIFEST = Manifest(
    "docparse",
    "1",
    "Turn a folder of invoices or receipts into a table.",
    cases={
        name: Case(about, Batch, output, access="read", idempotent=True)
        for name, about, output in (
            ("invoices", "Read invoices or receipts into a table with a row for each file.", Ledger),
            ("lines", "Read invoices or receipts into a table with a row for each line item.", LineLedger),
        )
    },
    ports={
        "files": Port("Has list(path), giving paths by name, and read(path), giving bytes."),
        "store": Port("A Store that remembers each file's result.", optional=True),
        "model": Port("A Model, for the fields that the rules do not find.", optional=True),
    },
)


def docparse(
    root: str | Path | Iterable[str | Path] = ".", *, model: Model | None = None, store: Store | None = None
) -> Scene:
    """Reads files under `root`. With a `store`, no file is read twice under the same settings."""
    require_extra("docparse", "agentx.document")
    return Scene(
        MANIFEST,
        handlers=dict.fromkeys(MANIFEST.cases, _read_all),
        ports={"files": Files(PathPolicy(root)), "store": store, "model": model},
    )


async def _read_all(batch: Batch, context: CaseContext) -> dict[str, Any]:
    paths: dict[str, str] = await in_thread(context.ports["files"].list, batch.path)
    waiting, done = iter(sorted(paths)), dict[str, Invoice]()
    turns = defaultdict[str, asyncio.Lock](asyncio.Lock)

    async def work() -> None:
        for name in waiting:
            invoice = done[name] = _named(await _read(paths[name], batch, context, turns), name)
            state = "valid" if invoice.valid else "to review"
            context.progress(f"{len(done)} of {len(paths)}: {invoice.file}, {state}", len(done) / len(paths))

    workers = [asyncio.create_task(work()) for _ in range(_AT_ONCE)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
    invoices = [done[name] for name in sorted(done)]
    context.evidence += [found for invoice in invoices for found in invoice.cited()]
    review = [Review(file=one.file, reasons=list(one.reasons.values())) for one in invoices if not one.valid]
    return {"invoices": invoices, "review": review}


async def _read(path: str, batch: Batch, context: CaseContext, turns: dict[str, asyncio.Lock]) -> Invoice:
    from agentx.document import read

    from .asking import by_model, gaps
    from .reading import by_rules

    store, model = context.ports["store"], context.ports["model"]
    invoice = Invoice()
    try:
        content = await in_thread(context.ports["files"].read, path)
        document = cache(lambda: read(content, languages=batch.languages))
        # Without Tesseract a file's scanned pages are unread, which must not be remembered once it is installed.
        settings = batch.model_dump(exclude={"path"}), bool(shutil.which("tesseract"))
        key = digest(MANIFEST.version, hashlib.sha256(content).hexdigest(), settings)

        async def ruled() -> Invoice:
            return await in_thread(lambda: by_rules(document(), batch))

        async def asked() -> Invoice:
            return await by_model(await in_thread(document), invoice, batch, model)

        async with turns[key]:  # copies of one file share a session
            invoice = await _once(store, key, ruled)
            return await _once(store, f"{key} {model.name}", asked) if model and gaps(invoice) else invoice
    except StoreError:
        raise
    except Exception as error:  # one bad file never stops the batch
        reasons = invoice.reasons | {"model" if invoice.reasons else "file": _reason(error)}
        return invoice.model_copy(update={"reasons": reasons})


async def _once(store: Store | None, key: str, step: Callable[[], Awaitable[Invoice]]) -> Invoice:
    """The recorded result of `step`. A failure is not a result: the next batch tries again."""
    if store is None:
        return await step()
    from agentx.runtime.workflow import Call, Workflow

    failures: list[Exception] = []

    @tool(access="read", idempotent=True)
    async def read_invoice() -> Invoice:
        """Read one invoice."""
        try:
            return await step()
        except Exception as error:
            failures.append(error)
            raise

    workflow = Workflow({"read": Call(read_invoice)}, name="docparse", store=store)
    try:
        result = await workflow.run(key=key, owner="docparse")
    except SessionBusy:  # another batch is at the same file
        return await step()
    except AgentXError as error:
        raise (failures[0] if failures else error) from None
    return Invoice.model_validate(result.output)


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"The file could not be read: {error.strerror}."
    return str(error) if isinstance(error, AgentXError) else f"Reading failed: {error!r}."


def _named(invoice: Invoice, name: str) -> Invoice:
    name = os.fsencode(name).decode(errors="replace")
    evidence = {
        about: one.model_copy(update={"source": name, "about": about}) for about, one in invoice.evidence.items()
    }
    lines = [
        item.model_copy(update={"evidence": item.evidence.model_copy(update={"source": name, "about": f"lines.{at}"})})
        for at, item in enumerate(invoice.lines)
    ]
    return invoice.model_copy(update={"file": name, "evidence": evidence, "lines": lines})
