"""What each kind of model file says of itself. Files last, so a new field needs a default."""

from typing import Any, ClassVar

from msgspec import Struct, to_builtins

BRANCHES = ("labels", "masks", "boxes", "context", "pixels")
DEICTIC = ("above", "below", "beside", "inFrontOf", "behind")  # the pair MLP's classes
LOWEST = 0.2  # no fact or concept under this confidence is kept

Ranges = dict[str, dict[str, list[float]]]  # by network and module: its input's least and greatest


class Config(Struct, kw_only=True):
    KIND: ClassVar[str]
    training: dict[str, Any] = {}  # a record for people, which no model reads

    def as_dict(self) -> dict[str, Any]:
        return dict(to_builtins(self))


class DetectorConfig(Config, kw_only=True):
    KIND: ClassVar[str] = "detector"
    USUAL_THRESHOLD: ClassVar[float] = 0.7

    architecture: str
    side: int  # the shorter side at which it reads a photo
    labels: list[str] = []  # none means COCO's
    threshold: float = USUAL_THRESHOLD
    ranges: Ranges | None = None  # for int8


class EncoderConfig(Config, kw_only=True):
    """The config of a model that reads an encoder's vectors."""

    encoder: str = "vgg16"  # its name in the registry. The files of 0.1.0 name none


class ObjectConfig(EncoderConfig, kw_only=True):
    KIND: ClassVar[str] = "objects"

    labels: list[str]
    threshold: float = 1.0  # under this chance, a box stays unlabelled


class DeicticConfig(EncoderConfig, kw_only=True):
    KIND: ClassVar[str] = "deictic"

    relations: list[str]
    layout: bool  # whether it also reads how strongly each cell of the feature map responds


class PromptedTerm(Struct, frozen=True, omit_defaults=True):
    """A class or a concept of the ontology, as SigLIP is told of it."""

    label: str
    prompts: tuple[str, ...]  # whole captions
    above: tuple[str, ...] = ()  # the keys of all its super-classes or broader concepts
    facet: str | None = None  # of a shipped concept, such as "places"
    iri: str | None = None  # of a user's own
    twin: str | None = None  # the shipped concept that a user's has the name of

    @property
    def key(self) -> str:
        return self.iri or self.label


class SharedCalibration(Struct):
    """The log-odds of a concept that has no probe, as a sum."""

    match: float  # times how well the concept matches the photo
    lead: float  # times its lead over its rivals
    bias: float
    caution: float  # taken off, as a rare concept is right less often than the judged ones


class VocabularyConfig(Config, kw_only=True):
    KIND: ClassVar[str] = "vocabulary"

    concepts: list[PromptedTerm]
    classes: list[PromptedTerm]
    fitted: list[str]  # the concepts that have a probe
    shared: SharedCalibration
    threshold: float  # of a concept that is asserted


class RescoringConfig(Struct):
    """The interactions that get a second look where the objects are a detector's."""

    relations: list[str]
    captions: list[tuple[str, str]]  # a relation and its object's label, or "" for any other


class HeadConfig(Struct):
    """What one training learned. A fine-tuned model has several heads."""

    relations: list[str | None]  # its outputs. None is one that an earlier head serves better
    branches: list[str]
    in_room: list[int] = []  # the places of the outputs that simulated rooms taught
    rescoring: RescoringConfig | None = None
    averaged: list[int] = []  # the places of the outputs that have a second opinion


class PairMlpConfig(Struct):
    weight: float  # of its votes beside the heads' logits


class RelationConfig(EncoderConfig, kw_only=True):
    KIND: ClassVar[str] = "relations"

    heads: list[HeadConfig]
    labels: list[str]  # those whose text vectors the file holds
    thresholds: dict[str, float]  # of the relations that it may assert
    as_spelled: bool = False  # its relations are a data set's predicates, and no axiom holds
    deictic: PairMlpConfig | None = None

    @property
    def outputs(self) -> dict[str, int]:
        """Each relation's place among all heads' outputs: that in the last head to list it."""
        names = (name for head in self.heads for name in head.relations)
        return {name: place for place, name in enumerate(names) if name}

    @property
    def weak_labels(self) -> set[str]:
        """The classes of which a weak detection may be the object of an interaction."""
        rescoring = (head.rescoring for head in self.heads if head.rescoring)
        return {label for config in rescoring for _, label in config.captions if label}

    @property
    def sees_pixels(self) -> bool:
        return self.deictic is not None or any("pixels" in head.branches for head in self.heads)
