"""Our definitions of the backbones against their reference implementations."""

from pathlib import Path

import pytest
import torch
import torchvision
from safetensors.torch import save_file

from img2kg.errors import Img2kgError
from img2kg.photos.decode import open_photo
from img2kg.vision import hub
from img2kg.vision.deictic import describe_pictures
from img2kg.vision.detectors.base import detect
from img2kg.vision.detectors.coco import CLASSES
from img2kg.vision.detectors.detr import Detr
from img2kg.vision.detectors.faster_rcnn import FasterRcnn, read
from img2kg.vision.encoders.vgg16 import Vgg16Encoder, roi_pool
from img2kg.vision.pixels import normalise, to_pixels
from img2kg.vision.runtimes.registry import runtime_for
from img2kg.vision.settings import Settings, plan
from img2kg.vision.sizes import input_size

COFFEE = Path(__file__).parents[2] / "examples/photos/coffee.jpg"


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def test_detr_equals_the_transformers_implementation():
    from transformers import DetrForObjectDetection

    folder = [hub.DETR.file(name) for name in ("config.json", "model.safetensors")][-1].parent
    theirs = DetrForObjectDetection.from_pretrained(folder)
    pixels = normalise(to_pixels(open_photo(COFFEE), (421, 290)))[None]
    expected = theirs.eval()(pixels)
    logits, boxes = Detr.pretrained()(pixels)
    torch.testing.assert_close(logits, expected.logits, atol=2e-3, rtol=0)
    torch.testing.assert_close(boxes, expected.pred_boxes, atol=2e-4, rtol=0)
    assert CLASSES.items() <= theirs.config.id2label.items()


def test_vgg16_equals_the_timm_implementation():
    import timm

    theirs = timm.create_model("vgg16", checkpoint_path=str(hub.VGG16.file())).eval()
    pixels = to_pixels(open_photo(COFFEE), (224, 224))[None]
    ours = Vgg16Encoder(runtime_for("cpu"))
    torch.testing.assert_close(
        describe_pictures(ours, ours.encode(pixels))[:, :4096],
        theirs.forward_head(theirs.forward_features(normalise(pixels)), pre_logits=True),
        atol=1e-3,
        rtol=0,
    )


def test_roi_pool_equals_torchvision():
    torch.manual_seed(0)
    feature_map = torch.rand(5, 16, 32)
    corners = (torch.rand(200, 2, 2) * torch.tensor([32, 16])).floor().sort(1).values.flatten(1)
    fractions = (corners + torch.tensor([0.3, 0.3, 0.7, 0.7])) / torch.tensor([32, 16, 32, 16])
    expected = torchvision.ops.roi_pool(feature_map[None], [corners], 7)
    assert torch.equal(roi_pool(feature_map, fractions), expected)


@pytest.mark.parametrize("weights", hub.TORCHVISION.values())
def test_class_ids_match_the_metadata_of_torchvisions_weights(weights):
    names = torchvision.models.get_weight(weights).meta["categories"]
    assert {i: n for i, n in enumerate(names) if n not in ("N/A", "__background__")} == CLASSES


@pytest.mark.parametrize(
    ("architecture", "file"),
    [
        ("fasterrcnn_mobilenet_v3_large_fpn", "a.pth"),
        ("fasterrcnn_resnet50_fpn_v2", "a.safetensors"),
    ],
)
def test_faster_rcnn_gives_torchvisions_own_output(architecture, file, tmp_path):
    torch.manual_seed(0)
    theirs = torchvision.models.get_model(architecture, weights=None, weights_backbone=None)
    image = open_photo(COFFEE).resize((1333, 160))
    pixels = to_pixels(image, input_size(*image.size)) / 255
    for module in theirs.modules():  # seeded weights give boxes once their batch norms are fitted
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    theirs.backbone.train()(pixels[None])
    torch.nn.init.normal_(theirs.roi_heads.box_predictor.cls_score.bias, std=2)
    theirs.eval()
    (save_file if "safetensors" in file else torch.save)(theirs.state_dict(), tmp_path / file)
    ours = FasterRcnn(*read(tmp_path / file))
    for model in (theirs, ours.model):
        model.rpn._post_nms_top_n["testing"] = 30

    (expected,), (found,) = theirs([pixels]), detect(ours, [(image, image.size)])
    assert len(found.scores) > 5
    torch.testing.assert_close(found.boxes * torch.tensor(image.size * 2), expected["boxes"])
    torch.testing.assert_close(found.scores, expected["scores"])
    assert torch.equal(found.classes, expected["labels"])


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"some text", b"PK\3\4"])
def test_a_file_that_is_no_detector_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Img2kgError, match=f"{name} is not the state dict"):
        read(tmp_path / name)


def test_weights_that_cannot_be_had_give_one_message(tmp_path, monkeypatch):
    weights = torchvision.models.get_weight(hub.TORCHVISION["faster-rcnn"])
    monkeypatch.setattr(weights.value, "url", (tmp_path / "absent-00.pth").as_uri())
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with pytest.raises(Img2kgError, match=r"cannot download.*--detector detr"):
        plan(Settings(detector="faster-rcnn"))


def test_torchvisions_weights_download_once(tmp_path, monkeypatch):
    published = tmp_path / "model-ba7816bf.pth"  # the start of the SHA-256 of "abc"
    published.write_bytes(b"abc")
    weights = torchvision.models.get_weight(hub.TORCHVISION["faster-rcnn"])
    monkeypatch.setattr(weights.value, "url", published.as_uri())
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    first = hub.torchvision_file("faster-rcnn")
    published.unlink()
    assert hub.torchvision_file("faster-rcnn") == first
    assert first.read_bytes() == b"abc"
