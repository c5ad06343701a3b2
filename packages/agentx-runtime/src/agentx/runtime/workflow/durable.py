"""What workflows and objectives share: a session like an agent's, in which a program chooses the calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

from pydantic_core import from_json

from agentx.components import Emit, Model, ModelRequest, Reply, ToolError, dump_json
from agentx.core import AgentXError, InvalidArgument

from ..agent import Agent
from ..execution.guards import over_limit, waiting
from ..execution.loop import CANCELED, PAUSED
from ..execution.run import Outcome, Run, blocked
from ..hooks import Approver, Hook
from ..inputs import new_input
from ..journal.entries import DURABLE, START, Input
from ..journal.records import RunRecord
from ..journal.state import State
from ..limits import Limits
from ..names import keyed_session_id
from ..output import OutputType
from ..permissions import Permissions
from ..result import Result, result_of
from ..session import Session
from ..stores.contract import Store
from ..stores.memory import MemoryStore
from ..stream import Stream
from ..tasks import close_all
from .steps import StepFailed, Steps
from .timeline import Clock


@dataclass(frozen=True, kw_only=True)
class DurableResult(Result[Any]):
    """`output` is a JSON value, and `text` is that as JSON."""

    wake_at: float | None = None
    """When a blocked run can go on by itself, in seconds since the epoch."""


R = TypeVar("R", bound=DurableResult)


@dataclass(frozen=True, eq=False, kw_only=True)
class Durable(Generic[R]):
    """The settings and entry points of `Workflow` and `Objective`. Immutable, and shared by any number of runs."""

    name: str = "main"
    store: Store = field(default_factory=lambda: MemoryStore(keep_unnamed=False))
    limits: Limits = field(default_factory=lambda: Limits(steps=None))
    """For the whole run. Each agent in it also keeps to its own."""
    permissions: Permissions | None = None
    """Every call passes these, those of its agents too. None is the default mode."""
    approver: Approver | None = None
    hooks: Sequence[Hook] = ()
    model: Model | None = None
    """For whatever calls a model without naming one."""
    max_wait: float = 60
    """A longer wait than this many seconds blocks the run, with `wake_at` set, instead of holding the process."""
    clock: Clock = field(default_factory=Clock)
    ids: Callable[[], str] | None = None
    """Makes session ids and idempotency keys. Each must be unique."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Unless `store` is one, it can continue the same sessions."""
        return replace(self, **changes)

    async def run(
        self,
        input: Any = None,
        *,
        session_id: str | None = None,
        key: str | None = None,
        deps: Any = None,
        metadata: Mapping[str, Any] | None = None,
        owner: str | None = None,
    ) -> R:
        """Run on any JSON input. A session holds one run: repeating its id or `key` resumes or returns that."""
        item = self.opening(input)[0]
        if session_id is None and key is not None:
            session_id = keyed_session_id(owner, key, self._label)
        elif session_id is None and self.ids:
            session_id = self.ids()
        session = _Session(self, session_id, deps=deps, metadata=metadata, owner=owner)
        async with Stream(session, item) as response:
            pass
        result: Any = await response.result()
        return result  # type: ignore[no-any-return]

    def run_sync(self, input: Any = None, **options: Any) -> R:
        """`run` for sync code."""
        from ..blocking import block_on

        return block_on(self.run(input, **options))

    async def resume(
        self,
        session_id: str,
        *,
        deps: Any = None,
        owner: str | None = None,
        limits: Limits | None = None,
        takeover: bool = False,
    ) -> R:
        """Continue after a block, a crash or a cancellation. After a failure, try what failed again."""
        async with self.session(session_id, deps=deps, owner=owner) as session:
            response = await session.resume(limits=limits, takeover=takeover)
        result: Any = await response.result()
        return result  # type: ignore[no-any-return]

    def session(self, session_id: str, *, deps: Any = None, owner: str | None = None) -> Session[Any]:
        """A stored run, for `async with`: decide, follow, resume, pause or abort it."""
        return _Session(self, session_id, deps=deps, owner=owner)

    def opening(self, input: Any) -> Sequence[Input]:
        """The entries that begin a run. A scheduler stores them in a new session, which any worker can then resume."""
        try:
            return [new_input(dump_json(input).decode(), "next", START)]
        except (TypeError, ValueError) as error:
            if isinstance(error, InvalidArgument):
                raise
            raise InvalidArgument("The input is stored, so it must be JSON. Pass live objects as deps=.") from error

    def result_of(self, state: State, session_id: str) -> R:
        """The result in a journal whose run has begun. Nothing is executed."""
        assert state.run
        wake_at = state.values[DURABLE].get("wake_at") if state.run.status == "blocked" else None
        return self._result(state, **vars(result_of(state, state.run, session_id, _JSON)), wake_at=wake_at)

    async def aclose(self) -> None:
        """Close the connections and processes of its models, toolsets and agents. They reopen on use."""
        await close_all((self._host, *self._parts()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _program(self, steps: Steps, input: Any) -> Outcome:
        raise NotImplementedError

    def _result(self, state: State, **fields: Any) -> R:
        raise NotImplementedError

    def _parts(self) -> Sequence[Model | Agent[Any, Any]]:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("store", "limits", "permissions", "approver", "hooks", "name")}

    @cached_property
    def _host(self) -> Agent[Any, Any]:
        """Holds the settings that calls are checked against. Its loop never runs."""
        return Agent(self.model or _NoModel(), **self._settings())

    @property
    def _label(self) -> str:
        return f"{type(self).__name__.lower()} {self.name!r}"

    async def _drive(self, run: Run) -> Outcome:
        steps, about = Steps(run, self.clock, self.ids, self.max_wait), run.state_of(DURABLE)
        if "label" not in about:
            about["label"] = self._label

        async def program() -> Outcome:
            outcome = await self._program(steps, from_json(run.journal.first_input.text))
            await steps.close()
            return outcome

        try:
            outcome = await steps.timeline.play(program())
        except StepFailed as failure:
            if not failure.final:
                steps.reopen(failure.places)
            cause = failure.__cause__
            known = cause if isinstance(cause, AgentXError) else cause and cause.__cause__
            retryable = isinstance(known, AgentXError) and known.retryable and not failure.final
            raise AgentXError(f"{failure.where or self.name} failed: {failure}", retryable=retryable) from cause
        wake_at = None if outcome else steps.timeline.wake_at
        if about.get("wake_at") != wake_at:
            about["wake_at"] = wake_at
        if run.record.aborted:
            return CANCELED
        return run.halt or outcome or (PAUSED if run.scope.paused else _standstill(run, steps))


class _Session(Session[Any]):
    def __init__(self, durable: Durable[Any], session_id: str | None, **options: Any) -> None:
        super().__init__(durable._host, session_id, **options)
        self._durable, self._scope.drive = durable, durable._drive

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        state, label = self._journal.state, self._durable._label
        other = "an agent" if state.inputs.keys() - {START} else state.values[DURABLE].get("label", label)
        if other != label:
            await self.__aexit__(None)
            raise InvalidArgument(f"Session {self.id!r} belongs to {other}, not {label}. Use another session id.")
        return self

    def _repeats(self, item: Input) -> bool:
        if START not in self._journal.state.inputs:
            return False
        if from_json(self._journal.first_input.text) != from_json(item.text):
            raise InvalidArgument(f"Session {self.id!r} began with other input. Use a new session id or key.")
        return True

    def _result(self, run: RunRecord) -> Result[Any]:
        result: Result[Any] = self._durable.result_of(self._journal.state, self.id)
        return replace(result, _anchor=self._anchor)


class _NoModel(Model):
    @property
    def priced(self) -> bool:
        return True

    async def respond(self, request: ModelRequest, emit: Emit) -> Reply:
        raise ToolError("There is no model to call. Give the workflow or objective a model=.")


_JSON = OutputType(Any)


def _standstill(run: Run, steps: Steps) -> Outcome:
    reasons = [waiting(run), over_limit(run, calls=True)]
    if steps.sleepers and (wake_at := steps.timeline.wake_at) is not None:
        reasons.append(blocked("wait", f"Resume it in {wake_at - steps.clock.now():.0f} s, at wake_at."))
    found = [reason for reason in reasons if reason] or [blocked("interrupted", "Resume it.")]
    blockers = tuple(name for reason in found for name in reason.blockers)
    return Outcome("blocked", blockers=blockers, next_action=" ".join(reason.next_action for reason in found))
