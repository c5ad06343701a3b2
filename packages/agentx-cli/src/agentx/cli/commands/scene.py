"""`agentx scene`: list the installed scenes, run one, or save a browser session as a flow."""

import argparse
import inspect
import os
import sys
from collections.abc import Collection
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentx.core import InvalidArgument

from ..extras import require
from ..forms import pairs, parse_input
from ..home import add_store_option, open_store
from ..terminal import one_line, printable, printable_json, say, show_progress

if TYPE_CHECKING:
    from agentx.scenes import Pack


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    actions.add_parser("list", help="list the installed scenes")
    running = actions.add_parser("run", help="run a scene; `run NAME --help` shows its options")
    running.add_argument("name", metavar="NAME", help="a scene, or PACK/NAME")
    running.add_argument("words", nargs=argparse.REMAINDER, metavar="...", help="its input and options")
    saving = actions.add_parser("save-flow", help="save a session's browser actions as a flow for browserops")
    saving.add_argument("session")
    saving.add_argument("file", help="where to write it, as YAML or JSON")
    saving.add_argument("--expect", required=True, metavar="TEXT", help="text that the last page must show")
    saving.add_argument("--values", action="append", default=[], metavar="NAME=TEXT", help="make this text a value")
    add_store_option(saving, owner=True)


async def run(args: argparse.Namespace) -> int:
    require("scenes")
    if args.action == "run":
        return await _run_scene(args.name, args.words)
    if args.action == "save-flow":
        return await _save_flow(args)
    for pack in _packs():
        for name, listed in pack.scenes.items():
            print(printable(f"{f'{pack.name}/{name}':24}  {listed.description}"))
    return 0


def _packs(only: str = "") -> list["Pack"]:
    from agentx.scenes import installed_packs, load_pack

    if only:
        return [load_pack(only)]
    packs = []
    for name in installed_packs():
        try:
            packs.append(load_pack(name))
        except InvalidArgument as error:
            say(f"agentx: {error}")
    return packs


async def _run_scene(reference: str, words: list[str]) -> int:
    pack_name, _, name = reference.rpartition("/")
    packs = [pack for pack in _packs(pack_name) if name in pack.scenes]
    if len(packs) != 1:
        raise InvalidArgument(f"{len(packs)} scenes are named {reference!r}. `agentx scene list` has their full names.")
    factory = packs[0].factory(name)
    takes = inspect.signature(factory).parameters
    options = _options(takes)
    chosen = options.parse_known_args(words)[0]
    async with AsyncExitStack() as stack:
        host = _host(chosen, takes)
        if "store" in takes:
            host["store"] = await stack.enter_async_context(open_store(chosen.store, create=True))
        scene = await stack.enter_async_context(aclosing(factory(**host)))
        case = chosen.case or scene.cases[0]
        if case not in scene.manifest.cases:
            raise InvalidArgument(f"{name} has no case {case!r}. It has: {', '.join(scene.manifest.cases)}.")
        declared = scene.manifest.cases[case]
        about = f"{declared.description} (Case {case}, of: {', '.join(scene.manifest.cases)}.)"
        parser = argparse.ArgumentParser(
            f"agentx scene run {name}", description=about, parents=[options], allow_abbrev=False
        )
        given = parse_input(parser, declared.input, words, chosen.input)
        try:
            outcome = await scene.run(case, given, progress=_show_progress)
        finally:
            show_progress("")
    plain = "__str__" in vars(type(outcome.output)) and not chosen.json
    shown = outcome if chosen.json else outcome.output
    print(printable(str(shown)) if plain else printable_json(shown.model_dump_json(indent=2)))
    for reason in outcome.failures.values():
        say(f"agentx: {reason}")
    return 0 if outcome.ok else 1


def _options(takes: Collection[str]) -> argparse.ArgumentParser:
    """The options of every scene, and those for what this one's factory takes."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--json", action="store_true", help="print the whole outcome, with evidence and digest")
    parser.add_argument("--case", help="by default the first that can run")
    parser.add_argument("--input", type=Path, metavar="FILE", help="read the input from a JSON file")
    for name, flag, details in (
        ("model", "--model", {"help": "the model to use"}),
        ("model", "--base-url", {"help": "the model's address"}),
        ("output", "--output", {"metavar": "FOLDER", "help": "where to write files"}),
        ("allow_hosts", "--allow-host", {"action": "append", "metavar": "HOST", "help": "allow only these hosts"}),
        (
            "secrets",
            "--secret",
            {"action": "append", "metavar": "NAME@SITE", "help": "taken from $AGENTX_SECRET_<NAME>"},
        ),
    ):
        if name in takes:
            parser.add_argument(flag, **details)  # type: ignore[arg-type]
    if "store" in takes:
        add_store_option(parser)
    return parser


def _host(chosen: argparse.Namespace, takes: Collection[str]) -> dict[str, Any]:
    # The paths come from the user's own command line, so any of them may be read.
    host: dict[str, Any] = {"root": [Path.cwd(), Path.cwd().anchor]} if "root" in takes else {}
    if getattr(chosen, "model", None):
        from ..models import open_model

        host["model"] = open_model(chosen.model, chosen.base_url)
    elif getattr(chosen, "base_url", None):
        raise InvalidArgument("--base-url goes with --model.")
    for name, option in (("output", "output"), ("allow_hosts", "allow_host")):
        if value := getattr(chosen, option, None):
            host[name] = value
    if getattr(chosen, "secret", None):
        require("browser")
        from agentx.browser import Secret

        host["secrets"] = {}
        for name, site in pairs(chosen.secret, "@").items():
            if not (value := os.environ.get(variable := f"AGENTX_SECRET_{name.upper()}")):
                raise InvalidArgument(f"Set {variable} to the secret's value.")
            host["secrets"][name] = Secret(value, site)
    return host


def _show_progress(text: str, fraction: float | None) -> None:
    show = show_progress if sys.stderr.isatty() else say
    show(one_line(text) + ("" if fraction is None else f" ({fraction:.0%})"))


async def _save_flow(args: argparse.Namespace) -> int:
    from agentx.runtime import SessionHandle
    from agentx.scenes.browserops import Expectation, Flow

    async with open_store(args.store) as store, SessionHandle(store, args.session, owner=args.owner) as session:
        flow = Flow.from_messages(
            session.messages, expect=Expectation(text=args.expect), values=pairs(args.values, "=")
        )
    try:
        flow.save(args.file)
    except OSError as error:
        raise InvalidArgument(f"Could not write {args.file}: {error.strerror}.") from error
    print(printable(f"Saved {len(flow.steps)} steps to {args.file}."))
    return 0
