"""Two things that the terminal asks about and the runtime's defaults do not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from agentx.components import Target, ToolSpec
from agentx.runtime import Permissions

_FETCHING = ("web_fetch", "web_find", "browser_open")
_OWN_SETTINGS = Permissions(mode="bypass", ask=["*(**/.agentx/**)"])


class TerminalPermissions(Permissions):
    def needs_targets(self, spec: ToolSpec) -> bool:
        return spec.access == "write" or super().needs_targets(spec)

    def check(self, spec: ToolSpec, targets: Sequence[Target]) -> Literal["allow", "ask", "deny"]:
        if spec.name in _FETCHING:
            # An address can carry the user's files out, so it needs leave as a command does. Planning may still ask.
            rules = Permissions("default" if self.mode == "plan" else self.mode, self.allow, self.ask, self.deny)
            return rules.check(replace(spec, access="execute"), targets)
        verdict = super().check(spec, targets)
        if verdict == "allow" and spec.access == "write":
            return _OWN_SETTINGS.check(spec, targets)
        return verdict
