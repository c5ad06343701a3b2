"""The terminal agent. `app` is the screen, `conversation` drives a session, and `narrator` turns events into rows."""
