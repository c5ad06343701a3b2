import pytest

from agentx.runtime import MemoryStore
from agentx.runtime.stores.conformance import CHECKS, check_store


@pytest.mark.parametrize("check", CHECKS)
async def test_every_store_conforms(check, store):
    await check(store)


async def test_a_store_without_fencing_fails_the_suite():
    class Unfenced(MemoryStore):
        async def append(self, session_id, entries, *, after, epoch=None, owner=None):
            return await super().append(session_id, entries, after=after, owner=owner)

    await check_store(MemoryStore)
    with pytest.raises(AssertionError, match="Expected OwnershipLost"):
        await check_store(Unfenced)
