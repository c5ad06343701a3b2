"""agentx approve: decide what a session is waiting for."""

import argparse
import getpass

from ..home import add_store_option, open_store
from ..terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="the session's id")
    parser.add_argument("pending", nargs="?", help="which request, if several are waiting")
    parser.add_argument("--all", action="store_true", help="decide every waiting request alike")
    verdict = parser.add_mutually_exclusive_group().add_argument
    verdict("--remember", action="store_true", help="also allow the same call later in this session")
    verdict("--deny", nargs="?", const="", metavar="REASON", help="refuse, and tell the model why")
    verdict("--answer", metavar="TEXT", help="answer a tool's question")
    verdict("--retry", action="store_true", help="run a call whose outcome is unknown again")
    verdict("--result", metavar="TEXT", help="say what came of a call whose outcome is unknown")
    add_store_option(parser, owner=True)


async def run(args: argparse.Namespace) -> int:
    from agentx.core import InvalidArgument
    from agentx.runtime import SessionHandle

    from ..lookup import find_session
    from ..wording import call_line

    async with open_store(args.store) as store:
        info = await find_session(store, args.session, args.owner)
        async with SessionHandle(store, info.id, owner=args.owner) as session:
            chosen = [pending for pending in session.pending if args.pending in (None, pending.id)]
            waiting = "; ".join(f"{pending.id} ({call_line(pending.call)})" for pending in session.pending)
            if not chosen:
                raise InvalidArgument(f"No such request. Waiting: {waiting}" if waiting else "Nothing is waiting.")
            if len(chosen) > 1 and not args.all:
                raise InvalidArgument(f"Several requests are waiting. Name one, or pass --all: {waiting}")
            by = getpass.getuser()
            for pending in chosen:
                if args.deny is not None:
                    done, decision = "Denied", session.deny(pending.id, args.deny, by=by)
                elif pending.kind == "question" and args.answer is not None:
                    done, decision = "Answered", session.answer(pending.id, args.answer, by=by)
                elif pending.kind == "unknown_outcome" and args.retry:
                    done, decision = "Will retry", session.retry(pending.id, by=by)
                elif pending.kind == "unknown_outcome" and args.result is not None:
                    done, decision = "Settled", session.settle(pending.id, args.result, by=by)
                elif pending.kind == "approval" and not args.retry and args.answer is args.result is None:
                    done, decision = "Approved", session.approve(pending.id, remember=args.remember, by=by)
                else:
                    raise InvalidArgument(f"{pending.id} {_HOW[pending.kind]}")
                await decision
                print(printable(f"{done}: {call_line(pending.call)}"))
    return 0


_HOW = {
    "approval": "asks for approval. Pass no flag, --remember or --deny.",
    "question": "is a question. Pass --answer TEXT or --deny.",
    "unknown_outcome": "may or may not have run. Check, then pass --retry, --result TEXT or --deny.",
}
