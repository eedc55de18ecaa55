"""Keeps every test out of the user's cache, but for the prepared models, which are slow to make."""

import pytest

from img2kg.cache import cache_dir

MODELS = cache_dir("models")


def _use_new_cache(folders, patch):
    folder = folders.mktemp("cache")
    (folder / "models").symlink_to(MODELS, target_is_directory=True)
    patch.setenv("IMG2KG_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """The cache of fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        yield _use_new_cache(tmp_path_factory, patch)


@pytest.fixture(autouse=True)
def cache_folder(session_cache, tmp_path_factory):
    """The test's own cache, which holds no results at first."""
    with pytest.MonkeyPatch.context() as patch:
        yield _use_new_cache(tmp_path_factory, patch)
