"""Toolsets made of other agents, skills and tools."""
