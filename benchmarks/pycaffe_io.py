"""Times caffe.io, and measures how far its results are from another pycaffe's.

It runs under caffepy and under the real pycaffe. The first run leaves its results in FOLDER, and the second compares:

    REAL_PYTHON -I benchmarks/pycaffe_io.py FOLDER && python benchmarks/pycaffe_io.py FOLDER
"""

import statistics
import sys
import timeit
from pathlib import Path

import numpy as np
from PIL import Image

import caffe

SIZES = ((100, 150), (480, 640), (3000, 4000))


def photograph(folder, height, width):
    """Noise at the scale of a few pixels, which shows any difference in sampling."""
    path = folder / f"{height}x{width}.jpg"
    if not path.exists():
        noise = np.random.RandomState(0).randint(0, 256, (height // 4, width // 4, 3)).astype(np.uint8)
        Image.fromarray(noise).resize((width, height), Image.BICUBIC).save(str(path), quality=90)
    return str(path)


def cases(folder):
    transformer = caffe.io.Transformer({"data": (1, 3, 227, 227)})
    transformer.set_transpose("data", (2, 0, 1))
    transformer.set_channel_swap("data", (2, 1, 0))
    transformer.set_raw_scale("data", 255)
    transformer.set_mean("data", np.array([104.0, 117, 123]))
    random = np.random.RandomState(0)
    for size in SIZES:
        path, image = photograph(folder, *size), random.rand(*size, 3).astype(np.float32)
        yield "load_image {}x{}".format(*size), lambda path=path: caffe.io.load_image(path)
        yield "preprocess {}x{}".format(*size), lambda image=image: transformer.preprocess("data", image)
    planes = random.rand(3, 256, 256)
    datum, blob = caffe.io.array_to_datum(planes), caffe.io.array_to_blobproto(planes)
    yield "array_to_datum", lambda: caffe.io.array_to_datum(planes).float_data[-1]
    yield "datum_to_array", lambda: caffe.io.datum_to_array(datum)
    yield "array_to_blobproto", lambda: caffe.io.array_to_blobproto(planes).data[-1]
    yield "blobproto_to_array", lambda: caffe.io.blobproto_to_array(blob)


def main(folder):
    folder.mkdir(exist_ok=True)
    for name, call in cases(folder):
        result, kept = np.asarray(call()), folder / (name + ".npy")
        line = f"{name:24}{1e3 * statistics.median(timeit.repeat(call, number=1, repeat=3)):9.2f} ms"
        if kept.exists():
            other = np.load(str(kept))
            line += f"   differs by {np.abs(result - other).max() / np.abs(other).max():.1e} of the largest value"
        else:
            np.save(str(kept), result)
        print(line)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
