import psycopg
import pytest

from agentx.runtime import MemoryStore, PostgresStore, SQLiteStore


@pytest.fixture
def postgres_url(postgres_server):
    """One database, emptied for each test, which is far cheaper than a new one."""
    with psycopg.connect(postgres_server, autocommit=True) as db:
        db.execute("DROP SCHEMA IF EXISTS agentx CASCADE")
    return f"{postgres_server}/postgres"


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    """A path or URL, which other processes can open too."""
    return str(tmp_path / "runs.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
async def open_store():
    opened = []

    def open_store(address):
        opened.append(PostgresStore(address) if "://" in str(address) else SQLiteStore(address))
        return opened[-1]

    yield open_store
    for store in opened:
        await store.aclose()


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path, open_store):
    if request.param == "memory":
        return MemoryStore()
    return open_store(tmp_path / "runs.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url"))
