"""Training relations for real, on scenes whose rule is known, then using and scoring the model."""

import json
import random
from statistics import median

import pytest
import torch
from support import PHOTOS, run, succeeds

import img2kg
from img2kg import Box, Relation, RelationsRecipe, Scene, SceneObject
from img2kg.knowledge.ontology import relation_rules
from img2kg.vision.relations.scorer import RelationScorer
from img2kg.vision.settings import RELATIONS


def stacks(count, seed, split=None):
    """A crate is stacked on the pallet that is right under it, and not on the other."""
    chance = random.Random(seed)
    for _ in range(count):
        x, other = chance.sample([20, 170, 320, 470], 2)
        x, y, stacked = x + chance.randrange(30), chance.randrange(150, 300), chance.random() < 0.7
        bottom = y if stacked else y - chance.randrange(45, 80)
        yield Scene(
            width=600,
            height=400,
            objects=(
                SceneObject("crate", Box(x + 10, bottom - 60, x + 80, bottom)),
                SceneObject("pallet", Box(x, y, x + 90, y + 25)),
                SceneObject("pallet", Box(other, y, other + 90, y + 25)),
            ),
            relations=(Relation(0, "stacked on", 1),) * stacked,
            split=split,
        )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "stacks.jsonl"
    img2kg.write_scenes([*stacks(300, 0), *stacks(60, 1, "test")], path)
    return path


@pytest.fixture(scope="module")
def further(data):
    model = data.with_name("further.safetensors")
    result = succeeds("train", "relations", data, "--start", "shipped", "--epochs", 4, "-o", model)
    assert "stacked on 0." in result.stderr
    assert result.stderr.count("rows with no photo, which give only boxes and labels: 360") == 1
    assert "`test` rows, which are left alone: 60" in result.stderr
    assert model.with_suffix(".curve.png").exists()
    return model


def test_a_new_predicate_is_learned_from_a_few_hundred_examples(further, tmp_path):
    img2kg.write_scenes(stacks(60, 2), unseen := tmp_path / "unseen.jsonl")
    rows = json.loads(succeeds("evaluate", unseen, "--relations", further, "--format=json").stdout)
    scores = {row["measure"]: row for row in rows if row["relation"] == "stacked on"}
    assert min(scores["precision"]["model"], scores["recall"]["model"]) > 0.9
    assert scores["recall"]["low"] <= scores["recall"]["model"] <= scores["recall"]["high"]
    assert "stacked on precision" in succeeds("evaluate", unseen, "--relations", further).stdout


def test_training_further_forgets_nothing(further):
    old, new = (RelationScorer.load(path, relation_rules()) for path in (RELATIONS, further))
    (scene,), index, fc7 = stacks(1, 0), torch.tensor([[0, 1]]), torch.rand(1, 3, 4096)
    before, after = (model.log_odds(model.pairs_of(scene), index, fc7) for model in (old, new))
    torch.testing.assert_close(after[:, :-1], before, atol=1e-3, rtol=0)
    assert new.config.thresholds.items() > old.config.thresholds.items()


def test_the_new_predicate_reaches_the_graph(further, tmp_path):
    scene = next(scene for scene in stacks(9, 3) if scene.relations)
    row = Scene(image=PHOTOS / "coffee.jpg", objects=scene.objects)
    img2kg.write_scenes([row], boxes := tmp_path / "boxes.jsonl")
    succeeds("extract", "--boxes", boxes, "--relations", further, "-o", tmp_path / "graph.ttl")
    (match,) = img2kg.find(tmp_path / "graph.ttl", "crate stacked on pallet")
    assert match.objects[1].box == scene.objects[1].box


@pytest.mark.parametrize("loss", ["sigmoid", "margin"])
def test_an_interrupted_training_ends_with_the_same_bytes(data, tmp_path, loss):
    def train(name, report=lambda _: None):
        recipe = RelationsRecipe(epochs=2, loss=loss)
        img2kg.train_relations(img2kg.find_sources([data]), tmp_path / name, recipe, report=report)
        return (tmp_path / name).read_bytes()

    def stop(epoch):
        if epoch.number == 1:
            raise KeyboardInterrupt

    unbroken = train("a.safetensors")
    with pytest.raises(KeyboardInterrupt):
        train("b.safetensors", stop)
    assert not (tmp_path / "b.safetensors").exists()
    assert train("b.safetensors") == unbroken


def test_pixels_and_the_deictic_mlp_train_on_rows_with_a_picture(tmp_path):
    scenes = img2kg.write_synthetic(tmp_path / "synth", train=36, test=0, side=64)
    rows = img2kg.read_scenes(scenes)
    split = [
        Scene(image=s.image, objects=s.objects, relations=s.relations, width=64, height=64, split=n)
        for s, n in zip(rows, ["train"] * 18 + ["val"] * 18, strict=True)
    ]
    img2kg.write_scenes(split, scenes)
    recipe = RelationsRecipe(epochs=2, synthetic=3)
    about = img2kg.train_relations(img2kg.find_sources([scenes]), tmp_path / "a", recipe)
    assert {point["stage"] for point in about["training"]["curve"]} == {
        "pairs",
        "pixels",
        "deictic",
    }
    assert RelationScorer.load(tmp_path / "a", relation_rules()).model.mlp is not None


def test_rooms_teach_what_the_data_never_denies(tmp_path):
    stacked = (s.replace(relations=(Relation(0, "on", 1),)) for s in stacks(60, 0) if s.relations)
    img2kg.write_scenes(stacked, data := tmp_path / "on.jsonl")
    model = tmp_path / "on.safetensors"
    succeeds("train", "relations", data, "--rooms", 150, "--epochs", 4, "-o", model)
    scorer = RelationScorer.load(model, relation_rules())
    boxes = Box(285, 195, 325, 245), Box(250, 225, 370, 310), Box(480, 230, 590, 320)
    scene = Scene(width=600, height=400, objects=tuple(SceneObject("", box) for box in boxes))
    in_room = scorer.score_all(scorer.pairs_of(scene)).room[..., scorer.model.columns["on"]]
    assert in_room[0, 1] > max(in_room[1, 0], in_room[0, 2]) + 2


def test_judged_statements_get_a_second_opinion_that_is_stored(tmp_path):
    data = img2kg.write_rooms(tmp_path / "rooms", train=50, test=8).rename(tmp_path / "vsr.jsonl")
    img2kg.train_relations(img2kg.find_sources([data]), tmp_path / "a", RelationsRecipe(epochs=1))
    scorer = RelationScorer.load(tmp_path / "a", relation_rules())
    (head,), on = scorer.model.heads, scorer.model.columns["on"]
    opinions = []
    for scene in (scene for scene in img2kg.read_scenes(data) if scene.split == "test"):
        inputs = scorer.pairs_of(scene)
        first = head.pairs(inputs.pairs, inputs.text)[0][:, on]
        second = head.opinion(inputs.pairs, inputs.text)[:, head.averaged.index(on)]
        both = scorer.model(inputs.pairs, inputs.text).truth[:, on]
        torch.testing.assert_close(both, (first + second) / 2)
        by_pair = second.view(len(scene.objects), -1)
        stacked = (fact.fact for fact in scene.relations if fact.predicate == "on")
        opinions += [(by_pair[s, o] - by_pair[o, s]).item() for s, _, o in stacked]
    assert median(opinions) > 2


def test_mistakes_are_named_before_any_training(data, tmp_path):
    (empty := tmp_path / "empty.jsonl").write_text("{}\n")
    for arguments, message in (
        ([data, "-o", tmp_path / "no/a.safetensors"], "cannot write"),
        ([data, "-o", data], "must end in .safetensors"),
        ([data, "--start", data], "not a safetensors model file"),
        ([data, "--start", "shiped"], "shiped"),
        ([data, "--rooms", 10], "rooms teach only on, inside"),
        ([empty], "no `train` row has a relation"),
    ):
        result = run("train", "relations", *arguments)
        assert result.exit_code and message in result.stderr and "epoch" not in result.stderr
