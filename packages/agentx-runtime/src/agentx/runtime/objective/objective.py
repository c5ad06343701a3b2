"""Try, verify, and try again with what failed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Literal

from agentx.components import Model, dump_json, tool
from agentx.core import AgentXError, InvalidArgument

from ..agent import Agent
from ..execution.run import Outcome, blocked
from ..hooks import Returns, resolved
from ..journal.state import State
from ..workflow.actions import harmless, run_agent
from ..workflow.checks import Evidence, examine, offer, parameters
from ..workflow.durable import Durable, DurableResult
from ..workflow.steps import Action, StepFailed, Steps
from .attempts import ATTEMPTS, Attempt, Strategy, brief, recorded, stalled

_CHOICES = "agentx.strategies"


@dataclass(frozen=True, kw_only=True)
class ObjectiveResult(DurableResult):
    """Its status is "completed" only if every criterion passed. `output` is then that attempt's."""

    attempts: tuple[Attempt, ...]

    @property
    def evidence(self) -> Mapping[str, Evidence]:
        """The latest, by criterion."""
        return next((attempt.evidence for attempt in reversed(self.attempts) if attempt.evidence), {})

    @property
    def outcome(self) -> Literal["satisfied", "blocked", "stalled", "out_of_budget", "canceled", "failed"]:
        if self.status != "blocked":
            return "satisfied" if self.status == "completed" else self.status
        if any(blocker.endswith("_limit") for blocker in self.blockers):
            return "out_of_budget"
        return "stalled" if "stalled" in self.blockers else "blocked"


@dataclass(frozen=True, eq=False)
class Objective(Durable[ObjectiveResult]):
    """A goal, and the checks that say when it is reached. Only they can: no worker's word counts."""

    goal: str
    _: KW_ONLY
    criteria: Mapping[str, Callable[..., Any]]
    """Checks by name. Each may take `output` and `input`, and must be safe to run again."""
    strategies: Agent[Any, Any] | Callable[..., Any] | Sequence[Strategy]
    attempts: int = 5
    patience: int = 3
    """A strategy is given up once this many of its attempts in a row leave the same evidence."""
    choose: Callable[[Sequence[Strategy], Sequence[Attempt]], Returns[Strategy]] | None = None
    """Picks among the strategies that are left, given the attempts so far. By default, the first."""

    def __post_init__(self) -> None:
        if not (isinstance(self.goal, str) and self.goal.strip()):
            raise InvalidArgument("The goal is blank. Say what should be true at the end.")
        if not (isinstance(self.criteria, Mapping) and self.criteria and all(map(callable, self.criteria.values()))):
            raise InvalidArgument('An objective needs checks by name: criteria={"the tests pass": function}.')
        if self.attempts < 1 or self.patience < 2:
            raise InvalidArgument("attempts must be at least 1, and patience at least 2.")
        if not self._strategies or len({each.name for each in self._strategies}) < len(self._strategies):
            raise InvalidArgument("An objective needs at least one strategy, and each needs its own name.")
        for name, check in self.criteria.items():
            _require_parameters(f"The check {name!r}", check, "output", "input")
        for strategy in self._strategies:
            if not isinstance(strategy.worker, Agent):
                _require_parameters(f"The handler {strategy.name!r}", strategy.worker, "task", "input", "attempts")
        self._host  # noqa: B018  (so that a mistake shows here)

    @cached_property
    def _strategies(self) -> Sequence[Strategy]:
        given = self.strategies
        if isinstance(given, Agent) or callable(given):
            return [Strategy(given.name if isinstance(given, Agent) else tool(given).spec.name, given)]
        if not (isinstance(given, list | tuple) and all(isinstance(each, Strategy) for each in given)):
            raise InvalidArgument("strategies= takes an agent, a function, or a list of Strategy.")
        return given

    async def _program(self, steps: Steps, input: Any) -> Outcome:
        attempts, choices = recorded(steps.run.journal.state), steps.run.state_of(_CHOICES)
        named = {strategy.name: strategy for strategy in self._strategies}
        while not (attempts and attempts[-1].satisfied):
            number = str(len(attempts) + 1)
            if choices.get(number) not in named:
                allowed = [
                    each for each in named.values() if not any(a.refused and a.strategy == each.name for a in attempts)
                ]
                left = [each for each in allowed if not stalled(attempts, each.name, self.patience)]
                if not allowed:
                    return blocked(
                        "refused", f"No strategy was allowed. Add another, then resume. {attempts[-1].error}"
                    )
                if not left:
                    return blocked("stalled", "Attempts no longer change the evidence. Add a strategy, then resume.")
                if sum(not attempt.refused for attempt in attempts) >= self.attempts:
                    return blocked("attempt_limit", f"All {self.attempts} attempts are used. Raise that, then resume.")
                await steps.run.journal.commit()
                chosen = await resolved(self.choose(left, tuple(attempts))) if self.choose else left[0]
                if chosen not in left:
                    raise InvalidArgument("choose= must return one of the strategies that it is given.")
                choices[number] = chosen.name
            attempt = await self._attempt(steps, f"attempt-{number}", named[choices[number]], input, attempts)
            if not attempt.refused:
                attempt = replace(attempt, evidence=await self._verify(steps, f"attempt-{number}", attempt, input))
            steps.run.state_of(ATTEMPTS)[number] = attempt
            attempts.append(attempt)
        return Outcome("completed", dump_json(attempts[-1].output).decode())

    async def _attempt(
        self, steps: Steps, place: str, strategy: Strategy, input: Any, attempts: Sequence[Attempt]
    ) -> Attempt:
        worker = strategy.worker
        if isinstance(worker, Agent):
            action = Action(harmless(strategy.name), lambda given, call: run_agent(call, worker, given["task"]))
        else:
            offered = {"input": input, "attempts": attempts}
            action = Action(tool(worker).spec, lambda given, call: offer(worker, {**offered, **given}, call))
        approval, timeout = strategy.approval or action.spec.approval, strategy.timeout or action.spec.timeout
        action.spec = replace(action.spec, name=strategy.name, approval=approval, timeout=timeout)
        try:
            task = brief(self.goal, input, list(self.criteria), attempts)
            return Attempt(strategy=strategy.name, output=await steps.call(place, action, {"task": task}))
        except StepFailed as failure:
            if isinstance(worker, Agent) and action.error and isinstance(action.error.__cause__, AgentXError):
                failure.where = place
                raise  # a bad key or an outage says nothing about the strategy
            return Attempt(strategy=strategy.name, error=str(failure), refused=failure.refused)

    async def _verify(self, steps: Steps, place: str, attempt: Attempt, input: Any) -> dict[str, Evidence]:
        return {
            name: await _check(steps, f"{place}/{name}", check, attempt, input) for name, check in self.criteria.items()
        }

    def _result(self, state: State, **fields: Any) -> ObjectiveResult:
        return ObjectiveResult(**fields, attempts=tuple(recorded(state)))

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if isinstance(agent := self.strategies, Agent):  # it was the only one in charge, so its rules carry over
            settings |= {
                "permissions": self.permissions or agent.permissions,
                "approver": self.approver or agent.approver,
            }
        return settings

    def _parts(self) -> list[Model | Agent[Any, Any]]:
        return [strategy.worker for strategy in self._strategies if isinstance(strategy.worker, Agent)]


async def _check(steps: Steps, place: str, check: Callable[..., Any], attempt: Attempt, input: Any) -> Evidence:
    if attempt.error and "output" in parameters(check):
        return Evidence(False, "The attempt gave no output.")
    offered = {"output": attempt.output, "input": input}
    action = Action(harmless("verify", timeout=tool(check).spec.timeout), lambda _, call: examine(check, offered, call))
    try:
        return Evidence(**await steps.call(place, action, {}))
    except StepFailed as failure:  # a check that broke is no evidence either way
        failure.where = place
        raise


def _require_parameters(what: str, function: Callable[..., Any], *offered: str) -> None:
    if extra := parameters(function) - set(offered):
        raise InvalidArgument(f"{what} can take {', '.join(offered)} and a ToolContext, but not {min(extra)!r}.")
