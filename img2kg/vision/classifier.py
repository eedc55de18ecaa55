"""The RoI object classifier: a last layer on an encoder, which names a box that has no label."""

from collections.abc import Sequence
from typing import Self

from torch import Tensor, nn

from img2kg.files import StrPath
from img2kg.scene import SceneObject
from img2kg.vision import modelfile
from img2kg.vision.configs import ObjectConfig
from img2kg.vision.encoders.registry import find_encoder
from img2kg.vision.layers import standardise


class ObjectClassifier(nn.Module):
    def __init__(self, config: ObjectConfig) -> None:
        super().__init__()
        self.config, width = config, find_encoder(config.encoder).width
        self.scores = nn.Sequential(nn.Dropout(0.5), nn.Linear(width, len(config.labels)))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        state, config = modelfile.load(path, ObjectConfig)
        model = cls(config)
        model.load_state_dict(state)
        return model.eval().requires_grad_(False)

    def forward(self, vectors: Tensor) -> Tensor:
        """Logits: [N, width] to [N, labels]."""
        logits: Tensor = self.scores(standardise(vectors))
        return logits

    def name(self, objects: Sequence[SceneObject], vectors: Tensor) -> tuple[SceneObject, ...]:
        """The objects, with a label for each that has none and that the classifier is sure of."""
        chances, classes = self(vectors).softmax(1).max(1)
        return tuple(
            SceneObject(self.config.labels[best], thing.box, score=round(chance, 3))
            if not thing.label and chance >= self.config.threshold
            else thing
            for thing, chance, best in zip(objects, chances.tolist(), classes.tolist(), strict=True)
        )
