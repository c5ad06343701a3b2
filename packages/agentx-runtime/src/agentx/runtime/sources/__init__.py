"""Agents that react to live applications."""

from .contract import Source, SourceMessage
from .driver import Driver

__all__ = ["Driver", "Source", "SourceMessage"]
