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
from img2kg.training.sources import Source
from img2kg.training.trials import ModelPredictor, Trials
from img2kg.vision.settings import Settings
from img2kg.words import plain

# What the default thresholds aim at on `val`. With detected boxes, a loose box counts as a mistake.
PRECISION, DETECTED_PRECISION = 0.88, 0.8
USEFUL = 0.75  # a relation with less precision than this is left out
_LEAST_HITS = 5
_LEAST_DETECTED = 50


def calibrate(
    predictor: ModelPredictor,
    labelled: Sequence[tuple[Source, Labelling]],
    references: Sequence[int],
) -> None:
    """Set the model's calibration and thresholds. Relation r is judged by source `references[r]`.

    Each relation is fitted on true boxes. Those of a source that judges whole photos are then
    corrected together for detected boxes, since a fact about a wrong box is a wrong fact.
    """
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

    thresholds = {}
    for number in given:
        source, labelling = labelled[number]
        columns = [model.columns[name] for name in model.config.thresholds]
        columns = [column for column in columns if references[column] == number]
        if not columns:
            continue
        pooled = np.concatenate([evidence[column] for column in columns])
        photos = predictor.detect_all(_detectable(predictor, source) if labelling.whole else [])
        detected = trials.end_to_end(predictor, labelling, photos)
        detected = detected[np.isin(detected["relation"], columns) & (detected["confidence"] > 0)]
        wanted = PRECISION
        if detected["true"].sum() >= _LEAST_DETECTED:
            wanted = DETECTED_PRECISION
            scale, shift = platt(detected)
            pooled = _rescaled(detected, scale, shift)
            for column in columns:
                scales[column] *= scale
                shifts[column] = shifts[column] * scale + shift
                evidence[column] = _rescaled(evidence[column], scale, shift)
        # Calibrated confidences are steadier evidence of precision than a few verdicts are.
        threshold = lowest_threshold(pooled["confidence"], pooled["confidence"], wanted)
        for column in columns:
            rows = evidence[column]
            asserted = rows["true"][rows["confidence"] >= threshold]
            useful = asserted.sum() >= _LEAST_HITS and asserted.mean() >= USEFUL
            if useful and not rows["true"].all():
                thresholds[model.names[column]] = threshold
    model.config.thresholds = thresholds


def fit_object_threshold(sources: Sequence[Source], settings: Settings, split: str) -> float:
    """The detector's threshold. Every object of its classes must be labelled in these photos."""
    photos = [scene for source in sources for scene in _photos(source, split, held_out=True)]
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


def _detectable(predictor: ModelPredictor, source: Source) -> list[Scene]:
    known = set(predictor.detector.labels.values())
    return [s for s in _photos(source, "val") if all(plain(o.label) in known for o in s.objects)]


def _photos(source: Source, split: str, held_out: bool = False) -> list[Scene]:
    return [scene for scene in source.scenes(split, held_out=held_out) if scene.image]
