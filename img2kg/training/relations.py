"""Training a relation model, from labelled files to a calibrated model file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from img2kg.errors import Img2kgError
from img2kg.files import StrPath, check_writable
from img2kg.knowledge.ontology import relation_names, relation_rules
from img2kg.photos.decode import open_photo
from img2kg.progress import track
from img2kg.rules import RelationRules
from img2kg.tally import log, say_count
from img2kg.training import synth
from img2kg.training.calibration import calibrate
from img2kg.training.finetuning import initialise, merged
from img2kg.training.fitting import Epoch, TrainingRun, resumable
from img2kg.training.labelling import Labelling, PredicateMap, learnable, reference_source
from img2kg.training.opinion_stage import LEAST_ROWS, fit_opinion, judged_rows
from img2kg.training.pair_stage import Loss, PairStage, stranger_vectors
from img2kg.training.pairs import PairRows, RowMaker, spill
from img2kg.training.pixel_stage import fit_deictic, fit_visual, mirrored, pair_features
from img2kg.training.rescoring import caption_vectors, plan_rescoring
from img2kg.training.rooms.scenes import simulate
from img2kg.training.rooms.truth import RELATIONS as ROOM_RELATIONS
from img2kg.training.sources import Source
from img2kg.training.trials import ModelPredictor
from img2kg.vision.configs import (
    BRANCHES,
    DEICTIC,
    HeadConfig,
    PairMlpConfig,
    RelationConfig,
    RescoringConfig,
)
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.device import choose_device
from img2kg.vision.encoders.registry import load_encoder
from img2kg.vision.relations.model import RelationModel
from img2kg.vision.relations.network import PairNetwork
from img2kg.vision.relations.opinion import SecondOpinion
from img2kg.vision.relations.scorer import UNNAMED, RelationScorer
from img2kg.vision.settings import Settings
from img2kg.vision.text import embed

_STORED_LABELS = 1000
_ROOM_WEIGHT = 0.5  # of a simulated row in the loss
_CALIBRATION_DETECTOR = "detr"  # on every device, so that a recipe gives one model
_LEAST_PICTURED = 20  # pairs with a photo, in `train` and in `val`, for pixels to be used


@dataclass(frozen=True)
class RelationsRecipe:
    """How to train. With `as_spelled`, predicates aren't mapped onto the ontology."""

    epochs: int = 12
    seed: int = 0
    loss: Loss = "sigmoid"
    branches: tuple[str, ...] = BRANCHES
    as_spelled: bool = False
    synthetic: int = 900  # scenes of known depth order for the deictic MLP
    rooms: int = 0  # simulated ones, which teach the spatial relations in three dimensions
    encoder: str = "vgg16"  # a fine-tuned model keeps its own


def train_relations(
    sources: Sequence[Source],
    output: StrPath,
    recipe: RelationsRecipe = RelationsRecipe(),
    *,
    start: StrPath | None = None,
    cutouts: StrPath | None = None,
    device: str = "auto",
    report: Callable[[Epoch], None] = lambda _: None,
) -> dict[str, Any]:
    """Train on the `train` rows, tune on the `val` rows, and return what the file says of itself.

    `start` is a model file to build on. The result has all of its relations unchanged, except
    those that are learned anew here.

    Rows are kept on disk, in the cache. After an interruption, the same call goes on from the
    last whole epoch.
    """
    check_writable(output)
    device = choose_device(device)
    base = RelationScorer.load(start, relation_rules()) if start else None
    if base and (recipe.as_spelled or base.config.as_spelled):
        raise Img2kgError("a model with predicates as spelled cannot be combined with another")
    recipe = replace(recipe, encoder=base.config.encoder) if base else recipe
    rules = RelationRules() if recipe.as_spelled else relation_rules()
    predicates = PredicateMap(rules, recipe.as_spelled)
    labelled = []
    for source in sources:
        say_count(source.path, source.splits["test"], "`test` rows, which are left alone")
        train, val = source.scenes("train"), source.scenes("val")
        labelled.append((source, Labelling.of(source, predicates, train, val=val)))
    names = learnable(labelling for _, labelling in labelled)
    if not names:
        paths = ", ".join(str(source.path) for source in sources)
        raise Img2kgError(f"{paths}: no `train` row has a relation to learn")
    settings = [s.negatives for s in sources], recipe, cutouts, base and base.config
    with resumable([s.path for s in sources], settings, recipe.seed, device, report) as run:
        training, draft = _Training(labelled, names, recipe, run), run.folder / "draft.safetensors"
        model = training.fit(cutouts, base.model if base else None)
        model.config.training = {
            **asdict(recipe),
            "relations": names,
            "sources": {source.name: source.negatives for source in sources},
            "curve": run.curve(),
        }
        RelationScorer(model, relation_rules()).save(draft)  # calibrate what users will get
        predictor = ModelPredictor(
            Settings(detector=_CALIBRATION_DETECTOR, relations=draft, device=device)
        )
        calibrate(predictor, labelled, training.references)
        result = merged(base, predictor.scorer) if base else predictor.scorer
        result.save(output)
    return result.config.as_dict()


class _Training:
    """The stages in order: pair network, second opinion, visual branch, deictic MLP."""

    def __init__(
        self,
        labelled: Sequence[tuple[Source, Labelling]],
        names: list[str],
        recipe: RelationsRecipe,
        run: TrainingRun,
    ) -> None:
        self.labelled, self.names, self.recipe, self.run = labelled, names, recipe, run
        self.labellings = [labelling for _, labelling in labelled]
        self.references = [reference_source(name, self.labellings) for name in names]
        own = {name for one in self.labellings if one.predicates.open for name in one.named}
        self.assertable = set(names) if recipe.as_spelled else relation_names() | own
        # A user's own predicate may depend on left and right.
        self.mirror = not recipe.as_spelled and own <= relation_names()
        self.maker = RowMaker(names, recipe.seed)
        self.in_room = self._taught_by_rooms() if recipe.rooms else []
        self.averaged: list[int] = []
        self.opinion: SecondOpinion | None = None
        self.kept = {label: self.maker.number(label) for label in (*CLASSES.values(), UNNAMED)}

    def fit(self, cutouts: StrPath | None, base: RelationModel | None) -> RelationModel:
        recipe, run = self.recipe, self.run
        train, val = self._rows("train"), self._rows("val")
        kit = synth.Kit.load("train", cutouts)
        common = self.maker.label_counts.most_common(_STORED_LABELS)
        self.kept |= {label: self.maker.number(label) for label, _ in common}
        text = embed(list(self.maker.labels))
        if recipe.rooms:
            text = torch.cat([text, stranger_vectors(recipe.seed)])
        torch.manual_seed(recipe.seed)
        network = PairNetwork(len(self.names), recipe.branches)
        if base:
            initialise(network, self.names, base)
        counts = len(self.labelled), len(self.names)
        stage = PairStage(
            network, text.to(run.device), *counts, bool(recipe.rooms), self.maker.interactions
        ).to(run.device)
        weights = [
            3.0 if labelling.denies else 1.0 if n in self.references else 0.5
            for n, labelling in enumerate(self.labellings)
        ]
        weights.append(_ROOM_WEIGHT)
        stage.fit(run, train, val, weights, recipe.epochs, recipe.loss, self.mirror)
        self.room_layer = stage.room_layer(self.in_room)
        stage.merge_source_heads(self.references)
        self._fit_opinion(stage.text, train, val)

        model = self._model(stage, pixels=False, deictic=False)
        if "pixels" not in recipe.branches:
            return model
        encoder = load_encoder(recipe.encoder, run.device)
        train_pairs, val_pairs = (
            pair_features(self._pictured(split), encoder, stage, run.folder / f"{split}.pairs")
            for split in ("train", "val")
        )
        pictured = len(train_pairs), len(val_pairs)
        if min(pictured) < _LEAST_PICTURED:
            if any(pictured):
                log.warning(
                    "No pixels are learned: that takes %d pairs with a photo in both `train` and "
                    "`val`, and there are %d and %d",
                    _LEAST_PICTURED,
                    *pictured,
                )
            return model
        deictic = set(DEICTIC) <= set(self.names) and not recipe.as_spelled and not base
        if deictic:
            columns = [self.names.index(name) for name in DEICTIC]
            deictic = (val_pairs["truth"][:, columns] == 1).sum() >= _LEAST_PICTURED
        model = self._model(stage, pixels=True, deictic=deictic)
        assert model.heads[0].visual
        fit_visual(run, model.heads[0].visual, train_pairs, val_pairs)
        if deictic:
            composed = pair_features(
                self._synthetic(kit, encoder.side), encoder, stage, run.folder / "synthetic.pairs"
            )
            weight = fit_deictic(run, model, [train_pairs, composed], val_pairs)
            model.config.deictic = PairMlpConfig(weight)
        return model

    def _fit_opinion(self, text: Tensor, train: PairRows, val: PairRows) -> None:
        """For the relations whose reference source is a quiz, if it is large enough."""
        quizzes = [n for n, labelling in enumerate(self.labellings) if labelling.is_quiz]
        columns = [at for at, number in enumerate(self.references) if number in quizzes]
        if not (columns and set(self.recipe.branches) >= {"labels", "boxes", "context"}):
            return
        train, val = (judged_rows(rows, quizzes, columns) for rows in (train, val))
        if len(train) >= LEAST_ROWS and len(val):
            self.averaged, self.opinion = columns, fit_opinion(self.run, columns, text, train, val)

    def _model(self, stage: PairStage, pixels: bool, deictic: bool) -> RelationModel:
        branches = [name for name in self.recipe.branches if pixels or name != "pixels"]
        own = HeadConfig(list(self.names), branches, self.in_room, self.rescoring, self.averaged)
        config = RelationConfig(
            encoder=self.recipe.encoder,
            heads=[own],
            labels=list(self.kept),
            thresholds={name: 0.5 for name in self.names if name in self.assertable},
            as_spelled=self.recipe.as_spelled,
            deictic=PairMlpConfig(weight=0.0) if deictic else None,
        )
        torch.manual_seed(self.recipe.seed)
        model = RelationModel(config).to(self.run.device).eval()
        (head,) = model.heads
        head.pairs, model.text = stage.network, stage.text[list(self.kept.values())]
        head.opinion = self.opinion
        if head.room:
            head.room.load_state_dict(self.room_layer)
        if head.rescorer and self.rescoring:
            head.rescorer.captions.copy_(caption_vectors(self.rescoring))
        return model

    @cached_property
    def rescoring(self) -> RescoringConfig | None:
        """For the relations whose reference source judges whole photos."""
        if self.recipe.as_spelled:
            return None
        whole = {n for n in self.references if self.labellings[n].whole}
        judged = (name for name, n in zip(self.names, self.references, strict=True) if n in whole)
        sources = [self.labelled[number] for number in sorted(whole)]
        return plan_rescoring(sources, self.assertable.intersection(judged))

    def _taught_by_rooms(self) -> list[int]:
        wordings = {*ROOM_RELATIONS, *map(relation_rules().converse, ROOM_RELATIONS)}
        taught = [column for column, name in enumerate(self.names) if name in wordings]
        if self.recipe.as_spelled or not taught:
            listed = ", ".join(ROOM_RELATIONS)
            raise Img2kgError(f"rooms teach only {listed}, and none of those is being learned")
        return taught

    def _rows(self, split: str) -> PairRows:
        rows = spill(self._chunks(split), self.maker.dtype, self.run.folder / f"{split}.rows")
        if not len(rows):
            paths = ", ".join(str(source.path) for source, _ in self.labelled)
            raise Img2kgError(f"{paths}: no row of the `{split}` split has a pair of objects")
        return rows

    def _chunks(self, split: str) -> Iterator[PairRows]:
        rooms = len(self.labelled)  # their number as a source
        for number, (source, labelling) in enumerate(self.labelled):
            for scene in track(source.scenes(split), f"Reading {source.name} {split}", "rows"):
                # A quiz is of hard cases, and the axioms would swamp them with easy ones.
                yield self.maker.rows(scene, labelling, number, axioms=not labelling.is_quiz)
                if self.recipe.rooms and labelling.denies and split == "train":
                    # Real photos with true negatives show the room layer what cuboids cannot.
                    yield self.maker.rows(scene, labelling, rooms).repeat(2)
        count = self.recipe.rooms if split == "train" else self.recipe.rooms // 20
        for room in track(simulate(count, split, self.recipe.seed), "Simulating", "rooms", count):
            yield self.maker.room_rows(room, rooms)

    def _pictured(self, split: str) -> Iterator[tuple[Image.Image, PairRows]]:
        for number, (source, labelling) in enumerate(self.labelled):
            for scene in track(source.scenes(split), f"Encoding {source.name} {split}", "rows"):
                if scene.image:
                    view = open_photo(scene.image), self.maker.rows(scene, labelling, number)
                    yield view
                    if split == "train" and self.mirror:
                        yield mirrored(*view)

    def _synthetic(self, kit: synth.Kit, side: int) -> Iterator[tuple[Image.Image, PairRows]]:
        labelling = Labelling(self.labellings[0].predicates, "none", {}, denies=False)
        scenes = synth.synthesize(kit, self.recipe.synthetic, side)
        for image, scene in track(scenes, "Encoding synthetic", "scenes", self.recipe.synthetic):
            rows = self.maker.rows(scene, labelling, 0)
            rows["labels"] = 0  # the MLP reads no label
            yield image, rows
