from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The reference data and scorers, which lie beside the checkout and are not ours to ship."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def panda_data(shared):
    return shared / "data" / "panda"
