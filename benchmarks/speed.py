"""Four pipelines on the same photos, on the CPU. docs/speed.md holds the figures.

    python benchmarks/speed.py DATA

DATA holds photos/, photos.coco.json and scenes/vcoco.jsonl. Each pipeline runs in a process of its
own, and is timed from files to results, once its models are loaded.
"""

import resource
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click

import img2kg

OURS = {
    "(b) --exact": {"exact": True},
    "(c) default": {},
    "(d) --papers --detector detr": {"papers": True, "detector": "detr"},
}


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


class Timed:
    """Stands in for a stage, and adds up the time that its threads spend in it."""

    def __init__(self, stage, name: str, seconds: Counter) -> None:
        self.stage, self.name, self.seconds = stage, name, seconds

    def __getattr__(self, name: str):
        return getattr(self.stage, name)

    def __call__(self, inputs):
        started = time.perf_counter()
        outputs = self.stage(inputs)
        self.seconds[self.name] += time.perf_counter() - started
        return outputs


def ours(photos: list[Path], spare: list[Path], options: dict):
    extractor = img2kg.Extractor(device="cpu", cache=False, **options)
    list(extractor.extract(spare))
    analyser, seconds = extractor.models(), Counter()
    encoder = analyser.encoder
    analyser.detector = Timed(analyser.detector, "detector", seconds)
    encoder.convolutions = Timed(encoder.convolutions, "convolutions", seconds)
    encoder.fully_connected = Timed(encoder.fully_connected, "fc", seconds)
    if analyser.namer:
        siglip = analyser.namer.encoder
        siglip.tower = Timed(siglip.tower, "siglip", seconds)
    started = time.perf_counter()
    scenes = list(extractor.extract(photos))
    total = time.perf_counter() - started
    return total, {k: v / analyser.workers for k, v in seconds.items()}, peak_megabytes(), scenes


def papers(scenes: list[img2kg.Scene]):
    from papers import PapersPipeline
    from PIL import Image

    pipeline = PapersPipeline(sample := Image.open(scenes[0].image).convert("RGB"), "cpu")
    pipeline(sample, scenes[0].objects)
    pipeline.seconds.clear()
    started = time.perf_counter()
    for scene in scenes:
        pipeline(Image.open(scene.image).convert("RGB"), scene.objects)
    return time.perf_counter() - started, pipeline.seconds, peak_megabytes(), scenes


def accuracy(data: Path, options: dict) -> str:
    from img2kg.training import box_scores, evaluation, trials
    from img2kg.training.features import in_threads
    from img2kg.training.sources import find_sources
    from img2kg.vision.settings import Settings

    settings = Settings(device="cpu", **options)
    predictor = trials.ModelPredictor(settings)
    labelled = list(img2kg.read_boxes(data / "photos.coco.json"))
    found = in_threads(predictor.detections, labelled, predictor.analyser.workers)
    guessed = [
        box_scores.guesses(guesses, predictor.detector.labels, (s.width, s.height))
        for guesses, s in zip(found, labelled, strict=True)
    ]
    sources = find_sources([data / "scenes/vcoco.jsonl"])
    scores = {
        score.measure: score.model
        for score in evaluation.evaluate(sources, settings, only=["holds", "rides", "sitsOn"])
        if (score.task, score.relation) == (evaluation.END_TO_END, evaluation.ALL)
    }
    return (
        f"AP {100 * box_scores.box_ap(labelled, guessed)['AP']:.1f} on {len(labelled)} photos; "
        f"relation precision {scores['precision']:.3f}, recall {scores['recall']:.3f}"
    )


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--count", default=30, show_default=True, help="Photos to time; 0 for none.")
@click.option("--accuracy/--no-accuracy", "scored", default=True, help="On all the photos.")
def main(data: Path, count: int, scored: bool) -> None:
    everything = sorted((data / "photos").glob("*.jpg"))
    photos, spare = everything[:count], everything[-4:]
    if photos:
        runs = {name: alone(ours, photos, spare, options) for name, options in OURS.items()}
        runs["(a) papers"] = alone(papers, runs["(c) default"][3])
        for name, (total, stages, peak, _) in sorted(runs.items()):
            each = ", ".join(f"{stage} {1000 * stages[stage] / count:.0f}" for stage in stages)
            print(
                f"{name}: {count / total:.2f} photos/s, {1000 * total / count:.0f} ms ({each}), "
                f"peak {peak:,.0f} MB; the default is {total / runs['(c) default'][0]:.1f}x"
            )
    for name, options in OURS.items() if scored else ():
        print(f"{name}: {alone(accuracy, data, options)}", flush=True)


if __name__ == "__main__":
    main()
