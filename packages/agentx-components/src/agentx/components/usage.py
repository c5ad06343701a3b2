"""What model calls consumed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING


class _Deferring:
    __slots__ = ("_price",)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            """Reached only while the slot of that name is empty."""
            if name != "cost":
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            object.__setattr__(self, "cost", self._price())
            return self.cost


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage(_Deferring):
    """Input tokens include the cached ones, and output tokens include reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    """US dollars, or None if any price was unknown."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def priced_later(self, price: Callable[[], float | None]) -> "Usage":
        """A copy that calls `price` when its cost is first read, stored or added to another's."""
        usage = replace(self)
        object.__delattr__(usage, "cost")
        object.__setattr__(usage, "_price", price)
        return usage

    def __add__(self, other: "Usage") -> "Usage":
        if self is NO_USAGE:
            return other
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


NO_USAGE = Usage(cost=0.0)
"""The start of a sum: nothing used, at a known cost."""
