"""Fail if a package imports one that it may not, or reaches past another's public modules."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

BASE = {"core", "components"}
ALLOWED = {
    "core": set(),
    "components": {"core"},
    **dict.fromkeys(("runtime", "providers", "tools", "browser", "document"), BASE),
    "scenes": BASE | {"runtime", "tools", "browser", "document"},
    "cli": BASE | {"runtime", "providers", "tools", "browser", "document", "scenes"},
}
PACKAGES = Path(__file__).resolve().parent.parent / "packages"


def imports(file: Path) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module == "agentx":
            yield from ((node.lineno, f"agentx.{alias.name}") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.lineno, node.module


def is_public(module: str) -> bool:
    """A module is public if it lists its names in `__all__`."""
    path = PACKAGES.joinpath(f"agentx-{module.split('.')[1]}", "src", *module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file.exists() and "\n__all__" in file.read_text(encoding="utf-8")


def problems() -> Iterator[str]:
    for name, allowed in ALLOWED.items():
        source = PACKAGES / f"agentx-{name}" / "src" / "agentx"
        if (source / "__init__.py").exists():
            yield f"{source}: agentx is a namespace package, so it has no __init__.py"
        for file in sorted(source.rglob("*.py")):
            for line, module in imports(file):
                other = module.split(".")[1] if module.startswith("agentx.") else name
                if other != name and other not in allowed:
                    yield f"{file}:{line}: agentx.{name} may not import agentx.{other}"
                elif other != name and not is_public(module):
                    yield f"{file}:{line}: {module} is not public"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
