"""`shell()`: the command tools."""

import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from agentx.components import PathPolicy, Target, ToolContext, ToolError, ToolGroup, ToolOutput, Toolset, output, tool
from agentx.core import InvalidArgument

from ..folders import Roots, existing
from ..output import noted
from ..processes import environment
from .job import Job
from .sandbox import confine, find_bubblewrap

MAX_COMMAND_BYTES = 100_000
MAX_TIMEOUT = 3600
MAX_WAIT = 600
MAX_SESSION_JOBS = 16
MAX_JOBS = 256
_UNATTENDED = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true"}


class Shell(ToolGroup):
    def __init__(self, policy: PathPolicy, sandbox: bool, timeout: float, env: Mapping[str, str]) -> None:
        if os.name != "posix" or not (bash := shutil.which("bash")):
            raise InvalidArgument("shell() needs bash on Linux or macOS. On Windows, use WSL.")
        if not timeout > 0:
            raise InvalidArgument("timeout is a number of seconds above 0.")
        self._roots, self._bash, self._timeout, self._env = policy.roots, bash, timeout, _UNATTENDED | dict(env)
        self._bubblewrap = find_bubblewrap() if sandbox else None
        self._sandbox_untried = sandbox
        self._jobs: dict[tuple[str, str], Job] = {}
        super().__init__(
            [
                tool(self.shell, access="execute", source="shell", touches=_touches),
                tool(self.shell_output, access="read", source="shell"),
                # It only stops what this session was allowed to start, so it does not ask.
                tool(self.shell_kill, access="read", source="shell"),
            ]
        )

    async def shell(
        self, context: ToolContext, command: str, timeout: float | None = None, background: bool = False
    ) -> ToolOutput:
        """Run a bash command in the root folder. Nothing carries over between calls, and there is no stdin.

        Args:
            timeout: Seconds.
            background: Return a job id at once, and keep running.
        """
        _check(command)
        longest = max(MAX_TIMEOUT, self._timeout)
        if timeout is not None and not 0 < timeout <= longest:
            raise ToolError(f"timeout must be above 0 and at most {longest:g}. For longer, use background=true alone.")
        if self._sandbox_untried:
            if (trial := await self._run("true", 30)).exit_code != 0:
                raise ToolError(f"Not run: the sandbox cannot start on this machine. {trial.report()}")
            self._sandbox_untried = False
        if not background:
            return _result(await self._run(command, timeout or self._timeout))
        self._make_room(context.session_id)
        name = f"job-{secrets.token_hex(3)}"  # not a count, which a resumed session would take for an earlier job
        self._jobs[context.session_id, name] = self._start(command, timeout)
        return output(noted("", f"Started {name}. See its output with shell_output."), data={"job": name})

    async def shell_output(self, context: ToolContext, job: str, wait: float = 0) -> ToolOutput:
        """Get a background job's new output, after waiting up to `wait` seconds for it to end."""
        found = self._find(context, job)
        await found.wait(min(wait, MAX_WAIT))
        return _result(found)

    async def shell_kill(self, context: ToolContext, job: str) -> ToolOutput:
        """Stop a background job."""
        await _stop([found := self._find(context, job)])
        return _result(found)

    async def release(self, session_id: str) -> None:
        await _stop([self._jobs.pop(key) for key in list(self._jobs) if key[0] == session_id])

    async def aclose(self) -> None:
        await _stop([self._jobs.pop(key) for key in list(self._jobs)])

    def _start(self, command: str, timeout: float | None) -> Job:
        sandbox = confine(self._bubblewrap, self._roots) if self._bubblewrap else []
        env = environment({"TMPDIR": "/tmp", **self._env} if sandbox else self._env)
        try:
            return Job([*sandbox, self._bash, "-c", "--", command], self._roots[0], env, timeout)
        except OSError as error:
            raise ToolError(f"The command could not start: {error.strerror}.") from None

    async def _run(self, command: str, timeout: float) -> Job:
        job = self._start(command, timeout)
        try:
            await job.wait()
        except BaseException:
            await _stop([job])
            raise
        return job

    def _find(self, context: ToolContext, name: str) -> Job:
        if job := self._jobs.get((context.session_id, name)):
            return job
        known = ", ".join(name for session, name in self._jobs if session == context.session_id) or "none"
        raise ToolError(f"There is no job {name!r}. Jobs end when the host restarts. Known jobs: {known}.")

    def _make_room(self, session_id: str) -> None:
        """Forget the oldest finished job, since nobody tells us when a named session is over."""
        own = [key for key in self._jobs if key[0] == session_id]
        for keys, limit in ((own, MAX_SESSION_JOBS), (self._jobs, MAX_JOBS)):
            if len(keys) >= limit:
                if not (finished := next((key for key in keys if not self._jobs[key].running), None)):
                    raise ToolError(f"{limit} jobs are running already. Stop one with shell_kill, or wait for one.")
                del self._jobs[finished]


def shell(root: Roots, *, sandbox: bool = False, timeout: float = 120, env: Mapping[str, str] | None = None) -> Toolset:
    """Tools to run bash commands in `root` (the first, if there are several), in the foreground or background.

    Commands get `env` and a few harmless variables of the host's. With `sandbox`, they can write only in the roots
    and have no network. `timeout` applies to a foreground command that does not set its own.
    """
    return Shell(existing(PathPolicy(root)), sandbox, timeout, env or {})


def _check(command: str) -> None:
    if not command.strip() or "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"Give a command of 1 to {MAX_COMMAND_BYTES} bytes, without NUL. Put long text in a file.")


def _touches(values: dict[str, Any]) -> list[Target]:
    from .grammar import targets_of

    _check(values["command"])
    return targets_of(values["command"])


def _result(job: Job) -> ToolOutput:
    return output(job.report(), data={"exit_code": job.exit_code})


async def _stop(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job.stop()
    for job in jobs:
        await job.wait(10)
