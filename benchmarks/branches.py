"""What each part of the relation model adds. docs/accuracy.md holds the figures.

    python benchmarks/branches.py pixels DATA      # the shipped model, with pixels and without
    python benchmarks/branches.py rescoring DATA   # with SigLIP, the detector's scores, and neither
    python benchmarks/branches.py deictic DATA     # boxes, the pair MLP, and both
    python benchmarks/branches.py retrain DATA     # on VRD: fewer branches, and the margin loss

DATA holds scenes/ and vrd/. All figures are on `test` rows.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import img2kg
from img2kg.training import trials
from img2kg.training.labelling import Labelling, PredicateMap
from img2kg.training.metrics import average_precision, interval
from img2kg.training.sources import find_sources
from img2kg.vision.configs import DEICTIC
from img2kg.vision.settings import DEICTIC_MODES, Settings

VSR = ["above", "behind", "below", "beside", "inFrontOf", "inside", "on"]
VARIANTS = {
    "all": {},
    "labels": {"branches": ("labels",)},
    "masks": {"branches": ("masks",)},
    "labels, masks": {"branches": ("labels", "masks")},
    "labels, masks, boxes": {"branches": ("labels", "masks", "boxes")},
    "margin loss": {"loss": "margin"},
}


def test_rows(data: Path, name: str, predictor, only) -> tuple[Labelling, list[img2kg.Scene]]:
    (source,) = find_sources([data / f"scenes/{name}.jsonl"])
    predicates = PredicateMap(predictor.scorer.rules)
    return Labelling.of(source, predicates, source.scenes("train"), only), list(
        source.scenes("test")
    )


def with_pixels(settings: Settings) -> trials.ModelPredictor:
    """With VGG16, which the shipped model goes without on a CPU."""
    predictor = trials.ModelPredictor(settings)
    predictor.analyser.plan = replace(predictor.plan, relation_pixels=True)
    return predictor


def pixels(data: Path) -> None:
    predictor = with_pixels(Settings())
    for name, only in (
        *(("vcoco", [relation]) for relation in ("holds", "rides", "sitsOn")),
        ("vsr", VSR),
        ("vsr", ["inFrontOf", "behind"]),
    ):
        labelling, scenes = test_rows(data, name, predictor, only)
        scenes = [scene for scene in scenes if scene.image]
        seen, blind = (
            trials.with_true_boxes(predictor, labelling, rows)
            for rows in (scenes, [scene.replace(image=None) for scene in scenes])
        )

        def ap(rows) -> float:
            return 100 * average_precision(rows["confidence"], rows["true"])

        low, high = interval(seen["photo"], lambda at, a=seen, b=blind: ap(a[at]) - ap(b[at]))
        print(
            f"{name} {','.join(only)}: {seen['true'].sum()} true of {len(seen)}; "
            f"AP {ap(blind):.1f} without pixels, {ap(seen):.1f} with ( {low:+.1f} to {high:+.1f})"
        )


def rescoring(data: Path) -> None:
    """End to end, on the same detected boxes. Each line takes one more thing away."""
    predictor = trials.ModelPredictor(Settings())
    labelling, scenes = test_rows(data, "vcoco", predictor, list(predictor.scorer.model.rescored))
    photos = predictor.detect_all(scenes)

    def report(name: str) -> None:
        rows = trials.end_to_end(predictor.names, labelling, trials.related(predictor, photos))
        offered = rows[rows["confidence"] > 0]
        found = offered["true"].sum() / rows["true"].sum()
        ap = 100 * found * average_precision(offered["confidence"], offered["true"])
        least = [predictor.plan.thresholds.get(relation, 1) for relation in predictor.names]
        asserted = rows["true"][rows["confidence"] >= np.array(least)[rows["relation"]]]
        print(
            f"{name}: AP {ap:.1f}; precision {asserted.mean():.2f} at recall "
            f"{asserted.sum() / rows['true'].sum():.2f} of {rows['true'].sum()}"
        )

    report("all")
    predictor.analyser.sight = lambda *_: None
    report("without SigLIP")
    photos = [
        (labelled, found.replace(objects=tuple(o for o in found.objects if not o.weak)))
        for labelled, found in photos
    ]
    report("and without weak boxes")
    predictor.analyser.rescoring = lambda _, log_odds, __: 0 * log_odds
    report("and without rescoring")


def deictic(data: Path) -> None:
    """For each pair labelled with one of the choices: is that the most confident of them?"""
    for mode in DEICTIC_MODES:
        predictor = with_pixels(Settings(deictic=mode))
        for name in ("vrd", "vsr"):
            labelling, scenes = test_rows(data, name, predictor, DEICTIC)
            results = []  # whether it has a photo, its relation, and the best of five and of two
            for scene in scenes:
                if (facts := labelling.named_facts(scene)) and (scene.image or mode == "boxes"):
                    scores = predictor.score(scene, [(s, o) for s, _, o in facts]).confidence
                    scores = scores[:, [predictor.names.index(relation) for relation in DEICTIC]]
                    results += [
                        (
                            bool(scene.image),
                            DEICTIC.index(fact[1]),
                            row.argmax(),
                            3 + row[3:].argmax(),
                        )
                        for fact, row in zip(facts, scores.numpy(), strict=True)
                    ]
            photo, true, five, two = np.array(results).T
            for rows, label in ((photo == 1, "with a photo"), (photo >= 0, "all")):
                if mode == "boxes" or label != "all":
                    depth = rows & (true >= 3)
                    print(
                        f"{mode}, {name}, {label}: five-way {(five == true)[rows].mean():.1%} of "
                        f"{rows.sum()}; depth {(two == true)[depth].mean():.1%} of {depth.sum()}"
                    )


def retrain(data: Path) -> None:
    sources = find_sources([data / "vrd"])
    for name, change in VARIANTS.items():
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "vrd.safetensors")
            img2kg.train_relations(
                sources, model, img2kg.RelationsRecipe(as_spelled=True, **change)
            )
            print(name)
            for score in img2kg.evaluate(sources, Settings(relations=model)):
                if "R@50" in score.measure:
                    print(
                        f"  {score.measure}: {100 * score.model:.1f} ({100 * score.low:.1f} to "
                        f"{100 * score.high:.1f}), baseline {100 * score.baseline:.1f}",
                        flush=True,
                    )


PARTS = {part.__name__: part for part in (pixels, rescoring, deictic, retrain)}


@click.command(help=__doc__)
@click.argument("part", type=click.Choice(list(PARTS)))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(part: str, data: Path) -> None:
    PARTS[part](data)


if __name__ == "__main__":
    main()
