"""What only pixels can teach, with VGG16 and with an encoder that img2kg has never heard of."""

import random

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torch.nn import functional as F
from torchvision.ops import roi_align

import img2kg
from img2kg import Box, Relation, Scene, SceneObject
from img2kg.training.fitting import TrainingRun
from img2kg.training.metrics import average_precision
from img2kg.training.pixel_stage import fit_deictic
from img2kg.training.trials import ModelPredictor
from img2kg.vision.configs import BRANCHES, DEICTIC, HeadConfig, PairMlpConfig, RelationConfig
from img2kg.vision.encoders.base import Encoder
from img2kg.vision.encoders.registry import ENCODERS, EncoderSpec
from img2kg.vision.hub import Pretrained
from img2kg.vision.relations.model import RelationModel
from img2kg.vision.relations.network import WIDTH


class MeanColours(Encoder):
    """A region's vector is its colour at 4x4 places."""

    name = identity = "colours"
    side, workers = 64, 1

    def encode(self, pixels):
        return F.avg_pool2d(pixels / 255, 4)

    def describe(self, maps, boxes):
        pooled = roi_align(maps, [boxes * maps.shape[-1]] * len(maps), 4, aligned=True)
        return pooled.view(len(maps), len(boxes), -1)


@pytest.fixture(autouse=True)
def colours(monkeypatch):
    spec = EncoderSpec(Pretrained("colours", "", "0" * 64), 48, 4, lambda _: MeanColours())
    monkeypatch.setitem(ENCODERS, "colours", spec)


def lamps(folder, splits):
    """A lamp lights the others if it is yellow, which neither its box nor its label shows."""
    chance, lit = random.Random(0), set()
    places = [(x, y) for x in (0, 100, 200) for y in (0, 100)]
    objects = tuple(SceneObject("lamp", Box(x + 9, y + 9, x + 90, y + 90)) for x, y in places)
    for number, split in enumerate(splits):
        # Every second photo reverses the one before it, so that no place is lit more than another.
        lit = set(range(6)) - lit if number % 2 else set(chance.sample(range(6), 3))
        picture = Image.new("RGB", (300, 200), "grey")
        for place, thing in enumerate(objects):
            ImageDraw.Draw(picture).ellipse(thing.box, "yellow" if place in lit else "navy")
        picture.save(image := folder / f"{number}.png")
        relations = tuple(Relation(s, "lights", o) for s in lit for o in range(6) if o != s)
        yield Scene(
            image=image, width=300, height=200, objects=objects, relations=relations, split=split
        )


@pytest.mark.parametrize(("encoder", "count"), [("vgg16", 24), ("colours", 80)])
def test_the_pixel_branch_learns_what_boxes_cannot_show(encoder, count, tmp_path):
    scenes = list(lamps(tmp_path, ["train"] * count + ["val"] * 4 + ["test"] * 4))
    img2kg.write_scenes(scenes, data := tmp_path / "lamps.jsonl")
    recipe, model = img2kg.RelationsRecipe(epochs=3, encoder=encoder), tmp_path / "m.safetensors"
    about = img2kg.train_relations(img2kg.find_sources([data]), model, recipe, device="cpu")
    assert about["encoder"] == encoder

    predictor = ModelPredictor(img2kg.Settings(relations=model, device="cpu"))
    pairs = [(s, o) for s in range(6) for o in range(6) if s != o]
    true = [Relation(s, "lights", o) in scene.relations for scene in scenes[-4:] for s, o in pairs]

    def precision(rows):
        scores = torch.cat([predictor.score(row, pairs).confidence[:, 0] for row in rows])
        return average_precision(scores.numpy(), true)

    assert precision(scenes[-4:]) > 0.9
    assert precision(scene.replace(image=None) for scene in scenes[-4:]) < 0.75

    last = scenes[-1]
    why = img2kg.explain_fact(last.image, last, last.relations[0], relations=model, mask_size=56)
    assert why.evidence.pixels > 0


@pytest.mark.parametrize(("val_agrees", "weight"), [(True, 1), (False, 0)])
def test_the_pair_mlp_gets_the_weight_that_it_earns_on_val(val_agrees, weight, tmp_path):
    """Geometry says nothing here, and the subject's vector says whether it is above or below."""
    torch.manual_seed(0)
    head = HeadConfig(list(DEICTIC), list(BRANCHES))
    config = RelationConfig(
        encoder="colours", heads=[head], labels=[], thresholds={}, deictic=PairMlpConfig(0)
    )
    fields = [("regions", "f2", (3, 48)), ("fused", "f2", WIDTH), ("logits", "f4", 5)]
    train = np.zeros(600, [*fields, ("truth", "i1", 5)])
    upper, lower = np.random.default_rng(0).normal(size=(2, 48))
    train["regions"][0::2, :2], train["truth"][0::2, 0] = (upper, lower), 1
    train["regions"][1::2, :2], train["truth"][1::2, 1] = (lower, upper), 1
    val = train[:40].copy()
    if not val_agrees:
        val["truth"] = np.roll(val["truth"], 2, axis=1)
    run = TrainingRun(tmp_path, 0, "cpu", lambda _: None)
    assert fit_deictic(run, RelationModel(config).eval(), [train], val) == weight
