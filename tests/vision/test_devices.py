"""What a GPU may do to us, as far as a CPU can show it."""

import os
import subprocess
import sys

import pytest
import torch
from support import ROOT
from torch.nn import functional as F
from torchvision.ops import poolers

from img2kg.errors import Img2kgError
from img2kg.training.pair_stage import margin_loss
from img2kg.vision import device, faster_rcnn, modelfile
from img2kg.vision.backbones import Blueprint, TorchRuntime
from img2kg.vision.faster_rcnn import FasterRcnn

PIXELS = torch.full((1, 3, 64, 64), 200, dtype=torch.uint8)


@pytest.fixture
def old_gpu(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider")

    monkeypatch.setattr(device, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)


def test_auto_passes_over_a_gpu_with_no_kernels_and_says_why(old_gpu, caplog):
    assert device.choose_device("auto") == "cpu"
    assert "(CUDA error: no kernel image is available), so the CPU is used" in caplog.text
    with pytest.raises(Img2kgError, match=r"no kernel image.*--device cpu"):
        device.choose_device("cuda")


def test_overflow_in_half_precision_is_an_error():
    layer = torch.nn.Linear(4, 2)
    torch.nn.init.constant_(layer.weight, 100)
    blueprint = Blueprint("detr", lambda: layer, (1, 4), torch.float32, {})
    network = TorchRuntime("cpu", half=True).load(blueprint)
    assert network(torch.ones(1, 4)).dtype == torch.float32
    with pytest.raises(Img2kgError, match=r"detr gave NaN or infinity.*--exact"):
        network(torch.full((1, 4), 1000.0))


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = faster_rcnn.build("resnet18", 3, 64)
    model.rpn._post_nms_top_n["testing"] = 10
    return model


@pytest.mark.parametrize("part", ["backbone.body.conv1", "rpn.head.conv", "roi_heads.box_head"])
def test_a_detector_that_overflows_never_finds_an_empty_scene(model, part):
    next(model.get_submodule(part).parameters()).data.fill_(1e5)
    with pytest.raises(Img2kgError, match="NaN or infinity in half precision"):
        FasterRcnn(model, {"side": 64}, half=True)(PIXELS)


def test_roi_align_gets_one_dtype_in_half_precision(model, monkeypatch):
    seen, roi_align = set(), poolers.roi_align

    def watched(features, rois, **options):
        seen.update([features.dtype, rois.dtype])
        return roi_align(features, rois, **options)

    monkeypatch.setattr(poolers, "roi_align", watched)
    (found,) = FasterRcnn(model, {"side": 64}, half=True)(PIXELS)
    assert len(found.scores)
    assert seen == {torch.float32}


def test_weights_with_nan_are_refused(tmp_path):
    modelfile.save(path := tmp_path / "a.safetensors", "deictic", {"w": torch.ones(2) / 0}, {})
    with pytest.raises(Img2kgError, match=r"a\.safetensors is damaged: its w holds NaN"):
        modelfile.load(path, "deictic")


def test_the_margin_loss_is_torchs():
    torch.manual_seed(0)
    logits, targets = torch.randn(50, 7), torch.randint(-1, 2, (50, 7))
    true, columns = (targets == 1).long().sort(descending=True)
    expected = F.multilabel_margin_loss(logits, columns.where(true == 1, -1), reduction="none")
    torch.testing.assert_close(margin_loss(logits, targets), 10 * expected)


def test_our_code_keeps_within_the_limits_of_mps(tmp_path):
    script, paths = ROOT / "tests/vision/on_simulated_gpu.py", {"PYTHONPATH": str(ROOT / "tests")}
    ended = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env=os.environ | paths,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    assert (tmp_path / "relations.safetensors").exists()
