"""Tools that are safe to hand to a model: files, shell, web, MCP and memory."""

from .commands.toolset import shell
from .filesystem.toolset import Files, files
from .internet.search import SearchResult, brave, searxng
from .internet.toolset import web
from .mcp_client.config import mcp_servers
from .mcp_client.group import McpServers
from .mcp_client.server import McpServer, McpStatus, mcp
from .mcp_client.settings import McpUnavailable
from .model_task import llm_task
from .notes.toolset import memory
from .todo_list import todos

__all__ = [
    "Files",
    "McpServer",
    "McpServers",
    "McpStatus",
    "McpUnavailable",
    "SearchResult",
    "brave",
    "files",
    "llm_task",
    "mcp",
    "mcp_servers",
    "memory",
    "searxng",
    "shell",
    "todos",
    "web",
]
