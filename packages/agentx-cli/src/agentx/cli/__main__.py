"""The `agentx` process: one command, and an exit that no stuck thread holds up."""

import os
import sys
import threading

from .dispatch import main

_LINGER = 3  # seconds


def run() -> int:
    code = main()
    timer = threading.Timer(_LINGER, _leave_stuck_threads, [code])
    timer.daemon = True
    timer.start()
    return code


def _leave_stuck_threads(code: int) -> None:
    """Python would wait for them for ever, and a sync tool could take effect after its call has been settled."""
    if any(not thread.daemon and thread is not threading.main_thread() for thread in threading.enumerate()):
        try:
            print("agentx: Exiting, though a thread is still running.", file=sys.stderr)
            sys.stdout.flush()
        finally:
            os._exit(code)


if __name__ == "__main__":
    sys.exit(run())
