"""Installable bundles of scenes, skills, prompts and workflows, found by entry point."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentx.core import InvalidArgument

from .scene import Scene

if TYPE_CHECKING:
    from agentx.runtime import Skills
    from agentx.runtime.workflow import Workflow

GROUP = "agentx.packs"


@dataclass(frozen=True)
class Listed:
    """A scene that is not imported until it is used. `factory` is the `module:name` of a function that builds it."""

    factory: str
    description: str


@dataclass(frozen=True)
class Pack:
    """`folder` may hold `skills/`, `prompts/*.md` and `workflows/*.yaml`."""

    name: str
    version: str
    _: KW_ONLY
    scenes: Mapping[str, Listed] = field(default_factory=dict)
    folder: Path | None = None

    def factory(self, name: str) -> Callable[..., Scene]:
        """Import one scene, and give the function that builds it."""
        if name not in self.scenes:
            raise InvalidArgument(f"The pack {self.name!r} has no scene {name!r}. It has: {', '.join(self.scenes)}.")
        module, _, function = self.scenes[name].factory.partition(":")
        build: Callable[..., Scene] = getattr(import_module(module), function)
        return build

    def scene(self, name: str, **options: Any) -> Scene:
        return self.factory(name)(**options)

    def skills(self) -> "Skills":
        from agentx.runtime import skills

        return skills(*self._files("skills"))

    def prompt(self, name: str) -> str:
        return self._named("prompts", name).read_text("utf-8-sig")

    def workflow(self, name: str, **options: Any) -> "Workflow":
        """The options go to `agentx.runtime.workflow.load`."""
        from agentx.runtime.workflow import load

        return load(self._named("workflows", name), **options)

    def _files(self, pattern: str) -> list[Path]:
        return sorted(self.folder.glob(pattern)) if self.folder else []

    def _named(self, kind: str, name: str) -> Path:
        found = {path.stem: path for path in self._files(f"{kind}/*.*")}
        if name not in found:
            raise InvalidArgument(
                f"The pack {self.name!r} has no {name!r} among its {kind}: {', '.join(found) or 'none'}."
            )
        return found[name]


def installed_packs() -> list[str]:
    """The names of the installed packs. None of them is imported."""
    return sorted(entry_points(group=GROUP).names)


def load_pack(name: str) -> Pack:
    """Import one installed pack."""
    found = list(entry_points(group=GROUP, name=name))
    if len(found) != 1:
        fault = "Several packages offer a" if found else "There is no"
        raise InvalidArgument(f"{fault} pack named {name!r}. Installed: {', '.join(installed_packs())}.")
    try:
        pack = found[0].load()
    except (ImportError, AttributeError) as error:
        raise InvalidArgument(f"The pack {name!r} could not be loaded: {error}. Reinstall it.") from error
    if not isinstance(pack, Pack):
        raise InvalidArgument(f"The entry point of the pack {name!r} must be a Pack.")
    return pack
