"""Read PDFs and scans, with citations that can be checked."""

from .document import Document
from .errors import DamagedDocument, DocumentError, LimitExceeded, OcrUnavailable, PasswordRequired, UnsupportedFormat
from .evidence import Evidence
from .geometry import Box, Line, Word
from .page import Page
from .reader import read
from .source import ReadLimits
from .structure import Heading
from .tables import Table

__all__ = [
    "Box",
    "DamagedDocument",
    "Document",
    "DocumentError",
    "Evidence",
    "Heading",
    "LimitExceeded",
    "Line",
    "OcrUnavailable",
    "Page",
    "PasswordRequired",
    "ReadLimits",
    "Table",
    "UnsupportedFormat",
    "Word",
    "read",
]
