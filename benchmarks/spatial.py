"""The facts that `extract` states, off COCO and on it. docs/accuracy.md holds the figures.

    python benchmarks/spatial.py tabletop DATA    # on, in front of and above, among plain things
    python benchmarks/spatial.py mix DATA         # which relations photos/ gets, and some searches
    python benchmarks/spatial.py sample DATA      # 150 random facts as pictures, to be looked at

DATA holds tabletop/ and photos/.
"""

import random
from collections import Counter
from pathlib import Path

import click
from PIL import Image, ImageDraw

import img2kg
from img2kg.knowledge.ontology import relation_rules
from img2kg.photos.decode import open_photo

VAGUE = ("beside", "near", "leftOf")
SEARCHES = ("person on skateboard", "person riding skateboard", "person holding umbrella")
SAMPLED, COLUMNS, ROWS, SIDE = 150, 3, 2, 520


def pairs(facts, name: str, converse: str | None = None) -> set[tuple[int, int]]:
    return {(s, o) if p == name else (o, s) for s, p, o in facts if p in (name, converse)}


def tabletop(data: Path, split: str, **options) -> None:
    """A fact counts if the graph states or entails it. An unlabelled `on` counts as false."""
    file, counts = data / "tabletop/scenes.jsonl", Counter()
    scenes = img2kg.extract(boxes=file, **options)
    for truth, scene in zip(img2kg.read_scenes(file), scenes, strict=True):
        if truth.split != split:
            continue
        true = [relation.fact for relation in truth.relations]
        ours = set().union(*(relation_rules().entailed(*r.fact) for r in scene.relations))
        on, front = pairs(true, "on", "under"), pairs(true, "in front of", "behind")
        stacked = on | {(a, c) for a, b in on for other, c in on if other == b}
        counts.update(
            photos=1,
            on=len(on),
            on_stated=len(pairs(ours, "on")),
            on_found=len(on & pairs(ours, "on")),
            front=len(front),
            front_found=len(front & pairs(ours, "inFrontOf")),
            front_reversed=len(front & pairs(ours, "behind")),
            above=len(pairs(ours, "above") - stacked),
        )
    print(
        f"on: {counts['on_found']} of {counts['on']}, recall "
        f"{counts['on_found'] / counts['on']:.2f} at precision "
        f"{counts['on_found'] / max(1, counts['on_stated']):.2f}\n"
        f"inFrontOf: {counts['front_found']} of {counts['front']}, recall "
        f"{counts['front_found'] / counts['front']:.2f}, with {counts['front_reversed']} reversed\n"
        f"above, between things not stacked: {counts['above'] / counts['photos']:.2f} a photo"
    )


def mix(data: Path, split: str, **options) -> None:
    scenes = list(img2kg.extract([data / "photos"], progress=True, **options))
    counts = Counter(fact.predicate for scene in scenes for fact in scene.relations)
    objects = [thing for scene in scenes for thing in scene.objects]
    vague = sum(counts[name] for name in VAGUE)
    print(", ".join(f"{name} {count}" for name, count in counts.most_common()))
    print(
        f"{len(objects)} objects, of which {sum(thing.weak for thing in objects)} are weak, and "
        f"{counts.total()} facts, of which {vague / counts.total():.1%} are {', '.join(VAGUE)}"
    )
    finder = img2kg.Finder(img2kg.to_graph(scenes))
    for phrase in SEARCHES:
        print(f"{phrase}: {len(finder.find(phrase))} photos")


def sample(data: Path, split: str, **options) -> None:
    """Writes facts-N.png here. A subject's box is red, and an object's blue."""
    scenes = img2kg.extract([data / "photos"], progress=True, **options)
    write_sheets([(scene, fact) for scene in scenes for fact in scene.relations], Path("facts"))


def write_sheets(facts, stem: Path, count: int = SAMPLED, seed: int = 1) -> None:
    drawn = list(enumerate(random.Random(seed).sample(facts, count), 1))
    for sheet, start in enumerate(range(0, count, COLUMNS * ROWS), 1):
        page = Image.new("RGB", (COLUMNS * SIDE, ROWS * SIDE), "white")
        for place, (number, (scene, fact)) in enumerate(drawn[start : start + COLUMNS * ROWS]):
            page.paste(tile(number, scene, fact), (place % COLUMNS * SIDE, place // COLUMNS * SIDE))
        page.save(f"{stem}-{sheet}.png")


def tile(number: int, scene: img2kg.Scene, fact: img2kg.Relation) -> Image.Image:
    """The pair with some of its surroundings, under the fact in words."""
    subject, target = scene.objects[fact.subject], scene.objects[fact.object]
    left, top, right, bottom = zip(subject.box, target.box, strict=True)
    margin = max(60, (max(right) - min(left)) / 4, (max(bottom) - min(top)) / 4)
    x1, y1 = max(0, min(left) - margin), max(0, min(top) - margin)
    x2, y2 = min(scene.width, max(right) + margin), min(scene.height, max(bottom) + margin)
    scale = (SIDE - 30) / max(x2 - x1, y2 - y1)
    size = round((x2 - x1) * scale), round((y2 - y1) * scale)
    picture = open_photo(scene.image).resize(size, box=(x1, y1, x2, y2))
    for thing, colour in (subject, "red"), (target, "#0080ff"):
        corners = [
            (at - origin) * scale for at, origin in zip(thing.box, (x1, y1) * 2, strict=True)
        ]
        ImageDraw.Draw(picture).rectangle(corners, outline=colour, width=3)
    whole = Image.new("RGB", (SIDE, SIDE), "white")
    whole.paste(picture, (0, 28))
    words = f"{number}. {subject.label} {fact.predicate} {target.label} ({fact.score:.2f})"
    ImageDraw.Draw(whole).text((2, 2), words, fill="black", font_size=21)
    return whole


PARTS = {part.__name__: part for part in (tabletop, mix, sample)}


@click.command(help=__doc__)
@click.argument("part", type=click.Choice(list(PARTS)))
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--split", default="test", help="Of tabletop.")
@click.option("--relations", type=click.Path(exists=True), help="In place of the shipped model.")
def main(part: str, data: Path, split: str, relations: str | None) -> None:
    PARTS[part](data, split, relations=relations)


if __name__ == "__main__":
    main()
