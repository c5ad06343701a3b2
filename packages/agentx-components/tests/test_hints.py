from __future__ import annotations

from typing import TYPE_CHECKING

import pytest
from pydantic import BaseModel

from agentx.components import ToolContext, tool
from agentx.components.testing import FakeContext
from agentx.core import InvalidArgument

if TYPE_CHECKING:
    from decimal import Decimal


async def test_hints_may_name_local_types_of_a_function_that_has_returned():
    def make():
        class Point(BaseModel):
            x: int

        class Plotter:
            @tool
            def plot(self, points: list[Point]):
                return points[0].x

        @tool
        def plot(points: list[Point]):
            return points[0].x

        return plot, Plotter

    plot, plotter = make()
    for each in (plot, plotter().plot):
        assert await each.invoke({"points": [{"x": "3"}]}, FakeContext()) == 3


def test_only_the_hints_that_a_model_fills_in_must_exist_at_run_time():
    def total(context: ToolContext[Decimal], count: int) -> Decimal: ...

    def optional(count: int, context: ToolContext | None = None): ...

    def price(amount: Decimal): ...

    assert list(tool(total).spec.parameters["properties"]) == ["count"]
    assert list(tool(optional).spec.parameters["properties"]) == ["count"]
    with pytest.raises(InvalidArgument, match="Decimal"):
        _ = tool(price).spec
