"""The agentx command and terminal agent."""

from .dispatch import main

__all__ = ["main"]
