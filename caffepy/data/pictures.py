"""Decoding and resizing pictures as Caffe does."""

import struct
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from caffepy import limits
from caffepy.blob import Floats
from caffepy.data.sizes import check_batch
from caffepy.errors import FileError, LimitError

Pixels = NDArray[np.uint8]

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
SUFFIXES = (".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp")
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def orientation(picture: Image.Image) -> object:
    """Damaged EXIF data takes nothing from the pixels."""
    try:
        return picture.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, TypeError, struct.error):
        return 1


def _upright(picture: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails on some that cameras write."""
    turn = _TURNS.get(orientation(picture))
    return picture if turn is None else picture.transpose(turn)


def decode_picture(source: Path | IO[bytes], name: str, mode: str | None, keep_deep_grey: bool = False) -> Image.Image:
    """In 8 bits, unless it is 16-bit grey and that is to be kept.

    With a mode, "L" or "RGB", it is turned upright too; with none it keeps its own channels.
    """
    try:
        with Image.open(source, formats=_FORMATS) as file:
            # Pillow's own copy, and the array that is made of it.
            limits.require_memory(2 * len(file.getbands()) * file.width * file.height, "decoding it", help="")
            file.load()
            picture = _upright(file) if mode else file
        if picture.mode == "F" or (picture.mode == "I" and file.format == "TIFF"):
            raise ValueError("its 32-bit values have no known range; give them as a .npy file")
        if picture.mode.startswith("I"):
            if keep_deep_grey:
                return picture
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        mode = mode or ("RGBA" if picture.has_transparency_data else "L" if picture.mode in ("1", "L") else "RGB")
        if picture.mode == "P":
            picture = picture.convert("RGBA")
        return picture if picture.mode == mode else picture.convert(mode)
    except UnidentifiedImageError:
        raise FileError(f"cannot read {name}: it is not a picture, or not in a known format") from None
    except Image.DecompressionBombError:
        most = f"{2 * (Image.MAX_IMAGE_PIXELS or 0):,}"
        raise FileError(f"cannot read {name}: it has more than the {most} pixels that a picture may have") from None
    except (OSError, ValueError, SyntaxError, LimitError) as error:
        raise FileError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def read_picture(path: Path, grey: bool = False) -> Image.Image:
    return decode_picture(path, str(path), "L" if grey else "RGB")


def bgr_planes(picture: Image.Image) -> Pixels:
    """(channels, height, width), with any alpha last."""
    planes = np.asarray(picture).reshape(picture.height, picture.width, -1).transpose(2, 0, 1)
    return planes[[2, 1, 0, 3]] if len(planes) == 4 else planes[::-1]


def read_planes(path: Path, grey: bool = False, size: tuple[int, int] | None = None) -> NDArray[np.uint8 | np.float32]:
    """BGR or grey, at its own size or at (height, width)."""
    picture = read_picture(path, grey)
    if size is None:
        return bgr_planes(picture)
    return resize(np.asarray(picture).reshape(picture.height, picture.width, -1), *size)[::-1]


@lru_cache(maxsize=256)
def _neighbours(old: int, new: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The two pixels around each new one, and the share of the second."""
    places = ((np.arange(new) + 0.5) * (old / new) - 0.5).clip(0, old - 1)
    low = places.astype(np.intp)
    return low, np.minimum(low + 1, old - 1), (places - low).astype(np.float32)


def _blend(values: NDArray[np.generic], axis: int, size: int) -> Floats:
    low, high, share = _neighbours(values.shape[axis], size)
    result, step = (values.take(at, axis, mode="clip").astype(np.float32, copy=False) for at in (low, high))
    step -= result
    step *= share.reshape(-1, *[1] * (values.ndim - 1 - axis))
    result += step
    return result


def resize(pixels: NDArray[np.generic], height: int, width: int) -> Floats:
    """From (height, width, channels) to (channels, height, width), as Caffe and OpenCV do it: bilinear, with
    half-pixel centres, rounded to whole levels, and unlike Pillow with no antialiasing.
    """
    check_batch(1, (pixels.shape[2], height, width))
    if pixels.shape[:2] == (height, width):
        return pixels.transpose(2, 0, 1).astype(np.float32)
    planes = np.empty((pixels.shape[2], height, width), np.float32)
    for plane, channel in zip(planes, pixels.transpose(2, 0, 1), strict=True):  # One at a time stays in the cache.
        np.add(_blend(_blend(np.ascontiguousarray(channel), 0, height), 1, width), 0.5, out=plane)
        np.floor(plane, out=plane)
    return planes
