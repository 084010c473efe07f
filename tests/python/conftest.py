import pytest


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    """No test may read or replace the developer's calibration."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIDGELINE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
