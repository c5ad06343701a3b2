"""Context windows and prices, from genai-prices unless the host gives its own."""

from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agentx.components import Usage
from agentx.core import InvalidArgument

from .importing import collector_paused

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo


@dataclass(frozen=True, slots=True, kw_only=True)
class Price:
    """US dollars for a million tokens. Cached tokens cost the same as other input unless given a price."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        if any(rate is not None and not rate >= 0 for rate in astuple(self)):
            raise InvalidArgument(f"{self} has a rate below zero. Give dollars for a million tokens.")


class Listing:
    """One model's entry. The catalogue is large, so it loads only when an answer depends on it."""

    def __init__(self, provider: str | None, name: str, window: int | None, price: Price | None, tier: Any) -> None:
        self._provider, self._name, self._window, self._price = provider, name, window, price
        self._context = {"service_tier": tier} if isinstance(tier, str) else None

    @cached_property
    def _entry(self) -> "ModelInfo | None":
        if self._provider is None:
            return None
        with collector_paused():
            from genai_prices import data_snapshot

            snapshot = data_snapshot.get_snapshot()
        try:
            return snapshot.find_provider_model(self._name, None, self._provider, None)[1]
        except LookupError:
            return None

    @property
    def context_window(self) -> int | None:
        return self._window or (self._entry.context_window if self._entry else None)

    def priced(self, usage: Usage, wasted: float) -> Usage:
        """A reply's usage with its cost, and that of the attempts before it. Without a token count it is unknown."""
        if usage.cost is not None and not self._price:  # the service's own figure
            return replace(usage, cost=usage.cost + wasted)
        if not usage.total_tokens:
            return usage
        now = datetime.now(UTC)

        def total() -> float | None:
            cost = self.cost(usage, now)
            return None if cost is None else cost + wasted

        unloaded = self._provider and not self._price and "_entry" not in vars(self)
        return usage.priced_later(total) if unloaded else replace(usage, cost=total())

    def cost(self, usage: Usage, at: datetime | None = None) -> float | None:
        # The library's own sum revalidates its tables at every call, which would be a tenth of a step.
        if price := self._price:
            rates = [price.input, price.output, price.cache_read, price.cache_write]
        elif self._entry:
            listed = vars(self._entry.get_prices(at or datetime.now(UTC), self._context))
            keys = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
            rates = [_rate(listed.get(key), usage.input_tokens) for key in keys]
        else:
            return None
        fresh, output, read, write = rates
        if fresh is None or output is None:
            return None
        total = usage.input_tokens * fresh + usage.output_tokens * output
        total += usage.cache_read_tokens * (0 if read is None else read - fresh)
        total += usage.cache_write_tokens * (0 if write is None else write - fresh)
        return total / 1e6


def _rate(listed: Any, input_tokens: int) -> float | None:
    if hasattr(listed, "tiers"):  # past a tier's start, its rate applies to every token
        listed = next((tier.price for tier in reversed(listed.tiers) if input_tokens > tier.start), listed.base)
    return None if listed is None else float(listed)
