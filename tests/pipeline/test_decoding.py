import graphlib

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import img2kg
from img2kg.knowledge.ontology import relation_names, relation_rules
from img2kg.pipeline.decoding import Decoder, left_of
from img2kg.scene import Box, Relation, Scene, SceneObject
from img2kg.vision import geometry
from img2kg.vision.detectors.base import Detections, distinct
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.relations.budget import FACTS_EACH
from img2kg.vision.relations.priority import tier

RULES = relation_rules()
quick = settings(derandomize=True, max_examples=100, deadline=None)
candidates = st.lists(
    st.builds(
        Relation, st.integers(0, 4), st.sampled_from(sorted(relation_names())), st.integers(0, 4)
    ).filter(lambda r: r.subject != r.object),
    max_size=60,
)
sides = st.tuples(st.integers(0, 100), st.integers(0, 20), st.integers(1, 40), st.integers(1, 40))
boxes = st.lists(sides.map(lambda b: Box(b[0], b[1], b[0] + b[2], b[1] + b[3])), max_size=12)


def decode(offered, **options):
    """The facts that are kept of these, which are ever less sure, among five boxes in one place."""
    cups = (SceneObject("cup", Box(0, 0, 9, 9)),) * 5
    scored = tuple(
        fact.replace(score=1 - place / 100, author="model") for place, fact in enumerate(offered)
    )
    return Decoder({}, **options)(Scene(objects=cups, relations=scored)).relations


def select(scene, thresholds, floor):
    return Decoder(thresholds, floor)(scene)


def closure(facts):
    return set().union(*(RULES.entailed(*fact.fact) for fact in facts))


@quick
@given(candidates)
def test_decoded_facts_are_consistent_acyclic_and_few(offered):
    kept = decode(offered)
    known = closure(kept)
    for s, p, o in known:
        assert not any((s, other, o) in known for other in RULES.disjoint.get(p, ()))
    for ordering in RULES.asymmetric:
        sorter = graphlib.TopologicalSorter()
        for s, _, o in (fact for fact in known if fact[1] == ordering):
            sorter.add(s, o)
        sorter.prepare()  # raises on a cycle
    assert all(sum(fact.subject == n for fact in kept) <= FACTS_EACH for n in range(5))


@quick
@given(candidates, st.integers(0, 60))
def test_later_candidates_never_change_earlier_facts(offered, cut):
    offered = sorted(offered, key=lambda fact: -tier(fact.predicate))  # as they are taken
    first = decode(offered[:cut])
    assert decode(offered)[: len(first)] == first


@quick
@given(candidates, st.randoms(use_true_random=False), st.sampled_from([None, 0.3, 0.6, 0.9]))
def test_what_is_under_the_floor_changes_nothing(offered, chance, floor):
    cups = [
        SceneObject("cup", Box(9 * n, 0, 9 * n + 8, 9), score=chance.random()) for n in range(5)
    ]
    scored = tuple(fact.replace(score=chance.random(), author="model") for fact in offered)
    thresholds = dict.fromkeys(relation_names(), 0.7)
    scene = Scene(objects=tuple(cups), relations=scored)
    sure = scene.above(0, thresholds) if floor is None else scene.above(floor)
    assert select(scene, thresholds, floor) == select(sure, thresholds, 0)


def test_weak_facts_neither_displace_strong_ones_nor_use_up_the_budget():
    row = tuple(SceneObject("person", Box(12 * n, 0, 12 * n + 10, 10)) for n in range(5))
    guesses = [Relation(0, p, o, score=0.22) for o in (2, 3, 4) for p in ("behind", "above")]
    offered = (Relation(0, "holds", 1, score=0.55), *guesses, Relation(0, "near", 1, score=0.99))
    thresholds = dict.fromkeys(relation_names(), 0.54)

    def of_first(floor):
        kept = select(Scene(objects=row, relations=offered), thresholds, floor).relations
        return [(fact.predicate, fact.object, fact.score) for fact in kept if fact.subject == 0]

    assert of_first(None) == [("holds", 1, 0.55)]
    assert of_first(0.8) == [("near", 1, 0.99), ("leftOf", 1, 1)]


def test_a_users_ontology_bears_on_which_facts_are_kept(tmp_path):
    (own := tmp_path / "own.ttl").write_text(
        "@prefix rel: <https://w3id.org/img2kg/relation#> . "
        "rel:holds <http://www.w3.org/2002/07/owl#propertyDisjointWith> rel:wears ."
    )
    offered = [Relation(0, "wears", 1), Relation(0, "holds", 1)]
    assert len(decode(offered)) == 2
    (kept,) = decode(offered, ontology=img2kg.load_ontology(own))
    assert kept.predicate == "wears"


def test_the_shipped_model_leaves_unsaid_a_relation_whose_name_the_user_took(tmp_path):
    (own := tmp_path / "own.ttl").write_text(
        "<https://example.org/cuts> a <http://www.w3.org/2002/07/owl#ObjectProperty> ."
    )
    offered = Relation(0, "cuts", 1, score=0.9), Relation(0, "near", 1, score=0.9)
    scene = Scene(objects=things("person", "cake"), relations=offered)
    for ontology, stated in (None, "cuts"), (img2kg.load_ontology(own), "near"):
        decoded = img2kg.Extractor(ontology=ontology).decoder(scene)
        assert [fact.predicate for fact in decoded.relations] == [stated]


def things(*labels):
    return tuple(SceneObject(label, Box(0, 0, 9 + n, 9)) for n, label in enumerate(labels))


def stated(objects, *offered, floor=None):
    """What is kept of these facts, each with its score."""
    claims = tuple(Relation(*fact, score=score) for *fact, score in offered)
    scene = Decoder({}, floor)(Scene(width=600, height=400, objects=objects, relations=claims))
    return [(*claim.fact, claim.score) for claim in scene.relations], scene.objects


@pytest.mark.parametrize(
    ("specific", "vaguer"),
    [
        ("on", ["above", "inFrontOf", "beside", "near"]),
        ("holds", ["behind", "beside", "near"]),
        ("inFrontOf", ["beside", "near"]),
    ],
)
def test_the_most_specific_fact_stands_alone(specific, vaguer):
    offered = [(0, name, 1, 0.99) for name in vaguer]
    facts, _ = stated(things("dog", "box"), *offered, (0, specific, 1, 0.6))
    assert facts == [(0, specific, 1, 0.6)]


def test_a_carried_thing_is_placed_only_against_its_bearer():
    kept = [(0, "holds", 1, 0.7), (0, "below", 1, 0.9), (0, "inFrontOf", 2, 0.8)]
    assert stated(things("person", "umbrella", "car"), *kept, (1, "inFrontOf", 2, 0.9))[0] == kept


@pytest.mark.parametrize(
    "mount", ["skateboard", "surfboard", "skis", "camel", "bike", "bus", "boat"]
)
def test_a_rider_is_on_a_board_a_beast_or_a_bicycle_but_not_on_a_bus(mount):
    facts, _ = stated(things("person", mount), (0, "rides", 1, 0.6))
    assert facts == [(0, "rides", 1, 0.6)] + [(0, "on", 1, 0.6)] * (mount not in ("bus", "boat"))


@pytest.mark.parametrize("floor", [None, 0, 0.7])
def test_a_weak_box_stands_only_with_a_sure_fact(floor):
    person, phone, cup = things("person", "cell phone", "cup")
    weak = [thing.replace(score=0.8, author="model", weak=True) for thing in (cup, phone)]
    offered = (0, "holds", 1, 0.4), (0, "talksOn", 2, 0.6)
    facts, objects = stated((person, *weak), *offered, floor=floor)
    sure = ([(0, "talksOn", 1, 0.6)], (person, weak[1]))
    assert (facts, objects) == (([], (person,)) if floor else sure)


def test_specks_get_no_left_and_right_unless_a_person_boxed_them():
    boxes = Box(0, 0, 200, 400), Box(400, 50, 410, 70), Box(412, 50, 422, 70)
    given = tuple(SceneObject("person", box) for box in boxes)
    detected = tuple(thing.replace(score=0.99, author="model") for thing in given)
    assert stated(given)[0] == [(1, "leftOf", 2, 1)]
    assert stated(detected)[0] == []


@pytest.mark.parametrize(
    ("label", "score", "width", "count"),
    [("dog", 0.99, 100, 1), ("dog", 0.93, 100, 0), ("dog", 0.93, 210, 1), ("lion", 0.8, 100, 1)],
)
def test_a_doubtful_detection_gets_vague_facts_only_if_it_is_large(label, score, width, count):
    person = SceneObject("person", Box(0, 0, 100, 200), score=0.999, author="model")
    animal = SceneObject(label, Box(110, 100, 110 + width, 200), score=score, author="model")
    assert len(stated((person, animal))[0]) == count


def test_contradictions_cycles_and_repeats_are_dropped():
    offered = [(0, "above", 1), (0, "below", 1), (1, "below", 0), (1, "above", 2), (0, "below", 2)]
    kept = decode([Relation(*fact) for fact in offered])
    assert [fact.fact for fact in kept] == [(0, "above", 1), (1, "above", 2)]


@quick
@given(boxes)
def test_left_of_follows_the_boxes(boxes):
    facts = list(left_of(boxes))
    assert len(facts) <= len(boxes)
    for s, _, o in (fact.fact for fact in facts):
        assert boxes[s].x1 + boxes[s].x2 < 2 * boxes[o].x1
        assert boxes[o].x1 + boxes[o].x2 > 2 * boxes[s].x2


def test_left_of_names_the_nearest_neighbour():
    row = [Box(x, 0, x + 10, 10) for x in (24, 0, 12, 90)]
    assert [fact.fact for fact in left_of(row)] == [(1, "leftOf", 2), (2, "leftOf", 0)]


def test_one_object_gives_one_box():
    guesses = [
        ([0.1, 0.1, 0.5, 0.5], 0.95, 3),  # a car,
        ([0.1, 0.1, 0.5, 0.51], 0.99, 8),  # which is more surely a truck,
        ([0.1, 0.1, 0.45, 0.5], 0.93, 8),  # found twice,
        ([0.1, 0.1, 0.45, 0.45], 0.92, 1),  # with a person in front
        ([0.6, 0.6, 1.2, 0.9], 0.91, 18),  # a dog, partly out of the picture
        ([0.6, 0.1, 0.9, 0.4], 0.99, 26),  # an id that COCO never labelled
        ([0.1, 0.6, 0.4, 0.9], 0.5, 17),  # a doubtful cat
    ]
    found = Detections(*map(torch.tensor, zip(*guesses, strict=True)))
    objects = distinct(found, CLASSES, (200, 100), 0.9)
    assert [o.label for o in objects] == ["truck", "person", "dog"]
    assert objects[2].box == (120, 60, 200, 90)


def test_masks_are_drawn_in_the_frame_of_the_union():
    subject, target = (
        torch.tensor([[0.5, 0.5, 0.625, 0.75]]),
        torch.tensor([[0.625, 0.625, 0.75, 0.75]]),
    )
    expected = torch.zeros(1, 2, 32, 32)
    expected[0, 0, :, :16] = expected[0, 1, 16:, 16:] = 1
    assert torch.equal(geometry.masks(subject, target), expected)
