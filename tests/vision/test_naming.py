"""Concepts and the label check, with the shipped weights on real photos."""

import io

import matplotlib.figure
import pytest
import torch
from PIL import Image, ImageOps
from support import PHOTOS, ROOT

from img2kg import Box, Scene, SceneObject
from img2kg.photos.decode import open_photo
from img2kg.pipeline.engine import load_models
from img2kg.pipeline.entries import shipped_classes, shipped_concepts
from img2kg.vision.encoders.base import PhotoRegions
from img2kg.vision.naming.vocabulary import shipped_vocabulary
from img2kg.vision.pixels import is_monochrome
from img2kg.vision.settings import Settings, plan

CAT, ASTRONAUT, COFFEE = (open_photo(PHOTOS / f"{n}.jpg") for n in ("cat", "astronaut", "coffee"))
WHOLE_CAT = Box(0, 1, 432, 299)
PERSON, SHUTTLE = Box(17, 15, 362, 509), Box(360, 38, 457, 291)
CUP, TABLE = Box(171, 18, 411, 287), Box(0, 1, 600, 395)


@pytest.fixture(scope="module")
def analyser():
    return load_models(plan(Settings(device="cpu")))


@pytest.fixture(scope="module")
def check(analyser):
    def labels(image, sure, hunches=()):
        objects = tuple(SceneObject(label, box, score=0.95) for label, box in sure)
        unsure = [SceneObject(label, box, score=0.3) for label, box in hunches]
        scene = Scene(width=image.width, height=image.height, objects=objects)
        checked, *_ = analyser.namer.of_detected(scene, unsure, PhotoRegions.of([image])[0])
        return [thing.label for thing in checked.objects]

    return labels


@pytest.fixture(scope="module")
def concepts(analyser):
    def labels(image):
        found = analyser.namer.concepts_of(PhotoRegions.of([image])[0])
        return {c.label for c in found if c.score >= analyser.plan.concept_threshold}

    return labels


def test_the_weights_were_built_from_todays_ontology():
    config = shipped_vocabulary().config
    assert config.classes == shipped_classes()
    assert config.concepts == shipped_concepts()


def test_the_docs_say_which_concepts_are_fitted():
    page = (ROOT / "docs/concepts.md").read_text("utf-8")
    listed = page.partition("The fitted concepts are: ")[2].partition(".")[0]
    assert sorted(" ".join(listed.split()).split(", ")) == sorted(
        shipped_vocabulary().config.fitted
    )


@pytest.mark.parametrize("wrong", ["horse", "bird", "vase", "train"])
def test_a_wrong_label_gives_way_to_what_the_box_shows(check, wrong):
    assert check(CAT, [(wrong, WHOLE_CAT)]) == ["cat"]


def test_a_thing_outside_coco_gets_its_own_class(check):
    labelled = [("person", PERSON), ("bottle", SHUTTLE)]
    assert check(ASTRONAUT, labelled) == ["person", "spacecraft"]


def test_right_labels_stand_whatever_lies_on_them(check):
    assert check(COFFEE, [("dining table", TABLE), ("cup", CUP)]) == ["dining table", "cup"]
    assert check(COFFEE, [("dining table", TABLE)]) == ["dining table"]


def test_two_boxes_that_turn_out_to_be_one_thing_are_one_object(check):
    assert check(CAT, [("horse", WHOLE_CAT), ("bird", Box(60, 30, 400, 280))]) == ["cat"]


def test_a_hunch_becomes_an_object_only_if_the_detector_has_no_word_for_it(check):
    assert check(ASTRONAUT, [], [("bottle", SHUTTLE)]) == ["spacecraft"]
    assert check(CAT, [], [("bird", WHOLE_CAT)]) == []


def test_a_person_is_never_called_an_animal(analyser, check):
    assert check(CAT, [("person", WHOLE_CAT)]) in ([], ["person"])
    checker = analyser.namer.checker
    logits = torch.zeros(len(checker.tree.entries))
    logits[checker.tree.columns["gorilla"]] = 14
    assert checker.chances_without("bear", logits)[checker.tree.columns["gorilla"]] > 0.9
    assert not checker.chances_without("person", logits).any()
    logits[checker.tree.columns["person"]] = 11
    assert not checker.chances_without("bear", logits).any()


def test_an_unsure_box_gets_only_the_super_class(analyser):
    tree, thing = analyser.namer.checker.tree, SceneObject("", WHOLE_CAT)
    logits = torch.zeros(len(tree.entries))
    logits[tree.columns["lion"]] = 14
    assert tree.named(thing, tree.chances(logits)).label == "lion"
    logits[tree.columns["cougar"]] = 14
    assert tree.named(thing, tree.chances(logits)).label == "big cat"
    logits[tree.columns["typewriter"]] = 15
    assert tree.named(thing, tree.chances(logits)) is None


def test_a_detection_on_a_films_blank_edge_is_dropped(check):
    framed = ImageOps.expand(open_photo(PHOTOS / "photographer.jpg"), 60)
    labelled = [("person", Box(60, 124, 391, 569)), ("traffic light", Box(600, 200, 620, 240))]
    assert check(framed, labelled) == ["person"]


def test_black_and_white_takes_both_the_look_and_the_pixels(concepts):
    grey = COFFEE.convert("L")
    sepia = ImageOps.colorize(grey, "black", "white", (136, 128, 120))
    faded = Image.blend(grey.convert("RGB"), ASTRONAUT.resize(grey.size), 0.3)
    assert "black and white" in concepts(grey.convert("RGB"))
    assert "black and white" not in concepts(COFFEE)
    assert is_monochrome(sepia) and not is_monochrome(faded)


def test_a_chart_is_a_medium_and_a_photograph_is_none(analyser, concepts):
    figure, stream = matplotlib.figure.Figure(), io.BytesIO()
    figure.add_subplot(title="Rainfall by month").bar(list("JFMAmj"), [5, 3, 6, 8, 2, 4])
    figure.savefig(stream, format="png")
    assert "chart" in concepts(Image.open(stream).convert("RGB"))
    media = {entry.label for entry in shipped_concepts() if entry.facet == "media"}
    assert not media & (concepts(CAT) | concepts(COFFEE) | concepts(ASTRONAUT))


@pytest.mark.parametrize("colour", ["white", "black", "#4070c0"])
def test_a_blank_picture_is_about_no_place_or_activity(concepts, colour):
    assert concepts(Image.new("RGB", (300, 200), colour)) <= {"black and white"}
