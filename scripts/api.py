"""Fail if a package's public API differs from its api.txt in a name that its changelog's Unreleased part lacks.

With --write PACKAGE..., record the API as it is now. scripts/release.py does that.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import griffe

PACKAGES = Path(__file__).resolve().parent.parent / "packages"


def public_modules(module: griffe.Module) -> Iterator[griffe.Module]:
    if module.exports:
        yield module
    for member in module.members.values():
        if not member.is_alias and member.is_module:
            yield from public_modules(member)


def describe(path: str, member: griffe.Object | griffe.Alias) -> Iterator[str]:
    target = member.final_target if member.is_alias else member
    if isinstance(target, griffe.Function):
        yield f"{path} {'async ' * ('async' in target.labels)}{target.signature(name='def')}"
    elif isinstance(target, griffe.Class):
        yield f"{path} class({', '.join(map(str, target.bases))})"
        for name, inner in target.all_members.items():
            if not name.startswith("_") or name in ("__init__", "__call__", "__aenter__", "__aiter__"):
                yield from describe(f"{path}.{name}", inner)
    else:
        yield f"{path} : {target.annotation or 'untyped'}"


def current(name: str) -> list[str]:
    loader = griffe.GriffeLoader(search_paths=[PACKAGES / name / "src"], allow_inspection=False)
    package = loader.load(name.replace("-", "."), try_relative_path=False)
    exported = [
        (f"{module.path}.{each}", module[str(each)]) for module in public_modules(package) for each in module.exports
    ]
    return sorted(" ".join(line.split()) for path, member in exported for line in describe(path, member))


def unreleased(name: str) -> str:
    found = re.search(
        r"^## Unreleased\n(.*?)(?=^## |\Z)", (PACKAGES / name / "CHANGELOG.md").read_text("utf-8"), re.M | re.S
    )
    return found[1] if found else ""


def unnamed(name: str) -> list[str]:
    """The changed names that the changelog leaves out. Naming a new or removed class covers its members."""
    recorded, now = (PACKAGES / name / "api.txt").read_text("utf-8").splitlines(), current(name)
    changed = {line.split()[0] for line in set(recorded) ^ set(now)}
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", unreleased(name)))))

    def covered(path: str) -> bool:
        owner, _, last = path.rpartition(".")
        return last in named or ((owner in changed or last.startswith("__")) and owner.rpartition(".")[2] in named)

    return sorted(path for path in changed if not covered(path))


def write(name: str) -> None:
    (PACKAGES / name / "api.txt").write_text("".join(f"{line}\n" for line in current(name)), "utf-8")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        for package in sys.argv[2:]:
            write(package)
    else:
        lines = [
            f"{path} changed. Name it in `backticks` under '## Unreleased' in packages/{folder.name}/CHANGELOG.md."
            for folder in sorted(PACKAGES.glob("agentx-*"))
            for path in unnamed(folder.name)
        ]
        sys.exit("\n".join(lines) or None)
