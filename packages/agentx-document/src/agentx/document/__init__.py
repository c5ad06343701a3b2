"""Read PDFs and scans, with citations that can be checked."""

from typing import TYPE_CHECKING

from agentx.core.exports import on_demand

from .document import Document
from .errors import DamagedDocument, DocumentError, LimitExceeded, OcrUnavailable, PasswordRequired, UnsupportedFormat
from .evidence import Evidence
from .geometry import Box, Line, Word
from .margins import strip_margins
from .page import Page
from .reader import read
from .source import ReadLimits
from .splitting import Chunk, Section, chunks, sections
from .structure import Heading
from .tables import Table

if TYPE_CHECKING:
    from .asking import extract_with_model
    from .extraction import Extraction, Finding
    from .rules import extract
    from .toolset import documents
    from .values import find_dates, find_numbers
else:  # those who only read do not wait for pydantic to load
    __getattr__ = on_demand(
        __name__,
        {
            ".asking": ["extract_with_model"],
            ".extraction": ["Extraction", "Finding"],
            ".rules": ["extract"],
            ".toolset": ["documents"],
            ".values": ["find_dates", "find_numbers"],
        },
    )

__all__ = [
    "Box",
    "Chunk",
    "DamagedDocument",
    "Document",
    "DocumentError",
    "Evidence",
    "Extraction",
    "Finding",
    "Heading",
    "LimitExceeded",
    "Line",
    "OcrUnavailable",
    "Page",
    "PasswordRequired",
    "ReadLimits",
    "Section",
    "Table",
    "UnsupportedFormat",
    "Word",
    "chunks",
    "documents",
    "extract",
    "extract_with_model",
    "find_dates",
    "find_numbers",
    "read",
    "sections",
    "strip_margins",
]
