"""Which calls run, which ask, and which are refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal, get_args

from agentx.components import Target, ToolSpec
from agentx.core import InvalidArgument

Mode = Literal["default", "accept-edits", "plan", "bypass"]
Verdict = Literal["allow", "ask", "deny"]
_RULE = re.compile(r"([^\s()]+)(?:\((.+)\))?", re.DOTALL)


@dataclass(frozen=True)
class Permissions:
    """A rule is a tool's name, alone or with a pattern for what it touches: `shell(git status*)`, `*_file(src/**)`.

    Deny beats ask beats allow, and all three beat the mode, except that nothing lets a write through in `plan`.
    """

    mode: Mode = "default"
    allow: Sequence[str] = ()
    ask: Sequence[str] = ()
    deny: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.mode not in get_args(Mode):
            raise InvalidArgument(f"Unknown permission mode {self.mode!r}. Choose from {', '.join(get_args(Mode))}.")
        for name in ("allow", "ask", "deny"):
            given = getattr(self, name)
            rules = (given,) if isinstance(given, str) else tuple(given)
            object.__setattr__(self, name, rules)
            for rule in rules:
                _parse(rule)

    def hides(self, spec: ToolSpec) -> bool:
        """Whether every call to this tool would be refused."""
        return (self.mode == "plan" and spec.access != "read") or None in _patterns(self.deny, spec.name)

    def needs_targets(self, spec: ToolSpec) -> bool:
        """Whether `check` could answer anything but "allow"."""
        return bool(self.ask or self.deny) or self.check(spec, ()) != "allow"

    def check(self, spec: ToolSpec, targets: Sequence[Target]) -> Verdict:
        """Judge one call. Every target must be allowed, and one that is denied or asked about decides for all."""
        if self.hides(spec):
            return "deny"
        denied, asked = _patterns(self.deny, spec.name), _patterns(self.ask, spec.name)
        if _catches(denied, targets):
            return "deny"
        unsure = (denied or asked) and not all(target.certain for target in targets)
        if spec.approval or unsure or None in asked or _catches(asked, targets):
            return "ask"
        if spec.access in (None, "read") or self.mode == "bypass":
            return "allow"
        if spec.access == "write" and self.mode == "accept-edits":
            return "allow"
        return "allow" if covers(self.allow, spec.name, targets) else "ask"


def covers(rules: Sequence[str], name: str, targets: Sequence[Target]) -> bool:
    """Whether the rules name the whole tool, or match every one of a call's targets."""
    patterns = _patterns(rules, name)
    each = (t.certain and any(p and _matches(p, t.text, t.path) for p in patterns) for t in targets)
    return None in patterns or (bool(targets) and all(each))


def rule_names(rules: Sequence[str]) -> list[str]:
    return [_parse(rule)[0] for rule in rules]


@cache
def _parse(rule: str) -> tuple[str, str | None]:
    if not (match := _RULE.fullmatch(rule.strip())):
        raise InvalidArgument(f"{rule!r} is not a permission rule. Write a tool's name, or name(pattern).")
    return match[1], match[2]


def _patterns(rules: Sequence[str], name: str) -> list[str | None]:
    return [pattern for tool, pattern in map(_parse, rules) if fnmatchcase(name, tool)] if rules else []


def _catches(patterns: Sequence[str | None], targets: Sequence[Target]) -> bool:
    # Without regard to case, since on many file systems `RM` runs `rm` and `SRC` is `src`.
    return any(
        _matches(pattern.lower(), text.lower(), target.path)
        or (target.path and "*" not in pattern and _matches(f"{pattern.lower()}/", text.lower(), True))  # a folder
        for pattern in filter(None, patterns)
        for target in targets
        for text in (target.text, *target.aliases)
    )


def _matches(pattern: str, text: str, path: bool) -> bool:
    if not path:
        return _wildcard(pattern, text)
    # The set of positions in the text that the pattern so far can reach: linear, where a regex could backtrack.
    names = text.split("/")
    reached = {0}
    for part in (pattern + "**" * pattern.endswith("/")).removeprefix("./").split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and _wildcard(part, names[at])}
        if not reached:
            return False
    return len(names) in reached


def _wildcard(pattern: str, text: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))
