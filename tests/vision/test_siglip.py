"""Our SigLIP 2 against transformers', and int8 against fp32."""

import pytest
import torch
from support import PHOTOS

from img2kg.photos.decode import open_photo
from img2kg.vision.encoders.registry import SIGLIP, load_encoder
from img2kg.vision.encoders.siglip import coverage
from img2kg.vision.encoders.siglip_text import embed_captions
from img2kg.vision.hub import SIGLIP as WEIGHTS
from img2kg.vision.naming.vocabulary import SCALE, shipped_vocabulary
from img2kg.vision.pixels import to_batch

IMAGES = [open_photo(PHOTOS / name) for name in ("coffee.jpg", "astronaut.jpg")]
PIXELS = to_batch(IMAGES, (224, 224))


@pytest.fixture(scope="module")
def exact():
    return load_encoder(SIGLIP, "cpu", exact=True)


@torch.no_grad()
def test_both_towers_give_what_transformers_does(exact):
    from transformers import AutoModel, AutoProcessor

    files = "config", "preprocessor_config", "tokenizer", "tokenizer_config", "special_tokens_map"
    (folder,) = {WEIGHTS.file(f"{name}.json").parent for name in files}
    captions = ["A cup of Coffee.", "très long " * 60]
    inputs = AutoProcessor.from_pretrained(folder)(
        text=[caption.lower() for caption in captions],
        images=IMAGES,
        padding="max_length",
        max_length=64,
        truncation=True,
        return_tensors="pt",
    )
    model = AutoModel.from_pretrained(folder)
    theirs = model(input_ids=inputs["input_ids"], pixel_values=inputs["pixel_values"])
    ours = exact.describe_photos(exact.encode(PIXELS))
    assert (ours * theirs.image_embeds).sum(1).min() > 0.9995
    torch.testing.assert_close(embed_captions(captions), theirs.text_embeds, atol=1e-5, rtol=0)
    assert model.logit_scale.exp().item() == pytest.approx(SCALE, abs=0.01)


def test_int8_keeps_the_vectors_of_photos_and_regions(exact):
    tuned, boxes = load_encoder(SIGLIP, "cpu"), torch.tensor([[0.3, 0.05, 0.7, 0.7]])
    ours, theirs = tuned.encode(PIXELS), exact.encode(PIXELS)
    assert (tuned.describe_photos(ours) * exact.describe_photos(theirs)).sum(1).min() > 0.99
    assert (tuned.describe(ours, boxes) * exact.describe(theirs, boxes)).sum(2).min() > 0.99


def test_a_cell_counts_by_how_much_of_it_a_box_covers():
    boxes = torch.tensor([[0, 0, 1.5 / 14, 1 / 14], [1, 1, 1, 1], [0, 0, 1, 1]])
    weights = coverage(boxes)
    assert weights[0, :3].tolist() == pytest.approx([2 / 3, 1 / 3, 0])
    assert weights[1, -1] == 1
    assert weights[2].tolist() == pytest.approx([1 / 196] * 196, abs=1e-6)


def test_the_shipped_vectors_are_the_text_towers():
    vocabulary = shipped_vocabulary()
    last = vocabulary.config.classes[-1].prompts[-1]
    assert embed_captions([last])[0] @ vocabulary.prompts[-1] > 0.9999
