"""Briefs whose every quote is checked against its source."""

from .model import Brief, Claim, Draft, Page, Question, Quote, Source
from .scene import research

__all__ = ["Brief", "Claim", "Draft", "Page", "Question", "Quote", "Source", "research"]
