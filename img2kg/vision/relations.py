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
from img2kg.vision.deictic import DeicticMlp
from img2kg.vision.network import TEXT_WIDTH, Head, Pairs, standardise
from img2kg.vision.text import embed, plain
from img2kg.vision.vgg import FC7_WIDTH, Vgg16, roi_pool

DEICTIC = ("above", "below", "beside", "inFrontOf", "behind")  # the pair MLP's classes
LOWEST = 0.2  # no fact under this confidence is kept
LEAST_MENTION = 0.3
PAIRS_EACH = 4
UNNAMED = "object"  # stands in for a missing label


class BoxScores(NamedTuple):
    """What labels and geometry say of every ordered pair of N objects, before calibration."""

    boxes: Tensor  # [N, 4]
    truth: Tensor  # [N, N, R] logits, equal for two wordings of one fact
    mention: Tensor  # [N, N, R] probabilities
    fused: Tensor  # [N, N, heads, WIDTH]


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

    def score_boxes(self, scene: Scene) -> BoxScores:
        """Time and memory grow with the square of the objects."""
        device, count = self.text.device, len(scene.objects)
        names = [plain(thing.label) or UNNAMED for thing in scene.objects]
        used = sorted(set(names))
        labels = torch.tensor([used.index(name) for name in names])
        boxes, aspect = geometry.unit_boxes(scene)
        ends = torch.cartesian_prod(torch.arange(count), torch.arange(count))
        rivalry = geometry.rivalry(boxes, labels).flatten(0, 1)
        parts = boxes[ends], torch.full((len(ends),), aspect), labels[ends], rivalry
        pairs, text = Pairs(*(part.to(device) for part in parts)), self._vectors(used)
        *logits, fused = zip(*(head.pairs(pairs, text) for head in self.heads), strict=True)
        truth, mention = (torch.cat(x, 1)[:, self.route].view(count, count, -1) for x in logits)
        return BoxScores(
            boxes.to(device),
            self._tied(truth, truth.transpose(0, 1)),
            mention.sigmoid(),
            torch.stack(fused, 1).unflatten(0, (count, count)),
        )

    def log_odds(self, scores: BoxScores, ends: Tensor, fc7: Tensor | None) -> Tensor:
        """Calibrated log-odds [P, R] for the pairs `ends` [P, 2], with their FC-7 or without."""
        subjects, targets = ends.unbind(1)
        logits = scores.truth[subjects, targets]
        if fc7 is None:
            return self._calibrated(logits)
        logits = logits + self._tied(
            self._from_pixels(fc7, scores.fused[subjects, targets]),
            self._from_pixels(fc7[:, [1, 0, 2]], scores.fused[targets, subjects]),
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

    def shortlist(self, scores: BoxScores) -> tuple[Tensor, Tensor]:
        """The pairs [P, 2] worth a look at the pixels, and which relations [P, R] they may have.

        Each object keeps the few pairs that a person would most likely mention. Of two wordings
        of a fact, only the more usual is a candidate.
        """
        mention = scores.mention
        allowed = mention.new_tensor([name in self.about["thresholds"] for name in self.names])
        possible = self._calibrated(scores.truth).sigmoid() >= LOWEST
        if self.deictic == "mlp":
            possible[..., [self.columns[name] for name in DEICTIC]] = True
        usual = (self.converse < 0) | (mention >= mention.transpose(0, 1)[..., self.converse])
        others = ~torch.eye(len(mention), dtype=torch.bool, device=mention.device)[..., None]
        worth = mention * allowed * (possible & usual & others & (mention >= LEAST_MENTION))
        best, targets = worth.amax(2).topk(min(PAIRS_EACH, len(worth)))
        subjects, ranks = best.nonzero().unbind(1)
        ends = torch.stack([subjects, targets[subjects, ranks]], 1)
        return ends, worth[ends[:, 0], ends[:, 1]] > 0

    def candidates(self, ends: Tensor, log_odds: Tensor, wanted: Tensor) -> list[Relation]:
        """The shortlist's facts in the order that decoding should take them.

        Those over their default threshold come first, so that no other can displace one. Of
        those, a relation that many others entail comes last, as it says the least.
        """
        confidence, pairs = (log_odds.sigmoid() * wanted).cpu().double(), ends.tolist()
        facts = [
            Relation(pairs[row][0], self.names[column], pairs[row][1], round(value, 3))
            for row, values in enumerate(confidence.clamp(max=0.999).tolist())
            for column, value in enumerate(values)
            if value >= LOWEST
        ]
        general = set().union(*self.rules.parents.values()) - self.rules.parents.keys()

        def rank(fact: Relation) -> tuple[bool, bool, float]:
            score = fact.score or 0
            return (
                score < self.about["thresholds"][fact.predicate],
                fact.predicate in general,
                -score,
            )

        return sorted(facts, key=rank)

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

    def _from_pixels(self, fc7: Tensor, fused: Tensor) -> Tensor:
        added = [head.from_pixels(fc7, fused[:, n]) for n, head in enumerate(self.heads)]
        return torch.cat(added, 1)[:, self.route]

    def _vectors(self, labels: Sequence[str]) -> Tensor:
        return torch.stack(
            [
                self.text[self._rows[label]]
                if label in self._rows
                else embed([label])[0].to(self.text)
                for label in labels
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
