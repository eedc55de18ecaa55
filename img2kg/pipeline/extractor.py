"""Photos in, scenes out."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from functools import cache as once
from functools import partial
from typing import Any, cast

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.ontology import Ontology, builtin
from img2kg.knowledge.subjects import read_subjects
from img2kg.photos.formats import UnreadablePhoto
from img2kg.pipeline.decoding import Decoder
from img2kg.pipeline.engine import Engine, Job, load_models
from img2kg.pipeline.given import boxed_photos
from img2kg.pipeline.inputs import FoundInput, Input, as_inputs, identify, is_path, sources
from img2kg.pipeline.own_words import own_words
from img2kg.pipeline.results import Result, Results
from img2kg.pipeline.run import Outcome, Report, Run, missing, resolve
from img2kg.progress import track
from img2kg.vision.analysis import Analysis
from img2kg.vision.settings import Settings, plan


class Extractor:
    """Finds photos' objects, relations and concepts. The keywords are `extract`'s options.

    The models load when a photo first needs them, and stay loaded. With `cache=False` nothing is
    read from the result cache or left in it. `progress` shows a bar, if stderr is a terminal.
    `ontology` gains the SKOS among the `concepts` files: give it to `write` or `to_graph`.
    """

    def __init__(
        self,
        *,
        detector: StrPath | None = None,
        boxes: StrPath | None = None,
        relations: StrPath | None = None,
        device: str = "auto",
        exact: bool = False,
        papers: bool = False,
        deictic: str | None = None,
        object_threshold: float | None = None,
        min_confidence: float | None = None,
        ontology: Ontology | None = None,
        concepts: StrPath | Iterable[StrPath] = (),
        gps: bool = False,
        cache: bool = True,
        ray: str | None = None,
        progress: bool = False,
    ) -> None:
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise Img2kgError(f"the minimum confidence {min_confidence} is not between 0 and 1")
        settings = Settings(
            detector=detector,
            relations=relations,
            device=device,
            exact=exact,
            papers=papers,
            deictic=deictic,
            object_threshold=object_threshold,
            given_boxes=boxes is not None,
        )
        files = [concepts] if isinstance(concepts, str | os.PathLike) else list(concepts)
        if papers and files:
            raise Img2kgError("the papers' pipeline has no concepts: leave out --concepts")
        subjects = read_subjects(*files)
        self.ontology = (ontology or builtin()).extended(subjects.skos)
        self.own_words = None if papers else own_words(self.ontology, subjects.terms, lasting=cache)
        self._cluster = None
        if ray is not None:
            from img2kg.pipeline.cluster import Cluster

            self._cluster = Cluster(ray, settings)
        self.plan = self._cluster.plan if self._cluster else plan(settings)
        self.models = once(partial(load_models, self.plan))
        self.decoder = Decoder(
            self.plan.thresholds,
            min_confidence,
            self.ontology,
            self.plan.concept_threshold,
            unsaid=self.ontology.displaced_relations if relations is None else frozenset(),
        )
        self._boxes, self._gps, self._cache, self._progress = boxes, gps, cache, progress

    def extract(self, inputs: Input | Iterable[Input] = ()) -> Run:
        """A scene for each photo in these files, folders, PIL images and arrays, in their order.

        Lazy: work starts with the first scene asked for, and runs a few photos ahead. Memory does
        not grow with the number of photos. A scene is in the cache before it is yielded.

        With `boxes`, the scenes are that file's rows, which are all held in memory. The inputs, if
        any, are the files and folders in which to look for their photos.
        """
        return self._run(inputs, self.decoder)

    def candidates(self, inputs: Input | Iterable[Input] = ()) -> Run:
        """As `extract`, but each scene has all that the models offer, before `decoder` chooses."""
        return self._run(inputs, None)

    def _run(self, inputs: Input | Iterable[Input], decoder: Decoder | None) -> Run:
        report = Report()
        outcomes = self._outcomes(as_inputs(inputs), decoder, report)
        return Run(outcomes, report, has_vectors=not self.plan.papers)

    def _outcomes(
        self, inputs: Iterable[Input], decoder: Decoder | None, report: Report
    ) -> Generator[Outcome, None, None]:
        found, total = self._sources(inputs)

        def shown[T](items: Iterable[T], doing: str) -> Iterable[T]:
            return track(items, doing, "photos", total) if self._progress else items

        def photos() -> Iterator[Job | UnreadablePhoto]:
            return identify(found(), results, gps=self._gps)

        def keep(key: str, analysis: Analysis) -> Result:
            kept = results.keep(key, analysis)
            with counting:
                report.analysed += 1
            return kept

        counting = threading.Lock()
        results = Results(self.plan.extraction, decoder, self.own_words, lasting=self._cache)
        with closing(results), closing(Engine(self.models, keep)) as engine:
            submit: Callable[[Job], Future[Result]] = engine.submit
            if self._cluster:  # it fills the cache, and what is missing after that has failed
                jobs = missing(shown(photos(), "Reading"), results)
                submit = self._cluster.analyse(jobs, keep, progress=self._progress)
            yield from shown(resolve(photos(), results, submit), "Extracting")

    def _sources(
        self, inputs: Iterable[Input]
    ) -> tuple[Callable[[], Iterable[FoundInput]], int | None]:
        """What gives the sources for each pass, and their number if a bar can know it."""
        if self._boxes is not None or self._cluster:  # a cluster takes two passes
            inputs = list(inputs)
            if not all(map(is_path, inputs)):
                raise Img2kgError("given boxes and Ray clusters need files, not images in memory")
        if self._boxes is not None:
            boxed = boxed_photos(self._boxes, cast(list[StrPath], inputs))
            return lambda: boxed, len(boxed)
        countable = self._progress and not isinstance(inputs, Iterator)
        return partial(sources, inputs), sum(1 for _ in sources(inputs)) if countable else None


def extract(inputs: Input | Iterable[Input] = (), **options: Any) -> Run:
    """A lazy iterator of scenes, one for each photo in these files, folders and images.

    Takes the options of `Extractor`, which is the better choice for repeated calls.
    """
    return Extractor(**options).extract(inputs)
