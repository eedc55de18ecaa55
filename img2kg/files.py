"""Writing a file whole or not at all."""

import errno
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from img2kg.errors import Img2kgError

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath, like: StrPath | None = None) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` when the block ends without an error.

    Until then an existing file is untouched. An unwritable path fails on entry. The bytes
    gather in a file with no name, so a process that is killed meanwhile leaves nothing behind;
    the price is that the disk holds them twice for a moment. The file keeps its permissions, or
    gets those of the file `like`.
    """
    target = Path(os.path.realpath(path))
    stream = _scratch(path)
    try:
        with stream:
            yield stream
            _publish(stream, target, Path(like or target))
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
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(target.lstat().st_mode):
                raise Img2kgError(f"cannot write {path}: it is not a regular file")
            if not os.access(target, os.W_OK):
                raise Img2kgError(f"cannot write {path}: it is read-only")
        return tempfile.TemporaryFile(dir=target.parent)
    except OSError as error:
        raise Img2kgError(f"cannot write {path}: {error.strerror}") from error


def _publish(stream: BinaryIO, target: Path, model: Path) -> None:
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        with partial.open("xb") as copy:
            if model.exists():
                shutil.copymode(model, partial)
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
            copy.flush()
            os.fsync(copy.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
