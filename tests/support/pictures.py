"""Pictures' files, among them the kinds that Pillow reads but does not write."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def noise(height, width, channels=3):
    return np.random.RandomState(0).randint(0, 256, (height, width, channels), np.uint8)


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(height, width, bits, colour_type, rows, interlaced=False):
    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, interlaced)
    parts = [chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(rows, 1)), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def black_png(height, width):
    return png(height, width, 1, 0, bytes((1 + (width + 7) // 8) * height))


def png_rows(pixels):
    return b"".join(b"\0" + row.tobytes() for row in pixels if row.size)


def interlaced_png(pixels):
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [pixels[y::down, x::across] for y, x, down, across in [*adam7, (1, 0, 2, 1)]]
    return png(*pixels.shape[:2], 8, 2, b"".join(map(png_rows, passes)), interlaced=True)


def bmp(height, width, bits, pixels, compression=0, masks=(), palette=b"", header=40):
    """A negative height puts the top row first."""
    fields = [header, width, height, 1, bits, compression, 0, 0, 0, len(palette) // 4, 0, *masks]
    start = struct.pack(f"<IiiHH{6 + len(masks)}I", *fields).ljust(header, b"\0") + palette
    return struct.pack("<2sIII", b"BM", 0, 0, 14 + len(start)) + start + pixels


def tiff(blocks, tags):
    """Uncompressed and big-endian. Its blocks are tiles if the tags give a tile's width."""
    places = 8 + np.cumsum([0, *map(len, blocks)])
    offsets, counts = (324, 325) if 322 in tags else (273, 279)
    tags = {**tags, offsets: places[:-1], counts: np.diff(places)}
    data, entries = b"".join(blocks), b""
    for tag, given in sorted(tags.items()):
        values = np.array(given, ">u2", ndmin=1).tobytes()
        field = values.ljust(4, b"\0") if len(values) <= 4 else struct.pack(">I", 8 + len(data))
        entries += struct.pack(">HHI", tag, 3, len(values) // 2) + field
        data += values
    directory = struct.pack(">H", len(tags)) + entries + bytes(4)
    return b"MM\0*" + struct.pack(">I", 8 + len(data)) + data + directory


def opencv_linear(pixels, height, width, scale=None):
    """OpenCV's INTER_LINEAR in doubles. Its own fixed point is within one level of this."""
    for axis, size in enumerate([height, width]):
        count = pixels.shape[axis]
        places = (np.arange(size) + 0.5) / (scale or size / count) - 0.5
        weights = np.maximum(1 - abs(places.clip(0, count - 1)[:, None] - np.arange(count)), 0)
        pixels = np.moveaxis(np.tensordot(weights, pixels, (1, axis)), 0, axis)
    return pixels
