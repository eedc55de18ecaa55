"""One pass over some photos: their scenes in order, and an account of what became of each."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

from img2kg.errors import Img2kgError
from img2kg.photos.formats import UnreadablePhoto
from img2kg.pipeline.engine import Job
from img2kg.pipeline.given import say_misfits
from img2kg.pipeline.inputs import finished, in_order, skipped
from img2kg.pipeline.results import Result, Results
from img2kg.scene import Scene
from img2kg.tally import Tally, log
from img2kg.vision.analysis import Analysis

# How far past an unfinished photo to look for more work among the cached ones.
_AHEAD = 1000

Outcome = Result | UnreadablePhoto


@dataclass
class Report:
    """What a run has done so far."""

    photos: int = 0
    analysed: int = 0  # the others were in the cache, or are copies of an analysed one
    objects: int = 0
    relations: int = 0
    concepts: int = 0
    skipped: list[UnreadablePhoto] = field(default_factory=list)


class Run(Iterator[Scene]):
    """A lazy iterator of scenes, whose `report` fills as it is consumed.

    A file that cannot be read gives no scene: it joins `report.skipped`, and the logger "img2kg"
    warns of it. If no file gave a scene, the iteration ends with Img2kgError.
    """

    def __init__(
        self, outcomes: Generator[Outcome, None, None], report: Report, *, has_vectors: bool
    ) -> None:
        self._outcomes, self.report, self.has_vectors = outcomes, report, has_vectors
        self._last: Result | None = None

    def __next__(self) -> Scene:
        report = self.report
        for outcome in self._outcomes:
            if isinstance(outcome, Result):
                self._last, scene = outcome, outcome.scene
                report.photos += 1
                report.objects += len(scene.objects)
                report.relations += len(scene.relations)
                report.concepts += len(scene.concepts)
                if (pages := scene.metadata.pages or 1) > 1:
                    log.warning("%s has %d pages: only the first was read", scene.name, pages)
                return scene
            # A copy, as the original's traceback holds on to the picture.
            report.skipped.append(UnreadablePhoto(outcome.path, outcome.reason, outcome.name))
            log.warning("Skipped %s", str(outcome))
        if report.skipped and not report.photos:
            raise Img2kgError(f"no photo could be read ({len(report.skipped):,} skipped)")
        raise StopIteration

    def analysis(self) -> Analysis:
        """The candidates and vectors behind the scene that was last given."""
        assert self._last
        return self._last.analysis()

    def close(self) -> None:
        """Stop early. The batches in flight finish, and are cached."""
        self._outcomes.close()


def missing(photos: Iterable[Job | UnreadablePhoto], results: Results) -> list[Job]:
    """One job for each content that the cache lacks."""
    jobs = (photo for photo in photos if isinstance(photo, Job))
    return list({job.key: job for job in jobs if not results.result(job.key)}.values())


def resolve(
    photos: Iterable[Job | UnreadablePhoto],
    results: Results,
    submit: Callable[[Job], Future[Result]],
) -> Iterator[Outcome]:
    """Each photo's scene, in order: from the cache, from a copy in flight, or by `submit`."""
    in_flight: dict[str, Future[Result]] = {}

    def start(photo: Job | UnreadablePhoto) -> tuple[Job | UnreadablePhoto, Future[Result]]:
        if isinstance(photo, UnreadablePhoto):
            return photo, finished(Result(Scene(), b"", b""))
        future = in_flight.get(key := photo.key)
        if future is None and (known := results.result(key)):
            future = finished(known)
        elif future is None:
            future = in_flight[key] = submit(photo)
        return photo._replace(picture=None), future

    with Tally("boxes") as misfits:
        for photo, future in in_order(map(start, photos), _AHEAD):
            if isinstance(photo, UnreadablePhoto):
                yield photo
            else:
                yield _outcome(photo, future, misfits)
                in_flight.pop(photo.key, None)


def _outcome(photo: Job, future: Future[Result], misfits: Tally) -> Outcome:
    try:
        result = future.result()
    except UnreadablePhoto as problem:  # perhaps that of a copy, so name this file
        return skipped(photo.file, problem.reason, photo.row) if photo.file else problem
    scene = result.scene
    image, name = photo.file or (None, None)
    if photo.row:
        assert scene.width and scene.height
        say_misfits(photo.row, (scene.width, scene.height), misfits)
        scene = scene.replace(id=photo.row.scene.id, split=photo.row.scene.split)
    metadata = photo.metadata or scene.metadata
    scene = scene.replace(image=image, name=name, sha256=photo.sha256, metadata=metadata)
    return result._replace(scene=scene)
