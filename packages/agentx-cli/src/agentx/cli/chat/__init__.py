"""The terminal agent. `app` is the screen, `conversation` drives a session, and `narrator` turns events into rows."""

from .app import ChatApp

__all__ = ["ChatApp"]
