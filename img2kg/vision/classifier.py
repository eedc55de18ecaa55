"""The RoI object classifier: VGG16 with a new last layer, which names a box that has no label."""

from collections.abc import Sequence
from typing import Any, Self

from torch import Tensor, nn

from img2kg.files import StrPath
from img2kg.scene import SceneObject
from img2kg.vision import modelfile
from img2kg.vision.network import standardise
from img2kg.vision.vgg import FC7_WIDTH


class ObjectClassifier(nn.Module):
    """`about` has the `labels`, and the `threshold` under which a box stays unlabelled."""

    def __init__(self, about: dict[str, Any]) -> None:
        super().__init__()
        self.about = about
        self.scores = nn.Sequential(nn.Dropout(0.5), nn.Linear(FC7_WIDTH, len(about["labels"])))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        state, about = modelfile.load(path, "objects")
        model = cls(about)
        model.load_state_dict(state)
        return model.eval().requires_grad_(False)

    def forward(self, fc7: Tensor) -> Tensor:
        """Logits: [N, 4096] to [N, labels]."""
        logits: Tensor = self.scores(standardise(fc7))
        return logits

    def name(self, objects: Sequence[SceneObject], fc7: Tensor) -> tuple[SceneObject, ...]:
        """The objects, with a label for each that has none and that the classifier is sure of."""
        chances, classes = self(fc7).softmax(1).max(1)
        return tuple(
            thing._replace(label=self.about["labels"][best], score=round(chance, 3))
            if not thing.label and chance >= self.about["threshold"]
            else thing
            for thing, chance, best in zip(objects, chances.tolist(), classes.tolist(), strict=True)
        )
