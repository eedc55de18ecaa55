"""A table of bytes by key, on disk, that several runs share and a crash does not harm."""

import sqlite3
import threading
import time
import zlib
from pathlib import Path
from typing import Any

from img2kg.cache import cache_dir, is_writable
from img2kg.errors import Img2kgError

# The number is that of the table's layout. Releases that differ in it use different files.
FILE_NAME = "results-1.sqlite"

_DAMAGED = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
_BUSY_TIMEOUT_S = 60


class Store:
    """Thread-safe. A damaged value reads as absent, and a damaged file is started afresh.

    Each `put` is a transaction of its own. With no `path`, the table ends with the object.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def get(self, key: bytes) -> bytes | None:
        rows = self._execute("SELECT value FROM entries WHERE key = ?", key)
        try:
            entry = zlib.decompress(rows[0][0]) if rows else b""  # checks its checksum
        except (zlib.error, TypeError):
            return None
        return entry.removeprefix(key) if entry.startswith(key) else None

    def put(self, key: bytes, value: bytes) -> None:
        replacing = "REPLACE INTO entries VALUES (?, ?)", key, zlib.compress(key + value)
        self._execute(*replacing)
        if self.get(key) is None:  # a damaged index can hide rows, and raise no error
            with self._lock:
                self._discard()
            self._execute(*replacing)

    def close(self) -> None:
        """Release the file. Using the store again reopens it."""
        with self._lock:
            self._disconnect()

    def _execute(self, statement: str, *values: bytes) -> list[Any]:
        deadline, rebuilt = time.monotonic() + _BUSY_TIMEOUT_S, False
        with self._lock:
            while True:
                try:
                    self._connection = self._connection or self._connect()
                    return self._connection.execute(statement, values).fetchall()
                except sqlite3.Error as error:
                    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
                    if code == sqlite3.SQLITE_BUSY and time.monotonic() < deadline:
                        time.sleep(0.01)  # SQLite does not wait when two runs create the file
                    elif code in _DAMAGED | {sqlite3.SQLITE_ERROR} and not rebuilt:
                        self._discard()  # our statements are sound, so an error is the file's
                        rebuilt = True
                    else:
                        raise Img2kgError(
                            f"cannot use the cache in {self._path or 'the temporary folder'}: "
                            f"{error}. Make room, or set IMG2KG_CACHE to another folder"
                        ) from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path or "", isolation_level=None, check_same_thread=False
        )
        try:
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB)"
            )
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _discard(self) -> None:
        self._disconnect()
        if self._path:
            for ending in ("-wal", "-shm", ""):
                Path(f"{self._path}{ending}").unlink(missing_ok=True)


def result_store(*, lasting: bool) -> Store:
    """The result cache's table or, where that is not wanted or is read-only, a passing one."""
    return Store(cache_dir("results") / FILE_NAME if lasting and is_writable("results") else None)
