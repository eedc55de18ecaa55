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
from img2kg.vision import device, modelfile
from img2kg.vision.configs import DetectorConfig, ObjectConfig
from img2kg.vision.detectors import faster_rcnn
from img2kg.vision.detectors.faster_rcnn import FasterRcnn
from img2kg.vision.runtimes.base import TorchRuntime
from img2kg.vision.runtimes.spec import NetworkSpec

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


@pytest.mark.parametrize(
    "files",
    [{"cpu.max": "50000 100000"}, {"cpu/cpu.cfs_quota_us": "1", "cpu/cpu.cfs_period_us": "2"}],
)
def test_a_containers_quota_limits_the_cores(files, tmp_path):
    (tmp_path / "cpu").mkdir()
    unlimited = device.usable_cores(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert device.usable_cores(tmp_path) == unlimited
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    assert device.usable_cores(tmp_path) == 1


def test_overflow_in_half_precision_is_an_error():
    layer = torch.nn.Linear(4, 2)
    torch.nn.init.constant_(layer.weight, 100)
    spec = NetworkSpec("detr", lambda: layer, (1, 4), "float32", {})
    network = TorchRuntime("cpu", "fp16").load(spec)
    assert network(torch.ones(1, 4)).dtype == torch.float32
    with pytest.raises(Img2kgError, match=r"detr gave NaN or infinity.*--exact"):
        network(torch.full((1, 4), 1000.0))


def in_half_precision(model):
    config = DetectorConfig(architecture="resnet18", side=64)
    return FasterRcnn(model, config).run_on(TorchRuntime("cpu", "fp16"), "")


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
        in_half_precision(model)(PIXELS)


def test_roi_align_gets_one_dtype_in_half_precision(model, monkeypatch):
    seen, roi_align = set(), poolers.roi_align

    def watched(features, rois, **options):
        seen.update([features.dtype, rois.dtype])
        return roi_align(features, rois, **options)

    monkeypatch.setattr(poolers, "roi_align", watched)
    (found,) = in_half_precision(model)(PIXELS)
    assert len(found.scores)
    assert seen == {torch.float32}


def test_weights_with_nan_are_refused(tmp_path):
    modelfile.save(
        path := tmp_path / "a.safetensors", {"w": torch.ones(2) / 0}, ObjectConfig(labels=[])
    )
    with pytest.raises(Img2kgError, match=r"a\.safetensors is damaged: its w holds NaN"):
        modelfile.load(path, ObjectConfig)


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
