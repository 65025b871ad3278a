import os
from pathlib import Path

import pytest
from training_support import make_database


@pytest.fixture(scope="session", autouse=True)
def _private_settings(tmp_path_factory):
    """Compile every kernel afresh, and leave the user's cache and settings out of it."""
    for name in [name for name in os.environ if name.startswith("CAFFEPY_")]:
        del os.environ[name]
    os.environ["CAFFEPY_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def training_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_database()
    Path("out").mkdir()
