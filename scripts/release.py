"""Bump one package's version, close its changelog, record its API, and build it into dist/. Nothing is published."""

import argparse
import subprocess
import sys
import tomllib

import api
from packaging.requirements import Requirement


def uv(*arguments: str) -> str:
    return subprocess.run(
        ["uv", *arguments], cwd=api.PACKAGES.parent, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def left_behind(name: str, version: str) -> list[str]:
    """The siblings whose range for this package does not admit the version."""
    found = []
    for file in sorted(api.PACKAGES.glob("*/pyproject.toml")):
        project = tomllib.loads(file.read_text("utf-8"))["project"]
        groups = [project["dependencies"], *project.get("optional-dependencies", {}).values()]
        wanted = [Requirement(line) for group in groups for line in group]
        if any(each.name == name and version not in each.specifier for each in wanted):
            found.append(project["name"])
    return found


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=sorted(folder.name for folder in api.PACKAGES.glob("agentx-*")))
    parser.add_argument("part", choices=["major", "minor", "patch"])
    args = parser.parse_args()
    changelog = api.PACKAGES / args.package / "CHANGELOG.md"
    if not api.unreleased(args.package).strip():
        return f"Say what changed under '## Unreleased' in {changelog}."
    if missing := api.unnamed(args.package):
        return f"{changelog} does not name: {', '.join(missing)}"
    version = uv("version", "--package", args.package, "--bump", args.part, "--frozen", "--short").strip()
    changelog.write_text(changelog.read_text("utf-8").replace("## Unreleased", f"## {version}", 1), "utf-8")
    api.write(args.package)
    uv("build", "--quiet", "--package", args.package)
    print(f"Built {args.package} {version} in dist/.")
    if siblings := left_behind(args.package, version):
        print(f"Widen the range for it in {', '.join(siblings)}, and release those too.")
    return None


if __name__ == "__main__":
    sys.exit(main())
