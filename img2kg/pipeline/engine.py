"""Threads that decode photos ahead of the models, and threads that run the models in batches."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from img2kg.errors import Img2kgError
from img2kg.formats.cocofile import Row
from img2kg.photos.decode import Picture, decode
from img2kg.photos.finding import Found
from img2kg.photos.formats import reading
from img2kg.pipeline.given import fitted
from img2kg.pipeline.results import digest, given_digest
from img2kg.scene import Metadata, SceneObject
from img2kg.vision.analysis import Analysis
from img2kg.vision.settings import Plan
from img2kg.vision.sizes import input_size

if TYPE_CHECKING:
    from img2kg.vision.analyser import Analyser


class Job(NamedTuple):
    """One photo to analyse: a file that should have this hash, or a picture already decoded."""

    sha256: str
    file: Found | None = None
    picture: Picture | None = None
    row: Row | None = None  # the user's own boxes
    metadata: Metadata | None = None  # given where the cached scene's would not do

    @property
    def key(self) -> str:
        """Jobs with equal keys have equal results."""
        return self.sha256 + (given_digest(self.row.scene) if self.row else "")


class _Decoded(NamedTuple):
    key: str
    picture: Picture
    objects: tuple[SceneObject, ...] | None  # None leaves them to the detector
    result: Future[Any]


def load_models(plan: Plan) -> "Analyser":
    """Imports torch and the ontology only now, so a run that finds all in the cache does not."""
    from img2kg.knowledge.ontology import relation_rules
    from img2kg.vision.analyser import Analyser

    return Analyser(plan, relation_rules())


class Engine[Kept]:
    """Analyses the photos of jobs. One thread submits; `close` ends the others.

    `models` is first called when a photo has decoded, so unreadable files load no model. `keep`
    gets each key and analysis as its batch ends, in any order, and returns the job's result.
    """

    def __init__(
        self, models: Callable[[], "Analyser"], keep: Callable[[str, Analysis], Kept]
    ) -> None:
        self._models, self._keep = models, keep
        self._analyser: Analyser | None = None
        self._decoded: queue.SimpleQueue[_Decoded] = queue.SimpleQueue()

    def submit(self, job: Job) -> Future[Kept]:
        """Waits while enough pictures are in memory. A bad file fails with UnreadablePhoto."""
        result: Future[Kept] = Future()
        if self._analyser is None:
            try:
                job = job._replace(picture=_prepare(job)[0])
            except Img2kgError as error:
                result.set_exception(error)
                return result
            self._start(self._models())  # on this thread, where Ctrl-C can stop it
        self._room.acquire()
        result.add_done_callback(lambda _: self._room.release())
        self._decoders.submit(self._decode, job, result)
        return result

    def close(self) -> None:
        """Let the batches in flight finish and be kept, and drop the other jobs."""
        if self._analyser is not None:
            self._analysers.shutdown(wait=False, cancel_futures=True)
            self._decoders.shutdown(cancel_futures=True)
            self._analysers.shutdown()

    def _start(self, analyser: "Analyser") -> None:
        # Room for a batch in each worker, and for its next one to be decoded meanwhile.
        self._room = threading.Semaphore(2 * analyser.workers * analyser.batch_size)
        self._decoders = ThreadPoolExecutor(
            min(analyser.workers * analyser.batch_size, 32), "img2kg-decode"
        )
        self._analysers = ThreadPoolExecutor(analyser.workers, "img2kg-analyse")
        self._analyser = analyser

    def _decode(self, job: Job, result: Future[Kept]) -> None:
        try:
            self._decoded.put(_Decoded(job.key, *_prepare(job), result))
            self._analysers.submit(self._analyse)
        except BaseException as error:
            result.set_exception(error)

    def _analyse(self) -> None:
        """One batch of whatever is decoded by now. An earlier call may have taken it all."""
        analyser = self._analyser
        assert analyser is not None
        batch: list[_Decoded] = []
        with suppress(queue.Empty):
            while len(batch) < analyser.batch_size:
                batch.append(self._decoded.get_nowait())
        if not batch:
            return
        try:
            photos = [(item.picture.image, item.picture.size) for item in batch]
            given = [item.objects for item in batch if item.objects is not None]
            analyses = analyser.analyse(photos, given or None)
            for item, found in zip(batch, analyses, strict=True):
                scene = found.scene.replace(metadata=item.picture.metadata)
                item.result.set_result(self._keep(item.key, found._replace(scene=scene)))
        except BaseException as error:
            for item in batch:
                if not item.result.done():
                    item.result.set_exception(error)


def _prepare(job: Job) -> tuple[Picture, tuple[SceneObject, ...] | None]:
    """The picture, and the given objects as they fit it."""
    if job.picture:
        return job.picture, fitted(job.row.scene, job.picture.size) if job.row else None
    assert job.file
    with reading(job.file.path) as stream:
        picture = decode(stream, input_size)
        if digest(stream) != job.sha256:  # or the cache would give its facts to other content
            raise ValueError("the file changed during the run")
        return picture, fitted(job.row.scene, picture.size) if job.row else None
