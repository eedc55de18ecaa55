"""A trained relation model: calibrated confidences for the pairs of a scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.files import StrPath
from img2kg.scene import Relation, RelationRules, Scene
from img2kg.vision import geometry, modelfile
from img2kg.vision.decoding import leading_pairs
from img2kg.vision.deictic import DeicticMlp
from img2kg.vision.network import TEXT_WIDTH, Head, Pairs, standardise
from img2kg.vision.text import plain, vector_of
from img2kg.vision.vgg import FC7_WIDTH, Vgg16, roi_pool

DEICTIC = ("above", "below", "beside", "inFrontOf", "behind")  # the pair MLP's classes
LOWEST = 0.2  # no fact under this confidence is kept
LEAST_MENTION = 0.3
UNNAMED = "object"  # stands in for a missing label
_PAIRS_AT_ONCE = 4096  # each takes about 20 kB on its way through the network


class BoxScores(NamedTuple):
    """What labels and geometry say of every ordered pair of N objects, before calibration."""

    boxes: Tensor  # [N, 4]
    truth: Tensor  # [N, N, R] logits, equal for two wordings of one fact
    mention: Tensor  # [N, N, R] probabilities
    pairs: Pairs  # the network's inputs, with subject s and object o in row s * N + o
    text: Tensor  # [L, 384] the vectors of their labels


@dataclass(frozen=True)
class FactScorer:
    """One fact's log-odds as a function of conv5_3 maps [B, 512, h, w], all else held fixed."""

    without_pixels: float
    with_maps: Callable[[Tensor], Tensor]

    def __call__(self, maps: Tensor) -> Tensor:
        return self.with_maps(maps)


class RelationModel(nn.Module):
    """The relationship network and the deictic MLP, with their calibration.

    `about` is what the model file says of itself. A relation is scored by the last of its `heads`
    that lists it. `deictic` chooses who decides the deictic relations: "boxes" (the
    relationship network), "mlp", or "both".
    """

    text: Tensor  # [L, 384] the vectors of `about["labels"]`
    calibration: Tensor  # [2 * R] a scale for each relation's logit, then a shift
    converse: Tensor  # [R] each relation as seen from its object, or -1
    route: Tensor  # [R] each relation's place among the outputs of all heads

    def __init__(self, about: dict[str, Any], rules: RelationRules, deictic: str = "both") -> None:
        super().__init__()
        self.about, self.deictic = about, deictic
        outputs = [name for head in about["heads"] for name in head["relations"]]
        route = {name: place for place, name in enumerate(outputs) if name}
        self.names: list[str] = list(route)
        self.rules = RelationRules() if about["as_spelled"] else rules
        self.columns = {name: column for column, name in enumerate(self.names)}
        self._rows = {label: row for row, label in enumerate(about["labels"])}
        count = len(self.names)
        self.heads = [Head(len(head["relations"]), head["branches"]) for head in about["heads"]]
        self.network = nn.ModuleList(self.heads)
        self.mlp = DeicticMlp(3 * FC7_WIDTH, len(DEICTIC)) if about["deictic"] else None
        self.register_buffer("text", torch.zeros(len(self._rows), TEXT_WIDTH))
        self.register_buffer("calibration", torch.tensor([1.0] * count + [0.0] * count))
        converse = [self.columns.get(self.rules.converse(name) or "", -1) for name in self.names]
        self.register_buffer("converse", torch.tensor(converse), persistent=False)
        self.register_buffer("route", torch.tensor(list(route.values())), persistent=False)

    @classmethod
    def load(cls, path: StrPath, rules: RelationRules, deictic: str = "both") -> Self:
        state, about = modelfile.load(path, "relations")
        model = cls(about, rules, deictic)
        model.load_state_dict(state)
        return model.eval().requires_grad_(False)

    def save(self, path: StrPath) -> None:
        modelfile.save(path, "relations", self.state_dict(), self.about)

    @property
    def sees_pixels(self) -> bool:
        return self.mlp is not None or any(head.visual is not None for head in self.heads)

    @cached_property
    def vgg(self) -> Vgg16:
        return Vgg16.pretrained().to(self.text.device)

    def words_for(self, scene: Scene) -> list[str]:
        """What the model reads of each object's label."""
        return [plain(self.rules.class_label(thing.label)) or UNNAMED for thing in scene.objects]

    def knows(self, word: str) -> bool:
        """Whether the model file holds this word's vector, so that no text model is needed."""
        return word in self._rows

    def score_boxes(self, scene: Scene) -> BoxScores:
        """Time and memory grow with the square of the objects."""
        device, count = self.text.device, len(scene.objects)
        words = self.words_for(scene)
        used = sorted(set(words))
        labels = torch.tensor([used.index(word) for word in words])
        boxes, aspect = geometry.unit_boxes(scene)
        ends = torch.cartesian_prod(torch.arange(count), torch.arange(count))
        rivalry = geometry.rivalry(boxes, labels).flatten(0, 1)
        parts = boxes[ends], torch.full((len(ends),), aspect), labels[ends], rivalry
        pairs, text = Pairs(*(part.to(device) for part in parts)), self._vectors(used)
        logits = text.new_empty(2, len(ends), len(self.names))
        for start in range(0, len(ends), _PAIRS_AT_ONCE):
            rows = slice(start, start + _PAIRS_AT_ONCE)
            by_head = [torch.stack(head.pairs(pairs.at(rows), text)[:2]) for head in self.heads]
            logits[:, rows] = torch.cat(by_head, 2)[..., self.route]
        truth, mention = logits.unflatten(1, (count, count))
        truth = self._tied(truth, truth.transpose(0, 1))
        return BoxScores(boxes.to(device), truth, mention.sigmoid(), pairs, text)

    def log_odds(self, scores: BoxScores, ends: Tensor, fc7: Tensor | None) -> Tensor:
        """Calibrated log-odds [P, R] for the pairs `ends` [P, 2], with their FC-7 or without."""
        subjects, targets = ends.unbind(1)
        logits = scores.truth[subjects, targets]
        if fc7 is None:
            return self._calibrated(logits)
        logits = logits + self._tied(
            self._from_pixels(fc7, scores, subjects, targets),
            self._from_pixels(fc7[:, [1, 0, 2]], scores, targets, subjects),
        )
        weight = self.about["deictic"]["weight"] if self.mlp and self.deictic == "both" else 0
        if not weight and self.deictic != "mlp":
            return self._calibrated(logits)
        votes = self.deictic_votes(fc7)
        columns = [self.columns[name] for name in DEICTIC]
        logits[:, columns] += weight * (votes - votes.mean(1, True))
        logits = self._calibrated(logits)
        if self.deictic == "mlp":
            logits[:, columns] = votes.exp().logit(1e-6)
        return logits

    def deictic_votes(self, fc7: Tensor) -> Tensor:
        """The MLP's log-probabilities [P, 5], from the pair read both ways round."""
        assert self.mlp is not None
        both = self.mlp(standardise(torch.cat([fc7, fc7[:, [1, 0, 2]]])).flatten(1))
        forward, backward = both.chunk(2)
        converse = [DEICTIC.index(self.rules.converse(name) or name) for name in DEICTIC]
        return F.log_softmax((forward + backward[:, converse]) / 2, 1)

    def shortlist(self, scores: BoxScores, scene: Scene) -> list[Relation]:
        """The facts worth a look at the pixels, by falling chance that a person mentions them.

        They are of the pairs that `select` could take, with any `min_confidence` or none. Of two
        wordings of a fact, only the more usual is listed.
        """
        mention, thresholds = scores.mention, self.about["thresholds"]
        confidence = self._calibrated(scores.truth).sigmoid()
        if self.deictic == "mlp":  # boxes say nothing of these
            confidence[..., [self.columns[name] for name in DEICTIC]] = 1
        allowed = torch.tensor([name in thresholds for name in self.names], device=mention.device)
        usual = (self.converse < 0) | (mention >= mention.transpose(0, 1)[..., self.converse])
        others = ~torch.eye(len(mention), dtype=torch.bool, device=mention.device)[..., None]
        wanted = allowed & usual & others & (confidence >= LOWEST) & (mention >= LEAST_MENTION)
        order = mention[wanted].argsort(descending=True, stable=True)
        cells, chances = wanted.nonzero()[order].tolist(), confidence[wanted][order].tolist()
        facts = [(s, self.names[r], o, p) for (s, o, r), p in zip(cells, chances, strict=True)]
        detected = [1 if thing.score is None else thing.score for thing in scene.objects]
        pairs = leading_pairs((s, o, min(p, detected[o])) for s, _, o, p in facts)
        pairs |= leading_pairs((s, o, 1) for s, name, o, p in facts if p >= thresholds[name])
        return [Relation(s, name, o) for s, name, o, _ in facts if (s, o) in pairs]

    def fact_scorer(self, scene: Scene, relation: Relation) -> FactScorer:
        """The scorer of one of a scene's learned facts."""
        scores, column = self.score_boxes(scene), self.columns[relation.predicate]
        ends = torch.tensor([[relation.subject, relation.object]], device=self.text.device)
        alone = self.deictic == "mlp" and relation.predicate in DEICTIC
        regions = geometry.regions(scores.boxes[ends[0]])

        def with_maps(maps: Tensor) -> Tensor:
            fc7 = self.vgg.describe(torch.cat([roi_pool(one, regions) for one in maps]))
            return self.log_odds(scores, ends.expand(len(maps), 2), fc7.unflatten(0, (-1, 3)))[
                :, column
            ]

        before = 0.0 if alone else self.log_odds(scores, ends, None)[0, column].item()
        return FactScorer(before, with_maps)

    def _from_pixels(
        self, fc7: Tensor, scores: BoxScores, subjects: Tensor, targets: Tensor
    ) -> Tensor:
        pairs = scores.pairs.at(subjects * len(scores.boxes) + targets)
        added = [head.from_pixels(fc7, pairs, scores.text) for head in self.heads]
        return torch.cat(added, 1)[:, self.route]

    def _vectors(self, words: Sequence[str]) -> Tensor:
        return torch.stack(
            [
                self.text[self._rows[word]] if self.knows(word) else vector_of(word).to(self.text)
                for word in words
            ]
        )

    def _tied(self, forward: Tensor, backward: Tensor) -> Tensor:
        """The mean of "A above B" and "B below A", for each relation that has a converse."""
        return torch.where(self.converse < 0, forward, (forward + backward[..., self.converse]) / 2)

    def _calibrated(self, logits: Tensor) -> Tensor:
        scale, shift = self.calibration.chunk(2)
        return logits * scale + shift


def pair_features(
    describe: Callable[[Tensor], Tensor], feature_map: Tensor, boxes: Tensor, ends: Tensor
) -> Tensor:
    """FC-7 of each pair's subject, object and union, [P, 3, 4096]. No region is described twice."""
    distinct, rows = geometry.regions(boxes[ends]).flatten(0, 1).unique(dim=0, return_inverse=True)
    described: Tensor = describe(roi_pool(feature_map, distinct))[rows]
    return described.view(len(ends), 3, FC7_WIDTH)
