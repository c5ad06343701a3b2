"""Fetching pages, making requests and searching. Only `fetching` and `pages` import their slow libraries."""
