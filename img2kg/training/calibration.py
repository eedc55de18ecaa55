"""Making confidences match accuracy, and choosing the default thresholds, on `val`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional as F

from img2kg.errors import Img2kgError
from img2kg.progress import track
from img2kg.scene import Scene
from img2kg.training import trials
from img2kg.training.box_scores import fitted_threshold
from img2kg.training.fitting import minimise
from img2kg.training.labelling import Labelling
from img2kg.training.metrics import lowest_threshold
from img2kg.training.rescoring import detectable, fit_rescorer
from img2kg.training.sources import Source
from img2kg.training.trials import ModelPredictor, Photos, Trials
from img2kg.vision.relations.rescoring import Rescorer
from img2kg.vision.settings import Settings

# What the default thresholds aim at. With detected boxes, a loose box counts as a mistake.
PRECISION, DETECTED_PRECISION = 0.9, 0.8
USEFUL = 0.75  # a relation with less precision than this is left out
_LEAST_HITS = 4


def calibrate(
    predictor: ModelPredictor,
    labelled: Sequence[tuple[Source, Labelling]],
    references: Sequence[int],
) -> None:
    """Set the model's calibration and thresholds. Relation r is judged by source `references[r]`.

    Each relation is fitted on true boxes, which is what `--boxes` gets. A rescorer is then fitted
    on detected boxes, since a fact about a wrong box is a wrong fact.
    """
    model = predictor.scorer.model
    evidence = _fit_true_boxes(predictor, labelled, references)
    thresholds: dict[str, float] = {}
    for number in sorted(set(references)):
        columns = [model.columns[n] for n in model.config.thresholds if n not in model.rescored]
        judged = {model.names[c]: evidence[c] for c in columns if references[c] == number}
        if judged:
            least = _threshold(np.concatenate(list(judged.values())), PRECISION)
            thresholds |= {
                name: least
                for name, rows in judged.items()
                if _is_useful(rows, least) and not rows["true"].all()  # or nothing tested it
            }
    if rescorer := model.heads[0].rescorer:
        numbers = {references[model.columns[name]] for name in rescorer.relations}
        thresholds |= _fit_detected(predictor, rescorer, [labelled[n] for n in sorted(numbers)])
    model.config.thresholds = thresholds


def _fit_true_boxes(
    predictor: ModelPredictor,
    labelled: Sequence[tuple[Source, Labelling]],
    references: Sequence[int],
) -> list[Trials]:
    """Fit each relation on `val`, and return its trials as they then stand."""
    model, rules = predictor.scorer.model, predictor.scorer.rules
    scales, shifts = predictor.scorer.calibration
    given: dict[int, Trials] = {}
    for number in sorted(set(references)):
        source, labelling = labelled[number]
        scenes = track(source.scenes("val"), f"Calibrating on {source.name}", "rows")
        given[number] = trials.with_true_boxes(predictor, labelling, scenes)

    evidence = []
    for column, name in enumerate(model.names):
        wordings = [column, model.columns.get(rules.converse(name) or name, column)]
        rows = given[references[column]]
        rows = rows[np.isin(rows["relation"], wordings)]
        scales[column], shifts[column] = fitted = platt(rows)
        evidence.append(_rescaled(rows, *fitted))
    return evidence


def _fit_detected(
    predictor: ModelPredictor, rescorer: Rescorer, labelled: Sequence[tuple[Source, Labelling]]
) -> dict[str, float]:
    """Fit the rescorer, and return the thresholds of its relations.

    Few rows have a photo, and it has few weights, so it takes `train` as well as `val`.
    """
    detected = [(one, predictor.detect_all(detectable(source))) for source, one in labelled]
    fit_rescorer(predictor, rescorer, ((one, *p) for one, photos in detected for p in photos))
    related = [(one, _judged(one, trials.related(predictor, photos))) for one, photos in detected]
    facts, photos = (
        np.concatenate([judge(predictor.names, *source) for source in related])
        for judge in (trials.end_to_end, trials.by_photo)
    )
    columns = {name: predictor.names.index(name) for name in rescorer.relations}
    least = _threshold(facts[np.isin(facts["relation"], [*columns.values()])], DETECTED_PRECISION)
    thresholds = {}
    for name, column in columns.items():  # one that is easily mistaken needs more
        rows = photos[photos["relation"] == column]
        own = lowest_threshold(rows["confidence"], rows["true"], USEFUL, least)
        if _is_useful(rows, own):
            thresholds[name] = own
    return thresholds


def _judged(labelling: Labelling, photos: Photos) -> Photos:
    """The photos, with only those of our facts that people's labels can judge."""

    def kept(labelled: Scene, detected: Scene) -> Scene:
        subjects = trials.judged_subjects(labelling, labelled, detected)
        return detected.replace(
            relations=tuple(r for r in detected.relations if r.subject in subjects)
        )

    return [(labelled, kept(labelled, detected)) for labelled, detected in photos]


def _threshold(rows: Trials, precision: float) -> float:
    """Calibrated confidences are steadier evidence of precision than a few verdicts are."""
    return lowest_threshold(rows["confidence"], rows["confidence"], precision)


def _is_useful(rows: Trials, threshold: float) -> bool:
    asserted = rows["true"][rows["confidence"] >= threshold]
    return bool(asserted.sum() >= _LEAST_HITS and asserted.mean() >= USEFUL)


def fit_object_threshold(sources: Sequence[Source], settings: Settings, split: str) -> float:
    """The detector's threshold. Every object of its classes must be labelled in these photos."""
    scenes = (scene for source in sources for scene in source.scenes(split, held_out=True))
    photos = [scene for scene in scenes if scene.image]
    found = [scene for _, scene in ModelPredictor(settings).detect_all(photos, threshold=0.5)]
    if not any(scene.objects for scene in found):
        paths = ", ".join(str(source.path) for source in sources)
        raise Img2kgError(f"{paths}: no `{split}` row has a photo in which anything is detected")
    return fitted_threshold(photos, found)


def platt(rows: Trials) -> tuple[float, float]:
    """The scale and shift of the logits that fit the verdicts best. Few rows move them little."""
    logits = torch.from_numpy(rows["confidence"].copy()).logit(1e-12)
    true = torch.from_numpy(rows["true"].copy()).double()
    change = torch.zeros(2, dtype=torch.float64, requires_grad=True)

    def loss() -> torch.Tensor:
        moved = logits * change[0].exp() + change[1]
        total = F.binary_cross_entropy_with_logits(moved, true, reduction="sum")
        return total + 2 * change[0] ** 2 + change[1] ** 2

    minimise(loss, [change], steps=50)
    return change[0].exp().item(), change[1].item()


def _rescaled(rows: Trials, scale: float, shift: float) -> Trials:
    logits = torch.from_numpy(rows["confidence"].copy()).logit(1e-12)
    rows = rows.copy()
    rows["confidence"] = (logits * scale + shift).sigmoid().numpy()
    return rows
