"""Why a file could not be read.

AgentXError
└── DocumentError
    ├── UnsupportedFormat    empty, or not a PDF, PNG, JPEG or TIFF
    ├── DamagedDocument
    ├── PasswordRequired
    ├── LimitExceeded
    └── OcrUnavailable       Tesseract or a language is missing
"""

from agentx.core import AgentXError


class DocumentError(AgentXError):
    """A file could not be read."""


class UnsupportedFormat(DocumentError):
    """The file is empty, or of a kind that is not read."""


class DamagedDocument(DocumentError):
    """The file is cut off or corrupt."""


class PasswordRequired(DocumentError):
    """The file is encrypted, and the password is missing or wrong."""


class LimitExceeded(DocumentError):
    """The file has more bytes, pages or pixels than `ReadLimits` allows."""


class OcrUnavailable(DocumentError):
    """Tesseract, or its data for a language, is not installed."""
