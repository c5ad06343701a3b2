"""Test doubles for models and tools."""

from .context import FakeContext
from .scripted import ScriptedModel, ScriptExhausted, call

__all__ = ["FakeContext", "ScriptExhausted", "ScriptedModel", "call"]
