"""Where img2kg keeps its cache, and how it writes a file whole or not at all."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from img2kg.errors import Img2kgError

StrPath = str | os.PathLike[str]

# Marks a folder that img2kg made. Backup programs know the tag, and leave the folder out.
CACHE_TAG = "CACHEDIR.TAG"
_TAG_TEXT = "Signature: 8a477f597d28d172789f06886806bc55\n# A cache of img2kg. Safe to delete.\n"


def cache_root() -> Path:
    """$IMG2KG_CACHE, or img2kg's place in the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("IMG2KG_CACHE") or platformdirs.user_cache_dir("img2kg"))


def cache_dir(part: str) -> Path:
    """A folder of the cache, made on first use. Safe to delete."""
    folder = cache_root() / part
    try:
        with suppress(FileExistsError):
            folder.mkdir(parents=True, mode=0o700)
            (folder / CACHE_TAG).write_text(_TAG_TEXT)
    except OSError as error:
        raise Img2kgError(
            f"cannot make the cache folder {folder}: {error.strerror}. "
            "Set IMG2KG_CACHE to a folder that you can write to"
        ) from error
    return folder


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` when the block ends without an error.

    Until then an existing file is untouched. An unwritable path fails on entry. The bytes
    gather in a file with no name, so a process that is killed meanwhile leaves nothing behind;
    the price is that the disk holds them twice for a moment.
    """
    target = Path(os.path.realpath(path))
    stream = _scratch(path)
    try:
        with stream:
            yield stream
            _publish(stream, target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename:
            raise Img2kgError(f"cannot write {path}: {error.strerror}") from error
        raise


def check_writable(path: StrPath) -> None:
    """Fail now, before long work, if `replacing` would."""
    _scratch(path).close()


def _scratch(path: StrPath) -> BinaryIO:
    target = Path(os.path.realpath(path))
    try:
        if os.path.lexists(target) and not target.is_file():
            raise Img2kgError(f"cannot write {path}: it is not a regular file")
        if target.exists() and not os.access(target, os.W_OK):
            raise Img2kgError(f"cannot write {path}: it is read-only")
        return tempfile.TemporaryFile(dir=target.parent)
    except OSError as error:
        raise Img2kgError(f"cannot write {path}: {error.strerror}") from error


def _publish(stream: BinaryIO, target: Path) -> None:
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        with partial.open("xb") as copy:
            if target.exists():
                shutil.copymode(target, partial)
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
            copy.flush()
            os.fsync(copy.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
