"""Our occlusion against Captum's, on the same fp32 model: `python benchmarks/occlusion.py`."""

import time
from pathlib import Path

import torch
from captum.attr import Occlusion
from torch.nn import functional as F

from img2kg import explain_image
from img2kg.diagnostics.occlusion import GREY
from img2kg.photos.decode import open_photo
from img2kg.vision.deictic import DeicticClassifier, describe_pictures
from img2kg.vision.encoders.registry import load_encoder
from img2kg.vision.pixels import to_pixels

image = open_photo(Path(__file__).parents[1] / "examples/photos/coffee.jpg")
classifier, encoder = DeicticClassifier.load(), load_encoder("vgg16", "cpu", exact=True)
pixels = to_pixels(image, (224, 224))[None].float()


def log_chances(batch: torch.Tensor) -> torch.Tensor:
    return F.log_softmax(classifier(describe_pictures(encoder, encoder.encode(batch))), 1)


log_chances(pixels)
started = time.perf_counter()
why = explain_image(image, relation=classifier.relations[0], device="cpu")
ours = torch.from_numpy(why.heatmap.grid)
seconds = time.perf_counter() - started
print(f"img2kg: {seconds:.1f} s; the largest |E| is {ours.abs().max():.3f}")
for batch_size in (1, 4, 14):
    started = time.perf_counter()
    theirs = Occlusion(log_chances).attribute(
        pixels, (3, 16, 16), (3, 16, 16), GREY, target=0, perturbations_per_eval=batch_size
    )
    taken, gap = time.perf_counter() - started, (theirs[0, 0, ::16, ::16] - ours).abs().max()
    print(f"Captum, batches of {batch_size}: {taken:.1f} s ({taken / seconds:.1f}x), gap {gap:.1e}")
