"""Networks that are prepared for this machine, in a cache that is damaged, full or read-only."""

import subprocess
import sys
from functools import partial

import pytest
import torch
from support import PHOTOS, succeeds, without_privileges
from torch import nn

from img2kg.cache import cache_dir
from img2kg.training.features import region_vectors
from img2kg.vision.detectors.detr import DETR
from img2kg.vision.encoders import vgg16
from img2kg.vision.encoders.registry import load_encoder
from img2kg.vision.runtimes.int8 import Int8Runtime
from img2kg.vision.runtimes.spec import NetworkSpec

LAYER = nn.Linear(512, 256).requires_grad_(False)
SMALL = NetworkSpec("fc", partial(nn.Sequential, LAYER), (-1, 512), "float32", {"0": [0, 1]})


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IMG2KG_CACHE", str(tmp_path))
    return cache_dir("models")


@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_damaged_model_is_prepared_again(own_cache, damage):
    inputs = torch.rand(1, 512)
    first = Int8Runtime().load(SMALL)(inputs)
    torch.testing.assert_close(first, LAYER(inputs), atol=0.05, rtol=0)
    (weights,) = own_cache.glob("*/model.bin")
    start = weights.read_bytes()[:1000]
    weights.unlink()
    if damage == "cut":
        weights.write_bytes(start)
    assert torch.equal(Int8Runtime().load(SMALL)(inputs), first)


def test_a_full_disk_is_a_message_and_leaves_no_half_model(own_cache):
    script = """if True:
        import functools, resource, torch
        from img2kg.vision.runtimes.spec import NetworkSpec
        from img2kg.vision.runtimes.int8 import Int8Runtime
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        build = functools.partial(torch.nn.Linear, 512, 256)
        Int8Runtime().load(NetworkSpec("fc", build, (-1, 512), "float32", {}))
    """
    ended = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert f"Img2kgError: cannot prepare fc in {own_cache}" in ended.stderr
    assert "Make room" in ended.stderr
    assert not any(path.is_dir() for path in own_cache.iterdir())


def test_a_read_only_cache_serves_its_ready_models(tmp_path):
    command = ["extract", PHOTOS / "coffee.jpg", "--device", "cpu"]
    expected = succeeds(*command).stdout
    (models := tmp_path / "models").mkdir()
    for prepared in cache_dir("models").glob("*/"):
        (models / prepared.name).symlink_to(prepared.resolve())
    for folder in (models, tmp_path):
        folder.chmod(0o555)
    command = ["env", f"IMG2KG_CACHE={tmp_path}", sys.executable, "-m", "img2kg", *command]
    ended = subprocess.run(without_privileges(command), capture_output=True, text=True)
    assert "is read-only, so results are not kept" in ended.stderr
    assert (ended.returncode, ended.stdout) == (0, expected)


@pytest.mark.parametrize("change", ["ranges", "pretrained"])
def test_features_are_cached_for_one_backbone_alone(change, monkeypatch):
    pixels, boxes = torch.zeros(3, 32, 64, dtype=torch.uint8), torch.tensor([[0.0, 0, 1, 1]])
    encoder = load_encoder("vgg16", "cpu")
    for picture in (pixels, pixels, pixels.transpose(1, 2)):
        region_vectors(encoder, picture, boxes)
    assert len(list(cache_dir("features").glob("*.npy"))) == 2

    monkeypatch.setattr(vgg16, "FC", vgg16.FC._replace(**{change: getattr(DETR, change)}))
    changed = load_encoder("vgg16", "cpu")
    changed.convolutions, changed.fully_connected = encoder.convolutions, encoder.fully_connected
    region_vectors(changed, pixels, boxes)
    assert len(list(cache_dir("features").glob("*.npy"))) == 3
