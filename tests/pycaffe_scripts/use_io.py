"""The functions of caffe.io."""

import materials
import numpy as np
from PIL import Image

import caffe.io
from caffe.io import array_to_datum, datum_to_array, load_image, resize_image

random = np.random.RandomState(7)
results = {}

for mode in ("RGB", "RGBA", "L", "P"):
    for color in (True, False):
        results[f"load {mode} {color}"] = load_image(materials.picture(mode + ".png", 5, 7, mode), color)
Image.fromarray(random.randint(0, 2**16, (5, 7)).astype(np.uint16)).save("depth.png")
results["load 16 bits"] = load_image("depth.png", color=False)

# No new pixel lies halfway between two old ones, where rounding noise decides pycaffe's nearest.
for channels in (1, 2, 3):
    image = random.uniform(-50, 200, (23, 6, channels)).astype(np.float32)
    for order in range(6):
        for size in ((5, 10), (37, 4)):
            results[f"resize {channels} {order} {size}"] = resize_image(image, size, order)
results["resize bytes"] = resize_image(random.randint(0, 256, (9, 8, 3)).astype(np.uint8), (4, 9))
results["resize to a pixel"] = resize_image(image, (1, 1))
results["resize constant"] = resize_image(np.full((4, 5, 3), 0.25), (3, 7))
results["oversample"] = caffe.io.oversample([image[:8], image[8:16]], (5, 3))

for dtype in (np.uint8, np.int32, np.float32):
    datum = array_to_datum(random.uniform(0, 255, (2, 3, 4)).astype(dtype), 7)
    results[f"datum {dtype.__name__}"] = np.frombuffer(datum.SerializeToString(), np.uint8)
    results[f"array {dtype.__name__}"] = datum_to_array(datum)

blob = caffe.io.array_to_blobproto(random.randn(2, 3), random.randn(2, 3))
results["blob"] = np.frombuffer(blob.SerializeToString(), np.uint8)
results["diff"] = caffe.io.blobproto_to_array(blob, return_diff=True)
blob.num, blob.channels, blob.height, blob.width = 1, 1, 3, 2
results["legacy"] = caffe.io.blobproto_to_array(blob)
vector = caffe.io.arraylist_to_blobprotovector_str([random.randn(2, 1), np.array(3.0)])
results["vector"] = np.frombuffer(vector, np.uint8)
results["column"], results["scalar"] = caffe.io.blobprotovector_str_to_arraylist(vector)

grey = caffe.io.Transformer({"data": (1, 1, 4, 6)})
grey.set_transpose("data", (2, 0, 1))
grey.set_mean("data", random.rand(4, 6))
results["grey"] = grey.preprocess("data", load_image("L.png", False))
materials.report(results)
