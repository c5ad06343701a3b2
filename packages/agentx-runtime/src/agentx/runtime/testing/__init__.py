"""Stored runs as tests: replay, crash tests, comparisons, and a page to look at."""

from .comparison import Comparison, compare
from .crashes import CrashReport, crash_test
from .differences import Divergence
from .page import render_page
from .recording import record
from .replaying import replay

__all__ = ["Comparison", "CrashReport", "Divergence", "compare", "crash_test", "record", "render_page", "replay"]
