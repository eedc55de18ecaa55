"""Pretrained weights: fetched once at a pinned version, then read offline."""

import os
from dataclasses import dataclass
from pathlib import Path

from img2kg.errors import Img2kgError

_LONGEST_WAIT = 86_400  # seconds. The hub's client overflows on a timeout of some weeks


@dataclass(frozen=True)
class Pretrained:
    """A repository at one revision, and the hash of its `model.safetensors`."""

    repository: str
    revision: str
    sha256: str

    def file(self, name: str = "model.safetensors") -> Path:
        """The local copy. With one in the cache, no request is made."""
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import constants, hf_hub_download

        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
        try:
            return Path(hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # the hub client raises its HTTP library's errors too
            raise Img2kgError(
                f"cannot download {self.repository} from Hugging Face "
                f"({str(error).partition(chr(10))[0]}). Run once with a network connection, or "
                "point HF_HOME at a copy of another machine's ~/.cache/huggingface."
            ) from error


DETR = Pretrained(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
VGG16 = Pretrained(
    "timm/vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
)
SIGLIP = Pretrained(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
)
SIGLIP_TOKENIZER = "tokenizer.model"
SIGLIP_SCALE = 112.67  # its own factor from a cosine to a logit
MINILM = Pretrained(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
)
IMAGENET = {
    "resnet18": Pretrained(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "resnet50": Pretrained(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
}

TORCHVISION = {
    "faster-rcnn": "FasterRCNN_ResNet50_FPN_V2_Weights.COCO_V1",
    "faster-rcnn-mobile": "FasterRCNN_MobileNet_V3_Large_FPN_Weights.COCO_V1",
}


def torchvision_file(detector: str) -> Path:
    """The local copy of torchvision's COCO weights, in the folder that torchvision uses."""
    import torch.hub
    from torchvision.models import get_weight

    url = get_weight(TORCHVISION[detector]).url
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(path), path.stem.rpartition("-")[2])
        except (OSError, RuntimeError) as error:
            raise Img2kgError(
                f"cannot download the weights of {detector} ({error}). Fetch {url} some other "
                "way and pass it as --detector FILE, or use --detector detr."
            ) from error
    return path
