"""Requests through the vendors' SDK clients. These modules are slow to import, so each loads at its first request."""
