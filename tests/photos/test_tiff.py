"""Every depth, colour model and layout of TIFF gives its picture, or a message that names it."""

import io
import struct

import numpy as np
import pytest
import tifffile
from photos.pictures import STORED, difference, half_hidden, packed, saved, scaled, tolerance
from PIL import Image, ImageCms, ImageOps

from img2kg.photos.decode import decode, read_header

MODELS = {"L": 1, "RGB": 2, "CMYK": 5}


def by_hand(samples, bits, photometric, tags=(), data=None):
    """A big-endian TIFF of one strip, with any tags. Values in pairs are fractions."""
    height, width, count = np.atleast_3d(samples).shape
    data = data or b"".join(packed(samples, bits))
    data += b"\0" * (len(data) % 2)
    entries = {256: [width], 257: [height], 258: [bits] * count, 259: [1], 262: [photometric]}
    entries |= {273: [8], 277: [count], 278: [height], 279: [len(data)], **dict(tags)}
    directory = b""
    for tag, values in sorted(entries.items()):
        kind, dtype = (10, ">i4") if np.ndim(values) == 2 else (3, ">u2")
        if tag == 279:
            kind, dtype = 4, ">u4"
        value = np.asarray(values).astype(dtype).tobytes()
        if len(value) > 4:
            value, data = struct.pack(">I", 8 + len(data)), data + value
        directory += struct.pack(">HHI4s", tag, kind, len(values), value)
    header = b"MM\0*" + struct.pack(">I", 8 + len(data))
    return io.BytesIO(header + data + struct.pack(">H", len(entries)) + directory + bytes(4))


def written(samples, photometric, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, np.squeeze(samples), photometric=photometric, **options)
    return stream


def read(stream):
    return decode(stream).image


@pytest.mark.parametrize("bits", [1, 2, 4, 6, 8, 10, 12, 14, 16, 32])
@pytest.mark.parametrize("mode", [*MODELS, "min-is-white"])
def test_unsigned_depths(clean, mode, bits):
    image = clean.convert(mode if mode in MODELS else "L")
    samples = scaled(image if mode in MODELS else ImageOps.invert(image), bits)
    assert difference(read(by_hand(samples, bits, MODELS.get(mode, 0))), image) <= tolerance(bits)


SAMPLES = {
    **{f"{n} bits in 16": lambda x, n=n: (x * (2**n - 1)).astype("u2") for n in (8, 10, 12, 14)},
    "16 bits in 32": lambda x: (x * 65535).astype("u4"),
    "8 bits in signed 64": lambda x: (x * 255).astype("i8"),
    "64 bits": lambda x: (x * 0.999 * 2.0**64).astype("u8"),
    **{
        f"signed {n}": lambda x, n=n: ((x - 0.5) * 0.999 * 2.0**n).astype(f"i{n // 8}")
        for n in (8, 16, 32, 64)
    },
    "unsigned 8, called signed": lambda x: (x * 255).astype("u1").view("i1"),
    "unsigned 16, called signed": lambda x: (x * 65535).astype("u2").view("i2"),
    "positive half of signed 8": lambda x: np.round(x * 127).astype("i1"),
    "positive half of signed 16": lambda x: (x * 32767).astype("i2"),
    "signed 12 with noise below zero": lambda x: (x * 4095 - 3).astype("i2"),
    **{f"float {n}": lambda x, n=n: x.astype(f"f{n // 8}") for n in (16, 32, 64)},
    "floats to 255": lambda x: (x * 255).astype("f4"),
    "floats to 65535": lambda x: (x * 65535).astype("f4"),
    "floats with a sun": lambda x: np.where(x > 0.98, 900, x).astype("f4"),
    "floats with holes": lambda x: np.where(x < 0.01, np.nan, np.where(x > 0.99, np.inf, x)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("store", SAMPLES.values(), ids=SAMPLES)
@pytest.mark.parametrize("mode", ["L", "RGB", "min-is-white"])
def test_sample_formats(clean, mode, store):
    image = clean.convert(mode if mode in MODELS else "L")
    samples = store(np.asarray(image if mode in MODELS else ImageOps.invert(image)) / 255)
    assert difference(read(written(samples, MODELS.get(mode, 0))), image) < 1.1


def test_tags_tell_a_dark_photo_from_one_of_fewer_bits(clean):
    samples, dark = scaled(clean, 12).astype("u2"), clean.point(lambda x: round(x / 16))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert difference(read(written(samples, "rgb", iccprofile=profile)), dark) < 0.1
    assert difference(read(by_hand(samples, 16, 2, {281: [65535] * 3})), dark) < 0.1
    assert difference(read(by_hand(samples / 16, 16, 2, {281: [4095] * 3})), dark) < 0.1


LAYOUTS = [
    {"planarconfig": "separate"},
    {"planarconfig": "separate", "tile": (32, 48), "compression": "lzw"},
    {"tile": (32, 48)},
    {"rowsperstrip": 7, "byteorder": ">"},
    {"bigtiff": True},
    {"bigtiff": True, "byteorder": ">"},
    *({"compression": code} for code in ("packbits", "lzma", "zstd", "lerc")),
    *({"compression": code, "predictor": True} for code in ("lzw", "zlib")),
]


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_layouts_and_compressions(clean, options, dtype, white):
    samples = (STORED[6](np.asarray(clean)) * (white / 255)).astype(dtype)
    if "planarconfig" in options:
        samples = np.moveaxis(samples, 2, 0)
    picture = decode(written(samples, "rgb", extratags=[(274, "H", 1, 6)], **options))
    assert difference(picture.image, clean) == 0
    assert (picture.size, picture.metadata.orientation) == (clean.size, 6)


@pytest.mark.parametrize("compression", ["jpeg", "webp", "jpeg2000", "jpegxl", "png"])
def test_picture_codecs(clean, compression):
    assert difference(read(written(np.asarray(clean), "rgb", compression=compression)), clean) < 4


def test_the_old_jpeg_of_scanners(clean):
    data = saved(clean, "JPEG", quality=95).getvalue()
    tags = {259: [6], 513: [8], 514: [len(data)]}
    assert difference(read(by_hand(np.asarray(clean), 8, 6, tags, data)), clean) < 4


@pytest.mark.parametrize(
    ("mode", "model"), [("RGB", "rgb"), ("YCbCr", "ycbcr"), ("CMYK", "separated")]
)
def test_a_jpeg_for_each_plane(clean, mode, model):
    planes = np.moveaxis(np.asarray(clean.convert(mode)), 2, 0)
    stream = written(planes, model, compression="jpeg", planarconfig="separate", subsampling=(1, 1))
    assert difference(read(stream), clean) < 3


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK", "YCbCr"])
def test_libtiffs_jpeg(clean, mode):
    image = clean.convert(mode)
    assert difference(read(saved(image, "TIFF", compression="jpeg", quality=95)), image) < 3


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt"])
@pytest.mark.parametrize("orientation", STORED)
def test_fax_codes(clean, compression, orientation):
    image = clean.convert("1")
    stored = Image.fromarray(STORED[orientation](np.asarray(image)).copy())
    stream = saved(stored, "TIFF", compression=compression, tiffinfo={274: orientation})
    assert difference(read(stream), image) == 0


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 12])
@pytest.mark.parametrize("scale", [257, 1], ids=["16-bit map", "8-bit map"])
def test_palettes(clean, bits, scale):
    image = clean.quantize(min(2**bits, 256))
    colours = np.resize(image.getpalette(), (2**bits, 3)).T * scale
    assert difference(read(by_hand(np.asarray(image), bits, 3, {320: colours.ravel()})), image) == 0


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("mode", MODELS)
@pytest.mark.parametrize("extras", [[0], [1], [2], [0, 2], [2, 0, 0, 0]], ids=str)
def test_extra_samples(clean, mode, bits, extras):
    image = clean.convert(mode)
    alpha, on_white = half_hidden(image)
    colour = scaled(image, bits) * (np.atleast_3d(alpha) / 255 if 1 in extras else 1)
    others = [scaled(alpha if kind else alpha.rotate(90), bits) for kind in extras]
    stream = by_hand(np.dstack([colour.round(), *others]), bits, MODELS[mode], {338: extras})
    assert difference(read(stream), on_white if any(extras) else image) < 0.6


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_missing_colour_model_is_grey_or_rgb(clean, mode):
    image = clean.convert(mode)
    data = by_hand(np.asarray(image), 8, 0).getvalue()
    untagged = data.replace(struct.pack(">HHI", 262, 3, 1), struct.pack(">HHI", 263, 3, 1))
    assert difference(read(io.BytesIO(untagged)), image) == 0


def test_a_fourth_sample_without_its_tag_is_alpha(clean):
    alpha, on_white = half_hidden(clean)
    assert difference(read(by_hand(np.dstack([clean, alpha]), 8, 2)), on_white) == 0


def ycbcr(image, red=0.299, blue=0.114):
    """Luma from 0 to 1, and the two chromas from -1 to 1."""
    rgb = np.asarray(image) / 255
    luma = rgb @ (red, 1 - red - blue, blue)
    return np.dstack([luma, (rgb[..., 2] - luma) / (1 - blue), (rgb[..., 0] - luma) / (1 - red)])


@pytest.mark.parametrize("bits", [8, 16])
def test_ycbcr(clean, bits):
    middle = 2 ** (bits - 1)
    samples = ycbcr(clean) * (2 * middle - 1, middle - 1, middle - 1) + (0, middle, middle)
    assert difference(read(by_hand(samples.round(), bits, 6, {530: [1, 1]})), clean) < 1


def test_ycbcr_of_video(clean):
    samples = ycbcr(clean, 0.2126, 0.0722) * (219, 112, 112) + (16, 128, 128)
    tags = {
        529: [(2126, 10_000), (7152, 10_000), (722, 10_000)],
        530: [1, 1],
        532: [(level, 1) for level in (16, 235, 128, 240, 128, 240)],
    }
    assert difference(read(by_hand(samples.round(), 8, 6, tags)), clean) < 1


def test_subsampled_ycbcr(clean):
    samples = np.asarray(clean.convert("YCbCr"))
    blocks = samples.reshape(50, 2, 75, 2, 3).swapaxes(1, 2).reshape(50, 75, 4, 3)
    data = np.dstack([blocks[..., 0], blocks[..., 1:].mean(axis=2).round()]).astype("u1").tobytes()
    assert difference(read(by_hand(samples, 8, 6, {530: [2, 2]}, data)), clean) < 3


def lab(image):
    """L*, a* and b* under D50, from their definitions."""
    srgb = np.asarray(image) / 255
    light = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    to_xyz = np.array(
        [[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7142]]
    )
    xyz = light @ to_xyz.T / to_xyz.sum(axis=1)
    x, y, z = np.where(xyz > 216 / 24389, np.cbrt(xyz), xyz * 841 / 108 + 4 / 29).transpose(2, 0, 1)
    return np.dstack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize(
    ("photometric", "bits", "scale", "offset", "tags"),
    [
        (8, 8, (2.55, 1, 1), 0, {}),
        (8, 16, (655.35, 256, 256), 0, {}),
        (9, 8, (2.55, 1, 1), (0, 128, 128), {}),
        (9, 16, (652.8, 256, 256), (0, 32768, 32768), {}),
        (10, 8, (2.55, 255 / 170, 255 / 200), (0, 128, 96), {}),
        (10, 12, (40.95, 4095 / 170, 4095 / 200), (0, 2048, 1536), {}),
        (10, 8, (2.55, 1, 1), (0, 100, 100), {433: [(x, 1) for x in (0, 100, *(-100, 155) * 2)]}),
    ],
)
def test_lab(clean, photometric, bits, scale, offset, tags):
    samples = np.round(lab(clean) * scale + offset) % 2**bits
    assert difference(read(by_hand(samples, bits, photometric, tags)), clean) < 1.5


def test_lab_as_floats_and_as_lightness_alone(clean):
    assert difference(read(written(lab(clean).astype("f4"), "cielab")), clean) < 1.5
    fractions = lab(clean) / (100, 256, 256) % 1
    assert difference(read(written(fractions.astype("f4"), "cielab")), clean) < 1.5
    grey = clean.convert("L").convert("RGB")
    assert difference(read(by_hand(np.round(lab(grey)[..., 0] * 2.55), 8, 8)), grey) < 1


def test_log_luminance(clean):
    """Its luminance is shown with a gamma of 2."""
    grey = clean.convert("L").point(lambda level: max(level, 1))
    codes = (256 * (np.log2((np.asarray(grey) / 255) ** 2) + 64)).astype(int)
    planes = np.stack([codes >> 8, codes & 255], axis=1).reshape(-1, 75)  # runs of 75 bytes
    data = np.insert(planes, 0, 75, axis=1).astype("u1").tobytes()
    assert difference(read(by_hand(codes, 16, 32844, {259: [34676], 339: [2]}, data)), grey) < 1


@pytest.mark.parametrize(
    ("count", "bits", "photometric", "tags", "variant"),
    [
        (1, 16, 32803, {}, "photometric CFA"),
        (3, 8, 77, {}, "photometric 77"),
        (1, 64, 1, {339: [6]}, "format COMPLEXIEEEFP"),
        (1, 12, 1, {339: [2]}, "12 bits, format INT"),
        (1, 24, 1, {}, "24 bits, format UINT"),
        (2, 8, 5, {}, "SEPARATED, 2 samples"),
        (6, 8, 5, {332: [2]}, "SEPARATED, 6 samples"),
        (3, 16, 6, {530: [2, 2]}, "YCBCR, 3 samples of 16 bits"),
        (1, 1, 0, {259: [34661]}, "compression JBIG"),
    ],
)
def test_what_is_not_read_is_named(count, bits, photometric, tags, variant):
    stream = by_hand(np.ones((8, 8, count)), bits, photometric, tags)
    with pytest.raises(ValueError, match=f"a kind of TIFF that img2kg does not read: .*{variant}"):
        read(stream)


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_missing_strips_are_never_made_up(clean, compression):
    data = written(np.asarray(clean), "rgb", compression=compression, rowsperstrip=16).getvalue()
    with pytest.raises(ValueError, match="truncated"):
        read(io.BytesIO(data[:-100]))


def test_samples_beyond_the_limit_are_refused_unread():
    tags = {256: [15_000], 257: [15_000]}
    with pytest.raises(ValueError, match="limit of 2 GB"):
        read(by_hand(np.ones((1, 1, 9)), 8, 1, tags))


def test_previews_masks_and_pyramid_levels_are_not_pages(clean):
    pixels = np.asarray(clean)
    preview = pixels[::4, ::4], {"subfiletype": 1}
    mask = pixels[..., 0] > 9, {"subfiletype": 4, "photometric": "mask"}
    page, small = (pixels, {}), (pixels[::2, ::2], {})
    tiled, level = ((samples, {"tile": (32, 32)}) for samples, _ in (page, small))
    for contents, pages in [
        ((page, preview, mask), None),
        ((preview, page), None),
        ((tiled, level), None),
        ((page, preview, small, preview), 2),
    ]:
        with tifffile.TiffWriter(stream := io.BytesIO()) as writer:
            for samples, options in contents:
                writer.write(samples, **options)
        assert difference(read(stream), clean) == 0
        assert read_header(stream).pages == pages


def test_a_page_that_follows_itself_is_one_page(clean):
    data = by_hand(np.asarray(clean), 8, 2).getvalue()
    assert decode(io.BytesIO(data[:-4] + data[4:8])).metadata.pages is None
