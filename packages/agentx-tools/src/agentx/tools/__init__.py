"""Tools that are safe to hand to a model: files, shell, web, MCP and memory."""

from .commands.toolset import shell
from .filesystem.toolset import Files, files

__all__ = ["Files", "files", "shell"]
