"""Scenes, and a user's ontology, that the tests of this folder share."""

import hashlib
import random
from types import SimpleNamespace

from img2kg import Box, Concept, Relation, Scene, SceneObject, open_graph
from img2kg.knowledge.ontology import builtin
from img2kg.scene import Extraction, Metadata, Model

RUN = Extraction("0.1.0", (Model("detector", "detr", "d" * 64),), {"precision": "fp32"})

WAREHOUSE = """
@prefix ex:   <https://example.org/warehouse#> .
@prefix obj:  <https://w3id.org/img2kg/object#> .
@prefix rel:  <https://w3id.org/img2kg/relation#> .
@prefix owl:  <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
ex:Fork-lift rdfs:subClassOf obj:Vehicle ; skos:altLabel "Gabelstapler"@de .
ex:Pallet a owl:Class ; rdfs:label "pallet" .
ex:Load a owl:Class ; owl:disjointWith obj:Person .
obj:Person rdfs:subClassOf <https://schema.org/Person> .
ex:lifts rdfs:subPropertyOf rel:holds ; owl:inverseOf ex:liftedBy ; rdfs:range ex:Load ;
    a owl:AsymmetricProperty .
"""


THESAURUS = """\
@prefix ex:   <https://example.org/ontology/> .
@prefix con:  <https://w3id.org/img2kg/concept#> .
@prefix kg:   <https://w3id.org/img2kg/core#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
ex:c1 a skos:Concept ; skos:prefLabel "Seefahrt"@de, "seafaring"@en ; skos:narrower ex:c2 ;
    skos:scopeNote "Not used." .
ex:c2 skos:prefLabel "dry dock" ; skos:altLabel "graving dock" ; skos:broader con:Outdoors ;
    kg:prompt "a ship out of the water" .
"""
DOCK = Concept("dry dock", "https://example.org/ontology/c2", score=0.7)


def concepts(listed):
    """`listed` is "beach:0.9, night"."""
    items = (item.partition(":") for item in listed.split(", "))
    return tuple(Concept(label, score=float(score) if score else None) for label, _, score in items)


def relation(subject, predicate, target, score=None):
    return Relation(subject, predicate, target, score=score)


def scene(name, objects="", *relations, **fields):
    """`objects` is "dog:0.9, person", and a relation is (0, "beside", 1, 0.8)."""
    things = []
    for number, item in enumerate(objects.split(", ") if objects else ()):
        label, _, score = item.partition(":")
        box = Box(10 * number, 20, 10 * number + 50.5, 100)
        things.append(SceneObject(label, box, score=float(score) if score else None))
    usual = {"sha256": hashlib.sha256(ascii(name).encode()).hexdigest(), "extraction": RUN}
    return Scene(
        name=name,
        width=640,
        height=480,
        objects=tuple(things),
        relations=tuple(relation(*row) for row in relations),
        **usual | fields,
    )


SCENES = [
    scene(
        "ride.jpg",
        "person:0.99, horse:0.98, dog:0.7",
        (0, "rides", 1, 0.91),
        (2, "beside", 1, 0.6),
        metadata=Metadata(
            taken="2019-07-01T12:30:00+02:00",
            make="Nikon",
            model="D90",
            orientation=6,
            latitude=48.85,
            longitude=-2.35,
        ),
    ),
    scene(
        "ranch.jpg",
        "person:0.9, horse:0.95, horse:0.8, dog:0.9",
        (0, "rides", 1, 0.75),
        (3, "near", 2, 0.85),
    ),
    scene(
        "walk.jpg",
        "dog:0.97, person:0.96, person:0.5",
        (0, "beside", 1, 0.88),
        (0, "near", 1, 0.7),
        (1, "leftOf", 2, 1.0),
    ),
    scene("nap.jpg", "cat:0.93, couch:0.9", (0, "sitsOn", 1, 0.8)),
    scene(
        "lunch.jpg",
        "person:0.9, tie:0.8, hot dog:0.7, wine glass:0.6",
        (0, "wears", 1, 0.9),
        (0, "holds", 2, 0.9),
        (0, "holds", 3, 0.9),
    ),
    scene("empty.jpg"),
]


ABOUT = [
    scene(
        "surf.jpg",
        "person:0.99, dog:0.8, surfboard:0.9",
        (0, "on", 2, 0.85),
        concepts=concepts("beach:0.9, surfing:0.7"),
    ),
    scene("night.jpg", concepts=concepts("street:0.9, night:0.6")),
    scene("party.jpg", "person:0.9, cup:0.9", concepts=concepts("kitchen:0.8, hat:0.6")),
    scene("shop.jpg", "person:0.9, hat:0.7", (0, "wears", 1, 0.9)),
    scene("scream.jpg", concepts=concepts("painting:0.95, Edvard Munch, pier:0.5")),
]


def as_store(source):
    """A graph that `find` has to ask by SPARQL, as it does a store."""
    opened = open_graph(source)
    return SimpleNamespace(query=opened.query, select=opened.select)


def random_scene(seed, size, links, labels=("person",), predicates=None):
    chance = random.Random(seed)
    objects = ", ".join(
        f"{chance.choice(labels)}:{chance.uniform(0.5, 1):.3f}" for _ in range(size)
    )
    predicates = predicates or sorted(builtin().relations)
    pairs = [chance.sample(range(size), 2) for _ in range(links if size > 1 else 0)]
    relations = [
        (s, chance.choice(predicates), o, round(chance.uniform(0.5, 1), 3)) for s, o in pairs
    ]
    return scene(f"{seed}-{size}-{links}.jpg", objects, *relations)
