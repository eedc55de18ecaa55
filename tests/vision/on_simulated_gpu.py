"""Trains, evaluates and extracts on the simulated device, in the working folder."""

import simulated_gpu
import torch
from support import PHOTOS

from img2kg.vision import device

device.choose_device = lambda _="auto": simulated_gpu.DEVICE
device.choose_precision = lambda *_: "fp32"

import img2kg  # noqa: E402
from img2kg.training.ranges import measuring  # noqa: E402

scenes = img2kg.find_sources([img2kg.write_synthetic("scenes", train=12, test=0, side=64)])
recipe = img2kg.RelationsRecipe(epochs=1, loss="margin", branches=("labels", "masks", "boxes"))
img2kg.write_scenes(
    (img2kg.Scene(objects=s.objects, relations=s.relations) for s in scenes[0].scenes("train")),
    "boxes.jsonl",
)
img2kg.train_relations(img2kg.find_sources(["boxes.jsonl"]), "relations.safetensors", recipe)
assert img2kg.evaluate(img2kg.find_sources(["boxes.jsonl"]))

(scene,) = img2kg.extract(PHOTOS / "coffee.jpg", cache=False)
assert (0, "on", 1) in [fact.fact for fact in scene.relations]

layer = torch.nn.Linear(2, 2).to(simulated_gpu.DEVICE)
with measuring({"layer": layer}, lambda *_: True) as ranges:
    layer(torch.tensor([[-1.0, 2.0]]).to(simulated_gpu.DEVICE))
assert ranges == {"layer": {"": [-1, 2]}}
assert simulated_gpu.without_mps_kernel() == []
