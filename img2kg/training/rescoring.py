"""Fitting the rescorer, on the detector's objects in photos where people judged every pair."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import permutations

import torch
from torch import Tensor
from torch.nn import functional as F

from img2kg.knowledge.ontology import builtin
from img2kg.pipeline.entries import interaction_prompt
from img2kg.pipeline.own_words import prompt_vectors
from img2kg.scene import Scene
from img2kg.training import trials
from img2kg.training.fitting import minimise
from img2kg.training.labelling import Labelling
from img2kg.training.sources import Source
from img2kg.training.trials import ModelPredictor
from img2kg.vision.configs import RescoringConfig
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.relations.rescoring import ACTOR, BLIND, HOPELESS, SIGHTED, Rescorer
from img2kg.words import plain

SPLITS = ("train", "val")
_LEAST_FACTS = 50  # true ones, in photos that the detector can be tried on
_LEAST_EXAMPLES = 3  # of a person doing one thing to one class, for it to have its own caption


def detectable(source: Source) -> list[Scene]:
    """The rows with a photo, and with no class that the calibrating detector lacks."""
    known = set(CLASSES.values())
    scenes = (scene for scene in source.scenes(*SPLITS) if scene.image)
    return [scene for scene in scenes if all(plain(o.label) in known for o in scene.objects)]


def plan_rescoring(
    labelled: Iterable[tuple[Source, Labelling]], relations: Collection[str]
) -> RescoringConfig | None:
    """What these sources can teach of the `relations`, if they have enough photos."""
    pictured: Counter[str] = Counter()
    examples: Counter[tuple[str, str]] = Counter()
    for source, labelling in labelled:
        for scene in detectable(source):
            pictured.update(n for _, n, _ in labelling.named_facts(scene) if n in relations)
        for scene in source.scenes("train") if pictured else ():
            labels = [plain(thing.label) for thing in scene.objects]
            facts = labelling.named_facts(scene)
            examples.update((name, labels[o]) for s, name, o in facts if labels[s] == ACTOR)
    if pictured.total() < _LEAST_FACTS:
        return None
    usual = (key for key, count in examples.items() if count >= _LEAST_EXAMPLES)
    captions = {key for key in usual if key[0] in pictured} | {(name, "") for name in pictured}
    return RescoringConfig(sorted(pictured), sorted(captions))


def caption_vectors(config: RescoringConfig) -> Tensor:
    return prompt_vectors([interaction_prompt(*caption, builtin()) for caption in config.captions])


def fit_rescorer(
    predictor: ModelPredictor,
    rescorer: Rescorer,
    photos: Iterable[tuple[Labelling, Scene, Scene]],
) -> None:
    """Set its weights from each (labelling, labelled, detected) photo."""
    rows = [row for photo in photos for row in _judged(predictor, rescorer, *photo)]
    if not rows:
        return
    features, columns, sighted, true = (torch.cat(part) for part in zip(*rows, strict=True))
    for case, (kept, width) in enumerate([(torch.ones_like(sighted), BLIND), (sighted, SIGHTED)]):
        fitted = _regression(features[kept, :width], columns[kept], true[kept], rescorer.relations)
        rescorer.weights[case, :width], rescorer.biases[case] = fitted


def _judged(
    predictor: ModelPredictor,
    rescorer: Rescorer,
    labelling: Labelling,
    labelled: Scene,
    detected: Scene,
) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
    """The photo's possible facts: features, columns, whether SigLIP has a say, and the truth."""
    things, names, scorer = detected.objects, rescorer.relations, predictor.scorer
    subjects = trials.judged_subjects(labelling, labelled, detected)
    subjects = {at for at in subjects if not things[at].weak}
    if len(things) < 2 or not subjects:
        return
    log_odds = scorer.score_all(scorer.pairs_of(detected)).truth[..., scorer.columns_of(rescorer)]
    chances, hopeful = log_odds.sigmoid().tolist(), (log_odds > HOPELESS).tolist()
    cells = [
        (s, o, column)
        for s, o in permutations(range(len(things)), 2)
        for column, name in enumerate(names)
        if s in subjects and name in labelling.named and hopeful[s][o][column]
    ]
    if not cells:
        return
    cells.sort(key=lambda c: -chances[c[0]][c[1]][c[2]] * things[c[1]].certainty)
    true = trials.true_facts(labelling, labelled, names)
    facts = [(s, names[column], o) for s, o, column in cells]
    taken = torch.tensor(trials.match_facts(detected, facts, labelled, true))
    sight = predictor.analyser.sight(detected, trials.photo_of(detected))
    features = rescorer.features(log_odds, things, predictor.plan.object_threshold, sight).cpu()
    sighted = torch.tensor([bool(sight) and things[s].label == ACTOR for s, _, _ in cells])
    index = torch.tensor(cells)
    yield features[index.unbind(1)], index[:, 2], sighted, taken >= 0


def _regression(
    features: Tensor, columns: Tensor, true: Tensor, relations: Sequence[str]
) -> tuple[Tensor, Tensor]:
    """Weights, and a bias for each relation, that correct the log-odds in the first feature."""
    weights = torch.zeros(features.shape[1], requires_grad=True)
    shared, own = (
        torch.zeros(1, requires_grad=True),
        torch.zeros(len(relations), requires_grad=True),
    )

    def loss() -> Tensor:
        log_odds = features[:, 0] + features @ weights + shared + own[columns]
        total = F.binary_cross_entropy_with_logits(log_odds, true.float(), reduction="sum")
        return total + weights.square().sum() + own.square().sum() + shared.square().sum() / 10

    minimise(loss, [weights, shared, own])
    return weights.detach(), (shared + own).detach()
