"""Calibrated log-odds for the pairs of a scene, from a relation model's raw logits."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from img2kg.files import StrPath
from img2kg.rules import RelationRules
from img2kg.scene import Scene, SceneObject
from img2kg.vision import geometry, modelfile
from img2kg.vision.configs import DEICTIC, RelationConfig
from img2kg.vision.relations.model import SWAPPED, RelationModel
from img2kg.vision.relations.network import PairLogits
from img2kg.vision.relations.pairs import Pairs
from img2kg.vision.relations.rescoring import Rescorer, Sight
from img2kg.vision.text import shipped_vectors, vector_of
from img2kg.words import plain

UNNAMED = "object"  # stands in for a missing label
_PAIRS_AT_ONCE = 4096  # each takes about 20 kB on its way through the network


class Calibration(NamedTuple):
    """[R] each: what turns a relation's logit into log-odds that match its accuracy."""

    scale: Tensor
    shift: Tensor

    def __call__(self, logits: Tensor) -> Tensor:
        return logits * self.scale + self.shift


class ScenePairs(NamedTuple):
    """Every ordered pair of a scene's N objects, as the model reads them."""

    boxes: Tensor  # [N, 4]
    pairs: Pairs  # with subject s and object o in row s * N + o
    text: Tensor  # [L, 384] the vectors of their labels
    needed_text_model: bool  # for a label whose vector does not ship

    def regions(self, index: Tensor) -> Tensor:
        """The boxes [P, 3, 4] of the subject, object and union of the pairs `index` [P, 2]."""
        return geometry.regions(self.boxes[index])

    def at(self, index: Tensor) -> Pairs:
        return self.pairs.at(index[:, 0] * len(self.boxes) + index[:, 1])


class RelationScorer:
    """A model with its calibration. Two wordings of one fact get one score.

    `deictic` chooses who decides the deictic relations: "boxes" (the relationship network), "mlp",
    or "both".
    """

    def __init__(
        self,
        model: RelationModel,
        rules: RelationRules,
        calibration: Calibration | None = None,
        deictic: str = "both",
    ) -> None:
        self.model, self.config, self.deictic = model, model.config, deictic
        self.rules = RelationRules() if self.config.as_spelled else rules
        self.device = model.text.device
        ones = model.text.new_ones(len(model.names))
        self.calibration = calibration or Calibration(ones, 0 * ones)
        # Each relation's column as seen from its object, or -1.
        converses = [self.rules.converse(name) or "" for name in model.names]
        self.converse = torch.tensor([model.columns.get(c, -1) for c in converses]).to(self.device)
        self._rows = {label: row for row, label in enumerate(self.config.labels)}

    @classmethod
    def load(
        cls, path: StrPath, rules: RelationRules, deictic: str = "both", device: str = "cpu"
    ) -> Self:
        state, config = modelfile.load(path, RelationConfig)
        calibration = Calibration(*state.pop("calibration").to(device).chunk(2))
        model = RelationModel(config)
        model.load_state_dict(state)
        return cls(model.to(device).eval().requires_grad_(False), rules, calibration, deictic)

    def save(self, path: StrPath) -> None:
        state = self.model.state_dict() | {"calibration": torch.cat(self.calibration)}
        modelfile.save(path, state, self.config)

    def pairs_of(self, scene: Scene) -> ScenePairs:
        """Time and memory grow with the square of the objects."""
        words = [plain(self.rules.class_label(thing.label)) or UNNAMED for thing in scene.objects]
        used = sorted(set(words))
        labels = torch.tensor([used.index(word) for word in words])
        boxes, aspect = geometry.unit_boxes(scene)
        index = torch.cartesian_prod(torch.arange(len(words)), torch.arange(len(words)))
        rivalry, context = geometry.rivalry(boxes, labels), geometry.context(boxes)
        sure = torch.tensor([at for at, thing in enumerate(scene.objects) if not thing.weak])
        if 0 < len(sure) < len(boxes):  # a weak box has no bearing on the others' relations
            rivalry[sure[:, None], sure] = geometry.rivalry(boxes[sure], labels[sure])
            context[sure[:, None], sure] = geometry.context(boxes[sure])
        pairs = Pairs(
            boxes=boxes[index].to(self.device),
            aspect=torch.full((len(index),), aspect).to(self.device),
            labels=labels[index].to(self.device),
            rivalry=rivalry.flatten(0, 1).to(self.device),
            context=context.flatten(0, 1).to(self.device),
        )
        text = torch.stack([self._vector(word) for word in used])
        unknown = any(word not in self._rows and word not in shipped_vectors() for word in used)
        return ScenePairs(boxes.to(self.device), pairs, text, unknown)

    def score_all(self, scene: ScenePairs) -> PairLogits:
        """[N, N, R] each, without pixels. Those of truth are calibrated."""
        count = len(scene.boxes)
        logits = scene.text.new_empty(3, count * count, len(self.model.names))
        for start in range(0, count * count, _PAIRS_AT_ONCE):
            rows = slice(start, start + _PAIRS_AT_ONCE)
            logits[:, rows] = torch.stack(self.model(scene.pairs.at(rows), scene.text))
        truth, mention, room = logits.unflatten(1, (count, count))
        truth, room = (self._tied(part, part.transpose(0, 1)) for part in (truth, room))
        return PairLogits(self.calibration(truth), mention, room)

    def rescoring(
        self, log_odds: Tensor, objects: Sequence[SceneObject], usual: float, sight: Sight | None
    ) -> Tensor:
        """What the rescorers add to the `log_odds` [N, N, R] of detected objects."""
        model, added = self.model, torch.zeros_like(log_odds)
        by_rescorer = {
            rescorer: rescorer(log_odds[..., self.columns_of(rescorer)], objects, usual, sight)
            for rescorer in {rescorer for rescorer, _ in model.rescored.values()}
        }
        for name, (rescorer, column) in model.rescored.items():
            added[..., model.columns[name]] = by_rescorer[rescorer][..., column]
        return added

    def columns_of(self, rescorer: Rescorer) -> list[int]:
        """Those of its relations. One that the model has dropped may take any."""
        return [self.model.columns.get(name, 0) for name in rescorer.relations]

    def log_odds(self, scene: ScenePairs, index: Tensor, regions: Tensor | None) -> Tensor:
        """[P, R] for the pairs `index` [P, 2], with the vectors of their regions or without."""
        swapped = None if regions is None else regions[:, SWAPPED]
        forward = self.model(scene.at(index), scene.text, regions).truth
        backward = self.model(scene.at(index.flip(1)), scene.text, swapped).truth
        logits = self._tied(forward, backward)
        mlp = self.config.deictic
        weight = mlp.weight if mlp and self.deictic == "both" else 0
        if regions is None or not (weight or self.deictic == "mlp"):
            return self.calibration(logits)
        votes = self.model.deictic_votes(regions)
        columns = [self.model.columns[name] for name in DEICTIC]
        logits[:, columns] += weight * (votes - votes.mean(1, True))
        log_odds = self.calibration(logits)
        if self.deictic == "mlp":
            log_odds[:, columns] = votes.exp().logit(1e-6)
        return log_odds

    def _vector(self, word: str) -> Tensor:
        if word in self._rows:
            return self.model.text[self._rows[word]]
        return vector_of(word).to(self.device)

    def _tied(self, forward: Tensor, backward: Tensor) -> Tensor:
        """The mean of "A above B" and "B below A", for each relation that has a converse."""
        return torch.where(self.converse < 0, forward, (forward + backward[..., self.converse]) / 2)
