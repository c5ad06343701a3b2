"""The agentx command and terminal agent."""

from .main import main

__all__ = ["main"]
