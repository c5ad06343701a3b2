"""What the libraries log, as single lines instead of tracebacks."""

import logging
from collections.abc import Callable

from .terminal import one_line


class LogLines(logging.Handler):
    """While entered, it shows every warning and error."""

    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__(logging.WARNING)
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        self._show(one_line(record.getMessage() + (f" ({type(error).__name__})" if error else ""), 500))

    def __enter__(self) -> None:
        logging.getLogger().addHandler(self)

    def __exit__(self, *_: object) -> None:
        logging.getLogger().removeHandler(self)
