"""Every ordinary file decodes to the pixels of its clean copy, and every bad one to a message."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from photos.pictures import STORED, difference, png, saved, turned
from PIL import Image, ImageCms

from img2kg.errors import Img2kgError
from img2kg.photos.decode import decode, from_image, open_photo, read_header
from img2kg.photos.formats import MAX_BYTES, UnreadablePhoto, as_unreadable
from img2kg.vision.sizes import input_size

# examples/photos/coffee.jpg at 150x100, stored on its side by pillow-heif, as an iPhone would.
HEIC = Path(__file__).parent / "data/coffee-sideways.heic"


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_orientations(clean, format, orientation):
    picture = decode(
        turned(clean, orientation, format, **{} if format == "TIFF" else {"quality": 90})
    )
    assert picture.size == clean.size
    assert (picture.metadata.orientation or 1) == orientation
    assert difference(picture.image, clean) < 5


@pytest.mark.parametrize(
    ("format", "mode", "options", "tolerance"),
    [
        ("PNG", "RGB", {}, 0),
        ("PNG", "RGBA", {}, 0),
        ("PNG", "P", {}, 0),
        ("PNG", "L", {}, 0),
        ("PNG", "LA", {}, 0),
        ("PNG", "1", {}, 0),
        ("BMP", "RGB", {}, 0),
        ("GIF", "P", {}, 0),
        ("PPM", "RGB", {}, 0),
        ("JPEG2000", "RGB", {}, 0),
        ("WEBP", "RGB", {"lossless": True}, 0),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}, 0),
        ("TIFF", "CMYK", {}, 0),
        ("TIFF", "LAB", {}, 0),
        ("TIFF", "1", {"compression": "group4"}, 0),
        ("JPEG", "RGB", {"quality": 95, "progressive": True}, 3.5),
        ("JPEG", "CMYK", {"quality": 95}, 3.5),
        ("JPEG", "L", {"quality": 95}, 3.5),
    ],
)
def test_formats_and_modes(clean, format, mode, options, tolerance):
    image = clean.convert(mode)
    assert difference(decode(saved(image, format, **options)).image, image) <= tolerance


def test_heic_is_turned_once(clean):
    with HEIC.open("rb") as stream:
        picture = decode(stream)
    assert difference(picture.image, clean) < 5
    assert picture.size == clean.size
    assert (picture.metadata.make, picture.metadata.orientation) == ("Apple", 6)


@pytest.mark.parametrize(
    ("format", "dtype", "white"),
    [
        ("PNG", "<u2", 65535),
        ("TIFF", "<u2", 65535),
        ("TIFF", ">u2", 65535),
        ("PPM", "<u2", 65535),
        ("TIFF", "i4", 65535),
        ("TIFF", "f4", 1),
        ("TIFF", "f4", 255),
    ],
)
def test_deep_greys_keep_their_tones(clean, format, dtype, white):
    grey = clean.convert("L")
    deep = Image.fromarray((np.asarray(grey) * (white / 255)).astype(dtype))
    assert difference(decode(saved(deep, format)).image, grey) == 0


@pytest.mark.parametrize("format", ["PNG", "GIF", "WEBP", "TIFF"])
def test_what_transparency_hides_stays_hidden(format):
    image = Image.new("RGBA", (16, 16), (255, 0, 0, 0))
    image.paste((0, 0, 0, 255), (0, 0, 8, 16))
    decoded = decode(saved(image, format, lossless=True)).image
    assert (decoded.getpixel((2, 2)), decoded.getpixel((12, 2))) == ((0, 0, 0), (255, 255, 255))


def test_colour_profile_is_applied(clean):
    """The profile says that the first channel is blue, and the third red."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"####").replace(b"bXYZ", b"rXYZ").replace(b"####", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    swapped = Image.merge("RGB", clean.split()[::-1])
    assert difference(decode(saved(swapped, "PNG", icc_profile=profile)).image, clean) < 1
    assert difference(decode(saved(clean, "PNG", icc_profile=profile[:150])).image, clean) == 0


@pytest.mark.parametrize("format", ["GIF", "TIFF", "PNG", "WEBP", "AVIF", "HEIF"])
def test_the_first_frame_is_read_and_all_are_counted(clean, format):
    more = [clean.rotate(180), clean.rotate(90)]
    stream = saved(clean, format, save_all=True, append_images=more, quality=90)
    picture = decode(stream)
    assert difference(picture.image, clean) < 6
    assert picture.metadata.pages == read_header(stream).pages == 3
    assert decode(saved(clean, format)).metadata.pages is None


@pytest.mark.parametrize(
    ("mp_type", "pages"),
    [(0, None), (0x010001, None), (0x020002, 2)],
    ids=["gain map", "preview", "stereo"],
)
def test_only_further_views_of_an_mpo_are_pages(clean, mp_type, pages):
    data = bytearray(saved(clean, "MPO", save_all=True, append_images=[clean]).getvalue())
    second_entry = data.index((0x030000).to_bytes(4, "little"), data.index(b"MPF\0") + 50) + 16
    data[second_entry : second_entry + 4] = mp_type.to_bytes(4, "little")
    picture = decode(io.BytesIO(data))
    assert picture.metadata.pages == pages
    assert difference(picture.image, clean) < 6


def test_a_gif_that_is_cut_after_its_first_frame_is_read(clean):
    whole = saved(clean, "GIF", save_all=True, append_images=[clean.rotate(180)]).getvalue()
    cut = whole[: len(saved(clean, "GIF").getvalue()) + 20]
    assert difference(decode(io.BytesIO(cut)).image, clean) < 6


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif", [b"nonsense", b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff"]
)
def test_damaged_exif_is_ignored(clean, format, exif):
    picture = decode(saved(clean, format, quality=90, exif=b"Exif\0\0" + exif))
    assert difference(picture.image, clean) < 4


@pytest.mark.parametrize("name", ["a.JPG", "a.heic", "a"])
def test_content_decides_the_format(clean, tmp_path, name):
    clean.save(tmp_path / name, "PNG")
    assert difference(open_photo(tmp_path / name), clean) == 0


@pytest.mark.parametrize(
    ("size", "decoded"),
    [
        ((1, 1), (1, 1)),
        ((2399, 1599), (2399, 1599)),
        ((2401, 1601), (1201, 801)),
        ((24000, 600), (1500, 38)),
        ((9000, 1), (9000, 1)),
    ],
)
@pytest.mark.parametrize("format", ["JPEG", "BMP"])
def test_large_pictures_shrink_to_what_the_detector_reads(clean, format, size, decoded):
    picture = decode(saved(clean.resize(size), format), input_size)
    assert (picture.size, picture.image.size) == (size, decoded)


def test_reduced_decoding_matches_across_formats_and_orientations(clean):
    large = clean.resize((2400, 1600), Image.Resampling.BICUBIC)
    picture = decode(turned(large, 6, "JPEG", quality=95), input_size)
    assert picture.size == large.size
    assert difference(picture.image, decode(saved(large, "BMP"), input_size).image) < 1.5


def test_a_callers_image_is_turned_and_copied(clean):
    for format, lost in ("PNG", 0), ("TIFF", 0), ("HEIF", 6):
        assert difference(from_image(Image.open(turned(clean, 8, format))).image, clean) <= lost
    image = clean.copy()
    picture = from_image(image)
    image.paste("black", (0, 0, *image.size))
    assert difference(picture.image, clean) == 0


def test_decoded_pixels_carry_no_exif(clean):
    assert not decode(turned(clean, 1, "JPEG")).image.getexif()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_truncated_files_are_named(clean, tmp_path, format):
    data = HEIC.read_bytes() if format == "HEIF" else saved(clean, format).getvalue()
    (tmp_path / "cut.jpg").write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(Img2kgError, match=r"cut\.jpg: \w"):
        open_photo(tmp_path / "cut.jpg")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (Path.touch, "empty"),
        (lambda path: path.write_text("<html>"), "not in a picture format"),
        (lambda path: path.write_text("%!PS-Adobe-3.0 EPSF-3.0\n"), "not in a picture format"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to(path), "symbolic links"),
        (lambda path: (path.touch(), os.truncate(path, MAX_BYTES + 1)), "limit of 2 GB"),
        (
            lambda path: Image.new("RGB", (160, 120)).save(path, "TIFF", tiffinfo={254: 1}),
            "camera RAW",
        ),
    ],
)
def test_bad_files_are_named_with_their_cause(tmp_path, make, cause):
    make(tmp_path / "bad.jpg")
    with pytest.raises(Img2kgError, match=rf"bad\.jpg: .*{cause}"):
        open_photo(tmp_path / "bad.jpg")


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_pixel_limit_under_a_memory_cap(tmp_path):
    """In 200 MB, a 200-megapixel JPEG decodes, and larger pictures are refused for their size."""
    Image.new("L", (16320, 12240), 128).save(tmp_path / "phone.jpg")
    for side in (16_000, 100_000):
        (tmp_path / f"{side}.png").write_bytes(png(side, side, 8, 2, [b"\0" * 3 * side]))
    script = """if True:
        import os, resource, sys
        from pathlib import Path
        from img2kg.photos.decode import decode
        from img2kg.photos.formats import UnreadablePhoto, reading
        from img2kg.vision.sizes import input_size
        used = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 10**6,) * 2)
        for name in sys.argv[1:]:
            try:
                with reading(Path(name)) as stream:
                    print(decode(stream, input_size).size)
            except UnreadablePhoto as problem:
                print(problem)
    """
    command = [sys.executable, "-c", script, "phone.jpg", "16000.png", "100000.png"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).splitlines() == [
        "(16320, 12240)",
        "16000.png: over the limit of 250 megapixels",
        "100000.png: over the limit of 250 megapixels",
    ]


@pytest.mark.filterwarnings("ignore")
@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
@given(
    format=st.sampled_from(["JPEG", "PNG", "GIF", "TIFF", "WEBP"]),
    damage=st.dictionaries(st.integers(0, 300), st.integers(0, 255), min_size=1, max_size=4),
)
def test_damaged_bytes_give_a_picture_or_a_message(clean, format, damage):
    data = bytearray(turned(clean.resize((24, 16)), 6, format).getvalue())
    for place, value in damage.items():
        data[place % len(data)] = value
    try:
        with as_unreadable(Path("damaged")):
            assert decode(io.BytesIO(data), input_size).image.mode == "RGB"
    except UnreadablePhoto as problem:
        assert not isinstance(problem.__cause__, AssertionError)
        assert problem.reason
