"""Scoring relations, beside the frequency baseline, and concepts on labelled data."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.progress import track
from img2kg.scene import Scene
from img2kg.tally import log, say_kinds
from img2kg.training import baseline, recall, trials
from img2kg.training.captions import (
    JudgedPhoto,
    judged_by_captions,
    judged_by_scenes,
    read_patterns,
)
from img2kg.training.concept_trials import concept_trials
from img2kg.training.labelling import Labelling, PredicateMap
from img2kg.training.metrics import calibration_error, calibration_interval, interval
from img2kg.training.sources import Source
from img2kg.training.trials import ModelPredictor, Predictor, Trials
from img2kg.vision.settings import Settings

TRUE_BOXES, END_TO_END, BY_PHOTO = "facts, true boxes", "facts, end to end", "facts, by photo"
CONCEPTS = "concepts"
ALL = "all"


class Score(NamedTuple):
    """One figure. `items` is how many facts it rests on; `low` and `high` span 95%."""

    data: str
    task: str
    relation: str
    measure: str
    items: int
    model: float | None
    low: float | None
    high: float | None
    baseline: float | None


def evaluate(
    sources: Sequence[Source],
    settings: Settings = Settings(),
    split: str = "test",
    only: Collection[str] = (),
) -> list[Score]:
    """Every score that the data allows. `only` limits them to those of some relations.

    Rows that name no split are all scored. The baseline counts the other rows of the same file.
    """
    predictor = ModelPredictor(settings)
    model, thresholds = predictor.scorer.model, predictor.plan.thresholds
    if unknown := set(only) - set(model.names):
        raise Img2kgError(
            f"the model has no {', '.join(sorted(unknown))}: it has {', '.join(model.names)}"
        )
    predicates = PredicateMap(predictor.scorer.rules, model.config.as_spelled)
    scores: list[Score] = []
    asserted: list[tuple[Trials, Trials]] = []
    for source in sources:
        scenes = list(source.scenes(split, held_out=True))
        if not scenes:
            log.warning("%s has no `%s` rows, so it is left out", source.path, split)
            continue
        if not only and not settings.papers:
            scores += _concept_scores(source.name, predictor, list(judged_by_scenes(source, split)))
        labelling = Labelling.of(source, predicates, source.scenes("train", "val", "test"), only)
        unscored = Counter(
            {name: n for name, n in labelling.named.items() if name not in model.names}
        )
        say_kinds(source.path, unscored, "relations that the model does not know")
        if not labelling.named and not labelling.denies:
            continue
        known = [name for name in ("train", "val") if name != split]
        trained_on = (scene for scene in source.scenes(*known) if scene.split)
        counted = baseline.Frequency(model.names, labelling, trained_on)
        photos = predictor.detect_all([scene for scene in scenes if scene.image])
        both: tuple[Predictor, Predictor] = predictor, counted
        name = source.name

        given: list[tuple[Scene, Scene | None]] = [(scene, None) for scene in scenes]
        ours, theirs = (
            recall.ranks(
                p, labelling, track(given + photos, f"Ranking {name}", "rows"), counted.has_seen
            )
            for p in both
        )
        for task in ours:
            scores += _recall_scores(name, task, ours[task], theirs[task])

        tasks = {}
        if labelling.denies or source.negatives != "none":
            tasks[TRUE_BOXES] = [
                trials.with_true_boxes(p, labelling, track(scenes, f"Scoring {name}", "rows"))
                for p in both
            ]
        if labelling.whole:
            related = [trials.related(p, photos) for p in both]
            for task, judge in (END_TO_END, trials.end_to_end), (BY_PHOTO, trials.by_photo):
                tasks[task] = [judge(model.names, labelling, seen) for seen in related]
        for task, (mine, base) in tasks.items():
            rows = _decided(mine, model.names, thresholds)
            base = _decided(base, model.names, dict.fromkeys(thresholds, baseline.THRESHOLD))
            scores += _fact_scores(name, task, model.names, rows, base)
            if len(rows) and (task == END_TO_END or not labelling.whole):
                rows["photo"] += 10**7 * len(asserted)
                base["photo"] += 10**7 * len(asserted)
                asserted.append((rows[rows["asserted"]], base[base["asserted"]]))
    if not scores:
        paths = ", ".join(str(source.path) for source in sources)
        raise Img2kgError(f"{paths}: no `{split}` row has a known relation or concept")
    if len(asserted) > 1:
        pooled, base = map(np.concatenate, zip(*asserted, strict=True))
        scores.append(_calibration_score((ALL, "facts", ALL), pooled, base))
    return scores


def evaluate_captions(
    files: Sequence[StrPath],
    patterns: StrPath,
    settings: Settings = Settings(),
    split: str = "test",
) -> list[Score]:
    """The scores of the concepts in `patterns`, as judged by the photos' captions."""
    if settings.papers:
        raise Img2kgError("the papers' pipeline has no concepts to score: leave out --papers")
    predictor = ModelPredictor(settings)
    compiled = read_patterns(patterns)
    scores: list[Score] = []
    for file in files:
        rows = judged_by_captions(file, compiled)
        photos = [row for row in rows if row.split in (split, None)]
        if not photos:
            raise Img2kgError(f"{file} has no `{split}` rows")
        scores += _concept_scores(Path(file).stem, predictor, photos)
    return scores


def _concept_scores(
    data: str, predictor: ModelPredictor, photos: Sequence[JudgedPhoto]
) -> Iterator[Score]:
    namer = predictor.analyser.namer
    labels = list(dict.fromkeys(label for photo in photos for label in photo.verdicts))
    if namer and labels:
        rows = concept_trials(namer, photos, labels)
        rows = _decided(rows, labels, dict.fromkeys(labels, predictor.plan.concept_threshold))
        yield from _fact_scores(data, CONCEPTS, labels, rows, rows[:0])


def _recall_scores(data: str, task: str, ours: Trials, theirs: Trials) -> Iterator[Score]:
    for k in ("k=1", "k=all"):
        for cut in recall.CUTS:
            for prefix, measure, rows in (
                ("", recall.recall, slice(None)),
                ("zero-shot ", recall.recall, ours["unseen"]),
                ("mean ", recall.mean_recall, slice(None)),
            ):
                key = data, f"{task} detection", ALL, f"{prefix}R@{cut}, {k}"
                yield _score(key, partial(measure, cut=cut, k=k), ours[rows], theirs[rows])


def _decided(rows: Trials, names: Sequence[str], thresholds: Mapping[str, float]) -> Trials:
    """The trials of the relations that may be asserted, and whether each one is."""
    limits = np.array([thresholds.get(name, np.inf) for name in names])[rows["relation"]]
    decided = np.zeros(len(rows), [*trials.TRIAL.descr, ("asserted", "?")])
    decided[list(trials.TRIAL.names or ())] = rows
    decided["asserted"] = rows["confidence"] >= limits
    assertable: Trials = decided[limits <= 1]
    return assertable


def _fact_scores(
    data: str, task: str, names: Sequence[str], ours: Trials, theirs: Trials
) -> Iterator[Score]:
    def right(rows: Trials) -> float:
        return float(((rows["confidence"] > 0.5) == rows["true"]).mean())

    for column in [-1, *np.unique(ours["relation"])] if len(ours) else []:
        a, b = (rows[(rows["relation"] == column) | (column < 0)] for rows in (ours, theirs))
        key = data, task, names[column] if column >= 0 else ALL
        yield _score(
            (*key, "precision"), lambda r: r["true"].mean(), a[a["asserted"]], b[b["asserted"]]
        )
        yield _score((*key, "recall"), lambda r: r["asserted"].mean(), a[a["true"]], b[b["true"]])
        if task == TRUE_BOXES:
            yield _score((*key, "accuracy"), right, a, b)
        if column < 0 and task != BY_PHOTO:  # a confidence is about two boxes
            yield _calibration_score(key, a[a["asserted"]], b[b["asserted"]])


def _calibration_score(key: tuple[str, str, str], ours: Trials, theirs: Trials) -> Score:
    def error(rows: Trials) -> float | None:
        return calibration_error(rows["confidence"], rows["true"]) if len(rows) else None

    low = high = None
    if len(ours):
        low, high = calibration_interval(ours["photo"], ours["confidence"], ours["true"])
    return Score(*key, "calibration error", len(ours), error(ours), low, high, error(theirs))


def _score(
    key: tuple[str, str, str, str], measure: Callable[[Trials], Any], ours: Trials, theirs: Trials
) -> Score:
    base = float(measure(theirs)) if len(theirs) else None
    if not len(ours):
        return Score(*key, 0, None, None, None, base)
    low, high = interval(ours["photo"], lambda drawn: measure(ours[drawn]))
    return Score(*key, len(ours), float(measure(ours)), low, high, base)
