"""A client for Model Context Protocol servers. Only `connection` imports the SDK, which is slow to load."""
