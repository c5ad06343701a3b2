import copy
import pickle
from dataclasses import asdict, replace

import pytest
from pydantic import TypeAdapter

from agentx.components import NO_USAGE, Usage, dump_json

USES = [
    repr,
    hash,
    asdict,
    replace,
    copy.deepcopy,
    dump_json,
    TypeAdapter(Usage).dump_json,
    lambda usage: usage + usage,
]


@pytest.mark.parametrize("use", [*USES, lambda usage: pickle.loads(pickle.dumps(usage))])
def test_a_cost_that_is_priced_later_acts_as_one_that_was_given(use):
    assert use(Usage(input_tokens=3).priced_later(lambda: 0.5)) == use(Usage(input_tokens=3, cost=0.5))


def test_a_later_price_is_asked_for_once_and_only_when_read():
    prices = [0.5]
    total = NO_USAGE + Usage(input_tokens=3).priced_later(prices.pop)
    assert (total.total_tokens, prices) == (3, [0.5])
    assert (total.cost, total.cost, prices) == (0.5, 0.5, [])
    assert not hasattr(total, "costs")
