import pytest

import kistore
from tests.trust.world import PEOPLE, World


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in PEOPLE:
        kistore.Store.key_new(folder / name)
    return {name: folder / name for name in PEOPLE}


@pytest.fixture
def world(tmp_path, keys):
    return World(tmp_path, keys)


@pytest.fixture(autouse=True)
def _no_passphrase(monkeypatch):
    monkeypatch.delenv("KISTORE_PASSPHRASE", raising=False)
