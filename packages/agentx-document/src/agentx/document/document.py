"""A file that has been read."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from agentx.core import InvalidArgument

from . import structure
from .errors import DamagedDocument
from .evidence import Evidence, squashed
from .page import Page
from .structure import FormValue, Heading
from .tables import Table

if TYPE_CHECKING:
    from .pdf import Pdf
    from .pictures import Pictures

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Document:
    """The pages that were asked for, out of `page_count`."""

    name: str
    page_count: int
    pages: tuple[Page, ...] = field(repr=False)
    _file: "Pdf | Pictures" = field(repr=False, compare=False)

    @cached_property
    def text(self) -> str:
        """All pages, with a blank line between them. A page that could not be read is named in its place."""
        return "\n\n".join(filter(None, map(text_or_notice, self.pages)))

    @property
    def problems(self) -> dict[int, str]:
        """Why pages are missing, partial or doubtful, by page number."""
        return {page.number: page.problem for page in self.pages if page.problem}

    @cached_property
    def _numbered(self) -> dict[int, Page]:
        return {page.number: page for page in self.pages}

    def page(self, number: int) -> Page:
        """A page by its number in the file."""
        if number not in self._numbered:
            raise InvalidArgument(f"Page {number} is not among the pages read from {self.name}.")
        return self._numbered[number]

    def _inspect(self, part: Callable[[Any], T], nothing: T) -> T:
        file = self._file
        return structure.inspect(file.source, getattr(file, "password", None), part) if file.source.is_pdf else nothing

    @cached_property
    def outline(self) -> tuple[Heading, ...]:
        """The bookmarks of the whole file."""
        return self._inspect(structure.outline, ())

    @cached_property
    def metadata(self) -> dict[str, str]:
        """Lower-case keys such as title, author, producer, created and modified."""
        return self._inspect(structure.metadata, {})

    @cached_property
    def form(self) -> dict[str, FormValue]:
        """Form values by field name. A check box is a bool."""
        return self._inspect(structure.form, {})

    @property
    def tables(self) -> tuple[Table, ...]:
        return tuple(table for page in self.pages for table in page.tables)

    def locate(self, quote: str) -> Evidence | None:
        """The first place where `quote` stands on one page."""
        longest = max(map(squashed, quote.split()), key=len, default="").replace("-", "")
        likely = (page for page in self.pages if longest in squashed(page.text).replace("-", ""))
        return next(filter(None, (replace(page).locate(quote) for page in likely)), None)

    def _structure(self) -> dict[str, Any]:
        """For overviews, which one broken part must not spoil."""
        found: dict[str, Any] = {"metadata": {}, "outline": (), "form": {}, "damaged": []}
        for part in ("metadata", "outline", "form"):
            try:
                found[part] = getattr(self, part)
            except DamagedDocument:
                found["damaged"].append(part)
        return found | {"outline": [asdict(heading) for heading in found["outline"]]}

    def to_markdown(self) -> str:
        """With headings, tables, form values and a comment at the start of each page."""
        from .markdown import to_markdown

        return to_markdown(self)

    def to_dict(self, *, words: bool = False) -> dict[str, Any]:
        """Everything, as JSON-compatible data. "damaged" lists which of metadata, outline and form are unreadable."""
        return {
            "name": self.name,
            "page_count": self.page_count,
            **self._structure(),
            "pages": [_page_data(replace(page), words) for page in self.pages],
        }


def text_or_notice(page: Page) -> str:
    return f"[Page {page.number} could not be read: {page.problem}]" if page.method == "unread" else page.text


def _page_data(page: Page, words: bool) -> dict[str, Any]:
    names = ("number", "method", "problem", "confidence", "width", "height", "rotation", "text")
    data = {name: getattr(page, name) for name in names}
    data["tables"] = [{"box": list(t.box.rounded()), "rows": list(map(list, t.rows))} for t in page.tables]
    if words:
        data["words"] = [{"text": w.text, "box": list(w.box.rounded()), "confidence": w.confidence} for w in page.words]
    return data
