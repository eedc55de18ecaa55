"""Seeing and clearing what img2kg keeps between runs."""

import shutil
from pathlib import Path
from typing import NamedTuple

from img2kg.errors import Img2kgError
from img2kg.files import CACHE_TAG, cache_root

PARTS = {
    "results": "what extract found in each photo",
    "models": "models prepared for this machine",
    "graphs": "indexes of large graph files",
    "features": "what frozen networks saw in labelled photos",
    "training": "checkpoints of interrupted training",
}


class CachePart(NamedTuple):
    """One folder of the cache. `size` is in bytes."""

    name: str
    holds: str
    folder: Path
    size: int


def cache_usage(*parts: str) -> list[CachePart]:
    """The named parts of the cache, or all of them."""
    usage = []
    for name in dict.fromkeys(parts or PARTS):
        if name not in PARTS:
            raise Img2kgError(f"the cache has no part {name!r}, only {', '.join(PARTS)}")
        folder = cache_root() / name
        files = (path for path in folder.rglob("*") if path.name != CACHE_TAG)
        size = sum(path.stat().st_size for path in files if path.is_file())
        usage.append(CachePart(name, PARTS[name], folder, size))
    return usage


def clear_cache(*parts: str) -> list[CachePart]:
    """Delete the named parts of the cache, or all of them. Returns what they held.

    $IMG2KG_CACHE may name a folder with the user's own `models` or `results` in it, so nothing
    is deleted unless img2kg made every one of the folders.
    """
    usage = cache_usage(*parts)
    folders = [part.folder for part in usage if part.folder.exists()]
    for folder in folders:
        if folder.is_symlink() or not (folder / CACHE_TAG).is_file():
            raise Img2kgError(
                f"nothing was cleared: {folder} is a link, or a folder that img2kg did not make. "
                "If it holds nothing of yours, delete it by hand"
            )
    for folder in folders:
        shutil.rmtree(folder)
    return usage
