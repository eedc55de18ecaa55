"""`evaluate` on concepts, and fitting them."""

import json

import pytest
import torch
from support import PHOTOS, run, succeeds

import img2kg
from img2kg import Concept, Scene
from img2kg.training import concepts
from img2kg.training.captions import judged_by_captions, read_patterns

CAPTIONS = {
    "photographer.jpg": ["A MONOCHROME shot.", "A monochrome man.", "A tripod."],
    "cat.jpg": ["A cat.", "A monochrome cat."],
    "coffee.jpg": ["A cup on a beach.", "Coffee at the beach."],
    "astronaut.jpg": ["An astronaut."],
}


@pytest.fixture
def files(tmp_path):
    rows = ({"image": str(PHOTOS / name), "captions": said} for name, said in CAPTIONS.items())
    (tmp_path / "captions.jsonl").write_text("\r\n".join(map(json.dumps, rows)), "utf-8-sig")
    (tmp_path / "patterns.json").write_text('{"BlackAndWhite": "monochrome", "Beach": "beach"}')
    return tmp_path / "captions.jsonl", tmp_path / "patterns.json"


def figures(*arguments):
    scores = json.loads(succeeds("evaluate", *arguments, "--format", "json").stdout)
    return {(s["relation"], s["measure"]): (s["model"], s["items"]) for s in scores}


def test_two_captions_make_a_concept_true_and_one_leaves_it_unjudged(files):
    rows = judged_by_captions(files[0], read_patterns(files[1]))
    assert [row.verdicts.get("black and white") for row in rows] == [True, None, False, False]


def test_captions_judge_the_concepts_that_extract_asserts(files):
    scores = figures(files[0], "--patterns", files[1])
    assert scores["all", "precision"] == (1, 1)
    assert scores["all", "recall"] == (0.5, 2)
    assert scores["beach", "recall"] == (0, 1)


def test_a_scene_file_judges_the_concepts_that_it_names(tmp_path):
    stated = {"photographer.jpg": (Concept("monochrome"),), "cat.jpg": ()}
    scenes = [Scene(image=PHOTOS / name, concepts=claims) for name, claims in stated.items()]
    img2kg.write_scenes(scenes, tmp_path / "mine.jsonl")
    scores = figures(tmp_path / "mine.jsonl")
    assert scores["black and white", "precision"] == scores["all", "recall"] == (1, 1)


@pytest.mark.parametrize(
    ("place", "text", "message"),
    [
        (1, '{"Beech": "beach"}', "no concept 'Beech'"),
        (1, '{"Beach": "("}', "patterns.json is no table"),
        (0, '\n{"image": "a.jpg"}', "captions.jsonl, line 2"),
        (0, '{"image": "absent.jpg", "captions": []}', "absent.jpg"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(files, place, text, message):
    files[place].write_text(text)
    result = run("evaluate", files[0], "--patterns", files[1])
    assert result.exit_code == 1
    assert message in result.stderr


def test_a_probe_learns_what_its_prompt_misses():
    torch.manual_seed(0)
    vectors = torch.nn.functional.normalize(torch.randn(600, 8))
    truth = (vectors[:, :1] + vectors[:, 1:2] > 0.5).float()
    truth[::3] = -1  # unjudged
    probes, biases = concepts._probes(vectors, 10 * torch.eye(8)[:1], truth)
    judged = truth >= 0
    assert ((vectors @ probes.T + biases > 0) == truth)[judged].float().mean() > 0.97
