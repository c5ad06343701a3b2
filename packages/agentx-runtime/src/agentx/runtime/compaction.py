"""When the context is shrunk."""

from dataclasses import dataclass

from agentx.components import Model
from agentx.core import InvalidArgument


@dataclass(frozen=True, kw_only=True)
class Compaction:
    """The share of the context window at which each tier starts."""

    preview_at: float = 0.6
    """Old tool results become previews."""
    summarize_at: float | None = 0.8
    """Long recent results are trimmed, and a model summarises the older messages. None skips the summary."""
    drop_at: float = 0.95
    """Whole exchanges are dropped."""
    model: Model | None = None
    """Who writes summaries. The agent's own model by default."""

    def __post_init__(self) -> None:
        if not 0 < self.preview_at <= (self.summarize_at or self.drop_at) <= self.drop_at <= 1:
            raise InvalidArgument("Compaction needs 0 < preview_at <= summarize_at <= drop_at <= 1.")
