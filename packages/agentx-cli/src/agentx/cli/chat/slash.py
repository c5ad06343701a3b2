"""The commands that start with a slash. Each one's docstring is its line in /help."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast, get_args

from agentx.components import ToolError
from agentx.core import AgentXError, InvalidArgument

from ..choices import Mode
from ..home import home
from ..lookup import choices_of, find_session, session_line, sessions_in
from ..models import listed_models
from ..wording import cost, tokens
from . import mentions
from .conversation import Conversation
from .dialogs import pick
from .wizard import add_model

KEYS = """\
Enter sends; during a run it steers. Ctrl+J, or \\ then Enter, starts a new line.
Esc interrupts. Up and Down recall. Tab completes. @path attaches a file.
PgUp and PgDn scroll. Ctrl+O, or a click, opens tool calls. Ctrl+D leaves."""


async def model(chat: Conversation, name: str) -> None:
    """switch or add a model, keeping the conversation"""
    if not name:
        listed = listed_models(chat.bench.project)
        options = {each: each + " (current)" * (each == chat.choices.model) for each in listed}
        name = await pick(chat.app, "Model", options | {"add": "Add a model…"})
    if name == "add" and (added := await add_model(chat.app)):
        name, chat.bench.models[added.entry] = added.name, added.model
    if name not in ("", "add"):
        await chat.choose(chat.choices.with_model(name))
        chat.app.transcript.note(f"Now using {name}.")


async def resume(chat: Conversation, session_id: str) -> None:
    """open an earlier session of this folder"""
    listed = {info.id: session_line(info) for info in await sessions_in(chat.bench.store, chat.choices.folder)}
    if not listed:
        raise InvalidArgument("This folder has no sessions yet.")
    if chosen := session_id or await pick(chat.app, "Resume", listed):
        info = await find_session(chat.bench.store, chosen)
        if chosen not in listed:
            raise InvalidArgument(f"That session is not this folder's. Open it with: agentx --session {chosen}")
        if chosen != chat.session.id:
            await chat.open(chosen, choices_of(info))


async def fork(chat: Conversation, _: str) -> None:
    """go on in a copy of this session"""
    original = chat.session
    if original.status in ("new", "running"):
        raise InvalidArgument("There is nothing to fork yet." if original.status == "new" else "Press Esc first.")
    await chat.open(await original.fork(), chat.choices)
    chat.app.transcript.note(f"This is a fork. The original: /resume {original.id}")


async def compact(chat: Conversation, _: str) -> None:
    """summarise the older messages to free up context"""

    async def work() -> None:
        if chat.session.status == "new" or not await chat.session.compact():
            chat.app.transcript.note("There is too little to compact.")

    chat.app.transcript.note("Compacting…")
    chat.watch(work())


async def clear(chat: Conversation, _: str) -> None:
    """start a new session; this one stays under /resume"""
    await chat.open(None, chat.choices)


async def plan(chat: Conversation, task: str) -> None:
    """turn plan mode (read only) on or off; /plan TASK plans that"""
    planning = chat.bench.permissions(chat.choices).mode == "plan"
    await permissions(chat, "default" if planning and not task else "plan")
    if task:
        await chat.say(task, None)


async def permissions(chat: Conversation, words: str) -> None:
    """show them, set a MODE, or allow|ask|deny RULE for this session"""
    verb, _, rule = words.partition(" ")
    if verb in get_args(Mode) and not rule:
        await chat.choose(replace(chat.choices, mode=cast(Mode, verb)))
    elif verb in ("allow", "ask", "deny") and rule:
        longer: dict[str, Any] = {verb: [*getattr(chat.choices, verb), rule.strip()]}
        await chat.choose(replace(chat.choices, **longer))
    elif words:
        raise InvalidArgument(f"Give a mode ({', '.join(get_args(Mode))}), or allow, ask or deny and a rule.")
    now = chat.bench.permissions(chat.choices)
    rules = [f"{kind}: {', '.join(getattr(now, kind))}" for kind in ("allow", "ask", "deny") if getattr(now, kind)]
    chat.app.transcript.note("\n".join([f"Permission mode: {now.mode}", *rules]))


async def skills(chat: Conversation, _: str) -> None:
    """list the skills; /NAME uses one"""
    found = chat.bench.toolkit.skills
    lines = [f"/{skill.name}  {skill.description}" for skill in found.skills.values()] + found.problems
    chat.app.transcript.note("\n".join(lines) or f"No skills. Add one as {home() / 'skills/NAME/SKILL.md'}.")


async def mcp(chat: Conversation, name: str) -> None:
    """show the MCP servers; /mcp NAME reconnects one"""
    servers = chat.bench.toolkit.mcp
    if name and name not in servers.status:
        raise InvalidArgument(f"There is no MCP server named {name!r}.")

    async def work() -> None:
        if name:
            with suppress(AgentXError, ToolError):  # its status says why
                await servers[name].reconnect()
        lines = [f"{each}: {s.state}, {s.tools} tools. {s.error or ''}".strip() for each, s in servers.status.items()]
        chat.app.transcript.note("\n".join(lines) or f"No MCP servers. Add them to {home() / 'mcp.json'}.")

    chat.watch(work())


async def spending(chat: Conversation, _: str) -> None:
    """tokens and cost so far"""
    usage = chat.session.usage
    used = f"{usage.input_tokens:,} tokens in ({usage.cache_read_tokens:,} cached), {usage.output_tokens:,} out"
    context = f"Context: {tokens(chat.session.context_tokens)} tokens"
    chat.app.transcript.note(f"{used}, {cost(usage)}.\n{context}. Session: {chat.session.id}")


async def dev(chat: Conversation, _: str) -> None:
    """turn the log of requests and calls on or off"""
    chat.bench.dev = not chat.bench.dev
    await chat.choose(chat.choices)
    chat.app.transcript.note(f"Logging. To watch: tail -f {chat.bench.log.path}" if chat.bench.dev else "Log off.")


async def show_help(chat: Conversation, _: str) -> None:
    """commands and keys"""
    lines = [f"/{name:12} {command.__doc__}" for name, command in COMMANDS.items()]
    chat.app.transcript.note("\n".join([*lines, "", KEYS]))


async def leave(chat: Conversation, _: str) -> None:
    """leave; `agentx --continue` comes back"""
    chat.app.exit()


COMMANDS: dict[str, Callable[[Conversation, str], Awaitable[None]]] = {
    **{each.__name__: each for each in (model, resume, fork, compact, clear, plan, permissions, skills, mcp)},
    "cost": spending,
    "dev": dev,
    "help": show_help,
    "exit": leave,
}
ALIASES = {"mode": "model", "quit": "exit"}


async def dispatch(chat: Conversation, text: str) -> bool:
    """Run a command. False for a message, which includes `/skill …` and `/a/path`."""
    if not (found := re.fullmatch(r"/([\w-]+)(?:\s+(.*))?", text, re.DOTALL)):
        return False
    if command := COMMANDS.get(ALIASES.get(found[1], found[1])):
        await command(chat, found[2] or "")
    elif found[1] not in chat.bench.toolkit.skills.skills:
        raise InvalidArgument(f"There is no command or skill named /{found[1]}. See /help.")
    return command is not None


def complete(chat: Conversation, word: str) -> dict[str, str]:
    if word.startswith("@"):
        return dict.fromkeys(mentions.completions(word[1:], chat.policy), "")
    known = {name: command.__doc__ or "" for name, command in COMMANDS.items()}
    known |= {name: skill.description for name, skill in chat.bench.toolkit.skills.skills.items() if name not in known}
    known |= {alias: known[name] for alias, name in ALIASES.items() if word == f"/{alias}"}
    return {f"/{name}": about for name, about in known.items() if name.startswith(word[1:])}
