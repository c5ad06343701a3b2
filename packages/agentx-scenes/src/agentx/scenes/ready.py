"""The pack of scenes that come with this package."""

from importlib.metadata import version
from importlib.util import find_spec

from agentx.core import InvalidArgument

from .packs import Listed, Pack

pack = Pack(
    "agentx",
    version("agentx-scenes"),
    scenes={
        "docparse": Listed("agentx.scenes.docparse:docparse", "Turn a folder of invoices or receipts into a table."),
        "browserops": Listed("agentx.scenes.browserops:browserops", "Run a declared flow in a real browser."),
        "research": Listed("agentx.scenes.research:research", "Answer a question from sources, with verified quotes."),
    },
)


def require_extra(scene: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InvalidArgument(f"The {scene} scene needs {missing[0]}. Install agentx-scenes with its [{scene}] extra.")
