"""`find` reads phrases as people mean them, on a file and on a store alike."""

import re

import pytest
from knowledge.samples import as_store, concepts, scene
from support import run

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge.ontology import builtin
from img2kg.scene import Metadata


def taken(day):
    return {"metadata": Metadata(taken=day)}


SCENES = [
    scene("set.jpg", "cup, spoon, dining table", (0, "on", 2), (1, "on", 2)),
    scene("half.jpg", "cup, spoon, dining table, person", (1, "on", 2), **taken("1936-03-01")),
    scene("host.jpg", "person, tie, cup, bench", (0, "wears", 1), (0, "holds", 2), (0, "on", 3)),
    scene("odd.jpg", "person, tie, cup", (0, "wears", 1), (1, "holds", 2)),
    scene("rider.jpg", "person, person, horse, umbrella", (0, "rides", 2), **taken("1940-01-01")),
    scene("posse.jpg", "person, person, horse, horse", (0, "rides", 2), (1, "rides", 3)),
    scene("pizza.jpg", "person, pizza", (0, "eats", 1), **taken("2019-07-04T23:30:00-05:00")),
    scene("feast.jpg", ", ".join(["person"] * 11), concepts=concepts("eating, glasses")),
    scene("surf.jpg", "person, dog", concepts=concepts("surfing, beach")),
    scene("shore.jpg", "dog, dog", concepts=concepts("beach"), **taken("2019-12-31")),
    scene("pack.jpg", "dog, dog, dog, couch", (0, "sitsOn", 3)),
    scene("2020/Mála (1) cat.jpg", "cat, bed", (0, "liesOn", 1)),
]
CAT = "2020/Mála (1) cat"


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    img2kg.write(SCENES, path := tmp_path_factory.mktemp("phrases") / "graph.ttl")
    return path


@pytest.fixture(scope="module")
def finders(graph):
    return img2kg.Finder(graph), img2kg.Finder(as_store(graph))


@pytest.mark.parametrize(
    ("phrase", "names"),
    [
        ("cup and spoon on table", "set"),
        ("cup, spoon on table", "half, set"),
        ("person wearing tie holding cup", "host"),
        ("person wearing tie, holding cup", "host"),
        ("person wearing tie that holds cup", "odd"),
        ("person wearing tie on bench", "host"),
        ("man in a tie", "host, odd"),
        ("man with umbrella riding horse", "rider"),
        ("two people, person riding horse", "posse, rider"),
        ("person riding horse, two people", "posse, rider"),
        ("person riding horse, two more people", ""),
        ("two people riding horses", "posse"),
        ("two people riding two horses", "posse"),
        ("two people riding a horse", ""),
        ("exactly one person riding a horse", "rider"),
        ("man and woman", "feast, posse, rider"),
        ("cat in bed", CAT),
        ("people eating", "feast, pizza"),
        ("dog sitting", "pack"),
        ("riding horse", "posse, rider"),
        ("someone surfing", "surf"),
        ("dog on the beach", "shore, surf"),
        ("photos of cats", CAT),
        ("cat or dog", f"{CAT}, pack, shore, surf"),
        ("cat, pizza or umbrella", f"{CAT}, pizza, rider"),
        ("cat or dog, bed or couch", f"{CAT}, pack"),
        ("cat or dog on couch", "pack"),
        ("cat on bed or dog on couch", f"{CAT}, pack"),
        ("dog on couch or on the beach", "pack, shore, surf"),
        ("person holding cup or riding horse", "host, posse, rider"),
        ("people eating or surfing", "feast, pizza, surf"),
        ("table without people", "set"),
        ("table with no people", "set"),
        ("dog without couches and people", "shore"),
        ("no people", f"{CAT}, pack, set, shore"),
        ("nobody on the beach", "shore"),
        ("neither people nor animals", "set"),
        ("dog not on couch", "shore, surf"),
        ("dog, but not at the beach", "pack"),
        ("person without umbrella riding horse", "posse"),
        ("tie, person holding no cup", "odd"),
        ("exactly two dogs", "shore"),
        ("two or three dogs", "pack, shore"),
        ("more than 2 dogs", "pack"),
        ("beach with fewer than two dogs", "surf"),
        ("eleven people", "feast"),
        ("a dozen people", ""),
        ("twenty-one people", ""),
        ("over 5 people", "feast"),
        ("table with a cup on it", "set"),
        ("table with no cup on it", "half"),
        ("horse with no one on it, umbrella", "rider"),
        ("bench with no one sitting", "host"),
        ("dog -people -couch", "shore"),
        ("no people and dogs", f"{CAT}, set"),
        ("beach with no people and a dog", "shore"),
        ("pizza, man without children", "pizza"),
        ("dog on couch and another dog", "pack"),
        ("man wearing glasses", "feast"),
        ("1936 and 1940", "half, rider"),
        ("1936-40", "half, rider"),
        ("after 1936 and before 2019", "rider"),
        ("from 1940 onwards", "pizza, rider, shore"),
        ("set.jpg, odd.jpg", "odd, set"),
        ("before 1940", "half"),
        ("until 1940", "half, rider"),
        ("after 1940", "pizza, shore"),
        ("in 2019", "pizza, shore"),
        ("dogs in 2019", "shore"),
        ("the 1930s", "half"),
        ("1936 or 1940", "half, rider"),
        ("between 1937 and July 2019", "pizza, rider"),
        ("1936-1940", "half, rider"),
        ("taken on July 4, 2019", "pizza"),
        ("2019-12", "shore"),
        ("pack.jpg", "pack"),
        ("PACK", "pack"),
        ("ack.jpg", ""),
        ("dog in surf.jpg", "surf"),
        ("Ma\u0301la (1) cat.JPG", CAT),
        ("2020\\Mála (1) cat.jpg", CAT),
        ('bed in "Mála (1) cat.jpg"', CAT),
        ("∃x: Dog(x) ∧ ¬(∃y: Person(y)) ∧ TakenFrom(2019)", "shore"),
    ],
)
def test_the_photos(finders, phrase, names):
    on_file, on_store = (finder.find(phrase) for finder in finders)
    assert ", ".join(sorted(match.name.removesuffix(".jpg") for match in on_file)) == names
    assert on_store.page == on_file.page == finders[0].find(on_file.formula).page


@pytest.mark.parametrize(
    ("phrase", "message"),
    [
        ("dog or", "'or' needs something on each side"),
        ("table without", "needs something after it"),
        ("two on table", "a count needs an object"),
        ("2019-02-30", "is not a date"),
        ("01/02/2019", "year, month and day"),
        ("Dog(x) & not (Cat(x))", "'x' has no ∃ within"),
        (", ".join(["cat or dog"] * 30), "at most 64 alternatives"),
    ],
)
def test_a_bad_phrase_names_its_fault(finders, phrase, message):
    with pytest.raises(Img2kgError, match=message):
        finders[0].find(phrase)


def test_only_real_words_are_suggested(finders):
    terms = *builtin().classes.values(), *builtin().relations.values(), *builtin().concepts.values()
    real = {w for t in terms for w in (t.label, *t.synonyms, *t.search_words, *t.reverse_words)}
    suggested = set()
    for phrase in "birdz", "birdes", "cat undering bed", "cat sitsoning bed", "cat inning bed":
        with pytest.raises(Img2kgError, match="`img2kg search` takes any words") as raised:
            finders[0].find(phrase)
        suggested.update(re.findall("'([^']+)'", str(raised.value))[1:])
    assert {"bird", "under", "sits on"} <= suggested <= real


@pytest.mark.parametrize(
    ("phrase", "note"),
    [
        ("woman wearing tie", "Read 'woman' as 'person', since the graph tells no more. `img2kg s"),
        ("children with a dog", "Read 'child' as 'person'"),
        ("cup and spoon on table", "Read as: a cup is on a dining table, and a spoon is on the"),
        ("person wearing tie holding cup", "wears a tie, and the person holds a cup."),
        ("exactly two dogs", "there are at least two dogs, and the graph has fewer than three"),
    ],
)
def test_the_command_says_how_it_read_a_phrase(graph, phrase, note):
    assert note in run("find", graph, phrase).stderr


def test_a_plain_phrase_needs_no_note(finders):
    assert finders[0].find("people riding bikes").notes == ()
    assert finders[0].find("pizza in 2019")[0].evidence == "pizza, taken 2019-07-04"
