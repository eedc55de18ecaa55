"""What img2kg keeps between runs: where it is, and seeing and clearing it.

$IMG2KG_CACHE may name a folder with a user's own `models` or `graphs` in it. So nothing here is
ever deleted unless its name has the form that img2kg gives to its own entries.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from img2kg.errors import Img2kgError

# Marks a folder that img2kg made. Backup programs know the tag, and leave the folder out.
_TAG = "CACHEDIR.TAG"
_TAG_TEXT = "Signature: 8a477f597d28d172789f06886806bc55\n# A cache of img2kg. Safe to delete.\n"


class Part(NamedTuple):
    """One folder of the cache."""

    holds: str
    entry: str  # a pattern for the names that img2kg makes in it


_HASH = "[0-9a-f]{16}"
_DRAFT_OR_LOCK = r"(\.part\w*|\.lock)?"
PARTS = {
    "results": Part("what extract found in each photo", r"results-\d+\.sqlite(-wal|-shm)?"),
    "models": Part(
        "models prepared for this machine",
        rf"(detr|siglip|siglip-text|convolutions|fc|faster-rcnn-[\w-]+)-{_HASH}{_DRAFT_OR_LOCK}",
    ),
    "graphs": Part("indexes of large graph files", f"{_HASH}-{_HASH}{_DRAFT_OR_LOCK}"),
    "features": Part(
        "what frozen networks saw in labelled photos",
        r"[0-9a-f]{64}\.npy|\.[0-9a-f]{50}\.[0-9a-f]{8}\.part",
    ),
    "training": Part("checkpoints of interrupted training", f"{_HASH}{_DRAFT_OR_LOCK}"),
}


def cache_root() -> Path:
    """$IMG2KG_CACHE, or img2kg's place in the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("IMG2KG_CACHE") or platformdirs.user_cache_dir("img2kg"))


def cache_dir(part: str) -> Path:
    """A folder of the cache, made on first use."""
    folder = cache_root() / part
    with writing_cache(part), suppress(FileExistsError):
        folder.mkdir(parents=True, mode=0o700)
        (folder / _TAG).write_text(_TAG_TEXT)
    return folder


def is_writable(part: str) -> bool:
    """Whether this part of the cache can be made or added to."""
    folder = cache_root().absolute() / part
    return os.access(next(p for p in (folder, *folder.parents) if os.path.lexists(p)), os.W_OK)


@contextmanager
def writing_cache(part: str) -> Iterator[None]:
    """Turn the block's failure to write into a message that says what to do."""
    try:
        yield
    except OSError as error:
        raise Img2kgError(
            f"cannot write to the cache folder {cache_root() / part}: {error.strerror or error}. "
            "Set IMG2KG_CACHE to a folder that you can write to, and that has room"
        ) from error


def entries(part: str) -> list[Path]:
    """The files and folders that img2kg made in this part."""
    paths = (cache_root() / part).glob("*")
    return [p for p in paths if re.fullmatch(PARTS[part].entry, p.name) and not p.is_symlink()]


def part_size(part: str) -> int:
    """The bytes that img2kg's own entries take."""
    paths = (path for entry in entries(part) for path in (entry, *entry.rglob("*")))
    return sum(path.stat().st_size for path in paths if path.is_file())


def clear(*parts: str) -> None:
    """Delete img2kg's entries in these parts, and each folder that then holds nothing else."""
    folders = [folder for part in parts if (folder := cache_root() / part).exists()]
    for folder in folders:
        tag = folder / _TAG
        if folder.is_symlink() or not (tag.is_file() and "img2kg" in tag.read_text("latin-1")):
            raise Img2kgError(
                f"nothing was cleared: {folder} is a link, or a folder that img2kg did not make. "
                "If it holds nothing of yours, delete it by hand"
            )
    for folder in folders:
        for entry in entries(folder.name):
            (shutil.rmtree if entry.is_dir() else os.remove)(entry)
        if [path.name for path in folder.iterdir()] == [_TAG]:
            shutil.rmtree(folder)
