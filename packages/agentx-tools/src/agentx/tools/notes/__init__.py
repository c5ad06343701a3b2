"""Memory that lasts across sessions, as Markdown files."""
