"""Simulated rooms: what holds of all random ones, rooms built by hand, and `synth --rooms`."""

import math
import random
from itertools import combinations, product

import numpy as np
import pytest
from support import run, succeeds

import img2kg
from img2kg.knowledge.ontology import relation_rules
from img2kg.scene import Box
from img2kg.training import synth
from img2kg.training.labelling import Labelling, PredicateMap
from img2kg.training.rooms.camera import Camera
from img2kg.training.rooms.catalogue import SETTINGS, Prop
from img2kg.training.rooms.placing import Body, Furnisher, gap, supports_of
from img2kg.training.rooms.scenes import simulate
from img2kg.training.rooms.truth import RELATIONS, PairInRoom, Sighting

PLAIN = Prop("", (1, 1, 1))
TABLE = Prop("", (1, 1, 1), "surface", (0.93, 1))
BIN = Prop("", (1, 1, 1), "container")
# Level, 2 up and 5 back. A point falls at (500 + 500 x / (y + 5), 500 + 500 (2 - z) / (y + 5)).
CAMERA = Camera(
    np.array([0.0, -5, 2]), np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), 500, (1000, 1000)
)


@pytest.fixture(scope="module")
def rooms():
    return list(simulate(120, "train"))


@pytest.fixture(scope="module")
def furnished():
    return [
        Furnisher(setting, setting.radius[seed % 2], random.Random(seed)).furnish()
        for setting, seed in product(SETTINGS, range(20))
    ]


class Unlucky(random.Random):
    """No box takes in a hidden part."""

    def random(self):
        return 1.0


def cube(side=1, **place):
    return Body(PLAIN, side, side, side, **place)


def boxes(*things):
    return {at: Box(*box) for at, box in CAMERA.boxes(list(things), Unlucky()).items()}


def verdicts(things, subject, target):
    pair = (Sighting(at, boxes(things[at])[0]) for at in (subject, target))
    return dict(zip(RELATIONS, PairInRoom(things, CAMERA, *pair).verdicts(), strict=True))


def true_of(things, subject, target):
    return {name for name, verdict in verdicts(things, subject, target).items() if verdict}


def within(thing, points):
    """Which of these [N, 2] points lie in the footprint, worked out without `gap`."""
    x, y = (points - (thing.x, thing.y)).T
    cos, sin = math.cos(thing.turn), math.sin(thing.turn)
    local = (x * cos + y * sin) / thing.width, (y * cos - x * sin) / thing.depth
    return np.linalg.norm(local, 2 if thing.kind.round else np.inf, axis=0) < 0.5


def test_a_seed_and_a_split_fix_the_rooms_and_fewer_are_a_prefix(rooms):
    assert list(simulate(5, "train")) == rooms[:5]
    for other in (*simulate(5, "test"), *simulate(5, "train", seed=1)):
        assert all(other.scene.objects != room.scene.objects for room in rooms)


def test_boxes_lie_in_the_picture_and_every_pair_is_judged(rooms):
    for scene, judged in rooms:
        assert len(judged) == len(scene.objects) * (len(scene.objects) - 1) > 0
        for x1, y1, x2, y2 in (thing.box for thing in scene.objects):
            assert 0 <= x1 < x2 <= scene.width
            assert 0 <= y1 < y2 <= scene.height


@pytest.mark.parametrize("name", RELATIONS)
def test_verdicts_obey_the_ontology(rooms, name):
    rules = relation_rules()
    for room in rooms:
        scene = room.labelled()
        true, false = ({r.fact for r in rows} for rows in (scene.relations, scene.false_relations))
        for fact in (fact for fact in true if fact[1] == name):
            assert false.isdisjoint(rules.entailed(*fact))
            assert true.isdisjoint(rules.excluded(*fact))
        if name in rules.symmetric:
            at = RELATIONS.index(name)
            assert all(v[at] == room.verdicts[o, s][at] for (s, o), v in room.verdicts.items())


def test_every_relation_is_sometimes_true_and_sometimes_false(rooms):
    judged = (verdict for room in rooms for verdict in room.verdicts.values())
    assert all({True, False} <= set(column) for column in zip(*judged, strict=True))


def test_things_stand_on_the_floor_on_others_in_others_and_overhead(furnished):
    def place(things, thing):
        if thing.parent is None:
            return "overhead" if thing.bottom > 0 else "floor"
        return "inside" if things[thing.parent].encloses else "on"

    found = {place(things, thing) for things in furnished for thing in things}
    assert found == {"floor", "on", "inside", "overhead"}


def test_a_thing_is_over_its_support_and_intersects_nothing_else(furnished):
    grid = np.array(list(product(np.linspace(-0.7, 0.7, 15), repeat=2)))
    for things in furnished:
        for (at, a), (_, b) in combinations(enumerate(things), 2):
            if at == b.parent:
                assert gap(a, b) < (0.5 if a.kind.role == "person" else 0)  # an arm's length
            elif at not in supports_of(things, b) and a.underside < b.top and b.underside < a.top:
                points = grid * max(b.width, b.depth) + (b.x, b.y)
                assert not (within(a, points) & within(b, points)).any()


def test_the_gap_between_footprints():
    assert gap(cube(), cube(x=3)) == pytest.approx(2)
    assert gap(cube(), cube(y=0.75)) == pytest.approx(-0.25)
    assert gap(cube(), cube(x=3, turn=math.pi / 4)) == pytest.approx(2.5 - math.sqrt(0.5))
    drum = cube()._replace(kind=PLAIN._replace(round=True))
    assert gap(drum, drum._replace(x=3, y=4)) == pytest.approx(4)


def test_random_cameras_are_upright_and_mirror_nothing():
    for setting, seed in product(SETTINGS, range(5)):
        axes = Camera.aimed_at(setting, setting.radius[0], random.Random(seed)).axes
        right, down, forward = axes
        assert axes @ axes.T == pytest.approx(np.eye(3))
        assert np.cross(right, down) == pytest.approx(forward)
        assert min(right[0], forward[1], -down[2]) > 0


def test_a_cube_falls_where_perspective_puts_it():
    # It spans x from 1 to 2, and distances from 4 to 5.
    assert boxes(cube(x=1.5, y=-0.5))[0] == pytest.approx((600, 600, 750, 750))


def test_a_turn_is_anticlockwise_seen_from_above():
    # So the plank's right end swings away, and its nearer left end looks longer.
    box = boxes(Body(PLAIN, 4, 0.1, 0.1, turn=math.pi / 4))[0]
    assert 500 - box.x1 > 1.5 * (box.x2 - 500)


def test_a_thing_out_of_view_or_hidden_has_no_box():
    assert not boxes(cube(x=30))
    assert not boxes(cube(y=-10, bottom=1.5))  # behind the camera
    assert set(boxes(Body(PLAIN, 4, 0.1, 3), cube(y=2))) == {0}


def test_a_half_hidden_thing_has_a_cut_box():
    wall, half_hidden = Body(PLAIN, 2, 0.1, 3, x=-1), cube(y=2)
    whole, cut = boxes(half_hidden)[0], boxes(wall, half_hidden)[1]
    assert whole.x1 < 500 <= cut.x1
    assert cut[1:] == pytest.approx(whole[1:])


def test_one_sees_under_a_table_and_into_a_container_but_not_into_a_block():
    assert 1 in boxes(Body(TABLE, 1, 1, 1), cube(0.3))
    content = cube(0.2, y=0.5, bottom=0.25, parent=0)
    assert 1 in boxes(Body(BIN, 2, 2, 0.5), content)
    assert 1 not in boxes(Body(PLAIN, 2, 2, 0.5), content)
    assert 1 not in boxes(Body(BIN, 2, 2, 1.5), content)


def test_a_thing_further_back_is_higher_in_the_picture_but_not_above():
    things = [cube(0.5), cube(0.5, y=3)]
    near, far = boxes(*things).values()
    assert far.y2 < near.y1
    assert verdicts(things, 1, 0)["above"] is False
    assert verdicts(things, 1, 0)["inFrontOf"] is False
    assert true_of(things, 0, 1) == {"inFrontOf"}


def test_on_inside_and_overhead():
    table, container = Body(TABLE, 2, 1, 1), Body(BIN, 0.5, 0.5, 0.3, bottom=1, parent=0)
    things = [table, container, cube(0.2, bottom=1.05, parent=1), cube(0.3, bottom=2.5)]
    assert true_of(things, 1, 0) == {"on", "above", "near"}
    assert true_of(things, 0, 1) == true_of(things, 1, 2) == {"near"}
    assert true_of(things, 2, 1) == {"inside", "near"}
    assert verdicts(things, 2, 0)["on"] is None
    assert true_of(things, 3, 0) - {"near"} == {"above"}


@pytest.mark.parametrize("name", ["near", "beside"])
def test_a_vague_relation_goes_from_true_to_unlabelled_to_false(name):
    apart = np.linspace(0.51, 4.5, 40).tolist()
    said = [verdicts([cube(0.5, x=-x), cube(0.5, x=x - 0.5)], 0, 1)[name] for x in apart]
    assert list(dict.fromkeys(said)) == [True, None, False]
    assert said == sorted(said, key=[True, None, False].index)


def test_synth_writes_the_rooms_and_their_silence_denies_nothing(tmp_path):
    result = succeeds("synth", "--rooms", "-o", tmp_path, "--train", 20, "--test", 2, "--seed", 3)
    (file,) = tmp_path.iterdir()
    assert f"20 training and 2 test scenes to {file}" in result.stderr
    scenes = [room.labelled() for room in (*simulate(20, "train", 3), *simulate(2, "test", 3))]
    assert list(img2kg.read_scenes(file)) == scenes
    assert any(not thing.label for scene in scenes for thing in scene.objects)

    (source,) = img2kg.find_sources([tmp_path])
    labelling = Labelling.of(source, PredicateMap(relation_rules()), scenes)
    assert source.negatives == "none"
    for scene in scenes:
        said = {r.fact: True for r in scene.relations if r.predicate in labelling.named}
        said |= {r.fact: False for r in scene.false_relations if r.predicate in labelling.named}
        assert labelling.verdicts(scene, RELATIONS) == said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["."], "leave out CUTOUTS"),
        (["--side", 224], "leave out --side"),
        (["--train", 0, "--test", 0], "ask for 1 to"),
        (["--train", -1], "ask for 1 to"),
        (["--train", synth.MOST_SCENES, "--test", 1], "ask for 1 to"),
    ],
)
def test_synth_refuses_what_makes_no_sense(tmp_path, words, message):
    result = run("synth", "--rooms", "-o", tmp_path / "new", *words)
    assert result.exit_code
    assert message in result.stderr
    assert not any(tmp_path.iterdir())


def test_rooms_are_written_whole_and_over_nothing(tmp_path, monkeypatch):
    def interrupted(*arguments):
        yield next(simulate(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(synth, "simulate", interrupted)
        with pytest.raises(KeyboardInterrupt):
            img2kg.write_rooms(tmp_path)
    assert not any(tmp_path.iterdir())
    assert img2kg.write_rooms(tmp_path, train=1, test=0).is_file()
    with pytest.raises(img2kg.Img2kgError, match="not empty"):
        img2kg.write_rooms(tmp_path)
