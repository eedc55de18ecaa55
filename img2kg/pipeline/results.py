"""The result cache: what is known about files, so that nothing is read or computed twice."""

import hashlib
import json
import time
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

import msgspec

from img2kg.cache import cache_root, is_writable
from img2kg.formats.scenefile import FORMAT, from_row, to_row
from img2kg.photos.decode import DECODING_VERSION, read_header
from img2kg.photos.formats import UnreadablePhoto, as_unreadable, reading
from img2kg.pipeline.decoding import Decoder
from img2kg.pipeline.own_words import OwnWords
from img2kg.pipeline.store import result_store
from img2kg.scene import Extraction, Metadata, Scene
from img2kg.tally import log
from img2kg.vision.analysis import Analysis, Embedding, Faint

# A file can change again within one tick of its clock (FAT's is 2 s) and keep its times.
SETTLED_NS = 3 * 10**9

_LAYOUT = FORMAT, "msgpack"  # of a stored scene
_SCENES = msgspec.msgpack.Decoder(Scene)
_EXTRAS = msgspec.msgpack.Decoder(tuple[Embedding | None, Faint])


def digest(stream: BufferedReader) -> str:
    """The SHA-256 of a whole file."""
    stream.seek(0)
    return hashlib.file_digest(stream, "sha256").hexdigest()


def given_digest(given: Scene) -> str:
    """A hash of all in a user's row that bears on the result."""
    return _key(given.width, given.height, given.objects).hex()


def without_position(metadata: Metadata) -> Metadata:
    return metadata.replace(latitude=None, longitude=None)


class Result(NamedTuple):
    """A job's scene, with no position, and what it was decoded from."""

    scene: Scene
    candidates: bytes
    extras: bytes  # the rest of its analysis

    def analysis(self) -> Analysis:
        return Analysis(_parse(self.candidates), *_EXTRAS.decode(self.extras))


class Results:
    """One extraction's view of the cache. Thread-safe. Holds no path and no file name.

    It keeps each photo's candidate facts and vectors, so that another `decoder` or other
    `own_words` run no image model. It keeps the decoded facts too, so that a rerun is quick.
    With no `decoder`, it gives the candidates.
    """

    def __init__(
        self,
        extraction: Extraction,
        decoder: Decoder | None,
        own_words: OwnWords | None = None,
        *,
        lasting: bool,
    ) -> None:
        if lasting and not is_writable("results"):
            log.warning("The cache %s is read-only, so results are not kept", cache_root())
        self._store = result_store(lasting=lasting)
        self._decoder, self._own_words = decoder, own_words
        self._made_by = _key(extraction, DECODING_VERSION, _LAYOUT)
        identities = (step and step.identity for step in (decoder, own_words))
        self._decoded_by = _key(self._made_by, *identities)
        self._named_by = _key(self._made_by, own_words.identity) if own_words else self._made_by

    def close(self) -> None:
        self._store.close()

    def known_sha256(self, path: Path) -> str | None:
        """The file's hash without reading it, if it has not been touched since it was read."""
        try:
            known = self._store.get(_stamp(path)[0])
        except UnreadablePhoto:
            return None
        return known.hex() if known else None

    def sha256(self, path: Path) -> str:
        """Read the file for its hash."""
        stamp, changed = _stamp(path)
        settled = abs(time.time_ns() - changed) > SETTLED_NS
        with reading(path) as stream:
            sha256 = digest(stream)
        if settled:
            self._store.put(stamp, bytes.fromhex(sha256))
        return sha256

    def result(self, key: str) -> Result | None:
        extras = self._store.get(_key("extras", self._made_by, key))
        if extras is None:
            return None
        candidates = self._store.get(_key(self._named_by, key))
        if candidates and self._decoder and (scene := self._get(_key(self._decoded_by, key))):
            return Result(scene, candidates, extras)
        found = self._store.get(_key(self._made_by, key))
        return self._decoded(key, found, extras) if found else None

    def keep(self, key: str, analysis: Analysis) -> Result:
        """Store what the models found. Returns what `result` will, so reruns give equal bytes."""
        scene, extras = analysis.scene, msgspec.msgpack.encode((analysis.embedding, analysis.faint))
        found = _packed(scene.replace(metadata=without_position(scene.metadata)))
        self._store.put(_key("extras", self._made_by, key), extras)
        self._store.put(_key(self._made_by, key), found)
        return self._decoded(key, found, extras)

    def _decoded(self, key: str, found: bytes, extras: bytes) -> Result:
        result = Result(_parse(found), found, extras)
        if self._own_words:
            named = _packed(self._own_words(result.analysis()))
            self._store.put(_key(self._named_by, key), named)
            result = Result(_parse(named), named, extras)
        if self._decoder is None:
            return result
        scene = self._put(_key(self._decoded_by, key), self._decoder(result.scene))
        return result._replace(scene=scene)

    def full_metadata(self, path: Path, sha256: str) -> Metadata:
        """Metadata with the position, which thus enters the cache only when it is asked for."""
        key = _key("metadata", DECODING_VERSION, _LAYOUT, sha256)
        if known := self._get(key):
            return known.metadata
        with reading(path) as stream:
            metadata = read_header(stream)
        return self._put(key, Scene(metadata=metadata)).metadata

    def _get(self, key: bytes) -> Scene | None:
        value = self._store.get(key)
        return _parse(value) if value else None

    def _put(self, key: bytes, scene: Scene) -> Scene:
        value = _packed(scene)
        scene = _parse(value)
        self._store.put(key, value)
        return scene


def _packed(scene: Scene) -> bytes:
    """The scene as a scene file would give it back, in a form that is quicker to read."""
    return msgspec.msgpack.encode(from_row(json.loads(json.dumps(to_row(scene, Path()))), Path()))


def _parse(value: bytes) -> Scene:
    return _SCENES.decode(value)


def _stamp(path: Path) -> tuple[bytes, int]:
    """A key that changes whenever the file does, and when that last happened.

    Photo editors can keep a file's size and modification time, but not its change time.
    """
    with as_unreadable(path):
        status = path.stat()
    times = status.st_mtime_ns, status.st_ctime_ns
    return _key("file", str(path), status.st_ino, status.st_size, times), status.st_ctime_ns


def _key(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()
