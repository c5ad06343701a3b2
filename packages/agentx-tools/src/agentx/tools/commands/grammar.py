"""A command line as the targets that permission rules judge: each simple command, and each redirect."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from agentx.components import Target

MAX_DEPTH = 4
MAX_TARGETS = 500
_MAX_SUFFIXES = 32
# Syntax that only arranges commands. Anything else (a loop variable, a function, arithmetic) can change what they mean.
_ARRANGING = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "redirected_statement", "negated_command"),
    *("if_statement", "elif_clause", "else_clause", "while_statement", "do_group", "variable_assignments", "comment"),
}
_WRAPPERS = {
    *("env", "sudo", "doas", "su", "nohup", "time", "nice", "ionice", "timeout", "command", "exec", "builtin"),
    *("stdbuf", "setsid", "flock", "chroot", "busybox", "strace", "coproc", "find", "xargs", "parallel", "watch"),
}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"}
# These run text that is only put together when they run.
_INDIRECT = {"xargs", "parallel", "watch", "su", "source", ".", "alias", "trap", "hash", "enable", "let"}
_QUOTED = re.compile(r"""\\[^\n]|'[^']*'|"(?:[^"\\$`]|\\[^\n])*+\"""")
_PLAIN = re.compile(r"(?:[^\s$`'\"\\(){};&|<>]|\{\}|(?<=@)\{[\w-]+\})*+")
# Where the grammar and bash are known to split words differently.
_DISPUTED = re.compile(r"[^\S \t\n]|[\0-\x08\x0e-\x1f\ufeff]|(?<![^\n][ \t])\\\n")
_SPACE = re.compile(rb"(?:[ \t]|\\\n)*+")


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def targets_of(command: str, depth: int = 0) -> list[Target]:
    """Whatever is not fully understood is an uncertain target, which no pattern allows."""
    source = command.encode()
    root = Parser(_bash()).parse(source).root_node
    sure = depth < MAX_DEPTH and not root.has_error and not _DISPUTED.search(command)
    targets: list[Target] = []
    stack, end = [(root, True)] * (depth < MAX_DEPTH), 0
    while stack and len(targets) < MAX_TARGETS:
        node, is_statement = stack.pop()
        if node.type == "command":
            targets.append(_command(node, source, depth))
        elif node.type == "file_redirect":
            targets += _redirect(node)
        elif is_statement and node.type == "variable_assignment":
            targets.append(Target(_text(node), certain=_literal(_text(node)) is not None and "[" not in _text(node)))
        elif is_statement and node.is_named and node.type not in _ARRANGING:
            sure = False
        if node.type == "string" or not node.child_count:
            # The grammar skips some text that bash reads, so every gap between tokens has to be blank.
            gap = source[end : node.start_byte].replace(b"\\\n", b"")
            glued = node.type == "comment" and node.start_byte and not gap
            sure, end = sure and not gap.strip() and not glued, max(end, node.end_byte)
        stack += [(child, node.type in _ARRANGING) for child in reversed(node.children)]
    if stack or not sure or source[end:].strip():
        targets.append(Target(command, certain=False))
    return targets or [Target(command)]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _literal(word: str) -> str | None:
    """A word without its quoting, or None if it would be expanded. A glob that is plainly a path may stay."""
    bare = _QUOTED.sub("", word)
    if not _PLAIN.fullmatch(bare) or (re.search(r"[*?\[]", bare) and not re.search("[./]", bare)):
        return None
    return "".join(shlex.split(word))


def _command(node: Node, source: bytes, depth: int) -> Target:
    children = node.children
    parts = [child for child in children if child.type != "file_redirect"]
    spelled = list(map(_text, parts))
    values = list(map(_literal, spelled))
    gaps = [source[left.end_byte : right.start_byte] for left, right in pairwise(children)]
    certain = None not in values and all(gap and _SPACE.fullmatch(gap) for gap in gaps)
    words = [
        raw if value is None else value
        for part, raw, value in zip(parts, spelled, values, strict=True)
        if part.type != "variable_assignment"
    ]
    aliases = list(_spellings(words, depth)) if words else []
    certain = certain and all(alias.certain for alias in aliases)
    return Target(" ".join(spelled), certain=certain, aliases=tuple(dict.fromkeys(alias.text for alias in aliases)))


def _spellings(words: Sequence[str], depth: int) -> Iterator[Target]:
    """What a deny rule should also catch: `rm x` in `/bin/rm x`, `rm -f x`, `env rm x` and `sh -c 'rm x'`."""
    wrapper = posixpath.basename(words[0]) in _WRAPPERS
    # Which word a wrapper runs depends on its options, so any of them might be the one.
    for start in range(min(len(words), _MAX_SUFFIXES) if wrapper else 1):
        name, rest = posixpath.basename(words[start]), words[start + 1 :]
        hidden = name == "env" and any(re.match(r"-\w*S|--s", word) for word in rest)
        unsure = hidden or (name in _INDIRECT and (name != "." or not start))
        yield Target(" ".join([name, *rest]), certain=not unsure and (start > 0 or not re.search("[*?[]", words[0])))
        if rest and rest[0].startswith("-"):
            yield from (Target(" ".join([name, *rest[skip:]])) for skip in range(1, min(len(rest), 8)))
        if name == "eval" or name in _SHELLS:
            yield from _script(name, rest, depth)
    if wrapper and len(words) > _MAX_SUFFIXES:
        yield Target(words[0], certain=False)


def _script(name: str, arguments: Sequence[str], depth: int) -> Iterator[Target]:
    if name == "eval":
        script = " ".join(arguments)
    elif len(arguments) > 1 and re.fullmatch(r"-[a-z]*c[a-z]*", arguments[0]) and arguments[1][:1] not in "-+":
        script = arguments[1]
    else:  # a script file is a program like any other; the rest read commands that we cannot see
        yield Target(name, certain=bool(arguments) and not arguments[0].startswith(("-", "+", "/dev/", "/proc/")))
        return
    for target in targets_of(script, depth + 1):
        yield from (Target(text, certain=target.certain) for text in (target.text, *target.aliases))


def _redirect(node: Node) -> list[Target]:
    operator = next((child.type for child in node.children if not child.is_named), "")
    destinations = list(map(_text, node.children_by_field_name("destination")))
    # The grammar takes arguments after a redirect for more destinations, which hides them from their command.
    path = _literal(destinations[0]) if len(destinations) == 1 else None
    descriptor = node.child_by_field_name("descriptor")
    if (
        path is None
        or re.search("[*?[]", path)
        or (descriptor and not _text(descriptor).isdigit())
        or "\n" in _text(node)
    ):
        return [Target(_text(node), certain=False)]
    if path == "/dev/null" or (operator in (">&", "<&") and path in ("0", "1", "2")):
        return []
    return [Target(f"{'<' if operator == '<' else '>'} {posixpath.normpath(path)}")]
