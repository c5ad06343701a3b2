"""Portable domain kits: typed cases that run without a model, as tools, or in workflows."""

from .manifest import Case, Manifest, Port
from .outcome import Evidence, Outcome
from .packs import Listed, Pack, installed_packs, load_pack
from .scene import CaseContext, Scene

__all__ = [
    "Case",
    "CaseContext",
    "Evidence",
    "Listed",
    "Manifest",
    "Outcome",
    "Pack",
    "Port",
    "Scene",
    "installed_packs",
    "load_pack",
]
