import pytest

from agentx.providers.testing import ModelConformance


class TestAdapters(ModelConformance):
    @pytest.fixture
    def scripted(self, serve, provider):
        return lambda replies: serve(replies).model(provider)
