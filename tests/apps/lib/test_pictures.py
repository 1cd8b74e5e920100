"""Decoding and resizing, beside Pillow, and within a run's limits."""

import io
import os
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from support.command import EMULATOR, SANITIZED
from support.deployments import (
    ANY_PICTURE,
    answer_of,
    needs_server,
    save_config,
    save_model,
    serving,
)
from support.onnx_graph import Graph
from support.pictures import (
    black_png,
    bmp,
    chunk,
    encoded,
    exif,
    interlaced_png,
    noise,
    opencv_linear,
    png,
    png_rows,
    tiff,
)

RGB = noise(37, 44)  # More rows than a band has.
IMAGE = Image.fromarray(RGB)
CLEAR = Image.fromarray(noise(37, 44, 4))
DEEP = (RGB.astype(">u2") * 257).astype(">u2")
PNG, JPEG = encoded(IMAGE, "PNG"), encoded(IMAGE, "JPEG", quality=95)
PROGRESSIVE = encoded(IMAGE, "JPEG", progressive=True)
PALETTE = noise(1, 16, 4).tobytes()
TIFF_TAGS = {256: 44, 257: 37, 258: [8] * 3, 262: 2, 277: 3}
TILES = np.pad(RGB, [(0, 11), (0, 4), (0, 0)]).reshape(3, 16, 3, 16, 3).swapaxes(1, 2)


def scan_end(jpeg):
    at = jpeg.index(b"\xff\xda") + 2
    return at + struct.unpack_from(">H", jpeg, at)[0]


def segment(marker, data):
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def padded(jpeg):
    return jpeg.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)


def zeroed(file, start, end):
    return file[:start] + bytes(len(file[start:end])) + file[end:]


PAGE = Image.new("RGB", (44, 3000), "white")
PAGE.paste(IMAGE)

FILES = {
    **{
        f"{kind} {mode}": encoded(IMAGE.convert(mode), kind)
        for kind, modes in [
            ("PNG", "1 L P RGB"),
            ("JPEG", "L RGB CMYK"),
            ("TIFF", "1 L P RGB"),
            ("BMP", "1 L P RGB"),
            ("WEBP", "RGB"),
        ]
        for mode in modes.split()
    },
    **{f"{kind} RGBA": encoded(CLEAR, kind) for kind in ["PNG", "WEBP", "BMP"]},
    "PNG LA": encoded(CLEAR.convert("LA"), "PNG"),
    "PNG with a clear grey": encoded(IMAGE.convert("L"), "PNG", transparency=128),
    "PNG with a clear entry": encoded(IMAGE.quantize(4), "PNG", transparency=1),
    "PNG with a gamma": PNG[:33] + chunk(b"gAMA", struct.pack(">I", 100_000)) + PNG[33:],
    "PNG with a bad profile": PNG[:33] + chunk(b"iCCP", b"x\0\0junk") + PNG[33:],
    "PNG of 16 bits": png(37, 44, 16, 2, png_rows(noise(37, 44, 6))),
    "PNG interlaced": interlaced_png(RGB),
    "PNG turned after its pixels": PNG[:-12] + chunk(b"eXIf", exif(6)[6:]) + PNG[-12:],
    "JPEG progressive": PROGRESSIVE,
    "JPEG that is flat, and so mostly zeros": encoded(
        Image.new("L", (8, 9000), 128), "JPEG", optimize=True
    ),
    "JPEG 4:2:2": encoded(IMAGE, "JPEG", subsampling=1),
    "JPEG with a scan header of zeros": zeroed(JPEG, scan_end(JPEG) - 3, scan_end(JPEG)),
    "JPEG padded between segments": padded(JPEG),
    "JPEG padded before its end": JPEG[:-2] + bytes(900) + JPEG[-2:],
    "JPEG progressive and padded": PROGRESSIVE[:-2] + bytes(900) + PROGRESSIVE[-2:],
    **{
        f"JPEG of a white page, {way} and padded": page[:-2] + bytes(16) + page[-2:]
        for way in ["optimize", "progressive"]
        for page in [encoded(PAGE, "JPEG", **{way: True})]
    },
    "JPEG with a video after it": JPEG + b"\0\0\0\x18ftypmp42" + bytes(900),
    "JPEG of a later JFIF": JPEG.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "JPEG turned after a comment and XMP": JPEG[:2]
    + segment(0xFE, b"note")
    + segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0")
    + segment(0xE1, exif(6))
    + JPEG[2:],
    "JPEG turned by a long": JPEG[:2]
    + segment(0xE1, b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 4, 1, 8, 0))
    + JPEG[2:],
    **{
        f"TIFF {way}": encoded(IMAGE, "TIFF", compression=way, strip_size=2000)
        for way in ["tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"]
    },
    "TIFF fax": encoded(IMAGE.convert("1"), "TIFF", compression="group4"),
    "TIFF LA": encoded(CLEAR.convert("LA"), "TIFF"),
    "TIFF of two pages": encoded(IMAGE, "TIFF", save_all=True, append_images=[CLEAR]),
    "TIFF of 16 bits": tiff([DEEP.tobytes()], {**TIFF_TAGS, 258: [16] * 3}),
    "TIFF in planes": tiff([RGB[..., i].tobytes() for i in range(3)], {**TIFF_TAGS, 284: 2}),
    "TIFF in tiles": tiff(
        [tile.tobytes() for row in TILES for tile in row], {**TIFF_TAGS, 322: 16, 323: 16}
    ),
    "TIFF with a fourth band": tiff([CLEAR.tobytes()], {**TIFF_TAGS, 258: [8] * 4, 277: 4, 338: 0}),
    "WEBP lossless": encoded(IMAGE, "WEBP", lossless=True),
    "WEBP animated": encoded(IMAGE, "WEBP", save_all=True, append_images=[IMAGE.rotate(9)]),
    "BMP from the top": bmp(-37, 44, 24, RGB.tobytes()),
    "BMP of 4 bits": bmp(3, 7, 4, RGB.tobytes(), palette=PALETTE),
    "BMP 5:6:5": bmp(37, 44, 16, RGB.tobytes(), 3, [0xF800, 0x7E0, 0x1F]),
    "BMP with alpha": bmp(
        37, 44, 32, CLEAR.tobytes(), 3, [0xFF0000, 0xFF00, 0xFF, 0xFF000000], header=124
    ),
    "BMP in runs": bmp(2, 5, 8, bytes([2, 7, 0, 3, 1, 2, 3, 0, 0, 0, 5, 9, 0, 1]), 1, (), PALETTE),
    "BMP in runs of 4 bits": bmp(1, 7, 4, bytes([3, 0x12, 0, 4, 0x34, 0x56, 0, 1]), 2, (), PALETTE),
}

# libtiff rounds these in its own way, as it does for OpenCV.
NEARLY = {
    "TIFF CMYK": encoded(Image.frombytes("CMYK", CLEAR.size, CLEAR.tobytes()), "TIFF"),
    "TIFF RGBA": encoded(CLEAR, "TIFF"),
}
FILES["JPEG with black ink"] = encoded(Image.open(io.BytesIO(NEARLY["TIFF CMYK"])), "JPEG")


def by_pillow(file):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return np.asarray(white)


def echo(hexrun, before=None, **top):
    g = Graph()
    path = save_model(hexrun.folder, "m.onnx", g, g.input(np.uint8(ANY_PICTURE)))
    return save_config(hexrun.folder, {"path": path, "before": before or {}}, **top)


def pixels_in(answer):
    tensor = answer["results"]["model"]["x0"]
    return np.reshape(tensor["data"], tensor["shape"])[0].transpose(1, 2, 0)


def pixels_of(hexrun, file, before=None):
    (hexrun.folder / "picture").write_bytes(file)
    return pixels_in(answer_of(hexrun, "picture", config=echo(hexrun, before)))


@pytest.mark.parametrize("name", [*FILES, *NEARLY])
def test_the_pixels_are_pillows(hexrun, name):
    file = {**FILES, **NEARLY}[name]
    np.testing.assert_allclose(pixels_of(hexrun, file), by_pillow(file), atol=name in NEARLY)


@needs_server
def test_a_server_reads_every_kind(hexrun):
    """Its requests also seed the fuzzer."""
    with serving(hexrun, "--config", echo(hexrun)) as server:
        for name, file in FILES.items():
            assert np.array_equal(pixels_in(server.ask("/answer", file)), by_pillow(file)), name


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_grey_of_16_bits_keeps_its_high_byte(hexrun, kind):
    """As OpenCV does. Pillow's conversion makes white of all but the darkest."""
    file = encoded(Image.frombytes("I;16", (44, 37), noise(37, 44, 2).tobytes()), kind)
    assert np.array_equal(pixels_of(hexrun, file)[..., 0], noise(37, 44, 2)[..., 1])


def test_a_jpeg_that_lacks_only_its_last_marker_is_whole(hexrun):
    assert np.array_equal(pixels_of(hexrun, JPEG[:-2]), by_pillow(JPEG))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_picture_is_turned_upright(hexrun, kind, orientation):
    if kind == "TIFF":
        strips = [RGB[top : top + 10].tobytes() for top in range(0, 37, 10)]
        file = tiff(strips, {**TIFF_TAGS, 274: orientation, 278: 10})
        wanted = by_pillow(encoded(IMAGE, "PNG", exif=exif(orientation)))
    else:
        wanted = by_pillow(file := encoded(IMAGE, kind, exif=exif(orientation)))
    assert np.array_equal(pixels_of(hexrun, file), wanted)


HALF = len(JPEG) // 2
DAMAGED = {
    **{f"{name}, cut": file[: len(file) * 2 // 3] for name, file in FILES.items() if "RGB" in name},
    "JPEG cut and closed": JPEG[:HALF] + b"\xff\xd9",
    "JPEG cut and closed, after a harmless warning": padded(JPEG)[:HALF] + b"\xff\xd9",
    "JPEG that ends in zeros": zeroed(JPEG, HALF, len(JPEG)),
    "JPEG that ends in zeros and a marker": zeroed(JPEG, HALF, -2),
    "JPEG with a hole": zeroed(JPEG, HALF, HALF + 512),
    "JPEG with a part cut out": JPEG[:HALF] + JPEG[-200:],
    "JPEG without its last scan": PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")],
    "JPEG closed after a scan": PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")] + b"\xff\xd9",
    "PNG with a hole": zeroed(PNG, 900, 999),
    "PNG with too few rows": png(37, 44, 8, 2, png_rows(RGB[:20])),
    "TIFF with a hole": zeroed(FILES["TIFF tiff_adobe_deflate"], 900, 1400),
    "TIFF with a short strip": tiff([RGB[:9].tobytes(), b""], {**TIFF_TAGS, 278: 20}),
    "TIFF of floats": encoded(Image.new("F", (3, 3)), "TIFF"),
    "BMP whose runs end early": FILES["BMP in runs"][:-6],
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_file_that_has_lost_pixels_is_refused(hexrun, name):
    (hexrun.folder / "picture").write_bytes(DAMAGED[name])
    message = hexrun.fails(3, "--config", echo(hexrun), "--input", "picture")
    assert name.split()[0] in message.upper()


PILLOWS = {
    "antialias": Image.BILINEAR,
    **{
        f"pillow_{name}": getattr(Image, name.upper())
        for name in ["bicubic", "box", "hamming", "lanczos", "nearest"]
    },
}


@pytest.mark.parametrize("name", PILLOWS)
@pytest.mark.parametrize("size", [(11, 90), (50, 7)])
def test_pillows_filters_give_its_pixels(hexrun, name, size):
    got = pixels_of(hexrun, PNG, {"resize": {"mode": "stretch", "size": size, "filter": name}})
    assert np.array_equal(got, IMAGE.resize(size[::-1], PILLOWS[name]))


@pytest.mark.parametrize("tall", [False, True])
def test_a_thin_picture_is_resized_only_where_the_crop_keeps_it(hexrun, tall):
    turned = (lambda pixels: pixels.swapaxes(0, 1)) if tall else np.asarray
    image = Image.fromarray(turned(noise(2, 1500)))
    before = {"resize": {"mode": "short_side", "size": 24}, "crop": 20}
    whole = turned(np.asarray(image.resize((24, 18000) if tall else (18000, 24), Image.BILINEAR)))
    got = pixels_of(hexrun, encoded(image, "PNG"), before)
    assert np.array_equal(turned(got), whole[2:22, 8990:9010])


@pytest.mark.parametrize("name", ["nearest", "linear", "cubic", "area", "lanczos"])
def test_a_part_of_a_vast_resize_is_what_opencv_gives_for_that_part(hexrun, name):
    """Both are enlarged 16 times. OpenCV resizes the short one, whose centre is the same."""
    thin = noise(4, 16000)
    before = {"resize": {"mode": "short_side", "size": 64, "filter": name}, "crop": 64}
    vast, short = (
        pixels_of(hexrun, encoded(Image.fromarray(part), "PNG"), before)
        for part in [thin, thin[:, 7990:8010]]
    )
    np.testing.assert_allclose(vast, short, atol=1)
    if name == "linear":
        wanted = opencv_linear(thin[:, 7990:8010], 64, 320)[:, 128:192]
        np.testing.assert_allclose(vast, wanted, atol=1)


def test_a_thin_picture_needs_little_memory(hexrun):
    before = {"resize": {"mode": "short_side", "size": 236, "filter": "linear"}, "crop": 8}
    (hexrun.folder / "picture").write_bytes(black_png(1, 16384))
    config = echo(hexrun, before, memory_limit_mb=2)
    assert not pixels_in(answer_of(hexrun, "picture", config=config)).any()


@pytest.mark.parametrize(
    "save",
    [
        lambda image: encoded(image, "JPEG", progressive=True),
        lambda image: interlaced_png(np.asarray(image)),
        lambda image: encoded(image, "WEBP", method=0),
        lambda image: encoded(image, "TIFF", compression="packbits", strip_size=10**7),
    ],
    ids=["JPEG", "PNG", "WEBP", "TIFF"],
)
def test_the_memory_limit_counts_a_decoders_own_copy(hexrun, save):
    """The pixels alone take 3 MB."""
    config = echo(hexrun, {"crop": 1}, memory_limit_mb=4)
    image = Image.new("RGB", (1000, 1000))
    image.save(hexrun.folder / "plain.jpg")
    answer_of(hexrun, "plain.jpg", config=config)
    (hexrun.folder / "picture").write_bytes(save(image))
    assert "memory limit" in hexrun.fails(5, "--config", config, "--input", "picture")


@pytest.mark.skipif(bool(EMULATOR) or SANITIZED, reason="the start-up would hide the work")
@pytest.mark.parametrize(
    ("side", "before"),
    [
        (16384, {"crop": 1}),
        (9, {"resize": {"mode": "stretch", "size": 16384}}),
        (9, {"resize": {"mode": "stretch", "size": 16384, "filter": "cubic"}}),
        (9, {"pad_to": 16384}),
    ],
)
def test_processing_stops_at_the_deadline(hexrun, side, before):
    """The whole work takes seconds of a processor, and the deadline leaves it a fiftieth of one."""
    (hexrun.folder / "picture").write_bytes(black_png(side, side))
    config = echo(hexrun, before, timeout=0.02)
    start = os.times().children_user
    assert "time limit" in hexrun.fails(5, "--config", config, "--input", "picture")
    assert os.times().children_user - start < 0.5
