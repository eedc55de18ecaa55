"""A Faster R-CNN that has really learned. docs/own-detector.md holds the figures.

    python benchmarks/own_detector.py synthetic DATA WORK    # train on cut-outs, then extract
    python benchmarks/own_detector.py speed DATA WORK        # that detector, int8 against stock
    python benchmarks/own_detector.py real DATA WORK         # a few classes of real photos

DATA holds cutouts/ and scenes/vcoco.jsonl. WORK is a folder for the scenes and the models.
"""

import time
from pathlib import Path

import click
import torch
from torchvision.transforms.functional import to_tensor

import img2kg
from img2kg.knowledge.ontology import relation_rules
from img2kg.photos.decode import open_photo
from img2kg.training import box_scores, trials
from img2kg.training.features import in_threads
from img2kg.training.metrics import match
from img2kg.training.sources import find_sources
from img2kg.vision.detectors import faster_rcnn
from img2kg.vision.detectors.base import Detections, detect
from img2kg.vision.settings import Settings

REAL_CLASSES = {"person", "horse", "laptop", "skateboard", "surfboard"}


def our_ap(weights: Path, labelled: list[img2kg.Scene], exact: bool) -> tuple[dict, float]:
    """AP, and seconds a photo."""
    detector = trials.ModelPredictor(Settings(weights, exact=exact)).detector

    def guesses(scene: img2kg.Scene) -> img2kg.Scene:
        image = open_photo(scene.image)
        (found,) = detect(detector, [(image, image.size)])
        return box_scores.guesses(found, detector.labels, image.size)

    guesses(labelled[0])
    started = time.perf_counter()
    guessed = list(in_threads(guesses, labelled, detector.workers))
    seconds = (time.perf_counter() - started) / len(labelled)
    return box_scores.box_ap(labelled, guessed), seconds


def synthetic(data: Path, work: Path) -> None:
    started, weights = time.perf_counter(), work / "detector.safetensors"
    for name, count, seed in (("train", 1500, 0), ("new", 300, 1)):
        if not (work / name).exists():
            img2kg.write_synthetic(work / name, data / "cutouts", train=count, test=0, seed=seed)
    scenes, relations = work / "train/scenes.jsonl", work / "relations.safetensors"
    img2kg.train_detector(scenes, weights, img2kg.DetectorRecipe(epochs=5, side=224), report=print)
    recipe = img2kg.RelationsRecipe(synthetic=0)
    img2kg.train_relations(find_sources([scenes]), relations, recipe, report=print)
    score_new_scenes(work, weights, relations)
    print(f"{(time.perf_counter() - started) / 60:.1f} minutes in all")


def score_new_scenes(work: Path, weights: Path, relations: Path) -> None:
    labelled = list(img2kg.read_scenes(work / "new/scenes.jsonl"))
    print("On new scenes:", our_ap(weights, labelled, exact=False)[0])
    rules = relation_rules()
    for model in relations, None:
        options = {"detector": weights, "relations": model}
        hits, claims = [], 0
        for true, ours in zip(labelled, img2kg.extract(work / "new", **options), strict=True):
            learned = [fact.fact for fact in ours.relations if fact.predicate != "leftOf"]
            said = sorted(set().union(*(rules.entailed(*fact) for fact in learned)))
            wanted = trials.triples(true, [true.relations[0].fact])
            hits += [true.relations[0].predicate] * (0 in match(trials.triples(ours, said), wanted))
            claims += len(learned)
        print(
            f"{'Own' if model else 'Shipped'} relations: {len(hits)} of "
            f"{len(labelled)} found, {claims} claimed;",
            {name: hits.count(name) for name in sorted(set(hits))},
        )


@torch.inference_mode()
def speed(_: Path, work: Path) -> None:
    weights = work / "detector.safetensors"
    labelled = list(img2kg.read_scenes(work / "new/scenes.jsonl"))
    model, config = faster_rcnn.read(weights)
    labels, guessed = dict(enumerate(config.labels, 1)), []
    model.eval()([to_tensor(open_photo(labelled[0].image))])
    started = time.perf_counter()
    for scene in labelled:
        (out,) = model([to_tensor(image := open_photo(scene.image))])
        found = Detections(
            out["boxes"] / torch.tensor(image.size * 2), out["scores"], out["labels"]
        )
        guessed.append(box_scores.guesses(found, labels, image.size))
    stock = (time.perf_counter() - started) / len(labelled)
    print(f"torchvision: {1000 * stock:.1f} ms,", box_scores.box_ap(labelled, guessed))
    scores, seconds = our_ap(weights, labelled, exact=False)
    print(f"int8: {1000 * seconds:.1f} ms ({stock / seconds:.1f}x),", scores)


def real(data: Path, work: Path) -> None:
    rows = [
        s.replace(relations=(), objects=tuple(o for o in s.objects if o.label in REAL_CLASSES))
        for s in img2kg.read_scenes(data / "scenes/vcoco.jsonl")
        if s.image
    ]
    img2kg.write_scenes(rows, scenes := work / "real.jsonl")
    weights, recipe = work / "real.safetensors", img2kg.DetectorRecipe(epochs=4, side=256)
    img2kg.train_detector(scenes, weights, recipe, report=print)
    print("On test:", our_ap(weights, [s for s in rows if s.split == "test"], exact=False)[0])


@click.command(help=__doc__)
@click.argument("part", type=click.Choice(["synthetic", "speed", "real"]))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
def main(part: str, data: Path, work: Path) -> None:
    work.mkdir(exist_ok=True)
    {"synthetic": synthetic, "speed": speed, "real": real}[part](data, work)


if __name__ == "__main__":
    main()
