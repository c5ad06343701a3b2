"""The parts that may not be installed."""

from importlib.util import find_spec

from agentx.core import AgentXError


def installed(module: str) -> bool:
    parent = module.rpartition(".")[0]
    return (not parent or installed(parent)) and find_spec(module) is not None


def require(package: str) -> None:
    if not installed(f"agentx.{package}"):
        raise AgentXError(f"This command needs the agentx-{package} package. Install it beside agentx-cli.")
