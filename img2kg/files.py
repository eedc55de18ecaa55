"""Where img2kg keeps its cache, and how it writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from img2kg.errors import Img2kgError

StrPath = str | os.PathLike[str]


def cache_dir(part: str) -> Path:
    """A folder of the cache, under $IMG2KG_CACHE or the user's cache folder. Safe to delete."""
    folder = Path(os.environ.get("IMG2KG_CACHE") or platformdirs.user_cache_dir("img2kg")) / part
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` when the block ends without an error.

    Until then an existing file is untouched. An unwritable path fails on entry.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise Img2kgError(f"cannot write {path}: it is not a regular file")
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        stream = partial.open("xb")
    except OSError as error:
        raise Img2kgError(f"cannot write {path}: {error.strerror}") from error
    try:
        with stream:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
