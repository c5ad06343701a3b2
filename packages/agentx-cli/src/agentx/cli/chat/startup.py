"""From the command line to an open conversation, asking on the way for trust and a first model."""

import argparse
from contextlib import AsyncExitStack, aclosing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agentx.core import AgentXError, InvalidArgument
from agentx.runtime import Store

from ..choices import Choices
from ..home import open_store
from ..loglines import LogLines
from ..lookup import choices_of, find_session, sessions_in
from ..settings import Project
from ..workbench import Workbench
from . import slash
from .conversation import Conversation
from .dialogs import pick
from .wizard import add_model

if TYPE_CHECKING:
    from .app import ChatApp


async def serve(app: "ChatApp", args: argparse.Namespace) -> None:
    """Act on what the user types, in order, until this is cancelled."""
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(args.store, create=True))
        session_id, choices = await _which_session(store, args)
        await _ask_for_trust(app, Project(Path(choices.folder).resolve()))
        stack.enter_context(LogLines(app.warn))
        bench = await stack.enter_async_context(aclosing(Workbench(choices.folder, store, dev=args.dev)))
        if bench.pinned(choices).model is None:
            if not (added := await add_model(app)):
                raise InvalidArgument("No model is set. Run `agentx` again, or pass --model provider:name.")
            choices, bench.models[added.entry] = choices.with_model(added.name), added.model
        chat = app.conversation = Conversation(app, bench, choices)
        stack.push_async_callback(chat.close)
        app.prompt.complete = partial(slash.complete, chat)
        await chat.open(session_id, choices)
        app.ready.set()
        while True:
            text, asked = await app.typed.get()
            try:
                if not await slash.dispatch(chat, text):
                    await chat.say(text, asked)
            except AgentXError as error:
                app.transcript.problem(str(error))
                if not (app.prompt.text or text.startswith("/")):
                    app.prompt.put(text)  # a message that could not be sent is not lost
            finally:
                app.typed.task_done()


async def _which_session(store: Store, args: argparse.Namespace) -> tuple[str | None, Choices]:
    if args.session:
        info = await find_session(store, args.session)
    elif not args.latest:
        return None, Choices().with_flags(args)
    elif sessions := await sessions_in(store, Choices().folder):
        info = sessions[0]
    else:
        raise InvalidArgument("This folder has no session to continue. Run `agentx` to start one.")
    return info.id, choices_of(info).with_flags(args)


async def _ask_for_trust(app: "ChatApp", project: Project) -> None:
    if project.wants_trust:
        files = "\n".join(f".agentx/{name}:\n{text.strip()}" for name, text in project.guarded_files().items())
        why = "These files can start programs, allow calls and choose where your keys go."
        options = {"no": "No: use only their restrictions", "yes": "Yes, until they change"}
        if await pick(app, "Trust this folder?", options, f"{why}\n\n{files}") == "yes":
            project.trust()
