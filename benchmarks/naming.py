"""How well boxes are named. docs/labels.md holds the figures.

    python benchmarks/naming.py animals DATA       # animals outside COCO, in things/
    python benchmarks/naming.py right DATA         # right boxes of photos/ that the check spoils
    python benchmarks/naming.py unlabelled DATA    # the true boxes of photos/, with no labels
    python benchmarks/naming.py archive DATA       # pictures of archive/ with no fact

DATA holds things/, archive/, photos/ and photos.coco.json. A file of things/ is named after its
WordNet synset, and `animals` reads Debian's wordnet-base.
"""

from functools import cache
from pathlib import Path

import click
import torch

import img2kg
from img2kg.knowledge.ontology import builtin
from img2kg.photos.decode import open_photo
from img2kg.training.metrics import MATCH
from img2kg.training.trials import ModelPredictor
from img2kg.vision import geometry
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.encoders.base import PhotoRegions
from img2kg.vision.naming.namer import regions_of
from img2kg.vision.settings import Settings

ANIMAL = "00015388"
TOO_VAGUE = {"animal", "mammal", "hoofed mammal"}


@cache
def hypernyms(synset: str) -> frozenset[str]:
    """A noun's synset, and all those above it."""
    with Path("/usr/share/wordnet/data.noun").open() as file:
        file.seek(int(synset))
        fields = file.readline().partition("|")[0].split()
    above = (fields[at + 1] for at, field in enumerate(fields) if field == "@")
    return frozenset({synset}).union(*map(hypernyms, above))


def lineage(label: str) -> set[str]:
    return {term.label for term in builtin().types(builtin().class_for(label))}


def true_classes(photo: Path) -> set[str]:
    """The classes that WordNet puts above the photo's synset, and all of ours above those."""
    above = {f"{synset}-n" for synset in hypernyms(photo.name[1:9])}
    ontology = builtin()
    links = {t.label: ontology.annotations(t, "skos:closeMatch") for t in ontology.classes.values()}
    found = [label for label, iris in links.items() if above & {iri[-10:] for iri in iris}]
    return set().union(*map(lineage, found))


def wild_animals(data: Path) -> dict[Path, set[str]]:
    photos = [p for p in sorted(data.glob("things/*.jpg")) if ANIMAL in hypernyms(p.name[1:9])]
    return {p: true for p in photos if not (true := true_classes(p)) & set(CLASSES.values())}


def animal_scores(truths: list[set[str]], scenes: list[img2kg.Scene]) -> str:
    """A class is right if it is the narrowest true one that the ontology has, and not too vague."""
    coco_animals = {label for label in CLASSES.values() if "animal" in lineage(label)}
    false = right = true_of_it = 0
    for true, scene in zip(truths, scenes, strict=True):
        labels = {thing.label for thing in scene.objects}
        narrowest = {max(true, key=lambda label: len(lineage(label)))} - TOO_VAGUE
        false += any(lineage(label) & coco_animals for label in labels)
        right += bool(labels & narrowest)
        true_of_it += bool(labels & true)
    count = len(scenes)
    return (
        f"Of {count} photos, {false} ({false / count:.1%}) get a COCO animal, {right} "
        f"({right / count:.1%}) their right class, and {true_of_it} that or a super-class"
    )


def animals(data: Path) -> None:
    truths = wild_animals(data)
    for name, options in ("Default", {}), ("--papers", {"papers": True, "detector": "detr"}):
        scenes = list(img2kg.extract(list(truths), progress=True, **options))
        print(f"{name}: {animal_scores(list(truths.values()), scenes)}", flush=True)


def is_right(thing: img2kg.SceneObject, truth: img2kg.Scene) -> bool:
    boxes = torch.tensor([t.box for t in truth.objects if t.label == thing.label]).view(-1, 4)
    return bool((geometry.iou(torch.tensor(thing.box), boxes) >= MATCH).any())


def right(data: Path) -> None:
    truths = list(img2kg.read_boxes(data / "photos.coco.json"))
    photos = [scene.image for scene in truths]
    before = img2kg.extract(photos, papers=True, detector="detr", progress=True)
    after = list(img2kg.extract(photos, progress=True))
    counts = torch.zeros(2, 2, dtype=torch.long)  # wrong and right boxes, kept and changed
    for truth, unchecked, checked in zip(truths, before, after, strict=True):
        kept = {(thing.label, thing.box) for thing in checked.objects}
        for thing in unchecked.objects:
            counts[int(is_right(thing, truth)), int((thing.label, thing.box) not in kept)] += 1
    for name, (kept, changed) in zip(("wrong", "right"), counts.tolist(), strict=True):
        share = changed / (kept + changed)
        print(f"{changed} of {kept + changed} {name} boxes ({share:.2%}) are relabelled or lost")


def unlabelled(data: Path) -> None:
    namer = ModelPredictor(Settings()).analyser.namer
    total = first = named = exact = true = 0
    for truth in img2kg.read_boxes(data / "photos.coco.json"):
        (photo,) = PhotoRegions.of([open_photo(truth.image)])
        regions = regions_of(truth, photo, namer.encoder)
        blank = [thing.replace(label="") for thing in truth.objects]
        _, choices = namer.guesser.guesses(regions)
        names = namer.guesser.named(blank, regions)
        for thing, choice, name in zip(truth.objects, choices, names, strict=True):
            total += 1
            first += choice == thing.label
            named += bool(name.label)
            exact += name.label == thing.label
            true += name.label in lineage(thing.label)
    print(
        f"Of {total} boxes, the first choice is right for {first / total:.1%}. {named / total:.1%} "
        f"are named, {true / named:.1%} of them truly and {exact / named:.1%} by their own class"
    )


def archive(data: Path) -> None:
    scenes = list(img2kg.extract([data / "archive"], progress=True))
    bare = sum(not scene.objects and not scene.concepts for scene in scenes)
    print(f"{bare} of {len(scenes)} pictures have no object and no concept")
    print(f"{sum(not scene.concepts for scene in scenes)} have no concept")


PARTS = {part.__name__: part for part in (animals, right, unlabelled, archive)}


@click.command(help=__doc__)
@click.argument("part", type=click.Choice(list(PARTS)))
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(part: str, data: Path) -> None:
    PARTS[part](data)


if __name__ == "__main__":
    main()
