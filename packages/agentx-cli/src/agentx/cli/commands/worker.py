"""`agentx worker module:app`."""

import argparse
import asyncio
import logging
import signal
import sys

from agentx.core import InvalidArgument
from agentx.runtime.scheduler import Scheduler

from ..loading import load_object

_STOP = (signal.SIGINT, signal.SIGTERM)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="MODULE:NAME", help="a Scheduler, on either engine")
    parser.add_argument("--concurrency", type=int, default=32, help="jobs at once (default: %(default)s)")
    parser.add_argument(
        "--grace", type=float, default=30, help="seconds that a stop waits for calls under way (default: %(default)s)"
    )


async def run(args: argparse.Namespace) -> int:
    scheduler = load_object(args.target)
    if not isinstance(scheduler, Scheduler):
        raise InvalidArgument(f"{args.target} is of type {type(scheduler).__name__}. Name a Scheduler.")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_signal(*_: object) -> None:
        for number in _STOP:
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stop.set)

    for number in _STOP:
        signal.signal(number, on_signal)
    async with scheduler, scheduler.worker(concurrency=args.concurrency, grace=args.grace):
        print(f"Running jobs of: {', '.join(scheduler.tasks)}", file=sys.stderr)
        await stop.wait()
        print("Draining. Signal again to stop at once.", file=sys.stderr)
    return 0
