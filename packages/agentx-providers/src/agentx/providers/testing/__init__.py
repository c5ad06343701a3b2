"""A strict loopback server for all four protocols, and the checks that every `Model` must pass."""

from .conformance import ModelConformance
from .script import Failure, Raw, Turn
from .server import PROVIDERS, StrictServer

__all__ = ["PROVIDERS", "Failure", "ModelConformance", "Raw", "StrictServer", "Turn"]
