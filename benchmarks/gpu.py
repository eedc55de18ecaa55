"""GPU parity and throughput, with seeded backbones and so no download.

    PYTHONPATH=. python benchmarks/gpu.py [--device cuda] [--photos 1024]

It fails if a check does. Throughput is from JPEG files to scenes, with the models loaded.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import torch
from papers import PapersPipeline, seeded_detector
from PIL import Image
from safetensors.torch import save_file

import img2kg
from img2kg.knowledge.ontology import relation_rules
from img2kg.scene import Box, SceneObject
from img2kg.vision.analyser import Analyser
from img2kg.vision.detectors.base import Detections, detect
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.detectors.detr import Detr
from img2kg.vision.encoders import siglip
from img2kg.vision.encoders.vgg16 import Vgg16
from img2kg.vision.settings import Settings, plan

EXAMPLES = sorted(Path(__file__).parents[1].glob("examples/photos/*.jpg"))
SIZE = 640, 480
THINGS = {  # a typical photo's worth, as fractions of it
    "person": (0.3, 0.1, 0.6, 0.7),
    "horse": (0.2, 0.35, 0.8, 0.95),
    "dog": (0.78, 0.7, 0.97, 0.96),
    "backpack": (0.28, 0.2, 0.42, 0.42),
    "car": (0.0, 0.4, 0.25, 0.6),
    "bench": (0.6, 0.5, 1.0, 0.8),
}
OBJECTS = tuple(
    SceneObject(label, Box(*(part * side for part, side in zip(box, SIZE * 2, strict=True))))
    for label, box in THINGS.items()
)
DETECTIONS = Detections(
    torch.tensor(list(THINGS.values())),
    torch.full((len(THINGS),), 0.995),
    torch.tensor([{name: n for n, name in CLASSES.items()}[label] for label in THINGS]),
)


def seeded_vgg(_: type[Vgg16]) -> Vgg16:
    torch.manual_seed(0)
    model = Vgg16()
    for parameter in model.parameters():
        if parameter.dim() > 1:
            torch.nn.init.kaiming_normal_(parameter)
    return model.eval().requires_grad_(False)


def seeded_detr(_: type[Detr]) -> Detr:
    torch.manual_seed(0)
    model = Detr().to(memory_format=torch.channels_last)
    torch.nn.init.normal_(model.queries)
    torch.nn.init.normal_(model.classes.weight, std=0.2)
    return model.eval().requires_grad_(False)


def seeded_siglip(prefix: str) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    part = siglip.PoolingHead() if prefix.endswith("head.") else siglip.ImageTower()
    for parameter in part.parameters(recurse=False):
        torch.nn.init.normal_(parameter, std=0.02)
    return part.state_dict()


def seed_backbones(sample: Image.Image, folder: Path) -> dict[str, str | Path]:
    """What to give as `detector`, by name."""
    Vgg16.pretrained = classmethod(seeded_vgg)
    Detr.pretrained = classmethod(seeded_detr)
    siglip.tower_weights = seeded_siglip
    model = seeded_detector("fasterrcnn_resnet50_fpn_v2", sample)
    torch.nn.init.normal_(model.roi_heads.box_predictor.cls_score.bias, std=2)
    save_file(model.state_dict(), weights := folder / "seeded.safetensors")
    return {"faster-rcnn": weights, "detr": "detr"}


def outputs(analyser: Analyser, photos: list, batch_size: int) -> tuple[torch.Tensor, dict]:
    """A photo's ten best detector scores and its vector; and each fact about THINGS."""
    analyser.batch_size = batch_size
    batches = (photos[at : at + batch_size] for at in range(0, len(photos), batch_size))
    detected = [one for batch in batches for one in detect(analyser.detector, batch)]
    found = [one.scores.topk(10).values for one in detected]
    with patch("img2kg.vision.analyser.detect", lambda _, some: [DETECTIONS] * len(some)):
        analyses = analyser.analyse(photos)
    found += [torch.frombuffer(bytearray(a.embedding.vectors), dtype=torch.half) for a in analyses]
    return torch.cat(found), {
        (n, *r.fact): r.score for n, a in enumerate(analyses) for r in a.scene.relations
    }


def check(name: str, ours: tuple, reference: tuple, tolerance: float) -> bool:
    shared = ours[1].keys() & reference[1].keys()
    share = len(shared) / len(ours[1].keys() | reference[1].keys())
    gap = max(abs(ours[1][fact] - reference[1][fact]) for fact in shared)
    scores = (ours[0] - reference[0]).abs().max().item()
    passed = share >= 0.99 and max(gap, scores) <= tolerance
    print(
        f"{'ok' if passed else 'FAILED'}: {name}: {share:.1%} of {len(shared)} facts match, "
        f"confidences within {gap:.3f}, scores and vectors within {scores:.4f}"
    )
    return passed


def parity(detector: str | Path, device: str, photos: list) -> bool:
    def analyser(on: str, exact: bool) -> Analyser:
        planned = plan(Settings(detector, device=on, exact=exact))
        return Analyser(replace(planned, relation_pixels=True), relation_rules())

    count, tuned = len(photos), analyser(device, device == "cpu")
    batched, alone = outputs(tuned, photos, count), outputs(tuned, photos, 1)
    reference = outputs(analyser("cpu", True), photos, 1)
    exact = outputs(analyser(device, True), photos, count)
    results = [
        check("fp32 against the CPU", exact, reference, 0.005),
        check(f"{tuned.plan.precision} against fp32", batched, reference, 0.03),
        check("alone against in a batch", alone, batched, 0.01),
    ]
    return all(results)


def detect_typically(detector, photos: list) -> list[Detections]:
    """A seeded detector's own boxes are noise, so the later stages get a typical set."""
    return [DETECTIONS for _ in detect(detector, photos)]


def run_papers(pipeline: PapersPipeline, files: list[Path]) -> None:
    for file in files:
        pipeline(Image.open(file).convert("RGB"), OBJECTS)


def run_ours(extractor: img2kg.Extractor, files: list[Path]) -> None:
    with patch("img2kg.vision.analyser.detect", detect_typically):
        assert all(scene.relations for scene in extractor.extract(files))


def rate(run: Callable[[list[Path]], None], files: list[Path]) -> float:
    """Photos a second, after a quarter of them as a warm-up."""
    run(files[: len(files) // 4])
    started = time.perf_counter()
    run(files)
    return len(files) / (time.perf_counter() - started)


def write_photos(images: list[Image.Image], count: int, folder: Path) -> list[Path]:
    """No two files are the same, as copies are analysed only once."""
    files = [folder / f"{number}.jpg" for number in range(count)]
    for file, image in zip(files, cycle(images), strict=False):
        image.save(file, quality=90, comment=file.name)
    return files


def main(device: str, count: int, folder: Path) -> bool:
    images = [Image.open(path).convert("RGB").resize(SIZE) for path in EXAMPLES]
    files, detectors = write_photos(images, count, folder), seed_backbones(images[0], folder)

    # Timing comes first, because fp32 on a GPU turns TF32 off for the whole process.
    baseline = rate(partial(run_papers, PapersPipeline(images[0], device)), files[:128])
    print(f"papers: {baseline:.1f} photos/s")
    for name, detector in detectors.items():
        options = {"device": device, "exact": device == "cpu", "cache": False}
        ours = rate(partial(run_ours, img2kg.Extractor(detector=detector, **options)), files)
        print(f"img2kg with {name}: {ours:.1f} photos/s, {ours / baseline:.1f}x")

    few, results = [(image, SIZE) for image in islice(images, count)], []
    for name, detector in detectors.items():
        print(f"Parity with {name}")
        results.append(parity(detector, device, few))
    return all(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--photos", type=int, default=1024)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(not main(options.device, options.photos, Path(scratch)))
