"""GPU parity and throughput, with seeded backbones and so no download.

    PYTHONPATH=. python benchmarks/gpu.py [--device cuda] [--photos 512]

It needs only torch, torchvision, Pillow, numpy, safetensors, msgspec, lazy-loader and platformdirs.
It fails if a check does. Throughput is from decoded pictures to scenes.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import torch
from papers import PapersPipeline, seeded_detector
from PIL import Image
from safetensors.torch import save_file

from img2kg.rules import RelationRules
from img2kg.scene import Box, SceneObject
from img2kg.vision.analyser import Analyser
from img2kg.vision.detectors.base import detect, distinct
from img2kg.vision.encoders import siglip
from img2kg.vision.encoders.vgg16 import Vgg16
from img2kg.vision.settings import Settings, plan

EXAMPLES = sorted(Path(__file__).parents[1].glob("examples/photos/*.jpg"))
THINGS = {  # a typical photo's worth, as fractions of it
    "person": (0.3, 0.1, 0.6, 0.7),
    "horse": (0.2, 0.35, 0.8, 0.95),
    "dog": (0.78, 0.7, 0.97, 0.96),
    "backpack": (0.28, 0.2, 0.42, 0.42),
    "car": (0.0, 0.4, 0.25, 0.6),
    "bench": (0.6, 0.5, 1.0, 0.8),
}


def seeded_vgg(_: type[Vgg16]) -> Vgg16:
    torch.manual_seed(0)
    model = Vgg16()
    for parameter in model.parameters():
        if parameter.dim() > 1:
            torch.nn.init.kaiming_normal_(parameter)
    return model.eval().requires_grad_(False)


def seeded_siglip(prefix: str) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    part = siglip.PoolingHead() if prefix.endswith("head.") else siglip.ImageTower()
    for parameter in part.parameters(recurse=False):
        torch.nn.init.normal_(parameter, std=0.02)
    return part.state_dict()


def objects_for(size: tuple[int, int]) -> tuple[SceneObject, ...]:
    return tuple(
        SceneObject(label, Box(*(part * side for part, side in zip(box, size * 2, strict=True))))
        for label, box in THINGS.items()
    )


def outputs(analyser: Analyser, photos: list) -> tuple[torch.Tensor, dict]:
    """A photo's ten best detector scores and its vector; and each fact about THINGS."""
    size = analyser.batch_size
    batches = (photos[at : at + size] for at in range(0, len(photos), size))
    found = [one.scores[:10] for batch in batches for one in detect(analyser.detector, batch)]
    analyses = analyser.analyse(photos, [objects_for(size) for _, size in photos])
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


def main(device: str, count: int, folder: Path) -> bool:
    Vgg16.pretrained = classmethod(seeded_vgg)
    siglip.tower_weights = seeded_siglip
    images = [Image.open(path).convert("RGB").resize((640, 480)) for path in EXAMPLES]
    photos = [(image, image.size) for image in islice(cycle(images), count)]
    detector = seeded_detector("fasterrcnn_resnet50_fpn_v2", images[0])
    torch.nn.init.normal_(detector.roi_heads.box_predictor.cls_score.bias, std=2)
    save_file(detector.state_dict(), weights := folder / "seeded.safetensors")

    def analyser(on: str, exact: bool, batch_size: int) -> Analyser:
        planned = plan(Settings(weights, device=on, exact=exact))
        made = Analyser(replace(planned, relation_pixels=True), RelationRules())
        made.batch_size = batch_size
        return made

    few, tuned = photos[:4], analyser(device, device == "cpu", 32)
    reference, batched = outputs(analyser("cpu", True, 1), few), outputs(tuned, few)
    results = [
        check("fp32 against the CPU", outputs(analyser(device, True, 4), few), reference, 0.005),
        check(f"{tuned.plan.precision} against fp32", batched, reference, 0.03),
    ]
    tuned.batch_size = 1
    results.append(check("alone against in a batch", outputs(tuned, few), batched, 0.01))

    # The seeded detector's own boxes are noise, so the later stages get a typical set.
    tuned.batch_size = 32

    def ours(some: list) -> None:
        for at in range(0, len(some), tuned.batch_size):
            batch = some[at : at + tuned.batch_size]
            for found, (_, size) in zip(detect(tuned.detector, batch), batch, strict=True):
                distinct(found, tuned.detector.labels, size, tuned.plan.object_threshold)
            tuned.analyse(batch, [objects_for(size) for _, size in batch])

    baseline, sample = PapersPipeline(images[0], device), photos[:64]
    rates = {}
    for name, work, run in (
        ("papers", sample, lambda some: [baseline(i, objects_for(size)) for i, size in some]),
        ("img2kg", photos, ours),
    ):
        run(work[:32])
        started = time.perf_counter()
        run(work)
        rates[name] = len(work) / (time.perf_counter() - started)
        print(f"{name}: {rates[name]:.1f} photos/s, {rates[name] / rates['papers']:.1f}x")
    return all(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--photos", type=int, default=512)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(not main(options.device, options.photos, Path(scratch)))
