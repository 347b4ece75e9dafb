import pytest


@pytest.fixture
def world(tmp_path):
    # pytest may load this file before the tests' profile is in place, and the host reads its
    # profile on import.
    from data.world import World

    return World(tmp_path)
