"""Each distribution as its users get it. For one package: scripts/test conformance -k "alone and runtime"."""

import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PACKAGES = Path(__file__).parent.parent / "packages"
PROJECTS = {
    file.parent.name.removeprefix("agentx-"): tomllib.loads(file.read_text())["project"]
    for file in sorted(PACKAGES.glob("*/pyproject.toml"))
}
PROGRAMS = {"browser": "chromium", "document": "tesseract", "tools": "rg"}
MAIN_JOB = ["core", "components", "runtime", "providers", "tools", "cli"]


def siblings(name):
    """The package, and those of ours that it declares."""
    wanted = [Requirement(line).name for line in PROJECTS[name]["dependencies"]]
    return {name}.union(*(siblings(each.removeprefix("agentx-")) for each in wanted if each.startswith("agentx-")))


def declared(name, extras=True):
    project = PROJECTS[name]
    groups = [project["dependencies"], *(project.get("optional-dependencies", {}).values() if extras else ())]
    return [Requirement(line) for group in groups for line in group]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.needs(*filter(None, [PROGRAMS.get(n)]))) for n in PROJECTS]
)
def test_a_package_works_alone(name, wheels, environment):
    clean = environment()
    clean.uv("install", *(wheels[each] for each in siblings(name)))
    assert clean.origins().keys() == siblings(name) and all(clean.origins().values())
    clean.consume("imports", name)
    if name == "providers":
        assert "extra" in clean.consume(name, "--without-extras")
        clean.uv("install", *(wheels[each] for each in siblings(name)), f"{wheels[name]}[openai]")
    clean.consume(name)


@pytest.mark.needs("chromium", "rg", "tesseract")
@pytest.mark.parametrize("variant", ["python3.13", "lowest"])
def test_everything_works_together_and_survives_an_uninstall(variant, wheels, environment):
    third_party = [str(each) for name in PROJECTS for each in declared(name) if not each.name.startswith("agentx-")]
    if variant == "lowest":
        clean = environment()
        clean.uv("install", "--resolution", "lowest-direct", *(wheels[name] for name in PROJECTS), *third_party)
    else:
        found = subprocess.run(
            ["uv", "python", "find", "--no-project", "--system", "3.13"], capture_output=True, text=True
        )
        if found.returncode:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
                "Python 3.13 is missing: uv python install 3.13"
            )
        clean = environment(found.stdout.strip())
        clean.uv("install", *(wheels[name] for name in PROJECTS), *third_party)
    for name in (*PROJECTS, "together"):
        clean.consume(name)
    for gone, left in [(["cli", "scenes", "runtime"], "tools"), (["tools", "browser", "document"], "providers")]:
        clean.uv("uninstall", *(f"agentx-{name}" for name in gone))
        clean.consume(left)


def test_pip_installs_the_wheels_and_they_run_the_main_job(wheels, environment):
    clean = environment()
    clean.uv("install", "pip")
    clean.run("-m", "pip", "install", "--quiet", "--no-compile", *(wheels[name] for name in MAIN_JOB))
    assert clean.origins() == {name: wheels[name].as_uri() for name in MAIN_JOB}
    clean.consume("cli")


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_git_url_installs_and_runs(installer, checkout, environment):
    clean = environment()
    urls = [f"agentx-{name} @ git+{checkout.as_uri()}#subdirectory=packages/agentx-{name}" for name in MAIN_JOB]
    if installer == "uv":
        clean.uv("install", urls[-1])
    else:
        clean.uv("install", "pip")
        clean.run("-m", "pip", "install", "--quiet", "--no-compile", *urls)
    assert clean.origins() == dict.fromkeys(MAIN_JOB, checkout.as_uri())
    clean.consume("cli")


@pytest.mark.parametrize("name", PROJECTS)
def test_a_wheel_holds_one_typed_part_of_the_namespace(name, wheels):
    files = zipfile.ZipFile(wheels[name]).namelist()
    assert {file.split("/")[1] for file in files if ".dist-info/" not in file} == {name}
    assert f"agentx/{name}/py.typed" in files and any(file.endswith("licenses/LICENSE") for file in files)


@pytest.mark.parametrize("name", PROJECTS)
def test_siblings_are_declared_by_bounded_ranges(name):
    for wanted in (each for each in declared(name) if each.name.startswith("agentx-")):
        assert {clause.operator for clause in wanted.specifier} == {">=", "<"}
        assert PROJECTS[wanted.name.removeprefix("agentx-")]["version"] in wanted.specifier
        assert wanted.name != "agentx-tools" or "0.7.1" not in wanted.specifier  # that version is a stranger's


@pytest.mark.parametrize("name", PROJECTS)
def test_nothing_undeclared_is_imported(name):
    from importlib.metadata import packages_distributions

    def canonical(text):
        return re.sub(r"[-_.]", "-", text).lower()

    known = {canonical(each.name) for each in declared(name)}
    # Each of these is pinned by the library that we do declare, and is part of its interface.
    comes_with = {
        "jsonschema": {"referencing"},
        "pydantic": {"pydantic-core"},
        "openai": {"httpx2", "aiohttp"},
        "httpx": {"httpcore"},
        "mcp": {"httpx2", "anyio"},
    }
    known = known.union(*(comes_with.get(each, ()) for each in known))
    source = "".join(file.read_text() for file in (PACKAGES / f"agentx-{name}" / "src").rglob("*.py"))
    imported = {
        a or b
        for a, b in re.findall(
            r"^ *(?:import (\w+)[\w.]*(?: as \w+)?(?:  #.*)?$|from (\w+)[\w.]* import )", source, re.M
        )
    }
    providers = packages_distributions()
    for module in imported - sys.stdlib_module_names - {"agentx", "pytest"}:
        assert known & set(map(canonical, providers[module])), f"agentx-{name} imports {module} without declaring it"
