import io
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from img2kg.formats.scenefile import from_row, to_row
from img2kg.photos.decode import decode, read_header
from img2kg.scene import Metadata, Scene

quick = settings(max_examples=100, derandomize=True, deadline=None)

SYDNEY = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33.0, 51.0, 36.0),
    GPS.GPSLongitudeRef: "E",
    GPS.GPSLongitude: (151.0, 12.0, 0.0),
}


def block(main=(), exposure=(), gps=()):
    exif = Image.Exif()
    exif.update(main)
    exif.update(
        {ifd: dict(tags) for ifd, tags in [(IFD.Exif, exposure), (IFD.GPSInfo, gps)] if tags}
    )
    return exif.tobytes()


def read(exif, format="JPEG"):
    stream = io.BytesIO()
    Image.new("RGB", (8, 8)).save(stream, format, exif=exif)
    metadata = decode(stream).metadata
    assert read_header(stream) == metadata
    return metadata


FULL = block(
    {Base.Make: "Canon  \0\0x", Base.Model: "EOS 5D", Base.Orientation: 3},
    {Base.DateTimeOriginal: "2019:07:14 09:05:33", Base.OffsetTimeOriginal: "+10:00"},
    SYDNEY,
)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_field(format):
    expected = Metadata(
        taken="2019-07-14T09:05:33+10:00",
        make="Canon",
        model="EOS 5D",
        orientation=3,
        latitude=-33.86,
        longitude=151.2,
    )
    assert read(FULL, format) == expected


@pytest.mark.parametrize(
    "text",
    [
        "0000:00:00 00:00:00",
        "    :  :     :  :  ",
        "2019:02:30 10:00:00",
        "2019:07:14 25:00:00",
        "1970:01:01 00:00:00",
        "2000:01:01 00:00:00",
        "1601:01:01 12:00:00",
        "2999:01:01 12:00:00",
        "07/04/2019 10:00:00",
    ],
)
def test_nonsense_dates_are_left_out(text):
    assert read(block(exposure={Base.DateTimeOriginal: text})).taken is None


def test_the_time_of_an_edit_or_a_scan_is_not_the_time_taken():
    when = "2019:07:14 09:05:33"
    assert read(block({Base.DateTime: when}, {Base.DateTimeDigitized: when})).taken is None


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("2019-07-14T21:05:03", "21:05:03"),
        ("2019/07/14 21.05.03", "21:05:03"),
        ("2019:07:14:21:05:03", "21:05:03"),
        ("2019: 7:14  9: 5: 3", "09:05:03"),
        ("2019:7:14 9:05", "09:05:00"),
        ("20190714T210503Z", "21:05:03+00:00"),
        ("Sun Jul 14 21:05:03 2019", "21:05:03"),
        ("2019:07:14 21:05:03.120-07:00", "21:05:03-07:00"),
        ("2019:07:14 21:05:03:794", "21:05:03"),
        ("2019:07:14 24:05:03", "00:05:03"),
        ("2019:07:14 09:05:03 PM +02:00", "21:05:03+02:00"),
        ("2019:07:14 12:05:03 a.m.", "00:05:03"),
        ("2019:07:14 21:05:03 pm", "21:05:03"),
        ("2019:07:14 09:05:03下午".encode(), "21:05:03"),
    ],
)
def test_spellings_of_a_time(text, taken):
    assert read(block(exposure={Base.DateTimeOriginal: text})).taken == f"2019-07-14T{taken}"


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("+0000", "+00:00"),
        ("-0330", "-03:30"),
        ("+530", "+05:30"),
        ("-5:00", "-05:00"),
        ("+02", "+02:00"),
        ("+ 2:00", "+02:00"),
        ("+02:00:00", "+02:00"),
        ("GMT+8", "+08:00"),
        ("Z", "+00:00"),
        ("UTC", "+00:00"),
    ],
)
def test_spellings_of_an_offset_in_its_own_tag_or_after_the_time(text, offset):
    when = "2019:07:14 09:05:33"
    for tags in (
        {Base.DateTimeOriginal: when, Base.OffsetTimeOriginal: text},
        {Base.DateTimeOriginal: when + text},
        {Base.DateTimeOriginal: f"{when} {text}", Base.OffsetTimeOriginal: "   :  "},
    ):
        assert read(block(exposure=tags)).taken == f"2019-07-14T09:05:33{offset}"


@pytest.mark.parametrize(("hours", "offset"), [(-5, "-05:00"), ((2, 1), "+02:00"), (0, "+00:00")])
def test_the_older_offset_tag(hours, offset):
    tags = {Base.DateTimeOriginal: "2019:07:14 09:05:33", Base.TimeZoneOffset: hours}
    assert read(block(exposure=tags)).taken == f"2019-07-14T09:05:33{offset}"


@pytest.mark.parametrize("offset", ["02:00", "+02:75", "   :  ", "+25:00", "+14:30", "CEST"])
def test_a_nonsense_offset_leaves_local_time(offset):
    tags = {Base.DateTimeOriginal: "2019:07:14 09:05:33", Base.OffsetTimeOriginal: offset}
    assert read(block(exposure=tags)).taken == "2019-07-14T09:05:33"


@pytest.mark.parametrize(
    "change",
    [
        {GPS.GPSLatitude: (0.0, 0.0, 0.0), GPS.GPSLongitude: (0.0, 0.0, 0.0)},
        {GPS.GPSLatitude: (91.0, 0.0, 0.0)},
        {GPS.GPSLatitude: (IFDRational(0, 0),) * 3},
        {GPS.GPSLongitudeRef: ""},
        {GPS.GPSStatus: "V"},
    ],
)
def test_a_doubtful_position_is_left_out(change):
    assert read(block(gps=SYDNEY | change)) == Metadata()


def test_camera_names_may_be_utf8():
    assert read(block({Base.Make: "华为".encode(), Base.Model: b"\xff\x01"})) == Metadata(
        make="华为"
    )


@quick
@given(st.datetimes(datetime(1900, 1, 1), datetime(2024, 1, 1)).filter(lambda when: when.second))
def test_real_dates_survive(when):
    tags = {Base.DateTimeOriginal: f"{when:%Y:%m:%d %H:%M:%S}"}
    assert read(block(exposure=tags)).taken == when.isoformat(timespec="seconds")


@quick
@given(st.floats(-90, 90).filter(lambda x: abs(x) > 0.001), st.floats(-180, 180))
def test_positions_survive(latitude, longitude):
    def parts(degrees):
        minutes, milliseconds = divmod(round(abs(degrees) * 3_600_000), 60_000)
        return (*map(IFDRational, divmod(minutes, 60)), IFDRational(milliseconds, 1000))

    tags = {1: "NS"[latitude < 0], 2: parts(latitude), 3: "EW"[longitude < 0], 4: parts(longitude)}
    metadata = read(block(gps=tags))
    assert (metadata.latitude, metadata.longitude) == pytest.approx((latitude, longitude), abs=1e-6)


@pytest.mark.filterwarnings("ignore")
@settings(quick, max_examples=400)
@given(st.dictionaries(st.integers(6, len(FULL) - 1), st.integers(0, 255), max_size=6))
def test_damaged_exif_gives_only_valid_fields(damage):
    exif = bytes(damage.get(place, byte) for place, byte in enumerate(FULL))
    plain = io.BytesIO()
    Image.new("RGB", (8, 8)).save(plain, "JPEG")
    segment = b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif
    jpeg = plain.getvalue()[:2] + segment + plain.getvalue()[2:]
    scene = Scene(metadata=decode(io.BytesIO(jpeg)).metadata)
    assert from_row(to_row(scene, None), None) == scene
