"""What the models make of one photo: a scene, and the vectors that new words can be tried on."""

from typing import NamedTuple

from img2kg.scene import Box, Relation, Scene, SceneObject, Value


class Embedding(Value, frozen=True):
    """SigLIP's vectors of a photo, and of each box that a model may name."""

    vectors: bytes  # fp16 [1 + boxes, 768], the photo's first
    boxes: tuple[Box, ...] = ()


class Faint(Value, frozen=True):
    """Guesses for the search index alone. The objects include those of the scene."""

    objects: tuple[SceneObject, ...] = ()
    relations: tuple[Relation, ...] = ()


class Analysis(NamedTuple):
    scene: Scene  # with candidate facts down to low confidence, for decoding
    embedding: Embedding | None = None  # the papers' pipeline has none
    faint: Faint = Faint()
