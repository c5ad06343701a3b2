"""An agent as an HTTP service: sessions, approvals, resumable event streams and AG-UI."""

from importlib.util import find_spec

from agentx.core import InvalidArgument

if not (find_spec("starlette") and find_spec("uvicorn")):
    raise InvalidArgument("The HTTP host needs Starlette and uvicorn. Install agentx-runtime with the http extra.")

from .callers import Caller, Right
from .host import AgentHost
from .settings import Detail, Settings

__all__ = ["AgentHost", "Caller", "Detail", "Right", "Settings"]
